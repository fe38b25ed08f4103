"""The bounds of reduced sections, where the host must know them as well as the device.

The host sizes a launch's scratch memory, so a kernel must use the very lengths that the host did.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.printer import Printer
from omp2ptx.frontend.traversal import free_variables, walk
from omp2ptx.offload.context import Context
from omp2ptx.offload.reductions import Reduction


def read_by_host(target: tree.Construct) -> tree.Construct:
    """A reduction on `target` itself also maps its section, so the host reads what its bounds
    follow or call, as it does for any map."""

    def fixed(bound: tree.Expr) -> tree.Expr:
        if not any(isinstance(node, tree.Deref | tree.Member | tree.Call) for node in walk(bound)):
            return bound
        text = f"((long){Printer().expression(bound)})"
        return operators.lvalue(tree.Variable("section bound", types.LONG, host_value=text))

    def item(old: tree.Item) -> tree.Item:
        sections = [
            replace(each, lower=fixed(each.lower), length=each.length and fixed(each.length))
            for each in old.sections
        ]
        return replace(old, sections=sections)

    clauses = [
        replace(clause, items=[*map(item, clause.items)]) if clause.name == "reduction" else clause
        for clause in target.clauses
    ]
    return replace(target, clauses=clauses)


def beyond_host(
    target: tree.Construct, reductions: Iterable[Reduction], changed: Iterable[tree.Variable] = ()
) -> Reduction | None:
    """One whose length the host has no way to know, if earlier kernels have `changed` these."""
    hidden = {*target.variables("is_device_ptr", "has_device_addr", "private"), *changed}
    for reduction in reductions:
        if any(hidden & free_variables(n).keys() for n in _device_lengths(target, reduction)):
            return reduction
    return None


def refuse(reduction: Reduction) -> CompileError:
    message = f"teams can reduce '{reduction.item.text}' only if the host can compute its length"
    return CompileError(message, reduction.item.at)


def with_host_lengths(reduction: Reduction, host_values: list[tree.Declare]) -> Reduction:
    sections = []
    for section in reduction.item.sections:
        length = section.length
        if length and constants.evaluate(length) is None:
            variable = tree.Variable(f"__omp2ptx_length{len(host_values)}", types.LONG)
            host_values.append(operators.declare(variable, length))
            length = operators.lvalue(variable)
        sections.append(replace(section, length=length))
    return replace(reduction, item=replace(reduction.item, sections=sections))


def checks(
    context: Context, target: tree.Construct, written: Reduction, used: Reduction
) -> list[tree.Stmt]:
    """Stop the kernel if the host's copy of what a length reads was stale."""
    text = context.text(
        f"the length of '{written.item.text}' differs between the host and the device; "
        "update the host's copy first"
    )
    stop = context.do("__omp2ptx_stop", text, *context.place(written.item))
    pairs = zip(written.item.sections, used.item.sections, strict=True)
    return [
        tree.If(operators.binary("!=", own.length, host.length), stop)
        for own, host in pairs
        if own.length and host.length and own.length in _device_lengths(target, written)
    ]


def _device_lengths(target: tree.Construct, reduction: Reduction) -> list[tree.Expr]:
    """Those that vary, unless the reduction stands on `target` itself."""
    if any(reduction.item in clause.items for clause in target.clauses):
        return []
    lengths = (section.length for section in reduction.item.sections)
    return [length for length in lengths if length and constants.evaluate(length) is None]
