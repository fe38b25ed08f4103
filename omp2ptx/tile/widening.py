"""Computes signed subscripts in 64 bits.

int row = i * n;  a[row + j]     becomes     long row = (long)i * n;  a[row + (long)j]
"""

from __future__ import annotations

from dataclasses import replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import convert
from omp2ptx.frontend.traversal import escaping_variables, map_children, walk, written_variables
from omp2ptx.frontend.types import INT, LONG


def widen_subscripts(nest: tree.Loop) -> tree.Loop:
    return map_children(nest, _Widener(nest).visit)


def _is_wide(type_: types.Type) -> bool:
    return isinstance(type_, types.Integer) and type_.width == 8


def _operands(node: tree.Expr) -> list[tree.Expr]:
    """The integer operands whose overflow would be the node's."""
    match node:
        case tree.Binary() if node.op in ("+", "-", "*", "/", "%"):
            return [node.left, node.right]
        case tree.Unary(op="-"):
            return [node.operand]
        case tree.Convert() if _is_wide(node.type) or node.type == node.operand.type:
            return [node.operand]
        case tree.Conditional():
            return [node.then, node.otherwise]
        case tree.Sequence() if node.value:
            return [node.value]
    return []


class _Widener:
    def __init__(self, nest: tree.Loop) -> None:
        nodes = list(walk(nest))
        sources: dict[tree.Variable, list[tree.Expr]] = {}
        for node in nodes:
            if isinstance(node, tree.Declare) and node.variable.storage is tree.Storage.AUTOMATIC:
                entries = node.initializer.entries if node.initializer else []
                sources.setdefault(node.variable, []).extend(entry.value for entry in entries)
            elif isinstance(node, tree.Assign) and isinstance(node.target, tree.Name):
                sources.get(node.target.variable, []).append(node.value)
            elif isinstance(node, tree.Update) and isinstance(node.target, tree.Name):
                sources.get(node.target.variable, []).append(node.operand)
                if node.op not in "+-" or node.common != node.type:
                    sources.pop(node.target.variable, None)
        steps = (node.step for node in nodes if isinstance(node, tree.Loop) and node.step)
        for variable in escaping_variables(nest).union(*map(written_variables, steps)):
            sources.pop(variable, None)

        self.feeding: dict[tree.Variable, tree.Variable] = {}  # each with its wide self
        waiting = [node.index for node in nodes if isinstance(node, tree.Offset)]
        while waiting:
            value = waiting.pop()
            if value.type != INT and not _is_wide(value.type):
                continue
            waiting += _operands(value)
            if isinstance(value, tree.Name) and value.variable in sources:
                variable = value.variable
                self.feeding[variable] = (
                    replace(variable, type=LONG) if value.type == INT else variable
                )
                waiting += sources.pop(variable)

    def visit(self, node: tree.Node) -> tree.Node:
        match node:
            case tree.Offset():
                return replace(
                    node, pointer=self._expression(node.pointer), index=self._wide(node.index)
                )
            case tree.Declare() if node.variable in self.feeding:
                entries = node.initializer.entries if node.initializer else []
                value = self._wide(entries[0].value) if entries else 0 if node.initializer else None
                return replace(operators.declare(self.feeding[node.variable], value), at=node.at)
            case tree.Evaluate() if self._changed(node.expression):
                return replace(node, expression=self._wide(node.expression))
            case tree.Name() if node.variable in self.feeding:
                return convert(self._wide(node), node.type)
            case tree.Assign() | tree.Update() if self._changed(node):
                return convert(self._wide(node), node.type)
            case tree.Compare() if node.left.type == INT and self._has_widened(node):
                return replace(node, left=self._wide(node.left), right=self._wide(node.right))
        return map_children(node, self.visit)

    def _expression(self, node: tree.Expr) -> tree.Expr:
        result = self.visit(node)
        assert isinstance(result, tree.Expr)
        return result

    def _changed(self, node: tree.Expr) -> bool:
        target = node.target if isinstance(node, tree.Assign | tree.Update) else None
        return isinstance(target, tree.Name) and target.variable in self.feeding

    def _has_widened(self, node: tree.Node) -> bool:
        return any(isinstance(n, tree.Name) and n.variable in self.feeding for n in walk(node))

    def _wide(self, node: tree.Expr) -> tree.Expr:
        """An int as a long; a 64-bit value with the ints in it computed so."""
        if node.type != INT and not _is_wide(node.type):
            return self._expression(node)
        type_ = LONG if node.type == INT else node.type
        match node:
            case tree.Name() if node.variable in self.feeding:
                return tree.Name(type_, self.feeding[node.variable], at=node.at)
            case tree.Assign() if self._changed(node):
                return operators.assign(self._wide(node.target), self._wide(node.value), node.at)
            case tree.Update() if self._changed(node):
                target, operand = self._wide(node.target), self._wide(node.operand)
                return operators.update(node.op, target, operand, node.at, node.postfix)
            case tree.Convert() if _operands(node):
                return convert(self._wide(node.operand), type_)
        if not (operands := _operands(node)):
            return convert(map_children(node, self.visit), type_)
        return map_children(
            replace(node, type=type_),
            lambda child: self._wide(child) if child in operands else self.visit(child),
        )
