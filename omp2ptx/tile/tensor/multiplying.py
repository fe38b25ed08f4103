"""Lowers a product's multiplications, and holds its sums: in registers, or in tensor memory."""

from __future__ import annotations

from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.operators import Operand, address_of, binary, convert, temporary
from omp2ptx.offload.context import store
from omp2ptx.tile import ir
from omp2ptx.tile.ir import VECTOR_BYTES, Factor
from omp2ptx.tile.statements import ptx, unrolled
from omp2ptx.tile.tensor.block import Block, plus, slot_of
from omp2ptx.tile.tensor.cores import ATOM_BYTES, ROW_BYTES, Issuer
from omp2ptx.tile.tensor.shapes import GROUP_ROWS, GROUP_WARPS

_ATOMS = ROW_BYTES // ATOM_BYTES  # in a step
_SWIZZLE_BYTES = 8 * ROW_BYTES  # after which the pattern repeats
_LETTERS = {"f32": "f", "f64": "d", "s32": "r"}

# Fields of tcgen05's descriptor of an instruction.
_KINDS = {"f16": "f16", "bf16": "f16", "tf32": "tf32", "u8": "i8", "s8": "i8"}
_FORMATS = {"f16": 0, "bf16": 1, "tf32": 2, "u8": 0, "s8": 1, "f32": 1, "s32": 2}


def _counter(name: str) -> tree.Variable:
    return tree.Variable(name, types.UNSIGNED)


def sums_for(block: Block) -> WarpSums | GroupSums | TensorMemorySums:
    if block.cores.issuer is Issuer.THREAD:
        return TensorMemorySums(block)
    return WarpSums(block) if block.cores.issuer is Issuer.WARP else GroupSums(block)


class RegisterSums:
    """A thread has two columns of two rows in each 16 x 8 of its warp's, row by row of those."""

    def __init__(self, block: Block) -> None:
        self.block, self.shape, self.cores = block, block.shape, block.cores
        self.count = self.shape.warp_rows * self.shape.warp_columns // ir.WARP
        type_ = types.Array(self.cores.sum, self.count)
        self.values = tree.Variable("sums", type_, aligned=VECTOR_BYTES)
        self.letter = _LETTERS[self.cores.sum_name]

    def clear(self) -> tree.Stmt:
        return tree.Declare(self.values, tree.Initializer([]))

    def first_of(self, fragment: Operand, column: Operand) -> tree.Expr:
        """The index of the sums of the 16 x 8 in that run of rows that starts at that column."""
        return binary("/", plus(binary("*", fragment, self.shape.warp_columns), column), 2)

    def take(self, op: ir.Take, target: tree.Variable) -> tree.Stmt:
        slot, slots = _counter("slot"), self.block.machinery.piece.slots
        row, column = binary("/", slot, slots // 2), binary("%", slot, slots // 2)
        own = plus(
            binary("*", binary("/", column, 2), 4), binary("*", row, 2), binary("%", slot, 2)
        )
        index = plus(self.first_of(*self.block.piece_place(op.number)), own)
        move = store(operators.index(target, slot), operators.index(self.values, index))
        return unrolled(slot, slots, [move])


class WarpSums(RegisterSums):
    def multiply(self, op: ir.Multiply) -> tree.Stmt:
        shape, (left, right) = self.shape, self.block.machinery.factors
        atom, down, across = _counter("atom"), _counter("down"), _counter("across")
        is_double = self.cores.size == 8
        word, letter = (types.DOUBLE, "d") if is_double else (types.UNSIGNED, "r")
        words = 2 if is_double else 4  # that a thread has of 16 rows or columns
        a, b = (
            tree.Variable(factor.buffer.name, types.Array(word, extent // 16 * words))
            for factor, extent in ((left, shape.warp_rows), (right, shape.warp_columns))
        )
        reads = [
            self._read(left, op.stage, self.block.first_row(0), shape.warp_rows, atom, a),
            self._read(right, op.stage, self.block.first_column(), shape.warp_columns, atom, b),
        ]
        sum_ = self.cores.sum_name
        names = f"{sum_}.{self.cores.left}.{self.cores.right}.{sum_}"
        first = self.first_of(down, binary("*", across, 8))
        parts = [
            ptx(
                f"mma.sync.aligned.{part.shape}.row.col.{names} {{$0}}, {{$1}}, {{$2}}, {{$0}};",
                (f"+{len(part.sums)}{self.letter}", plus(self.values, first, part.sums[0])),
                (f"{len(part.left)}{letter}", plus(a, binary("*", down, words), part.left[0])),
                (
                    f"{len(part.right)}{letter}",
                    plus(b, binary("*", across, words // 2), part.right[0]),
                ),
            )
            for part in self.cores.parts
        ]
        each = unrolled(
            down, shape.warp_rows // 16, [unrolled(across, shape.warp_columns // 8, parts)]
        )
        return unrolled(atom, _ATOMS, [tree.Declare(a), tree.Declare(b), *reads, each])

    def _read(
        self,
        factor: Factor,
        stage: ir.Stage,
        first: Operand,
        extent: int,
        atom: tree.Variable,
        target: tree.Variable,
    ) -> tree.Stmt:
        """Loads an atom's fragments of the warp's rows, or columns."""
        lane, size, done = self.block.lane, self.cores.size, _counter("done")
        if size == 8:
            # Any order of an atom's depths will do. This one has no bank conflict either way round.
            quarter = binary("%", lane, 4)
            depth = plus(binary("%", quarter, 2), binary("*", quarter, 2))
            depth = plus(depth, binary("*", binary("/", quarter, 2), 8))
            own = plus(first, binary("/", lane, 4)), depth
            address = self._address(factor, stage, own, (done, binary("*", atom, 2)))
            place = plus(target, binary("/", done, 8))
            load = ptx("ld.shared.f64 $0, [$1];", ("=1d", place), ("r", address))
            return unrolled(done, extent, [load], 8)
        halves = binary("%", binary("/", lane, 8), 2), binary("/", lane, 16)
        far, deep = halves if factor is self.block.machinery.factors[0] else halves[::-1]
        side, depth = plus(first, binary("*", far, 8)), binary("*", deep, VECTOR_BYTES // size)
        row = binary("%", lane, 8)
        own = (side, plus(depth, row)) if factor.transposed else (plus(side, row), depth)
        address = self._address(factor, stage, own, (done, binary("*", atom, ATOM_BYTES // size)))
        place = plus(target, binary("/", done, 4))
        name = f"ldmatrix.sync.aligned.m8n8.x4{'.trans' * factor.transposed}.shared.b16"
        loads = [ptx(f"{name} {{$0}}, [$1];", ("=4r", place), ("r", address))]
        if self.cores.left == "tf32":
            loads += [ptx("cvt.rna.tf32.f32 $0, $0;", ("+1r", plus(place, n))) for n in range(4)]
        return unrolled(done, extent, loads, 16)

    def _address(
        self,
        factor: Factor,
        stage: ir.Stage,
        own: tuple[Operand, Operand],
        fixed: tuple[Operand, Operand],
    ) -> tree.Expr:
        """Of the element whose side and depth are the thread's `own`, with the bits of `fixed` ones
        flipped. Swizzling keeps that form, so most of a fixed part is an offset for free."""
        block, size = self.block, self.cores.size

        def offset(side: Operand, depth: Operand) -> tree.Expr:
            if not factor.transposed:
                return block.swizzled(side, binary("*", depth, size))
            width = self.cores.depth  # of each panel, which is as many rows high
            row = plus(binary("*", binary("/", side, width), width), depth)
            return block.swizzled(row, binary("*", binary("%", side, width), size))

        low, high = (binary("&", offset(*fixed), m) for m in (_SWIZZLE_BYTES - 1, -_SWIZZLE_BYTES))
        start = block.address(block.tile_offset(factor, stage))
        return plus(start, binary("^", offset(*own), low), high)


def _descriptors(
    block: Block, statements: list[tree.Stmt], factor: Factor, stage: ir.Stage, first: Operand
) -> list[tree.Expr]:
    """For each atom, from a row or column on. They count in 16 bytes. A transposed factor has
    panels 128 bytes wide, and steps through their rows."""
    cores, in_tensor_memory = block.cores, block.cores.issuer is Issuer.THREAD
    start = block.address(plus(block.tile_offset(factor, stage), binary("*", first, ROW_BYTES)))
    start = binary("/", binary("&", start, (1 << 18) - 1), VECTOR_BYTES)
    panels_apart = cores.depth * ROW_BYTES // VECTOR_BYTES if factor.transposed else 1
    low = temporary(statements, "descriptor", plus(start, panels_apart << 16), types.UNSIGNED)
    swizzle_128, version = 1 << 30, in_tensor_memory << 14
    high = (_SWIZZLE_BYTES // VECTOR_BYTES | swizzle_128 | version) << 32
    apart = ATOM_BYTES // cores.size * ROW_BYTES if factor.transposed else ATOM_BYTES
    lows = (plus(low, atom * apart // VECTOR_BYTES) for atom in range(_ATOMS))
    return [binary("|", convert(each, types.SIZE), high) for each in lows]


class GroupSums(RegisterSums):
    def settle(self, op: ir.Settle) -> tree.Stmt:
        """The last wait names the sums, so that no use of them moves above it."""
        wait, sums = f"wgmma.wait_group.sync.aligned {op.pending};", f"+{self.count}{self.letter}"
        return ptx(wait) if op.pending else ptx(wait, (sums, self.values))

    def multiply(self, op: ir.Multiply) -> tree.Stmt:
        block, shape, cores = self.block, self.shape, self.cores
        left, right = block.machinery.factors
        statements: list[tree.Stmt] = []
        group = binary("/", binary("%", block.warp, shape.tile_warps), GROUP_WARPS)
        top, fragments = binary("*", group, shape.warp_rows * GROUP_WARPS), shape.warp_rows // 16
        rows = [
            _descriptors(block, statements, left, op.stage, plus(top, fragment * GROUP_ROWS))
            for fragment in range(fragments)
        ]
        columns = _descriptors(block, statements, right, op.stage, 0)
        size = f"m{GROUP_ROWS}n{shape.columns}k{ATOM_BYTES // cores.size}"
        name = f"wgmma.mma_async.sync.aligned.{size}.{cores.sum_name}.{cores.left}.{cores.right}"
        options = ", 1, 1" * (cores.size > 1)
        options += f", {int(left.transposed)}, {int(right.transposed)}" * cores.transposes
        text = f"{{ .reg .pred p; setp.ne.b32 p, $3, 0; {name} {{$0}}, $1, $2, p{options}; }}"
        own, replaces = self.count // fragments, op.adds is not None
        assert op.adds is None or constants.evaluate(op.adds) == 0
        statements += [tree.Declare(self.values)] * replaces
        statements.append(ptx("wgmma.fence.sync.aligned;"))
        statements += [
            ptx(
                text,
                (f"{'=+'[adds]}{own}{self.letter}", plus(self.values, fragment * own)),
                ("l", rows[fragment][atom]),
                ("l", columns[atom]),
                ("r", adds),
            )
            for atom in range(_ATOMS)
            for adds in [int(atom > 0 or not replaces)]
            for fragment in range(fragments)
        ]
        return tree.Block([*statements, ptx("wgmma.commit_group.sync.aligned;")])


class TensorMemorySums:
    """Two copies, side by side. A row of a tile is a lane of that memory."""

    def __init__(self, block: Block) -> None:
        self.block, self.shape, self.cores = block, block.shape, block.cores
        self.start = _counter("tensor_memory")
        self.group = f"cta_group::{self.shape.cluster}"

    def _by_one_warp(self, *statements: tree.Stmt) -> tree.Stmt:
        return tree.If(binary("==", self.block.warp, 0), tree.Block(list(statements)))

    def allocate(self) -> tree.Stmt:
        """Its address can be read after a barrier."""
        name = f"tcgen05.alloc.{self.group}.sync.aligned.shared::cta.b32"
        where = self.block.address(self.block.spare_offset)
        return self._by_one_warp(
            self.block.do("warp_barrier", -1),
            ptx(f"{name} [$0], {2 * self.shape.columns};", ("r", where)),
            ptx(f"tcgen05.relinquish_alloc_permit.{self.group}.sync.aligned;"),
        )

    def find(self) -> tree.Stmt:
        word = convert(self.block.pointer(self.block.spare_offset), types.Pointer(types.UNSIGNED))
        return operators.declare(self.start, operators.deref(word))

    def release(self) -> tree.Stmt:
        name = f"tcgen05.dealloc.{self.group}.sync.aligned.b32"
        return self._by_one_warp(ptx(f"{name} $0, {2 * self.shape.columns};", ("r", self.start)))

    def _copy(self, stage: ir.Stage | None) -> tree.Expr:
        assert stage
        return plus(self.start, binary("*", slot_of(stage, 2), self.shape.columns))

    def multiply(self, op: ir.Multiply) -> tree.Stmt:
        shape, cores, (left, right) = self.shape, self.cores, self.block.machinery.factors
        statements: list[tree.Stmt] = []
        atoms = [_descriptors(self.block, statements, f, op.stage, 0) for f in (left, right)]
        fields = {
            4: _FORMATS[cores.sum_name],
            7: _FORMATS[cores.left],
            10: _FORMATS[cores.right],
            15: left.transposed,
            16: right.transposed,
            17: shape.columns // 8,
            24: shape.rows * shape.cluster // 16,
        }
        described = sum(value << shift for shift, value in fields.items())
        name = f"tcgen05.mma.{self.group}.kind::{_KINDS[cores.left]}"
        text = f"{{ .reg .pred p; setp.ne.b32 p, $4, 0; {name} [$0], $1, $2, $3, p; }}"
        assert op.adds
        for atom, (a, b) in enumerate(zip(*atoms, strict=True)):
            operands = ("r", self._copy(op.into)), ("l", a), ("l", b), ("r", described)
            statements.append(ptx(text, *operands, ("r", 1 if atom else op.adds)))
        return tree.Block(statements)

    def take(self, op: ir.Take, target: tree.Variable) -> tree.Stmt:
        lanes = binary("<<", self.block.first_row(0), 16)
        address = plus(self._copy(op.stage), lanes, self.block.piece_place(op.number)[1])
        count = self.block.machinery.piece.slots
        load = f"tcgen05.ld.sync.aligned.32x32b.x{count}.b32 {{$0}}, [$1];"
        operands = (f"={count}r", address_of(target)), ("r", address)
        together = self.block.do("warp_barrier", -1)
        return tree.Block([together, ptx(f"{load} tcgen05.wait::ld.sync.aligned;", *operands)])
