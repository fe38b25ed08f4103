"""Writes LLVM IR as text, for llvmlite's binding to parse.

`llvmlite.ir` cannot say `volatile`, `syncscope` or `bfloat`, nor give a kernel its attributes.
"""

from __future__ import annotations

import struct
from typing import NamedTuple

from omp2ptx.diagnostics import CompileError, Located
from omp2ptx.frontend import types

TRIPLE = "nvptx64-nvidia-cuda"
DATA_LAYOUT = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
GLOBAL_SPACE, SHARED_SPACE = 1, 3
DYNAMIC_SHARED = "__omp2ptx_tiles"  # the shared memory that a launch gives a block

_FLOATS = {
    types.HALF: "half",
    types.BFLOAT16: "bfloat",
    types.FLOAT: "float",
    types.DOUBLE: "double",
}
_ESCAPES = {b: f"\\{b:02X}" for b in range(256) if not 32 <= b < 127 or b in b'"\\'}


class Value(NamedTuple):
    type: str
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


NOTHING = Value("void", "")
NULL = Value("ptr", "null")


def type_of(type_: types.Type) -> str:
    """The type of a value in a register. An aggregate is handled by its address."""
    if isinstance(type_, types.Integer):
        return f"i{type_.bits}"
    if isinstance(type_, types.Floating) and type_ in _FLOATS:
        return _FLOATS[type_]
    if isinstance(type_, types.Complex):
        part = type_of(type_.part)
        return f"{{ {part}, {part} }}"
    if isinstance(type_, types.Void):
        return "void"
    if isinstance(type_, types.Floating | types.Opaque):
        raise unsupported(type_)
    return "ptr"


def unsupported(type_: types.Type, where: Located | None = None) -> CompileError:
    name = types.unqualified(type_)
    if isinstance(type_, types.Floating):
        return CompileError(f"a GPU has no '{name}' arithmetic; use 'double'", where)
    return CompileError(f"the type '{name}' is not supported in device code", where)


def integer(value: int, bits: int = 64) -> Value:
    return Value(f"i{bits}", str((value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)))


def constant(type_: types.Type, value: int | float | complex) -> Value:
    name = type_of(type_)
    if isinstance(type_, types.Complex):
        real, imaginary = constant(type_.part, value.real), constant(type_.part, value.imag)
        return Value(name, f"{{ {real}, {imaginary} }}")
    if isinstance(type_, types.Floating):
        return Value(name, "0x" + struct.pack(">d", value.real).hex())
    if isinstance(type_, types.Integer):
        return integer(int(value.real), type_.bits)
    return Value("ptr", f"inttoptr ({integer(int(value.real))} to ptr)") if value else NULL


def quote(text: str | bytes) -> str:
    data = text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text
    return '"' + data.decode("latin-1").translate(_ESCAPES) + '"'


class Builder:
    """The instructions of one function. Code after a terminator lands in an unreachable block."""

    def __init__(self) -> None:
        self.allocas: list[str] = []
        self.lines: list[str] = []
        self.block = "entry"
        self.location = ""  # the `!dbg` suffix of new instructions
        self._terminated = False
        self._count = 0

    def fresh(self, stem: str) -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def do(self, instruction: str) -> None:
        if self._terminated:
            self.start(self.fresh("unreachable"))
        self.lines.append(f"  {instruction}{self.location}")

    def value(self, type_: str, instruction: str) -> Value:
        if type_ == "void":
            self.do(instruction)
            return NOTHING
        name = "%" + self.fresh("v")
        self.do(f"{name} = {instruction}")
        return Value(type_, name)

    def alloca(self, size: int, alignment: int) -> Value:
        name = "%" + self.fresh("local")
        self.allocas.append(f"  {name} = alloca [{size} x i8], align {alignment}")
        return Value("ptr", name)

    def offset(self, address: Value, bytes_: int) -> Value:
        if bytes_ == 0:
            return address
        return self.value("ptr", f"getelementptr inbounds i8, {address}, i64 {bytes_}")

    def start(self, block: str) -> None:
        """Continues in a new block, into which the current one falls."""
        if not self._terminated:
            self.jump(block)
        self.lines.append(f"{block}:")
        self.block, self._terminated = block, False

    def terminate(self, instruction: str) -> None:
        self.do(instruction)
        self._terminated = True

    def jump(self, block: str) -> None:
        self.terminate(f"br label %{block}")

    def branch(self, condition: Value, then: str, otherwise: str) -> None:
        self.terminate(f"br {condition}, label %{then}, label %{otherwise}")

    def leave_with(self, value: Value, block: str) -> str:
        """Jumps to a block, and returns this edge's entry for a phi there."""
        self.jump(block)
        return f"[ {value.text}, %{self.block} ]"

    def phi(self, type_: str, *edges: str) -> Value:
        return NOTHING if type_ == "void" else self.value(type_, f"phi {type_} {', '.join(edges)}")

    def text(self) -> str:
        return "\n".join(["entry:", *self.allocas, *self.lines])
