"""Times a matrix product that does not fit the device, beside the same product resident on it.

    python benchmarks/scaling.py [--size 32768] [--memory '4 GiB'] [--chunk 4096]

It needs Dask, and host memory for nine matrices. After the resident runs, all but `--memory` of the
device's free memory is taken away, and the blocks get their default sizes. Their time is the wall
clock's, from the call on Dask arrays in host memory until the result's chunks are in host memory.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from dask.utils import format_bytes, parse_bytes

import omp2ptx
from omp2ptx.runtime.native import Runtime

ALPHA, BETA = 1.5, 0.5
RUNS = 3  # after one that compiles, tunes and allocates
LARGEST_ERROR = 1e-5

Array = Any


def timed(work: Callable[[], Array]) -> tuple[list[float], Array]:
    times, result = [], None
    for _ in range(1 + RUNS):
        del result
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return times, result


def error_of(result: Array, a: Array, b: Array, c: Array) -> float:
    """Each element counts: both sides multiply random vectors, in float64."""
    vectors = np.random.default_rng(1).standard_normal((len(a), 4))

    def times(matrix: Array, right: Array) -> Array:
        return (da.asarray(matrix).astype(float) @ right).compute()

    wanted = ALPHA * times(a, times(b, vectors)) + BETA * times(c, vectors)
    return float(np.linalg.norm(times(result, vectors) - wanted) / np.linalg.norm(wanted))


def resident(library: omp2ptx.Library, a: Array, b: Array, c: Array) -> tuple[list[float], float]:
    n = len(a)
    whole = [matrix.compute() for matrix in (a, b, c)]

    def multiply() -> None:
        library.sgemm(n, n, n, ALPHA, whole[0], whole[1], BETA, whole[2])

    with omp2ptx.target_data(to=whole):
        multiply()
        omp2ptx.target_update(from_=whole[2])
        times, _ = timed(multiply)
    result = da.from_array(whole.pop(), chunks=c.chunks, name=False)
    return times, error_of(result, a, b, c)


def leave_only(library: omp2ptx.Library, size: int) -> int:
    """Returns how much is free then."""
    runtime = Runtime.find()
    assert runtime
    excess = runtime.free_memory(0) - size
    if excess > 0 and not library.take_memory(excess):
        sys.exit("scaling.py: cannot take the device's other memory")
    return runtime.free_memory(0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=32768, help="of each side of each matrix")
    parser.add_argument("--memory", type=parse_bytes, default="4 GiB", help="to leave free")
    parser.add_argument("--chunk", type=int, default=4096, help="of each side of each chunk")
    options = parser.parse_args()
    n, library = options.size, omp2ptx.load(Path(__file__).with_suffix(".c"))
    if omp2ptx.device_count() == 0:
        sys.exit("scaling.py: this benchmark needs a GPU")
    generator = da.random.default_rng(0)
    a, b, c = (
        (generator.random((n, n), np.float32, chunks=options.chunk) - np.float32(0.5)).persist()
        for _ in range(3)
    )

    rows = {"Resident": resident(library, a, b, c)}
    free = leave_only(library, options.memory)
    times, result = timed(lambda: library.sgemm(n, n, n, ALPHA, a, b, BETA, c).persist())
    rows[f"In {format_bytes(free)}"] = times, error_of(result, a, b, c)

    print(f"sgemm, {n} x {n} x {n}, on {omp2ptx.device_kind()}\n")
    print("| Data | Seconds | TFLOP/s | Share | Error | All runs |\n|---|--:|--:|--:|--:|---|")
    best = statistics.median(rows["Resident"][0][1:])
    for name, (times, error) in rows.items():
        seconds = statistics.median(times[1:])
        figures = f"{seconds:.3f} | {2e-12 * n**3 / seconds:.1f} | {best / seconds:.0%}"
        print(f"| {name} | {figures} | {error:.1e} | {' '.join(f'{t:.3f}' for t in times)} |")
    if not all(error < LARGEST_ERROR for _, error in rows.values()):
        sys.exit("scaling.py: a result is wrong")
    return 0


if __name__ == "__main__":
    sys.exit(main())
