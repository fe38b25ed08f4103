"""Which tile a block's number stands for."""

from __future__ import annotations

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, conditional, convert, temporary
from omp2ptx.tile.ir import Program


def tile_counts(statements: list[tree.Stmt], program: Program) -> list[tree.Variable]:
    """Along each axis of the grid."""
    counts = (
        binary("/", binary("+", axis.count, axis.size - 1), axis.size) for axis in program.grid
    )
    return [temporary(statements, "tiles", count, types.UNSIGNED) for count in counts]


def origins(program: Program, counts: list[tree.Variable], number: Operand) -> list[tree.Stmt]:
    """Declares where the tile starts."""
    statements: list[tree.Stmt] = []
    rest, band = number, program.band
    places: list[Operand] = []
    for count in reversed(counts):
        place = rest if count is counts[0] else binary("%", rest, count)
        places.insert(0, temporary(statements, "tile", place))
        rest = temporary(statements, "rest", binary("/", rest, count))
    if band > 1:  # blocks that run together then share rows and columns in the cache
        top = temporary(statements, "top", binary("*", binary("/", places[-2], band), band))
        left = binary("-", counts[-2], top)
        rows = temporary(statements, "rows", conditional(binary("<", left, band), left, band))
        in_band = binary("+", binary("*", binary("-", places[-2], top), counts[-1]), places[-1])
        across = binary("/", in_band, rows)
        if program.snakes:
            back = binary("-", binary("-", counts[-1], 1), across)
            across = conditional(binary("%", binary("/", top, band), 2), back, across)
        places[-2:] = [binary("+", top, binary("%", in_band, rows)), across]
    for axis, place in zip(program.grid, places, strict=True):
        start = binary("+", axis.first, binary("*", convert(place, types.LONG), axis.size))
        statements.append(operators.declare(axis.origin, start))
    return statements
