"""`omp2ptx info`: what was found on this machine, and what to do about what was not."""

from __future__ import annotations

import shlex
import subprocess
import sys
from collections.abc import Callable
from importlib import metadata

from omp2ptx import __version__
from omp2ptx.cache import cache_dir
from omp2ptx.diagnostics import CompileError, Diagnostic
from omp2ptx.driver.architectures import PORTABLE, capability
from omp2ptx.driver.errors import VerbatimError
from omp2ptx.driver.gpus import NoGpuError, query_driver
from omp2ptx.driver.host import Host
from omp2ptx.resources import PACKAGE, find_libdevice, find_ptxas


def show_info() -> None:
    """Fails if something that compiling needs is missing."""
    rows: dict[str, Callable[[], str]] = {
        "omp2ptx": lambda: f"{__version__} in {PACKAGE}",
        "Python": lambda: f"{sys.version.split()[0]} at {sys.executable}",
        "packages": _packages,
        "host compiler": _host_compiler,
        "libdevice": lambda: str(find_libdevice()),
        "ptxas": _ptxas,
        "driver, GPUs": _gpus,
        "cache": _cache,
    }
    lacking = False
    for label, find in rows.items():
        try:
            text = find()
        except CompileError as error:
            text, lacking = f"MISSING: {error.message}", True
        print(f"{label:15}{text}".replace("\n", "\n" + " " * 15))
    if lacking:
        raise VerbatimError


def _packages() -> str:
    try:
        return ", ".join(f"{name} {metadata.version(name)}" for name in ("pycparser", "llvmlite"))
    except metadata.PackageNotFoundError as error:
        raise CompileError(f"run 'pip install {error.name}'") from None


def _host_compiler() -> str:
    host = Host()
    host.check_openmp()
    return f"{shlex.join(host.command)}: {host.version.splitlines()[0]}"


def _ptxas() -> str:
    if not (ptxas := find_ptxas()):
        return (
            "none, so the driver assembles kernels when a program first runs;\n"
            "to do that at build time, run 'pip install nvidia-cuda-nvcc'"
        )
    printed = subprocess.run([ptxas, "--version"], capture_output=True, text=True).stdout
    release = printed.partition("release ")[2].partition(",")[0]
    return f"{release} at {ptxas}" if release else str(ptxas)


def _cache() -> str:
    warnings: list[Diagnostic] = []
    folder = cache_dir(warnings.append)
    return warnings[0].message if warnings else str(folder)


def _gpus() -> str:
    try:
        driver = query_driver()
    except NoGpuError as why:
        return (
            f"none: {why};\n"
            "programs run on the host, or on the simulator with OMP2PTX_DEVICE=sim or 'omp2ptx run'"
        )
    lines = [f"NVIDIA driver for CUDA {driver.cuda_version}"]
    for number, gpu in enumerate(driver.gpus):
        too_old = (
            f"; too old, {PORTABLE} is needed" if gpu.capability < capability(PORTABLE) else ""
        )
        memory = f"{gpu.memory / 2**30:.0f} GiB"
        lines.append(f"{number}: {gpu.name}, sm_{gpu.capability}, {memory}{too_old}")
    return "\n".join(lines)
