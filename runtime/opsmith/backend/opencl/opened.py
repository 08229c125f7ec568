"""The devices that this process has opened, and their care at a fork and at exit."""

from __future__ import annotations

import atexit
import contextlib
import os
import threading
from typing import TYPE_CHECKING

from opsmith.core.errors import DeviceError

from ..base import Device
from . import drivers, loader
from .device import OpenCLDevice

if TYPE_CHECKING:
    import pyopencl as cl

# The callers' queues that stay open, with their programs and idle buffers.
MAX_QUEUES = 16

_lock = threading.Lock()
_by_handle: dict[cl.Device, OpenCLDevice] = {}
_by_name: dict[str, OpenCLDevice] = {}
_by_queue: dict[cl.CommandQueue, OpenCLDevice] = {}  # the one used last comes last


def open_device(name: str) -> OpenCLDevice:
    loader.refuse_if_forked()
    if name not in _by_name:
        with _lock:
            info = drivers.select(name)
            if info.handle not in _by_handle:
                _by_handle[info.handle] = OpenCLDevice(info)
                _finish_at_exit()
            _by_name[name] = _by_handle[info.handle]
    return _by_name[name]


def device_on(queue: cl.CommandQueue) -> OpenCLDevice:
    """The device that works on a caller's queue, or if that runs out of order, on one beside it."""
    loader.refuse_if_forked()
    with _lock:
        device = _by_queue.pop(queue, None) or _join(queue)
        _by_queue[queue] = device
        for other in list(_by_queue)[:-MAX_QUEUES]:
            if not _by_queue[other].may_raise:
                del _by_queue[other]
    return device


def _join(queue: cl.CommandQueue) -> OpenCLDevice:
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
    return OpenCLDevice(info, queue)


def devices_in_use() -> list[Device]:
    return list(_in_use())


def _in_use() -> list[OpenCLDevice]:
    return [*_by_handle.values(), *_by_queue.values()]


def _finish_at_exit() -> None:
    """Registered anew, so that it runs before the loader removes the driver's scratch folder."""
    atexit.unregister(_finish_quietly)
    atexit.register(_finish_quietly)


def _finish_quietly() -> None:
    """Drivers can crash if the process exits under a running kernel."""
    for device in [] if loader.forked else _in_use():
        with contextlib.suppress(device.cl.Error):
            device.queue.finish()


def _after_fork() -> None:
    """A lock that another thread held would never be released, and callers would hang before the refusal."""
    global _lock
    _lock = threading.Lock()
    for device in _in_use():
        device.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
