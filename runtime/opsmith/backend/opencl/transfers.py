"""OpenCL's part in transfers through pinned memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from opsmith.core.dtypes import Array
from opsmith.core.errors import DeviceError

from ..base import Buffer
from ..transfers import ChunkedTransfers

if TYPE_CHECKING:
    import pyopencl as cl


class PinnedTransfers(ChunkedTransfers):
    def __init__(self, queue: cl.CommandQueue, **sizes: int) -> None:
        import pyopencl as cl

        super().__init__(**sizes)
        self._cl = cl
        self._queue = queue

    def _pin(self) -> Array:
        cl, size = self._cl, self._chunk_bytes
        try:
            buffer = cl.Buffer(
                self._queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size
            )
            access = cl.map_flags.READ | cl.map_flags.WRITE
            chunk: Array = cl.enqueue_map_buffer(self._queue, buffer, access, 0, (size,), np.dtype(np.uint8))[
                0
            ]
        except cl.Error as error:
            raise DeviceError(str(error)) from error
        return chunk

    def _send(self, buffer: Buffer, chunk: Array, offset: int) -> None:
        self._cl.enqueue_copy(self._queue, buffer, chunk, dst_offset=offset, is_blocking=False).wait()

    def _fetch(self, chunk: Array, buffer: Buffer, offset: int) -> None:
        self._cl.enqueue_copy(self._queue, chunk, buffer, src_offset=offset, is_blocking=False).wait()
