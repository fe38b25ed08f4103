"""Arguments and results of a loaded function. It holds no region, so it runs in this process."""

import ctypes
import inspect

import numpy as np
import pytest

import omp2ptx

SOURCE = """
#include <complex.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
typedef float real;
struct pair { int a, b; };

void copy(int n, const real *in, real out[]) { memcpy(out, in, n * sizeof *in); }
double corner(int n, int m, const double a[n][m]) { return a[n - 1][m - 1]; }
uint64_t widen(uint8_t small, uint64_t large, bool negate) { return negate ? 0 : small + large; }
float halve(float x) { return x / 2; }
double complex turn(float complex z) { return z * I; }
size_t length(const char *text) { return text ? strlen(text) : 99; }
int second(const struct pair *p) { return p->b; }
int *find(int *a, int wanted) { return *a == wanted ? a : 0; }
int by_value(struct pair p) { return p.a; }
int many(int n, ...) { return n; }
int step(void) { return 7; } /* libc has one too */
int two_steps(void) { return step() + step(); }
static int hidden(void) { return 0; }
"""


@pytest.fixture(scope="module")
def lib(tmp_path_factory):
    path = tmp_path_factory.mktemp("calls") / "calls.c"
    path.write_text(SOURCE)
    return omp2ptx.load(path)


def floats():
    return np.arange(4, dtype=np.float32)


def read_only(array):
    array.flags.writeable = False
    return array


def test_arrays_pass_by_position_or_name(lib):
    out = np.zeros(4, np.float32)
    assert lib.copy(4, out=out, in_=read_only(floats())) is None
    assert out.tolist() == [0, 1, 2, 3]
    assert lib.corner(np.int64(2), 3, np.arange(6.0).reshape(2, 3)) == 5


def test_scalars_keep_their_values(lib):
    assert lib.widen(255, 2**64 - 256, np.False_) == 2**64 - 1
    assert lib.halve(3) == 1.5
    assert lib.turn(1 + 2j) == -2 + 1j


def test_strings_null_records_and_ctypes_pointers(lib):
    assert (lib.length("caf\u00e9"), lib.length(b"ab"), lib.length(None)) == (5, 2, 99)
    assert lib.second(np.array([(1, 2)], dtype="i4,i4")) == 2
    number = ctypes.c_int(5)
    assert lib.find(lib.find(ctypes.byref(number), 5), 5).value == ctypes.addressof(number)
    assert lib.find(ctypes.pointer(number), 6) is None


def test_a_library_calls_its_own_functions(lib):
    assert lib.two_steps() == 14


def test_functions_describe_themselves(lib):
    assert str(inspect.signature(lib.copy)) == "(n, in_, out)"
    assert lib.halve.__doc__ == "float halve(float x)"
    with pytest.raises(AttributeError, match=r"no function 'hidden' .*copy, corner"):
        lib.hidden()


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("copy", (4, floats(), np.zeros(4)), TypeError, "'out' .* float32, not one of float64"),
        ("copy", (4, floats().astype(">f4"), floats()), TypeError, "'in_' .* not one of >f4"),
        ("copy", (4, [0.0] * 4, floats()), TypeError, "'in_' .* not list"),
        ("copy", (2, floats()[::2], floats()), ValueError, "'in_' .* C-contiguous"),
        ("copy", (4, floats(), read_only(floats())), ValueError, "'out' .* read-only"),
        ("copy", (4.0, floats(), floats()), TypeError, "'n' .* an integer, not float"),
        ("copy", (2**31, floats(), floats()), ValueError, "'n' .* to 2147483647, not 2147483648"),
        ("copy", (4, floats()), TypeError, r"copy\(\): missing .* 'out'"),
        ("corner", (2, 3, np.zeros((3, 2)).T), ValueError, "'a' .* C-contiguous"),
        ("widen", (-1, 0, False), ValueError, "'small' .* from 0 to 255"),
        ("halve", ("1",), TypeError, "'x' .* a real number, not str"),
        ("by_value", ((1, 2),), TypeError, "'struct pair' cannot be passed by value"),
        ("many", (1,), TypeError, "variadic"),
    ],
)
def test_a_wrong_argument_is_named(lib, name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(lib, name)(*arguments)
