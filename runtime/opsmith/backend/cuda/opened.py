"""Which GPUs CUDA launches on, and the devices that this process has opened."""

from __future__ import annotations

import functools
import os
import threading
import warnings

from opsmith.core.errors import ArgumentError, DeviceError

from ..base import Device
from ..opencl import drivers, loader
from . import driver
from .device import CudaDevice

_lock = threading.RLock()
_by_ordinal: dict[int, CudaDevice] = {}
_by_name: dict[str, CudaDevice | None] = {}


def open_device(name: str) -> CudaDevice | None:
    """An NVIDIA GPU, unless OpenCL is asked for or CUDA is not to be had."""
    loader.refuse_if_forked()
    wanted = _wanted()
    if wanted == "opencl":
        return None
    if name not in _by_name:
        info = drivers.select(name)
        _by_name[name] = _matching(info) if info.is_nvidia else None
    if wanted == "cuda" and _by_name[name] is None:
        info = drivers.select(name)
        cause = why_not() if info.is_nvidia else f"{info.name} is not one of NVIDIA's GPUs"
        raise DeviceError(f"OPSMITH_BACKEND is cuda, but {cause or 'CUDA does not list ' + info.name}.")
    return _by_name[name]


def device_at(ordinal: int) -> CudaDevice:
    """The GPU that CUDA gives this number. Ask `why_not` first."""
    if ordinal not in _by_ordinal:
        with _lock:
            bus = _pci_bus(ordinal)
            info = next((info for info in drivers.nvidia_gpus() if info.pci_bus == bus), None)
            if info is None:
                raise DeviceError(
                    f"NVIDIA's OpenCL driver, which compiles the kernels, does not list GPU {ordinal}."
                )
            _by_ordinal[ordinal] = _by_ordinal.get(ordinal) or CudaDevice(info, ordinal)
    return _by_ordinal[ordinal]


def devices_in_use() -> list[Device]:
    return list(_by_ordinal.values())


def why_not() -> str | None:
    """What keeps kernels from CUDA's memory, with the cure, or None if nothing does."""
    return "OPSMITH_BACKEND is opencl" if _wanted() == "opencl" else _obstacle()


def _wanted() -> str:
    wanted = os.environ.get("OPSMITH_BACKEND", "").strip().lower()
    if wanted not in ("", "cuda", "opencl"):
        raise ArgumentError(f"OPSMITH_BACKEND: expected cuda or opencl, got {wanted!r}")
    return wanted


@functools.cache
def _obstacle() -> str | None:
    try:
        driver.bindings()
    except ImportError:
        return "the `cuda` extra is not installed: pip install 'opsmith[cuda]'"
    except DeviceError as error:
        cause = f"{str(error).rstrip('.')}. Install a cuda-bindings whose major version the driver supports"
        if drivers.nvidia_gpus():
            warnings.warn(f"Kernels are launched through OpenCL. {cause}.", RuntimeWarning, stacklevel=1)
        return cause
    if not drivers.nvidia_gpus():
        return f"no OpenCL driver of NVIDIA's is there to compile them: install {loader.NVIDIA_LIBRARY}"
    return None


def _matching(info: drivers.DeviceInfo) -> CudaDevice | None:
    if _obstacle():
        return None
    count = driver.checked(driver.bindings().cuDeviceGetCount(), "CUDA failed to list its GPUs")
    return next((device_at(ordinal) for ordinal in range(count) if _pci_bus(ordinal) == info.pci_bus), None)


def _pci_bus(ordinal: int) -> tuple[int, ...]:
    cu, what = driver.bindings(), f"CUDA failed to find GPU {ordinal}"
    device, names = driver.checked(cu.cuDeviceGet(ordinal), what), cu.CUdevice_attribute
    attributes = names.CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, names.CU_DEVICE_ATTRIBUTE_PCI_BUS_ID
    return tuple(driver.checked(cu.cuDeviceGetAttribute(each, device), what) for each in attributes)


def _after_fork() -> None:
    """A lock that another thread held would never be released, and callers would hang before the refusal."""
    for device in _by_ordinal.values():
        device.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
