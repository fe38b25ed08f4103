"""C's types, and expressions whose range is known, so that none can overflow."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Scalar:
    name: str
    bits: int
    low: int = 0
    high: int = 0
    kind: str = "integer"  # or "real", or "complex"
    width: int = 0  # of a bit-field

    def declare(self, name):
        return f"{self.name} {name}" + f" : {self.width}" * bool(self.width)

    @property
    def signed(self):
        return self.low < 0

    def bit_field(self, width):
        return replace(integer(self.name, width, self.signed), bits=self.bits, width=width)


@dataclass(frozen=True)
class Array:
    element: Scalar | Array | Record
    length: int

    def declare(self, name):
        return self.element.declare(f"{name}[{self.length}]")


@dataclass(frozen=True)
class Record:
    name: str
    members: tuple[tuple[str, Scalar | Array | Record], ...]
    plain: bool = True  # neither packed nor a union, so pointers to its members are safe

    def declare(self, name):
        return f"{self.name} {name}"

    @property
    def is_union(self):
        return self.name.startswith("union")


def integer(name, bits, signed):
    return Scalar(name, bits, -(1 << bits - 1) * signed, (1 << bits - signed) - 1)


INT, UNSIGNED = integer("int", 32, True), integer("unsigned", 32, False)
LONG, ULONG = integer("long", 64, True), integer("unsigned long", 64, False)
SHORT, USHORT = integer("short", 16, True), integer("unsigned short", 16, False)
SCHAR, UCHAR = integer("signed char", 8, True), integer("unsigned char", 8, False)
WIDE, UWIDE = integer("__int128", 128, True), integer("u128", 128, False)
BOOL = integer("_Bool", 1, False)
CHAR = Scalar("char", 8, -128, 255)
FLOAT, DOUBLE = Scalar("float", 32, kind="real"), Scalar("double", 64, kind="real")
COMMON_INTEGERS = [INT, UNSIGNED, LONG, ULONG, SHORT, USHORT, SCHAR, UCHAR]
INTEGERS = [
    *COMMON_INTEGERS * 3,
    *(BOOL, WIDE, UWIDE, CHAR, integer("enum shade", 32, True)),
    integer("long long", 64, True),
]
REALS = [
    *[FLOAT, DOUBLE] * 3,
    Scalar("_Float16", 16, kind="real"),
    Scalar("brief", 16, kind="real"),
]
COMPLEX = [Scalar(f"{part.name} _Complex", part.bits, kind="complex") for part in (FLOAT, DOUBLE)]
SCALARS = [*INTEGERS, *REALS, *REALS, *COMPLEX]


@dataclass(frozen=True)
class Value:
    """An expression or a place. An integer lies from `low` to `high`."""

    text: str
    type: Scalar | Array | Record
    low: int = 0
    high: int = 0
    addressable: bool = True

    def __str__(self):
        return self.text

    def fits(self, type):
        return type.low <= self.low and self.high <= type.high


def anything(text, type, addressable=True):
    low, high = (type.low, type.high) if isinstance(type, Scalar) else (0, 0)
    return Value(text, type, low, high, addressable)


def wrapped(text, type, low, high):
    """A result that is reduced to its type, if it lies outside."""
    value = Value(text, type, low, high)
    return value if value.fits(type) and type.name != "char" else anything(text, type)


def number(value):
    """A constant of the first type that holds it."""
    type, suffix = next(
        (type, suffix)
        for type, suffix in ((INT, ""), (LONG, "L"), (ULONG, "UL"))
        if type.low <= value <= type.high
    )
    text = f"{value + 1}{suffix} - 1" if value == type.low else f"{value}{suffix}"
    return Value(f"({text})" if value < 0 else text, type, value, value)


def promoted(type):
    if (type.width or type.bits) < 32:
        return INT
    return {32: (UNSIGNED, INT), 64: (ULONG, LONG), 128: (UWIDE, WIDE)}[type.bits][type.signed]


def common(first, second):
    return max(promoted(first), promoted(second), key=lambda type: (type.bits, not type.signed))


def scalars_of(text, type, depth=0):
    """For each scalar in an object: the loops that reach it, its text, and its type."""
    if isinstance(type, Scalar):
        yield "", text, type
    elif isinstance(type, Array):
        loop = f"for (int k{depth} = 0; k{depth} < {type.length}; k{depth}++) "
        for loops, *rest in scalars_of(f"{text}[k{depth}]", type.element, depth + 1):
            yield loop + loops, *rest
    else:
        for name, member in type.members[: 1 if type.is_union else None]:
            yield from scalars_of(f"{text}.{name}", member, depth)


def filled(value, tame=False):
    """Host statements that give an object random contents. `tame` ones have a finite sum."""
    sources = {
        "integer": "any_integer()",
        "real": "(long)next() / 0x1p60" if tame else "any_real()",
        "complex": "({ double re = any_real(); __builtin_complex(re, any_real()); })",
    }
    parts = scalars_of(value.text, value.type)
    return [f"{loops}{text} = {sources[type.kind]};" for loops, text, type in parts]


def shown(value, seed):
    """Host statements that print a digest of an object."""
    sinks = {
        "integer": "add_integer({0});",
        "real": "add_real({0});",
        "complex": "add_real(__real__ {0}), add_real(__imag__ {0});",
    }
    parts = scalars_of(value.text, value.type)
    lines = [loops + sinks[type.kind].format(text) for loops, text, type in parts]
    return [*lines, f'show({seed}, "{value}");']
