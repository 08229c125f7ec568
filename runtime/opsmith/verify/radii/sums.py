"""Sums of floats. Their rounding depends on all their terms, so it is worked out when they are used."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from opsmith.core.dtypes import Array

from .ball import Ball, Precision, chunks


@dataclass
class Terms:
    """What holds for all the terms of an array of sums. Views of the array share it."""

    integers: bool = True
    products: bool = False

    def include(self, other: Terms) -> None:
        self.integers &= other.integers
        self.products |= other.products


class Sum(Ball):
    """Sums that may yet be continued."""

    def __init__(
        self, value: Any, inherited: Any, magnitude: Any, count: Any, terms: Terms, precision: Precision
    ) -> None:
        super().__init__(value, None, precision, signed_zeros=False)
        self.inherited = self._full(inherited)  # the sum of the terms' radii
        self.magnitude = self._full(magnitude)  # the sum of the finite terms' absolute values
        self.count = self._full(count)
        self.terms = terms

    def _full(self, part: Any) -> Array:
        array = np.asarray(part, np.float64)
        return array if array.shape == self.value.shape else np.broadcast_to(array, self.value.shape)

    @property
    def parts(self) -> tuple[Array, Array, Array, Array]:
        """What adds up when the sums are continued."""
        return self.value, self.inherited, self.magnitude, self.count

    def with_parts(self, parts: list[Array], terms: Terms) -> Sum:
        value, inherited, magnitude, count = parts
        return Sum(value, inherited, magnitude, count, terms, self.precision)

    def arranged(self, move: Callable[[Array], Any]) -> Sum:
        return self.with_parts([move(part) for part in self.parts], self.terms)

    @property
    def exact(self) -> bool:
        return False

    @cached_property
    def radius(self) -> Array:
        return self._radius_if(integers=self.terms.integers)

    def as_dividend(self) -> Ball:
        """A kernel may find a mean by running updates, which round even where the terms are integers."""
        if self.terms.products:
            return self
        return Ball(self.value, self._radius_if(integers=False), self.precision, signed_zeros=False)

    def _radius_if(self, *, integers: bool) -> Array:
        precision, radii = self.precision, np.empty_like(self.value)
        for value, inherited, magnitude, count, radius in chunks(self.parts, [radii]):
            reach = magnitude + inherited
            depth = precision.depth(count, contraction=self.terms.products)
            exact = precision.exact_integers(contraction=self.terms.products)
            rounding = depth * precision.unit * reach + 2 * count * precision.tiny
            rounding *= (inherited > 0) | (reach >= exact) if integers else reach > 0
            np.add(inherited, rounding, out=radius)
            radius[~np.isfinite(value)] = 0
            radius[~(reach + rounding < precision.largest)] = np.inf  # some order of the terms may overflow
        return precision.narrowed(Ball(self.value, radii, precision)).radius


def watched(sums: Sum) -> Sum:
    """Notes where finite terms come near an end of the range."""
    precision, magnitude = sums.precision, sums.magnitude
    if not magnitude.max(initial=0) < precision.largest / 2:
        precision.watch.note("overflows")
    elif sums.terms.products and ((magnitude < precision.tiny / precision.unit) & (magnitude > 0)).any():
        precision.watch.note("underflows")
    return sums


def no_terms(shape: Any, precision: Precision) -> Sum:
    return Sum(np.zeros(shape), np.zeros(shape), np.zeros(shape), np.zeros(shape), Terms(), precision)


def _integers(*balls: Ball) -> bool:
    """Whether every finite value is an integer."""
    parts = (part for ball in balls for (part,) in chunks([ball.value]))
    return not any((np.floor(part) < part).any() for part in parts)


def _magnitudes(ball: Ball) -> Array:
    magnitudes = np.asarray(np.abs(ball.value))
    if not magnitudes.max(initial=0) < np.inf:
        magnitudes[~np.isfinite(magnitudes)] = 0
    return magnitudes


def as_terms(ball: Ball) -> Sum:
    """Sums that others can take in: an ordinary value is a sum of one term."""
    if isinstance(ball, Sum):
        return ball
    return Sum(ball.value, ball.radius, _magnitudes(ball), 1, Terms(_integers(ball)), ball.precision)


def total(ball: Ball, axes: tuple[int, ...]) -> Sum:
    if ball.precision.rounding.spread and isinstance(ball, Sum) and ball.terms.products:
        return watched(ball.with_parts([part.sum(axes) for part in ball.parts], ball.terms))
    inherited = 0 if ball.exact else ball.radius.sum(axes)
    count = math.prod(ball.value.shape[axis] for axis in axes)
    terms = Terms(_integers(ball))
    magnitude = _magnitudes(ball).sum(axes)
    return watched(Sum(ball.value.sum(axes), inherited, magnitude, count, terms, ball.precision))


def running(ball: Ball) -> Sum:
    """The sums of the first 1, 2, ... terms along the last axis."""
    inherited = 0 if ball.exact else ball.radius.cumsum(-1)
    count = np.arange(1, ball.value.shape[-1] + 1)
    terms = Terms(_integers(ball))
    magnitude = _magnitudes(ball).cumsum(-1)
    return watched(Sum(ball.value.cumsum(-1), inherited, magnitude, count, terms, ball.precision))


def continued(sums: Sum, more: Ball) -> Sum:
    other = as_terms(more)
    terms = Terms()
    terms.include(sums.terms)
    terms.include(other.terms)
    return watched(sums.with_parts([a + b for a, b in zip(sums.parts, other.parts)], terms))


def joined(a: Ball, b: Ball, *, negate: bool) -> Sum | None:
    """Where any order is allowed, what is added to a sum may be its first term, as a bias is in BLAS."""
    if not (a.precision.rounding.any_order and (isinstance(a, Sum) or isinstance(b, Sum))):
        return None
    first, second = (_as_stored(ball) for ball in (a, b))
    if negate:
        second = second.with_parts([-second.value, *second.parts[1:]], second.terms)
    return continued(first, second)


def _as_stored(ball: Ball) -> Sum:
    """A sum may also be finished, and rounded to 16 bits, before it is continued."""
    terms = as_terms(ball)
    if ball.precision.rounding.intermediates is None:
        return terms
    return terms.with_parts([terms.value, ball.radius, *terms.parts[2:]], terms.terms)


def contraction(subscripts: str, a: Ball, b: Ball) -> Ball:
    """`np.einsum` of two operands."""

    def contract(x: Any, y: Any) -> Any:
        return np.einsum(subscripts, x, y, optimize=True)

    value = contract(a.value, b.value)
    if a.kind == "i" and a.exact and b.exact:
        return Ball(value, None, a.precision)
    a, b = a.precision.as_factor(a), a.precision.as_factor(b)
    size_a, size_b = _magnitudes(a), _magnitudes(b)
    inherited = 0 if a.exact else contract(a.radius, size_b + b.radius)
    inherited = inherited if b.exact else inherited + contract(size_a, b.radius)
    if a.kind == "i":
        return Ball(value, np.where(np.isnan(inherited), np.inf, inherited), a.precision)
    if not (a.exact and b.exact) and not np.isfinite(value).all():
        # An infinity times a number that may have either sign.
        open_a, open_b = ((ball.radius > 0) & (ball.radius >= np.abs(ball.value)) for ball in (a, b))
        undecided = contract(np.isinf(a.value) * 1.0, open_b * 1.0) + contract(
            open_a * 1.0, np.isinf(b.value) * 1.0
        )
        inherited = np.where(undecided > 0, np.inf, inherited)
    operands, result = subscripts.split("->")
    count = math.prod(n for letter, n in zip(operands, a.value.shape) if letter not in result)
    terms = Terms(_integers(a, b), products=True)
    return watched(Sum(value, inherited, contract(size_a, size_b), count, terms, a.precision))


def regrouped(total: Ball, factors: list[Ball]) -> Ball:
    """Allows for a product of some of the factors that leaves the range, where the whole one does not."""
    precision, sizes = total.precision, [np.abs(factor.value.astype(np.float64)) for factor in factors]
    if not isinstance(total, Sum) or precision.watch.unlimited:
        return total
    growth = math.prod(float(size.max(where=np.isfinite(size), initial=1)) for size in sizes)
    decay = math.prod(float(size.min(where=size > 0, initial=1)) for size in sizes)
    overflows = 2 * growth >= precision.largest
    if not overflows and decay >= 2 * precision.tiny:
        return total
    precision.watch.note("overflows" if overflows else "underflows")
    lost = np.inf if overflows else total.count * (precision.tiny * growth)
    return total.with_parts([total.value, total.inherited + lost, total.magnitude, total.count], total.terms)
