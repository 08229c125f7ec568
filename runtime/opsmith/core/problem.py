"""A call without its data: all that a plan depends on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise
from typing import Any, Protocol

import numpy as np

from . import dtypes
from .dtypes import Array, DType
from .expressions import evaluate
from .model import Value
from .signature import Signature
from .sizes import Sizes
from .views import Ints, dense_steps, span


class Strided(Protocol):
    """An array in a device's buffer."""

    buffer: Any
    shape: Ints
    steps: Ints
    offset: int
    dtype: DType


# It never changes, but a frozen one takes several times as long to make.
@dataclass(slots=True, unsafe_hash=True)
class View:
    """Where a tensor's elements lie in a buffer. `steps` and `offset` count elements."""

    shape: Ints
    steps: Ints
    offset: int
    dtype: DType

    @classmethod
    def of(cls, array: Strided | Array) -> View:
        if not isinstance(array, np.ndarray):
            return cls(array.shape, array.steps, array.offset, array.dtype)
        steps = tuple(stride // array.itemsize for stride in array.strides)
        return cls(array.shape, steps, 0, array.dtype.newbyteorder("="))

    @classmethod
    def dense(cls, shape: Ints, dtype: DType, order: list[int] | None = None) -> View:
        return cls(shape, dense_steps(shape, order), 0, dtype)

    @property
    def nbytes(self) -> int:
        """Of the memory that it spans."""
        return span(self.shape, self.steps)[1] * self.dtype.itemsize

    def with_shape(self, shape: Ints) -> View:
        """The same elements under a shape that differs only in axes of length 1."""
        if shape == self.shape:
            return self
        steps = iter([step for step, length in zip(self.steps, self.shape) if length != 1])
        return View(shape, tuple(0 if n == 1 else next(steps) for n in shape), self.offset, self.dtype)


@dataclass(frozen=True)
class Problem:
    signature: Signature
    sizes: Sizes
    views: Mapping[str, View]  # of the supplied inputs and the wanted outputs
    aliased: bool = False  # whether an output is the very view of an input
    # The inputs as they lay in host memory. Their copies may have closed the gaps.
    uploaded: Mapping[str, View] = field(default_factory=dict, compare=False)

    @cached_property
    def acc(self) -> DType:
        return accumulation_type(self.views)

    @cached_property
    def narrow(self) -> DType | None:
        """The 16-bit type to which kernels may round a `narrow` temporary: that of the first float output."""
        tensors = (*self.signature.outputs, *self.signature.inputs)
        floats = (self.views[t.name].dtype for t in tensors if t.any_float and t.name in self.views)
        dtype = next(floats, self.acc)
        return dtype if dtype.itemsize == 2 and self.acc == dtypes.FLOAT32 else None

    def stored_type(self, name: str, values: Mapping[str, Value]) -> DType:
        """That of an input, or of the scratch memory that holds one of these values."""
        if name not in values:
            return self.views[name].dtype if name in self.views else self.acc
        value = values[name]
        if (
            value.narrow is not None
            and self.acc == dtypes.FLOAT32
            and evaluate(value.narrow_if, self.sizes.values)
        ):
            sources = {self.stored_type(source, values) for source in value.narrow}
            first, *others = {dtype for dtype in sources if dtype.itemsize > 1} or [self.narrow or self.acc]
            if first.itemsize == 2 and not others:
                return first
        return dtypes.computed(value.kind, self.acc)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(tensor.name for tensor in self.signature.inputs if tensor.name in self.views)

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(tensor.name for tensor in self.signature.outputs if tensor.name in self.views)

    @cached_property
    def summed(self) -> frozenset[str]:
        """The outputs that have axes to be summed over."""
        return frozenset(t.name for t in self.signature.outputs if any(self.sizes.stretched_axes(t)))


def accumulation_type(views: Mapping[str, View]) -> DType:
    wide = any(view.dtype == dtypes.FLOAT64 for view in views.values())
    return dtypes.FLOAT64 if wide else dtypes.FLOAT32


def layout_order(layout: str, rank: int) -> list[int]:
    """The axes of a tensor in this layout, outermost first."""
    axes = list(range(rank))
    if layout == "channels_last" and rank > 2:
        return [0, *axes[2:], 1]
    if layout == "transposed" and rank > 1:
        return [*axes[:-2], axes[-1], axes[-2]]
    return axes


def default_view(signature: Signature, sizes: Sizes, views: Mapping[str, View], output: str) -> View:
    """The dtype and layout that an output gets where the caller gives no `out` for it."""
    tensor = signature.tensors[output]
    supplied = {other.name: other for other in signature.inputs if other.name in views}
    if tensor.like in supplied:
        alike = [views[name] for name in (tensor.like, *tensor.also_like) if name in supplied]
        dtype = dtypes.widest(tensor, [view.dtype for view in alike if view.shape] or [alike[0].dtype])
    elif tensor.any_float:
        floats = (views[name].dtype for name in supplied if views[name].dtype in dtypes.FLOATS)
        dtype = next(floats, dtypes.FLOAT32)
    else:
        dtype = dtypes.usual(tensor, accumulation_type(views))
    shape = sizes.shape(tensor)
    for layout, names in signature.layouts.items():
        if output in names and follows_layout(signature, views, layout):
            return View.dense(shape, dtype, layout_order(layout, len(shape)))
    return View.dense(shape, dtype)


def follows_layout(signature: Signature, views: Mapping[str, View], layout: str) -> bool:
    """Whether the first supplied input that the spec lists for a layout has it."""
    given = (name for name in signature.layouts[layout] if name in views and name in signature.input_names)
    return any(_has_layout(views[first], layout) for first in islice(given, 1))


def _has_layout(view: View, layout: str) -> bool:
    def follows(order: list[int]) -> bool:
        steps = [abs(view.steps[axis]) for axis in order if view.shape[axis] > 1 and view.steps[axis]]
        return all(outer > inner for outer, inner in pairwise(steps))

    packed = list(range(len(view.shape)))
    order = layout_order(layout, len(packed))
    if follows(packed):
        # Both orders fit, so only the steps of the axes of length 1 can tell them apart.
        return view.steps == dense_steps(view.shape, order) != dense_steps(view.shape)
    return follows(order)
