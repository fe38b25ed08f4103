"""What goes wrong in a call raises, and the interpreter goes on."""

import pytest

SCENARIOS = "failures"


def test_an_array_shorter_than_its_section_is_named(play, device):
    play("short_arrays", device)


def test_a_short_array_in_a_structure_is_named(play, device):
    play("short_members", device)


@pytest.mark.parametrize(
    "name",
    [
        "a_failed_call_unmaps",
        "a_mapping_error",
        "a_failure_among_host_threads",
        pytest.param("a_fault", marks=pytest.mark.faults),
        pytest.param("an_assertion", marks=pytest.mark.faults),
        "nowait_ends_with_the_call",
    ],
)
def test_the_interpreter_survives(play, accelerator, name):
    play(name, accelerator)


def test_mandatory_offloading_with_no_device_raises(play):
    play("no_device", "host", OMP_TARGET_OFFLOAD="mandatory")


def test_the_gil_is_released(play):
    play("other_threads_run")
