"""The commands that a built program runs, by this file's path, when the cache lacks something.

locate [RECORD]         build the driver and print how to open it; keep that in the file RECORD
translate MODE LIBRARY  translate the PTX on standard input; MODE may hold "check" and "step"
"""

from __future__ import annotations

import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

if not __package__:  # the package is found beside this file, whether installed or not
    sys.path[0] = str(Path(__file__).resolve().parents[2])

from omp2ptx.diagnostics import CompileError
from omp2ptx.sim.library import describe, install


def locate(record: Path | None) -> None:
    description = describe(install())
    sys.stdout.buffer.write(description)
    if record:
        with suppress(OSError):  # it only saves time
            record.parent.mkdir(mode=0o700, exist_ok=True)
            part = record.with_suffix(f".{os.getpid()}")
            part.write_bytes(description)
            part.replace(record)


def translate(mode: str, library: Path) -> None:
    from omp2ptx.sim import module, native, syntax

    try:
        ptx = sys.stdin.buffer.read()
        ir = module.translate(ptx, checked="check" in mode, stepped="step" in mode)
    except syntax.PtxError as error:
        sys.exit(str(error))
    try:
        native.compile_library(ir, library)
    except RuntimeError as error:
        sys.exit(f"PTX: error: the simulator could not translate this module: {error}")


def main(arguments: list[str]) -> None:
    gc.disable()  # it would take a fifth of this short process's time
    try:
        match arguments:
            case ["locate", *record] if len(record) < 2:
                locate(Path(record[0]) if record else None)
            case ["translate", mode, library]:
                translate(mode, Path(library))
            case _:
                sys.exit(__doc__)
    except (CompileError, ImportError, OSError) as error:
        sys.exit(error.message if isinstance(error, CompileError) else str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
