"""Has tasks on the host work as they do on a device, where no `parallel` stands around them."""

from __future__ import annotations

from omp2ptx.frontend import tree
from omp2ptx.frontend.traversal import constructs_in, free_variables
from omp2ptx.offload import items, leaves
from omp2ptx.offload.model import Passing, Region
from omp2ptx.offload.shim import nests


def shared_clause(root: tree.Construct, region: Region, node: tree.Construct | None) -> str:
    """For the region's mapped variables, of which gcc would give the task copies."""
    if not (node and node.body and {"task", "taskloop"}.intersection(node.leaves)):
        return ""
    around = nests.constructs_around(root, node)
    if any(each.clause("default") for each in (*around, node)):
        return ""
    settled = items.named_variables(node, "shared").union(*map(_privates, (*around, node)))
    used = free_variables(node.body).keys() - settled
    mapped = (c.variable for c in region.captures if c.by_address and c.passing is not Passing.COPY)
    names = [variable.name for variable in mapped if variable in used]
    return f"shared({', '.join(names)}) " * bool(names)


def in_a_team(node: tree.Construct, statement: str) -> str:
    """Gives a task reduction a team of one, if it has none. libgomp would make one that is never
    ended, and then free each later team while its threads still wait at its barrier.

    A `parallel` directive would change what the tasks share, so this calls libgomp itself."""
    has_tasks = "taskloop" in node.leaves or any("task" in c.modifiers for c in node.clauses)
    reduces = node.clause("task_reduction") or (has_tasks and node.clause("reduction"))
    if not reduces or "parallel" in node.leaves or _joins_outer_reduction(node):
        return statement
    start = "if (__omp2ptx_alone) __omp2ptx_start_team(0, 0, 1);"
    end = "if (__omp2ptx_alone) __omp2ptx_end_team();"
    return f"{{ const int __omp2ptx_alone = !__omp2ptx_level(); {start}{statement}{end} }}"


def _joins_outer_reduction(node: tree.Construct) -> bool:
    """Which a new team would hide."""
    inner = list(constructs_in(node))
    own = {v for each in inner for v in items.named_variables(each, "reduction", "task_reduction")}
    return any(items.named_variables(each, "in_reduction") - own for each in inner)


def _privates(node: tree.Construct) -> set[tree.Variable | None]:
    counters = nests.nest_of(node).variables if leaves.takes_loop(node) else []
    return items.named_variables(node, *leaves.PRIVATIZING).union(counters)
