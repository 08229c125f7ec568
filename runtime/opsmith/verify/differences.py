"""Holds a backward reference to central differences of its forward one, within a bound that is computed.

By the mean value theorem, a difference quotient lies in the range that the derivative has on its segment.
The backward reference runs on balls that hold the segment, and so bounds that range: at a kink it covers both
sides. The forward reference's radii bound the rounding of the quotient. No tolerance is chosen.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from opsmith.core.dtypes import FLOAT64, Array
from opsmith.core.sizes import Sizes
from opsmith.execute.generated import Generated

from .radii import Ball, enclose

# Of an input's largest element. A float32 plus a few bits of this is exact in float64.
_STEP = 2.0**-26
# The segments' centres, in steps. A jump spoils one quotient, and a wrong formula all three.
_CENTRES = (0, -2, 2)
_REACH = max(_CENTRES) + 1
# A check shows something if its bound is at most this share of the gradient's length.
_SHARP = 2.0**-10


@dataclass(frozen=True)
class Slope:
    """The derivative along one direction."""

    direction: Array
    claimed: float
    quotient: float
    bound: float

    @property
    def differs(self) -> bool:
        return abs(self.claimed - self.quotient) > self.bound  # false for NaN

    def is_sharp(self, gradient: Ball) -> bool:
        length = float(np.linalg.norm(gradient.value[self.direction != 0]))
        return bool(self.direction.any()) and self.bound <= _SHARP * (length or 1.0)


class Differences:
    """The forward operator near one point, as the single number `sum(seed * output)`."""

    def __init__(
        self, forward: Generated, sizes: Sizes, inputs: Mapping[str, Array], moving: list[str]
    ) -> None:
        """`moving` names the inputs to differentiate by. Raises `IndexError` if a read is out of range."""
        self.forward = forward
        self.sizes = sizes
        self.inputs = inputs
        self.steps = {name: _step(inputs[name]) for name in moving}
        self.radii = {name: np.full(inputs[name].shape, _REACH * step) for name, step in self.steps.items()}
        self.outputs = self._run(inputs, forward.signature.output_names, self.radii)
        self.seeds: dict[str, Array] = {}

    def is_finite(self) -> bool:
        return all(bounded(ball).all() for ball in self.outputs.values())

    def draw_seeds(self, outputs: list[str], rng: np.random.Generator) -> None:
        """An element that is not finite all round the point has no derivative, and gets a zero."""
        for name in outputs:
            ball = self.outputs[name]
            normal = np.asarray(rng.standard_normal(ball.value.shape), np.float32)
            self.seeds[name] = np.where(bounded(ball), normal, np.float32(0))

    def ends(self, name: str, direction: Array) -> Iterator[Differences]:
        """The same at the far ends of the segments along a direction."""
        for steps in (-_REACH, _REACH):
            moved = np.asarray(self.inputs[name].astype(FLOAT64) + steps * self.steps[name] * direction)
            end = Differences(self.forward, self.sizes, {**self.inputs, name: moved}, [])
            end.seeds = self.seeds
            yield end

    def check(self, name: str, gradient: Ball, rng: np.random.Generator) -> Slope:
        """The slope along a random direction or, if that differs, along as few elements as still differ.

        The direction leaves out the elements at a kink, whose radii would hide an error in the others.
        """
        usable = bounded(gradient)
        largest = np.abs(gradient.value).max(where=usable, initial=0)
        usable = usable & (gradient.radius <= _SHARP * (largest or 1.0))
        weights = rng.integers(8, 17, usable.shape) * rng.choice([-1 / 16, 1 / 16], usable.shape)
        slope = self._slope(name, gradient, np.where(usable, weights, 0.0))
        while slope.differs and (places := np.flatnonzero(slope.direction)).size > 1:
            low = np.arange(usable.size).reshape(usable.shape) < places[places.size // 2]
            halves = (self._slope(name, gradient, slope.direction * half) for half in (low, ~low))
            if not (wrong := next((half for half in halves if half.differs), None)):
                break
            slope = wrong
        return slope

    def _slope(self, name: str, gradient: Ball, direction: Array) -> Slope:
        used = direction != 0
        claimed, spread = _dot(np.asarray(direction)[used], gradient.value[used], gradient.radius[used])
        slopes = []
        for centre in _CENTRES:
            quotient, rounding = self._quotient(name, direction, centre)
            slopes.append(Slope(np.asarray(direction), claimed, quotient, spread + rounding))
            if not slopes[-1].differs:
                return slopes[-1]
        return slopes[0]

    def _quotient(self, name: str, direction: Array, centre: int) -> tuple[float, float]:
        step, point = self.steps[name], self.inputs[name].astype(FLOAT64)
        ends = []
        for steps in (centre + 1, centre - 1):
            move = steps * step * direction
            moved = np.asarray(point + move)
            lost = np.where(moved - point == move, 0.0, np.spacing(np.abs(moved)))
            ends.append(self._run({**self.inputs, name: moved}, tuple(self.seeds), {name: lost}))
        difference = rounding = 0.0
        for output, seed in self.seeds.items():
            (ahead, behind), used = (end[output] for end in ends), seed != 0
            changes, radii = ahead.value[used] - behind.value[used], ahead.radius[used] + behind.radius[used]
            part, error = _dot(seed[used], changes, radii)
            difference, rounding = difference + part, rounding + error
        return difference / (2 * step), rounding / (2 * step)

    def _run(
        self, inputs: Mapping[str, Array], outputs: tuple[str, ...], radii: Mapping[str, Array]
    ) -> dict[str, Ball]:
        forward = self.forward
        return enclose(
            forward.reference_function, forward.signature, self.sizes, inputs, outputs, FLOAT64, radii
        )


def bounded(ball: Ball) -> Array:
    return np.asarray(np.isfinite(ball.value) & np.isfinite(ball.radius))


def _step(values: Array) -> float:
    largest = float(np.abs(values).max(where=np.isfinite(values), initial=0))
    return math.ldexp(_STEP, math.frexp(largest)[1])


def _dot(weights: Array, values: Array, radii: Array) -> tuple[float, float]:
    """A weighted sum and its radius, which covers the rounding of this sum too."""
    with np.errstate(all="ignore"):
        terms = weights.astype(FLOAT64) * values
        own = (terms.size + 4) * np.finfo(FLOAT64).eps * np.abs(terms).sum()
        return float(terms.sum()), float((np.abs(weights) * radii).sum() + own)
