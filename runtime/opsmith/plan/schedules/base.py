"""What the planner, the tuner, the suites and the export ask of a schedule."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal, Protocol

from opsmith.core.dtypes import DType
from opsmith.core.model import Pattern, Stage

from ..grid import Grid, Limits, ceil_div
from ..nest import Nest
from ..policy import Choice, Target
from ..portable import PortableGrid

# Doubles the first field of a choice and halves the second, or the reverse. A name may be empty.
Move = tuple[str, str]

# What multiplies: ordinary cores; tensor cores, also on a sum of any length or on float8; or those on float32
# factors that are split in two.
Cores = Literal["ordinary", "tensor", "unbroken", "float8", "split"]
TRUNCATING = ("tensor", "unbroken", "float8")

TEAM_MOVES = (("team", "steps"), ("team", "teams"), ("teams", ""), ("steps", ""), ("lanes", "steps"))


class Schedule(Protocol):
    name: ClassVar[str]  # as choices and tuning files have it
    patterns: ClassVar[tuple[Pattern, ...]]
    templates: ClassVar[tuple[str, ...]]  # of the kernel files that follow the stage's statements
    moves: ClassVar[tuple[Move, ...]]
    targets: ClassVar[tuple[Target, ...]] = ("cpu", "gpu")
    estimates: ClassVar[bool] = False  # whether its candidates are ranked by times that may be off
    holds_rows: ClassVar[bool] = False  # whether it reads a row once, whatever is reduced
    sweeps: ClassVar[bool] = False  # whether it passes over memory again for what follows a reduction
    shares_rows: ClassVar[bool] = True  # whether several work-items can work on one row

    def serves(self, stage: Stage) -> bool:
        """Whether the generator gives a stage its kernels."""
        return stage.pattern in self.patterns

    def cores(self, choice: Choice) -> Cores:
        """This decides the error radii."""
        return "ordinary"

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        """Its place among a stage's schedules, the lowest first. With None it runs only if it is forced."""
        return 0

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        """Ways to fill in the tiles of `base`, cheapest first. Schedules of one place compete by cost."""

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        """The prelude, launches and scratch buffers of a choice, or None if it is not legal.

        Lengths that vary come as symbols, for which `==` means "at every length": see `core/symbols.py`.
        """

    def edges(self, choice: Choice) -> set[int]:
        """The element counts at which its loops split. The suites try sizes around each."""

    def neighbours(self, choice: Choice) -> list[Choice]:
        """The choices one move away, for the tuner to try. Not all are legal."""
        return moved(choice, self.moves)

    def portable(self, stage: Stage, acc: DType) -> PortableGrid | None:
        """A grid for any shape on any device, if it has one. Each stage needs a schedule that does."""
        return None


def moved(choice: Choice, moves: tuple[Move, ...]) -> list[Choice]:
    found = []
    for doubled, halved in (pair for move in moves for pair in (move, move[::-1])):
        changes = {doubled: 2 * getattr(choice, doubled)} if doubled else {}
        if halved:
            changes[halved] = ceil_div(getattr(choice, halved), 2)
        found.append(replace(choice, **changes))
    return found
