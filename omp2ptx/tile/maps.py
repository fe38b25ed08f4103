"""Maps over one or two tiled axes. Shared memory holds what is read across the way the threads lie
(a transpose), and what neighbouring points both read, with its halo (a stencil)."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from math import prod

from omp2ptx.frontend import operators, tree
from omp2ptx.frontend.operators import Operand, binary
from omp2ptx.frontend.traversal import map_children
from omp2ptx.tile import ir, layouts, pointwise, projection
from omp2ptx.tile.ir import Dimension, Element, Program
from omp2ptx.tile.nest import Access, Nest
from omp2ptx.tile.polynomials import Index, Polynomial
from omp2ptx.tile.rewriting import replaced
from omp2ptx.tile.subject import Subject
from omp2ptx.tile.tiling import (
    Registers,
    Tiling,
    always_happens,
    as_int,
    is_movable,
    needs_limits,
    require_rectangular,
)

_MAX_HALO = 32
_MAX_UNROLLED = 128  # iterations of the inner loops together
_LEAST_REUSE = 6  # below this many reads of each element, the cache serves as well
_LINE_BYTES = 128


@dataclass
class Stencil:
    """Reads of `corner` moved by a few rows and columns."""

    corner: Polynomial
    moves: dict[Access, tuple[Polynomial, Polynomial]] = field(default_factory=dict)

    def reach(self, side: int) -> tuple[int, int]:
        ends = [_range(move[side]) for move in self.moves.values()]
        return min(low for low, _ in ends), max(high for _, high in ends)

    @property
    def reuse(self) -> int:
        return sum(
            prod(high - low + 1 for low, high in map(_range, move)) for move in self.moves.values()
        )


@dataclass(frozen=True)
class TiledMap:
    axes: tuple[Index, ...]  # threads lie along the last
    transposed: list[Access]
    stencils: list[Stencil]


def recognize(subject: Subject) -> TiledMap:
    require_rectangular(subject)
    nest = subject.nest
    *others, across = pointwise.by_locality(subject)
    fixed = {*others, across}
    unsure = {a.array for a in nest.shared_accesses if a.writes or not a.is_certain}
    reads = [a for a in nest.shared_accesses if is_movable(a) and a.array not in unsure]
    choices = [TiledMap((across,), [], [])] * (not others)
    for down in reversed(others):
        transposed = [
            access
            for access in reads
            if (offset := access.offset) and fixed >= {*offset.indices} and always_happens(access)
            if offset.factor(down).constant == access.size and offset.factor(across)
        ]
        stencils = _stencils(nest, [a for a in reads if a not in transposed], down, across, fixed)
        choices.append(TiledMap((down, across), transposed, stencils))
    return max(
        choices, key=lambda choice: len(choice.transposed) + sum(s.reuse for s in choice.stencils)
    )


def _range(value: Polynomial) -> tuple[int, int]:
    low = high = value.constant_term
    for index in value.indices:
        assert index.bounds
        ends = [(value.factor(index).constant or 0) * bound for bound in index.bounds]
        low, high = low + min(ends), high + max(ends)
    return low, high


def _stencils(
    nest: Nest, reads: list[Access], down: Index, across: Index, fixed: set[Index]
) -> list[Stencil]:
    found: dict[object, Stencil] = {}
    for access in reads:
        offset = access.offset
        assert offset is not None
        pitch, inner = offset.factor(down), {*offset.indices} - fixed
        if (
            not pitch
            or offset.factor(across).constant != access.size
            or not all(i.bounds for i in inner)
        ):
            continue
        leading, unit = pitch.terms[0]
        rows = Polynomial.sum(
            (tuple(symbol for symbol in monomial if symbol in inner), round(factor / unit))
            for monomial, factor in offset.terms
            if tuple(symbol for symbol in monomial if symbol not in inner) == leading
        )
        columns = Polynomial.sum(
            (monomial, factor // access.size)
            for monomial, factor in (offset - pitch * rows).terms
            if inner.issuperset(monomial)
        )
        corner = offset - pitch * rows - columns * access.size
        if inner.isdisjoint(corner.indices) and corner.constant_term == 0:
            key = (access.array, corner, access.node.type)
            found.setdefault(key, Stencil(corner)).moves[access] = (rows, columns)
    return [
        stencil
        for stencil in found.values()
        if stencil.reuse >= _LEAST_REUSE
        and all(high - low <= _MAX_HALO for low, high in map(stencil.reach, (0, 1)))
    ]


def build(
    subject: Subject, found: TiledMap, sizes: tuple[int, ...], threads: int, aligned: bool
) -> Program:
    nest, axes = subject.nest, found.axes
    tiling = Tiling(subject, aligned)
    tiling.cut_axes(dict(zip(axes, sizes, strict=True)), _lead(subject, axes[-1], sizes[-1]))
    dimensions = tuple(tiling.dimensions[axis] for axis in axes)
    widest = max(4, *(access.size for access in nest.shared_accesses if is_movable(access)), 0)
    run = min(ir.VECTOR_BYTES // widest if aligned else 1, prod(sizes) // threads)
    if len(axes) == 1:
        layout = layouts.blocked(dimensions, (sizes[0] // threads,), (run,))
    else:
        across = max(min(ir.WARP, sizes[1] // run), threads // sizes[0])
        rows = sizes[0] * across // threads  # side by side, so that a stencil's points share reads
        layout = layouts.blocked(dimensions, (rows, sizes[1] // across), (rows, run))

    staged = {
        *found.transposed,
        *(access for stencil in found.stencils for access in stencil.moves),
    }
    registers = Registers(tiling, layout, axes)
    varying = [
        a
        for a in nest.shared_accesses
        if a.offset is None or {*axes} & {*a.offset.indices} or nest.is_written(a.array)
    ]
    registers.hold([access for access in varying if access not in staged])
    loads, elements = list(registers.loads), dict(registers.elements)
    for stencil in found.stencils:
        loads.append(_load_halo(tiling, stencil, axes, elements))
    for access in found.transposed:
        assert access.array
        assert access.offset
        tiling.require_iterations(access)
        buffer = tiling.buffer(access.array.name, access.node.type, dimensions)
        loads.append(ir.Load(buffer, tiling.window(access, access.offset, axes, ir.VECTOR_BYTES)))
        elements[access.node] = Element(
            buffer.type, buffer, [operators.lvalue(d.coordinate) for d in dimensions]
        )

    body = replaced(projection.project(subject, nest.body, tiling.values), elements)
    left = [access for access in nest.shared_accesses if access.node not in elements]
    limits = tuple(tiling.limits[axis] for axis in axes) * needs_limits(subject, left, axes, body)
    counts = [
        loop.count.constant if loop.is_rectangular else None
        for loop in nest.loops
        if loop.index not in tiling.origins
    ]
    if prod(count or _MAX_UNROLLED + 1 for count in counts) <= _MAX_UNROLLED:
        body = _unrolled(body)
    operations: ir.Operations = (*loads, ir.Map(layout, body, limits), *registers.stores)
    return Program(tuple(tiling.grid), threads, operations, conditions=tuple(tiling.conditions))


def _lead(subject: Subject, across: Index, size: int) -> int:
    """How far before its range the first tile should start, for stores to fill whole lines."""
    first = subject.nest.loops_of(across)[0].first
    for access in subject.nest.shared_accesses:
        if (
            access.writes
            and (offset := access.offset)
            and offset.factor(across).constant == access.size
        ):
            assert first is not None
            start = offset.substituted({across: first}).constant_term // access.size
            return start % min(size, _LINE_BYTES // access.size)
    return 0


def _load_halo(
    tiling: Tiling, stencil: Stencil, axes: tuple[Index, ...], elements: dict[tree.Node, tree.Node]
) -> ir.Load:
    """Whatever lies between the first and last element that the nest uses can be read, so the
    window needs no other limits, even where guards keep the accesses from some of it."""
    sample = next(iter(stencil.moves))
    assert sample.array
    (top, bottom), (left, right) = stencil.reach(0), stencil.reach(1)
    vector = ir.VECTOR_BYTES // sample.size
    left -= (tiling.starts[axes[1]].constant_term + left) % vector
    right += (left - right) % vector
    inner = [tiling.dimensions[axis] for axis in axes]
    outer = tuple(
        Dimension(f"{d.name}_halo", d.size + more)
        for d, more in zip(inner, (bottom - top, right - left), strict=True)
    )
    pitch = stencil.corner.factor(axes[0])
    window = tiling.window(
        sample, stencil.corner + pitch * top + left * sample.size, axes, vector, axes[1]
    )
    tiling.conditions.append(binary(">", pitch.expression(), 0))
    strides = dict(zip(outer, window.strides.values(), strict=True))
    window = replace(window, strides=strides, limits=(), contiguous=outer[1])
    window = tiling.within_section(sample, window)

    buffer = tiling.buffer(sample.array.name, sample.node.type, outer)
    for access, moves in stencil.moves.items():
        counters: dict[Index, Operand] = {
            loop.index: loop.form.variable for loop in access.loops if loop.index and loop.form
        }
        coordinates = [
            binary("+", dimension.coordinate, as_int(move - start, counters))
            for dimension, move, start in zip(inner, moves, (top, left), strict=True)
        ]
        elements[access.node] = Element(buffer.type, buffer, coordinates, at=access.node.at)
    return ir.Load(buffer, window)


def _unrolled(node: tree.Stmt) -> tree.Stmt:
    node = map_children(node, _unrolled)
    return replace(node, unroll=0) if isinstance(node, tree.Loop) and node.step else node
