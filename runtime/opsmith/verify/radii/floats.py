"""Elementwise arithmetic: each operation passes on the radii of its operands, and adds its own rounding."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opsmith.core.dtypes import FLOAT64, Array
from opsmith.core.functions import FUNCTIONS

from .ball import Ball, Precision, chunks, representable

Operand = tuple[Array, Array]  # values and radii
Function = Callable[..., Any]


@dataclass(frozen=True)
class Rule:
    function: Function
    spread: Callable[..., Any]  # (function, result, *operands) -> how far the operands' radii move the result
    ulps: float = 0  # as OpenCL 1.2 allows; 0.5 is a correct rounding
    signed_zeros: bool = False  # whether the sign of a zero result is defined


def _points(operands: Sequence[Operand], signed_zeros: bool = True) -> Iterator[tuple[Array, ...]]:
    """Each choice of an end of each operand, or of its point nearest zero."""
    choices = []
    for value, radius in operands:
        low, high = value - radius, value + radius
        if not signed_zeros:
            low = np.where(low == 0, -0.0, low)
        elif not radius.any():
            choices.append([value])
            continue
        else:
            high = np.where(radius == 0, value, high)
        choices.append([low, high, np.where((low < 0) & (high > 0), 0.0, value)])
    return itertools.product(*choices)


def _corners(function: Function, result: Array, *operands: Operand) -> Any:
    """For a function that is monotonic in each operand on each side of zero."""
    spread = sum(0 * radius for _, radius in operands)  # NaN for an unbounded operand
    for point in _points(operands):
        spread = np.maximum(spread, np.abs(function(*point) - result))
    return spread


def _rising(function: Function, result: Array, *operands: Operand) -> Any:
    """For a function that never falls as an operand grows."""
    above = function(*(value + radius for value, radius in operands)) - result
    below = result - function(*(value - radius for value, radius in operands))
    return np.maximum(above, below) + sum(0 * radius for _, radius in operands)


def _same(function: Function, result: Array, a: Operand) -> Any:
    return a[1]


def _added(function: Function, result: Array, a: Operand, b: Operand) -> Any:
    return a[1] + b[1]


def _product(function: Function, result: Array, a: Operand, b: Operand) -> Any:
    return (np.abs(a[0]) + a[1]) * b[1] + np.abs(b[0]) * a[1]


def _square(function: Function, result: Array, a: Operand) -> Any:
    return (2 * np.abs(a[0]) + a[1]) * a[1]


def _quotient(function: Function, result: Array, a: Operand, b: Operand) -> Any:
    return (a[1] + np.abs(result) * b[1]) / np.maximum(np.abs(b[0]) - b[1], 0)


def _remainder(function: Function, result: Array, a: Operand, b: Operand) -> Any:
    quotient = np.floor_divide(a[0], b[0])
    jump = _corners(np.floor_divide, quotient, a, b)
    return np.where(jump == 0, a[1] + np.abs(quotient) * b[1], np.abs(b[0]) + b[1] + 0 * jump)


def _wave(function: Function, result: Array, a: Operand) -> Any:
    return np.minimum(a[1], 2) + 0 * a[1]


def _bell(function: Function, result: Array, a: Operand) -> Any:
    return a[1] * (2 / math.sqrt(math.pi)) * np.exp(-np.square(np.maximum(np.abs(a[0]) - a[1], 0)))


def _branches(function: Function, result: Array, a: Operand) -> Any:
    """For a function that rises between poles, which lie pi apart."""
    above, below = function(a[0] + a[1]) - result, result - function(a[0] - a[1])
    return np.where((a[1] < 1) & (above >= 0) & (below >= 0), np.maximum(above, below), np.inf)


def _angle(function: Function, result: Array, a: Operand, b: Operand) -> Any:
    """It jumps where `a` changes its sign and `b` is not positive."""
    jumps = (np.abs(a[0]) <= a[1]) & (b[0] <= b[1]) & (a[1] + b[1] * (b[0] >= -b[1]) > 0)
    return np.where(jumps, 2 * math.pi + 0 * (a[1] + b[1]), _corners(function, result, a, b))


_SPREADS: dict[str, Function] = {
    "same": _same,
    "rising": _rising,
    "corners": _corners,
    "wave": _wave,
    "bell": _bell,
    "branches": _branches,
    "angle": _angle,
}


def _function_rules() -> Iterator[tuple[str, Rule]]:
    for function in FUNCTIONS.values():
        if radius := function.radius:
            rule = Rule(function.compute, _SPREADS[radius.spread], radius.ulps, radius.signed_zeros)
            yield function.compute.__name__, rule


# By the name of the ufunc that a reference calls.
RULES = {
    "add": Rule(np.add, _added, 0.5, signed_zeros=True),
    "subtract": Rule(np.subtract, _added, 0.5, signed_zeros=True),
    "multiply": Rule(np.multiply, _product, 0.5, signed_zeros=True),
    "square": Rule(np.square, _square, 0.5, signed_zeros=True),
    "divide": Rule(np.divide, _quotient, 2.5, signed_zeros=True),
    "floor_divide": Rule(np.floor_divide, _corners, 4),
    "remainder": Rule(np.remainder, _remainder, 0.5),
    "power": Rule(np.power, _corners, 16),
    "negative": Rule(np.negative, _same, signed_zeros=True),
    "positive": Rule(np.positive, _same, signed_zeros=True),
    "trunc": Rule(np.trunc, _rising),
    **dict(_function_rules()),
}
_PRODUCTS = (np.multiply, np.square)  # a kernel may fuse these with an addition, and then does not round them
# Of operands other than zero, these give zero only by underflow.
_NEVER_ZERO = (
    *_PRODUCTS,
    np.divide,
    np.power,
    *(each.compute for each in FUNCTIONS.values() if each.power_of),
)
# Where the range has no limit, this and its reciprocal stand for the numbers that float64 cannot hold.
FAR = 2.0**1000
_WHOLE_QUOTIENTS = 2.0**20  # below this, a floored division finds the right integer


def arithmetic(rule: Rule, *balls: Ball) -> Ball:
    precision = balls[0].precision
    if rule.spread is _angle:
        balls = tuple(map(_with_either_zero, balls))
    exact = all(ball.exact for ball in balls)
    signed_zeros = all(ball.signed_zeros for ball in balls)
    if exact and not rule.ulps:
        value = rule.function(*(ball.value for ball in balls))
        return Ball(value, None, precision, signed_zeros=signed_zeros and rule.signed_zeros)

    shape = np.broadcast_shapes(*(ball.value.shape for ball in balls))
    values, radii = np.empty(shape), np.empty(shape)
    inexact = False
    inputs = [array for ball in balls for array in (ball.value, ball.radius)]
    for *parts, value, radius in chunks(inputs, [values, radii]):
        operands = list(zip(parts[::2], parts[1::2]))
        value[...] = rule.function(*parts[::2])
        radius[...] = 0 if exact else rule.spread(rule.function, value, *operands)
        size = np.abs(value)
        if size.min() < precision.tiny or np.isnan(size.min()):
            _underflow(rule, precision, value, size, operands)
        reach = size + radius
        if rule.ulps:
            radius += _rounding(rule, precision, value, radius, reach, operands)
        limit = precision.largest * (1 - 4 * rule.ulps * precision.unit)
        if not reach.max() <= limit:
            odd = ~(reach <= limit)
            picked = [(a[odd], r[odd]) for a, r in operands]
            value[odd], radius[odd] = _beyond_range(rule, precision, value[odd], picked, signed_zeros)
        inexact = inexact or bool(radius.any())
    signed_zeros = (signed_zeros and rule.signed_zeros) or (
        rule.function is np.add and any(map(_unsigns, balls))
    )
    result = Ball(values, radii if inexact else None, precision, signed_zeros=signed_zeros)
    return precision.narrowed(result) if rule.ulps else result


def _with_either_zero(ball: Ball) -> Ball:
    """A zero whose sign is not known reaches to both sides."""
    if ball.signed_zeros:
        return ball
    return Ball(ball.value, ball.radius + ball.precision.tiny * (ball.value == 0), ball.precision)


def _unsigns(ball: Ball) -> bool:
    """Whether it is a constant after whose addition a zero is positive: any but a negative zero."""
    return ball.exact and ball.signed_zeros and ball.value.size == 1 and repr(ball.value.item()) != "-0.0"


def _underflow(rule: Rule, precision: Precision, value: Array, size: Array, operands: list[Operand]) -> None:
    """Notes results that are too small for the range. Where that has no limit, none becomes zero."""
    lost = (size < precision.tiny) & (size > 0)
    if rule.function in _NEVER_ZERO:
        vanished = size == 0
        for operand, _ in operands:
            vanished &= (operand != 0) & np.isfinite(operand)
        lost |= vanished
    if rule.ulps and lost.any():
        precision.watch.note("underflows")
        if precision.watch.unlimited and rule.function in _NEVER_ZERO:
            value[lost], size[lost] = np.copysign(1 / FAR, value[lost]), 1 / FAR


def _rounding(
    rule: Rule, precision: Precision, value: Array, spread: Array, reach: Array, operands: list[Operand]
) -> Array:
    """The error that the operation itself may add."""
    error = reach * (2 * rule.ulps * precision.unit)
    error += precision.tiny
    if rule.function is np.floor_divide:
        return np.where(reach < _WHOLE_QUOTIENTS, 0, error)
    if spread.min() > 0:
        return error
    exact = representable(value) if rule.ulps == 0.5 else value == 0
    if rule.function in _PRODUCTS and precision.dtype == FLOAT64:
        for factor, _ in operands:  # the reference's own product may have been rounded
            exact &= representable(factor) | (value == 0)
    error *= ~(exact & (spread == 0))
    return error


def _at_pole(rule: Rule, operands: list[Operand]) -> Any:
    """Where the result may be a true infinity, as that of a division by zero is."""
    pole = -1 if rule.function is np.log1p else 0
    return np.any([operand == pole for operand, _ in operands], axis=0)


def _beyond_range(
    rule: Rule, precision: Precision, value: Array, operands: list[Operand], signed_zeros: bool
) -> tuple[Array, Array]:
    """Results that met NaN, an infinity or an overflow: decided if all the operands' values agree on them."""
    results = np.array([rule.function(*point) for point in _points(operands, signed_zeros)])
    finite_operands = np.all([np.isfinite(a) for a, _ in operands], axis=0)
    overflows = np.abs(results) >= precision.largest * (1 + 4 * rule.ulps * precision.unit)
    results = np.where(overflows, np.copysign(np.inf, results), results)
    first = results[0]
    decided = np.all((results == first) | (np.isnan(results) & np.isnan(first)), axis=0)
    decided &= ~finite_operands | ~np.isfinite(first)
    for _, radius in operands:
        decided &= np.isfinite(radius)
    escaped = finite_operands & (np.abs(value) > precision.largest / 2) & ~_at_pole(rule, operands)
    if escaped.any():
        precision.watch.note("overflows")
    if precision.watch.unlimited:
        first = np.where(escaped, np.copysign(FAR, first), first)
    elif rule.function in _PRODUCTS:
        decided &= ~finite_operands
    if rule.function is np.power:
        (base, _), (exponent, radius) = operands
        may_be_whole = np.floor(exponent + radius) >= exponent - radius
        decided &= ~((base < 0) & (radius > 0) & may_be_whole)
        decided &= ~((base == -np.inf) & (exponent == 0.5))  # NumPy may take a square root
    else:
        for operand, radius in operands:
            poisoned = np.isnan(operand) & (radius == 0)
            decided, first = decided | poisoned, np.where(poisoned, np.nan, first)
    return np.where(decided, first, value), np.where(decided, 0, np.inf)
