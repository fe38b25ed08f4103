"""Random expressions. None has a side effect, and each is defined for any operands."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field, replace
from itertools import count, product
from random import Random

from tests.differential import values
from tests.differential.values import (
    BOOL,
    COMMON_INTEGERS,
    DOUBLE,
    FLOAT,
    INT,
    INTEGERS,
    LONG,
    REALS,
    SCALARS,
    UNSIGNED,
    Array,
    Record,
    Scalar,
    Value,
    anything,
    common,
    number,
    promoted,
    wrapped,
)

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
RELATIONS = ("<", "<=", ">", ">=", "==", "!=")
# These are exact, or correctly rounded, in every library.
FUNCTIONS = {"fabs": 1, "sqrt": 1, "floor": 1, "ceil": 1, "trunc": 1, "rint": 1, "round": 1}
FUNCTIONS |= {"fma": 3, "fmod": 2, "fdim": 2}
REAL_CONSTANTS = ("0.5", "1.0", "2.0", "0.1", "3.75", "1e-3", "1e10", "255.5", "0x1.8p-20", "7.0")


@dataclass
class Program:
    """What all the scopes of one program share."""

    seed: int
    draw: Random
    numbers: count = field(default_factory=count)
    definitions: list[str] = field(default_factory=list)  # at file scope
    records: list[Record] = field(default_factory=list)
    functions: list[tuple[str, Scalar | Record, list]] = field(default_factory=list)

    def name(self, stem):
        return f"{stem}{next(self.numbers)}"

    def global_name(self, stem):
        return f"{self.name(stem)}_{self.seed}"


@dataclass(frozen=True)
class Scope:
    program: Program
    readable: tuple[Value, ...]
    writable: tuple[Value, ...] = ()

    @property
    def draw(self):
        return self.program.draw

    def reading(self, *more):
        return replace(self, readable=(*self.readable, *more))

    def writing(self, *more):
        return replace(self.reading(*more), writable=(*self.writable, *more))

    def pick(self, variables):
        """Later ones are likelier, so that results depend on earlier statements."""
        return variables[max(self.draw.randrange(len(variables)) for _ in range(2))]


def descend(scope, place, depth, until=lambda type: isinstance(type, Scalar)):
    """A part of an object."""
    while not (until(place.type) or isinstance(place.type, Scalar)):
        if isinstance(place.type, Array):
            subscript = index(scope, place.type.length, depth)
            forms = ["{}[{}]"] * 4 + ["(*({} + {}))"] * place.addressable
            text = scope.draw.choice(forms).format(place, subscript)
            place = anything(text, place.type.element, place.addressable)
        else:
            name, type = scope.draw.choice(place.type.members)
            safe = place.addressable and place.type.plain and not getattr(type, "width", 0)
            place = anything(f"{place}.{name}", type, safe)
    return place


def index(scope, length, depth):
    fitting = [v for v in scope.readable if is_integer(v.type) and 0 <= v.low <= v.high < length]
    if fitting and scope.draw.random() < 0.7:
        return scope.pick(fitting)
    if depth < 0 or scope.draw.random() < 0.4:
        return number(scope.draw.randrange(length))
    return Value(f"((unsigned){integer(scope, depth - 1)} % {length})", UNSIGNED, 0, length - 1)


def is_integer(type):
    return isinstance(type, Scalar) and type.kind == "integer"


def converted(value, type):
    """A scalar that C may safely convert to `type`."""
    if value.type.kind == "complex" and type.kind != "complex" and type != BOOL:
        value = Value(f"(__real__ {value})", FLOAT if value.type.bits == 32 else DOUBLE)
    if value.type.kind == "real" and type.kind == "integer" and type != BOOL:
        low, high = (0, 127) if type.name == "char" else (type.low, type.high)
        function = "within" if value.type == DOUBLE else "withinf"
        return Value(f"{function}({value}, {low - 1:#.17g}, {high:#.17g})", value.type)
    return value


def cast(value, type):
    text = f"(({type.name}){converted(value, type)})"
    if is_integer(value.type) and is_integer(type) and type != BOOL:
        return wrapped(text, type, value.low, value.high)
    return anything(text, type)


def _variable(scope, depth):
    place = descend(scope, scope.pick(scope.readable), depth - 1)
    if place.type.width and place.type.bits > 32:  # gcc computes in the width of such a field
        return cast(place, LONG if place.type.signed else values.ULONG)
    return place


def _call(scope, depth):
    if not scope.program.functions:
        return _variable(scope, depth)
    name, result, parameters = scope.draw.choice(scope.program.functions)
    arguments = ", ".join(str(of_type(scope, type, depth - 1)) for type in parameters)
    return descend(scope, anything(f"{name}({arguments})", result, False), -1)


def _let(scope, depth):
    given, name = scalar(scope, depth - 1), scope.program.name("t")
    given = cast(given, scope.draw.choice(SCALARS))
    declared = scope.draw.choice([given.type.name, "__auto_type", f"typeof(({given.type.name})0)"])
    result = scalar(scope.reading(replace(given, text=name)), depth - 1)
    if result.type.width or result.type.bits == 16:  # the width or precision would not survive
        result = cast(result, scope.draw.choice(SCALARS))
    return replace(result, text=f"({{ {declared} {name} = {given}; {result}; }})")


def _about_types(scope, depth):
    """What the compiler takes an expression's type to be."""
    value = scope.draw.choice([integer, real])(scope, depth - 1)
    names = ("int", "unsigned", "long", "unsigned long", "long long", "float", "double", "u128")
    listed = ", ".join(f"{name}: {number}" for number, name in enumerate(names))
    whole = any_of(scope).type.declare("")
    forms = [
        f"_Generic({value} + 0L * 0{scope.draw.choice(['', 'u', 'LL'])}, {listed}, default: 9)"
    ]
    forms += [f"_Generic(+{cast(value, scope.draw.choice(SCALARS))}, {listed}, default: 9)"]
    forms += [f"(int)sizeof({whole})", f"(int)_Alignof({whole})"]
    return Value(scope.draw.choice(forms), INT, 0, 1 << 24)


def any_of(scope):
    """An object, or a part of one that is no bit-field."""
    whole = scope.pick(scope.readable)
    part = descend(scope, whole, 0, lambda _: scope.draw.random() < 0.5)
    return whole if getattr(part.type, "width", 0) else part


def _pointers(scope, depth):
    arrays = [each for each in scope.readable if isinstance(each.type, Array)]
    if not arrays:
        text = r'"a\x80\377\n" "z"'
        return anything(f"{text}[{index(scope, 6, depth - 1)}]", values.CHAR)
    array = scope.pick(arrays)
    i, j = (index(scope, array.type.length + 1, depth - 1) for _ in range(2))
    symbol = scope.draw.choice(["-", *RELATIONS])
    return Value(f"(long)(&{array}[{i}] {symbol} ({j} + {array}))", LONG, -(1 << 20), 1 << 20)


def _variadic(scope, depth):
    kinds = scope.draw.choices("ildu", k=scope.draw.randint(1, 3))
    types = {"i": (INT, values.SHORT, BOOL), "l": (LONG,), "d": (FLOAT, DOUBLE), "u": (UNSIGNED,)}
    given = [cast(scalar(scope, depth - 1), scope.draw.choice(types[kind])) for kind in kinds]
    return Value(f'total_of("{"".join(kinds)}", {", ".join(map(str, given))})', DOUBLE)


def scalar(scope, depth):
    if depth <= 0:
        return _variable(scope, depth)
    forms = {integer: 10, real: 5, _variable: 3, _complex: 0.5, _call: 1, _let: 0.4}
    forms |= {_about_types: 0.3, _pointers: 0.3, _variadic: 0.1}
    return scope.draw.choices(list(forms), list(forms.values()))[0](scope, depth)


def _constant(draw):
    edge = (1 << draw.choice([7, 8, 15, 16, 24, 31, 32, 63])) + draw.randint(-1, 1)
    choices = [draw.randint(-3, 9), draw.randint(2, 300), edge, 1 - edge, draw.getrandbits(64)]
    return number(draw.choices(choices, [4, 3, 2, 1, 1])[0])


def constant(scope, type):
    """An expression that a static variable of that type can start from."""
    draw = scope.draw
    if type.kind == "complex":  # with -frounding-math, gcc takes only what is exact
        return f"{draw.randint(-9, 9)}.5 + {draw.randint(0, 9)}.25i"
    if type.kind == "real" and draw.random() < 0.7:
        a, b = (draw.choice(REAL_CONSTANTS) + draw.choice(["", "f"]) for _ in range(2))
        return f"{a} {draw.choice('+-*/')} {b}"
    form = draw.choice([_arithmetic, _division, _bitwise, _shift, _unary])
    return form(scope, *(cast(_constant(draw), draw.choice(INTEGERS)) for _ in range(2)))


def _narrowed(scope, value):
    """The same sort of value, in a smaller range."""
    draw, type = scope.draw, promoted(value.type)
    bound = min(draw.choice([5, 100, 1000, 32767]), max(abs(value.low), value.high, 2))
    return draw.choice(
        [
            cast(value, draw.choice([values.SHORT, values.SCHAR, values.UCHAR])),
            Value(f"({value} % {bound})", type, -bound * (value.low < 0), bound),
            Value(f"({value} & {bound})", type, 0, bound),
        ]
    )


def exact(symbol, a, b):
    """`a symbol b`, or None if it could overflow."""
    type = common(a.type, b.type)
    ends = [ARITHMETIC[symbol](x, y) for x, y in product((a.low, a.high), (b.low, b.high))]
    result = Value(f"({a} {symbol} {b})", type, min(ends), max(ends))
    if result.fits(type):
        return result
    return None if type.signed else anything(result.text, type)


def _arithmetic(scope, a, b):
    symbol = scope.draw.choice(list(ARITHMETIC))
    while not (result := exact(symbol, a, b)):
        a, b = sorted((a, b), key=lambda value: -max(-value.low, value.high))
        wider = {32: (UNSIGNED, LONG), 64: (values.ULONG,), 128: (values.UWIDE,)}
        wider = scope.draw.choice(wider[promoted(a.type).bits])
        a = cast(a, wider) if scope.draw.random() < 0.5 else _narrowed(scope, a)
    return result


def divisor(scope, value):
    """Neither 0 nor -1."""
    if value.low > 0 or value.high < -1:
        return value
    mask = number(scope.draw.choice([7, 255, 2**30 - 1, 2**62 - 1]))
    type = common(value.type, mask.type)
    if type.signed and scope.draw.random() < 0.3:
        return Value(f"(-2 - ({value} & {mask}))", type, -2 - mask.high, -2)
    return Value(f"(({value} & {mask}) + 1)", type, 1, mask.high + 1)


def _division(scope, a, b):
    b, symbol = divisor(scope, b), scope.draw.choice("/%")
    type = common(a.type, b.type)
    if not (a.fits(type) and b.fits(type)):
        return anything(f"({a} {symbol} {b})", type)
    most = max(-a.low, a.high) if symbol == "/" else max(-b.low, b.high)
    return wrapped(f"({a} {symbol} {b})", type, -most * (a.low < 0 or b.low < 0), most)


def _bitwise(scope, a, b):
    text, type = f"({a} {scope.draw.choice('&|^')} {b})", common(a.type, b.type)
    bits = max(max(-value.low, value.high).bit_length() for value in (a, b))
    return wrapped(text, type, -(1 << bits) * (min(a.low, b.low) < 0), (1 << bits) - 1)


def _shift(scope, a, b):
    type, draw = promoted(a.type), scope.draw
    amount = draw.choice([number(draw.randrange(type.bits)), f"({b} & {type.bits - 1})"])
    if draw.random() < 0.5:
        return Value(f"({a} >> {amount})", type, min(a.low, 0), max(a.high, 0))
    if a.low >= 0 and a.high << 7 <= type.high:
        return Value(f"({a} << ({b} & 7))", type, 0, a.high << 7)
    type = common(type, {32: UNSIGNED, 64: values.ULONG, 128: values.UWIDE}[type.bits])
    return anything(f"({cast(a, type)} << {amount})", type)


def _unary(scope, a, _):
    type = promoted(a.type)
    if scope.draw.random() < 0.5 and not (type.signed and a.low == type.low):
        return wrapped(f"(-{a})", type, -a.high, -a.low)
    return wrapped(f"(~{a})", type, ~a.high, ~a.low)


def _builtin(scope, a, b):
    type, suffix = scope.draw.choice([(UNSIGNED, ""), (values.ULONG, "l")])
    name = scope.draw.choice(
        ["popcount", "parity", "ffs", "clz", "ctz", "bswap", "overflow", "abs"]
    )
    if name == "bswap":
        return anything(f"__builtin_bswap{type.bits}({a})", type)
    if name == "abs":
        return Value(f"abs({_narrowed(scope, a)})", INT, 0, 1 << 15)
    if name == "overflow":
        a, b, result = (cast(each, scope.draw.choice(COMMON_INTEGERS)) for each in (a, b, a))
        call = f"__builtin_{scope.draw.choice(['add', 'sub', 'mul'])}_overflow"
        return Value(f"{call}({a}, {b}, &({result.type.name}){{0}})", INT, 0, 1)
    bit = f" | 1u << {scope.draw.randrange(32)}" * (name in ("clz", "ctz"))
    return Value(f"__builtin_{name}{suffix}({a}{bit})", INT, 0, 64)


def _choice(scope, a, b):
    first = scope.draw.choice(
        [f"{condition(scope, 1)} ? {a}"] * 3
        + [f"{a} {scope.draw.choice('<>')} {b} ? {a}", f"{a} ?"]
    )
    first = first if len(first) < 200 else f"{a} ?"
    low, high = min(a.low, b.low), max(a.high, b.high)
    return wrapped(f"({first} : {b})", common(a.type, b.type), low, high)


def integer(scope, depth):
    draw = scope.draw
    if depth <= 0 or draw.random() < 0.2:
        value = _constant(draw) if draw.random() < 0.2 else scalar(scope, depth - 1)
        keep = is_integer(value.type) and draw.random() < 0.85
        return value if keep else cast(value, draw.choice(INTEGERS))
    if draw.random() < 0.1:
        return condition(scope, depth)
    forms = {
        _arithmetic: 7,
        _division: 2,
        _bitwise: 3,
        _shift: 3,
        _unary: 1,
        _builtin: 1,
        _choice: 2,
    }
    form = draw.choices(list(forms), list(forms.values()))[0]
    return form(scope, integer(scope, depth - 1), integer(scope, depth - 1 - draw.randrange(2)))


def condition(scope, depth):
    draw, chance = scope.draw, scope.draw.random()
    if depth > 1 and chance < 0.3:
        a, b = condition(scope, depth - 1), condition(scope, depth - 1)
        text = f"({a} {draw.choice(['&&', '||'])} {b})"
    elif chance < 0.4:
        # Without the cast, gcc 12 and 13 can take `!` of a `_Float16` sum for a floating value.
        text = f"((int)!{scalar(scope, depth - 1)})"
    elif chance < 0.45:
        text = f"(!!{draw.choice(['isnan', 'isinf', 'isfinite'])}({real(scope, depth - 1)} * 1.0f))"
    else:
        a, b = (draw.choice([integer, integer, real])(scope, depth - 1) for _ in range(2))
        text = f"({a} {draw.choice(RELATIONS)} {b})"
    return Value(text, INT, 0, 1)


def real(scope, depth):
    draw, chance = scope.draw, scope.draw.random()
    type, suffix = draw.choice([(FLOAT, "f"), (DOUBLE, "")])
    if chance < 0.12:
        return Value(f"({draw.choice('+-')}{draw.choice(REAL_CONSTANTS)}{suffix})", type)
    if depth <= 0 or chance < 0.25:
        value = scalar(scope, depth - 1)
        keep = value.type.kind == "real" and draw.random() < 0.8
        return value if keep else cast(value, draw.choice(REALS))
    if chance < 0.4:
        name = draw.choice(list(FUNCTIONS))
        arguments = ", ".join(str(real(scope, depth - 1)) for _ in range(FUNCTIONS[name]))
        return Value(f"{name}{suffix}({arguments})", type)
    a = real(scope, depth - 1)
    if chance < 0.45:
        return Value(f"(-{a})", a.type)
    b = draw.choice([real, real, integer])(scope, depth - 1)
    a, b = _alike(a, b)
    type = b.type if b.type.kind == "real" and b.type.bits > a.type.bits else a.type
    if chance < 0.55:
        return Value(f"({condition(scope, depth - 1)} ? {a} : {b})", type)
    return Value(f"({a} {draw.choice('+-*/')} {b})", type)


def _alike(a, b):
    """C has no common type for the two kinds of 16-bit float."""
    return a, cast(b, a.type) if b.type.kind == "real" and a.type.bits == b.type.bits == 16 else b


def _complex(scope, depth):
    type = scope.draw.choice(values.COMPLEX)
    a, b = (cast(scalar(scope, depth - 1), type) for _ in range(2))
    part = type.name.split()[0]
    forms = ["({} + {})", "({} - {})", "({} * {})", "(~{})", "(-{})"]
    forms += [f"__builtin_complex(({part})__imag__ {{}}, ({part})__real__ {{}})"]
    return Value(scope.draw.choice(forms).format(a, b), type)


def of_type(scope, type, depth):
    """An expression that may be assigned to a scalar or a record."""
    if isinstance(type, Scalar):
        likely = {"integer": integer, "real": real, "complex": _complex}[type.kind]
        return converted(scope.draw.choice([likely, likely, scalar])(scope, depth), type)
    parts = [descend(scope, each, depth - 1, lambda t: t == type) for each in scope.readable]
    choices = [part for part in parts if part.type == type]
    if not choices or scope.draw.random() < 0.2:
        return Value(f"(({type.name}){initializer(scope, type, depth - 1)})", type)
    a, b = scope.pick(choices), scope.pick(choices)
    return a if scope.draw.random() < 0.7 else Value(f"({condition(scope, 1)} ? {a} : {b})", type)


def initializer(scope, type, depth):
    """Whatever it leaves out is zero."""
    if isinstance(type, Scalar):
        return str(of_type(scope, type, depth))
    if isinstance(type, Array):
        parts = [(f"[{i}]", type.element) for i in range(type.length)]
    else:
        parts = [(f".{name}", part) for name, part in type.members[: 1 if type.is_union else None]]
    designated, length = scope.draw.random() < 0.4, scope.draw.randint(1, min(len(parts), 3))
    parts = scope.draw.sample(parts, length) if designated else parts[:length]
    items = [
        f"{name} = " * designated + initializer(scope, part, depth - 1) for name, part in parts
    ]
    return "{" + ", ".join(items) + "}"
