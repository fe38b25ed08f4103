"""Errors and warnings, and how they are shown."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Position:
    """A place in a file as the user wrote it. `text` is that line, where it can be read."""

    file: str
    line: int
    column: int = 1
    text: str | None = None


class Located(Protocol):
    def position(self) -> Position: ...


@dataclass(frozen=True)
class Diagnostic:
    severity: str  # "error", "warning" or "note"
    message: str
    position: Position | None = None
    option: str | None = None  # a warning's name, as in -Wname

    def __str__(self) -> str:
        suffix = f" [-W{self.option}]" if self.option else ""
        text = f"{self.severity}: {self.message}{suffix}"
        at = self.position
        if at is None:
            return f"omp2ptx: {text}"
        text = f"{at.file}:{at.line}:{at.column}: {text}"
        if at.text is None:
            return text
        indent = "".join(c if c == "\t" else " " for c in at.text[: at.column - 1])
        return f"{text}\n{at.line:5} | {at.text}\n      | {indent}^"


def note(message: str, where: Located | None = None) -> Diagnostic:
    return Diagnostic("note", message, where.position() if where else None)


def warning(option: str, message: str, where: Located) -> Diagnostic:
    return Diagnostic("warning", message, where.position(), option)


class CompileError(Exception):
    """A mistake in the input, or something that is not supported. Its text is ready to print."""

    def __init__(
        self,
        message: str,
        where: Located | Position | None = None,
        notes: Sequence[Diagnostic] = (),
    ) -> None:
        super().__init__(message)
        self.message = message
        self.where = where
        self.notes = list(notes)
        self._printed: str | None = None

    @classmethod
    def as_printed(cls, text: str) -> CompileError:
        """The failure that another process has put into these words."""
        place = re.search(r"^(.+?):(\d+):(\d+): (?:fatal )?error: ", text, re.MULTILINE)
        error = cls(text, Position(place[1], int(place[2]), int(place[3])) if place else None)
        error._printed = text.rstrip()
        return error

    @property
    def position(self) -> Position | None:
        if self.where is None or isinstance(self.where, Position):
            return self.where
        return self.where.position()

    def __str__(self) -> str:
        if self._printed is not None:
            return self._printed
        error = Diagnostic("error", self.message, self.position)
        return "\n".join(str(diagnostic) for diagnostic in [error, *self.notes])


class DeviceError(RuntimeError):
    """A failure on a device, or in reaching one. Its text is ready to print."""

    file: str | None = None  # where in the source, if that is known
    line: int | None = None
