"""Runs a function that is one tile nest on Dask arrays, as a task graph. See docs/scaling.md."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from omp2ptx.dask.refusal import SplitError

if TYPE_CHECKING:
    from omp2ptx.runtime.functions import Function

__all__ = ["SplitError", "call"]


def call(function: Function, arguments: Sequence[Any]) -> Any:
    """The new value of the array that the function writes, or a tuple if it writes several."""
    from omp2ptx.dask import planning  # workers import this package, and have no use for a compiler

    return planning.call(function, arguments)
