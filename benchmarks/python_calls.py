"""Times a call from Python on resident arrays, beside the same call from a loop in C.

The two take turns, in batches, and each figure is the median batch's time for one call. The status
is 1 if, on a GPU, Python adds over 10 microseconds to any.
"""

from __future__ import annotations

import argparse
import ctypes
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # measure this checkout

import omp2ptx
from omp2ptx.driver.gpus import NoGpuError, query_driver

LENGTH = 32
BOUND = 10.0  # microseconds


def from_python(lib: omp2ptx.Library, name: str, calls: int, arrays: list[Any]) -> None:
    x, z, y = arrays
    arguments = (LENGTH, 1.0, x, y) if name == "axpy" else (1, LENGTH, 0.5, 0.5, x, z, y)
    function = getattr(lib, name)
    for _ in range(calls):
        function(*arguments)


def from_c(lib: omp2ptx.Library, name: str, calls: int, arrays: list[Any]) -> None:
    """Through plain ctypes, so that none of the checks of a call from Python are on."""
    repeat = ctypes.CDLL(os.fspath(lib))[f"repeat_{name}"]
    repeat(calls, LENGTH, *(array.ctypes for array in arrays))


def makers() -> Iterator[tuple[str, Callable[[], Any]]]:
    """Each library here, and how it makes an array of ones that a device can use."""
    yield "NumPy", lambda: np.ones(LENGTH, np.float32)
    if omp2ptx.device_kind() == "cuda" and find_spec("cupy"):
        yield "CuPy", lambda: import_module("cupy").ones(LENGTH, "float32")
    if omp2ptx.device_kind() == "cuda" and find_spec("torch"):
        yield "PyTorch", lambda: import_module("torch").ones(LENGTH, device="cuda")


def measure(
    lib: omp2ptx.Library, name: str, make: Callable[[], Any], calls: int, batches: int
) -> list[float]:
    """The microseconds from C, and from Python."""
    in_c, in_python = [np.ones(LENGTH, np.float32) for _ in range(3)], [make() for _ in range(3)]
    times: list[list[float]] = [[], []]
    with omp2ptx.target_data(tofrom=[*in_c, *in_python]):
        for _ in range(1 + batches):  # the first warms up
            for kept, run, arrays in zip(
                times, (from_c, from_python), (in_c, in_python), strict=True
            ):
                start = time.perf_counter()
                run(lib, name, calls, arrays)
                kept.append((time.perf_counter() - start) * 1e6 / calls)
    if not in_c[2].tolist() == in_python[2].tolist() == [1 + (1 + batches) * calls] * LENGTH:
        sys.exit(f"{name}: wrong answer")
    return [statistics.median(kept[1:]) for kept in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=200, help="in a batch")
    parser.add_argument("--batches", type=int, default=51)
    options = parser.parse_args()
    try:
        query_driver()
    except NoGpuError:
        os.environ.setdefault("OMP2PTX_DEVICE", "sim")
    lib = omp2ptx.load(Path(__file__).with_suffix(".c"))
    print(f"Microseconds for a call, on {omp2ptx.device_kind()}")
    print(f"{'function':10}{'arrays':10}{'from C':>10}{'from Python':>14}{'added':>8}")
    worst = 0.0
    for library, make in makers():
        for name in ("axpy", "blend"):
            in_c, in_python = measure(lib, name, make, options.calls, options.batches)
            worst = max(worst, in_python - in_c)
            print(f"{name:10}{library:10}{in_c:10.1f}{in_python:14.1f}{in_python - in_c:8.1f}")
    if worst > BOUND and omp2ptx.device_kind() == "cuda":
        sys.exit(f"Python adds {worst:.1f} microseconds, which is over {BOUND:g}")


if __name__ == "__main__":
    main()
