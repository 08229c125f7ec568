"""The `map` schedule: goes through the output in memory order, a vector at a time."""

from __future__ import annotations

from dataclasses import replace

from ..grid import Grid, Limits, ceil_div
from ..nest import Nest, count
from ..policy import Choice
from .common import BUSY
from .traversal import Traversal


class Map(Traversal):
    name = "map"
    patterns = ("elements",)
    templates = ("map",)
    moves = (("steps", ""), ("team", ""), ("blocks", ""), ("lanes", ""))

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        if not nest.stage.serial:
            return 1
        # Lanes share the arithmetic of their windows' positions, but leave fewer work-items.
        plenty = count(nest.loops) >= 4 * BUSY * limits.compute_units
        return 1 if limits.target == "gpu" and plenty else None

    def gpu_tiles(self, nest: Nest, choice: Choice, limits: Limits) -> Choice:
        group = min(256, limits.widest_group)
        if nest.stage.serial:
            return replace(choice, team=group)
        return replace(choice, team=ceil_div(group, 2), steps=1 if choice.lanes >= 4 else 4)

    def smallest_tiles(self, nest: Nest, choice: Choice) -> Choice:
        return replace(super().smallest_tiles(nest, choice), teams=1)

    def is_legal(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        return (choice.teams, choice.stowed) == (1, 0) and super().is_legal(nest, choice, limits)

    def define_kernels(self, result: Grid, limits: Limits) -> None:
        nest, choice = result.prelude.nest, result.prelude.choice
        result.prelude.define(BLOCKS=choice.blocks)
        groups = ceil_div(count(nest.cols) + choice.lead_in, self.capacity(choice))
        result.shapes["main"] = (groups, choice.group)
