"""Calls on `pyopencl.array.Array`s: in their own buffers, on their own queue, and after their events."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from opsmith.core.dtypes import BOOL
from opsmith.core.errors import ArgumentError
from opsmith.core.problem import View
from opsmith.core.views import span

from ..base import Buffer, ForeignArrays
from .opened import device_on

if TYPE_CHECKING:
    import pyopencl as cl


def adopt(
    arguments: Mapping[str, Any], written: Collection[str], masks: Collection[str]
) -> PyOpenCLArrays | None:
    # There are no such arrays before their module has been imported.
    array_type = getattr(sys.modules.get("pyopencl.array"), "Array", ())
    arrays = {name: value for name, value in arguments.items() if isinstance(value, array_type)}
    return PyOpenCLArrays(arrays, written, masks) if arrays else None


class PyOpenCLArrays(ForeignArrays):
    """The call runs on the queue of the first array that has one."""

    def __init__(self, arrays: dict[str, Any], written: Collection[str], masks: Collection[str]) -> None:
        self._written = written
        self._masks = masks
        self._arrays = arrays
        first = next((name for name, array in arrays.items() if array.queue is not None), None)
        if first is None:
            raise ArgumentError(
                f"{next(iter(arrays))}: expected a pyopencl array with a queue; use .with_queue(queue)"
            )
        self._queue: cl.CommandQueue = arrays[first].queue
        self._allocator = arrays[first].allocator
        for name, array in arrays.items():
            if array.context != self._queue.context:
                raise ArgumentError(
                    f"{name}: expected an array in the OpenCL context of {first}, got one in another context"
                )
        self.device = self._device = device_on(self._queue)
        self._buffers: dict[int, Buffer] = {}
        self.places = {name: self._place(name, array) for name, array in arrays.items()}

    def new_output(self, name: str, view: View) -> Any:
        import pyopencl.array

        strides = tuple(step * view.dtype.itemsize for step in view.steps)
        self._device.check_size(span(view.shape, view.steps)[1] * view.dtype.itemsize)
        array = pyopencl.array.Array(
            self._queue, view.shape, view.dtype, allocator=self._allocator, strides=strides
        )
        self.places[name] = self._place(name, array)
        self._arrays[name] = array
        return array

    def acquire(self) -> None:
        import pyopencl as cl

        events = [event for array in self._arrays.values() for event in array.events]
        for queue in {array.queue for array in self._arrays.values()} - {None, self._queue}:
            queue.flush()  # Else a wait for one of its events may never end.
        if self._device.queue != self._queue:
            events.append(cl.enqueue_marker(self._queue))
            self._queue.flush()
        if events:
            cl.enqueue_barrier(self._device.queue, wait_for=events)

    def release(self, outputs: Iterable[str]) -> None:
        import pyopencl as cl

        done = cl.enqueue_marker(self._device.queue)
        self._device.queue.flush()
        if self._device.queue != self._queue:
            done = cl.enqueue_barrier(self._queue, wait_for=[done])
            self._queue.flush()
        for name in outputs:
            self._arrays[name].add_event(done)

    def _place(self, name: str, array: Any) -> tuple[Buffer, View]:
        dtype, shape = array.dtype, tuple(map(int, array.shape))
        if name in self._masks and dtype == "int8":
            dtype = BOOL  # pyopencl's comparisons give int8.
        if not dtype.isnative:
            raise ArgumentError(f"{name}: expected the device's byte order, got {dtype}")
        steps = tuple(int(stride) // dtype.itemsize for stride in array.strides)
        if 0 in shape:
            return self._device.allocate(0), View(shape, steps, 0, dtype)
        buffer, start = self._whole_buffer(name, array.base_data)
        if any(nbytes % dtype.itemsize for nbytes in (array.offset, *array.strides)):
            raise ArgumentError(
                f"{name}: expected an offset and strides that are multiples of {dtype.itemsize} bytes, "
                f"got {array.offset} and {array.strides}"
            )
        before, length = span(shape, steps)
        low = int(array.offset) - before * dtype.itemsize
        high = low + length * dtype.itemsize
        if low < 0 or high > array.base_data.size:
            raise ArgumentError(
                f"{name}: expected an array within its buffer of {array.base_data.size} bytes, "
                f"got one from byte {low} to {high}"
            )
        offset = (start + int(array.offset)) // dtype.itemsize
        return buffer, View(shape, steps, offset, dtype)

    def _whole_buffer(self, name: str, data: Any) -> tuple[Buffer, int]:
        """One object for all that share this memory, so that overlaps show, and where `data` starts in it."""
        import pyopencl as cl

        if not isinstance(data, cl.MemoryObjectHolder):
            raise ArgumentError(f"{name}: expected an array in an OpenCL buffer, got {type(data).__name__}")
        written = name in self._written
        if data.flags & (cl.mem_flags.READ_ONLY if written else cl.mem_flags.WRITE_ONLY):
            need = "write" if written else "read"
            raise ArgumentError(f"{name}: expected a buffer that kernels may {need}; its flags forbid that")
        whole: Any = data.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT) or data
        start: Any = data.get_info(cl.mem_info.OFFSET)
        return self._buffers.setdefault(whole.int_ptr, whole), start
