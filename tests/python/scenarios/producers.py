"""Arrays in device memory, lent by the two protocols as another library would lend them."""

import ctypes
import gc
import os
import sys
import threading
import weakref
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from pytest import raises

import omp2ptx

HOST = -1


class Memory:
    def __init__(self, lib, values, device=0):
        self.lib, self.device, self.host = lib, device, np.array(values, np.float32)
        self.pointer = lib.allocate(self.host.nbytes, device)
        lib.copy(self.pointer, self.host, self.host.nbytes, device, HOST)

    def get(self):
        self.lib.copy(self.host, self.pointer, self.host.nbytes, HOST, self.device)
        return self.host.tolist()


class Interface:
    """The CUDA array interface alone."""

    def __init__(self, memory, first=0, **changes):
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": (memory.host.size - first,),
            "typestr": "<f4",
            "data": (memory.pointer.value + 4 * first, False),
            **changes,
        }


class Pack:
    """DLPack alone. NumPy makes the capsule, for an array that lies at the device's address."""

    def __init__(self, memory, step=1, writable=True):
        buffer = (ctypes.c_float * memory.host.size).from_address(memory.pointer.value)
        self.make = lambda: np.frombuffer(buffer, np.float32)[::step]
        self.writable, self.streams, self.exports = writable, [], []

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream, max_version):
        array = self.make()
        array.flags.writeable = self.writable
        self.streams.append(stream)
        self.exports.append(weakref.ref(array))
        return array.__dlpack__(max_version=max_version)


class OldPack(Pack):
    def __dlpack__(self, stream):
        return self.make().__dlpack__()


class LikeCupy:
    """What is read of a CuPy array in place of a protocol, for where there is no GPU."""

    def __init__(self, memory, first=0):
        self.data = SimpleNamespace(ptr=memory.pointer.value + 4 * first)
        values = memory.host[first:]
        self.nbytes, self.dtype, self.flags = values.nbytes, values.dtype, values.flags
        cuda = SimpleNamespace(get_current_stream=lambda: SimpleNamespace(ptr=0))
        sys.modules["cupy"] = SimpleNamespace(ndarray=LikeCupy, cuda=cuda)


def no_copies(lib):
    for kind in (Interface, Pack, OldPack, LikeCupy):
        x, y = Memory(lib, [1, 2, 3]), Memory(lib, [10, 20, 30])
        os.write(2, b"begin\n")
        lib.axpy(3, 2, kind(x), kind(y))
        lib.double_insistently(3, kind(y))
        lib.axpy_later(3, kind(x), kind(y))
        lib.shift(2, kind(y), kind(x))
        with omp2ptx.target_data(tofrom=kind(y)):
            lib.axpy_by_threads(1, kind(x), kind(y))
        os.write(2, b"end\n")
        assert (x.get(), y.get()) == ([50, 75, 3], [75, 100, 125])
        assert not lib.is_present(y.pointer)


def overlapping_and_mixed(lib):
    y = Memory(lib, [1, 2, 3, 4])
    lib.axpy(4, 1, Interface(y), Interface(y))
    lib.axpy(1, 1, Interface(y, shape=(3,)), Interface(y, first=2))
    lib.axpy(4, 1, np.ones(4, np.float32), Interface(y))
    lib.axpy(0, 1, Interface(y, shape=(0,), data=(0, False)), Interface(y))
    assert y.get() == [3, 5, 9, 9]

    x, outputs = Memory(lib, [1] * 8), [Memory(lib, [0] * 4) for _ in range(3)]

    def work(number):
        for _ in range(20):
            lib.axpy(4, 1, Interface(x, first=2 * number, shape=(4,)), Interface(outputs[number]))

    threads = [threading.Thread(target=work, args=[number]) for number in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [output.get() for output in outputs] == [[20] * 4] * 3


def refusals(lib):
    x, y = Memory(lib, [1] * 4), Memory(lib, [2] * 4)
    for error, message, wrong in [
        (TypeError, "float32, not one of int32", Interface(y, typestr="<i4")),
        (ValueError, "C-contiguous", Interface(y, shape=(2, 2), strides=(4, 8))),
        (ValueError, "C-contiguous", Pack(y, step=2)),
        (ValueError, "read-only", Interface(y, data=(y.pointer.value, True))),
        (ValueError, "read-only", Pack(y, writable=False)),
        (ValueError, "mask", Interface(y, mask=Interface(x))),
        (ValueError, "needs 4 elements, and it has 3", Interface(y, first=1)),
    ]:
        with raises(error, match=f"'y' .*{message}"):
            lib.axpy(4, 1, Interface(x), wrong)
    with raises(ValueError, match="in device memory, and host code read or wrote it"):
        lib.read_on_host(Interface(x))
    lent = Pack(x, writable=False)
    lib.axpy(4, 1, lent, Interface(y, shape=(1, 2, 2), strides=(0, 8, 4)))
    assert y.get() == [3] * 4
    gc.collect()
    assert (lent.streams, lent.exports[0]()) == ([1], None)


def streams(lib):
    """The producer's last write is still queued, behind slow ones, when the call begins."""
    y = Memory(lib, [0] * 4)
    big = lib.allocate(32 << 20, 0).value
    maps = Path("/proc/self/maps").read_text().splitlines()
    paths = {line.split()[-1] for line in maps if "simulator" in line or "libcuda.so" in line}
    driver = next(d for d in map(ctypes.CDLL, paths) if hasattr(d, "cuStreamCreate"))
    own = c_void_p()
    assert driver.cuStreamCreate(byref(own), 1) == 0
    for byte, handle, make in [
        (0x41, own, lambda x: Interface(x, stream=own.value)),
        (0x42, None, lambda x: Interface(x, stream=1)),
        (0x43, None, lambda x: Interface(x, version=2)),
        (0x44, None, Pack),
    ]:
        x = Memory(lib, [0] * 4)
        for address, size in [(big, 32 << 20)] * 4 + [(x.pointer.value, 16)]:
            assert driver.cuMemsetD8Async(c_uint64(address), byte, c_size_t(size), handle) == 0
        lib.shift(3, make(x), Interface(y))
        assert y.get()[0] == np.frombuffer(bytes([byte] * 4), np.float32)[0]


def several_devices(lib):
    y = Memory(lib, [0], device=1)
    assert lib.device_used(Interface(y)) == 1
    assert y.get() == [1]
    with raises(ValueError, match=r"'y' .* is on device 1, but .* on device 0"):
        lib.store_on(0, Interface(y))
    with raises(ValueError, match=r"'y' .* not in the memory of any sim device"):
        lib.device_used(Interface(y, data=(y.host.ctypes.data, False)))


def on_the_host(lib):
    with raises(ValueError, match=r"'y' .* is in GPU memory, but regions run on the host"):
        lib.device_used(Interface(Memory(lib, [0], device=HOST)))
