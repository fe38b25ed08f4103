"""A C function as Python calls it."""

from __future__ import annotations

import ctypes
import inspect
import keyword
import struct
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from omp2ptx.driver import frames
from omp2ptx.runtime import native
from omp2ptx.runtime.dtypes import DType, dtype_of, element_size
from omp2ptx.runtime.members import MemberCalls, may_hold_arrays
from omp2ptx.runtime.packing import packer
from omp2ptx.runtime.results import result_reader

if TYPE_CHECKING:
    from omp2ptx.runtime.library import Library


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
        self._count: int | None = None  # of parameters, once it is prepared

    @property
    def dtypes(self) -> dict[str, DType]:
        """By parameter: its dtype or, for a pointer, that of its elements; where it has one."""
        types = {name: each["type"] for name, each in self._parameters.items()}
        found = {name: dtype_of(each.get("to", each)) for name, each in types.items()}
        return {name: dtype for name, dtype in found.items() if dtype is not None}

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if keywords or len(arguments) != self._count:
            if self._count is None:
                self._prepare()
            arguments = self._bind(arguments, keywords)
        kept: list[object] = []
        try:
            frame = self._pack(arguments, kept)
        except (TypeError, ValueError):
            if not any(hasattr(value, "__dask_graph__") for value in arguments):
                raise
            return import_module("omp2ptx.dask").call(self, arguments)
        result = self._result() if self._result else None
        if failure := self._invoke(self._reference, frame, result):
            raise native.exception(failure, self.__name__, self._array_subjects)
        return None if result is None else self._read_result(result)

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        """Makes `help` show it as a function."""
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return getattr, (self.library, self.__name__)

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
        offset, arrays, subjects, array_subjects = 0, list[int](), [], []
        for name, parameter in self._parameters.items():
            described = parameter["type"]
            subjects.append(f"{self.__name__}(): '{name}' ({described['spelling']})")
            if described["kind"] == "pointer":
                array_subjects.append(subjects[-1])
                arrays += [offset, element_size(described)]
            offset += struct.calcsize(f"={frames.slot(described).format}")
        self._names, self._array_subjects = list(self._parameters), array_subjects
        self._prepare_result(self.prototype["result"])
        if not self._signature.arrays:  # another thread may be using it already
            self._signature.arrays = (ctypes.c_size_t * (len(arrays) + 1))(*arrays)
            self._signature.array_count = len(array_subjects)
        self._reference = ctypes.byref(self._signature)
        self._prepare_call(subjects)
        self._count = len(self._names)

    def _prepare_call(self, subjects: Sequence[str]) -> None:
        """The choice is made here, so that the usual call pays nothing for it."""
        self._pack: Callable[[Sequence[Any], list[object]], Any]
        self._invoke: Callable[[Any, Any, Any], int | None]
        pack = packer(self.prototype["parameters"], subjects)
        if any(may_hold_arrays(each["type"]) for each in self._parameters.values()):
            calls = MemberCalls(pack, self._signature, self.__name__, self._array_subjects)
            self._pack, self._invoke = calls.pack, calls.invoke
        else:
            self._pack, self._invoke = pack, native.invoker(self._signature)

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
