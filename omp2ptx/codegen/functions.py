"""Translates a whole function or kernel: its head, its entry and its return."""

from __future__ import annotations

from omp2ptx.codegen import assembly, ir, memory, statements
from omp2ptx.codegen.frame import Frame
from omp2ptx.codegen.ir import Value
from omp2ptx.codegen.memory import Place
from omp2ptx.frontend import tree, types

_TENSOR_MAP = 'byval([128 x i8]) align 64 "nvvm.grid_constant" '


def define(frame: Frame, linkage: str) -> str:
    routine, out = frame.routine, frame.out
    head: list[str] = []

    def parameter(type_: str, attributes: str = "") -> Value:
        name = "%" + out.fresh("argument")
        head.append(f"{type_} {'noundef ' * routine.is_kernel}{attributes}{name}")
        return Value(type_, name)

    if not routine.is_kernel:
        frame.addresses[tree.CONTEXT] = out.alloca(4, 4)
        out.do(f"store {parameter('i32')}, {frame.addresses[tree.CONTEXT]}")
    by_address = types.is_aggregate(routine.result)
    result = "void" if by_address else ir.type_of(routine.result)
    frame.result = parameter("ptr") if by_address else frame.temporary(routine.result)
    for variable in routine.allocated_on_entry:
        frame.allocate(variable, ir.integer(variable.type.size or 0))
    for variable in routine.parameters:
        passing = "noalias " * (variable in routine.unaliased)
        passing += "align 16 " * (variable in routine.aligned)
        passing += _TENSOR_MAP * (variable in routine.tensor_maps)
        value = parameter(ir.type_of(variable.type), passing)
        if variable in routine.unaliased & routine.exchanged:
            # LLVM lets no barrier change what a noalias pointer leads to, until that has escaped.
            assembly.run(frame, "", ["l"], [value])
        if variable not in routine.allocated_on_entry:
            frame.allocate(variable, ir.integer(variable.type.size or 0))
        type_ = types.unqualified(variable.type)
        memory.store(frame, Place(frame.address(variable), type_, variable.alignment), value)
    if routine.variadic:
        frame.variadic = parameter("ptr")

    statements.run(frame, routine.body)
    out.start(statements.RETURN_BLOCK)
    for slot in frame.releases:
        frame.call_library("__omp2ptx_release", slot)
    if result == "void":
        out.terminate("ret void")
    else:
        returned = memory.load(frame, Place(frame.result, routine.result, routine.result.alignment))
        out.terminate(f"ret {returned}")

    convention = "ptx_kernel " if routine.is_kernel else ""
    signature = f"{linkage} {convention}{result} @{ir.quote(frame.symbol)}({', '.join(head)})"
    return f"define {signature} {' '.join(_attributes(frame))} {{\n{out.text()}\n}}"


def _attributes(frame: Frame) -> list[str]:
    routine, attributes = frame.routine, ["convergent", "nounwind"]
    if "always_inline" in routine.attributes:
        attributes.append("alwaysinline")
    elif "noinline" in routine.attributes:
        attributes.append("noinline")
    if (
        frame.module.settings.fast_math
    ):  # as on the host; each approximation is then one instruction
        attributes.append('"denormal-fp-math-f32"="preserve-sign,preserve-sign"')
    if routine.max_threads:
        attributes.append(f'"nvvm.maxntid"="{routine.max_threads}"')
    if routine.resident_blocks:
        attributes.append(f'"nvvm.minctasm"="{routine.resident_blocks}"')
    if routine.cluster > 1:
        attributes.append(f'"nvvm.cluster_dim"="{routine.cluster},1,1"')
    if frame.subprogram:
        attributes.append(f"!dbg {frame.subprogram}")
    return attributes
