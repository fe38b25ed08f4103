"""A parsed PTX module."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

WIDTHS = {
    **{f"{kind}{bits}": bits for kind in "bsu" for bits in (8, 16, 32, 64)},
    "pred": 1,
    "b128": 128,
    "f32x2": 64,
    "f16": 16,
    "bf16": 16,
    "tf32": 32,
    "f32": 32,
    "f64": 64,
    "f16x2": 32,
    "bf16x2": 32,
    "u16x2": 32,
    "s16x2": 32,
}


class PtxError(Exception):
    """PTX that is malformed, or that the simulator does not model."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.line = line

    def __str__(self) -> str:
        place = f"PTX line {self.line}" if self.line else "PTX"
        return f"{place}: error: {self.message}"


class Register:
    """Compared by identity, since an inner scope may use a name again."""

    __slots__ = ("name", "type", "width")

    def __init__(self, name: str, type: str) -> None:
        self.name = name
        self.type = type
        self.width = WIDTHS[type]


class Immediate(NamedTuple):
    """`value` is a bit pattern if `float_width` is set, and otherwise an integer."""

    value: int
    float_width: int = 0


class Name(NamedTuple):
    """A label, a function, a special register or `_`. `labels` runs from the outermost scope."""

    text: str
    labels: tuple[dict[str, Label], ...] = ()

    def label(self) -> Label:
        for scope in reversed(self.labels):
            if self.text in scope:
                return scope[self.text]
        raise PtxError(f"there is no label '{self.text}'")


class Label(NamedTuple):
    """`position` is that of the next instruction. A `.branchtargets` list has `targets`."""

    position: int
    targets: tuple[Name, ...] = ()


class Pointer(NamedTuple):
    """The address of `symbol`, plus `addend`, in an initialiser."""

    offset: int
    symbol: str
    addend: int


@dataclass(eq=False)
class Variable:
    name: str
    space: str
    type: str
    size: int
    alignment: int
    line: int
    external: bool = False
    initial: bytes = b""
    pointers: tuple[Pointer, ...] = ()


class Address(NamedTuple):
    """`[base+offset]`, or `variable+offset` as a value."""

    base: Operand
    offset: int = 0


class Group(NamedTuple):
    """`{a, b}`, `(a, b)`, `a|b`, `[a, b]` or `!a`; `mark` is its first sign."""

    mark: str
    items: tuple[Operand, ...]


Operand = Register | Immediate | Name | Variable | Address | Group


class Location(NamedTuple):
    """From `.loc`. Where that gives no line, `near` is set and the line is the last one given."""

    file: int = 0
    line: int = 0
    near: bool = False


@dataclass(slots=True)
class Instruction:
    opcode: str
    types: list[str]
    modifiers: list[str]  # all but the types
    operands: list[Operand]
    guard: Operand | None
    text: str
    line: int
    location: Location
    used_bytes: int | None = None  # from `.pragma "used_bytes_mask"`

    @property
    def type(self) -> str:
        if not self.types:
            raise PtxError(f"'{self.opcode}' needs a type")
        return self.types[-1]

    @property
    def spelling(self) -> str:
        return self.text.split()[self.guard is not None]

    def choice(self, options: tuple[str, ...], default: str | None = None) -> str:
        """Whichever of `options` is among the modifiers."""
        for modifier in self.modifiers:
            if modifier in options:
                return modifier
        if default is None:
            raise PtxError(f"'{self.spelling}' needs one of .{', .'.join(options)}")
        return default


@dataclass(eq=False)
class Function:
    name: str
    is_kernel: bool
    line: int
    result: Variable | None = None
    parameters: list[Variable] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)  # .local and .param, in the body
    body: list[Instruction] | None = None
    tuning: dict[str, list[int]] = field(default_factory=dict)  # .maxntid and the like


@dataclass
class Module:
    capability: int = 0
    exact: bool = False  # sm_90a runs on sm_90 alone
    variables: list[Variable] = field(default_factory=list)  # .global, .const and .shared
    functions: dict[str, Function] = field(default_factory=dict)
    files: dict[int, str] = field(default_factory=dict)
    source_names: dict[str, str] = field(default_factory=dict)  # of variables, by symbol
    source_pointers: dict[tuple[str, int], list[str]] = field(default_factory=dict)


def lay_out(variables: list[Variable]) -> tuple[dict[Variable, int], int]:
    """The offset of each variable when they are placed in order, and the size of all."""
    offsets, end = {}, 0
    for variable in variables:
        offsets[variable] = end + -end % variable.alignment
        end = offsets[variable] + variable.size
    return offsets, end
