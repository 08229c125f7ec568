"""A mean that a kernel sums about its first term, as it does where the last one is nearly equal to that.

Its error then follows the distances from that term, and not the sizes of the terms.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opsmith.core.dtypes import Array

from .ball import Ball
from .sums import Sum

_NEAR = 2.0**-10  # as in `FIND_CENTRE`
_OTHER_ROUNDINGS = 3  # of a distance, of the quotient, and of the rest


class Samples(Sum):
    """A sum that still has its terms."""

    def __init__(self, total: Sum, samples: Ball, axes: tuple[int, ...]) -> None:
        super().__init__(*total.parts, total.terms, total.precision)
        self.samples, self.axes = samples, axes

    def end(self, at: int) -> tuple[Array, Array]:
        """The value and radius of the first terms for 0, and of the last for -1."""
        axes = {axis % self.samples.value.ndim for axis in self.axes}
        key = tuple(at if axis in axes else slice(None) for axis in range(self.samples.value.ndim))
        return self.samples.value[key], self.samples.radius[key]


class Centred(Ball):
    """With its `rest`, which the kernel holds too, a mean is within `fine`. That is NaN for a plain mean."""

    def __init__(self, rounded: Ball, rest: Array, fine: Array) -> None:
        super().__init__(rounded.value, rounded.radius, rounded.precision, signed_zeros=False)
        self.rest, self.fine = rest, fine

    def arranged(self, move: Callable[[Array], Any]) -> Centred:
        return Centred(super().arranged(move), move(self.rest), move(self.fine))


def mean(total: Samples, count: Ball, plain: Ball) -> Ball:
    """`plain` is the quotient of the sum and the count, which a kernel gives where it takes no centre."""
    precision, watch = total.precision, total.precision.watch
    terms = math.prod(total.samples.value.shape[axis] for axis in total.axes)
    if not terms or count.value.shape or count.value != terms:
        return plain
    (first, doubt), (last, other_doubt) = total.end(0), total.end(-1)
    gap, slack = np.abs(first - last), doubt + other_doubt + precision.tiny
    possible = (gap - slack < (np.abs(first) + slack) * _NEAR * 1.01) & np.isfinite(plain.value)
    possible &= (first != 0) | (doubt > 0)
    if not possible.any():
        return plain
    certain = (gap + slack < (np.abs(first) - slack) * _NEAR * 0.99) & (watch.statement in watch.centred)

    distances = total.samples.value - np.expand_dims(first, total.axes)
    offset = distances.sum(total.axes) / terms
    value = first + offset
    spread = np.abs(distances).sum(total.axes) + total.inherited + terms * doubt
    roundings = precision.depth(terms, contraction=False) + _OTHER_ROUNDINGS
    fine = (total.inherited + roundings * precision.unit * spread) / terms + 4 * precision.tiny * (spread > 0)
    overflows = possible & ~(2 * spread < precision.largest)
    if overflows.any():
        watch.note("overflows")
    radius = np.where(overflows, np.inf, fine + (np.abs(value) + fine) * precision.unit * (spread > 0))

    certain &= possible & ~overflows
    either = np.where(possible, np.maximum(plain.radius, radius), plain.radius)
    rounded = Ball(np.where(certain, value, plain.value), np.where(certain, radius, either), precision)
    rest = np.where(certain, offset - (value - first), 0)
    return Centred(rounded, rest, np.where(certain, fine, np.where(possible, either, np.nan)))


def difference(a: Ball, b: Ball, plain: Ball) -> Ball:
    """`a - b`, where the kernel goes on to subtract the rest of a mean. `plain` is that without the rest."""
    precision, value = plain.precision, a.value - b.value
    inherited: Any = 0
    for ball, sign in ((a, 1), (b, -1)):
        if isinstance(ball, Centred):
            value, inherited = value + sign * ball.rest, inherited + ball.fine
        else:
            inherited = inherited + ball.radius
    reach = np.abs(value) + inherited
    radius = inherited + 3 * precision.unit * reach + precision.tiny * (reach > 0)
    holds = 2 * reach < precision.largest
    value, radius = np.where(holds, value, plain.value), np.where(holds, radius, plain.radius)
    return Ball(value, radius, precision, signed_zeros=False)


def as_rounded(total: Ball) -> Ball:
    """A sum of two exact numbers on the way to such a mean, which IEEE 754 rounds to one known value.

    Equal terms then stay equal, where a radius would let each of them move on its own.
    """
    precision, watch = total.precision, total.precision.watch
    if total.exact or watch.statement > max(watch.centred, default=-1):
        return total
    rounded = total.value.astype(precision.dtype)
    known = np.isfinite(rounded) & (np.abs(rounded) > np.finfo(precision.dtype).tiny)
    radius = np.where(known, 0, total.radius)
    value = np.where(known, rounded, total.value)
    return Ball(value, radius if radius.any() else None, precision, signed_zeros=total.signed_zeros)
