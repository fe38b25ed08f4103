"""OpenMP's loop transformations: `tile`, `reverse`, `interchange` and `unroll`."""

from __future__ import annotations

from dataclasses import replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import clauses, operators, tree, types
from omp2ptx.frontend.operators import binary, conditional, convert
from omp2ptx.frontend.traversal import only_statement
from omp2ptx.offload import loops

NAMES = ("tile", "reverse", "interchange", "unroll")


def apply(construct: tree.Construct) -> tree.Stmt:
    """The generated loops, which are canonical and count logical iterations.

    tile sizes(4):  for (i = a; i < b; i++) S
        becomes     for (f = 0; f < n; f += 4) for (t = f; t < min(f + 4, n); t++) { i = a + t; S }
    """
    (name,) = construct.leaves
    numbers = [clauses.positive_constant(v, c.name) for c in construct.clauses for v in c.values]
    if name == "unroll":
        unrolled = only_statement(construct.body)
        if not isinstance(unrolled, tree.Loop):
            raise CompileError("this directive needs a 'for' loop after it", construct.at)
        return replace(unrolled, unroll=numbers[0] if numbers else 0)
    if name == "tile" and not numbers:
        raise CompileError("'#pragma omp tile' needs a 'sizes' clause", construct.at)
    if name == "interchange":
        numbers = numbers or [2, 1]
        if sorted(numbers) != list(range(1, len(numbers) + 1)):
            raise CompileError("'permutation' must list each loop's number once", construct.at)
    nest = loops.nest(construct.body, len(numbers) or 1, construct)
    if not nest.is_whole:
        raise CompileError(
            f"'{name}' needs loops that are perfectly nested and rectangular", construct.at
        )

    def counter(stem: str, level: int) -> tree.Variable:
        return tree.Variable(
            f"__omp2ptx_{stem}{level}_{construct.at.offset if construct.at else 0}", types.LONG
        )

    counts = [convert(loop.trip_count(), types.LONG) for loop in nest.loops]
    indices = [counter("index", level) for level in range(len(counts))]
    ranges: list[tuple[tree.Variable, operators.Operand, operators.Operand, int]]
    ranges = [(index, 0, count, 1) for index, count in zip(indices, counts, strict=True)]
    if name == "interchange":
        ranges = [ranges[number - 1] for number in numbers]
    elif name == "tile":
        floors = [
            (counter("floor", level), 0, counts[level], size) for level, size in enumerate(numbers)
        ]
        ranges = [*floors]
        for index, (floor, _, count, size) in zip(indices, floors, strict=True):
            end = binary("+", floor, size)
            ranges.append((index, floor, conditional(binary("<", end, count), end, count), 1))

    body = nest.body
    for level, loop in reversed(list(enumerate(nest.loops))):
        logical = (
            binary("-", binary("-", counts[0], 1), indices[0])
            if name == "reverse"
            else indices[level]
        )
        copy = replace(counter("value", level), type=types.unqualified(loop.variable.type))
        if loop.declares_variable:
            body = tree.Block([operators.declare(loop.variable, loop.value_at(logical)), body])
        else:
            bound = tree.Bind(loop.variable, operators.address_of(copy), body)
            body = tree.Block([operators.declare(copy, loop.value_at(logical)), bound])
    for variable, first, end_value, stride in reversed(ranges):
        body = replace(loops.counted(variable, first, end_value, [body], stride), at=construct.at)
    return body
