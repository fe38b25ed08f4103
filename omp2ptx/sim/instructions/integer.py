"""Integer arithmetic."""

from __future__ import annotations

from omp2ptx.sim.builder import Builder, Value, literal
from omp2ptx.sim.instructions.model import (
    INTEGERS,
    SIGNED,
    Compute,
    by_halves,
    is_signed,
    operation,
)
from omp2ptx.sim.interface import mode
from omp2ptx.sim.syntax import Instruction

_PACKED = "u16x2 s16x2"
_NARROW = "u16 u32 s16 s32"
_WORDS = "u32 u64 s32 s64"


def llvm(operator: str) -> Compute:
    return by_halves(lambda code, _, a, b: code.apply(operator, a, b))


def in_driver(name: str, selector: int = 0) -> Compute:
    """A function of runtime/sim/integer.c."""

    def compute(code: Builder, instruction: Instruction, *values: Value) -> Value:
        words = [code.resize(value, 64, is_signed(instruction)) for value in values]
        return code.call(name, mode(instruction.type, selector), *words)

    return compute


def saturate(code: Builder, value: Value, width: int, signed: bool) -> Value:
    """Clamps a wider, signed value."""
    low, high = (-1 << width - 1, (1 << width - 1) - 1) if signed else (0, (1 << width) - 1)
    return code.resize(code.extreme("slt", code.extreme("sgt", value, low), high), width)


def _saturating(operator: str) -> Compute:
    def compute(code: Builder, _: Instruction, a: Value, b: Value) -> Value:
        exact = code.apply(operator, code.resize(a, 64, True), code.resize(b, 64, True))
        return saturate(code, exact, 32, True)

    return compute


def _with_carry(operator: str) -> Compute:
    """The flag is a carry after an addition, and a borrow after a subtraction."""

    def compute(code: Builder, instruction: Instruction, a: Value, b: Value) -> Value:
        partial = code.apply(operator, a, b)
        carry = code.get("carry", 1) if instruction.opcode.endswith("c") else literal(0, 1)
        result = code.apply(operator, partial, code.resize(carry, a.width))
        if "cc" in instruction.modifiers:
            wrapped = "ult" if operator == "add" else "ugt"
            first, second = (
                code.compare(wrapped, partial, a),
                code.compare(wrapped, result, partial),
            )
            code.set("carry", code.apply("or", first, second))
        return result

    return compute


def _multiply(code: Builder, instruction: Instruction, a: Value, b: Value) -> Value:
    part = instruction.choice(("lo", "hi", "wide"))
    if part == "lo":
        return code.apply("mul", a, b)
    if part == "hi":
        return code.resize(in_driver("sim_multiply_high")(code, instruction, a, b), a.width)
    left, right = (code.resize(each, 2 * a.width, is_signed(instruction)) for each in (a, b))
    return code.apply("mul", left, right)


def _multiply_24(code: Builder, instruction: Instruction, a: Value, b: Value) -> Value:
    def low_bits(value: Value) -> Value:
        raised = code.apply("shl", code.resize(value, 64), 40)
        return code.apply("ashr" if is_signed(instruction) else "lshr", raised, 40)

    product = code.apply("mul", low_bits(a), low_bits(b))
    return code.resize(code.apply("lshr", product, 16 * ("hi" in instruction.modifiers)), 32)


def _then(multiply: Compute, add: Compute) -> Compute:
    return lambda code, given, a, b, c: add(code, given, multiply(code, given, a, b), c)


def _extreme(relation: str) -> Compute:
    def compute(code: Builder, instruction: Instruction, a: Value, b: Value) -> Value:
        result = code.extreme(instruction.type[0] + relation, a, b)
        return code.extreme("sgt", result, 0) if "relu" in instruction.modifiers else result

    return by_halves(compute)


def _negate(code: Builder, _: Instruction, a: Value) -> Value:
    return code.apply("sub", literal(0, a.width), a)


def _absolute(code: Builder, instruction: Instruction, a: Value) -> Value:
    return code.select(code.compare("slt", a, 0), _negate(code, instruction, a), a)


def _distance(code: Builder, instruction: Instruction, a: Value, b: Value) -> Value:
    is_less = code.compare(instruction.type[0] + "lt", a, b)
    return code.select(is_less, code.apply("sub", b, a), code.apply("sub", a, b))


def _dot_product(code: Builder, instruction: Instruction, a: Value, b: Value, c: Value) -> Value:
    count = 4 if instruction.opcode == "dp4a" else 2
    rights = code.split(b, 4)[2 * ("hi" in instruction.modifiers) :]
    for left, right in zip(code.split(a, count), rights, strict=False):
        left = code.resize(left, 32, instruction.types[0] == "s32")
        right = code.resize(right, 32, instruction.type == "s32")
        c = code.apply("add", c, code.apply("mul", left, right))
    return c


_add = llvm("add")

MODELS = [
    operation("add", "t=tt", _add, INTEGERS, rule="add"),
    operation("add", "t=tt", _add, _PACKED),
    operation("add", "t=tt", _saturating("add"), "s32", needs="sat"),
    operation("add", "t=tt", _with_carry("add"), _WORDS, needs="cc"),
    operation("addc", "t=tt", _with_carry("add"), _WORDS, "cc"),
    operation("sub", "t=tt", llvm("sub"), INTEGERS, rule="sub"),
    operation("sub", "t=tt", _saturating("sub"), "s32", needs="sat"),
    operation("sub", "t=tt", _with_carry("sub"), _WORDS, needs="cc"),
    operation("subc", "t=tt", _with_carry("sub"), _WORDS, "cc"),
    operation("mul", "t=tt", _multiply, INTEGERS, needs="lo", rule="upward"),
    operation("mul", "t=tt", _multiply, INTEGERS, needs="hi"),
    operation("mul", "w=tt", _multiply, "s16 s32", needs="wide"),
    operation("mul", "w=tt", _multiply, "u16 u32", needs="wide", rule="scale"),
    operation("mad", "t=ttt", _then(_multiply, _add), INTEGERS, needs="lo", rule="upward"),
    operation("mad", "t=ttt", _then(_multiply, _add), INTEGERS, needs="hi"),
    operation("mad", "w=ttw", _then(_multiply, _add), _NARROW, needs="wide"),
    operation("mad", "t=ttt", _then(_multiply, _saturating("add")), "s32", needs="hi sat"),
    operation("mad", "t=ttt", _then(_multiply, _with_carry("add")), _WORDS, "lo hi", needs="cc"),
    operation("madc", "t=ttt", _then(_multiply, _with_carry("add")), _WORDS, "lo hi cc"),
    operation("mul24", "t=tt", _multiply_24, "u32 s32", "lo hi"),
    operation("mad24", "t=ttt", _then(_multiply_24, _add), "u32 s32", "lo hi"),
    operation("mad24", "t=ttt", _then(_multiply_24, _saturating("add")), "s32", needs="hi sat"),
    operation("sad", "t=ttt", _then(_distance, _add), INTEGERS),
    operation("div", "t=tt", in_driver("sim_divide"), INTEGERS),
    operation("rem", "t=tt", in_driver("sim_remainder"), INTEGERS),
    operation("abs", "t=t", _absolute, SIGNED),
    operation("neg", "t=t", _negate, SIGNED, rule="upward"),
    operation("min", "t=tt", _extreme("lt"), f"{INTEGERS} {_PACKED}", "relu"),
    operation("max", "t=tt", _extreme("gt"), f"{INTEGERS} {_PACKED}", "relu"),
    operation("dp4a", "u=uuu", _dot_product, "u32 s32", type_count=2),
    operation("dp2a", "u=uuu", _dot_product, "u32 s32", "lo hi", type_count=2),
]
