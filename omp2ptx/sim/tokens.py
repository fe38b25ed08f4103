"""Splits PTX into tokens, and reads its literals."""

from __future__ import annotations

import re
import struct

from omp2ptx.sim.syntax import WIDTHS, Immediate, PtxError

STRING = r'"(?:[^"\\\n]|\\.)*"'
_TOKEN = re.compile(
    r"[A-Za-z_$%][\w$.]*(?:::[\w$.]+)*"  # a name, or an opcode with its modifiers
    r"|\.[A-Za-z_]\w*(?:::\w+)*"  # a directive
    r"|0[xXfFdD]\w+|\.?\d[\w.]*(?:(?<=[eE])[-+]\d+)?"
    rf"|{STRING}|//.*|\S"
)
_COMMENT = re.compile(rf"{STRING}|//[^\n]*|(/\*.*?(?:\*/|\Z))", re.DOTALL)
_ESCAPE = re.compile(r"\\([0-7]{1,3}|.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}
END = "the end of the text"


class Tokens:
    """A cursor over the tokens of a text that holds one character for each byte."""

    def __init__(self, text: str) -> None:
        if "/*" in text:
            text = _COMMENT.sub(lambda m: " " + "\n" * m[1].count("\n") if m[1] else m[0], text)
        self.items: list[str] = []
        self.lines: list[int] = []
        self.comments: list[str] = []
        self.position = number = 0
        for number, line in enumerate(text.split("\n"), 1):
            found = _TOKEN.findall(line)
            if found and found[-1].startswith("//"):
                self.comments.append(found.pop())
            self.items += found
            self.lines += [number] * len(found)
        self.items += [END, END]
        self.lines += [number, number]

    @property
    def line(self) -> int:
        return self.lines[self.position]

    def peek(self, ahead: int = 0) -> str:
        return self.items[self.position + ahead]

    def take(self) -> str:
        token = self.items[self.position]
        if token is END:
            raise PtxError("the text ends too soon", self.line)
        self.position += 1
        return token

    def accept(self, token: str) -> bool:
        if self.items[self.position] != token:
            return False
        self.position += 1
        return True

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'")

    def unexpected(self, wanted: str) -> PtxError:
        found = END if self.peek() is END else f"'{self.peek()}'"
        return PtxError(f"expected {wanted} before {found}", self.line)

    def name(self) -> str:
        if self.peek() is END or not (self.peek()[0].isalpha() or self.peek()[0] in "_$%"):
            raise self.unexpected("a name")
        return self.take()

    def rest_of_line(self) -> list[str]:
        """What follows the last token on its line: some directives have no semicolon."""
        start, line = self.position, self.lines[self.position - 1]
        while self.line == line and self.peek() is not END:
            self.position += 1
        return self.items[start : self.position]

    def skip_past(self, token: str) -> None:
        while self.take() != token:
            pass

    def at_literal(self) -> bool:
        token = self.peek()
        return token[0] in "-0123456789" or token == "WARP_SZ" or token[:2].strip(".").isdigit()

    def literal(self) -> Immediate:
        negative = self.accept("-")
        try:
            value, float_width = _number(self.peek())
        except ValueError:
            raise self.unexpected("a number") from None
        self.position += 1
        if negative:
            value = value ^ 1 << float_width - 1 if float_width else -value
        return Immediate(value, float_width)

    def integer(self) -> int:
        literal = self.literal()
        if literal.float_width:
            raise PtxError("expected an integer", self.line)
        return literal.value


def _number(token: str) -> tuple[int, int]:
    prefix = token[:2].lower()
    if prefix in ("0f", "0d"):
        width = 32 if prefix == "0f" else 64
        if len(token) != 2 + width // 4:
            raise ValueError(token)
        return int(token[2:], 16), width
    if token == "WARP_SZ":
        return 32, 0
    digits = token.rstrip("U")
    if digits.isdigit():
        return int(digits, 8 if digits[0] == "0" else 10), 0
    if prefix in ("0x", "0b"):
        return int(digits, 0), 0
    if token[0] not in ".0123456789":
        raise ValueError(token)
    return int.from_bytes(struct.pack("<d", float(token)), "little"), 64


def bits_of(literal: Immediate, type: str) -> int:
    """A literal as an operand or an initialiser of the given type."""
    width = WIDTHS[type]
    if type == "pred":
        return int(literal.value != 0)
    if not literal.float_width or literal.float_width == width or width not in (32, 64):
        return literal.value & (1 << width) - 1
    formats = {32: "<f", 64: "<d"}
    raw = literal.value.to_bytes(literal.float_width // 8, "little")
    (number,) = struct.unpack(formats[literal.float_width], raw)
    try:
        return int.from_bytes(struct.pack(formats[width], number), "little")
    except OverflowError:
        return 0xFF800000 if number < 0 else 0x7F800000


def unquote(token: str) -> str:
    def character(match: re.Match[str]) -> str:
        code = match[1]
        return chr(int(code, 8) & 0xFF) if code[0] in "01234567" else _ESCAPED.get(code, code)

    return _ESCAPE.sub(character, token[1:-1])
