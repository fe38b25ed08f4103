"""Plans a `target` region: its data, its kernels and its launch."""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, tree, types
from omp2ptx.frontend.operators import binary, conditional, convert
from omp2ptx.frontend.traversal import (
    escaping_variables,
    free_variables,
    has_effects,
    walk,
    written_variables,
)
from omp2ptx.offload import (
    captures,
    flat,
    items,
    leaves,
    reductions,
    structure,
    team_kernel,
    worksharing,
)
from omp2ptx.offload.context import Context
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.effects import Effect
from omp2ptx.offload.leaves import inner_leaf
from omp2ptx.offload.model import Capture, Launch, Passing, Region, Routine, Shape, Variant
from omp2ptx.offload.privatization import Privates

_TEAM_THREADS = 128
_MAX_THREADS = 1024


def plan(code: DeviceCode, construct: tree.Construct, function: str) -> Region:
    structure.check(construct)
    target = leaves.expand(construct, code.analysis)
    assert isinstance(target, tree.Construct)
    return _Planner(code, target, function).region


class _Planner:
    def __init__(self, code: DeviceCode, target: tree.Construct, function: str) -> None:
        assert target.body
        self.code, self.target, self.function = code, target, function
        self.teams = inner_leaf(target, "teams")
        for node in walk(target.body):
            if (
                isinstance(node, tree.Construct)
                and node.leaves == ("teams",)
                and node is not self.teams
            ):
                raise CompileError(
                    "'teams' must be the only statement of its 'target' construct", node.at
                )
        self.effects = code.analysis.of(target.body).effects
        self.data = captures.plan(code, target)
        self.region = Region(self.data.mappings, [], self._launch_limits(), [])
        shape = flat.recognize(target, code.analysis)
        if isinstance(shape, flat.FlatRegion) and not self._limit_threads(
            [shape.leaves[-2]], required=False
        ):
            shape = "only the device can compute its number of threads"
        if self.teams or isinstance(shape, flat.FlatRegion):
            self._share_changing_scalars()
        if isinstance(shape, flat.FlatRegion):
            self._plan_flat(shape)
        else:
            self._plan_teams(shape)

    # ---- Data ----

    def _share_changing_scalars(self) -> None:
        """A scalar passed by value has a copy in each thread or team. That is what a racing program
        might see anyway; but where they synchronise or reduce, they need the one copy."""
        assert self.target.body
        constructs = [node for node in walk(self.target.body) if isinstance(node, tree.Construct)]
        shared = {
            v
            for c in constructs
            for v in c.variables("reduction", "lastprivate")
            if c is self.teams or not self.teams
        }
        if self.effects & (Effect.ATOMIC | Effect.SYNCHRONIZES):
            shared |= escaping_variables(self.target.body) | set(
                written_variables(self.target.body)
            )
        for variable, capture in self.data.captures.items():
            if (
                capture.passing is Passing.VALUE
                and variable in shared
                and not isinstance(variable.type, types.Pointer)
            ):
                capture.passing, capture.by_address, capture.written = Passing.COPY, True, True

    def _start(
        self, listed: list[reductions.Reduction], is_flat: bool
    ) -> tuple[Privates, reductions.League]:
        assert self.target.body
        found = self.data.captures
        copied = {
            variable for variable, capture in found.items() if capture.passing is Passing.COPY
        }
        context = Context(
            self.code,
            self.function,
            f"the target region in '{self.function}'",
            frozenset(escaping_variables(self.target.body) | copied),
            {
                variable: not capture.by_address or variable in copied
                for variable, capture in found.items()
            },
        )
        own = [
            c for c in self.target.clauses if c.name in ("private", "allocate", "uses_allocators")
        ]
        privates = Privates(
            context,
            replace(self.target, clauses=[*own, items.clause_of("private", self.data.private)]),
        )
        league = reductions.League(privates.context, listed, self.region.host_values, is_flat)
        for declaration in self.region.host_values:
            found[declaration.variable] = Capture(
                declaration.variable, Passing.VALUE, False, written=False
            )
        self.region.launch.scratch_per_team, self.region.launch.scratch_per_thread = (
            league.per_team,
            league.per_thread,
        )
        return privates, league

    def _parameters(self, bodies: list[tree.Stmt]) -> dict[Capture, tree.Variable]:
        self.data.keep_only({variable for body in bodies for variable in free_variables(body)})
        self.region.captures = list(self.data.captures.values())
        return {capture: captures.parameter_for(capture) for capture in self.region.captures}

    def _kernel(
        self,
        parameters: list[tree.Variable],
        league: reductions.League,
        body: tree.Stmt,
        suffix: str = "",
    ) -> tuple[str, Routine]:
        at, context = self.target.at, league.context
        symbol = self.code.symbols.fresh(f"{self.function}_l{at.line if at else 0}{suffix}", "_")
        listed = parameters + [league.scratch] * bool(league.reductions)
        kernel = Routine(context.name, context.description, at, listed, body, is_kernel=True)
        self.code.kernels[symbol] = kernel
        return symbol, kernel

    # ---- What the host can compute ----

    def _same_on_host(self, value: tree.Expr) -> bool:
        by_value = {
            v
            for v, c in self.data.captures.items()
            if c.passing is Passing.VALUE and v not in self._changed
        }
        reads_memory = any(isinstance(node, tree.Deref) for node in walk(value))
        return (
            not has_effects(value)
            and not reads_memory
            and by_value.issuperset(free_variables(value))
        )

    @property
    def _changed(self) -> set[tree.Variable]:
        assert self.target.body
        return escaping_variables(self.target.body) | set(written_variables(self.target.body))

    def _hint(self, count: tree.Expr) -> tree.Expr | None:
        """A trip count for the launch's shape. A stale one costs time, but must not fault."""
        divisors = [
            node.right for node in walk(count) if isinstance(node, tree.Binary) and node.op in "/%"
        ]
        safe = not has_effects(count) and not any(
            isinstance(node, tree.Deref) for node in walk(count)
        )
        on_host = all(
            v in self.data.captures or v in self.code.globals for v in free_variables(count)
        )
        return count if safe and on_host and all(map(self._same_on_host, divisors)) else None

    def _launch_limits(self) -> Launch:
        launch = Launch(num_teams=self.teams.value("num_teams") if self.teams else None)
        condition = self.teams.clause("if") if self.teams else None
        if condition:
            launch.num_teams = conditional(condition.values[0], launch.num_teams or 0, 1)
        limits = (leaf.value("thread_limit") for leaf in (self.teams, self.target) if leaf)
        launch.thread_limit = next((limit for limit in limits if limit), None)
        return launch

    def _limit_threads(self, parallels: list[tree.Construct], required: bool) -> bool:
        """Sizes the block for the largest of these regions, if the host can compute them all."""
        sizes = []
        for node in parallels:
            size, condition = node.value("num_threads"), node.clause("if")
            if node.leaves == ("parallel",) and condition and not required:
                size = conditional(condition.values[0], size or 0, 1)
            sizes.append(size)
        if not all(self._same_on_host(size) for size in sizes if size) or (
            required and not all(sizes)
        ):
            return False
        known = [size for size in sizes if size]
        if known:
            self.region.launch.num_threads = reduce(
                lambda a, b: conditional(binary(">", a, b), a, b), known
            )
        return True

    # ---- Kernels ----

    def _plan_flat(self, shape: flat.FlatRegion) -> None:
        launch = self.region.launch
        privates, league = self._start(shape.reductions, is_flat=True)
        lowered = flat.Lowered(privates.context, shape, league)
        fixed_block = launch.thread_limit is None and launch.num_threads is None
        batch = shape.batch if fixed_block or shape.dimensions > 1 else (1, 1, 1)
        bodies = [
            tree.Block([*privates.before, privates.around(lowered.statement(b))])
            for b in (batch, (1, 1, 1))
        ]
        parameters = self._parameters(bodies)
        pointers = frozenset(p for p in parameters.values() if p.type == types.VOID_POINTER)
        # LLVM would move accesses through a noalias pointer past a lock or a fence.
        hides = self.effects & (Effect.HIDDEN_POINTERS | Effect.SYNCHRONIZES) or any(
            isinstance(variable.type, types.Pointer)
            and (variable not in self.data.captures or self.data.captures[variable].by_address)
            for variable in [*self.code.analysis.of(self.target).statics, *self.data.captures]
        )
        unaliased = frozenset() if hides else pointers
        guards = ("NO_ALIAS",) * bool(unaliased) + ("FULL_BLOCKS",) * (batch != (1, 1, 1))
        if batch[0] == 1 and batch != (1, 1, 1) and not fixed_block:
            guards = tuple(guard for guard in guards if guard != "FULL_BLOCKS")
        for body, own_guards in zip(bodies, (guards, ()), strict=True):
            is_fast = body is bodies[0]
            if is_fast and not guards:
                continue
            symbol, kernel = self._kernel(
                [*parameters.values()],
                league,
                captures.bind_parameters(parameters, body),
                "" if is_fast or not guards else "_any",
            )
            kernel.unaliased = unaliased if is_fast else frozenset()
            kernel.max_threads = (
                flat.THREADS if "FULL_BLOCKS" in own_guards else self._constant_block()
            )
            launch.variants.append(
                Variant(
                    symbol,
                    kernel,
                    Shape.FLAT,
                    flat.THREADS,
                    own_guards,
                    batch if is_fast else (1, 1, 1),
                    shape.dimensions,
                )
            )
        launch.trips = [self._hint(count) for count in shape.trip_counts()]

        names = ", ".join(f"'{loop.variable.name}'" for loop in shape.nest.loops)
        lines = self.region.explanation
        lines.append(f"a flat kernel: every thread of the GPU takes iterations of {names}")
        if not shape.nest.is_whole:
            lines.append(
                "the other collapsed loops are not rectangular or not perfectly nested, and run in order"
            )
        if unaliased:
            lines.append(
                "a variant without aliasing is chosen at launch if the arrays are distinct"
            )
        elif pointers:
            lines.append(
                "the arrays may alias, as it follows pointers held in memory or calls code in another file"
            )
        if batch != (1, 1, 1):
            lines.append(f"in a large launch each thread takes {max(batch)} iterations at a time")
        if None in launch.trips:
            lines.append("only the device knows the trip count, so a fixed grid strides over it")

    def _plan_teams(self, why_not_flat: str) -> None:
        assert self.target.body
        launch = self.region.launch
        privates, league = self._start(
            reductions.listed(self.teams) if self.teams else [], is_flat=False
        )
        lowered = team_kernel.lower(privates.context, self.target, league)
        lowered.main = tree.Block([*privates.before, privates.around(lowered.main)])
        parameters = self._parameters([lowered.main, lowered.ending])
        bind = partial(captures.bind_parameters, parameters)
        body, exposed = team_kernel.assemble(privates.context, lowered, self.effects, bind)

        forks = bool(lowered.bodies) or bool(
            self.effects & (Effect.CALLEE_FORKS | Effect.SIZES_TEAM)
        )
        parallels = [
            n
            for n in walk(self.target.body)
            if isinstance(n, tree.Construct) and n.leaves == ("parallel",)
        ]
        threads = _TEAM_THREADS if forks else 1
        if self.effects & (Effect.CALLEE_FORKS | Effect.SIZES_TEAM) or not self._limit_threads(
            parallels, required=True
        ):
            asked = [
                constants.evaluate(size)
                for node in parallels
                if (size := node.value("num_threads"))
            ]
            threads = max(
                [threads, *(min(size, _MAX_THREADS) for size in asked if isinstance(size, int))]
            )
        symbol, kernel = self._kernel([*parameters.values()], league, body)
        kernel.exposed, kernel.team_variables = exposed, team_kernel.in_shared_memory(exposed)
        kernel.max_threads = self._constant_block()
        launch.variants.append(
            Variant(symbol, kernel, Shape.LEAGUE if self.teams else Shape.TEAM, threads)
        )
        launch.trips = [self._league_size()]

        teams = "each of many teams" if self.teams else "one team"
        how = f"one thread of {teams} runs it" + (
            ", and wakes the others for each parallel region" if forks else ""
        )
        self.region.explanation += [
            f"a team kernel: {how}",
            f"not a flat kernel, as {why_not_flat}",
        ]

    def _constant_block(self) -> int | None:
        """Telling ptxas of a block size that clauses fix keeps its registers within reach of it."""
        launch = self.region.launch
        sizes = [
            constants.evaluate(size) for size in (launch.thread_limit, launch.num_threads) if size
        ]
        if sizes and all(isinstance(size, int) and size > 0 for size in sizes):
            return min(_MAX_THREADS, *(size for size in sizes if isinstance(size, int)))
        return None

    def _league_size(self) -> tree.Expr | None:
        distribute = inner_leaf(self.teams, "distribute") if self.teams else None
        if not distribute:
            return None
        parallel = inner_leaf(distribute, "parallel")
        shared = (inner_leaf(parallel, "for") if parallel else None) or distribute
        counts = [
            convert(loop.trip_count(), types.LONG) for loop in worksharing.nest_of(shared).loops
        ]
        total = reduce(lambda a, b: binary("*", a, b), counts)
        return self._hint(binary("+", binary("/", total, _TEAM_THREADS), 1) if parallel else total)
