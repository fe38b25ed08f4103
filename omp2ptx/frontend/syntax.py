"""The nodes that GNU C and directives add to pycparser's syntax tree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

from pycparser import c_ast

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend.directives import Directive
from omp2ptx.frontend.source import Location

Node: TypeAlias = Any  # pycparser's nodes have untyped fields


@dataclass(eq=False)
class Extension(c_ast.Node):
    coord: Location

    def __iter__(self) -> Iterator[Node]:
        for member in fields(self):
            if isinstance(value := getattr(self, member.name), c_ast.Node):
                yield value


@dataclass(eq=False)
class Attribute(Extension):
    name: str
    arguments: list[Node]


@dataclass(eq=False)
class Unparsed(Extension):
    """Code that could not be read. That is an error only if a device needs it."""

    error: CompileError
    names: list[str]  # what it seems to declare


@dataclass(eq=False)
class CaseLabel(Extension):
    """`case low ... high:`, or `default:` without either."""

    low: Node | None
    high: Node | None


@dataclass(eq=False)
class NamedLabel(Extension):
    name: str


@dataclass(eq=False)
class LocalLabels(Extension):
    names: list[str]


@dataclass(eq=False)
class Labeled(Extension):
    label: CaseLabel | NamedLabel
    statement: Node | None


@dataclass(eq=False)
class IndexRange(Extension):
    """The designator `[low ... high]`."""

    low: Node
    high: Node


@dataclass(eq=False)
class Section(Extension):
    """The subscript `[lower:length:stride]`."""

    lower: Node | None
    length: Node | None
    stride: Node | None


@dataclass(eq=False)
class DirectiveStatement(Extension):
    """The pragma spans `start` to `body_start` in the text, and its statement runs to `end`."""

    directive: Directive
    body: Node | None
    start: int
    body_start: int
    end: int
