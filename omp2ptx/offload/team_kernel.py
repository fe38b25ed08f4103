"""The general kernel: each team's thread 0 runs the region, and wakes the rest for `parallel`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import binary, convert, temporary
from omp2ptx.frontend.traversal import escaping_variables, walk
from omp2ptx.offload import parallel, reductions
from omp2ptx.offload.context import Context, with_context
from omp2ptx.offload.effects import Effect
from omp2ptx.offload.leaves import inner_leaf
from omp2ptx.offload.privatization import Privates

_SHARED_BYTES = 24 * 1024  # for a team's locals; what does not fit goes to the heap


@dataclass
class Lowered:
    main: tree.Stmt  # what thread 0 runs
    ending: tree.Stmt  # what all threads run after that
    bodies: list[tree.Function]


def lower(context: Context, target: tree.Construct, league: reductions.League) -> Lowered:
    bodies: list[tree.Function] = []
    context = replace(context, bodies=bodies)
    teams = inner_leaf(target, "teams")
    if not teams:
        assert target.body
        return Lowered(context.lower(target.body), tree.Block([]), bodies)
    assert teams.body
    privates = Privates(context, teams)
    for reduction in league.reductions:
        privates.add_partial(
            reduction,
            reduction.new_copy(privates.before) if reduction.is_small else league.record(reduction),
        )
    body = privates.around(privates.context.lower(teams.body))
    publish = [
        r.copy(league.record(r), copy) for r, copy in privates.partials.items() if r.is_small
    ]
    ending = (
        with_context(context.call("__omp2ptx_block_context"), league.finish())
        if league.reductions
        else tree.Block([])
    )
    return Lowered(tree.Block([*privates.before, body, *publish]), ending, bodies)


def assemble(
    context: Context, lowered: Lowered, effects: Effect, bind: Callable[[tree.Stmt], tree.Stmt]
) -> tuple[tree.Stmt, list[tree.Variable]]:
    """The kernel's body, and the locals of thread 0 that other threads may reach."""
    main, ending = bind(lowered.main), bind(lowered.ending)
    is_main = binary("==", context.call("__omp2ptx_thread"), 0)
    if not (lowered.bodies or Effect.CALLEE_FORKS in effects):
        return tree.Block(
            [tree.If(is_main, with_context(convert(0, types.UNSIGNED), main)), ending]
        ), []
    running = with_context(
        context.call("__omp2ptx_start_team"), tree.Block([main, context.do("__omp2ptx_end_team")])
    )
    workers = _workers(context, lowered.bodies, Effect.CALLEE_FORKS in effects)
    return tree.Block([tree.If(is_main, running, workers), ending]), exposed_locals(main)


def exposed_locals(
    body: tree.Stmt, parameters: list[tree.Variable] | None = None
) -> list[tree.Variable]:
    escaping = escaping_variables(body)
    declared = [node.variable for node in walk(body) if isinstance(node, tree.Declare)]
    candidates = dict.fromkeys([*(parameters or []), *declared])
    return [v for v in candidates if v in escaping and v.storage is tree.Storage.AUTOMATIC]


def in_shared_memory(exposed: list[tree.Variable]) -> frozenset[tree.Variable]:
    chosen, used = [], 0
    for variable in sorted(
        (v for v in exposed if v.type.size is not None), key=lambda v: v.type.size or 0
    ):
        used += (variable.type.size or 0) + variable.alignment
        if used <= _SHARED_BYTES:
            chosen.append(variable)
    return frozenset(chosen)


def _workers(context: Context, bodies: list[tree.Function], any_function: bool) -> tree.Stmt:
    """while ((body = await_work())) { if (has_work()) body(captures); join(); }"""
    body = tree.Variable("body", types.Pointer(parallel.BODY_TYPE))
    before: list[tree.Stmt] = []
    captures = temporary(before, "captures", context.call("__omp2ptx_work_captures"))
    run: tree.Stmt = (
        tree.Evaluate(operators.call(operators.lvalue(body), [captures]))
        if any_function
        else tree.Block([])
    )
    for number, function in enumerate(bodies, 1):
        run = tree.If(
            binary("==", body, number), tree.Evaluate(operators.call(function, [captures])), run
        )
    work = tree.Block(
        [*before, tree.If(context.call("__omp2ptx_has_work"), run), context.do("__omp2ptx_join")]
    )
    waiting = operators.assign(body, context.call("__omp2ptx_await_work"))
    return tree.Loop(
        [tree.Declare(body)],
        waiting,
        None,
        with_context(context.call("__omp2ptx_work_context"), work),
    )
