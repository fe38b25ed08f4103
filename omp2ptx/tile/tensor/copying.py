"""Lowers the copies of a product's factors into shared memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, conditional, convert, temporary
from omp2ptx.tile import ir
from omp2ptx.tile.ir import VECTOR_BYTES, Factor
from omp2ptx.tile.statements import copy, ptx, unrolled
from omp2ptx.tile.tensor.block import Block, plus, slot_of
from omp2ptx.tile.tensor.cores import ROW_BYTES, Copier

_ROW_VECTORS = ROW_BYTES // VECTOR_BYTES


def box_operand(view: ir.View, place: Sequence[Operand]) -> tuple[str, list[tuple[str, Operand]]]:
    """The operand that names a box of a view, as the first of an instruction's."""
    numbers = ", ".join(f"${number + 1}" for number in range(len(place)))
    return f"[$0, {{{numbers}}}]", [("l", view.parameters[0]), *(("r", each) for each in place)]


class Copies:
    def __init__(self, block: Block) -> None:
        self.block, self.factors = block, block.machinery.factors
        self.passing = {
            factor: tree.Variable(
                f"{factor.buffer.name}_passing",
                types.Array(types.UNSIGNED_CHAR, self._vectors(factor) * VECTOR_BYTES),
                aligned=VECTOR_BYTES,
            )
            for factor in self.factors
            if block.cores.copier is Copier.REGISTERS
        }

    def opening(self) -> list[tree.Stmt]:
        statements: list[tree.Stmt] = [*map(tree.Declare, self.passing.values())]
        if self.block.cores.copier is Copier.ENGINE:
            maps = (("l", factor.view.parameters[0]) for factor in self.factors)
            early = tree.Block([ptx("prefetch.tensormap [$0];", each) for each in maps])
            statements.append(tree.If(binary("==", self.block.thread, ir.WARP), early))
        return statements

    def fetch(self, op: ir.Fetch) -> tree.Stmt:
        step = operators.declare(self.block.machinery.step, op.step)
        if op.signal:
            return tree.Block([step, *self._by_engine(op, op.signal)])
        return tree.Block([step, *(self._by_threads(f, op.stage) for f in self.factors)])

    def land(self, op: ir.Land) -> tree.Stmt:
        def put(factor: Factor) -> tree.Stmt:
            return self._each_vector(
                factor,
                lambda number, row: copy(
                    self.block.pointer(self._destination(factor, op.stage, row)),
                    plus(self.passing[factor], binary("*", number, VECTOR_BYTES)),
                    VECTOR_BYTES,
                    VECTOR_BYTES,
                ),
            )

        return tree.Block([put(factor) for factor in self.factors])

    def _by_engine(self, op: ir.Fetch, signal: ir.Signal) -> list[tree.Stmt]:
        """The blocks of a cluster each copy a part of the second factor. A pair's first block hears
        of both their copies; others send their part to all."""
        block, shape = self.block, self.block.shape
        heard = block.signal_address(signal, slot_of(op.stage, signal.stages))
        expected = shape.stage_bytes * (1 + shape.is_pair)
        expect = ptx(
            f"mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], {expected};", ("r", heard)
        )
        statements = [tree.If(binary("==", block.rank, 0), expect) if shape.is_pair else expect]
        heard = block.call("in_block", heard, 0) if shape.is_pair else heard
        for factor, extent, sharers in zip(
            self.factors, (shape.rows, shape.columns), (1, shape.cluster), strict=True
        ):
            part, sends = extent // sharers, sharers > 1 and not shape.is_pair
            first = binary("*", block.rank, part * (sharers > 1))
            start = plus(block.tile_offset(factor, op.stage), binary("*", first, ROW_BYTES * sends))
            run = block.cores.depth if factor.transposed else part
            for done in range(0, part, run):
                place, side = [*factor.place], int(not factor.transposed)
                place[side] = plus(place[side], first, done)
                tensor, operands = box_operand(factor.view, place)
                to, told, whom = (f"${len(operands) + number}" for number in range(3))
                operands += [("r", block.address(plus(start, done * ROW_BYTES))), ("r", heard)]
                operands += [("h", (1 << sharers) - 1)] * sends
                name = f"cp.async.bulk.tensor.{len(place)}d{'.cta_group::2' * shape.is_pair}"
                name += ".shared::cluster.global.mbarrier::complete_tx::bytes"
                name += ".multicast::cluster" * sends
                text = f"{name} [{to}], {tensor}, [{told}]{f', {whom}' * sends};"
                statements.append(ptx(text, *operands))
        return statements

    def _vectors(self, factor: Factor) -> int:
        """That a thread copies of a stage."""
        buffer = factor.buffer
        return buffer.shared_bytes // (buffer.stages * VECTOR_BYTES * self.block.shape.threads)

    def _each_vector(
        self, factor: Factor, action: Callable[[tree.Variable, tree.Expr], tree.Stmt]
    ) -> tree.Stmt:
        """The action gets the vector's number among the thread's, and its row of shared memory."""
        number, block = tree.Variable("vector", types.UNSIGNED), self.block
        down = binary("*", number, block.shape.threads // _ROW_VECTORS)
        row = plus(binary("/", block.thread, _ROW_VECTORS), down)
        return unrolled(number, self._vectors(factor), [action(number, row)])

    def _byte(self) -> tree.Expr:
        return binary("*", binary("%", self.block.thread, _ROW_VECTORS), VECTOR_BYTES)

    def _destination(self, factor: Factor, stage: ir.Stage, row: Operand) -> tree.Expr:
        return plus(self.block.tile_offset(factor, stage), self.block.swizzled(row, self._byte()))

    def _by_threads(self, factor: Factor, stage: ir.Stage) -> tree.Stmt:
        """Vectors beyond the view become zeros."""
        block, view, size = self.block, factor.view, self.block.cores.size
        (base, *strides), height = view.parameters, factor.buffer.dimensions[0].size

        def move(number: tree.Variable, row: tree.Expr) -> tree.Stmt:
            statements: list[tree.Stmt] = []
            byte = plus(binary("*", binary("/", row, height), ROW_BYTES), self._byte())
            inside = (binary("/", byte, size), binary("%", row, height))
            place = [
                temporary(statements, "place", plus(start, own), types.UNSIGNED)
                for start, own in zip(factor.place, inside, strict=False)
            ]
            along, down = (
                binary("<", own, convert(count, types.UNSIGNED))
                for own, count in zip(place, view.counts, strict=False)
            )
            exists = binary("&", along, down)
            point: list[Operand] = [*place, *factor.place[2:]]
            steps: list[Operand] = [size, *strides]
            terms = zip(point, steps, strict=True)
            source = plus(base, *(binary("*", convert(a, types.LONG), b) for a, b in terms))
            if block.cores.copier is Copier.THREADS:
                instruction = ptx(
                    f"cp.async.cg.shared.global [$0], [$1], {VECTOR_BYTES}, $2;",
                    ("r", block.address(self._destination(factor, stage, row))),
                    ("l", conditional(exists, source, base)),
                    ("r", binary("*", exists, VECTOR_BYTES)),
                )
                return tree.Block([*statements, instruction])
            own = plus(self.passing[factor], binary("*", number, VECTOR_BYTES))
            length = convert(VECTOR_BYTES, types.SIZE)
            zero = tree.Primitive(
                types.VOID, "fill", [own, convert(0, types.UNSIGNED_CHAR), length]
            )
            read = tree.If(exists, copy(own, source, VECTOR_BYTES, VECTOR_BYTES))
            return tree.Block([*statements, tree.Evaluate(zero), read])

        return self._each_vector(factor, move)
