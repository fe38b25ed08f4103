"""Asks the NVIDIA driver what GPUs there are, without creating a context."""

from __future__ import annotations

import ctypes
import os
from dataclasses import dataclass
from pathlib import Path

from omp2ptx.cache import cached

_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # of CUdevice_attribute


class NoGpuError(Exception):
    """Its text says why there is none."""


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: int
    memory: int


@dataclass(frozen=True)
class Driver:
    cuda_version: str
    gpus: tuple[Gpu, ...]


def query_driver() -> Driver:
    """The driver and at least one GPU. Starting the driver can take a second."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise NoGpuError("the NVIDIA driver (libcuda.so.1) is not installed") from None
    version, count = ctypes.c_int(), ctypes.c_int()
    _call(cuda, "cuInit", 0)
    _call(cuda, "cuDriverGetVersion", ctypes.byref(version))
    _call(cuda, "cuDeviceGetCount", ctypes.byref(count))
    if count.value == 0:
        raise NoGpuError("the NVIDIA driver sees no GPU")
    gpus = tuple(_query_gpu(cuda, ordinal) for ordinal in range(count.value))
    return Driver(f"{version.value // 1000}.{version.value % 1000 // 10}", gpus)


def remembered_capabilities() -> list[int]:
    """The compute capabilities of the GPUs here. The driver is asked once for each boot."""
    nodes = sorted(name for name in os.listdir("/dev") if name.startswith(("nvidia", "dxg")))
    if not nodes:
        return []

    def ask(folder: Path) -> None:
        capabilities = sorted({gpu.capability for gpu in query_driver().gpus})
        (folder / "capabilities").write_text(" ".join(map(str, capabilities)))

    boot = Path("/proc/sys/kernel/random/boot_id")
    key = [
        os.uname().nodename,
        boot.read_text() if boot.exists() else "",
        os.environ.get("CUDA_VISIBLE_DEVICES", "all"),
        *nodes,
    ]
    try:
        folder = cached("gpus", key, ask)
    except NoGpuError:
        return []
    return [int(word) for word in (folder / "capabilities").read_text().split()]


def _query_gpu(cuda: ctypes.CDLL, ordinal: int) -> Gpu:
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
    _call(cuda, "cuDeviceGet", ctypes.byref(device), ordinal)
    _call(cuda, "cuDeviceGetName", name, len(name), device)
    _call(cuda, "cuDeviceGetAttribute", ctypes.byref(major), _CAPABILITY_MAJOR, device)
    _call(cuda, "cuDeviceGetAttribute", ctypes.byref(minor), _CAPABILITY_MINOR, device)
    _call(cuda, "cuDeviceTotalMem_v2", ctypes.byref(memory), device)
    return Gpu(name.value.decode(errors="replace"), major.value * 10 + minor.value, memory.value)


def _call(cuda: ctypes.CDLL, function: str, *arguments: object) -> None:
    if status := getattr(cuda, function)(*arguments):
        text = ctypes.c_char_p()
        cuda.cuGetErrorString(status, ctypes.byref(text))
        reason = text.value.decode(errors="replace") if text.value else f"error {status}"
        raise NoGpuError(f"the NVIDIA driver's {function} failed: {reason}")
