"""A fault in the disk cache costs time and nothing else."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from opsmith.core import cache

KEY = cache.key("source")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OPSMITH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_an_entry_is_found_by_its_kind_and_key():
    cache.store("programs", KEY, b"binary")
    assert cache.load("programs", KEY) == b"binary"
    assert cache.load("verdicts", KEY) is None
    assert cache.load("programs", cache.key("sour", "ce")) is None


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:10], lambda data: data[:-1], lambda data: data[:-1] + b"Y"],
    ids=["emptied", "cut early", "cut late", "changed"],
)
def test_a_damaged_entry_is_a_miss_and_can_be_replaced(folder, damage):
    cache.store("programs", KEY, b"binary")
    (entry,) = files_in(folder)
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.load("programs", KEY) is None
    cache.store("programs", KEY, b"binary")
    assert cache.load("programs", KEY) == b"binary"


def test_an_entry_under_another_name_is_a_miss(folder):
    cache.store("programs", KEY, b"binary")
    (entry,) = files_in(folder)
    entry.rename(entry.with_stem(cache.key("other")))
    assert cache.load("programs", cache.key("other")) is None


def test_a_file_in_place_of_the_folder_is_left_alone(folder):
    folder.write_text("mine")
    cache.store("programs", KEY, b"binary")
    assert cache.load("programs", KEY) is None
    assert folder.read_text() == "mine"


def test_a_read_only_cache_still_gives_its_entries(monkeypatch):
    def refuse(*args, **kwargs):  # Permissions would not stop root.
        raise OSError(errno.EROFS, "Read-only file system")

    cache.store("programs", KEY, b"old")
    for owner, name in [(Path, "write_bytes"), (Path, "unlink"), (os, "utime")]:
        monkeypatch.setattr(owner, name, refuse)
    cache.store("programs", KEY, b"new")
    assert cache.load("programs", KEY) == b"old"


def test_a_full_disk_keeps_the_old_entry_and_leaves_no_part(folder, monkeypatch):
    def write_some(path, data):
        path.write_text("the start")
        raise OSError(errno.ENOSPC, "No space left on device")

    cache.store("programs", KEY, b"old")
    monkeypatch.setattr(Path, "write_bytes", write_some)
    cache.store("programs", KEY, b"new")
    assert cache.load("programs", KEY) == b"old"
    assert len(files_in(folder)) == 1


def test_the_size_is_bounded_and_only_entries_are_deleted(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 1 << 20)
    (folder / "programs").mkdir(parents=True)
    (folder / "programs" / "notes.txt").write_text("mine")
    cache.store("programs", KEY, b"in use")
    for number in range(200):
        cache.store("programs", cache.key(str(number)), bytes(30_000))
        assert cache.load("programs", KEY) == b"in use"
        assert sum(path.stat().st_size for path in files_in(folder)) <= 1 << 20
    assert cache.load("programs", cache.key("0")) is None
    assert cache.load("programs", cache.key("199")) == bytes(30_000)
    assert (folder / "programs" / "notes.txt").read_text() == "mine"


SHARER = """
import sys
from opsmith.core import cache

letter = sys.argv[1].encode()
key = cache.key("source")
for turn in range(300):
    cache.store("programs", key, letter * 200_000)
    found = cache.load("programs", key)
    assert found is not None and found == found[:1] * 200_000
"""


def test_processes_that_share_an_entry_always_see_a_whole_one(folder):
    processes = [subprocess.Popen([sys.executable, "-c", SHARER, letter]) for letter in "abc"]
    assert [process.wait(120) for process in processes] == [0, 0, 0]
    assert len(files_in(folder)) == 1
