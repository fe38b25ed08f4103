"""Lowers `#pragma omp atomic`, in each of the forms that its statement may take."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import atomics, operators, tree, types
from omp2ptx.frontend.operators import binary, conditional, convert, temporary
from omp2ptx.frontend.traversal import only_statement, same_expression, walk, without_conversions
from omp2ptx.offload.context import Context, store
from omp2ptx.offload.privatization import locked

_ORDERS = ("seq_cst", "acq_rel", "acquire", "release", "relaxed")


@dataclass
class _Change:
    """`x` becomes `new` of its old value. In a comparing form, `test` says whether it changed."""

    x: tree.Expr
    new: Callable[[tree.Expr], operators.Operand]
    test: Callable[[tree.Expr], tree.Expr] | None = None


class _Reader:
    """Recognises updates. Their other operands are computed once, in `before`."""

    def __init__(self) -> None:
        self.before: list[tree.Stmt] = []

    def once(self, value: tree.Expr) -> tree.Expr:
        return operators.lvalue(temporary(self.before, "operand", value))

    def expression(self, node: tree.Expr) -> _Change | None:
        node = without_conversions(node)
        if isinstance(node, tree.Update):
            op, operand = node.op, self.once(node.operand)
            return _Change(node.target, lambda old: binary(op, old, operand))
        if not isinstance(node, tree.Assign):
            return None
        x, value = node.target, without_conversions(node.value)
        if isinstance(value, tree.Conditional) and _same(value.otherwise, x):
            return self.comparison(x, value.condition, value.then)
        if not any(isinstance(inner, tree.Expr) and _same(inner, x) for inner in walk(node.value)):
            written = self.once(node.value)
            return _Change(x, lambda old: written)
        return _Change(x, self._formula(x, node.value))

    def _formula(self, x: tree.Expr, node: tree.Expr) -> Callable[[tree.Expr], tree.Expr]:
        """The expression as a function of x."""
        if same_expression(node, x):
            return lambda old: old
        if not any(same_expression(inner, x) for inner in walk(node)):
            value = self.once(node)
            return lambda old: value
        if isinstance(node, tree.Convert):
            inner = self._formula(x, node.operand)
            return lambda old: convert(inner(old), node.type)
        if isinstance(node, tree.Binary | tree.Compare | tree.Logical | tree.Offset):
            op, parts = (
                ("+", (node.pointer, node.index))
                if isinstance(node, tree.Offset)
                else (node.op, (node.left, node.right))
            )
            left, right = (self._formula(x, part) for part in parts)
            return lambda old: binary(op, left(old), right(old))
        raise CompileError("an atomic update must have the form 'x = x op expression'", node.at)

    def comparison(self, x: tree.Expr, test: tree.Expr, value: tree.Expr) -> _Change | None:
        if not isinstance(test, tree.Compare) or _same(test.left, x) == _same(test.right, x):
            return None
        x_first = _same(test.left, x)
        written = test.right if x_first else test.left
        other = self.once(written)
        new = other if _same(value, without_conversions(written)) else self.once(value)

        def holds(old: tree.Expr) -> tree.Expr:
            return binary(test.op, old, other) if x_first else binary(test.op, other, old)

        return _Change(x, lambda old: conditional(holds(old), convert(new, x.type), old), holds)

    def statement(self, node: tree.Stmt | None) -> _Change | None:
        node = only_statement(node)
        if isinstance(node, tree.If) and (assignment := _assignment(node.then)):
            return self.comparison(assignment.target, node.condition, assignment.value)
        return self.expression(node.expression) if isinstance(node, tree.Evaluate) else None


def lower(context: Context, node: tree.Construct) -> tree.Stmt:
    named = {clause.name for clause in node.clauses}
    default = context.code.unit.directives.requirements.get("atomic_default_mem_order", "relaxed")
    order = next((name for name in _ORDERS if name in named), default)
    reader = _Reader()
    change, capture = _recognize(reader, node, named)
    if change is None:
        raise CompileError(
            "this statement is not one of the forms that 'atomic' takes",
            node.body.at if node.body else node.at,
        )
    x = change.x
    if not types.is_scalar(x.type):
        raise CompileError("'atomic' needs a scalar", x.at)
    if isinstance(x, tree.Member) and x.field.bits is not None:
        assert node.body
        return locked(context, context.call("__omp2ptx_lock_for", 0), node.body)
    atomic = atomics.modify(operators.address_of(x), change.new, order, node.at)
    if capture is None:
        return tree.Block([*reader.before, tree.Evaluate(atomic)])
    old = temporary(reader.before, "old", atomic)
    return tree.Block([*reader.before, capture(operators.lvalue(old))])


_Capture = Callable[[tree.Expr], tree.Stmt]


def _recognize(
    reader: _Reader, node: tree.Construct, named: set[str]
) -> tuple[_Change | None, _Capture | None]:
    body = only_statement(node.body)
    assignment = _assignment(body)
    if "read" in named:
        source = without_conversions(assignment.value) if assignment else None
        if not (assignment and source and operators.is_lvalue(source)):
            return None, None
        return _Change(source, lambda old: old), lambda old: store(assignment.target, old)
    if "capture" not in named:
        return (
            None if isinstance(body, tree.If) and body.otherwise else reader.statement(body)
        ), None
    if assignment:  # v = x op= e
        inner = without_conversions(assignment.value)
        change = reader.expression(inner)
        return change, _captures(
            assignment.target, change, isinstance(inner, tree.Update) and inner.postfix
        )
    if isinstance(body, tree.If):  # if (x == e) x = d; else v = x;
        change, failed = reader.statement(body), _assignment(body.otherwise)
        return (change if failed else None), _on_failure(change, failed)
    parts = (
        [item for item in body.items if not (isinstance(item, tree.Block) and not item.items)]
        if isinstance(body, tree.Block)
        else []
    )
    if len(parts) != 2:
        return None, None
    first, second = _assignment(parts[0]), _assignment(parts[1])
    guard = only_statement(parts[1])
    if first and isinstance(guard, tree.If) and _same(guard.condition, first.target):
        return _with_result(reader, first, guard)
    if (
        second
        and operators.is_lvalue(source := without_conversions(second.value))
        and _changes(parts[0], source)
    ):
        change = reader.statement(parts[0])
        return change, _captures(second.target, change, before=False)
    if first and _changes(parts[1], without_conversions(first.value)):
        change = reader.statement(parts[1])
        return change, _captures(first.target, change, before=True)
    return None, None


def _with_result(
    reader: _Reader, result: tree.Assign, guard: tree.If
) -> tuple[_Change | None, _Capture | None]:
    """{ r = x == e; if (r) x = d; else v = x; }"""
    swap = _assignment(guard.then)
    change = (
        reader.comparison(swap.target, without_conversions(result.value), swap.value)
        if swap
        else None
    )
    failure = _on_failure(change, _assignment(guard.otherwise))

    def capture(old: tree.Expr) -> tree.Stmt:
        assert change
        assert change.test
        return tree.Block([store(result.target, change.test(old)), failure(old)])

    return change, capture


def _on_failure(change: _Change | None, assignment: tree.Assign | None) -> _Capture:
    def capture(old: tree.Expr) -> tree.Stmt:
        if not (change and change.test and assignment):
            return tree.Block([])
        return tree.If(operators.unary("!", change.test(old)), store(assignment.target, old))

    return capture


def _captures(target: tree.Expr, change: _Change | None, before: bool) -> _Capture:
    return lambda old: store(
        target, old if before or not change else convert(change.new(old), old.type)
    )


def _changes(statement: tree.Stmt, x: tree.Expr) -> bool:
    change = _Reader().statement(statement)
    return change is not None and same_expression(change.x, x)


def _assignment(statement: tree.Stmt | None) -> tree.Assign | None:
    match only_statement(statement):
        case tree.Evaluate(expression=tree.Assign() as assignment):
            return assignment
    return None


def _same(node: tree.Expr, x: tree.Expr) -> bool:
    return same_expression(without_conversions(node), x)
