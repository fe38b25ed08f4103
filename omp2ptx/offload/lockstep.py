"""Lowers a region of rows. Every thread of a row's group runs its control flow:

    sum = 0;                          sum = 0;
    parallel for reduction(+: sum)    for (j = lane; j < n; j += lanes) part += a[j];
        for (j ...) sum += a[j];      sum += the parts of all lanes;
    y[i] = sum;                       if (lane == 0) y[i] = sum;

Code that only reads what never changes runs in every thread. The first thread runs the rest, and
hands on the variables that this sets; so no race in the program can part the threads.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby, takewhile

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, address_of, binary, conditional, convert, temporary
from omp2ptx.frontend.traversal import walk
from omp2ptx.offload import early_loads, footprints, loops, reductions, worksharing
from omp2ptx.offload.context import Context, store, with_context
from omp2ptx.offload.effects import Effect
from omp2ptx.offload.footprints import Place
from omp2ptx.offload.leaves import PRIVATIZING
from omp2ptx.offload.privatization import Privates
from omp2ptx.offload.rows import RowRegion, SharedLoop, involves_all, sequence

THREADS = 256
_WARP = 32
_ALL = 1 << 30
_LIGHT_UNROLL, _UNROLL = 8, 4
_UNROLLABLE_NODES, _LIGHT_NODES = 400, 1000
_MAX_THREADS = 1024


def shares(region: RowRegion, knows_length: bool) -> tuple[int, int, int]:
    """How many inner iterations a thread should have, and how many rows a warp may hold."""
    may_be_short = knows_length or _has_ragged_rows(region)
    return (_UNROLL, _WARP // 2 if region.is_straight and may_be_short else 1, 1)


def split_shares(coalesces: bool) -> tuple[int, int, int]:
    """Likewise, where one thread could run a row. Unless memory gains, so it does if it can."""
    return (_UNROLL if coalesces else _ALL, _WARP, 1)


def _has_ragged_rows(region: RowRegion) -> bool:
    """Whether the data gives each row its length, as in a sparse matrix. Such rows are short."""
    read: set[tree.Variable] = set()
    for node in walk(region.nest.body):
        if isinstance(node, tree.Declare) and node.initializer and _is_data(node.initializer, read):
            read.add(node.variable)
    counts = (loop.trip_count() for each in region.shared_loops for loop in each.nest.loops)
    return any(_is_data(count, read) for count in counts)


def _is_data(value: tree.Node, read: set[tree.Variable]) -> bool:
    return any(
        (isinstance(node, tree.Deref) and isinstance(node.pointer, tree.Offset))
        or (isinstance(node, tree.Name) and node.variable in read)
        for node in walk(value)
    )


class Lowered:
    """`statement` is the kernel's code, and `team_variables` belong in shared memory."""

    def __init__(
        self, context: Context, region: RowRegion, league: reductions.League, is_unaliased: bool
    ) -> None:
        self.region, self.league, self.is_unaliased = region, league, is_unaliased
        self.privates = privates = Privates(replace(context, in_parallel=True), region.privatizing)
        for reduction in league.reductions:
            privates.add_partial(reduction, reduction.new_copy(privates.before))
        self.context = privates.context.binding(region.nest.variables, private=True)
        self.team_variables = [privates.copies.get(v, v) for v in region.team_variables]
        whole = region.footprint(region.nest.body)
        self.stored = whole.writes
        self._unchanging = footprints.unchanging(whole, is_unaliased)
        self._mentions = _mentions([region.nest.body])
        self._declared = set(footprints.declared_in(region.nest.body))
        self._is_ragged = _has_ragged_rows(region)
        self._active = tree.Variable("active", types.INT)

        before: list[tree.Stmt] = []
        space = worksharing.Space(region.nest, before)
        statements = [*before, *privates.before, privates.around(self._rows(space))]
        if privates.partials:
            surplus = tree.Block([r.initialize(copy) for r, copy in privates.partials.items()])
            ending = tree.Block([league.gather_threads(privates.partials), league.finish()])
            statements += [
                tree.If(self._lane(), surplus),
                with_context(context.call("__omp2ptx_block_context"), ending),
            ]
        self.statement: tree.Stmt = tree.Block(statements)

    @property
    def launch_bounds(self) -> tuple[int | None, int | None]:
        """The most threads, and the blocks to leave room for. Left alone, ptxas saves registers by
        waiting for each load of an unrolled loop in turn."""
        is_light = all(self._factor(loop.nest.body) for loop in self.region.shared_loops)
        size = self.context.code.analysis.of(self.region.nest.body).size
        return (_MAX_THREADS, 1) if is_light and size <= _LIGHT_NODES else (None, None)

    def _lane(self) -> tree.Expr:
        return self.context.call("__omp2ptx_thread_x")

    def _rows(self, space: worksharing.Space) -> tree.Stmt:
        """A group past the last row goes through the motions, as its warp's shuffles need it."""
        call, first = self.context.call, tree.Variable("first", types.SIZE)
        height = convert(call("__omp2ptx_threads_y"), types.SIZE)
        body: list[tree.Stmt] = []
        own = temporary(body, "own", binary("+", first, call("__omp2ptx_thread_y")))
        body.append(operators.declare(self._active, binary("<", own, space.total)))
        row = temporary(body, "row", conditional(self._active, own, first))
        steps = sequence(self.region.nest.body)
        opening = list(takewhile(self._is_harmless, steps))
        rest = self._follow(tree.Block(steps[len(opening) :]))
        whole = tree.Block([*map(self.context.lower, opening), rest])
        body.append(loops.iteration(space.values_at(row), whole))
        start, stride = (binary("*", call(f"__omp2ptx_{n}_x"), height) for n in ("block", "blocks"))
        return replace(loops.counted(first, start, space.total, body, stride), unroll=1)

    def _if_active(self, statements: Iterable[tree.Stmt], alone: bool = False) -> tree.Stmt:
        test = operators.lvalue(self._active)
        test = binary("&&", test, binary("==", self._lane(), 0)) if alone else test
        return tree.If(test, tree.Block(list(statements)))

    # ---- Sequential code ----

    def _is_uniform(self, node: tree.Node) -> bool:
        footprint = self.region.footprint(node)
        return not footprint.writes and footprint.reads <= self._unchanging

    def _is_harmless(self, step: tree.Stmt) -> bool:
        """Whether a group past the last row may run it for another group's row."""
        lasting = self.region.footprints.of(step).without(self._declared).writes
        return not involves_all(step) and self._is_uniform(step) and not lasting

    def _follow(self, statement: tree.Stmt) -> tree.Stmt:
        def kind(step: tree.Stmt) -> str:
            return "all" if involves_all(step) else "each" if self._is_uniform(step) else "one"

        result: list[tree.Stmt] = []
        for who, group in groupby(sequence(statement), kind):
            steps = list(group)
            if who == "all":
                result += map(self._control, steps)
            elif who == "each":
                result.append(self._if_active(map(self.context.lower, steps)))
            else:
                result += self._alone(steps)
        return tree.Block(result)

    def _alone(self, steps: list[tree.Stmt]) -> list[tree.Stmt]:
        written, here = self.region.footprints.of(*steps).writes, _mentions(steps)
        wanted = [
            variable
            for variable in here
            if Place(variable) in written
            and variable in self.region.copied
            and (variable not in self._declared or self._mentions[variable] > here[variable])
        ]
        alone = self._if_active(map(self.context.lower, steps), alone=True)
        return [alone, *map(self._hand_on, wanted)]

    def _hand_on(self, variable: tree.Variable) -> tree.Stmt:
        size = operators.size_of(variable.type)
        return self.context.do("__omp2ptx_row_broadcast", address_of(variable), size)

    def _test(self, condition: tree.Expr) -> tree.Expr:
        if self._is_uniform(condition):
            return condition
        holds, before = tree.Variable("holds", types.INT), list[tree.Stmt]()
        before += [operators.declare(holds, 0)]
        before += self._alone([store(holds, binary("&&", condition, 1))])
        return tree.Sequence(types.INT, [*before, self._hand_on(holds)], operators.lvalue(holds))

    def _control(self, node: tree.Stmt) -> tree.Stmt:
        """Only a shared loop is met by a warp that holds several rows."""
        match node:
            case SharedLoop():
                return self._shared(node)
            case tree.If():
                otherwise = self._follow(node.otherwise) if node.otherwise else None
                node = tree.If(self._test(node.condition), self._follow(node.then), otherwise)
            case tree.Loop():
                init = self._follow(tree.Block(node.init))
                step = self._follow(tree.Block([tree.Evaluate(node.step)] if node.step else []))
                node = replace(
                    node,
                    init=[init],
                    condition=self._test(node.condition) if node.condition else None,
                    step=tree.Sequence(types.VOID, [step], None),
                    body=self._follow(node.body),
                    unroll=1,
                )
        return self._if_active([node])

    # ---- Shared loops ----

    def _shared(self, node: SharedLoop) -> tree.Stmt:
        privates = Privates(self.context, node.construct)
        starts = list(privates.before)
        privates.before.clear()
        privates.add_reductions()
        is_apart = self._is_uniform(node)
        barrier = [] if is_apart else [self.context.do("__omp2ptx_row_barrier")]
        nest, early = node.nest, early_loads.EarlyLoads()
        if is_apart:  # what is the same in every iteration
            moving = [*nest.variables, *node.construct.variables(*PRIVATIZING)]
            nest, early = early_loads.taken_out(nest, self.region.footprints, moving)
        loop = self._deal(privates, nest, early, is_apart)
        result = [*barrier, *privates.before, self._if_active([*starts, loop]), *barrier]
        for reduction, copy in privates.partials.items():
            is_own = reduction.is_whole and reduction.variable in self.region.copied
            result.append(reductions.across_row(self.context, reduction, copy))
            combined = reduction.combine(reduction.original(), copy)
            result.append(self._if_active([combined], alone=not is_own))
        return tree.Block(result)

    def _deal(
        self, privates: Privates, nest: loops.Nest, early: early_loads.EarlyLoads, is_apart: bool
    ) -> tree.Stmt:
        """for (turn = 0; turn < turns; turn++) iteration(lane + turn * lanes)"""
        before: list[tree.Stmt] = []
        space, lane = worksharing.Space(nest, before), self._lane()
        type_ = nest.loops[0].counter_type if len(nest.loops) == 1 else types.SIZE
        total = convert(space.total, type_)
        after_first = binary("-", binary("-", total, lane), 1)
        more = binary(">>", after_first, self.context.call("__omp2ptx_row_shift"))
        turns = temporary(
            before, "turns", conditional(binary(">", total, lane), binary("+", more, 1), 0)
        )
        if early:
            loads = [store(variable, load) for variable, load in early.items()]
            before += [
                *map(tree.Declare, early),
                tree.If(operators.lvalue(turns), tree.Block(loads)),
            ]
        body = privates.context.binding(nest.variables, private=True).lower(nest.body)
        turn, factor = tree.Variable("turn", type_), self._factor(nest.body)

        def index(which: Operand) -> tree.Expr:
            return binary("+", binary("*", which, self.context.call("__omp2ptx_threads_x")), lane)

        def run(logical: tree.Expr) -> tree.Stmt:
            return loops.iteration(space.values_at(logical), body)

        if not (factor and is_apart and self._is_ragged):
            loop = replace(loops.counted(turn, 0, turns, [run(index(turn))]), unroll=factor)
            return tree.Block([*before, privates.around(loop)])
        # A short row is over after a batch or two, so leftover turns must not wait for each other.
        batch = [run(index(turn))]
        for ahead in (binary("+", turn, distance) for distance in range(1, _UNROLL)):
            is_due = binary("<", ahead, turns)
            step = run(conditional(is_due, index(ahead), binary("-", total, 1)))
            batch.append(_undone_unless(is_due, step, privates.partials))
        loop = replace(loops.counted(turn, 0, turns, batch, _UNROLL), unroll=1)
        return tree.Block([*before, privates.around(loop)])

    def _factor(self, body: tree.Stmt) -> int | None:
        """How many iterations' loads should be in flight together."""
        summary = self.context.code.analysis.of(body)
        if summary.size > _UNROLLABLE_NODES or any(isinstance(n, tree.Loop) for n in walk(body)):
            return None
        if footprints.OUTSIDE in self.region.footprints.of(body).writes:
            return None
        return _UNROLL if Effect.HEAVY in summary.effects else _LIGHT_UNROLL


def _undone_unless(
    counts: tree.Expr, step: tree.Stmt, partials: dict[reductions.Reduction, tree.Expr]
) -> tree.Stmt:
    """For a step whose only effect is on the partial results."""
    before: list[tree.Stmt] = []
    saved = {reduction: reduction.new_copy(before) for reduction in partials}
    before += [reduction.copy(saved[reduction], copy) for reduction, copy in partials.items()]
    undo = [reduction.copy(copy, saved[reduction]) for reduction, copy in partials.items()]
    return tree.Block([*before, step, tree.If(operators.unary("!", counts), tree.Block(undo))])


def _mentions(nodes: list[tree.Stmt]) -> Counter[tree.Variable]:
    """The length of a variable-length array is mentioned by the types that have it."""
    found: Counter[tree.Variable] = Counter()
    for inner in walk(tree.Block(nodes)):
        if isinstance(inner, tree.Name | tree.Declare):
            found[inner.variable] += 1
        if isinstance(inner, tree.Expr):
            found.update(types.bounds_of(inner.type))
    return found
