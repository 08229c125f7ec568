"""The outputs of a call on tensors, and tensors as NumPy arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from opsmith.core import dtypes
from opsmith.core.dtypes import Array, DType
from opsmith.core.errors import ArgumentError
from opsmith.core.problem import View, default_view
from opsmith.core.signature import Signature
from opsmith.execute.call import check_dtype

from .symbolic import solve_symbols

TO_TORCH: dict[DType, torch.dtype] = {dtype: getattr(torch, dtype.name) for dtype in dtypes.TOKENS}
_FROM_TORCH = {theirs: ours for ours, theirs in TO_TORCH.items()}


def view_of(tensor: torch.Tensor) -> View:
    """A dtype that NumPy may lack stays PyTorch's, for the message that refuses it."""
    dtype: Any = _FROM_TORCH.get(tensor.dtype, str(tensor.dtype))
    return View(tuple(tensor.shape), tuple(tensor.stride()), 0, dtype)


def output_views(
    signature: Signature, given: Mapping[str, View], params: Mapping[str, Any], wanted: Sequence[str]
) -> dict[str, View]:
    """The shape, strides and dtype of each output. One that is given or not wanted has no elements."""
    for name, view in given.items():
        check_dtype(name, signature.tensors[name], view.dtype)
    shapes = {name: view.shape for name, view in given.items() if name in signature.input_names}
    sizes = solve_symbols(signature, shapes, params)
    fitted = {
        name: view.with_shape(sizes.shape(signature.tensors[name])) if name in shapes else view
        for name, view in given.items()
    }
    views = {name: default_view(signature, sizes, fitted, name) for name in signature.output_names}
    made = set(wanted) - given.keys()
    return {name: view if name in made else View.dense((0,), view.dtype) for name, view in views.items()}


def empty(view: View, device: torch.device | str) -> torch.Tensor:
    return torch.empty_strided(view.shape, view.steps, dtype=TO_TORCH[view.dtype], device=device)


def device_of(inputs: Mapping[str, torch.Tensor]) -> torch.device:
    """As in PyTorch's own operators, a scalar on the CPU goes with tensors on any device."""
    placed = {name: x.device for name, x in inputs.items() if x.dim() or x.device.type != "cpu"}
    first = next(iter(placed), "")
    for name, device in placed.items():
        if device != placed[first]:
            raise ArgumentError(f"{name}: expected a tensor on {placed[first]}, as {first} is, got {device}")
    return placed.get(first, torch.device("cpu"))


def as_numpy(tensor: torch.Tensor) -> Array:
    """A view of a tensor that is on the CPU, and a copy of any other."""
    dtype = _FROM_TORCH[tensor.dtype]
    if dtypes.ELEMENTS[dtype].dlpack:  # NumPy lacks it.
        tensor = tensor.detach().view({1: torch.int8, 2: torch.int16}[dtype.itemsize])
    array: Array = tensor.numpy(force=True)
    return array.view(dtype)
