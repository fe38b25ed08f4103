"""Stores an object, a library and a tuning record of this release, for later releases to open.

    python -m tests.releases.keep NAME

NAME is a new folder here. Add one whenever a stored format changes, and never rebuild an old one.
"""

from __future__ import annotations

import lzma
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent

# An image names the Python that built it, which must not be this machine's.
COMMAND = """
import pathlib, types
from omp2ptx.driver import image, main
image.sys, image.PACKAGE = types.SimpleNamespace(executable="python3"), pathlib.Path("omp2ptx")
image.find_ptxas = lambda: None
main.main()
"""
RUN = "import ctypes, sys; sys.exit(ctypes.CDLL('./libkept.so').check())"


def main(name: str) -> None:
    (folder := HERE / name).mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        settings = {"PYTHONPATH": str(HERE.parents[1]), "OMP2PTX_CACHE": str(work / "cache")}
        settings |= {"OMP2PTX_DEVICE": "sim", "OMP2PTX_PYTHON": sys.executable}
        shutil.copy(HERE / "kept.c", work)
        for arguments in (
            [COMMAND, "-O2", "-fPIC", "--offload-arch=sm_90", "-c", "kept.c"],
            [COMMAND, "-shared", "-s", "kept.o", "-o", "libkept.so"],
            [RUN],
        ):
            command = [sys.executable, "-c", *arguments]
            subprocess.run(command, cwd=work, env=os.environ | settings, check=True)
        for each in ("kept.o", "libkept.so"):
            (folder / f"{each}.xz").write_bytes(lzma.compress((work / each).read_bytes()))
        shutil.copytree(work / "cache" / "tuning", folder / "tuning")


if __name__ == "__main__":
    main(*sys.argv[1:])
