"""The array type that a reference runs on. NumPy hands it each operation, and it applies the rule."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from opsmith.core.dtypes import Array, DType
from opsmith.core.functions import FUNCTIONS

from . import centres, decisions, floats, reductions, streams, sums
from .ball import Ball

Axis = int | tuple[int, ...]

_TESTS = {function.compute.__name__ for function in FUNCTIONS.values() if function.types == "test"}


def result_of(ball: Ball) -> Any:
    """Decided integers and bools go on as plain arrays."""
    return ball.value if ball.kind != "f" and (ball.exact or not ball.radius.any()) else Traced(ball)


def _axes(axis: Axis) -> tuple[int, ...]:
    return axis if isinstance(axis, tuple) else (axis,)


class Traced(NDArrayOperatorsMixin):
    """A ball with the part of NumPy's interface that references use."""

    _largest = 2.0**-16  # of the steps that it has been given, or else too small to matter

    def __init__(self, ball: Ball) -> None:
        self.ball = ball

    def lift(self, operand: Any) -> Ball:
        if isinstance(operand, Traced):
            return operand.ball
        array, precision = np.asarray(operand), self.ball.precision
        return precision.rounded(array) if array.dtype.kind == "f" else Ball(array, None, precision)

    def enter(self, statement: int) -> None:
        """A reference may say which statement it goes on to."""
        self.ball.precision.watch.statement = statement

    def leave(self, variables: Mapping[str, Any]) -> None:
        """A reference may show its variables as it ends."""
        watch = self.ball.precision.watch
        watch.variables = {n: variables[n].ball for n in watch.shown if isinstance(variables.get(n), Traced)}

    def narrowed(self, value: Any) -> Any:
        """A reference says which temporaries a kernel may round."""
        precision = self.ball.precision
        return Traced(precision.through(precision.rounding.narrow, self.lift(value)))

    def _unified(self, *operands: Any) -> list[Ball]:
        balls = [self.lift(operand) for operand in operands]
        widest = max((ball.kind for ball in balls), key="bif".index)
        return [decisions.converted(ball, widest) for ball in balls]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.ball.value.shape

    @property
    def ndim(self) -> int:
        return self.ball.value.ndim

    @property
    def dtype(self) -> DType:
        return self.ball.value.dtype

    @property
    def T(self) -> Traced:
        return Traced(self.ball.arranged(np.transpose))

    def transpose(self, *axes: int) -> Traced:
        return Traced(self.ball.arranged(lambda array: array.transpose(axes)))

    def reshape(self, shape: Any) -> Traced:
        return Traced(self.ball.arranged(lambda array: array.reshape(shape)))

    def astype(self, dtype: Any) -> Any:
        return result_of(decisions.converted(self.ball, np.dtype(dtype).kind))

    def __getitem__(self, key: Any) -> Any:
        keys = key if isinstance(key, tuple) else (key,)
        if all(part is None or part is ... or isinstance(part, slice) for part in keys):
            return Traced(self.ball.arranged(lambda array: array[key]))
        assert keys[0] is ..., "references gather along the last axes"
        return result_of(decisions.gathered(self.ball, [self.lift(part) for part in keys[1:]]))

    def __setitem__(self, key: Any, value: Any) -> None:
        """One step of a recurrence. A radius that has grown to near the values' size bounds nothing."""
        ball = self.lift(value)
        radius = ball.radius
        if ball.kind == "f" and not ball.exact:
            self._largest = np.abs(ball.value).max(where=np.isfinite(ball.value), initial=self._largest)
            radius = np.where(radius > self._largest / 8, np.inf, radius)
        self.ball.value[key], self.ball.radius[key] = ball.value, radius

    def __bool__(self) -> bool:
        """Whether it is true for every kernel."""
        return bool(self.ball.bounds()[0])

    def __iadd__(self, other: Any) -> Any:
        """Continues a sum: the terms on both sides count as those of one."""
        if isinstance(self.ball, sums.Sum):
            return Traced(sums.continued(self.ball, self.lift(other)))
        return self + other

    def sum(self, axis: Axis) -> Any:
        ball = self.ball
        if ball.kind == "f":
            total = sums.total(ball, _axes(axis))
            return Traced(
                centres.Samples(total, ball, _axes(axis)) if ball.precision.rounding.centres else total
            )
        return result_of(Ball(ball.value.sum(axis), ball.radius.sum(axis, np.float64), ball.precision))

    def prod(self, axis: Axis) -> Any:
        return result_of(reductions.product(self.ball, lambda ufunc, terms: ufunc.reduce(terms, axis)))

    def _extreme(self, reduce: Callable[..., Any], axis: Axis | None, **options: Any) -> Any:
        over_terms = partial(reduce, axis=axis, **options)
        return result_of(streams.peak(reductions.extreme(self.ball, over_terms, partial(np.any, axis=axis))))

    def max(self, axis: Axis, **options: Any) -> Any:
        return self._extreme(np.max, axis, **options)

    def min(self, axis: Axis, **options: Any) -> Any:
        return self._extreme(np.min, axis, **options)

    def any(self, axis: Axis | None = None) -> Any:
        return self._extreme(np.any, axis)

    def all(self, axis: Axis | None = None) -> Any:
        return self._extreme(np.all, axis)

    def argmax(self, axis: int) -> Any:
        assert axis == -1, "references search along the last axis"
        return result_of(reductions.first_extreme(self.ball, largest=True))

    def argmin(self, axis: int) -> Any:
        assert axis == -1, "references search along the last axis"
        return result_of(reductions.first_extreme(self.ball, largest=False))

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *operands: Any, **options: Any) -> Any:
        if method == "at":
            return reductions.scatter(ufunc, *map(self.lift, operands))
        if method == "accumulate" and options == {"axis": -1}:
            return result_of(reductions.running(ufunc, self.ball))
        if method != "__call__" or options:
            return NotImplemented
        name = ufunc.__name__.removesuffix(" (vectorized)")
        balls = self._unified(*operands)
        if name in decisions.COMPARISONS:
            return result_of(decisions.comparison(ufunc, *balls))
        if name in _TESTS:
            return result_of(decisions.classified(ufunc, *balls))
        if balls[0].kind == "b":
            return result_of(decisions.logic(ufunc, *balls))
        if balls[0].kind == "i":
            return result_of(decisions.integer(ufunc, *balls))
        if name == "power" and isinstance(operands[1], int) and operands[1] == 2:
            name, balls = "square", balls[:1]
        if name in ("add", "subtract") and (joined := sums.joined(*balls, negate=name == "subtract")):
            return Traced(joined)
        first = balls[0]
        if name == "divide" and isinstance(first, sums.Sum):
            balls[0] = first.as_dividend()
        result = (streams if first.precision.rounding.streams else floats).arithmetic(
            floats.RULES[name], *balls
        )
        if name == "divide" and isinstance(first, centres.Samples):
            result = centres.mean(first, balls[1], result)
        elif name == "subtract" and any(isinstance(ball, centres.Centred) for ball in balls):
            result = centres.difference(first, balls[1], result)
        elif name in ("add", "subtract") and all(ball.exact for ball in balls):
            result = centres.as_rounded(result)
        return Traced(result)

    def __array_function__(
        self, function: Any, types: Collection[type], args: tuple[Any, ...], options: Mapping[str, Any]
    ) -> Any:
        precision = self.ball.precision
        match function.__name__, args:
            case "asarray", (operand, *dtype):
                ball = self.lift(operand)
                return Traced(decisions.converted(ball, np.dtype(dtype[0]).kind) if dtype else ball)
            case "zeros", (shape, dtype) if dtype == np.float64:
                return Traced(sums.no_terms(shape, precision))
            case "zeros" | "full", _:
                value = function(*args, **options)
                radius = np.zeros(value.shape, bool if value.dtype == bool else float)
                return Traced(Ball(value, radius, precision, signed_zeros=False))
            case "broadcast_to", (_, shape):
                return Traced(self.ball.arranged(lambda array: np.broadcast_to(array, shape)))
            case "shape", _:
                return self.shape
            case "any", (_,):
                return self.any(**options)
            case "all", (_,):
                return self.all(**options)
            case "argsort", (_,):
                return result_of(reductions.ranked(self.ball))
            case "where", (test, a, b):
                return self._where(self.lift(test), *self._unified(a, b))
            case "einsum", (subscripts, a, b):
                product = streams.contraction if precision.rounding.streams else sums.contraction
                return result_of(product(subscripts, *self._unified(a, b)))
        return NotImplemented

    def _where(self, test: Ball, a: Ball, b: Ball) -> Any:
        if isinstance(a, sums.Sum) and test.exact and b.exact and not b.value.any():

            def filtered(part: Array) -> Array:
                return np.where(test.value, part, 0.0)

            return Traced(a.arranged(filtered))  # the sums that pass can still be continued
        return result_of(decisions.choice(test, a, b))
