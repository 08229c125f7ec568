"""A product that *condenses* the terms of the reduction that follows, and the stage that merges its pieces.

Each work-item reduces a run of a tile's results, along the rows or along the cols, and stores that *piece*.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property

from opsmith.core.model import Buffer, Stage
from opsmith.core.sizes import Sizes
from opsmith.core.views import dense_steps

from .nest import Layout, Loop, Nest, Pieces

# With fewer, tiles that each keep to one result would be mostly empty, or pieces nearly as many as terms.
_LEAST_ROWS, _LEAST_COLS = 256, 8


def pieces_for(nest: Nest, *, any_length: bool) -> Pieces | None:
    """How a product's stage would condense, if that pays. The number of pieces is yet to be found."""
    stage, sizes = nest.stage, nest.problem.sizes
    product, term = stage.contraction, stage.values[-1].name
    if not (product and product.reduced and nest.exports == {term}):
        return None
    rows = [index for index in product.reduced if index not in product.batch + product.columns]
    cols = product.columns if set(product.columns) <= set(product.reduced) else ()
    lengths = [sizes.count(*(stage.cols[index] for index in each)) for each in (rows, cols)]
    of_rows = lengths[0] >= lengths[1]
    if max(lengths) < (2 if any_length else _LEAST_ROWS if of_rows else _LEAST_COLS):
        return None
    indices = _indices(stage, term)
    return Pieces(term, tuple(sorted(map(indices.index, rows if of_rows else cols))), of_rows)


def _indices(stage: Stage, value: str) -> tuple[str, ...]:
    return next(access.indices for access in stage.accesses if access.buffer == Buffer("scratch", value))


class PiecedNest(Nest):
    """Of either stage. For the second, the pieces are one loop in place of those that they stand for."""

    pieces: Pieces

    def __init__(self, nest: Nest, pieces: Pieces) -> None:
        own = frozenset(value.name for value in nest.values)
        super().__init__(nest.definition, nest.stage, nest.problem, nest.work, own)
        self.pieces, indices = pieces, _indices(self.stage, pieces.value)
        self.condensed = tuple(indices[position] for position in pieces.positions)
        self.piece_step = self._steps[None]

    def expand(self, indices: Mapping[str, str]) -> list[Loop]:
        loops = super().expand(indices)
        if self.stage.contraction:
            return loops
        merged = [Loop(self.condensed[self._first], 0, self.pieces.count)] * (self.pieces.count > 1)
        return [loop for loop in loops if loop.index not in self.condensed] + merged

    @cached_property
    def _first(self) -> int:
        """Which of the condensed dims has the pieces on its first axis. A group may have none."""
        return next(nth for nth, at in enumerate(self.pieces.positions) if self._extents[at])

    @cached_property
    def _extents(self) -> list[tuple[int, ...]]:
        return [self.problem.sizes.extents(dim) for dim in self.definition.values[self.pieces.value].dims]

    @cached_property
    def _lengths(self) -> dict[tuple[int, int] | None, int]:
        """Of each kept axis, and of the pieces. The batch stays outermost, so that no step depends on it."""
        kept = [
            ((at, axis), length)
            for at, extents in enumerate(self._extents)
            for axis, length in enumerate(extents)
            if at not in self.pieces.positions
        ]
        leading = sum(place == (0, 0) for place, _ in kept)
        return dict([*kept[:leading], (None, self.pieces.count), *kept[leading:]])

    @cached_property
    def _steps(self) -> dict[tuple[int, int] | None, int]:
        return dict(zip(self._lengths, dense_steps(tuple(self._lengths.values()))))

    def _layout(self, buffer: Buffer, sizes: Sizes) -> Layout | None:
        if buffer != Buffer("scratch", self.pieces.value):
            return super()._layout(buffer, sizes)
        steps = dict(self._steps)
        if not self.stage.contraction:
            steps[self.pieces.positions[self._first], 0] = self.piece_step
        by_index = tuple(
            tuple(steps.get((at, axis), 0) for axis in range(len(extents)))
            for at, extents in enumerate(self._extents)
        )
        return Layout(self.problem.acc, 0, by_index, math.prod(self._lengths.values()))
