"""Loads, stores, atomics, fences and address spaces."""

from __future__ import annotations

from omp2ptx.sim import shadow
from omp2ptx.sim.builder import Value, literal
from omp2ptx.sim.declarations import VECTORS
from omp2ptx.sim.emitter import Emitter
from omp2ptx.sim.instructions.model import BITS, HALVES, INTEGERS, Model, only_a_hint
from omp2ptx.sim.interface import CONSTANTS, constant, mode
from omp2ptx.sim.shadow import Shadow
from omp2ptx.sim.syntax import WIDTHS, Address, Group, Instruction, Operand, PtxError, Variable

_SPACES = (
    "global",
    "const",
    "local",
    "shared",
    "shared::cta",
    "shared::cluster",
    "param",
    "param::entry",
    "param::func",
)
_ORDERINGS = {
    "volatile": ("strong",),
    "relaxed": ("strong",),
    "acquire": ("strong", "acquire"),
    "release": ("strong", "release"),
    "acq_rel": ("strong", "acquire", "release"),
    "sc": ("strong", "acquire", "release"),
    "weak": (),
}
_ATOMICS = ("add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas")
CACHE_HINTS = (
    "nc ca cg cs lu cv wb wt mmio L2::64B L2::128B L2::256B L2::cache_hint L1::no_allocate "
    "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last "
    "L2::evict_normal L2::evict_first L2::evict_last"
)
_SCOPES = "cta cluster gpu sys"
_ACCESS = " ".join([*_SPACES, *_ORDERINGS, _SCOPES, CACHE_HINTS])
_DATA = f"b8 u8 s8 {BITS} {INTEGERS} b128 f32 f64"
_UNDEFINED = 8 * CONSTANTS["VIEW_UNDEFINED"]
_WIDEST_ACCESS = 32


def space_of(instruction: Instruction) -> str:
    if "shared::cluster" in instruction.modifiers:
        return "cluster"
    if "shared::cta" in instruction.modifiers:  # it counts before a bulk copy's .global
        return "shared"
    return instruction.choice(_SPACES, "generic").partition("::")[0]


def set_ordering(code: Emitter, instruction: Instruction, default: str) -> tuple[str, ...]:
    flags = _ORDERINGS[instruction.choice(tuple(_ORDERINGS), default)]
    flags += ("block_scope",) * ("cta" in instruction.modifiers)
    code.site.flags |= sum(constant("SITE", flag) for flag in flags)
    return flags


def locate(code: Emitter, instruction: Instruction, operand: Operand, size: int) -> Value:
    space = space_of(instruction)
    code.site.size, code.site.space = size, constant("SPACE", space)
    return code.generic_address(operand, space)


def _elements(instruction: Instruction, operand: Operand) -> tuple[Operand, ...]:
    count = VECTORS.get(instruction.choice(tuple(VECTORS), ""), 1)
    is_list = isinstance(operand, Group) and (count > 1 or len(operand.items) == 1)
    elements = operand.items if isinstance(operand, Group) and is_list else (operand,)
    if len(elements) != count or count * WIDTHS[instruction.type] > 8 * _WIDEST_ACCESS:
        raise PtxError(f"'{instruction.spelling}' cannot move {len(elements)} values")
    return elements


def _loaded_shadow(code: Emitter, offset: int, width: int) -> Shadow | None:
    if not code.checked:
        return None
    mask = code.load("%thread", _UNDEFINED + offset, width)
    return shadow.with_mask(code, mask, code.resize(code.view("origin"), 32))


def _offer_shadows(code: Emitter, elements: tuple[Operand, ...], type: str) -> None:
    if code.checked:
        shadows = [code.shadow_of(element, type) for element in elements]
        for index, each in enumerate(shadows):
            code.store("%thread", _UNDEFINED + index * WIDTHS[type] // 8, each.mask)
        code.set_view("origin", shadow.worst_origin(code, shadows))


def _kernel_parameter_offset(code: Emitter, operand: Operand, size: int) -> int | None:
    """Where an access that needs no checks lies among the kernel's parameters."""
    if not (isinstance(operand, Address) and isinstance(variable := operand.base, Variable)):
        return None
    if variable not in code.kernel_parameters or not 0 <= operand.offset <= variable.size - size:
        return None
    return code.kernel_parameters[variable] + operand.offset


def _load(code: Emitter, instruction: Instruction) -> None:
    type, (destination, source, *_) = instruction.type, instruction.operands
    elements, step = _elements(instruction, destination), WIDTHS[type] // 8
    size = step * len(elements)
    if (offset := _kernel_parameter_offset(code, source, size)) is not None:
        parameters = code.view_pointer("parameters")
        for index, element in enumerate(elements):
            code.write(element, code.load(parameters, offset + index * step, 8 * step), type)
        return
    if instruction.used_bytes and instruction.used_bytes & (1 << size) - 1:
        code.site.detail = ~instruction.used_bytes & (1 << size) - 1
    ordering = set_ordering(code, instruction, "weak")
    if "nc" in instruction.modifiers or instruction.opcode == "ldu":
        code.site.flags |= CONSTANTS["SITE_READ_ONLY"]
    if (source, destination) in code.guesses:
        code.site.flags |= CONSTANTS["SITE_STRONG"] | CONSTANTS["SITE_WIDENED"] * (size == 4)
    address = locate(code, instruction, source, size)
    pointer = code.call_at("sim_read", address).text
    for index, element in enumerate(elements):
        value = code.load(pointer, index * step, 8 * step)
        code.write(element, value, type, _loaded_shadow(code, index * step, 8 * step))
    code.show("from", address, "address")
    if "acquire" in ordering:
        code.emit("fence acquire")


def _store(code: Emitter, instruction: Instruction) -> None:
    type, (destination, source, *_) = instruction.type, instruction.operands
    elements, step = _elements(instruction, source), WIDTHS[type] // 8
    if "release" in set_ordering(code, instruction, "weak"):
        code.emit("fence release")
    address = locate(code, instruction, destination, step * len(elements))
    _offer_shadows(code, elements, type)
    pointer = code.call_at("sim_write", address).text
    for index, element in enumerate(elements):
        value = code.read(element, type)
        code.store(pointer, index * step, value)
        code.show("and" if index else "stores", value, code.shown_type(element, type))
    code.show("at", address, "address")


def _atomic(code: Emitter, instruction: Instruction) -> None:
    type, name = instruction.type, instruction.choice(_ATOMICS)
    results = instruction.operands[: instruction.opcode == "atom"]
    place, *sources = instruction.operands[len(results) :]
    if len(sources) != 1 + (name == "cas") + ("L2::cache_hint" in instruction.modifiers):
        raise PtxError(f"'{instruction.spelling}' has the wrong number of operands")
    sources = sources[: 1 + (name == "cas")]
    set_ordering(code, instruction, "relaxed")
    code.site.detail = mode(type, constant("ATOMIC", name))
    code.site.flags |= CONSTANTS["SITE_WIDENED"] * (type == "b32" and name != "exch")
    address = locate(code, instruction, place, WIDTHS[type] // 8)
    values = [code.read(source, type) for source in sources]
    _offer_shadows(code, (sources[-1],), type)
    old = code.resize(code.call_at("sim_atomic", address, values[0], values[-1]), WIDTHS[type])
    for result in results:
        code.write(result, old, type, _loaded_shadow(code, 0, old.width))
    code.show("at", address, "address")


def _fence(code: Emitter, instruction: Instruction) -> None:
    set_ordering(code, instruction, "acq_rel")
    code.call_at("sim_fence")


def _proxy_fence(code: Emitter, instruction: Instruction) -> None:
    space = space_of(instruction)
    spaces = CONSTANTS["PROXY_SHARED"] * (space != "global")
    spaces |= CONSTANTS["PROXY_GLOBAL"] * (space in ("global", "generic"))
    code.call_at("sim_proxy_fence", spaces)


def _map_address(code: Emitter, instruction: Instruction) -> None:
    (destination, source, rank), type = instruction.operands, instruction.type
    window = code.window(space_of(instruction))
    address = code.apply("add", code.resize(code.read(source, type), 64), window)
    mapped = code.call_at("sim_map_address", address, code.read(rank, "u32"))
    result = code.resize(code.apply("sub", mapped, window), WIDTHS[type])
    code.write(destination, result, type, code.shadow_of(source, type))


def _convert_address(code: Emitter, instruction: Instruction) -> None:
    (destination, source), type = instruction.operands, instruction.type
    window = code.resize(code.window(space_of(instruction)), WIDTHS[type])
    operator = "sub" if "to" in instruction.modifiers else "add"
    result = code.apply(operator, code.read(source, type), window)
    code.write(destination, result, type, code.shadow_of(source, type))


def _is_in_space(code: Emitter, instruction: Instruction) -> None:
    destination, source = instruction.operands
    space = code.call("sim_space", "%thread", code.read(source, "b64"))
    result = code.compare("eq", space, constant("SPACE", space_of(instruction)))
    code.write(destination, result, "pred", shadow.mixed(code, [code.shadow_of(source, "b64")], 1))


def _allocate(code: Emitter, instruction: Instruction) -> None:
    destination, size, *given = instruction.operands
    alignment = code.extreme("ugt", code.read(given[0], "u64"), 8) if given else literal(8, 64)
    address = code.call_at("sim_reserve", code.read(size, instruction.type), alignment)
    code.write(destination, code.resize(address, WIDTHS[instruction.type]), instruction.type)


def _save_stack(code: Emitter, instruction: Instruction) -> None:
    top = code.resize(code.view("local_top"), WIDTHS[instruction.type])
    code.write(instruction.operands[0], top, instruction.type)


def _restore_stack(code: Emitter, instruction: Instruction) -> None:
    saved = code.resize(code.read(instruction.operands[0], instruction.type), 64)
    code.set_view("local_top", code.extreme("ult", saved, code.view("local_top")))


def _create_policy(code: Emitter, instruction: Instruction) -> None:
    code.write(instruction.operands[0], literal(0, 64), "b64")


_VECTOR_ACCESS = " ".join([_ACCESS, *VECTORS])
_ATOMIC_ACCESS = " ".join([_ACCESS, *_ATOMICS, "noftz"])
_ATOMIC_TYPES = f"{BITS} u32 u64 s32 s64 f32 f64 {HALVES}"
_PROXIED_SPACES = "global shared::cta shared::cluster"

MODELS = [
    Model("ld", _load, (2, 3), _DATA, _VECTOR_ACCESS),
    Model("ldu", _load, (2,), _DATA, _VECTOR_ACCESS),
    Model("st", _store, (2, 3), _DATA, _VECTOR_ACCESS),
    Model("atom", _atomic, (3, 4), _ATOMIC_TYPES, _ATOMIC_ACCESS),
    Model("red", _atomic, (2, 3), _ATOMIC_TYPES, _ATOMIC_ACCESS),
    Model("fence", _fence, (0,), "", f"sc acq_rel acquire release {_SCOPES}"),
    Model("fence", _fence, (0,), needs="mbarrier_init release cluster", target="90"),
    Model("fence", _proxy_fence, (0,), "", _PROXIED_SPACES, "proxy async", "90"),
    Model("mapa", _map_address, (3,), "u32 u64", "shared::cluster", target="90"),
    Model("membar", _fence, (0,), "", "cta gl sys"),
    Model("cvta", _convert_address, (2,), "u32 u64", " ".join([*_SPACES, "to"])),
    Model("isspacep", _is_in_space, (2,), "", " ".join(set(_SPACES) - {"shared::cluster"})),
    Model("alloca", _allocate, (2, 3), "u32 u64"),
    Model("stacksave", _save_stack, (1,), "u32 u64"),
    Model("stackrestore", _restore_stack, (1,), "u32 u64"),
    Model("prefetch", only_a_hint, (1,), "", f"global local L1 L2 {CACHE_HINTS}"),
    Model("prefetch", only_a_hint, (1,), "", "param const", "tensormap", "90"),
    Model("createpolicy", _create_policy, (1, 2), "b64", CACHE_HINTS, "fractional", "80"),
    Model("prefetchu", only_a_hint, (1,), "", "L1"),
]
