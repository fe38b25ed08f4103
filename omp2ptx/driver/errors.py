"""Turns whatever goes wrong into text for the user."""

from __future__ import annotations

import os
import sys

from omp2ptx.diagnostics import CompileError, Diagnostic
from omp2ptx.driver import colours


class VerbatimError(CompileError):
    """A failure that another process has put into words; with no text, it has also printed them."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text)

    def __str__(self) -> str:
        return self.message.rstrip()


def describe(error: Exception) -> str:
    if isinstance(error, CompileError):
        return str(error)
    if os.environ.get("OMP2PTX_TRACEBACK") == "1":
        import traceback

        return "".join(traceback.format_exception(error)).rstrip()
    if isinstance(error, OSError) and error.strerror:
        subject = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        return str(Diagnostic("error", subject + error.strerror))
    if isinstance(error, MemoryError):
        return str(Diagnostic("error", "out of memory"))
    if isinstance(error, ModuleNotFoundError) and not str(error.name).startswith("omp2ptx"):
        return str(Diagnostic("error", f"{sys.executable} lacks '{error.name}'; install it by pip"))
    summary = " ".join(f"{type(error).__name__}: {error}".split())[:300]
    return internal_error(f"{summary} (OMP2PTX_TRACEBACK=1 shows where)")


def internal_error(what: str) -> str:
    return str(Diagnostic("error", f"internal error: {what}"))


def report(message: object) -> None:
    if text := str(message):
        print(colours.for_stderr(text), file=sys.stderr, flush=True)
