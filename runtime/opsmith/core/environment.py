"""What a call depends on besides its arguments: environment variables and files. Both are cheap to watch."""

from __future__ import annotations

import os
from collections.abc import Hashable
from time import perf_counter
from typing import Any, Literal, cast, get_args

from .errors import ArgumentError

Mode = Literal["first", "always", "off"]
Stamp = tuple[int, ...]  # changes with a file; empty if there is none

# Looking at a file can take longer than a launch, so `recent_stamp` does it at most this often.
LOOK_EVERY_SECONDS = 1e-3

_NAMES = ("OPSMITH_VERIFY", "OPSMITH_TUNING")
_VERIFY, _TUNING = _NAMES if os.name == "nt" else map(os.fsencode, _NAMES)

_looks: dict[str, tuple[float, Stamp]] = {}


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
    return raw.get(_VERIFY), raw.get(_TUNING)


def stamp(path: str) -> Stamp:
    """The state of a file now."""
    now = perf_counter()
    try:
        status = os.stat(path)
        found: Stamp = status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino
    except OSError:
        found = ()
    _looks[path] = now + LOOK_EVERY_SECONDS, found
    return found


def recent_stamp(path: str) -> Stamp:
    """The state of a file that `stamp` has seen, at most `LOOK_EVERY_SECONDS` ago."""
    expiry, found = _looks[path]
    return found if perf_counter() < expiry else stamp(path)
