"""Finds regions whose rows can each go to a group of threads that run in lockstep.

A row is an iteration of `distribute`: sequential code around loops that the group shares out. Each
thread keeps its own copy of the row's variables, so no thread needs waking or telling what to do.
"""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass, replace

from omp2ptx.frontend import tree
from omp2ptx.frontend.traversal import (
    changed_variables,
    children,
    constructs_in,
    escaping_variables,
    free_variables,
    has_effects,
    map_children,
    walk,
)
from omp2ptx.offload import loops, reductions, team_kernel, worksharing
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.effects import TELLING
from omp2ptx.offload.footprints import Footprint, Footprints, declared_in
from omp2ptx.offload.leaves import inner_leaf

_COPIED_BYTES = 64  # the largest variable of which each thread has a copy
_PLAIN_CONSTRUCTS = ("atomic", "simd", "assume", "nothing")
_SIZING = ("num_threads", "if")


@dataclass(eq=False)
class SharedLoop(tree.Stmt):
    """A loop whose iterations the row's threads share. `construct` has its clauses and loops."""

    construct: tree.Construct

    @property
    def nest(self) -> loops.Nest:
        return worksharing.nest_of(self.construct)

    @property
    def own_variables(self) -> list[tree.Variable]:
        listed = self.construct.variables("private", "firstprivate")
        return [*listed, *declared_in(self.construct)]


@dataclass
class RowRegion:
    privatizing: tree.Construct  # has the clauses that apply to each group
    nest: loops.Nest  # of the rows; its body holds the shared loops
    reductions: list[reductions.Reduction]
    footprints: Footprints
    copied: set[tree.Variable]  # each thread has its own, with the same value in all
    team_variables: list[tree.Variable]  # one for the group, in shared memory

    @property
    def shared_loops(self) -> list[SharedLoop]:
        return [node for node in walk(self.nest.body) if isinstance(node, SharedLoop)]

    @property
    def is_straight(self) -> bool:
        """Whether all rows meet the same shared loops, so that one warp can hold several."""
        steps = sequence(self.nest.body)
        return all(isinstance(step, SharedLoop) or not involves_all(step) for step in steps)

    def footprint(self, node: tree.Node | None) -> Footprint:
        """What the node does to all but the variables that each thread has for itself."""
        found = Footprint()
        for part in _parts(node) if node else ():
            inner = self.footprints.of(part).without(self.copied)
            inner = inner.without(part.own_variables) if isinstance(part, SharedLoop) else inner
            found.add(inner.reads, writes=False)
            found.add(inner.writes, reads=False)
        return found


def _parts(node: tree.Node) -> Iterator[tree.Node]:
    """The shared loops, and the largest pieces around them."""
    if isinstance(node, SharedLoop) or not any(isinstance(n, SharedLoop) for n in walk(node)):
        yield node
    else:
        for child in children(node):
            yield from _parts(child)


def sequence(statement: tree.Stmt) -> list[tree.Stmt]:
    """The statement without the braces of its blocks."""
    if not isinstance(statement, tree.Block):
        return [statement]
    return [step for item in statement.items for step in sequence(item)]


def involves_all(node: tree.Node, can_break: bool = False, can_continue: bool = False) -> bool:
    """Whether it holds a shared loop or jumps out of itself, so that every thread must follow."""
    if isinstance(node, SharedLoop | tree.Break | tree.Continue):
        return not {tree.Break: can_break, tree.Continue: can_continue}.get(type(node), False)
    can_break |= isinstance(node, tree.Loop | tree.Switch)
    can_continue |= isinstance(node, tree.Loop)
    return any(involves_all(child, can_break, can_continue) for child in children(node))


def recognize(
    code: DeviceCode, target: tree.Construct, values: Set[tree.Variable]
) -> RowRegion | str:
    """A region of one team, or of `teams distribute`, as rows; or why its threads cannot run in
    lockstep. `values` are the variables that reach the kernel by value."""
    assert target.body
    chain = [target]
    nest = loops.Nest([], target.body, [])
    if teams := inner_leaf(target, "teams"):
        distribute = inner_leaf(teams, "distribute")
        if not distribute or inner_leaf(distribute, "parallel"):
            return "its teams do more than share out a loop of rows"
        chain += [teams, distribute]
        nest = worksharing.nest_of(distribute)
    for leaf in chain[1:]:
        if reason := _keeps_state(leaf, nest.body):
            return reason
    if len(chain) > 1 and reductions.listed(chain[-1]):
        return "its 'distribute' has a reduction of its own"

    problems: list[str] = []

    def share(node: tree.Node) -> tree.Node:
        if not (isinstance(node, tree.Construct) and node.leaves == ("parallel",)):
            return map_children(node, share)
        found = _shared_loops(node)
        problems.extend([found] if isinstance(found, str) else [])
        return node if isinstance(found, str) else found

    body = map_children(tree.Block([nest.body]), share)
    if problems:
        return problems[0]
    listed = reductions.listed(teams) if teams else []
    return arrange(code, chain, replace(nest, body=body), listed, values)


def _keeps_state(construct: tree.Construct, body: tree.Stmt) -> str | None:
    if reason := worksharing.needs_order(construct):
        return reason
    if any(clause.name in ("lastprivate", "linear", "ordered") for clause in construct.clauses):
        return "it has a 'lastprivate', 'linear' or 'ordered' clause"
    if changed_variables(body).intersection(construct.variables("firstprivate")):
        return "a 'firstprivate' variable carries values between its iterations"
    return None


def _shared_loops(parallel: tree.Construct) -> tree.Stmt | str:
    assert parallel.body
    steps = sequence(parallel.body)
    fors = [s for s in steps if isinstance(s, tree.Construct) and s.leaves == ("for",)]
    listing = ("private", "firstprivate", "reduction")
    if len(fors) != len(steps) or (len(fors) != 1 and parallel.variables(*listing)):
        return "a parallel region does more than share out loops"
    if any(has_effects(clause) for clause in parallel.clauses if clause.name in _SIZING):
        return "a clause of a parallel region has side effects"
    shared: list[tree.Stmt] = []
    for node in fors:
        assert node.body
        if parallel.variables(*listing) and reductions.listed(node):
            reduced = (reduction.variable for reduction in reductions.listed(node))
            if set(parallel.variables(*listing)).intersection(reduced):
                return "a loop reduces a variable of its parallel region"
        merged = replace(node, clauses=[*parallel.clauses, *node.clauses])
        if reason := _keeps_state(merged, node.body):
            return reason
        shared.append(SharedLoop(merged, at=node.at))
    return tree.Block(shared)


def arrange(
    code: DeviceCode,
    chain: list[tree.Construct],
    nest: loops.Nest,
    listed: list[reductions.Reduction],
    values: Set[tree.Variable],
) -> RowRegion | str:
    """Decides where each variable lives, for rows whose shared loops have been marked."""
    shared = [node for node in walk(nest.body) if isinstance(node, SharedLoop)]
    if not shared:
        return "it has no parallel loop"
    sequential = _replacing_loops(nest.body, with_bodies=False)
    if reason := _obstacle(code, nest.body, sequential):
        return reason
    inner = [reduction for loop in shared for reduction in reductions.listed(loop.construct)]
    footprints = Footprints(code.unit, tree.Block([*chain[:1], nest.body]))
    if not all(_is_simple(reduction, footprints) for reduction in [*listed, *inner]):
        return "it reduces a large array, or with code that uses other variables"

    placeable = [*declared_in(sequential), *(v for c in chain for v in c.variables("private"))]
    given = [*values, *nest.variables, *(v for c in chain[1:] for v in c.variables("firstprivate"))]
    given += [reduction.variable for reduction in listed]
    reached = escaping_variables(nest.body)
    for loop in shared:
        reduced = [r.variable for r in reductions.listed(loop.construct) if r.is_whole]
        written = footprints.of(loop).without([*loop.own_variables, *reduced]).writes
        reached |= {place.variable for place in written if place.variable and not place.is_pointee}
    if not all(reduction.fills_variable for reduction in listed):  # threads hand on whole ones
        return "its teams reduce a section"
    if culprit := next((v for v in given if v in reached and v not in placeable), None):
        return f"its threads share '{culprit.name}', which is not declared in it"
    if any(variable.type.size is None for variable in [*placeable, *given]):
        return "it has a variable-length array"
    in_memory = [
        v for v in dict.fromkeys(placeable) if v in reached or (v.type.size or 0) > _COPIED_BYTES
    ]
    if len(team_kernel.in_shared_memory(in_memory)) < len(in_memory):
        return "its variables do not fit in shared memory"
    if set(in_memory).intersection(nest.variables):
        return "it takes the address of a loop's variable"
    privatizing = replace(chain[-1], clauses=[c for leaf in chain[1:] for c in leaf.clauses])
    copied = {*placeable, *given}.difference(in_memory)
    return RowRegion(privatizing, nest, listed, footprints, copied, in_memory)


def _is_simple(reduction: reductions.Reduction, footprints: Footprints) -> bool:
    """Whether its code may run in any thread, and more often than the result needs."""
    reducer = reduction.reducer
    is_closed = reducer.original not in free_variables(reducer.initialize)
    return reduction.is_small and is_closed and not footprints.of(reducer).places


def _replacing_loops(body: tree.Stmt, with_bodies: bool) -> tree.Stmt:
    def visit(node: tree.Node) -> tree.Node:
        if not isinstance(node, SharedLoop):
            return map_children(node, visit)
        return tree.Block([node.construct.body] if with_bodies and node.construct.body else [])

    return map_children(tree.Block([body]), visit)


def _obstacle(code: DeviceCode, body: tree.Stmt, sequential: tree.Stmt) -> str | None:
    plain = _replacing_loops(body, with_bodies=True)
    others = any(node.leaves[0] not in _PLAIN_CONSTRUCTS for node in constructs_in(plain))
    if others or code.analysis.of(plain).effects & TELLING:
        return "its code uses the team, or can tell how it is run"
    for node in walk(sequential):
        if isinstance(node, tree.Goto) or (
            isinstance(node, tree.Primitive) and node.name == "alloca"
        ):
            return "its sequential code has a 'goto' or an 'alloca'"
    if not _is_followable(body):
        return "a parallel loop or a jump lies in a 'switch', an expression or a construct"
    return None


def _is_followable(node: tree.Node) -> bool:
    if isinstance(node, SharedLoop) or not involves_all(node):
        return True
    followed = tree.Block | tree.If | tree.Loop | tree.Break | tree.Continue
    return isinstance(node, followed) and all(map(_is_followable, children(node)))
