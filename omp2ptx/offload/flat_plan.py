"""Plans the variants of a flat region, from the fastest to the one that fits any launch."""

from __future__ import annotations

from dataclasses import dataclass, replace

from omp2ptx.frontend import operators, tree, types
from omp2ptx.offload import (
    captures,
    early_loads,
    flat,
    lockstep,
    reductions,
    splitting,
    streams,
    subscripts,
    tallies,
)
from omp2ptx.offload.effects import scratch_variables
from omp2ptx.offload.footprints import Footprints
from omp2ptx.offload.model import Capture, Passing, Shape
from omp2ptx.offload.planner import Planner, inside
from omp2ptx.offload.privatization import Privates

_SINGLY = (1, 1, 1)
_ROW_READERS = 1280  # threads of a multiprocessor, which leaves each the registers for its vectors
_ROW_READER_NODES = 300


@dataclass
class _Draft:
    """A variant, before the kernels' parameters are known."""

    body: tree.Stmt
    batch: tuple[int, ...]
    threads: int
    copies: frozenset[tree.Variable]  # of tallies
    guards: tuple[str, ...] = ()
    is_exact: bool = False  # it needs blocks of `threads`
    resident_blocks: int | None = None
    reads_rows: bool = False  # in vectors
    vectors: frozenset[tree.Variable] = frozenset()  # arrays that should be aligned


def plan(planner: Planner, found: flat.FlatRegion, splits: bool) -> None:
    code, launch = planner.code, planner.launch
    planner.share_changing_scalars(scratch_variables(found.nest.body))
    privates = planner.target_privates()
    reduced = tallies.of_reductions(code, found)
    shared = {tally.variable for tally in reduced}
    found = replace(found, reductions=[r for r in found.reductions if r.variable not in shared])
    league = planner.league(privates, found.reductions, is_flat=True)
    updated = (
        [] if planner.may_alias_unseen() else tallies.of_atomics(code, found, planner.data.captures)
    )
    for extent in (tally.extent for tally in updated if tally.extent):
        planner.data.captures[extent] = Capture(extent, Passing.EXTENT, False, written=False)

    split = None
    if splits and _has_own_block(planner) and not (reduced or updated):
        split = splitting.recognize(code, found, planner.values(), not planner.may_alias_unseen())
    reads_rows = splits and not (isinstance(split, splitting.Split) and split.coalesces)
    drafts = _Drafter(planner, found, privates, league, reduced).drafts(reads_rows)
    if updated:
        guards = ("SMALL_EXTENTS",) * any(tally.extent for tally in updated)
        fastest = _Drafter(planner, found, privates, league, [*reduced, *updated]).drafts(False)[0]
        drafts.insert(0, replace(fastest, guards=guards))
    parameters = planner.parameters(*(draft.body for draft in drafts))
    launch.trips = [planner.shape.hint(count) for count in found.trip_counts()]
    sharing = _add_split(planner, split, privates, league, parameters)

    unaliased = planner.unaliased(parameters)
    for number, draft in enumerate(drafts, 1):
        is_last = number == len(drafts)
        if not (is_last or unaliased or draft.is_exact):
            continue
        bound = captures.bind_parameters(parameters, draft.body)
        variant = planner.add_variant(parameters, league, bound, "_tally" * bool(draft.copies))
        variant.shape = Shape.WAVE if draft.copies else Shape.FLAT
        variant.dimensions = found.dimensions
        variant.threads, variant.per_thread = draft.threads, draft.batch
        variant.kernel.team_variables = draft.copies
        if not is_last:
            variant.guards = draft.guards
            planner.assume_apart(variant, parameters, draft.vectors)
        variant.guards += ("FULL_BLOCKS",) * draft.is_exact
        if draft.is_exact or draft.resident_blocks:
            variant.kernel.max_threads = draft.threads
            variant.kernel.resident_blocks = draft.resident_blocks
    _explain(planner, found, any(p.type == types.VOID_POINTER for p in parameters.values()))
    planner.region.explanation += sharing
    planner.region.explanation += ["each thread reads its rows in vectors"] * drafts[-1].reads_rows
    planner.region.explanation += [
        f"each block gathers its updates of '{tally.variable.name}' in shared memory"
        + ", if that is small and distinct from the other arrays" * (tally in updated)
        for tally in (*reduced, *updated)
    ]


def _has_own_block(planner: Planner) -> bool:
    return planner.launch.thread_limit is None and planner.launch.num_threads is None


@dataclass
class _Drafter:
    planner: Planner
    found: flat.FlatRegion
    privates: Privates
    league: reductions.League
    tallied: list[tallies.Tally]

    def drafts(self, reads_rows: bool) -> list[_Draft]:
        """The last one needs no guard. `reads_rows` is for inner loops that no threads share."""
        planner, found = self.planner, self.found
        is_exact_sum = all(isinstance(r.element, types.Integer) for r in found.reductions)
        if self.tallied or (found.reductions and is_exact_sum):
            stream = tallies.stream_of(planner.code, found, self.tallied, planner.own(found.leaves))
            if stream and (self.tallied or streams.width(stream) > found.batch[0]):
                return [self._draft(found, (streams.width(stream), 1, 1), stream=stream)]
        if reads_rows and not self.tallied:
            nest = streams.with_vector_loops(planner.code, found.nest, planner.own(found.leaves))
            if nest is not found.nest:
                draft = self._draft(replace(found, nest=nest), _SINGLY)
                if _has_own_block(planner) and found.summary.size <= _ROW_READER_NODES:
                    draft.resident_blocks = _ROW_READERS // draft.threads
                return [replace(draft, reads_rows=True)] * 2
        return [self._batched(), self._draft(found, _SINGLY)]

    def _batched(self) -> _Draft:
        planner, found = self.planner, self.found
        nest, batch, unit = found.nest, found.batch, planner.code.unit
        if not _has_own_block(planner) or batch == _SINGLY:
            return self._draft(found, batch if found.dimensions > 1 else _SINGLY)
        if self.tallied:
            return replace(self._draft(found, batch), is_exact=True)
        if found.is_solid_stencil and planner.shape.is_free_to_cover(found.trip_counts()):
            batch = flat.PLANES
        footprints, arrays = Footprints.within(unit, nest), frozenset[tree.Variable]()
        if found.is_stencil and not planner.may_alias_unseen():
            # In a loop over the grid, LLVM would hoist the factors and run out of registers.
            if batch == flat.PLANES and not unit.settings.wrapping_signed:
                nest = subscripts.factored(nest, nest.loops[0].variable, footprints)
            nest, early = early_loads.taken_out(nest, footprints)
            found = replace(found, nest=nest, early=early)
        elif not planner.may_alias_unseen():
            run, arrays = streams.narrow_run(nest, footprints)
            if arrays:
                found, batch = replace(found, nest=subscripts.with_wide_counter(nest)), (run, 1, 1)
        draft = self._draft(found, batch, side_by_side=bool(arrays))
        return replace(draft, is_exact=True, vectors=arrays, resident_blocks=found.resident_blocks)

    def _draft(
        self,
        found: flat.FlatRegion,
        batch: tuple[int, ...],
        side_by_side: bool = False,
        stream: tree.Deref | None = None,
    ) -> _Draft:
        context = self.privates.context
        copies = tallies.Lowered(context, found, self.tallied)
        threads = tallies.THREADS if self.tallied else self.found.threads
        lowered = flat.Lowered(context, copies.region, self.league, threads)
        body = lowered.streamed(stream) if stream else lowered.statement(batch, side_by_side)
        body = inside(self.privates, copies.around(body) if self.tallied else body)
        return _Draft(body, batch, threads, copies.team_variables)


def _add_split(
    planner: Planner,
    split: splitting.Split | str | None,
    privates: Privates,
    league: reductions.League,
    parameters: dict[Capture, tree.Variable],
) -> list[str]:
    """Adds a variant whose inner loops threads share, if it can. Returns the explanation."""
    is_unaliased = not planner.may_alias_unseen()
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
    planner.launch.trips += [*[operators.lvalue(1)] * (2 - len(planner.launch.trips)), inner]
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
        "it moves vectors if those of structs or narrow numbers are aligned": "ALIGNED"
        in first.guards,
        "the arrays may alias: it follows pointers in memory, locks, or calls unknown code": (
            has_pointers and planner.may_alias_unseen()
        ),
        f"in a large launch each thread takes {batch} iterations at a time": batch > 1,
        "only the device knows the trip count, so a fixed grid strides over it": (
            None in planner.launch.trips[: found.dimensions]
        ),
    }
    planner.region.explanation += [line for line, holds in lines.items() if holds]
