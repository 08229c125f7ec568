"""Device memory: a bounded pool of buffers, and buffers over the memory of other libraries."""

from __future__ import annotations

import ctypes
import gc
from collections import deque
from collections.abc import Callable, Mapping

import numpy as np

from opsmith.core.dtypes import Array
from opsmith.core.problem import View
from opsmith.core.views import span

from ..transfers import ChunkedTransfers
from .driver import Context, OutOfMemory, refuse_in_capture

# Plans take a buffer to start at a multiple of this many bytes.
ALIGNMENT = 64

# Sizes are rounded up to one of 2**3 steps in each power of two, which wastes at most an eighth.
_SIZE_BITS = 3


class Memory:
    """A buffer that lasts as long as its `owner`. Where only its address matters, an int serves too."""

    __slots__ = ("address", "owner", "size")

    def __init__(self, address: int, size: int, owner: object) -> None:
        self.address = address
        self.size = size
        self.owner = owner

    def __index__(self) -> int:
        return self.address


class Pooled(Memory):
    """Its owner is the list that it goes back to. That calls no driver, so it may happen during a capture."""

    __slots__ = ()
    owner: deque[tuple[int, int]]

    def __del__(self) -> None:
        self.owner.append((self.address, self.size))


class Pool:
    """Reuse is safe while kernels are still pending, because they all run in order on one stream."""

    def __init__(self, context: Context, memory_bytes: int) -> None:
        self.managed_bytes = 0  # in use or idle
        self.reclaim: Callable[[], object] | None = None  # frees another library's idle memory
        self._context = context
        self._memory_bytes = memory_bytes
        self._idle: dict[int, deque[tuple[int, int]]] = {}  # by size
        self._shared: deque[tuple[int, int]] = deque()  # dropped, but other streams may still use them

    def allocate(self, nbytes: int) -> Pooled:
        step = max(1 << max(int(nbytes).bit_length() - _SIZE_BITS - 1, 0), 256)
        size = max(-(-int(nbytes) // step), 1) * step
        idle = self._idle.get(size)
        if idle is None:
            idle = self._idle[size] = deque()
        return Pooled(idle.pop()[0] if idle else self._new(size), size, idle)

    def share(self, buffer: Memory) -> None:
        if isinstance(buffer, Pooled):
            buffer.owner = self._shared

    def trim(self) -> None:
        """Gives the idle buffers back to the driver if there are too many."""
        idle = sum(size * len(each) for size, each in self._idle.items())
        if idle + sum(size for _, size in self._shared.copy()) > self._memory_bytes // 8:
            self.release_idle()

    def release_idle(self) -> None:
        lists = [each for each in (self._shared, *self._idle.values()) if each]
        dropped = [each.pop() for each in lists for _ in range(len(each))]
        if dropped:
            self._context.call("finish its work", "cuCtxSynchronize")
        for address, size in dropped:
            self._context.call("free memory", "cuMemFree", address)
            self.managed_bytes -= size

    def _new(self, size: int) -> int:
        refuse_in_capture()
        self.trim()
        for last in (False, True):
            try:
                address = int(self._context.call("allocate", "cuMemAlloc", size))
            except OutOfMemory:
                if not last:
                    gc.collect()
                    self.release_idle()
                    if self.reclaim:
                        self.reclaim()
            else:
                self.managed_bytes += size
                return address
        raise OutOfMemory(
            f"{self._context.name} has too little memory for {size:,} more bytes: arrays hold "
            f"{self.managed_bytes:,} of its {self._memory_bytes:,}, and other programs or libraries "
            "the rest. Delete some, or use smaller tensors."
        )


def pinned(context: Context, nbytes: int) -> Array:
    """Bytes of host memory that the GPU can address as the host does. They are never freed."""
    flags = context.cu.CU_MEMHOSTALLOC_PORTABLE | context.cu.CU_MEMHOSTALLOC_DEVICEMAP
    address = int(context.call("pin memory", "cuMemHostAlloc", nbytes, flags))
    return np.ctypeslib.as_array((ctypes.c_uint8 * nbytes).from_address(address))


class PinnedTransfers(ChunkedTransfers):
    def __init__(self, context: Context, stream: int, **sizes: int) -> None:
        super().__init__(**sizes)
        self._context = context
        self._stream = stream

    def _pin(self) -> Array:
        return pinned(self._context, self._chunk_bytes)

    def _send(self, buffer: Memory, chunk: Array, offset: int) -> None:
        self._move("cuMemcpyHtoDAsync", buffer.address + offset, chunk.ctypes.data, chunk.nbytes)

    def _fetch(self, chunk: Array, buffer: Memory, offset: int) -> None:
        self._move("cuMemcpyDtoHAsync", chunk.ctypes.data, buffer.address + offset, chunk.nbytes)

    def _move(self, function: str, target: int, source: int, nbytes: int) -> None:
        self._context.call("move an array", function, target, source, nbytes, self._stream)
        with self._context.event_on(self._stream) as event:
            self._context.call("move an array", "cuEventSynchronize", event)


def locate(
    arrays: Mapping[str, tuple[int, View]], owner: object, *, merge: bool
) -> dict[str, tuple[Memory, View]]:
    """Buffers for arrays, given the address of each one's first element.

    With `merge`, those whose memory overlaps get one buffer, so that the overlap shows.
    """
    ranges = {}
    for name, (address, view) in arrays.items():
        before, length = span(view.shape, view.steps)
        low = address - before * view.dtype.itemsize
        ranges[name] = low, low + length * view.dtype.itemsize
    places, buffer = {}, None
    for name in sorted(ranges, key=ranges.__getitem__) if merge else ranges:
        (low, high), (address, view) = ranges[name], arrays[name]
        if not (merge and buffer is not None and low < buffer.address + buffer.size):
            buffer = Memory(low - low % ALIGNMENT, 0, owner)
        buffer.size = max(buffer.size, high - buffer.address)
        offset = (address - buffer.address) // view.dtype.itemsize
        places[name] = buffer, View(view.shape, view.steps, offset, view.dtype)
    return places
