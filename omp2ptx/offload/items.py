"""Where a list item's storage is: its first element, its size, and what it hangs from."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import binary, convert
from omp2ptx.frontend.traversal import base_pointer


@dataclass(frozen=True)
class Anchor:
    """An item lies in `variable`, or else where `pointer` points. `container` is the outermost
    struct there of which it is a member."""

    variable: tree.Variable | None
    pointer: tree.Expr | None
    container: tree.Expr | None

    def address(self) -> tree.Expr:
        if self.pointer:
            return self.pointer
        assert self.variable
        return operators.address_of(self.variable)


def of_variable(variable: tree.Variable) -> tree.Item:
    return tree.Item(operators.lvalue(variable), [], variable.name, at=variable.at)


def clause_of(
    name: str, variables: Iterable[tree.Variable], modifiers: Iterable[str] = ()
) -> tree.Clause:
    return tree.Clause(name, frozenset(modifiers), items=[of_variable(v) for v in variables])


def first_element(item: tree.Item) -> tree.Expr:
    element = item.base
    for section in item.sections:
        element = operators.index(element, section.lower)
    return element


def byte_count(item: tree.Item) -> tree.Expr:
    """Of an item that is contiguous. A section of unknown length has none."""
    count = operators.size_of(first_element(item).type, item.at)
    for section in item.sections:
        count = binary("*", convert(section.length or 0, types.SIZE), count)
    return count


def anchor_of(lvalue: tree.Expr) -> Anchor:
    container = None
    while True:
        if isinstance(lvalue, tree.Member | tree.Part):
            container = lvalue = lvalue.base
        elif isinstance(lvalue, tree.Deref):
            pointer = base_pointer(lvalue.pointer)
            if not isinstance(pointer, tree.AddressOf):
                return Anchor(None, pointer, container)
            lvalue = pointer.operand
        elif isinstance(lvalue, tree.Name):
            return Anchor(lvalue.variable, None, container)
        else:
            return Anchor(None, operators.address_of(lvalue), container)


def anchor(item: tree.Item) -> Anchor:
    return anchor_of(first_element(item))


def named_variable(item: tree.Item) -> tree.Variable | None:
    """The variable that an item starts from, through any pointers."""
    found = anchor(item)
    while found.pointer and operators.is_lvalue(found.pointer):
        found = anchor_of(found.pointer)
    return found.variable


def named_variables(node: tree.Construct, *names: str) -> set[tree.Variable | None]:
    """Those that the items of these clauses start from."""
    return {named_variable(item) for c in node.clauses if c.name in names for item in c.items}
