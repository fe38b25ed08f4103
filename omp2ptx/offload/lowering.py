"""Replaces each OpenMP construct in device code by plain C and calls into the device library."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import atomics, constants, operators, tree
from omp2ptx.frontend.operators import address_of, binary
from omp2ptx.frontend.traversal import free_variables, map_children
from omp2ptx.offload import advice, atomic_forms, items, parallel, worksharing
from omp2ptx.offload.context import Context, with_context
from omp2ptx.offload.leaves import PRIVATIZING
from omp2ptx.offload.privatization import Privates, locked


def lower(context: Context, statement: tree.Stmt) -> tree.Stmt:
    def visit(node: tree.Node) -> tree.Node:
        if not isinstance(node, tree.Construct):
            return map_children(node, visit)
        if node.leaves[0] not in _RULES:
            raise CompileError(f"'{node.leaves[0]}' is not supported here in device code", node.at)
        return tree.Block([_RULES[node.leaves[0]](context, node)], at=node.at)

    result = visit(statement)
    assert isinstance(result, tree.Stmt)
    return result


def _body(context: Context, node: tree.Construct) -> tree.Stmt:
    return lower(context, node.body) if node.body else tree.Block([])


def _is_thread(context: Context, number: operators.Operand) -> tree.Expr:
    return binary("==", context.call("omp_get_thread_num"), number)


def _masked(context: Context, node: tree.Construct) -> tree.Stmt:
    return tree.If(_is_thread(context, node.value("filter") or 0), _body(context, node))


def _single(context: Context, node: tree.Construct) -> tree.Stmt:
    privates = Privates(context, node)
    alone = tree.Block([*privates.before, privates.around(_body(privates.context, node))])
    shared = [
        context.do(
            "__omp2ptx_broadcast_bytes", address_of(variable), operators.size_of(variable.type)
        )
        for variable in node.variables("copyprivate")
    ]
    return tree.Block(
        [tree.If(_is_thread(context, 0), alone), *shared, *context.closing_barrier(node)]
    )


def _sections(context: Context, node: tree.Construct) -> tree.Stmt:
    sections: list[list[tree.Stmt]] = [[]]
    for item in (
        node.body.items if isinstance(node.body, tree.Block) else [node.body or tree.Block([])]
    ):
        if not (isinstance(item, tree.Construct) and item.leaves == ("section",)):
            sections[-1].append(item)
        elif sections[-1]:
            sections.append([])
    in_order = any("conditional" in clause.modifiers for clause in node.clauses)
    privates = Privates(context, node, in_order)
    privates.add_reductions()
    if privates.reads_originals:
        privates.before.append(context.do("__omp2ptx_synchronize"))
    threads = 1 if in_order else context.call("omp_get_num_threads")
    takers = [_is_thread(context, binary("%", index, threads)) for index in range(len(sections))]
    run = [
        tree.If(taker, lower(privates.context, tree.Block(body)))
        for taker, body in zip(takers, sections, strict=True)
    ]
    finish = tree.If(takers[-1], tree.Block(privates.copy_out()))
    ending = privates.combine_in_team() or context.closing_barrier(node)
    return tree.Block([*privates.before, privates.around(tree.Block([*run])), finish, *ending])


def _scope(context: Context, node: tree.Construct) -> tree.Stmt:
    privates = Privates(context, node)
    privates.add_reductions()
    ending = privates.combine_in_team() or context.closing_barrier(node)
    return tree.Block([*privates.before, privates.around(_body(privates.context, node)), *ending])


def _critical(context: Context, node: tree.Construct) -> tree.Stmt:
    return locked(
        context, address_of(context.code.critical_lock(node.label or "")), _body(context, node)
    )


def _as_task(
    context: Context, node: tree.Construct, run: Callable[[Context, tree.Construct], tree.Stmt]
) -> tree.Stmt:
    """A task runs at once, on the thread that meets it; so its dependences are met already."""
    assert node.body
    listed = items.named_variables(node, *PRIVATIZING, "shared")
    if node.clause("default") is None:
        own = [v for v in free_variables(node.body) if v not in listed and context.owns(v)]
        node = replace(node, clauses=[*node.clauses, items.clause_of("firstprivate", own)])
    final = operators.binary("!=", node.value("final") or 0, 0)
    arguments = [
        tree.Evaluate(value) for value in (node.value("if"), node.value("priority")) if value
    ]
    return tree.Block(
        [
            *arguments,
            with_context(context.call("__omp2ptx_task_context", final), run(context, node)),
        ]
    )


def _task(context: Context, node: tree.Construct) -> tree.Stmt:
    privates = Privates(context, node)
    privates.add_reductions("in_reduction")
    return tree.Block(
        [*privates.before, privates.around(_body(privates.context, node)), privates.combine_alone()]
    )


def _dispatch(context: Context, node: tree.Construct) -> tree.Stmt:
    for clause in node.clauses:
        if clause.name in ("novariants", "nocontext") and constants.evaluate(clause.values[0]) != 0:
            raise CompileError(f"'{clause.name}' is not supported in device code", clause.at)
    return _body(context, node)


def _error(context: Context, node: tree.Construct) -> tree.Stmt:
    """One that acts at compile time has been reported with the host code."""
    if node.keyword("at") != "execution":
        return tree.Block([])
    message = node.value("message") or context.text(advice.ERROR_REACHED)
    if node.keyword("severity") == "warning":
        return context.do(
            "printf", context.text("%s:%d: warning: %s\n"), *context.place(node), message
        )
    return context.do("__omp2ptx_stop", message, *context.place(node))


def _flush(context: Context, node: tree.Construct) -> tree.Stmt:
    return tree.Evaluate(atomics.fence(node.clauses[0].name if node.clauses else "seq_cst"))


_RULES: dict[str, Callable[[Context, tree.Construct], tree.Stmt]] = {
    "distribute": worksharing.distribute,
    "for": worksharing.shared_loop,
    "simd": worksharing.in_order,
    "parallel": parallel.lower,
    "atomic": atomic_forms.lower,
    "sections": _sections,
    "single": _single,
    "master": _masked,
    "masked": _masked,
    "scope": _scope,
    "critical": _critical,
    "barrier": Context.barrier,
    "flush": _flush,
    "task": lambda context, node: _as_task(context, node, _task),
    "taskloop": lambda context, node: _as_task(context, node, worksharing.in_order),
    "dispatch": _dispatch,
    "error": _error,
    # Tasks have finished when they are created, an ordered loop runs in order, and cancellation
    # is not enabled; so these have nothing to add to their statements.
    **dict.fromkeys(("taskwait", "taskyield", "taskgroup", "ordered", "assume", "nothing"), _body),
    **dict.fromkeys(("cancel", "cancellation point", "declare target"), _body),
}
