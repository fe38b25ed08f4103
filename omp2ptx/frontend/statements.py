"""Gives types to the statements of device code."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from pycparser import c_ast

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import (
    clauses,
    declarations,
    expressions,
    operators,
    selectors,
    syntax,
    tree,
    types,
)
from omp2ptx.frontend.directives import UNROLL_PRAGMA, Directive
from omp2ptx.frontend.scope import Checker
from omp2ptx.frontend.syntax import Node
from omp2ptx.frontend.traversal import only_statement

_SCOPED_DECLARATIONS = ("declare reduction", "declare mapper")


def check(checker: Checker, node: Node) -> tree.Stmt:
    if isinstance(node, list):  # a declaration
        return tree.Block([check(checker, item) for item in node])
    if rule := _RULES.get(type(node)):
        statement = checker.descend(rule, node)
        statement.at = statement.at or node.coord
        return statement
    return tree.Evaluate(expressions.check(checker, node), at=node.coord)


def block(checker: Checker, node: Node) -> tree.Block:
    with checker.nested():
        items = []
        for item in node.block_items or ():
            is_declaration = isinstance(item, c_ast.Decl | c_ast.Typedef)
            items += (
                declarations.declare(checker, item) if is_declaration else [check(checker, item)]
            )
        return tree.Block(items, at=node.coord)


def loop_header(checker: Checker, node: Node) -> tree.Loop:
    """A `for` loop with an empty body. Its declarations go in the current scope."""
    init: list[tree.Stmt] = []
    if isinstance(node.init, c_ast.DeclList):
        for item in node.init.decls:
            init += declarations.declare(checker, item) if isinstance(item, c_ast.Decl) else []
    elif node.init is not None:
        init.append(check(checker, node.init))
    condition = None if node.cond is None else _condition(checker, node.cond)
    step = None if node.next is None else expressions.check(checker, node.next)
    return tree.Loop(init, condition, step, tree.Block([]), at=node.coord)


def construct(checker: Checker, directive: Directive, body: Node | None) -> tree.Stmt:
    if directive.name == UNROLL_PRAGMA:
        return _unrolled(checker, directive, body)
    if directive.name in ("metadirective", "begin metadirective"):
        return _metadirective(checker, directive, body)
    if directive.name in _SCOPED_DECLARATIONS:
        checker.scope.declarations.append(directive)
        return tree.Block([])
    if directive.name in ("allocate", "groupprivate"):
        clauses.place(checker, directive)
        return tree.Block([])
    node = clauses.check(checker, directive)
    with checker.nested(*directive.leaves):
        return replace(node, body=None if body is None else check(checker, body))


def _unrolled(checker: Checker, directive: Directive, body: Node) -> tree.Stmt:
    loop = only_statement(check(checker, body))
    if not isinstance(loop, tree.Loop):
        raise CompileError("a loop must follow '#pragma unroll'", directive.at)
    if not directive.argument:
        return replace(loop, unroll=0)
    if directive.argument[0].value == "nounroll":
        return replace(loop, unroll=1)
    factor = expressions.integer(
        checker, checker.parser(directive.argument).expression(), "the factor"
    )
    return replace(loop, unroll=max(factor, 1))


def _metadirective(checker: Checker, directive: Directive, body: Node | None) -> tree.Stmt:
    def apply(variant: Directive | None) -> tree.Stmt:
        if variant and variant.applies_to is not directive.applies_to.NOTHING:
            return construct(checker, variant, body)
        alone = [construct(checker, variant, None)] if variant else []
        return tree.Block(alone + ([] if body is None else [check(checker, body)]))

    *conditional, last = selectors.choose_directives(checker, directive)
    with checker.copying(len(conditional) + 1, directive.at):
        result = apply(last.directive)
        for choice in reversed(conditional):
            test: operators.Operand = 1
            for tokens in choice.conditions:
                test = operators.binary("&&", test, expressions.from_tokens(checker, tokens))
            result = tree.If(operators.value(test), apply(choice.directive), result)
    return result


def _condition(checker: Checker, node: Node) -> tree.Expr:
    return operators.condition(expressions.check(checker, node))


def _declaration(checker: Checker, node: Node) -> tree.Stmt:
    return tree.Block(declarations.declare(checker, node))


def _if(checker: Checker, node: Node) -> tree.Stmt:
    condition, then = _condition(checker, node.cond), check(checker, node.iftrue)
    return tree.If(condition, then, None if node.iffalse is None else check(checker, node.iffalse))


def _while(checker: Checker, node: Node) -> tree.Stmt:
    condition, body = _condition(checker, node.cond), check(checker, node.stmt)
    return tree.Loop([], condition, None, body, test_first=isinstance(node, c_ast.While))


def _for(checker: Checker, node: Node) -> tree.Stmt:
    with checker.nested():
        return replace(loop_header(checker, node), body=check(checker, node.stmt))


def _switch(checker: Checker, node: Node) -> tree.Stmt:
    value = operators.promote(expressions.check(checker, node.cond))
    if not isinstance(value.type, types.Integer):
        raise CompileError("a switch needs an integer", node.coord)
    return tree.Switch(value, check(checker, node.stmt))


def _labeled(checker: Checker, node: syntax.Labeled) -> tree.Stmt:
    label: tree.Stmt
    if isinstance(node.label, syntax.NamedLabel):
        label = tree.Label(checker.label(node.label.name), at=node.coord)
    else:
        low, high = (
            None if bound is None else expressions.integer(checker, bound, "a case label")
            for bound in (node.label.low, node.label.high)
        )
        label = tree.Case(low, high, at=node.coord)
    return tree.Block(
        [label] if node.statement is None else [label, check(checker, node.statement)]
    )


def _local_labels(checker: Checker, node: syntax.LocalLabels) -> tree.Stmt:
    checker.scope.labels |= {name: tree.Target(name) for name in node.names}
    return tree.Block([])


def _return(checker: Checker, node: Node) -> tree.Stmt:
    if node.expr is None:
        return tree.Return(None)
    value = expressions.check(checker, node.expr)
    if checker.result == types.VOID:
        return tree.Block([tree.Evaluate(value), tree.Return(None, at=node.coord)])
    return tree.Return(operators.convert(value, checker.result))


def _unparsed(checker: Checker, node: syntax.Unparsed) -> tree.Stmt:
    raise node.error


_RULES: dict[type, Callable[[Checker, Node], tree.Stmt]] = {
    c_ast.Compound: block,
    c_ast.Decl: _declaration,
    c_ast.Typedef: _declaration,
    c_ast.If: _if,
    c_ast.While: _while,
    c_ast.DoWhile: _while,
    c_ast.For: _for,
    c_ast.Switch: _switch,
    c_ast.Return: _return,
    c_ast.Goto: lambda checker, node: tree.Goto(checker.label(node.name)),
    c_ast.Break: lambda checker, node: tree.Break(),
    c_ast.Continue: lambda checker, node: tree.Continue(),
    c_ast.EmptyStatement: lambda checker, node: tree.Block([]),
    c_ast.StaticAssert: lambda checker, node: tree.Block([]),  # the host compiler checks it
    syntax.Labeled: _labeled,
    syntax.LocalLabels: _local_labels,
    syntax.Unparsed: _unparsed,
    syntax.DirectiveStatement: lambda checker, node: construct(checker, node.directive, node.body),
}
