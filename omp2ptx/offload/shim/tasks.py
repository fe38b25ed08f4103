"""Has a task on the host share its region's mapped variables, as it does on a device.

gcc gives the task a copy of each, unless a `parallel` construct stands between the two.
"""

from __future__ import annotations

from omp2ptx.frontend import tree
from omp2ptx.frontend.traversal import free_variables
from omp2ptx.offload import items, leaves
from omp2ptx.offload.model import Passing, Region
from omp2ptx.offload.shim import nests


def shared_clause(root: tree.Construct, region: Region, node: tree.Construct | None) -> str:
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


def _privates(node: tree.Construct) -> set[tree.Variable | None]:
    counters = nests.nest_of(node).variables if leaves.takes_loop(node) else []
    return items.named_variables(node, *leaves.PRIVATIZING).union(counters)
