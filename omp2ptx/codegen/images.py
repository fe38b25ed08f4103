"""The bytes with which a static object starts."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from omp2ptx.codegen import ir
from omp2ptx.codegen.ir import Value
from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, tree, types

_FLOAT_FORMATS = {types.HALF: "<e", types.FLOAT: "<f", types.DOUBLE: "<d"}


class Image:
    """`unknown` holds the entries that are not numbers or strings."""

    def __init__(self, type_: types.Type, entries: Iterable[tree.InitEntry]) -> None:
        self._data = bytearray()  # zeros follow
        self.size = type_.size or 1
        unknown: dict[tuple[int, types.Field | None], tree.InitEntry] = {}
        for entry in _flattened(entries):
            unknown.pop((entry.offset, entry.bitfield), None)
            if not entry.bitfield:  # a flexible array member lies past the end
                self.size = max(self.size, entry.offset + (entry.value.type.size or 0))
            if isinstance(entry.value, tree.String):
                self._put(entry.offset, entry.value.data)
            elif (number := constants.evaluate(entry.value)) is None:
                unknown[entry.offset, entry.bitfield] = entry
            elif entry.bitfield:
                self._put_bits(entry.offset, entry.bitfield, int(number.real))
            else:
                self._put(entry.offset, _encode(entry.value.type, number, entry.value))
        self.unknown = list(unknown.values())

    def text(self, addresses: Mapping[int, Value]) -> str:
        """An LLVM constant: runs of bytes, with the addresses between them."""
        pieces, end = [], 0
        for offset, address in sorted(addresses.items()):
            pieces += [*self._bytes(end, offset), address]
            end = offset + 8
        pieces += self._bytes(end, self.size)
        if len(pieces) == 1 and not addresses:
            return str(pieces[0])
        return f"<{{ {', '.join(p.type for p in pieces)} }}> <{{ {', '.join(map(str, pieces))} }}>"

    def _put(self, offset: int, data: bytes) -> None:
        self._data += bytes(max(0, offset - len(self._data)))
        self._data[offset : offset + len(data)] = data

    def _put_bits(self, offset: int, member: types.Field, number: int) -> None:
        start, bits = offset + member.offset, member.bits or 0
        length, mask = (member.shift + bits + 7) // 8, (1 << bits) - 1 << member.shift
        old = int.from_bytes(self._data[start : start + length], "little")
        self._put(start, (old & ~mask | number << member.shift & mask).to_bytes(length, "little"))

    def _bytes(self, start: int, end: int) -> Iterator[Value]:
        data = bytes(self._data[start:end]).rstrip(b"\0")
        if data:
            yield Value(f"[{len(data)} x i8]", f"c{ir.quote(data)}")
        if zeros := end - start - len(data):
            yield Value(f"[{zeros} x i8]", "zeroinitializer")


def _flattened(entries: Iterable[tree.InitEntry]) -> Iterator[tree.InitEntry]:
    """With a compound literal or a constant struct replaced by its own entries."""
    for entry in entries:
        match entry.value:
            case tree.Name(type=types.Record(), variable=source) if source.initializer:
                inner = source.initializer().entries
                if any(e.value is entry.value for e in inner):
                    raise CompileError(f"'{source.name}' is its own initialiser", entry.value.at)
                yield from _flattened(replace(e, offset=entry.offset + e.offset) for e in inner)
            case _:
                yield entry


def _encode(type_: types.Type, number: constants.Number, node: tree.Expr) -> bytes:
    if isinstance(type_, types.Complex):
        return _encode(type_.part, number.real, node) + _encode(type_.part, number.imag, node)
    if type_ == types.BFLOAT16:
        return struct.pack("<f", number)[2:]
    if isinstance(type_, types.Floating):
        if type_ not in _FLOAT_FORMATS:
            raise ir.unsupported(type_, node.at)
        return struct.pack(_FLOAT_FORMATS[type_], number)
    size = type_.size or 0
    return (int(number.real) % (1 << 8 * size)).to_bytes(size, "little")
