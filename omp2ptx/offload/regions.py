"""Plans a `target` region: its data, its kernels and its launch."""

from __future__ import annotations

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import tree
from omp2ptx.frontend.traversal import constructs_in
from omp2ptx.offload import flat, flat_plan, leaves, section_bounds, structure, team_plan
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.model import Region
from omp2ptx.offload.planner import Planner


def expanded(code: DeviceCode, construct: tree.Construct) -> tree.Construct:
    """The region checked, and as single constructs."""
    structure.check(construct)
    target = leaves.expand(section_bounds.read_by_host(construct), code.analysis)
    assert isinstance(target, tree.Construct)
    for node in constructs_in(target, "teams"):
        if node is not leaves.inner_leaf(target, "teams"):
            message = "'teams' must be the only statement of its 'target' construct"
            raise CompileError(message, node.at)
    return target


def plan(code: DeviceCode, target: tree.Construct, function: str, splits: bool = True) -> Region:
    """Of an expanded region. `splits` allows a flat kernel's threads to share its inner loops."""
    planner = Planner(code, target, function)
    found = flat.recognize(target, code.analysis)
    if isinstance(found, str):
        team_plan.plan(planner, why_not_flat=found)
    elif found.parallel and not planner.shape.fit_block(found.parallel):
        team_plan.plan(planner, why_not_flat="only the device can compute its number of threads")
    elif section_bounds.beyond_host(target, found.reductions):
        team_plan.plan(planner, why_not_flat="only the device can compute a reduction's length")
    else:
        flat_plan.plan(planner, found, splits)
    return planner.region
