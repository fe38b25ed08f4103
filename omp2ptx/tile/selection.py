"""Chooses a nest's schedules: which kinds, with which tiles, and for which launches."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from itertools import product
from math import prod

from omp2ptx.families import EVERY_FAMILY, SHARED_BYTES, TARGETS, Family, served_by
from omp2ptx.frontend import limits, operators, tree
from omp2ptx.frontend.operators import binary
from omp2ptx.tile import (
    contraction,
    costs,
    folds,
    hulls,
    ir,
    kernels,
    maps,
    pointwise,
    rows,
    tuning,
)
from omp2ptx.tile.costs import Sizes
from omp2ptx.tile.folds import Contraction
from omp2ptx.tile.ir import Program
from omp2ptx.tile.options import STAGES, SWITCHES, Key, Options, name_of
from omp2ptx.tile.parallelism import Fact
from omp2ptx.tile.polynomials import Index
from omp2ptx.tile.subject import Schedule, Subject
from omp2ptx.tile.tensor import building, recognition, shapes
from omp2ptx.tile.tensor.cores import cores_for
from omp2ptx.tile.tiling import UnsuitedError

_TILED = Fact.PARALLEL | Fact.UNWRAPPED | Fact.DISJOINT


@dataclass
class Selection:
    schedules: list[Schedule] = field(default_factory=list)
    refusals: dict[str, str] = field(default_factory=dict)  # why not, by kind of schedule
    sizes: dict[Key, set[int]] = field(default_factory=dict)  # all that are in use


def select(subject: Subject, options: Options) -> Selection:
    """The first kind that fits, then those that fit any launch. None if no loop can be shared."""
    selector = _Selector(subject, options)
    result, parallelism = selector.result, subject.parallelism
    kinds = (
        {"contraction": selector.contraction, "tiled map": selector.map} if parallelism.axes else {}
    )
    for name, attempt in (kinds | {"rows": selector.by_rows}).items():
        try:
            attempt()
            break
        except UnsuitedError as why:
            result.refusals[name] = str(why)
    if parallelism.axes:
        result.schedules.append(pointwise.parallel(subject))
    if result.schedules and (parallelism.checks or subject.nest.doubts or not parallelism.axes):
        result.schedules.append(pointwise.in_source_order(subject))
    return result


def staged(subject: Subject, in_order: bool) -> list[Schedule]:
    """The schedules that pass operands through shared memory, if either kind fits."""
    selector = _Selector(subject, Options(in_order=in_order, is_sparing=True))
    for attempt in (selector.contraction, selector.map):
        with suppress(UnsuitedError):
            attempt()
            break
    return selector.result.schedules


class _Selector:
    def __init__(self, subject: Subject, options: Options) -> None:
        self.subject, self.options, self.result = subject, options, Selection()
        self.tunes = options.tunes and tuning.can_try(subject)

    def _tiles(self, keys: tuple[Key, ...], menu: costs.Menu) -> list[Sizes]:
        """The menu's, as the clauses change them."""
        listed = self.options.candidates
        asked = {key: [size] for key, size in self.options.fixed.items()} | listed
        is_changed = asked.keys() & {*keys} - {STAGES}
        bases = menu.usual[:1] if is_changed else menu.usual
        bases += menu.more if self.tunes and not listed else ()
        choices = (
            [asked.get(key, [size]) for key, size in zip(keys, base, strict=True)] for base in bases
        )
        tiles = dict.fromkeys(tile for choice in choices for tile in product(*choice))
        return list(tiles)[: limits.CANDIDATES.most]

    def _add(
        self,
        name: str,
        purpose: str,
        programs: dict[str, Program],
        facts: Fact,
        worthwhile: list[tree.Expr],
        families: Family = EVERY_FAMILY,
    ) -> None:
        listed = list(programs.values())
        schedule = kernels.schedule(self.subject, name, listed, facts, worthwhile, families)
        if families != EVERY_FAMILY:
            purpose = f"on {', '.join(TARGETS[family] for family in families)}, {purpose}"
        schedule.explanation = [purpose] + [
            f"{label}, {program.shared_bytes} bytes of shared memory"
            for label, program in programs.items()
        ]
        if self.tunes and len(programs) > 1:
            tuning.enable(schedule, list(programs))
        self.result.schedules.append(schedule)

    def _wide(self, keys: tuple[Key, ...]) -> list[tree.Expr]:
        """That tiles of those axes are worth while."""
        subject, is_asked = self.subject, self.options.fixed or self.options.candidates
        axes = [axis for axis in subject.parallelism.axes if axis in keys and not is_asked]
        return [binary(">=", subject.count_of(axis), costs.LEAST_SIDE) for axis in axes]

    def _label(self, keys: tuple[Key, ...], sizes: Sizes, program: Program) -> str:
        """Also notes that the sizes are in use."""
        for key, size in zip(keys, sizes, strict=True):
            self.result.sizes.setdefault(key, set()).add(size)
        named = [f"{name_of(key)} {size}" for key, size in zip(keys, sizes, strict=True)]
        return ", ".join([*named, f"{program.threads} threads"])

    def _add_tiled(
        self,
        name: str,
        keys: tuple[Key, ...],
        tiles: list[Sizes],
        build: Callable[[bool, Sizes], Program],
        families: Family = EVERY_FAMILY,
        tries_vectors: bool = True,
    ) -> None:
        """Adds the tiles' kernels for aligned arrays, and for any."""
        has_vectors = False
        for aligned in (True, False) if tries_vectors else (False,):
            programs = {}
            listed = list(dict.fromkeys(tiles))
            if has_vectors and not self.options.candidates:
                listed = costs.without_vectors(listed, self.tunes)
            for tile in listed:
                program = build(aligned, tile)
                programs[self._label(keys, tile, program)] = program
            has_vectors = any(map(_moves_vectors, programs.values()))
            if has_vectors or not aligned:
                purpose = "for aligned arrays, in vectors" if aligned else "for any alignment"
                self._add(name, purpose, programs, _TILED, self._wide(keys), families)

    def contraction(self) -> None:
        subject = hulls.filled(self.subject)
        found = folds.recognize(subject, self.options.in_order)
        keys = (found.down, found.across, found.depth, STAGES)

        @cache
        def build(aligned: bool, sizes: Sizes) -> Program:
            shape = costs.product_shape(found, sizes)
            program = contraction.build(subject, found, shape, aligned)
            return kernels.optimized(replace(program, block_cost=costs.product_cost(shape)))

        served = self._on_tensor_cores(subject, found)
        is_sparing = self.options.is_sparing
        has_one_tile = is_sparing or not (found.is_simple or self.tunes)  # or it builds slowly
        asked = self._tiles(keys, costs.ONE_PRODUCT if has_one_tile else costs.PRODUCTS)
        asked = [min(asked)] if served else asked  # older GPUs need not make the build slow
        tries_vectors = not (is_sparing or served)
        is_asked = self.options.fixed or self.options.candidates
        groups: dict[tuple[Sizes, ...], Family] = {}  # of the families that get the same tiles
        for family, users in served_by(self.subject.code.unit.settings.architectures).items():
            if family not in served:
                room = SHARED_BYTES[family if is_asked else Family.TURING]
                wanted = (costs.product_tile(found, tile, family) for tile in asked)
                tiles = tuple(_fitted(tile, partial(build, True), room) for tile in wanted)
                groups[tiles] = groups.get(tiles, users) | users
        for tiles, users in groups.items():
            self._add_tiled("contraction", keys, list(tiles), build, users, tries_vectors)
        closeness = partial(pointwise.closeness, self.subject)
        axes = self.subject.parallelism.axes
        if not is_sparing and closeness(found.depth) > max(map(closeness, axes)):
            is_deep = binary(">=", found.main.chain[-1].count.expression(), costs.LEAST_ROW)
            with suppress(UnsuitedError):
                first = self._shapes(costs.SHORT_STEP)[:1]
                self._add_rows("a warp for each point of a narrow one", first, [is_deep])

    def _on_tensor_cores(self, subject: Subject, found: Contraction) -> Family:
        """Adds a schedule for each family whose tensor cores can run it, and returns those."""
        served = Family(0)
        keys = (found.down, found.across, found.depth, STAGES, *SWITCHES)
        try:
            if self.options.in_order:
                raise UnsuitedError("sums must keep their order")
            sums = recognition.recognize(subject, found, self.options.tf32)
            for family, users in served_by(subject.code.unit.settings.architectures).items():
                if not (cores := cores_for(family, *sums.operand_types)):
                    continue
                menu = shapes.menu(cores)
                is_even = not subject.domain
                fitting = (shapes.fitted(cores, tile, is_even) for tile in self._tiles(keys, menu))
                programs = {}
                for shape in dict.fromkeys(fitting):
                    program = kernels.optimized(building.build(subject, sums, shape))
                    programs[self._label(keys, shape.sizes, program)] = program
                purpose = f"by {cores.issuer.value}, copying through {cores.copier.value}"
                computed = (f"'{each.text}'" for each in (sums.left, sums.right) if not each.plain)
                purpose += "".join(f", with {text} computed beforehand" for text in computed)
                self._add("tensor cores", purpose, programs, _TILED, self._wide(keys), users)
                served |= users
        except UnsuitedError as why:
            self.result.refusals["tensor cores"] = str(why)
        return served

    def map(self) -> None:
        found, options = maps.recognize(self.subject), self.options
        is_asked = self.tunes or {*options.fixed, *options.candidates} & {*found.axes}
        if not (
            found.transposed or found.stencils or (is_asked and not self.subject.parallelism.splits)
        ):
            raise UnsuitedError("nothing is read transposed, or by several neighbouring points")
        tiles = [costs.map_tile(tile) for tile in self._tiles(found.axes, costs.map_menu(found))]

        @cache
        def build(aligned: bool, sizes: Sizes) -> Program:
            threads = costs.map_threads(found, sizes)
            program = maps.build(self.subject, found, sizes, threads, aligned)
            cost = prod(sizes) * (1 if sizes == tiles[0] else 2)
            return kernels.optimized(replace(program, block_cost=cost))

        fitting = [_fitted(tile, partial(build, True), ir.SHARED_BYTES) for tile in tiles]
        self._add_tiled("tiled map", found.axes, fitting, build)

    def by_rows(self) -> None:
        subject, axes = self.subject, self.subject.parallelism.axes
        if not axes:
            self._add_rows("one block, with barriers between the steps", [costs.ONE_BLOCK], [])
            return
        splits = [
            loop
            for loop in subject.parallelism.splits
            if not loop.is_rectangular
            or (loop.count.constant or costs.LEAST_ROW) >= costs.LEAST_ROW
        ]
        if not splits:
            raise UnsuitedError("it has no long inner loop that threads can share")
        indices = list(dict.fromkeys(loop.index for loop in splits if loop.index))
        closeness = partial(pointwise.closeness, subject)
        is_along_rows = sum(map(closeness, indices)) > max(map(closeness, axes))
        points = reduce(
            partial(binary, "*"), (operators.lvalue(subject.count_of(axis)) for axis in axes)
        )
        few = [] if is_along_rows else [binary("<", points, costs.FEW_POINTS)]
        counts = [loop.count.expression() for loop in splits if loop.is_rectangular]
        if {*self.options.fixed, *self.options.candidates} & {*indices}:
            self._add_asked_rows(indices, resident=len(counts) == len(splits))
            return
        if len(counts) < len(splits):
            self._add_rows("a warp for each row", self._shapes(costs.SHORT_STEP), few)
            return
        longest = operators.extreme(">", counts)
        if not is_along_rows and len(counts) == len(subject.parallelism.splits):
            across = pointwise.by_locality(subject)[-1]
            tall = [
                binary("<", points, costs.MANY_COLUMNS),
                binary(">=", longest, costs.SHORT_STEP),
            ]
            wide = binary(">=", subject.count_of(across), costs.LEAST_SIDE)
            with suppress(UnsuitedError):
                purpose = f"warps along '{across.name}', which share out the inner loops"
                self._add_rows(purpose, [replace(costs.COLUMNS, across=across)], [*tall, wide])
        known, shortest = splits[0].count.constant, costs.SHORT_STEP
        # Beside a loop at each point, reading a row again costs little, and unrolling it much.
        is_light = not any(
            loop.parent in splits and (loop.count.constant if loop.is_rectangular else None) is None
            for loop in subject.nest.loops
            if loop.index not in axes
        )
        for size in costs.RESIDENT_ROWS if is_along_rows and is_light else ():
            if known is None or shortest < known <= size:
                purpose = f"for aligned rows of up to {size}, held in registers"
                self._add_rows(purpose, self._shapes(size, True), [binary(">", longest, shortest)])
            shortest = size
        for purpose, step, least in (
            ("a block for each long row", costs.LONG_STEP, costs.LONG_ROW),
            ("a warp for each row", costs.SHORT_STEP, costs.LEAST_ROW),
        ):
            self._add_rows(purpose, self._shapes(step), [*few, binary(">=", longest, least)])

    def _add_asked_rows(self, indices: list[Index], resident: bool) -> None:
        index = next(i for i in indices if i in {*self.options.fixed, *self.options.candidates})
        asked = self._tiles((index,), costs.Menu(((costs.LONG_STEP,),), ()))
        sizes = list(dict.fromkeys(costs.row_tile(size) for (size,) in asked))
        self.result.sizes |= {index: {*sizes} for index in indices}
        if resident and len(sizes) == 1:
            self._add_rows(
                "for aligned rows of one tile, held in registers", self._shapes(sizes[0], True), []
            )
        self._add_rows(
            "a block for each row", [s for size in sizes for s in self._shapes(size)], []
        )

    def _shapes(self, size: int, resident: bool = False) -> list[rows.Shape]:
        return costs.row_shapes(size, resident)[: None if self.tunes else 1]

    def _add_rows(
        self, purpose: str, shapes: list[rows.Shape], worthwhile: list[tree.Expr]
    ) -> None:
        programs = {
            f"{shape.threads * shape.points} at a time, {shape.threads} threads": kernels.optimized(
                rows.build(self.subject, shape)
            )
            for shape in shapes
        }
        facts = (_TILED if shapes[0].resident else Fact.PARALLEL) | Fact.SPLITS
        self._add("rows", purpose, programs, facts, worthwhile)


def _fitted(sizes: Sizes, build: Callable[[Sizes], Program], room: int) -> Sizes:
    """Halves the depth, or else the longest side, until the buffers fit in shared memory."""
    while build(sizes).shared_bytes > room:
        is_deep = len(sizes) > 2 and sizes[2] > costs.LEAST_DEPTH
        which = 2 if is_deep else sizes.index(max(sizes))
        if not is_deep and sizes[which] <= costs.LEAST_SIDE:
            raise UnsuitedError("what it reads does not fit in shared memory")
        sizes = (*sizes[:which], sizes[which] // 2, *sizes[which + 1 :])
    return sizes


def _moves_vectors(program: Program) -> bool:
    moves = (
        op for op in ir.operations(program.body) if isinstance(op, ir.Load | ir.Store | ir.Copy)
    )
    return any(op.window.vector > 1 for op in moves)
