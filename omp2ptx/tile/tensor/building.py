"""Raises a sum of products to a tile program.

Sums start from zero, and each point's own code runs afterwards, a piece at a time:

    acc = bias[j];                       product
    for (k ...) acc += a[i][k] * ...  -> for each piece: acc = bias[j]; acc += sum; y[i][j] = f(acc)
    y[i][j] = f(acc);
"""

from __future__ import annotations

from functools import reduce

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.operators import Operand, binary, convert
from omp2ptx.tile import ir
from omp2ptx.tile.ir import Dimension, Factor, Program
from omp2ptx.tile.polynomials import Index
from omp2ptx.tile.subject import Subject
from omp2ptx.tile.tensor.finishing import Finishing, work_of
from omp2ptx.tile.tensor.formulas import Formula
from omp2ptx.tile.tensor.recognition import SumOfProducts
from omp2ptx.tile.tensor.shapes import Shape
from omp2ptx.tile.tensor.views import Views
from omp2ptx.tile.tiling import Tiling

_MAX_STEPS = (1 << 32) - 1024  # of all tiles, so that a block's count of them does not wrap


def build(subject: Subject, found: SumOfProducts, shape: Shape) -> Program:
    return _Builder(subject, found, shape).program()


class _Builder:
    def __init__(self, subject: Subject, found: SumOfProducts, shape: Shape) -> None:
        self.subject, self.found, self.shape = subject, found, shape
        self.chain = found.contraction.main.chain
        self.axes = (found.contraction.down, found.contraction.across)
        self.tiling = Tiling(subject, aligned=False)
        self.step = tree.Variable("step", types.UNSIGNED)
        self.views = Views(self.tiling, shape.cores, found.contraction.depth)

    def program(self) -> Program:
        shape, tiling, (down, across) = self.shape, self.tiling, self.axes
        tiling.cut_axes({down: shape.rows * shape.cluster, across: shape.columns})
        occupied, steps = tiling.occupied, self._cut_steps()
        factors = (
            self._factor(self.found.left, down, shape.rows, 1),
            self._factor(self.found.right, across, shape.columns, shape.cluster),
        )
        finishing = Finishing(self.views, self.found, shape)
        first_loads, ending = finishing.operations()
        machinery = ir.Machinery(
            shape,
            factors,
            tuple(self.views.listed),
            steps,
            self.step,
            finishing.layout,
            finishing.origins,
            (tiling.limits[down], tiling.limits[across]),
            (
                *(tree.Variable(name, types.UNSIGNED) for name in ("mapped", "splits")),
                tree.Variable("scratch", types.BYTE_POINTER),
            ),
            occupied,
        )
        ending = (ir.Gather(ending),) if shape.split else ending
        tiles = (binary("+", binary("/", a.count, a.size), a.size > 1) for a in tiling.grid)
        work = reduce(lambda a, b: binary("*", a, b), tiles, convert(steps, types.DOUBLE))
        return Program(
            tuple(tiling.grid),
            shape.threads,
            (ir.Tiles((ir.Locate(), *first_loads, ir.Product(), *ending)),),
            shape.stages,
            band=shape.band,
            snakes=True,
            resident_blocks=1,
            block_cost=shape.tile_cost(work_of(self.subject, self.found)),
            conditions=(*tiling.conditions, binary("<", work, _MAX_STEPS)),
            machinery=machinery,
        )

    def _cut_steps(self) -> tree.Expr:
        """Numbers the steps of all the folding loops in one sequence. Returns its length."""
        total: tree.Expr = convert(1, types.LONG)
        rest: Operand = self.step
        for loop in reversed(self.chain):
            assert loop.index
            assert loop.first is not None
            size = self.shape.cores.depth if loop is self.chain[-1] else 1
            count = binary("/", binary("+", loop.count.expression(), size - 1), size)
            narrow = convert(count, types.UNSIGNED)
            own = rest if loop is self.chain[0] else binary("%", rest, narrow)
            start = convert(binary("*", own, size), types.LONG)
            self.tiling.origins[loop.index] = binary("+", loop.first.expression(), start)
            self.tiling.conditions.append(binary(">", loop.count.expression(), 0))
            rest, total = binary("/", rest, narrow), binary("*", total, count)
        return total

    def _factor(self, formula: Formula, side: Index, extent: int, sharers: int) -> Factor:
        cores, depth = self.shape.cores, self.found.contraction.depth
        transposed = cores.transposes and formula.lies_along(side)
        held = extent // sharers if self.shape.is_pair else extent
        dimensions = (Dimension(side.name, held), Dimension(depth.name, cores.depth))
        indices = [side, depth] if transposed else [depth, side]
        box_rows = cores.depth if transposed else extent // sharers
        for access in formula.accesses:
            self.tiling.require_readable(access)
        if formula.plain:
            view, place = self.views.of_access(formula.plain, indices, box_rows)
        else:
            view, place = self.views.of_formula(formula, indices, box_rows)
        buffer = self.tiling.buffer(view.name, view.type, dimensions[:: -1 if transposed else 1])
        buffer.stages = self.shape.stages
        return Factor(buffer, view, place, transposed)
