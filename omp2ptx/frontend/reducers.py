"""What each reduction identifier does to a type: OpenMP's own, and `declare reduction`."""

from __future__ import annotations

import math

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import expressions, initializers, operators, tree, types
from omp2ptx.frontend.directives import Directive
from omp2ptx.frontend.lexer import split_at
from omp2ptx.frontend.operators import binary
from omp2ptx.frontend.scope import Checker

_IDENTITIES = {"+": 0, "-": 0, "*": 1, "&": -1, "|": 0, "^": 0, "&&": 1, "||": 0}


def reduced_type(item: tree.Item) -> types.Type:
    """The type of the elements that an item is reduced by."""
    type_ = item.base.type
    for _ in item.sections:
        assert isinstance(type_, types.Array | types.Pointer)
        type_ = type_.element if isinstance(type_, types.Array) else type_.target
    return types.element_of(type_)


def find(checker: Checker, operator: str, item: tree.Item) -> tree.Reducer:
    if types.is_const(reduced_type(item)):
        raise CompileError(f"'{item.text}' is const, so it cannot be reduced", item.at)
    type_ = types.unqualified(reduced_type(item))
    names = ("omp_out", "omp_in", "omp_priv", "omp_orig")
    result, incoming, private, original = (tree.Variable(name, type_) for name in names)
    reducer = tree.Reducer(
        operator, result, incoming, tree.Block([]), private, original, tree.Block([])
    )
    for directive in checker.declared("declare reduction"):
        if _applies(checker, directive, operator, type_):
            return _declared(checker, directive, reducer)

    integer_only = operator in ("&", "|", "^")
    real_only = operator in ("min", "max")
    valid = (
        types.Integer
        if integer_only
        else (types.Integer, types.Floating)
        if real_only
        else types.Arithmetic
    )
    if not (operator in _IDENTITIES or real_only) or not isinstance(type_, valid):
        hint = (
            f"; reduce a section, as in '{item.text}[0:n]'"
            if isinstance(type_, types.Pointer)
            else ""
        )
        raise CompileError(
            f"there is no reduction '{operator}' for the type '{type_}'{hint}", item.at
        )
    identity: operators.Operand
    if real_only:
        better = binary("<" if operator == "min" else ">", incoming, result)
        combined = operators.conditional(better, incoming, result)
        limits = (
            (type_.maximum, type_.minimum)
            if isinstance(type_, types.Integer)
            else (math.inf, -math.inf)
        )
        identity = tree.Constant(type_, limits[operator == "max"])
    else:
        combined = binary("+" if operator == "-" else operator, result, incoming)
        identity = _IDENTITIES[operator]
    reducer.combine = tree.Evaluate(operators.assign(result, combined))
    reducer.initialize = tree.Evaluate(operators.assign(private, identity))
    return reducer


def _applies(checker: Checker, directive: Directive, operator: str, type_: types.Type) -> bool:
    parts = split_at(":", directive.argument or [])
    if len(parts) != 3 or not all(parts):
        raise CompileError("expected 'declare reduction(name: types: combiner)'", directive.at)
    if directive.text_of(parts[0]) != operator:
        return False
    listed = (checker.parser(tokens).type_name() for tokens in split_at(",", parts[1]))
    return any(expressions.type_name(checker, node) == type_ for node in listed)


def _declared(checker: Checker, directive: Directive, reducer: tree.Reducer) -> tree.Reducer:
    with checker.nested() as scope:
        for variable in (reducer.result, reducer.incoming, reducer.private, reducer.original):
            scope.names[variable.name] = variable
        combiner = split_at(":", directive.argument or [])[2]
        reducer.combine = tree.Evaluate(expressions.from_tokens(checker, combiner))
        tokens = next((clause.arguments[0] for clause in directive.clauses), [])
        if tokens and [token.value for token in tokens[:2]] != ["omp_priv", "="]:
            reducer.initialize = tree.Evaluate(expressions.from_tokens(checker, tokens))
            return reducer
        first = tree.Variable("first", reducer.private.type)
        initializer = tree.Initializer([])
        if tokens:
            _, initializer = initializers.check(
                checker, first.type, checker.parser(tokens[2:]).initializer()
            )
        copy = tree.Evaluate(operators.assign(reducer.private, first))
        reducer.initialize = tree.Block([tree.Declare(first, initializer), copy])
        return reducer
