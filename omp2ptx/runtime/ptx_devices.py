"""The two devices behind `omp2ptx.runtime.ptx`. Each holds one loaded module."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from contextlib import suppress
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import Any, Protocol

from omp2ptx.diagnostics import CompileError
from omp2ptx.sim.library import install

_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8  # a CUfunction_attribute
_LOG_BYTES = 8192


class DeviceError(RuntimeError):
    """The device refused a module or a launch, or a kernel failed. Its text is ready to print."""


class Device(Protocol):
    def load(self, ptx: bytes) -> None: ...
    def allocate(self, size: int, name: str) -> int: ...
    def free(self, address: int) -> None: ...
    def upload(self, address: int, host: int, size: int) -> None: ...
    def download(self, host: int, address: int, size: int) -> None: ...
    def encode_tensor_map(self, *arguments: object) -> None:
        """Calls cuTensorMapEncodeTiled with arguments for ctypes."""

    def run(self, kernel: str, shape: Sequence[int], shared_bytes: int, parameters: int) -> None:
        """`shape` is the grid and then the block; `parameters` is the address of a `void *[]`."""

    def close(self) -> None: ...


@cache
def _simulator_driver() -> ctypes.CDLL:
    try:
        driver, *translator = install()
    except CompileError as error:
        raise DeviceError(error.message) from None
    library = ctypes.CDLL(str(driver))
    library.omp2ptxSimSetTranslator(*map(os.fsencode, translator))
    library.omp2ptxSimReport.restype = c_char_p
    return library


class Simulator:
    """A simulated device of its own, so that its options and faults touch nothing else."""

    def __init__(self, options: str) -> None:
        self._driver = _simulator_driver()
        self._context, self._module = c_void_p(), c_void_p()
        self._call("omp2ptxSimCreateDevice", byref(self._context), options.encode())

    def _call(self, name: str, *arguments: object) -> None:
        self._driver.cuCtxSetCurrent(self._context)
        if status := getattr(self._driver, name)(*arguments):
            text = c_char_p()
            self._driver.cuGetErrorString(status, byref(text))
            raise DeviceError(os.fsdecode(self._driver.omp2ptxSimReport() or text.value or b""))

    def load(self, ptx: bytes) -> None:
        self._call("cuModuleLoadDataEx", byref(self._module), ptx, 0, None, None)

    def allocate(self, size: int, name: str) -> int:
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(max(size, 1)))
        self._driver.omp2ptxSimDescribeMemory(address, c_size_t(size), None, name.encode(), 0, None)
        return address.value

    def free(self, address: int) -> None:
        self._driver.cuMemFree_v2(c_uint64(address))  # after a fault, `close` frees it

    def upload(self, address: int, host: int, size: int) -> None:
        self._call("cuMemcpyHtoDAsync_v2", c_uint64(address), c_void_p(host), c_size_t(size), None)

    def download(self, host: int, address: int, size: int) -> None:
        self._call("cuMemcpyDtoHAsync_v2", c_void_p(host), c_uint64(address), c_size_t(size), None)

    def encode_tensor_map(self, *arguments: object) -> None:
        self._call("cuTensorMapEncodeTiled", *arguments)

    def run(self, kernel: str, shape: Sequence[int], shared_bytes: int, parameters: int) -> None:
        function = c_void_p()
        self._call("cuModuleGetFunction", byref(function), self._module, kernel.encode())
        self._call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes)
        arguments = (*shape, shared_bytes, None, c_void_p(parameters), None)
        self._call("cuLaunchKernel", function, *arguments)
        self._call("cuStreamSynchronize", None)

    def close(self) -> None:
        if self._module:
            self._driver.cuModuleUnload(self._module)
        self._driver.omp2ptxSimDestroyDevice(self._context)


class Gpu:
    """The first GPU, in the primary context, which PyTorch and CuPy share."""

    def __init__(self) -> None:
        try:
            from cuda.bindings import driver

            self._driver = driver
            self._check(*driver.cuInit(0))
        except (ImportError, RuntimeError) as error:
            raise DeviceError(f"there is no usable GPU: {error}") from None
        self._context = self._check(*driver.cuDevicePrimaryCtxRetain(0))
        self._module = None

    def _check(self, status: Any, result: Any = None) -> Any:
        if status:
            raise DeviceError(f"{status.name}: {self._driver.cuGetErrorString(status)[1].decode()}")
        return result

    def _call(self, name: str, *arguments: object) -> Any:
        self._check(*self._driver.cuCtxPushCurrent(self._context))
        try:
            return self._check(*getattr(self._driver, name)(*arguments))
        finally:
            self._driver.cuCtxPopCurrent()

    def load(self, ptx: bytes) -> None:
        log, option = bytearray(_LOG_BYTES), self._driver.CUjit_option
        options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        try:
            self._module = self._call(
                "cuModuleLoadDataEx", ptx + b"\0", 2, options, [log, len(log)]
            )
        except DeviceError as error:
            details = log.partition(b"\0")[0].decode(errors="replace")
            raise DeviceError(f"{error}\n{details}".strip()) from None

    def allocate(self, size: int, name: str) -> int:
        return int(self._call("cuMemAlloc", max(size, 1)))

    def free(self, address: int) -> None:
        self._release("cuMemFree", address)

    def _release(self, name: str, resource: object) -> None:
        """A context that has faulted refuses everything, and that fault has been raised."""
        with suppress(DeviceError):
            self._call(name, resource)

    def upload(self, address: int, host: int, size: int) -> None:
        self._call("cuMemcpyHtoD", address, host, size)

    def download(self, host: int, address: int, size: int) -> None:
        self._call("cuMemcpyDtoH", host, address, size)

    def encode_tensor_map(self, *arguments: object) -> None:
        self._check(*self._driver.cuCtxPushCurrent(self._context))
        try:
            status = ctypes.CDLL("libcuda.so.1").cuTensorMapEncodeTiled(*arguments)
        finally:
            self._driver.cuCtxPopCurrent()
        self._check(self._driver.CUresult(status))

    def run(self, kernel: str, shape: Sequence[int], shared_bytes: int, parameters: int) -> None:
        function = self._call("cuModuleGetFunction", self._module, kernel.encode())
        attribute = self._driver.CUfunction_attribute(_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        self._call("cuFuncSetAttribute", function, attribute, shared_bytes)
        self._call("cuLaunchKernel", function, *shape, shared_bytes, 0, parameters, 0)
        self._call("cuStreamSynchronize", 0)

    def close(self) -> None:
        """The context stays: making it again would take a quarter of a second."""
        if self._module is not None:
            self._release("cuModuleUnload", self._module)
