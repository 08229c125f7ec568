"""The `general` schedule: one work-item for each element or row. It is legal for any sizes and strides."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.dtypes import DType
from opsmith.core.model import Stage

from ..grid import Grid, Limits, ceil_div, define_accesses
from ..nest import Nest, count
from ..policy import Choice
from ..portable import GROUP, ROWS, PortableGrid, ceiling
from .base import Schedule
from .common import HEADERS, find_homes, fits, start


class General(Schedule):
    name = "general"
    patterns = ("elements", "rows", "product")
    templates = ("general",)
    moves = (("teams", ""),)
    shares_rows = False

    def serves(self, stage: Stage) -> bool:
        return super().serves(stage) and not stage.replaces  # A fusion is there only for speed.

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        return 9

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        yield 0, replace(base, teams=min(limits.max_group, 4 if limits.smallest else 128))

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        if not fits(nest, choice, limits) or choice.fold != 1 or _loops_too_long(nest, limits):
            return None
        roles = {"row": nest.rows, "col": nest.cols} if nest.stage.reduces else {"row": nest.cols, "col": []}
        result = start(nest, choice, limits, roles)
        define_accesses(result.prelude, roles, homes=find_homes(result))
        result.shapes["main"] = (ceil_div(count(roles["row"]), choice.group), choice.group)
        return result

    def edges(self, choice: Choice) -> set[int]:
        return {choice.teams}

    def portable(self, stage: Stage, acc: DType) -> PortableGrid:
        shapes = {"main": (ceiling(ROWS, GROUP), GROUP)}
        return PortableGrid(HEADERS, {"GROUP": GROUP}, shapes, cols_as_rows=not stage.reduces)


def _loops_too_long(nest: Nest, limits: Limits) -> bool:
    """Whether the device needs a row to be split. With its carries, a sum takes three turns for each term."""
    if not (limits.most_turns and "split" in nest.stage.schedules) or nest.stage.serial:
        return False
    return bool(count(nest.rows)) and 3 * len(nest.values) * count(nest.cols) > limits.most_turns
