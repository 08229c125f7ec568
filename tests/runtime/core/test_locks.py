"""The lock on a folder: whom it keeps out, and that it leaves nothing behind."""

import errno
import os
import subprocess
import sys

import filelock
import pytest

from opsmith.core.locks import locked

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs links, and folders that can be opened")

HOLDER = """
import sys
from pathlib import Path
from opsmith.core.locks import locked

with locked(Path(sys.argv[1])):
    print("held", flush=True)
    input()
"""


def is_free(folder):
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        return filelock.lock_descriptor(descriptor, blocking=False)
    finally:
        os.close(descriptor)


def test_it_holds_through_a_link_and_other_settings_until_its_process_is_killed(tmp_path):
    folder, link = tmp_path / "folder", tmp_path / "link"
    folder.mkdir()
    link.symlink_to(folder)
    settings = os.environ | {"OPSMITH_CACHE": str(tmp_path / "cache"), "TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, link], env=settings, **pipes) as holder:
        assert holder.stdout.readline() == b"held\n"
        assert not is_free(folder)
        holder.kill()
    assert is_free(folder) and os.listdir(folder) == []


def test_it_makes_the_folder_and_is_freed_by_an_error(tmp_path):
    folder = tmp_path / "a" / "b"
    with pytest.raises(PermissionError), locked(folder):
        raise PermissionError
    assert is_free(folder)


def test_a_file_system_without_locks_is_still_written(tmp_path, monkeypatch):
    def refuse(descriptor, operation):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    with locked(tmp_path):
        (tmp_path / "file").touch()
    assert os.listdir(tmp_path) == ["file"]
