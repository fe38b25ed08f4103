"""What planning a region needs, whichever kind of kernel it gets."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace

from omp2ptx.frontend import tree, types
from omp2ptx.frontend.traversal import (
    changed_variables,
    constructs_in,
    escaping_variables,
    free_variables,
    same_expression,
)
from omp2ptx.offload import captures, items, leaves, lockstep, reductions, rows, section_bounds
from omp2ptx.offload.context import Context
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.effects import Effect
from omp2ptx.offload.footprints import ANYWHERE
from omp2ptx.offload.launch_shape import LaunchShape
from omp2ptx.offload.model import Capture, MapFlag, Passing, Region, Routine, Shape, Variant
from omp2ptx.offload.privatization import Privates


def inside(privates: Privates, body: tree.Stmt) -> tree.Stmt:
    return tree.Block([*privates.before, privates.around(body)])


def _is_result(reduction: reductions.Reduction) -> bool:
    """Whether only the one thread that delivers the result touches the original."""
    reducer = reduction.reducer
    return reduction.is_small and reducer.original not in free_variables(reducer.initialize)


def _holds_vectors(type_: types.Type) -> bool:
    """Whether an element's members could move together, but for its type's alignment."""
    if not isinstance(type_, types.Pointer | types.Array):
        return False
    element = types.element_of(type_.target if isinstance(type_, types.Pointer) else type_)
    size = element.size if isinstance(element, types.Record | types.Complex) else None
    return bool(size and element.alignment < min(16, size & -size))


class Planner:
    """Builds `region` up, a variant at a time."""

    def __init__(self, code: DeviceCode, target: tree.Construct, function: str) -> None:
        assert target.body
        self.code, self.target, self.function = code, target, function
        self.body = target.body
        self.teams = leaves.inner_leaf(target, "teams")
        self.summary = code.analysis.of(self.body)
        self.data = captures.DataPlan(code, target)
        self.shape = LaunchShape(self.data)
        self.launch = self.shape.launch
        self.region = Region(self.data.mappings, [], self.launch, [])
        self._kinds: set[str] = set()  # of the variants so far

    def share_changing_scalars(self, scratch: Set[tree.Variable] = frozenset()) -> None:
        """A scalar passed by value has a copy in each thread or team. That is what a racing program
        might see anyway; but where they synchronise or reduce, they need the one copy."""
        reducing = [self.teams] if self.teams else constructs_in(self.body)
        shared = {v for node in reducing for v in node.variables("reduction", "lastprivate")}
        if self.summary.effects & (Effect.ATOMIC | Effect.SYNCHRONIZES):
            shared |= changed_variables(self.body) - scratch
        for variable in shared & self.data.captures.keys():
            capture = self.data.captures[variable]
            if capture.passing is Passing.VALUE and not isinstance(variable.type, types.Pointer):
                capture.passing, capture.by_address, capture.written = Passing.COPY, True, True

    def target_privates(self) -> Privates:
        found = self.data.captures
        copied = {v for v, capture in found.items() if capture.passing is Passing.COPY}
        context = Context(
            self.code,
            self.function,
            description=f"the target region in '{self.function}'",
            escaping=frozenset(escaping_variables(self.body) | copied),
            is_private={v: not capture.by_address or v in copied for v, capture in found.items()},
        )
        own = ("private", "allocate", "uses_allocators")
        clauses = [clause for clause in self.target.clauses if clause.name in own]
        clauses.append(items.clause_of("private", self.data.private))
        return Privates(context, replace(self.target, clauses=clauses))

    def league(
        self, privates: Privates, listed: list[reductions.Reduction], is_flat: bool
    ) -> reductions.League:
        if unknown := section_bounds.beyond_host(self.target, listed):
            raise section_bounds.refuse(unknown)
        used = [section_bounds.with_host_lengths(each, self.region.host_values) for each in listed]
        for pair in zip(listed, used, strict=True):
            privates.before += section_bounds.checks(privates.context, self.target, *pair)
        league = reductions.League(privates.context, used, is_flat)
        for variable in (declaration.variable for declaration in self.region.host_values):
            self.data.captures[variable] = Capture(variable, Passing.VALUE, False, written=False)
        self.region.host_values += self.data.probes.values()
        for reduction in filter(_is_result, listed):
            for mapping in self.data.mappings:
                if same_expression(
                    replace(mapping.item, text=""), replace(reduction.item, text="")
                ):
                    mapping.flags |= MapFlag.RESULT
        self.launch.scratch_per_team = league.per_team
        self.launch.scratch_per_thread = league.per_thread
        return league

    def parameters(self, *bodies: tree.Stmt) -> dict[Capture, tree.Variable]:
        self.data.keep_only({variable for body in bodies for variable in free_variables(body)})
        self.region.captures = list(self.data.captures.values())
        return {capture: captures.parameter_for(capture) for capture in self.region.captures}

    def add_variant(
        self,
        parameters: dict[Capture, tree.Variable],
        league: reductions.League,
        body: tree.Stmt,
        kind: str = "",
    ) -> Variant:
        """A variant with one thread, for the caller to reshape."""
        at, context = self.target.at, league.context
        listed = [*parameters.values()] + [league.scratch] * bool(league.reductions)
        kernel = Routine(context.name, context.description, at, listed, body, is_kernel=True)
        kernel.max_threads = self.shape.constant_block()
        name = f"{self.function}_l{at.line if at else 0}{kind}"
        name += "_any" * (kind in self._kinds)
        self._kinds.add(kind)
        variant = Variant(self.code.symbols.fresh(name, "_"), kernel, Shape.TEAM, threads=1)
        self.code.kernels[variant.symbol] = kernel
        self.launch.variants.append(variant)
        return variant

    def may_alias_unseen(self) -> bool:
        """Whether distinct arguments are not enough to let the compiler reorder accesses."""
        by_value = {v for v, capture in self.data.captures.items() if not capture.by_address}
        in_memory = (self.summary.statics.keys() | self.data.captures.keys()) - by_value
        # LLVM would also move accesses through a noalias pointer past a lock or a fence.
        hidden = self.summary.effects & (Effect.HIDDEN_POINTERS | Effect.SYNCHRONIZES)
        return bool(hidden) or any(isinstance(v.type, types.Pointer) for v in in_memory)

    def values(self) -> set[tree.Variable]:
        """The variables of which each thread gets a copy."""
        found = self.data.captures
        return {v for v, capture in found.items() if not capture.by_address} | {*self.data.private}

    def own(self, constructs: list[tree.Construct]) -> set[tree.Variable]:
        """Those, and what each thread has a whole copy of by these constructs' clauses."""
        listed = (reduction for node in constructs for reduction in reductions.listed(node))
        reduced = (reduction.variable for reduction in listed if reduction.is_whole)
        return self.values().union(reduced, *(node.variables("private") for node in constructs))

    def unaliased(self, parameters: dict[Capture, tree.Variable]) -> frozenset[tree.Variable]:
        pointers = frozenset(p for p in parameters.values() if p.type == types.VOID_POINTER)
        return frozenset() if self.may_alias_unseen() else pointers

    def assume_apart(
        self,
        variant: Variant,
        parameters: dict[Capture, tree.Variable],
        vectors: Set[tree.Variable] = frozenset(),
    ) -> None:
        """Has the launch check that arrays are distinct, and those aligned that can then move in
        vectors: these, and arrays of structs."""
        kernel = variant.kernel
        kernel.unaliased = self.unaliased(parameters)
        for capture, parameter in parameters.items():
            is_wide = capture.variable in vectors or _holds_vectors(capture.variable.type)
            capture.aligned |= is_wide and parameter in kernel.unaliased
        kernel.aligned = frozenset(p for c, p in parameters.items() if c.aligned)
        variant.guards += ("NO_ALIAS",) * bool(kernel.unaliased) + ("ALIGNED",) * bool(
            kernel.aligned
        )

    def add_rows(
        self,
        lowered: lockstep.Lowered,
        privates: Privates,
        parameters: dict[Capture, tree.Variable],
    ) -> Variant:
        body = captures.bind_parameters(parameters, inside(privates, lowered.statement))
        variant = self.add_variant(parameters, lowered.league, body, "_rows")
        variant.shape, variant.threads = Shape.ROWS, lockstep.THREADS
        kernel = variant.kernel
        kernel.max_threads, kernel.resident_blocks = lowered.launch_bounds
        kernel.team_variables = frozenset(privates.copies.get(v, v) for v in lowered.team_variables)
        if lowered.is_unaliased:
            self.assume_apart(variant, parameters)
            stored = {place.variable for place in lowered.stored}
            kernel.exchanged = frozenset(
                parameter
                for capture, parameter in parameters.items()
                if capture.variable in stored or ANYWHERE in lowered.stored
            )
        return variant

    def inner_trips(self, found: rows.RowRegion) -> tree.Expr | None:
        return self.shape.longest([loop.nest for loop in found.shared_loops])
