"""Preprocessed text, and the way back from a place in it to the file that the user wrote."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from omp2ptx.diagnostics import Position

LINE_MARKER = re.compile(r'^# (\d+) ("(?:[^"\\\n]|\\.)*")([ \d]*)$', re.MULTILINE)
_WORD = re.compile(r'"(?:[^"\\]|\\.)*"|\w+|\S')
_LONGEST_ALIGNED = 4000  # characters; aligning takes quadratic time


class Marker(NamedTuple):
    """The text from `offset` on is line `line` of a file."""

    offset: int
    line: int
    quoted: str
    system: bool = False  # the file is a system header
    quiet: bool = False  # the host compiler gives no warnings here

    @property
    def file(self) -> str:
        return _unquote(self.quoted)


@dataclass(eq=False)
class Source:
    path: str
    text: str
    needs_translation: bool = True
    macros: dict[str, str] = field(default_factory=dict)  # the predefined ones that set layout
    may_be_loaded: bool = False  # Python may call it, and then holds its maps against the arrays

    @cached_property
    def markers(self) -> list[Marker]:
        """gcc flags each token by where it was spelled, so `bool` brings a system header's flag
        into the user's file. Only the marker that enters a file says what that file is."""
        found = [Marker(0, 1, f'"{self.path}"')]
        is_system: dict[str, bool] = {}
        for match in LINE_MARKER.finditer(self.text):
            line, quoted, flags = match.groups()
            if "1" in flags or quoted not in is_system:
                is_system[quoted] = "3" in flags
            found.append(
                Marker(match.end() + 1, int(line), quoted, is_system[quoted], "3" in flags)
            )
        return found

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def marker_at(self, offset: int) -> Marker:
        return self.markers[bisect_right(self.markers, offset, key=lambda m: m.offset) - 1]

    def line_at(self, offset: int) -> int:
        marker, starts = self.marker_at(offset), self.line_starts
        return marker.line + bisect_right(starts, offset) - bisect_right(starts, marker.offset)

    def marker_text(self, offset: int) -> str:
        """A line marker that makes the host compiler resume at `offset`."""
        marker = self.marker_at(offset)
        return f"\n# {self.line_at(offset)} {marker.quoted}{' 3' if marker.quiet else ''}\n"


@dataclass(frozen=True, slots=True)
class Location:
    source: Source
    offset: int

    def __deepcopy__(self, memo: object) -> Location:
        return self

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def file(self) -> str:
        return self.source.marker_at(self.offset).file

    @property
    def line(self) -> int:
        return self.source.line_at(self.offset)

    @property
    def in_system_header(self) -> bool:
        return self.source.marker_at(self.offset).system

    def position(self) -> Position:
        """Finds the column by aligning the preprocessed line's words with the written one's.

        A word that came from a macro aligns with the macro's name.
        """
        from difflib import SequenceMatcher

        text, file, line = self.source.text, self.file, self.line
        start = text.rfind("\n", 0, self.offset) + 1
        end = text.find("\n", self.offset)
        shown = text[start : end if end >= 0 else len(text)]
        written = _logical_line(file, line)
        places = [(n, word) for n, row in written.items() for word in _WORD.finditer(row)]
        if not places:
            return Position(file, line, self.offset - start + 1, shown)
        if len(shown) > _LONGEST_ALIGNED:
            return Position(file, line, places[0][1].start() + 1, written[line])
        words = list(_WORD.finditer(shown))
        wanted = max(0, bisect_right(words, self.offset - start, key=lambda w: w.start()) - 1)
        matcher = SequenceMatcher(None, [w[0] for w in words], [w[0] for _, w in places], False)
        index = 0
        for kind, first, last, other_first, _ in matcher.get_opcodes():
            if first <= wanted < last:
                index = other_first + (wanted - first if kind == "equal" else 0)
        number, word = places[min(index, len(places) - 1)]
        return Position(file, number, word.start() + 1, written[number])


def read_lines(file: str) -> list[str]:
    """A file's lines as the preprocessor counts them; none if it cannot be read."""
    try:
        data = Path(file).read_bytes() if Path(file).is_file() else b""
    except OSError:
        return []
    return re.split(r"\r\n|\r|\n", data.decode("utf-8-sig", errors="replace"))


def _logical_line(file: str, number: int) -> dict[int, str]:
    """Line `number` and the lines that backslashes join to it."""
    lines = read_lines(file)
    if not 1 <= number <= len(lines):
        return {}
    while number > 1 and lines[number - 2].rstrip().endswith("\\"):
        number -= 1
    joined = {number: lines[number - 1]}
    while joined[number].rstrip().endswith("\\") and number < len(lines):
        number += 1
        joined[number] = lines[number - 1]
    return joined


@cache
def _unquote(quoted: str) -> str:
    def byte(match: re.Match[bytes]) -> bytes:
        escaped = match[1]
        if escaped[:1].isdigit():
            return bytes([int(escaped, 8) & 0xFF])
        return {b"n": b"\n", b"t": b"\t"}.get(escaped, escaped)

    raw = quoted[1:-1].encode("utf-8", "surrogateescape")
    return re.sub(rb"\\([0-7]{1,3}|.)", byte, raw).decode("utf-8", "surrogateescape")
