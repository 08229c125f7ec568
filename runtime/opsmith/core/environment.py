"""What a call depends on besides its arguments: environment variables and files. Both are cheap to watch."""

from __future__ import annotations

import os
from collections.abc import Hashable
from time import perf_counter
from typing import Any, Literal, cast, get_args
from weakref import WeakValueDictionary

from .errors import ArgumentError

Mode = Literal["first", "always", "off"]
Stamp = tuple[int, ...]  # changes with a file; empty if there is none
File = tuple[str, Stamp]
Files = tuple[File, ...]

# Looking at a file can take longer than a launch, so a `Watch` does it at most this often.
LOOK_EVERY_SECONDS = 1e-3

_NAMES = ("OPSMITH_VERIFY", "OPSMITH_TUNING", "OPSMITH_RECORD", "OPSMITH_BACKEND")
_VERIFY, _TUNING, _RECORD, _BACKEND = _NAMES if os.name == "nt" else map(os.fsencode, _NAMES)

_watches: WeakValueDictionary[Files, Watch] = WeakValueDictionary()


def verify_mode() -> Mode:
    mode = os.environ.get("OPSMITH_VERIFY") or "first"
    if mode not in get_args(Mode):
        raise ArgumentError(f"OPSMITH_VERIFY: expected {', '.join(get_args(Mode))}, got {mode!r}")
    return cast(Mode, mode)


def variables() -> Hashable:
    """Changes with the variables that bear on a call on device arrays."""
    try:
        # `os.environ.get` takes twenty times as long as the dict beneath it.
        raw: dict[Any, Any] = os.environ._data  # type: ignore[attr-defined]
    except AttributeError:
        return tuple(map(os.environ.get, _NAMES))
    return raw.get(_VERIFY), raw.get(_TUNING), raw.get(_RECORD), raw.get(_BACKEND)


def stamp(path: str) -> Stamp:
    """The state of a file now."""
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


class Watch:
    """Tells whether some files are as they were. One watch serves all who ask about the same files."""

    __slots__ = ("__weakref__", "_files", "_trusted_until")

    def __init__(self, files: Files) -> None:
        """The stamps must be fresh."""
        self._files = files
        self._trusted_until = perf_counter() + LOOK_EVERY_SECONDS

    def unchanged(self) -> bool:
        """As of at most `LOOK_EVERY_SECONDS` ago."""
        now = perf_counter()
        if now >= self._trusted_until:
            if any(stamp(path) != before for path, before in self._files):
                return False
            self._trusted_until = now + LOOK_EVERY_SECONDS
        return True


def watch(files: Files) -> Watch:
    return _watches.get(files) or _watches.setdefault(files, Watch(files))


def note_change() -> None:
    """Makes each watch look again, after this process has written a file."""
    for each in list(_watches.values()):
        each._trusted_until = 0.0
