"""The task graph: a chain of tasks for each block of output, on the pieces of chunks it needs."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import Alias, DataNode, Task, TaskRef

from omp2ptx.dask import tasks
from omp2ptx.dask.blocks import Plan
from omp2ptx.dask.bounds import Box, Ranges, Span
from omp2ptx.dask.calls import Call
from omp2ptx.dask.kernels import Phase, Program
from omp2ptx.dask.ownership import Owners
from omp2ptx.dask.windows import Window
from omp2ptx.frontend import tree

Key = Any
Source = tuple[Box, Key]  # some of an array, and the task that gives it


def build(
    call: Call, program: Program, owners: Owners, plan: Plan, memory: int
) -> dict[tree.Variable, Any]:
    """The written arrays' new values."""
    job = tasks.Job(tuple(call.scalars.values()), tuple(plan.capacities), plan.footprint, memory)
    token = tokenize(
        program.library.digest,
        [(variable.name, array.name) for variable, array in call.arrays.items()],
        [job, plan.links, *plan.cuts.values()],
        [number(call.ranges) for number in program.numbers],
    )
    return _Builder(call, program, owners, plan, job, token).results()


@dataclass(eq=False)
class _Builder:
    call: Call
    program: Program
    owners: Owners
    plan: Plan
    job: tasks.Job
    token: str
    layer: dict[Key, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.outputs = [w for w in self.program.windows if w.is_written and not w.is_carry]
        self.edges = {variable: self.call.edges(variable) for variable in self.call.arrays}
        self.library = f"omp2ptx-library-{self.program.library.digest}"
        self.layer[self.library] = DataNode(self.library, self.program.library)

    def _name(self, role: str = "") -> str:
        return f"{self.call.function.name}{role}-{self.token}"

    def _add(self, key: Key, function: Any, *inputs: Key) -> Key:
        self.layer[key] = Task(key, function, *map(TaskRef, inputs))
        return key

    def results(self) -> dict[tree.Variable, Any]:
        counts = [range(len(spans)) for spans in self.plan.cuts.values()]
        written = {block: self._chain(block) for block in product(*counts)}
        chunks = {window: self._chunks(window, written) for window in self.outputs}
        inputs = list(self.call.arrays.values())
        shared = HighLevelGraph.from_collections(self._name(), self.layer, dependencies=inputs)
        results = {}
        for window, (name, edges, layer) in chunks.items():
            layers = {**shared.layers, name: MaterializedLayer(layer)}
            needs = {self._name(), self.call.arrays[window.variable].name}
            graph = HighLevelGraph(layers, {**shared.dependencies, name: needs})
            sizes = tuple(tuple(stop - start for start, stop in pairwise(axis)) for axis in edges)
            meta = np.empty((0,) * len(sizes), window.dtype)
            results[window.variable] = da.Array(graph, name, sizes, meta=meta)
        return results

    # ---- One block ----

    def _chain(self, block: tuple[int, ...]) -> dict[Window, Source]:
        """Adds the block's tasks, and returns what the last leaves in each output."""
        cuts = zip(self.plan.cuts.items(), block, strict=True)
        ranges = self.call.ranges | {index: spans[at] for (index, spans), at in cuts}
        chained = self.program.divided[-1]
        links: list[list[tuple[Phase, Ranges]]] = [
            [("step", ranges | {chained: span}) for span in link] for link in self.plan.links
        ] or [[("step", ranges)]]
        links[0].insert(0, ("start", links[0][0][1]))
        links[-1].append(("finish", links[-1][-1][1]))
        latest: dict[Window, Source] = {}
        for number, link in enumerate(links):
            self._link((*block, number), link, latest, link is links[-1])
        return latest

    def _link(
        self,
        place: tuple[int, ...],
        link: list[tuple[Phase, Ranges]],
        latest: dict[Window, Source],
        is_last: bool,
    ) -> None:
        """Adds one task, and notes in `latest` what it writes."""
        launches, inputs = [], [self.library]
        held: dict[Window, tuple[Box, tasks.Buffer]] = {}
        for phase, ranges in (each for each in link if each[0] in self.program.phases):
            buffers = []
            for window in self.program.phases[phase]:
                box = window.box(ranges)
                is_there = window in held and held[window][0] == box
                sources = [] if is_there else self._contents(window, box, latest)
                buffers.append(self._buffer(window, ranges, box, sources))
                inputs += [key for _, key in sources]
                held[window] = box, buffers[-1]
            numbers = tuple(number(ranges) for number in self.program.numbers)
            launches.append(tasks.Launch(phase, numbers, tuple(buffers)))
        kept = [w for w in held if w.is_written and not (w.is_carry and is_last)]
        block = tasks.Block(self.job, tuple(launches), tuple(held[w][1] for w in kept))
        key = self._add((self._name(), *place), block, *inputs)
        for position, window in enumerate(kept):
            part = (self._name("-part"), *place, position)
            latest[window] = held[window][0], self._add(part, tasks.Pick(position), key)

    def _buffer(
        self, window: Window, ranges: Ranges, box: Box, sources: list[Source]
    ) -> tasks.Buffer:
        origin = self.program.origin(window, ranges)
        return tasks.Buffer(
            slot=self.program.windows.index(window),
            shape=_shape(box),
            dtype=window.dtype,
            origin=tuple(at - span.start for at, span in zip(origin, box, strict=True)),
            parts=tuple(_part(piece, box) for piece, _ in sources),
        )

    def _contents(self, window: Window, box: Box, latest: dict[Window, Source]) -> list[Source]:
        if window in latest:
            return [latest[window]] if all(_shape(box)) else []
        if window.is_carry or window.is_overwritten:
            return []
        return list(self._pieces(window.variable, box))

    def _pieces(self, variable: tree.Variable, box: Box) -> Iterator[Source]:
        """Each is cut out by a task of its own, so that a halo travels without its chunk."""
        array, edges = self.call.arrays[variable], self.edges[variable]
        touched = [
            range(bisect_right(axis, span.start) - 1, bisect_left(axis, span.stop))
            for axis, span in zip(edges, box, strict=True)
        ]
        for place in product(*touched):
            chunk = _box_at(edges, place)
            yield from self._within((chunk, (array.name, *place)), box, array.name, array.dtype)

    def _within(self, source: Source, box: Box, name: str, dtype: Any) -> list[Source]:
        """What lies in the box, if anything does."""
        whole, key = source
        piece = tuple(span.within(limit) for span, limit in zip(box, whole, strict=True))
        if not all(_shape(piece)):
            return []
        if piece == whole:
            return [source]
        own = (f"piece-{name}", *(end for span in piece for end in span))
        return [(piece, self._add(own, tasks.Cut(_shape(whole), dtype, _part(piece, whole)), key))]

    # ---- Results ----

    def _chunks(
        self, window: Window, written: dict[tuple[int, ...], dict[Window, Source]]
    ) -> tuple[str, list[list[int]], dict[Key, Any]]:
        """The array's chunks, cut further where blocks meet, with what those blocks wrote."""
        variable, name = window.variable, self._name(f"-{window.variable.name}")
        edges, borders = list(self.edges[variable]), []
        for index, spans in self.plan.cuts.items():
            claim = self.owners.split[index][variable]
            inner = sorted(claim.boundary(span.start) for span in spans[1:])
            borders.append((claim, inner))
            axis = edges[claim.axis]
            edges[claim.axis] = sorted({*axis, *(edge for edge in inner if 0 < edge < axis[-1])})

        layer: dict[Key, Any] = {}
        for place in product(*(range(len(axis) - 1) for axis in edges)):
            chunk = _box_at(edges, place)
            key: Key = (name, *place)
            passed = [(c, bisect_right(inner, chunk[c.axis].start), inner) for c, inner in borders]
            block = tuple(at if c.step > 0 else len(inner) - at for c, at, inner in passed)
            sources = self._within(written[block][window], chunk, name, window.dtype)
            if not sources or sources[0][0] != chunk:
                sources = [*self._pieces(variable, chunk), *sources]
            if len(sources) == 1:
                layer[key] = Alias(key, sources[0][1])
            else:
                parts = tuple(_part(piece, chunk) for piece, _ in sources)
                overlay = tasks.Overlay(_shape(chunk), window.dtype, parts)
                layer[key] = Task(key, overlay, *(TaskRef(each) for _, each in sources))
        return name, edges, layer


def _shape(box: Box) -> tasks.Shape:
    return tuple(span.length for span in box)


def _part(inner: Box, outer: Box) -> tasks.Part:
    corner = tuple(a.start - b.start for a, b in zip(inner, outer, strict=True))
    return tasks.Part(corner, _shape(inner))


def _box_at(edges: Sequence[Sequence[int]], place: Sequence[int]) -> Box:
    return tuple(Span(axis[at], axis[at + 1]) for axis, at in zip(edges, place, strict=True))
