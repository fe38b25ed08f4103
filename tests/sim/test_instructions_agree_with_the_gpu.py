"""Every modelled instruction gives a GPU's bits, on edge and random operands."""

import numpy as np
import pytest

from omp2ptx.driver.gpus import query_driver
from omp2ptx.sim.instructions import MODELS, find_model
from omp2ptx.sim.parser import parse
from tests.sim.conformance import harness
from tests.sim.conformance.forms import FAMILIES

EXACT = [family for family in FAMILIES if family != "approximate"]


@pytest.mark.gpu
@pytest.mark.parametrize("family", FAMILIES)
def test_simulator_and_gpu_agree(family):
    if query_driver().gpus[0].capability < 90:
        pytest.skip("the forms need sm_90")
    forms = FAMILIES[family]
    cases = zip(forms, harness.run(forms, "sim"), harness.run(forms, "cuda"), strict=True)
    assert [text for case in cases if (text := harness.disagreement(*case))] == []


@pytest.mark.parametrize("family", EXACT)
def test_simulator_gives_what_a_gpu_was_seen_to(family):
    recorded = set(harness.RECORDED.read_text().splitlines())
    simulated = harness.record(family, harness.run(FAMILIES[family], "sim"))
    assert [line for line in simulated if line not in recorded] == []


@pytest.mark.parametrize("family", FAMILIES)
def test_checking_and_stepping_change_no_result(family):
    forms = FAMILIES[family][:: 1 + len(FAMILIES[family]) // 40]
    assert np.array_equal(harness.run(forms, "sim"), harness.run(forms, "sim", "check,stats"))


def test_every_model_has_a_form():
    used = {
        find_model(instruction)
        for forms in FAMILIES.values()
        for function in parse(harness.module_text(forms)).functions.values()
        for instruction in function.body
    }
    plain = [model for models in MODELS.values() for model in models if model.target == "0"]
    unused = [model.opcode for model in plain if model not in used]
    # The first three give addresses, which differ between devices, and the others give nothing.
    assert unused == ["alloca", "stacksave", "stackrestore", "trap", "brkpt"]
