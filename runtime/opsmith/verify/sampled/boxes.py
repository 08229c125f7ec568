"""Chooses the elements of a tensor that are checked: all combinations of some positions on each axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from opsmith.core.dtypes import Array
from opsmith.core.sizes import Shape

from ..lazy.nodes import Evaluation, Index, OutOfReach

T = TypeVar("T")

_GROWTHS = (4, 2)


def positions(length: int, count: int, axis: int, seed: int) -> Array:
    """Runs at both ends, edges of tiles, and random ones. A few have the ends only with the first seed."""
    if count >= length:
        return np.arange(length)
    rng = np.random.default_rng([seed, axis, count])
    ends = np.arange(count // 8 or int(seed == 1))
    tiles = 1 << rng.integers(1, max((length - 1).bit_length(), 2), count // 8)
    edges = rng.integers(1, (length - 1) // tiles + 1) * tiles
    wanted = np.concatenate([length - 1 - ends, ends, edges - 1, edges, rng.choice(length, count, False)])
    return np.sort(wanted[np.sort(np.unique(wanted, return_index=True)[1])[:count]])


class Box:
    """How many positions each axis has. What one trial finds out about that serves the next."""

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._counts: list[int] | None = None

    def fill(
        self, evaluation: Evaluation, more: float, seed: int, compute: Callable[[Index], T]
    ) -> tuple[Index, T]:
        """The most elements that cost at most `more` beyond the first, and what `compute` gives for them."""
        counts = self._counts or [min(length, 1) for length in self._shape]
        index = tuple(self._along(axis, count, seed) for axis, count in enumerate(counts))
        try:
            result = compute(index)
        except OutOfReach:
            if not self._counts:
                raise
            self._counts = None  # This trial's data makes them dearer.
            evaluation.forget()
            return self.fill(evaluation, more, seed, compute)

        # What depends only on the other axes is known by then, so some axes cost little. They grow first.
        limit = min(evaluation.spent + more, evaluation.budget)
        costs = {axis: 0.0 for axis, count in enumerate(counts) if count < self._shape[axis]}
        while costs and not self._counts and 0 not in counts:
            axis = min(costs, key=lambda axis: (costs[axis], -axis))
            spent, last = evaluation.spent, costs.pop(axis)
            evaluation.budget = (spent + limit) / 2 if costs else limit
            growth = next((each for each in _GROWTHS if each * last <= evaluation.budget - spent), None)
            if growth is None:
                continue
            count = min(counts[axis] * growth if last else 2 * counts[axis], self._shape[axis])
            larger = (*index[:axis], self._along(axis, count, seed), *index[axis + 1 :])
            try:
                result = compute(larger)
            except OutOfReach:
                continue
            index, counts[axis] = larger, count
            if count < self._shape[axis]:
                costs[axis] = evaluation.spent - spent
        self._counts = counts
        return index, result

    def _along(self, axis: int, count: int, seed: int) -> Array:
        shape = [-1 if other == axis else 1 for other in range(len(self._shape))]
        return positions(self._shape[axis], count, axis, seed).reshape(shape)
