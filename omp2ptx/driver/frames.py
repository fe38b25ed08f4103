"""How arguments lie in the frame that Python packs and a thunk unpacks, one slot after another.

Each scalar is widened, so that C does the narrowing and the calling convention. A result is
stored as an argument of its type would be, except that a pointer is its address alone.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

CType = Mapping[str, Any]  # a type as omp2ptx.frontend.prototypes describes it

_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
_REALS = {2: "_Float16", 4: "float", 8: "double", 16: "long double"}
_SCALARS: dict[tuple[str, int | None], str] = {
    ("bool", 1): "_Bool",
    **{("int", size): f"signed {name}" for size, name in _INTEGERS.items()},
    **{("uint", size): f"unsigned {name}" for size, name in _INTEGERS.items()},
    **{("float", size): name for size, name in _REALS.items()},
    **{("complex", 2 * size): f"{name} _Complex" for size, name in _REALS.items() if size > 2},
    ("pointer", None): "void *",
}


class Slot(NamedTuple):
    format: str  # for the struct module
    c_type: str | None  # None for the argument's own


_SLOTS = {
    "bool": Slot("?7x", "_Bool"),
    "int": Slot("q", "long"),
    "uint": Slot("Q", "unsigned long"),
    "float": Slot("d", "double"),
    "complex": Slot("dd", "double _Complex"),
    "pointer": Slot("QQqQ", "void *"),  # a struct omp2ptx_passed_array
}


class UnsupportedTypeError(Exception):
    """Values of this C type cannot cross between Python and C."""


def slot(described: CType) -> Slot:
    return _SLOTS.get(described["kind"]) or Slot(f"{described['size']}s", None)


def spelling(described: CType) -> str:
    """C for a type that is passed as this one is, and that needs no other declaration."""
    kind = described["kind"]
    if scalar := _SCALARS.get((kind, described.get("size"))):
        return scalar
    if not described.get("plain") or not all(all(m["shape"]) for m in described["members"]):
        raise UnsupportedTypeError(described["spelling"])
    members = (
        f"{spelling(member['type'])} m{number}{''.join(f'[{n}]' for n in member['shape'])}; "
        for number, member in enumerate(described["members"])
    )
    return f"{kind} {{ {''.join(members)}}}"


def obstacle(prototype: Mapping[str, Any]) -> str | None:
    """Why Python cannot call the function, if it cannot."""
    if prototype["variadic"]:
        return "it is variadic"
    for described in [prototype["result"], *(each["type"] for each in prototype["parameters"])]:
        try:
            if described["kind"] != "void":
                spelling(described)
        except UnsupportedTypeError:
            return f"'{described['spelling']}' cannot be passed by value; pass a pointer"
    return None
