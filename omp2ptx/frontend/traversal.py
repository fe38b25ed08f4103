"""Walking and rebuilding the typed tree, and the questions that every pass asks of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from operator import attrgetter
from typing import Any, TypeVar

from omp2ptx.frontend import tree, types

AnyNode = TypeVar("AnyNode", bound=tree.Node)
_WRITES = tree.Assign | tree.Update


class _FieldNames(dict[type, tuple[str, ...]]):
    """For each kind of node, less the fields with certain annotations."""

    def __init__(self, *skipped: str) -> None:
        self._skipped = skipped

    def __missing__(self, kind: type) -> tuple[str, ...]:
        own = (each for each in fields(kind) if each.name not in ("at", "type"))
        self[kind] = tuple(each.name for each in own if each.type not in self._skipped)
        return self[kind]


_FIELDS = _FieldNames()
_BRANCHES = _FieldNames("str", "str | None", "bool", "int | float | complex", "Variable", "Field")


class _Getters(dict[type, Callable[[Any], Sequence[tree.Node]]]):
    """What gives the children of each kind of node. Most kinds have a fixed number."""

    def __missing__(self, kind: type) -> Callable[[Any], Sequence[tree.Node]]:
        names, annotations = _BRANCHES[kind], {each.name: each.type for each in fields(kind)}
        if any(annotations[name] not in ("Expr", "Stmt") for name in names):
            self[kind] = _search_fields
        elif len(names) > 1:
            self[kind] = attrgetter(*names)
        else:
            self[kind] = (lambda node: (getattr(node, names[0]),)) if names else (lambda _: ())
        return self[kind]


_CHILDREN = _Getters()


def _search_fields(node: tree.Node) -> list[tree.Node]:
    found = []
    for name in _BRANCHES[node.__class__]:
        value = getattr(node, name)
        if isinstance(value, tree.Node):
            found.append(value)
        elif isinstance(value, list):
            found += [item for item in value if isinstance(item, tree.Node)]
    return found


def children(node: tree.Node) -> list[tree.Node]:
    return [*_CHILDREN[node.__class__](node)]


def walk(node: tree.Node) -> Iterator[tree.Node]:
    """The node and all below it, in source order."""
    stack = [node]
    while stack:
        node = stack.pop()
        yield node
        stack += _CHILDREN[node.__class__](node)[::-1]


def map_children(node: AnyNode, rewrite: Callable[[Any], tree.Node]) -> AnyNode:
    """The node with each child rewritten; the same object if none changed."""
    changes: dict[str, Any] = {}
    for name in _BRANCHES[node.__class__]:
        old = getattr(node, name)
        if isinstance(old, tree.Node):
            if (new := rewrite(old)) is not old:
                changes[name] = new
        elif isinstance(old, list):
            items = [rewrite(item) if isinstance(item, tree.Node) else item for item in old]
            if any(a is not b for a, b in zip(old, items, strict=True)):
                changes[name] = items
    return replace(node, **changes) if changes else node


def free_variables(node: tree.Node) -> dict[tree.Variable, tree.Node]:
    """The variables that the node uses and does not declare or bind, each with its first use.

    The lengths of variable-length arrays count.
    """
    found: dict[tree.Variable, tree.Node] = {}
    declared: set[tree.Variable] = set()

    def visit(node: tree.Node, bound: frozenset[tree.Variable]) -> None:
        used: list[tree.Variable] = []
        if isinstance(node, tree.Expr):
            if isinstance(node, tree.Name):
                used.append(node.variable)
            elif isinstance(node, tree.Atomic):
                declared.add(node.old)
            if not isinstance(node.type, types.Arithmetic):
                used += types.bounds_of(node.type)
        elif isinstance(node, tree.Bind):
            visit(node.address, bound)
            visit(node.body, bound | {node.variable})
            return
        elif isinstance(node, tree.Reducer):
            bound |= {node.result, node.incoming, node.private, node.original}
        elif isinstance(node, tree.Declare | tree.Iterator):
            declared.add(node.variable)
            used += types.bounds_of(node.variable.type)
        for variable in used:
            if variable not in bound:
                found.setdefault(variable, node)
        for child in _CHILDREN[node.__class__](node):
            visit(child, bound)

    visit(node, frozenset())
    return {variable: use for variable, use in found.items() if variable not in declared}


def root_variable(lvalue: tree.Expr) -> tree.Variable | None:
    """The variable of which an lvalue is a part; None if it is reached through a pointer."""
    match lvalue:
        case tree.Name():
            return lvalue.variable
        case tree.Member() | tree.Part():
            return root_variable(lvalue.base)
        case tree.Deref() if isinstance(base := base_pointer(lvalue.pointer), tree.AddressOf):
            return root_variable(base.operand)
    return None


def base_pointer(pointer: tree.Expr) -> tree.Expr:
    """A pointer expression less its offsets and casts."""
    while True:
        if isinstance(pointer, tree.Offset):
            pointer = pointer.pointer
        elif isinstance(pointer, tree.Convert) and isinstance(pointer.operand.type, types.Pointer):
            pointer = pointer.operand
        else:
            return pointer


def written_variables(node: tree.Node) -> dict[tree.Variable, tree.Node]:
    """The variables that the node assigns by name, in whole or in part, with the first place."""
    found: dict[tree.Variable, tree.Node] = {}
    for inner in walk(node):
        if isinstance(inner, _WRITES) and (root := root_variable(inner.target)):
            found.setdefault(root, inner)
    return found


def escaping_variables(node: tree.Node) -> set[tree.Variable]:
    """The variables whose address the node takes, other than to index them or to bind them."""
    direct: set[tree.Node] = set()
    found = set()
    aliases = []
    for inner in walk(node):
        if isinstance(inner, tree.Deref):
            direct.add(base_pointer(inner.pointer))
        elif isinstance(inner, tree.Bind) and isinstance(inner.address, tree.AddressOf):
            direct.add(inner.address)
            aliases.append((inner.variable, root_variable(inner.address.operand)))
        elif isinstance(inner, tree.AddressOf):
            found |= set() if inner in direct else {root_variable(inner.operand)}
            direct.discard(inner)  # the node may be shared with a place that does let it escape
    for variable, storage in reversed(aliases):
        if variable in found:
            found.add(storage)
    return {variable for variable in found if variable}


def changed_variables(node: tree.Node) -> set[tree.Variable]:
    """The variables that the node may change, by name or through their address."""
    return written_variables(node).keys() | escaping_variables(node)


def constructs_in(node: tree.Node, *leaves: str) -> Iterator[tree.Construct]:
    """The constructs at and below a node; with `leaves`, those that start with one of them."""
    for inner in walk(node):
        if isinstance(inner, tree.Construct) and (not leaves or inner.leaves[0] in leaves):
            yield inner


def has_effects(expression: tree.Node) -> bool:
    effects = _WRITES | tree.Call | tree.Atomic | tree.Primitive | tree.Sequence
    return any(isinstance(node, effects) for node in walk(expression))


def same_expression(a: tree.Node, b: tree.Node) -> bool:
    """Whether two expressions are written alike."""
    if type(a) is not type(b) or getattr(a, "type", None) != getattr(b, "type", None):
        return False
    for name in _FIELDS[a.__class__]:
        left, right = getattr(a, name), getattr(b, name)
        if not isinstance(left, tree.Node | list) and name != "spelling" and left != right:
            return False
    lefts, rights = children(a), children(b)
    return len(lefts) == len(rights) and all(map(same_expression, lefts, rights))


def without_conversions(expression: tree.Expr) -> tree.Expr:
    """An expression less the conversions that C put around it."""
    while isinstance(expression, tree.Convert) and expression.spelling is None:
        expression = expression.operand
    return expression


def only_statement(statement: tree.Stmt | None) -> tree.Stmt | None:
    """A statement less the braces and empty statements around it."""
    while isinstance(statement, tree.Block):
        items = [s for s in statement.items if not (isinstance(s, tree.Block) and not s.items)]
        if len(items) != 1:
            break
        statement = items[0]
    return statement
