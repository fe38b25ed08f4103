"""Checks Python values against C parameter types, and converts them for ctypes."""

from __future__ import annotations

import ctypes
import numbers
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

CType = Mapping[str, Any]  # a type as omp2ptx.frontend.prototypes describes it
Converter = Callable[[Any], object]


class Passing(NamedTuple):
    """How a parameter crosses to C. `convert` raises TypeError or ValueError."""

    ctype: type[Any]
    convert: Converter


class UnsupportedTypeError(Exception):
    """Values of this C type cannot cross between Python and C."""


# x86-64 and AArch64 pass a complex number as they do a structure of its two parts.
class _ComplexFloat(ctypes.Structure):
    _fields_ = (("real", ctypes.c_float), ("imag", ctypes.c_float))


class _ComplexDouble(ctypes.Structure):
    _fields_ = (("real", ctypes.c_double), ("imag", ctypes.c_double))


_SCALARS: dict[tuple[str, int], type[Any]] = {
    ("bool", 1): ctypes.c_bool,
    ("int", 1): ctypes.c_int8,
    ("int", 2): ctypes.c_int16,
    ("int", 4): ctypes.c_int32,
    ("int", 8): ctypes.c_int64,
    ("uint", 1): ctypes.c_uint8,
    ("uint", 2): ctypes.c_uint16,
    ("uint", 4): ctypes.c_uint32,
    ("uint", 8): ctypes.c_uint64,
    ("float", 4): ctypes.c_float,
    ("float", 8): ctypes.c_double,
    ("float", 16): ctypes.c_longdouble,
    ("complex", 8): _ComplexFloat,
    ("complex", 16): _ComplexDouble,
}
_DTYPE_KINDS = {"bool": "b", "int": "i", "uint": "u", "float": "f", "complex": "c"}
_CTYPES_POINTERS = (
    ctypes.c_void_p,
    ctypes.Array,
    ctypes._Pointer,
    type(ctypes.byref(ctypes.c_int())),
)


def passing(described: CType, subject: str) -> Passing:
    """`subject` names the parameter in messages."""
    if described["kind"] == "pointer":
        return Passing(ctypes.c_void_p, _pointer(described, subject))
    ctype = _scalar_ctype(described)
    if described["kind"] == "float":
        return Passing(ctype, _real(subject))
    if described["kind"] == "complex":
        return Passing(ctype, _complex(ctype, subject))
    return Passing(ctype, _integer(described, subject))


def returning(described: CType) -> tuple[type[Any] | None, Converter | None]:
    """The result's type for ctypes, and what makes a Python value of it, if anything must."""
    if described["kind"] == "void":
        return None, None
    if described["kind"] == "pointer":
        return ctypes.c_void_p, lambda address: address and ctypes.c_void_p(address)
    if described["kind"] == "complex":
        return _scalar_ctype(described), lambda parts: complex(parts.real, parts.imag)
    return _scalar_ctype(described), None


def _scalar_ctype(described: CType) -> type[Any]:
    ctype = _SCALARS.get((described["kind"], described.get("size", 0)))
    if ctype is None:
        raise UnsupportedTypeError(described["spelling"])
    return ctype


def _mismatch(subject: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{subject} must be {wanted}, not {type(value).__name__}")


def _integer(described: CType, subject: str) -> Converter:
    bits = 1 if described["kind"] == "bool" else 8 * described["size"]
    low = -(1 << (bits - 1)) if described["kind"] == "int" else 0
    high = low + (1 << bits) - 1

    def convert(value: Any) -> int:
        try:
            number = int(value) if isinstance(value, np.bool_) else operator.index(value)
        except TypeError:
            raise _mismatch(subject, "an integer", value) from None
        if not low <= number <= high:
            raise ValueError(f"{subject} must be from {low} to {high}, not {number}")
        return number

    return convert


def _real(subject: str) -> Converter:
    def convert(value: Any) -> float:
        if not isinstance(value, (float, numbers.Real)):
            raise _mismatch(subject, "a real number", value)
        try:
            return float(value)
        except OverflowError:
            raise ValueError(f"{subject} is too large for a floating-point number") from None

    return convert


def _complex(ctype: type[Any], subject: str) -> Converter:
    part = _real(subject)

    def convert(value: Any) -> object:
        if not isinstance(value, numbers.Complex):
            raise _mismatch(subject, "a number", value)
        return ctype(part(value.real), part(value.imag))

    return convert


def _pointer(described: CType, subject: str) -> Converter:
    target, writable = described["to"], not described["const"]
    dtypes = _dtypes(target)
    takes_text = not writable and (target["kind"] == "void" or _is_character(target))
    wanted = f"a NumPy array of {dtypes[0]}" if dtypes else "a NumPy array or a ctypes pointer"

    def convert(value: Any) -> object:
        if isinstance(value, np.ndarray):
            if value.dtype.hasobject or (dtypes and value.dtype not in dtypes):
                raise TypeError(f"{subject} must be {wanted}, not one of {value.dtype}")
            return _address(value, writable, subject)
        if value is None or isinstance(value, _CTYPES_POINTERS):
            return value
        if takes_text and isinstance(value, (str, bytes)):
            return value.encode() if isinstance(value, str) else value
        raise _mismatch(subject, wanted, value)

    return convert


def _dtypes(element: CType) -> tuple[np.dtype[Any], ...]:
    """The dtypes that an array of `element` may have; none if NumPy cannot tell."""
    if element["kind"] not in _DTYPE_KINDS:
        return ()
    try:
        own = np.dtype(f"{_DTYPE_KINDS[element['kind']]}{element['size']}")
    except TypeError:
        return ()  # __int128, say
    return (own, np.dtype("i1"), np.dtype("u1")) if _is_character(element) else (own,)


def _is_character(element: CType) -> bool:
    """Plain `char`, whose sign varies from machine to machine."""
    return set(element["spelling"].split()) - {"const", "volatile"} == {"char"}


def _address(array: np.ndarray[Any, Any], writable: bool, subject: str) -> int:
    flags = array.flags
    if not flags.c_contiguous:
        raise ValueError(f"{subject} must be C-contiguous; see numpy.ascontiguousarray")
    if not flags.aligned:
        raise ValueError(f"{subject} must be aligned for its dtype")
    if writable and not flags.writeable:
        raise ValueError(f"{subject} does not point to const, and the array is read-only")
    return array.ctypes.data
