import json
import re

import pytest

SOURCE = "profile.c"
PROGRAM = r"""
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
static float step(int n, const float *x, float *y)
{
    float sum = 0;
    #pragma omp target teams loop map(to: x[0:n]) map(tofrom: y[0:n]) reduction(+: sum)
    for (int i = 0; i < n; i++)
        sum += y[i] += x[i];
    return sum;
}
int main(int count, char **arguments)
{
    int n = 1000;
    float *x = calloc(n, sizeof *x), *y = calloc(n, sizeof *y);
    #pragma omp target data if(count > 1) map(to: x[0:n]) map(tofrom: y[0:n])
    for (int i = 0; i < 5; i++) {
        step(n, x, y);
        #pragma omp target update from(y[0:n])
    }
    omp_target_memcpy(omp_target_alloc(400, 0), x, 400, 0, 0, 0, omp_get_initial_device());
    puts("ok");
}
"""


@pytest.fixture(scope="module")
def program(shared_cc, tmp_path_factory):
    workspace = type(shared_cc)(tmp_path_factory.mktemp("profile"))
    workspace.write("test.c", PROGRAM)
    workspace("-O2", "test.c").check()
    return workspace.folder / "a.out"


def profile(cc, program, device, setting, *arguments):
    environment = {"OMP2PTX_DEVICE": device, "OMP2PTX_PROFILE": setting}
    return cc.execute(program, *arguments, env=environment)


def row(table, where):
    [line] = [line for line in table.splitlines() if line.endswith(where)]
    return re.split(r"(?<=\S) +(?![kM]?B\b)", line.strip())[:7]


def test_summary_counts_and_advises(cc, program, accelerator):
    table = profile(cc, program, accelerator, "1").check().stderr
    calls, total, kernel, copy, to, back, rate = row(table, "test.c:8 in step: region")
    assert (calls, to, back) == ("5", "40.0 kB", "20.0 kB")
    assert float(kernel) > 0 and float(kernel) + float(copy) <= float(total) + 0.002
    assert float(rate) == pytest.approx(60040e-6 / float(copy), rel=0.1, abs=0.01)
    assert row(table, "omp_target_memcpy")[4] == "400 B"
    assert "test.c:8: note: 'y[0:n]' was copied 5 times to the device and 5 times back" in table
    [advice] = [line.strip() for line in table.splitlines() if "#pragma" in line]
    assert advice == "#pragma omp target data map(to: x[0:n]) map(tofrom: y[0:n])"


def test_resident_data_draws_no_advice(cc, program, accelerator):
    table = profile(cc, program, accelerator, "1", "resident").check().stderr
    assert row(table, "test.c:8 in step: region")[4:6] == ["20 B", "20 B"]
    assert row(table, "test.c:17 in main: target data")[0] == "1"
    assert row(table, "test.c:20 in main: target update")[4:6] == ["0 B", "20.0 kB"]
    assert "note" not in table


def test_regions_on_the_host_are_counted(cc, program):
    table = profile(cc, program, "host", "1").check().stderr
    assert row(table, "test.c:8 in step: on the host") == ["5", *"------"]


def test_trace_nests_kernels_and_copies_in_their_regions(cc, program, accelerator):
    assert profile(cc, program, accelerator, "run-%p.json").check().stderr == ""
    [path] = cc.folder.glob("run-*.json")
    events = json.loads(path.read_text())["traceEvents"]
    assert {f"run-{event['pid']}.json" for event in events} == {path.name}
    to, kernel, back, region = events[:4]
    assert [event["cat"] for event in events[:4]] == ["copy", "kernel", "copy", "construct"]
    assert (to["args"]["bytes_to_device"], back["args"]["bytes_from_device"]) == (8004, 4004)
    assert region["name"] == "test.c:8 region" and "y[0:n]" in back["name"]
    times = [time for e in (to, kernel, back) for time in (e["ts"], e["ts"] + e["dur"])]
    assert region["ts"] <= times[0] and times[-1] <= region["ts"] + region["dur"]
    assert times == sorted(times)


@pytest.mark.parametrize(
    ("setting", "message"),
    [("yes", "0, 1 or a file name ending in .json"), ("no/such.json", "cannot be written")],
)
def test_bad_setting_is_an_error(run, setting, message):
    assert message in run("threads", status=1, OMP2PTX_PROFILE=setting).stderr


def test_nothing_is_timed_when_it_is_off(run):
    assert run("threads", FAKE_FAIL="cuEventCreate").stderr == ""


def test_trace_is_whole_after_a_failure(run, tmp_path):
    run("odd_name_then_fault", status=1, OMP2PTX_PROFILE=tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert events[-1]["args"]["source"] == 'a "b"\\\té.c:3'


def test_summary_is_printed_once_and_outlives_its_names(run):
    table = run("forks_and_forgets", OMP2PTX_PROFILE=1).stderr
    assert table.count("calls") == 1 and row(table, "gone.c:3 in f: region")[0] == "1"


def test_threads_and_nowait_do_not_race(runtime_build, tmp_path):
    build = runtime_build("thread")
    assert row(build.run(SOURCE, "threads", OMP2PTX_PROFILE=1).stderr, ": region")[0] == "200"
    build.run(SOURCE, "threads", OMP2PTX_PROFILE=tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(event["cat"] == "kernel" for event in events) == 200
