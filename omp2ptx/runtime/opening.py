"""Opens a shared library, whatever else the process has opened before it."""

from __future__ import annotations

import ctypes
import os
import re
import struct
import subprocess
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from omp2ptx.driver.elf import Elf

_GOMP, _PRIVATE_GOMP = b"libgomp.so.1", b"libgomp.o2p1"  # of one length
_OLD_ENTRY, _NEW_ENTRY = "GOMP_parallel", "GOMP_teams4"
_VERSION_SALT = 0x6F327078
_NEEDED = struct.Struct("<2xHIII")  # Elf64_Verneed: entries, file's name, first entry, next
_NEEDED_ENTRY = struct.Struct("<12xI")  # Elf64_Vernaux: next. Its hash comes first.
_DEFINED = struct.Struct("<16xI")  # Elf64_Verdef: next
_DEFINED_HASH = 8
_CLOSE_ON_EXEC = 1  # MFD_CLOEXEC

_lock = threading.Lock()
_opened: dict[Path, dict[tuple[int, int], ctypes.CDLL]] = {}


def open_library(path: Path) -> ctypes.CDLL:
    """The file that is at this absolute path now."""
    status = path.stat()
    identity = status.st_dev, status.st_ino
    with _lock:
        versions = _opened.setdefault(path, {})
        if identity not in versions:
            # The loader would answer a name that it has seen with the library that had it then.
            versions[identity] = _open(path, f"{path.parent}/{'./' * len(versions)}{path.name}")
        return versions[identity]


def _open(path: Path, spelling: str) -> ctypes.CDLL:
    if not (own := _displaced_gomp(path)):
        try:
            return ctypes.CDLL(spelling)
        except OSError as error:  # its own host code may need a newer one still
            if not (re.search(r"version `G?OMP_", str(error)) and (own := _own_gomp(path))):
                raise
    _open_private_gomp(own)
    return _open_renamed(path)


def _displaced_gomp(path: Path) -> Path | None:
    """A library's own libgomp, if here it would get another that cannot run regions on the host."""
    with Elf.reading(path) as elf:
        if _GOMP + b"\0" not in elf.contents(".dynstr"):
            return None
    try:
        everywhere = ctypes.CDLL(None)
        bound = everywhere if hasattr(everywhere, _OLD_ENTRY) else ctypes.CDLL(_GOMP.decode())
    except OSError:
        return None
    if hasattr(bound, _NEW_ENTRY) or not (own := _own_gomp(path)):
        return None
    with suppress(OSError):  # an old gcc's code is content with its old libgomp
        entries = (each[_OLD_ENTRY] for each in (bound, ctypes.CDLL(str(own), os.RTLD_NOLOAD)))
        if len({ctypes.cast(entry, ctypes.c_void_p).value for entry in entries}) == 1:
            return None
    return own


def _own_gomp(path: Path) -> Path | None:
    """The libgomp that a library would have in a process of its own."""
    linked = subprocess.run(["ldd", path], capture_output=True).stdout
    found = re.search(rb"%s => (/.*) \(0x" % re.escape(_GOMP), linked)
    return Path(os.fsdecode(found[1])).resolve() if found else None


@cache
def _open_private_gomp(path: Path) -> None:
    _open_renamed(path)


def _open_renamed(path: Path) -> ctypes.CDLL:
    """Opens a copy of libgomp, or of a library that needs it, that knows it by another name.

    PyTorch brings an old libgomp under the usual name, and puts its symbols before all others. The
    loader binds a symbol only if its version's hash agrees, so the copies have other hashes too.
    """
    elf = Elf(data := bytearray(path.read_bytes()))
    for names, size in elf.sections(".dynstr"):
        name = data.find(_GOMP + b"\0", names, names + size)
        hashes = _needed_hashes(elf, name - names) or _defined_hashes(elf)
        data[name : name + len(_GOMP)] = _PRIVATE_GOMP
        for place in hashes:
            (value,) = struct.unpack_from("<I", data, place)
            struct.pack_into("<I", data, place, value ^ _VERSION_SALT)
    # It stays open: the loader would take a later file with this number for the same library.
    descriptor = _file_in_memory(path.name)
    with open(descriptor, "wb", closefd=False) as file:
        file.write(data)
    # A debugger opens this path too, and under "self" it would read a file of its own.
    return ctypes.CDLL(f"{os.path.realpath('/proc/self')}/fd/{descriptor}")


def _file_in_memory(name: str) -> int:
    """conda's Python has no `os.memfd_create`."""
    libc = ctypes.CDLL(None, use_errno=True)
    descriptor: int = libc.memfd_create(os.fsencode(name), _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _needed_hashes(elf: Elf, file_name: int) -> list[int]:
    """Where the hashes are of the versions that are needed from one file."""
    places = []
    for place, _ in elf.sections(".gnu.version_r"):
        while True:
            count, name, first, following = _NEEDED.unpack_from(elf.data, place)
            entry = place + first
            for _ in range(count if name == file_name else 0):
                places.append(entry)
                entry += _NEEDED_ENTRY.unpack_from(elf.data, entry)[0]
            if not following:
                break
            place += following
    return places


def _defined_hashes(elf: Elf) -> list[int]:
    places = []
    for place, _ in elf.sections(".gnu.version_d"):
        places.append(place + _DEFINED_HASH)
        while following := _DEFINED.unpack_from(elf.data, place)[0]:
            place += following
            places.append(place + _DEFINED_HASH)
    return places
