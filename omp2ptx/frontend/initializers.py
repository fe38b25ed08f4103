"""Flattens an initialiser, with its designators and elided braces, into stores at offsets."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

from pycparser import c_ast

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import expressions, operators, syntax, tree, types
from omp2ptx.frontend.scope import Checker
from omp2ptx.frontend.syntax import Node
from omp2ptx.frontend.types import Array, Record, Type


@dataclass(frozen=True)
class _Object:
    type: Type
    offset: int
    bitfield: types.Field | None = None


@dataclass
class _Cursor:
    """A position among the elements or members of an aggregate."""

    aggregate: _Object
    index: int = 0

    def current(self) -> _Object | None:
        type_, offset = self.aggregate.type, self.aggregate.offset
        if isinstance(type_, Array):
            if type_.length is not None and self.index >= type_.length:
                return None
            return _Object(type_.element, offset + self.index * (type_.element.size or 0))
        assert isinstance(type_, Record)
        if self.index >= len(type_.fields):
            return None
        member = type_.fields[self.index]
        if member.bits is not None:
            return _Object(member.type, offset, member)
        return _Object(member.type, offset + member.offset)

    def advance(self) -> None:
        type_ = self.aggregate.type
        self.index = (
            len(type_.fields) if isinstance(type_, Record) and type_.is_union else self.index + 1
        )


def check(checker: Checker, type_: Type, node: Node) -> tuple[Type, tree.Initializer]:
    """The initialiser, and the type with any array length that the initialiser decides."""
    entries: list[tree.InitEntry] = []
    length = _initialize(checker, _Object(type_, 0), node, entries)
    if isinstance(type_, Array) and type_.length is None and type_.bound is None:
        type_ = replace(type_, length=length)
    return type_, tree.Initializer(entries)


def _initialize(
    checker: Checker, target: _Object, node: Node, entries: list[tree.InitEntry]
) -> int:
    """Returns how many elements were given, if the target is an array."""
    if isinstance(node, c_ast.CompoundLiteral) and types.is_aggregate(target.type):
        node = node.init
    if not isinstance(node, c_ast.InitList):
        return _store(target, expressions.check(checker, node), entries)
    first = node.exprs[0] if node.exprs else None
    is_string = isinstance(first, c_ast.Constant) and first.type == "string"
    if first and (
        not types.is_aggregate(target.type) or (is_string and _holds_characters(target.type))
    ):
        return _initialize(checker, target, first, entries)

    stack, length = [_Cursor(target)], 0
    for item in node.exprs:
        if isinstance(item, c_ast.NamedInitializer):
            for path in product(*(_designated(checker, part) for part in item.name)):
                stack = _seek(target, path, item.name[0])
                length = max(length, stack[0].index + 1)
                _place(checker, stack, item.expr, entries, overrides=True)
            continue
        while len(stack) > 1 and stack[-1].current() is None:
            stack.pop()
            stack[-1].advance()
        if stack[-1].current():  # gcc only warns of excess elements
            length = max(length, stack[0].index + 1)
            _place(checker, stack, item, entries, overrides=False)
    return length


def _place(
    checker: Checker,
    stack: list[_Cursor],
    node: Node,
    entries: list[tree.InitEntry],
    overrides: bool,
) -> None:
    """Initialises the object at the cursor, or its first part if the braces were left out."""
    target = stack[-1].current()
    assert target
    literal = (
        isinstance(node, c_ast.CompoundLiteral) and declared_type(checker, node) == target.type
    )
    if isinstance(node, c_ast.InitList) or literal:
        if overrides and types.is_aggregate(target.type):
            end = target.offset + (target.type.size or 0)
            entries[:] = [e for e in entries if not target.offset <= _start(e) < end]
        _initialize(checker, target, node, entries)
    else:
        value = expressions.check(checker, node)
        while target and types.is_aggregate(target.type) and not _takes_whole(target.type, value):
            stack.append(_Cursor(target))
            target = stack[-1].current()
        if target:
            _store(target, value, entries)
    stack[-1].advance()


def declared_type(checker: Checker, literal: Node) -> Type:
    return expressions.type_name(checker, literal.type)


def _start(entry: tree.InitEntry) -> int:
    return entry.offset + (entry.bitfield.offset if entry.bitfield else 0)


def _designated(checker: Checker, designator: Node) -> list[int | str]:
    if not isinstance(designator, syntax.IndexRange):
        return [designator.name]
    low, high = (
        expressions.integer(checker, n, "a designator") for n in (designator.low, designator.high)
    )
    return list(range(low, high + 1))


def _seek(target: _Object, path: tuple[int | str, ...], where: Node) -> list[_Cursor]:
    stack: list[_Cursor] = []
    inner: _Object | None = target
    for step in path:
        members = (
            inner.type.path_to(step)
            if inner and isinstance(inner.type, Record) and isinstance(step, str)
            else None
        )
        if not members and not (inner and isinstance(inner.type, Array) and isinstance(step, int)):
            raise CompileError(f"the designator '{step}' names nothing here", where.coord)
        for member in members or [None]:
            assert inner
            fields = inner.type.fields if isinstance(inner.type, Record) else ()
            stack.append(_Cursor(inner, fields.index(member) if member else int(step)))
            inner = stack[-1].current()
    if inner is None:
        raise CompileError("this designator is past the end of the array", where.coord)
    return stack


def _holds_characters(type_: Type) -> bool:
    return isinstance(type_, Array) and isinstance(type_.element, types.Integer)


def _takes_whole(type_: Type, value: tree.Expr) -> bool:
    if isinstance(type_, Record):
        return value.type == type_
    return isinstance(value, tree.String) and _holds_characters(type_)


def _store(target: _Object, value: tree.Expr, entries: list[tree.InitEntry]) -> int:
    if not isinstance(target.type, Array):
        entries.append(
            tree.InitEntry(target.offset, operators.convert(value, target.type), target.bitfield)
        )
        return 0
    if not isinstance(value, tree.String) or not isinstance(value.type, Array):
        raise CompileError("an array's initialiser must be a string or a list in braces", value.at)
    data = value.data[: target.type.size]
    length = len(data) // (value.type.element.size or 1)
    entries.append(
        tree.InitEntry(target.offset, tree.String(replace(value.type, length=length), data))
    )
    return length
