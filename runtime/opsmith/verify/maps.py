"""Where in an output the wrong elements lie, at a size that a picture can show."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from opsmith.core.dtypes import Array

MOST_ROWS, MOST_COLS = 48, 96
ALL_WRONG = 9
_CLOSE_ROWS, _CLOSE_COLS = 16, 32


@dataclass(frozen=True)
class WrongMap:
    """An output as a matrix, whose cols are its last axis that is longer than 1. A cell may be a block."""

    shape: tuple[int, ...]
    rows: int
    cols: int
    # A digit for each cell: 9 if all its elements are wrong, else their share in eighths, rounded up.
    cells: tuple[str, ...]
    top: int = 0
    left: int = 0
    # Where cells are blocks, which hide a pattern such as every fourth lane: the elements near the first.
    close_up: WrongMap | None = None

    @classmethod
    def of(cls, wrong: Array) -> WrongMap:
        cols = next((length for length in reversed(wrong.shape) if length > 1), 1)
        matrix = wrong.reshape(-1, cols)
        tops, lefts = _starts(len(matrix), MOST_ROWS), _starts(cols, MOST_COLS)
        bands = np.split(matrix, tops[1:])
        counts = np.array([np.add.reduceat(band.sum(0), lefts) for band in bands])
        sizes = np.outer([len(band) for band in bands], np.diff(lefts, append=cols))
        levels = np.where(counts == sizes, ALL_WRONG, -(-counts * (ALL_WRONG - 1) // sizes))
        close_up = None
        if levels.shape != matrix.shape:
            row, col = divmod(int(np.argmax(matrix)), cols)
            top, left = row - row % _CLOSE_ROWS, col - col % _CLOSE_COLS
            near = matrix[top : top + _CLOSE_ROWS, left : left + _CLOSE_COLS]
            close_up = cls(wrong.shape, len(near), near.shape[1], _digits(near * ALL_WRONG), top, left)
        return cls(wrong.shape, len(matrix), cols, _digits(levels), close_up=close_up)


def _digits(levels: Array) -> tuple[str, ...]:
    return tuple("".join(map(str, row)) for row in levels)


def _starts(length: int, most: int) -> Array:
    """Blocks differ by one element at most, so that a picture of equal cells keeps to scale."""
    count = min(length, most)
    return np.array([math.ceil(block * length / count) for block in range(count)])
