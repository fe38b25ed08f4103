"""Locks, waits, calls, the heap and printf, as nvcc compiles them."""

from pathlib import Path

import numpy as np
import pytest

from omp2ptx.runtime import ptx

PATTERNS = Path(__file__).with_name("patterns.cu")
COUNTING = ["spin_lock", "take_turns", "last_block", "warp_exchange", "calls", "heap"]


def count(text, device, options, kernel):
    data = np.zeros(2, np.int32)
    with ptx.load(text, device, options) as module:
        module.launch(kernel, 3, 40, data, shared_bytes=160)
    return data[0]


@pytest.mark.parametrize("kernel", COUNTING)
def test_every_thread_counts(nvcc, accelerator, kernel):
    assert count(nvcc(PATTERNS), accelerator, "check", kernel) == 120


@pytest.mark.parametrize("options", ["", "stats"])
@pytest.mark.parametrize("kernel", COUNTING)
def test_every_thread_counts_in_other_modes(nvcc, kernel, options):
    assert count(nvcc(PATTERNS), "sim", options, kernel) == 120


def test_printf_formats_and_counts_its_arguments(nvcc, accelerator, capfd):
    data = np.zeros(1, np.int32)
    with ptx.load(nvcc(PATTERNS), accelerator, "check") as module:
        module.launch("print", 1, 1, data)
    assert capfd.readouterr().out == "-7| 2.50|ab  |10000000000|z|007|1.000000e+09|100%\n"
    assert data[0] == 7


def test_assert_prints_as_cuda_does(nvcc, capfd):
    with pytest.raises(ptx.DeviceError, match=r"patterns.cu:\d+: error: assertion failed"):
        count(nvcc(PATTERNS), "sim", "", "fail")
    assert "block: [0,0,0], thread: [5,0,0] Assertion `threadIdx.x != 5" in capfd.readouterr().err
