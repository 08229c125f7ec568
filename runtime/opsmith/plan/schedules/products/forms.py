"""Linear functions of a contraction's loops."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from opsmith.core.dtypes import Array
from opsmith.core.symbols import typical

from ...nest import Loop


@dataclass(frozen=True, eq=False)
class Form:
    """`constant + sum(step * loop)`, plus a shift for each phase and tap where it is not linear in those."""

    constant: int = 0
    steps: Mapping[Loop, int] = field(default_factory=dict)
    shifts: Array | int = 0

    def step(self, loop: Loop) -> int:
        return self.steps.get(loop, 0)

    def distance(self, loop: Loop) -> int:
        """How far a turn of the loop moves it, for choices that bear only on speed."""
        return abs(int(typical(self.step(loop))))

    def __add__(self, other: Form) -> Form:
        steps = {loop: self.step(loop) + other.step(loop) for loop in {**self.steps, **other.steps}}
        return Form(self.constant + other.constant, steps, self.shifts + other.shifts)

    def __mul__(self, factor: int) -> Form:
        steps = {loop: step * factor for loop, step in self.steps.items()}
        return Form(self.constant * factor, steps, self.shifts * factor)

    def without(self, loops: Iterable[Loop]) -> Form:
        dropped = set(loops)
        return Form(self.constant, {k: v for k, v in self.steps.items() if k not in dropped}, self.shifts)

    def over(self, phases: Sequence[Loop], taps: Sequence[Loop]) -> Array:
        """What each phase and tap adds to it."""
        return np.asarray(self._along(phases)[:, None] + self._along(taps) + self.shifts)

    def bounds(self) -> tuple[int, int]:
        reaches = [(step * (loop.length - 1), step < 0) for loop, step in self.steps.items()]
        low = self.constant + int(np.min(self.shifts)) + sum(reach for reach, back in reaches if back)
        high = self.constant + int(np.max(self.shifts)) + sum(reach for reach, back in reaches if not back)
        return low, high

    def _along(self, loops: Sequence[Loop]) -> Array:
        offsets = np.zeros(1, np.int64)
        for loop in loops:
            offsets = (offsets[:, None] + np.arange(loop.length) * self.step(loop)).ravel()
        return offsets


@dataclass(frozen=True, eq=False)
class Check:
    """A coordinate that must lie in `0..length`."""

    form: Form
    length: int

    @property
    def can_fail(self) -> bool:
        low, high = self.form.bounds()
        # A check too many does no harm, so only its absence needs a guard.
        return typical(low) < 0 or typical(high) >= typical(self.length) or low < 0 or high >= self.length


def dense(loops: Sequence[Loop], unit: int = 1) -> Form:
    """The row-major position in these loops."""
    steps = {}
    for loop in reversed(loops):
        steps[loop] = unit
        unit *= loop.length
    return Form(0, steps)


def even_run(loops: Sequence[Loop], forms: Sequence[Form]) -> int:
    """How many neighbouring positions of these loops every form crosses at a constant step."""
    length = 1
    for loop in reversed(loops):
        if any(form.step(loop) != form.step(loops[-1]) * length for form in forms):
            break
        length *= loop.length
    return length
