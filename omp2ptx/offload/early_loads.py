"""Takes loads out of a loop's body, so that they can start before it does.

LLVM would leave them behind earlier stores, or sink them into the branch that uses them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.traversal import (
    children,
    free_variables,
    root_variable,
    same_expression,
    walk,
)
from omp2ptx.offload import loops
from omp2ptx.offload.context import substituted
from omp2ptx.offload.footprints import ANYWHERE, OUTSIDE, Footprints, declared_in

EarlyLoads = dict[tree.Variable, tree.Expr]  # what the body calls each


def taken_out(
    nest: loops.Nest, footprints: Footprints, not_using: Iterable[tree.Variable] = ()
) -> tuple[loops.Nest, EarlyLoads]:
    """The elements that each iteration reads and none changes, given that arrays are distinct."""
    body, early = nest.body, EarlyLoads()
    written, inner = footprints.of(body).writes, {*declared_in(body), *not_using}
    if written & {ANYWHERE, OUTSIDE}:
        return nest, early
    addressed = {node.operand for node in walk(body) if isinstance(node, tree.AddressOf)}
    for access in certain(nest.body):
        if not (isinstance(access, tree.Deref | tree.Member) and _is_element(access)):
            continue
        used, is_new = footprints.of(access), any(node is access for node in walk(body))
        is_fixed = not used.writes and used.reads.isdisjoint({*written, ANYWHERE})
        is_value = not any(same_expression(access, other) for other in addressed)
        if is_new and is_fixed and is_value and inner.isdisjoint(free_variables(access)):
            variable = tree.Variable("early", types.unqualified(access.type))
            early[variable], body = access, substituted(body, access, operators.lvalue(variable))
    return replace(nest, body=body), early


def _is_element(access: tree.Deref | tree.Member) -> bool:
    if isinstance(access, tree.Member) and (access.field.bits or root_variable(access)):
        return False
    return types.is_scalar(access.type)


def certain(node: tree.Node) -> Iterator[tree.Node]:
    """Some of the nodes that are evaluated whenever this one is."""
    yield node
    if isinstance(node, tree.Loop | tree.Switch | tree.Sequence):
        return
    is_choice = isinstance(node, tree.If | tree.Conditional | tree.Logical)
    for child in children(node)[: 1 if is_choice else None]:
        yield from certain(child)
        if any(isinstance(n, tree.Continue | tree.Goto | tree.Loop) for n in walk(child)):
            return
