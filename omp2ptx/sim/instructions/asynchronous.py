"""Asynchronous copies, and the mbarriers that they report to."""

from __future__ import annotations

from functools import partial

from omp2ptx.sim.builder import Value, literal
from omp2ptx.sim.emitter import Emitter
from omp2ptx.sim.instructions.memory import CACHE_HINTS, locate, set_ordering
from omp2ptx.sim.instructions.model import Model, immediate, listed, only_a_hint, read_deciding
from omp2ptx.sim.interface import CONSTANTS, constant
from omp2ptx.sim.syntax import Address, Group, Instruction, Operand, PtxError, Register

_RANKS = ("1d", "2d", "3d", "4d", "5d")
_ANY_COUNT = range(1 << 31)
_MBARRIER_BYTES = 8


def _without_policy(instruction: Instruction, counts: tuple[int, ...]) -> list[Operand]:
    operands = instruction.operands
    operands = operands[: len(operands) - ("L2::cache_hint" in instruction.modifiers)]
    if len(operands) not in counts:
        raise PtxError(f"'{instruction.spelling}' has the wrong number of operands")
    return operands


def _copy(code: Emitter, instruction: Instruction) -> None:
    to, source, size_operand, *rest = _without_policy(instruction, (3, 4))
    sizes = (16,) if instruction.choice(("ca", "cg")) == "cg" else (4, 8, 16)
    size = code.site.size = immediate(instruction, size_operand, sizes)
    taken = literal(size, 32)
    if rest and isinstance(rest[0], Register) and rest[0].type == "pred":
        taken = code.select(code.invert(read_deciding(code, rest[0], "pred")), taken, 0)
    elif rest:
        taken = read_deciding(code, rest[0], "u32")
    addresses = code.generic_address(to, "shared"), code.generic_address(source, "global")
    code.call_at("sim_copy", *addresses, taken)
    code.show("to", addresses[0], "address")


def _commit(kind: str, code: Emitter, instruction: Instruction) -> None:
    code.call_at("sim_commit_group", constant("FLIGHT", kind))


def _wait(kind: str, code: Emitter, instruction: Instruction) -> None:
    pending = immediate(instruction, instruction.operands[0], _ANY_COUNT)
    code.call_at("sim_wait_group", constant("FLIGHT", kind), pending)


def _wait_for_all(code: Emitter, instruction: Instruction) -> None:
    _commit("copy", code, instruction)
    code.call_at("sim_wait_group", constant("FLIGHT", "copy"), 0)


def _arrive_after_copies(code: Emitter, instruction: Instruction) -> None:
    address = locate(code, instruction, instruction.operands[0], _MBARRIER_BYTES)
    code.call_at("sim_copy_arrive", address, int("noinc" not in instruction.modifiers))


def cluster_flags(instruction: Instruction) -> int:
    multicast = CONSTANTS["DETAIL_MULTICAST"] * ("multicast::cluster" in instruction.modifiers)
    return multicast | CONSTANTS["DETAIL_PAIRED"] * ("cta_group::2" in instruction.modifiers)


def _tensor(code: Emitter, instruction: Instruction, operand: Operand) -> list[Value]:
    rank = 1 + _RANKS.index(instruction.choice(_RANKS))
    if not (isinstance(operand, Group) and operand.mark == "[" and len(operand.items) == 2):
        raise PtxError(f"'{instruction.spelling}' needs [tensor map, {{coordinates}}]")
    place, coordinates = operand.items
    code.site.detail |= rank
    return [
        code.generic_address(place if isinstance(place, Address) else Address(place), "generic"),
        *(read_deciding(code, each, "s32") for each in listed(instruction, coordinates, rank)),
    ]


def _bulk_copy(code: Emitter, instruction: Instruction) -> None:
    loads, is_run = "bulk_group" not in instruction.modifiers, "tensor" not in instruction.modifiers
    multicast = "multicast::cluster" in instruction.modifiers
    first, second, *rest = _without_policy(instruction, (2 + is_run + loads + multicast,))
    shared, other = (first, second) if loads else (second, first)
    code.site.detail = cluster_flags(instruction)
    address = locate(code, instruction, shared, 0)
    if is_run:
        words = [code.generic_address(other, "global"), read_deciding(code, rest.pop(0), "u32")]
    else:
        words = _tensor(code, instruction, other)
    if loads:
        ranks = read_deciding(code, rest[1], "b16") if multicast else 0
        barrier = code.generic_address(rest[0], "shared")
        code.call_at("sim_bulk_load", address, code.scratch(words), barrier, ranks)
    else:
        code.call_at("sim_bulk_store", address, code.scratch(words))
    code.show("to" if loads else "from", address, "address")


def _on_mbarrier(name: str, code: Emitter, instruction: Instruction) -> None:
    place, *rest = instruction.operands
    address = locate(code, instruction, place, _MBARRIER_BYTES)
    code.call_at(name, address, *[read_deciding(code, each, "u32") for each in rest])
    code.show("at", address, "address")


def _arrive(code: Emitter, instruction: Instruction) -> None:
    state, place, *rest = instruction.operands
    set_ordering(code, instruction, "release")
    address = locate(code, instruction, place, _MBARRIER_BYTES)
    given = read_deciding(code, rest[0], "u32") if rest else 1
    count, size = (1, given) if "expect_tx" in instruction.modifiers else (given, 0)
    may_complete = int("noComplete" not in instruction.modifiers)
    phase = code.call_at("sim_mbarrier_arrive", address, count, size, may_complete)
    code.write(state, phase, "b64")
    code.show("at", address, "address")


def _test(code: Emitter, instruction: Instruction) -> None:
    result, place, phase, *_ = instruction.operands
    set_ordering(code, instruction, "acquire")
    address = locate(code, instruction, place, _MBARRIER_BYTES)
    if "parity" in instruction.modifiers:
        parity = read_deciding(code, phase, "u32")
    else:
        parity = code.apply("and", read_deciding(code, phase, "b64"), 1)
    code.write(result, code.resize(code.call_at("sim_mbarrier_wait", address, parity), 1), "pred")
    code.show("at", address, "address")


def _mbarrier(name: str, counts: tuple[int, ...], modifiers: str, needs: str, target: str) -> Model:
    translate = {"arrive": _arrive, "wait": _test}.get(name)
    translate = translate or partial(_on_mbarrier, f"sim_mbarrier_{name}")
    return Model("mbarrier", translate, counts, "b64", f"{_OWN} {modifiers}", needs, target)


_OWN = "shared shared::cta"
_ARRIVAL = "shared::cluster release relaxed cta cluster"
_DEPARTURE = "parity acquire relaxed cta cluster"
_BULK = f"tensor tile {' '.join(_RANKS)} shared::cta L2::cache_hint"
_BULK_LOAD = f"{_BULK} shared::cluster multicast::cluster"
_LOAD_NEEDS = "async bulk global mbarrier::complete_tx::bytes"

MODELS = [
    Model("cp", _copy, (3, 4, 5), "", f"{_OWN} {CACHE_HINTS}", "async global", "80"),
    Model("cp", partial(_commit, "copy"), (0,), needs="async commit_group", target="80"),
    Model("cp", partial(_wait, "copy"), (1,), needs="async wait_group", target="80"),
    Model("cp", _wait_for_all, (0,), needs="async wait_all", target="80"),
    Model("cp", _arrive_after_copies, (1,), "b64", f"{_OWN} noinc", "async mbarrier arrive", "80"),
    Model("cp", _bulk_copy, range(3, 7), "", _BULK_LOAD, _LOAD_NEEDS, "90"),
    Model(
        "cp",
        _bulk_copy,
        range(3, 6),
        "",
        f"{_BULK_LOAD} cta_group::1 cta_group::2",
        _LOAD_NEEDS,
        "100a",
    ),
    Model("cp", _bulk_copy, (2, 3, 4), "", _BULK, "async bulk global bulk_group", "90"),
    Model("cp", partial(_commit, "bulk_store"), (0,), "", "", "async bulk commit_group", "90"),
    Model("cp", partial(_wait, "bulk_store"), (1,), "", "", "async bulk wait_group read", "90"),
    Model("cp", partial(_wait, "bulk_write"), (1,), "", "", "async bulk wait_group", "90"),
    Model("cp", only_a_hint, (1, 2, 3), "", _BULK, "async bulk prefetch L2 global", "90"),
    _mbarrier("init", (2,), "", "init", "80"),
    _mbarrier("inval", (1,), "", "inval", "80"),
    _mbarrier("expect", (2,), _ARRIVAL, "expect_tx", "90"),
    _mbarrier("arrive", (2, 3), f"{_ARRIVAL} noComplete", "arrive", "80"),
    _mbarrier("arrive", (3,), _ARRIVAL, "arrive expect_tx", "90"),
    _mbarrier("wait", (3,), _DEPARTURE, "test_wait", "80"),
    _mbarrier("wait", (3, 4), _DEPARTURE, "try_wait", "90"),
]
