"""The types and values of number, character and string literals."""

from __future__ import annotations

import re
from fractions import Fraction

from omp2ptx.diagnostics import CompileError
from omp2ptx.frontend import constants, tree, types
from omp2ptx.frontend.source import Location

_MOST_DIGITS = 4000
_INTEGER = re.compile(r"(0x[\da-f]+|0b[01]+|0[0-7]*|[1-9]\d*)(u?(?:ll|l)?|(?:ll|l)u)")
_DECIMAL = re.compile(r"(\d*)\.?(\d*)(?:e([-+]?\d+))?(.*)")
_HEXADECIMAL = re.compile(r"0x([\da-f]*)\.?([\da-f]*)p([-+]?\d+)(.*)")
_FLOAT_SUFFIXES = {
    **dict.fromkeys(("", "d", "f64", "f32x"), types.DOUBLE),
    **dict.fromkeys(("f", "f32"), types.FLOAT),
    **dict.fromkeys(("l", "w", "f64x"), types.LONG_DOUBLE),
    **dict.fromkeys(("q", "f128"), types.FLOAT128),
    "f16": types.HALF,
    "bf16": types.BFLOAT16,
}
_ESCAPE = re.compile(
    r"\\(?:([0-7]{1,3})|x([\da-fA-F]+)|u([\da-fA-F]{4})|U([\da-fA-F]{8})|(.))|(.)", re.S
)
_SIMPLE_ESCAPES = dict(zip("abeEfnrtv", "\a\b\x1b\x1b\f\n\r\t\v", strict=True))
_WIDE = {"L": types.INT, "u": types.UNSIGNED_SHORT, "U": types.UNSIGNED}


def number(text: str, at: Location) -> tree.Constant:
    spelling = text.lower().replace("'", "")
    if len(spelling) > _MOST_DIGITS:
        raise CompileError(f"a number may have at most {_MOST_DIGITS} digits", at)
    if match := _INTEGER.fullmatch(spelling):
        return _integer(match[1], match[2], at)
    hexadecimal = spelling.startswith("0x")
    match = (_HEXADECIMAL if hexadecimal else _DECIMAL).fullmatch(spelling)
    suffix = match[4].strip("ij") if match else None
    if not match or suffix not in _FLOAT_SUFFIXES or spelling.isdigit():
        raise CompileError(f"invalid number '{text}'", at)
    base = 16 if hexadecimal else 10
    exponent = max(-20000, min(20000, int(match[3] or 0)))
    scale = (2 if hexadecimal else 10) ** abs(exponent)
    digits, unit = int(match[1] + match[2] or "0", base), base ** len(match[2])
    exact = Fraction(digits, unit * scale) if exponent < 0 else Fraction(digits * scale, unit)
    type_ = _FLOAT_SUFFIXES[suffix or ""]
    value = constants.round_to(exact, type_)
    if suffix != match[4]:
        return tree.Constant(types.complex_of(type_), complex(0, value), at=at)
    return tree.Constant(type_, value, at=at)


def _integer(digits: str, suffix: str, at: Location) -> tree.Constant:
    base = {"0x": 16, "0b": 2}.get(digits[:2], 8 if digits[0] == "0" else 10)
    value, least_rank = int(digits, base), types.INT.rank + suffix.count("l")
    for type_ in types.INTEGERS:
        signedness = not type_.signed if "u" in suffix else type_.signed or base != 10
        if signedness and type_.rank >= least_rank and value <= type_.maximum:
            return tree.Constant(type_, value, at=at)
    raise CompileError("this integer constant is too large", at)


def character(text: str, char: types.Integer, at: Location) -> tree.Constant:
    prefix, body = text[:-1].split("'", 1)
    type_ = _WIDE.get(prefix, types.UNSIGNED_CHAR if prefix else char)
    units = _code_units(body, type_.width)
    if prefix:
        return tree.Constant(type_, type_.wrap(units[-1]), at=at)
    value = char.wrap(units[0]) if len(units) == 1 else int.from_bytes(bytes(units), "big")
    return tree.Constant(types.INT, types.INT.wrap(value), at=at)


def string(pieces: list[str], char: types.Integer, at: Location) -> tree.String:
    parts = [piece[:-1].split('"', 1) for piece in pieces]
    type_ = next((_WIDE[prefix] for prefix, _ in parts if prefix in _WIDE), char)
    units = [unit for _, body in parts for unit in _code_units(body, type_.width)] + [0]
    data = b"".join(unit.to_bytes(type_.width, "little") for unit in units)
    return tree.String(types.Array(type_, len(units)), data, at=at)


def _code_units(body: str, width: int) -> list[int]:
    encoding = {1: "utf-8", 2: "utf-16-le", 4: "utf-32-le"}[width]
    units = []
    for octal, hexadecimal, short, long, escaped, plain in _ESCAPE.findall(body):
        if octal or hexadecimal:
            units.append(int(octal or hexadecimal, 8 if octal else 16) % 256**width)
            continue
        code = min(int(short or long or "0", 16), 0x10FFFF)
        text = plain or _SIMPLE_ESCAPES.get(escaped, escaped) or chr(code)
        data = text.encode(encoding, "surrogateescape" if width == 1 and plain else "replace")
        units += [int.from_bytes(data[i : i + width], "little") for i in range(0, len(data), width)]
    return units
