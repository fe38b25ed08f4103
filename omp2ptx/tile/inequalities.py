"""Whether constraints can hold together, by Fourier-Motzkin elimination."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from math import gcd

from omp2ptx.tile.polynomials import Polynomial

_MAX_ROWS = 400

# A sum of unknowns times factors that must not be negative. The key () holds its constant.
Row = dict[Hashable, int]


def row_of(constraint: Polynomial) -> Row:
    """Each product of symbols counts as an unknown of its own."""
    return dict(constraint.terms)


def may_be_solvable(given: Iterable[Row]) -> bool:
    """False only if no integers satisfy the rows."""
    rows = _tightened(given)
    while rows and len(rows) <= _MAX_ROWS:
        if solved := _solved(rows):
            key, equation = solved
            rows = _tightened(_combined(1, row, -row.get(key, 0), equation) for row in rows)
            continue
        signs: dict[Hashable, list[int]] = {}
        for row in rows:
            for key, factor in row.items():
                if key != ():
                    signs.setdefault(key, [0, 0])[factor < 0] += 1
        if unbounded := {key for key, counts in signs.items() if 0 in counts}:
            rows = [row for row in rows if unbounded.isdisjoint(row)]
            continue
        chosen = min(signs, key=lambda key: signs[key][0] * signs[key][1])
        below = [row for row in rows if row.get(chosen, 0) > 0]
        above = [row for row in rows if row.get(chosen, 0) < 0]
        rows = _tightened(
            [row for row in rows if chosen not in row]
            + [_combined(-b[chosen], a, a[chosen], b) for a in below for b in above]
        )
    return rows is not None


def _solved(rows: list[Row]) -> tuple[Hashable, Row] | None:
    """An unknown and a row that must be zero, where its factor is 1. Substituting it is exact,
    which keeps facts such as that two numbers are both even."""
    known = {frozenset(row.items()) for row in rows}
    for row in rows:
        if frozenset((key, -factor) for key, factor in row.items()) in known:
            for key, factor in row.items():
                if factor == 1 and key != ():
                    return key, row
    return None


def _combined(x: int, first: Row, y: int, second: Row) -> Row:
    return {key: x * first.get(key, 0) + y * second.get(key, 0) for key in first | second}


def _tightened(rows: Iterable[Row]) -> list[Row] | None:
    """Each row over its common factor, less those that say nothing new. None if one fails."""
    strongest: dict[frozenset[tuple[Hashable, int]], Row] = {}
    for row in rows:
        factors = {key: factor for key, factor in row.items() if factor and key != ()}
        common = gcd(*factors.values())
        if not common:
            if row.get((), 0) < 0:
                return None
            continue
        reduced = {key: factor // common for key, factor in factors.items()}
        direction, constant = frozenset(reduced.items()), row.get((), 0) // common
        if direction not in strongest or constant < strongest[direction][()]:
            strongest[direction] = reduced | {(): constant}
    return list(strongest.values())
