"""Tells the runtime of arrays that are passed as members of structures.

It checks sections against the arrays that a signature lists. So a call that has such arrays puts
them after its arguments, where the thunk does not look, and has a signature of its own.
"""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from omp2ptx.driver.frames import CType, slot
from omp2ptx.runtime import native

_PASSED_ARRAY = struct.Struct(f"={slot({'kind': 'pointer'}).format}")


@dataclass(frozen=True)
class MemberArray:
    """A converter leaves one among the things that must outlive the call."""

    subject: str
    element_size: int
    items: tuple[int, ...]  # address, size, home and stream


def may_hold_arrays(described: CType) -> bool:
    """Whether an argument of that type can be a tuple or a dict with an array in it."""
    record = described["to"] if described.get("const") else described
    types = (member["type"] for member in record.get("members", ()))
    return any(each["kind"] == "pointer" or may_hold_arrays(each) for each in types)


class MemberCalls:
    """Stands in for the packer and the invoker of a function that may get such arrays."""

    def __init__(
        self,
        pack: Callable[[Sequence[Any], list[object]], bytes],
        signature: native.Signature,
        name: str,
        subjects: Sequence[str],
    ) -> None:
        self._pack, self._signature, self._name, self._subjects = pack, signature, name, subjects
        self._invoke = native.invoker(signature)

    def pack(self, arguments: Sequence[Any], kept: list[object]) -> tuple[bytes, list[MemberArray]]:
        frame = self._pack(arguments, kept)
        return frame, [each for each in kept if isinstance(each, MemberArray)]

    def invoke(self, _: object, packed: tuple[bytes, list[MemberArray]], result: object) -> None:
        """Raises its failure itself, since only it has the names of all the arrays."""
        (frame, members), usual = packed, self._signature
        arrays = usual.arrays[: 2 * usual.array_count]
        for number, member in enumerate(members):
            arrays += [len(frame) + number * _PASSED_ARRAY.size, member.element_size]
        frame += b"".join(_PASSED_ARRAY.pack(*member.items) for member in members)
        listed = (ctypes.c_size_t * len(arrays))(*arrays)
        signature = native.Signature(usual.thunk, usual.function, len(arrays) // 2, listed)
        if failure := self._invoke(ctypes.byref(signature), frame, result):
            subjects = [*self._subjects, *(member.subject for member in members)]
            raise native.exception(failure, self._name, subjects)
