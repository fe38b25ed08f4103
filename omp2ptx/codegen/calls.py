"""The calling convention of device code, and the operations that have names but no function.

A function's parameters are: the OpenMP context; where to put an aggregate result; its own, with
aggregates by address; and for a variadic function a buffer of the rest, in slots of 8 bytes.
A function with an `asm` label is native instead: an LLVM intrinsic, a libdevice function, a system
call, or after "ptx:" an instruction.
"""

from __future__ import annotations

from omp2ptx.codegen import arithmetic, assembly, atomics, expressions, ir, memory
from omp2ptx.codegen.frame import Frame
from omp2ptx.codegen.ir import Value
from omp2ptx.codegen.memory import Place
from omp2ptx.frontend import layout, tree, types

_SLOT = 8  # as on the host, so that reading a `long` as an `int` does not upset the rest
_CONSTRAINTS = {"i16": "h", "i32": "r", "i64": "l", "ptr": "l", "float": "f", "double": "d"}


def signature(type_: types.Function) -> tuple[str, list[str]]:
    """The LLVM types of a function's result and parameters."""
    indirect = types.is_aggregate(type_.result)
    own = map(ir.type_of, type_.parameters)
    parameters = ["i32", *["ptr"] * indirect, *own, *["ptr"] * type_.variadic]
    return "void" if indirect else ir.type_of(type_.result), parameters


def call(frame: Frame, node: tree.Call) -> Value:
    callee = node.callee
    type_ = callee.type.target if isinstance(callee.type, types.Pointer) else callee.type
    assert isinstance(type_, types.Function)
    values = [expressions.value(frame, argument) for argument in node.arguments]
    if isinstance(callee, tree.FunctionName) and callee.function.label:
        return _native(frame, callee.function.label, node.type, values)
    target = expressions.value(frame, callee)
    if not isinstance(callee, tree.FunctionName):
        frame.module.declare("__omp2ptx_device_function", "ptr", ["ptr"])
        target = frame.out.value("ptr", f"call ptr @__omp2ptx_device_function({target})")
    if type_.variadic:
        fixed = len(type_.parameters)
        values[fixed:] = [_pack(frame, node.arguments[fixed:], values[fixed:], _SLOT)]
    frame.locate(node.at)
    result = [frame.temporary(node.type)] if types.is_aggregate(node.type) else []
    name = "void" if result else ir.type_of(node.type)
    listed = ", ".join(map(str, [frame.context(), *result, *values]))
    returned = frame.out.value(name, f"call {name} {target.text}({listed}) convergent")
    return result[0] if result else returned


def print_directly(frame: Frame, format_: bytes, arguments: list[tree.Expr]) -> None:
    values = [expressions.value(frame, argument) for argument in arguments]
    buffer = _pack(frame, arguments, values, slot=1)
    frame.intrinsic("i32", "vprintf", frame.module.statics.string(format_), buffer)


def _native(frame: Frame, label: str, type_: types.Type, values: list[Value]) -> Value:
    result = ir.type_of(type_)
    if not label.startswith("ptx:"):
        return frame.intrinsic(result, label, *values)
    constraints = [f"={_CONSTRAINTS[result]}"] if result != "void" else []
    constraints += [_CONSTRAINTS[value.type] for value in values] + ["~{memory}"]
    template = f'{ir.quote(label.removeprefix("ptx:"))}, "{",".join(constraints)}"'
    listed = ", ".join(map(str, values))
    return frame.out.value(result, f"call {result} asm sideeffect {template}({listed}) convergent")


def _pack(frame: Frame, arguments: list[tree.Expr], values: list[Value], slot: int) -> Value:
    if not arguments:
        return ir.NULL
    members = [layout.Member("", types.unqualified(a.type), aligned=slot) for a in arguments]
    laid = layout.lay_out(members, is_union=False, aligned=_SLOT)
    buffer = Place(frame.out.alloca(laid.size, laid.alignment), types.VOID, laid.alignment)
    for field, value in zip(laid.fields, values, strict=True):
        type_ = field.type
        if slot == _SLOT and isinstance(type_, types.Integer) and type_.width < _SLOT:
            value, type_ = arithmetic.resize(frame, value, "i64", type_.signed), types.LONG
        memory.store(frame, memory.part_of(frame, buffer, type_, field.offset), value)
    return buffer.address


def _next_argument(frame: Frame, cursor: Value, type_: types.Type) -> Value:
    out, alignment = frame.out, max(type_.alignment, _SLOT)
    address = out.value("ptr", f"load ptr, {cursor}")
    if alignment > _SLOT:  # not by llvm.ptrmask, which in a loop can abort the code generator
        negated = out.value("i64", f"mul {out.value('i64', f'ptrtoint {address} to i64')}, -1")
        gap = out.value("i64", f"and {negated}, {alignment - 1}")
        address = out.value("ptr", f"getelementptr i8, {address}, {gap}")
    slots = -(-(type_.size or 0) // _SLOT)
    out.do(f"store {out.offset(address, slots * _SLOT)}, {cursor}")
    return memory.load(frame, Place(address, type_, alignment))


def primitive(frame: Frame, node: tree.Primitive) -> Value:
    out = frame.out
    values = [expressions.value(frame, argument) for argument in node.arguments]
    match node.name.split():
        case ["fence", order]:
            atomics.fence(frame, order)
        case ["ptx", operands, *words]:
            assembly.run(frame, " ".join(words), operands.split(","), values)
        case ["shared", "memory"]:
            return assembly.shared_memory(frame, node.type)
        case ["shared", "address"]:
            return assembly.shared_address(frame, values[0])
        case ["trap"]:
            frame.intrinsic("void", "llvm.trap")
        case ["bits"]:
            name = ir.type_of(node.type)
            return out.value(name, f"bitcast {values[0]} to {name}")
        case ["complex"]:
            return arithmetic.join(frame, *values)
        case ["copy", alignment]:
            target, source = (Place(address, types.VOID, int(alignment)) for address in values[:2])
            memory.copy(frame, target, source, values[2])
        case ["fill"]:
            frame.intrinsic("void", "llvm.memset.p0.i64", *values, Value("i1", "false"))
        case ["alloca"]:
            return frame.call_library("__omp2ptx_alloca", frame.release_slot(), values[0])
        case ["va_start"]:
            out.do(f"store {frame.variadic}, {values[0]}")
        case ["va_arg"]:
            return _next_argument(frame, values[0], node.type)
        case _:
            raise AssertionError(f"unknown primitive '{node.name}'")
    return ir.NOTHING
