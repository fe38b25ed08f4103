"""Evaluates constant expressions as the target would."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import tree, types

Number = int | float | complex

_SAFELY_FINITE = 2**127  # in float and double, which Python itself can round to
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def round_to(value: int | float | Fraction, type_: types.Floating) -> float:
    """The nearest value of the type, ties to even. Wider types than double are held as doubles."""
    if isinstance(value, float) and (type_.width >= 8 or value == 0 or not math.isfinite(value)):
        return value
    type_ = type_ if type_.width < 8 else types.DOUBLE
    is_double = isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**53)
    is_finite = -_SAFELY_FINITE < value < _SAFELY_FINITE
    if type_.width == 8 and is_finite:
        return float(value)
    if type_.width == 4 and is_double and is_finite:
        return float(struct.unpack("f", struct.pack("f", value))[0])
    magnitude = abs(Fraction(value))
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    exponent -= magnitude < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, 1 - type_.max_exponent) - type_.precision + 1)
    rounded = round(magnitude / unit) * unit
    result = math.inf if rounded >= 2 ** (type_.max_exponent + 1) else float(rounded)
    return -result if value < 0 else result


def convert(value: Number, type_: types.Type) -> Number | None:
    if type_ == types.BOOL:
        return int(value != 0)
    if isinstance(type_, types.Complex):
        return complex(round_to(value.real, type_.part), round_to(value.imag, type_.part))
    real = value.real
    if isinstance(type_, types.Floating):
        return round_to(real, type_)
    if isinstance(type_, types.Pointer):
        type_ = types.UNSIGNED_LONG
    if not isinstance(type_, types.Integer):
        return None
    if isinstance(real, int):
        return type_.wrap(real)
    fits = math.isfinite(real) and type_.minimum <= int(real) <= type_.maximum
    return int(real) if fits else None


def evaluate(node: tree.Expr) -> Number | None:
    """The value of an arithmetic constant expression; None for anything else."""
    value = _evaluate(node)
    return None if value is None else convert(value, node.type)


def integer(node: tree.Expr, what: str) -> int:
    value = evaluate(node)
    if not isinstance(value, int):
        raise CompileError(f"{what} must be an integer constant", node.at)
    return value


def _evaluate(node: tree.Expr) -> Number | None:
    match node:
        case tree.Constant():
            return node.value
        case tree.Name():
            return node.variable.value
        case tree.Convert():
            is_real = isinstance(node.type, types.Floating | types.Complex)
            exact = is_real or not types.is_wider_than_double(node.operand.type)
            return evaluate(node.operand) if exact else None
        case tree.Unary() if (value := evaluate(node.operand)) is not None:
            if node.op == "-":
                return -value
            return ~value if isinstance(value, int) else value.conjugate()
        case tree.Binary() | tree.Compare() if not types.is_wider_than_double(node.left.type):
            left = evaluate(node.left)
            right = None if left is None else evaluate(node.right)
            return None if left is None or right is None else _apply(node.op, left, right)
        case tree.Logical() if (left := evaluate(node.left)) is not None:
            if bool(left) == (node.op == "||"):
                return int(bool(left))
            return None if (right := evaluate(node.right)) is None else int(bool(right))
        case tree.Conditional() if (condition := evaluate(node.condition)) is not None:
            return evaluate(node.then if condition else node.otherwise)
        case tree.Part() if (value := evaluate(node.base)) is not None:
            return value.imag if node.imaginary else value.real
        case tree.AddressOf():
            return _address(node.operand)
        case tree.Offset() if isinstance(node.type, types.Pointer):
            base, index, size = evaluate(node.pointer), evaluate(node.index), node.type.target.size
            return None if base is None or index is None or size is None else base + index * size
    return None


def _address(lvalue: tree.Expr) -> Number | None:
    """For the traditional offsetof, `&((T *)0)->member`."""
    if isinstance(lvalue, tree.Deref):
        return evaluate(lvalue.pointer)
    if isinstance(lvalue, tree.Member) and (base := _address(lvalue.base)) is not None:
        return base + lvalue.field.offset
    return None


def _apply(op: str, left: Number, right: Number) -> Number | None:
    if isinstance(left, complex) != isinstance(right, complex):
        return _apply_mixed(op, left, right)
    if op in ("/", "%") and isinstance(left, int) and isinstance(right, int):
        if right == 0:
            return None
        quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
        return quotient if op == "/" else left - quotient * right
    if op == "/":
        if right != 0:
            return left / right
        if isinstance(left, complex) or isinstance(right, complex):
            return None
        return math.nan if left == 0 else left * math.copysign(math.inf, right)
    if op in ("<<", ">>") and not 0 <= right.real < 128:
        return None
    result: Number = _OPERATORS[op](left, right)
    return int(result) if isinstance(result, bool) else result


def _apply_mixed(op: str, left: Number, right: Number) -> Number | None:
    """Python would give the real operand an imaginary zero, which alters signs and infinities."""
    if op == "/" and isinstance(right, complex):
        return left / right if right else None
    real = _apply(op, left.real, right.real)
    if isinstance(left, complex):
        imaginary = _apply(op, left.imag, right) if op in "*/" else left.imag
    else:
        imaginary = {"+": right.imag, "-": -right.imag, "*": left * right.imag}[op]
    return None if real is None or imaginary is None else complex(real.real, imaginary.real)
