"""The record of device code that an object file carries to the link step.

A record is one line of text in a section that is not loaded, so the linker joins the records of
just the objects that it takes:

    omp2ptx-object VERSION COMPILER ARCHITECTURES UNIT

ARCHITECTURES is a list with commas, or `-`. UNIT is the device unit, deflated, in base 64.
"""

from __future__ import annotations

import binascii
import mmap
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

from omp2ptx import __version__
from omp2ptx.diagnostics import CompileError

SECTION = ".omp2ptx"
VERSION = 1
_MAGIC = "omp2ptx-object"
_PIECE = 4000  # C's limit on the length of a string literal is 4095

_ELF_64_LITTLE = b"\x7fELF\x02\x01"
_FILE_HEADER = struct.Struct("<40xQ12xHH")  # section table's offset, its length, the names' index
_SECTION_HEADER = struct.Struct("<I20xQQI20x")  # name, offset, size, link
_ESCAPED_INDEX = 0xFFFF


@dataclass(frozen=True)
class Record:
    unit: bytes
    architectures: tuple[str, ...]


def as_declarations(record: Record) -> str:
    """Top-level C that puts the record in the object, and survives -S."""
    unit = binascii.b2a_base64(zlib.compress(record.unit), newline=False).decode()
    line = f"{_MAGIC} {VERSION} {__version__} {','.join(record.architectures) or '-'} {unit}"
    directives = [
        rf".pushsection {SECTION},\"\",%progbits",
        *(rf".ascii \"{line[at : at + _PIECE]}\"" for at in range(0, len(line), _PIECE)),
        ".byte 10",
        ".popsection",
    ]
    return "\n__asm__(" + "\n".join(rf'"{directive}\n"' for directive in directives) + ");\n"


def read_records(linked: Path) -> list[Record]:
    """The records in an ELF file, in the order of its inputs."""
    lines = _section(linked).replace(b"\0", b"").decode("ascii", errors="replace").splitlines()
    return [_parse(line) for line in lines]


def _parse(line: str) -> Record:
    try:
        magic, version, compiler, rest = line.split(" ", 3)
        if magic != _MAGIC:
            raise ValueError(magic)
        if int(version) != VERSION:
            raise CompileError(
                f"an object was compiled by omp2ptx {compiler} in object format {version}, but "
                f"omp2ptx {__version__} links format {VERSION}; recompile it"
            )
        architectures, unit = rest.split(" ")
        names = () if architectures == "-" else tuple(architectures.split(","))
        return Record(zlib.decompress(binascii.a2b_base64(unit)), names)
    except (ValueError, zlib.error):
        raise CompileError("the device code in an object is damaged; recompile it") from None


def _section(path: Path) -> bytes:
    with path.open("rb") as file:
        if file.read(len(_ELF_64_LITTLE)) != _ELF_64_LITTLE:
            return b""  # no object that offloads is of another kind
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            table, count, names_index = _FILE_HEADER.unpack_from(data)
            if not table:
                return b""

            def header(index: int) -> tuple[int, ...]:
                return _SECTION_HEADER.unpack_from(data, table + index * _SECTION_HEADER.size)

            # Numbers too large for the file's header stand in the first section's.
            _, _, large_count, large_index = header(0)
            names = header(large_index if names_index == _ESCAPED_INDEX else names_index)[1]
            wanted = SECTION.encode() + b"\0"
            return b"".join(
                data[offset : offset + size]
                for name, offset, size, _ in map(header, range(count or large_count))
                if data[names + name : names + name + len(wanted)] == wanted
            )
