"""Flattens an initialiser, with its designators and elided braces, into stores at offsets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, product

from pycparser import c_ast

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import expressions, operators, syntax, tree, types
from omp2ptx.frontend.scope import Checker
from omp2ptx.frontend.syntax import Node
from omp2ptx.frontend.traversal import has_effects
from omp2ptx.frontend.types import Array, Record, Type

_LONGEST_RANGE = 1 << 20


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

    @property
    def in_union(self) -> bool:
        return isinstance(self.aggregate.type, Record) and self.aggregate.type.is_union

    def current(self) -> _Object | None:
        type_, offset = self.aggregate.type, self.aggregate.offset
        if isinstance(type_, Array):
            if self.index < 0 or (type_.length is not None and self.index >= type_.length):
                return None
            return _Object(type_.element, offset + self.index * (type_.element.size or 0))
        if not isinstance(type_, Record) or not 0 <= self.index < len(type_.fields):
            return None
        member = type_.fields[self.index]
        if member.bits is not None:
            return _Object(member.type, offset, member)
        return _Object(member.type, offset + member.offset)

    def advance(self) -> None:
        self.index = -1 if self.in_union else self.index + 1


@dataclass
class _Stores:
    """The stores so far. A designator may go back and override some."""

    checker: Checker
    entries: list[tree.InitEntry] = field(default_factory=list)
    end: int = 0  # no store starts here or later
    active_members: dict[_Object, int] = field(default_factory=dict)  # of unions
    values: dict[Node, tree.Expr] = field(default_factory=dict)  # a range repeats its own

    def value(self, node: Node) -> tree.Expr:
        if node not in self.values:
            self.values[node] = expressions.check(self.checker, node)
        return self.values[node]

    def have_effects(self, since: int) -> bool:
        latest = islice(reversed(self.values.values()), len(self.values) - since)
        return any(map(has_effects, latest))

    def add(self, entry: tree.InitEntry) -> None:
        self.entries.append(entry)
        self.end = max(self.end, _start(entry) + 1)

    def forget(self, target: _Object) -> None:
        if target.offset < self.end and types.is_aggregate(target.type):
            inside = range(target.offset, target.offset + (target.type.size or 0))
            self.entries = [entry for entry in self.entries if _start(entry) not in inside]

    def enter(self, cursor: _Cursor) -> None:
        """Another member of a union starts from zero."""
        if cursor.in_union:
            if self.active_members.get(cursor.aggregate, cursor.index) != cursor.index:
                self.forget(cursor.aggregate)
            self.active_members[cursor.aggregate] = cursor.index


def check(checker: Checker, type_: Type, node: Node) -> tuple[Type, tree.Initializer]:
    """The initialiser, and the type with any array length that the initialiser decides."""
    stores = _Stores(checker)
    length = _initialize(stores, _Object(type_, 0), node)
    if isinstance(type_, Array) and type_.length is None and type_.bound is None:
        type_ = replace(type_, length=length)
    return type_, tree.Initializer(stores.entries)


def _initialize(stores: _Stores, target: _Object, node: Node) -> int:
    """Returns how many elements were given, if the target is an array."""
    if isinstance(node, c_ast.CompoundLiteral) and isinstance(target.type, Array):
        node = node.init
    if not isinstance(node, c_ast.InitList):
        return _store(stores, target, stores.value(node))
    first = node.exprs[0] if node.exprs else None
    is_string = isinstance(first, c_ast.Constant) and first.type == "string"
    if first and (not types.is_aggregate(target.type) or (is_string and _is_text(target.type))):
        return _initialize(stores, target, first)

    stack, length = [_Cursor(target)], 0
    for item in node.exprs:
        if isinstance(item, c_ast.NamedInitializer):
            known = len(stores.values)
            for count, path in enumerate(_paths(stores.checker, item.name)):
                if count == 1 and stores.have_effects(since=known):
                    message = "the value of a range of elements cannot have side effects here"
                    raise CompileError(message, item.name[0].coord)
                stack = _seek(target, path, item.name[0])
                length = max(length, stack[0].index + 1)
                _place(stores, stack, item.expr)
            continue
        while len(stack) > 1 and stack[-1].current() is None:
            stack.pop()
            stack[-1].advance()
        if stack[-1].current():  # gcc only warns of excess elements
            length = max(length, stack[0].index + 1)
            _place(stores, stack, item)
    return length


def _place(stores: _Stores, stack: list[_Cursor], node: Node) -> None:
    """Initialises the object at the cursor, or its first part if the braces were left out."""
    target = stack[-1].current()
    assert target
    value = None if isinstance(node, c_ast.InitList) else stores.value(node)
    while value and target and not _takes_whole(target.type, value):
        stack.append(_Cursor(target))
        target = stack[-1].current()
    if target is None:
        raise CompileError("an empty member needs braces of its own here", node.coord)
    for cursor in stack:
        stores.enter(cursor)
    stores.forget(target)
    _initialize(stores, target, node)
    stack[-1].advance()


def _start(entry: tree.InitEntry) -> int:
    return entry.offset + (entry.bitfield.offset if entry.bitfield else 0)


def _paths(checker: Checker, designators: list[Node]) -> product[tuple[int | str, ...]]:
    """Each object that a list of designators names; with ranges there are several."""
    return product(*(_steps(checker, designator) for designator in designators))


def _steps(checker: Checker, designator: Node) -> Sequence[int | str]:
    if not isinstance(designator, syntax.IndexRange):
        return [designator.name]
    low = expressions.integer(checker, designator.low, "a designator")
    high = expressions.integer(checker, designator.high, "a designator")
    if high - low >= _LONGEST_RANGE:
        message = f"a range may have at most {_LONGEST_RANGE} elements"
        raise CompileError(message, designator.coord)
    return range(low, high + 1)


def _seek(target: _Object, path: tuple[int | str, ...], where: Node) -> list[_Cursor]:
    stack: list[_Cursor] = []

    def descend(aggregate: _Object, index: int) -> _Object:
        stack.append(_Cursor(aggregate, index))
        if (inner := stack[-1].current()) is None:
            raise CompileError("this designator is outside the array", where.coord)
        return inner

    for step in path:
        type_ = target.type
        if isinstance(type_, Array) and isinstance(step, int):
            target = descend(target, step)
        elif isinstance(type_, Record) and (members := type_.path_to(str(step))):
            for member in members:
                assert isinstance(target.type, Record)
                target = descend(target, target.type.fields.index(member))
        else:
            raise CompileError(f"the designator '{step}' names nothing here", where.coord)
    return stack


def _is_text(type_: Type) -> bool:
    return isinstance(type_, Array) and isinstance(type_.element, types.Integer)


def _takes_whole(type_: Type, value: tree.Expr) -> bool:
    if isinstance(type_, Array):
        return isinstance(value, tree.String) and _is_text(type_)
    return not isinstance(type_, Record) or value.type == type_


def _store(stores: _Stores, target: _Object, value: tree.Expr) -> int:
    if not isinstance(target.type, Array):
        converted = operators.convert(value, target.type)
        stores.add(tree.InitEntry(target.offset, converted, target.bitfield))
        return 0
    if not isinstance(value, tree.String) or not isinstance(value.type, Array):
        raise CompileError("an array's initialiser must be a string or a list in braces", value.at)
    data = value.data[: target.type.size]
    length = len(data) // (value.type.element.size or 1)
    stores.add(tree.InitEntry(target.offset, tree.String(replace(value.type, length=length), data)))
    return length
