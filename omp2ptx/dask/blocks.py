"""Where to cut the loops: at the arrays' chunks, and further until a block fits the device."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

from omp2ptx.dask.bounds import Span, hull, span_of
from omp2ptx.dask.budget import Budget
from omp2ptx.dask.calls import Call
from omp2ptx.dask.chains import Chain
from omp2ptx.dask.ownership import Claim, Owners
from omp2ptx.dask.windows import Window
from omp2ptx.tile.polynomials import Index

Cuts = dict[Index, list[Span]]
Lengths = dict[Index, int]

_AT_ONCE = 2  # blocks on a device, so that one is copied while the other is computed
_PER_WORKER = 4  # blocks at least, of a large call; the first and the last overlap nothing
_LARGE = 256 << 20  # bytes of traffic; below this, blocks simply follow chunks
_WASTEFUL = 1.25  # chunks are overruled if they cause so much more traffic than is needed
_WORTH_A_CUT = 0.85  # of the memory before it
_TILE = 128  # long stretches are cut at multiples of this, which keeps tiles whole and rows aligned
_CARRY_RATIO = 8  # a task of a chain reads so much more than it passes on through the host


@dataclass
class Plan:
    cuts: Cuts  # of the indices that are split
    links: list[list[Span]]  # the chain's tasks, each with its steps
    capacities: list[int]  # for each window
    footprint: int


def choose(
    call: Call, windows: list[Window], owners: Owners, chain: Chain | None, budget: Budget
) -> Plan:
    sizer = _Sizer(call, windows, list(owners.split), chain.index if chain else None, budget)
    sizer.require_room()
    cuts = sizer.fitted(
        {index: _at_chunks(call, windows, owners, index) for index in sizer.indices}
    )
    if sizer.traffic(_longest(cuts)) > _LARGE:
        free = sizer.fitted({index: [call.ranges[index]] for index in sizer.indices})
        if sizer.traffic(_longest(cuts)) > _WASTEFUL * sizer.traffic(_longest(free)):
            cuts = free
    capacities = [_capacity(call, window, cuts) for window in windows]
    links = sizer.linked(cuts.pop(chain.index), capacities) if chain else []
    return Plan(cuts, links, capacities, sizer.footprint(capacities))


def _longest(cuts: Cuts) -> Lengths:
    return {index: max(span.length for span in spans) for index, spans in cuts.items()}


def _capacity(call: Call, window: Window, cuts: Cuts) -> int:
    blocks = [call.ranges]
    for index in cuts.keys() & window.indices:
        blocks = [block | {index: span} for block in blocks for span in cuts[index]]
    return max(map(window.bytes_for, blocks))


def _at_chunks(call: Call, windows: list[Window], owners: Owners, index: Index) -> list[Span]:
    """Follows the first array that has several chunks along the index, the written ones first."""
    claims = list(owners.split.get(index, {}).items())
    others = owners.split.keys() - {index}
    for window in (window for window in windows if window.uses and not window.is_written):
        for axis, subscript in enumerate(window.forms[0] if window.forms else ()):
            if index in subscript.indices and others.isdisjoint(subscript.indices):
                rests = (form[axis].without([index]) for form in window.forms)
                middle = (sum(hull(span_of(rest, call.ranges) for rest in rests)) - 1) // 2
                step = subscript.factor(index).constant_term
                claims.append((window.variable, Claim(axis, step, Span(middle, middle + 1))))
    whole = call.ranges[index]
    for variable, claim in claims:
        if len(edges := call.edges(variable)[claim.axis]) > 2:
            found = set(map(claim.cut_at, edges[1:-1]))
            inner = sorted(cut for cut in found if whole.start < cut < whole.stop)
            return [Span(*ends) for ends in pairwise([whole.start, *inner, whole.stop])]
    return [whole]


@dataclass
class _Sizer:
    call: Call
    windows: list[Window]
    split: list[Index]
    chained: Index | None
    budget: Budget

    @property
    def indices(self) -> list[Index]:
        return [*self.split, *([self.chained] if self.chained else [])]

    def sizes(self, lengths: Lengths) -> list[int]:
        """The most that each window needs at the start, in the middle and at the end."""
        ranges = self.call.ranges
        samples = [
            ranges | {i: _placed(ranges[i], length, half) for i, length in lengths.items()}
            for half in (0, 1, 2)
        ]
        return [max(map(window.bytes_for, samples)) for window in self.windows]

    def footprint(self, sizes: list[int]) -> int:
        """An operand that several blocks share counts twice: a product may pack a copy of it."""
        return sum(
            size * (1 if window.is_written or window.indices.issuperset(self.split) else 2)
            for window, size in zip(self.windows, sizes, strict=True)
        )

    def memory(self, lengths: Lengths) -> int:
        return self.footprint(self.sizes(lengths))

    def count(self, lengths: Lengths) -> int:
        return math.prod(-(-self.call.ranges[i].length // lengths[i]) for i in self.split)

    def traffic(self, lengths: Lengths) -> float:
        """The bytes that all blocks copy."""
        own = {index: lengths[index] for index in self.split}
        count = math.prod(self.call.ranges[index].length / own[index] for index in own)
        sizes = zip(self.windows, self.sizes(own), strict=True)
        return count * sum(size for window, size in sizes if not window.is_carry)

    def require_room(self) -> None:
        least, memory = self.sizes(dict.fromkeys(self.indices, 1)), self.budget.device_bytes
        if sum(least) > memory:
            name = self.windows[least.index(max(least))].variable.name
            raise self.call.function.refusal(
                f"even one iteration needs {sum(least)} bytes, {max(least)} of them for '{name}', "
                f"and blocks may take {memory} of the device's memory"
            )

    def fitted(self, cuts: Cuts) -> Cuts:
        lengths, budget = _longest(cuts), self.budget
        least = self.memory(dict.fromkeys(lengths, 1))
        share = max(budget.device_bytes // _AT_ONCE, min(budget.device_bytes, 2 * least), least)
        while self.memory(lengths) > share:
            lengths = self._halved(lengths, self.indices)
        while (
            self.count(lengths) < _PER_WORKER * budget.workers
            and self.traffic(lengths) / self.count(lengths) > _LARGE
            and any(lengths[index] > 1 for index in self.split)
        ):
            lengths = self._halved(lengths, self.split)
        return {i: [part for span in cuts[i] for part in _parts(span, lengths[i])] for i in cuts}

    def _halved(self, lengths: Lengths, indices: list[Index]) -> Lengths:
        """For the least traffic, among the cuts that save much memory; else for the most memory."""
        enough = _WORTH_A_CUT * self.memory(lengths)

        def cost(index: Index) -> tuple[float, ...]:
            halved = _half(lengths, index)
            extra = round(self.traffic(halved) / max(1, self.traffic(lengths)), 2)
            return max(self.memory(halved), enough), extra, -lengths[index]

        return _half(lengths, min((index for index in indices if lengths[index] > 1), key=cost))

    def linked(self, steps: list[Span], capacities: list[int]) -> list[list[Span]]:
        """Within a task, what the chain carries stays on the device."""
        sizes = list(zip(self.windows, capacities, strict=True))
        carried = sum(size for window, size in sizes if window.is_written)
        read = sum(size for window, size in sizes if self.chained in window.indices)
        most = min(_CARRY_RATIO * carried, self.budget.host_bytes) // max(1, read)
        per_task = -(-len(steps) // -(-len(steps) // max(1, most)))
        return [steps[first : first + per_task] for first in range(0, len(steps), per_task)]


def _half(lengths: Lengths, index: Index) -> Lengths:
    return lengths | {index: _rounded(-(-lengths[index] // 2))}


def _parts(span: Span, longest: int) -> list[Span]:
    even = math.ceil(span.length / math.ceil(span.length / longest))
    step = min(longest, _rounded(even))
    return [Span(start, min(start + step, span.stop)) for start in range(*span, step)]


def _rounded(length: int) -> int:
    return math.ceil(length / _TILE) * _TILE if length > 2 * _TILE else length


def _placed(whole: Span, length: int, half: int) -> Span:
    start = whole.start + (whole.length - length) * half // 2
    return Span(start, start + length)
