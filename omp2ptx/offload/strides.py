"""How far a value or an address moves from one iteration of a loop to the next."""

from __future__ import annotations

from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.traversal import changed_variables, children, walk
from omp2ptx.offload.footprints import ANYWHERE, Footprints, Place


class Strides:
    """For a counter that goes up by one. None stands for no constant amount."""

    def __init__(self, counter: tree.Variable, body: tree.Stmt, footprints: Footprints) -> None:
        self._counter, self._footprints = counter, footprints
        self._written = footprints.of(body).writes
        changed = changed_variables(body)
        self.definitions = {
            node.variable: node.initializer.entries[0].value
            for node in walk(body)
            if isinstance(node, tree.Declare) and node.initializer and node.initializer.entries
            if types.is_scalar(node.variable.type) and node.variable not in changed
            if node.variable.storage is tree.Storage.AUTOMATIC
        }

    def of_address(self, lvalue: tree.Expr) -> int | None:
        """In bytes."""
        if isinstance(lvalue, tree.Member | tree.Part):
            return self.of_address(lvalue.base)
        return self.of(lvalue.pointer) if isinstance(lvalue, tree.Deref) else 0

    def is_gathered(self, access: tree.Deref) -> bool:
        """Whether its address comes from data that differs between iterations."""
        return any(self._is_data(node, frozenset()) for node in walk(access.pointer))

    def _is_data(self, node: tree.Node, seen: frozenset[tree.Variable]) -> bool:
        if isinstance(node, tree.Name) and node.variable in self.definitions.keys() - seen:
            parts = walk(self.definitions[node.variable])
            return any(self._is_data(part, seen | {node.variable}) for part in parts)
        is_load = isinstance(node, tree.Deref) and not isinstance(node.type, types.Array)
        return is_load and isinstance(node, tree.Expr) and self.of(node) != 0

    def of(self, node: tree.Expr) -> int | None:
        match node:
            case tree.Name(variable=variable) if variable is self._counter:
                is_pointer = isinstance(variable.type, types.Pointer)
                return operators.deref(variable).type.size if is_pointer else 1
            case tree.Name(variable=variable) if variable in self.definitions:
                value = self.definitions.pop(variable)  # it may mention itself
                stride, self.definitions[variable] = self.of(value), value
                return stride
            case tree.AddressOf():
                return self.of_address(node.operand)
            case tree.Offset(type=types.Pointer(target=target)):
                return _sum(self.of(node.pointer), _scaled(self.of(node.index), target.size))
            case tree.Convert() if _keeps_steps(node):
                return self.of(node.operand)
            case tree.Unary(op="-", type=types.Integer()):
                return _scaled(self.of(node.operand), -1)
            case tree.Binary(op="+" | "-", type=types.Integer()):
                right = _scaled(self.of(node.right), 1 if node.op == "+" else -1)
                return _sum(self.of(node.left), right)
            case tree.Binary(op="*", type=types.Integer()):
                for moving, fixed in ((node.left, node.right), (node.right, node.left)):
                    if isinstance(factor := constants.evaluate(fixed), int):
                        return _scaled(self.of(moving), factor)
        return 0 if self._is_fixed(node) else None

    def _is_fixed(self, node: tree.Expr) -> bool:
        if isinstance(node, tree.Name | tree.Deref | tree.Member | tree.Part):
            places = self._footprints.places(node)
            is_changed = not places.isdisjoint({Place(self._counter), *self._written})
            return not is_changed and ANYWHERE not in self._written and self.of_address(node) == 0
        if isinstance(node, tree.Call):
            own = self._footprints.of(node)
            is_steady = not own.writes and own.reads.isdisjoint(self._written)
            return is_steady and all(self.of(argument) == 0 for argument in node.arguments)
        effects = tree.Assign | tree.Update | tree.Atomic | tree.Primitive | tree.Sequence
        return not isinstance(node, effects) and all(
            isinstance(child, tree.Expr) and self.of(child) == 0 for child in children(node)
        )


def _keeps_steps(node: tree.Convert) -> bool:
    both = (node.type, node.operand.type)
    if all(isinstance(type_, types.Pointer) for type_ in both):
        return True
    is_wide = (node.type.size or 0) >= min(types.INT.size, node.operand.type.size or 0)
    return all(isinstance(t, types.Integer) and t != types.BOOL for t in both) and is_wide


def _sum(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else a + b


def _scaled(stride: int | None, factor: int | None) -> int | None:
    return 0 if stride == 0 else None if stride is None or factor is None else stride * factor
