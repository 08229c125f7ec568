"""Notes the commands of a sequence of calls, so that the host can queue them again at little cost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from opsmith.backend.base import Buffer, Device
from opsmith.backend.flags import Message
from opsmith.core.errors import ArgumentError
from opsmith.plan import Plan, policy


class Tape:
    """The commands so far. They keep their buffers alive."""

    def __init__(self) -> None:
        self.device: Device | None = None
        self.commands: list[Callable[[], None]] = []
        self.flags: dict[Hashable, tuple[Buffer, Message | None]] = {}
        self._scratch: dict[tuple[int, int], Buffer] = {}  # by size and number. Each call reuses these
        self._taken: Counter[int] = Counter()

    def note(self, device: Device, command: Callable[..., None], *args: Any) -> None:
        self._be_on(device)
        self.commands.append(partial(command, *args))

    def note_run(self, plan: Plan, tensors: Sequence[Buffer]) -> None:
        device = self._be_on(plan.device)
        self._taken.clear()

        def allocate(nbytes: int) -> Buffer:
            self._taken[nbytes] += 1
            if (key := (nbytes, self._taken[nbytes])) not in self._scratch:
                self._scratch[key] = device.allocate(nbytes)
            return self._scratch[key]

        def flag_of(position: int) -> Buffer:
            # Where sizes decide, the call has shown that the flag stays clear.
            key = (plan, position) if plan.reports_late else None
            if key not in self.flags:
                self.flags[key] = device.flags.new(), key and plan.message_of(position)
            return self.flags[key][0]

        plan.queue(tensors, allocate, flag_of, partial(self.note, device, device.launch))

    def _be_on(self, device: Device) -> Device:
        if self.device not in (None, device):
            raise ArgumentError(f"capture: expected arrays on {self.device}, got one on {device}")
        self.device = device
        return device


current: ContextVar[Tape | None] = ContextVar("tape", default=None)


class Captured:
    """What a block of `opsmith.capture()` did on the device."""

    def __init__(self) -> None:
        self._tape: Tape | None = None
        self._queue: Callable[[], None] = lambda: None
        self._flags: list[tuple[Buffer, Message]] = []

    def replay(self) -> None:
        """Queues that work again, on the same arrays and with the same params."""
        if self._tape is None:
            raise RuntimeError("replay: the block of this capture has not ended, or has raised an error")
        refuse("replay another capture")
        if not (device := self._tape.device):
            return
        with device.lock:
            self._queue()
            for flag, message in self._flags:
                device.copy(device.flags.shared(message, message), flag, 0, 4)

    def _finish(self, tape: Tape) -> None:
        if device := tape.device:
            self._queue = device.as_one(tape.commands)
            self._flags = [
                (flag, partial(_reported, device, flag, message))
                for flag, message in tape.flags.values()
                if message
            ]
        self._tape = tape


def _reported(device: Device, flag: Buffer, message: Message, code: int) -> str:
    """A replay's flag stays set until its error is found."""
    device.clear(flag, 4)
    return f"{message(code)} (in a replay)"


@contextmanager
def capture() -> Iterator[Captured]:
    """Runs the block as usual, and keeps this thread's work on device arrays for `.replay()`."""
    refuse("start another capture")
    captured, tape = Captured(), Tape()
    rules = policy.current.get()
    with _set_to(tape), policy.forced(policy.CAPTURED if rules is policy.DEFAULT else rules):
        yield captured
    captured._finish(tape)


def paused() -> AbstractContextManager[None]:
    """For the work of a first call that is no part of its results, such as its probe."""
    return _set_to(None)


@contextmanager
def _set_to(tape: Tape | None) -> Iterator[None]:
    token = current.set(tape)
    try:
        yield
    finally:
        current.reset(token)


def queue(device: Device, command: Callable[..., None], *args: Any) -> None:
    """Calls a method of the device, also in the replays of a capture."""
    command(*args)
    if tape := current.get():
        tape.note(device, command, *args)


def refuse(action: str) -> None:
    if current.get():
        raise RuntimeError(f"A replay could not {action}. Do that outside the block of opsmith.capture().")
