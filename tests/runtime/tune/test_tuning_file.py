"""The tuning file: its format, and that nothing in it is ever lost."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from building import FORMATS
from opsmith import ArgumentError
from opsmith.tune import store

# Written by the first version of the tuner. Every later one must open it, so it is never changed.
SAMPLE = FORMATS / "tuning-1.json"

WRITER = """
import sys
from concurrent.futures import ThreadPoolExecutor
from opsmith.tune import store

def save(number):
    entry = {"operator": sys.argv[2], "device": "d", "problem": str(number), "source": "", "stages": []}
    store.save(sys.argv[1], entry)

print(flush=True)
input()
list(ThreadPoolExecutor(3).map(save, range(20)))
"""


def entry(problem="p"):
    return {"operator": "op", "device": "d", "problem": problem, "source": "s", "stages": []}


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(SAMPLE, tmp_path / "tuning.json"))


def test_format_1_opens_and_its_entries_outlive_a_save(path):
    (old,) = store.read(str(path)).values()
    assert old["operator"] == "layer_norm_backward"
    assert [stage["choice"]["steps"] for stage in old["stages"]] == [32, 16]
    store.save(str(path), entry())
    assert list(store.read(str(path)).values()) == [old, entry()]
    assert os.listdir(path.parent) == [path.name]


def test_the_bytes_do_not_depend_on_the_order_of_saves(tmp_path):
    for name in "ab", "ba":
        for problem in name:
            store.save(str(tmp_path / name), entry(problem))
    assert (tmp_path / "ab").read_bytes() == (tmp_path / "ba").read_bytes()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (SAMPLE.read_bytes()[:200], "not JSON"),
        (b"<<<<<<< HEAD\n" + SAMPLE.read_bytes(), "line 1"),
        (b"\xff\x00\x80", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", '"format"'),
        (b'{"format": "1", "entries": []}', '"format"'),
        (b'{"format": 1}', '"entries"'),
        (
            json.dumps({"format": 1, "entries": [entry(), entry(3)]}).encode(),
            'entry 2 has no valid "problem"',
        ),
        (b'{"format": 2}', "Upgrade opsmith"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_explained_and_never_overwritten(path, data, cause):
    path.write_bytes(data)
    with pytest.raises(ArgumentError) as caught:
        store.save(str(path), entry())
    assert str(path) in str(caught.value) and cause in str(caught.value)
    assert path.read_bytes() == data and os.listdir(path.parent) == [path.name]


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ArgumentError, match="No space"):
        store.save(str(path), entry())
    assert path.read_bytes() == SAMPLE.read_bytes() and os.listdir(path.parent) == [path.name]


def test_a_place_that_cannot_hold_a_file_is_refused(path):
    with pytest.raises(ArgumentError, match="tuning file"):
        store.check(str(path / "below.json"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")
def test_a_save_keeps_links_and_permissions(path):
    link = path.with_name("link.json")
    link.symlink_to(path)
    path.chmod(0o640)
    store.save(str(link), entry())
    assert link.is_symlink() and len(store.read(str(path))) == 2 and path.stat().st_mode & 0o777 == 0o640


def test_concurrent_writers_lose_nothing(path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, path, name], **pipes) for name in "abc"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate(timeout=120)
    assert len(store.read(str(path))) == 1 + 3 * 20 and os.listdir(path.parent) == [path.name]
