"""Bounds on the input, far above real use. Past them, compiling would take all but for ever."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from omp2ptx.diagnostics import CompileError, Located


class LimitError(CompileError):
    """Unlike a syntax error, this is not forgiven in the host code around a region."""


class Limit(NamedTuple):
    most: int
    complaint: str
    unit: str

    def error(self, at: Located | None) -> LimitError:
        return LimitError(f"{self.complaint}: the limit is {self.most:,} {self.unit}", at)

    def require(self, count: int, at: Located | None) -> None:
        if count > self.most:
            raise self.error(at)


_DEEP = "this is nested too deeply"

FILE = Limit(64 << 20, "this file is too large to offload from", "characters after preprocessing")
DECLARATION = Limit(8 << 20, "this function or declaration is too long", "characters")
BRACKETS = Limit(256, _DEEP, "parentheses, brackets and braces")
DEPTH = Limit(2000, _DEEP, "operators and statements")
LOOPS = Limit(128, _DEEP, "loops")
DIRECTIVES = Limit(64, _DEEP, "directives")
DECLARATORS = Limit(64, "this declarator is too long", "pointers, arrays and functions")
COPIES = Limit(64, "the metadirectives here have too many choices", "combinations")
TILE_SIZE = Limit(1 << 16, "this size is too large", "iterations or stages")
CANDIDATES = Limit(64, "'autotune' has too many candidates", "combinations")


@contextmanager
def bounded_stack(at: Located) -> Iterator[None]:
    """For what no limit above counts, such as a chain of declarations that each need the next."""
    try:
        yield
    except RecursionError:
        raise LimitError(f"{_DEEP}, or so are the declarations that it needs", at) from None
