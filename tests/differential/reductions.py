"""Variables that many iterations update. No order of the updates can change a bit of them."""

from __future__ import annotations

from dataclasses import dataclass

from tests.differential import expressions as e
from tests.differential.values import (
    BOOL,
    COMMON_INTEGERS,
    COMPLEX,
    DOUBLE,
    FLOAT,
    INT,
    LONG,
    SCHAR,
    UCHAR,
    ULONG,
    UNSIGNED,
    UWIDE,
    Array,
    Record,
    Value,
    anything,
)

TYPES = {
    "+": [*COMMON_INTEGERS, FLOAT, FLOAT, DOUBLE, DOUBLE, UWIDE, *COMPLEX],
    "*": [UNSIGNED, ULONG, UCHAR, DOUBLE],
    **dict.fromkeys("&|^", COMMON_INTEGERS),
    **dict.fromkeys(["&&", "||"], (INT, BOOL, UCHAR)),
    **dict.fromkeys(["min", "max"], (*COMMON_INTEGERS, FLOAT, DOUBLE)),
    "join": [Record("struct span", (("low", UNSIGNED), ("high", UNSIGNED)))],
}
ATOMIC_TYPES = {"+": [*COMMON_INTEGERS, FLOAT, DOUBLE], **dict.fromkeys("|^", COMMON_INTEGERS)}
ATOMIC_TYPES |= dict.fromkeys(["min", "max"], (INT, UNSIGNED, LONG, FLOAT))


@dataclass(frozen=True)
class Accumulator:
    variable: Value
    operator: str
    item: str  # as a clause lists it
    first: int = 0  # of the section that is updated
    length: int = 0

    @property
    def clause(self):
        return f"reduction({self.operator}: {self.item})"

    def declaration(self, draw):
        if self.operator == "join":
            return f"struct span {self.variable} = {{-5u, 2}};"
        start = {"&&": 1, "||": 0, "&": -1, "|": 0}.get(self.operator, draw.randint(1, 9))
        type = self.variable.type
        value = f"{{{', '.join([str(start)] * type.length)}}}" if self.length else start
        return f"{type.declare(self.variable.text)} = {value};"

    def update(self, scope, atomic=False):
        draw, symbol, place, type = scope.draw, self.operator, self.variable, self.variable.type
        if symbol == "join":
            part = ", ".join(f"(unsigned){e.integer(scope, 1)}" for _ in range(2))
            return [f"JOIN({place}, ((struct span){{{part}}}));"]
        if self.length:
            place = f"{place}[{self.first} + {e.index(scope, self.length, 1)}]"
            type = type.element
        value = _term(scope, symbol, type)
        if symbol in ("min", "max"):
            relation, name = "<" if symbol == "min" else ">", scope.program.name("t")
            forms = [f"if ({name} {relation} {place}) {{ {place} = {name}; }}"]
            forms += [f"{place} = {name} {relation} {place} ? {name} : {place};"]
            directive = ["#pragma omp atomic compare"] * atomic
            return ["{", f"{type.name} {name} = {value};", *directive, draw.choice(forms), "}"]
        forms = [f"{place} = {place} {symbol} {value};", f"{place} = {value} {symbol} {place};"]
        forms += [f"{place} {symbol}= {value};"] * 4 * (len(symbol) == 1)
        forms += [f"{place} -= {value};"] * (symbol == "+")
        forms += [f"{place}++;"] * (symbol == "+" and type.kind != "complex")
        return [*["#pragma omp atomic"] * atomic, draw.choice(forms)]


def _term(scope, symbol, type):
    value = e.integer(scope, 2)
    if symbol in ("&&", "||"):
        return f"({value} % 61 {'!=' if symbol == '&&' else '=='} 7)"
    if symbol in "&|":
        return f"{'~' * (symbol == '&')}(1UL << ({value} & 63))"
    if symbol == "*":
        return f"({value} & 1 ? -1.0 : 1.0)" if type == DOUBLE else f"((unsigned){value} | 1)"
    if symbol == "+" and (type.kind != "integer" or type.signed or type.bits < 32):
        return e.cast(value, SCHAR)
    return e.cast(value, type)


def accumulator(program, types=TYPES):
    draw, name = program.draw, program.name("r")
    operator = draw.choice([*types, "+", "+", "+"])
    type = draw.choice(types[operator])
    if draw.random() < 0.75 or operator == "join":
        return Accumulator(anything(name, type), operator, name)
    first, length, after = (
        draw.choice([0, 0, 2]),
        draw.choice([1, 2, 3, 6, 40]),
        draw.choice([0, 0, 1]),
    )
    item = name if first == after == 0 and draw.random() < 0.5 else f"{name}[{first}:{length}]"
    variable = anything(name, Array(type, first + length + after))
    return Accumulator(variable, operator, item, first, length)
