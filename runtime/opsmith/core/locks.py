"""One writer at a time in a folder that users commit."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder, and waits for any other holder. The system frees the lock of a process that dies.

    The lock is on the folder itself, since on Unix a `FileLock` leaves its file behind.
    """
    import filelock

    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":  # A folder cannot be locked there, but the file is removed on release.
        with filelock.FileLock(folder / ".opsmith.lock"):
            yield
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems have no locks.
            filelock.lock_descriptor(descriptor)
        yield
    finally:
        os.close(descriptor)
