"""OpenMP's data directives, for arrays that Python holds."""

from __future__ import annotations

import ctypes
import operator
import os
import sys
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_long, c_size_t, c_ulong
from types import FrameType, TracebackType
from typing import Any, NamedTuple

from omp2ptx.diagnostics import DeviceError
from omp2ptx.runtime import library
from omp2ptx.runtime.arrays import memory_of
from omp2ptx.runtime.memory import HOST, Memory
from omp2ptx.runtime.native import Runtime

# As in omp2ptx_abi.h.
_TO, _FROM, _PRESENT = 1, 2, 16
_ENTER_DATA, _EXIT_DATA, _UPDATE = 1, 2, 3

_ANY_REGION = "void omp2ptx_start(void) {\n#pragma omp target\n;\n}\n"


class _MovedArray(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("address", c_size_t), ("size", c_size_t), ("flags", c_ulong))


class _Move(ctypes.Structure):
    _fields_ = (
        *(("kind", c_long), ("has_clause", c_long), ("device", c_long)),
        *(("file", c_char_p), ("function", c_char_p), ("line", c_long)),
        *(("count", c_size_t), ("arrays", POINTER(_MovedArray))),
    )


class _Item(NamedTuple):
    name: str
    array: object
    memory: Memory
    flags: int


class TargetData:
    """What `target_data` gives: a context in which its arrays are present on a device."""

    def __init__(self, items: list[_Item], device: int | None, caller: FrameType) -> None:
        self._items, self._device, self._site = items, device, _site(caller)
        self._entered_on: list[int] = []

    def __enter__(self) -> TargetData:
        self._entered_on.append(_move(_ENTER_DATA, self._items, _TO, self._device, self._site))
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            _move(_EXIT_DATA, self._items, _FROM, self._entered_on.pop(), self._site)
        except DeviceError:
            if not isinstance(error, DeviceError):  # else that is the cause, and says more
                raise


def target_data(
    to: Any = (), from_: Any = (), tofrom: Any = (), alloc: Any = (), *, device: int | None = None
) -> TargetData:
    """Keeps arrays on the device for the length of a `with` block, as `omp target data` does.

    Each map type takes an array, or a list or tuple of them. Those of `to` and `tofrom` are copied
    in at the start, and those of `from_` and `tofrom` out at the end. Calls in between copy none.
    """
    caller = sys._getframe(1)
    clauses = {"to": (to, _TO), "from_": (from_, _FROM), "tofrom": (tofrom, _TO | _FROM)}
    items = _items("target_data", {**clauses, "alloc": (alloc, 0)}, caller)
    return TargetData(list(items), device, caller)


def target_update(to: Any = (), from_: Any = (), *, device: int | None = None) -> None:
    """Copies arrays that are present on the device to it, or from it. A slice will do."""
    caller = sys._getframe(1)
    clauses = {"to": (to, _TO | _PRESENT), "from_": (from_, _FROM | _PRESENT)}
    items = list(_items("target_update", clauses, caller))
    _move(_UPDATE, items, _TO | _FROM | _PRESENT, device, _site(caller))


def device_count() -> int:
    """How many GPUs, or simulated devices, regions can run on."""
    return _runtime().ask("omp2ptx_count_devices")


def _runtime() -> Runtime:
    if not (Runtime.loaded and Runtime.loaded.default_device):
        library.compile(_ANY_REGION)  # every library that offloads brings the runtime
    assert Runtime.loaded
    return Runtime.loaded


def _items(
    function: str, clauses: dict[str, tuple[Any, int]], caller: FrameType
) -> Iterator[_Item]:
    """The arrays that are on the host, under the caller's names for them."""
    names = {id(value): name for name, value in reversed(list(caller.f_locals.items()))}
    for clause, (given, flags) in clauses.items():
        several = isinstance(given, (list, tuple))
        for index, array in enumerate(given if several else [given]):
            place = f"{clause}[{index}]" if several else clause
            memory = _checked(array, bool(flags & _FROM), f"{function}(): '{place}'")
            if memory.home == HOST and memory.size:
                yield _Item(names.get(id(array), place), array, memory, flags)


def _checked(array: object, is_written: bool, subject: str) -> Memory:
    try:
        memory = memory_of(array)
    except BufferError as error:
        raise ValueError(f"{subject} cannot be mapped: {error}") from None
    if memory is None or memory.dtype.hasobject:
        raise TypeError(f"{subject} must be an array of numbers, not {type(array).__name__}")
    if not memory.contiguous:
        raise ValueError(f"{subject} must be C-contiguous; see numpy.ascontiguousarray")
    if is_written and memory.read_only:
        raise ValueError(f"{subject} is copied back, and {memory.read_only}")
    return memory


def _site(caller: FrameType) -> tuple[bytes, bytes, int]:
    code = caller.f_code
    return os.fsencode(code.co_filename), os.fsencode(code.co_name), caller.f_lineno


def _move(
    kind: int, items: list[_Item], flags: int, device: int | None, site: tuple[bytes, bytes, int]
) -> int:
    """Returns the device that it used."""
    runtime = _runtime()
    assert runtime.default_device
    arrays = (_MovedArray * len(items))(
        *(_MovedArray(each.name.encode(), *each.memory[:2], each.flags & flags) for each in items)
    )
    number = runtime.default_device() if device is None else operator.index(device)
    move = _Move(kind, device is not None, number, *site, len(items), arrays)
    return runtime.ask("omp2ptx_move_arrays", ctypes.byref(move))
