"""Launches through OpenCL. No other folder imports pyopencl."""

from typing import TYPE_CHECKING

from .arrays import adopt
from .opened import devices_in_use, open_device

if TYPE_CHECKING:
    from pyopencl.array import Array as PyOpenCLArray

__all__ = ["PyOpenCLArray", "adopt", "devices_in_use", "open_device"]
