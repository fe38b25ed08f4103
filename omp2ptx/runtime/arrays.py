"""Finds the memory of an array from any library, without copying it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from omp2ptx.runtime import dlpack
from omp2ptx.runtime.dtypes import DType
from omp2ptx.runtime.frameworks import framework_of
from omp2ptx.runtime.memory import AFTER_STREAM, DEVICE, HOST, LEGACY_STREAM, Memory


def memory_of(value: Any) -> Memory | None:
    """None if it is no array. Raises BufferError for one that cannot be lent."""
    kind: type = type(value)
    if framework := framework_of(kind):
        return framework.memory(value)
    interface = getattr(value, "__cuda_array_interface__", None)
    if interface and (interface["version"] >= 3 or not hasattr(value, "__dlpack__")):
        return _cuda_array(interface)
    if hasattr(value, "__dlpack__"):  # an older interface would not name the producer's stream
        return _dlpack(value, bool(interface and interface["data"][1]))
    if isinstance(value, np.generic):
        return None
    try:
        return memory_of(np.asarray(memoryview(value)))
    except TypeError:
        return None


def _cuda_array(interface: dict[str, Any]) -> Memory:
    if interface.get("mask") is not None:
        raise BufferError("it has a mask")
    typestr = interface["typestr"]
    dtype = _dtype_named(typestr)
    if dtype.kind == "V" and any(field[0] for field in interface.get("descr", ())):
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    shape, (address, read_only) = interface["shape"], interface["data"]
    stream = interface.get("stream") if interface["version"] >= 3 else LEGACY_STREAM
    return Memory(
        address or 0,
        math.prod(shape) * dtype.itemsize,
        DEVICE if stream is None else AFTER_STREAM,
        stream or 0,
        dtype,
        _is_contiguous(shape, interface.get("strides"), dtype.itemsize),
        "the array is read-only" if read_only else None,
    )


def _dlpack(value: Any, read_only: bool) -> Memory:
    kind = value.__dlpack_device__()[0]
    on_device = kind in dlpack.CUDA_DEVICES
    if not on_device and kind not in dlpack.HOST_DEVICES:
        raise BufferError(f"it is on DLPack's device type {int(kind)}, neither the host nor CUDA")
    tensor = dlpack.export(value, LEGACY_STREAM if on_device else None)
    why = "the array is read-only" if read_only or not tensor.writable else None
    if type(value).__module__.partition(".")[0] in ("jax", "jaxlib"):
        why = "JAX arrays are immutable"  # which an older capsule has no way to say
    return Memory(
        tensor.address,
        math.prod(tensor.shape) * tensor.dtype.itemsize,
        AFTER_STREAM if on_device else HOST,
        LEGACY_STREAM,
        tensor.dtype,
        _is_contiguous(tensor.shape, tensor.strides, tensor.dtype.itemsize),
        why,
        tensor.capsule,
    )


@cache
def _dtype_named(typestr: str) -> DType:
    return np.dtype(typestr)


def _is_contiguous(shape: Sequence[int], strides: Sequence[int] | None, item_size: int) -> bool:
    if not strides or 0 in shape:
        return True
    for length, stride in zip(reversed(shape), reversed(strides), strict=True):
        if length > 1 and stride != item_size:
            return False
        item_size *= length
    return True
