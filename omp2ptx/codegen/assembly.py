"""PTX instructions that take whole vectors of registers, and the memory that they work on."""

from __future__ import annotations

import re

from omp2ptx.codegen import ir
from omp2ptx.codegen.frame import Frame
from omp2ptx.codegen.ir import Value
from omp2ptx.frontend import types

_TYPES = {"h": "i16", "r": "i32", "l": "i64", "f": "float", "d": "double"}
_VECTOR = re.compile(r"([=+]?)(\d+)(\w)")
_ALIGNMENT = 1024  # swizzled tiles need it


def run(frame: Frame, template: str, operands: list[str], values: list[Value]) -> None:
    """`$n` in the template stands for operand n. One like "r" is a value. One like "4r" is the
    address of so many registers, which the instruction reads; with "=" it writes them, and with
    "+" it does both."""
    out = frame.out
    results: list[tuple[str, Value]] = []
    inputs: list[tuple[str, Value]] = []
    tied: list[tuple[str, Value]] = []
    numbers: list[tuple[bool, range]] = []  # of each operand, among the results or the inputs
    for operand, value in zip(operands, values, strict=False):
        if not (vector := _VECTOR.fullmatch(operand)):
            numbers.append((False, range(len(inputs), len(inputs) + 1)))
            inputs.append((operand, value))
            continue
        mode, count, letter = vector[1], int(vector[2]), vector[3]
        first, type_ = len(results if mode else inputs), _TYPES[letter]
        numbers.append((bool(mode), range(first, first + count)))
        for index in range(count):
            place = out.value("ptr", f"getelementptr inbounds {type_}, {value}, i64 {index}")
            if mode != "=":
                held = out.value(type_, f"load {type_}, {place}")
                (tied if mode else inputs).append((str(len(results)) if mode else letter, held))
            if mode:
                results.append((letter, place))

    def spelled(use: re.Match[str]) -> str:
        is_result, own = numbers[int(use[1])]
        return ", ".join(f"${number + (0 if is_result else len(results))}" for number in own)

    constraints = [f"={letter}" for letter, _ in results] + [name for name, _ in inputs + tied]
    members = [_TYPES[letter] for letter, _ in results]
    type_ = frame.module.struct(members) if len(members) > 1 else (*members, "void")[0]
    text = ir.quote(re.sub(r"\$(\d+)", spelled, template))
    code = f'asm sideeffect {text}, "{",".join([*constraints, "~{memory}"])}"'
    listed = ", ".join(str(value) for _, value in inputs + tied)
    whole = out.value(type_, f"call {type_} {code}({listed}) convergent")
    for index, (member, (_, place)) in enumerate(zip(members, results, strict=True)):
        part = out.value(member, f"extractvalue {whole}, {index}") if len(members) > 1 else whole
        out.do(f"store {part}, {place}")


def shared_memory(frame: Frame, type_: types.Type) -> Value:
    """Where the launch's shared memory starts: a pointer, or an address in that space."""
    space, definitions = f"addrspace({ir.SHARED_SPACE})", frame.module.statics.definitions
    declaration = f"@{ir.DYNAMIC_SHARED} = external {space} global [0 x i8], align {_ALIGNMENT}"
    if declaration not in definitions:
        definitions.append(declaration)
    name = ir.type_of(type_)
    cast = "addrspacecast" if name == "ptr" else "ptrtoint"
    return frame.out.value(name, f"{cast} ptr {space} @{ir.DYNAMIC_SHARED} to {name}")


def shared_address(frame: Frame, pointer: Value) -> Value:
    """Of what a pointer points to in shared memory."""
    space = f"ptr addrspace({ir.SHARED_SPACE})"
    inside = frame.out.value(space, f"addrspacecast {pointer} to {space}")
    return frame.out.value("i32", f"ptrtoint {inside} to i32")
