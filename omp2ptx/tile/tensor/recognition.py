"""Finds the contractions whose step is what tensor cores do: add a product of two operands."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.traversal import free_variables, has_effects, same_expression
from omp2ptx.tile.contraction import Contraction
from omp2ptx.tile.nest import Access
from omp2ptx.tile.rewriting import statements_of
from omp2ptx.tile.subject import Subject
from omp2ptx.tile.tensor.cores import OPERANDS
from omp2ptx.tile.tensor.views import MAX_RANK
from omp2ptx.tile.tiling import UnsuitedError

_NOT_A_PRODUCT = "its step does more than add the product of two elements"


@dataclass(frozen=True)
class SumOfProducts:
    """`target op= left * right`. `left` is the same all across a tile, and `right` all down it."""

    contraction: Contraction
    target: tree.Expr
    op: str  # "+" or "-"
    left: Access
    right: Access


def operand_type(access: Access) -> types.Type:
    type_ = types.unqualified(access.node.type)
    if isinstance(type_, types.Integer) and type_.width == 1 and type_ != types.BOOL:
        return types.SIGNED_CHAR if type_.signed else types.UNSIGNED_CHAR
    return type_


def recognize(subject: Subject, found: Contraction, allows_tf32: bool) -> SumOfProducts:
    step = _Step(subject, found)
    target, op, factors = step.accumulation()
    operands = {access.node: access for access in found.operands}
    left, right = (operands.get(step.source(factor)) for factor in factors)
    if not (left and right and left.offset and right.offset):
        raise UnsuitedError(_NOT_A_PRODUCT)
    if found.down in right.offset.indices:
        left, right = right, left
    for access, side in ((left, found.down), (right, found.across)):
        assert access.offset
        if side not in access.offset.indices:
            raise UnsuitedError(_NOT_A_PRODUCT)
        if len({*access.offset.indices, found.depth}) > MAX_RANK:
            raise UnsuitedError(f"'{access.text}' depends on more than {MAX_RANK} loops")
    _check_types(operand_type(left), operand_type(right), target.type, step.passed, allows_tf32)
    return SumOfProducts(found, target, op, left, right)


def _check_types(
    left: types.Type,
    right: types.Type,
    target: types.Type,
    passed: list[tuple[types.Type, types.Type]],
    allows_tf32: bool,
) -> None:
    are_bytes = left.size == right.size == 1
    if not (left in OPERANDS and right in OPERANDS and (left == right or are_bytes)):
        raise UnsuitedError(f"they do not multiply '{left}' by '{right}'")
    if left == types.FLOAT and not allows_tf32:
        raise UnsuitedError("'float' products need 'precision(tf32)'")
    sum_, target = OPERANDS[left][1], types.unqualified(target)
    if are_bytes:
        fits = isinstance(target, types.Integer) and target != types.BOOL and target.width <= 4
    else:
        fits = target == sum_
    if not fits:
        raise UnsuitedError(f"they do not add products of '{left}' in '{target}'")
    for source, result in passed:
        if not _keeps_value(source, result, sum_):
            raise UnsuitedError(f"its step converts '{source}' to '{result}'")


def _keeps_value(source: types.Type, result: types.Type, sum_: types.Type) -> bool:
    """As far as a sum of that type can tell: integers need only agree in their low bits."""
    if source == result:
        return True
    if isinstance(source, types.Integer) and isinstance(result, types.Integer):
        holds = result.minimum <= source.minimum and source.maximum <= result.maximum
        return holds or result.width >= 4
    are_floating = isinstance(source, types.Floating) and isinstance(result, types.Floating)
    return are_floating and (result.size or 0) >= (sum_.size or 0)


@dataclass
class _Step:
    subject: Subject
    found: Contraction
    values: dict[tree.Variable, tree.Expr] = field(default_factory=dict)  # of its temporaries
    passed: list[tuple[types.Type, types.Type]] = field(default_factory=list)  # conversions

    def accumulation(self) -> tuple[tree.Expr, str, list[tree.Expr]]:
        """The step's last statement, before which it may only set temporaries, once each."""
        *before, last = [*self._statements(self.found.chain[0].source)] or [tree.Block([])]
        for statement in before:
            self._note_temporary(statement)
        change = last.expression if isinstance(last, tree.Evaluate) else None
        if not isinstance(change, tree.Assign | tree.Update) or self._is_own(change.target, before):
            raise UnsuitedError(_NOT_A_PRODUCT)
        target = change.target
        if isinstance(change, tree.Update):
            return target, *self._term(change.op, change.operand)
        value = change.value  # its conversion to the target's type is that of any sum
        value = value.operand if isinstance(value, tree.Convert) else value
        if self._is_fused(value) and isinstance(value, tree.Call):
            if same_expression(self.source(value.arguments[2]), target):
                return target, "+", value.arguments[:2]
        elif isinstance(value, tree.Binary):
            for own, term in ((value.left, value.right), (value.right, value.left)):
                is_added = value.op == "+" or own is value.left
                if is_added and same_expression(self.source(own), target):
                    return target, *self._term(value.op, term)
        raise UnsuitedError(_NOT_A_PRODUCT)

    def source(self, node: tree.Expr) -> tree.Expr:
        """What the value is, before conversions and temporaries."""
        while True:
            if isinstance(node, tree.Convert):
                inner = node.operand
            elif isinstance(node, tree.Name) and node.variable in self.values:
                inner = self.values[node.variable]
            else:
                return node
            self.passed.append((types.unqualified(inner.type), types.unqualified(node.type)))
            node = inner

    def _term(self, op: str, term: tree.Expr) -> tuple[str, list[tree.Expr]]:
        product = self.source(term)
        if op not in ("+", "-") or not (isinstance(product, tree.Binary) and product.op == "*"):
            raise UnsuitedError(_NOT_A_PRODUCT)
        return op, [product.left, product.right]

    def _is_fused(self, node: tree.Expr) -> bool:
        callee = node.callee if isinstance(node, tree.Call) else None
        function = callee.function if isinstance(callee, tree.FunctionName) else None
        return bool(
            function and function.name in ("fma", "fmaf") and self.subject.code.in_library(function)
        )

    def _statements(self, statement: tree.Stmt) -> Iterator[tree.Stmt]:
        loops = {loop.source for loop in self.subject.nest.loops}
        for inner in statements_of(statement):
            if isinstance(inner, tree.Loop) and inner in loops:
                yield from self._statements(inner.body)
            else:
                yield inner

    def _is_own(self, target: tree.Expr, before: list[tree.Stmt]) -> bool:
        """Whether the step itself gives the target a value, which then is no running sum."""
        declared = {each.variable for each in before if isinstance(each, tree.Declare)}
        return isinstance(target, tree.Name) and target.variable in declared | self.values.keys()

    def _note_temporary(self, statement: tree.Stmt) -> None:
        match statement:
            case tree.Declare(initializer=None):
                return
            case tree.Declare(variable=variable, initializer=tree.Initializer(entries=[entry])):
                value, is_local = entry.value, types.is_scalar(variable.type)
            case tree.Evaluate(
                expression=tree.Assign(target=tree.Name(variable=variable)) as change
            ):
                value, liveness = change.value, self.subject.parallelism.liveness
                is_local = not (
                    liveness.is_used_after(self.found.chain[0].source, variable)
                    or self.subject.variables.is_in_memory(variable)
                )
            case _:
                raise UnsuitedError(_NOT_A_PRODUCT)
        # One that is read before it is set would carry a value from step to step.
        is_read = any(variable in free_variables(each) for each in (*self.values.values(), value))
        if not is_local or is_read or variable in self.values or has_effects(value):
            raise UnsuitedError(_NOT_A_PRODUCT)
        self.values[variable] = value
