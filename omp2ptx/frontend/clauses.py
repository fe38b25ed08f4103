"""Gives types to the expressions and list items of a directive's clauses."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pycparser import c_ast

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import (
    constants,
    declarators,
    expressions,
    operators,
    reducers,
    syntax,
    tree,
    types,
)
from omp2ptx.frontend.clause_table import TILE_PRAGMA, Form
from omp2ptx.frontend.directives import ClauseSyntax, Directive
from omp2ptx.frontend.lexer import Token, split_at
from omp2ptx.frontend.scope import Checker
from omp2ptx.frontend.traversal import has_effects

_TEAM_ALLOCATORS = ("omp_pteam_mem_alloc", "omp_cgroup_mem_alloc")
_COUNTS = frozenset(
    [
        "num_teams",
        "thread_limit",
        "num_threads",
        "collapse",
        "ordered",
        "safelen",
        "simdlen",
        "sizes",
        "permutation",
        "partial",
        "grainsize",
        "num_tasks",
        "stages",
        "align",
        "safesync",
    ]
)
_INTEGERS = _COUNTS | {"device", "schedule", "dist_schedule", "filter", "priority", "hint"}
_RUN_ON_DEVICE = ("num_threads", "schedule", "dist_schedule", "linear")
_UNSUPPORTED = ("induction", "detach", "copyin")
_REDUCTIONS = ("reduction", "task_reduction", "in_reduction")


@dataclass(eq=False)
class Mapper:
    """`declare mapper(name: type variable) map(...)`"""

    name: str
    variable: tree.Variable
    clauses: list[tree.Clause]


def check(checker: Checker, directive: Directive, only: str | None = None) -> tree.Construct:
    """The directive as a construct with no body yet. `only` names the one clause wanted."""
    wanted = [clause for clause in directive.clauses if only in (None, clause.name)]
    label = directive.text_of(directive.argument or []) if directive.name == "critical" else None
    typed = [_clause(checker, directive, clause) for clause in wanted]
    return tree.Construct(directive.leaves, typed, None, label, at=directive.at)


def listed_variables(checker: Checker, directive: Directive) -> list[tree.Variable]:
    """The variables in the parentheses after a directive's name."""
    items = [
        _item(checker, directive, t, Form.VARIABLES)
        for t in split_at(",", directive.argument or [])
    ]
    return [item.variable for item in items if item.variable]


def place(checker: Checker, directive: Directive) -> list[tree.Variable]:
    """Applies `allocate` or `groupprivate` to the variables that it lists, and returns them."""
    variables = listed_variables(checker, directive)
    for variable in variables:
        place_variable(checker, directive, variable)
    return variables


def place_variable(checker: Checker, directive: Directive, variable: tree.Variable) -> None:
    """A team's allocator gives each team its own copy of a static variable that has no initial
    value. Every other allocator gives ordinary memory."""
    is_static = variable.storage is tree.Storage.STATIC and not variable.initializer
    for_teams = any(token.value in _TEAM_ALLOCATORS for token in directive.rest)
    if directive.name == "groupprivate" or (is_static and for_teams):
        variable.storage = tree.Storage.TEAM
    if alignment := check(checker, directive).value("align"):
        variable.aligned = max(variable.aligned, positive_constant(alignment, "align"))


def visible_mappers(checker: Checker) -> list[Mapper]:
    """Innermost first."""
    mappers = []
    for directive in checker.declared("declare mapper"):
        *name, tokens = split_at(":", directive.argument or []) or [[]]
        if not tokens:
            raise CompileError(
                "expected '([name:] type variable)' after 'declare mapper'", directive.at
            )
        node = checker.parser(tokens).parameter()
        variable = tree.Variable(node.name, declarators.type_of(checker, node), directive.at)
        if not isinstance(variable.type, types.Record) or not node.name:
            raise CompileError("a mapper needs a variable of a struct or union type", directive.at)
        with checker.nested() as scope:
            scope.names[node.name] = variable
            typed = check(checker, directive).clauses
        mappers.append(Mapper(directive.text_of(name[0]) if name else "default", variable, typed))
    return mappers


def positive_constant(value: tree.Expr, clause: str) -> int:
    number = constants.integer(value, f"the argument of '{clause}'")
    if number < 1:
        raise CompileError(f"the argument of '{clause}' must be positive", value.at)
    return number


def _clause(checker: Checker, directive: Directive, source: ClauseSyntax) -> tree.Clause:
    form, modifiers = source.spec.form, source.modifiers
    clause = tree.Clause(source.name, frozenset(modifiers), text=source.text, at=source.at)
    arguments = source.arguments
    if directive.leaves[0] == "target" and (
        source.name in _RUN_ON_DEVICE or "parallel" in modifiers
    ):
        checker = replace(checker, on_host=False, bounds=[])
    if source.name in _UNSUPPORTED or "ancestor" in modifiers:
        raise CompileError(f"'{source.text}' is not supported", source.at)
    if form is Form.KEYWORD:
        clause.keyword, arguments = directive.text_of(arguments[0]), arguments[1:]
        if clause.keyword not in source.spec.keywords:
            expected = ", ".join(f"'{word}'" for word in source.spec.keywords)
            message = f"'{source.name}' takes one of {expected}"
            raise CompileError(message, directive.locate(source.arguments[0][0]))
        clause.modifiers |= {directive.text_of(tokens) for tokens in source.trailing}
    if form in (Form.KEYWORD, Form.EXPRESSION, Form.EXPRESSIONS):
        allowed = 1 if form is Form.EXPRESSION or source.name.endswith("schedule") else 0
        if form is not Form.EXPRESSIONS and len(arguments) > allowed:
            raise CompileError(f"too many arguments to '{source.name}'", source.at)
        clause.values = [_value(checker, source.name, tokens) for tokens in arguments]
    elif source.name == "uses_allocators":
        _read_allocators(checker, directive, source, clause)
    elif form is not Form.RAW:
        with checker.nested():
            clause.iterators = [
                _iterator(checker, source, t) for t in split_at(",", modifiers.get("iterator", []))
            ]
            all_memory = [t for t in arguments if t[0].value == "omp_all_memory"]
            clause.modifiers |= {"all memory"} if all_memory else set()
            clause.items = [
                _item(checker, directive, t, form) for t in arguments if t not in all_memory
            ]
        _read_extras(checker, directive, source, clause)
    return clause


def _read_allocators(
    checker: Checker, directive: Directive, source: ClauseSyntax, clause: tree.Clause
) -> None:
    """Lists the allocators that are not predefined, with the call that makes each on the device.

    allocators: (('traits' | 'memspace') '(' name ')')* ':' name | (name ('(' traits ')')?)*
    """
    *modifiers, listed = split_at(":", source.arguments[0])
    given = [t[2:-1] for group in modifiers for t in split_at(",", group) if t[0].value == "traits"]
    for tokens in filter(None, split_at(",", listed)):
        handle = expressions.from_tokens(checker, tokens[:1])
        if not isinstance(handle, tree.Name):
            continue
        arguments: list[operators.Operand] = [0, 0, 0]
        if words := tokens[2:-1] or (given[0] if given else None):
            traits = expressions.from_tokens(checker, words)
            if not isinstance(traits.type, types.Array):
                raise CompileError("an allocator's traits must be an array", traits.at)
            arguments = [0, operators.length_of(traits.type), traits]
        create = checker.unit.library_function("omp_init_allocator")
        assert create
        clause.items.append(tree.Item(handle, [], directive.text_of(tokens[:1]), at=handle.at))
        clause.values.append(operators.call(create, arguments))


def _read_extras(
    checker: Checker, directive: Directive, source: ClauseSyntax, clause: tree.Clause
) -> None:
    """What some lists carry besides their items: an operator, a mapper, a step, an alignment."""
    modifiers = source.modifiers
    if "mapper" in modifiers:
        clause.keyword = directive.text_of(modifiers["mapper"])
    if "<operator>" in source.spec.modifiers:
        if not modifiers.get("<operator>"):
            raise CompileError(f"expected an operator and ':' in '{source.name}'", source.at)
        clause.keyword = directive.text_of(modifiers["<operator>"])
    if source.name in _REDUCTIONS:
        if source.name == "reduction" and directive.leaves[0] in ("target", TILE_PRAGMA):
            checker = replace(checker, on_host=False, bounds=[])
        clause.reducers = [
            reducers.find(checker, clause.keyword or "", item) for item in clause.items
        ]
    steps = [modifiers["align"]] if "align" in modifiers else []
    for tokens in source.trailing if source.name == "linear" else ():
        if tokens[0].value != "val":
            steps.append(
                tokens[1:]
                if tokens[0].value == "step" and len(tokens) > 3 and tokens[1].value == "("
                else tokens
            )
    clause.values = [operators.value(expressions.from_tokens(checker, tokens)) for tokens in steps]


def _value(checker: Checker, clause: str, tokens: list[Token]) -> tree.Expr:
    value = operators.condition(expressions.from_tokens(checker, tokens))
    if clause in _INTEGERS and not isinstance(value.type, types.Integer):
        raise CompileError(f"the argument of '{clause}' must be an integer", value.at)
    if clause in _COUNTS and constants.evaluate(value) is not None:
        positive_constant(value, clause)
    return value


def _iterator(checker: Checker, source: ClauseSyntax, tokens: list[Token]) -> tree.Iterator:
    """iterator: type? name '=' begin ':' end (':' step)?"""
    head, *rest = split_at("=", tokens) or [[]]
    bounds = split_at(":", rest[0]) if len(rest) == 1 else []
    if not head or len(bounds) not in (2, 3) or not all(bounds):
        raise CompileError("expected 'iterator(name = begin:end)'", source.at)
    type_ = (
        expressions.type_name(checker, checker.parser(head[:-1]).type_name())
        if head[1:]
        else types.INT
    )
    begin, end, *step = (operators.value(expressions.from_tokens(checker, t)) for t in bounds)
    variable = tree.Variable(head[-1].value, type_, source.at)
    checker.scope.names[variable.name] = variable
    return tree.Iterator(variable, begin, end, step[0] if step else operators.lvalue(1))


def _item(checker: Checker, directive: Directive, tokens: list[Token], form: Form) -> tree.Item:
    at, text = directive.locate(tokens[0]), directive.text_of(tokens)
    node = checker.parser(tokens).expression()
    subscripts = []
    probe, kept = node, 0
    while isinstance(probe, c_ast.ArrayRef):
        subscripts.append(probe.subscript)
        if isinstance(probe.subscript, syntax.Section):
            node, kept = probe.name, len(subscripts)
        probe = probe.name
    base = expressions.check(checker, node)
    if form is Form.VARIABLES and (kept or not isinstance(base, tree.Name)):
        raise CompileError(f"'{text}' is not a variable", at)
    if not kept and not operators.is_lvalue(base):
        raise CompileError(f"'{text}' is not a variable, a member or an array section", at)
    if has_effects(base) and not isinstance(base, tree.Name):
        raise CompileError(f"'{text}' has side effects, which a list item must not have", at)
    sections, type_ = [], base.type
    for subscript in reversed(subscripts[:kept]):
        if not isinstance(type_, types.Array | types.Pointer):
            raise CompileError(
                f"'{text}' takes a section of '{type_}', which is no array or pointer", at
            )
        sections.append(_section(checker, type_, subscript))
        type_ = type_.element if isinstance(type_, types.Array) else type_.target
    return tree.Item(base, sections, text, at=at)


def _section(checker: Checker, of: types.Type, node: syntax.Node) -> tree.Section:
    def part(source: syntax.Node | None) -> tree.Expr | None:
        if source is None:
            return None
        value = expressions.check(checker, source)
        if not isinstance(value.type, types.Integer):
            raise CompileError("the bounds of an array section must be integers", source.coord)
        return operators.convert(value, types.LONG)

    zero, one = operators.convert(0, types.LONG), operators.convert(1, types.LONG)
    if not isinstance(node, syntax.Section):
        return tree.Section(of, part(node) or zero, one, at=node.coord)
    lower, length, stride = part(node.lower) or zero, part(node.length), part(node.stride)
    sized = isinstance(of, types.Array) and types.is_complete(of)
    if length is None and sized and isinstance(of, types.Array):
        length = operators.binary(
            "-", operators.convert(operators.length_of(of), types.LONG), lower
        )
        if stride:
            length = operators.binary(
                "/", operators.binary("+", length, operators.binary("-", stride, 1)), stride
            )
    if length is None and node.lower is not None:
        raise CompileError(f"a section of '{of}' needs a length, as in [start:length]", node.coord)
    first, count = constants.evaluate(lower), constants.evaluate(length) if length else None
    if isinstance(count, int) and count < 0:
        raise CompileError("this section's length is negative", node.coord)
    room = of.length if isinstance(of, types.Array) else None
    known = isinstance(first, int) and isinstance(count, int)
    if room and known and count and first is not None and not 0 <= first.real <= room - count.real:
        message = f"this section lies outside the array, which has {room} elements"
        raise CompileError(message, node.coord)
    return tree.Section(of, lower, length, stride, at=node.coord)
