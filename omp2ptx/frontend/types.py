"""C's types, with the sizes and alignments of a 64-bit Linux host.

Types compare equal when they differ only in qualifiers; `compatible` is C's own notion.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from omp2ptx.frontend.tree import Variable

AnyType = TypeVar("AnyType", bound="Type")


@dataclass(frozen=True, kw_only=True)
class Type:
    qualifiers: frozenset[str] = field(default=frozenset(), compare=False)
    aligned: int = field(default=0, compare=False)  # from a typedef's attribute

    @property
    def size(self) -> int | None:
        """In bytes; None if the type is incomplete or its size is not a constant."""
        return None

    @property
    def natural_alignment(self) -> int:
        return self.size or 1

    @property
    def alignment(self) -> int:
        alignment = self.aligned or self.natural_alignment
        if "_Atomic" in self.qualifiers and (size := self.size or 0) in (2, 4, 8, 16):
            return max(alignment, size)
        return alignment

    def spell(self, declarator: str = "") -> str:
        return " ".join([*sorted(self.qualifiers), self._name(), declarator]).strip()

    def _name(self) -> str:
        raise NotImplementedError

    def __str__(self) -> str:
        return self.spell()


@dataclass(frozen=True)
class Void(Type):
    def _name(self) -> str:
        return "void"


@dataclass(frozen=True)
class Opaque(Type):
    """A type that only the host compiler understands, such as a vector."""

    name: str
    width: int | None = None  # if it is known, a struct can have such a member

    @property
    def size(self) -> int | None:
        return self.width

    def _name(self) -> str:
        return self.name


@dataclass(frozen=True)
class Arithmetic(Type):
    name: str
    width: int  # in bytes
    rank: int

    @property
    def size(self) -> int:
        return self.width

    def _name(self) -> str:
        return self.name


@dataclass(frozen=True)
class Integer(Arithmetic):
    signed: bool
    enumeration: bool = field(default=False, compare=False)

    @property
    def bits(self) -> int:
        return 8 * self.width

    @property
    def minimum(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def maximum(self) -> int:
        return 1 if self.rank == BOOL.rank else (1 << self.bits - self.signed) - 1

    def wrap(self, value: int) -> int:
        if self.rank == BOOL.rank:
            return int(value != 0)
        return (value - self.minimum) % (1 << self.bits) + self.minimum


@dataclass(frozen=True)
class Floating(Arithmetic):
    precision: int  # bits in the significand
    max_exponent: int


@dataclass(frozen=True)
class Complex(Arithmetic):
    part: Floating

    @property
    def natural_alignment(self) -> int:
        return self.part.width


@dataclass(frozen=True)
class Pointer(Type):
    target: Type

    @property
    def size(self) -> int:
        return 8

    def spell(self, declarator: str = "") -> str:
        inner = "*" + " ".join([*sorted(self.qualifiers), declarator]).strip()
        return self.target.spell(
            f"({inner})" if isinstance(self.target, Array | Function) else inner
        )


@dataclass(frozen=True)
class Array(Type):
    element: Type
    length: int | None
    bound: Variable | None = None  # holds the length of a variable-length array

    @property
    def size(self) -> int | None:
        each = self.element.size
        return None if each is None or self.length is None else each * self.length

    @property
    def natural_alignment(self) -> int:
        return unqualified(self.element).alignment  # as in gcc, `_Atomic` does not raise it

    def spell(self, declarator: str = "") -> str:
        length = "*" if self.bound else "" if self.length is None else self.length
        return self.element.spell(f"{declarator}[{length}]")


@dataclass(frozen=True)
class Function(Type):
    result: Type
    parameters: tuple[Type, ...]
    variadic: bool = False
    prototyped: bool = True

    def spell(self, declarator: str = "") -> str:
        listed = [str(parameter) for parameter in self.parameters] + ["..."] * self.variadic
        return self.result.spell(f"{declarator}({', '.join(listed) or 'void' * self.prototyped})")


@dataclass(frozen=True, eq=False)
class Field:
    """A member. A bit-field has `bits` bits, from bit `shift` of the byte at `offset` on."""

    name: str | None
    type: Type
    offset: int
    bits: int | None = None
    shift: int = 0
    alignment: int = 1


@dataclass(frozen=True)
class Layout:
    fields: tuple[Field, ...]
    size: int
    alignment: int


@dataclass(eq=False)
class RecordDefinition:
    """The identity of a struct or union. `load` reads its definition when it is first needed."""

    keyword: str
    tag: str | None
    known: Layout | None = None
    load: Callable[[], None] | None = None
    alias: str | None = None  # a typedef's name for an untagged one

    @property
    def layout(self) -> Layout | None:
        if self.known is None and self.load:
            self.load()
        return self.known


@dataclass(frozen=True)
class Record(Type):
    definition: RecordDefinition

    @property
    def size(self) -> int | None:
        layout = self.definition.layout
        return layout.size if layout else None

    @property
    def natural_alignment(self) -> int:
        layout = self.definition.layout
        return layout.alignment if layout else 1

    @property
    def fields(self) -> tuple[Field, ...]:
        layout = self.definition.layout
        return layout.fields if layout else ()

    @property
    def is_union(self) -> bool:
        return self.definition.keyword == "union"

    def path_to(self, name: str) -> list[Field] | None:
        """The members that lead to the one so named, through any anonymous ones."""
        for member in self.fields:
            if member.name == name:
                return [member]
            inner = member.type if member.name is None else None
            if isinstance(inner, Record) and (rest := inner.path_to(name)):
                return [member, *rest]
        return None

    def _name(self) -> str:
        definition = self.definition
        if definition.tag is None and definition.alias:
            return definition.alias
        return f"{definition.keyword} {definition.tag or '<anonymous>'}"


VOID = Void()
BOOL = Integer("_Bool", 1, 0, False)
SIGNED_CHAR = Integer("signed char", 1, 1, True)
UNSIGNED_CHAR = Integer("unsigned char", 1, 1, False)
SHORT, UNSIGNED_SHORT = Integer("short", 2, 2, True), Integer("unsigned short", 2, 2, False)
INT, UNSIGNED = Integer("int", 4, 3, True), Integer("unsigned", 4, 3, False)
LONG, UNSIGNED_LONG = Integer("long", 8, 4, True), Integer("unsigned long", 8, 4, False)
LONG_LONG = Integer("long long", 8, 5, True)
UNSIGNED_LONG_LONG = Integer("unsigned long long", 8, 5, False)
INT128 = Integer("__int128", 16, 6, True)
UNSIGNED_INT128 = Integer("unsigned __int128", 16, 6, False)
BFLOAT16 = Floating("__bf16", 2, 10, 8, 127)
HALF = Floating("_Float16", 2, 11, 11, 15)
FLOAT = Floating("float", 4, 12, 24, 127)
DOUBLE = Floating("double", 8, 13, 53, 1023)
LONG_DOUBLE = Floating("long double", 16, 14, 64, 16383)
FLOAT128 = Floating("_Float128", 16, 15, 113, 16383)
SIZE = UNSIGNED_LONG
VOID_POINTER = Pointer(VOID)
BYTE_POINTER = Pointer(UNSIGNED_CHAR)

INTEGERS = (
    *(SIGNED_CHAR, UNSIGNED_CHAR, SHORT, UNSIGNED_SHORT, INT, UNSIGNED, LONG, UNSIGNED_LONG),
    *(LONG_LONG, UNSIGNED_LONG_LONG, INT128, UNSIGNED_INT128),
)


def plain_char(signed: bool) -> Integer:
    return Integer("char", 1, 1, signed)


def integer_of(width: int, signed: bool) -> Integer:
    return next(t for t in INTEGERS if t.width == width and t.signed == signed)


def complex_of(part: Floating) -> Complex:
    return Complex(f"{part.name} _Complex", 2 * part.width, part.rank, unqualified(part))


def qualified(type_: AnyType, qualifiers: frozenset[str]) -> AnyType:
    """An array's qualifiers are its element's."""
    if not qualifiers:
        return type_
    if isinstance(type_, Array):
        return replace(type_, element=qualified(type_.element, qualifiers))
    return replace(type_, qualifiers=type_.qualifiers | qualifiers)


def unqualified(type_: AnyType) -> AnyType:
    return replace(type_, qualifiers=frozenset()) if type_.qualifiers else type_


def element_of(type_: Type) -> Type:
    """What an array of any rank holds; any other type is its own element."""
    while isinstance(type_, Array):
        type_ = type_.element
    return type_


def is_const(type_: Type) -> bool:
    return "const" in element_of(type_).qualifiers


def is_scalar(type_: Type) -> bool:
    return isinstance(type_, Arithmetic | Pointer)


def is_wider_than_double(type_: Type) -> bool:
    """Whether it is `long double` or the like, real or complex, which a GPU lacks."""
    real = type_.part if isinstance(type_, Complex) else type_
    return isinstance(real, Floating) and real.width > DOUBLE.width


def is_aggregate(type_: Type) -> bool:
    return isinstance(type_, Array | Record)


def subscripted(type_: Type) -> list[Type]:
    """The types that take subscripts on the way from an array or a pointer to an element."""
    levels: list[Type] = []
    if isinstance(type_, Pointer):
        levels, type_ = [type_], type_.target
    while isinstance(type_, Array):
        levels, type_ = [*levels, type_], type_.element
    return levels


def is_variable_length(type_: Type) -> bool:
    return isinstance(type_, Array) and (
        type_.bound is not None or is_variable_length(type_.element)
    )


def is_complete(type_: Type) -> bool:
    if isinstance(type_, Array):
        return (type_.length is not None or type_.bound is not None) and is_complete(type_.element)
    return type_.size is not None


def bounds_of(type_: Type) -> Iterator[Variable]:
    """The variables that hold the lengths in a variably modified type."""
    while isinstance(type_, Array | Pointer):
        if isinstance(type_, Array) and type_.bound:
            yield type_.bound
        type_ = type_.element if isinstance(type_, Array) else type_.target


def holds_pointer(type_: Type) -> bool:
    type_ = element_of(type_)
    if isinstance(type_, Record):
        return any(holds_pointer(member.type) for member in type_.fields)
    return isinstance(type_, Pointer)


def compatible(a: Type, b: Type) -> bool:
    if a.qualifiers != b.qualifiers:
        return False
    if isinstance(a, Pointer) and isinstance(b, Pointer):
        return compatible(a.target, b.target)
    if isinstance(a, Array) and isinstance(b, Array):
        lengths = {a.length, b.length} - {None}
        return len(lengths) < 2 and compatible(a.element, b.element)
    if isinstance(a, Function) and isinstance(b, Function):
        same = (len(a.parameters), a.variadic) == (len(b.parameters), b.variadic)
        same = same and all(map(compatible, a.parameters, b.parameters))
        return compatible(a.result, b.result) and (same or not (a.prototyped and b.prototyped))
    return a == b
