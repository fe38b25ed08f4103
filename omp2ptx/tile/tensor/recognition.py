"""Finds the contractions whose step is what tensor cores do: add a product of two operands."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from omp2ptx.frontend import printer, tree, types
from omp2ptx.frontend.traversal import (
    free_variables,
    has_effects,
    root_variable,
    same_expression,
    written_variables,
)
from omp2ptx.offload.footprints import declared_in
from omp2ptx.tile.folds import Contraction
from omp2ptx.tile.rewriting import statements_of
from omp2ptx.tile.subject import Subject
from omp2ptx.tile.tensor.cores import OPERANDS
from omp2ptx.tile.tensor.formulas import Formula, formula_of, is_pure
from omp2ptx.tile.tiling import UnsuitedError, always_happens

_NOT_A_PRODUCT = "its step is not 'sum += x * y', with x the same across a row and y down a column"


@dataclass(frozen=True)
class SumOfProducts:
    """`target op= left * right`. `left` is the same all across a tile, and `right` all down it."""

    contraction: Contraction
    target: tree.Expr
    op: str  # "+" or "-"
    left: Formula
    right: Formula

    @property
    def operand_types(self) -> tuple[types.Type, types.Type]:
        return _plain(self.left.value.type), _plain(self.right.value.type)


def recognize(subject: Subject, found: Contraction, allows_tf32: bool) -> SumOfProducts:
    if subject.steps:
        raise UnsuitedError(f"the range of '{found.depth.name}' differs from point to point")
    inside = subject.nest.shared_accesses_in(found.main.root)
    if guarded := next((access for access in inside if not always_happens(access)), None):
        raise UnsuitedError(f"'{guarded.text}' is conditional")
    folding = {loop.index for loop in found.main.chain}
    others = (loop for loop in subject.nest.loops if loop not in found.main.chain)
    if len(found.folds) > 1 or any(loop.index in folding for loop in others):
        raise UnsuitedError("it has more than one sum in a row")
    step = _Step(subject, found)
    target, op, factors = step.accumulation()
    sum_ = types.unqualified(target.type)
    for odd in step.passed:
        if not _keeps_sum(odd, sum_):
            raise UnsuitedError(f"its step takes a sum in '{sum_}' through '{odd}'")
    nodes = [step.narrowest(factor) for factor in factors]
    left, right = (formula_of(subject, node, found.main.root, step.values) for node in nodes)
    if found.down in right.indices:
        left, right = right, left
    sides = {found.down, found.across}
    for formula, side in ((left, found.down), (right, found.across)):
        if sides & {*formula.indices} != {side}:
            raise UnsuitedError(_NOT_A_PRODUCT)
        if subject.domain and not subject.is_harmless(tree.Evaluate(formula.value)):
            raise UnsuitedError(f"'{formula.text}' is not safe to compute beyond the bounds")
    given = [_plain(formula.value.type) for formula in (left, right)]
    for formula, type_ in zip((left, right), _operand_types(given, sum_, allows_tf32), strict=True):
        if type_ != _plain(formula.value.type):
            formula.value, formula.plain = tree.Convert(type_, formula.value), None
    return SumOfProducts(found, target, op, left, right)


def _plain(type_: types.Type) -> types.Type:
    type_ = types.unqualified(type_)
    if isinstance(type_, types.Integer) and type_.width == 1:
        return types.SIGNED_CHAR if type_.signed else types.UNSIGNED_CHAR
    return type_


def _operand_types(
    given: list[types.Type], sum_: types.Type, allows_tf32: bool
) -> list[types.Type]:
    """The narrowest that hold the factors' values, and whose products are added as the sum is."""
    are_bytes = all(type_.size == 1 for type_ in given)
    if are_bytes and isinstance(sum_, types.Integer) and sum_ != types.BOOL and sum_.width <= 4:
        return given
    for operand, (_, own_sum) in OPERANDS.items():
        if own_sum == sum_ and all(_holds(operand, type_) for type_ in given):
            if operand == types.FLOAT and not allows_tf32:
                raise UnsuitedError("'float' products need 'precision(tf32)'")
            if isinstance(operand, types.Floating):
                return [operand, operand]
    raise UnsuitedError(f"they do not add products of '{given[0]}' and '{given[1]}' in '{sum_}'")


def _holds(wide: types.Type, narrow: types.Type) -> bool:
    """Every value of it."""
    if isinstance(wide, types.Integer) and isinstance(narrow, types.Integer):
        return wide.minimum <= narrow.minimum and narrow.maximum <= wide.maximum
    is_real = isinstance(wide, types.Floating) and isinstance(
        narrow, types.Integer | types.Floating
    )
    return wide == narrow or (is_real and (wide.size or 0) > (narrow.size or 0))


def _keeps_sum(type_: types.Type, sum_: types.Type) -> bool:
    """Whether a product or a sum can have the type unnoticed: integers need only agree in their low
    bits."""
    kind = types.Integer if isinstance(sum_, types.Integer) else types.Floating
    return isinstance(type_, kind) and type_ != types.BOOL and type_.width >= (sum_.size or 0)


@dataclass
class _Step:
    subject: Subject
    found: Contraction
    values: dict[tree.Variable, tree.Expr] = field(default_factory=dict)  # of its temporaries
    passed: list[types.Type] = field(default_factory=list)  # that the product and the sum have

    def accumulation(self) -> tuple[tree.Expr, str, list[tree.Expr]]:
        """The step's last statement, before which it may only set temporaries, once each."""
        *before, last = [*self._statements(self.found.main.root.source)] or [tree.Block([])]
        for statement in before:
            self._note_temporary(statement)
        change = last.expression if isinstance(last, tree.Evaluate) else None
        if not isinstance(change, tree.Assign | tree.Update):
            raise UnsuitedError(_NOT_A_PRODUCT)
        if not self._stays(target := change.target):
            raise UnsuitedError(f"'{printer.spell(target)}' is not the same sum in every step")
        if isinstance(change, tree.Update):
            return target, *self._term(change.op, change.operand)
        value = change.value  # its conversion to the target's type is that of any sum
        value = value.operand if isinstance(value, tree.Convert) else value
        if self._is_fused(value) and isinstance(value, tree.Call):
            if same_expression(self.source(value.arguments[2]), target):
                self.passed.append(value.type)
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
            self.passed += (types.unqualified(inner.type), types.unqualified(node.type))
            node = inner

    def narrowest(self, node: tree.Expr) -> tree.Expr:
        """The same value, before the conversions that leave it as it is."""
        if isinstance(node, tree.Name) and node.variable in self.values:
            return self.narrowest(self.values[node.variable])
        if not isinstance(node, tree.Convert) or node.type == types.BOOL:
            return node
        inner = self.narrowest(node.operand)
        return inner if _holds(_plain(node.type), _plain(inner.type)) else node

    def _term(self, op: str, term: tree.Expr) -> tuple[str, list[tree.Expr]]:
        product = self.source(term)
        if op not in ("+", "-") or not (isinstance(product, tree.Binary) and product.op == "*"):
            raise UnsuitedError(_NOT_A_PRODUCT)
        self.passed.append(types.unqualified(product.type))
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

    def _stays(self, target: tree.Expr) -> bool:
        """Whether it means the same after the folding loops, and only the sum changes it there."""
        if any(access.node is target for access in self.subject.nest.shared_accesses):
            return True  # a register stands for it, or the nest is no contraction
        source = self.found.main.root.source
        moving = written_variables(source).keys() - {root_variable(target)}
        moving.update(self.values, declared_in(source))
        return not has_effects(target) and moving.isdisjoint(free_variables(target))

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
                    liveness.is_used_after(self.found.main.root.source, variable)
                    or self.subject.variables.is_in_memory(variable)
                )
            case _:
                raise UnsuitedError(_NOT_A_PRODUCT)
        # One that is read before it is set would carry a value from step to step.
        is_read = any(variable in free_variables(each) for each in (*self.values.values(), value))
        if not is_local or is_read or variable in self.values or not is_pure(value):
            raise UnsuitedError(_NOT_A_PRODUCT)
        self.values[variable] = value
