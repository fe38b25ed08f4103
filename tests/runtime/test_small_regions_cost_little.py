SOURCE = "small_regions.c"


def test_scenario(run, scenario):
    assert run(scenario).stdout == "ok\n"


def test_regions_run_where_nothing_can_be_pinned(run):
    assert run("nothing_can_be_pinned", FAKE_PINNED=0).stdout == "ok\n"
