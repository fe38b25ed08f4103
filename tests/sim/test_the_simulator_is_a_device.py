"""Built programs find the simulator, and it behaves as a device does."""

import ctypes
import re
import shutil
import sys
from pathlib import Path

import pytest

from omp2ptx.resources import PACKAGE, RUNTIME_SOURCES, host_compiler
from omp2ptx.sim.library import build_driver

PROGRAMS = Path(__file__).with_name("programs")
COUNT_DEVICES = """
#include <omp.h>
#include <stdio.h>
int main(void) {
    for (int device = 0; device < omp_get_num_devices(); device++) {
#pragma omp target device(device)
        printf("%d of %d;", omp_get_device_num(), omp_get_num_devices());
    }
    puts("\\nok");
}
"""


@pytest.fixture(scope="module")
def counter(shared_cc, tmp_path_factory):
    return type(shared_cc)(tmp_path_factory.mktemp("counter")).build(COUNT_DEVICES)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_correct_programs_draw_no_report(cc, level):
    cc.verify(cc.build(PROGRAMS / "quiet.c", level))


def test_kernels_on_two_streams_overlap(cc):
    cc.verify(cc.build(PROGRAMS / "handshake.c"))


def test_there_can_be_several(cc, counter):
    result = cc.verify(counter, env={"OMP2PTX_SIM_DEVICES": "3"})
    assert result.stdout.startswith("0 of 3;1 of 3;2 of 3;")


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("OMP2PTX_SIM", "check,tarce", "OMP2PTX_SIM: 'tarce' is not a simulator option"),
        ("OMP2PTX_SIM_DEVICES", "many", "OMP2PTX_SIM_DEVICES is 'many'; it must be from 1 to 16"),
        ("OMP2PTX_PYTHON", "/no/python", "cannot run /no/python"),
    ],
)
def test_bad_settings_are_named(cc, counter, variable, value, message):
    result = cc.run(counter, env={variable: value})
    assert result.returncode == 1
    assert message in result.stderr


def test_host_memory_is_reachable_only_when_asked(cc):
    program = cc.build("""
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {
            int *p = calloc(1, sizeof *p);
        #pragma omp target
            *p += 2;
            puts(*p == 2 ? "ok" : "wrong");
        }
    """)
    assert "host pointer" in cc.run(program).stderr
    cc.verify(program, env={"OMP2PTX_SIM": "check,pageable"})


def test_allocations_may_pass_4_gib(cc):
    program = cc.build("""
        #include <omp.h>
        #include <stdio.h>
        int main(void) {
            long size = 5L << 30;
            char *bytes = omp_target_alloc(size, 0), last = 0;
        #pragma omp target is_device_ptr(bytes)
            bytes[size - 1] = 7;
            omp_target_memcpy(&last, bytes, 1, 0, size - 1, omp_get_initial_device(), 0);
            puts(last == 7 ? "ok" : "wrong");
        }
    """)
    cc.verify(program)


def test_python_runs_only_when_the_cache_lacks_something(cc, counter):
    """The program uses a copy of the package, through a Python that logs when it is started."""
    ignored = shutil.ignore_patterns("__pycache__", "libomp2ptx")
    package = shutil.copytree(PACKAGE, cc.folder / "copy/omp2ptx", ignore=ignored)
    shutil.copytree(RUNTIME_SOURCES, package / "libomp2ptx")
    log = cc.write("log", "")
    python = cc.write("python", f'#!/bin/sh\necho >> "{log}"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    cache = cc.folder / "cache"
    env = {"OMP2PTX_PYTHON": python, "PYTHONPATH": package.parent, "OMP2PTX_CACHE": cache}

    def starts():
        log.write_text("")
        cc.verify(counter, env=env)
        return len(log.read_text())

    assert [starts(), starts()] == [1, 0]  # translating needs no wrapper, so only locating is seen
    (translation,) = cache.glob("translations/*/*.so")
    for damaged in (b"", translation.read_bytes()[:5000]):
        translation.write_bytes(damaged)
        assert starts() == 0
        assert translation.stat().st_size > len(damaged)

    with open(package / "sim/flow.py", "a") as source:
        source.write("# another version\n")
    assert [starts(), starts()] == [1, 0]
    assert len(list(cache.glob("translations/*/*.so"))) == 2


def test_it_has_every_entry_point_that_the_runtime_uses():
    names = re.findall(r"X\((cu\w+)", (RUNTIME_SOURCES / "src/driver.h").read_text())
    driver = ctypes.CDLL(str(build_driver()))
    assert "cuLaunchKernel" in names
    assert [name for name in names if not hasattr(driver, name)] == []


def test_a_leak_check_finds_nothing_in_it(cc, pytestconfig):
    sanitized = cc.execute(*host_compiler(), "-fsanitize=address", "-xc", "-", stdin="int main(){}")
    if sanitized.returncode or cc.execute("./a.out").returncode:
        pytest.skip("-fsanitize=address does not work on this machine")
    program = cc.build(pytestconfig.rootpath / "samples/dot.c", "-fsanitize=address", "-lm")
    assert "Sanitizer" not in cc.verify(program).stderr
