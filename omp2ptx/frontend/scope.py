"""Scopes, and the state that the checker carries through one function or declaration."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from omp2ptx.diagnostics import CompileError, note
from omp2ptx.frontend import limits, tree, types
from omp2ptx.frontend.directives import Directive
from omp2ptx.frontend.lexer import Token
from omp2ptx.frontend.parser import Parser
from omp2ptx.frontend.source import Location
from omp2ptx.frontend.syntax import Node

if TYPE_CHECKING:
    from omp2ptx.frontend.unit import Unit

Result = TypeVar("Result")

# A type is a typedef's, and a constant an enumerator's. An error marks a name whose declaration
# could not be read; it is raised if the name is used.
Symbol = tree.Variable | tree.Function | types.Type | tree.Constant | CompileError


@dataclass
class Scope:
    names: dict[str, Symbol] = field(default_factory=dict)
    tags: dict[str, types.Type] = field(default_factory=dict)
    labels: dict[str, tree.Target] = field(default_factory=dict)  # from `__label__`
    declarations: list[Directive] = field(default_factory=list)  # of reductions and mappers
    specifiers: dict[Location, types.Type] = field(default_factory=dict)  # those read so far


@dataclass
class Checker:
    """With no scopes of its own, it declares at file scope."""

    unit: Unit
    on_host: bool = False  # only what regions may need is checked
    function: str = ""
    result: types.Type = types.VOID
    scopes: list[Scope] = field(default_factory=list)
    constructs: tuple[str, ...] = ()  # the leaves around this point, outermost first
    labels: dict[str, tree.Target] = field(default_factory=dict)
    bounds: list[tree.Stmt] = field(default_factory=list)  # array lengths yet to be computed
    in_prototype: bool = False
    depth: int = 0  # of the statements and expressions around this point
    copies: int = 1  # of this point, since each choice of a metadirective has its own
    watched: dict[tree.Variable, dict[int, tree.Variable]] = field(default_factory=dict)

    @property
    def scope(self) -> Scope:
        return self.scopes[-1] if self.scopes else self.unit.scope

    @contextmanager
    def nested(self, *constructs: str) -> Iterator[Scope]:
        outer = self.constructs
        self.constructs += constructs
        self.scopes.append(Scope())
        try:
            yield self.scope
        finally:
            self.scopes.pop()
            self.constructs = outer

    @contextmanager
    def copying(self, count: int, at: Location) -> Iterator[None]:
        limits.COPIES.require(self.copies * count, at)
        self.copies *= count
        try:
            yield
        finally:
            self.copies //= count

    def descend(self, rule: Callable[[Checker, Node], Result], node: Node) -> Result:
        """Applies a rule, within a depth that every later pass has the stack for."""
        limits.DEPTH.require(self.depth + 1, node.coord)
        self.depth += 1
        try:
            return rule(self, node)
        finally:
            self.depth -= 1

    def find(self, name: str) -> Symbol | None:
        for scope in reversed(self.scopes):
            if name in scope.names:
                return scope.names[name]
        return self.unit.find(name)

    def lookup(self, name: str, at: Location | None) -> Symbol | None:
        symbol = self.find(name)
        if isinstance(symbol, CompileError):
            raise CompileError(symbol.message, symbol.where, [note(f"'{name}' is needed here", at)])
        return symbol

    def find_tag(self, tag: str) -> types.Type | None:
        for scope in reversed(self.scopes):
            if tag in scope.tags:
                return scope.tags[tag]
        return self.unit.find_tag(tag)

    def is_typedef(self, name: str) -> bool:
        for scope in reversed(self.scopes):
            if name in scope.names:
                return isinstance(scope.names[name], types.Type)
        return self.unit.is_typedef(name)

    def declared(self, name: str) -> list[Directive]:
        """The visible `declare` directives of one kind, innermost first."""
        scopes = reversed([self.unit.scope, *self.scopes])
        return [d for scope in scopes for d in scope.declarations if d.name == name]

    def label(self, name: str) -> tree.Target:
        for scope in reversed(self.scopes):
            if name in scope.labels:
                return scope.labels[name]
        return self.labels.setdefault(name, tree.Target(name))

    def take_bounds(self) -> list[tree.Stmt]:
        taken, self.bounds = self.bounds, []
        return taken

    def parser(self, tokens: list[Token]) -> Parser:
        return Parser(self.unit.lexer, tokens, self.is_typedef, self.unit.spans)

    def text_of(self, node: Node) -> str | None:
        span = self.unit.spans.get(node)
        return self.unit.source.text[span[0] : span[1]] if span else None
