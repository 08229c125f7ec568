"""Named ways to lay a tensor of any rank out in memory."""

from __future__ import annotations

from typing import Literal

import numpy as np

from opsmith.core.dtypes import Array, DType
from opsmith.core.problem import View
from opsmith.core.sizes import Shape
from opsmith.core.views import dense_steps, span

Layout = Literal[
    "packed",
    "channels_last",  # axis 1 innermost
    "transposed",  # the last two axes swapped
    "fortran",  # axis 0 innermost
    "shifted",  # packed, at an odd offset
    "padded",  # a gap, which keeps alignment, after each run along the last axis
    "gapped",  # every other element, and an odd gap at the end of each axis
    "flipped",  # the last axis, and every second one before it, backwards
    "broadcast",  # the first axis has step 0
    "repeated",  # the last axis has step 0
]

ODD_FOR_OUTPUTS: tuple[Layout, ...] = ("fortran", "shifted", "padded", "gapped", "flipped")
ODD_FOR_INPUTS: tuple[Layout, ...] = (*ODD_FOR_OUTPUTS, "broadcast", "repeated")

_PADDING = 16


def lay_out(layout: Layout, shape: Shape, dtype: DType, guard: int) -> View:
    """A view that has `guard` elements of its buffer before it."""
    steps = _steps(layout, shape)
    shift = {"shifted": 1, "gapped": 3}.get(layout, 0)
    return View(shape, steps, guard + shift + span(shape, steps)[0], dtype)


def image_of(view: View, data: Array | None, poison: int, guard: int) -> Array:
    """The bytes of a buffer that holds `data` at `view`, and poison in the gaps and the guard bands."""
    before, length = span(view.shape, view.steps)
    image = np.full((view.offset - before + length + guard) * view.dtype.itemsize, poison, np.uint8)
    if data is not None:
        window(image, view)[...] = data
    return image


def window(image: Array, view: View) -> Array:
    """The tensor among a buffer's bytes."""
    if 0 in view.shape:
        return np.empty(view.shape, view.dtype)
    itemsize = view.dtype.itemsize
    strides = tuple(step * itemsize for step in view.steps)
    return np.ndarray(view.shape, view.dtype, image, view.offset * itemsize, strides)


def _steps(layout: Layout, shape: Shape) -> Shape:
    axes = list(range(len(shape)))
    if not axes:
        return ()
    match layout:
        case "channels_last":
            return dense_steps(shape, axes[:1] + axes[2:] + axes[1:2])
        case "transposed":
            return dense_steps(shape, axes[:-2] + axes[-2:][::-1])
        case "fortran":
            return dense_steps(shape, reversed(axes))
        case "padded":
            return dense_steps((*shape[:-1], shape[-1] + _PADDING))
        case "gapped":
            steps = [2]
            for length in shape[:0:-1]:
                steps.append(steps[-1] * length + 1)
            return tuple(reversed(steps))
        case "flipped":
            return tuple(step * (-1) ** (len(axes) - axis) for axis, step in enumerate(dense_steps(shape)))
        case "broadcast":
            return (0, *dense_steps(shape[1:]))
        case "repeated":
            return (*dense_steps(shape[:-1]), 0)
    return dense_steps(shape)
