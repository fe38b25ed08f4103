"""The signatures of the functions that a file exports, as plain data.

A parameter that is declared as an array has a `length`, in elements: a number, or a list that is
`["parameter", position]`, or an operator and then its operands.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, declarations, declarators, tree, types
from omp2ptx.frontend.layout import Member, lay_out
from omp2ptx.frontend.scope import Checker, Scope
from omp2ptx.frontend.syntax import Node
from omp2ptx.frontend.toplevel import Chunk
from omp2ptx.frontend.unit import Unit

Prototype = dict[str, Any]
Length = int | list[Any]


class _UnknownLengthError(Exception):
    """The length depends on more than the values of integer parameters."""


def exported(unit: Unit) -> list[Prototype]:
    found = []
    for chunk in unit.chunks:
        if chunk.body_start is None or not chunk.names or unit.source.marker_at(chunk.start).system:
            continue
        if re.match(r"\s*static\b", unit.source.text[chunk.start : chunk.body_start]):
            continue  # which saves parsing it
        function = unit.find(chunk.names[0])
        if (
            isinstance(function, tree.Function)
            and function.external
            and "inline" not in function.attributes
        ):
            with suppress(CompileError):
                found.append(_prototype(unit, chunk, function))
    return found


def _prototype(unit: Unit, chunk: Chunk, function: tree.Function) -> Prototype:
    head, checker = unit.head_of(function), Checker(unit, scopes=[Scope()])
    parameters = declarations.declare_parameters(checker, head)[0]
    described: list[dict[str, Any]] = [
        {"name": each.name, "type": _describe(each.type)} for each in parameters
    ]
    listed = head.decl.type.args.params if getattr(head.decl.type, "args", None) else []
    for node, entry in zip(listed, described, strict=False):
        with suppress(CompileError, _UnknownLengthError):
            entry["length"] = _declared_length(checker, node, parameters)
    text = re.sub(r"(?m)^\s*#.*", "", unit.source.text[chunk.start : chunk.body_start])
    return {
        "name": function.name,
        "declaration": " ".join(text.split()).replace("( ", "(").replace(" )", ")"),
        "result": _describe(function.type.result),
        "parameters": described,
        "variadic": function.type.variadic,
    }


def _declared_length(checker: Checker, node: Node, parameters: list[tree.Variable]) -> Length:
    type_ = declarators.type_of(checker, node) if hasattr(node, "type") else types.VOID
    bounds = {
        each.variable: each.initializer.entries[0].value
        for each in checker.take_bounds()
        if isinstance(each, tree.Declare) and each.initializer
    }
    factors: list[Length] = []
    while isinstance(type_, types.Array):
        if type_.length is not None:
            factors.append(type_.length)
        elif type_.bound in bounds:
            factors.append(_length(bounds[type_.bound], parameters))
        else:
            raise _UnknownLengthError
        type_ = type_.element
    if not factors:
        raise _UnknownLengthError
    return ["elements", *factors]


def _length(node: tree.Expr, parameters: list[tree.Variable]) -> Length:
    if not isinstance(node.type, types.Integer):
        raise _UnknownLengthError
    if isinstance(value := constants.evaluate(node), int):
        return value
    match node:
        case tree.Name() if node.variable in parameters:
            return ["parameter", parameters.index(node.variable)]
        case tree.Convert() if node.type.width >= (node.operand.type.size or 0):
            return _length(node.operand, parameters)
        case tree.Binary() | tree.Compare():
            return [node.op, _length(node.left, parameters), _length(node.right, parameters)]
        case tree.Conditional():
            parts = (node.condition, node.then, node.otherwise)
            return ["?", *(_length(part, parameters) for part in parts)]
    raise _UnknownLengthError


def _describe(type_: types.Type, with_members: bool = True) -> dict[str, Any]:
    description: dict[str, Any] = {"kind": "other", "spelling": str(type_)}
    if isinstance(type_, types.Pointer):
        target = types.element_of(type_.target)
        described = _describe(target, with_members)
        description |= {"kind": "pointer", "to": described, "const": types.is_const(target)}
    elif isinstance(type_, types.Integer):
        kind = "bool" if type_ == types.BOOL else "int" if type_.signed else "uint"
        description |= {"kind": kind, "size": type_.size}
    elif isinstance(type_, types.Arithmetic) and type_ != types.FLOAT128:
        kind = "complex" if isinstance(type_, types.Complex) else "float"
        description |= {"kind": "bfloat" if type_ == types.BFLOAT16 else kind, "size": type_.size}
    elif isinstance(type_, types.Void):
        description["kind"] = "void"
    elif isinstance(type_, types.Record) and with_members:
        with suppress(CompileError):
            description |= _record(type_) if type_.size else {}
    return description


def _record(record: types.Record) -> dict[str, Any]:
    """It is `plain` if its members' types alone give its layout. Bit-fields are left out."""
    fields = [field for field in record.fields if field.bits is None]
    natural = lay_out([Member(each.name, each.type) for each in fields], record.is_union)
    return {
        "kind": "union" if record.is_union else "struct",
        "size": record.size,
        "alignment": record.alignment,
        "members": [_member(field) for field in fields],
        "plain": [field.offset for field in natural.fields] == [f.offset for f in record.fields]
        and (natural.size, natural.alignment) == (record.size, record.alignment)
        and not any(types.element_of(field.type).aligned for field in fields),
    }


def _member(field: types.Field) -> dict[str, Any]:
    shape, type_ = [], field.type
    while isinstance(type_, types.Array):
        shape.append(type_.length or 0)
        type_ = type_.element
    described = _describe(type_, with_members=not isinstance(type_, types.Pointer))
    return {"name": field.name, "offset": field.offset, "shape": shape, "type": described}
