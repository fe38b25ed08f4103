"""Reads the tensor in a DLPack capsule.

The capsule is not consumed: it keeps the memory alive, and its own destructor lets go of it.
"""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from typing import Any, NamedTuple

import numpy as np

from omp2ptx.runtime.dtypes import BFLOAT16, DType

HOST_DEVICES = (1, 3)  # kDLCPU, kDLCUDAHost
CUDA_DEVICES = (2, 13)  # kDLCUDA, kDLCUDAManaged

_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}  # by DLDataTypeCode
_BFLOAT = 4
_READ_ONLY, _IS_COPIED = 1, 2


class _Tensor(ctypes.Structure):
    _fields_ = (
        *(("data", c_uint64), ("device_type", c_int32), ("device_id", c_int32), ("ndim", c_int32)),
        *(("code", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)),
        *(("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)), ("byte_offset", c_uint64)),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        *(("major", c_uint32), ("minor", c_uint32), ("manager", c_uint64), ("deleter", c_uint64)),
        *(("flags", c_uint64), ("tensor", _Tensor)),
    )


_name_of = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Tensor(NamedTuple):
    address: int
    shape: list[int]
    strides: list[int] | None  # in bytes
    dtype: DType
    writable: bool
    capsule: object


def export(value: Any, stream: int | None) -> Tensor:
    """`stream` is one that the producer is to make wait for its work."""
    try:
        capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # it knows only the protocol from before 1.0
        capsule = value.__dlpack__(stream=stream)
    name = _name_of(capsule)
    address, flags = _pointer_in(capsule, name), 0
    if name == b"dltensor_versioned" and _Versioned.from_address(address).major == 1:
        versioned = _Versioned.from_address(address)
        tensor, flags = versioned.tensor, versioned.flags
    elif name == b"dltensor":
        tensor = _Tensor.from_address(address)
    else:
        raise BufferError("its DLPack capsule is of an unknown version")
    dtype = _dtype(tensor)
    steps = tensor.strides[: tensor.ndim] if tensor.strides else None
    return Tensor(
        tensor.data + tensor.byte_offset,
        tensor.shape[: tensor.ndim] if tensor.ndim else [],
        steps and [step * dtype.itemsize for step in steps],
        dtype,
        not flags & (_READ_ONLY | _IS_COPIED),
        capsule,
    )


def _dtype(tensor: _Tensor) -> DType:
    if tensor.lanes == 1 and (tensor.code, tensor.bits) == (_BFLOAT, 16):
        return BFLOAT16
    if tensor.lanes != 1 or tensor.code not in _KINDS or tensor.bits % 8:
        raise BufferError(f"C has no type for DLPack's {tensor.code} of {tensor.bits} bits")
    return np.dtype(f"{_KINDS[tensor.code]}{tensor.bits // 8}")
