"""The parts of arrays that a block of iterations uses.

An affine offset is read as one subscript for each axis of the array that was passed:

    a[i * depth + k]    on shape (m, depth)    is    a[i, k]

A block gets the box that those subscripts span, and the access is rewritten to fit it. Any other
array goes as a slab: whole rows, from the first used to the last, under a pointer that is shifted
so that its accesses stay as they are.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from omp2ptx.dask.bounds import Box, Ranges, Span, hull, is_possible, span_of, span_under
from omp2ptx.dask.calls import Call
from omp2ptx.dask.extents import check_access
from omp2ptx.frontend import tree, types
from omp2ptx.tile.nest import Access
from omp2ptx.tile.pieces import Piece
from omp2ptx.tile.polynomials import ZERO, Index, Polynomial, Role

_NEAR = 256  # reads that lie further apart than about this get separate windows


@dataclass(eq=False)
class Use:
    """An access that may happen in this call."""

    access: Access
    variable: tree.Variable
    pieces: list[Piece] | None  # offsets in bytes, in the indices alone
    element: tree.Deref | None = None  # the access, less any members of the element
    subscripts: tuple[Polynomial, ...] = ()  # none, unless it can be rewritten
    limits: Box = ()  # of those, under its guards


@dataclass(eq=False)
class Window:
    """A box of an array that moves with the block; or a variable's value for each of its points."""

    variable: tree.Variable
    dtype: Any
    forms: list[tuple[Polynomial, ...]]  # the subscripts that it has to hold
    limits: Box
    uses: list[Use] = field(default_factory=list)
    is_written: bool = False
    is_overwritten: bool = False  # a block sets all of it, and never looks at what was there

    @property
    def is_carry(self) -> bool:
        return not self.uses

    @property
    def indices(self) -> set[Index]:
        """With which it moves."""
        return {index for form in self.forms for each in form for index in each.indices}

    def box(self, ranges: Ranges) -> Box:
        return tuple(
            hull(span_of(form[axis], ranges) for form in self.forms).within(limit)
            for axis, limit in enumerate(self.limits)
        )

    def bytes_for(self, ranges: Ranges) -> int:
        return math.prod(span.length for span in self.box(ranges)) * int(self.dtype.itemsize)


@dataclass(eq=False)
class Slab(Window):
    """Its limits are the whole array."""

    row: int = 1  # its bytes
    moves_with: Sequence[Index] = ()
    _rows: dict[Box, Span] = field(default_factory=dict)

    @property
    def indices(self) -> set[Index]:
        return set(self.moves_with)

    def box(self, ranges: Ranges) -> Box:
        block = tuple(ranges[index] for index in self.moves_with)
        if block not in self._rows:
            ranges = dict(zip(self.moves_with, block, strict=True))
            self._rows[block] = rows_used(self.uses, self.row, ranges, self.limits[0])
        return (self._rows[block], *self.limits[1:])


def row_bytes(array: Any) -> int:
    return max(1, math.prod(array.shape[1:]) * int(array.dtype.itemsize))


def rows_used(
    uses: list[Use], row: int, block: Ranges, limits: Span, less: Polynomial = ZERO
) -> Span:
    """The rows of `row` bytes that a block uses, or how far they lie from the row `less`."""
    if any(use.pieces is None for use in uses):
        return limits
    inside = [
        constraint
        for index, span in block.items()
        for constraint in (Polynomial.of(index) - span.start, -Polynomial.of(index) + span.stop - 1)
    ]
    pieces = dict.fromkeys(
        Piece((*piece.constraints, *inside), piece.value - less * row)
        for use in uses
        for piece in use.pieces or ()
    )
    used = span_under(list(pieces), Span(limits.start * row, limits.stop * row))
    end = used.stop - 1 + max(use.access.size for use in uses)
    first = used.start // row
    return Span(first, -(-end // row) if used.length else first).within(limits)


# ---- Accesses ----


def find_uses(call: Call) -> list[Use]:
    uses = []
    for access in call.function.nest.shared_accesses:
        if not (access.array and access.array.is_pointee):
            continue
        use = Use(access, access.array.variable, _live_pieces(call, access))
        if use.pieces == [] or any(_never_runs(call, loop.index) for loop in access.loops):
            continue
        if use.variable not in call.arrays:
            raise ValueError(f"{call.function.name}(): '{use.variable.name}' is used, and is None")
        check_access(call, access, use.variable, use.pieces or [])
        _find_subscripts(call, use)
        uses.append(use)
    for use in uses:  # one node that is evaluated in two ways cannot be rewritten for both
        if any(o.access.node is use.access.node and o.subscripts != use.subscripts for o in uses):
            use.element = None
    return uses


def _never_runs(call: Call, index: Index | None) -> bool:
    return index in call.ranges and call.ranges[index].length == 0


def _live_pieces(call: Call, access: Access) -> list[Piece] | None:
    if access.offsets is None:
        return None
    found = []
    for piece in access.offsets:
        rows = [call.known(row) for row in piece.constraints]
        rows = [row for row in rows if all(index.role is not Role.DATA for index in row.indices)]
        if not is_possible(rows):
            continue
        wraps = [Polynomial.of(index) for index in piece.indices if index.role is Role.WRAP]
        if any(is_possible([*rows, turns * sign - 1]) for turns in wraps for sign in (1, -1)):
            found.append(Piece(tuple(rows), call.known(piece.value)))
        else:
            rows = [row.unwrapped for row in rows]
            found.append(Piece(tuple(rows), call.known(piece.value).unwrapped))
    return found


def _find_subscripts(call: Call, use: Use) -> None:
    array, element = call.arrays[use.variable], use.access.node
    while isinstance(element, tree.Member | tree.Part):
        element = element.base
    offsets = {piece.value for piece in use.pieces or ()}
    if not isinstance(element, tree.Deref) or len(offsets) != 1 or array.size == 0:
        return
    offset, size = offsets.pop(), array.dtype.itemsize
    inside = _offset_in(element, use.access.node)
    if (
        element.type.size != size
        or isinstance(element.type, types.Array)
        or any(factor % size for _, factor in (offset - inside).terms)
        or not all(_can_name(call, use.access, index) for index in offset.indices)
    ):
        return
    flat = Polynomial.sum(
        (monomial, factor // size) for monomial, factor in (offset - inside).terms
    )
    moving = [ZERO] * array.ndim
    for index in flat.indices:
        factors = _along_axes(flat.factor(index).constant_term, array.shape, call.ranges[index])
        moving = [part + Polynomial.of(index) * f for part, f in zip(moving, factors, strict=True)]

    # From the innermost axis out, each takes the share of the constant that puts it in range.
    rest, subscripts, limits = flat.constant_term, list[Polynomial](), list[Span]()
    for axis in reversed(range(array.ndim)):
        guarded = [Piece(piece.constraints, moving[axis]) for piece in use.pieces or ()]
        span, extent = span_under(guarded, span_of(moving[axis], call.ranges)), array.shape[axis]
        share = (rest + span.start) % extent - span.start if axis else rest
        rest = (rest - share) // extent
        if span.start + share < 0 or span.stop + share > extent:
            return
        subscripts.insert(0, moving[axis] + share)
        limits.insert(0, Span(span.start + share, span.stop + share))
    use.element, use.subscripts, use.limits = element, tuple(subscripts), tuple(limits)


def _offset_in(element: tree.Expr, part: tree.Expr) -> int:
    if part is element or not isinstance(part, tree.Member | tree.Part):
        return 0
    own = (
        part.field.offset
        if isinstance(part, tree.Member)
        else part.imaginary * (part.type.size or 0)
    )
    return own + _offset_in(element, part.base)


def _can_name(call: Call, access: Access, index: Index) -> bool:
    """Whether a block's code has its value: as a counter, or because the loop is rewritten."""
    loop = next((loop for loop in access.loops if loop.index is index), None)
    if loop is None or index not in call.ranges:
        return False
    return loop.counts_itself or index in call.function.subject.parallelism.axes


def _along_axes(step: int, shape: Sequence[int], span: Span) -> list[int]:
    """How far each subscript moves, for a step of so many elements."""
    moves = []
    for axis, extent in enumerate(shape):
        stride = math.prod(shape[axis + 1 :])
        nearest = (2 * abs(step) + stride - 1) // (2 * stride) * (1 if step > 0 else -1)
        fits = abs(nearest) * (span.length - 1) < extent or axis == len(shape) - 1
        moves.append(nearest if fits else 0)
        step -= moves[-1] * stride
    return moves


# ---- Windows ----


def group(call: Call, uses: list[Use], divided: list[Index]) -> list[Window]:
    """`divided` are the indices of which a block has only a part."""
    windows: list[Window] = []
    for variable, array in call.arrays.items():
        own = [use for use in uses if use.variable is variable]
        is_written = any(use.access.writes for use in own)
        if not all(use.element for use in own):
            whole, row = tuple(Span(0, extent) for extent in array.shape), row_bytes(array)
            moving = [i for i in divided if is_written or _moves_rows(call, own, i, row)]
            windows.append(
                Slab(variable, array.dtype, [], whole, own, is_written, row=row, moves_with=moving)
            )
            continue
        alike: dict[Hashable, list[Use]] = defaultdict(list)
        for use in own:
            alike[None if is_written else _place(use, divided)].append(use)
        for members in alike.values():
            limits = tuple(map(hull, zip(*(use.limits for use in members), strict=True)))
            forms = list(dict.fromkeys(use.subscripts for use in members))
            window = Window(variable, array.dtype, forms, limits, members, is_written)
            window.is_overwritten = _is_overwritten(call, window)
            windows.append(window)
    return windows


def _is_overwritten(call: Call, window: Window) -> bool:
    if len(window.forms) > 1 or any(use.access.reads for use in window.uses):
        return False
    indices = [index for subscript in window.forms[0] for index in subscript.indices]
    is_dense = len(indices) == len(set(indices)) and all(
        [abs(each.factor(index).constant_term) for index in each.indices] in ([], [1])
        for each in window.forms[0]
    )
    return is_dense and any(
        use.access.node is use.element
        and use.access.is_certain
        and not use.access.guarded
        and all(
            loop.index in call.fixed and not (loop.guarded or loop.left_early)
            for loop in use.access.loops
        )
        for use in window.uses
    )


def _place(use: Use, divided: list[Index]) -> Hashable:
    return tuple(
        (round(subscript.constant_term / _NEAR), *map(subscript.factor, divided))
        for subscript in use.subscripts
    )


def _moves_rows(call: Call, uses: list[Use], index: Index, row: int) -> bool:
    """Leaving one out only makes the slab larger, and saves working it out for each block."""
    for piece in (piece for use in uses for piece in use.pieces or ()):
        reach = abs(piece.value.factor(index).constant_term) * (call.ranges[index].length - 1)
        if reach >= row or any({index} < {*each.indices} for each in piece.constraints):
            return True
    return False
