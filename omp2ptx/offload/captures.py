"""How each variable of a region reaches the device: by its clauses, or by the implicit rules."""

from __future__ import annotations

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import operators, printer, tree, types
from omp2ptx.frontend.operators import address_of, convert
from omp2ptx.frontend.traversal import (
    changed_variables,
    free_variables,
    root_variable,
    same_expression,
)
from omp2ptx.offload import items, mappings, members
from omp2ptx.offload.context import bound
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.effects import possibly_stored_through
from omp2ptx.offload.mappings import BOTH_WAYS, NO_COPY
from omp2ptx.offload.model import Capture, MapFlag, Mapping, Passing

_CATEGORIES = {"scalar", "aggregate", "pointer", "all"}
_IMPLICIT_MAPS = {**mappings.MAP_TYPES, "default": BOTH_WAYS, "present": MapFlag.PRESENT}


class DataPlan:
    def __init__(self, code: DeviceCode, target: tree.Construct) -> None:
        assert target.body
        self.code, self.target = code, target
        self.mappings = mappings.explicit(target)
        self.captures: dict[tree.Variable, Capture] = {}
        self.private: list[tree.Variable] = []  # by `defaultmap(private)`
        self._refused: dict[tree.Variable, CompileError] = {}  # if they prove to be needed
        self._stored = possibly_stored_through(target.body)
        followed = members.followed_pointers(target.body)
        self._followed = set(map(root_variable, followed))
        self._members = list(members.with_holders(followed))
        self.probes: dict[tree.Variable, tree.Declare] = {}  # for the host to run first
        self._check_clauses()
        self._add_implied_mappings()
        made = [v for c in target.clauses if c.name == "uses_allocators" for v in c.values]
        used = free_variables(tree.Block([*map(tree.Evaluate, made), target.body]))
        for variable, use in used.items():
            if capture := self._capture(variable, use):
                capture.written = variable in self._stored
                self.captures[variable] = capture
        self._map_linked_globals(target.body)
        listed = [m for m in self.mappings if MapFlag.IMPLICIT not in m.flags]
        whole = {m.item.variable for m in self.mappings if m.item.variable and not m.item.sections}
        self.mappings += mappings.pointer_storage(listed, whole)
        self.mappings += members.unlisted(self.mappings, target.body)
        self._attach_members()

    def keep_only(self, used: set[tree.Variable]) -> None:
        """Drops what turned out to be private inside the region."""
        for variable, error in self._refused.items():
            if variable in used:
                raise error
        for variable in self.captures.keys() - used:
            capture = self.captures.pop(variable)
            if capture.implicit and capture.mapping:
                self.mappings.remove(capture.mapping)

    def _mappings_of(self, variable: tree.Variable | None) -> list[Mapping]:
        return [m for m in self.mappings if items.named_variable(m.item) is variable]

    def _check_clauses(self) -> None:
        whole = {m.item.variable for m in self.mappings if not m.item.sections}
        for clause in self.target.clauses:
            if clause.name == "defaultmap" and not clause.modifiers <= _CATEGORIES:
                message = "'defaultmap' takes the category scalar, aggregate, pointer or all"
                raise CompileError(message, clause.at)
            for item in clause.items:
                is_address = isinstance(item.base.type, types.Pointer | types.Array)
                if clause.name == "is_device_ptr" and not is_address:
                    raise CompileError(f"'{item.text}' is not a pointer", item.at)
                if clause.name in ("private", "firstprivate") and item.variable in whole:
                    message = f"'{item.text}' cannot be both mapped and {clause.name}"
                    raise CompileError(message, item.at)

    def _add_implied_mappings(self) -> None:
        """What a reduction or a lastprivate on the same directive lists goes both ways."""
        named = {items.named_variable(mapping.item) for mapping in self.mappings}
        named.update(self.target.variables("is_device_ptr", "has_device_addr"))
        for clause in self.target.clauses:
            if clause.name == "in_reduction":
                flags = BOTH_WAYS | MapFlag.ALWAYS
            elif clause.name == "map" and "implied" in clause.modifiers:
                flags = BOTH_WAYS
            else:
                continue
            unnamed = (item for item in clause.items if items.named_variable(item) not in named)
            self.mappings += [Mapping(item, flags) for item in unnamed]

    def _map_linked_globals(self, body: tree.Stmt) -> None:
        for variable in self.code.analysis.of(body).statics:
            declared = self.code.globals.get(variable)
            if declared and declared.is_link and not self._mappings_of(variable):
                self.mappings.append(mappings.implicit(items.of_variable(variable), BOTH_WAYS))

    def _capture(self, variable: tree.Variable, use: tree.Node) -> Capture | None:
        target, own = self.target, self._mappings_of(variable)
        is_pointer = isinstance(variable.type, types.Pointer)
        is_private = variable in target.variables("private", "uses_allocators")
        if is_private or variable.storage is tree.Storage.TEAM:
            return None
        if variable in target.variables("is_device_ptr"):
            return Capture(variable, Passing.DEVICE, by_address=not is_pointer)
        on_device = (i for c in target.clauses if c.name == "has_device_addr" for i in c.items)
        if item := next((i for i in on_device if items.named_variable(i) is variable), None):
            return Capture(variable, Passing.DEVICE, items.anchor(item).variable is variable)
        if variable in target.variables("firstprivate") and not (is_pointer and own):
            is_followed = is_pointer and variable in self._followed
            return Capture(variable, Passing.POINTER, False) if is_followed else _copied(variable)
        if variable in self.code.globals:
            return None
        if variable.storage is tree.Storage.THREAD_LOCAL and not types.is_scalar(variable.type):
            message = f"the thread-local variable '{variable.name}' cannot be mapped"
            self._refused[variable] = CompileError(message, use.at)
        if direct := next((m for m in own if mappings.start_of(m).variable is variable), None):
            return Capture(variable, Passing.MAPPED, True, direct)
        if is_pointer and own:
            return self._base_pointer(variable, own)
        return self._by_default(variable, use, "default" if own else self._behaviour(variable))

    def _base_pointer(self, variable: tree.Variable, own: list[Mapping]) -> Capture:
        direct = (m for m in own if isinstance(mappings.start_of(m).pointer, tree.Name))
        mapping, pointee = next(direct, None), operators.deref(variable)
        if mapping is None and isinstance(pointee.type, types.Record):
            # Only what its members point to is listed; the region reaches that through the struct.
            # That comes back only if it must, since the host may be changing its other members.
            assert self.target.body
            listed = mappings.explicit(self.target)
            stays = members.stores_only_where_listed(listed, self.target.body, self.code.analysis)
            at, flags = own[0].item.at, MapFlag.TO if stays else BOTH_WAYS
            others = members.structs_behind(variable, own)
            parts = [tree.Item(pointee, [], f"{variable.name}[0:1]", at=at)] + [
                tree.Item(struct, [], printer.spell(struct), at=at)
                for struct in others
                if not same_expression(struct, pointee)
            ]
            mapping, *more = (mappings.implicit(part, flags, mapper=None) for part in parts)
            self.mappings += [mapping, *more]
        return Capture(variable, Passing.MAPPED if mapping else Passing.POINTER, False, mapping)

    def _behaviour(self, variable: tree.Variable) -> str:
        """What `defaultmap` says of a variable."""
        category = "scalar" if types.is_scalar(variable.type) else "aggregate"
        category = "pointer" if isinstance(variable.type, types.Pointer) else category
        for clause in self.target.clauses:
            applies = not clause.modifiers or clause.modifiers & {category, "all"}
            if clause.name == "defaultmap" and applies and not variable.host_value:
                return clause.keyword or "default"
        return "default"

    def _by_default(
        self, variable: tree.Variable, use: tree.Node, behaviour: str
    ) -> Capture | None:
        if behaviour == "none":
            message = f"with defaultmap(none), a clause must list '{variable.name}'"
            self._refused[variable] = CompileError(message, use.at or self.target.at)
            behaviour = "default"
        if behaviour == "private":
            self.private.append(variable)
            return None
        if behaviour == "firstprivate":
            return _copied(variable)
        if behaviour == "default" and types.is_scalar(variable.type):
            is_pointer = isinstance(variable.type, types.Pointer)
            if any(holder is variable for _, holder in self._members):
                return self._struct_behind(variable)
            passing = Passing.POINTER if is_pointer else Passing.VALUE
            return Capture(variable, passing, by_address=False, implicit=True)
        if not types.is_complete(variable.type):  # it can only be present already
            return Capture(variable, Passing.POINTER, by_address=True, implicit=True)
        flags = _IMPLICIT_MAPS[behaviour]
        mapping = mappings.implicit(items.of_variable(variable), flags)
        self.mappings.append(mapping)
        return Capture(variable, Passing.MAPPED, True, mapping, implicit=True)

    def _attach_members(self) -> None:
        """Adds empty sections for the pointer members that the region follows in a mapped struct,
        so that each is attached if what it points to was mapped on its own."""
        zero = convert(0, types.LONG)
        for pointer, holder in self._members:
            capture = self.captures.get(holder)
            listed = (mapping.item.base for mapping in self.mappings if mapping.item.sections)
            if (
                not capture
                or not capture.mapping
                or any(same_expression(b, pointer) for b in listed)
            ):
                continue
            text = f"{printer.spell(pointer)}[0:0]"
            item = tree.Item(pointer, [tree.Section(pointer.type, zero, zero)], text)
            mapping = mappings.implicit(item, NO_COPY, mapper=None)
            if isinstance(holder.type, types.Pointer):
                once = tree.Variable("__omp2ptx_once", types.LONG)
                mapping.iterators = [
                    tree.Iterator(once, zero, self._readable(holder), convert(1, types.LONG))
                ]
            self.mappings.append(mapping)

    def _struct_behind(self, pointer: tree.Variable) -> Capture:
        """An unlisted pointer to a struct, whose own pointers the region follows. Data directives
        often list only what those point to."""
        assert self.target.body
        flags = BOTH_WAYS if pointer in self._stored else MapFlag.TO
        if pointer in changed_variables(self.target.body):  # it may start outside its array
            flags |= MapFlag.LAST_RESORT
        section = tree.Section(pointer.type, convert(0, types.LONG), self._readable(pointer))
        item = tree.Item(
            operators.lvalue(pointer), [section], f"{pointer.name}[0:1]", at=pointer.at
        )
        self.mappings.append(mappings.implicit(item, flags, mapper=None))
        return Capture(pointer, Passing.MAPPED, False, self.mappings[-1], implicit=True)

    def _readable(self, pointer: tree.Variable) -> tree.Expr:
        """On the host, one if it can read through the pointer, and otherwise zero."""
        if pointer not in self.probes:
            call = f"__omp2ptx_is_readable({pointer.name})"
            value = operators.lvalue(tree.Variable("readable", types.LONG, host_value=call))
            entry = tree.Initializer([tree.InitEntry(0, value)])
            result = tree.Variable(f"__omp2ptx_readable_{pointer.name}", types.LONG)
            self.probes[pointer] = tree.Declare(result, entry)
        return operators.lvalue(self.probes[pointer].variable)


def _copied(variable: tree.Variable) -> Capture:
    is_scalar = types.is_scalar(variable.type)
    return Capture(variable, Passing.VALUE if is_scalar else Passing.COPY, not is_scalar)


def parameter_for(capture: Capture) -> tree.Variable:
    variable = capture.variable
    is_address = capture.by_address or isinstance(variable.type, types.Pointer)
    type_ = types.VOID_POINTER if is_address else types.unqualified(variable.type)
    return tree.Variable(variable.name, type_)


def bind_parameters(parameters: dict[Capture, tree.Variable], body: tree.Stmt) -> tree.Stmt:
    """Makes the captured variables mean what the kernel received. Values get a fresh copy."""
    before: list[tree.Stmt] = []
    bindings = {}
    for capture, parameter in parameters.items():
        address = operators.lvalue(parameter)
        if not capture.by_address:
            address = address_of(operators.temporary(before, parameter.name, parameter))
        bindings[capture.variable] = address
    return tree.Block([*before, bound(bindings, body)])
