"""The cost model: the tile sizes worth building, how threads divide them, and what a tile costs.

Its constants come from timings on an H200; `benchmarks/tile.py` shows what a change is worth.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from omp2ptx.families import Family
from omp2ptx.tile import contraction, folds, ir, maps, rows

Sizes = tuple[int, ...]

THREADS = 256
LEAST_SIDE = 16  # a nest narrower than this would waste most of each tile
LEAST_DEPTH = 4
_REGISTERS = 65536  # of a multiprocessor
_MAX_POINTS = 32  # for each thread of a map or a row
_MAX_READS = 1024  # of a stencil, by one thread


@dataclass(frozen=True)
class Menu:
    usual: tuple[Sizes, ...]  # the launch takes the cheapest
    more: tuple[Sizes, ...]  # for `autotune` to try as well


def power_of_two(size: int, least: int, most: int) -> int:
    """The nearest at or below it, within the bounds."""
    return max(least, min(most, 1 << max(1, size).bit_length() - 1))


def without_vectors(tiles: list[Sizes], tunes: bool) -> list[Sizes]:
    """Those worth building for unaligned arrays too. Large ones gain little there, and take long
    to compile."""
    small = [tile for tile in tiles if prod(tile[:2]) <= THREADS * _MAX_POINTS]
    return (small or tiles)[: 2 if tunes else 1]


def _shrunk(sides: list[int], most_points: int) -> list[int]:
    while prod(sides) > most_points:
        sides[sides.index(max(sides))] //= 2
    return sides


# ---- Contractions: rows, columns, depth and stages ----

PRODUCTS = Menu(((128, 256, 8, 2), (64, 128, 16, 2)), ((64, 64, 16, 2), (128, 256, 16, 2)))
ONE_PRODUCT = Menu(((64, 128, 8, 2),), ())  # shallow, which halves its code
_STATE_REGISTERS = 128  # that a thread's points may fill


def product_tile(found: folds.Contraction, asked: Sizes, family: Family) -> Sizes:
    """The nearest that can be built."""
    *sides, depth, stages = asked
    sides = [power_of_two(side, LEAST_SIDE, 256) for side in sides]
    sides = _shrunk(sides, _most_points(found) * THREADS)
    can_copy = family is not Family.TURING and all(each.size >= 4 for each in found.operands)
    can_copy &= not any(fold.guarded for fold in found.folds)
    return (*sides, power_of_two(depth, LEAST_DEPTH, 64), min(stages, 8 if can_copy else 2))


def _most_points(found: folds.Contraction) -> int:
    return power_of_two(4 * _STATE_REGISTERS // max(4, found.state_bytes), 1, _STATE_REGISTERS)


def product_shape(found: folds.Contraction, sizes: Sizes) -> contraction.Shape:
    """Eight rows and columns a thread or more, so that each value read is used eight times."""
    height, width, depth, stages = sizes
    area, most_points = height * width, _most_points(found)
    threads = max(min(THREADS, area // min(64, most_points)), min(128, area // 8))
    points = area // threads
    across = min(1 << points.bit_length() // 2, width)
    state = points * _STATE_REGISTERS // most_points
    registers = 128 if state <= 32 else 168 if state <= 64 else 256
    resident = max(1, _REGISTERS // (threads * registers))
    return contraction.Shape(height, width, depth, points // across, across, stages, resident)


def product_cost(shape: contraction.Shape) -> int:
    """Of one step of a block, where a point's arithmetic costs 1."""
    per_thread = 2 * (shape.thread_rows + shape.thread_columns) + 64 / shape.depth
    threads = shape.rows * shape.columns // (shape.thread_rows * shape.thread_columns)
    staging = 16 * (shape.rows + shape.columns)
    return round(shape.rows * shape.columns + threads * per_thread + staging)


# ---- Maps: a size for each axis ----

_PLANES = ((16, 128), (32, 64), (32, 128), (64, 64), (64, 128))


def map_menu(found: maps.TiledMap) -> Menu:
    if len(found.axes) == 1:
        return Menu(((1024,),), ((512,), (2048,), (4096,)))
    return Menu(((64, 64) if found.transposed else (32, 128),), _PLANES)


def map_tile(asked: Sizes) -> Sizes:
    sides = [power_of_two(side, 1, THREADS * _MAX_POINTS) for side in asked]
    sides[-1] = max(sides[-1], LEAST_SIDE, ir.WARP // prod(sides[:-1]))
    return tuple(_shrunk(sides, THREADS * _MAX_POINTS))


def map_threads(found: maps.TiledMap, sizes: Sizes) -> int:
    """The more points a stencil's thread has, the more of their reads are the same, and the
    longer its code takes to compile."""
    reads = sum(stencil.reuse for stencil in found.stencils)
    points = power_of_two(_MAX_READS // reads, 4, _MAX_POINTS) if reads else 4
    return power_of_two(prod(sizes) // points, ir.WARP, THREADS)


# ---- Rows ----

RESIDENT_ROWS = (1024, 4096, 8192, 16384)  # lengths that registers hold
LEAST_ROW, LONG_ROW = 32, 1024
SHORT_STEP, LONG_STEP = 128, 1024  # how much of a row a block takes at a time
ONE_BLOCK = rows.Shape(1024, 1)
COLUMNS = rows.Shape(512, 8)
MANY_COLUMNS = 1 << 17  # enough to keep the memory busy with a thread for each
FEW_POINTS = 4096  # too few to fill a GPU with a thread for each


def row_tile(asked: int) -> int:
    return power_of_two(asked, ir.WARP, RESIDENT_ROWS[-1])


def row_shapes(size: int, resident: bool) -> list[rows.Shape]:
    """The best first."""
    usual = power_of_two(
        size // (16 if resident else 4), ir.WARP, max(THREADS, size // _MAX_POINTS)
    )
    counts = (threads for threads in (usual, 2 * usual, 4 * usual) if threads <= min(size, 1024))
    return [rows.Shape(threads, size // threads, resident) for threads in counts]
