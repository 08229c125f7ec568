"""How a kernel reports an index out of range after its call has returned, and who gets that error.

A flag is an int32 that a kernel sets to a nonzero code. Each wait reads all the flags in use. Between waits
they are read in batches that the host does not wait for, so that a loop which never waits keeps only a few.
"""

from __future__ import annotations

import itertools
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import Any, Protocol, TypeVar

import numpy as np

from opsmith.core.dtypes import Array

T = TypeVar("T")

Buffer = Any
Message = Callable[[int], str]  # from a flag's code
Arrival = Callable[[], Array | None]  # gives some bytes once they have come, and never waits

BATCH = 64  # new flags between two attempts to read the older ones
MOST_BYTES = 1 << 14  # of flags in one read

# Of the errors that wait for one reader, or that one array carries, only so many are kept: the earliest.
_MOST_KEPT = 64

_serials = itertools.count()
_by_age = attrgetter("serial")


class Queue(Protocol):
    """The part of a `Device` that flags need."""

    lock: threading.RLock

    def allocate(self, nbytes: int) -> Buffer: ...

    def clear(self, buffer: Buffer, nbytes: int) -> None: ...

    def copy(self, target: Buffer, source: Buffer, start: int, nbytes: int, to: int = 0) -> None: ...

    def read(self, host: Array, buffer: Buffer, start: int = 0) -> None: ...

    def read_later(self, buffer: Buffer, nbytes: int) -> Arrival: ...


class Fault:
    """What became of a launch that may read out of range. `error` stays empty unless it is known to have."""

    __slots__ = ("error", "inbox", "reported", "serial")

    def __init__(self, inbox: list[Fault]) -> None:
        self.error = ""
        self.inbox = inbox  # where it goes if it fails
        self.reported = False
        self.serial = next(_serials)


Faults = frozenset[Fault]


class _Inboxes(threading.local):
    """The failures of one thread's launches."""

    def __init__(self) -> None:
        self.bare: list[Fault] = []  # that no array carries, for its next wait
        self.carried: list[Fault] = []  # for its next `synchronize`, unless an array has raised them by then


class RangeFlags:
    """Hold the device's lock for every method but `new` and `read`."""

    def __init__(self, device: Queue) -> None:
        self._device = device
        self.pending: dict[Fault, tuple[Buffer, Message]] = {}  # oldest first
        self._own = _Inboxes()
        self._public: list[Fault] = []  # for any thread's `synchronize`
        self._shared: dict[Hashable, Buffer] = {}
        self._collected: list[Fault] | None = None
        self._spare: deque[Buffer] = deque()  # flags that were read as zero
        self._block: Buffer = None  # where flags are gathered for one read
        self._batch: tuple[list[Fault], Arrival] | None = None
        self._since_batch = 0

    @property
    def unchecked(self) -> bool:
        """Whether this thread's `check` or `check_all` may have an error to raise."""
        return bool(self.pending or self._public or self._own.bare or self._own.carried)

    def new(self) -> Buffer:
        flag = self._device.allocate(4)
        self._device.clear(flag, 4)
        return flag

    def read(self, flag: Buffer) -> int:
        """The flag's code once the work queued so far is done."""
        code = np.empty(1, np.int32)
        self._device.read(code, flag)
        return int(code[0])

    def defer(self, flag: Buffer, message: Message) -> None:
        """Has this thread's next `check` raise `IndexError(message(code))` if the flag is set by then."""
        if self._block is None:  # Now, since a full device must still give its results.
            self._block = self._device.allocate(MOST_BYTES)
        if self._collected is None:
            fault = Fault(self._own.bare)
        else:
            self._collected.append(fault := Fault(self._own.carried))
        self.pending[fault] = flag, message
        self._since_batch += 1

    def shared(self, owner: Hashable, message: Message) -> Buffer:
        """A deferred flag that an owner's kernels share until it is read."""
        if owner not in self._shared:
            if self._collected is None:
                self._keep_up()
            if not self._spare:
                self._spare += self._more()
            flag = self._spare.popleft()
            self.defer(flag, message)
            self._shared[owner] = flag
        return self._shared[owner]

    def collect(self, launch: Callable[[T], None], argument: T) -> Faults:
        """Does `launch(argument)` with flags of its own. No wait raises their errors: its results must."""
        self._keep_up()
        shared, self._shared = self._shared, {}
        collected: list[Fault] = []
        self._collected = collected
        try:
            launch(argument)
        finally:
            self._shared, self._collected = shared, None
        return frozenset(collected)

    def unresolved(self, faults: Faults) -> Faults:
        """Those that have failed, or still may."""
        pending = self.pending.keys()
        if pending >= faults:
            return faults
        failed = sorted((fault for fault in faults if fault.error), key=_by_age)
        return frozenset(pending & faults).union(failed[:_MOST_KEPT])

    def publish(self, faults: Faults) -> None:
        """Leaves these to any thread's `check_all`, since they reach an array that cannot carry them."""
        for fault in sorted(faults, key=_by_age):
            fault.inbox, fault.reported = self._public, False
            if fault.error:
                _deliver(fault)

    def check(self) -> None:
        """Reads the pending flags. Raises, once, the first error of this thread that no array carries."""
        while self.pending:
            self._batch = None
            faults, block = self._gather()
            codes = np.empty(len(faults), np.int32)
            self._device.read(codes, block)
            self._resolve(faults, codes)
        _raise_once(self._own.bare)

    def check_all(self) -> None:
        """As `check`, for every error of this thread that has not been raised, and the published ones."""
        self.check()
        _raise_once(self._own.carried, self._public)

    def forget(self) -> None:
        """Drops what `check` would raise."""
        self._own.bare = []
        self._shared.clear()

    def _keep_up(self) -> None:
        """Now and then takes the batch that has arrived, and sends for the next."""
        if self._since_batch < BATCH:
            return
        self._since_batch = 0
        if self._batch:
            faults, arrival = self._batch
            if (arrived := arrival()) is None:
                return
            self._batch = None
            self._resolve(faults, arrived.view(np.int32))
        faults, block = self._gather()
        self._batch = faults, self._device.read_later(block, 4 * len(faults))

    def _gather(self) -> tuple[list[Fault], Buffer]:
        """The oldest pending faults, and a buffer with their codes. No later kernel gets their flags."""
        self._shared.clear()
        self._since_batch = 0
        faults = list(itertools.islice(self.pending, MOST_BYTES // 4))
        if len(faults) == 1:
            return faults, self.pending[faults[0]][0]
        place = 0
        for first, count in self._runs([self.pending[fault][0] for fault in faults]):
            self._device.copy(self._block, first, 0, 4 * count, 4 * place)
            place += count
        return faults, self._block

    def _more(self) -> list[Buffer]:
        return [self.new()]

    def _runs(self, flags: list[Buffer]) -> list[tuple[Buffer, int]]:
        """Each flag that does not lie right after the one before, with how many then follow from it."""
        return [(flag, 1) for flag in flags]

    def _resolve(self, faults: Sequence[Fault], codes: Array) -> None:
        for fault, code in zip(faults, codes.tolist()):
            flag, message = self.pending.pop(fault)
            if code:
                fault.error = message(code)
                _deliver(fault)
            elif len(self._spare) < MOST_BYTES // 4:
                self._spare.append(flag)


def raise_first(faults: Iterable[Fault]) -> None:
    """Raises the error of the earliest that has failed, if any. It stands for the others too."""
    if failed := [fault for fault in faults if fault.error]:
        for fault in failed:
            fault.reported = True
        raise IndexError(min(failed, key=_by_age).error)


def _deliver(fault: Fault) -> None:
    inbox = fault.inbox
    inbox[:] = [other for other in inbox if not other.reported]
    if len(inbox) < _MOST_KEPT:
        inbox.append(fault)


def _raise_once(*inboxes: list[Fault]) -> None:
    unreported = [fault for inbox in inboxes for fault in inbox if not fault.reported]
    for inbox in inboxes:
        inbox.clear()
    raise_first(unreported)
