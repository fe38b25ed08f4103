"""Finds what a loop only accumulates into, in an order that may change."""

from __future__ import annotations

import math
from dataclasses import dataclass

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import binary, conditional
from omp2ptx.frontend.traversal import has_effects, same_expression, walk, without_conversions

_IDENTITIES = {"+": 0, "*": 1, "&": -1, "|": 0, "^": 0}
_FUNCTIONS = {name + suffix: name[1:] for name in ("fmin", "fmax") for suffix in ("", "f")}


@dataclass(frozen=True)
class Accumulation:
    target: tree.Expr
    operator: str  # one of _IDENTITIES, "min" or "max"
    function: tree.Expr | None = None  # `fminf` or the like, which unlike `<` passes over a NaN

    @property
    def identity(self) -> tree.Expr | None:
        """None for min and max, where a partial result can start from the value itself."""
        if self.operator not in _IDENTITIES:
            return None
        type_ = types.unqualified(self.target.type)
        if self.operator == "+" and isinstance(type_, types.Floating):
            return tree.Constant(type_, math.copysign(0, -1))
        return operators.convert(_IDENTITIES[self.operator], type_)

    @property
    def neutral(self) -> tree.Expr:
        """What any value replaces, for min and max too."""
        type_, is_max = types.unqualified(self.target.type), self.operator == "max"
        if self.identity:
            return self.identity
        if isinstance(type_, types.Integer):
            return tree.Constant(type_, type_.minimum if is_max else type_.maximum)
        return tree.Constant(
            type_, math.nan if self.function else -math.inf if is_max else math.inf
        )

    def combined(self, first: tree.Expr, second: tree.Expr) -> tree.Expr:
        if self.function:
            return operators.call(self.function, [first, second])
        if self.operator in _IDENTITIES:
            return binary(self.operator, first, second)
        return conditional(
            binary("<" if self.operator == "min" else ">", second, first), second, first
        )


def accumulation(body: tree.Stmt, target: tree.Expr) -> Accumulation | None:
    """How the body accumulates into the target, if it does nothing else with it."""
    type_ = types.unqualified(target.type)
    if (
        not isinstance(type_, types.Integer | types.Floating)
        or type_ == types.BOOL
        or type_.width > 8
    ):
        return None
    found = []
    explained: set[tree.Node] = set()
    for statement in walk(body):
        if isinstance(statement, tree.Evaluate | tree.If) and (step := _step(statement, target)):
            found.append(step)
            explained.update(walk(statement))
    if not found or any(node not in explained for node in _uses(body, target)):
        return None
    kinds = {(step.operator, step.function is None) for step in found}
    return found[0] if len(kinds) == 1 else None


def _uses(node: tree.Node, target: tree.Expr) -> list[tree.Node]:
    return [inner for inner in walk(node) if same_expression(inner, target)]


def _step(statement: tree.Evaluate | tree.If, target: tree.Expr) -> Accumulation | None:
    if isinstance(statement, tree.If):  # if (x > top) top = x;
        inner = statement.then
        while isinstance(inner, tree.Block) and len(inner.items) == 1:
            inner = inner.items[0]
        change = inner.expression if isinstance(inner, tree.Evaluate) else None
        if statement.otherwise or not isinstance(change, tree.Assign):
            return None
        is_own = same_expression(change.target, target)
        return _extreme(statement.condition, change.value, target, target) if is_own else None

    change = statement.expression
    if not (
        isinstance(change, tree.Assign | tree.Update) and same_expression(change.target, target)
    ):
        return None
    if isinstance(change, tree.Update):
        return (
            _arithmetic(change.op, change.common, target)
            if len(_uses(change, target)) == 1
            else None
        )
    value = without_conversions(change.value)
    if isinstance(value, tree.Conditional):
        return _extreme(value.condition, value.then, value.otherwise, target)
    if len(_uses(value, target)) != 1:
        return None
    if isinstance(value, tree.Call) and isinstance(value.callee, tree.FunctionName):
        operator = _FUNCTIONS.get(value.callee.function.name)
        direct = any(same_expression(without_conversions(a), target) for a in value.arguments)
        fits = isinstance(target.type, types.Floating) and target.type.width <= (
            value.type.size or 0
        )
        return (
            Accumulation(target, operator, value.callee) if operator and direct and fits else None
        )
    step = _arithmetic(value.op, value.type, target) if isinstance(value, tree.Binary) else None
    return step if step and _is_term(value, target, step.operator) else None


def _arithmetic(op: str, common: types.Type, target: tree.Expr) -> Accumulation | None:
    operator = "+" if op == "-" else op
    return (
        Accumulation(target, operator)
        if operator in _IDENTITIES and type(common) is type(target.type)
        else None
    )


def _is_term(value: tree.Expr, target: tree.Expr, operator: str) -> bool:
    """Whether the target is one operand of a chain of the operator, and is not subtracted."""
    value = without_conversions(value)
    if not isinstance(value, tree.Binary):
        return same_expression(value, target)
    if value.op == operator:
        return _is_term(value.left, target, operator) or _is_term(value.right, target, operator)
    return (value.op, operator) == ("-", "+") and _is_term(value.left, target, operator)


def _extreme(
    test: tree.Expr, then: tree.Expr, otherwise: tree.Expr, target: tree.Expr
) -> Accumulation | None:
    """`x > top ? x : top` and its mirror images."""
    if not isinstance(test, tree.Compare) or test.op in ("==", "!=") or has_effects(test):
        return None
    sides = [without_conversions(side) for side in (test.left, test.right, then, otherwise)]
    left, right, then, otherwise = sides
    if any(side.type != target.type for side in sides) or len(_uses(test, target)) != 1:
        return None
    # A floating-point value that wins when the test fails would let a NaN replace the result.
    keeps = same_expression(otherwise, target)
    if not (keeps or (same_expression(then, target) and isinstance(target.type, types.Integer))):
        return None
    for winner, loser, op in ((left, right, ">"), (right, left, "<")):
        if same_expression(then, winner) and same_expression(otherwise, loser):
            return Accumulation(target, "max" if test.op.startswith(op) else "min")
    return None
