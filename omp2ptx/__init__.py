"""A compiler from C with OpenMP offloading to PTX, and a way to call its output from Python."""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False  # importing typing would double the time that importing this package takes
if TYPE_CHECKING:
    from omp2ptx.diagnostics import CompileError, DeviceError
    from omp2ptx.runtime.library import Function, Library, compile, device_kind, load
    from omp2ptx.runtime.residency import TargetData, device_count, target_data, target_update

__version__ = "0.1.0"
__all__ = [
    "CompileError",
    "DeviceError",
    "Function",
    "Library",
    "TargetData",
    "__version__",
    "compile",
    "device_count",
    "device_kind",
    "load",
    "target_data",
    "target_update",
]

# The command imports this package too, and must not pay for NumPy.
_HOMES = {
    name: f"omp2ptx.{module}"
    for module, names in (
        ("diagnostics", ("CompileError", "DeviceError")),
        ("runtime.library", ("Function", "Library", "compile", "device_kind", "load")),
        ("runtime.residency", ("TargetData", "device_count", "target_data", "target_update")),
    )
    for name in names
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
