"""What a region uses of the structs that its clauses list in part, or not at all."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from omp2ptx.frontend import operators, printer, tree, types
from omp2ptx.frontend.traversal import (
    base_pointer,
    changed_variables,
    children,
    root_variable,
    same_expression,
    walk,
    without_conversions,
)
from omp2ptx.offload import items, mappings
from omp2ptx.offload.effects import Analysis, Effect
from omp2ptx.offload.model import MapFlag, Mapping

_Path = tuple[types.Field, ...]


def unlisted(listed: list[Mapping], body: tree.Stmt) -> list[Mapping]:
    """Maps for the members that a region uses of a struct of which only others are listed."""
    return [mapping for struct in _partial(listed) for mapping in struct.mappings(body)]


def left_to_callees(
    mapped: list[Mapping], body: tree.Stmt, analysis: Analysis
) -> Iterator[tuple[str, tree.Node]]:
    """The members of such structs that only a callee names, each with its use there. They are not
    mapped: the callee may serve other callers, and the host may be using them."""
    for struct in _partial(mapped):
        yield from struct.left_to_callees(body, analysis)


def _partial(listed: list[Mapping]) -> list[_Struct]:
    containers: list[tree.Expr] = []
    for container in mappings.containers_of(listed):
        is_seen = any(same_expression(container, other) for other in containers)
        if not is_seen and not any(_holds(mapping, container) for mapping in listed):
            containers.append(container)
    return [_Struct(container, listed) for container in containers]


def _holds(mapping: Mapping, container: tree.Expr) -> bool:
    """Whether it maps whole structs, in the variable or behind the pointer where this one is."""
    own, other = mappings.start_of(mapping), items.anchor_of(container)
    element = types.element_of(items.first_element(mapping.item).type)
    is_whole = isinstance(element, types.Record) and own.container is None
    return is_whole and same_expression(own.address(), other.address())


class _Struct:
    def __init__(self, whole: tree.Expr, listed: list[Mapping]) -> None:
        self._whole = whole
        self._covered = {path for each in listed for path, _ in _selections(each.item, whole)}
        self._parents = {path[:end] for path in self._covered for end in range(len(path))}

    def mappings(self, body: tree.Stmt) -> Iterator[Mapping]:
        for path, _ in _selections(body, self._whole):
            if part := self._missing(path):
                self._covered.add(part)
                yield self._mapping(part)

    def left_to_callees(
        self, body: tree.Stmt, analysis: Analysis
    ) -> Iterator[tuple[str, tree.Node]]:
        waiting: list[tuple[tree.Stmt, tree.Expr, _Path]] = [(body, self._whole, ())]
        seen: set[tuple[tree.Variable, _Path]] = set()
        while waiting:
            code, struct, start = waiting.pop()
            for path, use in _selections(code, struct) if code is not body else ():
                if part := self._missing((*start, *path)):
                    self._covered.add(part)
                    yield printer.spell(self._whole if part[-1].bits else self._member(part)), use
            for callee, parameter, path in _handed_on(code, struct, analysis):
                if (inner := (*start, *path)) in self._parents and (parameter, inner) not in seen:
                    seen.add((parameter, inner))
                    waiting.append((callee, operators.deref(parameter), inner))

    def _missing(self, path: _Path) -> _Path | None:
        """The outermost member on that path of which nothing is mapped."""
        for part in (path[:end] for end in range(1, len(path) + 1)):
            if part in self._covered:
                return None
            if part not in self._parents and part[-1].name and types.is_complete(part[-1].type):
                return part
        return None

    def _member(self, path: _Path) -> tree.Expr:
        return reduce(lambda base, field: tree.Member(field.type, base, field), path, self._whole)

    def _mapping(self, path: _Path) -> Mapping:
        """The use may lie in a branch not taken. So where the struct is present in part, only a
        plain member's absence is an error."""
        part, last = self._member(path), path[-1]
        text, flags = printer.spell(part), mappings.BOTH_WAYS
        if last.bits is not None:  # it has no address, but its bytes do
            type_ = types.Array(types.SIGNED_CHAR, (last.shift + last.bits + 7) // 8)
            offset = sum(field.offset for field in path)
            part = tree.Member(type_, self._whole, types.Field(None, type_, offset))
        if last.bits is not None or len(path) > 1:
            flags |= MapFlag.OPTIONAL
        return mappings.implicit(tree.Item(part, [], text, at=self._whole.at), flags)


def _selected(node: tree.Node, struct: tree.Expr) -> _Path | None:
    """The members by which it is a part of the struct, if it is."""
    path: _Path = ()
    while isinstance(node, tree.Member):
        path, node = (node.field, *path), node.base
    return path if same_expression(node, struct) else None


def _selections(root: tree.Node, struct: tree.Expr) -> Iterator[tuple[_Path, tree.Node]]:
    """Each use of a member of the struct."""
    waiting = [root]
    while waiting:
        if path := _selected(node := waiting.pop(), struct):
            yield path, node
        else:
            waiting += reversed(children(node))


def _handed_on(
    code: tree.Stmt, struct: tree.Expr, analysis: Analysis
) -> Iterator[tuple[tree.Stmt, tree.Variable, _Path]]:
    """The callees' bodies and parameters that get the address of the struct, or of a part."""
    for call in walk(code):
        if not (isinstance(call, tree.Call) and isinstance(call.callee, tree.FunctionName)):
            continue
        if not (callee := analysis.definition(call.callee.function)):
            continue
        for parameter, argument in zip(callee.parameters, call.arguments, strict=False):
            match without_conversions(argument):
                case tree.AddressOf(operand=target):
                    path = _selected(target, struct)
                case tree.Expr(type=types.Pointer(target=type_)) as address:
                    path = _selected(tree.Deref(type_, address), struct)
                case _:
                    continue
            if not isinstance(parameter.type, types.Pointer):
                continue
            if path is not None and parameter not in changed_variables(callee.body):
                yield callee.body, parameter, path


def stores_only_where_listed(listed: list[Mapping], body: tree.Stmt, analysis: Analysis) -> bool:
    """Whether the region and its callees store only to variables by name, and through the pointers
    of which sections are listed."""
    bases = [mapping.item.base for mapping in listed if mapping.item.sections]
    fields = {base.field for base in bases if isinstance(base, tree.Member)}
    variables = {base.variable for base in bases if isinstance(base, tree.Name)}
    variables -= changed_variables(body)

    def is_known(node: tree.Node) -> bool:
        if isinstance(node, tree.Call):
            callee = node.callee.function if isinstance(node.callee, tree.FunctionName) else None
            has_pointers = any(types.holds_pointer(argument.type) for argument in node.arguments)
            return bool(callee and analysis.definition(callee)) or not has_pointers
        if isinstance(node, tree.Assign | tree.Update):
            pointer = items.anchor_of(node.target).pointer
            is_listed = isinstance(pointer, tree.Member) and pointer.field in fields
            return not pointer or is_listed or root_variable(pointer) in variables
        return not isinstance(node, tree.Atomic)

    summary = analysis.of(body)
    callees = filter(None, map(analysis.definition, summary.callees))
    nodes = (node for code in (body, *(each.body for each in callees)) for node in walk(code))
    return Effect.UNKNOWN not in summary.effects and all(map(is_known, nodes))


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


def move_of(pointer: tree.Expr, body: tree.Stmt) -> tree.Node | None:
    """The first store to the pointer, unless the code begins by giving it a value of its own."""
    uses = [node for node in walk(body) if same_expression(node, pointer)]
    for node in walk(body):
        if isinstance(node, tree.Assign | tree.Update) and node.target in uses:
            is_fresh = isinstance(node, tree.Assign) and {*walk(node.value)}.isdisjoint(uses)
            return None if is_fresh and node.target is uses[0] else node
    return None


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
