"""Arithmetic on strided views. Steps and offsets count elements."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any

from .errors import ArgumentError

Ints = tuple[int, ...]


def memory_order(steps: Ints) -> list[int]:
    """The axes from the outermost in memory to the innermost."""
    return sorted(range(len(steps)), key=lambda axis: -abs(steps[axis]))


def dense_steps(shape: Ints, order: Iterable[int] | None = None) -> Ints:
    """Steps that leave no gaps, with the axes in `order` (by default their own), outermost first."""
    steps = [0] * len(shape)
    step = 1
    for axis in reversed(range(len(shape)) if order is None else list(order)):
        steps[axis] = step
        step *= shape[axis] or 1
    return tuple(steps)


def is_dense(shape: Ints, steps: Ints) -> bool:
    """Whether the elements fill their span, each once, with every axis running forwards."""
    expected = 1
    for step, length in sorted(zip(steps, shape)):
        if length != 1 and step != expected:
            return False
        expected *= length
    return True


def span(shape: Ints, steps: Ints) -> tuple[int, int]:
    """How many elements of memory lie before the view's first element, and how many it spans in all."""
    if 0 in shape:
        return 0, 0
    before = after = 0
    for length, step in zip(shape, steps):
        if step < 0:
            before -= (length - 1) * step
        else:
            after += (length - 1) * step
    return before, before + 1 + after


def sliced(shape: Ints, steps: Ints, index: Any) -> tuple[Ints, Ints, int]:
    """The shape, steps and added offset after NumPy's basic indexing."""
    new_shape, new_steps, offset = [], [], 0
    axes = enumerate(zip(shape, steps))
    for item in _without_ellipsis(index, len(shape)):
        if item is None:
            new_shape.append(1)
            new_steps.append(0)
            continue
        axis, (length, step) = next(axes)
        if isinstance(item, slice):
            taken = range(length)[item]
            new_shape.append(len(taken))
            new_steps.append(step * taken.step if len(taken) > 1 else step)
            offset += step * taken.start
        elif -length <= item < length:
            offset += step * (item % length)
        else:
            raise IndexError(f"index {item} is out of range for axis {axis}, of length {length}")
    return tuple(new_shape), tuple(new_steps), 0 if 0 in new_shape else offset


def _without_ellipsis(index: Any, ndim: int) -> list[int | slice | None]:
    """The index with one integer or slice for each axis."""
    items = [_basic(item) for item in (index if isinstance(index, tuple) else (index,))]
    if ... not in items:
        items.append(...)
    if items.count(...) > 1:
        raise IndexError("an index can have only one ellipsis")
    used = len(items) - 1 - items.count(None)
    if used > ndim:
        raise IndexError(f"too many indices: {used} for an array of {ndim} axes")
    at = items.index(...)
    return items[:at] + [slice(None)] * (ndim - used) + items[at + 1 :]


def _basic(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    if not isinstance(item, bool):
        try:
            return operator.index(item)
        except TypeError:
            pass
    raise IndexError(
        f"a device array takes integers, slices, None and ... as indices, not {type(item).__name__}; "
        "call .numpy() first"
    )


def reshaped(shape: Ints, steps: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """The shape (with any -1 solved) and steps that show the same elements in C order."""
    size = math.prod(shape)
    known = math.prod(length for length in wanted if length != -1)
    new_shape = wanted
    if wanted.count(-1) == 1 and known:
        new_shape = tuple(size // known if length == -1 else length for length in wanted)
    if min(new_shape, default=0) < 0 or math.prod(new_shape) != size:
        raise ArgumentError(f"cannot reshape an array of shape {shape} to {wanted}")
    if size == 0:
        return new_shape, dense_steps(new_shape)

    # From the innermost axis outwards, cut each new axis from a run of evenly spaced elements.
    axes = [(length, step) for length, step in zip(shape, steps) if length != 1]
    new_steps = []
    run, step = 1, 1
    for length in reversed(new_shape):
        while run % length:
            outer_length, outer_step = axes.pop()
            if run == 1:
                step = outer_step
            elif outer_step != run * step:
                raise ArgumentError(
                    f"cannot view an array of shape {shape} and steps {steps} as {new_shape} without a copy; "
                    "use to_device(array.numpy().reshape(...))"
                )
            run *= outer_length
        new_steps.append(step)
        run //= length
        step *= length
    return new_shape, tuple(reversed(new_steps))
