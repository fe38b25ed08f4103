"""Regions that are one parallel loop nest become what a CUDA programmer would write: each thread
runs iterations straight from its indices, with no team runtime and no division."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field, replace

from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, conditional, convert, temporary
from omp2ptx.frontend.traversal import (
    base_pointer,
    changed_variables,
    map_children,
    same_expression,
    walk,
)
from omp2ptx.offload import loops, reductions, streams, worksharing
from omp2ptx.offload.context import Context, bound, store, with_context
from omp2ptx.offload.early_loads import EarlyLoads
from omp2ptx.offload.effects import Analysis, Effect, Summary
from omp2ptx.offload.leaves import inner_leaf, is_from_loop
from omp2ptx.offload.privatization import Privates

THREADS = 256
PLANES = (1, 1, 8)
_AXES = "xyz"
_PARTIAL = (("teams", "distribute"), ("parallel", "for"))
_UNROLL = 4  # iterations a thread takes at a time, of a single loop
_ROWS = 8  # and of the second innermost loop of a nest
_UNROLLABLE_NODES, _STENCIL_NODES = 400, 1200
_UNROLLED_COPIES = 27
_LONG = 64  # iterations of an inner loop
_POINTS = 4  # of a stencil, at least
_RESIDENT = ((40, 4), (80, 3), (math.inf, 2))  # by the bytes that an iteration accesses
_LINE = 32  # elements


@dataclass
class FlatRegion:
    leaves: list[tree.Construct]
    nest: loops.Nest
    summary: Summary  # of the nest's body
    reductions: list[reductions.Reduction]
    unrolled: Summary  # of the body with a stencil's short loops written out,
    elements: list[tree.Deref]  # and that one's accesses to arrays
    early: EarlyLoads = field(default_factory=dict)  # taken out of the nest's body

    @property
    def parallel(self) -> tree.Construct | None:
        return next((leaf for leaf in self.leaves if leaf.leaves == ("parallel",)), None)

    @property
    def dimensions(self) -> int:
        return min(len(self.nest.loops), len(_AXES))

    @property
    def threads(self) -> int:
        """Long iterations are often few, and smaller blocks spread them over more of the GPU."""
        inner = (node for node in walk(self.nest.body) if isinstance(node, tree.Loop))
        is_long = any(loops.may_run(loop, _LONG) for loop in inner)
        return THREADS // 2 if is_long and self.dimensions == 1 else THREADS

    @property
    def batch(self) -> tuple[int, ...]:
        """How many iterations along x, y and z a thread should take at a time.

        A light body waits on memory, so several iterations' loads should be in flight at once.
        Those of a nest come from neighbouring rows, which a stencil's iterations share.
        """
        most = _STENCIL_NODES if self._reads_neighbours else _UNROLLABLE_NODES
        effects = self.unrolled.effects & (Effect.HEAVY | Effect.OBSERVES)
        if effects or self.unrolled.size > most or self.leaves[-1].variables("lastprivate"):
            return (1, 1, 1)
        return (_UNROLL, 1, 1) if self.dimensions == 1 else (1, _ROWS, 1)

    @property
    def _reads_neighbours(self) -> bool:
        points = Counter(map(_array_of, self.elements)).values()
        return self.dimensions > 1 and max(points, default=0) >= _POINTS

    @property
    def is_stencil(self) -> bool:
        """Whether a batch of a nest's iterations reads one array at several points each."""
        return self._reads_neighbours and max(self.batch) > 1

    @property
    def is_solid_stencil(self) -> bool:
        """Then a block should have several rows, and each thread take a batch of PLANES."""
        return self.is_stencil and len(self.nest.loops) == len(_AXES) and not self.reductions

    @property
    def resident_blocks(self) -> int | None:
        """For a stencil's batch. Left alone, ptxas saves registers by waiting for a few loads at
        a time; told to leave room for so few blocks, it starts them all together."""
        read = sum(element.type.size or 0 for element in self.elements)
        return (
            next(blocks for most, blocks in _RESIDENT if read <= most) if self.is_stencil else None
        )

    def trip_counts(self) -> list[tree.Expr]:
        """Along x, y and z. Loops beyond the third share z."""
        counts = [convert(loop.trip_count(), types.LONG) for loop in reversed(self.nest.loops)]
        while len(counts) > len(_AXES):
            counts[-2:] = [binary("*", counts[-2], counts[-1])]
        return counts


def _array_of(access: tree.Deref) -> tree.Variable | None:
    base = base_pointer(access.pointer)
    inner = base.operand if isinstance(base, tree.AddressOf) else base
    if isinstance(inner, tree.Deref) and isinstance(inner.type, types.Array):
        return _array_of(inner)
    return inner.variable if isinstance(inner, tree.Name) else None


def _unrolled(statement: tree.Stmt, times: int = 1) -> tree.Stmt:
    """For counting only: each loop of a few iterations as that many copies of its body."""

    def visit(node: tree.Node) -> tree.Node:
        count = loops.known_count(node) if isinstance(node, tree.Loop) else None
        if isinstance(node, tree.Loop) and count and count * times <= _UNROLLED_COPIES:
            return tree.Block([_unrolled(node.body, count * times)] * count)
        return map_children(node, visit)

    return map_children(tree.Block([statement]), visit)


def recognize(target: tree.Construct, analysis: Analysis) -> FlatRegion | str:
    """The region as a flat one, or why it is not.

    A loop that is shared among teams alone, or among one team's threads, is widened to the whole
    GPU if its code could not tell.
    """
    chain = [target]
    while inner := inner_leaf(chain[-1], "teams", "distribute", "parallel", "for", "simd"):
        chain.append(inner)
    names, last = tuple(leaf.leaves[0] for leaf in chain[1:]), chain[-1]
    is_full = names == ("teams", "distribute", "parallel", "for")
    if not (is_full or names in _PARTIAL or (names == ("simd",) and is_from_loop(last))):
        return "it is not one loop nest shared among teams and threads"
    clauses = {clause.name for leaf in chain[1:] for clause in leaf.clauses}
    if reason := worksharing.needs_order(last):
        return reason
    if clauses & {"ordered", "linear"}:
        return "it has an 'ordered' or 'linear' clause"

    nest = worksharing.nest_of(last)
    summary, changed = analysis.of(nest.body), changed_variables(nest.body)
    carried = changed.intersection(v for leaf in chain[1:] for v in leaf.variables("firstprivate"))
    can_tell = Effect.OBSERVES in summary.effects or bool(carried)
    if can_tell and clauses & {"schedule", "dist_schedule"}:
        return "its code can tell who runs which iteration, so the schedule is followed exactly"
    straight = _unrolled(nest.body) if len(nest.loops) > 1 else nest.body
    accesses = (node for node in walk(straight) if isinstance(node, tree.Deref))
    elements = [node for node in accesses if _array_of(node) and types.is_scalar(node.type)]
    region = FlatRegion(chain, nest, summary, [], analysis.of(straight), elements)
    if is_full:
        reason = _team_state(chain[1], last, changed)
        return reason or replace(region, reductions=reductions.listed(chain[1]))
    if can_tell or summary.effects & (Effect.FORKS | Effect.SYNCHRONIZES):
        return "its iterations use the team, or can tell how they are run"
    if clauses & {"num_teams", "num_threads", "if"}:
        return "it says how many teams or threads to use"
    return replace(region, reductions=[r for leaf in chain for r in reductions.listed(leaf)])


def _team_state(
    teams: tree.Construct, loop: tree.Construct, changed: set[tree.Variable]
) -> str | None:
    """What a team would need to keep for its threads, if anything."""
    own = loop.variables("private", "firstprivate")
    reaching = changed.union(loop.variables("lastprivate")).difference(own)
    if reaching.intersection(teams.variables("private", "firstprivate")):
        return "its threads share a variable that is private to their team"
    outer, inner = reductions.listed(teams), reductions.listed(loop)
    if len(outer) != len(inner) or not all(any(_same(a, b) for b in inner) for a in outer):
        return "its teams and its threads do not reduce the same variables"
    return None


def _same(a: reductions.Reduction, b: reductions.Reduction) -> bool:
    same_item = same_expression(replace(a.item, text=""), replace(b.item, text=""))
    return same_item and a.reducer.operator == b.reducer.operator


class Lowered:
    """A flat region's code, from which kernels with different batches are made."""

    def __init__(
        self,
        context: Context,
        region: FlatRegion,
        league: reductions.League,
        threads: int = THREADS,
    ) -> None:
        """A batch along x is for blocks of exactly `threads`."""
        self.region, self.league, self.threads = region, league, threads
        self._spacing = threads
        self.before: list[tree.Stmt] = []
        self.loops = [loop.evaluated(self.before) for loop in region.nest.loops]
        self.counts = [temporary(self.before, "count", loop.trip_count()) for loop in self.loops]
        merged = replace(
            region.leaves[-1],
            clauses=[clause for leaf in region.leaves[1:] for clause in leaf.clauses],
        )
        self.context = replace(context, in_parallel=True)
        self.privates = Privates(self.context, merged)
        for reduction in league.reductions:
            large = not reduction.is_small
            copy = (
                league.thread_copy(reduction, context.call("__omp2ptx_thread"))
                if large
                else reduction.new_copy(self.privates.before)
            )
            self.privates.add_partial(
                reduction,
                operators.lvalue(temporary(self.privates.before, "copy", copy)) if large else copy,
            )
        self.body = self._lowered(region.nest.body)
        self.was_last = temporary(self.before, "was_last", 0)

    def _lowered(self, body: tree.Stmt) -> tree.Stmt:
        nest = replace(self.region.nest, body=body)
        inner = self.privates.context.binding(nest.variables, private=True)
        return worksharing.loop_body(inner, self.region.leaves[-1], nest)

    def statement(self, batch: tuple[int, ...], side_by_side: bool = False) -> tree.Stmt:
        """Each axis is a loop that strides over the grid, so that any launch shape is right. But
        the grid must cover a batch of PLANES, where such loops would double the registers.

        Along x a thread's iterations lie a block apart, so that each access coalesces, unless they
        are to be `side_by_side`.
        """
        self._spacing = 1 if side_by_side else self.threads
        return self._around(self._axis(self.region.dimensions - 1, batch, {}))

    def streamed(self, stream: tree.Deref) -> tree.Stmt:
        loop, body = self.loops[0], self.region.nest.body
        return self._around(streams.lower(self.context, loop, stream, body, self._lowered))

    def _around(self, iterations: tree.Stmt) -> tree.Stmt:
        privates = self.privates
        statements = [*self.before, *privates.before, privates.around(iterations)]
        if privates.kept:
            final = worksharing.final_values(privates, self.loops, self.counts)
            statements.append(tree.If(operators.lvalue(self.was_last), tree.Block(final)))
        if privates.partials:
            statements += [self.league.gather_threads(privates.partials), self.league.finish()]
        return with_context(self.context.call("__omp2ptx_block_context"), tree.Block(statements))

    def _axis(
        self, axis: int, batch: tuple[int, ...], indices: dict[int, tree.Variable]
    ) -> tree.Stmt:
        """
        first = block * threads * batch + thread;  stride = blocks * threads * batch;
        if (first < count)
            do { ... } while (count - index > stride && (index += stride));
        """
        if axis < 0:
            return self._iterations(batch, indices)
        before: list[tree.Stmt] = []
        thread, threads, block, blocks = (
            convert(self.context.call(f"__omp2ptx_{name}_{_AXES[axis]}"), types.SIZE)
            for name in ("thread", "threads", "block", "blocks")
        )
        if axis == 0 and self._spacing > 1:
            threads = convert(self.threads, types.SIZE) if batch[0] > 1 else threads
            first = binary("+", binary("*", binary("*", block, threads), batch[0]), thread)
        else:
            first = binary("*", binary("+", binary("*", block, threads), thread), batch[axis])
        count = self._count(axis, before)
        assert isinstance(count.type, types.Integer)
        whole = binary("*", binary("*", blocks, threads), batch[axis])
        first = self._aligned(first, whole) if axis == 0 and max(batch[1:]) > 1 else first
        start = temporary(before, "first", first)
        largest = tree.Constant(types.SIZE, count.type.maximum)
        stride = temporary(
            before, "stride", conditional(binary("<", whole, largest), whole, largest), count.type
        )
        index = tree.Variable("index", count.type)
        more = binary(
            "&&",
            binary(">", binary("-", count, index), stride),
            operators.update("+", index, stride),
        )
        opening: tree.Stmt = operators.declare(index, start)
        steps: list[tree.Stmt] = []
        # The mask changes nothing, but shows LLVM where vectors start.
        own = index if self._spacing > 1 else temporary(steps, "run", binary("&", index, -batch[0]))
        inner = self._axis(axis - 1, batch, indices | {axis: own})
        inner = tree.Block([*steps, inner]) if steps else inner
        loop = (
            tree.Block([opening, inner])
            if batch == PLANES
            else tree.Loop([opening], more, None, inner, test_first=False, unroll=1)
        )
        return tree.Block([*before, tree.If(binary("<", start, count), loop)])

    def _aligned(self, first: tree.Expr, threads: tree.Expr) -> tree.Expr:
        """Turns the grid round, so that each warp starts at a line of memory though the loop
        starts past a stencil's border."""
        lower, step = (
            constants.evaluate(part) for part in (self.loops[-1].lower, self.loops[-1].step)
        )
        if not isinstance(lower, int) or step != 1 or lower % _LINE == 0:
            return first
        skew = conditional(binary(">", threads, lower % _LINE), lower % _LINE, 0)
        return binary(
            "-", conditional(binary("<", first, skew), binary("+", first, threads), first), skew
        )

    def _count(self, axis: int, before: list[tree.Stmt]) -> tree.Variable:
        sharing = (
            self.counts[: len(self.counts) - axis]
            if axis == len(_AXES) - 1
            else [self.counts[-1 - axis]]
        )
        if len(sharing) == 1:
            return sharing[0]
        product: Operand = convert(1, types.SIZE)
        for count in sharing:
            product = binary("*", product, count)
        return temporary(before, "count", product)

    def _iterations(self, batch: tuple[int, ...], indices: dict[int, tree.Variable]) -> tree.Stmt:
        """A whole batch as straight code where it fits, and otherwise what is left of it."""
        logical: list[Operand] = []
        for position in range(len(self.loops)):  # from the innermost
            if position < len(_AXES):
                logical.append(indices[position])
            else:
                count = self.counts[-position]
                logical[-1:] = [binary("%", logical[-1], count), binary("/", logical[-1], count)]
        before: list[tree.Stmt] = []
        pairs = list(zip(reversed(self.loops), logical, strict=True))
        values = {
            loop.variable: operators.lvalue(
                temporary(before, loop.variable.name, loop.value_at(index))
            )
            for loop, index in pairs
        }
        if self.privates.kept:
            is_last: Operand = 1
            for index, count in zip(logical, reversed(self.counts), strict=True):
                is_last = binary("&&", is_last, binary("==", binary("+", index, 1), count))
            before.append(store(self.was_last, is_last))
        if max(batch) == 1:
            return tree.Block([*before, *self._run([values])])

        axis = batch.index(max(batch))
        loop, spacing = pairs[axis][0], self._spacing if axis == 0 else 1
        left = temporary(before, "left", binary("-", self.counts[-1 - axis], indices[axis]))
        distances = (k * spacing for k in range(batch[axis]))
        moved = (_ahead(loop, values[loop.variable], indices[axis], each) for each in distances)
        straight = self._run([values | {loop.variable: value} for value in moved])
        ahead = tree.Variable("ahead", left.type)
        single = self._run(
            [values | {loop.variable: loop.value_at(binary("+", indices[axis], ahead))}]
        )
        rest = replace(loops.counted(ahead, 0, left, single, spacing), unroll=1)
        return tree.Block(
            [
                *before,
                tree.If(binary(">", left, (batch[axis] - 1) * spacing), tree.Block(straight), rest),
            ]
        )

    def _run(self, points: list[dict[tree.Variable, tree.Expr]]) -> list[tree.Stmt]:
        """The early loads of these iterations, and then their bodies."""
        loads: list[tree.Stmt] = []
        bodies: list[tree.Stmt] = []
        for values in points:
            copies = {variable: replace(variable) for variable in self.region.early}
            stores = [store(copies[variable], load) for variable, load in self.region.early.items()]
            loads += [*map(tree.Declare, copies.values())]
            loads += [loops.iteration(values, tree.Block(stores))] * bool(stores)
            addresses = {variable: operators.address_of(copy) for variable, copy in copies.items()}
            bodies.append(loops.iteration(values, bound(addresses, self.body)))
        return loads + bodies


def _ahead(loop: loops.CanonicalLoop, value: tree.Expr, index: Operand, distance: int) -> tree.Expr:
    """The variable's value `distance` iterations on. As a sum in its own type, which cannot
    overflow, it becomes a constant offset in addresses."""
    step = constants.evaluate(loop.step)
    if isinstance(step, int) and abs(step * distance) <= types.INT.maximum:
        return convert(binary("+", value, step * distance), loop.variable.type)
    return loop.value_at(binary("+", index, distance))
