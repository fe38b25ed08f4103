"""Kernels that are compiled side by side still make one program."""

import os
import re
import sys

import pytest

HEADER = """\
static inline float wave(float x, int steps)
{
#pragma unroll 4
    for (int step = 0; step < steps; step++)
        x = sinf(x);
    return x;
}
"""
WAVES = 40
SOURCE = """\
#include <math.h>
#include <stdio.h>
#include "wave.h"

static int count(void) { static int calls; return ++calls; }
static int twice(int x) { return 2 * x; }
int main(int argc, char **argv)
{
    float x[4] = {1, 2, 3, 4e9}, y[4], *p = y;
    int right = 1, calls;
    void *first;
#define WAVE(n) \\
    _Pragma("omp target teams loop map(from: p[0:4])") \\
    for (int i = 0; i < 4; i++) p[i] = wave(x[i], n) + (argc > 1 ? p[n] : 0); \\
    for (int i = 0; i < 4; i++) right &= fabsf(y[i] - wave(x[i], n)) < 1e-5f;
#pragma omp target map(from: first, calls)
    first = (void *)twice, calls = count();
@
#pragma omp target map(right, first)
    right &= first == (void *)twice && count() == calls + 1;
    puts(right ? "ok" : "wrong");
}
""".replace("@", "\n".join(f"    WAVE({n + 4})" for n in range(WAVES)))


@pytest.fixture
def source(cc):
    cc.write("wave.h", HEADER)
    return cc.write("test.c", SOURCE)


def test_parts_share_static_variables_and_addresses(cc, source, accelerator):
    cc.verify(cc.build(source, "-lm", "--offload-arch=sm_90"), accelerator)


def test_each_part_keeps_its_files_and_its_own_functions(cc, source):
    ptx = cc("-O2", "--emit=ptx", source).check().stdout
    assert len(set(re.findall(r"\$part\d+", ptx))) > 1
    files = dict(re.findall(r'\.file\t(\d+) "(?:.*/)?(.*)"', ptx))
    assert sorted(files.values()) == ["test.c", "wave.h"]
    for kernel in ptx.split(".entry ")[1:]:
        lines = {(files[n], int(line)) for n, line in re.findall(r"\.loc\t(\d+) (\d+)", kernel)}
        assert all(line <= len(HEADER.splitlines()) for name, line in lines if name == "wave.h")


def test_the_code_is_the_same_on_any_number_of_cores(cc, source):
    one_core = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])\n"
    script = one_core + "import omp2ptx.driver.main as m; m.main()"
    alone = cc.execute(sys.executable, "-c", script, "-O2", "--emit=ptx", source)
    assert alone.check().stdout == cc("-O2", "--emit=ptx", source).stdout


def test_a_slow_step_keeps_only_its_own_core(cc):
    """The first step ends only once the last has run, and its result still comes first."""
    script = """
import os, time
from omp2ptx.driver.isolation import side_by_side
os.sched_getaffinity = lambda _: {0, 1}
def first():
    while not os.path.exists("done"):
        time.sleep(0.01)
    return "first"
print(*side_by_side("testing", [first, *[lambda: "other"] * 6, lambda: os.mkdir("done")]))
"""
    printed = cc.execute(sys.executable, "-c", script).check().stdout
    assert printed.split() == ["first", *["other"] * 6, "None"]
