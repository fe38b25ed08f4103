"""Turns a product's program into the scalar code of one thread."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, convert, temporary
from omp2ptx.offload.context import store
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.loops import counted
from omp2ptx.tile import block_order, ir
from omp2ptx.tile.ir import VECTOR_BYTES, WARP, Operation, Program
from omp2ptx.tile.lowering import Lowering
from omp2ptx.tile.statements import copy, every, pinned, ptx, unrolled
from omp2ptx.tile.tensor import signals
from omp2ptx.tile.tensor.block import Block, plus
from omp2ptx.tile.tensor.copying import Copies
from omp2ptx.tile.tensor.cores import Copier
from omp2ptx.tile.tensor.multiplying import GroupSums, RegisterSums, TensorMemorySums, sums_for
from omp2ptx.tile.tensor.piece_copies import Pieces

_SCRATCH_HEADER = 256  # OMP2PTX_SCRATCH_HEADER


def lower(code: DeviceCode, program: Program) -> tree.Stmt:
    return _ProductLowering(code, program).kernel()


class _ProductLowering(Lowering):
    """A piece belongs to one warp, so for the operations on it a thread is a lane."""

    def __init__(self, code: DeviceCode, program: Program) -> None:
        super().__init__(code, program)
        self.block = block = Block(code, program)
        self.machinery, self.shape, self.thread = block.machinery, block.shape, block.lane
        self.copies, self.pieces, self.sums = Copies(block), Pieces(block, self), sums_for(block)
        self.tile = tree.Variable("tile", types.UNSIGNED)
        self.split = tree.Variable("split", types.UNSIGNED)
        self.tile_counts: list[tree.Variable] = []  # as the innermost `Tiles` has declared them
        self.splits: Operand = block.splits if self.shape.split else 1

    def kernel(self) -> tree.Stmt:
        block, sums = self.block, self.sums
        statements = [*block.declarations(), *self.copies.opening(), *self.pieces.opening()]
        statements += [tree.Declare(each, tree.Initializer([])) for each in self.storage.values()]
        if block.cores.copier is not Copier.ENGINE:
            return tree.Block([*statements, self.sequence(self.program.body)])
        roles: tree.Stmt | None = None
        for role in reversed(self.program.body):
            assert isinstance(role, ir.Role)
            is_own = binary("<", binary("-", block.warp, role.warps.start), len(role.warps))
            roles = tree.If(is_own, self._role(role), roles) if roles else self._role(role)
        assert roles
        start, meet = signals.set_up(block), signals.meet(block)
        if isinstance(sums, TensorMemorySums):
            body = [sums.allocate(), meet, sums.find(), roles, meet, sums.release()]
            return tree.Block([*statements, start, *[meet] * self.shape.is_pair, *body])
        return tree.Block([*statements, start, meet, roles])

    def operation(self, op: Operation) -> tree.Stmt:
        sums = self.sums
        match op:
            case ir.Tiles():
                return self._tiles(op)
            case ir.Locate():
                return self._locate()
            case ir.Piece():
                return self._piece(op)
            case ir.Gather() if isinstance(sums, RegisterSums):
                return self._gather(op, sums)
            case ir.Wait():
                return signals.wait(self.block, op)
            case ir.Notify():
                return signals.notify(self.block, op)
            case ir.Fetch():
                return self.copies.fetch(op)
            case ir.Land():
                return self.copies.land(op)
            case ir.Emit():
                return self.pieces.emit(op)
            case ir.Request():
                return self.pieces.request(op)
            case ir.Spread():
                return self.pieces.spread(op)
            case ir.Absorb():
                return self.pieces.absorb(op)
            case ir.Clear() if isinstance(sums, RegisterSums):
                return sums.clear()
            case ir.Multiply():
                return sums.multiply(op)
            case ir.Settle() if isinstance(sums, GroupSums):
                return sums.settle(op)
            case ir.Take():
                return sums.take(op, self.storage[op.buffer])
        return super().operation(op)

    def _role(self, op: ir.Role) -> tree.Stmt:
        block, body = self.block, self.sequence(op.body)
        if op.alone:
            is_chosen = [binary("==", block.warp, op.warps.start)]
            is_chosen += [binary("==", block.rank, 0)] * op.leads
            body = tree.If(every(is_chosen), tree.If(block.call("elect"), body))
        else:
            body = tree.Block([body, *self.pieces.closing()])
        change = f"setmaxnreg.{'dec' if op.alone else 'inc'}.sync.aligned.u32 {op.registers};"
        return tree.Block([ptx(change), body]) if op.registers else body

    def _tiles(self, op: ir.Tiles) -> tree.Stmt:
        """A piece of work is a tile, or one split of its steps. A cluster takes it as one."""
        block, shape, machinery = self.block, self.shape, self.machinery
        statements: list[tree.Stmt] = []
        counts = self.tile_counts = block_order.tile_counts(statements, self.program)
        work = tree.Variable("work", types.UNSIGNED)
        first, stride = (binary("/", block.call(n), shape.cluster) for n in ("block_x", "blocks_x"))
        if op.turn:
            first, stride = plus(first, binary("*", op.turn, stride)), binary("*", stride, 2)

        steps = convert(machinery.steps, types.UNSIGNED)
        each, extra = (temporary(statements, "steps", binary(o, steps, self.splits)) for o in "/%")
        is_longer = binary("<", self.split, extra)
        longer_before = operators.conditional(is_longer, self.split, extra)
        first_step = plus(binary("*", each, self.split), longer_before)
        body: list[tree.Stmt] = [
            operators.declare(self.tile, binary("/", work, self.splits)),
            operators.declare(self.split, binary("%", work, self.splits)),
            operators.declare(machinery.first_step, first_step),
            operators.declare(machinery.step_count, plus(each, is_longer)),
            *(block_order.origins(self.program, counts, self.tile) if machinery.occupied else ()),
            tree.If(every(machinery.occupied), self.sequence(op.body)),
        ]
        if block.cores.copier is not Copier.ENGINE:
            return tree.Block([*statements, operators.declare(work, first), *body])
        total = reduce(lambda a, b: binary("*", a, b), counts, operators.lvalue(self.splits))
        return tree.Block(
            [*statements, replace(counted(work, first, total, body, stride), unroll=1)]
        )

    def _locate(self) -> tree.Stmt:
        grid, lower = self.program.grid, binary("*", self.block.rank, self.shape.rows)
        origins = block_order.origins(self.program, self.tile_counts, self.tile)
        own_rows = store(grid[-2].origin, plus(grid[-2].origin, lower))
        return tree.Block([*origins, own_rows, *(pinned(axis.origin) for axis in grid)])

    def _piece(self, op: ir.Piece) -> tree.Stmt:
        block, machinery = self.block, self.machinery
        fragment, column = block.piece_place(op.number)
        inside = block.first_row(fragment), plus(block.first_column(), column)
        statements = [pinned(block.lane)]
        sides = zip(machinery.piece_origins, self.program.grid[-2:], inside, strict=True)
        for origin, axis, own in sides:
            start, last = plus(axis.origin, own), plus(axis.first, axis.count, -1)
            if op.beyond is ir.Beyond.NEAREST:
                start = operators.conditional(binary("<", start, last), start, last)
            statements += [operators.declare(origin, start), pinned(origin)]
        limits = machinery.piece_limits if op.beyond is ir.Beyond.SKIP else ()
        exists = every(binary(">", limit.high, 0) for limit in limits)
        return tree.Block([*statements, tree.If(exists, self.sequence(op.body))])

    def _gather(self, op: ir.Gather, sums: RegisterSums) -> tree.Stmt:
        """Each warp leaves its sums in scratch memory, and the last to do so adds all in order."""
        block, shape = self.block, self.shape
        slot, split, lane = (tree.Variable(n, types.UNSIGNED) for n in ("slot", "split", "element"))
        size = block.cores.sum.size or 0
        run = VECTOR_BYTES // size

        def place(which: Operand) -> tree.Expr:
            work = plus(binary("*", self.tile, self.splits), which)
            warp = plus(
                binary("*", plus(binary("*", work, shape.cluster), block.rank), shape.warps),
                block.warp,
            )
            own = plus(
                binary("*", warp, sums.count * WARP * size), binary("*", block.lane, VECTOR_BYTES)
            )
            return plus(block.scratch, _SCRATCH_HEADER, own, binary("*", slot, WARP * size))

        leave = copy(place(self.split), plus(sums.values, slot), VECTOR_BYTES, VECTOR_BYTES)
        part = tree.Variable("part", types.Array(block.cores.sum, run), aligned=VECTOR_BYTES)
        own = operators.index(sums.values, plus(slot, lane))
        add = [
            tree.Declare(part),
            copy(operators.value(part), place(split), VECTOR_BYTES, VECTOR_BYTES),
            unrolled(lane, run, [store(own, plus(own, operators.index(part, lane)))]),
        ]
        zero = unrolled(slot, sums.count, [store(operators.index(sums.values, slot), 0)])
        each = counted(split, 0, self.splits, [unrolled(slot, sums.count, add, run)])

        statements: list[tree.Stmt] = []
        is_last = temporary(statements, "is_last", 1)
        owner = plus(binary("*", self.tile, shape.cluster), block.rank)
        counter = plus(binary("*", owner, shape.warps), block.warp)
        counters = convert(block.scratch, types.Pointer(types.UNSIGNED))
        exchange = [
            unrolled(slot, sums.count, [leave], run),
            store(is_last, block.call("is_last_split", counters, counter, self.splits)),
            tree.If(operators.lvalue(is_last), tree.Block([zero, replace(each, unroll=1)])),
        ]
        statements.append(tree.If(binary(">", self.splits, 1), tree.Block(exchange)))
        return tree.Block([*statements, tree.If(operators.lvalue(is_last), self.sequence(op.body))])
