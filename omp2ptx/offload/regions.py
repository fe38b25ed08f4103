"""Plans a `target` region: its data, its kernels and its launch."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import replace
from functools import partial

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.traversal import (
    changed_variables,
    constructs_in,
    escaping_variables,
    free_variables,
)
from omp2ptx.offload import (
    captures,
    flat,
    items,
    leaves,
    lockstep,
    reductions,
    rows,
    splitting,
    structure,
    team_kernel,
)
from omp2ptx.offload.context import Context
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.effects import Effect, scratch_variables
from omp2ptx.offload.launch_shape import LaunchShape
from omp2ptx.offload.model import Capture, Passing, Region, Routine, Shape, Variant
from omp2ptx.offload.privatization import Privates

_SINGLY = (1, 1, 1)


def plan(code: DeviceCode, construct: tree.Construct, function: str, splits: bool = True) -> Region:
    """`splits` allows a variant of a flat kernel in which threads share its inner loops."""
    structure.check(construct)
    target = leaves.expand(construct, code.analysis)
    assert isinstance(target, tree.Construct)
    return _Planner(code, target, function, splits).plan()


class _Planner:
    def __init__(
        self, code: DeviceCode, target: tree.Construct, function: str, splits: bool
    ) -> None:
        assert target.body
        self.code, self.target, self.function, self.splits = code, target, function, splits
        self.body = target.body
        self.teams = leaves.inner_leaf(target, "teams")
        self.summary = code.analysis.of(self.body)
        self.data = captures.DataPlan(code, target)
        self.shape = LaunchShape(self.data)
        self.launch = self.shape.launch
        self.region = Region(self.data.mappings, [], self.launch, [])
        self._kinds: set[str] = set()  # of the variants so far

    def plan(self) -> Region:
        for node in constructs_in(self.body, "teams"):
            if node is not self.teams:
                message = "'teams' must be the only statement of its 'target' construct"
                raise CompileError(message, node.at)
        found = flat.recognize(self.target, self.code.analysis)
        if isinstance(found, str):
            self._plan_teams(why_not_flat=found)
        elif found.parallel and not self.shape.fit_block(found.parallel):
            self._plan_teams(why_not_flat="only the device can compute its number of threads")
        else:
            self._plan_flat(found)
        return self.region

    # ---- What both kinds of kernel need ----

    def _share_changing_scalars(self, scratch: Set[tree.Variable] = frozenset()) -> None:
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

    def _target_privates(self) -> Privates:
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

    def _league(
        self, context: Context, listed: list[reductions.Reduction], is_flat: bool
    ) -> reductions.League:
        league = reductions.League(context, listed, self.region.host_values, is_flat)
        for variable in (declaration.variable for declaration in self.region.host_values):
            self.data.captures[variable] = Capture(variable, Passing.VALUE, False, written=False)
        self.region.host_values += self.data.probes.values()
        self.launch.scratch_per_team = league.per_team
        self.launch.scratch_per_thread = league.per_thread
        return league

    def _parameters(self, *bodies: tree.Stmt) -> dict[Capture, tree.Variable]:
        self.data.keep_only({variable for body in bodies for variable in free_variables(body)})
        self.region.captures = list(self.data.captures.values())
        return {capture: captures.parameter_for(capture) for capture in self.region.captures}

    def _add_variant(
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

    def _may_alias_unseen(self) -> bool:
        """Whether distinct arguments are not enough to let the compiler reorder accesses."""
        by_value = {v for v, capture in self.data.captures.items() if not capture.by_address}
        in_memory = (self.summary.statics.keys() | self.data.captures.keys()) - by_value
        # LLVM would also move accesses through a noalias pointer past a lock or a fence.
        hidden = self.summary.effects & (Effect.HIDDEN_POINTERS | Effect.SYNCHRONIZES)
        return bool(hidden) or any(isinstance(v.type, types.Pointer) for v in in_memory)

    def _values(self) -> set[tree.Variable]:
        """The variables of which each thread gets a copy."""
        found = self.data.captures
        return {v for v, capture in found.items() if not capture.by_address} | {*self.data.private}

    def _unaliased(self, parameters: dict[Capture, tree.Variable]) -> frozenset[tree.Variable]:
        pointers = frozenset(p for p in parameters.values() if p.type == types.VOID_POINTER)
        return frozenset() if self._may_alias_unseen() else pointers

    # ---- Rows in lockstep ----

    def _add_rows(
        self,
        lowered: lockstep.Lowered,
        privates: Privates,
        parameters: dict[Capture, tree.Variable],
    ) -> Variant:
        body = captures.bind_parameters(parameters, _inside(privates, lowered.statement))
        variant = self._add_variant(parameters, lowered.league, body, "_rows")
        variant.shape, variant.threads = Shape.ROWS, lockstep.THREADS
        kernel = variant.kernel
        kernel.max_threads, kernel.resident_blocks = lowered.launch_bounds
        kernel.team_variables = frozenset(privates.copies.get(v, v) for v in lowered.team_variables)
        if lowered.is_unaliased:
            kernel.unaliased = self._unaliased(parameters)
            variant.guards = ("NO_ALIAS",) * bool(kernel.unaliased)
        return variant

    def _inner_trips(self, found: rows.RowRegion) -> tree.Expr | None:
        return self.shape.longest([loop.nest for loop in found.shared_loops])

    def _add_lockstep(
        self,
        lowered: list[lockstep.Lowered],
        privates: Privates,
        parameters: dict[Capture, tree.Variable],
    ) -> None:
        found = lowered[0].region
        inner = self._inner_trips(found)
        for each in lowered if self._unaliased(parameters) else lowered[-1:]:
            variant = self._add_rows(each, privates, parameters)
            variant.dimensions = 2 if self.teams and not found.team_variables else 1
            variant.per_thread = lockstep.shares(found, knows_length=inner is not None)
        self.launch.trips = [self.shape.product(found.nest), operators.lvalue(1), inner]
        names = ", ".join(f"'{loop.variable.name}'" for loop in found.nest.loops)
        takes = f"each iteration of {names} has a group of threads" if names else "it has one block"
        self.region.explanation += [
            f"a kernel of rows: {takes}, sized at launch from the inner loops",
            "the threads run the sequential code in lockstep, and the first one does its stores",
        ]

    # ---- Flat kernels ----

    def _plan_flat(self, found: flat.FlatRegion) -> None:
        self._share_changing_scalars(scratch_variables(found.nest.body))
        privates = self._target_privates()
        league = self._league(privates.context, found.reductions, is_flat=True)
        lowered = flat.Lowered(privates.context, found, league)
        own_block = self.launch.thread_limit is None and self.launch.num_threads is None
        batch = found.batch if own_block or found.dimensions > 1 else _SINGLY
        fast, plain = (_inside(privates, lowered.statement(each)) for each in (batch, _SINGLY))
        parameters = self._parameters(fast, plain)
        pointers = any(p.type == types.VOID_POINTER for p in parameters.values())
        unaliased = self._unaliased(parameters)
        self.launch.trips = [self.shape.hint(count) for count in found.trip_counts()]
        may_split = self.splits and own_block
        sharing = self._add_split(found, privates, league, parameters) if may_split else []

        def add(body: tree.Stmt) -> Variant:
            bound = captures.bind_parameters(parameters, body)
            variant = self._add_variant(parameters, league, bound)
            variant.shape, variant.dimensions = Shape.FLAT, found.dimensions
            variant.threads = flat.THREADS
            return variant

        needs_full_blocks = own_block and batch != _SINGLY
        if unaliased or needs_full_blocks:
            variant = add(fast)
            variant.per_thread, variant.kernel.unaliased = batch, unaliased
            variant.guards = ("NO_ALIAS",) * bool(unaliased) + ("FULL_BLOCKS",) * needs_full_blocks
            if needs_full_blocks:
                variant.kernel.max_threads = flat.THREADS
        add(plain)
        self._explain_flat(found, pointers)
        self.region.explanation += sharing

    def _add_split(
        self,
        found: flat.FlatRegion,
        privates: Privates,
        league: reductions.League,
        parameters: dict[Capture, tree.Variable],
    ) -> list[str]:
        """Adds a variant whose inner loops threads share, if it can. Returns the explanation."""
        is_unaliased = not self._may_alias_unseen()
        split = splitting.recognize(self.code, found, self._values(), is_unaliased)
        if not isinstance(split, splitting.Split):
            return [f"one thread runs the inner loops of an iteration, as {split}"] if split else []
        inner = self._inner_trips(split.region)
        if not (split.coalesces or (inner and None not in self.launch.trips)):
            return []
        lowered = lockstep.Lowered(privates.context, split.region, league, is_unaliased)
        variant = self._add_rows(lowered, privates, parameters)
        variant.guards += ("FULL_BLOCKS",)
        variant.dimensions = 2
        variant.per_thread = lockstep.split_shares(split.coalesces)
        self.launch.trips += [*[operators.lvalue(1)] * (2 - found.dimensions), inner]
        when = "so that they run along memory" if split.coalesces else "if there are few iterations"
        return [f"in a variant of rows, several threads share each inner loop, {when}"]

    def _explain_flat(self, found: flat.FlatRegion, has_pointers: bool) -> None:
        first = next(variant for variant in self.launch.variants if variant.shape is not Shape.ROWS)
        names = ", ".join(f"'{loop.variable.name}'" for loop in found.nest.loops)
        distinct, batch = "NO_ALIAS" in first.guards, max(first.per_thread)
        lines = {
            f"a flat kernel: every thread of the GPU takes iterations of {names}": True,
            "the other collapsed loops, being imperfect or not rectangular, run in order": (
                not found.nest.is_whole
            ),
            "a variant without aliasing is chosen at launch if the arrays are distinct": distinct,
            "the arrays may alias: it follows pointers in memory, locks, or calls unknown code": (
                has_pointers and not distinct
            ),
            f"in a large launch each thread takes {batch} iterations at a time": batch > 1,
            "only the device knows the trip count, so a fixed grid strides over it": (
                None in self.launch.trips[: found.dimensions]
            ),
        }
        self.region.explanation += [line for line, holds in lines.items() if holds]

    # ---- Team kernels ----

    def _plan_teams(self, why_not_flat: str) -> None:
        if self.teams:
            self._share_changing_scalars()
        effects, privates = self.summary.effects, self._target_privates()
        parallels = list(constructs_in(self.body, "parallel"))
        found = rows.recognize(self.code, self.target, self._values())
        has_warp = self.shape.allows_warp(parallels)
        if has_warp is False and not isinstance(found, str):
            found = "its clauses may leave it less than a warp of threads"
        listed = reductions.listed(self.teams) if self.teams else []
        league = self._league(privates.context, listed, is_flat=False)
        unseen = bool(effects & (Effect.CALLEE_FORKS | Effect.SIZES_TEAM))
        threads = self.shape.team_threads(parallels, are_all=not unseen)

        in_step = [
            lockstep.Lowered(privates.context, found, league, is_unaliased)
            for is_unaliased in ([False] if self._may_alias_unseen() else [True, False])
            if not isinstance(found, str)
        ]
        bodies = [_inside(privates, each.statement) for each in in_step]
        if in_step and has_warp:
            self._add_lockstep(in_step, privates, self._parameters(*bodies))
            return
        lowered = team_kernel.lower(privates.context, self.target, league)
        lowered.main = _inside(privates, lowered.main)
        parameters = self._parameters(lowered.main, lowered.ending, *bodies)
        self.launch.trips = [self.shape.league_size()]
        if in_step:
            self._add_lockstep(in_step, privates, parameters)
            for variant in self.launch.variants:
                variant.guards += ("FULL_BLOCKS",)

        bind = partial(captures.bind_parameters, parameters)
        body, exposed = team_kernel.assemble(privates.context, lowered, effects, bind)
        variant = self._add_variant(parameters, league, body)
        variant.kernel.exposed = exposed
        variant.kernel.team_variables = team_kernel.in_shared_memory(exposed)
        variant.shape = Shape.LEAGUE if self.teams else Shape.TEAM
        variant.threads = threads if parallels or unseen else 1

        how = f"one thread of {'each of many teams' if self.teams else 'one team'} runs it"
        how += ", and wakes the others for each parallel region" * (variant.threads > 1)
        if in_step:
            self.region.explanation += [f"with less than a warp of threads, {how}"]
            return
        self.region.explanation += [f"a team kernel: {how}", f"not flat, as {why_not_flat}"]
        self.region.explanation += [f"not in lockstep, as {found}"] * bool(parallels)


def _inside(privates: Privates, body: tree.Stmt) -> tree.Stmt:
    return tree.Block([*privates.before, privates.around(body)])
