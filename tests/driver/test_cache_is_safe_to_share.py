"""The cache under parallel builds, failures and damage."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from omp2ptx.cache import cache_dir, cached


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


def test_a_damaged_entry_is_rebuilt():
    (cached("kind", ["key"], fill) / "file").write_text("cut")
    assert (cached("kind", ["key"], fill) / "file").read_text() == "whole"


def test_the_cache_is_private(tmp_path):
    assert cache_dir().stat().st_mode & 0o077 == 0
    (tmp_path / "cache").chmod(0o777)
    assert cache_dir() != tmp_path / "cache"


def test_a_cache_that_cannot_be_made_gives_way_to_a_temporary_one(tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert cached("kind", ["key"], fill).parent.parent.parent == tmp_path
