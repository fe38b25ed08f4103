"""`cvt`, between any two integer and floating-point types."""

from __future__ import annotations

from omp2ptx.sim.builder import Builder, Value
from omp2ptx.sim.instructions.integer import saturate
from omp2ptx.sim.instructions.model import INTEGERS, ROUNDINGS, is_signed, operation
from omp2ptx.sim.interface import mode
from omp2ptx.sim.syntax import WIDTHS, Instruction

_INTEGERS = f"u8 s8 {INTEGERS}"
_TO_INTEGRAL = tuple(rounding + "i" for rounding in ROUNDINGS)
_ROUNDINGS = (*ROUNDINGS, *_TO_INTEGRAL, "rna")
_FLAGS = ("ftz", "sat", "relu", "satfinite")
_MODIFIERS = " ".join([*_ROUNDINGS, *_FLAGS])


def _resize(code: Builder, instruction: Instruction, a: Value) -> Value:
    return code.resize(a, WIDTHS[instruction.types[0]], is_signed(instruction))


def _clamp(code: Builder, instruction: Instruction, a: Value) -> Value:
    type = instruction.types[0]
    return saturate(code, code.resize(a, 128, is_signed(instruction)), WIDTHS[type], type[0] == "s")


def _convert(code: Builder, instruction: Instruction, a: Value) -> Value:
    type, rounding = instruction.types[0].removesuffix("x2"), instruction.choice(_ROUNDINGS, "rn")
    flags = [modifier for modifier in instruction.modifiers if modifier in _FLAGS]
    flags += ["integral"] * (rounding in _TO_INTEGRAL)
    word = mode(type, source=instruction.type, rounding=rounding.removesuffix("i"), flags=flags)
    result = code.call("sim_convert", word, code.resize(a, 64, is_signed(instruction)))
    return code.resize(result, WIDTHS[type])


def _convert_pair(code: Builder, instruction: Instruction, upper: Value, lower: Value) -> Value:
    return code.concatenate([_convert(code, instruction, value) for value in (lower, upper)])


MODELS = [
    operation("cvt", "d=T", _resize, _INTEGERS, rule="move"),
    operation("cvt", "d=t", _clamp, _INTEGERS, needs="sat"),
    operation("cvt", "d=t", _convert, f"{_INTEGERS} f16 bf16 tf32 f32 f64", _MODIFIERS),
    operation("cvt", "d=tt", _convert_pair, "f16x2 bf16x2 f32", _MODIFIERS),
]
