"""Holds a kernel's stored results to their balls."""

from __future__ import annotations

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from opsmith.core.dtypes import FLOAT32, FLOAT64, Array, DType, saturated

from .ball import CHUNK, Ball


@dataclass(frozen=True)
class Comparison:
    wrong: Array
    unbounded: Array  # where any result passes
    used: float  # the largest share of its radius that an element which passed has used


@np.errstate(all="ignore")
def compare(got: Array, ball: Ball) -> Comparison:
    """An element passes if it lies between the ends of its ball, each rounded to the element's type."""
    shape = ball.value.shape
    flat = [np.broadcast_to(array, shape).reshape(-1) for array in (got, ball.value, ball.radius)]
    unbounded = flat[2] > 0 if ball.kind == "b" else np.isinf(flat[2])
    wrong, used = np.empty(unbounded.size, bool), 0.0
    for start in range(0, wrong.size, CHUNK):
        part = slice(start, start + CHUNK)
        stored, value, radius = (array[part] for array in flat)
        if ball.kind == "f":
            passes, error = _floats(stored, value, radius, ball.precision.dtype)
        else:
            error = np.abs(np.subtract(stored, value, dtype=FLOAT64))
            passes = (stored == value.astype(stored.dtype)) | ((error <= radius) & (radius > 0))
        wrong[part] = ~(passes | unbounded[part])
        if ball.kind == "f":
            shares = error / radius
            used = max(used, float(shares.max(where=passes & np.isfinite(shares), initial=0)))
    return Comparison(wrong.reshape(shape), unbounded.reshape(shape), min(used, 1.0))


def _floats(stored: Array, value: Array, radius: Array, acc: DType) -> tuple[Array, Array]:
    """Which elements pass, and the part of each one's error that storing it does not explain."""
    dtype, wide = stored.dtype, stored.astype(FLOAT64)
    error = np.abs(wide - value)
    passes = error <= radius
    info = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    if not passes.all():
        low, high = _rounded(value - radius, dtype, -np.inf), _rounded(value + radius, dtype, np.inf)
        passes |= ((low <= wide) & (wide <= high)) | (np.isnan(wide) & np.isnan(value))
        if acc == FLOAT64 and dtype != FLOAT64:  # narrowing may flush
            passes |= (wide == 0) & (np.abs(value) - radius < np.finfo(FLOAT32).tiny)
    if dtype.itemsize < acc.itemsize:
        error -= np.maximum(np.abs(wide), float(info.tiny)) * (float(info.eps) / 2)
    return passes, error


def _rounded(bound: Array, dtype: DType, outwards: float) -> Array:
    """A bound in the stored type. A narrow one may be reached through float32, and so be rounded twice."""
    if dtype.itemsize <= 2:
        bound = saturated(bound, dtype)
        single = bound.astype(FLOAT32)
        inwards = single < bound if outwards > 0 else single > bound
        bound = np.nextafter(single, FLOAT32.type(outwards), out=single, where=inwards)
    return bound.astype(dtype).astype(FLOAT64)
