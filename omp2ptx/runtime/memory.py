"""Where an array's memory is."""

from __future__ import annotations

from typing import NamedTuple

from omp2ptx.runtime.dtypes import DType

# As in omp2ptx_call.h.
UNKNOWN, HOST, DEVICE, AFTER_STREAM = range(4)
LEGACY_STREAM = 1


class Memory(NamedTuple):
    address: int
    size: int  # in bytes
    home: int
    stream: int
    dtype: DType
    contiguous: bool
    read_only: str | None = None  # why it is
    owner: object = None  # must live as long as the memory is used
