"""Raises a sum of products to a tile program.

Sums start from zero, and each point's own code runs afterwards, a piece at a time:

    acc = bias[j];                       product
    for (k ...) acc += a[i][k] * ...  -> for each piece: acc = bias[j]; acc += sum; y[i][j] = f(acc)
    y[i][j] = f(acc);
"""

from __future__ import annotations

from functools import reduce

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, convert
from omp2ptx.frontend.traversal import walk
from omp2ptx.tile import ir, projection
from omp2ptx.tile.contraction import hold_others
from omp2ptx.tile.ir import Dimension, Element, Factor, Operations, Program, View
from omp2ptx.tile.nest import Access
from omp2ptx.tile.polynomials import Index, Polynomial
from omp2ptx.tile.rewriting import replaced
from omp2ptx.tile.subject import Subject
from omp2ptx.tile.tensor.cores import ROW_BYTES, Copier, Issuer
from omp2ptx.tile.tensor.recognition import MAX_RANK, SumOfProducts
from omp2ptx.tile.tensor.shapes import Shape
from omp2ptx.tile.tiling import Registers, Tiling, needs_limits

_MAX_VIEWS = 4  # OMP2PTX_MAX_VIEWS
_MAX_COUNT = (1 << 31) - 1024  # the copy engine's coordinates are `int`s
_MAX_STEPS = (1 << 32) - 1024  # of all tiles, so that a block's count of them does not wrap


def build(subject: Subject, found: SumOfProducts, shape: Shape) -> Program:
    return _Builder(subject, found, shape).program()


class _Builder:
    def __init__(self, subject: Subject, found: SumOfProducts, shape: Shape) -> None:
        self.subject, self.found, self.shape = subject, found, shape
        self.chain = found.contraction.chain
        self.axes = (found.contraction.down, found.contraction.across)
        self.tiling = Tiling(subject, aligned=False)
        self.step = tree.Variable("step", types.UNSIGNED)
        self.views: list[View] = []

    def program(self) -> Program:
        shape, tiling, (down, across) = self.shape, self.tiling, self.axes
        tiling.cut_axes({down: shape.rows * shape.cluster, across: shape.columns})
        steps = self._cut_steps()
        factors = (
            self._factor(self.found.left, down, shape.rows, 1),
            self._factor(self.found.right, across, shape.columns, shape.cluster),
        )
        layout, origins = self._cut_pieces()
        first_loads, finishing = self._finishing(layout)
        machinery = ir.Machinery(
            shape,
            factors,
            tuple(self.views),
            steps,
            self.step,
            layout,
            origins,
            (tiling.limits[down], tiling.limits[across]),
            (
                *(tree.Variable(name, types.UNSIGNED) for name in ("mapped", "splits")),
                tree.Variable("scratch", types.BYTE_POINTER),
            ),
            *(tree.Variable(name, types.UNSIGNED) for name in ("first_step", "step_count", "warp")),
        )
        ending = (ir.Gather(finishing),) if shape.split else finishing
        tiles = (binary("+", binary("/", a.count, a.size), a.size > 1) for a in tiling.grid)
        work = reduce(lambda a, b: binary("*", a, b), tiles, convert(steps, types.DOUBLE))
        return Program(
            tuple(tiling.grid),
            shape.threads,
            (ir.Tiles((*first_loads, ir.Product(), *ending)),),
            shape.stages,
            band=shape.band,
            snakes=True,
            resident_blocks=1,
            block_cost=shape.tile_cost,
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

    def _factor(self, access: Access, side: Index, extent: int, sharers: int) -> Factor:
        cores, depth = self.shape.cores, self.found.contraction.depth
        assert access.offset
        transposed = cores.transposes and access.offset.factor(side).constant == access.size
        held = extent // sharers if self.shape.is_pair else extent
        dimensions = (Dimension(side.name, held), Dimension(depth.name, cores.depth))
        indices = [side, depth] if transposed else [depth, side]
        view, place = self._view(access, indices, cores.depth if transposed else extent // sharers)
        buffer = self.tiling.buffer(view.name, view.type, dimensions[:: -1 if transposed else 1])
        buffer.stages = self.shape.stages
        return Factor(buffer, view, place, transposed)

    def _view(
        self, access: Access, first_two: list[Index], box_rows: int, written: bool = False
    ) -> tuple[View, tuple[tree.Expr, ...]]:
        """And where the tile, the step or the piece at hand starts in it."""
        array, offset = access.array, access.offset
        assert array
        assert offset is not None
        indices = list(dict.fromkeys([*first_two, *reversed(offset.indices)]))
        loops = [self.subject.nest.loops_of(index)[0] for index in indices]
        firsts = {
            index: loop.first or Polynomial.of(0)
            for index, loop in zip(indices, loops, strict=True)
        }
        counts = tuple(loop.count.expression() for loop in loops)
        self.tiling.conditions += [binary("<", count, _MAX_COUNT) for count in counts]
        parameters = [tree.Variable(f"{array.name}_view", types.BYTE_POINTER)]
        if self.shape.cores.copier is not Copier.ENGINE:
            parameters += [tree.Variable(f"{array.name}_stride", types.LONG) for _ in indices[1:]]
        view = View(
            array.name,
            array.variable,
            types.unqualified(access.node.type),
            offset.substituted(firsts).expression(),
            counts,
            tuple(offset.factor(index).expression() for index in indices),
            tuple(parameters),
            box_rows,
            written,
        )
        self.views.append(view)
        starts = (binary("-", self.tiling.origins[i], firsts[i].expression()) for i in indices)
        return view, tuple(convert(start, types.INT) for start in starts)

    def _cut_pieces(self) -> tuple[ir.Layout, tuple[tree.Variable, tree.Variable]]:
        """A row of a piece of the widest result fills a row of shared memory."""
        shape, nest = self.shape, self.subject.nest
        widest = max((access.size for access in nest.shared_accesses if access.writes), default=4)
        width = min(ROW_BYTES // min(widest, 8), shape.warp_columns, 64)
        row, column = (tree.Variable(f"{axis.name}1", types.LONG) for axis in self.axes)
        cuts = zip(self.axes, (shape.piece_rows, width), (row, column), strict=True)
        dimensions = tuple(
            self.tiling.cut(nest.loops_of(axis)[0], size, operators.lvalue(origin))
            for axis, size, origin in cuts
        )
        if shape.cores.issuer is Issuer.THREAD:
            return ir.Layout(dimensions, (1, width), (ir.WARP, 1), ir.WARP, 1), (row, column)
        return ir.Layout(dimensions, (1, 2), (8, 4), ir.WARP, 4), (row, column)

    def _finishing(self, layout: ir.Layout) -> tuple[Operations, Operations]:
        """What comes before the product, and after it. Each piece's loads start one piece ahead."""
        shape, tiling = self.shape, self.tiling
        registers, left = hold_others(tiling, self.found.contraction, layout)
        sums = tiling.buffer("sum", shape.cores.sum, layout.dimensions, layout)
        code = replaced(self._point(Element(sums.type, sums)), registers.elements)
        is_limited = needs_limits(self.subject, left, self.axes, code)
        limits = tuple(tiling.limits[axis] for axis in self.axes if is_limited)

        loads: list[ir.Load] = []
        arrivals: list[tree.Stmt] = []
        for load in registers.loads:
            ahead = tiling.buffer(f"{load.buffer.name}_ahead", load.buffer.type, layout.dimensions)
            ahead.layout = layout
            loads.append(ir.Load(ahead, tiling.repeating_edge(load.window)))
            target, source = (Element(each.type, each) for each in (load.buffer, ahead))
            arrivals.append(tree.Evaluate(tree.Assign(target.type, target, source)))
        count = shape.pieces(layout.dimensions[1].size)
        number = tree.Variable("piece", types.UNSIGNED)
        now, following = operators.lvalue(number), binary("+", number, 1)
        look_ahead = (
            ir.Map(layout, tree.Block(arrivals)),
            ir.When(binary("<", following, count), (ir.Piece(following, tuple(loads)),)),
        )
        emits = (self._emit(each, registers) for each in registers.stores)
        piece = ir.Piece(now, (ir.Take(sums, now), ir.Map(layout, code, limits), *emits))
        each = ir.Repeat(
            number,
            operators.lvalue(count),
            (*look_ahead, piece) if loads else (piece,),
            unrolled=shape.cores.issuer is not Issuer.THREAD,
        )
        first = (ir.Piece(operators.lvalue(0), tuple(loads)),) if loads else ()
        return first, (ir.Scalar(operators.declare(number, 0)), each)

    def _point(self, sum_: tree.Expr) -> tree.Stmt:
        found = self.found
        body = projection.project(
            self.subject, self.subject.nest.body, self.tiling.values, self.chain[0]
        )
        adding = tree.Evaluate(operators.update(found.op, found.target, sum_))
        marks = (node for node in walk(body) if isinstance(node, projection.Marked))
        return replaced(body, dict.fromkeys(marks, adding))

    def _emit(self, op: ir.Store, registers: Registers) -> ir.Emit:
        access = next(
            access
            for access in self.subject.nest.shared_accesses
            if getattr(registers.elements.get(access.node), "buffer", None) is op.buffer
        )
        assert access.offset
        can_have_map = (
            self.shape.cores.copier is Copier.ENGINE
            and op.window.contiguous
            and len({*access.offset.indices, *self.axes}) <= MAX_RANK
            and len(self.views) < _MAX_VIEWS
        )
        if not can_have_map:
            return ir.Emit(op.buffer, op.window)
        rows, columns = op.buffer.dimensions
        is_used = self.shape.bulk_store and columns.size * access.size == ROW_BYTES
        view, place = self._view(access, list(self.axes[::-1]), rows.size * is_used, written=True)
        return ir.Emit(op.buffer, op.window, *((view, place) if is_used else (None, ())))
