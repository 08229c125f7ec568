"""Reductions other than sums of floats, and scatters."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...dtypes import FLOAT64, Array
from .ball import EXACT_INTEGERS, Ball
from .decisions import whole
from .sums import Sum, as_terms


def extreme(ball: Ball, reduce: Callable[[Array], Any], any_of: Callable[[Array], Any]) -> Ball:
    """`max`, `min`, `any` or `all`. `any_of` reduces bools over the same terms."""
    value = np.asarray(reduce(ball.value))
    if ball.exact:
        return Ball(value, None, ball.precision, signed_zeros=False)
    low, high = map(reduce, ball.bounds())
    radius = _between(value, low, high, any_of(np.isinf(ball.radius)))
    return Ball(value, radius, ball.precision, signed_zeros=False)


def _between(value: Array, low: Array, high: Array, unbounded: Array) -> Array:
    """The radius of an extreme, from those of its terms' bounds."""
    if value.dtype.kind == "b":
        return np.asarray(low != high)
    radius = np.where(low == high, 0, np.maximum(high - value, value - low))
    return np.where(np.isnan(low), 0, np.where(unbounded, np.inf, radius))


def first_extreme(ball: Ball, *, largest: bool) -> Ball:
    """`argmax` or `argmin` along the last axis. The radius reaches each term that could come out first."""
    position = np.asarray(ball.value.argmax(-1) if largest else ball.value.argmin(-1))
    if ball.exact:
        return Ball(position, None, ball.precision)
    low, high = (bound.astype(FLOAT64) for bound in ball.bounds())
    low, high = (low, high) if largest else (-high, -low)
    best_so_far = np.maximum.accumulate(low, axis=-1)
    possible = high >= best_so_far[..., -1:]
    possible[..., 1:] &= high[..., 1:] > best_so_far[..., :-1]
    possible |= np.isinf(ball.radius).any(-1, keepdims=True)
    distance = np.abs(np.arange(low.shape[-1], dtype=FLOAT64) - position[..., None])
    return Ball(position, distance.max(-1, where=possible, initial=0), ball.precision)


def product(ball: Ball, axes: tuple[int, ...]) -> Ball:
    precision, value = ball.precision, np.asarray(ball.value.prod(axes))
    size = np.abs(ball.value.astype(FLOAT64))
    spread = (size + ball.radius).prod(axes) - size.prod(axes)
    if ball.kind == "i":
        return whole(value, np.where(ball.radius.any(axes), spread, 0), ball)

    # In some order, the partial products may grow or shrink this far.
    growth = np.where(np.isinf(size), 1, np.maximum(size + ball.radius, 1)).prod(axes)
    decay = np.clip(size - ball.radius, 0, 1).prod(axes)
    reach = np.abs(value) + spread
    relative = math.expm1(math.prod(size.shape[axis] for axis in axes) * precision.unit)
    radius = spread + reach * relative + np.where(decay < 2 * precision.tiny, 2 * precision.tiny * growth, 0)
    integers = (np.floor(size) == size).all(axes) & (spread == 0) & (growth < EXACT_INTEGERS)
    radius = np.where(integers | (reach == 0), 0, radius)
    radius = np.where(np.isfinite(radius) & (growth * (1 + relative) < precision.largest), radius, np.inf)
    infinite = np.isinf(size).any(axes) & (decay >= 2 * precision.tiny) & ~np.isinf(ball.radius).any(axes)
    poisoned = (np.isnan(size) & (ball.radius == 0)).any(axes)
    return Ball(value, np.where(infinite | poisoned, 0, radius), precision, signed_zeros=False)


def scatter(ufunc: np.ufunc, total: Ball, positions: Ball, terms: Ball) -> None:
    """`ufunc.at` on flat arrays, in place."""
    at = positions.value
    if isinstance(total, Sum):
        more = as_terms(terms)
        total.terms.include(more.terms)
        for part, addition in zip(total.parts, more.parts):
            if addition.strides != (0,):
                np.add.at(part, at, addition)
            elif addition[:1].any():
                np.add.at(part, at, addition[0])
    elif ufunc is np.add:
        np.add.at(total.value, at, terms.value)
        np.add.at(total.radius, at, terms.radius)
    else:
        low, high = total.bounds()
        unbounded = np.isinf(total.radius)
        unbounded[at[np.isinf(terms.radius)]] = True
        for part, addition in zip((total.value, low, high), (terms.value, *terms.bounds())):
            ufunc.at(part, at, addition)
        total.radius[...] = _between(total.value, low, high, unbounded)
    if not positions.exact:
        _cover_moves(ufunc, total, positions, terms)


def _cover_moves(ufunc: np.ufunc, total: Ball, positions: Ball, terms: Ball) -> None:
    """Widens each place that a term with an undecided position may reach or leave."""
    moving = positions.radius > 0
    at, reach, length = positions.value[moving], positions.radius[moving], total.value.size
    starts = np.maximum(at - reach, 0).astype(np.intp)
    stops = np.minimum(at + reach + 1, length).astype(np.intp)

    def covered(weights: Array) -> Array:
        steps = np.bincount(starts, weights, length + 1) - np.bincount(stops, weights, length + 1)
        return np.cumsum(steps)[:length]

    touched = covered(np.ones(at.size))
    if ufunc is not np.add:
        total.radius[touched > 0] = np.inf
        return
    sizes = np.abs(terms.value[moving].astype(FLOAT64)) + terms.radius[moving]
    finite = np.isfinite(sizes)
    cancelled = 2.0**-50 * at.size * sizes[finite].sum()  # bounds the rounding of the running sum
    widening = np.where(touched > 0, covered(np.where(finite, sizes, 0)) + cancelled, 0)
    widening[covered(~finite * 1.0) > 0] = np.inf
    if isinstance(total, Sum):
        total.inherited += widening
        total.count += touched * as_terms(terms).count.max(initial=0)
    else:
        total.radius[...] += np.floor(widening)
