import subprocess
from pathlib import Path

import pytest

SOURCE = "routines.c"
INCLUDE = Path(__file__).parents[2] / "runtime" / "include"


def test_scenario(run, scenario):
    assert run(scenario).stdout == "ok\n"


def test_memcpy_works_between_any_two_places(run):
    assert run("memcpy_works_between_any_two_places", FAKE_DEVICES=2).stdout == "ok\n"


def test_a_bad_device_number_is_not_silent(run):
    assert "device 9, which does not exist" in run("bad_requests_return_failure_values").stderr


@pytest.mark.parametrize(
    ("device", "environment", "message"),
    [
        ([-4], {}, "device -4 does not exist"),
        ([9], {"OMP_TARGET_OFFLOAD": "mandatory"}, "device 9 does not exist"),
        ([], {"OMP_TARGET_OFFLOAD": "mandatory", "FAKE_DEVICES": 0}, "is mandatory, but"),
    ],
)
def test_an_invalid_or_mandatory_device_ends_the_program(run, device, environment, message):
    assert message in run("allocate_on", *device, status=1, **environment).stderr


@pytest.mark.parametrize("standard", ["c89", "c11", "gnu2x"])
def test_header_is_clean(standard):
    program = """
        #include <omp.h>
        #include <omp.h>
        int main(void) { return omp_get_mapped_ptr(0, omp_initial_device) != 0; }
    """
    flags = [f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fopenmp"]
    command = ["cc", *flags, f"-I{INCLUDE}", "-fsyntax-only", "-xc", "-"]
    result = subprocess.run(command, input=program, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
