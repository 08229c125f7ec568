"""Calls a generated reference, whose tensors have one axis for each index."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .broadcasts import aligned
from .dtypes import FLOAT64, Array, computed
from .signature import Signature, Tensor
from .sizes import Sizes

Reference = Callable[..., Mapping[str, Any]]


def widened(signature: Signature, sizes: Sizes, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """The supplied inputs as a reference takes them: those that broadcast have their full shapes."""
    arrays = {}
    for tensor in signature.inputs:
        if tensor.name in inputs:
            with np.errstate(invalid="ignore"):  # a signalling NaN
                wide = np.asarray(inputs[tensor.name], computed(tensor.kind, FLOAT64), order="C")
            if tensor.broadcast:
                full = sizes.full_shape(tensor)
                wide = np.broadcast_to(wide.reshape(aligned(sizes.shape(tensor), len(full), 1)), full)
            if order := sizes.order(tensor):
                wide = wide.reshape(sizes.full_shape(tensor)).transpose(order)
            arrays[tensor.name] = wide.reshape([sizes.count(dim) for dim in tensor.dims])
    return arrays


def arguments(signature: Signature, sizes: Sizes, tensors: Mapping[str, Any]) -> list[Any]:
    """The positional arguments of a reference."""
    names = [*(param.name for param in signature.params), *(dim.name for dim in signature.dims)]
    return [*(tensors.get(tensor.name) for tensor in signature.inputs), *(sizes.values[n] for n in names)]


def summed(tensor: Tensor, sizes: Sizes, result: Any) -> Any:
    """A reference's result for an output, in the caller's order of axes, and summed as its `sum_to` says."""
    if order := sizes.order(tensor):
        full = sizes.full_shape(tensor)
        return result.reshape([full[axis] for axis in order]).transpose(*np.argsort(order).tolist())
    axes = tuple(axis for axis, stretched in enumerate(sizes.stretched_axes(tensor)) if stretched)
    with np.errstate(all="ignore"):
        return result.reshape(sizes.full_shape(tensor)).sum(axes) if axes else result


def run_reference(
    function: Reference,
    signature: Signature,
    sizes: Sizes,
    inputs: Mapping[str, Array],
    outputs: Sequence[str],
) -> dict[str, Array]:
    """The outputs in float64, int64 and bool. Each is a packed array that shares memory with no other."""
    results = function(*arguments(signature, sizes, widened(signature, sizes, inputs)), outputs=outputs)
    arrays = {}
    for name in outputs:
        tensor = signature.tensors[name]
        fresh = np.array(summed(tensor, sizes, results[name]), computed(tensor.kind, FLOAT64), order="C")
        arrays[name] = fresh.reshape(sizes.shape(tensor))
    return arrays
