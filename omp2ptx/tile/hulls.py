"""Fills out a nest whose loops have bounds that depend on each other, so that it can be tiled. The
launch finds each parallel loop's whole range.

    for (i = 0; i < n; i++)             for (i = 0; i < n; i++)
        for (j = 0; j <= i; j++)   ->       for (j over its whole range)   where i - j >= 0
"""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from omp2ptx.frontend import operators
from omp2ptx.tile.nest import Loop
from omp2ptx.tile.polynomials import Index, Parameter, Polynomial
from omp2ptx.tile.subject import Subject

_Range = tuple[Polynomial, Polynomial]


def filled(subject: Subject) -> Subject:
    """With `domain` saying which points are the nest's, and `steps` which iterations of its
    innermost fold they take. A loop of another kind stays as it is."""
    nest, axes = subject.nest, subject.parallelism.axes
    chain = [loop for loop in nest.loops if loop.index not in axes]
    is_one_nest = all(outer in inner.ancestry for outer, inner in pairwise(chain))
    depth = chain[-1].index if chain and is_one_nest else None
    carries = any(subject.parallelism.liveness.carried(loop.source) for loop in chain)
    tiled = [*axes, *([depth] if depth else [])]
    rows: list[Polynomial] = []
    ranges: dict[Index, _Range] = {}
    for index in tiled:
        loop = nest.loops_of(index)[0]
        if loop.is_rectangular or loop.first is None or loop.last is None:
            continue
        sides = (Polynomial.of(index) - loop.first, loop.last - index)
        if not all({*side.indices} <= {*tiled} and _is_tileable(side, depth) for side in sides):
            continue
        if index is not depth and any(depth in side.indices for side in sides) and carries:
            continue  # a point would miss what happens around its loop in the steps that it skips
        rows += [side for side in sides if len(side.indices) > 1]
        if index is depth:
            ranges[index] = (_extreme(subject, loop.first, -1), _extreme(subject, loop.last, 1))
        else:
            ranges[index] = _range(subject, index)
    if not ranges:
        return subject
    loops: dict[Loop, Loop] = {}
    for loop in nest.loops:
        loops[loop] = copy = replace(loop, parent=loop.parent and loops[loop.parent])
        if loop.index in ranges:
            copy.first, copy.last = ranges[loop.index]
    accesses = [replace(each, loop=each.loop and loops[each.loop]) for each in nest.accesses]
    return replace(
        subject,
        nest=replace(nest, loops=list(loops.values()), accesses=accesses),
        domain=tuple(row for row in rows if depth not in row.indices),
        steps=tuple(row for row in rows if depth in row.indices),
    )


def _is_tileable(side: Polynomial, depth: Index | None) -> bool:
    factors = (side.factor(index).constant for index in side.indices)
    return depth not in side.indices or all(factor in (1, -1) for factor in factors)


def _range(subject: Subject, axis: Index) -> _Range:
    loop = subject.nest.loops_of(axis)[0]
    if loop.is_rectangular and loop.first is not None and loop.last is not None:
        return loop.first, loop.last
    first, count = (
        Polynomial.of(Parameter(each.name, expression=operators.lvalue(each)))
        for each in (subject.first_of(axis), subject.count_of(axis))
    )
    return first, first + count - 1


def _extreme(subject: Subject, bound: Polynomial, sign: int) -> Polynomial:
    """Its least (-1) or greatest (1) value over the axes' ranges."""
    ends = {i: _range(subject, i)[bound.factor(i).constant == sign] for i in bound.indices}
    return bound.substituted(ends)
