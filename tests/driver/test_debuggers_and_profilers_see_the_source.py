"""Kernel names, and what -g gives to gdb, Nsight Compute and compute-sanitizer."""

import re
import shutil
import struct

import pytest

from omp2ptx.driver.image import CUBIN
from omp2ptx.resources import find_ptxas

SOURCE = """\
#include <stdio.h>
static int total(int n, const int *values, int skip)
{
    int sum = 0;
#pragma omp target data map(to: values[0:n])
    {
#pragma omp target teams distribute parallel for reduction(+: sum)
        for (int i = 0; i < n; i++)
            sum += values[i + skip];
        sum *= 2;
    }
    return sum;
}
int main(int argc, char **argv)
{
    int values[] = {1, 2, 3, 4};
    puts(total(4, values, (argc - 1) << 28) == 20 ? "ok" : "wrong");
}
"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture
def debuggable(cc):
    """total.o, compiled with -g. A Makefile seldom repeats that flag when it links."""
    cc.write("total.c", SOURCE)
    cc("-g", "-c", "total.c").check()


@pytest.fixture(params=["cubin", "ptx"])
def program(request, cc, debuggable, with_ptxas):
    """With machine code from ptxas, or with PTX that the driver assembles."""
    command = cc.command if request.param == "cubin" else with_ptxas(None)
    cc.execute(*command, "total.o").check()
    return cc.folder / "a.out"


@needs("gdb")
def test_gdb_steps_through_host_code_and_over_regions(cc, debuggable, accelerator):
    cc("total.o").check()
    commands = ["break total", "run", *["step"] * 3, "print sum", "step", "print sum"]
    gdb = ["timeout", "-sKILL", "60", "gdb", "-batch", *(f"-ex={each}" for each in commands)]
    result = cc.execute(*gdb, "a.out", env={"OMP2PTX_DEVICE": accelerator, "OMP2PTX_LOG": "1"})
    if "ptrace: " in result.stderr:
        pytest.skip("this system does not let gdb trace a process")
    assert re.findall(r"(?m)^(\d+)\t", result.check().stdout)[:4] == ["4", "5", "7", "10"]
    assert re.findall(r"(?m)^\$\d = (.*)", result.stdout) == ["10", "20"]
    assert "<omp2ptx>" not in result.stdout + result.stderr
    assert re.search(rf"launch on {accelerator} .* total_l7_", result.stderr)


@needs("readelf")
@pytest.mark.skipif(not find_ptxas(), reason="ptxas is not installed")
def test_a_cubin_has_the_lines_of_the_c_source(cc, debuggable):
    cc("total.o", "--offload-arch=sm_80").check()
    data = (cc.folder / "a.out").read_bytes()
    image = data[data.index(b"OMP2PTXI\1\0\0\0") :]
    kind, offset, size = struct.unpack_from("<I4xQQ", image, 48 + 24)
    assert kind == CUBIN
    (cc.folder / "cubin").write_bytes(image[offset : offset + size])
    table = cc.execute("readelf", "--debug-dump=decodedline", "--wide", "cubin").check().stdout
    assert f"{cc.folder}/total.c" in table
    assert re.search(r"(?m)^total\.c +9 ", table)


def test_the_simulator_names_pointers_as_well_with_g(cc):
    region = "int main(void) {\n#pragma omp target map(s)\n*s.v = 1;\n}\n"
    cc.write("test.c", "int x;\nstruct { int *v; } s = {&x};\n" + region)
    cc("-g", "-w", "test.c").check()
    assert "test.c:5: error: write through 's.v'" in cc.run("a.out").stderr


@pytest.mark.gpu
@needs("compute-sanitizer")
def test_compute_sanitizer_shows_the_line_of_a_bad_access(cc, program):
    result = cc.execute("compute-sanitizer", program)
    if "Device not supported" in result.stdout:
        pytest.skip("compute-sanitizer does not support this system")
    assert "ERROR SUMMARY: 0 errors" in result.check().stdout
    printed = cc.execute("compute-sanitizer", program, "out-of-bounds").stdout
    assert "Invalid __global__ read" in printed
    assert re.search(r"total_l7_.*total\.c:9", printed), printed


@pytest.mark.gpu
@needs("ncu")
def test_nsight_compute_shows_the_c_source(cc, program):
    ncu = "ncu --clock-control none --section SourceCounters --import-source yes --export report"
    result = cc.execute(*ncu.split(), program)
    if re.search("ERR_NVGPUCTRPERM|LibraryNotLoaded", result.stdout + result.stderr):
        pytest.skip("this system does not let ncu read the GPU's counters")
    assert "total_l7_" in result.check().stdout
    ncu = "ncu --import report.ncu-rep --page source --print-source cuda,sass"
    page = cc.execute(*ncu.split())
    assert re.search(r"sum \+= values", page.check().stdout), page.stdout[:4000]
