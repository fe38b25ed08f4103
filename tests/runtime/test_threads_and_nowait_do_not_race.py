SOURCE = "concurrency.c"


def test_scenario(run, scenario):
    assert run(scenario).stdout == "ok\n"


def test_scenario_under_thread_sanitizer(runtime_build, scenario):
    result = runtime_build("thread").run(SOURCE, scenario)
    assert (result.stdout, result.stderr) == ("ok\n", "")


def test_outstanding_regions_finish_at_exit(run):
    assert sorted(run("left_running").stdout.split()) == ["late", "ok"]
