"""Plans a `#pragma tile` nest: analyses it, makes its schedules, and has the host choose one."""

from __future__ import annotations

from dataclasses import dataclass, replace

from omp2ptx.diagnostics import CompileError, Diagnostic, warning
from omp2ptx.frontend.host import HostDirective
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.model import Region
from omp2ptx.tile import options, report, selection, shim
from omp2ptx.tile.options import STAGES, Options, name_of
from omp2ptx.tile.selection import Selection
from omp2ptx.tile.subject import analyze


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
    chosen = selection.select(subject, asked)
    if not chosen.schedules:
        message = f"only inner loops of this nest are parallel, and {chosen.refusals['rows']}"
        raise CompileError(message, node.at)
    warnings = [
        warning("tile-hint", text, clause.at)
        for clause in node.construct.clauses
        if clause.at and (text := _unfollowed(clause.name, asked, chosen))
    ]
    region = replace(
        chosen.schedules[-1].region,
        explanation=report.explain(subject, chosen.schedules, chosen.refusals),
        idleness=None,
        dispatcher=shim.Dispatcher(subject, chosen.schedules),
    )
    return Plan(region, warnings, report.listing(subject, chosen.schedules))


def _unfollowed(clause: str, asked: Options, chosen: Selection) -> str | None:
    """What the schedules do instead of what a tuning clause says, if they differ."""
    if clause == "precision" and not any(schedule.product for schedule in chosen.schedules):
        return "tensor cores are not used, so 'float' products keep their full precision"
    is_pinned = {*map(len, asked.candidates.values())} == {1}
    if clause == "autotune" and not (is_pinned or any(each.labels for each in chosen.schedules)):
        return "'autotune' has no candidates to choose among in this nest"
    wanted = asked.candidates if clause == "autotune" else {}
    for key, size in asked.fixed.items():
        is_untiled = size == 1 and key not in chosen.sizes
        if clause == (STAGES if key == STAGES else "sizes") and not is_untiled:
            wanted[key] = [size]
    changes = []
    for key, sizes in wanted.items():
        used = sorted(chosen.sizes.get(key, ()))
        if missing := [str(size) for size in sizes if size not in used]:
            instead = f"is {' or '.join(map(str, used))}, not {' or '.join(missing)}"
            changes.append(f"'{name_of(key)}' {instead if used else 'has no size in its schedule'}")
    return f"'{clause}' is not followed exactly here: {'; '.join(changes)}" if changes else None
