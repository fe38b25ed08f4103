"""Which loops can be cut into blocks that each own a box of every written array.

The tile compiler's analysis assumes ordinary arguments. This proves, from the call's own numbers,
that an index picks out a stretch of some axis: `step * index` plus something in a span no wider
than the step.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from omp2ptx.dask.bounds import Span, hull, span_of
from omp2ptx.dask.calls import Call
from omp2ptx.dask.refusal import SplitError
from omp2ptx.dask.windows import Use, row_bytes, rows_used
from omp2ptx.frontend import tree
from omp2ptx.tile.polynomials import Index, Polynomial


class Claim(NamedTuple):
    axis: int
    step: int
    rest: Span

    def boundary(self, cut: int) -> int:
        """Where along the axis the iterations before a cut meet those after it."""
        return self.step * (cut if self.step > 0 else cut - 1) + self.rest.start

    def cut_at(self, boundary: int) -> int:
        return -((self.rest.start - boundary) // self.step) + (self.step < 0)


@dataclass
class Owners:
    split: dict[Index, dict[tree.Variable, Claim]] = field(default_factory=dict)
    independent: list[Index] = field(default_factory=list)  # those, and some that share their axes
    refusal: SplitError | None = None  # why none is split


def decide(call: Call, uses: list[Use]) -> Owners:
    written = {use.variable for use in uses if use.access.writes}
    by_array = {v: [u for u in uses if u.variable is v] for v in call.arrays if v in written}
    owners = Owners()
    axes = [index for index in call.function.subject.parallelism.axes if index in call.ranges]
    for index in axes:
        claims = {}
        for variable, own in by_array.items():
            taken = [each[variable].axis for each in owners.split.values()]
            if found := [c for c in claims_of(call, own, index) if c.axis not in taken]:
                claims[variable] = found[0]
        if len(claims) == len(by_array):
            owners.split[index] = claims
        if all(claims_of(call, own, index, owners.independent) for own in by_array.values()):
            owners.independent.append(index)
    if not owners.split:
        owners.refusal = _refusal(call, by_array, axes)
    return owners


def claims_of(call: Call, uses: list[Use], index: Index, same: Sequence[Index] = ()) -> list[Claim]:
    """The axes on which two iterations differ if they differ in `index` and agree in `same`."""
    if not all(use.element for use in uses):
        return _claims_of_rows(call, uses, index)
    claims = []
    for axis in range(len(uses[0].subscripts)):
        subscripts = [use.subscripts[axis] for use in uses]
        agreed = [i for i in (index, *same) if len({each.factor(i) for each in subscripts}) == 1]
        step = subscripts[0].factor(index).constant_term
        rest = hull(span_of(each.without(agreed), call.ranges) for each in subscripts)
        if index in agreed and rest.length <= abs(step):
            claims.append(Claim(axis, step, rest))
    return claims


def _claims_of_rows(call: Call, uses: list[Use], index: Index) -> list[Claim]:
    """For a slab: guesses the step from a factor or from two iterations, and then proves it."""
    array, whole = call.arrays[uses[0].variable], call.ranges[index]
    row, rows = row_bytes(array), Span(0, array.shape[0])
    steps = [p.value.factor(index).constant_term // row for p in uses[0].pieces or ()]
    for at in (whole.start, sum(whole) // 2):
        one, two = (rows_used(uses, row, {index: Span(i, i + 1)}, rows) for i in (at, at + 1))
        steps.append(two.start - one.start)
    for step in filter(None, dict.fromkeys(steps)):
        moved = Polynomial.of(index) * step
        reach = span_of(moved, call.ranges)
        limits = Span(-reach.stop - abs(step), rows.stop - reach.start + abs(step))
        rest = rows_used(uses, row, {index: whole}, limits, moved)
        if rest.length <= abs(step):
            return [Claim(0, step, rest)]
    return []


def _refusal(call: Call, by_array: dict[tree.Variable, list[Use]], axes: list[Index]) -> SplitError:
    function = call.function
    outermost = function.nest.loops[0]
    if axes:
        array = next(v for v, own in by_array.items() if not claims_of(call, own, axes[0]))
        texts = " and ".join(dict.fromkeys(f"'{use.access.text}'" for use in by_array[array]))
        reason = f"blocks of '{axes[0].name}' would not keep to their own parts of '{array.name}'"
        return function.refusal(
            f"{reason}, given {texts} and the shape {call.arrays[array].shape}",
            by_array[array][0].access.node.at,
        )
    if obstacle := function.subject.parallelism.obstacles.get(outermost):
        return function.refusal(f"its outer loop must run in order: {obstacle.reason}", obstacle.at)
    return function.refusal("the arguments do not give its loops' bounds", outermost.source.at)
