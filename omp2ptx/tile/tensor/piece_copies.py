"""Lowers the loads and stores of a warp's pieces. They pass through the warp's own room in shared
memory, so that global memory is read and written by whole rows."""

from __future__ import annotations

from collections.abc import Callable

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, address_of, binary, convert, temporary
from omp2ptx.offload.context import store
from omp2ptx.tile import ir
from omp2ptx.tile.ir import VECTOR_BYTES
from omp2ptx.tile.lowering import Lowering, clamped
from omp2ptx.tile.statements import copy, every, pinned, ptx
from omp2ptx.tile.tensor.block import Block, plus
from omp2ptx.tile.tensor.copying import box_operand

_VECTOR_WORDS = VECTOR_BYTES // 4
_LOAD_IF = "{ .reg .pred p; setp.ne.u32 p, $2, 0; @p ld.global.v4.b32 {$0}, [$1]; }"


class _Place:
    """The part of a piece that lies in the nest, in an array."""

    def __init__(self, window: ir.Window) -> None:
        self.start = plus(convert(window.base, types.BYTE_POINTER), window.offset)
        self.rows, self.columns = (clamped(limit.high, limit) for limit in window.limits)
        self.down, self.across = window.strides.values()

    def by_elements(self, room: tree.Expr) -> list[Operand]:
        return [self.start, room, self.rows, self.columns, self.down, self.across]


class Pieces:
    def __init__(self, block: Block, lowering: Lowering) -> None:
        self.block, self.shape, self.lowering = block, block.shape, lowering
        self.emitted = tree.Variable("emitted", types.UNSIGNED)  # how many pieces the warp has
        self.together = block.do("warp_barrier", -1)

    def opening(self) -> list[tree.Stmt]:
        return [operators.declare(self.emitted, 0)]

    def closing(self) -> list[tree.Stmt]:
        """Shared memory must outlast the stores from it."""
        return self._for_bulk_stores("cp.async.bulk.wait_group.read 0;")

    def request(self, op: ir.Request) -> tree.Stmt:
        place, layout, lane = _Place(op.window), op.buffer.layout, self.block.lane
        assert layout
        assert layout.threads
        rows_apart, across = layout.threads
        statements: list[tree.Stmt] = []
        byte = binary("*", binary("%", lane, across), VECTOR_BYTES)
        is_inside = binary("<", byte, op.window.limits[1].dimension.size * op.size)
        exists = temporary(statements, "exists", binary("&", self._is_whole(op), is_inside))
        row = convert(binary("/", lane, across), types.LONG)
        source = temporary(
            statements, "source", plus(place.start, binary("*", row, place.down), byte)
        )
        for slot in range(0, layout.slots, _VECTOR_WORDS):
            own = plus(self._registers(op), slot)
            statements += [store(operators.index(own, n), 0) for n in range(_VECTOR_WORDS)]
            statements += [
                ptx(_LOAD_IF, (f"+{_VECTOR_WORDS}r", own), ("l", source), ("r", exists)),
                store(source, plus(source, binary("*", place.down, rows_apart))),
                pinned(source),
            ]
        return tree.Block(statements)

    def absorb(self, op: ir.Absorb) -> tree.Stmt:
        request = op.request
        statements, room = self._free_room()
        arguments = _Place(request.window).by_elements(self.block.pointer(room))
        singly = self.block.do(f"load_piece{request.size}", *arguments, self.shape.piece_rows)
        put = self._each_run(request.buffer, self._registers(request), room, copy)

        def backwards(shared: tree.Expr, own: tree.Expr, size: int, alignment: int) -> tree.Stmt:
            return copy(own, shared, size, alignment)

        take = self._each_run(op.buffer, self.lowering.storage[op.buffer], room, backwards)
        fill = tree.If(self._is_whole(request), put, singly)
        return tree.Block([*statements, fill, self.together, take])

    def spread(self, op: ir.Spread) -> tree.Stmt:
        statements, room = self._free_room()
        shared = convert(self.block.pointer(room), types.Pointer(op.buffer.type))
        storage, size = self.lowering.storage, op.buffer.type.size or 1
        assert op.line.layout
        assert op.buffer.layout
        own = operators.index(shared, op.line.dimensions[0].coordinate)
        put = self.lowering.each_slot(
            op.line.layout, lambda slot: store(own, operators.index(storage[op.line], slot))
        )
        run = min(op.buffer.layout.runs[1], VECTOR_BYTES // size)
        column = op.buffer.dimensions[1].coordinate
        source = plus(shared, self.block.piece_place(op.number)[1], column)
        take = self.lowering.each_slot(
            op.buffer.layout,
            lambda slot: copy(plus(storage[op.buffer], slot), source, run * size, run * size),
            run,
        )
        return tree.Block([*statements, put, self.together, take])

    def emit(self, op: ir.Emit) -> tree.Stmt:
        """Lane 0 makes one group of bulk stores for each piece, though it may be empty."""
        block = self.block
        statements, room = self._free_room()
        statements.append(self._each_run(op.buffer, self.lowering.storage[op.buffer], room, copy))
        by_lanes = tree.Block([self.together, self._store_by_lanes(op, room)])
        if op.view:
            box, operands = box_operand(op.view, op.place)
            name = f"cp.async.bulk.tensor.{len(op.place)}d.global.shared::cta.bulk_group"
            send = ptx(f"{name} {box}, [${len(operands)}];", *operands, ("r", block.address(room)))
            fence = ptx("fence.proxy.async.shared::cta;")
            has_map = binary("&", block.mapped, 1 << block.machinery.views.index(op.view))
            by_engine = [fence, self.together, tree.If(binary("==", block.lane, 0), send)]
            statements.append(tree.If(has_map, tree.Block(by_engine), by_lanes))
        else:
            statements.append(by_lanes)
        statements += self._for_bulk_stores("cp.async.bulk.commit_group;")
        return tree.Block([*statements, tree.Evaluate(operators.update("+", self.emitted, 1))])

    def _for_bulk_stores(self, instruction: str) -> list[tree.Stmt]:
        by_one = tree.If(binary("==", self.block.lane, 0), ptx(instruction))
        return [by_one] * self.shape.bulk_store

    def _free_room(self) -> tuple[list[tree.Stmt], tree.Variable]:
        """Waits until the next piece's room can be written, and gives its offset."""
        statements: list[tree.Stmt] = []
        rooms = self.shape.outgoing_pieces
        offset = self.block.outgoing_offset(binary("%", self.emitted, rooms))
        room = temporary(statements, "room", offset, types.UNSIGNED)
        statements += self._for_bulk_stores(f"cp.async.bulk.wait_group.read {rooms - 1};")
        return [*statements, self.together], room

    def _registers(self, op: ir.Request) -> tree.Expr:
        assert op.buffer.layout
        stage = binary("%", op.turn, op.buffer.stages)
        return plus(self.lowering.storage[op.buffer], binary("*", stage, op.buffer.layout.slots))

    def _is_whole(self, op: ir.Request) -> tree.Expr:
        """Whether the piece is all in the nest, and aligned."""
        place, limits = _Place(op.window), op.window.limits
        is_aligned = self.block.call("is_in_vectors", place.start, 0, place.down)
        return every([is_aligned, *(binary(">=", x.high, x.dimension.size) for x in limits)])

    def _each_run(
        self,
        buffer: ir.Buffer,
        registers: Operand,
        room: tree.Variable,
        move: Callable[[tree.Expr, tree.Expr, int, int], tree.Stmt],
    ) -> tree.Stmt:
        """`move` gets a run's places in shared memory and in registers, its size and alignment."""
        layout, size = buffer.layout, buffer.type.size or 1
        assert layout
        row, column = (dimension.coordinate for dimension in layout.dimensions)
        run = min(layout.runs[1], VECTOR_BYTES // size)
        shared = self.block.pointer(plus(room, self.block.swizzled(row, binary("*", column, size))))

        def at(slot: tree.Variable) -> tree.Stmt:
            own = address_of(operators.index(registers, slot))
            return move(shared, own, run * size, run * size)

        return self.lowering.each_slot(layout, at, run)

    def _store_by_lanes(self, op: ir.Emit, room: tree.Variable) -> tree.Stmt:
        block, place, size = self.block, _Place(op.window), op.buffer.type.size or 1
        piece, width = block.pointer(room), binary("*", place.columns, size)
        singly = block.do(f"store_piece{size}", *place.by_elements(piece))
        if op.view or not op.window.contiguous:
            return singly
        in_vectors = block.do("store_vectors", place.start, piece, place.rows, width, place.down)
        fits = block.call("is_in_vectors", place.start, width, place.down)
        return tree.If(fits, in_vectors, singly)
