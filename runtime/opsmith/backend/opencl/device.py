"""An open device: its limits, its one queue, and the errors that surface when that queue is waited for."""

from __future__ import annotations

import atexit
import contextlib
import os
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np

from opsmith.core.dtypes import Array
from opsmith.core.errors import DeviceError

from . import buffers, drivers, loader
from .binaries import Compiler, Program
from .buffers import Buffer
from .transfers import Pinned

if TYPE_CHECKING:
    import pyopencl as cl

__all__ = ["Buffer", "Device", "Program", "current_device", "device_on", "get_device", "synchronize"]

# The host runs at most this far ahead of the device, in commands and in unread flags.
MAX_EVENTS = 2048
MAX_DEFERRED = 256
# The callers' queues that stay open, with their programs and idle buffers.
MAX_QUEUES = 16

_INTEL_ALLOW_UNRESTRICTED_SIZE = 1 << 23
_ZERO = np.zeros(1, np.int32)


class Device:
    """One physical device. Get it from `current_device` or `get_device`. All methods are thread-safe."""

    def __init__(self, info: drivers.DeviceInfo, queue: cl.CommandQueue | None = None) -> None:
        """Without `queue`, which must run in order, it opens a context of its own."""
        import pyopencl as cl

        handle = info.handle
        self.name = info.name
        self.identity = info.identity
        self.is_cpu = info.kind == "cpu"
        self.is_simulator = info.kind == "simulator"
        self.is_nvidia = info.platform.startswith("NVIDIA")
        self.nvidia_generation: int = handle.compute_capability_major_nv if self.is_nvidia else 0
        self.float64 = info.float64
        self.compute_units: int = handle.max_compute_units
        self.max_group: int = min(handle.max_work_group_size, handle.max_work_item_sizes[0])
        self.local_bytes: int = handle.local_mem_size
        self.most_local_bytes = self.local_bytes
        if self.nvidia_generation == 9:
            self.most_local_bytes = 224 << 10  # Hopper reports 48 KB, but runs static arrays of this size.
        self.memory_bytes = info.memory_bytes
        self.max_buffer_bytes: int = handle.max_mem_alloc_size
        self.vector_bytes: int = 4 * max(handle.native_vector_width_float, 1)

        options = ["-cl-std=CL1.2", "-w"]  # Some compilers print their warnings to the terminal.
        flags: int = cl.mem_flags.READ_WRITE
        if handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        if self.is_simulator:
            options.append("-cl-opt-disable")  # Oclgrind can crash on optimised code.
            options.append("-Dalways_inline=unused")  # It cannot run what inlining a returned struct leaves.
        if info.kind == "gpu" and info.platform.startswith("Intel") and self.memory_bytes > 4 << 30:
            options.append("-cl-intel-greater-than-4GB-buffer-required")
            flags |= _INTEL_ALLOW_UNRESTRICTED_SIZE
            self.max_buffer_bytes = self.memory_bytes
        self.options = " ".join(options)

        if info.is_pocl:
            # Else PoCL compiles each kernel again at its launch, beside the version in the cached binary.
            os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")

        try:
            self.context = queue.context if queue else cl.Context([handle])
            self.queue = queue or cl.CommandQueue(self.context)
        except cl.Error as error:
            raise self._failure("open", error) from error
        self.lock = threading.RLock()

        idle_bytes = min(self.memory_bytes // 8, 1 << 30) if self.is_cpu else self.memory_bytes // 8
        if self.is_simulator:
            # Rounded or reused buffers would hide the faults that a simulator is there to find.
            idle_bytes = 0
        self.pool = buffers.Pool(self.queue, flags, self.memory_bytes, self.max_buffer_bytes, idle_bytes)
        self.pinned = Pinned(self.queue) if info.kind == "gpu" else None
        self._compiler = Compiler(self.queue, self.options, self.identity, use_disk=not self.is_simulator)

        self._cl = cl
        self._events: list[cl.Event] = []
        self._deferred: list[tuple[Buffer, Callable[[int], str]]] = []
        self._pending: dict[Hashable, Buffer] = {}
        self._device_error: DeviceError | None = None
        self._index_error: IndexError | None = None

    def __repr__(self) -> str:
        return f"<Device {self.name}>"

    @property
    def may_raise(self) -> bool:
        """Whether the next `wait` may have an error to raise."""
        return bool(self._deferred or self._index_error or self._device_error)

    def program(self, source: str) -> Program:
        """The built program. A failed build is a `DeviceError` that holds the compiler's log."""
        return self._compiler.program(source)

    def allocate(self, nbytes: int) -> Buffer:
        """A buffer of at least this size, with any contents. It is freed with its last reference."""
        loader.refuse_if_forked()
        with self.lock:
            return self.pool.allocate(nbytes)

    def borrow(self, host: Array) -> Buffer:
        """A buffer over a contiguous, non-empty array. A CPU device reads and writes it in place."""
        loader.refuse_if_forked()
        self.pool.check_size(host.nbytes)
        try:
            return buffers.borrow(self.queue, host)
        except self._cl.Error as error:
            raise self._failure("use host memory", error) from error

    def hand_back(self, borrowed: Sequence[Buffer]) -> None:
        """Waits, so that the arrays beneath these buffers hold what the kernels wrote."""
        loader.refuse_if_forked()
        with self.lock:
            try:
                for buffer in borrowed:
                    buffers.queue_hand_back(self.queue, buffer)
            except self._cl.Error as error:
                raise self._failure("return a result", error) from error
            self.wait()

    def write(self, buffer: Buffer, host: Array) -> None:
        """Copies a contiguous array to the start of a buffer. The array may change once this returns."""
        loader.refuse_if_forked()
        if host.size:
            try:
                if self.pinned and self.pinned.takes(host):
                    self.pinned.write(buffer, host)
                else:
                    self._cl.enqueue_copy(self.queue, buffer, host)
            except self._cl.Error as error:
                raise self._failure("receive an array", error) from error

    def read(self, host: Array, buffer: Buffer, start: int = 0) -> None:
        """Fills a contiguous array from byte `start` of a buffer, and raises what `wait` would."""
        loader.refuse_if_forked()
        with self.lock:
            if self._deferred or self._index_error:
                self.wait()
            if host.size:
                self._read(host, buffer, start)
            self.wait()

    def copy(self, target: Buffer, source: Buffer, start: int, nbytes: int) -> None:
        """Queues a copy from byte `start` of `source` to the start of `target`."""
        loader.refuse_if_forked()
        if nbytes:
            with self.lock:
                try:
                    event = self._cl.enqueue_copy(
                        self.queue, target, source, src_offset=start, byte_count=nbytes
                    )
                except self._cl.Error as error:
                    raise self._failure("copy an array", error) from error
                self._track(event)

    def launch(
        self, kernel: cl.Kernel, groups: int, group_size: int, args: Sequence[Buffer | bytes | None]
    ) -> None:
        """Queues `groups` work-groups of a kernel. A failure while it runs is raised by the next `wait`."""
        loader.refuse_if_forked()
        if not groups:
            return
        with self.lock:
            try:
                for index, value in enumerate(args):
                    if type(value) is bytes:
                        # `set_arg` takes a hundred times as long on bytes: it tries other types first.
                        kernel._set_arg_buf(index, value)  # type: ignore[attr-defined]
                    else:
                        kernel.set_arg(index, value)
                event = self._cl.enqueue_nd_range_kernel(
                    self.queue, kernel, (groups * group_size,), (group_size,)
                )
            except self._cl.Error as error:
                action = f"launch {kernel.function_name} as {groups} groups of {group_size}"
                raise self._failure(action, error) from error
            self._track(event)

    def wait(self) -> None:
        """Finishes all queued work. Raises, once, the first failure or out-of-range read in it."""
        loader.refuse_if_forked()
        with self.lock:
            try:
                self.queue.finish()
            except self._cl.Error as error:
                self._device_error = self._device_error or self._failure("finish its work", error)
            self._retire(len(self._events))
            if self._deferred:
                self._settle_flags()
            self.pool.trim()
            failure = self._device_error or self._index_error
            self._device_error = self._index_error = None
        if failure:
            raise failure

    def new_flag(self) -> Buffer:
        """A zeroed int32, which a kernel sets to a nonzero code when it meets an index out of range."""
        flag = self.allocate(_ZERO.nbytes)
        with self.lock:
            try:
                self._track(self._cl.enqueue_fill_buffer(self.queue, flag, _ZERO, 0, _ZERO.nbytes))
            except self._cl.Error as error:
                raise self._failure("clear a flag", error) from error
        return flag

    def read_flag(self, flag: Buffer) -> int:
        """The flag's code once the work queued so far is done."""
        loader.refuse_if_forked()
        code = np.empty_like(_ZERO)
        self._read(code, flag, 0)
        return int(code[0])

    def defer(self, flag: Buffer, message: Callable[[int], str]) -> None:
        """Has the next `wait` raise `IndexError(message(code))` if the kernels queued so far set the flag."""
        loader.refuse_if_forked()
        with self.lock:
            self._deferred.append((flag, message))
            if len(self._deferred) >= MAX_DEFERRED:
                self._settle_flags()

    def pending_flag(self, owner: Hashable, message: Callable[[int], str]) -> Buffer:
        """A deferred flag that an owner's kernels share until it is read. Queue them under the same lock."""
        if owner not in self._pending:
            if len(self._deferred) + 1 >= MAX_DEFERRED:
                self._settle_flags()
            self._pending[owner] = self.new_flag()
            self._deferred.append((self._pending[owner], message))
        return self._pending[owner]

    def _read(self, host: Array, buffer: Buffer, start: int) -> None:
        try:
            if self.pinned and self.pinned.takes(host):
                self.pinned.read(host, buffer, start)
            else:
                self._cl.enqueue_copy(self.queue, host, buffer, src_offset=start)
        except self._cl.Error as error:
            raise self._failure("return a result", error) from error

    def _track(self, event: cl.Event) -> None:
        self._events.append(event)
        if len(self._events) >= MAX_EVENTS:
            # The newer half keeps the device busy meanwhile. A failure shows in the status.
            with contextlib.suppress(self._cl.Error):
                self._events[MAX_EVENTS // 2 - 1].wait()
            self._retire(MAX_EVENTS // 2)

    def _retire(self, count: int) -> None:
        """Checks the oldest events, which have ended. Some drivers report a failed kernel nowhere else."""
        ended, self._events = self._events[:count], self._events[count:]
        status = self._cl.event_info.COMMAND_EXECUTION_STATUS
        try:
            code = min((cast(int, event.get_info(status)) for event in ended), default=0)
        except self._cl.Error as error:
            code = error.code
        if code < 0 and not self._device_error:
            cause = self._cl.status_code.to_string(code, "status %d")  # type: ignore[operator]
            self._device_error = self._failure("run a kernel", cause)

    def _settle_flags(self) -> None:
        deferred, self._deferred, self._pending = self._deferred, [], {}
        for flag, message in deferred:
            if self._index_error or self._device_error:
                break
            if code := self.read_flag(flag):
                self._index_error = IndexError(message(code))

    def _failure(self, action: str, cause: object) -> DeviceError:
        message = f"{self.name} failed to {action}: {cause}"
        if "ALLOCATION_FAILURE" in message or "OUT_OF_HOST_MEMORY" in message:
            message += ". It has too little memory: delete some arrays, or use smaller tensors."
        return DeviceError(message)


_lock = threading.Lock()
_by_handle: dict[cl.Device, Device] = {}
_by_name: dict[str, Device] = {}
_by_queue: dict[cl.CommandQueue, Device] = {}  # the one used last comes last


def current_device() -> Device:
    """The device that OPSMITH_DEVICE now names: by default the best GPU, else the CPU."""
    return get_device(os.environ.get("OPSMITH_DEVICE", ""))


def get_device(name: str) -> Device:
    """The best working device for `gpu`, `cpu`, or part of a device's or platform's name."""
    loader.refuse_if_forked()
    if name not in _by_name:
        with _lock:
            info = drivers.select(name)
            if info.handle not in _by_handle:
                _by_handle[info.handle] = Device(info)
                _finish_at_exit()
            _by_name[name] = _by_handle[info.handle]
    return _by_name[name]


def device_on(queue: cl.CommandQueue) -> Device:
    """The device that works on a caller's queue, or if that runs out of order, on one beside it."""
    loader.refuse_if_forked()
    with _lock:
        device = _by_queue.pop(queue, None) or _join(queue)
        _by_queue[queue] = device
        for other in list(_by_queue)[:-MAX_QUEUES]:
            if not _by_queue[other].may_raise:
                del _by_queue[other]
    return device


def _join(queue: cl.CommandQueue) -> Device:
    import pyopencl as cl

    for device in _by_handle.values():
        if device.queue == queue:
            return device
    info = drivers.describe(queue.device)
    if info.problem:
        raise DeviceError(f"{info.name} cannot be used: {info.problem}.")
    _finish_at_exit()
    if queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
        queue = cl.CommandQueue(queue.context, queue.device)
    return Device(info, queue)


def synchronize() -> None:
    """Waits for every device in use, and raises the first error in the work that was queued."""
    for device in _in_use():
        device.wait()


def _in_use() -> list[Device]:
    return [*_by_handle.values(), *_by_queue.values()]


def _finish_at_exit() -> None:
    """Registered anew, so that it runs before the loader removes the driver's scratch folder."""
    atexit.unregister(_finish_quietly)
    atexit.register(_finish_quietly)


def _finish_quietly() -> None:
    """Drivers can crash if the process exits under a running kernel."""
    for device in [] if loader.forked else _in_use():
        with contextlib.suppress(device._cl.Error):
            device.queue.finish()


def _after_fork() -> None:
    """A lock that another thread held would never be released, and callers would hang before the refusal."""
    global _lock
    _lock = threading.Lock()
    for device in _in_use():
        device.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
