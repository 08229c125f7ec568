"""What a run of a reference knows of the statement that it is in, and what it notes there."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from opsmith.core.dtypes import Array

Escape = Literal["overflows", "underflows"]


@dataclass
class Watch:
    """Statements are counted from 1. The inputs are read in statement 0."""

    centred: Collection[int] = ()  # the statements that are known to be a centred mean
    unlimited_from: float = math.inf  # from this statement on, values keep their precision at any size
    statement: int = 0
    escapes: dict[int, Escape] = field(default_factory=dict)  # where finite values left the range
    states: Mapping[str, Array] = field(default_factory=dict)  # what a kernel's recurrences have held
    steps: dict[str, Any] = field(default_factory=dict)  # the ball of each, from the kernel's steps before it
    shown: Collection[str] = ()  # the variables of the reference that are wanted beside its outputs
    variables: dict[str, Any] = field(default_factory=dict)  # the ball of each

    @property
    def unlimited(self) -> bool:
        return self.statement >= self.unlimited_from

    def note(self, escape: Escape) -> None:
        """An overflow is the more telling of the two."""
        if self.escapes.get(self.statement) != "overflows":
            self.escapes[self.statement] = escape
