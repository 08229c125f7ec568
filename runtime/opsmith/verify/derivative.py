"""The part of a suite that holds a backward operator to the derivative of its forward one."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from opsmith.backend.base import Device
from opsmith.core.dtypes import FLOAT32, FLOAT64, Array, usual
from opsmith.core.problem import Problem, View
from opsmith.core.sizes import Sizes
from opsmith.execute.generated import Generated

from .check import examine
from .differences import Differences, Slope
from .harness import run_twice
from .pairs import Pair, Pairs, forward_of
from .radii import Ball, enclose
from .radii.ties import ties_hold

_ATTEMPTS_EACH = 10  # calls that are drawn, for each that is wanted


@dataclass
class Outcome:
    passed: int = 0
    inconclusive: int = 0
    failure: str | None = None
    shown: set[str] = field(default_factory=set)  # the gradients that some call has verified


class Mismatch(Exception):
    """The backward operator is not the derivative."""


class _BrokenTie(Exception):
    """Two values that were taken for one quantity may be equal only at this point."""


class DerivativeCheck:
    def __init__(self, op: Generated, seed: int) -> None:
        self.op = op
        self.forward = forward_of(op)
        self.pairs = Pairs(op.signature, self.forward.signature, seed)
        self.link = self.pairs.link
        self.rng = np.random.default_rng(abs(seed))
        self.saved = [
            name for name in self.link.tensors.values() if name in self.forward.signature.output_names
        ]
        self.is_derived = getattr(self.forward.signature.gradient, "operator", None) == op.name

    def run(self, calls: int, device: Device | None = None) -> Outcome:
        """With a device, one call also passes what the forward kernels save on to the backward kernels."""
        outcome = Outcome()
        options = max((len(param.options) for param in self.forward.signature.params), default=0)
        calls = max(calls, 2 * options)
        for pair in self.pairs.draw(calls * _ATTEMPTS_EACH):
            try:
                sharp = self._references(pair, outcome)
                if sharp and device and self.saved and self._kernels(pair, device):
                    device = None
            except Mismatch as mismatch:
                details = textwrap.indent(f"{mismatch}\ncase: {pair.describe(self.forward.signature)}", "  ")
                return replace(outcome, failure=f"{self._title('is not')}\n{details}")
            outcome.passed += sharp
            outcome.inconclusive += not sharp
            if outcome.passed >= calls and outcome.shown >= self.link.results.keys():
                break
        return replace(outcome, failure=self._not_shown(outcome))

    def _title(self, verb: str) -> str:
        return f"{self.op.name} {verb} the derivative of {self.forward.name}"

    def _not_shown(self, outcome: Outcome) -> str | None:
        title = self._title("could not be held to")
        if not outcome.passed + outcome.inconclusive:
            return f"{title}: no call of that passes on to it, since {self.pairs.refusal}"
        for name in self.link.results:
            if name not in outcome.shown:
                return (
                    f"{title}: no call bounds {name} and its central differences. "
                    f"Say where the forward spec is finite and smooth, with `values` and `require`."
                )
        return None

    def _near(self, pair: Pair) -> Differences | None:
        """The forward operator round the call's data or, if only there it is finite, round its magnitudes."""
        moving = [name for name in self.link.results.values() if name in pair.inputs]
        tensors = self.forward.signature.tensors
        positive = {
            n: np.abs(a) for n, a in pair.inputs.items() if a.dtype.kind == "f" and not tensors[n].values
        }
        try:
            near = Differences(self.forward, pair.sizes, pair.inputs, moving)
            if near.is_finite():
                return near
            other = Differences(self.forward, pair.sizes, pair.inputs | positive, moving)
        except IndexError:
            return None
        return other if other.is_finite() else near

    def _references(self, pair: Pair, outcome: Outcome) -> bool:
        """Whether the call verified each gradient that it has."""
        results = [own for own, name in self.link.results.items() if name in pair.inputs]
        if misfit := next(filter(None, (self.pairs.misfit(pair, result) for result in results)), None):
            raise Mismatch(misfit)
        try:
            with ties_hold():
                return self._compare(pair, results, outcome, tied=True)
        except _BrokenTie:
            return self._compare(pair, results, outcome, tied=False)

    def _compare(self, pair: Pair, results: list[str], outcome: Outcome, *, tied: bool) -> bool:
        """`tied` says that ties are taken to hold, without which a term that a `max` picks seems a kink."""
        near = self._near(pair)
        if near is None or not results or not _decided(near.outputs, self.saved):
            return False
        near.draw_seeds([self.link.seeds[name] for name in pair.seeds], self.rng)
        sharp = []
        for result, gradient in self._gradients(pair, near, results).items():
            name = self.link.results[result]
            broken = ~np.isfinite(gradient.value) & (gradient.radius == 0)
            if broken.any() and near.is_finite() and not self.is_derived:
                if tied:
                    raise _BrokenTie
                raise Mismatch(
                    f"{result} is not finite, although {self.forward.name} is\n{self._spec(result)}"
                )
            slope = near.check(name, gradient, self.rng)
            if slope.differs:
                if tied and not self._holds_the_ends(pair, near, result, gradient, slope):
                    raise _BrokenTie
                raise Mismatch(f"{_explained(result, slope)}\n{self._spec(result)}")
            sharp.append(slope.is_sharp(gradient))
            if sharp[-1] and any(seed.any() for seed in near.seeds.values()):
                outcome.shown.add(result)
        return all(sharp)

    def _gradients(self, pair: Pair, near: Differences, results: list[str]) -> dict[str, Ball]:
        """In the shapes of the forward inputs."""
        values = {**near.inputs, **{name: near.outputs[name].value for name in self.saved}}
        radii = {**near.radii, **{name: near.outputs[name].radius for name in self.saved}}
        balls = self._backward(pair, values, near.seeds, radii, results, FLOAT64)
        return {own: _reshaped(balls[own], pair.inputs[self.link.results[own]].shape) for own in results}

    def _holds_the_ends(
        self, pair: Pair, near: Differences, result: str, gradient: Ball, slope: Slope
    ) -> bool:
        """A tie of two quantities breaks along the segments, and the gradient then leaves its balls."""
        try:
            ends = list(near.ends(self.link.results[result], slope.direction))
        except IndexError:
            return False
        balls = (self._gradients(pair, end, [result])[result] for end in ends)
        with np.errstate(invalid="ignore"):
            inside = (np.abs(ball.value - gradient.value) <= ball.radius + gradient.radius for ball in balls)
            return all(each[slope.direction != 0].all() for each in inside)

    def _backward(
        self,
        pair: Pair,
        values: Mapping[str, Array],
        seeds: Mapping[str, Array],
        radii: Mapping[str, Array],
        results: list[str],
        acc: np.dtype[np.generic],
    ) -> dict[str, Ball]:
        inputs, reach = self.pairs.passed_on(pair, values, seeds), self.pairs.passed_on(pair, radii, {})
        op = self.op
        try:
            return enclose(op.reference_function, op.signature, pair.backward, inputs, results, acc, reach)
        except IndexError as error:
            raise Mismatch(f"only {op.name} reads out of range: {error}") from None

    def _kernels(self, pair: Pair, device: Device) -> bool:
        """Runs both operators in float32, and holds the results to the balls that the references give."""
        forward, results = self.forward, list(self.link.results)
        balls = enclose(
            forward.reference_function, forward.signature, pair.sizes, pair.inputs, self.saved, FLOAT32
        )
        if not _decided(balls, self.saved):
            return False
        shapes = {self.link.seeds[n]: pair.backward.shape(self.op.signature.tensors[n]) for n in pair.seeds}
        seeds = {name: np.asarray(self.rng.standard_normal(shape), FLOAT32) for name, shape in shapes.items()}
        saved = _launch(forward, pair.sizes, pair.inputs, self.saved, device)
        got = _launch(
            self.op, pair.backward, self.pairs.passed_on(pair, pair.inputs | saved, seeds), results, device
        )
        values = pair.inputs | {name: ball.value for name, ball in balls.items()}
        radii = {name: ball.radius for name, ball in balls.items()}
        for name, ball in self._backward(pair, values, seeds, radii, results, FLOAT32).items():
            finding = examine(self.op, name, got[name], ball, f"the kernel, after those of {forward.name}")
            if finding.wrong:
                raise Mismatch(str(finding))
        return True

    def _spec(self, result: str) -> str:
        value = next(value for value in self.op.definition.values.values() if value.output == result)
        return f"  spec      {self.op.folder / 'spec.yaml'}:{value.line}: {value.text}"


def _decided(balls: Mapping[str, Ball], names: list[str]) -> bool:
    """Whether rounding leaves no integer or bool among these open."""
    return not any(balls[name].kind != "f" and balls[name].radius.any() for name in names)


def _reshaped(ball: Ball, shape: tuple[int, ...]) -> Ball:
    return ball.arranged(lambda array: array.reshape(shape))


def _launch(
    op: Generated, sizes: Sizes, inputs: Mapping[str, Array], outputs: list[str], device: Device
) -> dict[str, Array]:
    tensors = op.signature.tensors
    names = [name for name in tensors if name in inputs or name in outputs]
    views = {name: View.dense(sizes.shape(tensors[name]), usual(tensors[name], FLOAT32)) for name in names}
    run = run_twice(op.plan(Problem(op.signature, sizes, views), device), inputs, {})
    if isinstance(run.results, IndexError):
        raise Mismatch(f"only a kernel reads out of range: {run.results}")
    return run.results


def _explained(result: str, slope: Slope) -> str:
    places = np.argwhere(np.atleast_1d(slope.direction))
    weight, what = 1.0, f"a weighted sum of {len(places)} elements of {result}"
    if len(places) == 1:
        weight = float(slope.direction.sum())
        what = f"{result}[{', '.join(map(str, places[0]))}]" if slope.direction.ndim else result
    return "\n".join(
        [
            f"{what} disagrees with central differences",
            f"  got       {slope.claimed / weight:.9g}",
            f"  expected  {slope.quotient / weight:.9g} +/- {slope.bound / abs(weight):.3g}",
        ]
    )
