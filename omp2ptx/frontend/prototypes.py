"""The signatures of the functions that a file exports, as plain data."""

from __future__ import annotations

from typing import Any

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import tree, types
from omp2ptx.frontend.unit import Unit

Prototype = dict[str, Any]


def exported(unit: Unit) -> list[Prototype]:
    found = []
    for chunk in unit.chunks:
        if chunk.body_start is None or not chunk.names or unit.source.marker_at(chunk.start).system:
            continue
        function = unit.find(chunk.names[0])
        if (
            not isinstance(function, tree.Function)
            or not function.external
            or "inline" in function.attributes
        ):
            continue
        try:
            parameters = unit.parameters_of(function)
        except CompileError:
            continue
        found.append(
            {
                "name": function.name,
                "result": _describe(function.type.result),
                "parameters": [{"name": p.name, "type": _describe(p.type)} for p in parameters],
                "variadic": function.type.variadic,
            }
        )
    return found


def _describe(type_: types.Type) -> dict[str, Any]:
    description: dict[str, Any] = {"kind": "other", "spelling": str(type_)}
    if isinstance(type_, types.Pointer):
        target = types.element_of(type_.target)
        description |= {"kind": "pointer", "to": _describe(target), "const": types.is_const(target)}
    elif isinstance(type_, types.Integer):
        kind = "bool" if type_ == types.BOOL else "int" if type_.signed else "uint"
        description |= {"kind": kind, "size": type_.size}
    elif isinstance(type_, types.Arithmetic) and type_ not in (types.BFLOAT16, types.FLOAT128):
        kind = "complex" if isinstance(type_, types.Complex) else "float"
        description |= {"kind": kind, "size": type_.size}
    elif isinstance(type_, types.Void):
        description["kind"] = "void"
    return description
