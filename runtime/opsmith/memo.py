"""Remembers what was worked out for a call, so that one like it starts at once."""

from __future__ import annotations

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

from .call import Call

T = TypeVar("T")

MAX_ENTRIES = 256
_PLAIN = (int, float, bool, str, type(None))


class Memo(Generic[T]):
    """A bounded map that forgets its oldest entry. The key None is never kept."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, T] = {}
        self._lock = threading.Lock()
        self.get = self._entries.get

    def put(self, key: Hashable, value: T) -> T:
        # Giving up on a held lock costs an entry; waiting could hang the child of a fork.
        if key is not None and self._lock.acquire(blocking=False):
            try:
                if len(self._entries) >= MAX_ENTRIES:
                    del self._entries[next(iter(self._entries))]
                self._entries[key] = value
            finally:
                self._lock.release()
        return value


def call_key(call: Call) -> Hashable:
    """Equal for calls that differ only in their data and its start. None if a param has an odd type."""
    for value in call.params.values():
        plain = type(value) in _PLAIN or (
            type(value) in (tuple, list) and all(type(item) is int for item in value)
        )
        if not plain:
            return None
    arrays = [(name, a.shape, a.strides, a.dtype) for name, a in (call.inputs | call.out).items()]
    # The text keeps 1 from True, and 0.0 from -0.0.
    return repr(call.params), call.wanted, *arrays
