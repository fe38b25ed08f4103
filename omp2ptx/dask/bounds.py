"""The least and greatest values of affine functions of a nest's indices."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from omp2ptx.tile.inequalities import may_be_solvable, row_of
from omp2ptx.tile.pieces import Piece
from omp2ptx.tile.polynomials import ZERO, Index, Polynomial

_MOST_TRIES = 200


class Span(NamedTuple):
    """The integers from `start` up to `stop`."""

    start: int
    stop: int

    @property
    def length(self) -> int:
        return max(0, self.stop - self.start)

    def within(self, other: Span) -> Span:
        """Their common part; if they have none, an empty one inside `other`."""
        start = min(max(self.start, other.start), other.stop)
        return Span(start, max(start, min(self.stop, other.stop)))


Box = tuple[Span, ...]
Ranges = Mapping[Index, Span]

_ANY_VALUE = Span(-1 << 64, 1 << 64)


def hull(spans: Iterable[Span]) -> Span:
    starts, stops = zip(*spans, strict=True)
    return Span(min(starts), max(stops))


def span_of(value: Polynomial, ranges: Ranges) -> Span:
    """Where each index takes all of its range."""
    low = high = 0
    for monomial, factor in value.terms:
        index = monomial[0] if monomial else None
        span = ranges[index] if isinstance(index, Index) else Span(1, 2)
        ends = factor * span.start, factor * (span.stop - 1)
        low, high = low + min(ends), high + max(ends)
    return Span(low, high + 1)


def is_possible(constraints: Iterable[Polynomial]) -> bool:
    return may_be_solvable(map(row_of, constraints))


def has_solution(constraints: Sequence[Polynomial]) -> bool:
    """As `is_possible`, which fractions can satisfy, as when `3 * i % 6` is to be 4. This tries
    the indices' values, the fewest first. It says yes if it gives up."""
    waiting = [tuple(constraints)]
    for _ in range(_MOST_TRIES):
        if not waiting:
            return False
        if not is_possible(rows := waiting.pop()):
            continue
        spans = {
            index: span_under([Piece(rows, Polynomial.of(index))], _ANY_VALUE)
            for index in Piece(rows, ZERO).indices
        }
        if not spans:
            return True
        index, span = min(spans.items(), key=lambda each: each[1].length)
        if span.length > 1:
            waiting.append((*rows, Polynomial.of(index) - span.start - 1))
        if span.length:
            waiting.append(tuple(r.substituted({index: Polynomial.of(span.start)}) for r in rows))
    return bool(waiting)


def span_under(pieces: Sequence[Piece], limits: Span) -> Span:
    """The part of `limits` that holds the values of the pieces, under their constraints."""
    start, stop = limits.stop, limits.start
    for piece in pieces:
        start = _least(piece.value, piece.constraints, limits.start, start)
        stop = 1 - _least(-piece.value, piece.constraints, 1 - limits.stop, 1 - stop)
    return Span(start, max(start, stop))


def _least(value: Polynomial, constraints: Sequence[Polynomial], floor: int, ceiling: int) -> int:
    """By bisection, after trying both ends, which is where it mostly lies."""

    def reaches(bound: int) -> bool:
        return is_possible([*constraints, -value + bound])

    if ceiling <= floor or not reaches(ceiling - 1):
        return ceiling
    if reaches(floor):
        return floor
    below, reached = floor, ceiling - 1
    while reached - below > 1:
        middle = (below + reached) // 2
        below, reached = (below, middle) if reaches(middle) else (middle, reached)
    return reached
