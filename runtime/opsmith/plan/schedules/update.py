"""The `update` schedule, for a scatter into a few places of a large tensor. It costs only the tokens."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.model import Buffer, Stage
from opsmith.core.views import dense_steps

from ..grid import Grid, Limits, ceil_div, define_accesses
from ..nest import Nest, Walk, count
from ..policy import Choice
from .base import Schedule
from .common import HEADERS, find_homes, fits, start


class Update(Schedule):
    name = "update"
    patterns = ("scatter",)
    templates = ("update",)
    moves = (("teams", ""),)
    shares_rows = False

    def serves(self, stage: Stage) -> bool:
        return stage.update is not None

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        """With more tokens than places, or into other memory, a pass over all the places costs no more."""
        assert nest.stage.sorting
        few = _tokens(nest) <= nest.problem.sizes.count(*nest.stage.sorting.targets)
        return 0 if few and _may_be_in_place(nest) else None

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        yield 0, replace(base, teams=min(limits.max_group, 4 if limits.smallest else 128))

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        stage, sizes = nest.stage, nest.problem.sizes
        assert stage.update
        rows = [loop for loop in nest.loops if loop.index not in stage.update.targets]
        roles = {
            "row": rows,
            "col": nest.expand({index: stage.indices[index] for index in stage.update.targets}),
        }
        units = count(rows) * _tokens(nest)
        if not fits(nest, choice, limits) or choice.fold != 1 or not (choice.wide or units < 2**31):
            return None
        result = start(nest, choice, limits, roles)
        define_accesses(result.prelude, roles, homes=find_homes(result))
        axes = [
            (i, axis, n) for i in stage.update.batch for axis, n in enumerate(sizes.extents(stage.indices[i]))
        ]
        steps = dense_steps(tuple(length for _, _, length in axes))
        batch = Walk(0, {(index, axis): step for (index, axis, _), step in zip(axes, steps)})
        result.prelude.offset("BATCH_OF(row)", result.prelude.terms("batch", {"row": rows}, batch.step))
        result.prelude.define(TOKENS=result.prelude.argument("tokens", _tokens(nest)))
        result.headers = (*HEADERS, "updates.h")
        result.shapes["copy"] = (ceil_div(count(nest.loops), choice.group), choice.group)
        result.shapes["main"] = (ceil_div(units, choice.group), choice.group)
        result.unread = {buffer for buffer in stage.buffers if buffer.role == "starts"}
        if _may_be_in_place(nest):
            result.copies = Buffer("input", stage.update.base), Buffer("output", stage.values[0].output or "")
        return result

    def edges(self, choice: Choice) -> set[int]:
        return {choice.teams}


def _tokens(nest: Nest) -> int:
    assert nest.stage.sorting
    return nest.problem.sizes.count(*nest.stage.sorting.tokens)


def _may_be_in_place(nest: Nest) -> bool:
    """Only the launch can tell: another output may be the one that lies on an input."""
    assert nest.stage.update
    views, base = nest.problem.views, nest.stage.update.base
    return (
        nest.problem.aliased and not nest.exports and base in views and nest.stage.values[0].output in views
    )
