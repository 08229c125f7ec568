"""A timed call, and how near it comes to what its device can do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Timed:
    """One call, with the measured rates of the device that bound its time."""

    operator: str
    dtype: str
    layout: str  # empty if it is packed
    cells: Sequence[str]  # as the terminal's table has them
    seconds: float
    nbytes: int
    operations: int
    copy_rate: float
    arithmetic_rate: float  # in the call's accumulation type

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.operator, self.dtype, self.layout)))

    @property
    def floor(self) -> float:
        return max(self.nbytes / self.copy_rate, self.operations / self.arithmetic_rate)

    @property
    def bound(self) -> str:
        return "memory" if self.floor == self.nbytes / self.copy_rate else "arithmetic"

    @property
    def share(self) -> float:
        """Its speed, where that of the floor is 1."""
        return self.floor / self.seconds
