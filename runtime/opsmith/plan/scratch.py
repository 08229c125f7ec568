"""The order in which a value lies in scratch memory."""

from __future__ import annotations

from opsmith.core.model import Definition, Value
from opsmith.core.problem import Problem, View, follows_layout
from opsmith.core.signature import Tensor
from opsmith.core.sizes import Sizes

_ANY_ORDER = {"elements", "rows", "product"}  # the patterns whose kernels take a value at any steps


def scratch_view(
    definition: Definition,
    problem: Problem,
    value: Value,
    sizes: Sizes | None = None,
    *,
    row_major: bool = False,
) -> View:
    """With an axis for each of its dims' axes. `sizes` are those of the whole, if the problem is a slice.

    A value that reaches no memory can be `row_major`, so that its plan rests on no test of the call's layout.
    """
    extents = [(sizes or problem.sizes).extents(dim) for dim in value.dims]
    owners = [position for position, lengths in enumerate(extents) for _ in lengths]
    channels = () if row_major else _channels(definition, problem, value)
    order = sorted(range(len(owners)), key=lambda axis: owners[axis] in channels)
    return View.dense(sum(extents, ()), problem.stored_type(value.name, definition.values), order)


def model_of(definition: Definition, value: Value) -> Tensor | None:
    """Around a product, a value follows a tensor of the same dims that may be channels-last."""
    signature = definition.signature
    for tensor in map(signature.tensors.__getitem__, signature.layouts.get("channels_last", ())):
        has_channels = len(tensor.axes) > 2 and not any(axis.group for axis in tensor.axes[:2])
        if has_channels and tensor.dims == value.dims:
            patterns = {stage.pattern for stage in definition.stages}
            return tensor if "product" in patterns and patterns <= _ANY_ORDER else None
    return None


def _channels(definition: Definition, problem: Problem, value: Value) -> range:
    """The positions of the dims that lie innermost in this call."""
    model = model_of(definition, value)
    if not (model and follows_layout(problem.signature, problem.views, "channels_last")):
        return range(0)
    start = len(model.axes[0].dims)
    return range(start, start + len(model.axes[1].dims))
