"""The back ends, and which of their devices a call runs on."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from opsmith.core.model import Signature

from . import opencl
from .base import Backend, Device, ForeignArrays

# In order of preference. The last one takes every device that the others leave.
BACKENDS: list[Backend] = [opencl]


def current_device() -> Device:
    """The device that OPSMITH_DEVICE now names: by default the best GPU, else the CPU."""
    return get_device(os.environ.get("OPSMITH_DEVICE", ""))


def get_device(name: str) -> Device:
    """The best working device for `gpu`, `cpu`, or part of a device's or platform's name."""
    return next(device for backend in BACKENDS if (device := backend.open_device(name)))


def adopt(signature: Signature, arguments: Mapping[str, Any]) -> ForeignArrays | None:
    """Those of a call's arrays that another library keeps on a device, if there are any."""
    return next((found for backend in BACKENDS if (found := backend.adopt(signature, arguments))), None)


def synchronize() -> None:
    """Waits for every device in use, and raises the first error in the work that was queued."""
    for backend in BACKENDS:
        for device in backend.devices_in_use():
            device.wait()
