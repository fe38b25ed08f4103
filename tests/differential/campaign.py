"""Compares omp2ptx with the host compiler on generated programs.

    python -m tests.differential.campaign 0:1000 --device cuda --jobs 16
    python -m tests.differential.campaign 17:18 --print > 17.c

The reference is the same file, built without OpenMP. With DIFFERENTIAL_VALUES=1, a program prints
each value as well as their digests.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from omp2ptx.resources import host_compiler
from tests.differential.programs import source

# Without -frounding-math, gcc turns `0.0 - (double)i` into a negation, so 0 gets the wrong sign.
FLAGS = ("-w", "-ffp-contract=off", "-frounding-math", "programs.c", "-lm")
SANITIZE = ("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
TIMEOUT = 900  # seconds


class StepError(Exception):
    pass


def _step(folder, *command, **settings):
    paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths), **settings}
    try:
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=TIMEOUT
        )
    except subprocess.TimeoutExpired as error:
        raise StepError(str(error)) from None
    if done.returncode:
        errors = "\n".join(line[:300] for line in done.stderr.splitlines()[:12])
        raise StepError(f"{' '.join(command)}: status {done.returncode}\n{errors}")
    return done.stdout.splitlines()


def _outputs(seeds, device, sanitize):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "programs.c").write_text(source(seeds))
        options = ["-DSEPARATE"] * (device != "host") + [*SANITIZE] * sanitize
        _step(folder, *host_compiler(), *options, *FLAGS, "-o", "reference")
        expected = _step(folder, "./reference", ASAN_OPTIONS="detect_leaks=0")
        _step(folder, sys.executable, "-m", "omp2ptx", *FLAGS, "-o", "ours")
        settings = {"OMP2PTX_DEVICE": device, "OMP2PTX_SIM": os.environ.get("OMP2PTX_SIM", "check")}
        return expected, _step(folder, "./ours", **settings)


def mismatches(seeds, device, sanitize=False):
    """A description for each seed whose program fails, or prints what the reference does not."""
    try:
        expected, found = _outputs(seeds, device, sanitize)
    except StepError as error:
        if len(seeds) == 1:
            return {seeds[0]: str(error)}
        half = len(seeds) // 2
        apart = mismatches(seeds[:half], device, sanitize) | mismatches(
            seeds[half:], device, sanitize
        )
        return apart or {seeds[0]: f"only together with the seeds up to {seeds[-1]}: {error}"}
    wrong = {}
    for seed in seeds:
        wanted, given = ([x for x in out if x.startswith(f"{seed} ")] for out in (expected, found))
        if wanted != given or not wanted:
            wrong[seed] = "differs in " + " ".join(x.split()[1] for x in wanted if x not in given)
    return wrong


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("seeds", metavar="FIRST:END", type=lambda t: range(*map(int, t.split(":"))))
    parser.add_argument("--device", choices=("sim", "cuda", "host"), default="sim")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--batch", type=int, default=32, help="programs in one file")
    parser.add_argument(
        "--sanitize", action="store_true", help="check that the programs are defined"
    )
    parser.add_argument("--print", action="store_true", help="only print the programs")
    options = parser.parse_args()
    seeds = options.seeds
    if options.print:
        print(source(seeds), end="")
        return 0
    batches = [seeds[i : i + options.batch] for i in range(0, len(seeds), options.batch)]
    failed = 0
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor(options.jobs) as pool:
        os.environ["OMP2PTX_CACHE"] = cache  # each batch leaves a translation of megabytes
        compare = partial(mismatches, device=options.device, sanitize=options.sanitize)
        for batch, wrong in zip(batches, pool.map(compare, batches), strict=True):
            print(f"up to seed {batch[-1]}", file=sys.stderr, flush=True)
            failed += len(wrong)
            for seed, description in wrong.items():
                print(f"seed {seed}: {description}", flush=True)
    print(f"{len(seeds)} programs on {options.device}, {failed} with a mismatch")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
