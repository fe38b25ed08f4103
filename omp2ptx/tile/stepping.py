"""Lowers the steps of a contraction. A thread reads each step's values of an operand once, in
vectors, into a fragment that all its points share."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, address_of, binary
from omp2ptx.offload.loops import counted
from omp2ptx.tile import ir, layouts
from omp2ptx.tile.ir import Buffer, Element, Part
from omp2ptx.tile.statements import copy, ptx, unrolled

if TYPE_CHECKING:
    from omp2ptx.tile.lowering import Lowering


class Steps:
    """Each operand has two fragments, so that one can be read while the other is used."""

    def __init__(self, lowering: Lowering) -> None:
        self.lowering = lowering
        self.fragments: dict[tuple[Buffer, int], tree.Variable] = {}

    def lower(self, op: ir.Map) -> tree.Stmt:
        assert op.along
        size, step = op.along.size, tree.Variable("step", types.INT)
        match op.part:
            case Part.FIRST_READ:
                return self._read_first(op)
            case Part.ALL_BUT_LAST:
                following = binary("+", step, 1)
                even = [self._read(op, following, 1), self._run(op, step, 0)]
                odd = [self._read(op, binary("+", step, 2), 0), self._run(op, following, 1)]
                pairs = replace(counted(step, 0, size - 2, even + odd, 2), unroll=1)
                return tree.Block([pairs, self._read(op, size - 1, 1), self._run(op, size - 2, 0)])
            case Part.LAST:
                return tree.Block([self._read_first(op), self._run(op, size - 1, 1)])
        each = [self._read(op, step, 0), self._run(op, step, 0)]
        if op.steps:
            return replace(counted(step, 0, op.steps, each), unroll=1)
        return unrolled(step, size, each)

    def _fragment(self, op: ir.Map, buffer: Buffer, which: int) -> tree.Variable:
        type_ = types.Array(buffer.type, op.layout.points_along(buffer.dimensions[-1]))
        fresh = tree.Variable(buffer.name, type_, aligned=ir.VECTOR_BYTES)
        return self.fragments.setdefault((buffer, which), fresh)

    def _read(self, op: ir.Map, step: Operand, which: int) -> tree.Stmt:
        assert op.along
        lowering, layout, own = self.lowering, op.layout, tree.Variable("own", types.UNSIGNED)
        statements: list[tree.Stmt] = [operators.declare(op.along.coordinate, step)]
        for buffer, element in ir.fragment_elements(op.body).items():
            side = buffer.dimensions[-1]
            run = layout.runs[layout.dimensions.index(side)]
            size = run * (buffer.type.size or 0)
            target = binary("+", self._fragment(op, buffer, which), own)
            read = copy(target, address_of(lowering.shared(element, op.stage)), size, size)
            each = lowering.at_slot(layout, binary("*", own, _slots_apart(layout, side)), read)
            statements.append(unrolled(own, layout.points_along(side), [each], run))
        return tree.Block(statements)

    def _read_first(self, op: ir.Map) -> tree.Stmt:
        """Without the empty assembly, LLVM merges the two such reads at the top of the loop."""
        return tree.Block([self._read(op, 0, 0), ptx("")])

    def _run(self, op: ir.Map, step: Operand, which: int) -> tree.Stmt:
        assert op.along
        layout, slot = op.layout, tree.Variable("slot", types.UNSIGNED)

        def held(element: Element) -> tree.Expr:
            side = element.buffer.dimensions[-1]
            own = binary("/", slot, _slots_apart(layout, side))
            own = binary("%", own, layout.points_along(side))
            return operators.index(self._fragment(op, element.buffer, which), own)

        values = {each: held(element) for each, element in ir.fragment_elements(op.body).items()}
        turn = tree.Variable("turn", types.UNSIGNED)
        each = [
            operators.declare(slot, layouts.to_and_fro(layout, turn)),
            self.lowering.point(op, slot, values),
        ]
        start = operators.declare(op.along.coordinate, step)
        return tree.Block([start, unrolled(turn, layout.slots, each)])


def _slots_apart(layout: ir.Layout, side: ir.Dimension) -> int:
    """A thread's neighbouring points along that dimension are so many."""
    return prod(map(layout.points_along, layout.dimensions[layout.dimensions.index(side) + 1 :]))
