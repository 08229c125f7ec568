"""Reports an index out of range from a stream that opsmith never waits for."""

from __future__ import annotations

from collections.abc import Callable, Hashable

import numpy as np

from ..base import Buffer, Device
from ..flags import RangeFlags
from .driver import Context
from .memory import pinned

SLOTS = 1024


class HostFlags(RangeFlags):
    """Its flags lie in host memory, where a look costs no wait, and where a replayed graph still finds them.

    Past `SLOTS` owners, the oldest gives its slot up. A later error of its then gets another's message.
    """

    def __init__(self, device: Device, context: Context) -> None:
        super().__init__(device)
        self._context = context
        self._codes = pinned(context, 4 * SLOTS).view(np.int32)
        self._codes[:] = 0
        self._address = self._codes.ctypes.data
        self._slots: dict[Hashable, int] = {}
        self._messages: dict[int, Callable[[int], str]] = {}

    def shared(self, owner: Hashable, message: Callable[[int], str]) -> Buffer:
        slot = self._slots.get(owner)
        if slot is None:
            slot = len(self._slots) if len(self._slots) < SLOTS else self._slots.pop(next(iter(self._slots)))
            self._slots[owner], self._messages[slot] = slot, message
        return self._address + 4 * slot

    def raise_late(self) -> None:
        """Raises, once, the error of a kernel that has run by now."""
        if self._slots and np.count_nonzero(self._codes):
            # The kernel may still be running, and would set the flag again.
            self._context.call("finish its work", "cuCtxSynchronize")
            slot = int(np.flatnonzero(self._codes)[0])
            code, self._codes[:] = int(self._codes[slot]), 0
            raise IndexError(self._messages[slot](code) + " (in an earlier call)")
