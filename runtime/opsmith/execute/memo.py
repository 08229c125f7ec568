"""Remembers what was worked out for a call, so that one like it starts at once."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from opsmith.core.problem import Problem

from .arrays import DeviceArray

T = TypeVar("T")

MAX_ENTRIES = 256
PLAIN = frozenset({int, float, bool, str})


class Memo(Generic[T]):
    """A bounded map that forgets its oldest entry. The key None is never kept."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = threading.Lock()
        self.get = self._entries.get

    def put(self, key: Hashable, value: T) -> T:
        # Giving up on a held lock costs an entry; waiting could hang the child of a fork.
        if key is not None and self._lock.acquire(blocking=False):
            try:
                self._entries[key] = value
                if len(self._entries) > MAX_ENTRIES:
                    self._entries.popitem(last=False)
            finally:
                self._lock.release()
        return value


def call_key(args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Hashable, list[DeviceArray]]:
    """A key that is equal for calls that differ only in their data, and their device arrays in order.

    The key is None if an argument has an unusual type. Every call comes through here, so nothing is checked.
    """
    parts: list[Hashable] = []
    arrays: list[DeviceArray] = []
    if not kwargs:
        return tuple(parts) if _add(args, parts, arrays) else None, arrays
    parts.append(tuple(kwargs))
    if not _add([*args, *kwargs.values()], parts, arrays):
        return None, arrays
    if "out" in kwargs:
        # With the views, which of them share a buffer decides every overlap.
        buffers = [id(array.buffer) for array in arrays]
        parts += map(buffers.index, buffers)
    return tuple(parts), arrays


def _add(values: Collection[Any], parts: list[Any], arrays: list[DeviceArray]) -> bool:
    for value in values:
        if type(value) is DeviceArray:
            parts.append((value.device, value.shape, value.steps, value.offset, value.dtype))
            arrays.append(value)
        elif value is None:
            parts.append(None)
        elif (kind := type(value)) in PLAIN or (kind in (tuple, list) and PLAIN.issuperset(map(type, value))):
            parts.append(repr(value))  # The text keeps 1 from True, and 0.0 from -0.0.
        elif kind is np.ndarray:
            parts.append((value.shape, value.strides, value.dtype))
        elif isinstance(value, np.number | np.bool_):
            parts.append((value.dtype, value.tobytes()))
        elif kind is dict and dict not in map(type, value.values()):
            parts.append((dict, *value))
            if not _add(value.values(), parts, arrays):
                return False
        else:
            return False
    return True


def problem_key(problem: Problem, loose: frozenset[str]) -> Hashable:
    """Equal for problems that differ only in their loose params."""
    sizes = problem.sizes
    values = repr([item for item in sizes.values.items() if item[0] not in loose])
    return problem.aliased, sizes.lacking, values, *problem.views.items()
