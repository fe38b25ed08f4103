"""Line tables, which become `.loc` directives for profilers and the simulator."""

from __future__ import annotations

import os

from omp2ptx.codegen.ir import quote
from omp2ptx.frontend.source import Location

_MOST_COPIES = 256  # of a loop's body; the time to compile them grows with their square


class Metadata:
    def __init__(self, path: str, folder: str | None) -> None:
        self._folder = folder
        self._nodes: dict[str, str] = {}
        self._suffixes: dict[tuple[str, str, int], str] = {}
        self._unit = self.node(
            f"distinct !DICompileUnit(language: DW_LANG_C11, file: {self._file(path)}, "
            'producer: "omp2ptx", isOptimized: true, emissionKind: DebugDirectivesOnly)'
        )
        self._version = self.node('!{i32 2, !"Debug Info Version", i32 3}')

    def node(self, text: str) -> str:
        return self._nodes.setdefault(text, f"!{len(self._nodes)}")

    def subprogram(self, name: str, symbol: str, at: Location) -> str:
        signature = self.node("!DISubroutineType(types: !{})")
        return self.node(
            f"distinct !DISubprogram(name: {quote(name)}, linkageName: {quote(symbol)}, "
            f"file: {self._file(at.file)}, line: {at.line}, type: {signature}, "
            f"spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: {self._unit})"
        )

    def location(self, subprogram: str, at: Location) -> str:
        """The suffix that places an instruction."""
        key = subprogram, at.file, at.line
        if key not in self._suffixes:
            place = f"scope: {subprogram}, file: {self._file(at.file)}, discriminator: 0"
            scope = self.node(f"!DILexicalBlockFile({place})")
            location = self.node(f"!DILocation(line: {at.line}, scope: {scope})")
            self._suffixes[key] = f", !dbg {location}"
        return self._suffixes[key]

    def loop(self, unroll: int) -> str:
        unroll = min(unroll, _MOST_COPIES)
        hints = {0: 'enable"', 1: 'disable"'}
        hint = self.node('!{!"llvm.loop.unroll.' + hints.get(unroll, f'count", i32 {unroll}') + "}")
        return self.node(f"distinct !{{!{len(self._nodes)}, {hint}}}")

    def text(self) -> str:
        lines = [f"!llvm.dbg.cu = !{{{self._unit}}}", f"!llvm.module.flags = !{{{self._version}}}"]
        return "\n".join(lines + [f"{name} = {text}" for text, name in self._nodes.items()])

    def file_name(self, path: str) -> str:
        """As the PTX has it. With -g it is absolute, so that a profiler finds the file."""
        if self._folder and not path.startswith("<"):
            path = os.path.join(self._folder, path)
        return path.replace('"', "'")  # ptxas has no way to escape one

    def _file(self, path: str) -> str:
        return self.node(f'!DIFile(filename: {quote(self.file_name(path))}, directory: "")')
