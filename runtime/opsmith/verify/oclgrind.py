"""Reads what the Oclgrind simulator finds. It raises nothing, and only writes to a log."""

from __future__ import annotations

import atexit
import functools
import os
import re
import tempfile
from pathlib import Path

from opsmith.core.errors import DeviceError

# Its line numbers are those of the kernel file, but it quotes from the whole source, prelude included.
_QUOTED_LINE = re.compile(r"(?<=\.cl):\n.*")

_read_bytes = 0


@functools.cache
def watch() -> Path:
    """Turns every check on, and gives the log. Oclgrind reads these settings when its device is opened."""
    folder = tempfile.TemporaryDirectory(prefix="opsmith-oclgrind-")
    atexit.register(folder.cleanup)
    log = Path(folder.name, "log")
    os.environ.update(
        OCLGRIND_LOG=str(log),
        OCLGRIND_DATA_RACES="1",
        OCLGRIND_UNINITIALIZED="1",
        OCLGRIND_MAX_ERRORS=str(2**31 - 1),  # The limit is for the whole process, after which it is silent.
    )
    return log


def new_reports() -> list[str]:
    """The first of the races, invalid accesses and uninitialised values since the last call, if any."""
    global _read_bytes
    try:
        with watch().open("rb") as log:
            log.seek(_read_bytes)
            text = log.read()
    except FileNotFoundError:
        raise DeviceError(
            "The simulator was opened before its checks were turned on: run the suite in a new process."
        ) from None
    _read_bytes += len(text)
    plain = _QUOTED_LINE.sub("", text.decode(errors="replace")).replace("\n\t\n", "\n").replace("\t", "  ")
    reports = [part.strip() for part in plain.split("\n\n") if part.strip()]
    return [f"Oclgrind: {report}" for report in reports[:1]]
