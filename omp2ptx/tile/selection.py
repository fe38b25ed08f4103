"""The cost model: which schedules a nest gets, with which tile sizes, and for which launches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import product
from math import prod

from omp2ptx.frontend import operators, tree
from omp2ptx.frontend.operators import binary
from omp2ptx.tile import contraction, ir, kernels, maps, pointwise, rows
from omp2ptx.tile.ir import Program
from omp2ptx.tile.options import STAGES, Options
from omp2ptx.tile.parallelism import Fact
from omp2ptx.tile.polynomials import Index
from omp2ptx.tile.subject import Schedule, Subject
from omp2ptx.tile.tiling import UnsuitedError, power_of_two

_TILED = Fact.PARALLEL | Fact.UNWRAPPED | Fact.DISJOINT
_THREADS = 256
_MAX_CANDIDATES = 16

# Rows, columns and depth of a contraction's tiles. The launch takes the first two's cheaper one.
_PRODUCT_TILES = ((128, 128, 16), (64, 64, 16))
_MORE_PRODUCT_TILES = ((128, 256, 8), (256, 128, 8), (128, 128, 8), (128, 64, 16))
_STATE_BYTES = 512  # of registers that a thread's points may fill
_LEAST_SIDE = 16  # a product narrower than this would waste most of each tile

_TRANSPOSE_TILE, _STENCIL_TILE, _PLAIN_TILE = (64, 64), (32, 128), (1024,)
_MORE_MAP_TILES = ((32, 32), (16, 128), (32, 64), (32, 128), (64, 64), (64, 128))
_MAX_POINTS = 32  # for each thread of a map

_RESIDENT_ROWS = (rows.Shape(64, 16, True), rows.Shape(256, 16, True), rows.Shape(256, 32, True))
_SHORT_ROWS, _LONG_ROWS, _ONE_BLOCK = rows.Shape(32, 4), rows.Shape(256, 4), rows.Shape(1024, 1)
_LEAST_ROW, _LONG_ROW = 32, 1024
_FEW_POINTS = 4096  # too few to fill a GPU with a thread for each

_Sizes = tuple[int, ...]
_Built = tuple[Program, list[tree.Expr]]


@dataclass
class Selection:
    schedules: list[Schedule] = field(default_factory=list)
    refusals: dict[str, str] = field(default_factory=dict)  # why not, by kind of schedule
    sizes: dict[Index | str, set[int]] = field(default_factory=dict)  # all that are in use
    tunes: bool = False


def select(subject: Subject, options: Options) -> Selection:
    selector = _Selector(subject, options)
    result, parallelism = selector.result, subject.parallelism
    kinds = {
        "contraction": selector.contraction,
        "tiled map": selector.map,
        "rows": selector.by_rows,
    }
    for name, attempt in kinds.items():
        if not result.schedules and (parallelism.axes or name == "rows"):
            with selector.noting_refusal(name):
                attempt()
    if parallelism.axes:
        result.schedules.append(pointwise.parallel(subject))
    if result.schedules and (parallelism.checks or not parallelism.axes):
        result.schedules.append(pointwise.in_source_order(subject))
    return result


class _Selector:
    def __init__(self, subject: Subject, options: Options) -> None:
        self.subject, self.options, self.result = subject, options, Selection()

    @contextmanager
    def noting_refusal(self, name: str) -> Iterator[None]:
        try:
            yield
        except UnsuitedError as why:
            self.result.refusals[name] = str(why)

    def _tiles(
        self,
        keys: tuple[Index | str, ...],
        usual: Sequence[_Sizes],
        more: Sequence[_Sizes],
    ) -> list[_Sizes]:
        """The model's own tiles, or those that the clauses ask for."""
        options = self.options
        fixed: dict[Index | str, int] = dict(options.sizes.items())
        fixed |= {STAGES: options.stages} if options.stages else {}
        if options.candidates or fixed.keys() & set(keys) - {STAGES}:
            more = more if not options.candidates else []
            usual = usual[:1]
        tiles = [
            tile
            for base in (*usual, *(more if options.tunes else ()))
            for tile in product(
                *(
                    options.candidates.get(key) or [fixed.get(key, size)]
                    for key, size in zip(keys, base, strict=True)
                )
            )
        ]
        return list(dict.fromkeys(tiles))[:_MAX_CANDIDATES]

    def _add(
        self, name: str, built: list[_Built], facts: Fact, more: list[tree.Expr], lines: list[str]
    ) -> None:
        programs = [program for program, _ in built]
        conditions = [*more, *(test for _, tests in built for test in tests)]
        schedule = kernels.schedule(self.subject, name, programs, facts, conditions)
        schedule.explanation = lines
        schedule.is_tuned = self.options.tunes and len(programs) > 1
        self.result.tunes |= schedule.is_tuned
        self.result.schedules.append(schedule)

    def _family(
        self,
        name: str,
        keys: tuple[Index | str, ...],
        tiles: list[_Sizes],
        build: Callable[[bool, _Sizes], _Built],
        worthwhile: list[tree.Expr],
    ) -> None:
        """Adds the tiles' kernels for aligned arrays, and for any."""
        for aligned in (True, False):
            fitted = dict(self._fitted(tile, keys, partial(build, aligned)) for tile in tiles)
            programs = [program for program, _ in fitted.values()]
            windows = (
                op.window
                for p in programs
                for op in ir.operations(p.body)
                if isinstance(op, ir.Load | ir.Store)
            )
            if aligned and all(window.vector == 1 for window in windows):
                continue
            lines = ["for aligned arrays, in vectors" if aligned else "for arrays of any alignment"]
            for sizes, program in zip(fitted, programs, strict=True):
                for key, size in zip(keys, sizes, strict=True):
                    self.result.sizes.setdefault(key, set()).add(size)
                named = ", ".join(
                    f"{key if isinstance(key, str) else key.name} {size}"
                    for key, size in zip(keys, sizes, strict=True)
                )
                lines.append(f"{named}: {_resources(program)}")
            self._add(name, list(fitted.values()), _TILED, worthwhile, lines)

    def _fitted(
        self,
        sizes: _Sizes,
        keys: tuple[Index | str, ...],
        build: Callable[[_Sizes], _Built],
    ) -> tuple[_Sizes, _Built]:
        """Halves the depth, or else the longest side, until the buffers fit in shared memory."""
        while True:
            program, conditions = build(sizes)
            program = kernels.optimized(program)
            if program.shared_bytes <= ir.SHARED_BYTES:
                return sizes, (program, conditions)
            which = 2 if len(keys) > 2 and sizes[2] > 4 else sizes.index(max(sizes))
            if sizes[which] <= (4 if which == 2 else _LEAST_SIDE):
                raise UnsuitedError("what it reads does not fit in shared memory")
            sizes = (*sizes[:which], sizes[which] // 2, *sizes[which + 1 :])

    def _is_wide(self, axes: tuple[Index, ...]) -> list[tree.Expr]:
        if self.options.sizes or self.options.candidates:
            return []
        return [binary(">=", self.subject.count_of(axis), _LEAST_SIDE) for axis in axes]

    # ---- Contractions ----

    def contraction(self) -> None:
        found = contraction.recognize(self.subject)
        keys = (found.down, found.across, found.depth, STAGES)
        usual, more = (
            [(*tile, 2) for tile in tiles] for tiles in (_PRODUCT_TILES, _MORE_PRODUCT_TILES)
        )
        most_points = power_of_two(max(1, _STATE_BYTES // max(4, found.state_bytes)), 1, 128)
        tiles = []
        for rows_, columns, depth, stages in self._tiles(keys, usual, more):
            sides = [power_of_two(side, _LEAST_SIDE, 256) for side in (rows_, columns)]
            while prod(sides) > most_points * _THREADS:
                sides[sides.index(max(sides))] //= 2
            tiles.append((*sides, power_of_two(depth, 4, 64), min(stages, 2)))

        def build(aligned: bool, sizes: _Sizes) -> _Built:
            shape = _product_shape(sizes, most_points)
            program, conditions = contraction.build(self.subject, found, shape, aligned)
            return replace(program, block_cost=_product_cost(shape)), conditions

        self._family("contraction", keys, tiles, build, self._is_wide((found.down, found.across)))

    # ---- Maps ----

    def map(self) -> None:
        found = maps.recognize(self.subject)
        asked = {*self.options.sizes, *self.options.candidates} & {*found.axes}
        has_inner_loops = bool(self.subject.parallelism.splits) and not found.stencils
        if not (found.transposed or found.stencils or (asked and not has_inner_loops)):
            raise UnsuitedError("nothing is read transposed, or by several neighbouring points")
        usual = (
            _PLAIN_TILE
            if len(found.axes) == 1
            else _TRANSPOSE_TILE
            if found.transposed
            else _STENCIL_TILE
        )
        tiles = []
        for tile in self._tiles(found.axes, [usual], list(_MORE_MAP_TILES) * (len(usual) == 2)):
            sides = [power_of_two(side, 1, _THREADS * _MAX_POINTS) for side in tile]
            sides[-1] = max(sides[-1], _LEAST_SIDE, ir.WARP // prod(sides[:-1]))
            while prod(sides) > _THREADS * _MAX_POINTS:
                sides[sides.index(max(sides))] //= 2
            tiles.append(tuple(sides))

        def build(aligned: bool, sizes: _Sizes) -> _Built:
            threads = power_of_two(prod(sizes) // 4, ir.WARP, _THREADS)
            program, conditions = maps.build(self.subject, found, sizes, threads, aligned)
            return replace(
                program, block_cost=prod(sizes) * (1 if sizes == tiles[0] else 2)
            ), conditions

        self._family("tiled map", found.axes, tiles, build, self._is_wide(found.axes))

    # ---- Rows ----

    def by_rows(self) -> None:
        subject, parallelism = self.subject, self.subject.parallelism
        if not parallelism.axes:
            self._add_rows(_ONE_BLOCK, [], "one block, with barriers between the steps")
            return
        splits = [
            loop
            for loop in parallelism.splits
            if not loop.is_rectangular or (loop.count.constant or _LEAST_ROW) >= _LEAST_ROW
        ]
        if not splits:
            raise UnsuitedError("it has no long inner loop that threads can share")
        points = reduce(
            lambda a, b: binary("*", a, b),
            map(operators.lvalue, map(subject.count_of, parallelism.axes)),
        )
        indices = {loop.index for loop in splits if loop.index}
        is_along_rows = sum(pointwise.closeness(subject, index) for index in indices) > max(
            pointwise.closeness(subject, axis) for axis in parallelism.axes
        )
        few = [] if is_along_rows else [binary("<", points, _FEW_POINTS)]
        if not all(loop.is_rectangular for loop in splits):
            self._add_rows(_SHORT_ROWS, few, "a warp for each row")
            return
        counts = [loop.count.expression() for loop in splits]
        longest = reduce(lambda a, b: operators.conditional(binary(">", a, b), a, b), counts)
        asked = next(
            (self.options.sizes[index] for index in indices if index in self.options.sizes), None
        )
        if asked:
            size = power_of_two(asked, ir.WARP, 1024 * _MAX_POINTS)
            threads = power_of_two(size // 4, ir.WARP, max(_THREADS, size // _MAX_POINTS))
            self.result.sizes |= {index: {size} for index in indices}
            self._add_rows(
                rows.Shape(threads, size // threads, True), [], f"rows of up to {size} in registers"
            )
            self._add_rows(rows.Shape(threads, size // threads), [], f"any rows, {size} at a time")
            return
        for shape in _RESIDENT_ROWS if is_along_rows else ():
            size = shape.threads * shape.points
            known = splits[0].count.constant
            if known is None or size // 8 < known <= size:
                self._add_rows(
                    shape,
                    [binary(">", longest, size // 8)],
                    f"aligned rows of up to {size} in registers",
                )
        self._add_rows(
            _LONG_ROWS, [*few, binary(">=", longest, _LONG_ROW)], "a block for each long row"
        )
        self._add_rows(
            _SHORT_ROWS, [*few, binary(">=", longest, _LEAST_ROW)], "a warp for each row"
        )

    def _add_rows(self, shape: rows.Shape, worthwhile: list[tree.Expr], purpose: str) -> None:
        program, conditions = rows.build(self.subject, shape)
        program = kernels.optimized(program)
        facts = (_TILED if shape.resident else Fact.PARALLEL) | Fact.SPLITS
        line = f"{purpose}: {_resources(program)}"
        self._add("rows", [(program, conditions)], facts, worthwhile, [line])


def _resources(program: Program) -> str:
    return f"{program.threads} threads, {program.shared_bytes} bytes of shared memory"


def _product_shape(sizes: _Sizes, most_points: int) -> contraction.Shape:
    """Eight rows and columns a thread, if the tile allows: each value read is used eight times."""
    rows_, columns, depth, stages = sizes
    threads = power_of_two(rows_ * columns // min(64, most_points), 1, _THREADS)
    threads = max(threads, min(128, rows_ * columns // 8))
    points = rows_ * columns // threads
    across = min(1 << points.bit_length() // 2, columns)
    if points == 128 and rows_ > columns:
        across = 8
    registers = 2 * points * 128 // most_points if points > 32 else 128
    resident = max(1, 65536 // (threads * min(256, max(128, registers))))
    return contraction.Shape(rows_, columns, depth, points // across, across, stages, resident)


def _product_cost(shape: contraction.Shape) -> int:
    """A block's instructions for each step: the arithmetic, and about four for each vector read."""
    points = shape.thread_rows * shape.thread_columns
    overhead = shape.thread_rows + shape.thread_columns + 64 // shape.depth
    return shape.rows * shape.columns * (points + overhead) // points
