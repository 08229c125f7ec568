"""Reductions other than sums of floats, and scatters."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from opsmith.core.dtypes import FLOAT64, Array

from . import sums
from .ball import EXACT_INTEGERS, Ball
from .decisions import whole
from .sums import Sum, as_terms

# Combines, with a ufunc, the elements of an array that stand for the terms of each result.
Fold = Callable[[np.ufunc, Array], Array]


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


def ranked(ball: Ball) -> Ball:
    """A stable `argsort` along the last axis. A rank is open if rounding could move a term across it."""
    order = np.argsort(ball.value, kind="stable")
    if ball.exact:
        return Ball(order, None, ball.precision)
    low, high, radius = (
        np.take_along_axis(np.broadcast_to(part, order.shape), order, -1)
        for part in (*ball.bounds(), ball.radius)
    )
    moves = radius > 0
    is_open = (
        _overtaken(low, high, moves)
        | _overtaken(-high[..., ::-1], -low[..., ::-1], moves[..., ::-1])[..., ::-1]
    )
    is_open |= np.isinf(radius).any(-1, keepdims=True)
    return Ball(order, np.where(is_open, np.inf, 0.0), ball.precision)


def _overtaken(low: Array, high: Array, moves: Array) -> Array:
    """Whether an earlier term may reach each one. Two exact terms that tie keep their order."""
    of_all, of_moving = (np.fmax.accumulate(each, axis=-1) for each in (high, np.where(moves, high, np.nan)))
    found = np.zeros(low.shape, bool)
    found[..., 1:] = np.where(moves[..., 1:], of_all[..., :-1], of_moving[..., :-1]) >= low[..., 1:]
    return found


def product(ball: Ball, fold: Fold) -> Ball:
    precision, value = ball.precision, np.asarray(fold(np.multiply, ball.value))
    size = np.abs(ball.value.astype(FLOAT64))
    spread = fold(np.multiply, size + ball.radius) - fold(np.multiply, size)
    if ball.kind == "i":
        return whole(value, np.where(fold(np.logical_or, ball.radius != 0), spread, 0), ball)

    # In some order, the partial products may grow or shrink this far.
    growth = fold(np.multiply, np.where(np.isinf(size), 1, np.maximum(size + ball.radius, 1)))
    decay = fold(np.multiply, np.clip(size - ball.radius, 0, 1))
    finite = fold(np.logical_and, np.isfinite(size + ball.radius))
    if (finite & (2 * growth >= precision.largest)).any():
        precision.watch.note("overflows")
    elif (finite & (decay < 2 * precision.tiny) & fold(np.logical_and, size > 0)).any():
        precision.watch.note("underflows")
    reach = np.abs(value) + spread
    relative = np.expm1(fold(np.add, np.broadcast_to(1.0, size.shape)) * precision.unit)
    radius = spread + reach * relative + np.where(decay < 2 * precision.tiny, 2 * precision.tiny * growth, 0)
    integers = fold(np.logical_and, np.floor(size) == size) & (spread == 0) & (growth < EXACT_INTEGERS)
    radius = np.where(integers | (reach == 0), 0, radius)
    radius = np.where(np.isfinite(radius) & (growth * (1 + relative) < precision.largest), radius, np.inf)
    infinite = fold(np.logical_or, np.isinf(size)) & (decay >= 2 * precision.tiny)
    infinite &= ~fold(np.logical_or, np.isinf(ball.radius))
    poisoned = fold(np.logical_or, np.isnan(size) & (ball.radius == 0))
    return precision.narrowed(
        Ball(value, np.where(infinite | poisoned, 0, radius), precision, signed_zeros=False)
    )


def running(ufunc: np.ufunc, ball: Ball) -> Ball:
    """`ufunc.accumulate` along the last axis."""

    def fold(combine: np.ufunc, terms: Array) -> Array:
        return combine.accumulate(terms, axis=-1)

    if ufunc is np.multiply:
        return product(ball, fold)
    if ufunc is not np.add:
        return extreme(ball, partial(fold, ufunc), partial(fold, np.logical_or))
    if ball.kind == "f":
        return sums.running(ball)
    return Ball(fold(np.add, ball.value), ball.radius.cumsum(-1, np.float64), ball.precision)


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
        sums.watched(total)
    elif ufunc is np.add:
        np.add.at(total.value, at, terms.value)
        np.add.at(total.radius, at, terms.radius)
    elif ufunc is np.multiply:
        _scatter_products(total, at, terms)
    else:
        low, high = total.bounds()
        unbounded = np.isinf(total.radius)
        unbounded[at[np.isinf(terms.radius)]] = True
        for part, addition in zip((total.value, low, high), (terms.value, *terms.bounds())):
            ufunc.at(part, at, addition)
        total.radius[...] = _between(total.value, low, high, unbounded)
    if not positions.exact:
        _cover_moves(ufunc, total, positions, terms)


def _scatter_products(total: Ball, at: Array, terms: Ball) -> None:
    """Each total so far is one more factor of its own product."""
    length = total.value.size

    def fold(combine: np.ufunc, factors: Array) -> Array:
        results = np.array(factors[:length])
        combine.at(results, at, factors[length:])
        return results

    value, radius = np.concatenate([total.value, terms.value]), np.concatenate([total.radius, terms.radius])
    result = product(Ball(value, radius, total.precision), fold)
    total.value[...], total.radius[...] = result.value, result.radius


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
