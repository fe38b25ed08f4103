"""What one point of the axes does: the nest, with each axis's loops cut down to one iteration.

for (i ...) { t = x[i];                    { i = <i>; t = x[i];
    for (j = 0; j <= i; j++) S }    ->       if (<j> >= 0 && <j> <= i) { j = <j>; S } }
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, convert
from omp2ptx.frontend.traversal import map_children
from omp2ptx.offload.context import store
from omp2ptx.tile.nest import Loop
from omp2ptx.tile.polynomials import Index
from omp2ptx.tile.rewriting import jumps_out
from omp2ptx.tile.subject import Subject

_Values = Mapping[Index, Operand]


@dataclass(eq=False)
class Marked(tree.Stmt):
    """What became of one loop, for a caller that cuts the code there."""

    body: tree.Stmt


def project(
    subject: Subject, node: tree.Stmt, values: _Values, marked: Mapping[Loop, _Values] = {}
) -> tree.Stmt:
    """`values` holds the value of each index that is fixed. A marked loop has its own."""
    loops = {
        loop.source: loop for loop in subject.nest.loops if loop.index in values or loop in marked
    }

    def visit(inner: tree.Node) -> tree.Node:
        if not isinstance(inner, tree.Loop) or not (loop := loops.get(inner)):
            return map_children(inner, visit)
        assert loop.index
        own = marked.get(loop, values)
        value, body = own[loop.index], project(subject, inner.body, own, marked)
        once = iteration(loop, value, body)
        if loop.parent and not loop.is_rectangular:
            once = tree.If(in_range(loop, value), once)
        return Marked(once) if loop in marked else once

    result = visit(node)
    assert isinstance(result, tree.Stmt)
    return result


def iteration(loop: Loop, index: Operand, body: tree.Stmt) -> tree.Stmt:
    """The body for one value of the loop's index."""
    form = loop.form
    assert form
    value = index if loop.counts_itself else form.value_at(index)
    start = (
        operators.declare(form.variable, value)
        if form.declares_variable
        else store(form.variable, value)
    )
    if jumps_out(body, tree.Continue):
        body = tree.Loop([], operators.lvalue(0), None, body, test_first=False)
    return tree.Block([start, body], at=loop.source.at)


def in_range(loop: Loop, index: Operand) -> tree.Expr:
    form = loop.form
    assert form
    number = convert(index, types.LONG)
    if loop.counts_itself:
        number = binary("*", binary("-", number, convert(form.lower, types.LONG)), form.step)
    return binary("<", convert(number, types.SIZE), form.trip_count())
