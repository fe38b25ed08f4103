"""What follows a product: each point's own code, which a warp runs for one piece at a time.

Nothing multiplies meanwhile, and few warps are there to hide a wait. So loads start some pieces
early, and the code has no branches that the source lacks.
"""

from __future__ import annotations

from dataclasses import replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary
from omp2ptx.frontend.traversal import has_effects, map_children, walk
from omp2ptx.offload.effects import Effect
from omp2ptx.tile import inlining, ir, projection
from omp2ptx.tile.contraction import hold_others
from omp2ptx.tile.ir import VECTOR_BYTES, WARP, Beyond, Element, Operation, Operations
from omp2ptx.tile.nest import Access
from omp2ptx.tile.polynomials import ZERO, Index
from omp2ptx.tile.rewriting import replaced
from omp2ptx.tile.subject import Subject
from omp2ptx.tile.tensor.cores import ROW_BYTES, Copier, Issuer
from omp2ptx.tile.tensor.recognition import SumOfProducts
from omp2ptx.tile.tensor.shapes import Shape, Work
from omp2ptx.tile.tensor.views import MAX_RANK, MAX_VIEWS, Views
from omp2ptx.tile.tiling import needs_limits

_AHEAD_REGISTERS = 64  # that a thread's early loads may fill
_DIVISION, _CALL = 32, 16  # instructions, or the time of so many


def work_of(subject: Subject, found: SumOfProducts) -> Work:
    """An estimate, for the cost model."""
    fixed: dict[Index, Operand] = dict.fromkeys(subject.nest.indices, 0)
    code = _point(subject, found, fixed, operators.convert(0, found.target.type))
    instructions = 2
    for node in walk(inlining.inline_all(subject.code, code)):
        if isinstance(node, tree.Call):
            is_heavy = Effect.HEAVY in subject.code.analysis.of(node).effects
            instructions += _CALL if is_heavy else 1
        elif isinstance(node, tree.Binary | tree.Update) and isinstance(node.type, types.Floating):
            instructions += _DIVISION if node.op == "/" else 1
    moved = {
        (access.array, access.offset, is_write): access.size
        for access in _whole_tiles(subject, found)
        for is_write in [False] * access.reads + [True] * access.writes
    }
    return Work(instructions, sum(moved.values()))


def _whole_tiles(subject: Subject, found: SumOfProducts) -> list[Access]:
    """The accesses that touch an element for each point."""
    axes = {found.contraction.down, found.contraction.across}
    return [
        access
        for access in subject.nest.shared_accesses
        if access.writes or (access.offset and axes <= {*access.offset.indices})
    ]


def _point(
    subject: Subject, found: SumOfProducts, values: dict[Index, Operand], sum_: tree.Expr
) -> tree.Stmt:
    """With `sum_` added where the folding loops were."""
    axes = {axis: values[axis] for axis in subject.parallelism.axes}
    body = projection.project(
        subject, subject.nest.body, axes, {found.contraction.main.root: values}
    )
    adding = tree.Evaluate(operators.update(found.op, found.target, sum_))
    marks = (node for node in walk(body) if isinstance(node, projection.Marked))
    return replaced(body, dict.fromkeys(marks, adding))


class Finishing:
    def __init__(self, views: Views, found: SumOfProducts, shape: Shape) -> None:
        self.views, self.tiling, self.subject = views, views.tiling, views.tiling.subject
        self.found, self.shape = found, shape
        self.axes = (found.contraction.down, found.contraction.across)
        self.origins = (
            tree.Variable(f"{self.axes[0].name}1", types.LONG),
            tree.Variable(f"{self.axes[1].name}1", types.LONG),
        )
        self.layout = self._cut_pieces()
        self.count = shape.pieces(self.layout.dimensions[1].size)
        self.is_unrolled = shape.cores.issuer is not Issuer.THREAD
        self.number = tree.Variable("piece", types.UNSIGNED)
        self.registers, self.left = hold_others(self.tiling, found.contraction, self.layout)
        # The parts of loads: before all pieces; before, in and after each.
        self.first: list[Operation] = []
        self.before: list[Operation] = []
        self.arriving: list[Operation] = []
        self.after: list[Operation] = []

    def operations(self) -> tuple[Operations, Operations]:
        """What may come before the product, and what comes after it."""
        layout, now = self.layout, operators.lvalue(self.number)
        sums = self.tiling.buffer("sum", self.shape.cores.sum, layout.dimensions, layout)
        code = _point(self.subject, self.found, self.tiling.values, Element(sums.type, sums))
        code = replaced(code, self.registers.elements)
        is_limited = needs_limits(self.subject, self.left, self.axes, code)
        limits = tuple(self.tiling.limits[axis] for axis in self.axes if is_limited)
        self._plan_loads(code)

        loaded = {load.buffer for load in self.registers.loads}
        fresh = (each.buffer for each in self.registers.stores if each.buffer not in loaded)
        forget = [_assigning(buffer, 0) for buffer in fresh]  # till here they take no registers
        point = ir.Map(layout, self._without_branches(code), limits, mask=self.tiling.mask)
        emits = (self._emit(each) for each in self.registers.stores)
        piece = ir.Piece(now, (*self.arriving, ir.Take(sums, now), *forget, point, *emits))
        count = operators.lvalue(self.count)
        each = ir.Repeat(self.number, count, (*self.before, piece, *self.after), self.is_unrolled)
        pieces = (ir.Scalar(operators.declare(self.number, 0)), each)
        if self.shape.cores.issuer is Issuer.WARP:  # its operands need the spare registers
            return (), (*self.first, *pieces)
        return tuple(self.first), pieces

    def _cut_pieces(self) -> ir.Layout:
        """A row of a piece of the widest array fills a row of shared memory."""
        shape, nest = self.shape, self.subject.nest
        widest = max((each.size for each in _whole_tiles(self.subject, self.found)), default=4)
        width = min(ROW_BYTES // min(widest, 8), shape.warp_columns, 64)
        cuts = zip(self.axes, (shape.piece_rows, width), self.origins, strict=True)
        dimensions = tuple(
            self.tiling.cut(nest.loops_of(axis)[0], size, operators.lvalue(origin))
            for axis, size, origin in cuts
        )
        if shape.cores.issuer is Issuer.THREAD:
            return ir.Layout(dimensions, (1, width), (WARP, 1), WARP, 1)
        return ir.Layout(dimensions, (1, 2), (8, 4), WARP, 4)

    def _plan_loads(self, code: tree.Stmt) -> None:
        used = {node.buffer for node in walk(code) if isinstance(node, Element)}
        down, loads = self.axes[0], [each for each in self.registers.loads if each.buffer in used]
        offsets = {self._buffer_of(each): each.offset for each in self.subject.nest.accesses}
        lines = [each for each in loads if not (offsets[each.buffer] or ZERO).factor(down)]
        in_rows = [each for each in loads if each.window.contiguous and each not in lines]
        room = _AHEAD_REGISTERS * self.is_unrolled // (1 if loads == in_rows else 2)
        for load in loads:
            if load.window.mask:
                self.arriving.append(load)
            elif load in lines:
                self._as_line(load)
            elif load in in_rows:
                ahead = room // (len(in_rows) * self.shape.piece_rows)
                self._in_rows(load, min(max(1, ahead), self.count))
            else:
                self._directly(load)

    def _as_line(self, load: ir.Load) -> None:
        """What is the same in every row is loaded once, with a column for each lane."""
        window, across = load.window, self.layout.dimensions[1]
        whole = ir.Dimension(across.name, self.shape.warp_columns)
        layout = ir.Layout((whole,), (1,), None, WARP)
        line = self.tiling.buffer(f"{load.buffer.name}_line", load.buffer.type, (whole,), layout)
        limit = replace(window.limits[1], dimension=whole)
        window = replace(window, strides={whole: window.strides[across]}, limits=(limit,))
        early = ir.Load(line, self.tiling.repeating_edge(window))
        self.first.append(ir.Piece(operators.lvalue(0), (early,), Beyond.NEAREST))
        self.arriving.append(ir.Spread(load.buffer, line, operators.lvalue(self.number)))

    def _if_there(self, ahead: int, body: Operation, beyond: Beyond) -> Operation:
        following = binary("+", self.number, ahead)
        return ir.When(binary("<", following, self.count), (ir.Piece(following, (body,), beyond),))

    def _in_rows(self, load: ir.Load, ahead: int) -> None:
        """In vectors, which reach the lanes that need them through shared memory."""
        dimensions = (self.layout.dimensions[0], ir.Dimension("word", ROW_BYTES // 4))
        across = ROW_BYTES // VECTOR_BYTES
        layout = ir.Layout(dimensions, (1, 4), (WARP // across, across), WARP, across)
        rows = self.tiling.buffer(f"{load.buffer.name}_ahead", types.UNSIGNED, dimensions, layout)
        rows.stages, now = ahead, operators.lvalue(self.number)

        def request(number: tree.Expr) -> ir.Request:
            return ir.Request(rows, load.window, load.buffer.type.size or 1, number)

        numbers = map(operators.lvalue, range(ahead))
        self.first += [ir.Piece(each, (request(each),), Beyond.RUN) for each in numbers]
        self.arriving.append(ir.Absorb(load.buffer, request(now)))
        self.after.append(self._if_there(ahead, request(now), Beyond.RUN))

    def _directly(self, load: ir.Load) -> None:
        """A load that may be skipped would have to be waited for where the two ways join."""
        buffer, layout = load.buffer, self.layout
        ahead = self.tiling.buffer(f"{buffer.name}_ahead", buffer.type, layout.dimensions, layout)
        early = ir.Load(ahead, self.tiling.repeating_edge(load.window))
        is_written = any(each.buffer is buffer for each in self.registers.stores)
        beyond = Beyond.SKIP if is_written else Beyond.NEAREST
        arrive = _assigning(buffer, Element(ahead.type, ahead))
        self.first.append(ir.Piece(operators.lvalue(0), (early,), beyond))
        self.before += [arrive, self._if_there(1, early, beyond)]

    def _without_branches(self, code: tree.Stmt) -> tree.Stmt:
        """A `float` division calls a routine for odd exponents, which keeps the points' code from
        being interleaved. GPUs with a copy engine are quick enough in `double` to do without."""
        device = self.subject.code
        if self.shape.cores.copier is not Copier.ENGINE or device.unit.settings.fast_math:
            return code

        def visit(node: tree.Node) -> tree.Node:
            match node := map_children(node, visit):
                case tree.Binary(op="/") if types.unqualified(node.type) == types.FLOAT:
                    return device.call("divide", node.left, node.right)
                case tree.Update(op="/", target=target) if (
                    node.common == node.type == types.FLOAT and not has_effects(target)
                ):
                    return tree.Assign(
                        node.type, target, device.call("divide", target, node.operand)
                    )
            return node

        return map_children(inlining.inline_all(device, code), visit)

    def _buffer_of(self, access: Access) -> ir.Buffer | None:
        element = self.registers.elements.get(access.node)
        return element.buffer if isinstance(element, Element) else None

    def _emit(self, op: ir.Store) -> ir.Emit | ir.Store:
        if op.window.mask:
            return op
        accesses, shape = self.subject.nest.shared_accesses, self.shape
        access = next(
            each for each in accesses if each.writes and self._buffer_of(each) is op.buffer
        )
        assert access.offset
        can_have_map = (
            shape.cores.copier is Copier.ENGINE
            and op.window.contiguous
            and self.subject.is_argument(access.array)
            and len({*access.offset.indices, *self.axes}) <= MAX_RANK
            and len(self.views.listed) < MAX_VIEWS
        )
        if not can_have_map:
            return ir.Emit(op.buffer, op.window)
        rows, columns = op.buffer.dimensions
        is_used = shape.bulk_store and columns.size * access.size == ROW_BYTES
        view, place = self.views.of_access(access, [*self.axes[::-1]], rows.size * is_used)
        emit = ir.Emit(op.buffer, op.window)
        return replace(emit, view=view, place=place) if is_used else emit


def _assigning(buffer: ir.Buffer, value: Operand) -> ir.Map:
    assert buffer.layout
    element, value = Element(buffer.type, buffer), operators.convert(value, buffer.type)
    return ir.Map(buffer.layout, tree.Evaluate(tree.Assign(buffer.type, element, value)))
