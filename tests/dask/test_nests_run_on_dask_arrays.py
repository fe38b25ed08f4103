"""Runs the functions of `scenarios/splitting.py`, each in a process of its own."""

import re
import sys
from pathlib import Path

import pytest

pytest.importorskip("distributed", reason="Dask is not installed")

FOLDER = Path(__file__).with_name("scenarios")
HOST_AND_GPU = ["host", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture
def play(cc):
    def play(name, device, **variables):
        script = f"import sys; sys.path.insert(0, {str(FOLDER)!r}); import splitting; "
        arguments = ["-B", "-c", f"{script}splitting.{name}()"]
        result = cc.run(sys.executable, device, arguments, variables).check()
        assert "source order" not in result.stderr
        return result

    return play


@pytest.mark.parametrize("kind", HOST_AND_GPU)
def test_kernels_agree_with_one_device(play, kind):
    assert bool(play("kernels_agree", kind).launches(kind)) == (kind != "host")


@pytest.mark.parametrize("kind", HOST_AND_GPU)
def test_other_forms_of_nest_agree(play, kind):
    assert bool(play("forms_agree", kind).launches(kind)) == (kind != "host")


def test_local_types_computed_bounds_and_other_files_are_no_obstacle(play, accelerator):
    assert play("surroundings_are_no_obstacle", accelerator).launches(accelerator)


def test_problem_larger_than_the_device_runs_block_by_block(play):
    assert play("problems_outgrow_the_device", "sim", OMP2PTX_SIM="memory=1").launches("sim") > 4


def test_large_product_keeps_accumulators_on_the_device(play):
    play("large_products_reuse_what_they_copy", "host")


def test_refusals_and_mistakes_are_explained(play):
    play("mistakes_are_explained", "host")


def test_short_arrays_are_refused_as_on_one_device(play):
    play("short_arrays_are_refused", "host")


@pytest.mark.faults
def test_cluster_agrees_even_when_workers_are_killed(play, accelerator):
    result = play("cluster_survives_killed_workers", accelerator, OMP2PTX_SIM_DEVICES="2")
    used = set(re.findall(rf"launch on {accelerator} (\d+)", result.stderr))
    assert used == {"0", "1"} if accelerator == "sim" else "0" in used
