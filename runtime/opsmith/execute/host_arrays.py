"""NumPy views of other libraries' arrays in host memory."""

from __future__ import annotations

import contextlib
from typing import Any, Protocol

import numpy as np

from opsmith.core import dlpack
from opsmith.core.dtypes import Array
from opsmith.core.errors import ArgumentError

# What libraries raise when they will not hand an array over.
_REFUSALS = (TypeError, ValueError, RuntimeError, BufferError)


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


def dtype_name(value: Any) -> str:
    """Of any library's array, in any memory. It is empty for what is no array."""
    try:
        dtype = value.dtype if hasattr(value, "dtype") else readable("", value).dtype
    except ArgumentError:
        return ""
    return getattr(dtype, "name", None) or str(dtype).rpartition(".")[2]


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
    if value.__dlpack_device__()[0] not in dlpack.HOST_DEVICES:
        raise BufferError("it is not in host memory: copy it to the host first")
    if hasattr(value, "is_neg") and value.is_neg():
        raise BufferError("its negation is pending, which DLPack would lose: call .resolve_neg() first")
    return dlpack.imported(value)
