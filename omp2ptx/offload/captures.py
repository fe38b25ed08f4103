"""Decides how each variable of a region reaches the device: by its clauses, or the implicit rules."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import operators, printer, tree, types
from omp2ptx.frontend.operators import address_of, convert
from omp2ptx.frontend.traversal import (
    base_pointer,
    free_variables,
    root_variable,
    same_expression,
    walk,
)
from omp2ptx.offload import items
from omp2ptx.offload.context import bound
from omp2ptx.offload.effects import possibly_stored_through
from omp2ptx.offload.model import Capture, MapFlag, Mapping, Passing

if TYPE_CHECKING:
    from omp2ptx.offload.device_code import DeviceCode

_NOTHING = MapFlag(0)
_MAP_TYPES = {
    "to": MapFlag.TO,
    "from": MapFlag.FROM,
    "tofrom": MapFlag.TO | MapFlag.FROM,
    "alloc": _NOTHING,
    "storage": _NOTHING,
    "release": _NOTHING,
    "delete": MapFlag.DELETE,
}
_MODIFIERS = {"always": MapFlag.ALWAYS, "present": MapFlag.PRESENT}
# The map types that each directive takes, its default first.
_ALLOWED = {
    "target enter data": ("to", "alloc", "storage", "tofrom"),
    "target exit data": ("from", "release", "delete", "storage", "tofrom"),
}
_STRUCTURED = ("tofrom", "to", "from", "alloc", "storage")


def explicit_mappings(construct: tree.Construct) -> list[Mapping]:
    """From `map`, or the `to` and `from` of an update."""
    directive, mappings = construct.leaves[0], []
    for clause in construct.clauses:
        if clause.name not in ("map", "to", "from") or "implied" in clause.modifiers:
            continue
        allowed = _ALLOWED.get(directive, _STRUCTURED)
        given = [name for name in _MAP_TYPES if name in clause.modifiers or name == clause.name]
        if len(given) > 1 or (given and given[0] not in allowed):
            raise CompileError(
                f"a map here takes one of the types {', '.join(allowed[:4])}", clause.at
            )
        if "self" in clause.modifiers:
            raise CompileError(
                "'self' maps are not supported; 'requires unified_shared_memory' is", clause.at
            )
        flags = _MAP_TYPES[given[0] if given else allowed[0]]
        flags &= {"target enter data": ~MapFlag.FROM, "target exit data": ~MapFlag.TO}.get(
            directive, ~_NOTHING
        )
        for name, flag in _MODIFIERS.items():
            flags |= flag if name in clause.modifiers else _NOTHING
        for item in clause.items:
            if directive != "target update" and any(section.stride for section in item.sections):
                raise CompileError("only 'target update' takes a section with a stride", item.at)
            operators.address_of(items.first_element(item), item.at)
            mappings.append(
                Mapping(
                    item,
                    _sparing_constants(item, flags),
                    clause.iterators,
                    clause.keyword or "default",
                )
            )
    return mappings


def _sparing_constants(item: tree.Item, flags: MapFlag) -> MapFlag:
    """Data that went in as const is not copied back: it may be in read-only memory."""
    constant = types.is_const(items.first_element(item).type)
    return flags & ~MapFlag.FROM if constant and MapFlag.TO in flags else flags


def pointer_storage(mappings: list[Mapping], through_pointers_only: bool) -> list[Mapping]:
    """Room for base pointers that are members or elements, without which nothing could attach."""
    added = []
    for mapping in mappings:
        pointer = items.anchor(tree.Item(mapping.item.base, mapping.item.sections[:1], "")).pointer
        if isinstance(pointer, tree.Member | tree.Deref):
            if not (through_pointers_only and root_variable(pointer)):
                item = tree.Item(pointer, [], printer.spell(pointer), at=mapping.item.at)
                added.append(Mapping(item, _NOTHING, mapping.iterators, None))
    return added


@dataclass
class DataPlan:
    mappings: list[Mapping]
    captures: dict[tree.Variable, Capture] = field(default_factory=dict)
    private: list[tree.Variable] = field(default_factory=list)  # by `defaultmap(private)`
    refused: dict[tree.Variable, CompileError] = field(default_factory=dict)  # if they prove needed

    def keep_only(self, used: set[tree.Variable]) -> None:
        """Drops what turned out to be private inside the region."""
        for variable, error in self.refused.items():
            if variable in used:
                raise error
        for variable, capture in list(self.captures.items()):
            if variable not in used:
                del self.captures[variable]
                if capture.implicit and capture.mapping:
                    self.mappings.remove(capture.mapping)


def plan(code: DeviceCode, target: tree.Construct) -> DataPlan:
    assert target.body
    result = DataPlan(explicit_mappings(target))
    named = {items.named_variable(mapping.item) for mapping in result.mappings}
    named.update(target.variables("is_device_ptr", "has_device_addr"))
    for clause in target.clauses:
        if clause.name == "in_reduction" or (
            clause.name == "map" and "implied" in clause.modifiers
        ):
            flags = (
                MapFlag.TO
                | MapFlag.FROM
                | (MapFlag.ALWAYS if clause.name == "in_reduction" else _NOTHING)
            )
            result.mappings += [
                Mapping(item, flags)
                for item in clause.items
                if items.named_variable(item) not in named
            ]
    _check_disjoint(target, named)

    stored = possibly_stored_through(target.body)
    allocators = [v for c in target.clauses if c.name == "uses_allocators" for v in c.values]
    used = free_variables(tree.Block([*map(tree.Evaluate, allocators), target.body]))
    for variable, use in used.items():
        if capture := _capture(code, target, result, variable, use, variable in stored):
            capture.written = variable in stored
            result.captures[variable] = capture
    for variable in code.analysis.of(target.body).statics:
        declared = code.globals.get(variable)
        if declared and declared.is_link and variable not in named:
            result.mappings.append(_implicit(variable, MapFlag.TO | MapFlag.FROM))
    explicit = [mapping for mapping in result.mappings if MapFlag.IMPLICIT not in mapping.flags]
    wholes = {
        mapping.item.variable
        for mapping in result.mappings
        if not mapping.item.sections or mapping not in explicit
    }
    result.mappings += [
        m
        for m in pointer_storage(explicit, False)
        if items.anchor(m.item).variable not in wholes or not root_variable(m.item.base)
    ]
    result.mappings += _attachments(target.body, result)
    return result


def _check_disjoint(target: tree.Construct, mapped: set[tree.Variable | None]) -> None:
    for clause in target.clauses:
        for item in clause.items:
            if clause.name == "is_device_ptr" and not isinstance(
                item.base.type, types.Pointer | types.Array
            ):
                raise CompileError(f"'{item.text}' is not a pointer", item.at)
            direct = any(
                m.item.variable is item.variable and not m.item.sections
                for m in explicit_mappings(target)
            )
            if clause.name in ("private", "firstprivate") and item.variable in mapped and direct:
                raise CompileError(
                    f"'{item.text}' cannot be both mapped and {clause.name}", item.at
                )


def _implicit(variable: tree.Variable, flags: MapFlag) -> Mapping:
    item = items.of_variable(variable)
    return Mapping(item, _sparing_constants(item, flags) | MapFlag.IMPLICIT)


def _capture(
    code: DeviceCode,
    target: tree.Construct,
    result: DataPlan,
    variable: tree.Variable,
    use: tree.Node,
    stored: bool,
) -> Capture | None:
    is_pointer, is_scalar = isinstance(variable.type, types.Pointer), types.is_scalar(variable.type)
    is_own = variable in target.variables("private", "uses_allocators")
    if is_own or variable.storage is tree.Storage.TEAM:
        return None
    if variable in target.variables("is_device_ptr"):
        return Capture(variable, Passing.DEVICE, by_address=not is_pointer)
    for item in (
        item
        for clause in target.clauses
        if clause.name == "has_device_addr"
        for item in clause.items
    ):
        if items.named_variable(item) is variable:
            return Capture(
                variable, Passing.DEVICE, by_address=items.anchor(item).variable is variable
            )
    own = [mapping for mapping in result.mappings if items.named_variable(mapping.item) is variable]
    if variable in target.variables("firstprivate") and not (is_pointer and own):
        return Capture(
            variable, Passing.VALUE if is_scalar else Passing.COPY, by_address=not is_scalar
        )
    if variable in code.globals:
        return None
    if variable.storage is tree.Storage.THREAD_LOCAL and not is_scalar:
        result.refused[variable] = CompileError(
            f"the thread-local variable '{variable.name}' cannot be mapped", use.at
        )

    def starts_at(mapping: Mapping) -> items.Anchor:
        return items.anchor(replace(mapping.item, sections=mapping.item.sections[:1]))

    if direct := next((m for m in own if starts_at(m).variable is variable), None):
        return Capture(variable, Passing.MAPPED, True, direct)
    if is_pointer and own:
        pointee = next((m for m in own if isinstance(starts_at(m).pointer, tree.Name)), None)
        if pointee is None and isinstance(operators.deref(variable).type, types.Record):
            # Only what its members point to is listed; the region reaches that through the struct.
            item = tree.Item(operators.deref(variable), [], f"{variable.name}[0:1]", at=use.at)
            pointee = Mapping(
                item,
                _sparing_constants(item, MapFlag.TO | MapFlag.FROM) | MapFlag.IMPLICIT,
                mapper=None,
            )
            result.mappings.append(pointee)
        return Capture(variable, Passing.MAPPED if pointee else Passing.POINTER, False, pointee)
    return _by_default(target, result, variable, use, stored, named=bool(own))


def _by_default(
    target: tree.Construct,
    result: DataPlan,
    variable: tree.Variable,
    use: tree.Node,
    stored: bool,
    named: bool,
) -> Capture | None:
    is_scalar = types.is_scalar(variable.type)
    category = (
        "pointer"
        if isinstance(variable.type, types.Pointer)
        else "scalar"
        if is_scalar
        else "aggregate"
    )
    behaviour = "default"
    for clause in target.clauses:
        if clause.name == "defaultmap" and not variable.host_value and not named:
            if not clause.modifiers <= {"scalar", "aggregate", "pointer", "all"}:
                raise CompileError(
                    "'defaultmap' takes the category scalar, aggregate, pointer or all", clause.at
                )
            if not clause.modifiers or clause.modifiers & {category, "all"}:
                behaviour = clause.keyword or behaviour
    if behaviour == "none":
        result.refused[variable] = CompileError(
            f"with defaultmap(none), a clause must list '{variable.name}'", use.at or target.at
        )
    if behaviour == "private":
        result.private.append(variable)
        return None
    if behaviour == "firstprivate" or (behaviour in ("default", "none") and category == "scalar"):
        return Capture(
            variable,
            Passing.VALUE if is_scalar else Passing.COPY,
            not is_scalar,
            implicit=behaviour == "default",
        )
    if behaviour in ("default", "none") and category == "pointer":
        return Capture(variable, Passing.POINTER, False, implicit=True)
    if not types.is_complete(variable.type):  # it can only be present already
        return Capture(variable, Passing.POINTER, True, implicit=True)
    flags = _MAP_TYPES.get(
        behaviour, MapFlag.PRESENT if behaviour == "present" else MapFlag.TO | MapFlag.FROM
    )
    unchanged = behaviour == "default" and not stored and not types.holds_pointer(variable.type)
    mapping = _implicit(variable, MapFlag.TO if unchanged else flags)
    result.mappings.append(mapping)
    return Capture(variable, Passing.MAPPED, True, mapping, implicit=True)


def _attachments(body: tree.Stmt, result: DataPlan) -> list[Mapping]:
    """Empty sections for the pointer members that the region follows in a mapped struct, so that
    each is attached if what it points to was mapped on its own."""
    added: list[Mapping] = []
    zero = convert(0, types.LONG)
    for node in walk(body):
        pointer = base_pointer(node.pointer) if isinstance(node, tree.Deref) else None
        if not isinstance(pointer, tree.Member) or not all(
            isinstance(n, tree.Member | tree.Name) for n in walk(pointer)
        ):
            continue
        variable = root_variable(pointer)
        capture = result.captures.get(variable) if variable else None
        known = any(
            same_expression(mapping.item.base, pointer) and mapping.item.sections
            for mapping in result.mappings + added
        )
        if (
            capture
            and capture.passing is Passing.MAPPED
            and not known
            and types.is_complete(operators.deref(pointer).type)
        ):
            item = tree.Item(
                pointer,
                [tree.Section(pointer.type, zero, zero)],
                f"{printer.spell(pointer)}[0:0]",
                at=node.at,
            )
            added.append(Mapping(item, _NOTHING, mapper=None))
    return added


def parameter_for(capture: Capture) -> tree.Variable:
    variable = capture.variable
    is_address = capture.by_address or isinstance(variable.type, types.Pointer)
    return tree.Variable(
        variable.name, types.VOID_POINTER if is_address else types.unqualified(variable.type)
    )


def bind_parameters(parameters: dict[Capture, tree.Variable], body: tree.Stmt) -> tree.Stmt:
    """Makes the captured variables mean what the kernel received. Values get a fresh copy."""
    before: list[tree.Stmt] = []
    bindings = {}
    for capture, parameter in parameters.items():
        value = operators.lvalue(parameter)
        bindings[capture.variable] = (
            value
            if capture.by_address
            else address_of(operators.temporary(before, parameter.name, value))
        )
    return tree.Block([*before, bound(bindings, body)])
