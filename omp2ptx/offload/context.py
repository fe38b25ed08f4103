"""What lowering knows at one point of a kernel or device function."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand
from omp2ptx.frontend.traversal import map_children, same_expression

if TYPE_CHECKING:
    from omp2ptx.offload.device_code import DeviceCode


@dataclass(frozen=True)
class Context:
    code: DeviceCode
    name: str
    description: str
    escaping: frozenset[tree.Variable] = frozenset()  # may change other than by their names
    # The variables that are bound here, and whether each is this thread's own.
    is_private: dict[tree.Variable, bool] = field(default_factory=dict)
    in_parallel: bool = False  # a parallel region here would have one thread
    bodies: list[tree.Function] | None = None  # in a kernel, its outlined parallel regions
    chunk: Chunk | None = None

    def call(self, name: str, *arguments: Operand) -> tree.Expr:
        """A call into the device library."""
        return operators.call(self.code.library_function(name), list(arguments))

    def do(self, name: str, *arguments: Operand) -> tree.Stmt:
        return tree.Evaluate(self.call(name, *arguments))

    def lower(self, statement: tree.Stmt) -> tree.Stmt:
        return self.code.lower(self, statement)

    def text(self, text: str) -> tree.Expr:
        data = text.encode("utf-8", "surrogateescape") + b"\0"
        return tree.String(types.Array(self.code.unit.char, len(data)), data)

    def place(self, node: tree.Node) -> list[Operand]:
        """A node's file and line, as arguments."""
        assert node.at
        return [self.text(node.at.file), node.at.line]

    def barrier(self, node: tree.Construct) -> tree.Stmt:
        return self.do("__omp2ptx_barrier", *self.place(node))

    def closing_barrier(self, node: tree.Construct) -> list[tree.Stmt]:
        return [] if node.clause("nowait") else [self.barrier(node)]

    def binding(self, variables: Iterable[tree.Variable], private: bool) -> Context:
        return replace(self, is_private=self.is_private | dict.fromkeys(variables, private))

    def owns(self, variable: tree.Variable) -> bool:
        return self.is_private.get(variable, variable.storage is tree.Storage.AUTOMATIC)


@dataclass(frozen=True)
class Chunk:
    """The logical iterations that `distribute` gives the `for` inside it."""

    first: tree.Variable
    end: tree.Variable


def with_context(value: tree.Expr, body: tree.Stmt) -> tree.Stmt:
    """Runs a statement, and all that it calls, in another OpenMP context."""
    before: list[tree.Stmt] = []
    context = operators.temporary(before, "context", value)
    return tree.Block([*before, tree.Bind(tree.CONTEXT, operators.address_of(context), body)])


def bound(bindings: dict[tree.Variable, tree.Expr], body: tree.Stmt) -> tree.Stmt:
    for variable, address in bindings.items():
        body = tree.Bind(variable, address, body)
    return body


def substituted(body: tree.Stmt, old: tree.Node, new: tree.Node) -> tree.Stmt:
    """With one statement replaced, or every expression that is written like one."""

    def visit(node: tree.Node) -> tree.Node:
        is_old = node is old or (isinstance(old, tree.Expr) and same_expression(node, old))
        return new if is_old else map_children(node, visit)

    return map_children(tree.Block([body]), visit)


def store(target: Operand, value: Operand) -> tree.Stmt:
    return tree.Evaluate(operators.assign(target, value))
