"""Writes the LLVM IR of one function as text, which is many times faster than llvmlite.ir."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from omp2ptx.sim.interface import CALLS, constant

FLOAT_TYPES = {32: "float", 64: "double"}


class Value(NamedTuple):
    """Every value is an integer; floats are held as their bits."""

    text: str
    width: int


def literal(value: int, width: int) -> Value:
    return Value(str(value & (1 << width) - 1), width)


class Builder:
    """Instructions, and mutable slots for registers.

    The code is compiled with no optimisation, to be quick. So the builder itself forwards what was
    stored in a slot to the loads that follow, and drops the stores to slots that are never loaded.
    """

    def __init__(self) -> None:
        self._lines: list[str | tuple[str, str]] = []  # a store to a slot comes with its name
        self._count = 0
        self._slots: dict[Hashable, str] = {}
        self._known: dict[Hashable, Value] = {}
        self._loaded: dict[str, int] = {}
        self._scratch_words = 1

    def emit(self, line: str) -> None:
        self._lines.append(line)

    def define(self, expression: str) -> str:
        self._count += 1
        name = f"%v{self._count}"
        self._lines.append(f"{name} = {expression}")
        return name

    def finish(self, heading: str) -> str:
        lines = [heading + " {", f"%scratch = alloca [{self._scratch_words} x i64]"]
        lines += [f"{slot} = alloca i{width}" for slot, width in self._loaded.items()]
        lines += [f"store i{width} 0, ptr {slot}" for slot, width in self._loaded.items()]
        for line in self._lines:
            if isinstance(line, str):
                lines.append(line)
            elif line[0] in self._loaded:
                lines.append(line[1])
        return "\n".join(lines) + "\n}"

    # ---- Control ----

    def new_label(self) -> str:
        self._count += 1
        return f"b{self._count}"

    def join(self, label: str) -> None:
        """Falls into a block that other blocks branch to."""
        self.emit(f"br label %{label}\n{label}:")
        self._known = {}

    def branch_if(self, condition: Value, label: str) -> None:
        following = self.new_label()
        self.emit(f"br i1 {condition.text}, label %{label}, label %{following}\n{following}:")

    def terminate(self, terminator: str) -> None:
        self.emit(f"{terminator}\n{self.new_label()}:")

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        inside, after, before = self.new_label(), self.new_label(), dict(self._known)
        self.emit(f"br i1 {condition.text}, label %{inside}, label %{after}\n{inside}:")
        yield
        self.emit(f"br label %{after}\n{after}:")
        self._known = {key: value for key, value in before.items() if self._known[key] is value}

    # ---- Slots and memory ----

    def _slot(self, key: Hashable) -> str:
        return self._slots.setdefault(key, f"%s{len(self._slots)}")

    def get(self, key: Hashable, width: int) -> Value:
        if key not in self._known:
            slot = self._slot(key)
            self._loaded[slot] = width
            self._known[key] = Value(self.define(f"load i{width}, ptr {slot}"), width)
        return self._known[key]

    def set(self, key: Hashable, value: Value) -> None:
        slot = self._slot(key)
        self._known[key] = value
        self._lines.append((slot, f"store i{value.width} {value.text}, ptr {slot}"))

    def offset(self, pointer: str, offset: int) -> str:
        return self.define(f"getelementptr i8, ptr {pointer}, i64 {offset}") if offset else pointer

    def load(self, pointer: str, offset: int, width: int) -> Value:
        place = self.offset(pointer, offset)
        return Value(self.define(f"load i{width}, ptr {place}, align {min(width // 8, 8)}"), width)

    def store(self, pointer: str, offset: int, value: Value) -> None:
        place, width = self.offset(pointer, offset), value.width
        self.emit(f"store i{width} {value.text}, ptr {place}, align {min(width // 8, 8)}")

    def view(self, name: str) -> Value:
        return self.load("%thread", 8 * constant("VIEW", name), 64)

    def view_pointer(self, name: str) -> str:
        return self.define(f"load ptr, ptr {self.offset('%thread', 8 * constant('VIEW', name))}")

    def set_view(self, name: str, value: Value) -> None:
        self.store("%thread", 8 * constant("VIEW", name), self.resize(value, 64))

    def scratch(self, words: list[Value], room: int = 0) -> str:
        """An array that holds `words`, for a call that takes and gives many."""
        self._scratch_words = max(self._scratch_words, len(words), room)
        for index, word in enumerate(words):
            self.store("%scratch", 8 * index, self.resize(word, 64))
        return "%scratch"

    # ---- Arithmetic ----

    def apply(self, operator: str, a: Value, b: Value | int) -> Value:
        right = literal(b, a.width) if isinstance(b, int) else b
        if right.text == "0" and operator in ("add", "or", "shl", "lshr", "ashr"):
            return a
        return Value(self.define(f"{operator} i{a.width} {a.text}, {right.text}"), a.width)

    def invert(self, a: Value) -> Value:
        return self.apply("xor", a, -1)

    def compare(self, relation: str, a: Value, b: Value | int) -> Value:
        right = literal(b, a.width) if isinstance(b, int) else b
        return Value(self.define(f"icmp {relation} i{a.width} {a.text}, {right.text}"), 1)

    def select(self, condition: Value, a: Value, b: Value | int) -> Value:
        other, type = literal(b, a.width) if isinstance(b, int) else b, f"i{a.width}"
        text = f"select i1 {condition.text}, {type} {a.text}, {type} {other.text}"
        return Value(self.define(text), a.width)

    def extreme(self, relation: str, a: Value, b: Value | int) -> Value:
        """`a` if it stands in that relation to `b`, and otherwise `b`."""
        return self.select(self.compare(relation, a, b), a, b)

    def resize(self, a: Value, width: int, signed: bool = False) -> Value:
        if a.width == width:
            return a
        if a.text[0] != "%":
            value = int(a.text)
            return literal(value - (value >> a.width - 1 << a.width) * signed, width)
        cast = "trunc" if width < a.width else "sext" if signed else "zext"
        return Value(self.define(f"{cast} i{a.width} {a.text} to i{width}"), width)

    def split(self, a: Value, count: int) -> list[Value]:
        width = a.width // count
        return [self.resize(self.apply("lshr", a, i * width), width) for i in range(count)]

    def concatenate(self, parts: list[Value]) -> Value:
        """The first part is the lowest."""
        width = sum(part.width for part in parts)
        result = self.resize(parts[0], width)
        for index, part in enumerate(parts[1:], 1):
            shifted = self.apply("shl", self.resize(part, width), index * part.width)
            result = self.apply("or", result, shifted)
        return result

    def as_float(self, a: Value) -> str:
        return self.define(f"bitcast i{a.width} {a.text} to {FLOAT_TYPES[a.width]}")

    def compare_floats(self, relation: str, a: Value, b: Value) -> Value:
        left, right = self.as_float(a), self.as_float(b)
        return Value(self.define(f"fcmp {relation} {FLOAT_TYPES[a.width]} {left}, {right}"), 1)

    def call(self, name: str, *arguments: Value | int | str) -> Value:
        """Calls the driver. A `str` is a pointer, and so is the result's text if that is one."""
        result = CALLS[name][0]
        texts = [
            f"i64 {self.resize(argument, 64).text}"
            if isinstance(argument, Value)
            else f"{'ptr' if isinstance(argument, str) else 'i64'} {argument}"
            for argument in arguments
        ]
        call = f"call {result} @{name}({', '.join(texts)})"
        if result != "void":
            return Value(self.define(call), 64)
        self.emit(call)
        return literal(0, 64)
