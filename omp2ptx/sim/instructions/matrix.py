"""Matrices in registers: ldmatrix, stmatrix, mma and wgmma."""

from __future__ import annotations

import re
from collections.abc import Sequence

from omp2ptx.sim.builder import Value, literal
from omp2ptx.sim.emitter import Emitter
from omp2ptx.sim.instructions.memory import locate
from omp2ptx.sim.instructions.model import Model, immediate, listed, read_deciding
from omp2ptx.sim.interface import CONSTANTS, constant, mode
from omp2ptx.sim.shadow import Shadow
from omp2ptx.sim.syntax import WIDTHS, Group, Instruction, Operand, PtxError

_BYTES, _UNDEFINED, _ORIGIN = (constant("FRAGMENT", n) for n in ("bytes", "undefined", "origin"))
_COUNTS = ("x1", "x2", "x4")
_ROW_BYTES = 16

# The types of A and B, that of the accumulators, the shapes, and the first target with them.
_WARP_PRODUCTS = [
    ("f16", "f32", "m16n8k8", "75"),
    ("f16", "f32", "m16n8k16", "80"),
    ("bf16", "f32", "m16n8k8 m16n8k16", "80"),
    ("tf32", "f32", "m16n8k4 m16n8k8", "80"),
    ("s8 u8", "s32", "m8n8k16", "75"),
    ("s8 u8", "s32", "m16n8k16 m16n8k32", "80"),
    ("f64", "f64", "m8n8k4", "80"),
    ("f64", "f64", "m16n8k4 m16n8k8 m16n8k16", "90"),
]
_WARPGROUP_PRODUCTS = [
    ("f16", "f32", 16, range(8, 257, 8)),
    ("bf16", "f32", 16, range(8, 257, 8)),
    ("tf32", "f32", 8, range(8, 257, 8)),
    ("s8 u8", "s32", 32, [8, 16, 24, *range(32, 257, 16)]),
]


def offer_fragments(code: Emitter, operands: Sequence[Operand], type: str, room: int = 0) -> str:
    """An array of struct fragment that holds the operands."""
    array = code.scratch([], max(len(operands), room) * _BYTES // 8)
    for index, operand in enumerate(operands):
        code.store(array, index * _BYTES, code.read(operand, type))
        if code.checked:
            dark = code.shadow_of(operand, type)
            code.store(array, index * _BYTES + _UNDEFINED, code.resize(dark.mask, 32))
            code.store(array, index * _BYTES + _ORIGIN, dark.origin)
    return array


def take_fragments(
    code: Emitter, array: str, operands: Sequence[Operand], type: str, first: int = 0
) -> None:
    for index, operand in enumerate(operands, first):
        value, dark = code.load(array, index * _BYTES, WIDTHS[type]), None
        if code.checked:
            mask = code.resize(code.load(array, index * _BYTES + _UNDEFINED, 32), value.width, True)
            dark = Shadow(mask, code.load(array, index * _BYTES + _ORIGIN, 32))
        code.write(operand, value, type, dark)


def _move_matrices(code: Emitter, instruction: Instruction) -> None:
    loads, count = instruction.opcode == "ldmatrix", int(instruction.choice(_COUNTS)[1:])
    registers, place = instruction.operands if loads else instruction.operands[::-1]
    items = listed(instruction, registers, count)
    code.site.detail = count | CONSTANTS["PRODUCT_TRANSPOSE_A"] * ("trans" in instruction.modifiers)
    address = locate(code, instruction, place, _ROW_BYTES)
    array = offer_fragments(code, () if loads else items, "b32", count)
    code.call_at("sim_load_matrices" if loads else "sim_store_matrices", address, array)
    take_fragments(code, array, items if loads else (), "b32")
    code.show("from" if loads else "at", address, "address")


def _shape(instruction: Instruction) -> list[int]:
    for modifier in instruction.modifiers:
        if match := re.fullmatch(r"m(\d+)n(\d+)k(\d+)", modifier):
            return [int(size) for size in match.groups()]
    raise PtxError(f"'{instruction.spelling}' needs a shape")


def _describe_product(code: Emitter, instruction: Instruction, extent: int, depth: int) -> None:
    sums, *factors = instruction.types
    wanted = 3 if instruction.opcode == "mma" else 2
    is_factor = [type not in ("f32", "s32") for type in (sums, *factors)]
    if is_factor != [sums == "f64", True, True, sums == "f64"][: 1 + wanted]:
        raise PtxError(f"the simulator does not model the types of '{instruction.spelling}'")
    code.site.detail = mode(factors[0], depth, source=factors[1])
    code.site.detail |= extent // 8 << CONSTANTS["SHIFT_EXTENT"]
    code.site.detail |= CONSTANTS["PRODUCT_SATURATE"] * ("satfinite" in instruction.modifiers)


def _multiply_in_warp(code: Emitter, instruction: Instruction) -> None:
    (m, n, k), result_type = _shape(instruction), instruction.type
    _describe_product(code, instruction, m, k)
    bits = WIDTHS[instruction.types[1]]
    per_register = 32 * max(32 // bits, 1)
    counts = (m * n // 32, m * k // per_register, n * k // per_register, m * n // 32)
    d, a, b, c = (
        listed(instruction, operand, count)
        for operand, count in zip(instruction.operands, counts, strict=True)
    )
    array = offer_fragments(code, [*a, *b, *c], f"b{max(bits, 32)}")
    code.call_at("sim_mma", array)
    take_fragments(code, array, d, result_type, len(a) + len(b))


def _warpgroup_flags(instruction: Instruction, in_registers: bool) -> int:
    """From the constants after scale-d: two signs for floats, and transpositions for halves."""
    type, given = instruction.types[1], instruction.operands[4:]
    signs = 0 if type in ("s8", "u8") else 2
    flips = ["TRANSPOSE_A", "TRANSPOSE_B"][in_registers:] if WIDTHS[type] == 16 else []
    if len(given) != signs + len(flips):
        raise PtxError(f"'{instruction.spelling}' has the wrong number of operands")
    negated = [immediate(instruction, each, (-1, 1)) for each in given[:signs]].count(-1) == 1
    flags = ["A_IN_REGISTERS"] * in_registers + ["NEGATE"] * negated
    for flag, operand in zip(flips, given[signs:], strict=True):
        flags += [flag] * immediate(instruction, operand, (0, 1))
    return sum(constant("PRODUCT", flag) for flag in flags)


def _multiply_in_warpgroup(code: Emitter, instruction: Instruction) -> None:
    (_, n, k), (sums, a, b, accumulates, *_) = _shape(instruction), instruction.operands
    _describe_product(code, instruction, n, k)
    d = listed(instruction, sums, n // 2)
    fragments = listed(instruction, a, 4) if isinstance(a, Group) else ()
    code.site.detail |= _warpgroup_flags(instruction, bool(fragments))
    steering: list[Value] = [
        literal(0, 64) if fragments else read_deciding(code, a, "b64"),
        read_deciding(code, b, "b64"),
        read_deciding(code, accumulates, "pred"),
    ]
    array = offer_fragments(code, [*d, *fragments], "b32")
    group = code.call_at("sim_wgmma", *steering, array)
    code.require_fenced([*d, *fragments])
    take_fragments(code, array, d, instruction.types[0])
    for register in (*d, *fragments):
        code.set_group(register, group)


def _wait_for_products(code: Emitter, instruction: Instruction) -> None:
    code.call_at("sim_wgmma_wait", immediate(instruction, instruction.operands[0], range(1 << 31)))


def _saturation(sums: str) -> str:
    return {"s32": "satfinite", "f64": "rn"}.get(sums, "")


_MOVES = f"{' '.join(_COUNTS)} trans shared shared::cta"
_ALIGNED = "sync aligned"

MODELS = [
    Model("ldmatrix", _move_matrices, (2,), "b16", _MOVES, f"{_ALIGNED} m8n8", "75"),
    Model("stmatrix", _move_matrices, (2,), "b16", _MOVES, f"{_ALIGNED} m8n8", "90"),
    *(
        Model(
            "mma",
            _multiply_in_warp,
            (4,),
            f"{factors} {sums}",
            f"{shapes} {_saturation(sums)}",
            f"{_ALIGNED} row col",
            target,
            type_count=4,
        )
        for factors, sums, shapes, target in _WARP_PRODUCTS
    ),
    *(
        Model(
            "wgmma",
            _multiply_in_warpgroup,
            range(4, 9),
            f"{factors} {sums}",
            " ".join([_saturation(sums), *(f"m64n{n}k{depth}" for n in widths)]),
            f"mma_async {_ALIGNED}",
            "90a",
            type_count=3,
        )
        for factors, sums, depth, widths in _WARPGROUP_PRODUCTS
    ),
    *(
        Model("wgmma", translate, (count,), needs=f"{name} {_ALIGNED}", target="90a")
        for name, count, translate in (
            ("fence", 0, lambda code, _: code.call_at("sim_wgmma_fence")),
            ("commit_group", 0, lambda code, _: code.call_at("sim_wgmma_commit")),
            ("wait_group", 1, _wait_for_products),
        )
    ),
]
