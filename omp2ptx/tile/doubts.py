"""Arguments for which a nest's analysis does not hold, though they are valid C.

The launch looks for them. It then runs the nest in source order, or stops if it would need a
section that it cannot derive.
"""

from __future__ import annotations

from collections.abc import Iterable

from omp2ptx.frontend.operators import binary, convert
from omp2ptx.frontend.types import SIZE
from omp2ptx.tile import pieces
from omp2ptx.tile.counting import Count
from omp2ptx.tile.nest import MAX_INDICES, Access, Doubt, Loop, Nest
from omp2ptx.tile.pieces import Cases, Constraints, Symbols
from omp2ptx.tile.polynomials import Index, Role


def of_loop(nest: Nest, loop: Loop, count: Count, around: Cases, onward: Cases) -> list[Doubt]:
    """The loop is reached in the cases `around`, and goes on to its step in those `onward`."""
    inside = nest.shared_accesses_in(loop)
    own = {row for case in count.cases for row in case}

    def is_moved(access: Access) -> bool:
        guards = (row for p in access.offsets or () for row in p.constraints if row not in own)
        values = (piece.value for piece in access.offsets or ())
        return not access.offsets or any(loop.index in row.indices for row in (*values, *guards))

    counter = f"the counter '{loop.name}'"
    return [
        *_if_possible(
            f"{counter} may wrap around", onward, count.overrun, filter(is_moved, inside), loop
        ),
        *_if_possible(f"{counter} is beyond 2^61", around, count.out_of_reach, inside, loop),
    ]


def of_test(nest: Nest, loop: Loop, overflows: Cases, around: Cases) -> list[Doubt]:
    """For a loop with no counter."""
    inside = nest.shared_accesses_in(loop)
    return _if_possible("a loop's test may wrap around", around, overflows, inside, loop)


def of_guards(nest: Nest, symbols: Symbols) -> list[Doubt]:
    """`i * seed < limit` is taken as linear in `i`, which it is not if `seed` is huge."""
    found: dict[tuple[Loop, Constraints], list[Access]] = {}
    for access in nest.shared_accesses:
        rows = (row for piece in access.offsets or () for row in piece.constraints)
        guards = [row for row in rows if row in symbols.wrapping_rows]
        factors = (row.factor(i) for row in guards for i in row.indices if i.role is Role.LOOP)
        for factor in dict.fromkeys(factor for factor in factors if factor.is_wide):
            assert access.loop
            size = factor if factor.terms[0][1] > 0 else -factor
            moved = binary("+", convert(size.expression(), SIZE), pieces.LARGEST_FACTOR)
            is_huge = symbols.parameter(binary(">", moved, 2 * pieces.LARGEST_FACTOR))
            found.setdefault((access.loop, (is_huge - 1,)), []).append(access)
    return [
        doubt
        for (loop, case), guarded in found.items()
        for doubt in _if_possible(
            f"a product that decides on '{guarded[0].text}' may wrap around",
            pieces.ALWAYS if loop.domain is None else loop.domain,
            (case,),
            guarded,
            None,
        )
    ]


def _if_possible(
    reason: str, context: Cases, cases: Cases, unsure: Iterable[Access], loop: Loop | None
) -> list[Doubt]:
    possible = tuple(dict.fromkeys(map(_surveyable, pieces.both(cases, context))))
    return [Doubt(reason, possible, tuple(unsure), loop)] if possible else []


def _surveyable(case: Constraints) -> Constraints:
    """Less the rows that only the data decides, or that have too many indices between them."""
    kept, indices = [], set[Index]()
    for row in case:
        more = indices.union(row.indices)
        if len(more) <= MAX_INDICES and all(index.role is not Role.DATA for index in row.indices):
            kept.append(row)
            indices = more
    return tuple(kept)
