"""Variables with static storage on the device, and their initial values."""

from __future__ import annotations

import struct
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from omp2ptx.codegen import ir
from omp2ptx.codegen.frame import Frame
from omp2ptx.codegen.ir import Value
from omp2ptx.diagnostics import CompileError, note
from omp2ptx.frontend import constants, tree, types

if TYPE_CHECKING:
    from omp2ptx.codegen.module import Module


@dataclass
class Statics:
    module: Module
    definitions: list[str] = field(default_factory=list)
    fixups: list[str] = field(default_factory=list)  # stores that run when the image loads
    _addresses: dict[tree.Variable | bytes, Value] = field(default_factory=dict)
    _defined: set[tree.Variable] = field(default_factory=set)

    def string(self, data: bytes) -> Value:
        if data not in self._addresses:
            symbol = self.module.code.symbols.fresh("string")
            value = f"[{len(data)} x i8] c{ir.quote(data)}"
            self._addresses[data] = self._define(
                symbol, "private unnamed_addr", "constant", value, 4
            )
        return self._addresses[data]

    def team_storage(
        self, variable: tree.Variable, symbol: str = "", linkage: str = "internal"
    ) -> Value:
        symbol = symbol or self.module.code.symbols.fresh(variable.name)
        self.module.facts.variables[symbol] = variable.name
        value = f"[{variable.type.size} x i8] undef"
        return self._define(symbol, linkage, "global", value, variable.alignment, ir.SHARED_SPACE)

    def address(self, variable: tree.Variable, user: Frame | None) -> tuple[Value, bool]:
        """A variable's address; or, with True, that of a pointer to it."""
        code = self.module.code
        declared = code.globals.get(variable)
        is_reference = bool(declared and declared.by_reference)
        symbol = declared.symbol if declared else code.symbols.of(variable)
        if not declared:
            self._check_available(variable)
        if not variable.defined and not is_reference and user:
            self.module.note_use(symbol, variable.name, user)
        if variable not in self._addresses:
            self._addresses[variable] = self._create(variable, symbol, is_reference)
        return self._addresses[variable], is_reference

    def _check_available(self, variable: tree.Variable) -> None:
        assert variable.storage is not tree.Storage.AUTOMATIC, f"'{variable.name}' was not captured"
        if variable.storage is tree.Storage.THREAD_LOCAL:
            raise CompileError(
                f"the thread-local variable '{variable.name}' cannot be used on a device"
            )
        is_table = types.is_const(variable.type) and variable.initializer
        own = not variable.file_scope or variable.storage is tree.Storage.TEAM
        if not (own or is_table or self.module.code.in_library(variable)):
            hint = f"add '#pragma omp declare target({variable.name})' after this, or pass it as an argument"
            raise CompileError(
                f"the global '{variable.name}' does not exist on the device",
                None,
                [note(hint, variable.at)],
            )

    def _create(self, variable: tree.Variable, symbol: str, is_reference: bool) -> Value:
        code = self.module.code
        self.module.facts.variables[symbol] = variable.name
        shared = code.in_library(variable) or (
            variable.external and variable.storage is tree.Storage.TEAM
        )
        if variable.storage is tree.Storage.TEAM:
            return self.team_storage(variable, symbol, "linkonce_odr" if shared else "internal")
        if is_reference:
            return self._define(symbol, "weak", "global", "ptr null", 8)
        if not variable.defined:
            return self._define(symbol, "external", "global", "[0 x i8]", variable.alignment)

        self._addresses[variable] = _generic(symbol, ir.GLOBAL_SPACE)
        fixups = len(self.fixups)
        try:
            value = self._initial_value(variable)
        except CompileError:
            del self._addresses[variable]
            raise
        self._defined.add(variable)
        tentative = self.module.settings.common_globals and not variable.initializer
        linkage = "linkonce" if shared else "internal" if variable not in code.globals else ""
        linkage = "weak" if not linkage and (variable.weak or tentative) else linkage
        fixed = (
            types.is_const(variable.type) and variable.initializer and fixups == len(self.fixups)
        )
        return self._define(
            symbol, linkage, "constant" if fixed else "global", value, variable.alignment
        )

    def _define(
        self,
        symbol: str,
        linkage: str,
        kind: str,
        value: str,
        alignment: int,
        space: int = ir.GLOBAL_SPACE,
    ) -> Value:
        self.definitions.append(
            f"@{ir.quote(symbol)} = {linkage} addrspace({space}) {kind} {value}, align {alignment}"
        )
        return _generic(symbol, space)

    def _initial_value(self, variable: tree.Variable) -> str:
        """Runs of bytes, with addresses between them."""
        entries = variable.initializer().entries if variable.initializer else []
        size = max(
            [
                variable.type.size or 1,
                *(e.offset + (e.value.type.size or 0) for e in entries if not e.bitfield),
            ]
        )
        if not entries:
            return f"[{size} x i8] zeroinitializer"
        data, addresses = bytearray(size), {}
        for entry in entries:
            addresses.pop(entry.offset, None)
            number = constants.evaluate(entry.value)
            if isinstance(entry.value, tree.String):
                data[entry.offset : entry.offset + len(entry.value.data)] = entry.value.data
            elif number is not None:
                _write(data, entry, number)
            else:
                addresses[entry.offset] = entry.value
        pieces, end = [], 0
        for offset, node in sorted(addresses.items()):
            address, settled = self._constant_address(node)
            if not settled or offset % 8:
                # LLVM cannot write a cycle of initialisers, which another unit might close.
                self.fixups.append(
                    f"store {address}, {_offset(self._addresses[variable], offset)}, align {1 if offset % 8 else 8}"
                )
                continue
            pieces += [_bytes(data[end:offset]), address]
            end = offset + 8
        pieces = [piece for piece in [*pieces, _bytes(data[end:])] if piece.type != "[0 x i8]"]
        return f"<{{ {', '.join(p.type for p in pieces)} }}> <{{ {', '.join(map(str, pieces))} }}>"

    def _constant_address(self, node: tree.Expr) -> tuple[Value, bool]:
        """The address, and whether what it points to is completely defined already."""
        match node:
            case tree.Convert() if node.type.size == 8:
                return self._constant_address(node.operand)
            case tree.Conditional() if (known := constants.evaluate(node.condition)) is not None:
                return self._constant_address(node.then if known else node.otherwise)
            case tree.Offset(type=types.Pointer(target=target)) if isinstance(
                index := constants.evaluate(node.index), int
            ):
                address, settled = self._constant_address(node.pointer)
                return _offset(address, index * (target.size or 1)), settled
            case tree.AddressOf(operand=tree.Member(base=base, field=member)):
                address, settled = self._constant_address(
                    tree.AddressOf(node.type, base, at=node.at)
                )
                return _offset(address, member.offset), settled
            case tree.AddressOf(operand=tree.Deref(pointer=pointer)):
                return self._constant_address(pointer)
            case tree.AddressOf(operand=tree.String(data=data)):
                return self.string(data), True
            case tree.AddressOf(operand=tree.FunctionName(function=function)):
                return self.module.function(function, None), True
            case tree.AddressOf(operand=tree.Name(variable=variable)):
                address, is_reference = self.address(variable, None)
                if not is_reference and variable.storage is tree.Storage.STATIC:
                    return address, variable in self._defined
        raise CompileError("this initialiser is not a constant that a device can hold", node.at)


def _generic(symbol: str, space: int) -> Value:
    return Value("ptr", f"addrspacecast (ptr addrspace({space}) @{ir.quote(symbol)} to ptr)")


def _offset(address: Value, offset: int) -> Value:
    return Value("ptr", f"getelementptr (i8, {address}, i64 {offset})") if offset else address


def _bytes(data: bytearray) -> Value:
    return Value(
        f"[{len(data)} x i8]", f"c{ir.quote(bytes(data))}" if any(data) else "zeroinitializer"
    )


def _write(data: bytearray, entry: tree.InitEntry, number: constants.Number) -> None:
    offset, type_, member = entry.offset, entry.value.type, entry.bitfield
    if member and member.bits and isinstance(number, int):
        start = offset + member.offset
        end = start + (member.shift + member.bits + 7) // 8
        mask = (1 << member.bits) - 1 << member.shift
        merged = int.from_bytes(data[start:end], "little") & ~mask | number << member.shift & mask
        data[start:end] = merged.to_bytes(end - start, "little")
    else:
        encoded = _encode(type_, number, entry.value)
        data[offset : offset + len(encoded)] = encoded


def _encode(type_: types.Type, number: constants.Number, node: tree.Expr) -> bytes:
    if isinstance(type_, types.Complex):
        return _encode(type_.part, number.real, node) + _encode(type_.part, number.imag, node)
    if type_ == types.BFLOAT16:
        return struct.pack("<f", number)[2:]
    if isinstance(type_, types.Floating):
        if type_.width > 8:
            raise CompileError(
                f"a GPU has no '{types.unqualified(type_)}' arithmetic; use 'double'", node.at
            )
        return struct.pack("<" + {2: "e", 4: "f", 8: "d"}[type_.width], number)
    size = type_.size or 0
    return (int(number.real) % 256**size).to_bytes(size, "little")
