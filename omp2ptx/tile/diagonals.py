"""Runs a fold whose range depends on the point, as `k <= i` does. Of its block's tiles of steps,
only those that a diagonal crosses test each point.

    contract over k    ->    contract, masked, over the tiles in which some points begin
                             contract over those that all points take whole
                             contract, masked, over those in which some end
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, convert, extreme, temporary
from omp2ptx.tile import ir
from omp2ptx.tile.nest import Access, Loop
from omp2ptx.tile.polynomials import Polynomial
from omp2ptx.tile.tiling import Tiling

_FAR = 1 << 20  # no tile reaches a diagonal that is so far away


class Diagonal:
    def __init__(self, tiling: Tiling, loop: Loop) -> None:
        assert loop.index
        assert loop.first is not None
        self.tiling, self.index, self.first, self.count = tiling, loop.index, loop.first, loop.count
        self.skipped = tree.Variable(f"{loop.name}_skipped", types.LONG)  # before the present part
        self.declarations: list[tree.Stmt] = []

    def parts(self, whole: ir.Contract, loads: Mapping[Access, ir.Load]) -> ir.Operations:
        """Their places count steps from the first that any point of the nest takes."""
        size, rows = whole.depth.size, self.tiling.subject.steps
        lows, highs = self.tiling.subject.step_bounds(self.index)
        lows, highs = [low - self.first for low in lows], [high + 1 - self.first for high in highs]
        count = self.count.expression()

        def floor(value: Operand) -> tree.Expr:
            return binary("*", binary("/", value, size), size)

        end = self._held("end", extreme("<", [count, *self._in_tile(highs, ">")]))
        begin = self._held("begin", floor(extreme(">", [0, *self._in_tile(lows, "<")])))
        latest = extreme(">", [0, *self._in_tile(lows, ">")])
        whole_begin = self._held("whole_begin", floor(binary("+", latest, size - 1)))
        earliest = floor(extreme("<", [count, *self._in_tile(highs, "<")])) if highs else count
        whole_end = self._held("whole_end", extreme(">", [whole_begin, earliest]))

        operands = tuple(
            replace(load, window=self.tiling.within_section(access, load.window))
            for access, load in loads.items()
        )
        masked = replace(whole, operands=operands, mask=tuple(map(self._test, rows)))
        parts = [(masked, begin, extreme("<", [whole_begin, end]))] * bool(lows)
        parts += [(whole, whole_begin, whole_end), *[(masked, whole_end, end)] * bool(highs)]
        result: list[ir.Operation] = [*map(ir.Scalar, self.declarations)]
        for part, start, stop in parts:
            length = extreme(">", [0, binary("-", stop, start)])
            skip = ir.Scalar(operators.declare(self.skipped, start))
            result += [ir.Barrier(), skip, replace(part, length=length)]  # each starts at stage 0
        return tuple(result)

    def _held(self, name: str, value: tree.Expr) -> tree.Expr:
        return operators.lvalue(temporary(self.declarations, f"{self.index.name}_{name}", value))

    def _in_tile(self, values: list[Polynomial], side: str) -> list[tree.Expr]:
        """The least ("<") or greatest (">") that each takes at the block's points."""
        return [self._held("bound", self.tiling.extreme(value, side)) for value in values]

    def _test(self, row: Polynomial) -> tree.Expr:
        """In 32 bits, which a GPU compares in one instruction."""
        tiling = self.tiling
        at_origin = extreme("<", [_FAR, extreme(">", [-_FAR, row.expression(tiling.origins)])])
        value = convert(at_origin, types.INT)
        for index in row.indices:
            if index in tiling.dimensions:
                sign = "+" if row.factor(index).constant == 1 else "-"
                value = binary(sign, value, convert(tiling.dimensions[index].coordinate, types.INT))
        return binary(">=", value, 0)
