"""Writes a factor of a product as a function of the loops' indices alone, so that a kernel of its
own can compute it beforehand:

    double s = alpha * scale[i];
    for (k ...) sum += s * a[i][k] * b[k][j];    ->    (alpha * scale[<i>]) * a[<i>][<k>]
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from omp2ptx.frontend import operators, printer, tree, types
from omp2ptx.frontend.operators import binary, convert
from omp2ptx.frontend.traversal import (
    free_variables,
    map_children,
    root_variable,
    walk,
    written_variables,
)
from omp2ptx.tile.nest import Access, Loop
from omp2ptx.tile.polynomials import ZERO, Index
from omp2ptx.tile.subject import Subject
from omp2ptx.tile.tiling import UnsuitedError, always_happens, is_movable


@dataclass
class Formula:
    text: str
    value: tree.Expr
    indices: dict[Index, tree.Variable] = field(default_factory=dict)  # that the value uses
    accesses: list[Access] = field(default_factory=list)
    plain: Access | None = None  # if the value is just that element, of a kernel's argument

    @property
    def name(self) -> str:
        main = self._main
        return main.array.name if main and main.array else "factor"

    def lies_along(self, index: Index) -> bool:
        """Whether most of what it reads is side by side along that index."""
        main = self._main
        return bool(main and main.offset and main.offset.factor(index).constant == main.size)

    @property
    def _main(self) -> Access | None:
        return max(self.accesses, key=lambda a: len((a.offset or ZERO).indices), default=None)


def is_pure(node: tree.Expr) -> bool:
    """Calls in a contraction are: one that reaches memory keeps a nest from being tiled."""
    own = {inner.variable for inner in walk(node) if isinstance(inner, tree.Declare)}
    return not any(
        isinstance(inner, tree.Atomic | tree.Primitive)
        or (isinstance(inner, tree.Assign | tree.Update) and root_variable(inner.target) not in own)
        for inner in walk(node)
    )


def formula_of(
    subject: Subject,
    node: tree.Expr,
    folding: Loop,
    temporaries: Mapping[tree.Variable, tree.Expr],
) -> Formula:
    """`temporaries` are what a step of the `folding` loop sets. They and the counters have other
    values outside their loops, where a variable that the node uses may have been declared."""
    nest, result = subject.nest, Formula(printer.spell(node), node)
    accesses = {access.node: access for access in nest.accesses}
    counting = {
        inner: loop
        for loop in nest.loops
        for inner in walk(loop.source.body)
        if isinstance(inner, tree.Name) and loop.form and inner.variable is loop.form.variable
    }
    in_step = set(walk(folding.source.body))
    changed = written_variables(nest.body)
    outer = free_variables(nest.body).keys() - changed.keys() - {*subject.own_variables}
    values = {
        each.variable: each.initializer.entries[0].value
        for each in walk(nest.body)
        if isinstance(each, tree.Declare) and each.variable not in changed
        if types.is_scalar(each.variable.type) and each.initializer and each.initializer.entries
    } | dict(temporaries)
    refusal = UnsuitedError(f"'{result.text}' cannot be computed before the product")

    def index_of(index: Index) -> tree.Variable:
        return result.indices.setdefault(index, tree.Variable(index.name, types.LONG))

    def element(access: Access) -> tree.Expr:
        array, offset = access.array, access.offset
        is_plain = is_movable(access) and always_happens(access) and not nest.is_written(array)
        if not (is_plain and array and array.is_shared and offset is not None):
            raise refusal
        result.accesses.append(access)
        base = array.variable if array.is_pointee else operators.address_of(array.variable)
        place = offset.expression({index: index_of(index) for index in offset.indices})
        address = binary("+", convert(base, types.BYTE_POINTER), place)
        return operators.deref(convert(address, types.Pointer(access.node.type)), access.node.at)

    def closed(whole: tree.Expr, active: frozenset[tree.Variable]) -> tree.Expr:
        own = {inner.variable for inner in walk(whole) if isinstance(inner, tree.Declare)}

        def visit(inner: tree.Node) -> tree.Node:
            if isinstance(inner, tree.Expr) and inner in accesses:
                return element(accesses[inner])
            if not isinstance(inner, tree.Name) or inner.variable in own | outer:
                return map_children(inner, visit)
            if (loop := counting.get(inner)) and loop.index and loop.form:
                index = index_of(loop.index)
                value = index if loop.counts_itself else loop.form.value_at(index)
                return convert(value, inner.type)
            is_stale = inner.variable in changed and inner not in in_step
            if inner.variable not in values or inner.variable in active or is_stale:
                raise refusal
            return closed(values[inner.variable], active | {inner.variable})

        if not is_pure(whole):
            raise refusal
        found = visit(whole)
        assert isinstance(found, tree.Expr)
        return found

    result.value = closed(node, frozenset())
    if (access := accesses.get(node)) and subject.is_argument(access.array):
        result.plain = access
    return result
