"""The `select` schedule, for one rank of a sort or its first few. `selections.h` explains it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.expressions import evaluate
from opsmith.core.model import Buffer, Stage

from ..grid import Grid, Limits, ceil_div, is_power_of_two, power_of_two
from ..nest import Nest, count
from ..policy import Choice
from .base import Schedule
from .common import HEADERS, fits
from .sort import PIECE, tile_bytes, tile_prelude, tile_size

_SHORT_ROW, _LONG_ROW = 256, 4096


class Select(Schedule):
    name = "select"
    patterns = ("sort",)
    templates = ("select",)
    moves = (("team", "steps"), ("team", ""), ("steps", ""))

    def serves(self, stage: Stage) -> bool:
        return bool(stage.sorting and stage.sorting.few)

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        is_short = limits.target == "gpu" and count(nest.cols) < _SHORT_ROW
        return None if is_short or 4 * _few(nest) > count(nest.cols) else 0

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        """The tile has room for twice the ranks, so that a few digits are enough."""
        on_gpu = limits.target == "gpu"
        if limits.smallest:
            team = 2 if on_gpu else 1
        else:
            team = min(_team(nest, limits), limits.widest_group) if on_gpu else 1
        for lanes in range(3 if limits.smallest else 1 if team > 256 else PIECE, 0, -2):
            pieces = power_of_two(ceil_div(2 * _few(nest), lanes))
            steps = max(pieces // team, 1 if on_gpu or limits.smallest else 8)
            choice = replace(base, lanes=lanes, team=team, steps=steps)
            if _local_bytes(nest, choice, limits) <= limits.local_share(team):
                yield 0, choice
                return

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        rows, cols, few = count(nest.rows), count(nest.cols), _few(nest)
        if not (
            fits(nest, choice, limits)
            and choice.teams == 1
            and is_power_of_two(choice.team * choice.steps)
            and few <= tile_size(choice)
            and 0 < cols < 2**32 - 1
            and _local_bytes(nest, choice, limits) <= limits.local_bytes
            and not (limits.most_turns and 8 * cols > limits.most_turns * choice.group)
        ):
            return None
        prelude = tile_prelude(nest, choice, limits)
        prelude.define(TILE_BITS=32, DIGIT_BITS=_digit_bits(nest, choice, limits))
        prelude.define(FEW=f"(long){prelude.argument('few', few)}")
        workspace = {Buffer("scratch", nest.values[0].name): 8 * rows * cols}
        return Grid(prelude, (*HEADERS, "sorts.h", "selections.h"), {"main": (rows, choice.group)}, workspace)

    def edges(self, choice: Choice) -> set[int]:
        return {choice.team, tile_size(choice)}


def _team(nest: Nest, limits: Limits) -> int:
    """A row that has a compute unit to itself gets all of it."""
    if count(nest.cols) < _LONG_ROW:
        return 64
    return 1024 if count(nest.rows) <= limits.compute_units and count(nest.cols) >= 4 * _LONG_ROW else 256


def _digit_bits(nest: Nest, choice: Choice, limits: Limits) -> int:
    is_long = choice.team >= 256 or (choice.literal and count(nest.cols) >= _LONG_ROW)
    return 3 if limits.smallest else 11 if is_long else 8


def _local_bytes(nest: Nest, choice: Choice, limits: Limits) -> int:
    digits: int = 2 ** _digit_bits(nest, choice, limits)
    return tile_bytes(nest, choice) + 4 * (digits + choice.group + 40)


def _few(nest: Nest) -> int:
    assert nest.stage.sorting and nest.stage.sorting.few
    few: int = evaluate(nest.stage.sorting.few, nest.problem.sizes.values)
    return few
