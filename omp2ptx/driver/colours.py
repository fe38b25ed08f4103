"""Colours diagnostics as gcc does: ours, and those of the host compiler that pass through us."""

from __future__ import annotations

import os
import re
import sys

_BOLD, _CARET = "1", "1;32"
_SEVERITIES = {"error": "1;31", "fatal error": "1;31", "warning": "1;35", "note": "1;36"}
_HEADLINE = re.compile(rf"([^\s\x1b].*?:) ({'|'.join(_SEVERITIES)}): (.*?)(?: \[(-W\S+)\])?")
_MARKS = re.compile(r"(\s*(?:\|\s*)?)(~*\s*\^[~\s]*)")

choice = "auto"  # or "always" or "never", as the command line says


def are_forbidden() -> bool:
    return choice == "never" or (choice == "auto" and bool(os.environ.get("NO_COLOR")))


def for_stderr(text: str) -> str:
    on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    if are_forbidden() or not (on_terminal or choice == "always"):
        return text
    return "\n".join(map(_coloured, text.split("\n")))


def _coloured(line: str) -> str:
    if "\x1b" in line:
        return line
    if marks := _MARKS.fullmatch(line):
        return marks[1] + _painted(marks[2], _CARET)
    if not (headline := _HEADLINE.fullmatch(line)):
        return line
    place, severity, message, option = headline.groups()
    colour = _SEVERITIES[severity]
    suffix = f" [{_painted(option, colour)}]" if option else ""
    return f"{_painted(place, _BOLD)} {_painted(f'{severity}:', colour)} {message}{suffix}"


def _painted(text: str, colour: str) -> str:
    return f"\x1b[{colour}m{text}\x1b[m"
