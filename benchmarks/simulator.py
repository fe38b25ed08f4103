"""Measures the simulator: thread-instructions a second on one core, and the time to start.

It fails if a kernel runs under 100 million a second, or vecadd takes a second to translate and run.
"""

from __future__ import annotations

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KERNELS = ("vecadd", "matmul", "dot")
REPEATS = 5
LEAST_RATE, LONGEST_COLD_START = 100e6, 1.0


def run(*command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, "OMP2PTX_DEVICE": "sim", "OMP2PTX_SIM": "", **variables}
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{command[0]} failed with status {result.returncode}\n{result.stderr}")
    return result


def build(source: str, folder: Path) -> Path:
    program = folder / Path(source).stem
    run(sys.executable, "-m", "omp2ptx", "-O2", source, "-o", program)
    return program


def thread_instructions(program: Path, kernel: str) -> float:
    """Warp steps times active lanes, summed over the lines of the simulator's own statistics."""
    table = run(program, kernel, "1", OMP2PTX_SIM="stats").stderr
    rows = re.findall(r"^ *\d+ +(\d+) +([\d.]+) ", table, re.MULTILINE)
    return sum(int(steps) * float(lanes) for steps, lanes in rows)


def start_time(program: Path, cache: Path, cleared: Path | None) -> float:
    """The median time of a whole run, after removing `cleared`."""
    times = []
    for _ in range(REPEATS):
        if cleared:
            shutil.rmtree(cleared, ignore_errors=True)
        start = time.perf_counter()
        run(program, OMP2PTX_CACHE=str(cache))
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_starts(folder: Path) -> bool:
    program, cache = build("samples/vecadd.c", folder), folder / "cache"
    first = start_time(program, cache, cache)
    cold = start_time(program, cache, cache / "translations")
    warm = start_time(program, cache, None)
    print("| samples/vecadd.c, whole run | Seconds |\n|---|---|")
    print(f"| translation cached | {warm:.3f} |\n| new program | {cold:.2f} |")
    print(f"| empty cache: the simulator itself is built too | {first:.2f} |\n")
    return cold < LONGEST_COLD_START


def measure_rates(folder: Path) -> bool:
    program = build("benchmarks/simulator.c", folder)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print("| Kernel | Thread-instructions | Million a second | With `check` |\n|---|---|---|---|")
    fast_enough = True
    for kernel in KERNELS:
        count = thread_instructions(program, kernel)
        plain, checked = (
            count / float(run(program, kernel, str(REPEATS), OMP2PTX_SIM=options).stdout)
            for options in ("", "check")
        )
        print(f"| {kernel} | {count / 1e6:.1f} million | {plain / 1e6:.0f} | {checked / 1e6:.0f} |")
        fast_enough &= plain >= LEAST_RATE
    return fast_enough


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        results = [measure_starts(Path(folder)), measure_rates(Path(folder))]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
