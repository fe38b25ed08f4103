"""Writes, for one prototype, the Python function that checks arguments and packs their frame.

A call may cost only microseconds more than it does from C, so the usual argument is checked in
straight-line code. Any other goes to its converter, which takes it or says what is wrong.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from omp2ptx.driver.frames import CType, slot
from omp2ptx.runtime.arguments import converter, integer_range
from omp2ptx.runtime.arrays import READERS, UNKNOWN
from omp2ptx.runtime.dtypes import dtype_of

# Takes a list for whatever must outlive the call, and then the arguments.
Packer = Callable[..., bytes]

# Argument a{n} becomes the items a{n}_0, a{n}_1 and so on. An array's are its address, size, home
# and stream.
_CONVERTED = "{items} = convert{n}(a{n}, kept)"
_NUMBER = "{items} = (a{n},) if {is_usual} else convert{n}(a{n}, kept)"
_ARRAY = f"""\
try:
    {{items}} dtype, is_contiguous, read_only = READERS[type(a{{n}})](a{{n}})
    is_usual = dtype is dtype{{n}} and is_contiguous and {{is_usual}}
except (KeyError, BufferError):
    is_usual = False
if not is_usual:
    {_CONVERTED}"""
_BOUND = """\
if a{n}_1 < {length} * {size} and a{n}_2 != UNKNOWN:
    too_short(subject{n}, {length}, a{n}_1 // {size})"""

_OPERATORS = {
    **{name: f"({{}} {name} {{}})" for name in ("+", "-", "*", "&", "|", "^")},
    **{name: f"({{}} {name} {{}})" for name in ("<", "<=", ">", ">=", "==", "!=")},
    "/": "quotient({}, {})",
    "%": "({0} - {1} * quotient({0}, {1}))",
    "<<": "({0} << {1} if 0 <= {1} < 64 else 0)",
    ">>": "({0} >> {1} if 0 <= {1} < 64 else 0)",
    "?": "({1} if {0} else {2})",
}


def packer(parameters: Sequence[Mapping[str, Any]], subjects: Sequence[str]) -> Packer:
    """`subjects` name the parameters in messages."""
    layout = struct.Struct("=" + "".join(slot(each["type"]).format for each in parameters))
    names: dict[str, Any] = {"READERS": READERS, "UNKNOWN": UNKNOWN, "pack": layout.pack}
    names |= {"quotient": _quotient, "too_short": _too_short}
    checks, bounds, frame = [], [], ""
    for n, (parameter, subject) in enumerate(zip(parameters, subjects, strict=True)):
        described = parameter["type"]
        element = dtype_of(described["to"]) if described["kind"] == "pointer" else None
        names |= {f"convert{n}": converter(described, subject), f"dtype{n}": element}
        names[f"subject{n}"] = subject
        own = struct.Struct(f"={slot(described).format}")
        items = "".join(f"a{n}_{k}, " for k in range(len(own.unpack(bytes(own.size)))))
        template, is_usual = _check(described, f"a{n}")
        checks.append(template.format(n=n, items=items, is_usual=is_usual))
        if "length" in parameter and element is not None:
            length = _length(parameter["length"])
            bounds.append(_BOUND.format(n=n, length=length, size=element.itemsize))
        frame += items
    body = "\n".join([*checks, *bounds, f"return pack({frame})"]).replace("\n", "\n    ")
    arguments = "".join(f", a{n}" for n in range(len(parameters)))
    exec(f"def packed(kept{arguments}):\n    {body}", names)
    packed: Packer = names["packed"]
    return packed


def _check(described: CType, name: str) -> tuple[str, str]:
    """A template, and its test of the usual argument."""
    kind = described["kind"]
    if kind in ("bool", "int", "uint"):
        low, high = integer_range(described)
        return _NUMBER, f"type({name}) is int and {low} <= {name} <= {high}"
    if kind == "float":
        return _NUMBER, f"type({name}) is float"
    if kind == "pointer" and (element := dtype_of(described["to"])) is not None:
        writable = "" if described["const"] else " and not read_only"
        return _ARRAY, f"not {name}_0 % {element.alignment}{writable}"
    return _CONVERTED, ""


def _length(length: int | list[Any]) -> str:
    """Python for a length as `omp2ptx.frontend.prototypes` describes it."""
    if isinstance(length, int):
        return f"({length})"
    name, *operands = length
    if name == "parameter":
        return f"a{operands[0]:d}_0"
    parts = [_length(operand) for operand in operands]
    if name == "elements":
        return f"({' * '.join(parts)} if {' and '.join(f'{p} > 0' for p in parts)} else 0)"
    return _OPERATORS[name].format(*parts)


def _quotient(left: int, right: int) -> int:
    """Towards zero, as in C. What C leaves undefined asks for no elements."""
    return right and (abs(left) // abs(right)) * (-1 if (left < 0) != (right < 0) else 1)


def _too_short(subject: str, needed: int, length: int) -> NoReturn:
    raise ValueError(
        f"{subject} is too short: its declaration needs {needed} elements, and it has {length}"
    )
