"""The `steps` schedule, which runs all the steps of a recurrence in one launch. `steps.h` explains it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.dtypes import DType
from opsmith.core.expressions import evaluate
from opsmith.core.model import Buffer, Stage

from ..grid import Grid, Limits, ceil_div, clip, define_accesses, power_of_two
from ..nest import Nest, count
from ..policy import Choice
from ..portable import GROUP, ROWS, PortableGrid, ceiling
from .base import Schedule
from .common import HEADERS, fits, start


class Steps(Schedule):
    name = "steps"
    patterns = ("recurrence",)
    templates = ("steps",)
    moves = (("team", "teams"), ("team", ""), ("teams", ""))

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        on_gpu, group = limits.target == "gpu", min(4 if limits.smallest else 64, limits.widest_group)
        if not _widths(nest.stage):
            yield 0, replace(base, teams=group)
        elif not on_gpu:
            yield 0, base
        elif limits.smallest:
            yield 0, replace(base, team=min(2, group), teams=max(group // 2, 1))
        else:
            widest = max(evaluate(text, nest.problem.sizes.values) for text in _widths(nest.stage))
            team = clip(power_of_two(widest), 1, min(512, limits.widest_group)) if base.literal else group
            yield 0, replace(base, team=team, teams=max(group // team, 1))

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        mixes = bool(_widths(nest.stage))
        if not fits(nest, choice, limits) or choice.fold != 1 or (choice.team > 1 and not mixes):
            return None
        roles = {"row": nest.cols, "col": []}
        result = start(nest, choice, limits, roles)
        define_accesses(result.prelude, roles)
        result.prelude.define(TEAM=choice.team, MIXES=mixes)
        result.headers = (*HEADERS, "steps.h")
        for buffer in (Buffer("scratch", value.name) for value in nest.values):
            if buffer in nest.layouts:
                result.workspace[buffer] = nest.layouts[buffer].nbytes
        result.shapes["main"] = (ceil_div(count(nest.cols), choice.teams), choice.group)
        return result

    def edges(self, choice: Choice) -> set[int]:
        return {choice.team, choice.teams}

    def portable(self, stage: Stage, acc: DType) -> PortableGrid:
        team = GROUP if _widths(stage) else 1
        constants = {"GROUP": GROUP, "TEAM": team, "MIXES": int(team > 1)}
        shapes = {"main": (ceiling(ROWS, GROUP // team), GROUP)}
        return PortableGrid((*HEADERS, "steps.h"), constants, shapes, cols_as_rows=True)


def _widths(stage: Stage) -> tuple[str, ...]:
    assert stage.recurrence
    return stage.recurrence.widths
