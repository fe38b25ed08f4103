"""A C function as Python calls it."""

from __future__ import annotations

import ctypes
import inspect
import keyword
import struct
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from omp2ptx.driver import frames
from omp2ptx.runtime import lengths, native
from omp2ptx.runtime.arguments import converter, result_reader
from omp2ptx.runtime.arrays import UNKNOWN
from omp2ptx.runtime.dtypes import DType, dtype_of

if TYPE_CHECKING:
    from omp2ptx.runtime.library import Library


class _Bound(NamedTuple):
    """An array parameter whose declaration gives its length."""

    subject: str
    place: int  # of its slot's first item
    element_size: int
    length: lengths.Evaluator


class Function:
    """A C function. Calls check their arguments against its prototype, and release the GIL."""

    def __init__(
        self, library: Library, prototype: Mapping[str, Any], address: int, thunk: int | None
    ) -> None:
        parameters = prototype["parameters"]
        names = _python_names([parameter["name"] for parameter in parameters])
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        self.library, self.prototype = library, prototype
        self.__name__: str = prototype["name"]
        self.__doc__ = prototype["declaration"]
        self.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in names])
        self._parameters = dict(zip(names, parameters, strict=True))
        self._signature = native.Signature(thunk, address)
        self._ready = False

    @property
    def dtypes(self) -> dict[str, DType]:
        """By parameter: its dtype or, for a pointer, that of its elements; where it has one."""
        types = {name: each["type"] for name, each in self._parameters.items()}
        found = {name: dtype_of(each.get("to", each)) for name, each in types.items()}
        return {name: dtype for name, dtype in found.items() if dtype is not None}

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if not self._ready:
            self._prepare()
        if keywords or len(arguments) != len(self._converters):
            arguments = self._bind(arguments, keywords)
        items: list[Any] = []
        kept: list[object] = []
        try:
            for convert, value in zip(self._converters, arguments, strict=False):
                items += convert(value, kept)
        except (TypeError, ValueError):
            if not any(hasattr(value, "__dask_graph__") for value in arguments):
                raise
            return import_module("omp2ptx.dask").call(self, arguments)
        for subject, place, size, length in self._bounds:
            if items[place + 1] < length(items) * size and items[place + 2] != UNKNOWN:
                raise ValueError(
                    f"{subject} is too short: its declaration needs {length(items)} elements, "
                    f"and it has {items[place + 1] // size}"
                )
        result = self._result() if self._result else None
        if failure := self._invoke(self._reference, self._pack(*items), result):
            raise native.exception(failure, self.__name__, self._array_subjects)
        return None if result is None else self._read_result(result)

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        """Makes `help` show it as a function."""
        return self

    def __repr__(self) -> str:
        return f"<omp2ptx function {self.__doc__}>"

    def _bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        rest = self._names[len(arguments) :]
        if len(arguments) + len(keywords) == len(self._names):
            try:
                return (*arguments, *[keywords[name] for name in rest])
            except KeyError:
                pass
        try:
            return self.__signature__.bind(*arguments, **keywords).args
        except TypeError as error:
            raise TypeError(f"{self.__name__}(): {error}") from None

    def _prepare(self) -> None:
        """At the first call, since a library may have thousands of functions."""
        if obstacle := frames.obstacle(self.prototype):
            raise TypeError(f"{self.__name__}() cannot be called from Python: {obstacle}")
        layout, places, arrays = "=", list[int](), list[int]()
        converters, subjects, bounds = [], [], []
        for name, parameter in self._parameters.items():
            described = parameter["type"]
            subject = f"{self.__name__}(): '{name}' ({described['spelling']})"
            converters.append(converter(described, subject))
            places.append(len(struct.unpack(layout, bytes(struct.calcsize(layout)))))
            if described["kind"] == "pointer":
                element = dtype_of(described["to"])
                size = 1 if element is None else element.itemsize
                subjects.append(subject)
                arrays += [struct.calcsize(layout), size]
                if "length" in parameter and element is not None:
                    length = lengths.evaluator(parameter["length"], places)
                    bounds.append(_Bound(subject, places[-1], size, length))
            layout += frames.slot(described).format
        self._names, self._converters = list(self._parameters), converters
        self._pack, self._array_subjects = struct.Struct(layout).pack, subjects
        self._bounds = bounds
        self._prepare_result(self.prototype["result"])
        if not self._signature.arrays:  # another thread may be using it already
            self._signature.arrays = (ctypes.c_size_t * (len(arrays) + 1))(*arrays)
            self._signature.array_count = len(subjects)
        self._reference = ctypes.byref(self._signature)
        self._invoke = native.invoker(self._signature)
        self._ready = True

    def _prepare_result(self, described: frames.CType) -> None:
        if described["kind"] == "void":
            self._result = None
        else:
            self._read_result = result_reader(described)
            self._result = ctypes.c_char * struct.calcsize(f"={frames.slot(described).format}")


def _python_names(c_names: Sequence[str | None]) -> list[str]:
    """Parameter names that Python accepts: `in` becomes `in_`."""
    names: list[str] = []
    for position, c_name in enumerate(c_names, 1):
        name = c_name if c_name and c_name.isidentifier() else f"argument{position}"
        while keyword.iskeyword(name) or name in names or (name != c_name and name in c_names):
            name += "_"
        names.append(name)
    return names
