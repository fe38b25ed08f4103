"""Builds the C runtime, once for each host compiler."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from omp2ptx.cache import cached
from omp2ptx.diagnostics import CompileError
from omp2ptx.driver.errors import VerbatimError, report
from omp2ptx.driver.host import Host
from omp2ptx.resources import RUNTIME_SOURCES

_LIBRARY = "libomp2ptx.so"
_ARCHIVE = "libomp2ptx_stubs.a"
_COMPILE = ["-c", "-O2", "-fPIC", "-fvisibility=hidden", "-w"]
_LINK = ["-shared", "-Wl,-soname,libomp2ptx.so.1", "-ldl", "-lpthread"]


def stub_archive(host: Host) -> Path:
    """The archive that every output links: hidden entry points, and the library that they load."""
    return cached("runtime", _key(host), _build, report) / _ARCHIVE


def _key(host: Host) -> Iterator[bytes | str]:
    yield from (*host.identity, *_COMPILE, *_LINK)
    for folder in ("include", "src", "stubs"):
        for path in sorted((RUNTIME_SOURCES / folder).glob("*.[ch]")):
            yield from (path.name, path.read_bytes())


def _build(folder: Path) -> None:
    if not (archiver := shutil.which("ar")):
        raise CompileError("cannot find 'ar', which building the runtime needs; install binutils")
    try:
        with Host() as host:
            objects = _compile(host, "src", [], folder)
            host.run([*objects, *_LINK, "-o", _LIBRARY], folder)
            # A relative path needs no quoting for C, and again for the assembler.
            stubs = _compile(host, "stubs", [f'-DOMP2PTX_LIBRARY_PATH="{_LIBRARY}"'], folder)
    except VerbatimError:
        raise CompileError("the host compiler could not build omp2ptx's runtime") from None
    if subprocess.run([archiver, "rcs", _ARCHIVE, *stubs], cwd=folder).returncode:
        raise CompileError("'ar' could not archive omp2ptx's runtime")
    for name in (*objects, *stubs):
        (folder / name).unlink()


def _compile(host: Host, part: str, flags: list[str], folder: Path) -> list[str]:
    objects = []
    for source in sorted((RUNTIME_SOURCES / part).glob("*.c")):
        objects.append(f"{part}_{source.stem}.o")
        include = f"-I{RUNTIME_SOURCES / 'include'}"
        host.start([*_COMPILE, *flags, include, str(source), "-o", objects[-1]], folder)
    host.finish()
    return objects
