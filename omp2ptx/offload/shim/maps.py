"""C statements that list a construct's maps for the runtime, with mappers and strides expanded."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.clauses import Mapper
from omp2ptx.frontend.operators import Operand, address_of, binary, convert
from omp2ptx.frontend.printer import Printer, quote, spell
from omp2ptx.frontend.traversal import has_effects
from omp2ptx.offload import items, mappings
from omp2ptx.offload.mappings import BOTH_WAYS
from omp2ptx.offload.model import MapFlag, Mapping
from omp2ptx.offload.shim.iteration import iterated


@dataclass(frozen=True)
class MapWriter:
    """`target` is C text for the address of the list."""

    target: str
    is_update: bool
    names: dict[tree.Variable, str]
    mappers: list[Mapper]
    grouped: bool  # all that hangs from one base gets one allocation, as a kernel has one address
    expanding: tuple[Mapper, ...] = ()
    numbers: Iterator[int] = field(default_factory=count)

    def mapping(self, mapping: Mapping) -> str:
        """The first entry that this adds is the one that the item's variable is found through."""
        before: list[tree.Stmt] = []

        def once(value: tree.Expr | None) -> tree.Expr | None:
            if value is None or not has_effects(value):
                return value
            return operators.lvalue(operators.temporary(before, self._fresh(), value))

        sections = [
            tree.Section(s.of, once(s.lower) or s.lower, once(s.length), once(s.stride))
            for s in mapping.item.sections
        ]
        writer = replace(self, grouped=self.grouped or bool(mapping.iterators))
        text = writer._item(replace(mapping.item, sections=sections), mapping.flags, mapping.mapper)
        printer = Printer(self.names)
        declarations = "".join(map(printer.statement, before))
        return iterated(printer, mapping.iterators, f"{{ {declarations}{text}}}")

    def _show(self, node: Operand | None) -> str:
        return Printer(self.names).expression(operators.lvalue(0 if node is None else node))

    def _fresh(self) -> str:
        return f"__omp2ptx_local{next(self.numbers)}"

    def _elements(self, item: tree.Item) -> tuple[list[tree.Iterator], tree.Expr]:
        """Loops over the item's elements, and the element."""
        loops, element = [], item.base
        for section in item.sections:
            index = tree.Variable(self._fresh(), types.LONG)
            limits = map(operators.lvalue, (0, section.length or 0, 1))
            loops.append(tree.Iterator(index, *limits))
            moved = binary("*", index, section.stride or 1)
            element = operators.index(element, binary("+", section.lower, moved))
        return loops, element

    def _item(self, item: tree.Item, flags: MapFlag, mapper_name: str | None) -> str:
        is_row = [i > 0 and isinstance(s.of, types.Pointer) for i, s in enumerate(item.sections)]
        if any(is_row):  # a table of pointers, then what each of them points to
            split = len(is_row) - 1 - is_row[::-1].index(True)
            table = replace(item, sections=item.sections[:split])
            loops, pointer = self._elements(table)
            row = replace(item, base=pointer, sections=item.sections[split:])
            head = "" if self.is_update else self._item(table, flags & ~MapFlag.FROM, None)
            return head + iterated(Printer(self.names), loops, self._item(row, flags, mapper_name))
        element = types.element_of(items.first_element(item).type)
        mapper = self._mapper(mapper_name, element, item)
        if mapper or (mapper_name and self._members_with_mappers(element)):
            return self._with_mappers(item, flags, mapper)
        return self._pieces(item, flags)

    # ---- Storage ----

    def _pieces(self, item: tree.Item, flags: MapFlag) -> str:
        """One entry if the item is contiguous, and otherwise one for each strided run."""
        sections, is_contiguous = item.sections, _contiguity(item)
        whole = self._entry(item, flags, items.byte_count(item))
        if constants.evaluate(is_contiguous):
            return whole
        split = len(sections) - (1 if sections[-1].stride or len(sections) == 1 else 2)
        loops, element = self._elements(replace(item, sections=sections[:split]))
        run = replace(item, base=element, sections=sections[split:])
        first, *inner = run.sections
        piece = replace(item, base=operators.index(element, first.lower), sections=inner)
        stride = binary("*", operators.size_of(piece.base.type), first.stride or 1)
        writer = replace(self, grouped=self.grouped or split > 0)
        entry = writer._entry(run, flags, items.byte_count(piece), first.length or 0, stride)
        runs = iterated(Printer(self.names), loops, entry)
        return f"if ({self._show(is_contiguous)}) {{ {whole}}} else {{ {runs}}} "

    def _entry(
        self,
        item: tree.Item,
        flags: MapFlag,
        size: tree.Expr,
        pieces: Operand = 1,
        stride: Operand = 0,
    ) -> str:
        first, anchor = items.first_element(item), items.anchor(item)
        pointer = container = None
        if not self.is_update:
            if anchor.pointer and operators.is_lvalue(anchor.pointer):
                pointer = address_of(anchor.pointer)
            if self.grouped or anchor.container:
                container = anchor.address() if self.grouped else address_of(anchor.container or 0)
        alignment = (anchor.variable or (anchor.container or first).type).alignment
        numbers = (address_of(first), size, anchor.address(), pointer, container, pieces, stride)
        named = " | ".join(f"OMP2PTX_MAP_{flag.name}" for flag in flags) or "0"
        listed = [self.target, quote(item.text), *map(self._show, numbers), str(alignment), named]
        return f"__omp2ptx_add_map({', '.join(listed)}); "

    # ---- Mappers ----

    def _mapper(self, name: str | None, type_: types.Type, item: tree.Item) -> Mapper | None:
        mapper = self._find(name, type_)
        if mapper is None and name not in (None, "default"):
            raise CompileError(f"no mapper '{name}' is declared for the type '{type_}'", item.at)
        if mapper in self.expanding:
            raise CompileError("a mapper that applies to its own members is not supported", item.at)
        return mapper

    def _find(self, name: str | None, type_: types.Type) -> Mapper | None:
        return next((m for m in self.mappers if m.name == name and m.variable.type == type_), None)

    def _members_with_mappers(self, type_: types.Type) -> list[types.Field]:
        fields = type_.fields if isinstance(type_, types.Record) and self.mappers else ()
        held = {member: types.element_of(member.type) for member in fields}
        return [
            member
            for member, inner in held.items()
            if self._find("default", inner) or self._members_with_mappers(inner)
        ]

    def _with_mappers(self, item: tree.Item, flags: MapFlag, mapper: Mapper | None) -> str:
        """The item's own storage in one entry, then what mappers add for each element."""
        loops, element = self._elements(_down_to_elements(item))
        own, each, outer = flags, "", flags & ~(MapFlag.IMPLICIT | MapFlag.OPTIONAL)
        members = self._members_with_mappers(element.type)
        if mapper:
            listed = mappings.explicit(tree.Construct(("declare mapper",), mapper.clauses, None))
            whole = [m for m in listed if m.item.variable is mapper.variable]
            members = members if whole else []
            # What it leaves out would be undefined on the device, so that may as well go in.
            own &= ~(BOTH_WAYS if self.is_update or MapFlag.ALWAYS in flags else MapFlag.FROM)
            names = self.names | {mapper.variable: self._show(element)}
            writer = replace(self, names=names, expanding=(*self.expanding, mapper))
            for inner in listed:
                decayed = outer & (inner.flags | ~BOTH_WAYS) | inner.flags & ~BOTH_WAYS
                if inner in whole:
                    own |= decayed
                elif decayed & BOTH_WAYS or not self.is_update:
                    named = replace(inner.item, text=_renamed(inner.item, mapper, item))
                    each += writer.mapping(replace(inner, item=named, flags=decayed))
        for member in members:
            text = f"{spell(item.base)}.{member.name}"
            part = tree.Item(tree.Member(member.type, element, member), [], text, at=item.at)
            each += self._item(part, outer, "default")
        head = self._pieces(item, own) if own & BOTH_WAYS or not self.is_update else ""
        return head + iterated(Printer(self.names), loops, each)


def _contiguity(item: tree.Item) -> tree.Expr:
    """Whether no section has a stride, and each below one of several elements is whole."""
    result, below_many = operators.lvalue(1), False
    for section in item.sections:
        if section.stride:
            result = binary("&&", result, binary("==", section.stride, 1))
        if below_many and section.length and isinstance(section.of, types.Array):
            result = binary("&&", result, binary("==", section.length, _length(section.of)))
        below_many |= bool(section.length and constants.evaluate(section.length) != 1)
    return result


def _down_to_elements(item: tree.Item) -> tree.Item:
    while isinstance(type_ := items.first_element(item).type, types.Array):
        whole = tree.Section(type_, convert(0, types.LONG), _length(type_))
        item = replace(item, sections=[*item.sections, whole])
    return item


def _length(array: types.Array) -> tree.Expr:
    return convert(operators.length_of(array), types.LONG)


def _renamed(inner: tree.Item, mapper: Mapper, outer: tree.Item) -> str:
    """The text of a mapper's item, in the terms of the clause that uses the mapper."""
    return re.sub(rf"^{re.escape(mapper.variable.name)}\b", lambda _: spell(outer.base), inner.text)
