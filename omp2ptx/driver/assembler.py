"""Runs ptxas, where there is one, while the rest of the PTX is still being written."""

from __future__ import annotations

import os
import subprocess
from functools import partial
from pathlib import Path

from omp2ptx.codegen import marks
from omp2ptx.diagnostics import Diagnostic
from omp2ptx.driver.architectures import capability
from omp2ptx.driver.errors import report
from omp2ptx.driver.isolation import die_with, ending

_LONG_PTX = 100_000  # bytes, from which it pays to assemble on several threads
_THREADS = "split-compile"


def suited(ptx: bytes, architecture: str) -> bytes:
    """With what the architecture can add to PTX that was written for an older one."""
    return marks.enabled(ptx) if capability(architecture) >= marks.FIRST_CAPABILITY else ptx


class Assembler:
    """`sources` gives each architecture that wants a cubin the target of its PTX."""

    def __init__(
        self, ptxas: Path | None, sources: dict[str, str], has_lines: bool, scratch: Path
    ) -> None:
        self._ptxas, self._scratch = ptxas, scratch
        self._sources = sources if ptxas else {}
        self._flags = ["-lineinfo"] * has_lines
        self._runs: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, target: str, ptx: bytes) -> None:
        for name, source in self._sources.items():
            if source == target:
                (self._scratch / f"{name}.ptx").write_bytes(suited(ptx, name))
                try:
                    self._runs[name] = self._run(name, [f"--{_THREADS}=0"] * (len(ptx) > _LONG_PTX))
                except OSError as error:
                    self._warn(name, error.strerror)

    def finish(self) -> dict[str, bytes]:
        """Cubins spare the driver its own assembling, so one that fails is only a warning."""
        cubins = {}
        for name in (name for name in self._sources if name in self._runs):
            run = self._runs[name]
            printed = run.communicate()[0].decode(errors="replace").strip()
            if run.returncode and _THREADS in printed:  # an older ptxas
                run = self._run(name, [])
                printed = run.communicate()[0].decode(errors="replace").strip()
            if run.returncode == 0 and (cubin := self._scratch / f"{name}.cubin").exists():
                cubins[name] = cubin.read_bytes()
            else:
                self._warn(name, printed or ending(run.returncode))
        return cubins

    def _warn(self, name: str, reason: str | None) -> None:
        message = f"{self._ptxas} made no code for {name}, so the driver will have to:"
        report(Diagnostic("warning", f"{message}\n{reason}"))

    def _run(self, name: str, flags: list[str]) -> subprocess.Popen[bytes]:
        stem = self._scratch / name
        files = [f"{stem}.ptx", f"-arch={name}", "-o", f"{stem}.cubin"]
        return subprocess.Popen(
            [str(self._ptxas), *self._flags, *flags, *files],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            preexec_fn=partial(die_with, os.getpid()),  # noqa: PLW1509 (there is one thread)
        )
