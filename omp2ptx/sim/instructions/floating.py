"""Floating-point arithmetic. All but the commonest forms are done in runtime/sim/floating.c."""

from __future__ import annotations

from omp2ptx.sim.builder import FLOAT_TYPES, Builder, Value, literal
from omp2ptx.sim.instructions.model import HALVES, ROUNDINGS, by_halves, element_type, operation
from omp2ptx.sim.interface import constant, mode
from omp2ptx.sim.syntax import Instruction, PtxError

_ALL = f"f32 f64 {HALVES}"
_ROUNDED = " ".join([*ROUNDINGS, "ftz"])
_FLAGS = ("ftz", "sat", "relu", "NaN", "approx", "xorsign")
_CANONICAL_NAN = literal(0x7FFFFFFF, 32)
_QUIET_BIT = 1 << 51
_INFINITIES = {32: 0x7F800000, 64: 0x7FF << 52}


def _natively(code: Builder, name: str, values: tuple[Value, ...]) -> Value:
    width = values[0].width
    if name == "fma":
        return code.call(f"sim_fma_f{width}", *values)
    type, (a, b) = FLOAT_TYPES[width], [code.as_float(value) for value in values]
    number = code.define(f"f{name} {type} {a}, {b}")
    bits = Value(code.define(f"bitcast {type} {number} to i{width}"), width)
    if width == 64 and name == "div":
        return bits
    if width == 64:  # of two NaNs, the host would keep the first
        is_nan = Value(code.define(f"fcmp uno double {b}, {b}"), 1)
        return code.select(is_nan, code.apply("or", values[1], _QUIET_BIT), bits)
    is_nan = Value(code.define(f"fcmp uno float {number}, {number}"), 1)
    return code.select(is_nan, _CANONICAL_NAN, bits)


@by_halves
def _arithmetic(code: Builder, instruction: Instruction, *values: Value) -> Value:
    return _in_type(code, instruction, element_type(instruction), values)


def _mixed(code: Builder, instruction: Instruction, *values: Value) -> Value:
    """All operands but the last are halves, which become floats first."""
    if instruction.types[0] != "f32" or instruction.type == "f32":
        raise PtxError(f"the simulator does not model the types of '{instruction.spelling}'")
    widening = mode("f32", source=instruction.type)
    wide = [code.resize(code.call("sim_convert", widening, half), 32) for half in values[:-1]]
    return _in_type(code, instruction, "f32", (*wide, values[-1]))


def _extreme_of_three(code: Builder, instruction: Instruction, *values: Value) -> Value:
    a, b, c = (_magnitude(code, x) if "abs" in instruction.modifiers else x for x in values)
    first = code.resize(_in_type(code, instruction, "f32", (a, b)), 32)
    return _in_type(code, instruction, "f32", (first, c))


def _in_type(
    code: Builder, instruction: Instruction, type: str, values: tuple[Value, ...]
) -> Value:
    name = "fma" if instruction.opcode == "mad" else instruction.opcode
    rounding = instruction.choice(ROUNDINGS, "rn")
    flags = [modifier for modifier in instruction.modifiers if modifier in _FLAGS]
    plain = type in ("f32", "f64") and rounding == "rn" and not flags
    if plain and name in ("add", "sub", "mul", "div", "fma"):
        return _natively(code, name, values)
    word = mode(type, constant("FLOAT", name), rounding=rounding, flags=flags)
    return code.call("sim_arithmetic", word, *values, *[0] * (3 - len(values)))


def _magnitude(code: Builder, a: Value) -> Value:
    return code.apply("and", a, (1 << a.width - 1) - 1)


def _copy_sign(code: Builder, _: Instruction, a: Value, b: Value) -> Value:
    return code.apply("or", code.apply("and", a, 1 << a.width - 1), _magnitude(code, b))


def _test(code: Builder, instruction: Instruction, a: Value) -> Value:
    infinity = _INFINITIES[a.width]
    least_normal = infinity & -infinity
    magnitudes = {
        "finite": (0, infinity),
        "infinite": (infinity, infinity + 1),
        "number": (0, infinity + 1),
        "notanumber": (infinity + 1, 1 << a.width - 1),
        "normal": (least_normal, infinity),
        "subnormal": (1, least_normal),
    }
    kind, magnitude = instruction.choice(tuple(magnitudes)), _magnitude(code, a)
    begin, end = magnitudes[kind]
    result = code.compare("ult", code.apply("sub", magnitude, begin), end - begin)
    if kind == "normal":  # to PTX, zero is normal
        return code.apply("or", result, code.compare("eq", magnitude, 0))
    return result


_SUMS = {"add": "td", "sub": "td", "fma": "ttd"}
_PAIRS = {"add": "tt", "sub": "tt", "mul": "tt", "fma": "ttt"}

MODELS = [
    *(
        operation(name, f"d={given}", _mixed, "f32 f16 bf16", "rn rz rm rp sat", target="100")
        for name, given in _SUMS.items()
    ),
    *(
        operation(name, f"t={given}", _arithmetic, "f32x2", _ROUNDED, target="100")
        for name, given in _PAIRS.items()
    ),
    *(
        operation(name, "t=ttt", _extreme_of_three, "f32", "ftz NaN abs", target="100")
        for name in ("min", "max")
    ),
    *(
        operation(name, "t=tt", _arithmetic, _ALL, f"{_ROUNDED} sat")
        for name in ("add", "sub", "mul")
    ),
    operation("fma", "t=ttt", _arithmetic, _ALL, f"{_ROUNDED} sat relu"),
    operation("mad", "t=ttt", _arithmetic, "f32 f64", f"{_ROUNDED} sat"),
    operation("div", "t=tt", _arithmetic, "f32 f64", f"{_ROUNDED} approx full"),
    operation("rcp", "t=t", _arithmetic, "f32 f64", f"{_ROUNDED} approx"),
    operation("sqrt", "t=t", _arithmetic, "f32 f64", f"{_ROUNDED} approx"),
    operation("rsqrt", "t=t", _arithmetic, "f32 f64", "ftz", needs="approx"),
    operation("min", "t=tt", _arithmetic, _ALL, "ftz NaN xorsign abs"),
    operation("max", "t=tt", _arithmetic, _ALL, "ftz NaN xorsign abs"),
    operation("neg", "t=t", _arithmetic, _ALL, "ftz"),
    operation("abs", "t=t", _arithmetic, _ALL, "ftz"),
    operation("sin", "t=t", _arithmetic, "f32", "ftz", needs="approx"),
    operation("cos", "t=t", _arithmetic, "f32", "ftz", needs="approx"),
    operation("lg2", "t=t", _arithmetic, "f32", "ftz", needs="approx"),
    operation("ex2", "t=t", _arithmetic, f"f32 {HALVES}", "ftz", needs="approx"),
    operation("tanh", "t=t", _arithmetic, f"f32 {HALVES}", needs="approx"),
    operation("copysign", "t=TT", _copy_sign, "f32 f64", rule="move"),
    operation(
        "testp", "p=t", _test, "f32 f64", "finite infinite number notanumber normal subnormal"
    ),
]
