"""A grid for any shape, whose numbers are formulas that an exported header evaluates at each call."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from opsmith.core.model import Buffer
from opsmith.core.signature import Requirement

# The names that formulas have for a stage's numbers of rows and cols.
ROWS, COLS = "__rows", "__cols"

# Every device takes work-groups of this size.
GROUP = 64


@dataclass(frozen=True)
class PortableGrid:
    """All text in it is a formula."""

    headers: tuple[str, ...]
    constants: Mapping[str, object]
    shapes: Mapping[str, tuple[str, int]]  # by `Kernel.shape`: the number of work-groups, and their size
    arguments: Mapping[str, str] = field(default_factory=dict)  # by macro
    workspace: Mapping[Buffer, str] = field(default_factory=dict)
    requirements: tuple[Requirement, ...] = ()
    row_major: bool = False  # whether the loops keep the order of their indices
    cols_as_rows: bool = False  # whether `row` runs over all the indices


def elements(dims: tuple[str, ...]) -> str:
    return "(" + (" * ".join(f"size({dim})" for dim in dims) or "1") + ")"


def ceiling(number: str, divisor: object) -> str:
    return f"(({number} + {divisor} - 1) // {divisor})"


def scalar_constants(steps: int) -> dict[str, object]:
    """Those of `vectors.h` and `teams.h`, for vectors of one element and teams of one work-item."""
    constants: dict[str, object] = {"GROUP": GROUP, "TEAMS": GROUP, "STEPS": steps, "SHIFT(row)": 0}
    constants |= dict.fromkeys(("LANES", "TEAM", "SHARED_WORDS"), 1)
    constants |= dict.fromkeys(("LOOPED_LANES", "STOWED", "ALONG_ROWS", "RAGGED", "SWEEPS"), 0)
    return constants | dict.fromkeys(("FULL_BLOCKS", "SHUFFLE", "INTERLEAVED"), 0)
