"""Translates one PTX function to LLVM IR that runs one thread."""

from __future__ import annotations

from omp2ptx.sim.builder import Value, literal
from omp2ptx.sim.emitter import FLOATS, Emitter, Translation
from omp2ptx.sim.flow import (
    accumulators,
    branch_targets,
    first_guesses,
    is_copy,
    reconvergence_order,
)
from omp2ptx.sim.instructions import find_model
from omp2ptx.sim.instructions.model import Model
from omp2ptx.sim.interface import CONSTANTS
from omp2ptx.sim.syntax import Function, Instruction, PtxError, Register, lay_out

_FRAME_ALIGNMENT = 16


def translate_function(translation: Translation, function: Function) -> str:
    body = function.body or []
    code = Emitter(translation, function)
    labels, loops = set(), set()
    for position, instruction in enumerate(body):
        for target in branch_targets(instruction):
            labels.add(target)
            if target <= position:
                loops.add(target)
    needs_order = translation.stepped or any(each.opcode == "activemask" for each in body)
    order = reconvergence_order(body) if needs_order else range(len(body))
    first_order = translation.function_numbers[function] << 20 & 0x7FFFFFFF
    code.guesses = first_guesses(body)
    if translation.checked:
        code.accumulators = accumulators(body)
    if translation.stepped:
        code.float_registers = _float_registers(body)

    old_top = _enter(code, body) if body else None
    for position, instruction in enumerate(body):
        code.begin(instruction, first_order + order[position])
        if position in labels:
            code.join(f"at{position}")
        if position in loops:
            _spend_fuel(code)
        try:
            _translate_instruction(code, instruction)
        except PtxError as error:
            raise PtxError(error.message, instruction.line) from None
    code.join(f"at{len(body)}")
    code.join("leave")
    if old_top:
        code.set_view("local_top", old_top)
    code.emit("ret void")
    number = translation.function_numbers[function]
    return code.finish(f"define internal void @f{number}(ptr %thread, ptr %values) nounwind")


def _enter(code: Emitter, body: list[Instruction]) -> Value | None:
    """Finds the parameters and makes the frame. Returns the stack's top, if it must be restored."""
    function = code.function
    if function.is_kernel:
        code.kernel_parameters = lay_out(function.parameters)[0]
    else:
        for index, variable in enumerate([function.result, *function.parameters]):
            if variable:
                code.frame[variable] = (code.load("%values", 8 * index, 64), 0)
    if not function.variables and not any(each.opcode in ("call", "alloca") for each in body):
        return None
    # The user's variables go last, where running off their end leaves the frame.
    variables = sorted(function.variables, key=lambda variable: variable.space == "local")
    offsets, size = lay_out(variables)
    alignment = max([_FRAME_ALIGNMENT, *(variable.alignment for variable in variables)])
    code.begin(body[0], 0)
    old_top = code.view("local_top")
    base = code.call_at("sim_reserve", size, alignment)
    code.frame.update({variable: (base, offset) for variable, offset in offsets.items()})
    return old_top


def _spend_fuel(code: Emitter) -> None:
    """Every loop yields now and then, since it may be waiting for another thread."""
    fuel = code.apply("sub", code.view("fuel"), 1)
    code.set_view("fuel", fuel)
    with code.when(code.compare("slt", fuel, 0)):
        code.call_at("sim_yield")


def _translate_instruction(code: Emitter, instruction: Instruction) -> None:
    model = find_model(instruction)
    model.require_target(code.translation.module, instruction)
    guard = code.read(instruction.guard, "pred") if instruction.guard else None
    if code.translation.stepped:
        code.site.flags |= CONSTANTS["SITE_BRANCH"] * (instruction.opcode in ("bra", "brx"))
        code.call_at("sim_step", guard or literal(1, 1))
    if guard is None or instruction.guard is None:
        _run_model(code, model, instruction)
        return
    code.require_defined(code.shadow_of(instruction.guard, "pred"), "branch")
    if instruction.opcode == "bra":
        code.branch_if(guard, f"at{branch_targets(instruction)[0]}")
    else:
        with code.when(guard):
            _run_model(code, model, instruction)


def _run_model(code: Emitter, model: Model, instruction: Instruction) -> None:
    copies = bool(code.accumulators) and is_copy(instruction)
    code.passes_accumulators = copies or instruction.opcode == "wgmma"
    model.translate(code, instruction)
    if copies:
        code.set_group(instruction.operands[0], code.group_of(instruction.operands[1]))


def _float_registers(body: list[Instruction]) -> dict[Register, str]:
    found: dict[Register, str] = {}
    copies = []
    for instruction in body:
        registers = [operand for operand in instruction.operands if isinstance(operand, Register)]
        if instruction.opcode in ("mov", "selp"):
            copies.append(registers)
        for index, register in enumerate(registers if instruction.types else []):
            type = instruction.types[-1 if index else 0]
            if type in FLOATS:
                found[register] = type
    for registers in copies:
        for type in [found[register] for register in registers if register in found][:1]:
            found.update(dict.fromkeys(registers, type))
    return found
