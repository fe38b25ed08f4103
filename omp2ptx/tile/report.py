"""What `--explain` and `--emit=tile` say of a nest."""

from __future__ import annotations

from omp2ptx.frontend import printer
from omp2ptx.tile.nest import Access, Home, Loop
from omp2ptx.tile.polynomials import Role
from omp2ptx.tile.subject import Schedule, Subject

_HOMES = {
    Home.DERIVED: "its section is derived at the launch",
    Home.MAPPED: "mapped as the program says",
    Home.DEVICE: "a device pointer",
}


def explain(subject: Subject, schedules: list[Schedule], refusals: dict[str, str]) -> list[str]:
    nest = subject.nest
    lines = []
    for loop in nest.loops:
        line = f" (line {loop.source.at.line})" if loop.source.at else ""
        name = repr(loop.name) if loop.form else "with no counter"
        lines.append(f"loop {name}{line}: {_role(subject, loop)}")
    for array in nest.arrays:
        own = [access for access in nest.accesses if access.array is array]
        uses = ["read"] * any(a.reads for a in own) + ["written"] * any(a.writes for a in own)
        lines.append(f"'{array.name}' is {' and '.join(uses)}; {_HOMES[array.home]}")
    lines.append("the launch takes the first of these that suits its arguments:")
    lines += schedule_lines(schedules)
    return lines + [f"no {name} schedule, as {why}" for name, why in refusals.items()]


def schedule_lines(schedules: list[Schedule]) -> list[str]:
    lines = []
    for schedule in schedules:
        first, *rest = schedule.explanation
        lines += [f"  {schedule.name}: {first}", *(f"    {line}" for line in rest)]
    return lines


def _role(subject: Subject, loop: Loop) -> str:
    found = subject.parallelism
    if loop.index in found.axes:
        return "parallel"
    if any(outer in found.splits for outer in loop.ancestry[:-1]):
        return "in order in each thread"
    if loop in found.splits:
        targets = [
            f"'{printer.spell(each.target)}' ({each.operator})" for each in found.splits[loop]
        ]
        return f"accumulates into {', '.join(targets)}" if targets else "parallel within a block"
    return f"in order, as {found.obstacles[loop].reason}" if loop in found.obstacles else "in order"


def listing(subject: Subject, schedules: list[Schedule]) -> str:
    lines = [f"nest in '{subject.function}' at {subject.construct.at}"]

    def add(loop: Loop, depth: int) -> None:
        bounds = f" from {loop.first} to {loop.last}" if loop.first is not None else ""
        lines.append(f"{'  ' * depth}loop {loop.name}{bounds}: {_role(subject, loop)}")
        inner = [
            (each.positions.start, 0, each) for each in subject.nest.loops if each.parent is loop
        ]
        own = [
            (each.position, 1, each) for each in subject.nest.shared_accesses if each.loop is loop
        ]
        parts: list[tuple[int, int, Loop | Access]] = [*inner, *own]
        for _, _, each in sorted(parts, key=lambda entry: entry[:2]):
            if isinstance(each, Loop):
                add(each, depth + 1)
            else:
                lines.extend(f"{'  ' * (depth + 1)}{text}" for text in _access(each))

    add(subject.nest.loops[0], 1)
    for schedule in schedules:
        facts = [
            name.lower()
            for name, fact in type(schedule.facts).__members__.items()
            if fact in schedule.facts
        ]
        needs = f" if {', '.join(facts)}" if facts else ""
        lines.append(f"schedule {schedule.name}{needs}: {schedule.explanation[0]}")
        lines += [f"  {line}" for line in schedule.text.splitlines()]
    return "\n".join(lines) + "\n\n"


def _access(access: Access) -> list[str]:
    verb = "update" if access.reads and access.writes else "write" if access.writes else "read"
    head = f"{verb} {access.text}: {access.size} bytes"
    if access.array is None or access.offsets is None:
        return [f"{head} anywhere{f' in {access.array.name}' if access.array else ''}"]
    given = {row for case in (access.loop and access.loop.domain) or () for row in case}
    lines = []
    for piece in access.offsets:
        guards = [
            "the data says so" if any(i.role is Role.DATA for i in row.indices) else f"{row} >= 0"
            for row in piece.constraints
            if row not in given
        ]
        where = f" if {' and '.join(guards)}" if guards else ""
        lines.append(f"{head} at {access.array.name} + {piece.value}{where}")
    return lines
