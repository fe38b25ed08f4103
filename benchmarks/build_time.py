"""Times builds: of a file with no offload code, each workload and tile kernel, and many regions.

Each figure is the least of several runs, with the runtime already in the cache. Processor time is
that of all a build's processes, and varies less than the wall clock on a busy machine.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workload_report import markdown

ROOT = Path(__file__).resolve().parent.parent
_REGION_COUNTS = (20, 200)
_KERNEL = re.compile(r"^void (\w+).*?^}\n", re.MULTILINE | re.DOTALL)
_HOST_ONLY = "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\nint main(void) {}\n"
# The functions of a file of many regions take these in turn. `@` stands for the function's number.
_BODIES = (
    """#pragma omp target teams distribute parallel for map(to: a[0:n]) map(from: b[0:n])
    for (int i = 0; i < n; i++) b[i] = @ * a[i];""",
    """float sum = 0;
    #pragma omp target teams loop reduction(+: sum)
    for (int i = 0; i < n; i++) sum += a[i] + @;
    *b = sum;""",
    """#pragma omp target teams distribute parallel for collapse(2)
    for (int i = 1; i < n - 1; i++) for (int j = 1; j < n - 1; j++)
        b[i * n + j] = @ * (a[i * n + j - n] + a[i * n + j + n] + a[i * n + j - 1]);""",
    """#pragma omp target teams distribute
    for (int i = 0; i < n; i++) {
        float sum = @;
        #pragma omp parallel for reduction(+: sum)
        for (int j = 0; j < n; j++) sum += a[i * n + j];
        b[i] = sum;
    }""",
)


def many_regions(count: int) -> str:
    bodies = (_BODIES[n % len(_BODIES)].replace("@", str(n)) for n in range(count))
    head = "void f{}(int n, const float *a, float *b)"
    functions = (f"{head.format(n)}\n{{\n{body}\n}}\n" for n, body in enumerate(bodies))
    return "".join(functions) + "int main(void) {}\n"


def tile_kernels() -> dict[str, str]:
    """A file for each, without `autotune`."""
    text = (ROOT / "benchmarks" / "tile_kernels.c").read_text()
    text = re.sub(r" autotune(\(.*\))?", "", text)
    common = _KERNEL.sub("", text)
    return {kernel[1]: common + kernel[0] for kernel in _KERNEL.finditer(text)}


def cost(command: list[str], repeats: int) -> list[str]:
    """Seconds by the wall clock and of processor time, and the largest process's megabytes."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    environment["PYTHONPATH"] = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        with subprocess.Popen(command, env=environment) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"this failed: {shlex.join(command)}")
        runs.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss))
    wall, processor, kilobytes = map(min, zip(*runs, strict=True))
    return [f"{wall:.2f}", f"{processor:.2f}", f"{kilobytes / 1024:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", metavar="COMMAND", help="another OpenMP compiler")
    parser.add_argument("--flags", default="", help="more for omp2ptx")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    ours = [sys.executable, "-m", "omp2ptx", *shlex.split(options.flags)]
    peer = shlex.split(options.peer or "")
    rows = [["File", "omp2ptx, s", "Processor", "MB", "Peer, s", "Processor", "MB"]]

    with tempfile.TemporaryDirectory() as folder:

        def add(name: str, source: Path | str, other: list[str], *flags: str) -> None:
            if isinstance(source, str):
                (path := Path(folder, "made.c")).write_text(source)
                source = path
            rest = ["-O3", str(source), "-o", f"{folder}/out", *flags]
            own = cost([*ours, *rest], options.repeats)
            theirs = cost([*other, *rest], options.repeats) if other else ["-"] * len(own)
            rows.append([name, *own, *theirs])

        add("No offload code, with `-c`, beside `cc`", _HOST_ONLY, ["cc"], "-c")
        for source in sorted(ROOT.glob("benchmarks/workloads/*.c")):
            add(source.stem, source, peer, "-lm")
        for name, text in tile_kernels().items():
            add(f"`{name}`, as a library", text, [], "-shared", "-lm")
        for count in _REGION_COUNTS:
            add(f"{count} regions", many_regions(count), peer)
    print(markdown(rows))


if __name__ == "__main__":
    main()
