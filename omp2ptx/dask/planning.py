"""From a call to lazy arrays, step by step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from omp2ptx.dask import (
    blocks,
    budget,
    calls,
    chains,
    extents,
    graph,
    kernels,
    nests,
    ownership,
    windows,
)
from omp2ptx.dask.calls import Call
from omp2ptx.dask.refusal import SplitError
from omp2ptx.frontend import tree
from omp2ptx.runtime.functions import Function


def call(function: Function, arguments: Sequence[Any]) -> Any:
    call = calls.bind(nests.read(function), function, arguments)
    uses = windows.find_uses(call)
    extents.check_stated(call, function)
    results = {variable: call.arrays[variable] for variable in call.written} | _written(call, uses)
    return next(iter(results.values())) if len(results) == 1 else tuple(results.values())


def _written(call: Call, uses: list[windows.Use]) -> dict[tree.Variable, Any]:
    if not any(use.access.writes for use in uses):
        return {}
    owners = ownership.decide(call, uses)
    chain = chains.find(call, uses, owners)
    if owners.refusal and not chain:
        return _flattened(call, uses, owners.refusal)
    divided = [*owners.split, *([chain.index] if chain else [])]
    program = kernels.build(call, windows.group(call, uses, divided), divided, chain)
    room = budget.find(program.library)
    plan = blocks.choose(call, program.windows, owners, chain, room)
    return graph.build(call, program, owners, plan, room.device_bytes)


def _flattened(
    call: Call, uses: list[windows.Use], refusal: SplitError
) -> dict[tree.Variable, Any]:
    """For a nest that pays no heed to its arrays' shapes, as one loop over all elements does."""
    unshaped = {use.variable for use in uses if use.pieces and not use.element}
    flat = {
        v: array.ravel() for v, array in call.arrays.items() if v in unshaped and array.ndim > 1
    }
    if flat.keys().isdisjoint(call.written):
        raise refusal
    flattened = replace(call, arrays=call.arrays | flat)
    results = _written(flattened, windows.find_uses(flattened))
    return {variable: new.reshape(call.arrays[variable].shape) for variable, new in results.items()}
