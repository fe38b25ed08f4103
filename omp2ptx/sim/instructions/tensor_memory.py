"""tcgen05: tensor memory, and the products that accumulate in it."""

from __future__ import annotations

from collections.abc import Callable

from omp2ptx.sim.builder import Value
from omp2ptx.sim.emitter import Emitter
from omp2ptx.sim.instructions.asynchronous import cluster_flags
from omp2ptx.sim.instructions.matrix import offer_fragments, take_fragments
from omp2ptx.sim.instructions.memory import locate
from omp2ptx.sim.instructions.model import Model, immediate, listed, read_deciding
from omp2ptx.sim.interface import CONSTANTS, constant, mode
from omp2ptx.sim.syntax import Address, Group, Immediate, Instruction, Operand, PtxError

_SHAPES = {"32x32b": 1, "16x256b": 4, "16x32bx2": 1}  # the registers of .x1
_REPEATS = tuple(f"x{1 << power}" for power in range(8))
_KINDS = {"kind::f16": "f16", "kind::tf32": "tf32", "kind::i8": "s8"}
_GROUPS = ("cta_group::1", "cta_group::2")
_MAX_REGISTERS = 128


def _cell(code: Emitter, operand: Operand) -> Value:
    if not isinstance(operand, Address):
        raise PtxError("expected an address in brackets")
    return code.apply("add", read_deciding(code, operand.base, "b32"), operand.offset)


def _set_group(code: Emitter, instruction: Instruction) -> None:
    instruction.choice(_GROUPS)
    code.site.detail = cluster_flags(instruction)


def _allocate(code: Emitter, instruction: Instruction) -> None:
    result, columns = instruction.operands
    _set_group(code, instruction)
    address = locate(code, instruction, result, 4)
    code.call_at("sim_tensor_allocate", address, read_deciding(code, columns, "u32"))


def _free(code: Emitter, instruction: Instruction) -> None:
    _set_group(code, instruction)
    code.call_at("sim_tensor_free", *[read_deciding(code, o, "u32") for o in instruction.operands])


def _relinquish(code: Emitter, instruction: Instruction) -> None:
    _set_group(code, instruction)
    code.call_at("sim_tensor_relinquish")


def _move(code: Emitter, instruction: Instruction) -> None:
    loads, shape = "ld" in instruction.modifiers, instruction.choice(tuple(_SHAPES))
    operands = list(instruction.operands)
    count = _SHAPES[shape] * int(instruction.choice(_REPEATS)[1:])
    registers = listed(instruction, operands.pop(0 if loads else -1), count)
    if len(operands) != 1 + (shape == "16x32bx2") or count > _MAX_REGISTERS:
        raise PtxError(f"'{instruction.spelling}' has the wrong number of operands")
    split = immediate(instruction, operands[1], range(512)) if operands[1:] else 0
    code.site.detail = count | constant("SHAPE", shape) << CONSTANTS["SHIFT_TYPE"]
    address = _cell(code, operands[0])
    array = offer_fragments(code, () if loads else registers, "b32", count)
    code.call_at("sim_tensor_load" if loads else "sim_tensor_store", address, split, array)
    take_fragments(code, array, registers if loads else (), "b32")


def _wait(code: Emitter, instruction: Instruction) -> None:
    kind = "load" if "wait::ld" in instruction.modifiers else "store"
    code.site.detail = constant("FLIGHT", f"tensor_{kind}")
    code.call_at("sim_tensor_wait")


def _fence(code: Emitter, instruction: Instruction) -> None:
    """It lets even a relaxed arrival or wait order what a thread does in tensor memory."""
    before = "fence::before_thread_sync" in instruction.modifiers
    code.site.flags |= constant("SITE", "release" if before else "acquire")
    code.site.flags |= CONSTANTS["SITE_BLOCK_SCOPE"]
    code.call_at("sim_fence")


def _multiply(code: Emitter, instruction: Instruction) -> None:
    d, a, b, form, *rest = instruction.operands
    disabled = rest.pop(0) if isinstance(rest[0], Group) else Group("{", ())
    if isinstance(a, Address) or len(rest) != 1:
        raise PtxError("the simulator models tcgen05.mma with A in shared memory, and no scaling")
    _set_group(code, instruction)
    code.site.detail |= mode(_KINDS[instruction.choice(tuple(_KINDS))])
    for mask in disabled.items if isinstance(disabled, Group) else ():
        if mask != Immediate(0):
            with code.when(code.compare("ne", code.read(mask, "b32"), 0)):
                code.call_at("sim_unmodelled_operand")
    descriptors = [read_deciding(code, each, "b64") for each in (a, b)]
    steering = [read_deciding(code, form, "b32"), read_deciding(code, rest[0], "pred")]
    code.call_at("sim_tensor_product", _cell(code, d), *descriptors, *steering)


def _commit(code: Emitter, instruction: Instruction) -> None:
    place, *masks = instruction.operands
    if len(masks) != ("multicast::cluster" in instruction.modifiers):
        raise PtxError(f"'{instruction.spelling}' has the wrong number of operands")
    _set_group(code, instruction)
    ranks = read_deciding(code, masks[0], "b16") if masks else 0
    code.call_at("sim_tensor_commit", locate(code, instruction, place, 8), ranks)


def _model(
    translate: Callable[[Emitter, Instruction], None],
    counts: tuple[int, ...],
    needs: str,
    *modifiers: str,
) -> Model:
    return Model("tcgen05", translate, counts, "b32 b64", " ".join(modifiers), needs, "100a")


MODELS = [
    _model(_allocate, (2,), "alloc sync aligned", "shared::cta", *_GROUPS),
    _model(_free, (2,), "dealloc sync aligned", *_GROUPS),
    _model(_relinquish, (0,), "relinquish_alloc_permit sync aligned", *_GROUPS),
    _model(_move, (2, 3), "ld sync aligned", *_SHAPES, *_REPEATS),
    _model(_move, (2, 3), "st sync aligned", *_SHAPES, *_REPEATS),
    _model(_wait, (0,), "wait::ld sync aligned"),
    _model(_wait, (0,), "wait::st sync aligned"),
    _model(_fence, (0,), "fence::before_thread_sync"),
    _model(_fence, (0,), "fence::after_thread_sync"),
    _model(_multiply, (5, 6, 7), "mma", *_KINDS, *_GROUPS),
    _model(
        _commit,
        (1, 2),
        "commit mbarrier::arrive::one",
        "shared::cluster multicast::cluster",
        *_GROUPS,
    ),
]
