"""Plans a region that is not flat: as rows in lockstep where it can, or else by fork and join."""

from __future__ import annotations

from functools import partial

from omp2ptx.frontend import operators, tree
from omp2ptx.frontend.traversal import constructs_in, only_statement, walk
from omp2ptx.offload import captures, lockstep, loops, plain_nests, reductions, rows, team_kernel
from omp2ptx.offload.effects import Effect
from omp2ptx.offload.model import Capture, Shape
from omp2ptx.offload.planner import Planner, inside
from omp2ptx.offload.privatization import Privates

_LONG = 256  # iterations


def plan(planner: Planner, why_not_flat: str) -> None:
    if planner.teams:
        planner.share_changing_scalars()
    effects, privates = planner.summary.effects, planner.target_privates()
    parallels = list(constructs_in(planner.body, "parallel"))
    found = rows.recognize(planner.code, planner.target, planner.values())
    has_warp = planner.shape.allows_warp(parallels)
    if has_warp is False and not isinstance(found, str):
        found = "its clauses may leave it less than a warp of threads"
    listed = reductions.listed(planner.teams) if planner.teams else []
    league = planner.league(privates, listed, is_flat=False)
    unseen = bool(effects & (Effect.CALLEE_FORKS | Effect.SIZES_TEAM))
    threads = planner.shape.team_threads(parallels, are_all=not unseen)

    in_step = [
        lockstep.Lowered(privates.context, found, league, is_unaliased)
        for is_unaliased in ([False] if planner.may_alias_unseen() else [True, False])
        if not isinstance(found, str)
    ]
    bodies = [inside(privates, each.statement) for each in in_step]
    planner.region.idleness = _idleness(planner, forks=bool(parallels or unseen))
    if in_step and has_warp:
        _add_lockstep(planner, in_step, privates, planner.parameters(*bodies))
        return
    lowered = team_kernel.lower(privates.context, planner.target, league)
    lowered.main = inside(privates, lowered.main)
    parameters = planner.parameters(lowered.main, lowered.ending, *bodies)
    planner.launch.trips = [planner.shape.league_size()]
    if in_step:
        _add_lockstep(planner, in_step, privates, parameters)
        for variant in planner.launch.variants:
            variant.guards += ("FULL_BLOCKS",)

    bind = partial(captures.bind_parameters, parameters)
    body, exposed = team_kernel.assemble(privates.context, lowered, effects, bind)
    variant = planner.add_variant(parameters, league, body)
    variant.kernel.exposed = exposed
    variant.kernel.team_variables = team_kernel.in_shared_memory(exposed)
    variant.shape = Shape.LEAGUE if planner.teams else Shape.TEAM
    variant.threads = threads if parallels or unseen else 1

    how = f"one thread of {'each of many teams' if planner.teams else 'one team'} runs it"
    how += ", and wakes the others for each parallel region" * (variant.threads > 1)
    if in_step:
        planner.region.explanation += [f"with less than a warp of threads, {how}"]
        return
    planner.region.explanation += [f"a team kernel: {how}", f"not flat, as {why_not_flat}"]
    planner.region.explanation += [f"not in lockstep, as {found}"] * bool(parallels)


def _idleness(planner: Planner, forks: bool) -> str | None:
    """Only a loop that may be long, and that stores to an array or has a directive, matters."""
    teams = planner.teams
    if teams and (forks or not any(constructs_in(teams, "distribute"))):
        return None
    directed = {only_statement(node.body) for node in constructs_in(planner.body)}
    long = (n for n in walk(planner.body) if isinstance(n, tree.Loop) and loops.may_run(n, _LONG))
    if not any(loop in directed or plain_nests.stores_within(loop, 1) for loop in long):
        return None
    if teams:
        return (
            "only one thread of each team runs this region; if its code allows, "
            "write 'distribute parallel for' for 'distribute'"
        )
    return (
        f"this region runs on one {'team' if forks else 'thread'} of the GPU; give each loop whose "
        "iterations are independent its own '#pragma omp target teams distribute parallel for'"
    )


def _add_lockstep(
    planner: Planner,
    lowered: list[lockstep.Lowered],
    privates: Privates,
    parameters: dict[Capture, tree.Variable],
) -> None:
    found = lowered[0].region
    inner = planner.inner_trips(found)
    for each in lowered if planner.unaliased(parameters) else lowered[-1:]:
        variant = planner.add_rows(each, privates, parameters)
        variant.dimensions = 2 if planner.teams and not found.team_variables else 1
        variant.per_thread = lockstep.shares(found, knows_length=inner is not None)
    planner.launch.trips = [planner.shape.product(found.nest), operators.lvalue(1), inner]
    names = ", ".join(f"'{loop.variable.name}'" for loop in found.nest.loops)
    takes = f"each iteration of {names} has a group of threads" if names else "it has one block"
    planner.region.explanation += [
        f"a kernel of rows: {takes}, sized at launch from the inner loops",
        "the threads run the sequential code in lockstep, and the first one does its stores",
    ]
