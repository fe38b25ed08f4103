"""Plans a `#pragma tile` nest: analyses it, makes its schedules, and has the host choose one."""

from __future__ import annotations

from dataclasses import dataclass, replace

from omp2ptx.diagnostics import CompileError, Diagnostic, warning
from omp2ptx.frontend import tree
from omp2ptx.frontend.host import HostDirective
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.model import Region
from omp2ptx.tile import counters, options, report, selection, shim
from omp2ptx.tile.polynomials import Index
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
    asked = options.read(code.unit, node.directive, node.construct, subject.nest)
    epilogue = _final_counters(subject)
    chosen = selection.select(subject, asked)
    schedules = chosen.schedules
    if not schedules:
        message = f"only inner loops of this nest are parallel, and {chosen.refusals['rows']}"
        raise CompileError(message, node.at)
    refusals = [f"no {name} schedule, as {why}" for name, why in chosen.refusals.items()]
    warnings = [
        warning("tile-hint", text, clause.at)
        for clause in node.construct.clauses
        if clause.at and (text := _unfollowed(clause.name, asked, chosen))
    ]
    region = replace(
        schedules[-1].region,
        explanation=report.explain(subject, schedules, refusals),
        dispatcher=shim.Dispatcher(subject, schedules, epilogue),
    )
    return Plan(region, warnings, report.listing(subject, schedules))


def _unfollowed(clause: str, asked: options.Options, chosen: selection.Selection) -> str | None:
    """What the schedules do instead of what a tuning clause says, if they differ."""
    wanted: dict[Index | str, list[int]] = {}
    if clause == "precision":
        return "tensor cores are not used, so 'float' products keep their full precision"
    if clause == "sizes":
        wanted = {
            index: [size]
            for index, size in asked.sizes.items()
            if size > 1 or index in chosen.sizes
        }
    elif clause == options.STAGES and asked.stages:
        wanted = {options.STAGES: [asked.stages]}
    elif clause == "autotune":
        wanted = asked.candidates
    changes = []
    for key, sizes in wanted.items():
        name, used = key if isinstance(key, str) else key.name, sorted(chosen.sizes.get(key, ()))
        if missing := [str(size) for size in sizes if size not in used]:
            instead = f"is {' or '.join(map(str, used))}, not {' or '.join(missing)}"
            changes.append(f"'{name}' {instead if used else 'does not apply to its schedule'}")
    if changes:
        return f"'{clause}' is not followed exactly in this nest: {'; '.join(changes)}"
    if clause == "autotune" and not chosen.tunes:
        return "'autotune' has no candidates to choose among in this nest"
    return None


def _final_counters(subject: Subject) -> tree.Stmt | None:
    nest, variables = subject.nest, subject.variables
    for counter in variables.counters:
        if counters.final_values(nest, variables, [counter]) is None:
            raise counters.unknown_final_value(counter, nest)
    return (
        counters.final_values(nest, variables, variables.counters) if variables.counters else None
    )
