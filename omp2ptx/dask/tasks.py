"""What the graph's tasks do, on a worker."""

from __future__ import annotations

import math
import mmap
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from omp2ptx.dask.device import Array, Device, Library

_TOUCHED_AT_ONCE = 16 << 20

Shape = tuple[int, ...]


class Part(NamedTuple):
    """Where one of a task's arrays goes in a larger one."""

    corner: Shape
    shape: Shape

    def checked(self, value: Any, dtype: Any) -> Array:
        """Nothing makes the chunks of a Dask array be what it says."""
        if isinstance(value, np.ma.MaskedArray):
            raise TypeError("a chunk is a masked array, whose mask C would not see")
        array = np.asarray(value)
        if array.shape != self.shape or array.dtype != dtype:
            raise ValueError(
                f"a chunk has shape {array.shape} and dtype {array.dtype}, where its Dask array "
                f"promises {self.shape} and {dtype}"
            )
        return array


class Job(NamedTuple):
    """What all the tasks of a call have in common."""

    scalars: tuple[Any, ...]
    capacities: tuple[int, ...]  # by slot; alike for all blocks, so that the runtime reuses memory
    footprint: int  # of one block
    memory: int  # for all the blocks that are on the device at once


@dataclass(frozen=True)
class Buffer:
    """A box in a slot on the device. Without parts, the slot keeps what it holds."""

    slot: int
    shape: Shape
    dtype: Any
    origin: Shape  # to which the kernels' pointer points
    parts: tuple[Part, ...]

    def offset(self, place: Shape) -> int:
        strides = (math.prod(self.shape[axis + 1 :]) for axis in range(len(place)))
        return sum(map(math.prod, zip(place, strides, strict=True))) * int(self.dtype.itemsize)


class Launch(NamedTuple):
    kernel: str
    numbers: tuple[int, ...]
    buffers: tuple[Buffer, ...]


@dataclass(frozen=True)
class Block:
    """Runs kernels one after another, copying in what each lacks, and returns the results."""

    job: Job
    launches: tuple[Launch, ...]
    results: tuple[Buffer, ...]

    def __call__(self, library: Library, *arrays: Any) -> tuple[Array, ...]:
        device, job, inputs = Device(library), self.job, iter(arrays)
        results = tuple(np.empty(buffer.shape, buffer.dtype) for buffer in self.results)
        with ExitStack() as held:
            with _faulting_in(results):
                held.enter_context(_gate.admitting(job))
                slots = [held.enter_context(device.memory(size)) for size in job.capacities]
                for launch in self.launches:
                    self._launch(device, launch, slots, inputs)
            for buffer, result in zip(self.results, results, strict=True):
                if result.size:
                    device.copy(False, slots[buffer.slot], buffer.shape, result)
        return results

    def _launch(
        self, device: Device, launch: Launch, slots: list[int], inputs: Iterator[Any]
    ) -> None:
        pointers = np.zeros(len(slots), "i8")
        for buffer in launch.buffers:
            address = slots[buffer.slot]
            pointers[buffer.slot] = address + buffer.offset(buffer.origin)
            for part in buffer.parts:
                piece = part.checked(next(inputs), buffer.dtype)
                device.copy(True, address + buffer.offset(part.corner), buffer.shape, piece)
        numbers = np.array(launch.numbers, "i8")
        device.call(launch.kernel, pointers.view("u8"), numbers, *self.job.scalars)


@dataclass(frozen=True)
class Pick:
    """One of a block's results. Dask would merge `getitem` with the slices that follow it."""

    position: int

    def __call__(self, results: tuple[Array, ...]) -> Array:
        return results[self.position]


@dataclass(frozen=True)
class Cut:
    """Part of a chunk, as a view."""

    whole: Shape
    dtype: Any
    part: Part

    def __call__(self, chunk: Any) -> Array:
        return Part((), self.whole).checked(chunk, self.dtype)[_slices(self.part)]


@dataclass(frozen=True)
class Overlay:
    """Makes one array of several, each laid over those before."""

    shape: Shape
    dtype: Any
    parts: tuple[Part, ...]

    def __call__(self, *arrays: Any) -> Array:
        result = np.empty(self.shape, self.dtype)
        for part, array in zip(self.parts, arrays, strict=True):
            result[_slices(part)] = part.checked(array, self.dtype)
        return result


def _slices(part: Part) -> tuple[slice, ...]:
    return tuple(slice(at, at + length) for at, length in zip(*part, strict=True))


@contextmanager
def _faulting_in(arrays: tuple[Array, ...]) -> Iterator[None]:
    """New memory faults in page by page, which had better happen while the device is busy."""
    stop = threading.Event()
    large = [array.reshape(-1).view("u1") for array in arrays if array.nbytes > _TOUCHED_AT_ONCE]

    def touch() -> None:
        for data in large:
            for start in range(0, data.size, _TOUCHED_AT_ONCE):
                if stop.is_set():
                    return
                data[start : start + _TOUCHED_AT_ONCE : mmap.PAGESIZE] = 0

    thread = threading.Thread(target=touch)
    if large:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        if large:
            thread.join()


class _Gate:
    """Holds a worker's threads back until their blocks fit the device together."""

    def __init__(self) -> None:
        self._changed, self._taken = threading.Condition(), 0

    @contextmanager
    def admitting(self, job: Job) -> Iterator[None]:
        size = job.footprint
        with self._changed:
            self._changed.wait_for(lambda: self._taken == 0 or self._taken + size <= job.memory)
            self._taken += size
        try:
            yield
        finally:
            with self._changed:
                self._taken -= size
                self._changed.notify_all()


_gate = _Gate()
