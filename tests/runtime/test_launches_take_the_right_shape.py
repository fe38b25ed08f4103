"""The fake device has 10 multiprocessors of 2048 threads, and blocks of up to 512."""

import math
import re

import pytest

SOURCE = "launches.c"
TEAM, LEAGUE = "shape=0", "shape=1"
WAVE = 10 * 2048 // 256


def test_scenario(run, scenario):
    assert run(scenario).stdout == "ok\n"


def shape(run, options, **environment):
    log = run("shape", *options.split(), OMP2PTX_LOG=1, **environment).stderr
    found = re.search(r"grid (\S+), block (\S+),", log)
    return [tuple(map(int, text.split("x"))) for text in found.groups()]


@pytest.mark.parametrize(
    ("options", "threads"),
    [
        (TEAM, 256),
        (f"{TEAM} num_threads=33", 33),
        (f"{TEAM} thread_limit=300", 300),
        (f"{TEAM} num_threads=100 thread_limit=40", 40),
        (f"{TEAM} num_threads=5000", 512),
        (f"{TEAM} threads=1 num_threads=64", 1),
        ("dimensions=2 x=100 y=100 num_threads=33", 33),
        ("dimensions=3 x=1 y=1 z=5000 num_threads=360", 360),
        (f"x=1000 thread_scratch={64 << 20}", 4),
        (f"x=1000 thread_scratch={300 << 20}", 1),
        (f"x=1000 thread_scratch={1 << 20} num_teams=8", 32),
    ],
)
def test_block_size(run, options, threads):
    assert math.prod(shape(run, options)[1]) == threads


@pytest.mark.parametrize(
    ("options", "teams"),
    [
        (f"{TEAM} x=1000000", 1),
        (f"{LEAGUE} x=7", 7),
        (f"{LEAGUE} x=0", 1),
        (f"{LEAGUE} x=7 num_teams=100000", 100000),
        ("x=0", 1),
        ("x=1025", 5),
        ("x=1025 per_thread=4", 2),
        (f"x={1 << 50}", 2**31 - 1),
        ("x=10 num_teams=7", 7),
        ("dimensions=2 x=1000 y=1000 num_teams=77", 77),
        ("dimensions=3 x=9 y=900000 z=900000 num_teams=131074", 131074),
        ("x=1000000 set_num_teams=3", 3),
        ("x=1000000 set_num_teams=3 num_teams=5", 5),
        (f"x=1000000 team_scratch={100 << 20}", 2),
    ],
)
def test_team_count(run, options, teams):
    assert math.prod(shape(run, options)[0]) == teams


@pytest.mark.parametrize(
    "options", ["", "dimensions=2 x=5000", "x=100000000 team_scratch=8", f"{LEAGUE} x=100000000"]
)
def test_open_ended_launches_fill_the_device_a_few_times(run, options):
    assert WAVE <= math.prod(shape(run, options)[0]) <= 16 * WAVE


@pytest.mark.parametrize(
    "trips", [(4096, 4096), (300, 4000), (3, 100000), (100000, 3), (5, 5, 10000), (130, 130, 130)]
)
def test_nests_are_covered_with_few_idle_threads(run, trips):
    options = " ".join(f"{axis}={count}" for axis, count in zip("xyz", trips, strict=False))
    grid, block = shape(run, f"dimensions={len(trips)} {options}")
    assert all(g * b >= count for g, b, count in zip(grid, block, trips, strict=False))
    narrow = min(trips) < 8
    assert math.prod(grid + block) <= (3 if narrow else 1.5) * math.prod(trips)


def test_environment_bounds_the_launch(run):
    grid, block = shape(
        run, "dimensions=2 x=9999 y=9999", OMP_NUM_TEAMS=6, OMP_TEAMS_THREAD_LIMIT=40
    )
    assert (math.prod(grid), math.prod(block)) == (6, 40)


@pytest.mark.parametrize("option", ["num_teams=-1", f"num_teams={1 << 31}", "thread_limit=-2"])
def test_impossible_clause_is_an_error(run, option):
    assert option.split("=")[0] in run("shape", option, status=1).stderr
