"""Builds the simulator's driver into the cache, and tells a program how to open it."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from omp2ptx.cache import cached, digest, shelf
from omp2ptx.diagnostics import CompileError
from omp2ptx.resources import RUNTIME_SOURCES, host_compiler

_TRANSLATOR = Path(__file__).resolve().parent
_SOURCES = RUNTIME_SOURCES / "sim"
_SHARED_HEADERS = ("src/driver.h", "include/omp2ptx_abi.h", "include/omp2ptx_sim.h")
_FLAGS = ("-std=gnu11", "-D_GNU_SOURCE", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off")

# The sources are compiled side by side in a few large units, which is the quickest way. Those not
# listed run once for a launch or a report, and are not worth the time that optimising takes.
_OPTIMISED_UNITS = {
    "running": "access atomic barrier block fiber floating integer scheduler thread warp",
    "watching": "clock ordering races statistics table undefined",
    "multiplying": "bulk copy flight matrix mma tensor_memory tensor_product wgmma",
}


class Installation(NamedTuple):
    """The driver, and the arguments of its omp2ptxSimSetTranslator."""

    driver: Path
    python: Path
    script: Path
    translations: Path


def install() -> Installation:
    driver = build_driver()
    version = digest([driver.parent.name, *(path.read_bytes() for path in _translator_files())])
    translations = shelf("translations") / version
    return Installation(driver, Path(sys.executable), _TRANSLATOR / "__main__.py", translations)


def describe(installation: Installation) -> bytes:
    """The record that runtime/src/sim_loader.c reads: fields that each end in a zero byte.

    After the installation come the path, time and size of each file that it was made from. While
    those hold, the loader can trust the record, and need not start Python.
    """
    fields = [os.fsencode(path) for path in installation]
    for path in [installation.driver, installation.python, *_driver_files(), *_translator_files()]:
        status = path.stat()
        fields += [os.fsencode(path), b"%d %d" % (status.st_mtime_ns, status.st_size)]
    return b"".join(field + b"\0" for field in [*fields, b"end"])


def build_driver() -> Path:
    key: list[str | bytes] = [os.uname().machine, *_FLAGS]
    key += [path.read_bytes() for path in _driver_files()]
    return cached("simulator", key, _compile_driver) / "libomp2ptx_sim.so"


def _driver_files() -> list[Path]:
    return [*sorted(_SOURCES.glob("*.[ch]")), *(RUNTIME_SOURCES / h for h in _SHARED_HEADERS)]


def _translator_files() -> list[Path]:
    return sorted(_TRANSLATOR.rglob("*.py"))


def _compile_driver(folder: Path) -> None:
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and seldom needed

    homes = {stem: unit for unit, stems in _OPTIMISED_UNITS.items() for stem in stems.split()}

    def compile_unit(name: str) -> Path:
        unit, level = folder / f"{name}.o", "-O1" if name in _OPTIMISED_UNITS else "-O0"
        sources = [p for p in sorted(_SOURCES.glob("*.c")) if homes.get(p.stem, "rest") == name]
        included = [word for path in sources[1:] for word in ("-include", str(path))]
        run_host_compiler([*_FLAGS, level, "-pipe", "-c", *included, sources[0], "-o", unit])
        return unit

    with ThreadPoolExecutor() as pool:
        units = list(pool.map(compile_unit, [*_OPTIMISED_UNITS, "rest"]))
    # Translations name the driver by its soname, and so bind to the copy that is loaded.
    options = ["-shared", "-Wl,-soname,libomp2ptx_sim.so,-z,nodelete", "-lm", "-ldl", "-pthread"]
    run_host_compiler([*units, *options, "-o", folder / "libomp2ptx_sim.so"])
    for unit in units:
        unit.unlink()


def run_host_compiler(arguments: Sequence[str | Path]) -> None:
    command = [*host_compiler(), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode:
        raise CompileError(f"{command[0]} could not build the simulator's code:\n{result.stderr}")
