"""Device memory: a bounded pool of buffers, and buffers that borrow host memory."""

from __future__ import annotations

import functools
import gc
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

import numpy as np

from opsmith.core.dtypes import Array
from opsmith.core.errors import DeviceError

from ..base import Buffer, Device
from . import loader

if TYPE_CHECKING:
    import pyopencl as cl

# Sizes are rounded up to one of 2**3 steps in each power of two, which wastes at most an eighth.
_SIZE_BITS = 3


class Pool:
    """Hands out buffers, and takes each back for reuse when its last reference goes.

    Reuse is safe while kernels are still pending because the device has one queue, which runs in order.
    """

    def __init__(self, device: Device, queue: cl.CommandQueue, flags: int, idle_bytes: int) -> None:
        """`idle_bytes` bounds what is kept for reuse. With 0, each buffer is new and has its exact size."""
        import pyopencl.tools

        self._device = device
        self._memory_bytes = device.memory_bytes
        self._idle_bytes = idle_bytes
        self._allocator = pyopencl.tools.ImmediateAllocator(queue, flags)
        self._pool = pyopencl.tools.MemoryPool(self._allocator, _SIZE_BITS)
        largest = device.max_buffer_bytes
        # Above this, rounding could carry a size past the largest buffer.
        self._max_pooled_bytes = largest - (largest >> _SIZE_BITS) if idle_bytes else 0

    @property
    def managed_bytes(self) -> int:
        """The memory in pooled buffers, in use or idle."""
        return self._pool.managed_bytes

    def allocate(self, nbytes: int) -> Buffer:
        nbytes = int(nbytes) or 1  # OpenCL has no empty buffers.
        if nbytes > self._max_pooled_bytes:
            self._device.check_size(nbytes)
        pool = self._pool
        managed = pool.managed_bytes
        if managed + nbytes > self._memory_bytes:
            self._make_room(nbytes)
        try:
            buffer = pool.allocate(nbytes) if nbytes <= self._max_pooled_bytes else self._allocator(nbytes)
        except Exception as error:
            raise self._out_of_memory(nbytes, f" ({error})") from error
        if pool.managed_bytes > managed:
            self.trim()
        return buffer

    def trim(self) -> None:
        """Gives the idle buffers back to the driver if there are too many."""
        if self._pool.managed_bytes - self._pool.active_bytes > self._idle_bytes:
            self.release_idle()

    def release_idle(self) -> None:
        """Gives all idle buffers back to the driver."""
        self._pool.free_held()

    def _make_room(self, nbytes: int) -> None:
        """Refuses here, since a CPU driver grants any request and leaves the system to kill the process."""
        if self._pool.active_bytes + nbytes > self._memory_bytes:
            gc.collect()
        self.release_idle()
        if self._pool.active_bytes + nbytes > self._memory_bytes:
            raise self._out_of_memory(nbytes)

    def _out_of_memory(self, nbytes: int, cause: str = "") -> DeviceError:
        return DeviceError(
            f"{self._device.name} has too little memory for {nbytes:,} more bytes{cause}: arrays hold "
            f"{self._pool.active_bytes:,} of its {self._memory_bytes:,}. Delete some, or use smaller tensors."
        )


def borrow(queue: cl.CommandQueue, host: Array) -> Buffer:
    """A buffer over the memory of a contiguous array, which it keeps alive."""
    return _borrowed_type()(queue, host)


def queue_hand_back(queue: cl.CommandQueue, borrowed: Buffer, *, blocking: bool) -> None:
    """OpenCL promises that host memory is up to date only once its buffer has been mapped."""
    import pyopencl as cl

    shape, read, byte = (borrowed.size,), cl.map_flags.READ, np.dtype(np.uint8)
    mapped, _ = cl.enqueue_map_buffer(queue, borrowed, read, 0, shape, byte, is_blocking=blocking)
    cast(cl.MemoryMap, mapped.base).release(queue)


@functools.cache
def _borrowed_type() -> Callable[[cl.CommandQueue, Array], Buffer]:
    import pyopencl as cl

    class BorrowedBuffer(cl.Buffer):
        def __init__(self, queue: cl.CommandQueue, host: Array) -> None:
            self.queue = queue
            # Never READ_ONLY: Intel's runtime then copies any array that is not aligned to 128 bytes.
            super().__init__(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=host)

        def __del__(self) -> None:
            # The array may be freed next, and a pending kernel may still have to use it.
            if not loader.forked:
                self.queue.finish()

    return BorrowedBuffer
