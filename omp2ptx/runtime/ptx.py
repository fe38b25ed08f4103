"""Loads PTX text and launches its kernels on NumPy arrays, on the simulator or on a GPU.

with ptx.load(text, "sim", "check") as module:
    module.launch("vecadd", (n + 255) // 256, 256, n, a, b, c)
"""

from __future__ import annotations

import ctypes
import operator
import os
import re
import struct
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Literal, Self

import numpy as np

from omp2ptx.runtime.ptx_devices import Device, DeviceError, Gpu, Simulator
from omp2ptx.runtime.ptx_tensor_maps import TensorMap
from omp2ptx.sim.declarations import kernel_signatures
from omp2ptx.sim.syntax import PtxError, Variable
from omp2ptx.sim.tokens import Tokens

__all__ = ["DeviceError", "Module", "TensorMap", "load"]

Array = np.ndarray[Any, Any]
Argument = Array | TensorMap | np.generic | int | float | bytes
Extent = int | Sequence[int]

_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}


def load(text: str | bytes, device: Literal["sim", "cuda"], options: str | None = None) -> Module:
    """`options` are for the simulator, which is of the architecture that the PTX names.

    They are written as in OMP2PTX_SIM, which is their default.
    """
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    if device == "cuda":
        return Module(Gpu(), data)
    if device != "sim":
        raise ValueError(f"the device must be 'sim' or 'cuda', not {device!r}")
    target = re.search(rb"^\s*\.target\s+sm_(\d{2,3})", data, re.MULTILINE)
    capability = max(int(target[1]) if target else 0, 75)
    words = os.environ.get("OMP2PTX_SIM", "") if options is None else options
    return Module(Simulator(f"arch=sm_{capability},{words}"), data)


class Module:
    """Loaded PTX. Its global variables keep their values from one launch to the next."""

    def __init__(self, device: Device, ptx: bytes) -> None:
        self._device = device
        self._finalizer = weakref.finalize(self, device.close)
        device.load(ptx)
        try:
            self._signatures = kernel_signatures(Tokens(ptx.decode("latin-1")))
        except PtxError as error:
            raise DeviceError(str(error)) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Unloads the module. This is when the simulator prints its `stats`."""
        self._finalizer()

    @property
    def kernels(self) -> list[str]:
        return list(self._signatures)

    def launch(
        self, kernel: str, grid: Extent, block: Extent, *arguments: Argument, shared_bytes: int = 0
    ) -> None:
        """Runs a kernel to its end.

        An array is copied to the device, and back unless it is read-only. A Python number is
        converted to its parameter's type. A NumPy scalar or `bytes` is passed as it is. A
        TensorMap's array is copied as any other, and its map is passed.
        """
        if not self._finalizer.alive:
            raise ValueError("the module is closed")
        if kernel not in self._signatures:
            raise ValueError(f"there is no kernel '{kernel}'; there are: {', '.join(self.kernels)}")
        parameters = self._signatures[kernel]
        if len(arguments) != len(parameters):
            raise TypeError(f"'{kernel}' takes {len(parameters)} arguments, not {len(arguments)}")
        if not 0 <= shared_bytes < 1 << 31:
            raise ValueError(f"{shared_bytes} is not a possible size of shared memory")
        shape = [*_extent(grid), *_extent(block)]
        with ExitStack() as stack:
            copies: list[tuple[Array, int]] = []
            buffers = []
            for parameter, argument in zip(parameters, arguments, strict=True):
                if isinstance(argument, np.ndarray):
                    argument = np.uint64(self._place(argument, parameter.name, copies, stack))
                elif isinstance(argument, TensorMap):
                    address = self._place(argument.array, parameter.name, copies, stack)
                    argument = argument.encode(self._device, address)
                buffers.append(ctypes.create_string_buffer(_encode(argument, parameter)))
            pointers = (ctypes.c_void_p * len(buffers))(*map(ctypes.addressof, buffers))
            self._device.run(kernel, shape, shared_bytes, ctypes.addressof(pointers))
            for array, address in copies:
                if array.flags.writeable and array.nbytes:
                    self._device.download(array.ctypes.data, address, array.nbytes)

    def _place(
        self, array: Array, name: str, copies: list[tuple[Array, int]], stack: ExitStack
    ) -> int:
        """The address of the array's copy on the device."""
        if not (array.flags.c_contiguous or array.flags.f_contiguous) or array.dtype.hasobject:
            raise ValueError(f"the array for '{name}' must be contiguous, and hold plain data")
        for other, address in copies:
            if other is array:
                return address
            if np.may_share_memory(other, array) and (
                other.flags.writeable or array.flags.writeable
            ):
                raise ValueError(f"the array for '{name}' overlaps another argument")
        address = self._device.allocate(array.nbytes, name)
        stack.callback(self._device.free, address)
        copies.append((array, address))
        if array.nbytes:
            self._device.upload(address, array.ctypes.data, array.nbytes)
        return address


def _extent(extent: Extent) -> list[int]:
    sizes = [operator.index(size) for size in np.atleast_1d(extent)]
    if not 1 <= len(sizes) <= 3 or not all(0 < size < 1 << 31 for size in sizes):
        raise ValueError(f"a grid or a block has one to three positive sizes, not {extent!r}")
    return [*sizes, 1, 1][:3]


def _encode(argument: np.generic | int | float | bytes, parameter: Variable) -> bytes:
    size, kind = parameter.size, parameter.type[0]
    data = None
    if isinstance(argument, np.generic):
        data = argument.tobytes()
    elif isinstance(argument, bytes):
        data = argument
    elif isinstance(argument, int) and kind != "f":
        if -1 << 8 * size - 1 <= argument < 1 << 8 * size:
            data = argument.to_bytes(size, "little", signed=argument < 0)
    elif isinstance(argument, int | float) and kind in "fb" and size in _FLOAT_FORMATS:
        data = struct.pack(_FLOAT_FORMATS[size], argument)
    if data is None or len(data) != size:
        described = f"'{parameter.name}', a .{parameter.type} of {size} bytes"
        raise TypeError(f"{argument!r} does not fit {described}")
    return data
