"""The same cases run on the simulator and on a GPU, and NumPy says what each must leave."""

import pytest

from tests.sim.conformance import blackwell, copies, products
from tests.sim.conformance.cases import assemble, failures

FAMILIES = {
    "matrix moves": (products.matrix_moves, "sm_90a"),
    "mma.sync": (products.warp_products, "sm_90a"),
    "wgmma": (products.warpgroup_products, "sm_90a"),
    "copies": (copies.copies, "sm_90a"),
    "tcgen05": (products.tensor_products, "sm_100a"),
    "arithmetic of sm_100": (blackwell.arithmetic, "sm_100a"),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_case_holds(family, accelerator):
    cases, target = FAMILIES[family]
    assert failures(cases(), target, accelerator) == []


@pytest.mark.parametrize("family", FAMILIES)
def test_no_case_holds_of_itself(family):
    cases, _ = FAMILIES[family]
    assert [case.name for case in cases() if case.holds(case.state)] == []


@pytest.mark.parametrize("family", FAMILIES)
def test_ptxas_takes_each_case(family, tmp_path):
    cases, target = FAMILIES[family]
    result = assemble(cases(), target, tmp_path)
    assert result.returncode == 0, result.stderr
