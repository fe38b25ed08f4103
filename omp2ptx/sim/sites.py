"""The table that describes instructions to the driver, for its checks, reports and traces."""

from __future__ import annotations

import struct
from dataclasses import dataclass

from omp2ptx.sim.interface import CONSTANTS
from omp2ptx.sim.syntax import Instruction, Module

_LAYOUT = struct.Struct("=iiiIIIIHBB")  # struct site


@dataclass(slots=True)
class Site:
    pointer: str
    instruction: Instruction
    order: int
    flags: int = 0
    size: int = 0
    space: int = 0
    detail: int = 0


class Strings:
    """Zero-terminated texts in one block of bytes."""

    def __init__(self) -> None:
        self.data = bytearray()
        self._offsets: dict[str, int] = {}

    def offset(self, text: str) -> int:
        if text not in self._offsets:
            self._offsets[text] = len(self.data)
            self.data += text.encode("latin-1") + b"\0"
        return self._offsets[text]


class Sites:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._sites: list[Site] = []

    def add(self, instruction: Instruction, order: int) -> Site:
        pointer = f"getelementptr (i8, ptr @sites, i64 {len(self._sites) * _LAYOUT.size})"
        self._sites.append(Site(pointer, instruction, order))
        return self._sites[-1]

    def pack(self) -> bytes:
        """The sites, followed by their texts."""
        strings, rows = Strings(), []
        for index, site in enumerate(self._sites):
            instruction, distance = site.instruction, (len(self._sites) - index) * _LAYOUT.size
            location = instruction.location
            file = self._module.files.get(location.file, "")
            line = location.line if file else 0
            pointers = "\n".join(dict.fromkeys(self._module.source_pointers.get((file, line), ())))
            texts = [distance + strings.offset(text) for text in (instruction.text, file, pointers)]
            flags = site.flags | CONSTANTS["SITE_NEAR"] * (location.near and line > 0)
            place = (line, instruction.line, site.order)
            rows.append(_LAYOUT.pack(*texts, *place, site.detail, flags, site.size, site.space))
        return b"".join(rows) + strings.data
