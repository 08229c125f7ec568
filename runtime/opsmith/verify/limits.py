"""Tells where the range of the accumulation type, and not its precision, takes a result from its true value.

The radii say what a kernel that follows the spec may give, which includes NaN after an overflow. So where a
value has left the range, the reference runs again with the same precision and no limit on the range.
"""

from __future__ import annotations

import contextlib
import itertools
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from opsmith.core.dtypes import Array, DType
from opsmith.core.problem import Problem
from opsmith.core.reference import run_reference
from opsmith.execute.generated import Generated

from .lazy.nodes import OutOfReach
from .lazy.whole import enclose_by_boxes
from .radii import Ball, Rounding, Watch, compare, saturate
from .radii.ball import Precision
from .radii.floats import FAR
from .radii.watch import Escape
from .slices import SLICE_ELEMENTS, enclose_problem
from .statements import assigned, centred_means, statements_of

# What is within this factor of `FAR` or of its reciprocal still stands for a number that float64 cannot hold.
_NEAR = 2.0**100

STATE = " (as a state)"
STORED = " (as it is stored)"


@dataclass(frozen=True)
class Truth:
    """The true values of an output, with the radii of rounding alone."""

    ball: Ball
    unknown: Array  # where the range of float64 decides the reference's result too
    # From some results and where they are not true, the statement that explains it, if it is no input.
    blame: Callable[[Array, Array], tuple[str | None, Escape]]


class Expected(Ball):
    """What a kernel that follows the spec may give, where that may not be the true value."""

    def __init__(self, ball: Ball, truth: Truth) -> None:
        super().__init__(ball.value, ball.radius, ball.precision)
        self.truth = truth


class Enclosure:
    """The runs of the reference for one call."""

    def __init__(
        self,
        op: Generated,
        problem: Problem,
        inputs: Mapping[str, Array],
        rounding: Rounding,
        states: Mapping[str, Array],
    ) -> None:
        """Each of the kernel's `states` gets a ball too, under its name and `STATE`."""
        self._states = states
        self._dtypes = {name: view.dtype for name, view in problem.views.items()}
        self._dtypes |= {name + STATE: state.dtype for name, state in states.items()}
        self._op, self._problem, self._inputs, self._rounding = op, problem, inputs, rounding
        self._statements = statements_of(op)
        self._watch = partial(Watch, centred_means(op) if rounding.centres else ())

    def balls(self, variables: Collection[str] = ()) -> dict[str, Ball]:
        """Where all stays in range, these `variables` may get one too, under their names and `STORED`."""
        limited, unlimited = self._watch(shown=variables), self._watch(unlimited_from=0)
        balls = self._run(limited)
        if not limited.escapes:
            return balls | {name + STORED: ball for name, ball in limited.variables.items()}
        problem = self._problem
        try:
            true, plain = self._run(unlimited), {}
            if unlimited.escapes:
                function, signature = self._op.reference_function, problem.signature
                plain = run_reference(function, signature, problem.sizes, self._inputs, problem.outputs)
        except IndexError:  # Only the range keeps some read inside its tensor.
            return balls
        expected: dict[str, Ball] = {}
        for name, ball in balls.items():
            truth, unknown = _settled(true[name], plain.get(name), self._dtypes[name])
            expected[name] = Expected(
                ball, Truth(truth, unknown, partial(self._blame, name, limited.escapes))
            )
        return expected

    def _run(self, watch: Watch) -> dict[str, Ball]:
        problem, watch.states = self._problem, self._states
        balls = self._by_boxes(watch) or enclose_problem(
            self._statements.function, problem, self._inputs, self._rounding, watch
        )
        for name, ball in watch.steps.items():
            balls[name + STATE] = ball
            if name in balls and name not in problem.summed:
                balls[name] = ball.arranged(operator.methodcaller("reshape", balls[name].value.shape))
        return {name: saturate(ball, self._dtypes[name]) for name, ball in balls.items()}

    def _by_boxes(self, watch: Watch) -> dict[str, Ball] | None:
        """For a call whose streams would take the reference much memory."""
        problem, route = self._problem, self._op.definition.streaming
        pairs = (
            problem.sizes.count(*stage.indices.values())
            for stage in (route.stages if route else ())
            if stage.stream
        )
        if not route or self._states or max(pairs) <= SLICE_ELEMENTS:
            return None
        read = {name for stage in route.stages for name in stage.outside_reads}
        stored = [
            name for name, value in route.values.items() if name in read and assigned(value.text) == name
        ]
        precision = Precision.of(
            problem.acc, replace(self._rounding, narrow=problem.narrow, centres=False), watch
        )
        with contextlib.suppress(OutOfReach):
            return enclose_by_boxes(self._op.reference_source, problem, self._inputs, precision, stored)
        return None

    def _blame(
        self, output: str, escapes: Mapping[int, Escape], got: Array, untrue: Array
    ) -> tuple[str | None, Escape]:
        """The first statement whose range, with that of those before it, allows the first such result."""
        suspects, at = sorted(escapes), np.argmax(untrue)
        for suspect, following in itertools.pairwise(suspects):
            try:
                ball = self._run(self._watch(unlimited_from=following))[output]
                true = self._run(self._watch(unlimited_from=suspect))[output]
            except IndexError:
                continue
            if not compare(got, ball).wrong.flat[at] and not _same(ball, true, int(at)):
                break
        else:
            suspect = suspects[-1]
        return self._statements.texts[suspect - 1] if suspect else None, escapes[suspect]


def _same(a: Ball, b: Ball, at: int) -> bool:
    first, second = ([ball.value.flat[at], ball.radius.flat[at]] for ball in (a, b))
    return np.array_equal(first, second, equal_nan=True)


@np.errstate(all="ignore")
def _settled(true: Ball, plain: Array | None, dtype: DType) -> tuple[Ball, Array]:
    """The true values as an output can hold them, and where they are unknown.

    `plain` is the result of the float64 reference, if `FAR` has stood in for what that type cannot hold.
    """
    value, radius = true.value, true.radius
    if true.kind == "f":
        radius = radius + _negligible(true)
        if plain is not None:
            value = np.where((np.abs(value) > FAR / _NEAR) & np.isinf(plain), plain, value)
            radius = np.where(np.isinf(value) & np.isfinite(radius), 0, radius + _NEAR / FAR)
    ball = Ball(value, radius, true.precision)
    if plain is None:
        return ball, np.zeros(value.shape, bool)
    reference = saturate(Ball(plain, None, true.precision), dtype).value
    return ball, compare(reference, ball).wrong


def _negligible(true: Ball) -> float:
    """The error of a result that underflows itself, or nearly so and beside much larger ones."""
    info = np.finfo(true.precision.dtype)
    largest = np.abs(true.value).max(where=np.isfinite(true.value), initial=0)
    return float(np.clip(largest * float(info.eps), float(info.tiny), float(info.tiny / info.eps)))


@dataclass(frozen=True)
class Judgement:
    wrong: Array
    unbounded: Array
    untrue: Array  # where the spec allows the result only because of the range
    used: float


def judged(got: Array, ball: Ball) -> Judgement:
    """Holds results to their true values where the ball has them, and else to what the spec allows."""
    allowed = compare(got, ball)
    if not isinstance(ball, Expected):
        return Judgement(allowed.wrong, allowed.unbounded, np.zeros_like(allowed.wrong), allowed.used)
    truth = ball.truth
    true = compare(got, truth.ball)
    untrue, excused = true.wrong, np.zeros_like(true.wrong)
    if ball.kind == "f":
        with np.errstate(all="ignore"):
            stored, doubled = ((factor * truth.ball.value).astype(got.dtype) for factor in (1, 2))
        # A radius may reach past the range, but that makes no infinity true.
        untrue = untrue | (np.isinf(got) & np.isfinite(doubled) & ~true.unbounded)
        # Where the true value is beyond the range too, any sign of that will do.
        excused = np.isinf(stored) & np.isfinite(truth.ball.value) & ~np.isfinite(got)
    right = ~(untrue | true.unbounded)
    wrong = allowed.wrong & ~right & ~truth.unknown
    untrue = ~allowed.wrong & ((untrue & ~excused) | truth.unknown)
    # Without a bound of its own, a true value can still be among those that the spec allows.
    vouched = ~(allowed.unbounded | compare(truth.ball.value, ball).wrong)
    unbounded = np.where(allowed.wrong, ~right, true.unbounded & ~vouched) & ~wrong
    return Judgement(wrong, unbounded, untrue, allowed.used)
