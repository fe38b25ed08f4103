"""Finds the inner loops of a flat region that several threads can share, without being told.

    for (k = a; k < b; k++)      becomes      part = 0;
        y[i] += v[k];                         shared: for (k = a; k < b; k++) part += v[k];
                                              if (a < b) y[i] += part;

A floating-point sum may only be reordered under -ffast-math, or where `simd` lists it. `fmin`
and `fmax` give the same in any order.
"""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass, replace
from itertools import combinations

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.operators import address_of, temporary
from omp2ptx.frontend.traversal import (
    constructs_in,
    escaping_variables,
    free_variables,
    has_effects,
    only_statement,
    same_expression,
    walk,
)
from omp2ptx.offload import items, loops, rows
from omp2ptx.offload.accumulations import Accumulation, accumulation
from omp2ptx.offload.context import store, substituted
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.effects import scratch_variables
from omp2ptx.offload.flat import FlatRegion
from omp2ptx.offload.footprints import ANYWHERE, OUTSIDE, Footprints, Place, declared_in
from omp2ptx.offload.strides import Strides

_SHORT = 16  # a loop of fewer iterations is not worth sharing
_NEAR = 64  # bytes between the accesses of neighbouring threads, for them to count as coalesced
_KNOWN_CLAUSES = ("reduction", "private", "order", "bind", "simdlen", "aligned", "nontemporal")


class _UnsuitedError(Exception):
    """Says why a region's inner loops stay with one thread."""


@dataclass
class Split:
    region: rows.RowRegion
    coalesces: bool  # neighbouring threads reach neighbouring memory only if they share a row


def recognize(
    code: DeviceCode, flat: FlatRegion, values: Set[tree.Variable], is_unaliased: bool
) -> Split | str | None:
    """The region as rows; or why not; or None if it has no inner loop to speak of. `values` are
    the variables of which each thread has a copy from the start."""
    steps = rows.sequence(flat.nest.body)
    if not any(map(_has_long_loop, steps)):
        return None
    clauses = {clause.name for leaf in flat.leaves[1:] for clause in leaf.clauses}
    if flat.dimensions > 2 or clauses & {"lastprivate", "num_teams", "num_threads", "if"}:
        return "its clauses fix how the outer loops run"
    splitter = _Splitter(code, flat, values, is_unaliased)
    try:
        body = tree.Block([splitter.share(s) if _has_long_loop(s) else s for s in steps])
    except _UnsuitedError as why:
        return str(why)
    found = rows.arrange(code, flat.leaves, replace(flat.nest, body=body), flat.reductions, values)
    if isinstance(found, str):
        return found
    if found.team_variables or not found.is_straight:
        return "an iteration keeps an array or an address of its own, or may end early"
    return Split(found, splitter.coalesces)


def _has_long_loop(statement: tree.Stmt) -> bool:
    return any(
        isinstance(node, tree.Loop) and loops.may_run(node, _SHORT) for node in walk(statement)
    )


class _Splitter:
    def __init__(
        self, code: DeviceCode, flat: FlatRegion, values: Set[tree.Variable], is_unaliased: bool
    ) -> None:
        self.code, self.flat, self.is_unaliased = code, flat, is_unaliased
        self.footprints = Footprints.within(code.unit, flat.nest)
        private = (variable for leaf in flat.leaves for variable in leaf.variables("private"))
        reduced = (reduction.variable for reduction in flat.reductions if reduction.is_whole)
        self.temporaries = {*values, *private, *declared_in(flat.nest.body)}
        self.locals = set(map(Place, {*self.temporaries, *reduced}))
        self.coalesces = False

    def share(self, statement: tree.Stmt) -> tree.Stmt:
        directive, loop = _unwrapped(statement)
        counter, body = loop.variable, loop.source.body
        strides = Strides(counter, body, self.footprints)
        self._check_layout(loop, strides)
        private = [*directive.variables("private"), *self._scratch(statement, body)]
        own = [*private, *directive.variables("reduction"), *declared_in(body)]
        targets = [t for t in _targets(body) if not self._lies_in(t, set(map(Place, own)))]
        self._check_apart(loop, targets, own)

        before: list[tree.Stmt] = []
        after: list[tree.Stmt] = []
        clauses = [clause for clause in directive.clauses if clause.name == "reduction"]
        for target in targets:
            stride = strides.of_address(target)
            if stride is None or 0 < abs(stride) < (target.type.size or 0) or _is_bitfield(target):
                raise _UnsuitedError(f"the iterations of '{counter.name}' may depend on each other")
            if stride == 0:
                found = self._accumulation(target, counter, body)
                part = operators.lvalue(temporary(before, "part", found.neutral, target.type))
                body = substituted(body, target, part)
                clauses.append(_reduction(part, found))
                result = store(target, found.combined(target, part))
                is_certain = self._lies_in(target, self.locals) and _is_named(target)
                after.append(result if is_certain else tree.If(loop.trip_count(), result))
        if not loop.declares_variable:
            private.append(counter)
            final = temporary(before, "final", loop.value_at(loop.trip_count()))
            after += [store(counter, final)] * (counter not in directive.variables("private"))
        clauses.append(items.clause_of("private", private))
        shared = tree.Construct(("for",), clauses, replace(loop.source, body=body), at=statement.at)
        return tree.Block([*before, rows.SharedLoop(shared), *after])

    def _lies_in(self, lvalue: tree.Expr, places: set[Place]) -> bool:
        return self.footprints.places(lvalue) <= places

    def _check_layout(self, loop: loops.CanonicalLoop, strides: Strides) -> None:
        across = Strides(self.flat.nest.loops[-1].variable, self.flat.nest.body, self.footprints)
        across.definitions[loop.variable] = loop.lower
        step = constants.integer(loop.step, "a step")
        for node in walk(loop.source.body):
            if not isinstance(node, tree.Deref) or isinstance(node.type, types.Array):
                continue
            stride = strides.of_address(node)
            if stride == 0 or strides.is_gathered(node) or self._lies_in(node, self.locals):
                continue
            if stride is None or abs(stride * step) > max(_NEAR, node.type.size or 0):
                raise _UnsuitedError(f"'{loop.variable.name}' does not run along memory")
            distance = across.of_address(node)
            self.coalesces |= distance is None or abs(distance) > abs(stride * step)

    def _scratch(self, loop: tree.Stmt, body: tree.Stmt) -> list[tree.Variable]:
        """Declared outside the loop, but set before each use, in it and after it."""
        rest = substituted(self.flat.nest.body, loop, tree.Label(tree.Target("forgets all")))
        named = {node.variable for node in walk(rest) if isinstance(node, tree.Name)}
        unread = self.temporaries - (named - scratch_variables(rest))
        fresh = scratch_variables(body) & unread
        return [variable for variable in free_variables(body) if variable in fresh]

    def _check_apart(
        self, loop: loops.CanonicalLoop, targets: list[tree.Expr], own: list[tree.Variable]
    ) -> None:
        """That only the targets are stored to, and no other expression reaches their memory."""
        of, name = self.footprints.of, loop.variable.name
        rest, stand_ins = loop.source.body, []
        for target in targets:
            stand_ins.append(tree.Variable("target", target.type))
            rest = substituted(rest, target, operators.lvalue(stand_ins[-1]))
        bounds = of(loop.lower, loop.bound, loop.step)
        others = of(rest, *(address_of(_holder(t)) for t in targets)).without([*own, *stand_ins])
        stored = of(loop.source.body).writes
        if OUTSIDE in stored or others.writes or escaping_variables(rest).intersection(stand_ins):
            raise _UnsuitedError(f"the loop over '{name}' has effects in calls or through pointers")
        is_known = self.is_unaliased and ANYWHERE not in others.reads | bounds.reads | stored
        if not (is_known or all(self._lies_in(t, self.locals) for t in targets)):
            raise _UnsuitedError(f"the loop over '{name}' stores to arrays that may alias")
        if bounds.writes or bounds.reads & stored or any(map(has_effects, targets)):
            raise _UnsuitedError(f"the bounds or the subscripts of '{name}' may change")
        places = self.footprints.places
        pairs = combinations(targets, 2)
        clash = any(places(a) & places(b) and not _are_siblings(a, b) for a, b in pairs)
        if clash or others.reads & stored:
            raise _UnsuitedError(f"the iterations of '{name}' may depend on each other")

    def _accumulation(
        self, target: tree.Expr, counter: tree.Variable, body: tree.Stmt
    ) -> Accumulation:
        found = accumulation(body, target)
        if not found or not {counter, *declared_in(body)}.isdisjoint(free_variables(target)):
            raise _UnsuitedError("an inner loop carries a value that it does not just accumulate")
        is_ordered = isinstance(target.type, types.Floating) and not found.function
        if is_ordered and not self.code.unit.settings.fast_math:
            raise _UnsuitedError(
                "that would reorder floating-point arithmetic, "
                "which '#pragma omp simd reduction' or -ffast-math would allow"
            )
        always = (s.expression for s in rows.sequence(body) if isinstance(s, tree.Evaluate))
        updated = (e.target for e in always if isinstance(e, tree.Assign | tree.Update))
        is_updated = any(same_expression(each, target) for each in updated)
        is_own = self._lies_in(target, self.locals) and _is_named(target)
        if not (is_own or (is_updated and not rows.involves_all(body))):
            raise _UnsuitedError("an inner loop may or may not update an element")
        return found


def _unwrapped(statement: tree.Stmt) -> tuple[tree.Construct, loops.CanonicalLoop]:
    """A counted loop, after the clauses of any `simd` around it."""
    clauses: list[tree.Clause] = []
    node: tree.Stmt | None = statement
    if isinstance(node, tree.Construct) and node.leaves == ("simd",):
        clauses = [c for c in node.clauses if (c.name, *c.modifiers) != ("lastprivate", "implied")]
        node = only_statement(node.body)
    if any(clause.name not in _KNOWN_CLAUSES or "inscan" in clause.modifiers for clause in clauses):
        raise _UnsuitedError("an inner loop's clauses tie it to one thread")
    if not isinstance(node, tree.Loop):
        raise _UnsuitedError("an inner loop lies in another statement")
    try:
        loop = loops.canonical(node)
    except CompileError:
        raise _UnsuitedError("an inner loop is not a counted one") from None
    if not constants.evaluate(loop.step) or loop.variable in escaping_variables(node):
        raise _UnsuitedError("an inner loop's step is not a constant")
    jumps = any(isinstance(inner, tree.Goto | tree.Label) for inner in walk(node))
    if jumps or rows.involves_all(node.body, can_continue=True) or any(constructs_in(node)):
        raise _UnsuitedError("an inner loop may end early, or holds a directive")
    return tree.Construct(("simd",), clauses, node), loop


def _targets(body: tree.Stmt) -> list[tree.Expr]:
    found: list[tree.Expr] = []
    for node in walk(body):
        if isinstance(node, tree.Assign | tree.Update):
            found += [] if any(same_expression(node.target, t) for t in found) else [node.target]
    return found


def _is_bitfield(lvalue: tree.Expr) -> bool:
    return isinstance(lvalue, tree.Member) and lvalue.field.bits is not None


def _holder(lvalue: tree.Expr) -> tree.Expr:
    return _within(lvalue)[0]


def _is_named(lvalue: tree.Expr) -> bool:
    return isinstance(_holder(lvalue), tree.Name)


def _within(lvalue: tree.Expr) -> tuple[tree.Expr, int]:
    """The outermost object in which the lvalue lies at a constant offset, and that offset."""
    match lvalue:
        case tree.Member():
            holder, offset = _within(lvalue.base)
            return holder, offset + lvalue.field.offset
        case tree.Deref(pointer=tree.Offset(pointer=tree.AddressOf(operand=array), index=index)):
            if isinstance(number := constants.evaluate(index), int) and lvalue.type.size:
                holder, offset = _within(array)
                return holder, offset + number * lvalue.type.size
    return lvalue, 0


def _are_siblings(a: tree.Expr, b: tree.Expr) -> bool:
    """Whether they are separate parts of one object."""
    (holder, first), (other, second) = _within(a), _within(b)
    ends = (first + (a.type.size or 0), second + (b.type.size or 0))
    is_inside = min(first, second) >= 0 and max(ends) <= (holder.type.size or 0)
    return same_expression(holder, other) and is_inside and min(ends) <= max(first, second)


def _reduction(part: tree.Expr, found: Accumulation) -> tree.Clause:
    names = ("result", "incoming", "private", "original")
    result, incoming, private, original = (tree.Variable(name, part.type) for name in names)
    combine = store(result, found.combined(*map(operators.lvalue, (result, incoming))))
    initialize = store(private, found.neutral)
    reducer = tree.Reducer(found.operator, result, incoming, combine, private, original, initialize)
    return tree.Clause("reduction", items=[tree.Item(part, [], "part")], reducers=[reducer])
