"""The sections of a 64-bit, little-endian ELF file. No file that offloads is of another kind."""

from __future__ import annotations

import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_MAGIC = b"\x7fELF\x02\x01"
_SHARED_OBJECT = b"\x03\x00"  # a file's type, at byte 16
_FILE_HEADER = struct.Struct("<40xQ12xHH")  # section table's offset, its length, the names' index
_SECTION_HEADER = struct.Struct("<I20xQQI20x")  # name, offset, size, link
_ESCAPED_INDEX = 0xFFFF
_PIECE = 1000  # C's limit on the length of a string literal is 4095, and escapes quadruple


class Section(NamedTuple):
    offset: int
    size: int


class Elf:
    def __init__(self, data: mmap.mmap | bytearray) -> None:
        self.data = data

    @classmethod
    @contextmanager
    def reading(cls, path: Path) -> Iterator[Elf]:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield cls(data)

    def sections(self, name: str) -> list[Section]:
        data = self.data
        table, count, names_index = _FILE_HEADER.unpack_from(data)
        if not table:
            return []

        def header(index: int) -> tuple[int, ...]:
            return _SECTION_HEADER.unpack_from(data, table + index * _SECTION_HEADER.size)

        # Numbers too large for the file's header stand in the first section's.
        _, _, large_count, large_index = header(0)
        names = header(large_index if names_index == _ESCAPED_INDEX else names_index)[1]
        wanted = name.encode() + b"\0"
        return [
            Section(offset, size)
            for start, offset, size, _ in map(header, range(count or large_count))
            if data[names + start : names + start + len(wanted)] == wanted
        ]

    def contents(self, name: str) -> bytes:
        return b"".join(self.data[offset : offset + size] for offset, size in self.sections(name))


def is_elf(path: Path) -> bool:
    return _start(path).startswith(_MAGIC)


def is_shared_library(path: Path) -> bool:
    return path.is_file() and is_elf(path) and _start(path).endswith(_SHARED_OBJECT)


def as_assembly(section: str, line: str) -> str:
    """Top-level C that puts a line of ASCII in a section that is not loaded, and survives -S."""
    pieces = (line[at : at + _PIECE] for at in range(0, len(line), _PIECE))
    directives = [
        f'.pushsection {section},"",%progbits',
        *(f".ascii {_quoted(piece)}" for piece in pieces),
        ".byte 10",
        ".popsection",
    ]
    return "\n__asm__(" + "\n".join(_quoted(f"{each}\n") for each in directives) + ");\n"


def read_lines(path: Path, section: str) -> list[bytes]:
    """The lines that `as_assembly` put in the objects that a file was linked from."""
    if not is_elf(path):
        return []
    with Elf.reading(path) as elf:
        return elf.contents(section).replace(b"\0", b"").splitlines()


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(18)
