"""What a planner may be told, and what it decides."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields
from typing import Literal

Target = Literal["cpu", "gpu"]

Merging = bool | Literal["last"]  # which phases of a contraction count as cols

# One number of a problem: a dim or a param, with its axis in a group; or a tensor, with the axis of one of
# its steps, or with None for its offset.
Mark = tuple[str, int | None]


@dataclass(frozen=True)
class Choice:
    """How one stage runs. Given the problem, this decides the source that is compiled."""

    schedule: str
    target: Target
    literal: bool  # whether sizes and strides are compiled in
    wide: bool  # whether offsets take 64 bits
    lanes: int = 1  # elements in a vector
    steps: int = 1  # vectors in one block of a work-item; in a contraction, vectors across its tile
    blocks: int = 1  # the most blocks that a work-item takes
    team: int = 1  # work-items along the cols
    teams: int = 1  # work-items along the rows
    hold: bool = False  # whether a block is loaded at once, and stays in registers
    stowed: int = 0  # of the held steps of the row schedule, those in local memory
    looped: bool = False  # whether a CPU gets the lanes as a loop, and not unrolled
    peel: bool = False  # whether each row's vectors start at an aligned address before it
    arrange: bool = False  # whether reused inputs are first copied into the order of the walk
    fold: int = 1  # innermost cols that the column schedule treats as rows; on tensor cores, a bundle's size
    turns: int = 1  # the most rows that a team takes, where it also sums across them
    interleave: bool = False  # whether neighbouring work-items belong to different teams
    fill: int = 1  # the work-groups for each compute unit that partial results are spread over
    spread: int = 1  # the blocks of a work-item in a sweep that reduces nothing
    finishers: int = 1  # work-items that merge the partial results of one row; 0 if it has only one part
    height: int = 1  # rows in a work-item's tile of a contraction
    depth: int = 1  # terms that a contraction stages, or a scatter loads, at once
    stages: int = 1  # the slices of that depth that tensor cores keep in local memory
    parts: int = 1  # into which a contraction's sums are split
    banked: bool = False  # whether those are set aside now and then, which bounds their depth
    merged: bool = False  # whether the phases of a strided transpose count as cols
    woven: bool = False  # whether the innermost phase does, and its results leave between those of the rows
    batch_as_cols: bool = False  # whether vectors run along the indices that both operands have
    along_terms: bool = False  # whether they run along the terms, so that no operand is repacked
    slides: bool = False  # whether the rows of a block share the loads of `depth` terms, as windows can
    arrange_left: bool = False  # whether the left operand is repacked; `arrange` is for the right one
    warpgroups: bool = False  # whether tensor cores get instructions for 128 work-items, and not for 32
    matrices: bool = False  # whether the thin schedule multiplies on tensor cores
    computes: bool = False  # whether it computes the right operand as it loads, and so needs none stored
    slices: int = 1  # into which the stage, with its neighbours, cuts a dim
    panels: int = 1  # into which a stream cuts the results of each row. Each computes the weights again
    chunked: bool = False  # whether a stream stages its lines a chunk at a time
    cluster: int = 1  # the work-groups that hold a row between them
    decided: bool = False  # whether its tests of float params against constants are compiled in
    lines: bool = False  # whether the map schedule keeps each vector within a line of the innermost loop
    condensed: bool = False  # whether a contraction stores only pieces of the reduction that follows

    @property
    def group(self) -> int:
        return self.team * self.teams

    @property
    def merging(self) -> Merging:
        return self.merged or (self.woven and "last")

    @property
    def lead_in(self) -> int:
        """How far before a row its first vector may start."""
        return self.lanes - 1 if self.peel else 0

    def __str__(self) -> str:
        settings = [(field.name, getattr(self, field.name), field.default) for field in fields(self)[2:]]
        shown = [
            name if value is True else f"{name} {value}"
            for name, value, default in settings
            if value is not False and value != default
        ]
        return f"{self.schedule} ({', '.join([self.target, *shown])})"


@dataclass(frozen=True)
class Policy:
    """Overrides of the planner's own decisions, for verification and tuning."""

    schedule: str | None = None  # used in each stage where it is legal
    target: Target | None = None
    literal: bool | None = None
    smallest: bool = False  # the smallest tiles, so that small tensors cross every boundary
    max_group: int | None = None  # limits below the device's own
    local_bytes: int | None = None
    rank: int = 0  # how many of a contraction's most promising choices are passed over
    tensor_cores: bool = True  # whether they may be used
    choices: tuple[tuple[str, Choice], ...] = ()  # by stage; each is used where it is legal
    varying: tuple[tuple[Mark, int], ...] = ()  # arguments of the programs, each with a unit that divides it
    keeps: bool = False  # whether products are stored, since a forward call hands them to its gradient


DEFAULT = Policy()
CAPTURED = Policy(literal=True)  # Such calls are repeated at the same sizes, however small.
current: ContextVar[Policy] = ContextVar("policy", default=DEFAULT)


@contextmanager
def forced(policy: Policy) -> Iterator[None]:
    """Makes the calls of this thread follow a policy."""
    token = current.set(policy)
    try:
        yield
    finally:
        current.reset(token)
