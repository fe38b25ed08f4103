"""Small changes to scalar code, and questions about it, that several passes share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import cast

from omp2ptx.frontend import tree
from omp2ptx.frontend.traversal import AnyNode, children, free_variables, has_effects, map_children


def copied(node: AnyNode) -> AnyNode:
    """With no node shared, so that each stands for one place in the code."""
    rule: Callable[[tree.Node], tree.Node] = copied
    return map_children(replace(node), rule)


def replaced(node: AnyNode, changes: Mapping[tree.Node, tree.Node]) -> AnyNode:
    if node in changes:
        return cast("AnyNode", changes[node])
    return map_children(node, lambda child: replaced(child, changes))


def substituted(node: AnyNode, values: Mapping[tree.Variable, tree.Expr]) -> AnyNode:
    if isinstance(node, tree.Name) and node.variable in values:
        return cast("AnyNode", replace(values[node.variable], at=node.at))
    return map_children(node, lambda child: substituted(child, values))


def statements_of(statement: tree.Stmt) -> list[tree.Stmt]:
    """Less all braces, which mean nothing once names are resolved."""
    if isinstance(statement, tree.Block):
        return [inner for item in statement.items for inner in statements_of(item)]
    return [statement]


def without_unused(statements: list[tree.Stmt]) -> tree.Block:
    """Less the declarations that nothing needs, which would otherwise be unrolled with the rest."""
    kept: list[tree.Stmt] = []
    used: set[tree.Variable] = set()
    for statement in reversed(statements):
        is_idle = isinstance(statement, tree.Declare) and statement.variable not in used
        if not is_idle or has_effects(statement):
            kept.append(statement)
            used.update(free_variables(statement))
    return tree.Block(kept[::-1])


def jumps_out(body: tree.Node, kind: type[tree.Break | tree.Continue]) -> bool:
    """Whether a loop's body has such a statement for that loop."""
    if isinstance(body, tree.Loop) or (isinstance(body, tree.Switch) and kind is tree.Break):
        return False
    return isinstance(body, kind) or any(jumps_out(child, kind) for child in children(body))
