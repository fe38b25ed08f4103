"""OMP2PTX_CC=clang. With that variable set, the whole suite runs under it."""

import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@cache
def _clang():
    """The first that has its OpenMP library: only one version's can be installed at a time."""
    program = b"#include <omp.h>\nint main(void) { return omp_get_thread_num(); }\n"
    for name in filter(shutil.which, ["clang", *(f"clang-{n}" for n in range(30, 13, -1))]):
        command = [name, "-fopenmp", "-xc", "-", "-o/dev/null"]
        if subprocess.run(command, input=program, capture_output=True).returncode == 0:
            return name
    return None


@pytest.fixture(autouse=True)
def clang(monkeypatch):
    if not _clang():
        pytest.skip("clang with libomp is not installed")
    monkeypatch.setenv("OMP2PTX_CC", _clang())


@pytest.mark.parametrize(
    "source", ["clang_teams.c", "../programs/asynchronous_copies_order_with_regions.c"]
)
def test_programs_run_on_the_host_and_on_a_device(cc, source):
    program = cc.build(HERE / source, "-Wall", "-Wextra", "-Werror", "-Wno-offload-serial")
    assert b"libomp.so" in program.read_bytes()
    cc.verify(program, "host")
    cc.verify(program, "sim")


def test_python_calls_what_it_built(cc):
    cc.verify(sys.executable, "host", [HERE / "../../samples/dot.py"])


def test_a_missing_openmp_library_is_named(cc):
    cc.write("omp.c", "#include <omp.h>\n")
    result = cc("-c", "omp.c", env={"OMP2PTX_CC": f"{_clang()} -nostdinc"})
    assert result.returncode == 1
    assert "cannot build an OpenMP program; install its libomp" in result.stderr
