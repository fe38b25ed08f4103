"""How much memory the blocks of one worker may take, and how many devices want blocks."""

from __future__ import annotations

import sys
from collections import Counter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import dask.config
from dask.utils import parse_bytes

from omp2ptx.dask import device
from omp2ptx.dask.device import MEMORY_SETTING, Facts, Library

_USABLE = 0.9  # of what is free: kernels need scratch memory, and allocations are rounded up
_HOST_SHARE = 4  # blocks pass through the host's memory, which holds much else
_UNSEEN = Facts(("", ""), 8 << 30, 32 << 30)  # for workers that cannot be asked yet

_by_client: WeakKeyDictionary[Any, dict[str, Facts]] = WeakKeyDictionary()


class Budget(NamedTuple):
    device_bytes: int  # for all the blocks that a worker has on its device at once
    host_bytes: int  # for the inputs of one task
    workers: int


def find(library: Library) -> Budget:
    workers = _workers(library)
    sharing = Counter(each.identity for each in workers)
    host = min(each.host_bytes for each in workers) // _HOST_SHARE
    free = [e.free_bytes / sharing[e.identity] for e in workers if e.free_bytes is not None]
    usable = min([host, *(int(_USABLE * size) for size in free)])
    return Budget(_setting() or usable, host, len(workers))


def _setting() -> int | None:
    if (setting := dask.config.get(MEMORY_SETTING, None)) is None:
        return None
    try:
        size = int(parse_bytes(setting))
    except (ValueError, TypeError, AttributeError):
        size = 0
    if size <= 0:
        raise ValueError(f"{MEMORY_SETTING} must be a size such as '4 GiB', not {setting!r}")
    return size


def _workers(library: Library) -> list[Facts]:
    """A cluster's are asked once, since later their memory may hold earlier calls' blocks."""
    if (client := _client()) is None:
        return [device.describe(library)]
    if client.asynchronous:
        return [_UNSEEN]
    known, present = _by_client.setdefault(client, {}), client.nthreads()
    if new := [address for address in present if address not in known]:
        known |= client.run(device.describe, library, workers=new, on_error="ignore")
    return [known[address] for address in present if address in known] or [_UNSEEN]


def _client() -> Any:
    distributed = sys.modules.get("distributed")
    try:
        return distributed and distributed.default_client()
    except ValueError:
        return None
