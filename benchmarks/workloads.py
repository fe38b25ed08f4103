"""Builds, checks and times each workload beside its CUDA twin and other OpenMP compilers.

A workload checks its own answer, and reports the median time of its steps. NAME-fast is NAME built
with -ffast-math by each OpenMP compiler: its twin reorders sums or approximates square roots.
"""

from __future__ import annotations

import argparse
import importlib.util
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

import workload_report
from workload_report import FAST, OURS, TWIN

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ROOT / "benchmarks" / "workloads"
BUILD_TIMEOUT = 300
HASTY = ("nbody", "spmv")

sys.path.insert(0, str(ROOT))  # measure this checkout, installed or not

from omp2ptx.driver.gpus import Gpu, NoGpuError, query_driver  # noqa: E402


@dataclass
class Program:
    """One version of a workload."""

    path: Path
    build_command: list[str]  # empty if it is built already
    times: list[float] = field(default_factory=list)
    failure: str | None = None

    @property
    def milliseconds(self) -> float | None:
        return statistics.median(self.times) if self.times and not self.failure else None

    def build(self) -> None:
        if not self.build_command:
            self.failure = None if self.path.exists() else "not built"
            return
        paths = [str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
        command = [*self.build_command, "-o", str(self.path)]
        self._execute("build", command, BUILD_TIMEOUT, {"PYTHONPATH": os.pathsep.join(paths)})

    def measure(self, arguments: list[str], timeout: float, device: str) -> None:
        if self.failure:
            return
        command = [str(self.path), *arguments]
        printed = self._execute("run", command, timeout, {"OMP2PTX_DEVICE": device})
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
        except OSError as error:
            self._fail(f"{step} failed", str(error))
            return ""
        if done.returncode:
            wrong = done.stdout.rstrip().endswith("FAILED")
            self._fail("wrong answer" if wrong else f"{step} failed", done.stderr + done.stdout)
        return done.stdout

    def _fail(self, failure: str, details: str) -> None:
        self.failure = failure
        print(f"{self.path}: {failure}\n{details[-2000:].rstrip()}", file=sys.stderr)


Workloads = dict[str, dict[str, Program]]  # by name, and then by compiler


def parse_arguments() -> argparse.Namespace:
    known = [path.stem for path in WORKLOADS.glob("*.c")]
    known = sorted([*known, *(name + FAST for name in HASTY)])
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help=f"default: all of {', '.join(known)}")
    add("--small", action="store_true", help="tiny sizes; works with no GPU")
    add("--repeats", type=int, default=1, help="runs of omp2ptx's and CUDA's, taken in turns")
    add("--timeout", type=float, default=30, help="seconds for one run")
    add("--flags", default="", help="more for omp2ptx, as --flags=-g")
    add(
        "--peer",
        action="append",
        default=[],
        metavar="NAME=HOW",
        help="another OpenMP compiler: its command, or a folder of the programs that it built",
    )
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--plot", type=Path, metavar="FILE", help="and a chart here; needs matplotlib")
    add("--report", type=Path, metavar="FILE", help="measure nothing, and show what --json wrote")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"no workload is named '{unknown[0]}'; choose from {', '.join(known)}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    peers = [peer.partition("=") for peer in arguments.peer]
    if not all(name not in ("", OURS, TWIN) and how for name, _, how in peers):
        parser.error("--peer takes NAME=COMMAND or NAME=FOLDER, with a name of its own")
    if arguments.plot and not importlib.util.find_spec("matplotlib"):
        parser.error("--plot needs matplotlib; use --json here, and --report where that is")
    arguments.peers = {name: how for name, _, how in peers}
    arguments.names = list(dict.fromkeys(arguments.names)) or known
    return arguments


def find_gpu(required: bool) -> Gpu | None:
    try:
        return query_driver().gpus[0]
    except NoGpuError as why:
        if required:
            sys.exit(f"full sizes need a GPU, and {why}; --small uses the simulator")
        return None


def plan(arguments: argparse.Namespace, gpu: Gpu | None, folder: Path) -> Workloads:
    nvcc = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if gpu and not nvcc:
        print("nvcc was not found, so the CUDA twins are left out", file=sys.stderr)
    ours = [sys.executable, "-m", "omp2ptx", *shlex.split(arguments.flags)]
    twins: dict[str, Program] = {}
    workloads: Workloads = {}
    for name in arguments.names:
        stem = name.removesuffix(FAST)
        source = ["-O3", *["-ffast-math"] * (stem != name), f"{WORKLOADS / stem}.c", "-lm"]
        programs = workloads[name] = {OURS: Program(folder / name, [*ours, *source])}
        if gpu and nvcc:
            command = [nvcc, "-O3", f"-arch=sm_{gpu.capability}", f"{WORKLOADS / stem}.cu"]
            programs[TWIN] = twins.setdefault(stem, Program(folder / f"{stem}-cuda", command))
        for number, (peer, how) in enumerate(arguments.peers.items()):
            if os.path.isdir(how):
                programs[peer] = Program(Path(how, name).absolute(), [])
            else:
                programs[peer] = Program(folder / f"{name}-{number}", [*shlex.split(how), *source])
    return workloads


def measure(arguments: argparse.Namespace) -> workload_report.Results:
    gpu = find_gpu(required=not arguments.small)
    device, size = "cuda" if gpu else "sim", ["--small"] * arguments.small
    with tempfile.TemporaryDirectory() as folder:
        workloads = plan(arguments, gpu, Path(folder))
        distinct = {each.path: each for row in workloads.values() for each in row.values()}
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(Program.build, distinct.values()))
        for name, row in workloads.items():
            print(f"timing {name}", file=sys.stderr, flush=True)
            close = [row[compiler] for compiler in (OURS, TWIN) if compiler in row]
            for program in close * arguments.repeats + [row[peer] for peer in arguments.peers]:
                program.measure(size, arguments.timeout, device)
    cells = {
        name: {
            compiler: workload_report.Cell(each.milliseconds, each.times, each.failure)
            for compiler, each in row.items()
        }
        for name, row in workloads.items()
    }
    where = f"{gpu.name if gpu else 'Simulator'}, {'small' if size else 'full'} sizes"
    return workload_report.Results(where + f", {arguments.flags}" * bool(arguments.flags), cells)


def main() -> int:
    arguments = parse_arguments()
    if arguments.report:
        results = workload_report.Results.load(arguments.report)
    else:
        results = measure(arguments)
    print(workload_report.text(results))
    if arguments.json:
        results.save(arguments.json)
    if arguments.plot:
        workload_report.plot(results, arguments.plot)
    rows = results.workloads.values()
    return int(any(row[each].failure for row in rows for each in (OURS, TWIN) if each in row))


if __name__ == "__main__":
    sys.exit(main())
