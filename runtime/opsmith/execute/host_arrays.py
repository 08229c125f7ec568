"""NumPy views of other libraries' arrays in host memory."""

from __future__ import annotations

import contextlib
import ctypes
from typing import Any, Protocol

import numpy as np

from opsmith.core.dtypes import BFLOAT16, Array
from opsmith.core.errors import ArgumentError

# What libraries raise when they will not hand an array over.
_REFUSALS = (TypeError, ValueError, RuntimeError, BufferError)

# From dlpack.h: device types that the host can address, and the codes of two kinds of element.
_HOST_DEVICES = (1, 3, 11, 13)
_UNSIGNED, _BFLOAT = 1, 4

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


def readable(label: str, value: Any) -> Array:
    """The value as a NumPy array: a view of its memory if it offers one, else what `np.asarray` makes."""
    try:
        if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
            if not hasattr(value, "__array__"):
                return _from_dlpack(value)
            with contextlib.suppress(*_REFUSALS):
                return _from_dlpack(value)
        return np.asarray(value)
    except _REFUSALS as error:
        raise ArgumentError(f"{label}: expected an array, got {type(value).__name__} ({error})") from None


def writable(name: str, value: Any) -> Array:
    """A view of the memory of an `out`. Never a copy, since the results would then be lost."""
    try:
        if isinstance(value, np.ndarray):
            array = value
        elif hasattr(value, "__array_interface__") or hasattr(value, "__array_struct__"):
            array = np.asarray(value, copy=False)
        elif hasattr(value, "__dlpack__"):
            array = _from_dlpack(value)
        else:
            array = np.asarray(memoryview(value))
    except _REFUSALS as error:
        cause = f" ({error})" if hasattr(value, "__dlpack__") else ""
        raise ArgumentError(
            f"out: expected an array to write {name} into, got {type(value).__name__}{cause}"
        ) from None
    if not array.flags.writeable:
        raise ArgumentError(f"out: expected a writable array for {name}, got a read-only one")
    return array


def _from_dlpack(value: Any) -> Array:
    if value.__dlpack_device__()[0] not in _HOST_DEVICES:
        raise BufferError("it is not in host memory: copy it to the host first")
    if hasattr(value, "is_neg") and value.is_neg():
        raise BufferError("its negation is pending, which DLPack would lose: call .resolve_neg() first")
    source = _Bits(value)
    array = np.from_dlpack(source)
    return array.view(BFLOAT16) if source.is_bfloat16 else array


class _Tensor(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("owner", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


class _Bits:
    """Passes an array on through DLPack, with bfloat16, which NumPy refuses, labelled as uint16."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self.is_bfloat16 = False

    def __dlpack_device__(self) -> Any:
        return self._source.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._source.__dlpack__(**options)
        name = _capsule_name(capsule)
        address = _capsule_pointer(capsule, name)
        if name == b"dltensor_versioned":
            tensor = _VersionedTensor.from_address(address).tensor
        elif name == b"dltensor":
            tensor = _Tensor.from_address(address)
        else:
            return capsule
        if (tensor.code, tensor.bits) == (_BFLOAT, 16):
            tensor.code, self.is_bfloat16 = _UNSIGNED, True
        return capsule
