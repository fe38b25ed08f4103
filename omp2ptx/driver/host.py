"""The host compiler, and the child processes of a build."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from omp2ptx.diagnostics import CompileError
from omp2ptx.driver import colours
from omp2ptx.driver.errors import VerbatimError, report
from omp2ptx.resources import host_compiler

_WRAPPED_IN_LIBOMP = (
    *("__kmpc_fork_teams", "__kmpc_push_num_teams", "__kmpc_push_num_teams_51"),
    *("__kmpc_push_num_threads", "omp_get_team_num", "omp_get_num_teams", "omp_get_thread_limit"),
    *(f"__kmpc_for_static_init_{kind}" for kind in ("4", "4u", "8", "8u")),
)


class Host:
    """Runs the host compiler, several at a time. Leaving its `with` block ends any that remain."""

    def __init__(self, verbose: bool = False) -> None:
        program, *flags = host_compiler()
        self.command = [os.path.abspath(program) if os.sep in program else program, *flags]
        self._verbose = verbose
        self._processes: list[subprocess.Popen[bytes]] = []
        self._running: list[subprocess.Popen[bytes]] = []  # those that `finish` waits for

    def __enter__(self) -> Host:
        return self

    def __exit__(self, *exception: object) -> None:
        # One that is still compiling would complain if its files went away under it.
        for process in self._processes:
            if exception[0] is KeyboardInterrupt or process not in self._running:
                _terminate(process)
        for process in self._processes:
            process.wait()

    @cached_property
    def version(self) -> str:
        """What `--version` prints."""
        result = subprocess.run([*self.command, "--version"], capture_output=True)
        if result.returncode or not result.stdout.strip():
            raise CompileError(
                f"'{shlex.join(self.command)} --version' failed; set OMP2PTX_CC to gcc or clang"
            )
        return result.stdout.decode(errors="replace").strip()

    @property
    def identity(self) -> list[str]:
        """Whatever tells this compiler's output from another's, for keys of the cache."""
        libc = "CS_GNU_LIBC_VERSION" in os.confstr_names and os.confstr("CS_GNU_LIBC_VERSION")
        return [*self.command, self.version, os.uname().machine, libc or ""]

    @property
    def is_clang(self) -> bool:
        return "clang" in self.version.partition("\n")[0].lower()

    @property
    def without_offload(self) -> str:
        """A gcc that can offload would do so for the target regions of the host fallback."""
        return "-Qunused-arguments" if self.is_clang else "-foffload=disable"

    @property
    def openmp_without_offload(self) -> list[str]:
        return ["-fopenmp", self.without_offload]

    @cached_property
    def openmp_link_flags(self) -> list[str]:
        """clang calls libatomic for wide reductions, and needs `runtime/stubs/libomp.c`."""
        if not self.is_clang:
            return self.openmp_without_offload
        wraps = (f"--wrap={name}" for name in _WRAPPED_IN_LIBOMP)
        flags = [*self.openmp_without_offload, ",".join(["-Wl", *wraps])]
        found = subprocess.run(
            [*self.command, "-print-file-name=libatomic.so"], capture_output=True
        )
        has_atomic = os.path.isabs(found.stdout)
        return flags + ["-Wl,--push-state,--as-needed,-latomic,--pop-state"] * has_atomic

    def check_openmp(self) -> None:
        """Raises if it cannot build an OpenMP program. clang's library is a package of its own."""
        program = b"#include <omp.h>\nint main(void) { return omp_get_thread_num(); }\n"
        command = [*self.command, "-fopenmp", "-x", "c", "-", "-o", os.devnull]
        if subprocess.run(command, input=program, capture_output=True).returncode:
            library = "libomp (libomp-dev or libomp-devel)" if self.is_clang else "libgomp"
            raise CompileError(
                f"the host compiler '{shlex.join(self.command)}' cannot build an OpenMP program; "
                f"install its {library} and the C library's headers, or name another in OMP2PTX_CC"
            )

    def start(self, arguments: Sequence[str], folder: Path | None = None) -> None:
        """Starts a run whose messages go straight to the user. `finish` waits for it."""
        if len(self._running) >= len(os.sched_getaffinity(0)):
            self._finish_oldest()
        self._running.append(self.spawn(arguments, cwd=folder))

    def finish(self) -> None:
        while self._running:
            self._finish_oldest()

    def run(self, arguments: Sequence[str], folder: Path | None = None) -> None:
        self.start(arguments, folder)
        self.finish()

    def spawn(self, arguments: Sequence[str], **settings: Any) -> subprocess.Popen[bytes]:
        """Starts a run that the caller waits for. `settings` are Popen's."""
        command = [*self.command, *arguments]
        if colours.are_forbidden():  # not every host compiler knows NO_COLOR
            command.append("-fdiagnostics-color=never")
        if self._verbose:
            report(shlex.join(command))
        self._processes.append(subprocess.Popen(command, **settings))
        return self._processes[-1]

    def _finish_oldest(self) -> None:
        status = self._running[0].wait()
        del self._running[0]
        if status < 0:
            raise CompileError(f"the host compiler was ended: {signal.strsignal(-status)}")
        if status:
            raise VerbatimError


def _terminate(process: subprocess.Popen[bytes]) -> None:
    """gcc would delete its temporary files, and leave the programs that it runs to complain of
    that. So it is held still while those are ended."""
    if process.poll() is not None:
        return
    os.kill(process.pid, signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        for descendant in _descendants(process.pid):
            with suppress(OSError):
                os.kill(descendant, signal.SIGTERM)
    finally:
        process.terminate()
        process.send_signal(signal.SIGCONT)


def _descendants(parent: int) -> list[int]:
    """Each comes before its own children."""
    try:
        listed = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    except OSError:  # it has ended, or this kernel keeps no such list
        return []
    return [each for child in map(int, listed) for each in (child, *_descendants(child))]
