"""Whether two iterations of a loop may touch the same memory, for ordinary arguments.

`a[i*n + j]` is read as `a[i][j]`, and different arrays as separate. That only chooses the loops to
run in parallel: the launch checks the choice against the real arguments.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from omp2ptx.tile import inequalities
from omp2ptx.tile.inequalities import Row
from omp2ptx.tile.nest import Access, Home
from omp2ptx.tile.pieces import Piece
from omp2ptx.tile.polynomials import Index, Monomial, Polynomial

_DIMENSION_RATIO = 8  # a constant stride this many times the next one is taken for a row's

_Sided = tuple[int, Index]  # an index as the first access or the second has it


@dataclass(frozen=True)
class Conflict:
    write: Access
    other: Access
    is_known: bool = True  # false if a subscript or an array is not
    depends_on_launch: bool = False  # through an offset that no loop's bounds relate to


def find_conflict(
    accesses: Sequence[Access], index: Index, same: Sequence[Index] = ()
) -> Conflict | None:
    """The surest conflict between iterations that differ in `index` and agree in `same`."""
    found = None
    seen = set()
    for write in (access for access in accesses if access.writes):
        for other in sorted(accesses, key=lambda access: access is write):
            key = (write.array, write.offsets, write.size, other.array, other.offsets, other.size)
            if key in seen:
                continue
            seen.add(key)
            conflict = _conflict(write, other, index, same)
            if conflict and not conflict.depends_on_launch:
                return conflict
            found = found or conflict
    return found


def _conflict(write: Access, other: Access, index: Index, same: Sequence[Index]) -> Conflict | None:
    if write.array and other.array and write.array is not other.array:
        unbounded = other.offsets is None and other.array.home is Home.DEVICE
        return Conflict(write, other, depends_on_launch=True) if unbounded else None
    if write.offsets is None or other.offsets is None:
        return Conflict(write, other, is_known=False)
    found = None
    for pair in ((first, second) for first in write.offsets for second in other.offsets):
        domain = [_row(row.unwrapped, side) for side in (0, 1) for row in pair[side].constraints]
        equations = list(_meeting(pair, write.size, other.size))
        rows = domain + equations
        for outer in same:
            rows += _zero({((0, outer),): 1, ((1, outer),): -1})
        orders: list[Row] = [
            {((side, index),): 1, ((1 - side, index),): -1, (): -1} for side in (0, 1)
        ]
        if any(inequalities.may_be_solvable([*rows, order]) for order in orders):
            bounded = {key for row in domain for key in row}
            loose = (
                key
                for row in equations
                for key, factor in row.items()
                if factor and key not in bounded
            )
            found = Conflict(write, other, depends_on_launch=any(key != () for key in loose))
            if not found.depends_on_launch:
                break
    return found


def _key(monomial: Monomial, side: int) -> Hashable:
    return tuple((side, symbol) if isinstance(symbol, Index) else symbol for symbol in monomial)


def _row(value: Polynomial, side: int) -> Row:
    return {_key(monomial, side): factor for monomial, factor in value.terms}


def _zero(row: Row) -> list[Row]:
    return [row, {key: -factor for key, factor in row.items()}]


def _meeting(pair: tuple[Piece, Piece], first_size: int, second_size: int) -> Iterator[Row]:
    """That the accesses agree in each dimension. A dimension is a product of parameters that
    multiplies some index."""
    dimensions: dict[Monomial, dict[_Sided, int]] = {(): {}}
    offsets = [piece.value.unwrapped for piece in pair]
    for side, offset in enumerate(offsets):
        for index in offset.indices:
            for stride, factor in offset.factor(index).terms:
                dimensions.setdefault(stride, {})[side, index] = -factor if side else factor
    rests: dict[Monomial, Row] = {stride: {} for stride in dimensions}
    for side, offset in enumerate(offsets):
        for stride, key, factor in _fixed_parts(offset, [*dimensions]):
            rests[stride][key] = rests[stride].get(key, 0) + (-factor if side else factor)

    for stride, terms in dimensions.items():
        rest = rests[stride]
        *outer, inner = _by_magnitude(terms)
        for group in outer:
            unit = min(abs(factor) for factor in group.values())
            middle: dict[Hashable, float] = {
                (): _middle({k: f for k, f in terms.items() if abs(f) < unit})
            }
            share = {k: round((f + middle.get(k, 0)) / unit) * unit for k, f in rest.items()}
            rest = {key: factor - share[key] for key, factor in rest.items()}
            yield from _zero({(key,): factor for key, factor in group.items()} | share)
        upward, downward = _zero({(key,): factor for key, factor in inner.items()} | rest)
        for row, size in ((upward, first_size), (downward, second_size)):
            yield row | {(): row.get((), 0) + (0 if stride else size - 1)}


def _fixed_parts(
    offset: Polynomial, strides: list[Monomial]
) -> Iterator[tuple[Monomial, Monomial, int]]:
    """The terms without an index, each as a stride, a multiplier and a number.

    `i*n + n - 1 - j` is `[i][n - 1 - j]`, since `[i + 1][-1 - j]` would lie before its row.
    """

    def over(monomial: Monomial, stride: Monomial) -> Monomial:
        return tuple((Counter(monomial) - Counter(stride)).elements())

    def divisors(monomial: Monomial) -> list[Monomial]:
        return sorted((stride for stride in strides if not over(stride, monomial)), key=len)

    fixed = offset.without(offset.indices).terms
    moving = [term for index in offset.indices for term in offset.factor(index).terms]
    for monomial, factor in fixed:
        (*finer, stride), lent = divisors(monomial), 0
        if finer and stride == monomial and factor > 0:
            below = [f for m, f in (*fixed, *moving) if divisors(m)[-1] == finer[-1]]
            if below and max(below) < 0:
                lent = min([factor, *(abs(f) for m, f in moving if m == stride)])
                yield finer[-1], over(monomial, finer[-1]), lent
        yield stride, over(monomial, stride), factor - lent


def _middle(terms: dict[_Sided, int]) -> float:
    """Of the range of their sum, as far as that is known."""
    return sum(f * sum(index.bounds) / 2 for (_, index), f in terms.items() if index.bounds)


def _by_magnitude(terms: dict[_Sided, int]) -> list[dict[_Sided, int]]:
    """Splits `64*i + j` in two, if `j` stays below 64 or may well."""
    groups: list[dict[_Sided, int]] = [{}]
    below: dict[_Sided, int] = {}
    for key, factor in sorted(terms.items(), key=lambda term: abs(term[1])):
        largest = max(map(abs, below.values()), default=abs(factor))
        if largest < abs(factor) and _stays_below(below, abs(factor), largest):
            groups.append({})
        groups[-1][key] = below[key] = factor
    return groups[::-1]


def _stays_below(terms: dict[_Sided, int], stride: int, largest: int) -> bool:
    spans = [0, 0]
    for (side, index), factor in terms.items():
        if index.bounds is None:
            return stride >= _DIMENSION_RATIO * largest
        spans[side] += abs(factor) * (index.bounds[1] - index.bounds[0])
    return max(spans) < stride
