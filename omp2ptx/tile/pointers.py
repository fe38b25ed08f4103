"""Makes pointers compare and subtract as they do on the host.

Each array has its own place on the device, and a pointer that nothing follows may have none. So one
operand is taken from the other's array, by a distance that the host measures:

    end - begin     becomes     (float *)((char *)begin + <(long)end - (long)begin>) - begin

A pointer that is cast to an integer gives the host's address, unless the nest may cast that back.
"""

from __future__ import annotations

from omp2ptx.diagnostics import CompileError, note
from omp2ptx.frontend import constants, tree, types
from omp2ptx.frontend.operators import binary, conditional, convert
from omp2ptx.frontend.printer import Printer
from omp2ptx.frontend.traversal import base_pointer, map_children, same_expression, walk
from omp2ptx.tile.evaluation import pointer_operands
from omp2ptx.tile.nest import Array, Home, Nest, Relation
from omp2ptx.tile.rewriting import copied, replaced


def rebase(nest: Nest) -> tuple[tree.Loop, dict[tree.Variable, tree.Expr]]:
    """Returns each distance too, with the expression by which the host measures it."""
    rebaser = _Rebaser(nest)
    body = map_children(nest.body, rebaser.visit)
    return (copied(body) if rebaser.distances else body), rebaser.distances


def _moves(array: Array) -> bool:
    return array.home in (Home.DERIVED, Home.MAPPED)


class _Rebaser:
    def __init__(self, nest: Nest) -> None:
        self.nest = nest
        self.distances: dict[tree.Variable, tree.Expr] = {}
        is_unseen = any(not a.array and isinstance(a.node, tree.Call) for a in nest.accesses)
        casts = (node for node in walk(nest.body) if isinstance(node, tree.Convert))
        self._casts_back = is_unseen or any(map(_makes_pointer, casts))
        is_closed = not any(map(_makes_pointer, walk(nest.body)))
        self._stray = next(iter(nest.strays)) if is_closed and len(nest.strays) == 1 else None

    def visit(self, node: tree.Node) -> tree.Node:
        relation = self.nest.relations.get(node) if isinstance(node, tree.Expr) else None
        result = map_children(node, self.visit)
        array = self.nest.addresses.get(node)
        if array and _moves(array) and not self._casts_back:
            assert isinstance(result, tree.Convert)
            return self._on_host(result, array)
        if not relation:
            return result
        assert isinstance(node, tree.Compare | tree.Binary)
        assert isinstance(result, tree.Compare | tree.Binary)
        if any(constants.evaluate(side) is not None for side in pointer_operands(node)):
            return result
        side = pointer_operands(node).index(relation.operand)
        own, other = relation.array, relation.other
        may_be_null = not (own and other)
        if not own:
            side, own, other = 1 - side, other, own
        if not (own and (other := other or self._stray)):
            self._check_unknown(node, relation)
        elif own is not other and _moves(own) and _moves(other):
            operand = pointer_operands(result)[side]
            return replaced(result, {operand: self._moved(operand, own, other, may_be_null)})
        return result

    def _moved(self, pointer: tree.Expr, own: Array, other: Array, may_be_null: bool) -> tree.Expr:
        """Where it would point if its array lay beside the other as it does on the host."""
        distance = self._measured(
            f"{own.name} - {other.name}", _apart(own.base, other.base), pointer
        )
        start = binary("+", tree.Convert(types.BYTE_POINTER, other.base, "char *"), distance)
        if may_be_null and own.is_pointee:
            start = conditional(own.base, start, convert(0, types.BYTE_POINTER))
        root = base_pointer(pointer)
        if own.is_pointee and same_expression(root, own.base):
            spelling = f"__typeof__({Printer().expression(root)})"
            return replaced(pointer, {root: tree.Convert(root.type, start, spelling)})
        return tree.Convert(pointer.type, binary("+", start, _apart(pointer, own.base)), "void *")

    def _on_host(self, cast: tree.Convert, array: Array) -> tree.Expr:
        start = self._measured(f"(long){array.name}", convert(array.base, types.LONG), cast)
        return convert(binary("+", start, _apart(cast.operand, array.base)), cast.type)

    def _measured(self, name: str, value: tree.Expr, use: tree.Expr) -> tree.Variable:
        known = (v for v, each in self.distances.items() if same_expression(each, value))
        if not (variable := next(known, None)):
            variable = tree.Variable(name, types.LONG, use.at or self.nest.body.at)
            variable.host_value = f"__omp2ptx_distance{len(self.distances)}"
            self.distances[variable] = value
        return variable

    def _check_unknown(self, node: tree.Compare | tree.Binary, relation: Relation) -> None:
        """A pointer that may be into any of several arrays stays a device address, as it does
        under `target`. That says nothing of where it lies from another array's derived section."""
        known = relation.array or relation.other
        if not (known and _moves(known)) or node.op in ("==", "!="):
            return
        for array in self.nest.arrays:
            if array in self.nest.strays and array.home is Home.DERIVED and array is not known:
                message = (
                    f"cannot tell whether the pointer that is set against '{known.name}' here "
                    f"points into '{array.name}'"
                )
                hint = note("map the whole array that both point into, or use subscripts")
                raise CompileError(message, node.at, [hint])


def _apart(first: tree.Expr, second: tree.Expr) -> tree.Expr:
    return binary("-", convert(first, types.LONG), convert(second, types.LONG))


def _makes_pointer(node: tree.Node) -> bool:
    """Whether it gives a pointer that is not made from one of the nest's arrays."""
    if not (isinstance(node, tree.Expr) and isinstance(node.type, types.Pointer)):
        return False
    if isinstance(node, tree.Convert):
        return not isinstance(node.operand.type, types.Pointer) and constants.evaluate(node) != 0
    return isinstance(node, tree.Deref | tree.Member | tree.Call | tree.Primitive | tree.Atomic)
