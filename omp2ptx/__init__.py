"""A compiler from C with OpenMP offloading to PTX, and a way to call its output from Python."""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False  # importing typing would double the time that importing this package takes
if TYPE_CHECKING:
    from omp2ptx.diagnostics import CompileError
    from omp2ptx.runtime.library import Function, Library, device_kind, load

__version__ = "0.1.0"
__all__ = ["CompileError", "Function", "Library", "__version__", "device_kind", "load"]

# The command imports this package too, and must not pay for NumPy.
_HOMES = {
    "CompileError": "omp2ptx.diagnostics",
    "Function": "omp2ptx.runtime.library",
    "Library": "omp2ptx.runtime.library",
    "device_kind": "omp2ptx.runtime.library",
    "load": "omp2ptx.runtime.library",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
