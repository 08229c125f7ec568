"""What a way to launch kernels must provide. `devices.py` lists the back ends that do."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Protocol

from opsmith.core.dtypes import Array
from opsmith.core.errors import DeviceError
from opsmith.core.problem import View

from .flags import Arrival
from .flags import RangeFlags as RangeFlags

# Only the device that made one looks inside it.
# A buffer has a `size` in bytes, and is freed with its last reference.
Buffer = Any
Kernel = Any


class Program(Protocol):
    def kernel(self, name: str) -> Kernel: ...


class HostMemory(Protocol):
    """Lets kernels work on NumPy arrays where they lie."""

    def borrow(self, host: Array) -> Buffer:
        """A buffer over a contiguous, non-empty array."""

    def hand_back(self, borrowed: Sequence[Buffer]) -> None:
        """Waits, so that the arrays beneath these buffers hold what the kernels wrote."""


class Exchange(Protocol):
    """Lets other libraries work on a device's buffers where they lie."""

    @property
    def dlpack_device(self) -> tuple[int, int]: ...

    @property
    def stream(self) -> int: ...

    def share(self, buffer: Buffer) -> int:
        """Its address. From now on, work that the device does not know of may use the buffer."""

    def order_before(self, stream: int) -> None:
        """Makes what another stream queues next wait for the work queued here so far."""


class Device(Protocol):
    """One device with one queue, which runs in order. Every method is thread-safe, and raises `DeviceError`.

    A back end subclasses this, and writes the methods from `program` to `release_idle`.
    """

    backend: str  # as OPSMITH_BACKEND names it
    name: str
    identity: str  # what a compiled program depends on, apart from its source and options
    options: str  # of its compiler
    is_cpu: bool
    is_simulator: bool
    nvidia_generation: int  # the major compute capability, or 0 for another make
    float64: bool
    compute_units: int
    max_group: int
    local_bytes: int
    most_local_bytes: int  # for a work-group that has a compute unit to itself
    vector_bytes: int
    cache_bytes: int
    memory_bytes: int
    max_buffer_bytes: int
    host_memory: HostMemory | None
    exchange: Exchange | None
    lock: threading.RLock  # held while several commands must stay together
    flags: RangeFlags

    def program(self, source: str) -> Program:
        """Compiles OpenCL C, or finds it in a cache. The error of a failed build holds the compiler's log."""

    def allocate(self, nbytes: int) -> Buffer:
        """A buffer of at least this size, with any contents."""

    def write(self, buffer: Buffer, host: Array) -> None:
        """Copies a contiguous array to the start of a buffer. The array may change once this returns."""

    def read(self, host: Array, buffer: Buffer, start: int = 0) -> None:
        """Fills a contiguous, non-empty array from byte `start` of a buffer, after the work queued so far."""

    def copy(self, target: Buffer, source: Buffer, start: int, nbytes: int, to: int = 0) -> None:
        """Queues a copy from byte `start` of `source` to byte `to` of `target`."""

    def clear(self, buffer: Buffer, nbytes: int) -> None:
        """Queues the zeroing of a buffer's first bytes."""

    def launch(
        self, kernel: Kernel, groups: int, group_size: int, args: Sequence[Buffer | bytes | None]
    ) -> None:
        """Queues `groups` work-groups of a kernel."""

    def finish(self) -> None:
        """Waits for the queued work. Raises, once, if any of it failed."""

    def release_idle(self) -> None:
        """Gives back any memory that it keeps for later buffers."""

    def read_later(self, buffer: Buffer, nbytes: int) -> Arrival:
        """Queues a read of at most `flags.MOST_BYTES`, and gives up any earlier one. Nothing waits for it.

        By default it never arrives, and flags are then kept until the next wait.
        """
        return lambda: None

    def as_one(self, commands: Sequence[Callable[[], None]]) -> Callable[[], None]:
        """A function that queues these calls of `launch`, `copy` and `clear`, perhaps as a single command."""

        def queue() -> None:
            for command in commands:
                command()

        return queue

    def wait(self) -> None:
        """As `finish`, and raises, once, an `IndexError` of this thread that no array carries."""
        with self.lock:
            try:
                self.finish()
            except DeviceError:
                self.flags.forget()
                raise
            self.flags.check()

    def synchronize(self) -> None:
        """As `wait`, also for the streams of other libraries, and for errors that no array has raised yet."""
        with self.lock:
            self.wait()
            self.flags.check_all()

    def download(self, host: Array, buffer: Buffer, start: int = 0) -> None:
        """As `read`, and raises what `wait` would. An index out of range leaves `host` as it was."""
        with self.lock:
            if self.flags.pending:
                self.wait()
            if host.size:
                self.read(host, buffer, start)
            self.wait()

    def check_size(self, nbytes: int) -> None:
        if nbytes > self.max_buffer_bytes:
            raise DeviceError(
                f"A tensor of {nbytes:,} bytes is past the largest buffer that {self.name} allows, "
                f"{self.max_buffer_bytes:,} bytes. Split the call into smaller ones."
            )


class ForeignArrays(Protocol):
    """Those arrays of one call that another library keeps in a device's memory."""

    device: Device
    places: dict[str, tuple[Buffer, View]]  # by tensor

    def new_output(self, name: str, view: View) -> Any:
        """An array of that library, which joins `places`. With None, the output is a device array."""
        return None

    def acquire(self) -> None:
        """Makes what the device queues next wait for the work that the arrays depend on."""

    def release(self, outputs: Iterable[str]) -> None:
        """Makes that library's next use of these outputs wait for the work queued so far."""


class Backend(Protocol):
    """The functions of a back end's package."""

    def open_device(self, name: str) -> Device | None:
        """The device that a value of OPSMITH_DEVICE names, or None to leave it to the next back end."""

    def devices_in_use(self) -> list[Device]: ...

    def adopt(
        self, arguments: Mapping[str, Any], written: Collection[str], masks: Collection[str]
    ) -> ForeignArrays | None:
        """Those of a call's arrays that this back end can use in place, if there are any.

        `written` names the outputs, and `masks` the tensors of bools.
        """
