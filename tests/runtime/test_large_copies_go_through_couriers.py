import os

import pytest

SOURCE = "transfers.c"
MEBIBYTE = 1 << 20
THREE = {"OMP2PTX_COPY_THREADS": 3, "FAKE_DEVICES": 2}
ON_A_DEVICE = r"""
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **arguments)
{
    long n = atol(arguments[1]), wrong = 0;
    int *x = malloc(n * sizeof *x), *y = malloc(n * sizeof *y);
    for (int round = 0; round < 3; round++) {
        for (long i = 0; i < n; i++)
            x[i] = i + round, y[i] = -1;
        #pragma omp target teams loop map(to: x[1:n - 1]) map(tofrom: y[0:n])
        for (long i = 1; i < n; i += 1001)
            y[i] = x[i];
        for (long i = 0; i < n; i++)
            wrong += y[i] != (i % 1001 == 1 ? x[i] : -1);
    }
    puts(wrong ? "wrong" : "ok");
}
"""


def test_scenario(run, scenario):
    assert run(scenario, **THREE).stdout == "ok\n"


def test_scenario_under_thread_sanitizer(runtime_build, scenario):
    result = runtime_build("thread").run(SOURCE, scenario, **THREE)
    assert (result.stdout, result.stderr) == ("ok\n", "")


@pytest.mark.parametrize(
    "program", ["fork_before_and_after", "constants_are_not_stored", "pinned_memory_goes_directly"]
)
def test_program(run, program):
    assert run(program, **THREE).stdout == "ok\n"


@pytest.mark.parametrize(
    ("sizes", "environment", "threads", "pinned"),
    [
        ([1000, 3 * MEBIBYTE], THREE, 0, 1),
        ([9 * MEBIBYTE], {}, 0, 0),
        ([40 * MEBIBYTE], {"OMP2PTX_COPY_THREADS": 0}, 0, 0),
        ([40 * MEBIBYTE], {"FAKE_UNIFIED": 1}, 0, 0),
        ([5 * MEBIBYTE], THREE, 3, 24),
        ([5 * MEBIBYTE], {**THREE, "FAKE_PINNED": 20 * MEBIBYTE}, 2, 16),
        ([1000, 5 * MEBIBYTE], {**THREE, "FAKE_PINNED": 0}, 0, 0),
    ],
)
def test_threads_and_pinned_memory_are_taken_only_as_needed(
    run, sizes, environment, threads, pinned
):
    assert run("round_trips", *sizes, **environment).stdout == f"{threads} {pinned}\nok\n"


def test_much_copying_hires_a_courier_for_each_processor(run):
    processors = min(8, len(os.sched_getaffinity(0)))
    threads = processors if processors > 1 else 0
    assert run("round_trips", 70 * MEBIBYTE).stdout == f"{threads} {8 * threads}\nok\n"


@pytest.mark.parametrize(
    ("call", "way"), [("cuMemcpyHtoDAsync_v2", "to"), ("cuMemcpyDtoHAsync_v2", "from")]
)
def test_failure_reaches_the_construct(run, call, way):
    message, end = run("recovers_from_a_failed_copy", call, **THREE).stdout.splitlines()
    assert f"error: a copy {way} the device failed" in message and end == "ok"


def test_bad_number_of_threads_is_an_error(run):
    result = run("round_trips", 1, status=1, OMP2PTX_COPY_THREADS="many")
    assert "it must be a number up to 64" in result.stderr


def test_on_a_device(cc, accelerator):
    program = cc.build(ON_A_DEVICE)
    cc.verify(program, accelerator, ["1100003"], {"OMP2PTX_COPY_THREADS": "3", "OMP2PTX_SIM": ""})
    if accelerator == "cuda":
        cc.verify(program, accelerator, ["100000007"])
