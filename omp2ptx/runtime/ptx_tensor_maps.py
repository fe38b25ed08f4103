"""Tensor maps, as arguments for the kernels of `omp2ptx.runtime.ptx`."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from omp2ptx.runtime.ptx_devices import Device

_MAP_BYTES = 128
_SWIZZLES = (0, 32, 64, 128)
_TYPES_BY_SIZE = {1: 0, 2: 1, 4: 2, 8: 4}  # the unsigned ones of CUtensorMapDataType
_TFLOAT32 = 11


@dataclass(frozen=True, eq=False)
class TensorMap:
    """Describes `array` to `cp.async.bulk.tensor`. Axes are in NumPy's order, the reverse of PTX's.

    `swizzle` is in bytes. `shape` leaves out the ends of the array's axes. With `tf32`, a load
    rounds floats to that type.
    """

    array: np.ndarray[Any, Any]
    box: Sequence[int]
    swizzle: int = 0
    shape: Sequence[int] | None = None
    tf32: bool = False

    def encode(self, device: Device, address: int) -> bytes:
        """The CUtensorMap, given where the array's copy is."""
        array, rank = self.array, self.array.ndim
        shape = self.shape or array.shape
        if not array.flags.c_contiguous or array.itemsize not in _TYPES_BY_SIZE:
            raise ValueError("a tensor map needs an array in C order, of 1, 2, 4 or 8 bytes each")
        if len(self.box) != rank or len(shape) != rank:
            raise ValueError(f"the box and shape of this tensor map need {rank} axes")
        if self.swizzle not in _SWIZZLES:
            raise ValueError(f"a swizzle is of 0, 32, 64 or 128 bytes, not {self.swizzle}")
        room = ctypes.create_string_buffer(2 * _MAP_BYTES)
        start = -ctypes.addressof(room) % _MAP_BYTES
        device.encode_tensor_map(
            ctypes.byref(room, start),
            _TFLOAT32 if self.tf32 else _TYPES_BY_SIZE[array.itemsize],
            rank,
            ctypes.c_void_p(address),
            (ctypes.c_uint64 * rank)(*shape[::-1]),
            (ctypes.c_uint64 * rank)(*array.strides[-2::-1]),
            (ctypes.c_uint32 * rank)(*self.box[::-1]),
            (ctypes.c_uint32 * rank)(*[1] * rank),
            0,  # no interleaving
            _SWIZZLES.index(self.swizzle),
            0,  # no promotion in L2
            0,  # zeros beyond the edges
        )
        return room.raw[start : start + _MAP_BYTES]
