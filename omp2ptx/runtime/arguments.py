"""Checks Python values against C types, and turns them into the items of a frame."""

from __future__ import annotations

import ctypes
import numbers
import operator
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from omp2ptx.driver.frames import CType
from omp2ptx.runtime import dtypes
from omp2ptx.runtime.arrays import memory_of
from omp2ptx.runtime.dtypes import DType
from omp2ptx.runtime.members import MemberArray
from omp2ptx.runtime.memory import HOST, UNKNOWN

# Takes a value, and a list for whatever must outlive the call. Raises TypeError or ValueError.
Converter = Callable[[Any, list[object]], tuple[Any, ...]]

_CTYPES_POINTERS = (
    *(ctypes.c_void_p, ctypes.c_char_p, ctypes._Pointer, ctypes._CFuncPtr),  # type: ignore[attr-defined]
    type(ctypes.byref(ctypes.c_int())),
)
_CTYPES_RECORDS = (ctypes.Structure, ctypes.Union)


def converter(described: CType, subject: str) -> Converter:
    """`subject` names the parameter in messages."""
    return _CONVERTERS[described["kind"]](described, subject)


def integer_range(described: CType) -> tuple[int, int]:
    bits = 1 if described["kind"] == "bool" else 8 * described["size"]
    low = -(1 << (bits - 1)) if described["kind"] == "int" else 0
    return low, low + (1 << bits) - 1


def _mismatch(subject: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{subject} must be {wanted}, not {type(value).__name__}")


def _integer(described: CType, subject: str) -> Converter:
    low, high = integer_range(described)

    def convert(value: Any, kept: list[object]) -> tuple[int]:
        if type(value) is not int:
            try:
                value = int(value) if isinstance(value, np.bool_) else operator.index(value)
            except TypeError:
                raise _mismatch(subject, "an integer", value) from None
        if not low <= value <= high:
            raise ValueError(f"{subject} must be from {low} to {high}, not {value}")
        return (value,)

    return convert


def _real(described: CType, subject: str) -> Converter:
    def convert(value: Any, kept: list[object]) -> tuple[float]:
        if not isinstance(value, (float, int, numbers.Real)):
            raise _mismatch(subject, "a real number", value)
        try:
            return (float(value),)
        except OverflowError:
            raise ValueError(f"{subject} is too large for a floating-point number") from None

    return convert


def _complex(described: CType, subject: str) -> Converter:
    part = _real(described, subject)

    def convert(value: Any, kept: list[object]) -> tuple[float, ...]:
        if not isinstance(value, numbers.Complex):
            raise _mismatch(subject, "a number", value)
        return part(value.real, kept) + part(value.imag, kept)

    return convert


# ---- Structures ----


def _record(described: CType, subject: str) -> Converter:
    own = dtypes.dtype_of(described)
    assert own is not None
    members = {member["name"]: member for member in dtypes.members(described)}
    names = [name for name in members if name in (own.names or ())]
    setters = {
        name: _member(members[name], f"{subject.rstrip(',')}, member '{name}',") for name in names
    }
    wanted = f"a tuple, a dict or a NumPy record with the members {', '.join(names)}"

    def convert(value: Any, kept: list[object]) -> tuple[bytes]:
        if isinstance(value, _CTYPES_RECORDS) and ctypes.sizeof(value) == own.itemsize:
            return (bytes(value),)
        if isinstance(value, (np.void, np.ndarray)):
            if value.nbytes != own.itemsize or not dtypes.holds(value.dtype, described):
                raise TypeError(f"{subject} must be one record of {own}, not {value!r}")
            return (value.tobytes(),)
        if isinstance(value, (tuple, list)):
            if len(value) != len(names):
                raise ValueError(f"{subject} has {len(names)} members, not {len(value)}")
            value = dict(zip(names, value, strict=True))
        if not isinstance(value, Mapping):
            raise _mismatch(subject, wanted, value)
        record = np.zeros(1, own)
        for name, item in value.items():
            if name not in setters:
                raise ValueError(f"{subject} has no member {name!r}; it has {', '.join(names)}")
            record[name][0] = setters[name](item, kept)
        return (record.tobytes(),)

    return convert


def _member(member: CType, subject: str) -> Callable[[Any, list[object]], object]:
    """Gives what NumPy is to store in the member, having checked each element."""
    described, kind = member["type"], member["type"]["kind"]
    own = dtypes.dtype_of(described)
    convert = converter({"kind": "uint", "size": 2} if kind == "bfloat" else described, subject)
    element_size = dtypes.element_size(described) if kind == "pointer" else 0

    def element(value: Any, kept: list[object]) -> object:
        items = convert(value, kept)
        if kind == "pointer" and items[2] > HOST:
            raise TypeError(f"{subject} cannot be a device array; pass that as an argument")
        if kind == "pointer" and items[2] == HOST:
            kept.append(MemberArray(subject, element_size, items))
        if kind in ("struct", "union", "bfloat"):
            stored = struct.pack("=H", *items) if kind == "bfloat" else items[0]
            return np.frombuffer(stored, own)[0]
        return complex(*items) if kind == "complex" else items[0]

    def nested(value: Any, kept: list[object], shape: Sequence[int] = member["shape"]) -> object:
        if not shape:
            return element(value, kept)
        if isinstance(value, (str, bytes)) and len(shape) == 1 and dtypes.is_character(described):
            text = value.encode() if isinstance(value, str) else value
            value = np.frombuffer(text.ljust(shape[0], b"\0"), own)
        if not hasattr(value, "__len__") or len(value) != shape[0]:
            raise ValueError(f"{subject} must have the shape {tuple(member['shape'])}")
        return [nested(each, kept, shape[1:]) for each in value]

    return nested


# ---- Pointers ----


def _pointer(described: CType, subject: str) -> Converter:
    target, writes = described["to"], not described["const"]
    own = dtypes.dtype_of(target)
    takes_text = not writes and (target["kind"] == "void" or dtypes.is_character(target))
    is_record = target["kind"] in ("struct", "union")
    literal = _record(target, subject) if is_record and not writes else None
    is_typed = own is not None and target["kind"] != "pointer"
    wanted = f"an array of {dtypes.name_of(own)}" if own is not None and is_typed else "an array"
    verdicts: dict[DType, bool] = {}

    def convert(value: Any, kept: list[object]) -> tuple[int, ...]:
        if value is None:
            return 0, 0, UNKNOWN, 0
        if isinstance(value, _CTYPES_POINTERS):
            return ctypes.cast(value, ctypes.c_void_p).value or 0, 0, UNKNOWN, 0
        if takes_text and isinstance(value, (str, bytes)):
            value = ctypes.create_string_buffer(value.encode() if isinstance(value, str) else value)
        elif literal and isinstance(value, (tuple, dict, np.void)):
            value = np.frombuffer(literal(value, kept)[0], own).copy()
        if isinstance(value, (ctypes.Array, *_CTYPES_RECORDS)):
            kept.append(value)
            return ctypes.addressof(value), ctypes.sizeof(value), HOST, 0
        try:
            memory = memory_of(value)
        except BufferError as error:
            raise ValueError(f"{subject} cannot be passed without a copy: {error}") from None
        if memory is None:
            raise _mismatch(subject, wanted, value)
        address, size, home, stream, dtype, contiguous, read_only, owner = memory
        if (fits := verdicts.get(dtype)) is None:
            fits = verdicts[dtype] = dtypes.holds(dtype, target)
        if not fits:
            raise TypeError(f"{subject} must be {wanted}, not one of {dtypes.name_of(dtype)}")
        if not contiguous:
            raise ValueError(f"{subject} must be C-contiguous; see numpy.ascontiguousarray")
        if size and address % dtype.alignment:
            raise ValueError(f"{subject} must be aligned for its dtype")
        if writes and read_only:
            raise ValueError(f"{subject} does not point to const, and {read_only}")
        kept.append(owner)
        return address, size, home, stream

    return convert


_CONVERTERS: dict[str, Callable[[CType, str], Converter]] = {
    **dict.fromkeys(("bool", "int", "uint"), _integer),
    **dict.fromkeys(("struct", "union"), _record),
    "float": _real,
    "complex": _complex,
    "pointer": _pointer,
}
