"""A block that runs a product, as its threads see it: who they are, and where things lie."""

from __future__ import annotations

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, convert
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.tile import ir
from omp2ptx.tile.ir import WARP, Factor, Signal, Stage
from omp2ptx.tile.tensor.cores import ROW_BYTES, Issuer
from omp2ptx.tile.tensor.shapes import GROUP_ROWS, GROUP_WARPS, SIGNAL_BYTES

_SIGNAL_SIZE = 8


def plus(first: Operand, *others: Operand) -> tree.Expr:
    result = operators.value(first)
    for other in others:
        result = binary("+", result, other)
    return result


def slot_of(stage: Stage, stages: int) -> tree.Expr:
    return binary("%", plus(stage.counter, stage.ahead), stages)


class Block:
    """Shared memory holds each factor's stages, then the outgoing pieces, then the signals."""

    def __init__(self, code: DeviceCode, program: ir.Program) -> None:
        assert program.machinery
        self.call, self.machinery = code.call, program.machinery
        self.shape, self.cores = program.machinery.shape, program.machinery.shape.cores
        self.thread, self.lane, self.rank, self.shared = (
            tree.Variable(name, types.UNSIGNED) for name in ("thread", "lane", "rank", "shared")
        )
        self.warp = program.machinery.warp
        self.mapped, self.splits, self.scratch = program.machinery.parameters
        used = (op.signal for op in ir.operations(program.body) if isinstance(op, ir.Wait))
        self.signals = list(dict.fromkeys(used))

    def do(self, name: str, *arguments: Operand) -> tree.Stmt:
        return tree.Evaluate(self.call(name, *arguments))

    def declarations(self) -> list[tree.Stmt]:
        """The warp's number is shuffled, which tells ptxas that all its lanes have the same."""
        warp = self.call("broadcast_word", -1, binary("/", self.thread, WARP), 0, WARP - 1)
        values: dict[tree.Variable, Operand] = {
            self.thread: self.call("thread_x"),
            self.lane: binary("%", self.thread, WARP),
            self.warp: warp,
            self.rank: self.call("cluster_rank") if self.shape.cluster > 1 else 0,
            self.shared: tree.Primitive(types.UNSIGNED, "shared memory", []),
        }
        return [operators.declare(variable, value) for variable, value in values.items()]

    def pointer(self, offset: Operand) -> tree.Expr:
        return plus(tree.Primitive(types.BYTE_POINTER, "shared memory", []), offset)

    def address(self, offset: Operand) -> tree.Expr:
        return plus(self.shared, offset)

    def tile_offset(self, factor: Factor, stage: Stage) -> tree.Expr:
        first, buffer = self.machinery.factors[0], factor.buffer
        start = 0 if factor is first else first.buffer.shared_bytes
        size = buffer.shared_bytes // buffer.stages
        return plus(start, binary("*", slot_of(stage, buffer.stages), size))

    def outgoing_offset(self, number: Operand) -> tree.Expr:
        shape = self.shape
        start = shape.stages * shape.stage_bytes if shape.outgoing_bytes else 0
        own = plus(binary("*", self.warp, shape.outgoing_pieces), number)
        return plus(start, binary("*", own, shape.piece_rows * ROW_BYTES))

    def signal_address(self, signal: Signal, slot: Operand) -> tree.Expr:
        earlier = sum(each.stages for each in self.signals[: self.signals.index(signal)])
        start = self.shape.shared_bytes - SIGNAL_BYTES
        return self.address(plus(start, binary("*", plus(earlier, slot), _SIGNAL_SIZE)))

    @property
    def spare_offset(self) -> int:
        """Of a word after the signals."""
        return self.shape.shared_bytes - _SIGNAL_SIZE

    def first_row(self, fragment: Operand) -> tree.Expr:
        """In the block's tile, of one of the warp's runs of rows."""
        shape, warp = self.shape, binary("%", self.warp, self.shape.tile_warps)
        if self.cores.issuer is Issuer.WARPGROUP:
            group = binary("*", binary("/", warp, GROUP_WARPS), shape.warp_rows * GROUP_WARPS)
            inside = binary("*", binary("%", warp, GROUP_WARPS), shape.piece_rows)
            return plus(group, inside, binary("*", fragment, GROUP_ROWS))
        own = binary("*", binary("/", warp, shape.warps_across), shape.warp_rows)
        return plus(own, binary("*", fragment, shape.piece_rows))

    def first_column(self) -> tree.Expr:
        return binary("*", binary("%", self.warp, self.shape.warps_across), self.shape.warp_columns)

    def piece_place(self, number: Operand) -> tuple[tree.Expr, tree.Expr]:
        """Which of the warp's runs of rows it is in, and its first column among the warp's."""
        width = self.machinery.piece.dimensions[1].size
        across, number = self.shape.warp_columns // width, convert(number, types.UNSIGNED)
        return binary("/", number, across), binary("*", binary("%", number, across), width)

    def swizzled(self, row: Operand, byte: Operand) -> tree.Expr:
        return self.call("swizzled", row, byte)
