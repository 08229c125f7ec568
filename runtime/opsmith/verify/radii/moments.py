"""A mean that a kernel gets with its moments. Its error follows the spread of the terms, and not their size.

It is never allowed more than a plain mean is.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opsmith.core.dtypes import Array

from .ball import Ball
from .sums import Sum

# The deviations of a part are taken about that part's centre, which may double them.
_SPREAD_FACTOR = 2
_OTHER_ROUNDINGS = 16  # of the deviations, the reciprocals, and the centres as they move


class MomentSum(Sum):
    """The sum of such a mean, which still has its terms."""

    def __init__(self, total: Sum, samples: Ball, axes: tuple[int, ...]) -> None:
        super().__init__(*total.parts, total.terms, total.precision)
        self.samples, self.axes = samples, axes


class Centre(Ball):
    """The kernel also holds what the rounding of each mean leaves. With that it is within `fine`."""

    def __init__(self, rounded: Ball, rest: Array, fine: Array) -> None:
        super().__init__(rounded.value, rounded.radius, rounded.precision, signed_zeros=False)
        self.rest, self.fine = rest, fine

    def arranged(self, move: Callable[[Array], Any]) -> Centre:
        return Centre(super().arranged(move), move(self.rest), move(self.fine))


def mean(total: MomentSum, count: Ball, plain: Ball) -> Ball:
    """`plain` is the quotient of the sum and the count, as any kernel may have it."""
    samples, axes, precision = total.samples, total.axes, total.precision
    terms = math.prod(samples.value.shape[axis] for axis in axes)
    if not terms or count.value.shape or count.value != terms:
        return plain
    first = samples.value[tuple(slice(1 if axis in axes else None) for axis in range(samples.value.ndim))]
    centre = first + ((samples.value - first) / terms).sum(axes, keepdims=True)
    deviations = samples.value - centre
    offset, centre = deviations.sum(axes) / terms, centre.squeeze(axes)
    value = centre + offset

    spread = np.abs(deviations).sum(axes) + 2 * total.inherited
    roundings = _SPREAD_FACTOR * precision.depth(terms, contraction=False) + _OTHER_ROUNDINGS
    fine = (total.inherited + roundings * precision.unit * spread) / terms
    fine = fine + 4 * precision.tiny * (spread > 0)
    radius = fine + (np.abs(value) + fine) * precision.unit * (spread > 0)
    better = (radius < plain.radius) & (_SPREAD_FACTOR * spread < precision.largest)
    if not better.any():
        return plain
    rounded = Ball(np.where(better, value, plain.value), np.where(better, radius, plain.radius), precision)
    return Centre(rounded, np.where(better, offset - (value - centre), 0), np.where(better, fine, np.inf))


def difference(a: Ball, b: Ball, plain: Ball) -> Ball:
    """`a - b`, where the kernel goes on to subtract the rest of a mean. `plain` is that without the rest."""
    precision, value = plain.precision, a.value - b.value
    inherited: Any = 0
    for ball, sign in ((a, 1), (b, -1)):
        if isinstance(ball, Centre):
            value, inherited = value + sign * ball.rest, inherited + ball.fine
        else:
            inherited = inherited + ball.radius
    reach = np.abs(value) + inherited
    radius = inherited + 3 * precision.unit * reach + precision.tiny * (reach > 0)
    better = (radius < plain.radius) & (2 * reach < precision.largest)
    value, radius = np.where(better, value, plain.value), np.where(better, radius, plain.radius)
    return Ball(value, radius, precision, signed_zeros=False)


def as_rounded(total: Ball) -> Ball:
    """A sum of two exact numbers on the way to such a mean, which IEEE 754 rounds to one known value.

    Equal terms then stay equal, where a radius would let each of them move on its own.
    """
    precision, watch = total.precision, total.precision.watch
    if total.exact or watch.statement > max(watch.moments, default=-1):
        return total
    rounded = total.value.astype(precision.dtype)
    known = np.isfinite(rounded) & (np.abs(rounded) > np.finfo(precision.dtype).tiny)
    radius = np.where(known, 0, total.radius)
    value = np.where(known, rounded, total.value)
    return Ball(value, radius if radius.any() else None, precision, signed_zeros=total.signed_zeros)
