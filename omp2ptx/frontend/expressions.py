"""Gives types to expressions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from pycparser import c_ast

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import (
    atomics,
    calls,
    constants,
    declarators,
    initializers,
    literals,
    operators,
    statements,
    syntax,
    tree,
    types,
)
from omp2ptx.frontend.lexer import Token
from omp2ptx.frontend.scope import Checker
from omp2ptx.frontend.syntax import Node
from omp2ptx.frontend.tree import Expr

_FUNCTION_NAMES = ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")


def check(checker: Checker, node: Node) -> Expr:
    if isinstance(node, syntax.Unparsed):
        raise node.error
    if type(node) not in _RULES:
        what = "an array section" if isinstance(node, syntax.Section) else "this"
        raise CompileError(f"{what} cannot stand in an expression", node.coord)
    return checker.descend(_RULES[type(node)], node)


def from_tokens(checker: Checker, tokens: list[Token]) -> Expr:
    return check(checker, checker.parser(tokens).expression())


def integer(checker: Checker, node: Node, what: str) -> int:
    return constants.integer(check(checker, node), what)


def string_value(checker: Checker, node: Node) -> str:
    literal = check(checker, node)
    if not isinstance(literal, tree.String):
        raise CompileError("a string literal is needed here", node.coord)
    return literal.data[:-1].decode(errors="replace")


def type_name(checker: Checker, node: Node) -> types.Type:
    return declarators.type_of(checker, node)


def _with_bounds(checker: Checker, node: Node, build: Callable[[types.Type], Expr]) -> Expr:
    """Builds on a type name, after computing the array lengths in it."""
    outer = checker.take_bounds()
    type_ = type_name(checker, node)
    bounds, checker.bounds = checker.take_bounds(), outer
    result = build(type_)
    return tree.Sequence(result.type, bounds, result, at=result.at) if bounds else result


def _identifier(checker: Checker, node: Node) -> Expr:
    match checker.lookup(node.name, node.coord):
        case tree.Variable() as variable:
            return tree.Name(variable.type, variable, at=node.coord)
        case tree.Function() as function:
            function = checker.unit.device_function(function)
            return tree.FunctionName(function.type, function, at=node.coord)
        case tree.Constant() as constant:
            return replace(constant, at=node.coord)
    if node.name in _FUNCTION_NAMES:
        return literals.string([f'"{checker.function}"'], checker.unit.char, node.coord)
    if node.name == tree.CONTEXT.name:
        return operators.lvalue(tree.CONTEXT)
    raise CompileError(f"'{node.name}' is not declared", node.coord)


def _constant(checker: Checker, node: Node) -> Expr:
    if node.type == "number":
        return literals.number(node.value, node.coord)
    if node.type == "char":
        return literals.character(node.value, checker.unit.char, node.coord)
    if node.type == "string":
        return literals.string(node.value, checker.unit.char, node.coord)
    if node.value == "nullptr":
        return operators.convert(0, types.VOID_POINTER)
    return tree.Constant(types.BOOL, int(node.value == "true"), at=node.coord)


def _unary(checker: Checker, node: Node) -> Expr:
    op, at = node.op, node.coord
    if op in ("sizeof", "_Alignof", "alignof"):
        return _measure(checker, node)
    operand = check(checker, node.expr)
    if op == "&":
        return operators.address_of(operand, at)
    if op == "*":
        return operators.deref(operand, at)
    if op.removeprefix("p") in ("++", "--"):
        return atomics.lower_update(operators.update(op[-1], operand, 1, at, postfix=op[0] == "p"))
    if op in ("__real__", "__imag__"):
        if isinstance(operand.type, types.Complex):
            return tree.Part(operand.type.part, operand, op == "__imag__", at=at)
        if op == "__real__":
            return operand
        zero = operators.convert(0, operand.type)
        return tree.Sequence(zero.type, [tree.Evaluate(operand)], zero, at=at)
    return operators.unary(op, operand, at)


def _measure(checker: Checker, node: Node) -> Expr:
    def measure(type_: types.Type) -> Expr:
        if node.op == "sizeof":
            return operators.size_of(type_, node.coord)
        return tree.Constant(types.SIZE, type_.alignment, at=node.coord)

    if isinstance(node.expr, c_ast.Typename):
        return _with_bounds(checker, node.expr, measure)
    operand = check(checker, node.expr)
    if node.op != "sizeof" and isinstance(operand, tree.Name):
        return tree.Constant(types.SIZE, operand.variable.alignment, at=node.coord)
    if node.op != "sizeof" and isinstance(operand, tree.Member):
        return tree.Constant(types.SIZE, operand.field.alignment, at=node.coord)
    return measure(operand.type)


def _binary(checker: Checker, node: Node) -> Expr:
    return operators.binary(
        node.op, check(checker, node.left), check(checker, node.right), node.coord
    )


def _assignment(checker: Checker, node: Node) -> Expr:
    target, value = check(checker, node.lvalue), check(checker, node.rvalue)
    if "const" in target.type.qualifiers:
        raise CompileError("assignment to something that is const", node.coord)
    if node.op == "=":
        return operators.assign(target, value, node.coord)
    return atomics.lower_update(operators.update(node.op[:-1], target, value, node.coord))


def _conditional(checker: Checker, node: Node) -> Expr:
    test, otherwise = check(checker, node.cond), check(checker, node.iffalse)
    if node.iftrue is not None:
        return operators.conditional(test, check(checker, node.iftrue), otherwise, node.coord)
    if constants.evaluate(test) is not None:
        return operators.conditional(test, test, otherwise, node.coord)
    before: list[tree.Stmt] = []
    saved = operators.temporary(before, "condition", test)
    result = operators.conditional(saved, saved, otherwise, node.coord)
    return tree.Sequence(result.type, before, result, at=node.coord)


def _cast(checker: Checker, node: Node) -> Expr:
    def cast(type_: types.Type) -> Expr:
        operand = check(checker, node.expr)
        operand = operators.unrounded(operators.value(operand))
        operators.convert(operand, type_)  # for its errors
        spelling = checker.text_of(node.to_type)
        return tree.Convert(types.unqualified(type_), operand, spelling, at=node.coord)

    return _with_bounds(checker, node.to_type, cast)


def _call(checker: Checker, node: Node) -> Expr:
    return calls.check(checker, node)


def _subscript(checker: Checker, node: Node) -> Expr:
    return operators.index(check(checker, node.name), check(checker, node.subscript), node.coord)


def _member(checker: Checker, node: Node) -> Expr:
    base = check(checker, node.name)
    base = operators.deref(base, node.coord) if node.type == "->" else base
    return operators.member(base, node.field.name, node.field.coord)


def _comma(checker: Checker, node: Node) -> Expr:
    *effects, last = [check(checker, item) for item in node.exprs]
    last = operators.value(last)
    before: list[tree.Stmt] = [tree.Evaluate(effect, at=effect.at) for effect in effects]
    return tree.Sequence(types.unqualified(last.type), before, last, at=node.coord)


def _statement_expression(checker: Checker, node: Node) -> Expr:
    outer = checker.take_bounds()
    *items, last = statements.block(checker, node).items or [tree.Block([])]
    checker.bounds = outer
    while isinstance(last, tree.Block) and [*map(type, last.items[:-1])] == [tree.Label]:
        items, last = [*items, last.items[0]], last.items[1]
    spelling = f"({checker.text_of(node)})"
    if not isinstance(last, tree.Evaluate):
        return tree.Sequence(types.VOID, [*items, last], None, spelling, at=node.coord)
    value = operators.value(last.expression)
    return tree.Sequence(types.unqualified(value.type), items, value, spelling, at=node.coord)


def _compound_literal(checker: Checker, node: Node) -> Expr:
    outer = checker.take_bounds()
    type_, initializer = initializers.check(checker, type_name(checker, node.type), node.init)
    before, checker.bounds = checker.take_bounds(), outer
    variable = tree.Variable("literal", type_, node.coord)
    operators.size_of(type_, node.coord)  # for its errors
    if not checker.scopes or "static" in (node.storage or ()):
        variable.storage, variable.initializer = tree.Storage.STATIC, lambda: initializer
    if not checker.scopes:
        return operators.lvalue(variable)
    address = operators.address_of(variable)
    before.append(tree.Declare(variable, None if variable.initializer else initializer))
    return tree.Deref(type_, tree.Sequence(address.type, before, address), at=node.coord)


def _generic(checker: Checker, node: Node) -> Expr:
    wanted = types.unqualified(operators.value(check(checker, node.expr)).type)
    chosen = None
    for association in node.associations:
        if association.type is None:
            chosen = chosen or association
        elif types.compatible(wanted, type_name(checker, association.type)):
            return check(checker, association.expr)
    if chosen is None:
        raise CompileError(f"_Generic has no association for '{wanted}'", node.coord)
    return check(checker, chosen.expr)


_RULES: dict[type, Callable[[Checker, Node], Expr]] = {
    c_ast.ID: _identifier,
    c_ast.Constant: _constant,
    c_ast.UnaryOp: _unary,
    c_ast.BinaryOp: _binary,
    c_ast.Assignment: _assignment,
    c_ast.TernaryOp: _conditional,
    c_ast.Cast: _cast,
    c_ast.ArrayRef: _subscript,
    c_ast.StructRef: _member,
    c_ast.ExprList: _comma,
    c_ast.Compound: _statement_expression,
    c_ast.CompoundLiteral: _compound_literal,
    c_ast.GenericSelection: _generic,
    c_ast.FuncCall: _call,
}
