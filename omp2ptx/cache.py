"""Folders of build results, named by the hash of what went into them.

There are two places: the user's cache, and a temporary one for when that is read-only, full or not
private. Each has a shelf, a folder that only its owner can enter, for each kind of entry.
"""

from __future__ import annotations

import errno
import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from omp2ptx.diagnostics import CompileError, Diagnostic

Result = TypeVar("Result")
Warn = Callable[[Diagnostic], None]

_MANIFEST = ".manifest"
_ROOM = 16 << 20  # bytes; a disk with less counts as full, where the size to store is not known


def cache_dir(warn: Warn | None = None) -> Path:
    """The place where new entries go."""
    return _in_first_place(_with_room, warn)


def shelf(kind: str) -> Path:
    """A private folder in the cache, for a user that names and checks its own files."""
    return _in_first_place(lambda place: _with_room(_made(place / kind)))


def cached(
    kind: str, key: Iterable[bytes | str], build: Callable[[Path], None], warn: Warn | None = None
) -> Path:
    """The folder that `build` filled for this key, now or earlier.

    `build` works in a scratch folder that is then copied, so it must not record that folder's
    path. If it raises, nothing is kept. Processes that want the same entry wait for one build.
    `warn` is told if the result has to go to the temporary place.
    """
    name = digest(key)
    if entry := _find(kind, name):
        return entry
    with ExitStack() as stack:
        _in_first_place(lambda place: stack.enter_context(_locked(_made(place / kind) / name)))
        if entry := _find(kind, name):
            return entry
        built = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="omp2ptx-")))
        build(built)
        (built / _MANIFEST).write_bytes(_manifest(built))
        return _in_first_place(lambda place: _store(built, _made(place / kind) / name), warn)


def digest(key: Iterable[bytes | str]) -> str:
    """A file name that stands for the parts of `key`, and for where each ends."""
    hasher = hashlib.sha256()
    for part in key:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8, "little"))
        hasher.update(data)
    return hasher.hexdigest()[:32]


# ---- Places ----


def _places() -> Iterator[Path]:
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    if not base.is_absolute():
        base = Path(os.path.expanduser("~/.cache"))  # Path.home() can raise
    yield Path(os.environ.get("OMP2PTX_CACHE") or base / "omp2ptx").absolute()
    temporary = Path(tempfile.gettempdir(), f"omp2ptx-{os.geteuid()}")
    if not temporary.is_symlink():  # anyone could have put it there
        yield temporary


def _in_first_place(use: Callable[[Path], Result], warn: Warn | None = None) -> Result:
    """Tries `use` on each place, until it raises no OSError."""
    obstacles: list[str] = []
    for place in _places():
        try:
            result = use(_made(place))
        except OSError as error:
            obstacles.append(f"'{place}' ({error.strerror})")
            continue
        if obstacles and warn:
            warn(Diagnostic("warning", f"cannot use the cache {obstacles[0]}; using '{place}'"))
        return result
    raise CompileError(
        f"cannot use the cache {' or '.join(obstacles)}; "
        "set OMP2PTX_CACHE to a folder that you own and others cannot write to"
    )


def _made(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _check_private(folder)
    if os.statvfs(folder).f_flag & os.ST_NOEXEC:
        raise PermissionError(errno.EPERM, "Programs cannot run from it")
    return folder


def _with_room(folder: Path) -> Path:
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PermissionError(errno.EACCES, "It is read-only")
    disk = os.statvfs(folder)
    if disk.f_blocks and disk.f_bavail * disk.f_frsize < _ROOM:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return folder


def _check_private(folder: Path) -> None:
    """The cache holds code that gets run, so nobody else may be able to put any there."""
    status = folder.stat()
    if status.st_uid != os.geteuid():
        raise PermissionError(errno.EPERM, "It belongs to another user")
    by_group = status.st_mode & stat.S_IWGRP and not _is_own_group(status.st_gid)
    if by_group or status.st_mode & stat.S_IWOTH:
        raise PermissionError(errno.EPERM, "Others can write to it")


def _is_own_group(number: int) -> bool:
    """Many systems give each user a group of one, and let it write to all that the user makes."""
    import grp
    import pwd

    try:
        group, user = grp.getgrgid(number), pwd.getpwuid(os.geteuid())
    except KeyError:
        return False
    return {group.gr_name, *group.gr_mem} == {user.pw_name}


# ---- Entries ----


def _find(kind: str, name: str) -> Path | None:
    for place in _places():
        with suppress(OSError):
            _check_private(place)
            _check_private(place / kind)
            if _is_whole(place / kind / name):
                return place / kind / name
    return None


def _manifest(folder: Path) -> bytes:
    lines = [b"omp2ptx-cache 1\n"]
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.name != _MANIFEST:
            runs, data = bool(path.stat().st_mode & stat.S_IXUSR), path.read_bytes()
            name = bytes(path.relative_to(folder))
            lines.append(b"%08x %d %d %s\n" % (zlib.crc32(data), len(data), runs, name))
    return b"".join(lines)


def _is_whole(entry: Path) -> bool:
    """Whether the entry exists, with no file lost or changed since it was built."""
    try:
        return (entry / _MANIFEST).read_bytes() == _manifest(entry)
    except OSError:
        return False


def _store(built: Path, entry: Path) -> Path:
    """The entry appears whole, or not at all."""
    with tempfile.TemporaryDirectory(prefix=f"{entry.name}.", dir=entry.parent) as scratch:
        copy = Path(scratch, "new")
        copy.mkdir(mode=0o700)
        for path in sorted(built.rglob("*")):  # copytree would lose the reason for a failure
            if path.is_dir():
                (copy / path.relative_to(built)).mkdir()
            else:
                shutil.copy(path, copy / path.relative_to(built))
        try:
            if not _is_whole(entry):  # where locks do not work, another build may have won
                with suppress(FileNotFoundError):
                    entry.rename(Path(scratch, "damaged"))
                copy.rename(entry)
        except OSError:
            if not _is_whole(entry):
                raise
    return entry


@contextmanager
def _locked(entry: Path) -> Iterator[None]:
    path = entry.with_suffix(".lock")
    with path.open("wb") as lock:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()
