"""Contractions: each point of two axes folds a sequence of values, of which some are the same all
along one axis and the rest all along the other. Those are staged in shared memory, and each thread
keeps several points in registers. Each point's steps stay in source order, so the code that
combines them can be anything.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise, permutations

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import binary
from omp2ptx.frontend.traversal import escaping_variables, free_variables, walk, written_variables
from omp2ptx.tile import ir, layouts, pointwise, projection
from omp2ptx.tile.ir import Element, Operation, Program
from omp2ptx.tile.nest import Access, Loop
from omp2ptx.tile.polynomials import Index
from omp2ptx.tile.rewriting import replaced, statements_of, substituted, without_unused
from omp2ptx.tile.subject import Subject
from omp2ptx.tile.tiling import (
    Registers,
    Tiling,
    UnsuitedError,
    always_happens,
    is_movable,
    needs_limits,
    require_rectangular,
)

_LEAST_DEPTH = 8  # a loop known to be shorter is better unrolled
_BAND = 8
_SLICE_SLOTS = 16  # with more, ptxas may run short of registers, and then ignores their banks
_LANES = 8  # a warp then reads 8 vectors of one operand and 4 of the other, each in one access


@dataclass(frozen=True)
class Contraction:
    down: Index
    across: Index
    chain: list[Loop]  # the loops that fold, outermost first
    operands: list[Access]
    state_bytes: int  # that a point carries from step to step

    @property
    def depth(self) -> Index:
        assert self.chain[-1].index
        return self.chain[-1].index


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


def recognize(subject: Subject) -> Contraction:
    require_rectangular(subject)
    nest, axes = subject.nest, subject.parallelism.axes
    chain = [loop for loop in nest.loops if loop.index not in axes]
    if len(axes) < 2 or not chain or any(a not in b.ancestry for a, b in pairwise(chain)):
        raise UnsuitedError("it is not two parallel loops and one nest of others")
    for loop in chain:
        if (
            not (loop.is_rectangular and loop.form and loop.form.op in ("<", "<="))
            or loop.guarded
            or loop.left_early
        ):
            raise UnsuitedError(
                f"'{loop.name}' does not always go up one by one over a fixed range"
            )
        if subject.parallelism.liveness.is_used_after(loop.source, loop.form.variable):
            raise UnsuitedError(f"'{loop.name}' is used after its loop")
    if (chain[-1].count.constant or _LEAST_DEPTH) < _LEAST_DEPTH:
        raise UnsuitedError(f"the loop over '{chain[-1].name}' is too short")
    _require_perfect(subject, chain)

    folding = {loop.index for loop in chain}
    inside = [access for access in nest.shared_accesses if chain[0] in access.loops]
    for access in inside:
        if not (is_movable(access) and always_happens(access)):
            raise UnsuitedError(f"'{access.text}' is conditional, or not a plain array element")
    operands = [access for access in inside if access.offset and folding & {*access.offset.indices}]
    if written := next((access for access in operands if nest.is_written(access.array)), None):
        raise UnsuitedError(f"the array of '{written.text}' is also written")
    for across, down in permutations(reversed(pointwise.by_locality(subject)), 2):
        uses = {
            frozenset({down, across} & {*access.offset.indices})
            for access in operands
            if access.offset
        }
        if uses - {frozenset()} == {frozenset({down}), frozenset({across})}:
            return Contraction(
                down,
                across,
                chain,
                operands,
                _state_bytes(subject, chain[0], [a for a in inside if a not in operands]),
            )
    raise UnsuitedError("no two parallel loops each reuse what the other reads")


def _state_bytes(subject: Subject, loop: Loop, held: list[Access]) -> int:
    own = {node.variable for node in walk(loop.source) if isinstance(node, tree.Declare)}
    counters = {each.form.variable for each in subject.nest.loops if each.form}
    changed = written_variables(loop.source).keys() - own - counters
    sizes = [v.type.size or 0 for v in changed if not subject.variables.is_in_memory(v)]
    sizes += {access.array: access.size for access in held}.values()
    return sum(max(4, size) for size in sizes)


def _require_perfect(subject: Subject, chain: list[Loop]) -> None:
    """All that stands between the loops gets repeated at every step. So that may only be
    declarations, and nothing that they declare or read may change."""
    nest = subject.nest
    changing = {access.node for access in nest.accesses if nest.is_written(access.array)}
    for loop, inner in pairwise(chain[-1].ancestry[len(chain[0].ancestry) - 1 :]):
        body = statements_of(loop.source.body)
        declarations = [each for each in body if isinstance(each, tree.Declare)]
        nodes = [node for each in declarations for node in walk(each)]
        used = {node.variable for node in nodes if isinstance(node, tree.Name | tree.Declare)}
        if (
            [each for each in body if each not in declarations] != [inner.source]
            or not used.isdisjoint(written_variables(tree.Block(body)))
            or not changing.isdisjoint(nodes)
        ):
            raise UnsuitedError(f"there are statements beside the loop in '{loop.name}'")
    if escaping_variables(nest.body) & {
        n.variable for n in walk(nest.body) if isinstance(n, tree.Declare)
    }:
        raise UnsuitedError("it takes the address of one of its variables")


def build(subject: Subject, found: Contraction, shape: Shape, aligned: bool) -> Program:
    tiling, axes = Tiling(subject, aligned, whole_vectors=True), (found.down, found.across)
    tiling.cut_axes({found.down: shape.rows, found.across: shape.columns})
    occupied = tiling.occupied
    dimensions = tuple(tiling.dimensions[axis] for axis in axes)
    points = (shape.thread_rows, shape.thread_columns)
    run = ir.VECTOR_BYTES // max(4, *(access.size for access in found.operands))
    layout = layouts.blocked(dimensions, points, tuple(min(run, count) for count in points), _LANES)
    registers, left = hold_others(tiling, found, layout)

    *outer, inner = found.chain
    counters = [tree.Variable(f"{loop.name}_step", types.LONG) for loop in found.chain]
    firsts = [loop.first.expression() for loop in found.chain if loop.first is not None]
    for loop, counter, first in zip(outer, counters, firsts, strict=False):
        assert loop.index
        tiling.origins[loop.index] = binary("+", first, counter)
    depth = tiling.cut(
        inner, shape.depth, binary("+", firsts[-1], binary("*", counters[-1], shape.depth))
    )
    tiling.conditions.append(binary(">", inner.count.expression(), 0))
    loads, elements = _operands(tiling, found)
    body = projection.project(subject, subject.nest.body, tiling.values, found.chain[0])
    before, step, after = _phases(
        subject, tiling, layout, replaced(body, registers.elements | elements)
    )
    if not subject.is_harmless(step):
        raise UnsuitedError("its inner loop is not safe to run past the edge of a tile")

    folding: tuple[Operation, ...] = (
        ir.Contract(layout, step, depth, inner.count.expression(), counters[-1], loads),
    )
    for loop, counter in reversed(list(zip(outer, counters, strict=False))):
        folding = (
            ir.Scalar(operators.declare(counter, 0)),
            ir.Repeat(counter, loop.count.expression(), folding),
        )
    limits = tuple(tiling.limits[axis] for axis in axes)
    first_map, last_map = (
        ir.Map(
            layout,
            code,
            limits if needs_limits(subject, [a for a in left if _has(code, a)], axes, code) else (),
            mask=tiling.mask,
        )
        for code in (before, after)
    )
    early = {
        node.buffer for code in (before, step) for node in walk(code) if isinstance(node, Element)
    }
    sums = _float_sums(step) if aligned and layout.slots > _SLICE_SLOTS else []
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
    if stray := next((access for access in left if found.chain[0] in access.loops), None):
        raise UnsuitedError(f"'{stray.text}' cannot be kept in a register")
    return registers, left


def _has(code: tree.Stmt, access: Access) -> bool:
    """Whether the access may be in the code: one that holds a moved access is a new node."""
    return any(getattr(node, "at", None) is access.node.at for node in walk(code))


def _operands(
    tiling: Tiling, found: Contraction
) -> tuple[tuple[ir.Load, ...], dict[tree.Node, tree.Node]]:
    """A buffer's rows run along its axis, so that a thread reads its points' values as vectors."""
    loads: dict[object, ir.Load] = {}
    elements: dict[tree.Node, tree.Node] = {}
    for access in found.operands:
        offset, type_ = access.offset, access.node.type
        assert offset
        assert access.array
        indices = [
            found.depth,
            *(axis for axis in (found.down, found.across) if axis in offset.indices),
        ]
        dimensions = tuple(tiling.dimensions[index] for index in indices)
        if (key := (access.array, offset, type_)) not in loads:
            window = tiling.window(access, offset, indices[::-1], ir.VECTOR_BYTES)
            window = tiling.repeating_edge(window)
            tiling.require_readable(access)
            loads[key] = ir.Load(tiling.buffer(access.array.name, type_, dimensions), window)
        buffer = loads[key].buffer
        coordinates = [operators.lvalue(dimension.coordinate) for dimension in dimensions]
        elements[access.node] = Element(buffer.type, buffer, coordinates, at=access.node.at)
    return tuple(loads.values()), elements


def _read(statement: tree.Stmt) -> set[tree.Variable]:
    match statement:
        case tree.Evaluate(expression=tree.Assign(target=tree.Name(), value=value)):
            return {*free_variables(value)}
    return {*free_variables(statement)}


def _phases(
    subject: Subject, tiling: Tiling, layout: ir.Layout, body: tree.Stmt
) -> list[tree.Stmt]:
    """A point's code before, in and after the folding loops. What it keeps from one to the next
    goes in registers, but for what each can simply compute again."""
    statements = statements_of(body)
    marks = [n for n, s in enumerate(statements) if isinstance(s, projection.Marked)]
    if not marks:
        raise UnsuitedError("its inner loop is inside a call or a statement that may be skipped")
    mark = statements[marks[0]]
    assert isinstance(mark, projection.Marked)
    counters = {loop.form.variable for loop in subject.nest.loops if loop.form}
    changed = written_variables(body).keys() - counters
    kept = [variable for variable in subject.own_variables if variable not in counters]
    repeated: list[tree.Stmt] = []
    before: list[tree.Stmt] = []
    unrepeated: set[tree.Variable] = set()  # whose present values `repeated` does not give
    for statement in statements[: marks[0]]:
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
    parts = (before, repeated + statements_of(mark.body), [*repeated, *statements[marks[0] + 1 :]])
    return [substituted(without_unused(part), values) for part in parts]
