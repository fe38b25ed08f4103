"""A block for each point of the axes, whose threads share out the inner loops.

All threads follow the code between those loops together. An accumulation is folded across the
block after its loop. A row that fits in the threads' registers is read once for all its passes.
With no axes there is one block, and barriers order the steps of the loops around its own.

Where memory runs along an axis instead, as for sums of columns, each warp takes 32 points of that
axis side by side, and it is the warps that share out the inner loops.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import binary, conditional, convert
from omp2ptx.frontend.traversal import free_variables, same_expression, walk, written_variables
from omp2ptx.offload.accumulations import Accumulation
from omp2ptx.offload.context import store
from omp2ptx.tile import ir, layouts, projection
from omp2ptx.tile.ir import Dimension, Element, Operation, Operations, Program
from omp2ptx.tile.nest import Access, Loop
from omp2ptx.tile.polynomials import Index
from omp2ptx.tile.rewriting import jumps_out, replaced, statements_of
from omp2ptx.tile.subject import Subject
from omp2ptx.tile.tiling import (
    Registers,
    Tiling,
    UnsuitedError,
    is_movable,
    require_plain,
    require_rectangular,
)


@dataclass(frozen=True)
class Shape:
    threads: int
    points: int  # that a thread takes at a time
    resident: bool = False  # each rectangular loop is one tile, which registers hold
    across: Index | None = None  # the axis along which each warp lies, if any


def build(subject: Subject, shape: Shape) -> Program:
    (require_rectangular if shape.across else require_plain)(subject)
    builder = _Builder(subject, shape)
    body = builder.sequence(subject.nest.body)
    if not any(isinstance(op, ir.Map) for op in ir.operations(body)):
        raise UnsuitedError("it has no inner loop that threads can share")
    program = Program(
        tuple(builder.tiling.grid), shape.threads, body, lane=builder.lane, orders_memory=True
    )
    return replace(program, conditions=tuple(builder.tiling.conditions))


class _Builder:
    def __init__(self, subject: Subject, shape: Shape) -> None:
        self.subject, self.shape = subject, shape
        self.loops = {loop.source: loop for loop in subject.nest.loops}
        self.tiling = Tiling(subject, aligned=shape.resident)
        self.tiling.cut_axes({shape.across: ir.WARP} if shape.across else {})
        self.axes = dict(self.tiling.values)
        self.lane: Dimension | None = None
        self.has_point = operators.lvalue(1)
        if shape.across:  # threads past the end follow the last point, but write nothing
            limit = self.tiling.limits[shape.across]
            self.lane = limit.dimension
            self.has_point = binary("<", self.lane.coordinate, limit.high)
            last = binary("+", self.tiling.origins[shape.across], binary("-", limit.high, 1))
            self.axes[shape.across] = conditional(self.has_point, self.axes[shape.across], last)
        self.held: dict[object, ir.Buffer] = {}  # rows that an earlier pass has loaded
        self.dimension = Dimension(
            "column", shape.threads // (ir.WARP if self.lane else 1) * shape.points
        )
        sizes = [access.size for access in subject.nest.shared_accesses if is_movable(access)]
        run = min(shape.points, ir.VECTOR_BYTES // max(4, 0, *sizes)) if shape.resident else 1
        self.layout = layouts.blocked((self.dimension,), (shape.points,), (run,))

    def _accesses(self, node: tree.Node) -> list[Access]:
        inside = set(walk(node))
        return [access for access in self.subject.nest.shared_accesses if access.node in inside]

    def sequence(self, statement: tree.Stmt | None) -> Operations:
        return tuple(
            op
            for each in statements_of(statement or tree.Block([]))
            for op in self._statement(each)
        )

    def _nested(self, statement: tree.Stmt | None) -> Operations:
        """Of code that may not run."""
        held = dict(self.held)
        body, self.held = self.sequence(statement), held
        return body

    def _statement(self, node: tree.Stmt) -> Operations:
        parallelism = self.subject.parallelism
        loop = self.loops.get(node) if isinstance(node, tree.Loop) else None
        if loop and loop.index in self.axes:
            return self._axis(loop)
        if loop in parallelism.splits:
            return self._split(loop)
        accesses, nodes = self._accesses(node), list(walk(node))
        inner = [self.loops[each] for each in nodes if isinstance(each, tree.Loop)]
        is_shared = any(each in parallelism.splits or each.index in self.axes for each in inner)
        writes = any(access.writes for access in accesses)
        if not is_shared and (not writes or self._changes_only_memory(node)):
            return (self._alone(node) if writes else ir.Scalar(node, reads_memory=bool(accesses)),)
        if self.lane:
            raise UnsuitedError("its points may take different paths to a loop that they share")
        if isinstance(node, tree.If) and not any(a.writes for a in self._accesses(node.condition)):
            return (ir.When(node.condition, self._nested(node.then), self._nested(node.otherwise)),)
        if isinstance(node, tree.Loop) and not self._accesses(
            header := replace(node, body=tree.Block([]))
        ):
            return (ir.While(header, self._nested(node.body)),)
        if writes or any(each.index in self.axes for each in inner):
            line = f" on line {node.at.line}" if node.at else ""
            raise UnsuitedError(f"a block's threads cannot follow the statement{line} together")
        return (ir.Scalar(node, reads_memory=bool(accesses)),)

    def _changes_only_memory(self, node: tree.Stmt) -> bool:
        """Then one thread can run it for all."""
        changed = written_variables(node).keys() & free_variables(node).keys()
        return (
            not isinstance(node, tree.Declare)
            and all(self.subject.variables.storage_of(variable).is_shared for variable in changed)
            and not any(jumps_out(node, kind) for kind in (tree.Break, tree.Continue))
        )

    def _alone(self, statement: tree.Stmt) -> ir.Scalar:
        return ir.Scalar(self._at_points(statement), alone=True, reads_memory=True)

    def _at_points(self, statement: tree.Stmt) -> tree.Stmt:
        return tree.If(self.has_point, statement) if self.lane else statement

    def _axis(self, loop: Loop) -> Operations:
        assert loop.index
        value = self.axes[loop.index]
        start = ir.Scalar(projection.iteration(loop, value, tree.Block([])))
        body = self._nested(loop.source.body)
        if jumps_out(loop.source.body, tree.Continue):
            if self.lane:
                raise UnsuitedError("its points may skip a loop that they share")
            once = tree.Loop([], operators.lvalue(0), None, tree.Block([]), test_first=False)
            body = (ir.While(once, body),)
        if loop.is_rectangular or not loop.parent:
            return (start, *body)
        return (ir.When(projection.in_range(loop, value), (start, *body)),)

    def _split(self, loop: Loop) -> Operations:
        assert loop.form
        before: list[Operation] = []
        after: list[Operation] = []
        changes: dict[tree.Node, tree.Node] = {}
        accesses = self._accesses(loop.source.body)
        for accumulation in self.subject.parallelism.splits[loop]:
            target, ending = accumulation.target, []
            if not isinstance(target, tree.Name):
                partial, counters = (
                    tree.Variable("partial", types.unqualified(target.type)),
                    self._axes_inside(loop),
                )
                accumulation = replace(accumulation, target=operators.lvalue(partial))
                changes |= {
                    a.node: accumulation.target for a in accesses if same_expression(a.node, target)
                }
                reading = tree.Block([*counters, operators.declare(partial, target)])
                before.append(ir.Scalar(reading, reads_memory=True))
                ending = [self._alone(tree.Block([*counters, store(target, partial)]))]
            opening, closing = self._reduction(accumulation)
            before += opening
            after += [*closing, *ending]

        count = tree.Variable("count", types.LONG)
        header = replace(loop.source, body=tree.Block([]))
        counting = ir.Scalar(
            operators.declare(count, loop.form.trip_count()),
            reads_memory=bool(self._accesses(header)),
        )
        accesses = [access for access in accesses if access.node not in changes]
        if self.shape.resident and loop.is_rectangular and loop.form.op in ("<", "<="):
            work = (*before, *self._one_tile(loop, accesses, changes), *after)
        else:
            # The lower bound may read an accumulator, which `before` resets.
            start, tiles = self._tiles(loop, count, accesses, changes)
            work = (start, *before, tiles, *after)
        return (counting, *((ir.When(binary(">", count, 0), work),) if changes else work))

    def _axes_inside(self, loop: Loop) -> list[tree.Stmt]:
        """Sets their counters, which an accumulator's subscripts may use."""
        return [
            projection.iteration(inner, self.axes[inner.index], tree.Block([]))
            for inner in self.subject.nest.loops
            if loop in inner.ancestry and inner.index in self.axes and inner.is_rectangular
        ]

    def _reduction(self, accumulation: Accumulation) -> tuple[Operations, Operations]:
        """What goes before and after the loop. A first value that is summed must count once."""
        value, type_ = accumulation.target, types.unqualified(accumulation.target.type)
        warps = Dimension("warp", self.shape.threads // ir.WARP)
        dimensions = (warps, self.lane) if self.lane else (warps,)
        fold = ir.Reduce(accumulation, self.tiling.buffer("partials", type_, dimensions))
        if not accumulation.identity:
            return (), (fold,)
        start = tree.Variable("start", type_)
        saving = tree.Block([operators.declare(start, value), store(value, accumulation.identity)])
        adding = store(value, accumulation.combined(operators.lvalue(start), value))
        return (ir.Scalar(saving),), (fold, ir.Scalar(adding))

    def _tiles(
        self,
        loop: Loop,
        count: tree.Variable,
        accesses: list[Access],
        changes: dict[tree.Node, tree.Node],
    ) -> Operations:
        form, size = loop.form, self.dimension.size
        assert form
        tile, lower = tree.Variable("tile", types.LONG), tree.Variable("lower", form.variable.type)
        origin = binary("*", tile, size)
        number = binary("+", origin, self.dimension.coordinate)
        numbered = replace(
            loop, counts_itself=False, form=replace(form, lower=operators.lvalue(lower))
        )
        body = projection.iteration(numbered, number, self._body(loop, changes))
        limit = ir.Limit(self.dimension, None, binary("-", count, origin))
        tiles = binary("/", binary("+", count, size - 1), size)
        start = tree.Block(
            [operators.declare(lower, convert(form.lower, lower.type)), operators.declare(tile, 0)]
        )
        return (
            ir.Scalar(start, reads_memory=bool(self._accesses(form.lower))),
            ir.Repeat(tile, tiles, (self._map(body, limit, accesses),)),
        )

    def _one_tile(
        self, loop: Loop, accesses: list[Access], changes: dict[tree.Node, tree.Node]
    ) -> Operations:
        tiling, index, nest = self.tiling, loop.index, self.subject.nest
        assert index
        assert loop.first is not None
        tiling.conditions.append(binary("<=", loop.count.expression(), self.dimension.size))
        tiling.cut(loop, self.dimension.size, loop.first.expression())
        tiling.dimensions[index] = self.dimension
        limit = tiling.limits[index] = replace(tiling.limits[index], dimension=self.dimension)
        registers = Registers(tiling, self.layout, [index])
        registers.hold(
            [
                a
                for a in accesses
                if a.offset is None or index in a.offset.indices or nest.is_written(a.array)
            ],
            loop,
        )
        loads, elements = [], registers.elements
        for load in registers.loads:
            access = next(
                a for a in accesses if getattr(elements.get(a.node), "buffer", None) is load.buffer
            )
            key = (access.array, access.offset, load.buffer.type, index)
            if (
                nest.is_written(access.array)
                or self.held.setdefault(key, load.buffer) is load.buffer
            ):
                loads.append(load)
                continue
            for node, element in elements.items():
                if isinstance(element, Element) and element.buffer is load.buffer:
                    elements[node] = replace(element, buffer=self.held[key])
        body = projection.iteration(
            loop, tiling.values[index], self._body(loop, changes | elements)
        )
        del tiling.origins[index]
        left = [access for access in accesses if access.node not in elements]
        return (*loads, self._map(body, limit, left), *registers.stores)

    def _body(self, loop: Loop, changes: dict[tree.Node, tree.Node]) -> tree.Stmt:
        return replaced(projection.project(self.subject, loop.source.body, self.axes), changes)

    def _map(self, body: tree.Stmt, limit: ir.Limit, accesses: list[Access]) -> ir.Map:
        writes = any(access.writes for access in accesses)
        body = self._at_points(body) if writes else body
        return ir.Map(
            self.layout, body, (limit,), reads_memory=bool(accesses), writes_memory=writes
        )
