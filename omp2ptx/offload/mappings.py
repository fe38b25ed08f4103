"""The storage that a directive's `map`, `to` and `from` clauses name, and what else it needs."""

from __future__ import annotations

from dataclasses import replace

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import operators, printer, tree, types
from omp2ptx.frontend.traversal import root_variable, same_expression
from omp2ptx.offload import items
from omp2ptx.offload.model import MapFlag, Mapping

NO_COPY = MapFlag(0)
BOTH_WAYS = MapFlag.TO | MapFlag.FROM
MAP_TYPES = {
    **dict.fromkeys(("alloc", "storage", "release"), NO_COPY),
    "to": MapFlag.TO,
    "from": MapFlag.FROM,
    "tofrom": BOTH_WAYS,
    "delete": MapFlag.DELETE,
}
_MODIFIERS = {"always": MapFlag.ALWAYS, "present": MapFlag.PRESENT}
# The map types that a directive takes, its default first; and the direction that it lacks.
_DIRECTIVES = {
    "target enter data": (("to", "alloc", "storage", "tofrom"), MapFlag.FROM),
    "target exit data": (("from", "release", "delete", "storage", "tofrom"), MapFlag.TO),
}
_STRUCTURED = (("tofrom", "to", "from", "alloc", "storage"), NO_COPY)


def explicit(construct: tree.Construct) -> list[Mapping]:
    directive, found = construct.leaves[0], []
    for clause in construct.clauses:
        if clause.name not in ("map", "to", "from") or "implied" in clause.modifiers:
            continue
        flags, mapper = _flags(directive, clause), clause.keyword or "default"
        for item in clause.items:
            if directive != "target update" and any(section.stride for section in item.sections):
                raise CompileError("only 'target update' takes a section with a stride", item.at)
            operators.address_of(items.first_element(item), item.at)  # refuses a bit-field
            found.append(Mapping(item, _sparing_constants(item, flags), clause.iterators, mapper))
    return found


def implicit(item: tree.Item, flags: MapFlag, mapper: str | None = "default") -> Mapping:
    return Mapping(item, _sparing_constants(item, flags) | MapFlag.IMPLICIT, mapper=mapper)


def start_of(mapping: Mapping) -> items.Anchor:
    """What the item hangs from; for rows of a table, what the table does."""
    return items.anchor(replace(mapping.item, sections=mapping.item.sections[:1]))


def pointer_storage(listed: list[Mapping], present: set[tree.Variable]) -> list[Mapping]:
    """Room for base pointers that are members or elements, without which nothing could attach.

    Those inside a variable are left out if it is `present`.
    """
    added = []
    for mapping in listed:
        pointer = start_of(mapping).pointer
        if not isinstance(pointer, tree.Member | tree.Deref):
            continue
        holder = root_variable(pointer)
        if holder is None or holder not in present:
            item = tree.Item(pointer, [], printer.spell(pointer), at=mapping.item.at)
            added.append(Mapping(item, NO_COPY, mapping.iterators, None))
    return added


def storage_beside_members(listed: list[Mapping]) -> list[Mapping]:
    """Room for the base pointers in structs of which other members are listed."""
    containers = containers_of(listed)
    return [
        room
        for room in pointer_storage(listed, present=set())
        if any(
            same_expression(container, c) for container in containers_of([room]) for c in containers
        )
    ]


def containers_of(listed: list[Mapping]) -> list[tree.Expr]:
    return [container for mapping in listed if (container := start_of(mapping).container)]


def _flags(directive: str, clause: tree.Clause) -> MapFlag:
    allowed, lacking = _DIRECTIVES.get(directive, _STRUCTURED)
    given = [name for name in MAP_TYPES if name in clause.modifiers or name == clause.name]
    if len(given) > 1 or (given and given[0] not in allowed):
        names = ", ".join(name for name in allowed if name != "storage")
        raise CompileError(f"a map here takes one of the types {names}", clause.at)
    if "self" in clause.modifiers:
        message = "'self' maps are not supported; 'requires unified_shared_memory' is"
        raise CompileError(message, clause.at)
    flags = MAP_TYPES[given[0] if given else allowed[0]] & ~lacking
    for name in clause.modifiers & _MODIFIERS.keys():
        flags |= _MODIFIERS[name]
    return flags


def _sparing_constants(item: tree.Item, flags: MapFlag) -> MapFlag:
    """A const object is not copied back. A pointer to const says nothing of its object."""
    variable = items.anchor(item).variable
    constant = variable is not None and types.is_const(variable.type)
    return flags & ~MapFlag.FROM if constant and MapFlag.TO in flags else flags
