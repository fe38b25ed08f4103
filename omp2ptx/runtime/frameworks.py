"""Reads arrays of NumPy, CuPy and PyTorch by their own methods: a protocol would take longer than
a launch."""

from __future__ import annotations

import sys
from collections.abc import Callable
from ctypes import c_size_t
from functools import cache
from typing import Any, Protocol

import numpy as np

from omp2ptx.runtime.dtypes import BFLOAT16, DType, name_of
from omp2ptx.runtime.memory import AFTER_STREAM, HOST, LEGACY_STREAM, Memory

# Gives the address, size, home and stream of an array that is plainly fit for a parameter. For any
# other it gives None, and the parameter's converter takes it or says what is wrong.
Shortcut = Callable[[Any], tuple[int, int, int, int] | None]


class Framework(Protocol):
    def memory(self, array: Any) -> Memory: ...

    def shortcut(self, dtype: DType, writes: bool) -> Shortcut: ...


class Shortcuts(dict[type, Shortcut]):
    """For one pointer parameter, by the type of its argument."""

    def __init__(self, dtype: DType, writes: bool) -> None:
        self._dtype, self._writes = dtype, writes

    def __missing__(self, kind: type) -> Shortcut:
        framework = framework_of(kind)
        self[kind] = framework.shortcut(self._dtype, self._writes) if framework else lambda _: None
        return self[kind]


@cache
def framework_of(kind: type) -> Framework | None:
    for library, name, make in _LIBRARIES:
        module = sys.modules.get(library)
        if module and issubclass(kind, getattr(module, name, ())):
            return make(module)
    return None


class _NumPy:
    # The address is the first member of NumPy's C structure. `ctypes.data` takes ten times as long.
    _word_at, _offset = c_size_t.from_address, object.__basicsize__

    def __init__(self, _: Any) -> None:
        pass

    def memory(self, array: Any) -> Memory:
        address, flags = self._word_at(id(array) + self._offset).value, array.flags
        why = None if flags.writeable else "the array is read-only"
        return Memory(address, array.nbytes, HOST, 0, array.dtype, flags.c_contiguous, why, array)

    def shortcut(self, dtype: DType, writes: bool) -> Shortcut:
        word_at, offset = self._word_at, self._offset

        def take(array: Any) -> tuple[int, int, int, int] | None:
            flags = array.flags
            if array.dtype is dtype and flags.c_contiguous and (not writes or flags.writeable):
                return word_at(id(array) + offset).value, array.nbytes, HOST, 0
            return None

        return take


class _CuPy:
    def __init__(self, cupy: Any) -> None:
        self._current_stream = cupy.cuda.get_current_stream

    def memory(self, array: Any) -> Memory:
        where = array.data.ptr, array.nbytes, AFTER_STREAM
        stream = self._current_stream().ptr or LEGACY_STREAM
        return Memory(*where, stream, array.dtype, array.flags.c_contiguous, None, array)

    def shortcut(self, dtype: DType, writes: bool) -> Shortcut:
        current_stream = self._current_stream

        def take(array: Any) -> tuple[int, int, int, int] | None:
            if array.dtype is dtype and getattr(array, "_c_contiguous", False):  # `flags` is slow
                stream = current_stream().ptr or LEGACY_STREAM
                return array.data.ptr, array.nbytes, AFTER_STREAM, stream
            return None

        return take


class _PyTorch:
    def __init__(self, torch: Any) -> None:
        quick = getattr(torch._C, "_cuda_getCurrentRawStream", None)
        self._torch = torch
        self._stream = quick or (lambda device: torch.cuda.current_stream(device).cuda_stream)

    def memory(self, array: Any) -> Memory:
        if not (array.is_cuda or array.is_cpu) or array.layout is not self._torch.strided:
            raise BufferError(f"it is a {array.layout} tensor on '{array.device}'")
        dtype = _torch_dtype(array.dtype)
        if array.is_neg() or array.is_conj():
            raise BufferError("it is a lazy view; see Tensor.resolve_conj and resolve_neg")
        home = AFTER_STREAM if array.is_cuda else HOST
        stream = self._stream(array.get_device()) if array.is_cuda else 0
        why = "the tensor requires grad; see Tensor.detach" if array.requires_grad else None
        contiguous = array.is_contiguous()
        return Memory(array.data_ptr(), array.nbytes, home, stream, dtype, contiguous, why, array)

    def shortcut(self, dtype: DType, writes: bool) -> Shortcut:
        wanted, stream = getattr(self._torch, name_of(dtype), None), self._stream
        strided, is_complex = self._torch.strided, dtype.kind == "c"

        def take(tensor: Any) -> tuple[int, int, int, int] | None:
            if (
                tensor.dtype is not wanted
                or tensor.layout is not strided
                or not tensor.is_contiguous()
                or tensor.is_neg()
                or (is_complex and tensor.is_conj())
                or (writes and tensor.requires_grad)
            ):
                return None
            if tensor.is_cuda:
                return tensor.data_ptr(), tensor.nbytes, AFTER_STREAM, stream(tensor.get_device())
            return (tensor.data_ptr(), tensor.nbytes, HOST, 0) if tensor.is_cpu else None

        return take


_LIBRARIES: tuple[tuple[str, str, Callable[[Any], Framework]], ...] = (
    ("numpy", "ndarray", _NumPy),
    ("cupy", "ndarray", _CuPy),
    ("torch", "Tensor", _PyTorch),
)


@cache
def _torch_dtype(dtype: object) -> DType:
    name = str(dtype).removeprefix("torch.")
    try:
        return BFLOAT16 if name == "bfloat16" else np.dtype(name)
    except TypeError:
        raise BufferError(f"C has no type for {dtype}") from None
