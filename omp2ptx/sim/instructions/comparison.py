"""Comparison and selection."""

from __future__ import annotations

from omp2ptx.sim import shadow
from omp2ptx.sim.builder import Builder, Value, literal
from omp2ptx.sim.emitter import FLOATS, Emitter
from omp2ptx.sim.instructions.model import (
    BITS,
    HALVES,
    INTEGERS,
    Model,
    destinations,
    element_type,
    is_signed,
    operation,
)
from omp2ptx.sim.interface import mode
from omp2ptx.sim.shadow import Shadow
from omp2ptx.sim.syntax import WIDTHS, Instruction, PtxError

_ORDERINGS = ("lt", "le", "gt", "ge")
_FLOAT_RELATIONS = {
    **{name: "o" + name for name in ("eq", "ne", *_ORDERINGS)},
    **{name + "u": "u" + name for name in ("eq", "ne", *_ORDERINGS)},
    "num": "ord",
    "nan": "uno",
}
_UNSIGNED_RELATIONS = {"lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge"}
_INTEGER_RELATIONS = ("eq", "ne", *_ORDERINGS, *_UNSIGNED_RELATIONS)
_CONNECTIVES = ("and", "or", "xor")
_MODIFIERS = " ".join([*_FLOAT_RELATIONS, *_UNSIGNED_RELATIONS, *_CONNECTIVES, "ftz"])
_SCALARS = f"{BITS} {INTEGERS} f32 f64"
_ONES = {"f32": 0x3F800000, "f16": 0x3C00, "bf16": 0x3F80}


def _compare_floats(
    code: Builder, instruction: Instruction, relation: str, a: Value, b: Value
) -> Value:
    flags = ["ftz"] * ("ftz" in instruction.modifiers)
    if flags or a.width == 16:
        word = mode(element_type(instruction), flags=flags)
        a, b = code.call("sim_widen", word, a), code.call("sim_widen", word, b)
    return code.compare_floats(relation, a, b)


def _compare(code: Builder, instruction: Instruction, a: Value, b: Value) -> Value:
    if element_type(instruction) in FLOATS:
        relation = _FLOAT_RELATIONS[instruction.choice(tuple(_FLOAT_RELATIONS))]
        return _compare_floats(code, instruction, relation, a, b)
    name = instruction.choice(_INTEGER_RELATIONS)
    if name in _ORDERINGS:
        name = ("s" if is_signed(instruction) else "u") + name
    return code.compare(_UNSIGNED_RELATIONS.get(name, name), a, b)


def _comparison_shadow(code: Emitter, instruction: Instruction, values: list[Value]) -> Shadow:
    """A test of one bit-field often compares the whole word, so integers are judged exactly."""
    shadows = [code.shadow_of(source, instruction.type) for source in instruction.operands[1:3]]
    if element_type(instruction) in FLOATS or all(each.is_clean for each in shadows):
        return shadow.mixed(code, shadows, 1)
    rule = "equal" if instruction.choice(_INTEGER_RELATIONS) in ("eq", "ne") else "order"
    if is_signed(instruction):
        values = [code.apply("xor", value, 1 << value.width - 1) for value in values]
    mask = shadow.exact_mask(code, rule, values, [each.mask for each in shadows])
    return shadow.computed(code, code.resize(mask, 1), shadows)


def _outcomes(code: Emitter, instruction: Instruction) -> tuple[list[Value], Shadow]:
    """The comparison and its opposite; or for a packed type, that of each half."""
    a, b = (code.read(source, instruction.type) for source in instruction.operands[1:3])
    dark = _comparison_shadow(code, instruction, [a, b])
    if instruction.type.endswith("x2"):
        pairs = zip(code.split(a, 2), code.split(b, 2), strict=True)
        outcomes = [_compare(code, instruction, *pair) for pair in pairs]
    else:
        outcomes = [_compare(code, instruction, a, b)]
        if len(destinations(instruction.operands[0])) > 1:
            outcomes.append(code.invert(outcomes[0]))
    for operand in instruction.operands[3:]:
        connective, other = instruction.choice(_CONNECTIVES), code.read(operand, "pred")
        outcomes = [code.apply(connective, outcome, other) for outcome in outcomes]
        dark = shadow.merged(code, dark, code.shadow_of(operand, "pred"))
    return outcomes, dark


def _set_predicate(code: Emitter, instruction: Instruction) -> None:
    outcomes, dark = _outcomes(code, instruction)
    for destination, outcome in zip(destinations(instruction.operands[0]), outcomes, strict=False):
        code.write(destination, outcome, "pred", dark)


def _set(code: Emitter, instruction: Instruction) -> None:
    if len(instruction.types) != 2:
        raise PtxError("'set' needs two types")
    type = instruction.types[0]
    outcomes, dark = _outcomes(code, instruction)
    true = literal(_ONES.get(type.removesuffix("x2"), -1), WIDTHS[type] // len(outcomes))
    result = code.concatenate([code.select(outcome, true, 0) for outcome in outcomes])
    code.write(instruction.operands[0], result, type, shadow.mixed(code, [dark], result.width))


def _select_by_sign(code: Builder, instruction: Instruction, a: Value, b: Value, c: Value) -> Value:
    if instruction.type == "f32":
        return code.select(_compare_floats(code, instruction, "oge", c, literal(0, 32)), a, b)
    return code.select(code.compare("sge", c, 0), a, b)


MODELS = [
    Model("setp", _set_predicate, (3, 4), f"{_SCALARS} {HALVES}", _MODIFIERS),
    Model("set", _set, (3, 4), f"{_SCALARS} {HALVES}", _MODIFIERS, type_count=2),
    operation(
        "selp", "t=TTp", lambda code, _, a, b, p: code.select(p, a, b), _SCALARS, rule="select"
    ),
    operation("slct", "d=DDt", _select_by_sign, _SCALARS, "ftz", rule="select"),
]
