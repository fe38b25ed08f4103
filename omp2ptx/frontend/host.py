"""Finds the directives in host functions, and checks the regions that they send to a device.

Of the host code around a region only the declarations are read, and one that cannot be read is an
error only if the region uses it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pycparser import c_ast

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import (
    clauses,
    declarations,
    file_directives,
    limits,
    selectors,
    statements,
    syntax,
    tree,
    types,
)
from omp2ptx.frontend.clause_table import TILE_PRAGMA
from omp2ptx.frontend.directives import LOOP_TRANSFORMATIONS, Applies, Directive
from omp2ptx.frontend.scope import Checker, Scope
from omp2ptx.frontend.source import Location
from omp2ptx.frontend.syntax import Node
from omp2ptx.frontend.traversal import free_variables
from omp2ptx.frontend.unit import Unit

REGIONS = ("target", TILE_PRAGMA)
DATA_DIRECTIVES = ("target data", "target enter data", "target exit data", "target update")


@dataclass(eq=False)
class Dispatch:
    """The call under `dispatch`: the variant to use, and the extent of the callee's name."""

    variant: selectors.Variant | None
    base: tree.Function
    name_start: int


@dataclass(eq=False)
class HostDirective:
    """A directive as the host sees it. A metadirective has `choices` and no children."""

    statement: syntax.DirectiveStatement
    directive: Directive | None  # None where a metadirective chose nothing
    function: str
    around: tuple[str, ...]  # the leaves of the enclosing constructs
    construct: tree.Construct | None = None  # typed, if we have to do more than pass it on
    mappers: list[clauses.Mapper] = field(default_factory=list)
    children: list[HostDirective] = field(default_factory=list)
    choices: list[tuple[selectors.Match, HostDirective]] = field(default_factory=list)
    dispatch: Dispatch | None = None
    allocated: list[tree.Variable] = field(default_factory=list)  # by an `allocate` directive
    address_uses: dict[int, tree.Variable] = field(default_factory=dict)  # see `_watch`
    reduced_rows: dict[str, list[types.Type]] = field(default_factory=dict)  # see `_reduced_rows`
    reductions: tree.Construct | None = None  # see `_reductions`
    externs: list[tree.Variable] = field(default_factory=list)  # see `_externs`

    @property
    def at(self) -> Location:
        return self.directive.at if self.directive else self.statement.coord


def find_directives(unit: Unit) -> list[HostDirective]:
    found: list[HostDirective] = []
    for chunk in unit.chunks:
        variant = unit.directives.variant_bodies.get(chunk)
        if not chunk.has_pragmas or (variant and not is_for_host(unit, variant)):
            continue
        for node in unit.parse(chunk):
            checker = Checker(unit, True, node.decl.name, scopes=[Scope()])
            with limits.bounded_stack(node.coord):
                declarations.declare_parameters(checker, node)
                _visit(checker, node.body, found)
    return found


def flatten(directives: list[HostDirective]) -> Iterator[HostDirective]:
    """The directives, and all that are inside them or that they may choose."""
    for node in directives:
        yield node
        yield from flatten(node.children + [choice for _, choice in node.choices])


def is_for_host(unit: Unit, variant: selectors.Variant) -> bool:
    """Whether some place in host code could choose this variant."""
    words = tuple(token.value for token in variant.selector)
    checker = Checker(unit, on_host=True, constructs=words)
    return selectors.match(checker, variant.directive, variant.selector) is not None


def _visit(checker: Checker, node: Node, found: list[HostDirective]) -> None:
    match node:
        case list():
            for item in node:
                _visit(checker, item, found)
        case syntax.DirectiveStatement():
            found.append(_directive(checker, node, node.directive))
        case syntax.Unparsed():
            checker.scope.names |= dict.fromkeys(node.names, node.error)
        case syntax.Labeled():
            _visit(checker, node.statement, found)
        case c_ast.Decl() | c_ast.Typedef():
            try:
                declarations.declare(checker, node)
            except CompileError as error:
                checker.scope.names[node.name] = error
            _visit(checker, getattr(node, "init", None), found)
        case c_ast.Compound() | c_ast.For():
            with checker.nested():
                _visit(checker, list(node), found)
        case c_ast.ID(name=name, coord=Location(offset=offset)) if checker.watched:
            symbol = checker.find(name)
            if isinstance(symbol, tree.Variable) and symbol in checker.watched:
                checker.watched[symbol][offset] = symbol
        case c_ast.StructRef():
            _visit(checker, node.name, found)
        case c_ast.NamedInitializer():
            _visit(checker, node.expr, found)
        case c_ast.BinaryOp():  # a long sum is deep, and the host compiler may take any
            operands = []
            while isinstance(node, c_ast.BinaryOp):
                operands.append(node.right)
                node = node.left
            _visit(checker, [node, *reversed(operands)], found)
        case _ if node is not None:
            _visit(checker, list(node), found)


def _directive(
    checker: Checker, node: syntax.DirectiveStatement, directive: Directive | None
) -> HostDirective:
    result = HostDirective(node, directive, checker.function, checker.constructs)
    leaves = directive.leaves if directive and directive.applies_to is not Applies.NOTHING else ()
    if directive and directive.name.endswith("metadirective"):
        choices = selectors.choose_directives(checker, directive)
        with checker.copying(len(choices), directive.at):
            result.choices = [(each, _directive(checker, node, each.directive)) for each in choices]
        for _, choice in result.choices:
            choice.reductions = _reductions(checker, choice.directive)
        return result
    if directive:
        _check(checker, result, directive)
        result.reduced_rows = _reduced_rows(checker, directive)
    with checker.nested(*leaves):
        _visit(_watch(checker, result), node.body, result.children)
    return result


def _watch(checker: Checker, result: HostDirective) -> Checker:
    """A checker that notes the offset of each use of a `use_device_addr` variable."""
    listed = result.construct.variables("use_device_addr") if result.construct else []
    if not listed:
        return checker
    return replace(checker, watched=checker.watched | dict.fromkeys(listed, result.address_uses))


def _reductions(checker: Checker, directive: Directive | None) -> tree.Construct | None:
    """Of a metadirective's choice, which device code lacks if a device chooses another."""
    with suppress(CompileError):  # the host compiler judges it
        return clauses.check(checker, directive, only="reduction") if directive else None
    return None


def _reduced_rows(checker: Checker, directive: Directive) -> dict[str, list[types.Type]]:
    """If the directive reduces: its variables whose rows have a variable length, each with the
    types that it takes subscripts of."""
    words, found = {token.value for token in directive.rest}, {}
    if words.isdisjoint(("reduction", "task_reduction", "in_reduction")):
        return {}
    names = {name: each for scope in checker.scopes for name, each in scope.names.items()}
    for name in words & names.keys():
        if isinstance(variable := names[name], tree.Variable):
            levels = types.subscripted(variable.type)
            if any(map(types.is_variable_length, levels[1:])):
                found[name] = levels
    return found


def _check(checker: Checker, result: HostDirective, directive: Directive) -> None:
    name, body = directive.name, result.statement.body
    in_region = any(leaf in REGIONS for leaf in checker.constructs)
    if name in ("declare reduction", "declare mapper"):
        checker.scope.declarations.append(directive)
    elif directive.leaves[0] in REGIONS or name in DATA_DIRECTIVES:
        if in_region:
            raise CompileError(
                f"'{directive.spelling}' cannot stand inside a target region", directive.at
            )
        result.construct, result.mappers = (
            clauses.check(checker, directive),
            clauses.visible_mappers(checker),
        )
        if directive.leaves[0] in REGIONS:
            around = ("target", *directive.leaves[1:])
            device = replace(checker, on_host=False, constructs=around, labels={}, bounds=[])
            with device.nested():
                result.construct.body = statements.check(device, body)
            result.externs = _externs(checker, directive, result.construct.body)
    elif name in LOOP_TRANSFORMATIONS:
        result.construct = replace(
            clauses.check(checker, directive), body=_loop_headers(checker, body)
        )
    elif name == "dispatch":
        result.construct, result.dispatch = (
            clauses.check(checker, directive),
            _dispatch(checker, directive, body),
        )
    elif name == "declare target":
        _declare_target(checker, directive)
    elif name in ("allocate", "groupprivate"):
        result.allocated = clauses.place(checker, directive)
    elif name == "error":
        result.construct = clauses.check(checker, directive)
    elif name in ("task", "taskwait") and any(t.value == "depend" for t in directive.rest):
        result.construct = clauses.check(checker, directive, only="depend")


def _externs(checker: Checker, directive: Directive, body: tree.Stmt) -> list[tree.Variable]:
    """The globals that a region uses, and that their names do not mean at its directive."""

    def is_visible(variable: tree.Variable) -> bool:
        if any(variable.name in scope.names for scope in checker.scopes):
            return checker.find(variable.name) is variable
        chunks = checker.unit.chunks_declaring(variable.name)
        return any(chunk.start < directive.at.offset for chunk in chunks)

    return [v for v in free_variables(body) if v.file_scope and not is_visible(v)]


def _declare_target(checker: Checker, directive: Directive) -> None:
    """In a function, it may list what is declared at file scope."""
    listed = file_directives.FileDirectives()
    file_directives.note(listed, directive)
    if not listed.declared or any(
        checker.find(name) is not checker.unit.find(name) for name in listed.declared
    ):
        message = "in a function, 'declare target' can only list names declared at file scope"
        raise CompileError(message, directive.at)
    checker.unit.directives.declared |= listed.declared


def _loop_headers(checker: Checker, node: Node) -> tree.Stmt:
    """A nest of `for` loops with typed headers, around the text of the innermost body."""
    inner = node
    while isinstance(inner, c_ast.Compound) and len(inner.block_items or ()) == 1:
        inner = inner.block_items[0]
    if isinstance(inner, c_ast.For):
        try:
            with checker.nested():
                header = statements.loop_header(replace(checker, on_host=False, bounds=[]), inner)
                return replace(header, body=_loop_headers(checker, inner.stmt))
        except CompileError:
            pass
    return tree.HostText(*checker.unit.spans[node], at=node.coord)


def _dispatch(checker: Checker, directive: Directive, body: Node) -> Dispatch:
    call = body.rvalue if isinstance(body, c_ast.Assignment) else body
    call = call.expr if isinstance(call, c_ast.Cast) else call
    is_call = isinstance(call, c_ast.FuncCall) and isinstance(call.name, c_ast.ID)
    base = checker.lookup(call.name.name, call.coord) if is_call else None
    if not isinstance(base, tree.Function):
        raise CompileError("a call of a named function must follow 'dispatch'", directive.at)
    with checker.nested("dispatch"):
        return Dispatch(selectors.best_variant(checker, base.name), base, call.name.coord.offset)
