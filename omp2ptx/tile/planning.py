"""Plans a `#pragma tile` nest: analyses it, makes its schedules, and has the host choose one."""

from __future__ import annotations

from dataclasses import dataclass, replace

from omp2ptx.diagnostics import Diagnostic, warning
from omp2ptx.frontend import tree
from omp2ptx.frontend.host import HostDirective
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.model import Region
from omp2ptx.tile import counters, options, pointwise, report, shim
from omp2ptx.tile.subject import Subject, analyze


@dataclass
class Plan:
    region: Region
    warnings: list[Diagnostic]
    text: str


def plan(code: DeviceCode, node: HostDirective) -> Plan:
    assert node.construct
    assert node.directive
    subject = analyze(code, node.construct, node.function)
    options.read(code.unit, node.directive, node.construct, subject.nest)
    epilogue = _final_counters(subject)
    schedules = [pointwise.parallel(subject)] if subject.parallelism.axes else []
    if subject.parallelism.checks or not schedules:
        schedules.append(pointwise.in_source_order(subject))
    warnings = [
        warning("tile-hint", f"'{clause.name}' has no effect on this nest", clause.at)
        for clause in node.construct.clauses
        if clause.name in ("sizes", "stages", "autotune", "precision") and clause.at
    ]
    region = replace(
        schedules[-1].region,
        explanation=report.explain(subject, schedules, []),
        dispatcher=shim.Dispatcher(subject, schedules, epilogue),
    )
    return Plan(region, warnings, report.listing(subject, schedules))


def _final_counters(subject: Subject) -> tree.Stmt | None:
    nest, variables = subject.nest, subject.variables
    for counter in variables.counters:
        if counters.final_values(nest, variables, [counter]) is None:
            raise counters.unknown_final_value(counter, nest)
    return (
        counters.final_values(nest, variables, variables.counters) if variables.counters else None
    )
