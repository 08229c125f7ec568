"""A device that OpenCL drives, through one queue."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from opsmith.core.dtypes import Array
from opsmith.core.errors import DeviceError

from ..base import Buffer
from ..flags import Arrival, RangeFlags
from . import buffers, drivers, loader
from .binaries import Compiler, Kernel, Program
from .limits import LARGE_BUFFERS, Described
from .transfers import PinnedTransfers

if TYPE_CHECKING:
    import pyopencl as cl

# The host runs at most this many commands ahead of the device.
MAX_EVENTS = 2048

_INTEL_ALLOW_UNRESTRICTED_SIZE = 1 << 23
_UNUSED_BYTES = 256
_ZERO = np.zeros(1, np.uint8)


class OpenCLDevice(Described):
    backend = "opencl"
    exchange = None

    def __init__(self, info: drivers.DeviceInfo, queue: cl.CommandQueue | None = None) -> None:
        """Without `queue`, which must run in order, it opens a context of its own."""
        import pyopencl as cl

        super().__init__(info)
        drivers.warn_of_shortcomings(info)
        handle = info.handle
        flags: int = cl.mem_flags.READ_WRITE | _INTEL_ALLOW_UNRESTRICTED_SIZE * (
            LARGE_BUFFERS in self.options
        )
        if info.is_pocl:
            loader.set_up_pocl()

        try:
            self.context = queue.context if queue else cl.Context([handle])
            self.queue = queue or cl.CommandQueue(self.context)
            # In place of a null pointer, on which Mesa's rusticl crashes. No kernel reads or writes it.
            self._unused = cl.Buffer(self.context, flags, _UNUSED_BYTES) if info.is_rusticl else None
        except cl.Error as error:
            raise self._failure("open", error) from error
        self.lock = threading.RLock()
        self.flags = RangeFlags(self)
        self.host_memory = self if self.is_cpu else None
        self._maps_block = info.is_rusticl  # It refuses to unmap a buffer before the map has run.

        idle_bytes = min(self.memory_bytes // 8, 1 << 30) if self.is_cpu else self.memory_bytes // 8
        if self.is_simulator:
            # Rounded or reused buffers would hide the faults that a simulator is there to find.
            idle_bytes = 0
        self.pool = buffers.Pool(self, self.queue, flags, idle_bytes)
        self.transfers = PinnedTransfers(self.queue) if info.kind == "gpu" else None
        self._compiler = Compiler(self.context, info, self.options)

        self.cl = cl
        self._events: list[cl.Event] = []
        self._error: DeviceError | None = None

    @property
    def may_raise(self) -> bool:
        """Whether the next `wait` may have an error to raise."""
        return bool(self.flags.unchecked or self._error)

    def program(self, source: str) -> Program:
        return self._compiler.program(source)

    def allocate(self, nbytes: int) -> Buffer:
        loader.refuse_if_forked()
        with self.lock:
            return self.pool.allocate(nbytes)

    def borrow(self, host: Array) -> Buffer:
        loader.refuse_if_forked()
        self.check_size(host.nbytes)
        try:
            return buffers.borrow(self.queue, host)
        except self.cl.Error as error:
            raise self._failure("use host memory", error) from error

    def hand_back(self, borrowed: Sequence[Buffer]) -> None:
        loader.refuse_if_forked()
        with self.lock:
            try:
                for buffer in borrowed:
                    buffers.queue_hand_back(self.queue, buffer, blocking=self._maps_block)
            except self.cl.Error as error:
                raise self._failure("return a result", error) from error
            self.wait()

    def write(self, buffer: Buffer, host: Array) -> None:
        loader.refuse_if_forked()
        if host.size:
            try:
                if self.transfers and self.transfers.takes(host):
                    self.transfers.write(buffer, host)
                else:
                    self.cl.enqueue_copy(self.queue, buffer, host)
            except self.cl.Error as error:
                raise self._failure("receive an array", error) from error

    def read(self, host: Array, buffer: Buffer, start: int = 0) -> None:
        loader.refuse_if_forked()
        try:
            if self.transfers and self.transfers.takes(host):
                self.transfers.read(host, buffer, start)
            else:
                self.cl.enqueue_copy(self.queue, host, buffer, src_offset=start)
        except self.cl.Error as error:
            raise self._failure("return a result", error) from error

    def read_later(self, buffer: Buffer, nbytes: int) -> Arrival:
        loader.refuse_if_forked()
        host = np.empty(nbytes, np.uint8)
        try:
            event = self.cl.enqueue_copy(self.queue, host, buffer, is_blocking=False)
            self.queue.flush()
        except self.cl.Error as error:
            raise self._failure("return a result", error) from error
        done = self.cl.command_execution_status.COMPLETE
        return lambda: host if event.command_execution_status == done else None

    def copy(self, target: Buffer, source: Buffer, start: int, nbytes: int, to: int = 0) -> None:
        loader.refuse_if_forked()
        if nbytes:
            with self.lock:
                try:
                    event = self.cl.enqueue_copy(
                        self.queue, target, source, src_offset=start, dst_offset=to, byte_count=nbytes
                    )
                except self.cl.Error as error:
                    raise self._failure("copy an array", error) from error
                self._track(event)

    def clear(self, buffer: Buffer, nbytes: int) -> None:
        loader.refuse_if_forked()
        if nbytes:
            with self.lock:
                try:
                    self._track(self.cl.enqueue_fill_buffer(self.queue, buffer, _ZERO, 0, nbytes))
                except self.cl.Error as error:
                    raise self._failure("clear an array", error) from error

    def launch(
        self, kernel: Kernel, groups: int, group_size: int, args: Sequence[Buffer | bytes | None]
    ) -> None:
        loader.refuse_if_forked()
        if not groups:
            return
        with self.lock:
            try:
                if self._unused is not None:
                    args = [self._unused if value is None else value for value in args]
                kernel.bind(args)
                event = self.cl.enqueue_nd_range_kernel(
                    self.queue, kernel.handle, (groups * group_size,), (group_size,)
                )
            except self.cl.Error as error:
                action = f"launch {kernel.function_name} as {groups} groups of {group_size}"
                raise self._failure(action, error) from error
            self._track(event)

    def finish(self) -> None:
        loader.refuse_if_forked()
        with self.lock:
            try:
                self.queue.finish()
            except self.cl.Error as error:
                self._error = self._error or self._failure("finish its work", error)
            self._retire(len(self._events))
            self.pool.trim()
            failure, self._error = self._error, None
        if failure:
            raise failure

    def release_idle(self) -> None:
        with self.lock:
            self.pool.release_idle()

    def _track(self, event: cl.Event) -> None:
        self._events.append(event)
        if len(self._events) >= MAX_EVENTS:
            # The newer half keeps the device busy meanwhile. A failure shows in the status.
            with contextlib.suppress(self.cl.Error):
                self._events[MAX_EVENTS // 2 - 1].wait()
            self._retire(MAX_EVENTS // 2)

    def _retire(self, count: int) -> None:
        """Checks the oldest events, which have ended. Some drivers report a failed kernel nowhere else."""
        ended, self._events = self._events[:count], self._events[count:]
        status = self.cl.event_info.COMMAND_EXECUTION_STATUS
        try:
            code = min((cast(int, event.get_info(status)) for event in ended), default=0)
        except self.cl.Error as error:
            code = error.code
        if code < 0 and not self._error:
            cause = self.cl.status_code.to_string(code, "status %d")  # type: ignore[operator]
            self._error = self._failure("run a kernel", cause)

    def _failure(self, action: str, cause: object) -> DeviceError:
        message = f"{self.name} failed to {action}: {cause}"
        if "ALLOCATION_FAILURE" in message or "OUT_OF_HOST_MEMORY" in message:
            message += ". It has too little memory: delete some arrays, or use smaller tensors."
        return DeviceError(message)
