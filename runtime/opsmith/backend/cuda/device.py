"""A GPU that CUDA drives: on a stream of its own, or for a while on that of a caller."""

from __future__ import annotations

import functools
import operator
import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from opsmith.core import dlpack
from opsmith.core.dtypes import Array

from ..base import Buffer
from ..flags import MOST_BYTES, Arrival, RangeFlags
from ..opencl import loader
from ..opencl.binaries import PtxCompiler
from ..opencl.drivers import DeviceInfo
from ..opencl.limits import Described
from .driver import Context, checked, refuse_in_capture
from .flags import HostFlags, PackedFlags
from .memory import Memory, PinnedTransfers, Pool, pinned
from .modules import Function, Module, Modules

T = TypeVar("T")

Allocator = Callable[[int], Memory]


class CudaDevice(Described):
    backend = "cuda"
    host_memory = None

    def __init__(self, info: DeviceInfo, ordinal: int) -> None:
        super().__init__(info)
        self.max_buffer_bytes = self.memory_bytes
        self.dlpack_device = dlpack.CUDA, ordinal
        self.exchange = self
        self.lock = threading.RLock()
        self.context = context = Context(ordinal, self.name)
        own = context.call("open", "cuStreamCreate", int(context.cu.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self.stream = int(own)
        self.pool = Pool(context, self.memory_bytes)
        self.transfers = PinnedTransfers(context, self.stream)
        self.host_flags = HostFlags(self, context)
        self._landing = pinned(context, MOST_BYTES)  # of `read_later`, with the event after its last copy
        self._landed = context.record(self.stream)
        compiler = PtxCompiler(info.handle, self.options)
        self._modules = Modules(context, compiler.ptx, f"{self.identity} {self.options}")
        self._configuration = functools.lru_cache(4096)(context.launch_configuration)
        self._kept: deque[tuple[Any, object]] = deque()  # each with the event after its last use
        # What commands go to. `run_on` changes these under the lock, which every command takes.
        self.flags: RangeFlags = PackedFlags(self)
        self._stream = self.stream
        self._allocate: Allocator = self.pool.allocate

    def run_on(self, stream: int, allocate: Allocator, work: Callable[[Any], T], argument: Any) -> T:
        """Does `work(argument)` on a caller's stream, and with the caller's memory for scratch."""
        with self.lock:
            before = self._stream, self._allocate, self.flags
            self._stream, self._allocate, self.flags = stream, allocate, self.host_flags
            try:
                return work(argument)
            finally:
                self._stream, self._allocate, self.flags = before

    def program(self, source: str) -> Module:
        loader.refuse_if_forked()
        return self._modules.module(source)

    def allocate(self, nbytes: int) -> Buffer:
        loader.refuse_if_forked()
        if nbytes > self.max_buffer_bytes:
            self.check_size(nbytes)
        with self.lock:
            return self._allocate(nbytes)

    def write(self, buffer: Buffer, host: Array) -> None:
        with self.lock:
            refuse_in_capture()
            if self._stream == self.stream and self.transfers.takes(host):
                self.transfers.write(buffer, host)
            elif host.size:
                self._queue(
                    "receive an array", "cuMemcpyHtoDAsync", int(buffer), host.ctypes.data, host.nbytes
                )
                self._queue("receive an array", "cuStreamSynchronize")

    def read(self, host: Array, buffer: Buffer, start: int = 0) -> None:
        with self.lock:
            refuse_in_capture()
            if self._stream == self.stream and self.transfers.takes(host):
                self.transfers.read(host, buffer, start)
            else:
                source = int(buffer) + start
                self._queue("return a result", "cuMemcpyDtoHAsync", host.ctypes.data, source, host.nbytes)
                self._queue("return a result", "cuStreamSynchronize")

    def read_later(self, buffer: Buffer, nbytes: int) -> Arrival:
        host = self._landing[:nbytes]
        with self.lock:
            self._queue("return a result", "cuMemcpyDtoHAsync", host.ctypes.data, int(buffer), nbytes)
            self._queue("mark a stream", "cuEventRecord", self._landed)
        return lambda: host if self._has_passed(self._landed) else None

    def copy(self, target: Buffer, source: Buffer, start: int, nbytes: int, to: int = 0) -> None:
        if nbytes:
            self._queue("copy an array", "cuMemcpyDtoDAsync", int(target) + to, int(source) + start, nbytes)

    def clear(self, buffer: Buffer, nbytes: int) -> None:
        if nbytes:
            self._queue("clear an array", "cuMemsetD8Async", int(buffer), 0, nbytes)

    def launch(
        self, kernel: Function, groups: int, group_size: int, args: Sequence[Any], stream: int | None = None
    ) -> None:
        loader.refuse_if_forked()
        if not groups:
            return
        cu = self.context.cu
        with self.lock:
            kernel.bind(args)
            stream = self._stream if stream is None else stream
            configuration = self._configuration(groups, group_size, stream, kernel.starts_early)
            result = cu.cuLaunchKernelEx(configuration, kernel.handle, kernel.parameters, 0)
            if result[0]:
                # Most often the thread has another context, or none. To ask that first would cost more.
                with self.context.current():
                    result = cu.cuLaunchKernelEx(configuration, kernel.handle, kernel.parameters, 0)
                action = f"launch {kernel.function_name} as {groups} groups of {group_size}"
                checked(result, f"{self.name} failed to {action}")

    def as_one(self, commands: Sequence[Callable[[], None]]) -> Callable[[], None]:
        """As a graph. It is captured on a stream of its own, which no other library can have joined."""
        call, cu, action = self.context.call, self.context.cu, "make a graph"
        stream = int(call(action, "cuStreamCreate", int(cu.CUstream_flags.CU_STREAM_NON_BLOCKING)))
        call(
            action, "cuStreamBeginCapture", stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        )
        try:
            self.run_on(stream, self._allocate, operator.call, super().as_one(commands))
        finally:
            graph = call(action, "cuStreamEndCapture", stream)
            call(action, "cuStreamDestroy", stream)
        ready = call(action, "cuGraphInstantiate", graph, 0)
        call(action, "cuGraphDestroy", graph)
        queue = functools.partial(self._queue, "launch a graph", "cuGraphLaunch", ready)
        weakref.finalize(queue, cu.cuGraphExecDestroy, ready).atexit = False
        return queue

    def finish(self) -> None:
        with self.lock:
            refuse_in_capture()
            self._queue("run a kernel", "cuStreamSynchronize")
            self._drop_finished()
            self.pool.trim()

    def release_idle(self) -> None:
        with self.lock:
            self.pool.release_idle()

    def synchronize(self) -> None:
        self.context.call("run a kernel", "cuCtxSynchronize")
        super().synchronize()
        self.host_flags.raise_late()

    def share(self, buffer: Buffer) -> int:
        self.pool.share(buffer)
        return int(buffer)

    def order_before(self, stream: int) -> None:
        self.context.order(self.stream, stream)

    def keep_until_done(self, owner: object) -> None:
        """Keeps memory of another library alive for the work queued so far."""
        with self.lock:
            self._drop_finished()
            self._kept.append((self.context.record(self.stream), owner))

    def _drop_finished(self) -> None:
        while self._kept and self._has_passed(self._kept[0][0]):
            self.context.call("drop an event", "cuEventDestroy", self._kept.popleft()[0])

    def _has_passed(self, event: Any) -> bool:
        with self.context.current():
            return not self.context.cu.cuEventQuery(event)[0]

    def _queue(self, action: str, function: str, *args: Any) -> None:
        with self.lock:
            self.context.call(action, function, *args, self._stream)
