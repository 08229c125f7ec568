"""NumPy's rules of broadcasting: shapes meet at their last axes, and a length of 1 stretches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")

# For each axis that an input has, whether its length is 1 where that of its dim is not.
Stretch = tuple[bool, ...]


def aligned(items: Sequence[T], rank: int, missing: T) -> tuple[T, ...]:
    """The last `rank` items, with `missing` in place of those that there are not."""
    return (missing,) * (rank - len(items)) + tuple(items[max(len(items) - rank, 0) :])


def stretch_of(shape: Sequence[int], full: Sequence[int], allowed: Sequence[bool]) -> Stretch | None:
    """How `shape` stretches to `full`, or None if it cannot by the axes that are `allowed` to."""
    if not all(allowed[: max(len(full) - len(shape), 0)]):
        return None
    wanted = aligned(full, len(shape), 1)
    stretch = tuple(length != other for length, other in zip(shape, wanted))
    for length, stretches, may in zip(shape, stretch, aligned(allowed, len(shape), False)):
        if stretches and not (may and length == 1):
            return None
    return stretch


def unstretched(full: Sequence[int], stretch: Stretch) -> tuple[int, ...]:
    """The shape that stretches to `full` in this way."""
    lengths = aligned(full, len(stretch), 1)
    return tuple(1 if stretches else length for length, stretches in zip(lengths, stretch))
