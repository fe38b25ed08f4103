"""What `load` compiles, and when."""

import re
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


def test_an_older_openmp_runtime_is_named_with_its_cure(cc):
    cc.write("old.c", "int omp_get_thread_num(void) { return 0; }\n")
    cc.write("old.map", "OMP_1.0 { omp_get_thread_num; };\n")
    options = "-Wl,-soname=libgomp.so.1,--version-script=old.map"
    cc.execute("cc", "-shared", "-fPIC", "old.c", options, "-o", "libgomp-old.so").check()
    source = PACKAGE.parent / "samples" / "vecadd.c"
    script = f"import ctypes, omp2ptx; ctypes.CDLL('./libgomp-old.so'); omp2ptx.load('{source}')"
    assert "LD_PRELOAD=libgomp.so.1" in cc.execute(sys.executable, "-c", script).stderr
    cc.execute(sys.executable, "-c", script, env={"LD_PRELOAD": "libgomp.so.1"}).check()


def test_importing_the_package_imports_nothing_heavy(cc):
    modules = cc.execute(sys.executable, "-c", "import omp2ptx, sys; print(*sys.modules)").check()
    assert {"numpy", "llvmlite", "pycparser"}.isdisjoint(modules.stdout.split())


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_example_runs(cc, page):
    example = re.search(r"```python\n(.*?)```", (PACKAGE.parent / page).read_text(), re.DOTALL)
    (cc.folder / "samples").symlink_to(PACKAGE.parent / "samples")
    assert cc.run(sys.executable, "sim", ["-c", example[1]]).check().launches("sim") > 0
