"""Operators and conversions on values in registers."""

from __future__ import annotations

from omp2ptx.codegen import ir
from omp2ptx.codegen.frame import Frame
from omp2ptx.codegen.ir import Value
from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import types
from omp2ptx.frontend.types import Complex, Floating, Integer, Pointer, Type

# Each operator's instruction for signed, unsigned and floating operands.
_INSTRUCTIONS = {
    "+": ("add", "add", "fadd"),
    "-": ("sub", "sub", "fsub"),
    "*": ("mul", "mul", "fmul"),
    "/": ("sdiv", "udiv", "fdiv"),
    "%": ("srem", "urem", ""),
    "&": ("and", "and", ""),
    "|": ("or", "or", ""),
    "^": ("xor", "xor", ""),
    "<<": ("shl", "shl", ""),
    ">>": ("ashr", "lshr", ""),
    "==": ("icmp eq", "icmp eq", "fcmp oeq"),
    "!=": ("icmp ne", "icmp ne", "fcmp une"),
    "<": ("icmp slt", "icmp ult", "fcmp olt"),
    "<=": ("icmp sle", "icmp ule", "fcmp ole"),
    ">": ("icmp sgt", "icmp ugt", "fcmp ogt"),
    ">=": ("icmp sge", "icmp uge", "fcmp oge"),
}


def _instruction(op: str, type_: Type) -> str:
    signed = isinstance(type_, Integer) and type_.signed
    return _INSTRUCTIONS[op][2 if isinstance(type_, Floating) else 0 if signed else 1]


def binary(frame: Frame, op: str, type_: Type, left: Value, right: Value) -> Value:
    if isinstance(type_, Complex):
        return _complex_binary(frame, op, type_, left, right)
    flags = ""
    if isinstance(type_, Floating):
        flags = frame.module.float_flags
    elif op in ("<<", ">>"):
        right = resize(frame, right, left.type, signed=False)
    elif op in "+-*" and isinstance(type_, Integer) and type_.signed:
        flags = "" if frame.module.settings.wrapping_signed else "nsw"
    return frame.out.value(left.type, f"{_instruction(op, type_)} {flags} {left}, {right.text}")


def compare(frame: Frame, op: str, type_: Type, left: Value, right: Value) -> Value:
    if isinstance(type_, Complex):
        pairs = zip(parts(frame, type_, left), parts(frame, type_, right), strict=True)
        real, imaginary = (compare(frame, op, type_.part, a, b) for a, b in pairs)
        return frame.out.value("i1", f"{'and' if op == '==' else 'or'} {real}, {imaginary.text}")
    return frame.out.value("i1", f"{_instruction(op, type_)} {left}, {right.text}")


def truth(frame: Frame, type_: Type, value: Value) -> Value:
    return compare(frame, "!=", type_, value, ir.constant(type_, 0))


def unary(frame: Frame, op: str, type_: Type, value: Value) -> Value:
    if isinstance(type_, Complex):
        real, imaginary = parts(frame, type_, value)
        real = unary(frame, "-", type_.part, real) if op == "-" else real
        return join(frame, real, unary(frame, "-", type_.part, imaginary))
    if isinstance(type_, Floating):
        return frame.out.value(value.type, f"fneg {value}")
    if op == "~":
        return frame.out.value(value.type, f"xor {value}, -1")
    return binary(frame, "-", type_, ir.constant(type_, 0), value)


def convert(frame: Frame, value: Value, source: Type, target: Type) -> Value:
    out, name = frame.out, ir.type_of(target)
    if isinstance(target, types.Void):
        return ir.NOTHING
    if target == types.BOOL and source != types.BOOL:
        return out.value("i8", f"zext {truth(frame, source, value)} to i8")
    if isinstance(target, Complex):
        if not isinstance(source, Complex):
            zero = ir.constant(target.part, 0)
            return join(frame, convert(frame, value, source, target.part), zero)
        halves = parts(frame, source, value)
        return join(frame, *(convert(frame, half, source.part, target.part) for half in halves))
    if isinstance(source, Complex):
        return convert(frame, parts(frame, source, value)[0], source.part, target)
    if value.type == name:
        return value
    if isinstance(source, Floating) and isinstance(target, Floating):
        if source.width == target.width:
            return convert(frame, convert(frame, value, source, types.FLOAT), types.FLOAT, target)
        instruction = "fpext" if source.width < target.width else "fptrunc"
        return out.value(name, f"{instruction} {value} to {name}")
    if {type(source), type(target)} == {Floating, Integer} and "i128" in (value.type, name):
        return _convert_wide(frame, value, source, target)
    if isinstance(source, Floating) and isinstance(target, Integer):
        return out.value(name, f"{'fptosi' if target.signed else 'fptoui'} {value} to {name}")
    if isinstance(source, Pointer):
        return out.value(name, f"ptrtoint {value} to {name}")
    assert isinstance(source, Integer)
    if isinstance(target, Floating):
        return _to_floating(frame, value, source, target)
    if isinstance(target, Pointer):
        return out.value("ptr", f"inttoptr {resize(frame, value, 'i64', source.signed)} to ptr")
    return resize(frame, value, name, source.signed)


def _to_floating(frame: Frame, value: Value, source: Integer, target: Floating) -> Value:
    """LLVM holds that an integer with few significant bits is exact as a `_Float16`, however large
    it is, and so loses the overflow. A fence hides the integer from it."""
    needs_fence = frame.module.has_halves and source.width >= 4
    real = types.FLOAT if needs_fence and target == types.HALF else target
    name, instruction = ir.type_of(real), "sitofp" if source.signed else "uitofp"
    result = frame.out.value(name, f"{instruction} {value} to {name}")
    if needs_fence and real.width >= 4:
        result = frame.intrinsic(name, f"llvm.arithmetic.fence.f{8 * real.width}", result)
    return convert(frame, result, real, target)


def _convert_wide(frame: Frame, value: Value, source: Type, target: Type) -> Value:
    """Between a floating type and a 128-bit integer, for which LLVM would call libgcc."""
    if isinstance(source, Floating):
        return frame.call_library("__omp2ptx_to_wide", convert(frame, value, source, types.DOUBLE))
    real = types.DOUBLE if target == types.DOUBLE else types.FLOAT
    signed = ir.integer(isinstance(source, Integer) and source.signed, 32)
    rounded = frame.call_library(f"__omp2ptx_wide_to_{real}", value, signed)
    return convert(frame, rounded, real, target)


def resize(frame: Frame, value: Value, name: str, signed: bool) -> Value:
    if value.type == name:
        return value
    instruction = "trunc" if int(value.type[1:]) > int(name[1:]) else "sext" if signed else "zext"
    return frame.out.value(name, f"{instruction} {value} to {name}")


def parts(frame: Frame, type_: Complex, value: Value) -> tuple[Value, Value]:
    name = ir.type_of(type_.part)
    real, imaginary = (frame.out.value(name, f"extractvalue {value}, {index}") for index in (0, 1))
    return real, imaginary


def join(frame: Frame, real: Value, imaginary: Value) -> Value:
    name = f"{{ {real.type}, {real.type} }}"
    half = frame.out.value(name, f"insertvalue {name} poison, {real}, 0")
    return frame.out.value(name, f"insertvalue {half}, {imaginary}, 1")


def _complex_binary(frame: Frame, op: str, type_: Complex, left: Value, right: Value) -> Value:
    """Either operand may be real; it then has no imaginary part, not one of zero."""
    part, whole = type_.part, ir.type_of(type_)
    if (op == "/" and right.type == whole) or (op == "*" and left.type == right.type):
        if part.width < 4:
            raise CompileError(f"'{op}' is not supported on '{type_}' in device code")
        left = left if left.type == whole else convert(frame, left, part, type_)
        name = {"*": "multiply", "/": "divide"}[op] + "f" * (part == types.FLOAT)
        return frame.call_library(f"__omp2ptx_complex_{name}", left, right)
    a, b = parts(frame, type_, left) if left.type == whole else (left, None)
    c, d = parts(frame, type_, right) if right.type == whole else (right, None)
    real = binary(frame, op, part, a, c)
    if op in "*/" or (b and d):
        return join(frame, real, binary(frame, op, part, b or a, d or c))
    return join(frame, real, b or (unary(frame, "-", part, d) if d and op == "-" else d or c))
