"""Whether two iterations of a loop may touch the same memory, for ordinary arguments.

`a[i*n + j]` is read as `a[i][j]`, and different arrays as separate. That only chooses the loops to
run in parallel: the launch checks the choice against the real arguments.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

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
    apart = offsets[0].without(offsets[0].indices) - offsets[1].without(offsets[1].indices)
    for monomial, factor in apart.terms:
        stride, *finer = _divisors(monomial, dimensions)
        ahead, behind = offsets if factor > 0 else offsets[::-1]
        lent = 0
        # `i*n + n - 1 - j` is `[i][n - 1 - j]`, as `[i + 1][-1 - j]` would lie before its row.
        if finer and stride == monomial:
            counts_back = partial(_is_negative_in, finer[0], dimensions)
            if counts_back(ahead) and not counts_back(behind):
                unit = min(abs(factor), *map(abs, dimensions[stride].values()))
                lent = unit if factor > 0 else -unit
                rests[finer[0]][_over(monomial, finer[0])] = lent
        rests[stride][_over(monomial, stride)] = factor - lent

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


def _over(monomial: Monomial, stride: Monomial) -> Monomial:
    return tuple((Counter(monomial) - Counter(stride)).elements())


def _divisors(monomial: Monomial, strides: Iterable[Monomial]) -> list[Monomial]:
    """The largest comes first."""
    return sorted((each for each in strides if not _over(each, monomial)), key=len, reverse=True)


def _is_negative_in(stride: Monomial, strides: Collection[Monomial], offset: Polynomial) -> bool:
    """Whether the offset has terms in that dimension, and all of them are negative."""
    terms = [*offset.without(offset.indices).terms]
    terms += [term for index in offset.indices for term in offset.factor(index).terms]
    factors = [factor for monomial, factor in terms if _divisors(monomial, strides)[0] == stride]
    return bool(factors) and max(factors) < 0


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
