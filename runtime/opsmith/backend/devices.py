"""The back ends, and which of their devices a call runs on."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from typing import Any

from . import cuda, opencl
from .base import Backend, Device, ForeignArrays

# In order of preference. The last one takes every device that the others leave.
BACKENDS: list[Backend] = [cuda, opencl]


def current_device() -> Device:
    """The device that OPSMITH_DEVICE now names: by default the best GPU, else the CPU."""
    return get_device(os.environ.get("OPSMITH_DEVICE", ""))


def get_device(name: str) -> Device:
    """The best working device for `gpu`, `cpu`, or part of a device's or platform's name."""
    return next(device for backend in BACKENDS if (device := backend.open_device(name)))


def adopt(
    arguments: Mapping[str, Any], written: Collection[str] = (), masks: Collection[str] = ()
) -> ForeignArrays | None:
    """Those of a call's arrays that another library keeps on a device, if there are any."""
    return next(filter(None, (backend.adopt(arguments, written, masks) for backend in BACKENDS)), None)


def synchronize() -> None:
    """Waits for every device in use, and raises the first error in the queued work that is still unraised."""
    for backend in BACKENDS:
        for device in backend.devices_in_use():
            device.synchronize()
