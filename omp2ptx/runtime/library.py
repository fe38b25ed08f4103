"""`load`: compiles C files into a library whose functions Python can call."""

from __future__ import annotations

import ctypes
import inspect
import json
import keyword
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from omp2ptx.driver.errors import VerbatimError, internal_error
from omp2ptx.resources import PACKAGE
from omp2ptx.runtime.arguments import UnsupportedTypeError, passing, returning

FilePath = str | os.PathLike[str]

_RUNTIME_SONAME = "libomp2ptx.so.1"


class Function:
    """A C function. Calls check their arguments against its prototype, and release the GIL."""

    def __init__(self, entry: Any, prototype: Mapping[str, Any]) -> None:
        parameters = prototype["parameters"]
        names = _python_names([parameter["name"] for parameter in parameters])
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.__name__: str = prototype["name"]
        self.__doc__ = _declaration(prototype)
        self.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in names])
        self._entry = entry
        self._obstacle = "it is variadic" if prototype["variadic"] else None
        try:
            passings = [
                passing(each["type"], f"{self.__name__}(): '{name}' ({each['type']['spelling']})")
                for name, each in zip(names, parameters, strict=True)
            ]
            entry.restype, self._convert_result = returning(prototype["result"])
        except UnsupportedTypeError as error:
            self._obstacle = f"'{error}' cannot be passed by value; pass a pointer"
        else:
            entry.argtypes = [each.ctype for each in passings]
            self._converters = [each.convert for each in passings]

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if self._obstacle:
            raise TypeError(f"{self.__name__}() cannot be called from Python: {self._obstacle}")
        if keywords or len(arguments) != len(self._converters):
            try:
                arguments = self.__signature__.bind(*arguments, **keywords).args
            except TypeError as error:
                raise TypeError(f"{self.__name__}(): {error}") from None
        pairs = zip(self._converters, arguments, strict=True)
        result = self._entry(*[convert(value) for convert, value in pairs])
        return self._convert_result(result) if self._convert_result else result

    def __repr__(self) -> str:
        return f"<omp2ptx function {self.__doc__}>"


class Library:
    """Has each non-static function of its source files as an attribute."""

    def __init__(self, path: Path, prototypes: Iterable[Mapping[str, Any]]) -> None:
        self.__path = path
        handle = _open(path)
        for prototype in prototypes:
            try:
                entry = handle[prototype["name"]]
            except AttributeError:
                continue  # it is inline or hidden, and so not exported
            setattr(self, prototype["name"], Function(entry, prototype))

    def __getattr__(self, name: str) -> Function:
        known = ", ".join(self.__names()) or "none"
        raise AttributeError(f"the library exports no function '{name}' (it has: {known})")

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
    in the files raises CompileError.
    """
    files = [paths] if isinstance(paths, (str, os.PathLike)) else list(paths)
    if not files:
        raise ValueError("load() needs at least one file")
    macros = [_definition(name, value) for name, value in (defines or {}).items()]
    words = shlex.split(flags) if isinstance(flags, str) else list(flags)
    library = _build([*macros, *map(_as_argument, files), *words])
    return Library(library, json.loads(library.with_suffix(".json").read_text()))


def device_kind() -> str | None:
    """Where this process's regions run: "cuda", "sim" or "host"; None if none has been loaded."""
    try:
        runtime = ctypes.CDLL(_RUNTIME_SONAME, os.RTLD_NOLOAD)
    except OSError:
        return None
    runtime.omp2ptx_device_kind.restype = ctypes.c_char_p
    return bytes(runtime.omp2ptx_device_kind()).decode()


def _open(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        if not re.search(r"libgomp.*version `G?OMP_", str(error)):
            raise
        advice = (
            "a package such as PyTorch has loaded an older OpenMP runtime; call omp2ptx.load() "
            "before importing it, or start Python with LD_PRELOAD=libgomp.so.1"
        )
        raise OSError(f"{advice} ({error})") from None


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
        raise VerbatimError(printed or silent)
    print(printed, end="", file=sys.stderr)
    return Path(os.fsdecode(result.stdout.rpartition(b"\0")[2]))


def _as_argument(path: FilePath) -> str:
    text = os.fspath(path)
    return f"./{text}" if text.startswith(("-", "@")) else text


def _definition(name: str, value: object) -> str:
    if value is None:
        return f"-D{name}"
    return f"-D{name}={int(value) if isinstance(value, bool) else value}"


def _python_names(c_names: Sequence[str | None]) -> list[str]:
    """Parameter names that Python accepts: `in` becomes `in_`."""
    names: list[str] = []
    for position, c_name in enumerate(c_names, 1):
        name = c_name if c_name and c_name.isidentifier() else f"argument{position}"
        while keyword.iskeyword(name) or name in names or (name != c_name and name in c_names):
            name += "_"
        names.append(name)
    return names


def _declaration(prototype: Mapping[str, Any]) -> str:
    def declare(described: Mapping[str, Any], name: str | None) -> str:
        spelling: str = described["spelling"]
        return f"{spelling}{'' if spelling.endswith('*') else ' '}{name or ''}".rstrip()

    parameters = [declare(each["type"], each["name"]) for each in prototype["parameters"]]
    listed = ", ".join(parameters + ["..."] * prototype["variadic"]) or "void"
    return f"{declare(prototype['result'], prototype['name'])}({listed})"
