SOURCE = "mapping.c"


def test_scenario(run, scenario):
    result = run(scenario)
    assert (result.stdout, result.stderr) == ("ok\n", "")


def test_scenario_under_address_sanitizer(runtime_build, scenario):
    result = runtime_build("address,undefined").run(SOURCE, scenario)
    assert (result.stdout, result.stderr) == ("ok\n", "")


def test_pool_is_emptied_before_memory_runs_out(run):
    assert run("pool_is_emptied_before_memory_runs_out", FAKE_MEMORY=20 << 20).stdout == "ok\n"


def test_pool_can_be_turned_off(run):
    assert run("without_the_pool_each_item_has_its_exact_size", OMP2PTX_POOL=0).stdout == "ok\n"
