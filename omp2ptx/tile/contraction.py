"""Builds a contraction's program. Its operands are staged in shared memory, and each thread keeps
several points in registers. Each point takes its steps one by one, so the code that combines them
can be anything.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary
from omp2ptx.frontend.traversal import free_variables, walk, written_variables
from omp2ptx.tile import diagonals, ir, layouts, projection
from omp2ptx.tile.folds import Contraction, Fold
from omp2ptx.tile.ir import Element, Operation, Program
from omp2ptx.tile.nest import Access
from omp2ptx.tile.polynomials import Index
from omp2ptx.tile.rewriting import replaced, statements_of, substituted, without_unused
from omp2ptx.tile.subject import Subject
from omp2ptx.tile.tiling import Registers, Tiling, UnsuitedError, needs_limits

_BAND = 8
_SLICE_SLOTS = 16  # with more, ptxas may run short of registers, and then ignores their banks
_LANES = 8  # a warp then reads 8 vectors of one operand and 4 of the other, each in one access


@dataclass(frozen=True)
class Shape:
    """Of a block's tile, and of a thread's part of it."""

    rows: int
    columns: int
    depth: int
    thread_rows: int
    thread_columns: int
    stages: int = 2
    resident_blocks: int = 1


def build(subject: Subject, found: Contraction, shape: Shape, aligned: bool) -> Program:
    tiling, axes = Tiling(subject, aligned, whole_vectors=True), (found.down, found.across)
    tiling.cut_axes({found.down: shape.rows, found.across: shape.columns})
    occupied = tiling.occupied
    dimensions = tuple(tiling.dimensions[axis] for axis in axes)
    points = (shape.thread_rows, shape.thread_columns)
    run = ir.VECTOR_BYTES // max(4, *(access.size for access in found.operands))
    layout = layouts.blocked(dimensions, points, tuple(min(run, count) for count in points), _LANES)
    registers, left = hold_others(tiling, found, layout)

    values = tiling.values
    loops = [_FoldLoops(tiling, found, fold, shape.depth) for fold in found.folds]
    marks = {each.fold.root: each.values for each in loops}
    elements = {node: element for each in loops for node, element in each.elements.items()}
    body = projection.project(subject, subject.nest.body, values, marks)
    parts = _phases(subject, tiling, layout, replaced(body, registers.elements | elements))
    if len(parts) != 2 * len(loops) + 1:
        raise UnsuitedError("its inner loop is inside a call or a statement that may be skipped")
    steps = parts[1::2]
    if not all(map(subject.is_harmless, steps)):
        raise UnsuitedError("its inner loop is not safe to run past the edge of a tile")

    limits = tuple(tiling.limits[axis] for axis in axes)
    first_map, *later_maps = (
        ir.Map(
            layout,
            code,
            limits if needs_limits(subject, [a for a in left if _has(code, a)], axes, code) else (),
            mask=tiling.mask,
        )
        for code in parts[::2]
    )
    *folding, last_map = (
        operation
        for each, step, after in zip(loops, steps, later_maps, strict=True)
        for operation in (*each.operations(layout, step), after)
    )
    early = {node.buffer for code in parts[:-1] for node in walk(code) if isinstance(node, Element)}
    sums = _float_sums(tree.Block(steps)) if aligned and layout.slots > _SLICE_SLOTS else []
    first_loads = [load for load in registers.loads if load.buffer in early]
    ending: tuple[Operation, ...] = (
        *(load for load in registers.loads if load.buffer not in early),
        *(_loosening(subject, each) for each in sums),
        last_map,
        *registers.stores,
    )
    if layout.slots > _SLICE_SLOTS:
        ending = (ir.Slices(layout, _SLICE_SLOTS, ending),)
    operations: tuple[Operation, ...] = (
        *first_loads,
        first_map,
        *(_loosening(subject, each) for each in sums if first_loads),
        *folding,
        *ending,
    )
    for test in occupied:
        operations = (ir.When(test, operations),)
    program = Program(
        tuple(tiling.grid),
        layout.thread_count,
        operations,
        shape.stages,
        band=_BAND,
        resident_blocks=shape.resident_blocks,
    )
    return replace(program, conditions=tuple(tiling.conditions))


def _float_sums(step: tree.Stmt) -> list[ir.Buffer]:
    targets = (node.target for node in walk(step) if isinstance(node, tree.Assign | tree.Update))
    buffers = (each.buffer for each in targets if isinstance(each, Element))
    return [each for each in dict.fromkeys(buffers) if each.type == types.FLOAT]


def _loosening(subject: Subject, buffer: ir.Buffer) -> ir.Map:
    """A sum that stays in the register of a vector's load or store is in that one's bank, as is the
    operand of its column. Moved, it lets ptxas give each step's registers different banks."""
    assert buffer.layout
    element = Element(buffer.type, buffer)
    moved = tree.Assign(buffer.type, element, subject.code.call("moved", element))
    return ir.Map(buffer.layout, tree.Evaluate(moved))


def hold_others(
    tiling: Tiling, found: Contraction, layout: ir.Layout
) -> tuple[Registers, list[Access]]:
    """Moves to registers what it can of the accesses that are not operands, and lists the rest."""
    accesses = tiling.subject.nest.shared_accesses
    others = [access for access in accesses if access not in found.operands]
    registers = Registers(tiling, layout, (found.down, found.across))
    registers.hold(others)
    left = [access for access in others if access.node not in registers.elements]
    folding = {fold.root for fold in found.folds}
    if stray := next((access for access in left if folding & {*access.loops}), None):
        raise UnsuitedError(f"'{stray.text}' cannot be kept in a register")
    return registers, left


def _has(code: tree.Stmt, access: Access) -> bool:
    """Whether the access may be in the code: one that holds a moved access is a new node."""
    return any(getattr(node, "at", None) is access.node.at for node in walk(code))


class _FoldLoops:
    """Cuts a fold's innermost loop into tiles, and loads its operands for each."""

    def __init__(self, tiling: Tiling, found: Contraction, fold: Fold, size: int) -> None:
        self.fold = fold
        self.counters = [tree.Variable(f"{loop.name}_step", types.LONG) for loop in fold.chain]
        inner = fold.chain[-1]
        self.diagonal = diagonals.Diagonal(tiling, inner) if tiling.subject.steps else None
        for loop, counter in zip(fold.chain, self.counters, strict=True):
            assert loop.index
            assert loop.first is not None
            passed = binary("*", counter, size) if loop is inner else counter
            tiling.origins[loop.index] = binary("+", loop.first.expression(), passed)
            tiling.dimensions.pop(loop.index, None)  # of an earlier fold over the same range
        assert inner.index
        origin = tiling.origins[inner.index]
        origin = binary("+", origin, self.diagonal.skipped) if self.diagonal else origin
        self.depth = tiling.cut(inner, size, origin)
        tiling.conditions.append(binary(">", inner.count.expression(), 0))
        self.values: dict[Index, Operand] = tiling.values
        self.loads: dict[Access, ir.Load] = {}
        self.elements: dict[tree.Node, tree.Node] = {}
        for access in fold.operands:
            self._stage(tiling, access, (inner.index, found.down, found.across))

    def _stage(self, tiling: Tiling, access: Access, axes: tuple[Index, Index, Index]) -> None:
        """A buffer's rows run along its axis, so that a thread reads its points' values as
        vectors."""
        offset, type_ = access.offset, access.node.type
        assert offset
        assert access.array
        indices = [axes[0], *(axis for axis in axes[1:] if axis in offset.indices)]
        dimensions = tuple(tiling.dimensions[index] for index in indices)
        key = (access.array, offset, type_)
        same = next((a for a in self.loads if (a.array, a.offset, a.node.type) == key), access)
        if same is access:
            window = tiling.window(access, offset, indices[::-1], ir.VECTOR_BYTES)
            window = tiling.repeating_edge(window)
            if access in self.fold.guarded:
                window = tiling.within_section(access, window)
            else:
                tiling.require_readable(access)
            buffer = tiling.buffer(access.array.name, type_, dimensions)
            self.loads[access] = ir.Load(buffer, window)
        buffer = self.loads[same].buffer
        coordinates = [operators.lvalue(dimension.coordinate) for dimension in dimensions]
        self.elements[access.node] = Element(buffer.type, buffer, coordinates, at=access.node.at)

    def operations(self, layout: ir.Layout, step: tree.Stmt) -> ir.Operations:
        *outer, (inner, counter) = zip(self.fold.chain, self.counters, strict=True)
        loads = tuple(self.loads.values())
        whole = ir.Contract(layout, step, self.depth, inner.count.expression(), counter, loads)
        folding = self.diagonal.parts(whole, self.loads) if self.diagonal else (whole,)
        for loop, counter in reversed(outer):
            folding = (
                ir.Scalar(operators.declare(counter, 0)),
                ir.Repeat(counter, loop.count.expression(), folding),
            )
        return folding


def _read(statement: tree.Stmt) -> set[tree.Variable]:
    match statement:
        case tree.Evaluate(expression=tree.Assign(target=tree.Name(), value=value)):
            return {*free_variables(value)}
    return {*free_variables(statement)}


def _phases(
    subject: Subject, tiling: Tiling, layout: ir.Layout, body: tree.Stmt
) -> list[tree.Stmt]:
    """A point's code before the first fold, in it, after it, in the next, and so on. What it keeps
    from one to the next goes in registers, but for what each can simply compute again."""
    statements = statements_of(body)
    marks = [n for n, s in enumerate(statements) if isinstance(s, projection.Marked)]
    end = marks[-1] + 1 if marks else 0
    counters = subject.nest.mere_counters
    changed = written_variables(body).keys() - counters
    kept = [variable for variable in subject.own_variables if variable not in counters]
    repeated: list[tree.Stmt] = []
    before: list[tree.Stmt] = []
    unrepeated: set[tree.Variable] = set()  # whose present values `repeated` does not give
    parts: list[list[tree.Stmt]] = []
    for statement in statements[:end]:
        if isinstance(statement, projection.Marked):
            parts += [before, repeated + statements_of(statement.body)]
            before = [*repeated]
            unrepeated |= written_variables(statement).keys()
            continue
        has_inputs = any(
            isinstance(n, tree.Deref | tree.Member | tree.Call | Element) for n in walk(statement)
        )
        is_fixed = not has_inputs and free_variables(statement).keys().isdisjoint({*kept, *changed})
        is_fixed &= unrepeated.isdisjoint(_read(statement))
        if isinstance(statement, tree.Declare) and not (
            is_fixed and statement.variable not in changed
        ):
            kept.append(statement.variable)
            name = operators.lvalue(statement.variable)
            entries = statement.initializer.entries if statement.initializer else []
            before += [
                tree.Evaluate(tree.Assign(name.type, name, entry.value)) for entry in entries
            ]
            continue
        before.append(statement)
        written = written_variables(statement).keys()
        if is_fixed and written.isdisjoint(changed):
            repeated.append(statement)
            unrepeated -= written
        else:
            unrepeated |= written
    if wide := next((variable for variable in kept if not types.is_scalar(variable.type)), None):
        raise UnsuitedError(f"each point would need its own copy of '{wide.name}'")
    buffers = {v: tiling.buffer(v.name, v.type, layout.dimensions, layout) for v in kept}
    values: dict[tree.Variable, tree.Expr] = {v: Element(b.type, b) for v, b in buffers.items()}
    parts.append(before + statements[end:])
    return [substituted(without_unused(part), values) for part in parts]
