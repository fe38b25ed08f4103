"""Has a region on the host reach `_Atomic` variables, since gcc maps none.

It uses pointers. Where a clause needs the variable itself, `has_device_addr` stands for a map,
which takes gcc 12.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import tree, types
from omp2ptx.frontend.traversal import constructs_in, free_variables, walk
from omp2ptx.offload import items
from omp2ptx.offload.model import Passing, Region


class Detour(NamedTuple):
    declarations: str  # to stand before the region
    variables: list[tree.Variable]
    edits: list[tuple[int, int, str]]


def plan(target: tree.Construct, region: Region, text: str) -> Detour:
    """`text` is the source's."""
    assert target.body
    if target.leaves[0] != "target":
        return Detour("", [], [])
    copied = {c.variable for c in region.captures if c.passing in (Passing.VALUE, Passing.COPY)}
    pointers, declarations = {}, ""
    for variable in free_variables(target.body):
        if _is_atomic(variable.type) and not _has_clauses(target, variable, variable in copied):
            own = name = variable.name
            if variable in copied:
                own = f"__omp2ptx_copy_{name}"
                declarations += f"__typeof__({name}) {own}; "
                declarations += f"__builtin_memcpy((void *)&{own}, (void *)&{name}, sizeof {own}); "
            pointers[variable] = f"__omp2ptx_atomic_{name}"
            declarations += f"__typeof__({name}) *{pointers[variable]} = &{own}; "
    uses = [node for node in walk(target.body) if isinstance(node, tree.Name)] if pointers else []
    edits = {
        (use.at.offset, use.at.offset + len(use.variable.name), f"(*{pointers[use.variable]})")
        for use in uses
        if use.variable in pointers and use.at and text.startswith(use.variable.name, use.at.offset)
    }
    return Detour(declarations, [*pointers], sorted(edits))


def direct(
    target: tree.Construct, region: Region, others: Collection[tree.Variable]
) -> list[tree.Variable]:
    """The variables for `has_device_addr`, less these `others`."""
    if target.leaves[0] != "target":
        return []
    for clause in (clause for each in constructs_in(target) for clause in each.clauses):
        for item in clause.items if clause.name.endswith(("reduction", "linear")) else ():
            if _is_atomic(items.first_element(item).type):
                message = f"'{clause.name}' cannot list '{item.text}', which is _Atomic"
                raise CompileError(f"{message}; use a plain variable", item.at)
    settled = {*others, *target.variables("private")}
    return [v for v in free_variables(target) if _is_atomic(v.type) and v not in settled]


def with_copies(region: Region, variables: list[tree.Variable], statement: str) -> str:
    """The statement, where those of these variables that the region gets by value are copies."""
    for capture in region.captures:
        is_copied = not capture.by_address or capture.passing is Passing.COPY
        if is_copied and capture.variable in variables:
            name, original = capture.variable.name, "__omp2ptx_original"
            copy = f"__builtin_memcpy((void *)&{name}, {original}, sizeof {name});"
            statement = f"{{ __typeof__({name}) {name}; {copy}{statement}}}"
            statement = f"{{ const void *{original} = (const void *)&{name}; {statement}}}"
    return statement


def _is_atomic(type_: types.Type) -> bool:
    return "_Atomic" in types.element_of(type_).qualifiers


def _has_clauses(target: tree.Construct, variable: tree.Variable, is_copied: bool) -> bool:
    """Whether some directive names it, or may make copies of it, which a pointer would miss."""
    if is_copied and any({"task", "taskloop"} & {*each.leaves} for each in constructs_in(target)):
        return True
    return any(
        variable in free_variables(clause) or clause.keyword in ("private", "firstprivate")
        for each in constructs_in(target)
        for clause in each.clauses
        if clause.name != "map"
    )
