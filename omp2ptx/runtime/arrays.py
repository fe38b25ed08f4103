"""Finds the memory of an array from any library, without copying it."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from ctypes import c_size_t
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from omp2ptx.runtime import dlpack
from omp2ptx.runtime.dtypes import BFLOAT16, DType

# As in omp2ptx_call.h.
UNKNOWN, HOST, DEVICE, AFTER_STREAM = range(4)
_LEGACY_STREAM = 1


class Memory(NamedTuple):
    address: int
    size: int  # in bytes
    home: int
    stream: int
    dtype: DType
    contiguous: bool
    read_only: str | None = None  # why it is
    owner: object = None  # must live as long as the memory is used


def address_of(array: np.ndarray[Any, Any]) -> int:
    """The first member of NumPy's C structure. `array.ctypes.data` takes ten times as long."""
    return c_size_t.from_address(id(array) + object.__basicsize__).value


def memory_of(value: Any) -> Memory | None:
    """None if it is no array. Raises BufferError for one that cannot be lent."""
    if isinstance(value, np.ndarray):
        return _numpy(value)
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        return _torch(torch, value)
    interface = getattr(value, "__cuda_array_interface__", None)
    if interface and (interface["version"] >= 3 or not hasattr(value, "__dlpack__")):
        return _cuda_array(interface)
    if hasattr(value, "__dlpack__"):  # an older interface would not name the producer's stream
        return _dlpack(value, bool(interface and interface["data"][1]))
    if isinstance(value, np.generic):
        return None
    try:
        return _numpy(np.asarray(memoryview(value)))
    except TypeError:
        return None


def _numpy(array: np.ndarray[Any, Any]) -> Memory:
    flags = array.flags
    why = None if flags.writeable else "the array is read-only"
    address = address_of(array)
    return Memory(address, array.nbytes, HOST, 0, array.dtype, flags.c_contiguous, why, array)


def _cuda_array(interface: dict[str, Any]) -> Memory:
    if interface.get("mask") is not None:
        raise BufferError("it has a mask")
    typestr = interface["typestr"]
    dtype = _dtype_named(typestr)
    if dtype.kind == "V" and any(field[0] for field in interface.get("descr", ())):
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    shape, (address, read_only) = interface["shape"], interface["data"]
    stream = interface.get("stream") if interface["version"] >= 3 else _LEGACY_STREAM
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
    tensor = dlpack.export(value, _LEGACY_STREAM if on_device else None)
    why = "the array is read-only" if read_only or not tensor.writable else None
    if type(value).__module__.partition(".")[0] in ("jax", "jaxlib"):
        why = "JAX arrays are immutable"  # which an older capsule has no way to say
    return Memory(
        tensor.address,
        math.prod(tensor.shape) * tensor.dtype.itemsize,
        AFTER_STREAM if on_device else HOST,
        _LEGACY_STREAM,
        tensor.dtype,
        _is_contiguous(tensor.shape, tensor.strides, tensor.dtype.itemsize),
        why,
        tensor.capsule,
    )


def _torch(torch: Any, tensor: Any) -> Memory:
    """By its own methods: its DLPack export alone takes longer than a launch."""
    on_device = tensor.is_cuda
    if not (on_device or tensor.is_cpu) or tensor.layout is not torch.strided:
        raise BufferError(f"it is a {tensor.layout} tensor on '{tensor.device}'")
    if tensor.is_neg() or tensor.is_conj():
        raise BufferError("it is a lazy view; see Tensor.resolve_conj and resolve_neg")
    return Memory(
        tensor.data_ptr(),
        tensor.nbytes,
        AFTER_STREAM if on_device else HOST,
        _torch_stream(torch)(tensor.get_device()) if on_device else 0,
        _torch_dtype(tensor.dtype),
        tensor.is_contiguous(),
        "the tensor requires grad; see Tensor.detach" if tensor.requires_grad else None,
    )


@cache
def _torch_stream(torch: Any) -> Callable[[int], int]:
    """Gives the handle of a device's current stream."""
    quick: Callable[[int], int] | None = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return quick or (lambda device: torch.cuda.current_stream(device).cuda_stream)


@cache
def _torch_dtype(dtype: object) -> DType:
    name = str(dtype).removeprefix("torch.")
    try:
        return BFLOAT16 if name == "bfloat16" else np.dtype(name)
    except TypeError:
        raise BufferError(f"C has no type for {dtype}") from None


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
