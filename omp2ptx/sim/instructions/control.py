"""Branches, calls, and the ways that a thread ends."""

from __future__ import annotations

from omp2ptx.sim.builder import Value, literal
from omp2ptx.sim.emitter import Emitter
from omp2ptx.sim.flow import branch_targets
from omp2ptx.sim.instructions.model import Model
from omp2ptx.sim.interface import CALLS
from omp2ptx.sim.syntax import Group, Instruction, Name, Operand, PtxError, Variable

_EXTERNAL_PARAMETERS = {"vprintf": 2, "malloc": 1, "free": 1, "__assertfail": 5}


def _branch(code: Emitter, instruction: Instruction) -> None:
    code.terminate(f"br label %at{branch_targets(instruction)[0]}")


def _branch_by_index(code: Emitter, instruction: Instruction) -> None:
    code.require_defined(code.shadow_of(instruction.operands[0], "u32"), "branch")
    index, outside = code.read(instruction.operands[0], "u32"), code.new_label()
    cases = " ".join(f"i32 {i}, label %at{at}" for i, at in enumerate(branch_targets(instruction)))
    code.emit(f"switch i32 {index.text}, label %{outside} [{cases}]\n{outside}:")
    code.call_at("sim_bad_branch")
    code.terminate("unreachable")


def _take_list(code: Emitter, operands: list[Operand]) -> list[Value]:
    """The local addresses of the variables in a leading `(a, b)`, if there is one."""
    if not (operands and isinstance(group := operands[0], Group)):
        return []
    del operands[0]
    if not all(isinstance(item, Variable) and item in code.frame for item in group.items):
        raise PtxError("the simulator passes arguments only in .param variables")
    return [code.read(item, "b64") for item in group.items]


def _call(code: Emitter, instruction: Instruction) -> None:
    translation, operands = code.translation, list(instruction.operands)
    results = _take_list(code, operands) or [literal(0, 64)]
    if not operands or len(results) > 1:
        raise PtxError("a call needs a function, and has at most one result")
    target = operands.pop(0)
    arguments = _take_list(code, operands)
    values = code.scratch(results + arguments)
    if instruction.location.line:
        code.set_view("caller", Value(code.define(f"ptrtoint ptr {code.site.pointer} to i64"), 64))
    if not isinstance(target, Name):
        translation.calls_indirectly.add(code.function)
        code.require_defined(code.shadow_of(target, "b64"), "branch")
        callee = code.call_at("sim_callee", code.read(target, "b64"), 1 + len(arguments)).text
        code.emit(f"call void {callee}(ptr %thread, ptr {values})")
        return
    function = translation.module.functions.get(target.text)
    if function and function.body is not None and not function.is_kernel:
        _require_arguments(target.text, len(function.parameters), len(arguments))
        code.uses.add(function)
        code.emit(
            f"call void @f{translation.function_numbers[function]}(ptr %thread, ptr {values})"
        )
    elif f"sim_extern_{target.text}" in CALLS:
        _require_arguments(target.text, _EXTERNAL_PARAMETERS[target.text], len(arguments))
        code.call_at(f"sim_extern_{target.text}", values)
    else:
        raise PtxError(f"the function '{target.text}' is not defined")


def _require_arguments(name: str, wanted: int, given: int) -> None:
    if given != wanted:
        raise PtxError(f"'{name}' takes {wanted} arguments, not {given}")


def _return(code: Emitter, _: Instruction) -> None:
    code.terminate("br label %leave")


def _exit(code: Emitter, instruction: Instruction) -> None:
    if code.function.is_kernel:
        _return(code, instruction)
    else:
        code.call_at("sim_exit")


MODELS = [
    Model("bra", _branch, (1,), "", "uni"),
    Model("brx", _branch_by_index, (2,), "", "uni", needs="idx"),
    Model("call", _call, (1, 2, 3, 4), "", "uni"),
    Model("ret", _return, (0,), "", "uni"),
    Model("exit", _exit, (0,)),
    Model("trap", lambda code, _: code.call_at("sim_trap"), (0,)),
    Model("brkpt", lambda code, _: code.call_at("sim_trap"), (0,)),
    Model("nanosleep", lambda code, _: code.call_at("sim_sleep"), (1,), "u32"),
]
