"""C statements that list a construct's maps and dependences for the runtime."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from itertools import count

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.clauses import Mapper
from omp2ptx.frontend.operators import address_of, binary, convert
from omp2ptx.frontend.printer import Printer, quote, spell
from omp2ptx.frontend.traversal import has_effects
from omp2ptx.offload import captures, items
from omp2ptx.offload.model import MapFlag, Mapping

_MOVES = MapFlag.TO | MapFlag.FROM
_DEPENDENCE_KINDS = {
    "in": "IN",
    "depobj": "OBJECT",
    **dict.fromkeys(("out", "inout", "mutexinoutset", "inoutset"), "OUT"),
}


@dataclass
class ListWriter:
    """`target` is C text for the address of the list."""

    target: str
    directive: str
    names: dict[tree.Variable, str]
    mappers: list[Mapper] = field(default_factory=list)
    _numbers: count[int] = field(default_factory=count)
    _iterating: bool = False
    _expanding: list[Mapper] = field(default_factory=list)

    def show(self, node: operators.Operand) -> str:
        return Printer(self.names).expression(operators.lvalue(node))

    def _local(self, stem: str, type_: types.Type = types.LONG) -> tree.Variable:
        return tree.Variable(f"__omp2ptx_{stem}{next(self._numbers)}", type_)

    def _iterated(self, iterators: list[tree.Iterator], text: str) -> str:
        for iterator in reversed(iterators):
            name, type_ = iterator.variable.name, types.unqualified(iterator.variable.type)
            begin, end, step = map(self.show, (iterator.begin, iterator.end, iterator.step))
            going = f"{step} > 0 ? {name} < {end} : {name} > {end}"
            text = f"{{ {type_.spell(name)}; for ({name} = {begin}; {going}; {name} += {step}) {{ {text} }} }}"
        return text

    # ---- Dependences ----

    def dependences(self, construct: tree.Construct) -> str:
        texts = []
        for clause in (clause for clause in construct.clauses if clause.name == "depend"):
            kinds = [kind for name, kind in _DEPENDENCE_KINDS.items() if name in clause.modifiers]
            if len(kinds) != 1:
                raise CompileError("'depend' needs one type, as in 'depend(in: x)'", clause.at)
            listed = [
                (self.show(address_of(items.first_element(item))), kinds[0])
                for item in clause.items
            ]
            listed += [("0", "ALL_MEMORY")] * ("all memory" in clause.modifiers)
            calls = (
                f"__omp2ptx_add_dependence({self.target}, {address}, OMP2PTX_DEPEND_{kind});"
                for address, kind in listed
            )
            texts.append(self._iterated(clause.iterators, " ".join(calls)))
        return " ".join(texts)

    # ---- Maps ----

    def mapping(self, mapping: Mapping) -> str:
        """The first entry that this adds is the one that the item's variable is found through."""
        before, sections = "", []
        for section in mapping.item.sections:
            parts = {}
            for name in ("lower", "length", "stride"):
                if (value := getattr(section, name)) and has_effects(value):
                    variable = self._local(name)
                    before += f"long {variable.name} = {self.show(value)}; "
                    parts[name] = operators.lvalue(variable)
            sections.append(replace(section, **parts))  # type: ignore[arg-type]
        item = replace(mapping.item, sections=sections)
        outer, self._iterating = self._iterating, bool(mapping.iterators)
        text = self._item(item, mapping.flags, mapping.mapper)
        self._iterating = outer
        return self._iterated(mapping.iterators, f"{{ {before}{text} }}")

    def _item(self, item: tree.Item, flags: MapFlag, mapper_name: str | None) -> str:
        rows = [
            i
            for i, section in enumerate(item.sections)
            if i and isinstance(section.of, types.Pointer)
        ]
        if rows:  # a table of pointers, then what each of them points to
            table = replace(item, sections=item.sections[: rows[-1]])
            head = (
                ""
                if self.directive == "target update"
                else self._item(table, flags & ~MapFlag.FROM, None)
            )
            loops, row = self._elements(table)
            each = self._item(
                replace(item, base=row, sections=item.sections[rows[-1] :]), flags, mapper_name
            )
            return head + each.join(loops.rsplit("@", 1))
        element = types.element_of(items.first_element(item).type)
        mapper = self._mapper(mapper_name, element, item)
        if mapper is None and not (mapper_name and self._members_with_mappers(element)):
            return self._pieces(item, flags)
        return self._with_mapper(item, flags, mapper, element)

    def _elements(self, item: tree.Item) -> tuple[str, tree.Expr]:
        """Loops over the item's elements, with '@' for their body; and the element."""
        text, element = "@", item.base
        for section in item.sections:
            index = self._local("index")
            loop = f"{{ long {index.name}; for ({index.name} = 0; {index.name} < {self.show(section.length or 0)}; {index.name}++) {{ @ }} }}"
            text = loop.join(text.rsplit("@", 1))
            element = operators.index(
                element, binary("+", section.lower, binary("*", index, section.stride or 1))
            )
        return text, element

    def _pieces(self, item: tree.Item, flags: MapFlag) -> str:
        """One entry if the item is contiguous, and otherwise one for each strided run."""
        sections = item.sections
        whole: operators.Operand = 1
        for position, section in enumerate(sections):
            outer_is_single = all(
                constants.evaluate(s.length) == 1 for s in sections[:position] if s.length
            )
            if section.stride:
                whole = binary("&&", whole, binary("==", section.stride, 1))
            if isinstance(section.of, types.Array) and section.length and not outer_is_single:
                whole = binary(
                    "&&",
                    whole,
                    binary(
                        "==", section.length, convert(operators.length_of(section.of), types.LONG)
                    ),
                )
        contiguous = self._entry(item, flags, items.byte_count(item))
        if constants.evaluate(operators.lvalue(whole)):
            return contiguous
        split = len(sections) - (1 if sections[-1].stride or len(sections) == 1 else 2)
        loops, element = self._elements(replace(item, sections=sections[:split]))
        run = replace(item, base=element, sections=sections[split:])
        first, *inner = run.sections
        row = operators.index(element, first.lower)
        stride = binary("*", operators.size_of(row.type), first.stride or 1)
        size = items.byte_count(replace(item, base=row, sections=inner))
        entry = self._entry(run, flags, size, first.length or 0, stride, grouped=split > 0)
        return f"if ({self.show(whole)}) {{ {contiguous} }} else {{ {entry.join(loops.rsplit('@', 1))} }}"

    def _entry(
        self,
        item: tree.Item,
        flags: MapFlag,
        size: tree.Expr,
        pieces: operators.Operand = 1,
        stride: operators.Operand = 0,
        grouped: bool = False,
    ) -> str:
        first, anchor = items.first_element(item), items.anchor(item)
        base = self.show(anchor.address())
        attaches = (
            anchor.pointer
            and operators.is_lvalue(anchor.pointer)
            and self.directive != "target update"
        )
        pointer = self.show(address_of(anchor.pointer)) if attaches and anchor.pointer else "0"
        container = self.show(address_of(anchor.container)) if anchor.container else "0"
        if self.directive == "target update":
            container = "0"
        elif (
            grouped or self._iterating or self.directive == "target"
        ):  # a kernel gets one address for it
            container = base
        alignment = (
            anchor.variable.alignment
            if anchor.variable
            else (anchor.container or first).type.alignment
        )
        named = " | ".join(f"OMP2PTX_MAP_{flag.name}" for flag in flags) or "0"
        listed = [
            self.target,
            quote(item.text),
            self.show(address_of(first)),
            self.show(size),
            base,
            pointer,
            container,
        ]
        return f"__omp2ptx_add_map({', '.join(listed)}, {self.show(pieces)}, {self.show(stride)}, {alignment}, {named}); "

    # ---- Mappers ----

    def _mapper(self, name: str | None, type_: types.Type, item: tree.Item) -> Mapper | None:
        mapper = next(
            (m for m in self.mappers if m.name == name and m.variable.type == type_), None
        )
        if mapper is None and name not in (None, "default"):
            raise CompileError(f"no mapper '{name}' is declared for the type '{type_}'", item.at)
        if mapper in self._expanding:
            raise CompileError("a mapper that applies to its own members is not supported", item.at)
        return mapper

    def _members_with_mappers(self, type_: types.Type) -> list[types.Field]:
        def has_mapper(inner: types.Type) -> bool:
            inner = types.element_of(inner)
            return any(
                m.name == "default" and m.variable.type == inner for m in self.mappers
            ) or bool(self._members_with_mappers(inner))

        fields = type_.fields if isinstance(type_, types.Record) and self.mappers else ()
        return [member for member in fields if has_mapper(member.type)]

    def _with_mapper(
        self, item: tree.Item, flags: MapFlag, mapper: Mapper | None, element_type: types.Type
    ) -> str:
        """The item's own storage in one entry, then what the mapper adds for each element."""
        flat, zero = item, convert(0, types.LONG)
        while isinstance(type_ := items.first_element(flat).type, types.Array):
            flat = replace(
                flat,
                sections=[
                    *flat.sections,
                    tree.Section(type_, zero, convert(operators.length_of(type_), types.LONG)),
                ],
            )
        loops, element = self._elements(flat)
        members = self._members_with_mappers(element_type)
        parts = [
            (
                tree.Item(tree.Member(m.type, element, m), [], f"{item.text}.{m.name}", at=item.at),
                flags,
            )
            for m in members
        ]
        own, texts = flags, []
        if mapper:  # what it leaves out would be undefined on the device, so it may as well go in
            is_entry = self.directive != "target update" and MapFlag.ALWAYS not in flags
            own &= ~(MapFlag.FROM if is_entry else _MOVES)
        if mapper:
            outer_names, self.names = self.names, self.names | {mapper.variable: self.show(element)}
            self._expanding.append(mapper)
            inner_mappings = captures.explicit_mappings(
                tree.Construct(("declare mapper",), mapper.clauses, None)
            )
            is_whole = [
                m
                for m in inner_mappings
                if m.item.variable is mapper.variable and not m.item.sections
            ]
            parts = parts if is_whole else []
            for inner in inner_mappings:
                decayed = flags & ~MapFlag.IMPLICIT & (inner.flags | ~_MOVES) | inner.flags & (
                    MapFlag.ALWAYS | MapFlag.PRESENT
                )
                text = re.sub(
                    rf"^{re.escape(mapper.variable.name)}\b",
                    lambda _: spell(item.base),
                    inner.item.text,
                )
                if inner in is_whole:
                    own |= decayed
                elif decayed & _MOVES or self.directive != "target update":
                    texts.append(
                        self.mapping(
                            replace(inner, item=replace(inner.item, text=text), flags=decayed)
                        )
                    )
            self._expanding.pop()
            self.names = outer_names
        texts += [
            self._item(part, part_flags & ~MapFlag.IMPLICIT, "default")
            for part, part_flags in parts
        ]
        head = self._pieces(item, own) if own & _MOVES or self.directive != "target update" else ""
        return head + " ".join(texts).join(loops.rsplit("@", 1))
