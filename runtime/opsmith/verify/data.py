"""Seeded input data, from the spec alone.

Each kind shows faults that the others hide:

- centred: a dropped term, or a count that is off by one;
- integers: the smallest error, since their sums and products are exact, and the handling of ties;
- offset: cancellation, and padding that is counted as data;
- large, tiny: a narrow intermediate, and constants that ordinary data drowns;
- special: the rules for NaN, infinities and zeros.

Those are `KINDS`. The `EDGES` are for a suite of our own kernels, whose arithmetic is the spec's:

- huge, minute, scattered: where the spec overflows or underflows although its result does not;
- level: equal and nearly equal elements, whose deviations from their mean are lost to rounding;
- wide: whole numbers of 22 bits in one input, where a rounded shift makes an exponential overflow.

`masked` is for someone else's kernel. Its rows start or end with a run of -inf, which may fill a whole block.

The `SLOPES` are for streams. Every input is positive, and rises or falls along each axis. A row's peak then
rises with every tile, or comes first. Integers are sorted, so that whole tiles may be equal.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Literal, get_args

import ml_dtypes
import numpy as np

from opsmith.core.dtypes import Array, DType, saturated
from opsmith.core.expressions import evaluate
from opsmith.core.signature import Signature, Tensor
from opsmith.core.sizes import Shape, Sizes

Data = Literal[
    "centred",
    "integers",
    "offset",
    "special",
    "large",
    "tiny",
    "huge",
    "minute",
    "scattered",
    "level",
    "masked",
    "rising",
    "falling",
    "wide",
]
_ALL: tuple[Data, ...] = get_args(Data)
KINDS, EDGES, SLOPES = _ALL[:6], (*_ALL[6:10], _ALL[13]), _ALL[11:13]

_SPECIALS = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0])
_LARGEST_WHOLE = 3
_RANGE_WEIGHT = 4  # a range of `values` is drawn from this many times as often as a single value


def draw_inputs(
    signature: Signature,
    sizes: Sizes,
    dtypes: Mapping[str, DType],
    kind: Data,
    seed: int,
    shapes: Mapping[str, Shape] | None = None,
) -> dict[str, Array]:
    """An array for each input that `dtypes` names. By default it has the input's shape."""
    rng = np.random.default_rng([seed, _ALL.index(kind)])
    tensors = [tensor for tensor in signature.inputs if tensor.name in dtypes]
    free = [tensor.name for tensor in tensors if tensor.kind == "float" and not tensor.values]
    # If every input were extreme at once, most results would be NaN or unbounded.
    extreme = {name for name in free if rng.random() < 0.4}
    if free and not extreme:
        extreme.add(free[rng.integers(len(free))])
    if kind in EDGES:
        extreme = {*free[:1], *(() if kind == "wide" else extreme)}
    if kind in SLOPES:
        extreme.update(free)
    inputs = {}
    for tensor in tensors:
        shape, dtype = shapes[tensor.name] if shapes else sizes.shape(tensor), dtypes[tensor.name]
        if tensor.values:
            values = _from_spec(rng, tensor, sizes, shape, dtype, whole=kind == "integers")
            if tensor.kind == "int" and shape and kind in SLOPES:
                values = np.sort(values)[..., :: 1 if kind == "rising" else -1]
        elif tensor.kind == "bool" and tensor.broadcast and math.prod(shape) == 1:
            # One flag may switch a whole result off, so its values take turns, within a probe too.
            values = np.full(shape, (seed + _ALL.index(kind)) % 2 == 0)
        elif tensor.kind == "bool":
            values = rng.random(shape) < (rng.choice([0.0, 0.05, 0.95, 1.0]) if kind == "special" else 0.5)
        else:
            own = kind if kind == "integers" or tensor.name in extreme else "centred"
            values = _floats(rng, shape, dtype, own)
            if kind == "special" and own != kind:  # Zeros, for another input's infinities to meet.
                values = np.where(rng.random(shape) < rng.choice([0.0, 0.5, 0.9]), 0.0, values)
        if tensor.kind == "float":
            values = np.where(np.isfinite(values), saturated(values, dtype), values)
        with np.errstate(over="ignore"):
            inputs[tensor.name] = np.asarray(values).astype(dtype)
    return inputs


def _limits(dtype: DType) -> np.finfo[Any]:
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def _floats(rng: np.random.Generator, shape: Shape, dtype: DType, kind: Data) -> Array:
    if kind == "integers":
        return rng.integers(-_LARGEST_WHOLE, _LARGEST_WHOLE, shape, endpoint=True).astype(np.float64)
    normal = rng.standard_normal(shape)
    match kind:
        case "offset":
            return 5 + normal if rng.random() < 0.5 else 100 * (1 + math.sqrt(_limits(dtype).eps) * normal)
        case "large":
            # Squares overflow float16, while a product of three stays finite in the wider types.
            return normal * max(8000.0, math.pow(_limits(dtype).max, 0.25))
        case "wide":
            return np.asarray(np.rint(normal * min(2.0**21, float(_limits(dtype).max) / 64)))
        case "tiny":
            return normal / 512
        case "huge" | "minute":
            # Either the squares leave the range, or the elements are near its end themselves.
            end = float(_limits(dtype).max) / 8 if kind == "huge" else float(_limits(dtype).tiny) * 64
            return np.asarray(np.clip(normal, -4, 4) * end ** rng.choice([0.65, 1]))
        case "scattered":
            # Sizes from the whole range, and numbers whose exponentials lie on both sides of its ends.
            low, high = math.log(_limits(dtype).tiny), math.log(_limits(dtype).max)
            sizes = np.sign(normal) * np.exp(rng.uniform(low, high - 1, shape))
            return np.where(rng.random(shape) < 0.5, sizes, high * normal)
        case "masked" if normal.ndim and normal.size:
            rows = np.moveaxis(normal, int(np.argmax(shape)), -1)[..., :: rng.choice([1, 1, -1])]
            rows[np.arange(max(shape)) < rng.integers(max(shape), size=(*rows.shape[:-1], 1))] = -np.inf
        case "rising" | "falling":
            along = np.indices(shape, sparse=True)
            height = sum((at + 0.5) / length for at, length in zip(along, shape)) / max(len(shape), 1)
            return np.asarray(4 * (height if kind == "rising" else 1 - height) * (1 + normal / 64))
        case "level":
            steps = np.rint(normal * rng.choice([0, 0.5]))
            return np.asarray(rng.uniform(1e3, 6e4) * (1 + steps * float(_limits(dtype).eps)))
        case "special":
            specials = rng.choice(_SPECIALS, rng.integers(1, 4))
            share = rng.choice([1.5 / max(normal.size, 1), 0.03, 0.3, 0.97])
            return np.where(rng.random(shape) < share, rng.choice(specials, shape), normal)
    return normal


def _from_spec(
    rng: np.random.Generator, tensor: Tensor, sizes: Sizes, shape: Shape, dtype: DType, whole: bool
) -> Array:
    """Draws from the ranges and single values under `values`."""
    draws, weights = [], []
    for first, second in tensor.values:
        low = evaluate(first, sizes.values)
        if second is None:
            draws.append(np.full(shape, low))
            weights.append(1)
        elif low < (high := evaluate(second, sizes.values)):
            if tensor.kind == "float":
                draws.append(_reals(rng, shape, dtype, low, high, whole))
            else:
                draws.append(rng.integers(*integers_within(dtype, low, high), shape))
            weights.append(_RANGE_WEIGHT)
    if not draws:  # Only empty ranges: no value is legal, and both halves must say so if they use one.
        return np.full(shape, evaluate(tensor.values[0][0], sizes.values))
    chosen = rng.choice(len(draws), shape, p=np.divide(weights, sum(weights)))
    values: Array = np.take_along_axis(np.stack(draws), np.asarray(chosen)[None], 0)[0]
    return np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max) if tensor.kind == "int" else values


def integers_within(dtype: DType, low: int, high: int) -> tuple[int, int]:
    """The part of a range that a dtype holds, or else the nearer end of that."""
    if dtype.kind == "b":
        return low, high
    least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return min(max(low, least), most), max(min(high, most + 1), least + 1)


def _reals(
    rng: np.random.Generator, shape: Shape, dtype: DType, low: float, high: float, whole: bool
) -> Array:
    """Values that lie in a range even after rounding to `dtype`. An end may be infinite."""
    largest = float(_limits(dtype).max)
    if low < -largest:
        low = min(high, 0.0) - 4 if high > -largest else -largest
    if high > largest:
        high = max(low, 0.0) + 4
    first, last = math.ceil(low), math.ceil(high) - 1
    if whole and first <= last:
        nearest_zero = min(max(0, first), last)
        steps = rng.integers(-_LARGEST_WHOLE, _LARGEST_WHOLE, shape, endpoint=True)
        return np.asarray(np.clip(float(nearest_zero) + steps, float(first), float(last)))
    share = rng.random(shape)
    with np.errstate(over="ignore"):
        rounded = np.asarray(low * (1 - share) + high * share).astype(dtype).astype(np.float64)
    return np.where((low <= rounded) & (rounded < high), rounded, low / 2 + high / 2)
