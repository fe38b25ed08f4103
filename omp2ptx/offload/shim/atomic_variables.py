"""Has a region on the host reach `_Atomic` variables through pointers, since gcc maps none."""

from __future__ import annotations

from typing import NamedTuple

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.traversal import constructs_in, free_variables, walk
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
        is_atomic = "_Atomic" in types.element_of(variable.type).qualifiers
        if is_atomic and not _has_clauses(target, variable, variable in copied):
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
