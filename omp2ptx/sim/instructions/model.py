"""The two kinds of entry in the table of instructions."""

from __future__ import annotations

from collections.abc import Callable, Container
from functools import partial, reduce

from omp2ptx.sim import shadow
from omp2ptx.sim.builder import Builder, Value
from omp2ptx.sim.emitter import Emitter
from omp2ptx.sim.shadow import Shadow
from omp2ptx.sim.syntax import WIDTHS, Group, Immediate, Instruction, Module, Operand, PtxError

BITS = "b16 b32 b64"
SIGNED = "s16 s32 s64"
INTEGERS = f"u16 u32 u64 {SIGNED}"
HALVES = "f16 f16x2 bf16 bf16x2"
ROUNDINGS = ("rn", "rz", "rm", "rp")


class Model:
    """An instruction of any kind. `translate` emits what one thread does to run it.

    It fits an instruction that has only the `types` and `modifiers` listed, and all of `needs`.
    It has at most one type, or else just `type_count` of them.
    `target` is the first architecture that has it, or lists those with an `a` that alone do.
    """

    def __init__(
        self,
        opcode: str,
        translate: Callable[[Emitter, Instruction], object],
        operand_counts: Container[int],
        types: str = "",
        modifiers: str = "",
        needs: str = "",
        target: str = "0",
        type_count: int | None = None,
    ) -> None:
        self.type_counts = (0, 1) if type_count is None else (type_count,)
        self.target = target
        self.opcode = opcode
        self.translate = translate
        self.operand_counts = operand_counts
        self.types = frozenset(types.split())
        self.needs = frozenset(needs.split())
        self.modifiers = frozenset(modifiers.split()) | self.needs

    def fits(self, instruction: Instruction) -> bool:
        return (
            len(instruction.types) in self.type_counts
            and self.types.issuperset(instruction.types)
            and self.modifiers.issuperset(instruction.modifiers)
            and self.needs.issubset(instruction.modifiers)
        )

    def require_target(self, module: Module, instruction: Instruction) -> None:
        if self.target.endswith("a"):
            suits = module.exact and f"{module.capability}a" in self.target.split()
        else:
            suits = module.capability >= int(self.target)
        if not suits:
            targets = " or sm_".join(self.target.split())
            raise PtxError(f"'{instruction.spelling}' needs .target sm_{targets}")


Compute = Callable[..., Value]  # (Builder, Instruction, *Value)


def operation(
    opcode: str,
    signature: str,
    compute: Compute,
    types: str,
    modifiers: str = "",
    *,
    needs: str = "",
    rule: str = "mix",
    target: str = "0",
    type_count: int | None = None,
) -> Model:
    """An instruction that only computes a register from others.

    `signature` gives the types of the result and the operands, as in "t=tu": `t` is the
    instruction's last type, `d` the first of two, `w` twice as wide as `t`, `u` .u32 and `p` .pred.

    `rule` is how undefined bits reach the result; see `_result_shadow`. Operands in capitals are
    those whose bits the instruction only moves about.
    """
    letters = signature[0] + signature[2:]
    translate = partial(_translate_operation, letters, compute, rule)
    type_count = 2 if "d" in letters else type_count
    return Model(opcode, translate, (len(letters),), types, modifiers, needs, target, type_count)


def _operand_type(letter: str, instruction: Instruction) -> str:
    type = instruction.type
    if letter in "wW":
        return f"{type[0]}{2 * WIDTHS[type]}"
    return {"t": type, "d": instruction.types[0], "u": "u32", "p": "pred"}[letter.lower()]


def _translate_operation(
    letters: str, compute: Compute, rule: str, code: Emitter, instruction: Instruction
) -> None:
    result_type, *types = [_operand_type(letter, instruction) for letter in letters]
    destination, *sources = instruction.operands
    values = [code.read(source, type) for source, type in zip(sources, types, strict=True)]
    run = partial(compute, code, instruction)
    width, dark = WIDTHS[result_type], None
    result = code.resize(run(*values), width)
    if code.checked:
        shadows = [
            code.shadow_of(source, type) for source, type in zip(sources, types, strict=True)
        ]
        if not all(each.is_clean for each in shadows):
            dark = _result_shadow(code, rule, run, letters[1:], values, shadows, width)
    code.write(destination, result, result_type, dark)


def _result_shadow(
    code: Builder,
    rule: str,
    run: Compute,
    letters: str,
    values: list[Value],
    shadows: list[Shadow],
    width: int,
) -> Shadow:
    masks = [each.mask for each in shadows]
    if rule == "scale":  # LLVM packs bytes into a word by widening products with 256, 65536...
        moves_bytes = values[1].text in ("256", "65536", "16777216")
        rule, letters = ("move", "Tt") if moves_bytes else ("mix", letters)
    if rule == "mix":
        return shadow.mixed(code, shadows, width)
    if rule in ("and", "or"):
        return shadow.spliced(code, shadow.exact_mask(code, rule, values, masks), shadows)
    if rule in ("add", "sub"):
        return shadow.computed(code, shadow.exact_mask(code, rule, values, masks), shadows)
    if rule == "bitwise":  # each bit depends on the same bit of the operands
        return reduce(partial(shadow.merged, code), shadows)
    if rule == "upward":  # and here on the lower ones too
        mask = reduce(partial(code.apply, "or"), masks)
        spread = code.apply("or", mask, code.apply("mul", mask, -1))
        return shadow.computed(code, spread, shadows)

    # "move", "splice" and "select" do to the masks what they do to the values.
    def run_on(parts: list[Value]) -> Value:
        chosen = zip(letters, parts, values, strict=True)
        return run(*[part if letter.isupper() else value for letter, part, value in chosen])

    data = [each for letter, each in zip(letters, shadows, strict=True) if letter.isupper()]
    control = [each for letter, each in zip(letters, shadows, strict=True) if letter.islower()]
    mask = code.resize(run_on(masks), width)
    if rule == "select":
        moved = Shadow(mask, run_on([each.origin for each in shadows]))
    elif rule == "splice":
        moved = shadow.spliced(code, mask, data)
    else:
        moved = shadow.with_mask(code, mask, shadow.worst_origin(code, data))
    return shadow.merged(code, moved, shadow.mixed(code, control, width))


def is_signed(instruction: Instruction) -> bool:
    return instruction.type[0] == "s"


def by_halves(compute: Compute) -> Compute:
    """Lets a model also serve the packed types, such as .f16x2, one half at a time."""

    def packed(code: Builder, instruction: Instruction, *values: Value) -> Value:
        if not instruction.type.endswith("x2"):
            return compute(code, instruction, *values)
        halves = zip(*[code.split(value, 2) for value in values], strict=True)
        width = WIDTHS[instruction.type] // 2
        return code.concatenate(
            [code.resize(compute(code, instruction, *h), width) for h in halves]
        )

    return packed


def element_type(instruction: Instruction) -> str:
    return instruction.type.removesuffix("x2")


def listed(instruction: Instruction, operand: Operand, count: int) -> tuple[Operand, ...]:
    """The `count` items of `{a, b}`."""
    items = operand.items if isinstance(operand, Group) and operand.mark == "{" else (operand,)
    if len(items) != count:
        raise PtxError(f"'{instruction.spelling}' needs {count} operands in a list of {len(items)}")
    return items


def immediate(instruction: Instruction, operand: Operand, allowed: Container[int]) -> int:
    if not isinstance(operand, Immediate) or operand.value not in allowed:
        raise PtxError(f"'{instruction.spelling}' has a constant operand that it cannot take")
    return operand.value


def read_deciding(code: Emitter, operand: Operand, type: str) -> Value:
    """An operand that steers an instruction, and so must be defined."""
    code.require_defined(code.shadow_of(operand, type), "address")
    return code.read(operand, type)


def only_a_hint(code: Emitter, instruction: Instruction) -> None:
    """There are no caches, and a prefetch may name any address."""


def destinations(operand: Operand) -> tuple[Operand, ...]:
    """The one or two results in `d` or `d|p`."""
    return operand.items if isinstance(operand, Group) and operand.mark == "|" else (operand,)
