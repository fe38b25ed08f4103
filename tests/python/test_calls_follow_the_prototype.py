"""Arguments and results of a loaded function. It holds no region, so it runs in this process."""

import array
import ctypes
import inspect
import pickle
import pydoc
import subprocess
import sys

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
struct flags { unsigned on : 1; };
int bits(struct flags f) { return f.on; }
struct grid { char tag[3]; float step; struct pair size; union { double u; long v; }; };
struct pair swap(struct pair p) { return (struct pair){p.b, p.a}; }
struct grid refine(int by, struct grid g, double u)
{ g.step /= by; g.size.b *= by; g.u += u; return g; }
typedef struct { float x, y; } point;
point middle(point a, point b) { return (point){(a.x + b.x) / 2, (a.y + b.y) / 2}; }
struct span { int n; const double *values; };
double last(struct span s) { return s.values[s.n - 1]; }
void shift(point *p) { p->x += 1; }
float halo(int n, const float a[2 * (n + 1)], const int fixed[static 3]) { return a[0] + fixed[2]; }
int ring(int n, int k, const int a[n > 4 ? n % k + (1 << k) : n / k]) { return a[0]; }
long double third(long double x, _Float16 y) { return x / y; }
int16_t sum(int8_t a, int8_t b, int8_t c, int8_t d, int8_t e, int8_t f, int8_t g, int8_t h)
{ return a + b + c + d + e + f + g + h; }
double apply(double (*f)(double), double x) { return f(x); }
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


def read_only(values):
    values.flags.writeable = False
    return values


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


def test_structures_pass_and_return_by_value(lib):
    assert lib.swap((1, 2)) == (2, 1)
    assert lib.swap(lib.swap({"b": 5})).b == 5
    assert lib.middle((0, 1), np.float32([2, 5])) == (1, 3)
    grid = lib.refine(4, {"tag": "ab", "step": 1, "size": (2, 3), "u": 0.5}, 2)
    assert (bytes(grid.tag), grid.step, grid.size, grid["u"]) == (b"ab\0", 0.25, (2, 12), 2.5)
    assert lib.refine(1, grid, 1).u == 3.5
    assert lib.last((3, np.arange(3.0))) == 2


def test_a_structure_pickles_for_a_process_without_the_library(lib):
    pickled = pickle.dumps(lib.refine(4, {"step": 1, "size": (2, 3)}, 2))
    assert lib.refine(1, pickle.loads(pickled), 0).size == (2, 12)
    script = "import pickle, sys; g = pickle.load(sys.stdin.buffer); print(g.size.b, g['step'])"
    assert subprocess.check_output([sys.executable, "-c", script], input=pickled) == b"12 0.25\n"


def test_structures_pass_by_pointer(lib):
    class Pair(ctypes.Structure):
        _fields_ = (("a", ctypes.c_int), ("b", ctypes.c_int))

    assert (lib.second(Pair(1, 2)), lib.second((3, 4)), lib.swap(Pair(5, 6)).a) == (2, 4, 6)
    points, plain = np.zeros(1, lib.shift.dtypes["p"]), np.zeros((1, 2), np.float32)
    lib.shift(points)
    lib.shift(plain)
    assert points["x"][0] == plain[0, 0] == 1


def test_wide_narrow_and_many_scalars(lib):
    assert lib.third(1, 4) == 0.25
    assert lib.sum(*range(-8, 0)) == -36


def test_buffers_and_callbacks_pass(lib):
    out = array.array("f", [0, 0])
    lib.copy(2, floats()[2:], out)
    assert out.tolist() == [2, 3]
    assert lib.length(bytearray(b"abc\0")) == 3
    assert lib.apply(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(abs), -2) == 2


def test_a_library_calls_its_own_functions(lib):
    assert lib.two_steps() == 14


def test_functions_describe_themselves(lib):
    assert str(inspect.signature(lib.copy)) == "(n, in_, out)"
    assert lib.halve.__doc__ == "float halve(float x)"
    declaration = "double corner(int n, int m, const double a[n][m])"
    shown = pydoc.render_doc(lib.corner, renderer=pydoc.plaintext)
    assert f"corner(n, m, a)\n    {declaration}" in shown
    assert declaration in pydoc.render_doc(lib)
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
        ("bits", ((1,),), TypeError, "'struct flags' cannot be passed by value"),
        ("corner", (2, 3, np.zeros(5)), ValueError, "'a' .* needs 6 elements, and it has 5"),
        ("halo", (2, floats(), None), ValueError, "'a' .* needs 6 elements, and it has 4"),
        ("halo", (1, floats(), np.zeros(2, "i4")), ValueError, "'fixed' .* needs 3 elements"),
        ("ring", (5, 3, np.zeros(1, "i4")), ValueError, "'a' .* needs 10 elements"),
        ("ring", (-7, -2, np.zeros(1, "i4")), ValueError, "'a' .* needs 3 elements"),
        ("copy", (1, np.zeros(9, "u1")[1:].view("f4"), floats()), ValueError, "'in_' .* aligned"),
        ("swap", ((1, 2, 3),), ValueError, "'p' .* has 2 members, not 3"),
        ("swap", ({"c": 1},), ValueError, "'p' .* no member 'c'"),
        ("swap", ((1, 2**31),), ValueError, "'p' .* member 'b', must be from"),
        ("swap", ((1.5, 2),), TypeError, "'p' .* member 'a', must be an integer"),
        ("swap", (7,), TypeError, "'p' .* members a, b, not int"),
        ("last", ((1, floats()),), TypeError, "member 'values', .* float64, not one of float32"),
        ("second", (np.zeros(1, "f4,f4"),), TypeError, "'p' .* must be an array of"),
        ("second", (np.zeros(1, "i4,i4,i4"),), TypeError, "'p' .* must be an array of"),
        ("shift", (np.zeros(2),), TypeError, "'p' .* not one of float64"),
        ("shift", ((1, 2),), TypeError, "'p' .* not tuple"),
        ("many", (1,), TypeError, "variadic"),
    ],
)
def test_a_wrong_argument_is_named(lib, name, arguments, error, message):
    with pytest.raises(error, match=message):
        getattr(lib, name)(*arguments)
