"""Cuts a nest's axes into tiles, and finds the window of an array that a tile's accesses use."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, convert
from omp2ptx.frontend.traversal import free_variables, walk, written_variables
from omp2ptx.tile import ir
from omp2ptx.tile.ir import Buffer, Dimension, Element, GridAxis, Layout, Limit, Window
from omp2ptx.tile.nest import Access, Array, Home, Loop
from omp2ptx.tile.polynomials import ZERO, Index, Polynomial
from omp2ptx.tile.subject import Subject


class UnsuitedError(Exception):
    """A schedule does not fit a nest. The message says why."""


def is_movable(access: Access) -> bool:
    """Whether a load or store of a whole tile can stand for it."""
    return is_plain(access) and access.is_certain


def is_plain(access: Access) -> bool:
    """Whether it is to a number at a known place, and does nothing else."""
    node = access.node
    return (
        isinstance(node, tree.Deref | tree.Member)
        and isinstance(node.type, types.Integer | types.Floating)
        and node.type.alignment >= access.size == node.type.size <= 8
        and not node.type.qualifiers & {"volatile", "_Atomic"}
        and not (
            isinstance(node, tree.Member)
            and (node.field.bits or node.base.type.alignment < access.size)
        )
        and free_variables(node).keys().isdisjoint(written_variables(node))
        and not any(map(_acts_on_memory, walk(node)))
        and access.offset is not None
    )


def _acts_on_memory(node: tree.Node) -> bool:
    if isinstance(node, tree.Assign | tree.Update):
        return not isinstance(node.target, tree.Name)
    return isinstance(node, tree.Call | tree.Primitive | tree.Atomic)


def always_happens(access: Access, within: Loop | None = None) -> bool:
    """In each iteration of the loops around it, or of those from `within` on."""
    loops = access.loops[access.loops.index(within) + 1 :] if within else access.loops
    return not access.guarded and all(
        loop.is_rectangular and not loop.guarded and not loop.left_early for loop in loops
    )


def require_plain(subject: Subject) -> None:
    """What every tile program needs of a nest."""
    if subject.variables.reduced:
        raise UnsuitedError("it has a 'reduction' clause")
    if subject.nest.has_gotos or subject.nest.has_atomics:
        raise UnsuitedError("it has a 'goto' or an atomic operation")
    if any(access.array is None for access in subject.nest.accesses):
        raise UnsuitedError("it reaches memory in ways that cannot be followed")
    if any(subject.nest.loops_of(axis)[0].domain is None for axis in subject.parallelism.axes):
        raise UnsuitedError("only the device knows its bounds")


def require_rectangular(subject: Subject) -> None:
    require_plain(subject)
    for axis in subject.parallelism.axes:
        if not all(loop.is_rectangular for loop in subject.nest.loops_of(axis)):
            raise UnsuitedError(f"'{axis.name}' does not go one by one over a fixed range")


def _reach(value: Polynomial, counts: dict[Index, Polynomial], side: str) -> tree.Expr:
    """How far it goes above its start (">") or below it, as the indices take so many values."""
    total = ZERO.expression()
    for index, count in counts.items():
        move = (value.factor(index) * (count - 1)).expression()
        total = binary("+", total, operators.conditional(binary(side, move, 0), move, 0))
    return total


@dataclass
class Tiling:
    """`aligned` says to move vectors, and to gather in `conditions` what that needs."""

    subject: Subject
    aligned: bool
    whole_vectors: bool = False  # also have the launch check that no range ends inside a vector
    grid: list[GridAxis] = field(default_factory=list)
    dimensions: dict[Index, Dimension] = field(default_factory=dict)
    origins: dict[Index, tree.Expr] = field(default_factory=dict)
    starts: dict[Index, Polynomial] = field(default_factory=dict)  # the first tile's origin
    limits: dict[Index, Limit] = field(default_factory=dict)
    conditions: list[tree.Expr] = field(default_factory=list)
    _names: set[str] = field(default_factory=set)

    def cut_axes(self, sizes: dict[Index, int], lead: int = 0) -> None:
        """Tiles these axes; each value of the others has its own blocks. The tiles of the last
        start `lead` values before its range does."""
        subject = self.subject
        for axis in (*(axis for axis in subject.parallelism.axes if axis not in sizes), *sizes):
            loop, origin = (
                subject.nest.loops_of(axis)[0],
                tree.Variable(f"{axis.name}0", types.LONG),
            )
            early = lead if axis in list(sizes)[-1:] else 0
            first, count = operators.lvalue(subject.first_of(axis)), subject.count_of(axis)
            if loop.first is not None and loop.is_rectangular:
                first = (loop.first - early).expression()
            self.grid.append(GridAxis(origin, first, binary("+", count, early), sizes.get(axis, 1)))
            self.origins[axis] = operators.lvalue(origin)
            if axis in sizes:
                self.cut(loop, sizes[axis], operators.lvalue(origin), early)

    def cut(self, loop: Loop, size: int, origin: tree.Expr, lead: int = 0) -> Dimension:
        """Gives a rectangular loop's index a dimension, in the tile that starts at `origin`."""
        assert loop.index
        assert loop.first is not None
        assert loop.last is not None
        dimension = self.dimensions[loop.index] = Dimension(loop.index.name, size)
        self.origins[loop.index], self.starts[loop.index] = origin, loop.first - lead
        low = binary("-", loop.first.expression(), origin) if lead else None
        self.limits[loop.index] = Limit(
            dimension, low, binary("-", (loop.last + 1).expression(), origin)
        )
        return dimension

    @property
    def values(self) -> dict[Index, Operand]:
        """Of each index, at a point of a tile."""
        return {
            index: binary("+", origin, self.dimensions[index].coordinate)
            if index in self.dimensions
            else origin
            for index, origin in self.origins.items()
        }

    @property
    def mask(self) -> tuple[tree.Expr, ...]:
        """That a point of a tile is one of a filled nest's own."""
        return tuple(binary(">=", row.expression(self.values), 0) for row in self.subject.domain)

    @property
    def occupied(self) -> tuple[tree.Expr, ...]:
        """That the block's tile may have such a point."""
        return tuple(binary(">=", self.extreme(row, ">"), 0) for row in self.subject.domain)

    def extreme(self, value: Polynomial, side: str) -> tree.Expr:
        """The least ("<") or greatest (">") that a function of the axes is in the block's tile."""
        origins = {index: self.origins[index] for index in self.subject.parallelism.axes}
        sizes = {i: Polynomial.of(d.size) for i, d in self.dimensions.items() if i in origins}
        return binary("+", value.expression(origins), _reach(value, sizes, side))

    def reaches(self, access: Access) -> tuple[tree.Expr, ...]:
        """That a point takes a step, if the access is in a fold whose range varies."""
        subject = self.subject
        folding = {index for row in subject.steps for index in row.indices}
        folding -= {*subject.parallelism.axes}
        if not (loop := next((each for each in access.loops if each.index in folding), None)):
            return ()
        assert loop.index
        assert loop.first is not None
        assert loop.last is not None
        lows, highs = subject.step_bounds(loop.index)
        rooms = (high - low for low in (*lows, loop.first) for high in (*highs, loop.last))
        return tuple(binary(">=", room.expression(self.values), 0) for room in rooms)

    def require_readable(self, access: Access) -> None:
        """That in a filled nest it reads only between elements that the nest itself does."""
        subject, array, offset = self.subject, access.array, access.offset
        assert array
        assert offset is not None
        if not subject.domain:
            return
        loops = {index: subject.nest.loops_of(index)[0] for index in offset.indices}
        start = offset.substituted(
            {i: loop.first or ZERO for i, loop in loops.items()}
        ).expression()
        counts = {index: loop.count for index, loop in loops.items()}
        for side, bound in zip("<>", self._section(array), strict=True):
            end = binary("+", start, access.size * (side == ">"))
            extreme = binary("+", end, _reach(offset, counts, side))
            self.conditions.append(operators.unary("!", binary(side, extreme, bound)))

    def buffer(
        self,
        name: str,
        type_: types.Type,
        dimensions: tuple[Dimension, ...],
        layout: Layout | None = None,
    ) -> Buffer:
        unique = next(
            n for n in (name, *(f"{name}{n}" for n in range(2, 999))) if n not in self._names
        )
        self._names.add(unique)
        return Buffer(unique, types.unqualified(type_), dimensions, layout)

    def window(
        self,
        access: Access,
        offset: Polynomial,
        indices: Sequence[Index],
        run: int,
        along: Index | None = None,
    ) -> Window:
        """Over these indices. Up to `run` elements move at once, along `along` or whichever of the
        indices they lie side by side in."""
        array = access.array
        assert array
        side_by_side = (
            i for i in ([along] if along else indices) if offset.factor(i).constant == access.size
        )
        contiguous = next(side_by_side, None)
        vector = 1
        if contiguous and self.aligned:
            vector = min(run, ir.VECTOR_BYTES // access.size, self.dimensions[contiguous].size)
            vector = vector if self._align(array, offset, contiguous, vector * access.size) else 1
        if contiguous and vector > 1 and self.whole_vectors:
            count = self.subject.nest.loops_of(contiguous)[0].count.expression()
            self.conditions.append(binary("==", binary("%", count, vector), 0))
        variable = array.variable
        return Window(
            array.name,
            operators.lvalue(variable) if array.is_pointee else operators.address_of(variable),
            offset.expression(self.origins),
            {self.dimensions[index]: offset.factor(index).expression() for index in indices},
            tuple(self.limits[index] for index in indices),
            contiguous=self.dimensions[contiguous] if contiguous else None,
            vector=vector,
            whole_vectors=self.whole_vectors,
        )

    def repeating_edge(self, window: Window) -> Window:
        """Has the launch check that offsets within the window fit 32 bits."""
        for dimension, stride in window.strides.items():
            reach = (1 << 31) // dimension.size
            self.conditions.append(binary("<", convert(stride, types.SIZE), reach))
        return replace(window, repeats_edge=True)

    def within_section(self, access: Access, window: Window) -> Window:
        """One that reads only from the first to the last element that the nest itself does."""
        assert access.array
        if window.vector > 1:  # one that the section cuts moves element by element
            window = replace(window, repeats_edge=False, whole_vectors=False)
        return replace(window, span=self._section(access.array))

    def _section(self, array: Array) -> tuple[tree.Expr, tree.Expr]:
        """The offsets between which the array surely exists. The launch finds them from all its
        accesses, so none that the data may rule out must reach further than the rest."""
        subject = self.subject
        own = [access for access in subject.nest.accesses if access.array is array]
        sure = {(a.loop, a.offset) for a in own if a.offset is not None and always_happens(a)}
        for access in own if array.home is not Home.DERIVED and not array.is_declared else ():
            if not access.is_certain and (access.loop, access.offset) not in sure:
                raise UnsuitedError(f"'{access.text}' hides where '{array.name}' ends")
        first, end = (operators.lvalue(subject.result_for(array, n)) for n in ("first", "end"))
        return first, end

    def _align(self, array: Array, offset: Polynomial, along: Index, size: int) -> bool:
        """Asks the launch to check that each run starts at a multiple of `size`, unless it plainly
        will not in an array that is itself aligned."""
        others = [index for index in offset.indices if index is not along]
        start = offset.substituted({along: self.starts[along]} | dict.fromkeys(others, ZERO))
        strides = [offset.factor(index) for index in others]
        if start.constant_term % size or any((stride.constant or 0) % size for stride in strides):
            return False
        address = binary("+", self.subject.result_for(array, "address"), start.expression())
        for value in (address, *(s.expression() for s in strides if s.constant is None)):
            self.conditions.append(binary("==", binary("%", value, size), 0))
        return True

    def require_iterations(self, access: Access) -> None:
        """That the loops around an access that is moved out of them are not empty."""
        for loop in access.loops:
            if loop.index not in self.origins and loop.is_rectangular:
                self.conditions.append(binary(">", loop.count.expression(), 0))


@dataclass
class Registers:
    """Moves accesses that each point makes to one element of its own out of the scalar code: a
    load before it, and a store after."""

    tiling: Tiling
    layout: Layout
    indices: Sequence[Index]
    loads: list[ir.Load] = field(default_factory=list)
    stores: list[ir.Store] = field(default_factory=list)
    elements: dict[tree.Node, tree.Node] = field(default_factory=dict)

    def hold(self, accesses: Sequence[Access], within: Loop | None = None) -> None:
        """Holds those of the accesses that it can. They must be all that can meet each other."""
        groups: dict[tuple[Array | None, Polynomial | None, types.Type], list[Access]] = {}
        for access in accesses:
            groups.setdefault((access.array, access.offset, access.node.type), []).append(access)
        for (array, offset, type_), group in groups.items():
            same_array = [access for access in accesses if access.array is array]
            writes = [access for access in same_array if access.writes]
            sure = [a for a in (writes or group) if always_happens(a, within)]
            reached = self.tiling.reaches
            if not all(map(reached, group)):
                sure = [access for access in sure if not reached(access)]
            if offset is None or not sure or not all(map(is_movable, group)):
                continue
            if not self.tiling.origins.keys() >= {*offset.indices} or (
                writes and len(group) < len(same_array)
            ):
                continue
            assert array
            self.tiling.require_iterations(sure[0])
            buffer = self.tiling.buffer(array.name, type_, self.layout.dimensions, self.layout)
            window = self.tiling.window(
                group[0], offset, self.indices, self.layout.runs[-1], self.indices[-1]
            )
            window = replace(window, mask=self.tiling.mask + reached(sure[0]))
            if group[0].reads or group[0] is not sure[0]:
                self.loads.append(ir.Load(buffer, window))
            if writes:
                self.stores.append(ir.Store(buffer, window))
            self.elements |= {
                access.node: Element(buffer.type, buffer, at=access.node.at) for access in group
            }


def needs_limits(
    subject: Subject, accesses: Sequence[Access], indices: Sequence[Index], body: tree.Stmt
) -> bool:
    """Whether scalar code with these accesses left in it must not run at points beyond the nest."""
    if subject.domain or not subject.is_harmless(body):
        return True
    return any(
        access.writes
        or access.offset is None
        or not always_happens(access)
        or {*access.offset.indices} & {*indices}
        for access in accesses
    )


def as_int(value: Polynomial, indices: dict[Index, Operand]) -> tree.Expr:
    return convert(value.expression(indices), types.INT)
