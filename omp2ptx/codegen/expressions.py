"""Translates expressions."""

from __future__ import annotations

from collections.abc import Callable
from itertools import permutations
from math import gcd
from typing import Any

from omp2ptx.codegen import arithmetic, atomics, calls, formats, ir, memory, statements
from omp2ptx.codegen.frame import Frame
from omp2ptx.codegen.ir import Value
from omp2ptx.codegen.memory import Place
from omp2ptx.frontend import constants, operators, tree, types
from omp2ptx.frontend.traversal import base_pointer, has_effects, same_expression


def value(frame: Frame, node: tree.Expr) -> Value:
    outer = frame.at
    frame.locate(node.at)
    result = _RULES[type(node)](frame, node)
    frame.locate(outer)
    return result


def discard(frame: Frame, node: tree.Expr) -> None:
    """Evaluates for the effects alone."""
    if isinstance(node, tree.Atomic):
        frame.locate(node.at)
        atomics.atomic(frame, node, used=False)
    elif isinstance(node, tree.Sequence):
        statements.run_all(frame, node.statements)
        if node.value:
            discard(frame, node.value)
    elif isinstance(node, tree.Convert):
        discard(frame, node.operand)
    elif isinstance(node, tree.Call) and (simple := formats.for_driver(frame.module.code, node)):
        calls.print_directly(frame, *simple)
    elif not isinstance(node, tree.Name | tree.Constant):
        value(frame, node)


def condition(frame: Frame, node: tree.Expr) -> Value:
    """The expression's truth, as an i1."""
    out = frame.out
    if isinstance(node, tree.Compare):
        left, right = value(frame, node.left), value(frame, node.right)
        return arithmetic.compare(frame, node.op, node.left.type, left, right)
    if not isinstance(node, tree.Logical):
        return arithmetic.truth(frame, node.type, value(frame, node))
    second, done = out.fresh("second"), out.fresh("decided")
    targets = (second, done) if node.op == "&&" else (done, second)
    out.branch(condition(frame, node.left), *targets)
    early = f"[ {'false' if node.op == '&&' else 'true'}, %{out.block} ]"
    out.start(second)
    late = out.leave_with(condition(frame, node.right), done)
    out.start(done)
    return out.phi("i1", early, late)


def place(frame: Frame, node: tree.Expr) -> Place:
    """Where an lvalue is. Any other value is put in a temporary."""
    match node:
        case tree.Name():
            frame.locate(node.at)
            return Place(frame.address(node.variable), node.type, node.variable.alignment)
        case tree.String():
            return Place(frame.module.statics.string(node.data), node.type, node.type.alignment)
        case tree.Deref():
            address = value(frame, node.pointer)
            frame.module.note_dereference(node, frame)
            return Place(address, node.type, _alignment(node))
        case tree.Member():
            bitfield = None if node.field.bits is None else node.field
            whole = place(frame, node.base)
            return memory.part_of(frame, whole, node.type, node.field.offset, bitfield)
        case tree.Part():
            whole, offset = place(frame, node.base), node.imaginary * (node.type.size or 0)
            type_ = types.qualified(node.type, whole.type.qualifiers)
            return memory.part_of(frame, whole, type_, offset)
    result = value(frame, node)
    if types.is_aggregate(node.type):
        return Place(result, node.type, node.type.natural_alignment)
    spilled = Place(frame.temporary(node.type), node.type, node.type.alignment)
    memory.store(frame, spilled, result)
    return spilled


def _alignment(node: tree.Expr) -> int:
    """What an lvalue's address is a multiple of: in a packed struct, less than its type says."""
    if isinstance(node, tree.Member):
        return gcd(_alignment(node.base), node.field.offset)
    if not isinstance(node, tree.Deref):
        return node.type.alignment
    own = gcd(node.type.alignment, node.type.size or 0)  # an over-aligned type's arrays are dense
    base = base_pointer(node.pointer)
    if isinstance(base, tree.AddressOf) and isinstance(base.operand, tree.Member | tree.Deref):
        return gcd(own, _alignment(base.operand))
    return own


def _load(frame: Frame, node: tree.Expr) -> Value:
    if isinstance(node, tree.Name) and node.variable.value is not None:
        return ir.constant(node.type, node.variable.value)
    if _is_atomic(node):
        return atomics.access(frame, node, None)
    where = place(frame, node)
    return ir.NOTHING if node.type == types.VOID else memory.load(frame, where)


def _is_atomic(node: tree.Expr) -> bool:
    return "_Atomic" in node.type.qualifiers and operators.is_lvalue(node)


def _address(frame: Frame, node: tree.AddressOf) -> Value:
    if isinstance(node.operand, tree.FunctionName):
        return frame.module.function(node.operand.function, frame)
    return place(frame, node.operand).address


def _convert(frame: Frame, node: tree.Convert) -> Value:
    if node.type == types.VOID:
        discard(frame, node.operand)
        return ir.NOTHING
    if types.is_aggregate(node.type):
        return value(frame, node.operand)
    # <float.h> writes its limits as long double constants, cast.
    is_wide = types.is_wider_than_double(node.operand.type)
    if is_wide and (known := constants.evaluate(node)) is not None:
        return ir.constant(node.type, known)
    return arithmetic.convert(frame, value(frame, node.operand), node.operand.type, node.type)


def _offset(frame: Frame, pointer: Value, target: types.Type, index: Value) -> Value:
    """Not `inbounds`: the base of a mapped section may lie outside its allocation."""
    if types.is_variable_length(target):
        length = value(frame, operators.size_of(target))
        index, size = frame.out.value("i64", f"mul nsw {index}, {length.text}"), 1
    else:
        size = constants.integer(operators.size_of(target), "a size")
    return frame.out.value("ptr", f"getelementptr nusw [{size} x i8], {pointer}, {index}")


def _pointer_offset(frame: Frame, node: tree.Offset) -> Value:
    assert isinstance(node.type, types.Pointer)
    pointer = value(frame, node.pointer)
    return _offset(frame, pointer, node.type.target, value(frame, node.index))


def _under_root(frame: Frame, divisor: tree.Expr) -> tuple[tree.Expr, int] | None:
    """`y` of `sqrt(y)` or `y * sqrt(y)`, and which power of the root that is."""
    if isinstance(divisor, tree.Binary) and divisor.op == "*":
        for factor, other in permutations((divisor.left, divisor.right)):
            square, power = _under_root(frame, factor) or (other, 0)
            if power == 1 and same_expression(square, other) and not has_effects(other):
                return square, 3
    if not (isinstance(divisor, tree.Call) and isinstance(divisor.callee, tree.FunctionName)):
        return None
    function = divisor.callee.function
    is_root = function.name in ("sqrt", "sqrtf") and frame.module.code.in_library(function)
    return (divisor.arguments[0], 1) if is_root else None


def _binary(frame: Frame, node: tree.Binary) -> Value:
    is_hasty = frame.module.settings.fast_math and node.type in (types.FLOAT, types.DOUBLE)
    if is_hasty and node.op == "/" and (root := _under_root(frame, node.right)):
        result, name = value(frame, node.left), "rsqrt" + "f" * (node.type == types.FLOAT)
        inverse = frame.call_library(name, value(frame, root[0]))
        for _ in range(root[1]):
            result = arithmetic.binary(frame, "*", node.type, result, inverse)
        return result
    left, right = value(frame, node.left), value(frame, node.right)
    return arithmetic.binary(frame, node.op, node.type, left, right)


def _conditional(frame: Frame, node: tree.Conditional) -> Value:
    out = frame.out
    if (known := constants.evaluate(node.condition)) is not None:
        return value(frame, node.then if known else node.otherwise)
    then, otherwise, done = (out.fresh(stem) for stem in ("then", "else", "chosen"))
    out.branch(condition(frame, node.condition), then, otherwise)
    edges = []
    for block, arm in ((then, node.then), (otherwise, node.otherwise)):
        out.start(block)
        edges.append(out.leave_with(value(frame, arm), done))
    out.start(done)
    return out.phi(ir.type_of(node.type), *edges)


def _assign(frame: Frame, node: tree.Assign) -> Value:
    if _is_atomic(node.target):
        return atomics.access(frame, node.target, node.value)
    result = value(frame, node.value)
    return memory.store(frame, place(frame, node.target), result)


def _update(frame: Frame, node: tree.Update) -> Value:
    operand = value(frame, node.operand)
    target = place(frame, node.target)
    old = memory.load(frame, target)
    if isinstance(node.type, types.Pointer):
        new = _offset(frame, old, node.type.target, operand)
    else:
        widened = operators.operand_type(node.type, node.common)
        left = arithmetic.convert(frame, old, node.type, widened)
        result = arithmetic.binary(frame, node.op, node.common, left, operand)
        new = arithmetic.convert(frame, result, node.common, node.type)
    new = memory.store(frame, target, new)
    return old if node.postfix else new


def _sequence(frame: Frame, node: tree.Sequence) -> Value:
    statements.run_all(frame, node.statements)
    if node.value and types.is_aggregate(node.type):  # what follows may change the original
        return memory.snapshot(frame, place(frame, node.value)).address
    return value(frame, node.value) if node.value else ir.NOTHING


def _unary(frame: Frame, node: tree.Unary) -> Value:
    return arithmetic.unary(frame, node.op, node.type, value(frame, node.operand))


def _call(frame: Frame, node: tree.Call | tree.Primitive) -> Value:
    return calls.call(frame, node) if isinstance(node, tree.Call) else calls.primitive(frame, node)


def _truth_value(frame: Frame, node: tree.Expr) -> Value:
    return frame.out.value("i32", f"zext {condition(frame, node)} to i32")


_RULES: dict[type, Callable[[Frame, Any], Value]] = {
    **dict.fromkeys((tree.Name, tree.String, tree.Deref, tree.Member, tree.Part), _load),
    **dict.fromkeys((tree.Compare, tree.Logical), _truth_value),
    tree.Constant: lambda frame, node: ir.constant(node.type, node.value),
    tree.FunctionName: lambda frame, node: frame.module.function(node.function, frame),
    tree.AddressOf: _address,
    tree.Convert: _convert,
    tree.Unary: _unary,
    tree.Binary: _binary,
    tree.Offset: _pointer_offset,
    tree.Conditional: _conditional,
    tree.Assign: _assign,
    tree.Update: _update,
    tree.Sequence: _sequence,
    tree.Atomic: lambda frame, node: atomics.atomic(frame, node, used=True),
    **dict.fromkeys((tree.Call, tree.Primitive), _call),
}
