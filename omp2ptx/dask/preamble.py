"""Runs the declarations before a nest, for integers that only their own code can work out.

    const int h = (int)ceil(n / 2.0);

Blocks are then given `h`, so they cannot come to another value than the graph was made for.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from omp2ptx.dask import surroundings
from omp2ptx.dask.nests import TileFunction
from omp2ptx.dask.printing import NestPrinter
from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import tree
from omp2ptx.runtime.functions import Function


def values_of(
    function: TileFunction, wanted: Sequence[tree.Variable], scalars: Mapping[tree.Variable, Any]
) -> dict[tree.Variable, int]:
    """Each as a `long` holds it."""
    values = np.zeros(len(wanted), np.int64)
    _reporter(function, tuple(wanted), tuple(scalars))(values, *scalars.values())
    return dict(zip(wanted, values.tolist(), strict=True))


@lru_cache(maxsize=64)
def _reporter(
    function: TileFunction, wanted: tuple[tree.Variable, ...], scalars: tuple[tree.Variable, ...]
) -> Function:
    printer = NestPrinter(function.subject.code.unit)
    try:
        parameters = "".join(f", {printer.declaration(variable)}" for variable in scalars)
        lines = [printer.statement(declaration) for declaration in function.declarations]
        lines += (f"values__[{n}] = {printer.name(variable)};" for n, variable in enumerate(wanted))
        body = " ".join([printer.definitions(), *lines])
        text = f"{function.context}\nvoid omp2ptx_report(long *values__{parameters}) {{ {body} }}\n"
        return surroundings.build(text, function.flags).omp2ptx_report
    except CompileError as error:
        raise function.unwritable(error) from None
