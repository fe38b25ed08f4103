"""A short run of `mutants.py`, for each parser."""

import pytest

from tests.fuzzing import mutants


@pytest.mark.parametrize(
    ("make", "count"), [(mutants.c, 25), (mutants.directives, 25), (mutants.ptx, 500)]
)
def test_no_mutant_crashes_or_hangs(make, count):
    """Most mutants are refused, and which are not depends on the tests that they are made from."""
    outcomes = {}
    for seed in range(10 * count):
        outcomes[seed] = mutants.outcome(make, seed)
        if len(outcomes) >= count and "translated" in outcomes.values():
            break
    assert {seed: text for seed, text in outcomes.items() if " " in text} == {}
    assert set(outcomes.values()) == {"translated", "refused"}
