"""What a stream may do beyond the spec's own arithmetic. `docs/radii.md` derives each allowance."""

from __future__ import annotations

import numpy as np

from opsmith.core.dtypes import Array

from . import floats, sums
from .ball import Ball


def _finite_sizes(value: Array) -> Array:
    return np.where(np.isfinite(value), np.abs(value), 0.0)


def _largest(value: Array) -> float:
    return float(value.max(where=np.isfinite(value), initial=0))


def peak(ball: Ball) -> Ball:
    """An extreme. A kernel may scale its terms before it subtracts it, where the spec does so after."""
    precision = ball.precision
    if not (precision.rounding.streams and ball.kind == "f"):
        return ball
    return Ball(ball.value, ball.radius + 4 * precision.unit * _finite_sizes(ball.value), precision)


def arithmetic(rule: floats.Rule, *balls: Ball) -> Ball:
    precision = balls[0].precision
    if rule.function is np.exp:  # It is taken in two factors, about a running peak.
        (x,) = balls
        moved = 3 * precision.unit * (_finite_sizes(x.value) + _largest(x.value)) * np.isfinite(x.value)
        result = floats.arithmetic(rule, Ball(x.value, x.radius + moved, precision))
        flushed = precision.tiny * _largest(result.value) * (result.value != 0)
        return Ball(result.value, result.radius + flushed * np.isfinite(result.value), precision)
    result = floats.arithmetic(rule, *balls)
    if len(balls) != 2 or not (lost := np.isnan(result.value)).any():
        return result
    hiding: dict[object, tuple[float | None, ...]] = {
        np.multiply: (0, 0),
        np.divide: (0, None),
        np.add: (-np.inf, -np.inf),
        np.subtract: (-np.inf, None),
    }
    for ball, neutral in zip(balls, hiding.get(rule.function, ())):
        if neutral is not None:
            result = Ball(
                result.value, np.where(lost & (ball.value == neutral), np.inf, result.radius), precision
            )
    return result


def contraction(subscripts: str, a: Ball, b: Ball) -> Ball:
    """A term with a factor of zero may be left out, whatever its other factor."""
    total = sums.contraction(subscripts, a, b)
    if not isinstance(total, sums.Sum) or np.isfinite(total.value).all():
        return total
    zeros, odd = ([test(ball) * 1.0 for ball in (a, b)] for test in (_may_be_zero, _is_not_finite))
    met = np.einsum(subscripts, zeros[0], odd[1], optimize=True) + np.einsum(
        subscripts, odd[0], zeros[1], optimize=True
    )
    return total.with_parts(
        [total.value, np.where(met > 0, np.inf, total.inherited), *total.parts[2:]], total.terms
    )


def _may_be_zero(ball: Ball) -> Array:
    return np.asarray(np.abs(ball.value) <= ball.radius)


def _is_not_finite(ball: Ball) -> Array:
    return np.asarray(~np.isfinite(ball.value))
