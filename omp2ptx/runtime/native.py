"""The C runtime's entry points for Python, as `omp2ptx_call.h` declares them."""

from __future__ import annotations

import ctypes
import linecache
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from ctypes import POINTER, c_char_p, c_long, c_size_t, c_void_p
from typing import Any

from omp2ptx.diagnostics import DeviceError

_SONAME = "libomp2ptx.so.1"
_DEVICE_FAILED, _SOME_ARRAY = -1, -2
_THUNK = ctypes.CFUNCTYPE(None, c_void_p, c_char_p, c_void_p)
_PLACE = re.compile(r"^(?:omp2ptx: )?(.+?):(\d+): error: ", re.MULTILINE)


class Signature(ctypes.Structure):
    _fields_ = (
        *(("thunk", c_void_p), ("function", c_void_p)),
        *(("array_count", c_size_t), ("arrays", POINTER(c_size_t))),
    )


class _Outcome(ctypes.Structure):
    _fields_ = (("culprit", c_long), ("message", c_char_p))


class Runtime:
    """The process's one runtime. It is never unloaded."""

    loaded: Runtime | None = None

    def __init__(self) -> None:
        self.library = ctypes.CDLL(_SONAME, os.RTLD_NOLOAD)
        self.default_device: Callable[[], int] | None = None  # from a library's stubs
        self.call: Any = getattr(self.library, "omp2ptx_call", None)  # the first release lacks it
        if self.call:
            self.call.restype = c_void_p

    @classmethod
    def find(cls) -> Runtime | None:
        if not cls.loaded:
            with suppress(OSError):
                cls.loaded = Runtime()
        return cls.loaded

    def free_memory(self, device: int) -> int:
        """In bytes, after the pool is emptied. The device must have been used."""
        self.library.omp2ptx_free_memory.restype = c_size_t
        return int(self.library.omp2ptx_free_memory(device))

    def ask(self, thunk: str, frame: object = None) -> int:
        """Runs one of the runtime's own thunks."""
        if not self.call:
            raise DeviceError("a library built by an older omp2ptx has loaded its runtime first")
        signature = Signature(ctypes.cast(self.library[thunk], c_void_p))
        result = c_long()
        if failure := self.call(ctypes.byref(signature), frame, ctypes.byref(result)):
            raise exception(failure, thunk, [])
        return result.value


def invoker(signature: Signature) -> Callable[[Any, bytes, Any], int | None]:
    """What makes calls: it takes the signature's address, a frame and room for the result, and
    gives the address of a failure or None. With no runtime, nothing can fail."""
    if (runtime := Runtime.find()) and runtime.call:
        call: Callable[[Any, bytes, Any], int | None] = runtime.call
        return call
    thunk, function = _THUNK(signature.thunk), signature.function
    return lambda _, frame, result: thunk(function, frame, result)


def exception(failure: int, function: str, subjects: Sequence[str]) -> Exception:
    """`subjects` name the pointer parameters."""
    outcome = _Outcome.from_address(failure)
    message = os.fsdecode(outcome.message)
    if outcome.culprit == _SOME_ARRAY:
        return ValueError(f"{function}(): an array {message}")
    if outcome.culprit != _DEVICE_FAILED:
        return ValueError(f"{subjects[outcome.culprit]} {message}")
    places = _PLACE.findall(message)
    if not places:
        return DeviceError(message.removeprefix("omp2ptx: "))
    (file, line), (first, _, rest) = places[0], message.partition("\n")
    linecache.checkcache(file)
    text = linecache.getline(file, int(line)).strip()
    lines = [first.removeprefix("omp2ptx: "), text and f"{line:>5} | {text}", rest]
    error = DeviceError("\n".join(filter(None, lines)))
    error.file, error.line = places[-1][0], int(places[-1][1])  # the simulator's is the most exact
    return error


def device_kind() -> str | None:
    """Where this process's regions run: "cuda", "sim" or "host"; None if none has been loaded."""
    if not (runtime := Runtime.find()):
        return None
    if runtime.call:
        runtime.ask("omp2ptx_count_devices")  # this search for devices can raise
    runtime.library.omp2ptx_device_kind.restype = c_char_p
    return bytes(runtime.library.omp2ptx_device_kind()).decode()
