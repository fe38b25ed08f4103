"""Turns a tile program into the scalar code of one thread."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, address_of, binary, conditional, convert
from omp2ptx.frontend.traversal import free_variables, map_children
from omp2ptx.offload.context import store
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.tile import block_order, ir, layouts
from omp2ptx.tile.ir import Buffer, Element, Layout, Limit, Operation, Operations, Program
from omp2ptx.tile.rewriting import substituted
from omp2ptx.tile.statements import copy, every, pinned, ptx, unrolled
from omp2ptx.tile.stepping import Steps


def lower(code: DeviceCode, program: Program) -> tree.Stmt:
    return Lowering(code, program).kernel()


def _within(
    limits: tuple[Limit, ...], last: ir.Dimension | None = None, run: int = 1
) -> list[tree.Expr]:
    """That the point is, and also the rest of a run from it along `last`."""
    tests = []
    for limit in limits:
        coordinate = limit.dimension.coordinate
        tests.append(
            binary(
                "<",
                binary("+", coordinate, (run - 1) * (limit.dimension is last)),
                clamped(limit.high, limit),
            )
        )
        tests += [binary(">=", coordinate, clamped(limit.low, limit))] if limit.low else []
    return tests


def clamped(bound: tree.Expr, limit: Limit) -> tree.Expr:
    """As an int, since a GPU compares those in one instruction."""
    size = limit.dimension.size
    above = conditional(binary("<", bound, 0), 0, bound)
    return convert(conditional(binary("<", bound, size), above, size), types.INT)


def _offset(window: ir.Window) -> tree.Expr:
    """Of the point at hand. A window that repeats its edge is small enough for 32 bits, which
    halves the registers that a loop of loads keeps."""
    inside: tree.Expr = convert(0, types.UNSIGNED if window.repeats_edge else types.LONG)
    for dimension, stride in window.strides.items():
        place = operators.lvalue(dimension.coordinate)
        for limit in window.limits if window.repeats_edge else ():
            if limit.dimension is dimension:
                run = window.vector if dimension is window.contiguous else 1
                last = binary("-", clamped(limit.high, limit), run)
                place = conditional(binary("<", place, last), place, last)
        inside = binary("+", inside, binary("*", convert(stride, inside.type), place))
    return binary("+", window.offset, convert(inside, types.LONG))


class Lowering:
    def __init__(self, code: DeviceCode, program: Program) -> None:
        self.code, self.call, self.program = code, code.call, program
        self.thread = tree.Variable("thread", types.UNSIGNED)
        self.storage = {buffer: self._storage(buffer) for buffer in program.buffers}
        self.slice: tuple[tree.Variable, int] | None = None  # its first slot, and how many
        self.steps = Steps(self)

    def kernel(self) -> tree.Stmt:
        statements: list[tree.Stmt] = [operators.declare(self.thread, self.call("thread_x"))]
        if lane := self.program.lane:
            statements.append(operators.declare(lane.coordinate, binary("%", self.thread, ir.WARP)))
            statements.append(tree.Evaluate(operators.update("/", self.thread, ir.WARP)))
        counts = block_order.tile_counts(statements, self.program)
        statements += block_order.origins(self.program, counts, self.call("block_x"))
        used = 0
        for buffer, variable in self.storage.items():
            if isinstance(variable.type, types.Pointer):
                start = tree.Primitive(types.BYTE_POINTER, "shared memory", [])
                statements.append(operators.declare(variable, binary("+", start, used)))
                used += -(-buffer.shared_bytes // ir.VECTOR_BYTES) * ir.VECTOR_BYTES
            else:
                zeros = tree.Initializer([]) if buffer.layout else None
                statements.append(tree.Declare(variable, zeros))
        body = self.sequence(self.program.body)
        return tree.Block([*statements, *map(tree.Declare, self.steps.fragments.values()), body])

    def _storage(self, buffer: Buffer) -> tree.Variable:
        if self.program.is_dynamic and not buffer.layout:
            return tree.Variable(buffer.name, types.Pointer(buffer.type))
        length = buffer.stages * (buffer.layout.slots if buffer.layout else buffer.stage_length)
        storage = tree.Storage.AUTOMATIC if buffer.layout else tree.Storage.TEAM
        type_ = types.Array(buffer.type, length)
        return tree.Variable(buffer.name, type_, storage=storage, aligned=ir.VECTOR_BYTES)

    def sequence(self, body: Operations) -> tree.Stmt:
        return tree.Block([self.operation(op) for op in body])

    def operation(self, op: Operation) -> tree.Stmt:
        match op:
            case ir.Scalar():
                return (
                    tree.If(binary("==", self.thread, 0), op.statement)
                    if op.alone
                    else op.statement
                )
            case ir.Load() | ir.Store():
                return self._transfer(op)
            case ir.Map():
                return self._map(op)
            case ir.Reduce():
                return self._reduce(op)
            case ir.Barrier():
                return tree.Evaluate(self.call("aligned_barrier", 0))
            case ir.Copy():
                return self._start_copy(op)
            case ir.Commit():
                return ptx("cp.async.commit_group;")
            case ir.AwaitCopies():
                return ptx(f"cp.async.wait_group {op.pending};")
            case ir.Repeat():
                test, step = binary("<", op.counter, op.count), operators.update("+", op.counter, 1)
                return tree.Loop(
                    [], test, step, self.sequence(op.body), unroll=int(not op.unrolled)
                )
            case ir.Slices():
                return self._slices(op)
            case ir.While():
                return replace(op.header, body=self.sequence(op.body))
            case ir.When():
                return tree.If(op.condition, self.sequence(op.body), self.sequence(op.otherwise))
        raise AssertionError("a contraction is staged before it is lowered")

    def at_slot(self, layout: Layout, slot: Operand, body: tree.Stmt) -> tree.Stmt:
        slot = convert(slot, types.UNSIGNED)
        values = layouts.coordinates(layout, self.thread, slot)
        pairs = zip(layout.dimensions, values, strict=True)
        used = free_variables(body)
        known = [operators.declare(d.coordinate, v) for d, v in pairs if d.coordinate in used]
        placed = tree.Block([*known, body])
        exists = layouts.slot_exists(layout, self.thread, slot)
        return tree.If(exists, placed) if exists else placed

    def each_slot(
        self, layout: Layout, action: Callable[[tree.Variable], tree.Stmt], step: int = 1
    ) -> tree.Stmt:
        slot = tree.Variable("slot", types.INT)
        return self._over_slots(layout, slot, self.at_slot(layout, slot, action(slot)), step)

    def _over_slots(
        self, layout: Layout, slot: tree.Variable, body: tree.Stmt, step: int = 1
    ) -> tree.Stmt:
        if not self.slice:
            return unrolled(slot, layout.slots, [body], step)
        (first, count), own = self.slice, tree.Variable("own", slot.type)
        return unrolled(own, count, [operators.declare(slot, binary("+", first, own)), body], step)

    def _slices(self, op: ir.Slices) -> tree.Stmt:
        """Their addresses are worked out afresh, and so take no registers until then."""
        first = tree.Variable("slice", types.UNSIGNED)
        afresh = map(pinned, [self.thread, *(axis.origin for axis in self.program.grid)])
        self.slice = first, op.slots
        body = self.sequence(op.body)
        self.slice = None
        return tree.Block([*afresh, unrolled(first, op.layout.slots, [body], op.slots)])

    def _map(self, op: ir.Map) -> tree.Stmt:
        if op.along:
            return self.steps.lower(op)
        slot = tree.Variable("slot", types.UNSIGNED)
        return self._over_slots(op.layout, slot, self.point(op, slot, {}))

    def point(self, op: ir.Map, slot: tree.Variable, held: Mapping[Buffer, tree.Expr]) -> tree.Stmt:
        """The map's body for one slot. `held` has the elements that are read already."""

        def resolved(node: tree.Node) -> tree.Node:
            node = map_children(node, resolved)
            if not isinstance(node, Element):
                return node
            if node.buffer.layout:
                return operators.index(self.storage[node.buffer], slot, node.at)
            return held.get(node.buffer) or self.shared(node, op.stage)

        body = resolved(op.body)
        assert isinstance(body, tree.Stmt)
        return self.at_slot(op.layout, slot, tree.If(every([*_within(op.limits), *op.mask]), body))

    def shared(self, element: Element, stage: ir.Stage | None) -> tree.Expr:
        buffer, (*row, column) = element.buffer, element.coordinates
        start = operators.value(self.storage[buffer])
        if stage and buffer.stages > 1:
            step = binary("+", convert(stage.counter, types.UNSIGNED), stage.ahead)
            start = binary(
                "+", start, binary("*", binary("%", step, buffer.stages), buffer.stage_length)
            )
        start = binary("+", start, binary("*", row[0], buffer.pitch)) if row else start
        return operators.index(start, column, element.at)

    def _transfer(self, op: ir.Load | ir.Store) -> tree.Stmt:
        buffer, window, layout = op.buffer, op.window, op.buffer.layout
        assert layout
        size, last = buffer.type.size or 1, layout.dimensions[-1]
        offset = _offset(window)
        address = convert(
            binary("+", convert(window.base, types.BYTE_POINTER), offset),
            types.Pointer(buffer.type),
        )

        def move(slot: Operand, count: int, otherwise: tree.Stmt | None) -> tree.Stmt:
            own = operators.index(self.storage[buffer], slot)
            target, source = (own, operators.deref(address))[
                :: 1 if isinstance(op, ir.Load) else -1
            ]
            moved = store(target, source)
            if count > 1:
                moved = copy(address_of(target), address_of(source), count * size, count * size)
            tests = [] if window.repeats_edge else _within(window.limits, last, count)
            run_end = {last.coordinate: binary("+", last.coordinate, count - 1)}
            tests += [*window.mask, *(substituted(t, run_end) for t in window.mask if count > 1)]
            if window.span:
                end = binary("+", offset, count * size)
                tests += [binary(">=", offset, window.span[0]), binary("<=", end, window.span[1])]
            return tree.If(every(tests), moved, otherwise)

        def single(slot: Operand) -> tree.Stmt:
            return move(slot, 1, None)

        def vector(slot: tree.Variable) -> tree.Stmt:
            lane = tree.Variable("element", types.INT)
            each = [
                single(binary("+", slot, lane)),
                tree.Evaluate(operators.update("+", last.coordinate, 1)),
            ]
            is_cut = window.mask or ((window.limits or window.span) and not window.whole_vectors)
            return move(
                slot, window.vector, unrolled(lane, window.vector, each) if is_cut else None
            )

        return self.each_slot(layout, vector if window.vector > 1 else single, window.vector)

    def _start_copy(self, op: ir.Copy) -> tree.Stmt:
        buffer, window = op.buffer, op.window
        size = window.vector * (buffer.type.size or 0)
        point = [operators.lvalue(dimension.coordinate) for dimension in buffer.dimensions]
        target = address_of(self.shared(Element(buffer.type, buffer, point), op.stage))
        cached = "cg" if size == ir.VECTOR_BYTES else "ca"
        instruction = ptx(
            f"cp.async.{cached}.shared.global [$0], [$1], {size};",
            ("r", tree.Primitive(types.UNSIGNED, "shared address", [target])),
            ("l", binary("+", convert(window.base, types.BYTE_POINTER), _offset(window))),
        )
        return self.each_slot(op.layout, lambda _: instruction, window.vector)

    def _reduce(self, op: ir.Reduce) -> tree.Stmt:
        """Each warp leaves its value in shared memory; then every thread folds those in order."""
        value, lane = op.accumulation.target, self.program.lane

        def partial(warp: Operand) -> tree.Expr:
            place = [operators.lvalue(warp), *([operators.lvalue(lane.coordinate)] if lane else [])]
            return self.shared(Element(op.partials.type, op.partials, place), None)

        if lane:
            statements = [store(partial(self.thread), value)]
        else:
            is_first = binary("==", binary("%", self.thread, ir.WARP), 0)
            leave = store(partial(binary("/", self.thread, ir.WARP)), value)
            statements = [self._fold_warp(op), tree.If(is_first, leave)]
        warp = tree.Variable("warp", types.INT)
        gather = store(value, op.accumulation.combined(value, partial(binary("+", warp, 1))))
        statements += [self.operation(ir.Barrier()), store(value, partial(0))]
        return tree.Block(
            [*statements, unrolled(warp, self.program.threads // ir.WARP - 1, [gather])]
        )

    def _fold_warp(self, op: ir.Reduce) -> tree.Stmt:
        """Into its first thread's value, by shuffles."""
        value = op.accumulation.target
        size, halving = value.type.size or 0, tree.Variable("halving", types.INT)
        words = tree.Variable("words", types.Array(types.UNSIGNED, 2), aligned=8)
        other = tree.Variable("other", types.unqualified(value.type))
        distance = binary(">>", ir.WARP // 2, halving)
        shuffles = [
            store(word, self.call("shuffle_down_word", -1, word, distance, ir.WARP - 1))
            for word in (operators.index(words, number) for number in range(-(-size // 4)))
        ]
        fold = [
            tree.Declare(words, tree.Initializer([])),
            tree.Declare(other),
            copy(address_of(words), address_of(value), size, size),
            *shuffles,
            copy(address_of(other), address_of(words), size, size),
            store(value, op.accumulation.combined(value, operators.lvalue(other))),
        ]
        return unrolled(halving, ir.WARP.bit_length() - 1, fold)
