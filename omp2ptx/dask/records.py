"""Names structures and unions from another function. Local ones are defined again there:

    struct { char c; float u; }    ->    struct __attribute__((packed, aligned(4))) record__0 {
                                             char c; float u __attribute__((aligned(4))); };

The layout is spelled out, since the tree keeps it and not the attributes that gave it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.layout import round_up
from omp2ptx.frontend.unit import Unit


class Records:
    def __init__(self, unit: Unit, declarator: Callable[[types.Type, str], str]) -> None:
        self._unit, self._declarator = unit, declarator
        self._tags: dict[types.Record, str] = {}

    def spell(self, record: types.Record, declarator: str) -> str:
        keyword, name = record.definition.keyword, self._file_scope_name(record)
        tag = None if name else self._tags.setdefault(record, f"record__{len(self._tags)}")
        renamed = types.RecordDefinition(keyword, tag, alias=name)
        return replace(record, definition=renamed).spell(declarator)

    def definitions(self) -> str:
        """Of all that have been spelled, each after those that it holds."""
        defined: dict[types.Record, str] = {}

        def define(record: types.Record) -> None:
            if record in defined or self._file_scope_name(record):
                return
            text = self._specifier(record, self._tags[record]) if record.size is not None else ""
            for held in _held_by(record):
                define(held)
            defined[record] = f"{text};" if text else ""

        while waiting := [record for record in self._tags if record not in defined]:
            define(waiting[0])
        forward = (f"{record.definition.keyword} {tag};" for record, tag in self._tags.items())
        return " ".join([*forward, *defined.values()])

    def _file_scope_name(self, record: types.Record) -> str | None:
        """One with neither tag nor typedef goes by an expression that has its type."""
        unit, tag, alias = self._unit, record.definition.tag, record.definition.alias
        if record == (unit.find_tag(tag) if tag else alias and unit.find(alias)):
            return str(types.unqualified(record))
        examples = (text for each, text in _unnamed_records(unit) if each == record)
        example = None if tag else next(examples, None)
        return example and f"__typeof__(((void)0, {example}))"  # the comma drops qualifiers

    def _specifier(self, record: types.Record, tag: str) -> str:
        members, position = [], 0  # in bits
        for field in record.fields:
            start = 8 * field.offset + field.shift
            is_aligned = field.name and not field.bits
            reached = round_up(position, 8 * field.alignment) if is_aligned else position
            members += _padding(start - position) if start > reached else []
            members.append(self._member(field))
            end = start + (field.bits or 8 * (field.type.size or 0))
            position = max(position, end)
        size, alignment = 8 * (record.size or 0), record.natural_alignment
        if round_up(position, 8 * alignment) < size:
            whole = f"char whole__[{record.size}];"
            members += [whole] if record.is_union else _padding(size - position)
        attribute = f"__attribute__((packed, aligned({alignment})))"
        return f"{record.definition.keyword} {attribute} {tag} {{ {' '.join(members)} }}"

    def _member(self, field: types.Field) -> str:
        if field.name is None and isinstance(field.type, types.Record):
            return f"{self._specifier(field.type, '')};"
        text = self._declarator(field.type, field.name or "")
        if field.bits:
            return f"{text} : {field.bits};"
        return f"{text} __attribute__((aligned({field.alignment})));"


def _unnamed_records(unit: Unit) -> Iterator[tuple[types.Record, str]]:
    """Those with no tag in the declarations that have been read, each with an expression."""
    for name, symbol in list(unit.scope.names.items()):
        if isinstance(symbol, tree.Variable):
            yield from _untagged_in(symbol.type, name)
        elif isinstance(symbol, types.Type):
            yield from _untagged_in(symbol, f"(({name} *)0)[0]")
    for tagged in list(unit.scope.tags.values()):
        if isinstance(tagged, types.Record):
            yield from _untagged_members(tagged, f"(({tagged} *)0)[0]")


def _untagged_in(type_: types.Type, text: str) -> Iterator[tuple[types.Record, str]]:
    while isinstance(type_, types.Array | types.Pointer):
        type_, text = (
            type_.element if isinstance(type_, types.Array) else type_.target,
            f"{text}[0]",
        )
    if isinstance(type_, types.Record) and type_.definition.tag is None:
        yield type_, text
        yield from _untagged_members(type_, text)


def _untagged_members(record: types.Record, text: str) -> Iterator[tuple[types.Record, str]]:
    for field in record.definition.known.fields if record.definition.known else ():
        if field.name:
            yield from _untagged_in(field.type, f"{text}.{field.name}")
        elif isinstance(field.type, types.Record):
            yield from _untagged_members(field.type, text)


def _held_by(record: types.Record) -> list[types.Record]:
    """Those that must be complete before it, less anonymous members, which stand in it."""
    found = []
    for field in record.fields:
        if isinstance(element := types.element_of(field.type), types.Record):
            found += [element] if field.name else _held_by(element)
    return found


def _padding(bits: int) -> list[str]:
    return [f"unsigned char : {min(8, left)};" for left in range(bits, 0, -8)]
