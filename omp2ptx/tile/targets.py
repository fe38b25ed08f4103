"""Gives scalar code a nest's data, by planning it as a `target` region."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from omp2ptx.frontend import operators, tree
from omp2ptx.offload import items, regions
from omp2ptx.offload.model import Capture, Passing, Region
from omp2ptx.tile.nest import Home
from omp2ptx.tile.subject import Subject


def target_for(
    subject: Subject, body: tree.Stmt, leaves: Sequence[str] = (), more: Sequence[tree.Clause] = ()
) -> tree.Construct:
    """The derived arrays pass as device addresses here, so that nothing else maps them."""
    derived = [array for array in subject.nest.arrays if array.home is Home.DERIVED]
    clauses = [
        clause for clause in subject.construct.clauses if clause.name in ("map", "is_device_ptr")
    ]
    clauses += [
        items.clause_of("is_device_ptr", [array.variable for array in derived if array.is_pointee]),
        items.clause_of(
            "has_device_addr", [array.variable for array in derived if not array.is_pointee]
        ),
        items.clause_of("private", subject.own_variables),
    ]
    for clause in (clause for clause in subject.construct.clauses if clause.name == "reduction"):
        implied = tree.Clause(
            "map", frozenset({"tofrom", "implied"}), items=clause.items, at=clause.at
        )
        clauses.append(clause if leaves else implied)
    listed = [clause for clause in clauses if clause.items]
    return replace(
        subject.construct, leaves=("target", *leaves), clauses=[*listed, *more], body=body
    )


def finish_captures(subject: Subject, captures: list[Capture]) -> None:
    """Has each derived array translated as the section that the launch gives it."""
    for capture in captures:
        for array in subject.nest.arrays:
            if array.variable is capture.variable and array.home is Home.DERIVED:
                capture.passing, capture.written = Passing.MAPPED, subject.nest.is_written(array)
                capture.added_item = operators.lvalue(subject.result_for(array, "map"))


def plan(subject: Subject, target: tree.Construct) -> Region:
    code = subject.code
    region = regions.plan(code, regions.expanded(code, target), subject.function, splits=False)
    finish_captures(subject, region.captures)
    return region
