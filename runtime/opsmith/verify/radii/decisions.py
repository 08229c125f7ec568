"""Comparisons, and the bools, integers and choices that depend on them where rounding leaves them open."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opsmith.core.dtypes import FLOAT64, INT64, SATURATING, Array, DType, saturated

from .ball import EXACT_INTEGERS, Ball, chunks
from .floats import RULES, arithmetic
from .ties import without_ties

COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_LARGEST_INTEGER = 2.0**52  # that a radius in float64 can tell from its neighbours


def comparison(ufunc: np.ufunc, a: Ball, b: Ball) -> Ball:
    value = np.asarray(ufunc(a.value, b.value))
    if a.exact and b.exact:
        return Ball(value, None, a.precision)
    undecided = np.empty_like(value)
    for x, rx, y, ry, result in chunks([a.value, a.radius, b.value, b.radius], [undecided]):
        gap, radius = np.subtract(x, y, dtype=FLOAT64), rx + ry
        if ufunc in (np.equal, np.not_equal):
            result[...] = (np.abs(gap) <= radius) & (radius > 0)
        else:
            result[...] = ufunc(gap, radius) != ufunc(gap, -radius)
        result |= np.isinf(radius)
    return Ball(value, without_ties(undecided, a.value, b.value), a.precision)


def classified(ufunc: np.ufunc, a: Ball) -> Ball:
    """`isnan` or `isinf`."""
    return Ball(ufunc(a.value), np.isinf(a.radius) if a.kind == "f" else None, a.precision)


def logic(ufunc: np.ufunc, *balls: Ball) -> Ball:
    lows, highs = zip(*(ball.bounds() for ball in balls))
    return Ball(ufunc(*(ball.value for ball in balls)), ufunc(*lows) != ufunc(*highs), balls[0].precision)


def integer(ufunc: np.ufunc, *balls: Ball) -> Ball:
    value = np.asarray(ufunc(*(ball.value for ball in balls)))
    if all(ball.exact for ball in balls):
        return Ball(value, None, balls[0].precision)
    moved = np.zeros(value.shape, bool)
    for ball in balls:
        moved |= ball.radius > 0

    def pick(array: Array) -> Array:
        return np.broadcast_to(array, value.shape)[moved].astype(FLOAT64)

    rule = RULES.get(ufunc.__name__)
    if rule is None:  # It works on bits, and a neighbouring integer may differ in any of them.
        return Ball(value, np.where(moved, np.inf, 0.0), balls[0].precision)
    operands = [(pick(ball.value), pick(ball.radius)) for ball in balls]
    spread = rule.spread(rule.function, rule.function(*(centre for centre, _ in operands)), *operands)
    radius = np.zeros(value.shape)
    radius[moved] = np.ceil(spread)
    return whole(value, radius, balls[0])


def whole(value: Array, radius: Array, like: Ball) -> Ball:
    """Integers with radii that were worked out in float64."""
    too_large = (np.abs(value.astype(FLOAT64)) + radius > _LARGEST_INTEGER) & (radius > 0)
    return Ball(value, np.where(too_large | np.isnan(radius), np.inf, radius), like.precision)


def saturate(ball: Ball, dtype: DType) -> Ball:
    """What is stored of a ball in a type that saturates. Far beyond an end, only that end is left."""
    if dtype not in SATURATING:
        return ball
    value = saturated(ball.value, dtype)
    low, high = (saturated(bound, dtype) for bound in ball.bounds())
    radius = np.where(np.isinf(ball.radius), np.inf, np.nan_to_num(np.maximum(high - value, value - low)))
    return Ball(value, radius, ball.precision)


def converted(ball: Ball, kind: str) -> Ball:
    """As floats or as integers."""
    if ball.kind == kind:
        return ball
    if kind == "i":
        ball = arithmetic(RULES["trunc"], ball) if ball.kind == "f" else ball
        value = ball.value.astype(INT64)
        return Ball(value, None, ball.precision) if ball.exact else whole(value, ball.radius * 1.0, ball)
    rounded = ball.precision.rounded(ball.value)
    if ball.exact:
        return rounded
    reach = np.abs(rounded.value) + ball.radius
    rounding = np.where(reach > EXACT_INTEGERS, reach * ball.precision.unit, 0)
    return Ball(rounded.value, ball.radius + rounding, ball.precision)


def choice(test: Ball, a: Ball, b: Ball) -> Ball:
    """`np.where`. An undecided test gives a radius that covers both sides."""
    value = np.where(test.value, a.value, b.value)
    signed_zeros = a.signed_zeros and b.signed_zeros and test.exact
    if test.exact and a.exact and b.exact:
        return Ball(value, None, a.precision, signed_zeros=signed_zeros)
    radius = np.where(np.broadcast_to(test.value, value.shape), a.radius, b.radius)
    if not test.exact:
        undecided = np.broadcast_to(test.radius, value.shape)

        def pick(array: Array) -> Array:
            return np.asarray(np.broadcast_to(array, value.shape)[undecided])

        x, y = pick(a.value), pick(b.value)
        same = (x == y) | (np.isnan(x) & np.isnan(y))
        gap = np.where(same, 0, np.abs(np.subtract(x, y, dtype=FLOAT64)))
        other = pick(np.where(test.value, b.radius, a.radius))
        covering = np.maximum(radius[undecided], gap + other)
        radius[undecided] = np.where(np.isnan(covering) | (~same & (gap == 0)), np.inf, covering)
    return Ball(value, radius, a.precision, signed_zeros=signed_zeros)


def gathered(tensor: Ball, positions: list[Ball]) -> Ball:
    """Reads the last axes. An undecided position covers its two neighbours, or else anything."""

    def read(places: list[Array]) -> Ball:
        key: Any = (..., *places)
        return tensor.arranged(lambda array: array[key])

    return around(read, tensor.value.shape[tensor.value.ndim - len(positions) :], positions)


def around(read_at: Callable[[list[Array]], Ball], lengths: tuple[int, ...], positions: list[Ball]) -> Ball:
    """As `gathered`, given a way to read axes of these lengths at decided positions."""
    read = read_at([at.value for at in positions])
    moving = [at for at in positions if not at.exact]
    if not moving:
        return read
    reach: Any = sum(at.radius for at in moving)
    undecided = Ball(np.ones(np.shape(reach), bool), reach > 0, read.precision)
    for step in (-1, 1):
        moved = [np.clip(at.value + step * (at.radius > 0), 0, n - 1) for at, n in zip(positions, lengths)]
        read = choice(undecided, read, read_at(moved))
    radius = np.where(reach > 1, np.inf, read.radius).astype(read.radius.dtype)
    return Ball(read.value, radius, read.precision, signed_zeros=False)
