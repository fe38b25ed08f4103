"""Finds the regions that are one nest of loops, and compute the same with no directive in them.

target teams distribute                      for (i ...)
    for (i ...)                   is             for (j ...)
        parallel for private(t)                      t = a[j][i], b[i][j] = t;
            for (j ...) ...              with `t` private, and `i` known to be independent
"""

from __future__ import annotations

from dataclasses import dataclass

from omp2ptx.frontend import tree
from omp2ptx.frontend.traversal import (
    children,
    constructs_in,
    free_variables,
    map_children,
    only_statement,
    walk,
)
from omp2ptx.offload import flat, leaves, worksharing
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.effects import TELLING, Effect, scratch_variables
from omp2ptx.offload.footprints import OUTSIDE, Footprints
from omp2ptx.offload.model import Passing, Region

_LEAVES = ("teams", "distribute", "parallel", "for", "simd")
# Clauses that mean nothing to code that cannot tell who runs it.
_IDLE = ("collapse", "order", "bind", "shared", "default", "nowait", "simdlen", "aligned")
_SCHEDULES = ("schedule", "dist_schedule")


@dataclass
class PlainNest:
    loop: tree.Loop
    independent: int  # of the outer loops, by the program's word
    private: list[tree.Variable]
    innermost: tree.Loop | None  # in a flat region, the loop along which neighbouring threads lie
    is_batched: bool  # each of those threads takes several points of a stencil


def find(code: DeviceCode, target: tree.Construct, region: Region) -> PlainNest | str | None:
    """The nest; or why the region is not plain; or None unless it is a parallel loop that stores
    to an array within two loops, since no other is of any use."""
    chain = [target]
    while inner := leaves.inner_leaf(chain[-1], *_LEAVES):
        chain.append(inner)
    last, names = chain[-1], [leaf.leaves[0] for leaf in chain]
    is_shared = names[-1] == "distribute" or names[-2:] == ["parallel", "for"]
    if not (last.body and (is_shared or leaves.is_from_loop(last))):
        return None
    loop = only_statement(_without_directives(last.body))
    if not (isinstance(loop, tree.Loop) and stores_within(loop, 2)):
        return None
    binding = [clause for clause in target.clauses if clause.name in ("thread_limit", "private")]
    binding += [
        clause for leaf in chain[1:] for clause in leaf.clauses if not _is_outer_idle(clause)
    ]
    if binding:
        return f"it has the clause '{binding[0].name}'"
    inside = list(constructs_in(last.body))
    if needed := next((node for node in inside if not _is_idle(node, last.body)), None):
        return f"its inner '{needed.leaves[0]}' cannot be left out"
    is_seen = OUTSIDE in Footprints(code.unit, loop).of(loop).writes
    if is_seen or code.analysis.of(loop).effects & (TELLING | Effect.ATOMIC):
        return "its code can tell how it is run"

    nest = worksharing.nest_of(last)
    values = {c.variable for c in region.captures if c.passing is Passing.VALUE}
    own = {v for node in (*chain[1:], *inside) for v in node.variables("private")}
    own |= values & {*scratch_variables(nest.body), *nest.variables}
    private = [variable for variable in free_variables(loop) if variable in own]
    found = flat.recognize(target, code.analysis)
    if isinstance(found, str):
        return PlainNest(loop, len(nest.loops), private, None, False)
    return PlainNest(loop, len(nest.loops), private, nest.loops[-1].source, found.is_stencil)


def _without_directives(statement: tree.Stmt) -> tree.Stmt:
    def visit(node: tree.Node) -> tree.Node:
        if isinstance(node, tree.Construct):
            return visit(node.body or tree.Block([]))
        return map_children(node, visit)

    return map_children(tree.Block([statement]), visit)


def stores_within(node: tree.Node, depth: int) -> bool:
    if depth > 0:
        inner = (each for each in walk(node) if isinstance(each, tree.Loop) and each.test_first)
        return any(stores_within(each.body, depth - 1) for each in inner)
    targets = (n.target for n in walk(node) if isinstance(n, tree.Assign | tree.Update))
    return any(isinstance(part, tree.Deref) for target in targets for part in walk(target))


def _is_outer_idle(clause: tree.Clause) -> bool:
    """The nest's own analysis refuses one that changes what is `firstprivate`."""
    names = (*_IDLE, *_SCHEDULES, "private", "firstprivate")
    return clause.name in names or "implied" in clause.modifiers


def _is_idle(node: tree.Construct, whole: tree.Stmt) -> bool:
    """Whether one thread may run an inner construct as if it were not there."""
    if node.leaves[0] not in _LEAVES:
        return False
    if node.leaves == ("parallel",) and not leaves.inner_leaf(node, "for"):
        return False
    for clause in node.clauses:
        if clause.name == "reduction":
            is_usual = all(r.operator in ("+", "*", "min", "max") for r in clause.reducers)
            if not is_usual or "inscan" in clause.modifiers:
                return False
        elif not (clause.name in (*_IDLE, *_SCHEDULES, "private") or "implied" in clause.modifiers):
            return False
    # What it does to a private copy must not reach code that means the original.
    own = set(node.variables("private"))

    def is_named(inner: tree.Node) -> bool:
        if isinstance(inner, tree.Clause) and inner.name == "private":
            return False
        has_copies = isinstance(inner, tree.Construct) and own <= set(inner.variables("private"))
        if has_copies and (inner is node or node not in walk(inner)):
            return False
        is_own = isinstance(inner, tree.Name) and inner.variable in own
        return is_own or any(map(is_named, children(inner)))

    return not (own and is_named(whole))
