"""Where CUDA keeps the flags for an index out of range."""

from __future__ import annotations

from collections.abc import Callable, Hashable

import numpy as np

from ..base import Buffer, Device
from ..flags import BATCH, RangeFlags
from .driver import Context
from .memory import Memory, pinned

SLOTS = 1024


class PackedFlags(RangeFlags):
    """Its flags lie side by side, since a copy of each would take the host as long as a launch."""

    def _more(self) -> list[Buffer]:
        block = self._device.allocate(4 * BATCH)
        self._device.clear(block, 4 * BATCH)
        return [Memory(int(block) + 4 * place, 4, block) for place in range(BATCH)]

    def _runs(self, flags: list[Buffer]) -> list[tuple[Buffer, int]]:
        runs: list[tuple[Buffer, int]] = []
        for flag in flags:
            first, count = runs[-1] if runs else (flag, 0)
            if count and flag.owner is first.owner and int(flag) == int(first) + 4 * count:
                runs[-1] = first, count + 1
            else:
                runs.append((flag, 1))
        return runs


class HostFlags(RangeFlags):
    """For a stream that opsmith never waits for. Its flags lie in host memory.

    There a look costs no wait, and a replayed graph still finds them.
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
