"""Calls CUDA's driver, and turns its results into errors."""

from __future__ import annotations

import contextlib
import functools
import importlib
import threading
from collections.abc import Iterator
from typing import Any

from opsmith.core.errors import DeviceError

from ..opencl import loader


class OutOfMemory(DeviceError):
    pass


@functools.cache
def bindings() -> Any:
    """The started driver. Raises `ImportError` without cuda-bindings, and else perhaps `DeviceError`."""
    module = importlib.import_module("cuda.bindings.driver")
    try:
        result = module.cuInit(0)
    except RuntimeError as error:  # There is no libcuda.
        raise DeviceError(f"CUDA's driver does not load: {error}") from None
    checked(result, "CUDA failed to start")
    return module


def checked(result: tuple[Any, ...], what: str) -> Any:
    """The value that a function of the driver gave, if any."""
    status = result[0]
    if status:
        kind = OutOfMemory if status.name == "CUDA_ERROR_OUT_OF_MEMORY" else DeviceError
        raise kind(f"{what}: {status.name}")
    return result[-1]


class _Thread(threading.local):
    capturing = False


_thread = _Thread()
_NOT_CAPTURING = contextlib.nullcontext()


def minding_capture(capturing: bool) -> contextlib.AbstractContextManager[None]:
    """If this thread is capturing a graph, what would spoil that capture is refused meanwhile."""
    return _capturing() if capturing else _NOT_CAPTURING


@contextlib.contextmanager
def _capturing() -> Iterator[None]:
    _thread.capturing = True
    try:
        yield
    finally:
        _thread.capturing = False


def refuse_in_capture() -> None:
    """This is no `DeviceError`, which the runtime would take for a fault of the kernels."""
    if _thread.capturing:
        raise RuntimeError(
            "This call would have to compile, probe or wait while a CUDA graph is being captured. "
            "Warm up first: make the same call before the capture. OPSMITH_VERIFY must not be always."
        )


class Context:
    """A GPU's primary context, which other libraries use too. Each thread's current context is left alone."""

    def __init__(self, ordinal: int, name: str) -> None:
        refuse_in_capture()
        self.cu = cu = bindings()
        self.name = name
        what = f"{name} failed to open"
        self.handle = checked(cu.cuDevicePrimaryCtxRetain(checked(cu.cuDeviceGet(ordinal), what)), what)

    def call(self, action: str, function: str, *args: Any) -> Any:
        """For any function but a launch."""
        with self.current():
            return checked(getattr(self.cu, function)(*args), f"{self.name} failed to {action}")

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        loader.refuse_if_forked()
        checked(self.cu.cuCtxPushCurrent(self.handle), f"{self.name} failed to take this thread")
        try:
            yield
        finally:
            self.cu.cuCtxPopCurrent()

    def launch_configuration(self, groups: int, group_size: int, stream: int, starts_early: bool) -> Any:
        """With `starts_early`, the launch overlaps the end of the kernel before it."""
        cu = self.cu
        made, early = cu.CUlaunchConfig(), cu.CUlaunchAttribute()
        made.gridDimX, made.blockDimX, made.hStream = groups, group_size, cu.CUstream(stream)
        made.gridDimY = made.gridDimZ = made.blockDimY = made.blockDimZ = 1
        early.id = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        early.value.programmaticStreamSerializationAllowed = 1
        made.attrs, made.numAttrs = [early], int(starts_early)
        return made

    def order(self, first: int, then: int) -> None:
        """Makes what stream `then` queues next wait for what stream `first` has queued."""
        if first != then:
            with self.event_on(first) as event:
                self.call("join a stream", "cuStreamWaitEvent", then, event, 0)

    @contextlib.contextmanager
    def event_on(self, stream: int) -> Iterator[Any]:
        event = self.record(stream)
        try:
            yield event
        finally:
            self.call("drop an event", "cuEventDestroy", event)

    def record(self, stream: int) -> Any:
        event = self.call(
            "make an event", "cuEventCreate", int(self.cu.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        )
        self.call("mark a stream", "cuEventRecord", event, stream)
        return event
