"""Finds the variables that move by the same amount in each iteration, as `p` does in `*p++`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.traversal import children, has_effects, walk
from omp2ptx.tile.rewriting import jumps_out


def amounts(loop: tree.Loop) -> dict[tree.Variable, tree.Expr]:
    """What each such variable gains, in elements for a pointer, if that does not itself change."""
    parts = [part for part in (loop.condition, loop.step, loop.body) if part]
    changes = Counter(
        node.target.variable
        for part in parts
        for node in walk(part)
        if isinstance(node, tree.Assign | tree.Update) and isinstance(node.target, tree.Name)
    )
    changes.update(n.variable for n in walk(loop.body) if isinstance(n, tree.Declare))
    always = [loop.step, *([] if jumps_out(loop.body, tree.Continue) else [loop.body])]
    found = {}
    for update in (update for part in always if part for update in _certain_updates(part)):
        target, amount = update.target, update.operand
        is_exact = (
            isinstance(update.common, types.Integer | types.Pointer)
            and update.common == update.type
        )
        if not (isinstance(target, tree.Name) and is_exact and update.op in "+-"):
            continue
        if changes[target.variable] == 1 and is_inert(amount):
            found[target.variable] = amount if update.op == "+" else operators.unary("-", amount)
    return found


def is_inert(value: tree.Expr) -> bool:
    """Whether evaluating it neither changes anything nor reads memory."""
    reads = any(isinstance(node, tree.Deref | tree.Member) for node in walk(value))
    return not (reads or has_effects(value))


def _certain_updates(node: tree.Node) -> Iterator[tree.Update]:
    if isinstance(node, tree.Update):
        yield node
    if not isinstance(node, tree.If | tree.Loop | tree.Switch | tree.Conditional | tree.Logical):
        for child in children(node):
            yield from _certain_updates(child)
