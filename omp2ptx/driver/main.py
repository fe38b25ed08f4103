"""The entry point of the `omp2ptx` command."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from omp2ptx import __version__
from omp2ptx.diagnostics import CompileError
from omp2ptx.driver.bytecode import keep_bytecode
from omp2ptx.driver.errors import describe, report
from omp2ptx.driver.host import Host
from omp2ptx.resources import PACKAGE

# Questions that build tools put to a C compiler, and that the host compiler answers.
_QUERIES = ("-dumpversion", "-dumpfullversion", "-dumpmachine", "-dumpspecs", "-print-", "--print-")


def main() -> NoReturn:
    exit_after(_dispatch)


def exit_after(command: Callable[[list[str]], None]) -> NoReturn:
    """Runs `command` on the process's arguments. Any failure is a message and status 1."""
    gc.disable()  # the process is short-lived, so collecting would only take time
    _open_standard_streams()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, no child can be awaited
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _unwind)
    status = 1
    try:
        keep_bytecode()
        command(sys.argv[1:])
        sys.stdout.flush()
        status = 0
    except BrokenPipeError:
        pass  # the reader has seen enough
    except Exception as error:
        with suppress(OSError):
            sys.stdout.flush()
        report(describe(error))
    except KeyboardInterrupt as interrupt:
        # Having cleaned up, die of the signal: that is what tells make and the shell to stop.
        number = interrupt.args[0]
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    os._exit(status)  # tearing the interpreter down would only take time


def _open_standard_streams() -> None:
    """Those that are closed, whose numbers our own files would take. Output then fails, as it
    should, and messages go nowhere."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_WRONLY if name == "stderr" else os.O_RDONLY), number)
            os.set_inheritable(number, True)
            setattr(sys, name, os.fdopen(number, "w" if number else "r", closefd=False))


def _unwind(number: int, frame: object) -> NoReturn:
    raise KeyboardInterrupt(number)


def _dispatch(arguments: list[str]) -> None:
    if arguments[:1] in (["run"], ["tune"]) and arguments[1:] not in (["--help"], ["-h"]):
        from omp2ptx.driver.run import run

        run(arguments[1:], tunes=arguments[0] == "tune")
    elif "--help" in arguments or arguments[-1:] == ["-h"] or arguments[:1] == ["help"]:
        print((PACKAGE / "driver" / "usage.txt").read_text(), end="")
    elif arguments[:1] == ["info"]:
        from omp2ptx.driver.info import show_info

        if arguments[1:]:
            raise CompileError("'omp2ptx info' takes no arguments")
        show_info()
    elif "--version" in arguments or arguments == ["-v"]:
        print(f"omp2ptx {__version__}")
        with suppress(CompileError):  # build tools read the rest to choose their flags
            print(f"Host compiler: {Host().version}")
    elif any(word.startswith(_QUERIES) for word in arguments):
        Host().run([word for word in arguments if word.startswith((*_QUERIES, "-m", "--sysroot="))])
    else:
        from omp2ptx.driver.build import build
        from omp2ptx.driver.command_line import parse

        build(parse(arguments))
