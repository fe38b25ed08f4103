"""Plans the variants of a flat region, from the fastest to the one that fits any launch."""

from __future__ import annotations

from dataclasses import dataclass, replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.offload import captures, flat, lockstep, reductions, splitting, streams, tallies
from omp2ptx.offload.effects import scratch_variables
from omp2ptx.offload.model import Capture, Passing, Shape
from omp2ptx.offload.planner import Planner, inside
from omp2ptx.offload.privatization import Privates

_SINGLY = (1, 1, 1)


@dataclass
class _Draft:
    """A variant, before the kernels' parameters are known."""

    body: tree.Stmt
    batch: tuple[int, ...]
    threads: int
    guards: tuple[str, ...]
    is_exact: bool  # it needs blocks of `threads`
    copies: frozenset[tree.Variable]  # of tallies


def plan(planner: Planner, found: flat.FlatRegion, splits: bool) -> None:
    code, launch = planner.code, planner.launch
    planner.share_changing_scalars(scratch_variables(found.nest.body))
    privates = planner.target_privates()
    reduced = tallies.of_reductions(code, found)
    shared = {tally.variable for tally in reduced}
    found = replace(found, reductions=[r for r in found.reductions if r.variable not in shared])
    league = planner.league(privates.context, found.reductions, is_flat=True)
    updated = (
        [] if planner.may_alias_unseen() else tallies.of_atomics(code, found, planner.data.captures)
    )
    for extent in (tally.extent for tally in updated if tally.extent):
        planner.data.captures[extent] = Capture(extent, Passing.EXTENT, False, written=False)

    drafts = _drafts(planner, found, privates, league, reduced)
    if updated:
        guards = ("NO_ALIAS", *["SMALL_EXTENTS"] * any(tally.extent for tally in updated))
        fastest = _drafts(planner, found, privates, league, [*reduced, *updated])[0]
        drafts.insert(0, replace(fastest, guards=guards))
    parameters = planner.parameters(*(draft.body for draft in drafts))
    launch.trips = [planner.shape.hint(count) for count in found.trip_counts()]
    may_split = splits and _has_own_block(planner) and not (reduced or updated)
    sharing = _add_split(planner, found, privates, league, parameters) if may_split else []

    unaliased = planner.unaliased(parameters)
    for draft in drafts:
        is_last = draft is drafts[-1]
        if not (is_last or unaliased or draft.is_exact):
            continue
        bound = captures.bind_parameters(parameters, draft.body)
        variant = planner.add_variant(parameters, league, bound, "_tally" * bool(draft.copies))
        variant.shape = Shape.WAVE if draft.copies else Shape.FLAT
        variant.dimensions = found.dimensions
        variant.threads, variant.per_thread = draft.threads, draft.batch
        variant.kernel.team_variables = draft.copies
        if not is_last:
            variant.kernel.unaliased = unaliased
            variant.guards = draft.guards or ("NO_ALIAS",) * bool(unaliased)
        if draft.is_exact:
            variant.guards += ("FULL_BLOCKS",)
            variant.kernel.max_threads = draft.threads
            variant.kernel.resident_blocks = None if draft.copies else found.resident_blocks
    _explain(planner, found, any(p.type == types.VOID_POINTER for p in parameters.values()))
    planner.region.explanation += sharing
    planner.region.explanation += [
        f"each block gathers its updates of '{tally.variable.name}' in shared memory"
        + ", if that is small and distinct from the other arrays" * (tally in updated)
        for tally in (*reduced, *updated)
    ]


def _has_own_block(planner: Planner) -> bool:
    return planner.launch.thread_limit is None and planner.launch.num_threads is None


def _drafts(
    planner: Planner,
    found: flat.FlatRegion,
    privates: Privates,
    league: reductions.League,
    tallied: list[tallies.Tally],
) -> list[_Draft]:
    """The last one needs no guard."""
    copies = tallies.Lowered(privates.context, found, tallied)
    threads = tallies.THREADS if tallied else flat.THREADS
    lowered = flat.Lowered(privates.context, copies.region, league, threads)

    def draft(statement: tree.Stmt, batch: tuple[int, ...], is_exact: bool = False) -> _Draft:
        body = inside(privates, copies.around(statement) if tallied else statement)
        return _Draft(body, batch, threads, (), is_exact, copies.team_variables)

    is_exact_sum = all(isinstance(r.element, types.Integer) for r in found.reductions)
    if tallied or (found.reductions and is_exact_sum):
        stream = tallies.stream_of(planner.code, found, tallied, planner.values())
        if stream and (tallied or streams.width(stream) > found.batch[0]):
            return [draft(lowered.streamed(stream), (streams.width(stream), 1, 1))]
    batch = found.batch if _has_own_block(planner) or found.dimensions > 1 else _SINGLY
    is_exact = _has_own_block(planner) and batch != _SINGLY
    covers = planner.shape.is_free_to_cover(found.trip_counts())
    if is_exact and covers and found.is_solid_stencil and not tallied:
        batch = flat.PLANES
    return [
        draft(lowered.statement(batch), batch, is_exact),
        draft(lowered.statement(_SINGLY), _SINGLY),
    ]


def _add_split(
    planner: Planner,
    found: flat.FlatRegion,
    privates: Privates,
    league: reductions.League,
    parameters: dict[Capture, tree.Variable],
) -> list[str]:
    """Adds a variant whose inner loops threads share, if it can. Returns the explanation."""
    is_unaliased = not planner.may_alias_unseen()
    split = splitting.recognize(planner.code, found, planner.values(), is_unaliased)
    if not isinstance(split, splitting.Split):
        return [f"one thread runs the inner loops of an iteration, as {split}"] if split else []
    inner = planner.inner_trips(split.region)
    if not (split.coalesces or (inner and None not in planner.launch.trips)):
        return []
    lowered = lockstep.Lowered(privates.context, split.region, league, is_unaliased)
    variant = planner.add_rows(lowered, privates, parameters)
    variant.guards += ("FULL_BLOCKS",)
    variant.dimensions = 2
    variant.per_thread = lockstep.split_shares(split.coalesces)
    planner.launch.trips += [*[operators.lvalue(1)] * (2 - found.dimensions), inner]
    when = "so that they run along memory" if split.coalesces else "if there are few iterations"
    return [f"in a variant of rows, several threads share each inner loop, {when}"]


def _explain(planner: Planner, found: flat.FlatRegion, has_pointers: bool) -> None:
    first = next(variant for variant in planner.launch.variants if variant.shape is not Shape.ROWS)
    names = ", ".join(f"'{loop.variable.name}'" for loop in found.nest.loops)
    distinct, batch = "NO_ALIAS" in first.guards, max(first.per_thread)
    lines = {
        f"a flat kernel: every thread of the GPU takes iterations of {names}": True,
        "the other collapsed loops, being imperfect or not rectangular, run in order": (
            not found.nest.is_whole
        ),
        "a variant without aliasing is chosen at launch if the arrays are distinct": distinct,
        "the arrays may alias: it follows pointers in memory, locks, or calls unknown code": (
            has_pointers and planner.may_alias_unseen()
        ),
        f"in a large launch each thread takes {batch} iterations at a time": batch > 1,
        "only the device knows the trip count, so a fixed grid strides over it": (
            None in planner.launch.trips[: found.dimensions]
        ),
    }
    planner.region.explanation += [line for line, holds in lines.items() if holds]
