"""Launches through CUDA's driver API, on memory that PyTorch and other libraries share.

NVIDIA's OpenCL driver still compiles the kernels. Nothing here needs the CUDA toolkit.
"""

from .arrays import adopt
from .opened import device_at, devices_in_use, open_device, why_not

__all__ = ["adopt", "device_at", "devices_in_use", "open_device", "why_not"]
