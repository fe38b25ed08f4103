"""A region that runs several parallel loops in turn becomes a flat kernel for each.

    target map(a) {                        target data map(a) {
        int m = n - 1;         becomes         target  loop for (i = 0; i < n - 1; ...) ...
        loop for (i < m) ...                   target  loop for (i = 0; i < n - 1; ...) ...
        loop for (i < m) ...               }
    }

Only a kernel's end makes all of a GPU's threads wait for each other.
"""

from __future__ import annotations

from dataclasses import replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.traversal import (
    changed_variables,
    constructs_in,
    free_variables,
    has_effects,
    walk,
)
from omp2ptx.offload import flat, rows, section_bounds
from omp2ptx.offload.captures import DataPlan
from omp2ptx.offload.context import substituted
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.effects import TELLING, scratch_variables
from omp2ptx.offload.model import Launch, Passing, Region
from omp2ptx.offload.shim.constructs import ConstructWriter

_COPYING = ("private", "firstprivate")
_OF_TARGET = ("map", "device", "if", "depend", "defaultmap", "is_device_ptr", "has_device_addr")
_OF_TEAM = ("shared", "default", *_COPYING)


def split(code: DeviceCode, target: tree.Construct) -> list[tree.Construct]:
    """The flat regions that together do what this one does, if it is not one already."""
    is_plain = all(
        c.name in (*_OF_TARGET, *_COPYING) and not has_effects(c) for c in target.clauses
    )
    if not is_plain or any(c.keyword == "private" for c in target.clauses):  # by `defaultmap`
        return []
    assert target.body
    if not isinstance(flat.recognize(target, code.analysis), str):
        return []
    captures = DataPlan(code, target).captures.values()
    values = {capture.variable for capture in captures if not capture.by_address}
    if not (bodies := _steps(target.body, values)):
        return []
    clauses = [replace(c, modifiers=c.modifiers - {"always"}) for c in target.clauses]
    parts = [replace(target, clauses=clauses, body=body, at=body.at) for body in bodies]
    found = [flat.recognize(part, code.analysis) for part in parts]
    regions = [region for region in found if not isinstance(region, str)]
    if len(regions) < len(parts) or any(region.summary.effects & TELLING for region in regions):
        return []
    listed = (reduction for region in regions for reduction in region.reductions)
    if section_bounds.beyond_host(target, listed, changed_variables(target.body)):
        return []

    # Each kernel starts with fresh copies of these, so no value may pass through one.
    copied = values | {capture.variable for capture in captures if capture.passing is Passing.COPY}
    copied.update(*(node.variables(*_COPYING) for node in constructs_in(target)))
    changed = {variable for region in regions for variable in _changed(region)} & copied
    return parts if all(changed.isdisjoint(_inherited(region)) for region in regions) else []


def _steps(body: tree.Stmt, values: set[tree.Variable]) -> list[tree.Stmt] | None:
    """Each loop, in the `teams` or `parallel` that held it. None if there is other code."""
    found: list[tree.Stmt] = []
    waiting = rows.sequence(body)
    while waiting:
        step, *waiting = waiting
        if isinstance(step, tree.Declare) and (value := _fixed_value(step, body, values)):
            name = operators.lvalue(step.variable)
            waiting = rows.sequence(substituted(tree.Block(waiting), name, value))
            if any(step.variable in free_variables(later) for later in waiting):
                return None
        elif not isinstance(step, tree.Construct) or not step.body:
            return None
        elif step.leaves[0] in ("teams", "parallel") and len(rows.sequence(step.body)) > 1:
            inner = _steps(step.body, values)
            if inner is None or any(clause.name not in _OF_TEAM for clause in step.clauses):
                return None
            found += [replace(step, body=each, at=each.at) for each in inner]
        else:
            found.append(step)
    return found


def _fixed_value(
    declaration: tree.Declare, body: tree.Stmt, values: set[tree.Variable]
) -> tree.Expr | None:
    """The value of a scalar that only gives a name to arithmetic on `values` that never change."""
    variable, entries = declaration.variable, declaration.initializer or tree.Initializer([])
    is_plain = types.is_scalar(variable.type) and variable.storage is tree.Storage.AUTOMATIC
    if not is_plain or len(entries.entries) != 1:
        return None
    value = entries.entries[0].value
    listed = (item for item in walk(body) if isinstance(item, tree.Item))
    changed = changed_variables(body).union(*map(free_variables, listed))
    if has_effects(value) or any(isinstance(node, tree.Deref) for node in walk(value)):
        return None
    used = free_variables(value)
    return value if values.issuperset(used) and changed.isdisjoint({variable, *used}) else None


def _changed(region: flat.FlatRegion) -> set[tree.Variable]:
    results = (leaf.variables("reduction", "lastprivate") for leaf in region.leaves)
    return changed_variables(region.leaves[0]).union(*results)


def _inherited(region: flat.FlatRegion) -> set[tree.Variable]:
    """The variables whose values at its start the loop may use."""
    bounds = [part for loop in region.nest.loops for part in (loop.lower, loop.bound, loop.step)]
    own = {*region.leaves[-1].variables("private"), *region.nest.variables}
    own |= scratch_variables(region.nest.body)
    used = {variable for leaf in region.leaves for variable in leaf.variables("reduction")}
    return used.union(free_variables(region.nest.body).keys() - own, *map(free_variables, bounds))


def join(code: DeviceCode, target: tree.Construct, parts: list[Region]) -> Region:
    """The region that holds the data while its parts run."""
    data = DataPlan(code, target)
    data.keep_only({capture.variable for part in parts for capture in part.captures})
    whole = Region(data.mappings, [*data.captures.values()], Launch(), [], [*data.probes.values()])
    whole.explanation = ["each of its loops is a kernel of its own"] * (len(parts) > 1)
    for number, part in enumerate(parts, 1):
        first, *rest = part.explanation
        whole.explanation += [f"{number}. {first}", *(f"   {line}" for line in rest)]

    def dispatch(writer: ConstructWriter) -> str:
        return "" if writer.only_lists else writer.in_turn(whole, parts)

    whole.dispatcher = dispatch
    return whole
