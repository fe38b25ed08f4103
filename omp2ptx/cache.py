"""Folders of build results, named by the hash of what went into them."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from omp2ptx.diagnostics import CompileError

_MANIFEST = ".manifest"


def cache_dir() -> Path:
    """The user's cache, made if need be; a temporary folder where that cannot be written."""
    chosen = _chosen_folder()
    if _prepare(chosen):
        return chosen
    fallback = Path(tempfile.gettempdir(), f"omp2ptx-{os.geteuid()}")
    if _prepare(fallback) and not fallback.is_symlink():
        return fallback
    raise CompileError(
        f"neither '{chosen}' nor '{fallback}' can hold the cache; "
        "set OMP2PTX_CACHE to a folder that you own and others cannot write to"
    )


def cached(kind: str, key: Iterable[bytes | str], build: Callable[[Path], None]) -> Path:
    """The folder that `build` filled for this key, now or earlier.

    `build` works in a scratch folder that is then renamed, so it must not record that folder's
    path. If it raises, nothing is kept. Processes that want the same entry wait for one build.
    """
    shelf = cache_dir() / kind
    entry = shelf / digest(key)
    if _is_whole(entry):
        return entry
    shelf.mkdir(mode=0o700, exist_ok=True)
    with _locked(entry.with_suffix(".lock")):
        if _is_whole(entry):
            return entry
        scratch = Path(tempfile.mkdtemp(prefix=f"{entry.name}.", dir=shelf))
        try:
            build(scratch)
            (scratch / _MANIFEST).write_bytes(_listing(scratch))
            if not _is_whole(entry):  # where locks do not work, another build may have won
                shutil.rmtree(entry, ignore_errors=True)
                _publish(scratch, entry)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    return entry


def digest(key: Iterable[bytes | str]) -> str:
    """A file name that stands for the parts of `key`, and for where each ends."""
    hasher = hashlib.sha256()
    for part in key:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8, "little"))
        hasher.update(data)
    return hasher.hexdigest()[:32]


def _chosen_folder() -> Path:
    if named := os.environ.get("OMP2PTX_CACHE"):
        return Path(named).absolute()
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    if not base.is_absolute():
        base = Path(os.path.expanduser("~/.cache")).absolute()  # Path.home() can raise
    return base / "omp2ptx"


def _prepare(folder: Path) -> bool:
    """The cache holds code that gets run, so nobody else may be able to put any there."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return False
    private = status.st_uid == os.geteuid() and not status.st_mode & stat.S_IWOTH
    return private and os.access(folder, os.W_OK | os.X_OK)


def _listing(folder: Path) -> bytes:
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != _MANIFEST)
    return b"".join(
        b"%d %s\0" % (path.stat().st_size, bytes(path.relative_to(folder))) for path in files
    )


def _is_whole(entry: Path) -> bool:
    """Whether the entry exists, with no file lost or cut short since it was built."""
    try:
        for line in (entry / _MANIFEST).read_bytes().split(b"\0")[:-1]:
            size, name = line.split(b" ", 1)
            if (entry / os.fsdecode(name)).stat().st_size != int(size):
                return False
    except (OSError, ValueError):
        return False
    return True


def _publish(scratch: Path, entry: Path) -> None:
    try:
        scratch.rename(entry)
    except OSError:
        if not _is_whole(entry):
            raise


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.open("wb") as lock:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
