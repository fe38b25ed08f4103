"""Lowers the loop constructs of the general path: `distribute`, `for`, and loops run in order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, conditional, convert, temporary
from omp2ptx.frontend.traversal import only_statement
from omp2ptx.offload import loops, reductions
from omp2ptx.offload.context import Chunk, Context, bound, store, with_context
from omp2ptx.offload.leaves import inner_leaf, is_from_loop
from omp2ptx.offload.privatization import Privates


def needs_order(construct: tree.Construct) -> str | None:
    """Why one thread must run the whole loop, if it must."""
    if any("inscan" in clause.modifiers for clause in construct.clauses):
        return "it is a scan"
    if any("conditional" in clause.modifiers for clause in construct.clauses):
        return "it has a conditional lastprivate"
    if construct.variables("lastprivate", "linear") and not nest_of(construct).is_whole:
        return "it has a lastprivate and is not a rectangular, perfect nest"
    return None


def nest_of(construct: tree.Construct) -> loops.Nest:
    return loops.nest(construct.body, loops.collapse_depth(construct), construct)


def loop_body(context: Context, construct: tree.Construct, nest: loops.Nest) -> tree.Stmt:
    """To a function that it calls, an iteration of a `loop` is a team of one."""
    body = context.lower(nest.body)
    if is_from_loop(construct) and construct.leaves == ("for",):
        return with_context(context.call("__omp2ptx_serial_context"), body)
    return body


def distribute(context: Context, node: tree.Construct) -> tree.Stmt:
    team, teams = context.call("__omp2ptx_block"), context.call("__omp2ptx_blocks")
    parallel = inner_leaf(node, "parallel")
    inner = (inner_leaf(parallel, "for") if parallel else None) or node
    if needs_order(inner):
        whole = (
            replace(context, chunk=None).lower(parallel) if parallel else in_order(context, node)
        )
        return tree.If(binary("==", team, 0), whole)
    before: list[tree.Stmt] = []
    space = Space(nest_of(inner), before)
    schedule = node.clause("dist_schedule")
    chunk = (
        schedule.values[0] if schedule and schedule.values else None if schedule or parallel else 1
    )
    if not parallel:
        privates = Privates(context, node)
        privates.add_reductions()
        shared = _share(
            privates, space, lambda run: _deal(context, 0, space.total, chunk, team, teams, run)
        )
        return tree.Block([*before, shared, privates.combine_alone()])

    def run(first: Operand, end: Operand) -> tree.Stmt:
        limits: list[tree.Stmt] = []
        given = Chunk(
            temporary(limits, "first", first, types.SIZE), temporary(limits, "end", end, types.SIZE)
        )
        return tree.Block([*limits, replace(context, chunk=given).lower(parallel)])

    return tree.Block([*before, _deal(context, 0, space.total, chunk, team, teams, run)])


def shared_loop(context: Context, node: tree.Construct) -> tree.Stmt:
    thread, threads = context.call("omp_get_thread_num"), context.call("omp_get_num_threads")
    given, context = context.chunk, replace(context, chunk=None)
    if needs_order(node):
        alone = tree.If(binary("==", thread, 0), in_order(context, node))
        return tree.Block(
            [context.do("__omp2ptx_synchronize"), alone, *context.closing_barrier(node)]
        )
    before: list[tree.Stmt] = []
    space = Space(nest_of(node), before)
    first, end = (given.first, given.end) if given else (0, space.total)
    schedule = node.clause("schedule")
    kind = schedule.keyword if schedule else None
    # Unless told otherwise, neighbouring threads take neighbouring iterations: loads coalesce.
    chunk = schedule.values[0] if schedule and schedule.values else None if kind == "static" else 1
    ordered = node.clause("ordered") is not None

    def deal(run: Callable[[Operand, Operand], tree.Stmt]) -> tree.Stmt:
        if ordered or kind == "guided":
            return _deal_in_turn(context, first, end, chunk, kind == "guided", ordered, run)
        return _deal(context, first, end, chunk, thread, threads, run)

    privates = Privates(context, node)
    privates.add_reductions()
    if privates.reads_originals:
        privates.before.append(context.do("__omp2ptx_synchronize"))
    shared = _share(privates, space, deal)
    return tree.Block(
        [*before, shared, *(privates.combine_in_team() or context.closing_barrier(node))]
    )


def in_order(context: Context, node: tree.Construct) -> tree.Stmt:
    """One thread runs the loop as written, on its private copies."""
    assert node.body
    privates = Privates(context, node, in_order=True)
    is_scan = any("inscan" in clause.modifiers for clause in node.clauses)
    if not is_scan:
        privates.add_reductions()
    privates.add_reductions("in_reduction")
    if node.variables("linear"):
        before: list[tree.Stmt] = []
        space = Space(nest_of(node), before)
        shared = _share(privates, space, lambda run: run(0, space.total))
        return tree.Block([*before, shared, privates.combine_alone()])
    whole = _scan_in_order(node.body, reductions.listed(node)) if is_scan else node.body
    body = privates.context.lower(whole)
    return tree.Block(
        [*privates.before, privates.around(body), *privates.copy_out(), privates.combine_alone()]
    )


class Space:
    """A nest's iterations, numbered in one sequence."""

    def __init__(self, nest: loops.Nest, before: list[tree.Stmt]) -> None:
        self.nest = nest
        self.loops = [loop.evaluated(before) for loop in nest.loops]
        self.counts = [
            temporary(before, "count", loop.trip_count(), types.SIZE) for loop in self.loops
        ]
        total: Operand = 1
        for count in self.counts:
            total = binary("*", total, count)
        self.total = temporary(before, "total", total, types.SIZE)

    def values_at(self, index: Operand) -> dict[tree.Variable, tree.Expr]:
        values = {}
        for loop, count in reversed(list(zip(self.loops, self.counts, strict=True))):
            values[loop.variable] = loop.value_at(
                index if loop is self.loops[0] else binary("%", index, count)
            )
            index = binary("/", index, count)
        return values


def final_values(
    privates: Privates, nest: list[loops.CanonicalLoop], counts: list[tree.Variable]
) -> list[tree.Stmt]:
    """What the thread that ran the last iteration leaves in the original variables."""
    ends = zip(nest, counts, strict=True)
    return privates.copy_out() + [
        store(loop.variable, loop.value_at(n)) for loop, n in ends if loop.variable in privates.kept
    ]


def _share(
    privates: Privates,
    space: Space,
    deal: Callable[[Callable[[Operand, Operand], tree.Stmt]], tree.Stmt],
) -> tree.Stmt:
    before = privates.before
    was_last = temporary(before, "was_last", 0)
    index = tree.Variable("iteration", types.SIZE)
    prepare = (
        [store(was_last, binary("==", binary("+", index, 1), space.total))] if privates.kept else []
    )
    for clause in privates.construct.clauses:
        for item in clause.items if clause.name == "linear" else ():
            assert item.variable
            start = temporary(before, "start", privates.copies[item.variable])
            step = temporary(before, "step", clause.values[0] if clause.values else 1, types.LONG)
            moved = binary("+", start, binary("*", convert(index, types.LONG), step))
            prepare += [] if item.variable in space.nest.variables else [store(item.base, moved)]
    inner = privates.context.binding(space.nest.variables, private=True)
    body = loops.iteration(space.values_at(index), loop_body(inner, privates.construct, space.nest))
    dealt = deal(lambda first, end: loops.counted(index, first, end, [*prepare, body]))
    finish = tree.If(
        operators.lvalue(was_last), tree.Block(final_values(privates, space.loops, space.counts))
    )
    return tree.Block([*before, privates.around(dealt), *([finish] if privates.kept else [])])


def _chunk_size(
    context: Context, first: Operand, end: Operand, chunk: Operand | None, takers: Operand
) -> tree.Expr:
    count = binary("-", end, first)
    if chunk is None:
        return context.call("__omp2ptx_even_chunk", count, takers)
    if constants.evaluate(operators.lvalue(chunk)) == 1:
        return convert(1, types.SIZE)
    return context.call("__omp2ptx_bounded_chunk", count, chunk)


def _deal(
    context: Context,
    first: Operand,
    end: Operand,
    chunk: Operand | None,
    me: Operand,
    takers: Operand,
    run: Callable[[Operand, Operand], tree.Stmt],
) -> tree.Stmt:
    """Deals chunks round-robin. Without a size, each taker gets one."""
    before: list[tree.Stmt] = []
    size = temporary(before, "chunk", _chunk_size(context, first, end, chunk, takers))
    start = tree.Variable("start", types.SIZE)
    body: list[tree.Stmt] = []
    stop = temporary(
        body,
        "stop",
        binary("+", start, 1)
        if chunk == 1
        else context.call("__omp2ptx_chunk_end", start, size, end),
    )
    mine = binary("+", first, binary("*", me, size))
    return tree.Block(
        [
            *before,
            loops.counted(start, mine, end, [*body, run(start, stop)], binary("*", takers, size)),
        ]
    )


def _deal_in_turn(
    context: Context,
    first: Operand,
    end: Operand,
    chunk: Operand | None,
    guided: bool,
    ordered: bool,
    run: Callable[[Operand, Operand], tree.Stmt],
) -> tree.Stmt:
    """Every thread steps through all the chunks, and runs its own. An ordered loop's chunks run one
    after another, which satisfies whatever `ordered` constructs are in it."""
    before: list[tree.Stmt] = []
    threads = context.call("omp_get_num_threads")
    least = temporary(before, "chunk", _chunk_size(context, first, end, chunk, threads))
    turn, size = temporary(before, "turn", 0), temporary(before, "size", least)
    start = tree.Variable("start", types.SIZE)
    body = [
        store(size, context.call("__omp2ptx_guided_chunk", binary("-", end, start), threads, least))
    ] * guided
    stop = temporary(body, "stop", context.call("__omp2ptx_chunk_end", start, size, end))
    body.append(tree.If(binary("==", turn, context.call("omp_get_thread_num")), run(start, stop)))
    body.append(
        store(
            turn, conditional(binary("<", binary("+", turn, 1), threads), binary("+", turn, 1), 0)
        )
    )
    body += [context.do("__omp2ptx_synchronize")] * ordered
    return tree.Block([*before, loops.counted(start, first, end, body, size)])


def _scan_in_order(node: tree.Stmt, scanned: list[reductions.Reduction]) -> tree.Stmt:
    """The input phase runs on fresh copies, which are then folded into the originals."""
    inner = only_statement(node)
    if isinstance(inner, tree.Loop):
        return replace(inner, body=_scan_in_order(inner.body, scanned))
    items = inner.items if isinstance(inner, tree.Block) else []
    marks = [
        (i, item)
        for i, item in enumerate(items)
        if isinstance(item, tree.Construct) and item.leaves == ("scan",)
    ]
    if len(marks) != 1:
        raise CompileError(
            "a loop with an 'inscan' reduction needs one 'scan' directive in its body", node.at
        )
    place, mark = marks[0]
    phases: list[tree.Stmt] = [tree.Block(items[:place]), tree.Block(items[place + 1 :])]
    steps, feeding = list[tree.Stmt](), int(bool(mark.clause("exclusive")))
    copies = {reduction: reduction.new_copy(steps) for reduction in scanned}
    steps += [reduction.initialize(copy) for reduction, copy in copies.items()]
    stand_ins = {each.variable: each.stand_in(copy, steps) for each, copy in copies.items()}
    folds = [reduction.combine(reduction.original(), copy) for reduction, copy in copies.items()]
    phases[feeding] = tree.Block([*steps, bound(stand_ins, phases[feeding]), *folds])
    return tree.Block(phases)
