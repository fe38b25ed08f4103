"""`load` and `compile`: C files become a library whose functions Python can call."""

from __future__ import annotations

import ctypes
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from ctypes import c_char_p, c_long, c_void_p
from pathlib import Path

from omp2ptx.cache import cached
from omp2ptx.diagnostics import CompileError
from omp2ptx.driver import interface
from omp2ptx.driver.elf import is_shared_library
from omp2ptx.driver.errors import internal_error
from omp2ptx.driver.outputs import encode
from omp2ptx.resources import PACKAGE
from omp2ptx.runtime.functions import Function
from omp2ptx.runtime.native import Runtime, device_kind
from omp2ptx.runtime.opening import open_library

__all__ = ["Function", "Library", "compile", "device_kind", "load"]

FilePath = str | os.PathLike[str]


class _Interface(ctypes.Structure):
    """As `omp2ptx.driver.interface` writes it. The thunks' addresses follow."""

    _fields_ = (
        *(("version", c_long), ("prototypes", c_char_p)),
        *(("open_runtime", c_void_p), ("default_device", c_void_p)),
    )


class Library:
    """Has each non-static function of its source files as an attribute."""

    def __init__(self, path: Path) -> None:
        self.__path = path
        handle = open_library(path)
        table = _interface(handle, path)
        if table.open_runtime:
            ctypes.CFUNCTYPE(None)(table.open_runtime)()
            if runtime := Runtime.find():
                runtime.default_device = ctypes.CFUNCTYPE(ctypes.c_int)(table.default_device)
        thunks = ctypes.cast(ctypes.byref(table, ctypes.sizeof(table)), ctypes.POINTER(c_void_p))
        for prototype in json.loads(table.prototypes):
            try:
                address = ctypes.cast(handle[prototype["name"]], c_void_p).value or 0
            except AttributeError:
                continue  # it is hidden, and so not exported
            thunk = thunks[prototype["thunk"]] if "thunk" in prototype else None
            setattr(self, prototype["name"], Function(self, prototype, address, thunk))
        declarations = (f"{vars(self)[name].__doc__};" for name in self.__names())
        self.__doc__ = "\n".join(["A C library, with these functions:\n", *declarations])

    def __getattr__(self, name: str) -> Function:
        known = ", ".join(self.__names()) or "none"
        raise AttributeError(f"the library exports no function '{name}' (it has: {known})")

    def __fspath__(self) -> str:
        return str(self.__path)

    def __reduce__(self) -> tuple[type[Library], tuple[Path]]:
        return Library, (self.__path,)

    def __repr__(self) -> str:
        return f"<omp2ptx library {self.__path}: {', '.join(self.__names())}>"

    def __names(self) -> list[str]:
        return [name for name, value in vars(self).items() if isinstance(value, Function)]


def load(
    paths: FilePath | Iterable[FilePath],
    *,
    defines: Mapping[str, object] | None = None,
    flags: str | Sequence[str] = (),
) -> Library:
    """Compiles C files at -O2, unless the cache has them, and opens the result.

    `defines` are macros, by name. `flags` are further options of the omp2ptx command. A mistake
    in the files raises CompileError. A library that `omp2ptx -shared` built is opened as it is.
    """
    given = (
        paths if isinstance(paths, Iterable) and not isinstance(paths, (str, bytes)) else [paths]
    )
    files = [os.fsdecode(path) for path in given]
    if not files:
        raise ValueError("load() needs at least one file")
    if any(re.search(r"[;{\n]", file) and not os.path.exists(file) for file in files):
        raise ValueError("load() takes the names of files; compile() takes C text")
    if not isinstance(defines or {}, Mapping):
        raise TypeError("'defines' must be a dict, such as {'N': 4}")
    if len(files) == 1 and is_shared_library(Path(files[0])):
        if defines or flags:
            raise ValueError(f"'{files[0]}' is built already, so defines and flags cannot apply")
        return Library(Path(files[0]).absolute())
    macros = [_definition(name, value) for name, value in (defines or {}).items()]
    return Library(_build([*macros, *map(_as_argument, files), *_words(flags)]))


def compile(
    source: str, *, defines: Mapping[str, object] | None = None, flags: str | Sequence[str] = ()
) -> Library:
    """As `load`, for the text of one C file. `#include "x.h"` looks in the current folder."""
    if not isinstance(source, str):
        raise TypeError(f"compile() takes C text, not {type(source).__name__}; load() takes files")
    if re.fullmatch(r"[\w./-]+\.c", source):
        raise ValueError(f"compile() takes C text, and '{source}' is a file's name; use load()")

    def write(folder: Path) -> None:  # errors, profiles and debuggers show its lines
        (folder / "source.c").write_bytes(encode(source))

    path = cached("sources", [source], write) / "source.c"
    return load(path, defines=defines, flags=["-iquote", ".", *_words(flags)])


def _interface(handle: ctypes.CDLL, path: Path) -> _Interface:
    try:
        table = _Interface.in_dll(handle, interface.SYMBOL)
    except ValueError:
        raise OSError(
            f"'{path}' does not describe its functions; compile its sources with 'omp2ptx -fPIC', "
            f"link it with 'omp2ptx -shared', and let it export '{interface.SYMBOL}'"
        ) from None
    if table.version != interface.VERSION:
        raise OSError(f"'{path}' was built by another version of omp2ptx; build it again")
    return table


def _words(flags: str | Sequence[str]) -> list[str]:
    return shlex.split(flags) if isinstance(flags, str) else list(flags)


def _build(arguments: list[str]) -> Path:
    """In a child process, which keeps LLVM and its way of aborting out of this one."""
    search_path = os.pathsep.join([*filter(None, sys.path), str(PACKAGE.parent)])
    result = subprocess.run(
        [sys.executable, "-P", "-m", "omp2ptx.driver.for_python", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env={**os.environ, "PYTHONPATH": search_path},
    )
    printed = result.stderr.decode(errors="replace")
    if result.returncode:
        silent = internal_error(f"the compiler ended with status {result.returncode}")
        raise CompileError.as_printed(printed or silent)
    print(printed, end="", file=sys.stderr)
    return Path(os.fsdecode(result.stdout.rpartition(b"\0")[2]))


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "@")) else path


def _definition(name: str, value: object) -> str:
    if value is None:
        return f"-D{name}"
    return f"-D{name}={int(value) if isinstance(value, bool) else value}"
