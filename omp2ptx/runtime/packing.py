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
from omp2ptx.runtime.dtypes import dtype_of
from omp2ptx.runtime.frameworks import Shortcuts
from omp2ptx.runtime.memory import UNKNOWN

# Takes the arguments, and a list for whatever must outlive the call.
Packer = Callable[[Sequence[Any], list[object]], bytes]

# Argument a{n} becomes the items a{n}_0, a{n}_1 and so on. An array's are its address, size, home
# and stream.
_CONVERTED = "{items} = convert{n}(a{n}, kept)"
_NUMBER = f"""\
a{{n}}_0 = a{{n}}
if {{is_unusual}}:
    {_CONVERTED}"""
_ARRAY = f"""\
{{items}} = shortcuts{{n}}[type(a{{n}})](a{{n}}) or convert{{n}}(a{{n}}, kept)
if {{is_unusual}}:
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
    names: dict[str, Any] = {"UNKNOWN": UNKNOWN, "pack": layout.pack}
    names |= {"quotient": _quotient, "too_short": too_short}
    arguments = "".join(f"a{n}, " for n in range(len(parameters)))
    checks, bounds, frame = [f"({arguments}) = arguments"], [], ""
    lengths: dict[str, str] = {}  # a variable for each expression, as arrays often share one
    for n, (parameter, subject) in enumerate(zip(parameters, subjects, strict=True)):
        described = parameter["type"]
        element = dtype_of(described["to"]) if described["kind"] == "pointer" else None
        names |= {f"convert{n}": converter(described, subject), f"subject{n}": subject}
        if element is not None:
            names[f"shortcuts{n}"] = Shortcuts(element, writes=not described["const"])
        own = struct.Struct(f"={slot(described).format}")
        items = "".join(f"a{n}_{k}, " for k in range(len(own.unpack(bytes(own.size)))))
        template, is_unusual = _check(described, f"a{n}")
        checks.append(template.format(n=n, items=items, is_unusual=is_unusual))
        if "length" in parameter and element is not None:
            length = lengths.setdefault(_length(parameter["length"]), f"length{n}")
            bounds.append(_BOUND.format(n=n, length=length, size=element.itemsize))
        frame += items
    checks += [f"{name} = {expression}" for expression, name in lengths.items()]
    body = "\n".join([*checks, *bounds, f"return pack({frame})"]).replace("\n", "\n    ")
    exec(f"def packed(arguments, kept):\n    {body}", names)
    packed: Packer = names["packed"]
    return packed


def declared_length(length: int | list[Any], integers: Mapping[int, int]) -> int:
    """How many elements a parameter's declaration asks for, given integers by position."""
    names = {f"a{position}_0": value for position, value in integers.items()}
    return int(eval(_length(length), {"quotient": _quotient, **names}))


def _check(described: CType, name: str) -> tuple[str, str]:
    """A template, and its test for an argument that the converter must see."""
    kind = described["kind"]
    if kind in ("bool", "int", "uint"):
        low, high = integer_range(described)
        return _NUMBER, f"type({name}) is not int or not {low} <= {name} <= {high}"
    if kind == "float":
        return _NUMBER, f"type({name}) is not float"
    if kind == "pointer" and (element := dtype_of(described["to"])) is not None:
        return _ARRAY, f"{name}_0 % {element.alignment}"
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


def too_short(subject: str, needed: int, length: int) -> NoReturn:
    raise ValueError(
        f"{subject} is too short: its declaration needs {needed} elements, and it has {length}"
    )
