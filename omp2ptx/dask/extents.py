"""Refuses arrays that are too short for a call, as the same call on one device does."""

from __future__ import annotations

from omp2ptx.dask.bounds import has_solution
from omp2ptx.dask.calls import Call
from omp2ptx.frontend import operators, tree, types
from omp2ptx.offload import items
from omp2ptx.runtime.functions import Function
from omp2ptx.runtime.packing import declared_length, too_short
from omp2ptx.tile.nest import Access
from omp2ptx.tile.pieces import Piece


def check_access(call: Call, access: Access, variable: tree.Variable, pieces: list[Piece]) -> None:
    """Not where data may keep in an access that seems out."""
    array = call.arrays[variable]
    for piece in pieces if access.is_derivable else ():
        before, beyond = -piece.value - 1, piece.value + (access.size - array.nbytes - 1)
        if any(has_solution([*piece.constraints, outside]) for outside in (before, beyond)):
            raise _outside(call, access.node, access.text, variable)


def check_stated(call: Call, loaded: Function) -> None:
    """Declarations and sections are all that is known of an array whose subscripts are data."""
    function = call.function
    values = {
        position: int(call.scalars[variable])
        for position, variable in enumerate(function.parameters)
        if isinstance(variable.type, types.Integer)
    }
    described = zip(loaded.__signature__.parameters, loaded.prototype["parameters"], strict=True)
    for variable, (name, each) in zip(function.parameters, described, strict=True):
        if variable in call.arrays and "length" in each and name in loaded.dtypes:
            needed, length = declared_length(each["length"], values), call.arrays[variable].size
            if length < needed:
                subject = f"{function.name}(): '{name}' ({each['type']['spelling']})"
                too_short(subject, needed, length)
    for clause in function.subject.construct.clauses:
        for item in clause.items if clause.name == "map" else ():
            if item.sections and item.variable and item.variable in call.arrays:
                _check_section(call, item, item.variable)


def _check_section(call: Call, item: tree.Item, variable: tree.Variable) -> None:
    size = call.number(items.byte_count(item))
    first = call.number(operators.address_of(items.first_element(item)))
    start = 0 if first is None else first - call.stand_in(variable)
    if size and not 0 <= start <= call.arrays[variable].nbytes - size:
        raise _outside(call, item, item.text, variable)


def _outside(call: Call, node: tree.Node, text: str, variable: tree.Variable) -> ValueError:
    return ValueError(
        f"{node.at or call.function.subject.construct.at}: {call.function.name}(): '{text}' "
        f"reaches outside '{variable.name}', whose shape is {call.arrays[variable].shape}"
    )
