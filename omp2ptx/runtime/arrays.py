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


# Gives the fields of a Memory, but the owner, in a plain tuple: that is much quicker to make.
Fields = tuple[int, int, int, int, DType, bool, str | None]
Reader = Callable[[Any], Fields]

# For the types seen so far whose arrays own their memory, and are read by their own methods.
READERS: dict[type, Reader] = {}


def memory_of(value: Any) -> Memory | None:
    """None if it is no array. Raises BufferError for one that cannot be lent."""
    if read := READERS.get(type(value)) or _find_reader(value):
        return Memory(*read(value), value)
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


def _find_reader(value: Any) -> Reader | None:
    """For CuPy and PyTorch, either protocol would take longer than a launch."""
    for library, name, make in _LIBRARIES:
        module = sys.modules.get(library)
        if module and isinstance(value, getattr(module, name, ())):
            return READERS.setdefault(type(value), make(module))
    return None


def _numpy(numpy: Any) -> Reader:
    word_at, offset = c_size_t.from_address, object.__basicsize__

    def read(array: Any) -> Fields:
        flags = array.flags
        why = None if flags.writeable else "the array is read-only"
        # The first member of NumPy's C structure. `array.ctypes.data` takes ten times as long.
        address = word_at(id(array) + offset).value
        return address, array.nbytes, HOST, 0, array.dtype, flags.c_contiguous, why

    return read


def _cupy(cupy: Any) -> Reader:
    current_stream = cupy.cuda.get_current_stream

    def read(array: Any) -> Fields:
        stream, contiguous = current_stream().ptr or _LEGACY_STREAM, array.flags.c_contiguous
        return array.data.ptr, array.nbytes, AFTER_STREAM, stream, array.dtype, contiguous, None

    return read


def _torch(torch: Any) -> Reader:
    quick = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    current_stream = quick or (lambda device: torch.cuda.current_stream(device).cuda_stream)
    strided = torch.strided

    def read(tensor: Any) -> Fields:
        on_device = tensor.is_cuda
        if not (on_device or tensor.is_cpu) or tensor.layout is not strided:
            raise BufferError(f"it is a {tensor.layout} tensor on '{tensor.device}'")
        dtype = _torch_dtype(tensor.dtype)
        if tensor.is_neg() or (dtype.kind == "c" and tensor.is_conj()):
            raise BufferError("it is a lazy view; see Tensor.resolve_conj and resolve_neg")
        return (
            tensor.data_ptr(),
            tensor.nbytes,
            AFTER_STREAM if on_device else HOST,
            current_stream(tensor.get_device()) if on_device else 0,
            dtype,
            tensor.is_contiguous(),
            "the tensor requires grad; see Tensor.detach" if tensor.requires_grad else None,
        )

    return read


_LIBRARIES = (("numpy", "ndarray", _numpy), ("cupy", "ndarray", _cupy), ("torch", "Tensor", _torch))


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
