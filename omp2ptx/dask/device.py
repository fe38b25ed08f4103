"""A worker's device. It needs no compiler: the kernels arrive as a built library."""

from __future__ import annotations

import hashlib
import mmap
import os
import re
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

import omp2ptx
from omp2ptx.runtime.native import Runtime

KERNEL_PREFIX = "omp2ptx_block_"
MEMORY_SETTING = "omp2ptx.device-memory"

Array = np.ndarray[Any, Any]

_opened: dict[str, omp2ptx.Library] = {}
_opening = threading.Lock()


@dataclass(frozen=True)
class Library:
    digest: str
    image: bytes = field(repr=False)

    @staticmethod
    def of(image: bytes) -> Library:
        return Library(hashlib.sha256(image).hexdigest()[:32], image)

    def __sizeof__(self) -> int:
        return len(self.image)

    def opened(self) -> omp2ptx.Library:
        with _opening:
            if self.digest not in _opened:
                with tempfile.NamedTemporaryFile(prefix=self.digest, suffix=".so") as file:
                    file.write(self.image)
                    file.flush()
                    _opened[self.digest] = omp2ptx.load(file.name)
            return _opened[self.digest]


class Facts(NamedTuple):
    identity: tuple[str, str]  # the same for workers that share the device
    free_bytes: int | None  # None if the device is the host
    host_bytes: int


def describe(library: Library, dask_worker: Any = None) -> Facts:
    device = Device(library, dask_worker)
    limit = dask_worker and dask_worker.memory_manager.memory_limit
    host = limit or os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    if device.name is None:
        return Facts((socket.gethostname(), f"process {os.getpid()}"), None, host)
    with device.memory(1):  # a device that cannot start fails here, with an exception
        runtime = Runtime.find()
    assert runtime
    free = runtime.free_memory(device.call("current"))
    return Facts((socket.gethostname(), device.name), free, host)


class Device:
    """This worker's, for the calling thread."""

    def __init__(self, library: Library, dask_worker: Any = None) -> None:
        self._library = library.opened()
        names = _names(self.call("count"))
        if names and (turn := _worker_number(dask_worker)) is not None:
            in_order = sorted(names, key=lambda name: (len(name), name))
            self.call("choose", names.index(in_order[turn % len(names)]))
        number = self.call("current")
        self.name = names[number] if 0 <= number < len(names) else None  # None: the host

    def call(self, name: str, *arguments: Any) -> Any:
        return getattr(self._library, KERNEL_PREFIX + name)(*arguments)

    @contextmanager
    def memory(self, size: int) -> Iterator[int]:
        if not (address := self.call("allocate", max(1, size))):
            raise MemoryError(f"the device has no room for {size} bytes; lower {MEMORY_SETTING}")
        try:
            yield address
        except BaseException:
            with suppress(omp2ptx.DeviceError):  # the first failure is the cause, and says more
                self.call("free", address)
            raise
        self.call("free", address)

    def copy(self, to_device: bool, address: int, shape: Sequence[int], array: Array) -> None:
        """Between a view on the host and part of a box on the device, with no copy between."""
        if (dimensions := _dimensions(array)) is None:
            array = np.ascontiguousarray(array)
        rows = [[*each, array.itemsize] for each in (array.shape, shape, dimensions or array.shape)]
        for axis in reversed(range(1, array.ndim + 1)):  # a whole axis joins the one before
            if len({row[axis] for row in rows}) == 1:
                rows = [[*r[: axis - 1], r[axis - 1] * r[axis], *r[axis + 1 :]] for r in rows]
        sizes = np.array(rows, "u8")
        if self.call("copy", to_device, address, array.ctypes.data, len(rows[0]), sizes):
            raise ValueError(f"a block of shape {array.shape} has too many axes to be copied")


def _dimensions(view: Array) -> list[int] | None:
    """The shape of a contiguous array of which it is a corner, if there is one."""
    strides = view.strides
    if strides[-1] != view.itemsize or min(strides) <= 0:
        return None
    found = [view.shape[0]]
    for outer, inner, extent in zip(strides, strides[1:], view.shape[1:], strict=False):
        if outer % inner or outer // inner < extent:
            return None
        found.append(outer // inner)
    return found


def _names(count: int) -> list[str]:
    """By which all processes of a machine know them, though each may list them in its own order."""
    listed = [name.strip() for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")]
    if omp2ptx.device_kind() == "cuda" and len(listed) >= count and listed[0]:
        return listed[:count]
    return [str(number) for number in range(count)]


def _worker_number(dask_worker: Any) -> int | None:
    """A LocalCluster names its workers 0, 1, ..., and `dask worker --name w` w-0, w-1, ...."""
    if "OMP_DEFAULT_DEVICE" in os.environ:
        return None
    if dask_worker is None and (distributed := sys.modules.get("distributed")):
        try:
            dask_worker = distributed.get_worker()
        except ValueError:
            return None
    found = re.search(r"(?:^|-)(\d+)$", str(getattr(dask_worker, "name", "")))
    return int(found[1]) if found else None
