"""Parses the declarations of variables and parameters, with their initialisers."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from omp2ptx.sim.syntax import WIDTHS, Pointer, PtxError, Variable
from omp2ptx.sim.tokens import Tokens, bits_of

MAX_NESTING = 64
MAX_BYTES = 1 << 36
MAX_INITIAL_BYTES = 1 << 30
VECTORS = {"v2": 2, "v4": 4, "v8": 8}
_POINTER_SPACES = (".global", ".shared", ".const", ".local")


class Specifiers(NamedTuple):
    type: str
    lanes: int
    alignment: int


def specifiers(tokens: Tokens) -> Specifiers:
    """specifiers: (".align" N | ".v2" | ".v4" | type | ".ptr" space? (".align" N)?)+"""
    type, lanes, alignment, of_pointee = "", 1, 0, False
    while tokens.peek().startswith("."):
        word = tokens.take()
        if word == ".align":
            value = tokens.integer()
            if not 0 < value <= MAX_BYTES or value & value - 1:
                raise PtxError(f"the alignment {value} is not a power of two", tokens.line)
            alignment = alignment if of_pointee else value
        elif word[1:] in VECTORS:
            lanes = VECTORS[word[1:]]
        elif word[1:] in WIDTHS:
            type = word[1:]
        elif word == ".ptr" or (of_pointee and word in _POINTER_SPACES):
            of_pointee = True
        else:
            raise PtxError(f"the simulator does not model '{word}'", tokens.line)
    if not type:
        raise tokens.unexpected("a type")
    return Specifiers(type, lanes, alignment)


def variable(tokens: Tokens, space: str, given: Specifiers) -> Variable:
    """variable: name ("[" N? "]")* ("=" initialiser)?"""
    line, name = tokens.line, tokens.name()
    shape = []
    while tokens.accept("["):
        shape.append(0 if tokens.peek() == "]" else tokens.integer())
        tokens.expect("]")
    element = max(WIDTHS[given.type] // 8, 1)
    shape += [given.lanes] * (given.lanes > 1)
    size = prod(shape) * element
    if size >= MAX_BYTES or any(extent < 0 for extent in shape):
        raise PtxError(f"'{name}' has an impossible size", line)
    result = Variable(name, space, given.type, size, given.alignment or element * given.lanes, line)
    if tokens.accept("="):
        if len(shape) > MAX_NESTING:
            raise PtxError(f"'{name}' has more than {MAX_NESTING} dimensions", line)
        initialiser = _Initialiser(tokens, given.type, element)
        initialiser.read(shape, 0)
        result.initial, result.pointers = bytes(initialiser.data), tuple(initialiser.pointers)
        if shape and not shape[0]:
            result.size = len(result.initial)
        if len(result.initial) > result.size:
            raise PtxError(f"the initialiser of '{name}' is too long", line)
    return result


class _Initialiser:
    def __init__(self, tokens: Tokens, type: str, element: int) -> None:
        self.tokens, self.type, self.element = tokens, type, element
        self.data = bytearray()
        self.pointers: list[Pointer] = []

    def read(self, shape: list[int], offset: int) -> None:
        """initialiser: scalar | "{" initialiser ("," initialiser)* "}" """
        tokens = self.tokens
        if offset > MAX_INITIAL_BYTES:
            raise PtxError("the initialiser is too large", tokens.line)
        self.data += bytes(max(offset - len(self.data), 0))
        if not shape:
            self.data += self._scalar().to_bytes(self.element, "little")
            return
        inner = shape[1:]
        stride = prod(inner) * self.element
        tokens.expect("{")
        while not tokens.accept("}"):
            self.read(inner, offset)
            offset += stride
            if tokens.peek() != "}":
                tokens.expect(",")

    def _scalar(self) -> int:
        """scalar: literal | address | mask "(" address ")"

        A pointer in an array of bytes is written as eight masks, from 0xFF up.
        """
        tokens = self.tokens
        if not tokens.at_literal():
            self.pointers.append(self._address())
            return 0
        literal = tokens.literal()
        if not tokens.accept("("):
            return bits_of(literal, self.type)
        pointer = self._address()
        tokens.expect(")")
        if literal.value == 0xFF:
            self.pointers.append(pointer)
        return 0

    def _address(self) -> Pointer:
        """address: (name | "generic" "(" name ")") (("+" | "-") N)?"""
        tokens = self.tokens
        symbol = tokens.name()
        if symbol == "generic" and tokens.accept("("):
            symbol = tokens.name()
            tokens.expect(")")
        addend = tokens.integer() if tokens.accept("+") or tokens.peek() == "-" else 0
        return Pointer(len(self.data), symbol, addend)


def kernel_signatures(tokens: Tokens) -> dict[str, list[Variable]]:
    """The parameters of each kernel, read without regard to the rest of the module."""
    signatures: dict[str, list[Variable]] = {}
    for position in [i for i, token in enumerate(tokens.items) if token == ".entry"]:
        tokens.position = position + 1
        parameters = signatures[tokens.name()] = []
        while (tokens.accept("(") or tokens.accept(",")) and tokens.accept(".param"):
            parameters.append(variable(tokens, "param", specifiers(tokens)))
    return signatures
