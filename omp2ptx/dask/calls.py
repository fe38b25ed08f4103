"""One call of a tile function: its arguments, and the numbers that they put in the analysis."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np

from omp2ptx.dask import preamble
from omp2ptx.dask.bounds import Span, has_solution, span_of
from omp2ptx.dask.nests import TileFunction
from omp2ptx.frontend import constants, tree, types
from omp2ptx.frontend.traversal import walk
from omp2ptx.runtime.arguments import converter
from omp2ptx.runtime.functions import Function
from omp2ptx.tile.nest import Loop
from omp2ptx.tile.polynomials import Index, Monomial, Parameter, Polynomial
from omp2ptx.tile.rewriting import substituted

_STAND_IN_SPACING = 1 << 48  # beyond any address, so that a stray access faults


@dataclass(eq=False)
class Call:
    function: TileFunction
    arrays: dict[tree.Variable, Any] = field(
        default_factory=dict
    )  # Dask's; none for a null pointer
    scalars: dict[tree.Variable, Any] = field(default_factory=dict)
    values: dict[tree.Variable, tree.Expr] = field(default_factory=dict)  # as constants
    computed: dict[tree.Variable, int] = field(default_factory=dict)  # by running declarations
    ranges: dict[Index, Span] = field(default_factory=dict)  # where they are known
    fixed: set[Index] = field(default_factory=set)  # whose loops always cover just that range

    @property
    def written(self) -> list[tree.Variable]:
        stores = self.function.nest.effects
        named = {access.array.variable for access in stores if access.array}
        return [variable for variable in self.arrays if variable in named]

    def edges(self, variable: tree.Variable) -> list[list[int]]:
        """Of an array's chunks, along each axis."""
        return [[0, *accumulate(sizes)] for sizes in self.arrays[variable].chunks]

    def stand_in(self, pointer: tree.Variable) -> int:
        """An address for code that tests or moves a pointer whose accesses go elsewhere."""
        number = self.function.parameters.index(pointer) + 1
        return number * _STAND_IN_SPACING if pointer in self.arrays else 0

    def number(self, expression: tree.Expr) -> int | None:
        value = constants.evaluate(substituted(expression, self.values))
        return value if isinstance(value, int) else None

    def known(self, polynomial: Polynomial) -> Polynomial:
        """In the indices alone."""
        terms: list[tuple[Monomial, int]] = []
        for monomial, factor in polynomial.terms:
            factor *= math.prod(self._value(s) for s in monomial if isinstance(s, Parameter))
            terms.append((tuple(s for s in monomial if isinstance(s, Index)), factor))
        return Polynomial.sum(terms)

    def _value(self, parameter: Parameter) -> int:
        value = self.number(parameter.expression)
        if value is None:
            reason = f"{parameter.name} is a bound or a stride that the arguments do not give"
            raise self.function.refusal(reason, parameter.expression.at)
        return types.LONG.wrap(value)


def bind(function: TileFunction, loaded: Function, arguments: Sequence[Any]) -> Call:
    call, dtypes = Call(function), loaded.dtypes
    names, described = loaded.__signature__.parameters, loaded.prototype["parameters"]
    for variable, name, each, value in zip(
        function.parameters, names, described, arguments, strict=True
    ):
        subject = f"{function.name}(): '{name}' ({each['type']['spelling']})"
        if not isinstance(variable.type, types.Pointer):
            converter(each["type"], subject)(value, [])
            call.scalars[variable] = value
            if isinstance(variable.type, types.Integer):
                _define(call, variable, int(value))
            elif isinstance(variable.type, types.Floating):
                _define(call, variable, float(value))
            continue
        if value is not None:
            call.arrays[variable] = _array(value, dtypes.get(name), subject)
        _define(call, variable, call.stand_in(variable))
    for variable in function.subject.own_variables:
        call.values.pop(variable, None)
    _declare_all(call)
    for doubt in function.nest.doubts:
        if any(has_solution([*map(call.known, case)]) for case in doubt.cases):
            at = doubt.loop.source.at if doubt.loop else None
            raise function.refusal(f"with these arguments, {doubt.reason}", at)
    for loop in function.nest.loops:
        _measure(call, loop)
    return call


def _array(value: Any, dtype: Any, subject: str) -> Any:
    if isinstance(value, np.ndarray):
        value = da.from_array(value, chunks=-1, name=False)
    if not isinstance(value, da.Array):
        raise TypeError(f"{subject} must be a Dask or NumPy array, not {type(value).__name__}")
    if value.dtype.hasobject or (dtype is not None and value.dtype != dtype):
        wanted = "numbers" if dtype is None else dtype
        raise TypeError(f"{subject} must be an array of {wanted}, not one of {value.dtype}")
    if math.isnan(value.size):
        raise ValueError(f"{subject} has chunks of unknown size; see compute_chunk_sizes()")
    return value if value.ndim else value.reshape(1)


def _define(call: Call, variable: tree.Variable, value: constants.Number | None) -> None:
    if value is not None and (held := constants.convert(value, variable.type)) is not None:
        call.values[variable] = tree.Constant(variable.type, held)


def _declare_all(call: Call) -> None:
    function = call.function
    for variable in function.statics:
        if not variable.weak:  # or another file may have its value
            initializer = variable.initializer() if variable.initializer else tree.Initializer([])
            _initialize(call, variable, initializer)
    opaque = []
    for declaration in function.declarations:
        variable, given = declaration.variable, declaration.initializer
        if (
            given
            and not _initialize(call, variable, given)
            and _needs_running(call, variable, given)
        ):
            opaque.append(variable)
    if opaque:
        call.computed = preamble.values_of(function, opaque, call.scalars)
        for variable, value in call.computed.items():
            _define(call, variable, value)


def _initialize(call: Call, variable: tree.Variable, initializer: tree.Initializer) -> bool:
    """False if it is a number that could be known, and is not."""
    if variable in call.function.subject.own_variables or types.is_aggregate(variable.type):
        return True
    given = [substituted(entry.value, call.values) for entry in initializer.entries]
    _define(call, variable, constants.evaluate(given[-1]) if given else 0)
    return variable in call.values


def _needs_running(call: Call, variable: tree.Variable, initializer: tree.Initializer) -> bool:
    """Arithmetic on known numbers that has no value, as a division by zero, is not worth a run."""
    nodes = walk(substituted(initializer, call.values))
    return (
        isinstance(variable.type, types.Integer)
        and variable.type.width <= types.LONG.width
        and any(isinstance(node, tree.Call | tree.Primitive | tree.Name) for node in nodes)
    )


def _measure(call: Call, loop: Loop) -> None:
    """A loop whose bounds move gets the range that holds all of its ranges."""
    index, form = loop.index, loop.form
    if not (index and form and isinstance(form.variable.type, types.Integer)):
        return
    count, lower, step = map(call.number, (form.trip_count(), form.lower, form.step))
    if count is not None and lower is not None and step is not None:
        last = lower + (count - 1) * step
        moves_down = step < 0 and loop.counts_itself
        start = last if moves_down else lower if loop.counts_itself else 0
        call.ranges[index] = Span(start, start + count)
        call.fixed.add(index)
    elif loop.first is not None and loop.last is not None:
        ends = [_span(call.known(end), call.ranges) for end in (loop.first, loop.last)]
        if ends[0] is not None and ends[1] is not None:
            call.ranges[index] = Span(ends[0].start, ends[1].stop)


def _span(value: Polynomial, ranges: Mapping[Index, Span]) -> Span | None:
    return span_of(value, ranges) if ranges.keys() >= set(value.indices) else None
