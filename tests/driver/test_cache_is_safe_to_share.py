"""The cache under parallel builds, failures and damage."""

import errno
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from omp2ptx.cache import cache_dir, cached
from omp2ptx.diagnostics import CompileError


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP2PTX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def fill(folder):
    (folder / "file").write_text("whole")


def test_parallel_requests_share_one_build():
    builds = []

    def slow(folder):
        builds.append(folder)
        time.sleep(0.1)
        fill(folder)

    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: cached("kind", ["key"], slow), range(4)))
    assert len(builds) == len(folders) == 1
    assert (folders.pop() / "file").read_text() == "whole"


def test_keys_differ_by_where_their_parts_end():
    assert cached("kind", ["ab", b"c"], fill) != cached("kind", ["a", b"bc"], fill)


def test_a_failed_build_leaves_nothing():
    def fail(folder):
        fill(folder)
        raise RuntimeError("planted")

    with pytest.raises(RuntimeError, match="planted"):
        cached("kind", ["key"], fail)
    assert list((cache_dir() / "kind").iterdir()) == []


def replace_by_a_file(folder):
    shutil.rmtree(folder)
    folder.write_text("in the way")


@pytest.mark.parametrize(
    "damage",
    [
        lambda entry: (entry / "file").write_text("cut"),
        lambda entry: (entry / "file").write_bytes(bytes(5)),
        lambda entry: (entry / "file").unlink(),
        lambda entry: (entry / "file").chmod(0o700),
        lambda entry: [path.write_text("") for path in entry.iterdir()],
        replace_by_a_file,
        lambda entry: replace_by_a_file(entry.parent),
    ],
)
def test_a_damaged_entry_is_rebuilt(damage):
    damage(cached("kind", ["key"], fill))
    file = cached("kind", ["key"], fill) / "file"
    assert (file.read_text(), file.stat().st_mode & 0o111) == ("whole", 0)


def test_damaged_bytecode_is_made_again(cc):
    command = (sys.executable, "-B", "-m", "omp2ptx", "info")
    printed = cc.execute(*command).check().stdout
    (kept,) = cache_dir().glob("bytecode/**/omp2ptx/driver/info.*.pyc")
    kept.write_bytes(kept.read_bytes()[:100])
    assert cc.execute(*command).check().stdout == printed


@pytest.mark.parametrize("folder", ["cache", "cache/kind"])
def test_the_cache_is_private(tmp_path, folder):
    entry = cached("kind", ["key"], fill)
    assert [path.stat().st_mode & 0o077 for path in (entry, *entry.parents[:2])] == [0, 0, 0]
    (tmp_path / folder).chmod(0o777)
    assert_gives_way(tmp_path, "Others can write to it")


def test_another_users_cache_is_not_trusted(tmp_path, monkeypatch):
    cached("kind", ["key"], fill)
    other = os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: other)
    with pytest.raises(CompileError, match=r"belongs to another user.*set OMP2PTX_CACHE"):
        cached("kind", ["key"], fill)


def assert_gives_way(tmp_path, reason, key="key"):
    """The entry goes to the temporary folder, with a warning, and is found there again."""
    warnings = []
    entry = cached("kind", [key], fill, warnings.append)
    assert entry.parents[1] == tmp_path / f"omp2ptx-{os.geteuid()}"
    assert cached("kind", [key], None, warnings.append) == entry
    assert [reason in warning.message for warning in warnings] == [True]


def test_a_cache_that_cannot_be_made_gives_way_to_a_temporary_one(tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert_gives_way(tmp_path, "File exists")


@pytest.mark.parametrize("number", [errno.EROFS, errno.ENOSPC, errno.EDQUOT])
def test_a_read_only_or_full_cache_keeps_its_entries_and_gives_way(tmp_path, monkeypatch, number):
    old, copy = cached("kind", ["old"], fill), shutil.copy

    def failing(source, target):
        copy(source, target)
        if target.is_relative_to(tmp_path / "cache"):
            raise OSError(number, os.strerror(number))

    monkeypatch.setattr(shutil, "copy", failing)
    assert_gives_way(tmp_path, os.strerror(number))
    assert list(old.parent.iterdir()) == [cached("kind", ["old"], None)]
