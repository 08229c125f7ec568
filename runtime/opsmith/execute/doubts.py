"""Which parts of a buffer hold the results of launches that read out of range, or still may.

All views of a buffer share one list of doubts. It is empty for most, which is all that a call has to see.
Hold the device's lock for these functions.
"""

from __future__ import annotations

import numpy as np

from opsmith.backend.flags import Faults, RangeFlags
from opsmith.core import dlpack, views
from opsmith.core.dtypes import Array
from opsmith.core.problem import Strided, View

NONE: Faults = frozenset()

# To tell which elements have been overwritten takes a byte for each. Past this many, that is done only once
# an error is certain.
_MOST_TRACKED = 1 << 18


class Doubt:
    """The elements of a view depend on these faults, but for those that have been overwritten."""

    __slots__ = ("_left", "faults", "overwritten", "view", "whole")

    def __init__(self, view: View, faults: Faults, whole: bool) -> None:
        """With `whole`, the view is all that its buffer holds."""
        self.view = view
        self.faults = faults
        self.whole = whole
        self.overwritten: set[View] | None = None
        self._left: Array | None = None  # a bool for each element of the buffer

    def reaches(self, array: Strided) -> bool:
        if self.whole and self.overwritten is None:
            return True
        view = View.of(array)
        if not dlpack.overlap(view, self.view):
            return False
        if self.overwritten is None:
            return True
        count = array.buffer.size // array.dtype.itemsize
        if count > _MOST_TRACKED and not any(fault.error for fault in self.faults):
            return view not in self.overwritten
        if self._left is None:
            self._left = np.zeros(count, bool)
            _window(self._left, self.view)[...] = True
        while self.overwritten:
            _window(self._left, self.overwritten.pop())[...] = False
        return bool(_window(self._left, view).any())


def faults_in(flags: RangeFlags, doubts: list[Doubt], array: Strided) -> Faults:
    """The unresolved faults that an array's elements depend on. Doubts that came to nothing are dropped."""
    found = NONE
    for doubt in doubts[::-1]:
        doubt.faults = faults = flags.unresolved(doubt.faults)
        if not faults:
            doubts.remove(doubt)
        elif not faults <= found and doubt.reaches(array):
            found = found | faults if found else faults
    return found


def note_write(flags: RangeFlags, doubts: list[Doubt], array: Strided, faults: Faults) -> None:
    """An array's elements now depend on these faults, and on no others."""
    view = View.of(array)
    if 0 in view.shape:
        return
    kept = []
    for doubt in doubts:
        doubt.faults = flags.unresolved(doubt.faults)
        if not doubt.faults or _covers(view, doubt.view):
            continue
        kept.append(doubt)
        if not doubt.faults <= faults and dlpack.overlap(view, doubt.view):
            doubt.overwritten = doubt.overwritten or set()
            doubt.overwritten.add(view)
    doubts[:] = [*kept, Doubt(view, faults, False)] if faults else kept


def _covers(outer: View, inner: View) -> bool:
    """Whether it is plain that `outer` has every element of `inner`."""
    if outer == inner:
        return True
    (low, high), (start, stop) = _bounds(outer), _bounds(inner)
    return low <= start and stop <= high and views.is_dense(outer.shape, tuple(map(abs, outer.steps)))


def _bounds(view: View) -> tuple[int, int]:
    before, length = views.span(view.shape, view.steps)
    return view.offset - before, view.offset - before + length


def _window(elements: Array, view: View) -> Array:
    return np.ndarray(view.shape, bool, elements, view.offset, view.steps)
