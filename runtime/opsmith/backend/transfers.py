"""Large transfers between pageable memory and a GPU, through a few reused chunks of pinned memory.

A GPU's copy engine reads only pinned memory, and one core copies more slowly than the bus carries. So each
of a few threads owns a chunk, and copies on the host while the others' chunks are on the bus.
"""

from __future__ import annotations

import contextlib
import os
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from concurrent import futures

import numpy as np

from opsmith.core.dtypes import Array
from opsmith.core.errors import DeviceError

from .base import Buffer

CHUNK_BYTES = 4 << 20
LANES = max(2, min(os.cpu_count() or 1, 8))
# Below this, the driver's own staging is as fast as waking a second thread.
LEAST_BYTES = 16 << 20

# Moves one piece: takes the piece of the host array, a pinned chunk of its size, and its offset in the array.
_Move = Callable[[Array, Array, int], None]


class ChunkedTransfers(ABC):
    """Holds `lanes * chunk_bytes` of pinned memory from its first transfer on. Transfers take turns."""

    def __init__(
        self, chunk_bytes: int = CHUNK_BYTES, lanes: int = LANES, least_bytes: int = LEAST_BYTES
    ) -> None:
        self._chunk_bytes = chunk_bytes
        self._lanes = lanes
        self._least_bytes = least_bytes
        self._chunks: list[Array] | None = None
        self._lock = threading.Lock()
        self._threads = futures.ThreadPoolExecutor(lanes, "opsmith-transfer")

    def takes(self, host: Array) -> bool:
        """Whether an array is large enough, and the driver grants the pinned memory."""
        if host.nbytes < self._least_bytes:
            return False
        with self._lock:
            if self._chunks is None:
                self._chunks = []
                with contextlib.suppress(DeviceError):
                    while len(self._chunks) < self._lanes:
                        self._chunks.append(self._pin())
            return bool(self._chunks)

    def write(self, buffer: Buffer, host: Array) -> None:
        """Copies a contiguous array to the start of a buffer."""

        def move(piece: Array, chunk: Array, offset: int) -> None:
            chunk[:] = piece
            self._send(buffer, chunk, offset)

        self._transfer(host, move)

    def read(self, host: Array, buffer: Buffer, start: int) -> None:
        """Fills a contiguous array from byte `start` of a buffer."""

        def move(piece: Array, chunk: Array, offset: int) -> None:
            self._fetch(chunk, buffer, start + offset)
            piece[:] = chunk

        self._transfer(host, move)

    @abstractmethod
    def _pin(self) -> Array:
        """A new chunk. Raises `DeviceError` if the driver grants none."""

    @abstractmethod
    def _send(self, buffer: Buffer, chunk: Array, offset: int) -> None:
        """Copies a chunk to the device, and waits for that copy."""

    @abstractmethod
    def _fetch(self, chunk: Array, buffer: Buffer, offset: int) -> None: ...

    def _transfer(self, host: Array, move: _Move) -> None:
        assert self._chunks
        data = host.ravel("K").view(np.uint8)
        # An array of a few chunks is cut finer, so that it too has pieces to overlap.
        length = min(self._chunk_bytes, max(data.size // self._lanes, self._chunk_bytes // 4))
        offsets = deque(range(0, data.size, length))

        def work(chunk: Array) -> None:
            while True:
                try:
                    offset = offsets.popleft()
                except IndexError:
                    return
                piece = data[offset : offset + length]
                move(piece, chunk[: piece.size], offset)

        own, *others = self._chunks[: len(offsets)]
        helpers = []
        with self._lock:
            try:
                # No thread starts while the interpreter exits. This one then moves every piece.
                with contextlib.suppress(RuntimeError):
                    for chunk in others:
                        helpers.append(self._threads.submit(work, chunk))
                work(own)
            finally:
                offsets.clear()
                futures.wait(helpers)
        for helper in helpers:
            helper.result()
