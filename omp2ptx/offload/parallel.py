"""Lowers `parallel`: its body becomes a function that the team's threads all call."""

from __future__ import annotations

from dataclasses import replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.layout import struct_of
from omp2ptx.frontend.operators import address_of, convert, temporary
from omp2ptx.frontend.traversal import escaping_variables, free_variables, written_variables
from omp2ptx.offload.context import Context, bound, store, with_context
from omp2ptx.offload.leaves import inner_leaf
from omp2ptx.offload.model import Routine
from omp2ptx.offload.privatization import Privates

BODY_TYPE = types.Function(types.VOID, (types.VOID_POINTER,))


def lower(context: Context, node: tree.Construct) -> tree.Stmt:
    """
    parallel S   becomes   captures = {...};
                           context = fork(body, &captures, threads);
                           body(&captures); join();
    """
    assert node.body
    shared = context.binding(free_variables(node), private=False)
    privates = Privates(replace(shared, in_parallel=True), node)
    privates.add_reductions()
    if privates.reads_originals:
        privates.before.append(context.do("__omp2ptx_synchronize"))
    source = node.body
    if last := inner_leaf(node, "for", "sections", "single"):  # the join is barrier enough
        source = replace(last, clauses=[*last.clauses, tree.Clause("nowait")])
    body = tree.Block(
        [
            *privates.before,
            privates.around(privates.context.lower(source)),
            *privates.combine_in_team(),
        ]
    )
    if context.in_parallel:
        arguments = [
            tree.Evaluate(value) for value in (node.value("if"), node.value("num_threads")) if value
        ]
        return tree.Block(
            [*arguments, with_context(context.call("__omp2ptx_serial_context"), body)]
        )

    function, fill, captures = _outline(context, node, body)
    handle: operators.Operand = tree.FunctionName(function.type, function)
    if (
        context.bodies is not None
    ):  # a kernel finds its own bodies by number, and so calls them directly
        context.bodies.append(function)
        handle = len(context.bodies)
    threads = convert(node.value("num_threads") or 0, types.LONG)
    if condition := node.value("if"):
        threads = operators.conditional(condition, threads, 1)
    run = tree.Block(
        [tree.Evaluate(operators.call(function, [captures], node.at)), context.do("__omp2ptx_join")]
    )
    return tree.Block(
        [*fill, with_context(context.call("__omp2ptx_fork", handle, captures, threads), run)]
    )


def _outline(
    context: Context, node: tree.Construct, body: tree.Stmt
) -> tuple[tree.Function, list[tree.Stmt], tree.Expr]:
    """The function, what fills in its captures, and their address."""
    changing = context.escaping | escaping_variables(body) | set(written_variables(body))
    by_value = {
        variable: types.is_scalar(variable.type)
        and context.owns(variable)
        and variable not in changing
        for variable in free_variables(body)
        if variable is not tree.CONTEXT
        and (variable in context.is_private or variable.storage is tree.Storage.AUTOMATIC)
    }
    members = [
        (
            f"m{index}",
            types.unqualified(variable.type)
            if copied and not isinstance(variable.type, types.Pointer)
            else types.VOID_POINTER,
        )
        for index, (variable, copied) in enumerate(by_value.items())
    ]
    captures = tree.Variable("captures", struct_of("captures", members))
    parameter = tree.Variable("captures", types.VOID_POINTER)
    received = operators.deref(convert(parameter, types.Pointer(captures.type)))
    fill: list[tree.Stmt] = [tree.Declare(captures)]
    unpack: list[tree.Stmt] = []
    bindings = {}
    for (name, _), (variable, copied) in zip(members, by_value.items(), strict=True):
        fill.append(
            store(operators.member(captures, name), variable if copied else address_of(variable))
        )
        local = temporary(unpack, variable.name, operators.member(received, name))
        bindings[variable] = address_of(local) if copied else operators.lvalue(local)

    function = tree.Function(f"{context.name}_parallel", BODY_TYPE, node.at)
    whole = tree.Block([context.do("__omp2ptx_converge"), *unpack, bound(bindings, body)])
    routine = Routine(context.name, context.description, node.at, [parameter], whole)
    routine.attributes = frozenset({"noinline"})  # one copy, in which a warp's threads can meet
    context.code.outlined[function] = routine
    return function, fill, address_of(captures)
