"""Chooses which thread has which points of a tile, and says so in scalar code."""

from __future__ import annotations

from math import prod

from omp2ptx.frontend import operators, tree
from omp2ptx.frontend.operators import Operand, binary
from omp2ptx.tile.ir import WARP, Dimension, Layout


def blocked(
    dimensions: tuple[Dimension, ...],
    points: tuple[int, ...],
    runs: tuple[int, ...],
    lanes: int = WARP,
) -> Layout:
    """Each thread has so many points along each dimension."""
    threads = tuple(d.size // count for d, count in zip(dimensions, points, strict=True))
    narrowest = WARP // min(WARP, prod(threads[:-1]))
    return Layout(dimensions, runs, threads, prod(threads), min(max(lanes, narrowest), threads[-1]))


def for_copy(
    dimensions: tuple[Dimension, ...], vector: int, thread_count: int, lanes: int
) -> Layout:
    """Neighbouring threads take neighbouring vectors of the last dimension, `lanes` at a time."""
    runs = (*(1 for _ in dimensions[:-1]), vector)
    vectors, rows = dimensions[-1].size // vector, prod(d.size for d in dimensions[:-1])
    across = max(min(vectors, lanes), thread_count // rows)
    down = thread_count // across
    if len(dimensions) != 2 or across * down != thread_count or vectors % across or rows % down:
        return Layout(dimensions, runs, None, thread_count)
    return Layout(dimensions, runs, (down, across), thread_count, min(across, WARP))


def coordinates(layout: Layout, thread: Operand, slot: Operand) -> list[tree.Expr]:
    """Of the point in one of a thread's slots."""
    if layout.threads is None:
        run = layout.runs[-1]
        across = layout.dimensions[-1].size // run
        number = _run_number(layout, thread, slot)
        last = binary("+", binary("*", binary("%", number, across), run), binary("%", slot, run))
        return [binary("/", number, across), last][-len(layout.dimensions) :]
    places = [operators.lvalue(thread)]
    if len(layout.dimensions) == 2:
        warp, lane = binary("/", thread, WARP), binary("%", thread, WARP)
        warps_across = layout.threads[1] // layout.lanes
        places = [
            binary(
                "+",
                binary("*", binary(op, warp, warps_across), lanes),
                binary(op, lane, layout.lanes),
            )
            for op, lanes in (("/", WARP // layout.lanes), ("%", layout.lanes))
        ]
    found = []
    for side in reversed(range(len(places))):
        threads, run = layout.threads[side], layout.runs[side]
        points = layout.dimensions[side].size // threads
        own, slot = binary("%", slot, points), binary("/", slot, points)
        ahead = binary(
            "+", binary("*", binary("/", own, run), threads * run), binary("%", own, run)
        )
        found.append(binary("+", binary("*", places[side], run), ahead))
    return found[::-1]


def to_and_fro(layout: Layout, turn: Operand) -> tree.Expr:
    """The slot for each turn, such that it shares its row or its column with the one before.
    The GPU then has that operand at hand, and reads only two from its two banks of registers."""
    rows, columns = map(layout.points_along, layout.dimensions)
    column = binary("/", turn, rows)
    row = binary("^", binary("%", turn, rows), binary("*", binary("%", column, 2), rows - 1))
    return binary("+", binary("*", row, columns), column)


def slot_exists(layout: Layout, thread: Operand, slot: Operand) -> tree.Expr | None:
    """The test for that, if some threads' last slots lie beyond the tile."""
    points = prod(d.size for d in layout.dimensions)
    if layout.slots * layout.thread_count == points:
        return None
    is_early = binary("<", slot, layout.slots - layout.runs[-1])
    return binary(
        "||", is_early, binary("<", _run_number(layout, thread, slot), points // layout.runs[-1])
    )


def _run_number(layout: Layout, thread: Operand, slot: Operand) -> tree.Expr:
    return binary("+", binary("*", binary("/", slot, layout.runs[-1]), layout.thread_count), thread)
