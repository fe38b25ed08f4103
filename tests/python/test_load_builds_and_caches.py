"""What `load` compiles, and when."""

import os
import pickle
import sys

import pytest

import omp2ptx
from omp2ptx.resources import PACKAGE


def test_an_edited_header_reloads_and_an_unchanged_one_does_not(cc):
    source = cc.write("value.c", '#include "value.h"\nint value(void) { return VALUE; }\n')
    cc.write("value.h", "#define VALUE 1\n")
    first = omp2ptx.load(source)
    assert repr(omp2ptx.load(source)) == repr(first)
    cc.write("value.h", "#define VALUE 2\n")
    assert (omp2ptx.load(source).value(), first.value()) == (2, 1)


def test_several_files_with_defines_and_flags(cc):
    one = cc.write("one.c", "int other(void);\nint total(void) { return A + B + C + other(); }\n")
    two = cc.write("two.c", "int other(void) { return 1000; }\n")
    lib = omp2ptx.load([one, str(two)], defines={"A": 10, "B": None}, flags="-DC=100 -g")
    assert (lib.total(), lib.other()) == (1111, 1000)
    assert pickle.loads(pickle.dumps(lib.total))() == 1111


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("int f(void) { return nowhere; }\n", r"bad\.c:1:22: error: "),
        ("void f(void) {\n#pragma omp target nonsense\n;\n}\n", r"bad\.c:2:20: error: "),
        ("int nowhere(void);\nint f(void) { return nowhere(); }\n", "undefined .*nowhere"),
    ],
)
def test_a_mistake_is_an_exception(cc, text, message):
    with pytest.raises(omp2ptx.CompileError, match=message):
        omp2ptx.load(cc.write("bad.c", text))


def test_a_missing_file_is_an_exception(cc):
    with pytest.raises(omp2ptx.CompileError, match=r"absent\.c: no such file"):
        omp2ptx.load(cc.folder / "absent.c")


def test_the_device_is_known_before_any_call(cc):
    source = PACKAGE.parent / "samples" / "vecadd.c"
    script = f"import omp2ptx; omp2ptx.load('{source}'); print(omp2ptx.device_kind())"
    result = cc.run(sys.executable, "sim", ["-c", script], env={"PATH": "/usr/bin:/bin"})
    assert result.check().stdout == "sim\n"


def test_text_compiles_with_local_headers_and_shows_its_mistakes(cc, monkeypatch):
    cc.write("value.h", "#define VALUE 5\n")
    monkeypatch.chdir(cc.folder)
    text = '#include "value.h"\nint value(void) { return VALUE * N; }'
    assert omp2ptx.compile(text, defines={"N": 2}).value() == 10
    with pytest.raises(omp2ptx.CompileError, match=r"(?s):2:34: error: .*return VALUE \* N") as e:
        omp2ptx.compile(text)
    copy = pickle.loads(pickle.dumps(e.value))
    assert (type(copy), str(copy), copy.position.line) == (omp2ptx.CompileError, str(e.value), 2)


def test_text_and_names_of_files_are_not_mistaken_for_each_other():
    with pytest.raises(ValueError, match=r"compile\(\) takes C text"):
        omp2ptx.load("int f(void) { return 1; }")
    with pytest.raises(ValueError, match=r"use load\(\)"):
        omp2ptx.compile("samples/dot.c")
    with pytest.raises(TypeError, match="'defines' must be a dict"):
        omp2ptx.load("samples/dot.c", defines=["N=1"])


def test_a_built_library_opens_with_no_compiler_and_reloads(cc, monkeypatch):
    def build(value):
        cc.write("value.c", f"int value(int n, const int a[n]) {{ return {value}; }}\n")
        cc("-shared", "-fPIC", "value.c", "-o", "libvalue.so").check()
        with monkeypatch.context() as patch:
            patch.setenv("OMP2PTX_CC", "/absent")
            return omp2ptx.load(cc.folder / "libvalue.so")

    first, second = build(1), build(2)
    assert (first.value(0, None), second.value(n=0, a=None)) == (1, 2)
    assert os.fspath(second) == str(cc.folder / "libvalue.so")
    with pytest.raises(ValueError, match="built already"):
        omp2ptx.load(second, defines={"N": 1})


def test_a_library_of_objects_and_archives_describes_its_functions(cc, accelerator):
    cc.write("twice.c", "double dot(int, const double *, const double *);\n" + _TWICE)
    cc("-O2", "-fPIC", "-c", "twice.c", PACKAGE.parent / "samples" / "dot.c").check()
    cc.execute("ar", "rcs", "libdot.a", "dot.o").check()
    cc("-shared", "twice.o", "libdot.a", "-Wl,--gc-sections", "-s", "-o", "libboth.so").check()
    assert (
        cc.run(sys.executable, accelerator, ["-c", _USES_BOTH]).check().launches(accelerator) == 3
    )


_TWICE = "double twice(int n, const double *x) { return 2 * dot(n, x, x); }\n"
_USES_BOTH = """
import ctypes, numpy as np, omp2ptx
x = np.ones(10)
plain = ctypes.CDLL("./libboth.so").twice
plain.restype = ctypes.c_double
assert plain(10, x.ctypes) == 20
lib = omp2ptx.load("libboth.so")
assert (lib.twice(10, x), lib.dot(10, x, x)) == (20, 10)
"""


def test_another_compilers_library_is_refused_with_advice(cc):
    cc.write("plain.c", "int one(void) { return 1; }\n")
    cc.execute("cc", "-shared", "-fPIC", "plain.c", "-o", "plain.so").check()
    with pytest.raises(OSError, match="omp2ptx -shared"):
        omp2ptx.load(cc.folder / "plain.so")


def test_importing_the_package_is_quick(cc):
    script = "import sys, time; t = time.process_time(); import omp2ptx; "
    script += "print(time.process_time() - t, *sys.modules)"
    seconds, *modules = cc.execute(sys.executable, "-c", script).check().stdout.split()
    assert {"numpy", "llvmlite", "pycparser"}.isdisjoint(modules)
    assert float(seconds) < 0.05
