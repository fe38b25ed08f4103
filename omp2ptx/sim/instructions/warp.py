"""Instructions at which threads meet: barriers, shuffles, votes and reductions."""

from __future__ import annotations

from omp2ptx.sim import shadow
from omp2ptx.sim.builder import Value, literal
from omp2ptx.sim.emitter import Emitter
from omp2ptx.sim.instructions.memory import set_ordering
from omp2ptx.sim.instructions.model import Model, destinations, immediate, only_a_hint
from omp2ptx.sim.interface import CONSTANTS, constant, mode
from omp2ptx.sim.shadow import Shadow
from omp2ptx.sim.syntax import WIDTHS, Instruction, PtxError

_SHUFFLES = ("up", "down", "bfly", "idx")
_VOTES = ("all", "any", "uni", "ballot")
_REDUCTIONS = ("add", "min", "max", "and", "or", "xor")


def meet(
    code: Emitter, instruction: Instruction, name: str, operands: list[Value], results: int
) -> list[Value]:
    """Runs a collective of runtime/sim/warp.c among the lanes that the last operand names."""
    values = code.scratch(operands, results)
    code.call_at(name, code.read(instruction.operands[-1], "b32"), values)
    return [code.load(values, 8 * index, 64) for index in range(results)]


def _write_all(code: Emitter, instruction: Instruction, type: str, *results: Value) -> None:
    """Writes `d` or `d|p`. The result is as defined as this lane's own operand was."""
    sources = [
        code.shadow_of(source, "pred" if instruction.opcode == "vote" else instruction.type)
        for source in instruction.operands[1:-1]
    ]
    outputs = zip(destinations(instruction.operands[0]), results, (type, "pred"), strict=False)
    for destination, result, result_type in outputs:
        width = WIDTHS[result_type]
        dark = shadow.mixed(code, sources, width)
        code.write(destination, code.resize(result, width), result_type, dark)


def _shuffle(code: Emitter, instruction: Instruction) -> None:
    destination, source, lane, bounds, _ = instruction.operands
    code.site.detail = constant("SHUFFLE", instruction.choice(_SHUFFLES))
    operands = [code.read(operand, "b32") for operand in (lane, bounds, source)]
    received = meet(
        code, instruction, "sim_shuffle", [*operands, *code.shadow_of(source, "b32")], 5
    )
    value, mask, origin = (code.resize(word, 32) for word in received[2:])
    first, *rest = destinations(destination)
    code.write(first, value, "b32", Shadow(mask, origin) if code.checked else None)
    for predicate in rest:
        code.write(predicate, code.resize(received[1], 1), "pred")


def _vote(code: Emitter, instruction: Instruction) -> None:
    kind = instruction.choice(_VOTES)
    code.site.detail = _VOTES.index(kind)
    vote = code.read(instruction.operands[1], "pred")
    ayes, voters = meet(code, instruction, "sim_ballot", [vote], 2)
    every, some = code.compare("eq", ayes, voters), code.compare("ne", ayes, 0)
    results = {"all": every, "any": some, "uni": code.compare("eq", every, some), "ballot": ayes}
    _write_all(code, instruction, instruction.type, results[kind])


def _match(code: Emitter, instruction: Instruction) -> None:
    value = code.read(instruction.operands[1], instruction.type)
    alike, lanes = meet(code, instruction, "sim_match", [value], 2)
    agree = code.compare("eq", alike, lanes)
    if instruction.choice(("any", "all")) == "all":
        alike = code.select(agree, alike, 0)
    _write_all(code, instruction, "b32", alike, agree)


def _reduce(code: Emitter, instruction: Instruction) -> None:
    code.site.detail = mode(instruction.type, constant("ATOMIC", instruction.choice(_REDUCTIONS)))
    value = code.read(instruction.operands[1], instruction.type)
    _write_all(
        code, instruction, instruction.type, *meet(code, instruction, "sim_reduce", [value], 1)
    )


def _elect(code: Emitter, instruction: Instruction) -> None:
    """The lowest lane that takes part is chosen."""
    code.site.detail = len(_VOTES)
    _, lanes = meet(code, instruction, "sim_ballot", [literal(1, 1)], 2)
    below = code.apply("and", code.apply("sub", lanes, 1), code.invert(lanes))
    leader = code.call("sim_popc", mode("u64"), below)
    own = code.call("sim_special", "%thread", constant("SPECIAL", "laneid"))
    _write_all(code, instruction, "b32", leader, code.compare("eq", leader, own))


def _active_mask(code: Emitter, instruction: Instruction) -> None:
    code.write(instruction.operands[0], code.resize(code.call_at("sim_active_mask"), 32), "u32")


def _warp_barrier(code: Emitter, instruction: Instruction) -> None:
    meet(code, instruction, "sim_warp_barrier", [], 0)


def _barrier(code: Emitter, instruction: Instruction) -> None:
    kind, operands = instruction.choice(("sync", "arrive", "red")), instruction.operands
    aligned = instruction.opcode == "bar" or "aligned" in instruction.modifiers
    code.site.flags |= CONSTANTS["SITE_ALIGNED"] * aligned
    code.site.flags |= CONSTANTS["SITE_ARRIVE"] * (kind == "arrive")
    numbers = operands[1:-1] if kind == "red" else operands
    if not 1 + (kind == "arrive") <= len(numbers) <= 2:
        raise PtxError(f"'{instruction.spelling}' has the wrong number of operands")
    number, count, *_ = [*(code.read(operand, "u32") for operand in numbers), literal(0, 32)]
    if kind != "red":
        code.call_at("sim_barrier", number, count, 0)
        return
    code.require_defined(code.shadow_of(operands[-1], "pred"), "branch")
    vote = code.read(operands[-1], "pred")
    ayes, voters = code.split(code.call_at("sim_barrier", number, count, vote), 2)
    results = {
        "popc": ayes,
        "and": code.compare("eq", ayes, voters),
        "or": code.compare("ne", ayes, 0),
    }
    code.write(operands[0], results[instruction.choice(tuple(results))], instruction.type)


def _cluster_barrier(code: Emitter, instruction: Instruction) -> None:
    kind = instruction.choice(("arrive", "wait"))
    set_ordering(code, instruction, "release" if kind == "arrive" else "acquire")
    code.call_at(f"sim_cluster_{kind}")


def _set_registers(code: Emitter, instruction: Instruction) -> None:
    count = immediate(instruction, instruction.operands[0], range(24, 257, 8))
    code.call_at("sim_set_registers", count, int(instruction.choice(("inc", "dec")) == "inc"))


_BARRIERS = "cta sync arrive red popc and or"

MODELS = [
    Model("shfl", _shuffle, (5,), "b32", " ".join(_SHUFFLES), needs="sync"),
    Model("vote", _vote, (3,), "pred b32", " ".join(_VOTES), needs="sync"),
    Model("match", _match, (3,), "b32 b64", "any all", needs="sync"),
    Model("redux", _reduce, (3,), "b32 u32 s32", " ".join(_REDUCTIONS), needs="sync"),
    Model("activemask", _active_mask, (1,), "b32"),
    Model("bar", _warp_barrier, (1,), needs="warp sync"),
    Model("bar", _barrier, (1, 2, 3, 4), "u32 pred", _BARRIERS),
    Model("barrier", _barrier, (1, 2, 3, 4), "u32 pred", f"{_BARRIERS} aligned"),
    Model("barrier", _cluster_barrier, (0,), "", "aligned release relaxed", "cluster arrive", "90"),
    Model("barrier", _cluster_barrier, (0,), "", "aligned acquire", "cluster wait", "90"),
    Model("elect", _elect, (2,), needs="sync", target="90"),
    Model("setmaxnreg", _set_registers, (1,), "u32", "inc dec", "sync aligned", "90a 100a 120a"),
    # The kernels of a stream never overlap, so there is nothing to wait for.
    Model("griddepcontrol", only_a_hint, (0,), "", "launch_dependents wait", target="90"),
]
