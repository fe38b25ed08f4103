"""Writes the host's version of a file: its own text, with our directives replaced."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from omp2ptx.diagnostics import Diagnostic
from omp2ptx.frontend import tree
from omp2ptx.frontend.host import HostDirective
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.model import Region
from omp2ptx.offload.shim import directives, file_scope, reduced_rows
from omp2ptx.resources import RUNTIME_SOURCES

_HEADERS = (RUNTIME_SOURCES / "include" / "omp2ptx_abi.h", Path(__file__).with_name("support.h"))
_OWN_TEXT = '\n# 1 "<omp2ptx>" 3\n'


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Splicer:
    """`edits` apply wherever their text is written, which under a metadirective is several times.
    `names` has the text of the variables that `use_device_addr` replaces here."""

    code: DeviceCode
    regions: dict[HostDirective, Region]
    warnings: list[Diagnostic]
    edits: tuple[Edit, ...] = ()
    names: dict[tree.Variable, str] = field(default_factory=dict)
    region: tree.Construct | None = None  # whose fallback is being written

    def file(self, found: list[HostDirective]) -> str:
        text = self.code.unit.source.text
        start = text.index("\n") + 1 if text.startswith("#") else 0  # that line names the file
        edits = [Edit(*edit) for edit in file_scope.edits(self.code.unit, found, self.warnings)]
        body = self.editing(edits).range(start, len(text), found)
        registration = file_scope.registration(self.code)
        counters = dict.fromkeys(re.findall(r"\b__omp2ptx_counter\d+\b", body))
        own = _prelude() + "".join(f"static long {name};\n" for name in counters)
        own += reduced_rows.spare_memory(body)
        parts = (text[:start], _OWN_TEXT, own, self.marker(start), body)
        return "".join([*parts, _OWN_TEXT, registration])

    def editing(self, edits: list[Edit]) -> Splicer:
        more = (*self.edits, *edits)
        return Splicer(self.code, self.regions, self.warnings, more, self.names, self.region)

    def marker(self, offset: int) -> str:
        return self.code.unit.source.marker_text(offset)

    def pragma(self, node: HostDirective, text: str) -> str:
        text = reduced_rows.pragma_text(node, directives.on_device(self, node), text)
        return f"{self.marker(node.at.offset)}#pragma omp {text}\n"

    def body(self, node: HostDirective) -> str:
        """The statement under a directive."""
        start, end = node.statement.body_start, node.statement.end
        return f"{self.marker(start)}{self.range(start, end, node.children)}\n"

    def range(self, start: int, end: int, found: list[HostDirective]) -> str:
        edits = [edit for edit in self.edits if start <= edit.start < end]
        for node in found:
            first, last = node.statement.start, node.statement.end
            if start <= first < end:
                edits.append(Edit(first, last, directives.write(self, node) + self.marker(last)))
        text, pieces = self.code.unit.source.text, []
        for edit in sorted(edits, key=lambda edit: edit[:2]):
            if edit.start >= start:  # else it lies inside an earlier one, which has applied it
                pieces += [text[start : edit.start], edit.text]
                start = edit.end
        return "".join([*pieces, text[start:end]])


def _prelude() -> str:
    text = "".join(header.read_text() for header in _HEADERS)
    return re.sub(r"\n\s*\n", "\n", re.sub(r"(?m)^#.*$|(?s:/\*.*?\*/)", "", text))
