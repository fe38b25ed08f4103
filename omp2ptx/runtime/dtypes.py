"""C's types as NumPy sees them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from omp2ptx.driver.frames import CType

DType = np.dtype[Any]

BFLOAT16: DType = np.dtype("V2")  # NumPy has none; that of ml_dtypes is of this kind and size

_KINDS = {"bool": "b", "int": "i", "uint": "u", "float": "f", "complex": "c"}
_RECORDS = ("struct", "union")


def dtype_of(described: CType) -> DType | None:
    """None if NumPy cannot tell."""
    kind = described["kind"]
    if kind in _RECORDS:
        return _record(described)
    if kind in ("pointer", "bfloat"):
        return np.dtype(np.uintp) if kind == "pointer" else BFLOAT16
    try:
        return np.dtype(f"{_KINDS[kind]}{described['size']}") if kind in _KINDS else None
    except TypeError:
        return None  # __int128, say


def element_size(pointer: CType) -> int:
    """The unit in which messages count an array's length; a byte if NumPy cannot tell."""
    element = dtype_of(pointer["to"])
    return 1 if element is None else element.itemsize


def members(described: CType) -> Iterator[CType]:
    """A record's named members, with those of its anonymous ones."""
    for member in described["members"]:
        if member["name"]:
            yield member
        else:
            inner = members(member["type"]) if member["type"]["kind"] in _RECORDS else ()
            yield from ({**each, "offset": member["offset"] + each["offset"]} for each in inner)


def holds(dtype: DType, element: CType) -> bool:
    """Whether an array of `dtype` may be taken for one of `element`."""
    own, kind = dtype_of(element), element["kind"]
    if dtype.hasobject:
        return False
    if own is None or kind == "pointer" or dtype == own:
        return True
    if kind in _RECORDS:
        return _holds_record(dtype, own)
    if kind == "bfloat":
        return dtype.itemsize == 2 and dtype.kind in "Viu" and dtype.isnative and not dtype.names
    return is_character(element) and dtype.kind in "iuS" and dtype.itemsize == 1


def is_character(element: CType) -> bool:
    """Plain `char`, whose sign varies from machine to machine."""
    return set(element["spelling"].split()) - {"const", "volatile"} == {"char"}


def name_of(dtype: DType) -> str:
    return "bfloat16" if dtype == BFLOAT16 else str(dtype)


def _record(described: CType) -> DType:
    typed = [(m, dtype) for m in members(described) if (dtype := dtype_of(m["type"])) is not None]
    return np.dtype(
        {
            "names": [member["name"] for member, _ in typed],
            "formats": [np.dtype((dtype, tuple(member["shape"]))) for member, dtype in typed],
            "offsets": [member["offset"] for member, _ in typed],
            "itemsize": described["size"],
        }
    )


def _holds_record(dtype: DType, own: DType) -> bool:
    """Records of the same layout under any names; bytes; or the one type that all members have."""
    wanted = set(_leaves(own, 0))
    if dtype.names:
        given = {place for place in _leaves(dtype, 0) if place[1].kind != "V"}
        unplaced = {offset for offset, _ in wanted} - {offset for offset, _ in given}
        taken = {offset + byte for offset, leaf in wanted for byte in range(leaf.itemsize)}
        return dtype.itemsize == own.itemsize and not (
            any(leaf.kind != "V" for offset, leaf in wanted if offset in unplaced)
            or any(offset in taken for offset, _ in given - wanted)
        )
    is_raw = dtype == np.uint8 or (dtype.kind == "V" and dtype.itemsize == own.itemsize)
    return is_raw or {leaf for _, leaf in wanted} == {leaf for _, leaf in _leaves(dtype, 0)}


def _leaves(dtype: DType, offset: int) -> Iterator[tuple[int, DType]]:
    """The scalars in a dtype, with signs and the like left out of it."""
    if dtype.fields is not None:
        for field in dtype.fields.values():
            yield from _leaves(field[0], offset + field[1])
    elif dtype.subdtype or dtype.kind in "cS":
        halves = np.dtype(f"{dtype.byteorder}f{dtype.itemsize // 2}") if dtype.kind == "c" else None
        part = dtype.base if dtype.subdtype else halves or np.dtype("u1")
        for start in range(0, dtype.itemsize, part.itemsize or 1):
            yield from _leaves(part, offset + start)
    else:
        yield offset, np.dtype(dtype.str.replace("i", "u").replace("b", "u"))
