"""Calls on the CUDA arrays of other libraries, which come through DLPack or `__cuda_array_interface__`.

Kernels run on the device's own stream. It waits for each array's stream, which afterwards waits for it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from opsmith.core import dlpack
from opsmith.core.errors import ArgumentError
from opsmith.core.problem import View
from opsmith.core.views import dense_steps

from ..base import ForeignArrays
from . import driver, opened
from .device import CudaDevice
from .memory import Memory, locate

_REFUSALS = (TypeError, ValueError, RuntimeError, BufferError)


def adopt(
    arguments: Mapping[str, Any], written: Collection[str], masks: Collection[str]
) -> CudaArrays | None:
    arrays = {name: value for name, value in arguments.items() if _is_cuda(value)}
    foreign = [name for name, value in arrays.items() if not _is_ours(value)]
    if not foreign:
        return None
    if cause := opened.why_not():
        raise ArgumentError(f"{foreign[0]}: kernels cannot reach an array in CUDA's memory, since {cause}")
    return CudaArrays(arrays, written)


class CudaArrays(ForeignArrays):
    device: CudaDevice

    def __init__(self, arrays: Mapping[str, Any], written: Collection[str]) -> None:
        """Device arrays among them are placed anew too, so that any overlap with the others shows."""
        ordinals = {
            name: ordinal for name, value in arrays.items() if (ordinal := _ordinal(value)) is not None
        }
        first = next(iter(ordinals), "")
        for name, ordinal in ordinals.items():
            if ordinal != ordinals[first]:
                raise ArgumentError(
                    f"{name}: expected an array on GPU {ordinals[first]}, as {first} is, got GPU {ordinal}"
                )
        self.device = opened.device_at(ordinals.get(first, 0))
        self._owners: list[Any] = list(arrays.values())
        self._before: set[int] = set()  # the streams that ours waits for
        self._after: set[int | None] = (
            set()
        )  # and that wait for ours. For one that is unknown, the host does.
        found = {}
        for name, value in arrays.items():
            try:
                address, view, writable = self._read(value)
            except _REFUSALS as error:
                raise ArgumentError(
                    f"{name}: expected an array, got {type(value).__name__} ({error})"
                ) from None
            if name in written and not writable:
                raise ArgumentError(f"out: expected a writable array for {name}, got a read-only one")
            found[name] = address, view
        self.places = dict(locate(found, self._owners, merge=any(name in written for name in found)))

    def acquire(self) -> None:
        for stream in self._before:
            self.device.context.order(stream, self.device.stream)

    def release(self, outputs: Iterable[str]) -> None:
        if None in self._after:
            self.device.finish()
            return
        for stream in filter(None, self._after):
            self.device.order_before(stream)
        self.device.keep_until_done(self._owners)

    def _read(self, value: Any) -> tuple[int, View, bool]:
        """The address of an array's first element, its layout, and whether it may be written."""
        if _is_ours(value):
            start = int(value.buffer) + value.offset * value.dtype.itemsize
            return start, View(value.shape, value.steps, 0, value.dtype), True
        if hasattr(value, "__dlpack__"):
            if hasattr(value, "is_neg") and value.is_neg():
                raise BufferError(
                    "its negation is pending, which DLPack would lose: call .resolve_neg() first"
                )
            array = dlpack.imported(value, stream=self.device.stream)
            self._owners.append(_Hidden(array))
            if array.flags.writeable:  # Else nothing can change it under the kernels.
                self._after.add(_stream_of(value))
            return (
                _checked(array.ctypes.data, array.shape, array.strides, array.dtype),
                View.of(array),
                array.flags.writeable,
            )

        interface = value.__cuda_array_interface__
        if interface.get("mask") is not None:
            raise ValueError("it has a mask")
        stream = interface.get("stream")
        if stream == 0:
            raise ValueError("its stream is 0, which the interface forbids")
        self._before.update([stream] if stream else [])
        self._after.add(stream)
        (address, read_only), dtype, shape = (
            interface["data"],
            np.dtype(interface["typestr"]),
            tuple(interface["shape"]),
        )
        strides = interface.get("strides") or [step * dtype.itemsize for step in dense_steps(shape)]
        view = View(shape, tuple(stride // dtype.itemsize for stride in strides), 0, dtype)
        return _checked(address or 0, shape, strides, dtype), view, not read_only


class _Hidden:
    """Keeps an array at a device's address out of tracebacks and debuggers, which would read it."""

    def __init__(self, array: Any) -> None:
        self._array = lambda: array


def _checked(address: int, shape: Iterable[int], strides: Iterable[int], dtype: np.dtype[Any]) -> int:
    if not dtype.isnative:
        raise ValueError("it is not in the device's byte order")
    if any(n % dtype.itemsize for n in (address, *(s for s, length in zip(strides, shape) if length > 1))):
        raise ValueError(f"its address and strides are not multiples of {dtype.itemsize} bytes")
    return address


def _is_ours(value: Any) -> bool:
    return isinstance(getattr(value, "buffer", None), Memory)


def _is_cuda(value: Any) -> bool:
    if hasattr(value, "__dlpack_device__"):
        with contextlib.suppress(*_REFUSALS):
            return bool(value.__dlpack_device__()[0] == dlpack.CUDA)
        return False
    return hasattr(value, "__cuda_array_interface__")


def _ordinal(value: Any) -> int | None:
    """None for an empty array that names no GPU."""
    if hasattr(value, "__dlpack_device__"):
        return int(value.__dlpack_device__()[1])
    address = value.__cuda_array_interface__["data"][0]
    if not address:
        return None
    cu = driver.bindings()
    result = cu.cuPointerGetAttribute(cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address)
    return int(driver.checked(result, "CUDA does not know the address of an array"))


def _stream_of(value: Any) -> int | None:
    """DLPack does not say which stream an array's library will use next, but the other interface may."""
    with contextlib.suppress(AttributeError, KeyError, *_REFUSALS):
        stream: int | None = value.__cuda_array_interface__["stream"]
        return stream or None
    return None
