"""Fills out a nest whose parallel loops have bounds that depend on each other, so that it can be
tiled. The launch finds each such loop's whole range.

    for (i = 0; i < n; i++)             for (i = 0; i < n; i++)
        for (j = 0; j <= i; j++)   ->       for (j over its whole range)   where i - j >= 0
"""

from __future__ import annotations

from dataclasses import replace

from omp2ptx.frontend import operators
from omp2ptx.tile.nest import Loop
from omp2ptx.tile.polynomials import Parameter, Polynomial
from omp2ptx.tile.subject import Subject


def filled(subject: Subject) -> Subject:
    """With `domain` saying which points are the nest's. A loop of another kind stays as it is."""
    nest, axes = subject.nest, subject.parallelism.axes
    domain: list[Polynomial] = []
    ranges = {}
    for axis in axes:
        loop = nest.loops_of(axis)[0]
        if loop.is_rectangular or loop.first is None or loop.last is None:
            continue
        if {*loop.first.indices, *loop.last.indices} <= {*axes}:
            sides = (Polynomial.of(axis) - loop.first, loop.last - axis)
            domain += [side for side in sides if len(side.indices) > 1]
            first, count = (
                Polynomial.of(Parameter(each.name, expression=operators.lvalue(each)))
                for each in (subject.first_of(axis), subject.count_of(axis))
            )
            ranges[axis] = first, first + count - 1
    if not ranges:
        return subject
    loops: dict[Loop, Loop] = {}
    for loop in nest.loops:
        loops[loop] = copy = replace(loop, parent=loop.parent and loops[loop.parent])
        if loop.index in ranges:
            copy.first, copy.last = ranges[loop.index]
    accesses = [replace(each, loop=each.loop and loops[each.loop]) for each in nest.accesses]
    nest = replace(nest, loops=list(loops.values()), accesses=accesses)
    return replace(subject, nest=nest, domain=tuple(domain))
