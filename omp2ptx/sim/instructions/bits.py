"""Logic, shifts, and instructions that move or count bits."""

from __future__ import annotations

from omp2ptx.sim.builder import Builder, Value, literal
from omp2ptx.sim.emitter import Emitter
from omp2ptx.sim.instructions.integer import in_driver, llvm
from omp2ptx.sim.instructions.model import BITS, INTEGERS, Model, is_signed, operation
from omp2ptx.sim.interface import constant
from omp2ptx.sim.syntax import Instruction

_LOGICAL = f"pred {BITS}"
_FIELDS = "u32 u64 s32 s64"
_PERMUTATIONS = ("f4e", "b4e", "rc8", "ecl", "ecr", "rc16")


def _move(code: Emitter, instruction: Instruction) -> None:
    (destination, source), type = instruction.operands, instruction.type
    code.write(destination, code.read(source, type), type, code.shadow_of(source, type))


def _shift(code: Builder, instruction: Instruction, a: Value, amount: Value) -> Value:
    """Amounts past the width shift everything out; in LLVM they would be poison."""
    arithmetic = instruction.opcode == "shr" and is_signed(instruction)
    operator = "shl" if instruction.opcode == "shl" else "ashr" if arithmetic else "lshr"
    if amount.text.isdigit() and int(amount.text) < a.width:
        return code.apply(operator, a, int(amount.text))
    fits = code.compare("ult", amount, a.width)
    result = code.apply(operator, a, code.resize(code.select(fits, amount, a.width - 1), a.width))
    return result if arithmetic else code.select(fits, result, 0)


def _limited(code: Builder, instruction: Instruction, amount: Value) -> Value:
    """An amount from 0 to 32, in 64 bits."""
    clamps = instruction.choice(("clamp", "wrap")) == "clamp"
    return code.resize(
        code.extreme("ult", amount, 32) if clamps else code.apply("and", amount, 31), 64
    )


def _funnel_shift(code: Builder, instruction: Instruction, a: Value, b: Value, by: Value) -> Value:
    pair, amount = code.concatenate([a, b]), _limited(code, instruction, by)
    if instruction.choice(("l", "r")) == "l":
        return code.apply("lshr", code.apply("shl", pair, amount), 32)
    return code.apply("lshr", pair, amount)


def _bit_mask(code: Builder, instruction: Instruction, start: Value, count: Value) -> Value:
    power = code.apply("shl", literal(1, 64), _limited(code, instruction, count))
    return code.apply("shl", code.apply("sub", power, 1), _limited(code, instruction, start))


def _extend(code: Builder, instruction: Instruction, a: Value, count: Value) -> Value:
    unused = code.apply("sub", literal(32, 64), _limited(code, instruction, count))
    raised = code.resize(code.apply("shl", code.resize(a, 64), unused), 32)
    return code.apply("ashr", code.resize(raised, 64, is_signed(instruction)), unused)


def _permute(code: Builder, instruction: Instruction, *values: Value) -> Value:
    selector = constant("PERMUTE", instruction.choice(_PERMUTATIONS, "any"))
    return in_driver("sim_prmt", selector)(code, instruction, *values)


MODELS = [
    Model("mov", _move, (2,), f"{_LOGICAL} {INTEGERS} b128 f16 f16x2 f32 f64"),
    operation("and", "t=tt", llvm("and"), _LOGICAL, rule="and"),
    operation("or", "t=tt", llvm("or"), _LOGICAL, rule="or"),
    operation("xor", "t=tt", llvm("xor"), _LOGICAL, rule="bitwise"),
    operation("not", "t=t", lambda code, _, a: code.invert(a), _LOGICAL, rule="bitwise"),
    operation("cnot", "t=t", lambda code, _, a: code.compare("eq", a, 0), BITS),
    operation("lop3", "t=tttu", in_driver("sim_lop3"), "b32", rule="bitwise"),
    operation("shl", "t=Tu", _shift, BITS, rule="move"),
    operation("shr", "t=Tu", _shift, f"{BITS} {INTEGERS}", rule="move"),
    operation("shf", "t=TTu", _funnel_shift, "b32", "l r clamp wrap", rule="move"),
    operation("bmsk", "t=uu", _bit_mask, "b32", "clamp wrap"),
    operation("szext", "t=Tu", _extend, "u32 s32", "clamp wrap", rule="move"),
    operation("prmt", "t=TTu", _permute, "b32", " ".join(_PERMUTATIONS), rule="splice"),
    operation("bfe", "t=Tuu", in_driver("sim_bfe"), _FIELDS, rule="move"),
    operation("bfi", "t=TTuu", in_driver("sim_bfi"), "b32 b64", rule="splice"),
    operation("brev", "t=T", in_driver("sim_brev"), "b32 b64", rule="move"),
    operation("popc", "u=t", in_driver("sim_popc"), "b32 b64"),
    operation("clz", "u=t", in_driver("sim_clz"), "b32 b64"),
    operation("bfind", "u=t", in_driver("sim_bfind"), _FIELDS),
    operation("bfind", "u=t", in_driver("sim_bfind", 1), _FIELDS, needs="shiftamt"),
    operation("fns", "t=tuu", in_driver("sim_fns"), "b32"),
]
