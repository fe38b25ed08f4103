"""What a region uses of the structs that its clauses list in part, or not at all."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from omp2ptx.frontend import operators, printer, tree, types
from omp2ptx.frontend.traversal import base_pointer, children, root_variable, same_expression, walk
from omp2ptx.offload import items, mappings
from omp2ptx.offload.effects import Analysis, Effect, possibly_stored_fields
from omp2ptx.offload.model import MapFlag, Mapping

_Path = tuple[types.Field, ...]


class MemberUses:
    """The fields that a region and its callees name, in whichever struct of their type."""

    def __init__(self, analysis: Analysis, body: tree.Stmt) -> None:
        self._analysis, self.body = analysis, body

    @cached_property
    def _code(self) -> tree.Block:
        return tree.Block(self._analysis.with_callees(self.body))

    @cached_property
    def named(self) -> set[types.Field]:
        return {node.field for node in walk(self._code) if isinstance(node, tree.Member)}

    @cached_property
    def stored(self) -> set[types.Field]:
        return possibly_stored_fields(self._code)

    def may_change(self, record: types.Record) -> bool:
        if Effect.UNKNOWN in self._analysis.of(self.body).effects:
            return True
        is_stored_whole = any(_changes_whole(node, record) for node in walk(self._code))
        return is_stored_whole or not self.stored.isdisjoint(record.fields)


def _changes_whole(node: tree.Node, record: types.Record) -> bool:
    """Whether it assigns such a struct, or gives its address another type."""

    def is_pointer(type_: types.Type) -> bool:
        return isinstance(type_, types.Pointer) and is_record(type_.target)

    def is_record(type_: types.Type) -> bool:
        return isinstance(type_, types.Record) and type_.definition is record.definition

    if isinstance(node, tree.Convert) and not isinstance(node.operand, tree.Constant):
        return is_pointer(node.operand.type) and not is_pointer(node.type)
    return isinstance(node, tree.Assign) and is_record(node.target.type)


def unlisted(listed: list[Mapping], uses: MemberUses) -> list[Mapping]:
    """Maps for the members that a region uses of a struct of which only others are listed."""
    added: list[Mapping] = []
    containers: list[tree.Expr] = []
    for container in mappings.containers_of(listed):
        is_seen = any(same_expression(container, other) for other in containers)
        if not is_seen and not any(_holds(mapping, container) for mapping in listed):
            containers.append(container)
            added += _Struct(container, listed, uses).mappings()
    return added


def _holds(mapping: Mapping, container: tree.Expr) -> bool:
    """Whether it maps whole structs, in the variable or behind the pointer where this one is."""
    own, other = mappings.start_of(mapping), items.anchor_of(container)
    element = types.element_of(items.first_element(mapping.item).type)
    is_whole = isinstance(element, types.Record) and own.container is None
    return is_whole and same_expression(own.address(), other.address())


class _Struct:
    def __init__(self, whole: tree.Expr, listed: list[Mapping], uses: MemberUses) -> None:
        self._whole, self._uses = whole, uses
        paths = (path for mapping in listed for path in self._mentions(mapping.item))
        self._covered = {path for path in paths if path}
        self._parents = {path[:end] for path in self._covered for end in range(len(path))}

    def mappings(self) -> Iterator[Mapping]:
        mentions = list(self._mentions(self._uses.body))
        for path in mentions:
            ends = range(1, len(path) + 1)
            part = next((path[:n] for n in ends if self._is_part(path[:n])), None)
            if part and part not in self._covered:
                yield self._mapping(part, mappings.BOTH_WAYS)
        # Callees, and copies of its address, may reach any member of what is used as a whole.
        for parent in dict.fromkeys(path for path in mentions if path in self._parents):
            for part in self._named_below(parent):
                is_stored = part[-1] in self._uses.stored
                flags = mappings.BOTH_WAYS if is_stored else MapFlag.TO
                yield self._mapping(part, flags | MapFlag.OPTIONAL)

    def _is_part(self, path: _Path) -> bool:
        """Whether it is mapped as one piece, if at all."""
        field = path[-1]
        is_open = path in self._parents or not field.name
        return path in self._covered or (not is_open and types.is_complete(field.type))

    def _named_below(self, parent: _Path) -> Iterator[_Path]:
        record = parent[-1].type if parent else self._whole.type
        for field in record.fields if isinstance(record, types.Record) else ():
            if not self._is_part(path := (*parent, field)):
                yield from self._named_below(path)
            elif field in self._uses.named and path not in self._covered:
                yield path

    def _mapping(self, path: _Path, flags: MapFlag) -> Mapping:
        self._covered.add(path)
        part = self._whole
        for field in path:
            part = tree.Member(field.type, part, field)
        text, last = printer.spell(part), path[-1]
        if last.bits is not None:  # it has no address, but its bytes do
            type_ = types.Array(types.SIGNED_CHAR, (last.shift + last.bits + 7) // 8)
            offset = sum(field.offset for field in path)
            part = tree.Member(type_, self._whole, types.Field(None, type_, offset))
        return mappings.implicit(tree.Item(part, [], text, at=self._whole.at), flags)

    def _mentions(self, node: tree.Node) -> Iterator[_Path]:
        """The members that each use of the struct selects. A use of the pointer or the array
        through which it is reached selects none."""
        route, waiting = items.anchor_of(self._whole), [node]
        origin = route.pointer or route.address()
        origin = origin.operand if isinstance(origin, tree.AddressOf) else base_pointer(origin)
        while waiting:
            base = waiting.pop()
            path: _Path = ()
            while isinstance(base, tree.Member) and not same_expression(base, origin):
                path, base = (base.field, *path), base.base
            if same_expression(base, self._whole):
                yield path
            elif same_expression(base, origin):
                yield ()
            else:
                waiting += reversed(children(base))


def structs_behind(pointer: tree.Variable, own: list[Mapping]) -> list[tree.Expr]:
    """Such as `p[k]`, for the item `p[k].x[0:n]`."""
    found: list[tree.Expr] = []
    for mapping in (mapping for mapping in own if not mapping.iterators):
        start = mappings.start_of(mapping)
        while start.pointer and operators.is_lvalue(start.pointer):
            if isinstance(start.pointer, tree.Name):
                break
            start = items.anchor_of(start.pointer)
        struct, is_own = start.container, start.pointer and root_variable(start.pointer) is pointer
        if struct and is_own and not any(same_expression(struct, each) for each in found):
            found.append(struct)
    return found


def with_holders(pointers: list[tree.Expr]) -> Iterator[tuple[tree.Member, tree.Variable]]:
    """Each pointer such as `s.a.b` or `p->a.b`, with its `s` or `p`."""
    for pointer in pointers:
        if not (isinstance(pointer, tree.Member) and isinstance(pointer.type, types.Pointer)):
            continue
        holder = pointer.base
        while isinstance(holder, tree.Member):
            holder = holder.base
        holder = holder.pointer if isinstance(holder, tree.Deref) else holder
        if isinstance(holder, tree.Name) and types.is_complete(pointer.type.target):
            yield pointer, holder.variable


def followed_pointers(body: tree.Stmt) -> list[tree.Expr]:
    """What the code dereferences or hands on, as it is or by way of other variables, rather than
    just compares."""
    pointers: list[tree.Expr] = []
    values: dict[tree.Variable | None, list[tree.Expr]] = {}
    for node in walk(body):
        if isinstance(node, tree.Deref):
            pointers.append(node.pointer)
        elif isinstance(node, tree.Call):
            pointers += node.arguments
        elif isinstance(node, tree.Assign):
            values.setdefault(root_variable(node.target), []).append(node.value)
        elif isinstance(node, tree.Declare) and node.initializer:
            values.setdefault(node.variable, []).extend(e.value for e in node.initializer.entries)
    followed: list[tree.Expr] = []
    for pointer in pointers:  # which grows
        match base := base_pointer(pointer):
            case tree.Conditional():
                pointers += [base.then, base.otherwise]
            case tree.Update():
                pointers.append(base.target)
            case tree.AddressOf():  # an array, whose name is no pointer
                pass
            case _:
                followed.append(base)
                pointers += values.pop(holder, ()) if (holder := root_variable(base)) else ()
    return followed
