"""`target_data` and `target_update`."""

import re
import sys

import numpy as np
import pytest

import omp2ptx

SCENARIOS = "residency"


def test_calls_on_resident_arrays_copy_nothing(play, device):
    result = play("many_calls", device)
    copies = re.findall(r"(\w+\.\w+):\d+: copy (\S+) \(400 bytes\) (to|from)", result.stderr)
    expected = [("x", "to"), ("y", "to"), ("y", "from")] if device != "host" else []
    assert copies == [("residency.py", *copy) for copy in expected]
    assert result.launches(device) == (0 if device == "host" else 5)


def test_updates_move_what_they_name(play, accelerator):
    play("updates", accelerator)


def test_a_device_can_be_chosen(play):
    play("several_devices", OMP2PTX_SIM_DEVICES="2")


def test_it_needs_no_library_to_be_loaded_first(cc):
    script = "import numpy, omp2ptx\nwith omp2ptx.target_data(to=numpy.ones(3)): pass"
    assert "copy to (24 bytes) to sim" in cc.run(sys.executable, "sim", ["-c", script]).stderr


@pytest.mark.parametrize(
    ("clauses", "error", "message"),
    [
        ({"to": [np.ones(2), 3]}, TypeError, r"'to\[1\]' must be an array"),
        ({"alloc": np.ones(4)[::2]}, ValueError, "'alloc' must be C-contiguous"),
        ({"tofrom": np.frombuffer(bytes(8))}, ValueError, "'tofrom' is copied back, .* read-only"),
    ],
)
def test_a_wrong_array_is_named(clauses, error, message):
    with pytest.raises(error, match=message):
        omp2ptx.target_data(**clauses)
