import pytest

SOURCE = "concurrency.c"


def test_scenario(run, scenario):
    assert run(scenario).stdout == "ok\n"


@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
def test_scenario_under_a_sanitizer(runtime_build, scenario, sanitizer):
    result = runtime_build(sanitizer).run(SOURCE, scenario)
    assert (result.stdout, result.stderr) == ("ok\n", "")


def test_profiling_adds_no_race(runtime_build):
    build = runtime_build("thread")
    result = build.run(SOURCE, "many_threads_map_the_same_data", OMP2PTX_PROFILE=1)
    assert "profile on cuda" in result.stderr and "ThreadSanitizer" not in result.stderr


def test_outstanding_regions_finish_at_exit(run):
    assert sorted(run("left_running").stdout.split()) == ["late", "ok"]
