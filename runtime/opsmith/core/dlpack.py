"""DLPack for any device and dtype. NumPy does the bookkeeping, on relabelled capsules."""

from __future__ import annotations

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from .dtypes import ELEMENTS, Array
from .problem import View

# From dlpack.h: kinds of device, and of element.
CPU, CUDA, OPENCL = 1, 2, 4
HOST_DEVICES = (CPU, 3, 11, 13)
_UNSIGNED = 1
_RELABELLED = {(each.dlpack, 8 * dtype.itemsize): dtype for dtype, each in ELEMENTS.items() if each.dlpack}

# The candidates that NumPy may try before it gives up on an exact answer about overlap.
_OVERLAP_WORK: Any = 1000

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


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


def imported(value: Any, **options: Any) -> Array:
    """An array at the value's address, which keeps its memory alive. Only that of the host may be read."""
    dtype = None

    def relabelled(**asked: Any) -> Any:
        nonlocal dtype
        capsule = value.__dlpack__(**asked, **options)
        if tensor := _tensor_in(capsule):
            tensor.device[:] = CPU, 0
            if (dtype := _RELABELLED.get((tensor.code, tensor.bits))) is not None:
                tensor.code = _UNSIGNED
        return capsule

    source: Any = SimpleNamespace(__dlpack__=relabelled, __dlpack_device__=lambda: (CPU, 0))
    array = np.from_dlpack(source)
    return array if dtype is None else array.view(dtype)


def exported(address: int, view: View, owner: object, device: tuple[int, int], max_version: Any) -> Any:
    """A capsule of the view of the memory at this address. It keeps `owner` alive."""
    outline: Any = array_at(address, view, owner)
    capsule = outline.__dlpack__(**({"max_version": max_version} if max_version else {}))
    tensor = _tensor_in(capsule)
    assert tensor
    tensor.device[:] = device
    tensor.code = ELEMENTS[view.dtype].dlpack or tensor.code
    return capsule


def array_at(address: int, view: View, owner: object = None) -> Array:
    """A view's layout at an address outside the host, for NumPy to reason about. It must never be read."""
    return np.asarray(SimpleNamespace(__array_interface__=interface(address, view), owner=owner))


def overlap(a: View, b: View) -> bool:
    """Whether two views of one buffer share an element. True also where that is too hard to decide."""
    if 0 in a.shape or 0 in b.shape:
        return False
    return np.may_share_memory(array_at(4096, a), array_at(4096, b), _OVERLAP_WORK)


def interface(address: int, view: View) -> dict[str, Any]:
    """The fields that NumPy's and CUDA's array interfaces share. They name only NumPy's own dtypes."""
    itemsize = view.dtype.itemsize
    return {
        "version": 3,
        "shape": view.shape,
        "strides": tuple(step * itemsize for step in view.steps),
        "typestr": f"<u{itemsize}" if view.dtype in _RELABELLED.values() else view.dtype.str,
        "data": (address + view.offset * itemsize, False),
    }


def _tensor_in(capsule: Any) -> _Tensor | None:
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor_versioned":
        tensor: _Tensor = _VersionedTensor.from_address(address).tensor
        return tensor
    return _Tensor.from_address(address) if name == b"dltensor" else None
