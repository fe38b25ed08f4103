"""Makes Python values of what C functions return."""

from __future__ import annotations

import ctypes
import struct
from collections import namedtuple
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from omp2ptx.driver.frames import CType, slot
from omp2ptx.runtime import dtypes


def result_reader(described: CType) -> Callable[[Any], object]:
    """What makes a Python value of the buffer that a thunk has stored its result in."""
    kind = described["kind"]
    if kind in ("struct", "union"):
        own, read = dtypes.dtype_of(described), _reader(described)
        return lambda stored: read(np.frombuffer(stored, own, 1)[0])
    unpack = struct.Struct(f"={'Q' if kind == 'pointer' else slot(described).format}").unpack_from
    if kind == "pointer":
        return lambda stored: ctypes.c_void_p(*unpack(stored)) or None
    if kind == "complex":
        return lambda stored: complex(*unpack(stored))
    return lambda stored: unpack(stored)[0]


def _reader(described: CType) -> Callable[[Any], object]:
    """Makes a Python value of a NumPy scalar. A record becomes a named tuple, since NumPy's own
    would answer `.size`, `.mean` or `.max` with something else than the member."""
    own = dtypes.dtype_of(described)
    if described["kind"] == "pointer":
        return lambda address: ctypes.c_void_p(int(address)) or None
    if own is None or own.names is None:
        return lambda scalar: scalar.item()
    names: tuple[str, ...] = own.names
    members = [member for member in dtypes.members(described) if member["name"] in names]
    readers = [np.array if member["shape"] else _reader(member["type"]) for member in members]
    kind = _record_class(names)
    return lambda record: kind(*(read(record[n]) for n, read in zip(names, readers, strict=True)))


@cache
def _record_class(names: tuple[str, ...]) -> Callable[..., object]:
    class Record(namedtuple("Record", names, rename=True)):  # type: ignore[misc]
        def __getitem__(self, key: Any) -> Any:
            return super().__getitem__(names.index(key) if key in names else key)

        def __reduce__(self) -> tuple[object, ...]:
            return make_record, (names, tuple(self))

    return Record


def make_record(names: tuple[str, ...], values: tuple[object, ...]) -> object:
    """Pickles name this function, so it keeps its name and its module."""
    return _record_class(names)(*values)
