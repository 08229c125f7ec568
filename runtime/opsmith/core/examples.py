"""Turns the `examples` of a spec into arrays."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from .dtypes import FLOAT64, Array, DType, accepted, computed
from .errors import ArgumentError
from .signature import Example, Signature, Tensor
from .sizes import Sizes, fits, solve

# An expected float with at least this many decimals is taken to be rounded. With fewer it is exact.
ROUNDED_DECIMALS = 3


@dataclass(frozen=True)
class Resolved:
    """An example whose arrays are float64, int64 or bool, each of exactly `sizes.shape(tensor)`."""

    sizes: Sizes
    params: dict[str, Any]
    inputs: dict[str, Array]
    outputs: dict[str, Array]
    slack: dict[str, Array]  # how far the true value of each expected element may lie from the written one
    widths: dict[str, DType]  # of the tensors that name their dtypes


def resolve(signature: Signature, example: Example) -> Resolved:
    """Raises `ArgumentError` if the example is not a valid call, or expects outputs of another shape."""
    params = {name: json.loads(text) for name, text in example.params.items()}
    arrays = {
        name: np.array(json.loads(text), computed(signature.tensors[name].kind, FLOAT64))
        for name, text in {**example.inputs, **example.outputs}.items()
    }
    sizes = solve(signature, {name: arrays[name].shape for name in example.inputs}, params)
    for name, array in arrays.items():
        shape = sizes.shape(signature.tensors[name])
        if not fits(array.shape, shape):
            raise ArgumentError(f"{name}: expected shape {shape}, got {array.shape}")
        arrays[name] = array.reshape(shape)
    return Resolved(
        sizes,
        params,
        {name: arrays[name] for name in example.inputs},
        {name: arrays[name] for name in example.outputs},
        {name: _slack(text).reshape(arrays[name].shape) for name, text in example.outputs.items()},
        _widths(signature, arrays),
    )


def _widths(signature: Signature, arrays: Mapping[str, Array]) -> dict[str, DType]:
    """An input has the first of its dtypes that holds its values, and an output the one that a call gives."""
    widths: dict[str, DType] = {}
    for name, array in arrays.items():
        tensor = signature.tensors[name]
        if tensor.widths:
            options = accepted(tensor)
            if name in signature.output_names:
                options = (widths.get(tensor.like or "", options[0]),)
            widths[name] = _first_that_holds(tensor, options, array)
    return widths


def _first_that_holds(tensor: Tensor, options: Sequence[DType], array: Array) -> DType:
    for dtype in options:
        if np.array_equal(array.astype(dtype).astype(array.dtype), array, equal_nan=True):
            return dtype
    raise ArgumentError(
        f"{tensor.name}: expected values of {' or '.join(map(str, options))}, "
        f"got ones from {array.min()} to {array.max()}"
    )


def _slack(text: str) -> Array:
    written = np.array(json.loads(text, parse_float=str), object)
    return np.array([_last_digit(number) if isinstance(number, str) else 0.0 for number in written.flat])


def _last_digit(number: str) -> float:
    """One unit in the last place of a rounded number, and 0 for an exact one."""
    decimals = number.lower().partition("e")[0].partition(".")[2]
    if len(decimals) < ROUNDED_DECIMALS:
        return 0.0
    return float(f"1e{Decimal(number).as_tuple().exponent}")
