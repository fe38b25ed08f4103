"""Cuts an accumulating loop into steps that run one after another, for each block of output.

    for i, j:                       start:   for i, j: carry[i][j] = 0
        acc = 0                     step:    for i, j: acc = carry[i][j]
        for k: acc += ...    ->                        for k in one part: acc += ...
        c[i][j] = f(acc)                               carry[i][j] = acc
                                    finish:  for i, j: c[i][j] = f(carry[i][j])

Each point keeps its order of operations, so the loop may do anything, and `f` is applied once.
"""

from __future__ import annotations

from dataclasses import dataclass

from omp2ptx.dask.calls import Call
from omp2ptx.dask.ownership import Owners
from omp2ptx.dask.windows import Use
from omp2ptx.frontend import tree, types
from omp2ptx.frontend.traversal import (
    changed_variables,
    free_variables,
    has_effects,
    walk,
    written_variables,
)
from omp2ptx.tile.nest import Loop
from omp2ptx.tile.polynomials import Index
from omp2ptx.tile.rewriting import jumps_out, statements_of

_SHORT = 32  # a loop of up to so many iterations, as over a stencil's weights, stays whole


@dataclass(eq=False)
class Chain:
    loop: Loop
    index: Index
    before: list[tree.Stmt]  # beside it, in the body of its parent
    after: list[tree.Stmt]
    replayed: list[tree.Stmt]  # declarations among `before` that any phase can repeat
    carried: list[tree.Variable]


def find(call: Call, uses: list[Use], owners: Owners) -> Chain | None:
    """The longest loop that can be chained, of those along which an input lies."""
    nest = call.function.nest
    candidates = [
        (loop, loop.index)
        for loop in nest.loops
        if loop.index and _is_worthwhile(call, uses, owners, loop.index) and _can_pause(call, loop)
    ]
    candidates.sort(key=lambda candidate: -call.ranges[candidate[1]].length)
    for loop, index in candidates:
        around = loop.ancestry[:-1]
        is_steady = all(o.index in owners.independent and o.index in call.fixed for o in around)
        if is_steady and (chain := _divide(call, loop, index)):
            return chain
    return None


def _is_worthwhile(call: Call, uses: list[Use], owners: Owners, index: Index) -> bool:
    if index in call.function.subject.parallelism.axes or index not in call.fixed:
        return False
    written = {use.variable for use in uses if use.access.writes}
    for use in (use for use in uses if use.variable in written):
        if not use.element or any(index in each.indices for each in use.subscripts):
            return False  # each step might need another part of the output
    if not owners.split:
        return True
    subscripts = (each for use in uses for each in use.subscripts)
    return call.ranges[index].length > _SHORT and any(
        index in each.indices and owners.split.keys().isdisjoint(each.indices)
        for each in subscripts
    )


def _can_pause(call: Call, loop: Loop) -> bool:
    subject, form = call.function.subject, loop.form
    assert form
    assert loop.index
    return (
        loop.counts_itself
        and call.number(form.step) == 1
        and len(subject.nest.loops_of(loop.index)) == 1
        and not (loop.left_early or subject.nest.has_gotos)
        and not subject.parallelism.liveness.is_used_after(loop.source, form.variable)
    )


def _divide(call: Call, loop: Loop, index: Index) -> Chain | None:
    passed_on = call.function.subject.parallelism.liveness.carried(loop.source)
    if not loop.parent:
        return None if passed_on else Chain(loop, index, [], [], [], [])
    for outer in loop.ancestry[1:-1]:
        assert outer.parent
        *before, last = statements_of(outer.parent.source.body)
        if last is not outer.source or _replayable(call, before) != before:
            return None
    statements = statements_of(loop.parent.source.body)
    if loop.source not in statements:
        return None
    place = statements.index(loop.source)
    before, after = statements[:place], statements[place + 1 :]
    if jumps_out(tree.Block(before), tree.Continue):
        return None

    replayed = _replayable(call, before)
    rest = tree.Block([statement for statement in before if statement not in replayed])
    set_before = changed_variables(rest) | {
        statement.variable
        for statement in rest.items
        if isinstance(statement, tree.Declare) and statement.initializer
    }
    needed = free_variables(tree.Block([loop.source, *after]))
    carried = [variable for variable in needed if variable in set_before or variable in passed_on]
    if not all(map(_can_carry, carried)):
        return None
    return Chain(loop, index, before, after, replayed, carried)


def _can_carry(variable: tree.Variable) -> bool:
    return isinstance(variable.type, types.Arithmetic)


def _replayable(call: Call, statements: list[tree.Stmt]) -> list[tree.Stmt]:
    """The declarations whose values are the same whenever they are reached for one point."""
    nest = call.function.nest
    counters = {loop.form.variable for loop in nest.loops if loop.form}
    changing = changed_variables(nest.body) - counters
    unsteady = {access.node for access in nest.shared_accesses if nest.is_written(access.array)}
    changing |= written_variables(tree.Block(statements)).keys()
    found: list[tree.Stmt] = []
    for statement in statements:
        if not isinstance(statement, tree.Declare):
            continue
        if statement.initializer and (
            statement.variable in changing | counters
            or has_effects(statement)
            or not changing.isdisjoint(free_variables(statement))
            or not unsteady.isdisjoint(walk(statement))
        ):
            changing.add(statement.variable)
        else:
            found.append(statement)
    return found
