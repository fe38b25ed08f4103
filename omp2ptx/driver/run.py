"""`omp2ptx run` and `omp2ptx tune`: builds a program into the cache, and becomes it."""

from __future__ import annotations

import os
import signal
import sys
from typing import NoReturn

from omp2ptx.diagnostics import CompileError, note
from omp2ptx.driver.build import compiling
from omp2ptx.driver.cached_build import link_cached
from omp2ptx.driver.command_line import MissingInputError, parse
from omp2ptx.driver.errors import report
from omp2ptx.driver.gpus import NoGpuError, query_driver


def run(arguments: list[str], tunes: bool = False) -> NoReturn:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    try:
        options = parse(["-O2", *arguments[:split]])
    except MissingInputError as error:
        if split == len(arguments) and not error.path.endswith(".c"):
            error.notes.append(note("the program's own arguments go after '--'"))
        raise
    if not {"-shared", "-r"}.isdisjoint(options.link_words):
        raise CompileError("'omp2ptx run' builds a program; -shared and -r do not apply")
    with compiling(options) as compilation:
        program = link_cached(compilation, "program")
    name = options.inputs[0].stem if options.inputs else "program"
    environment = {"OMP2PTX_PYTHON": sys.executable, **os.environ, **_choose_device()}
    environment |= {"OMP2PTX_TUNE": "again"} if tunes else {}
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and exec would keep that
        signal.signal(number, signal.SIG_DFL)
    os.execve(program, [name, *arguments[split + 1 :]], environment)


def _choose_device() -> dict[str, str]:
    disabled = os.environ.get("OMP_TARGET_OFFLOAD", "").strip().lower() == "disabled"
    if disabled or os.environ.get("OMP2PTX_DEVICE"):
        return {}
    try:
        query_driver()
    except NoGpuError as why:
        report(f"omp2ptx: running on the simulator, because {why}")
        return {"OMP2PTX_DEVICE": "sim"}
    return {}
