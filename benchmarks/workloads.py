"""Builds, checks and times each workload beside its CUDA twin, and prints the table.

A workload checks its own answer, and reports the median time of its steps.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ROOT / "benchmarks" / "workloads"
BUILD_TIMEOUT = 300

sys.path.insert(0, str(ROOT))  # measure this checkout, installed or not

from omp2ptx.driver.gpus import Gpu, NoGpuError, query_driver  # noqa: E402


@dataclass
class Program:
    """One version of a workload."""

    path: Path
    build_command: list[str]
    times: list[float] = field(default_factory=list)
    failure: str | None = None

    @property
    def milliseconds(self) -> float | None:
        return statistics.median(self.times) if self.times and not self.failure else None

    def build(self) -> None:
        paths = [str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
        command = [*self.build_command, "-o", str(self.path)]
        self._execute("build", command, BUILD_TIMEOUT, {"PYTHONPATH": os.pathsep.join(paths)})

    def measure(self, arguments: list[str], timeout: float, device: str) -> None:
        printed = self._execute(
            "run", [str(self.path), *arguments], timeout, {"OMP2PTX_DEVICE": device}
        )
        if self.failure:
            return
        if result := re.search(r"^\S+ ([\d.]+) ok\s*\Z", printed, re.MULTILINE):
            self.times.append(float(result[1]))
        else:
            self._fail("no result", printed)

    def _execute(self, step: str, command: list[str], timeout: float, env: dict[str, str]) -> str:
        try:
            done = subprocess.run(
                command,
                capture_output=True,
                errors="replace",
                timeout=timeout,
                env=os.environ | env,
            )
        except subprocess.TimeoutExpired:
            self._fail(f"{step} timed out", f"after {timeout:g} s")
            return ""
        if done.returncode:
            wrong = done.stdout.rstrip().endswith("FAILED")
            self._fail("wrong answer" if wrong else f"{step} failed", done.stderr + done.stdout)
        return done.stdout

    def _fail(self, failure: str, details: str) -> None:
        self.failure = failure
        print(f"{self.path.name}: {failure}\n{details[-2000:].rstrip()}", file=sys.stderr)


@dataclass
class Workload:
    name: str
    ours: Program
    twin: Program | None

    @property
    def programs(self) -> list[Program]:
        return [self.ours, self.twin] if self.twin else [self.ours]

    @property
    def ratio(self) -> float | None:
        ours, twin = self.ours.milliseconds, self.twin.milliseconds if self.twin else None
        return ours / twin if ours and twin else None


def parse_arguments() -> argparse.Namespace:
    known = sorted(path.stem for path in WORKLOADS.glob("*.c"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--small", action="store_true", help="tiny sizes; works with no GPU")
    parser.add_argument("--repeats", type=int, default=1, help="runs of each, taken in turns")
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one run")
    parser.add_argument("--flags", default="", help="more for omp2ptx, as --flags=-ffast-math")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"no workload is named '{unknown[0]}'; choose from {', '.join(known)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    arguments.names = list(dict.fromkeys(arguments.names)) or known
    return arguments


def find_gpu(required: bool) -> Gpu | None:
    try:
        return query_driver().gpus[0]
    except NoGpuError as why:
        if required:
            sys.exit(f"full sizes need a GPU, and {why}; --small uses the simulator")
        return None


def plan(names: list[str], flags: str, gpu: Gpu | None, folder: Path) -> list[Workload]:
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if gpu and not nvcc:
        print("nvcc was not found, so the CUDA twins are left out", file=sys.stderr)
    workloads = []
    for name in names:
        command = [sys.executable, "-m", "omp2ptx", "-O3", *shlex.split(flags)]
        ours, twin = Program(folder / name, [*command, f"{WORKLOADS / name}.c"]), None
        if gpu and nvcc:
            command = [nvcc, "-O3", f"-arch=sm_{gpu.capability}", f"{WORKLOADS / name}.cu"]
            twin = Program(folder / f"{name}-cuda", command)
        workloads.append(Workload(name, ours, twin))
    return workloads


def print_row(name: str, ours: str, twin: str, ratio: str) -> None:
    print(f"{name:16}{ours:>16}{twin:>16}{ratio:>8}", flush=True)


def cell(program: Program | None) -> str:
    return "-" if program is None else program.failure or f"{program.milliseconds:.4f}"


def as_json(workload: Workload) -> dict[str, object]:
    versions = {
        label: {"milliseconds": each.milliseconds, "runs": each.times, "failure": each.failure}
        for label, each in zip(("omp2ptx", "cuda"), workload.programs, strict=False)
    }
    return {"name": workload.name, "ratio": workload.ratio, **versions}


def main() -> int:
    arguments = parse_arguments()
    gpu = find_gpu(required=not arguments.small)
    device, size = "cuda" if gpu else "sim", ["--small"] * arguments.small
    with tempfile.TemporaryDirectory() as folder:
        workloads = plan(arguments.names, arguments.flags, gpu, Path(folder))
        programs = [program for workload in workloads for program in workload.programs]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(Program.build, programs))

        print(f"{gpu.name if gpu else 'Simulator'}, {'small' if size else 'full'} sizes")
        print_row("workload", "omp2ptx, ms", "CUDA, ms", "ratio")
        for workload in workloads:
            for program in workload.programs * arguments.repeats:
                if not program.failure:
                    program.measure(size, arguments.timeout, device)
            ratio = f"{workload.ratio:.2f}" if workload.ratio else "-"
            print_row(workload.name, cell(workload.ours), cell(workload.twin), ratio)
    if ratios := [workload.ratio for workload in workloads if workload.ratio]:
        print_row("geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}")
    if arguments.json:
        setup = {
            "gpu": gpu.name if gpu else None,
            "small": arguments.small,
            "flags": arguments.flags,
        }
        results = setup | {"workloads": [as_json(workload) for workload in workloads]}
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    return 1 if any(program.failure for program in programs) else 0


if __name__ == "__main__":
    sys.exit(main())
