"""The record of device code that an object file carries to the link step.

A record is one line of text in a section that is not loaded, so the linker joins the records of
just the objects that it takes:

    omp2ptx-object VERSION COMPILER ARCHITECTURES UNIT

ARCHITECTURES is a list with commas, or `-`. UNIT is the device unit, deflated, in base 64.
"""

from __future__ import annotations

import binascii
import zlib
from dataclasses import dataclass
from pathlib import Path

from omp2ptx import __version__
from omp2ptx.diagnostics import CompileError
from omp2ptx.driver.elf import as_assembly, read_lines

SECTION = ".omp2ptx"
VERSION = 1
_MAGIC = "omp2ptx-object"


@dataclass(frozen=True)
class Record:
    unit: bytes
    architectures: tuple[str, ...]


def as_declarations(record: Record) -> str:
    """Top-level C that puts the record in the object, and survives -S."""
    unit = binascii.b2a_base64(zlib.compress(record.unit), newline=False).decode()
    line = f"{_MAGIC} {VERSION} {__version__} {','.join(record.architectures) or '-'} {unit}"
    return as_assembly(SECTION, line)


def read_records(linked: Path) -> list[Record]:
    """The records in an ELF file, in the order of its inputs."""
    return [_parse(line.decode(errors="replace")) for line in read_lines(linked, SECTION)]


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
