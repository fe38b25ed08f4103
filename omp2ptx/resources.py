"""Where the things that a build needs are: the runtime's sources, the host compiler, libdevice."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from omp2ptx.diagnostics import CompileError

PACKAGE = Path(__file__).resolve().parent

# A wheel ships the checkout's top-level runtime/ folder inside the package.
IS_CHECKOUT = not (PACKAGE / "libomp2ptx").is_dir()
RUNTIME_SOURCES = PACKAGE.parent / "runtime" if IS_CHECKOUT else PACKAGE / "libomp2ptx"

_WHEEL_FOLDERS = ("nvidia/cu13", "nvidia/cuda_nvcc")


def host_compiler() -> list[str]:
    """The host compiler's command. `CC` is never read: it may name omp2ptx itself."""
    named = os.environ.get("OMP2PTX_CC", "").strip() or "cc"
    try:
        command = [named] if os.path.isfile(named) else shlex.split(named)
    except ValueError as error:
        raise CompileError(f"OMP2PTX_CC is not a valid command: {error}") from None
    found = shutil.which(command[0])
    if found is None:
        raise CompileError(
            f"cannot find the host C compiler '{command[0]}'; "
            "install gcc or clang, or name one in OMP2PTX_CC"
        )
    if Path(found).resolve().name == "omp2ptx":
        raise CompileError(
            f"the host C compiler '{command[0]}' is omp2ptx itself; set OMP2PTX_CC to gcc or clang"
        )
    return command


@cache
def find_libdevice() -> Path:
    """NVIDIA's bitcode library of mathematical functions."""
    for root in _cuda_roots():
        if (path := root / "nvvm/libdevice/libdevice.10.bc").is_file():
            return path
    try:
        from cuda.pathfinder import find_bitcode_lib  # slow to import, so it comes last

        return Path(find_bitcode_lib("device"))
    except (ImportError, RuntimeError):
        raise CompileError(
            "cannot find libdevice, NVIDIA's library of device mathematics; "
            "run 'pip install nvidia-nvvm', or set CUDA_HOME to a CUDA toolkit"
        ) from None


@cache
def find_ptxas() -> Path | None:
    """NVIDIA's assembler. Without it, the driver assembles PTX when a program starts."""
    for root in _cuda_roots():
        if os.access(path := root / "bin/ptxas", os.X_OK):
            return path
    found = shutil.which("ptxas")
    return Path(found) if found else None


def _cuda_roots() -> Iterator[Path]:
    """Folders laid out as a CUDA toolkit is: NVIDIA's wheels first, then real toolkits."""
    for entry in filter(None, sys.path):
        yield from (Path(entry, folder) for folder in _WHEEL_FOLDERS)
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if named := os.environ.get(variable):
            yield Path(named)
    yield Path("/usr/local/cuda")
    if nvcc := shutil.which("nvcc"):
        yield Path(nvcc).resolve().parent.parent
