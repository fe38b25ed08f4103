"""The two schedules that fit any nest: a thread for each point of the axes, and source order."""

from __future__ import annotations

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.operators import Operand, binary, convert
from omp2ptx.offload import loops
from omp2ptx.tile import projection, targets
from omp2ptx.tile.parallelism import Fact
from omp2ptx.tile.polynomials import Index
from omp2ptx.tile.subject import Schedule, Subject


def closeness(subject: Subject, index: Index) -> float:
    """How well accesses coalesce if neighbouring threads lie along it. Writes count double."""
    score = 0.0
    for access in subject.nest.shared_accesses:
        for piece in (access.offsets or ())[:1]:
            if stride := piece.value.factor(index).constant:
                score += (1 + access.writes) * access.size / max(abs(stride), access.size)
    bounds = index.bounds
    return score * min(1, (bounds[1] - bounds[0] + 1) / 8) if bounds else score


def by_locality(subject: Subject) -> list[Index]:
    """The axes, ending with the one along which neighbouring threads should lie."""
    axes = subject.parallelism.axes
    best = max(reversed(axes), key=lambda axis: closeness(subject, axis))
    return [*(axis for axis in axes if axis is not best), best]


def parallel(subject: Subject) -> Schedule:
    axes = by_locality(subject)
    counters: list[tuple[tree.Variable, tree.Expr]] = []
    values: dict[Index, Operand] = {}
    for axis in axes:
        loop = subject.nest.loops_of(axis)[0]
        assert loop.form
        counter = tree.Variable("point", loop.form.counter_type)
        known = loop.domain is not None
        counters.append(
            (
                counter,
                convert(subject.count_of(axis) if known else loop.form.trip_count(), counter.type),
            )
        )
        first = (
            loop.first.expression()
            if loop.first is not None and loop.is_rectangular
            else subject.first_of(axis)
        )
        values[axis] = binary("+", first, convert(counter, types.LONG)) if known else counter
    body = projection.project(subject, subject.nest.body, values)
    for counter, count in reversed(counters):
        body = loops.counted(counter, 0, count, [body])
    collapse = tree.Clause("collapse", values=[operators.lvalue(len(axes))])
    target = targets.target_for(
        subject, body, ("teams", "distribute", "parallel", "for"), [collapse]
    )
    names = ", ".join(f"'{axis.name}'" for axis in axes)
    explanation = [f"a thread for each point of {names}, neighbours along '{axes[-1].name}'"]
    return Schedule(
        "pointwise", targets.plan(subject, target), Fact.PARALLEL, explanation=explanation
    )


def in_source_order(subject: Subject) -> Schedule:
    region = targets.plan(subject, targets.target_for(subject, subject.nest.body))
    return Schedule("source order", region, Fact(0), explanation=["one thread, with a warning"])
