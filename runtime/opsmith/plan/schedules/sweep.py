"""The `split` and `column` schedules, which sweep over parts of rows and merge the parts in a fixed order.

They run the same kernels. In `split` the vectors lie along the cols, and in `column` along the rows.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace

from opsmith.core.symbols import typical
from opsmith.core.views import dense_steps

from ..grid import Grid, Limits, ceil_div, clip, power_of_two
from ..nest import Nest, count
from ..policy import Choice
from .base import TEAM_MOVES
from .folding import best_fold, lies_across, roles
from .teams import TeamReduction, layers_depth, tree_depth
from .vectors import most_steps_on_amd, narrowest

_MOVES = (*TEAM_MOVES, ("team", ""), ("fill", ""), ("blocks", ""), ("spread", ""), ("finishers", ""))

# From this many rows on, the cols lie pages apart, so a CPU takes several cache lines from each.
_WIDE_FROM = 8192


class Sweep(TeamReduction):
    patterns = ("rows",)
    templates = ("sweep",)
    sweeps = True

    @abstractmethod
    def groups(self, nest: Nest, choice: Choice, parts: int) -> int:
        """The work-groups of a sweep that cuts each row into this many parts."""

    def define_rows(self, result: Grid) -> None:
        """Adds the macros that say which rows a work-item has."""

    def extent(self, nest: Nest, choice: Choice) -> tuple[int, int]:
        loops = roles(nest, choice)
        rows, cols = count(loops["row"]), count(loops["col"]) + choice.lead_in
        return ceil_div(rows, self.rows_of_group(choice)), ceil_div(cols, self.pitch(choice) * choice.steps)

    def is_legal(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        return not choice.stowed and super().is_legal(nest, choice, limits)

    def define_kernels(self, result: Grid, limits: Limits) -> None:
        prelude = result.prelude
        nest, choice = prelude.nest, prelude.choice
        self.define_teams(result, limits)
        pieces, length = self.parts(nest, choice, limits)
        spans = ceil_div(self.extent(nest, choice)[1], choice.spread)
        prelude.define(BLOCKS="blocks", PART_BLOCKS=prelude.argument("blocks", length))
        prelude.define(ELEMENT_BLOCKS=choice.spread, ELEMENT_PARTS=prelude.argument("spans", spans))
        for shape, parts in {"main": pieces, "elements": spans}.items():
            result.shapes[shape] = (self.groups(nest, choice, parts), choice.group)
        self.define_rows(result)
        self.define_finish(result, limits, pieces)


class Split(Sweep):
    """For rows that are too long or too few to be held."""

    name = "split"
    moves = _MOVES

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        return None if nest.stage.serial else 3

    def gpu_tiles(self, nest: Nest, choice: Choice, limits: Limits) -> Choice:
        choice, group = _with_gpu_blocks(nest, choice, limits, long=False), min(256, limits.widest_group)
        needed = power_of_two(ceil_div(self.vector_count(nest, choice), choice.steps))
        team = min(max(needed, 32), group) if choice.literal else group
        return replace(choice, team=team, teams=group // team)

    def tallies(self, choice: Choice) -> int:
        return choice.lanes if choice.target == "cpu" else min(choice.lanes, 4 if choice.steps > 4 else 2)

    def layers(self, nest: Nest, choice: Choice) -> int:
        return 1

    def depth(self, nest: Nest, choice: Choice, limits: Limits) -> int:
        merges = tree_depth(self.tallies(choice)) + tree_depth(choice.team)
        return self.block_depth(choice) + merges + self.finish_depth(nest, choice, limits)

    def is_spaced(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        return False

    def groups(self, nest: Nest, choice: Choice, parts: int) -> int:
        return ceil_div(count(nest.rows) * parts, choice.teams)


class Column(Sweep):
    """For reductions across memory. Each lane has its own states and operands, so registers run short."""

    name = "column"
    moves = (*_MOVES, ("lanes", "teams"), ("fold", ""))

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        return 2 if not nest.stage.serial and lies_across(nest) else None

    def along_rows(self, choice: Choice) -> bool:
        return True

    def most_gpu_lanes(self, nest: Nest) -> int:
        return 8

    def usual_gpu_lanes(self, nest: Nest) -> int:
        return 4 if nest.reads_again else super().usual_gpu_lanes(nest)

    def with_fold(self, nest: Nest, choice: Choice, lanes: int, limits: Limits) -> Choice:
        return replace(
            choice, fold=best_fold(nest, lanes, lanes if limits.smallest else 128 // narrowest(nest))
        )

    def gpu_tiles(self, nest: Nest, choice: Choice, limits: Limits) -> Choice:
        choice, group = (
            _with_gpu_blocks(nest, choice, limits, long=nest.reads_again),
            min(256, limits.widest_group),
        )
        if not choice.literal:
            return replace(choice, team=ceil_div(group, 8), teams=8)
        # The widest strip, up to a warp, that leaves few work-items without a row.
        vectors = self.vector_count(nest, choice)
        width = min(power_of_two(vectors), next((n for n in (32, 16) if -vectors % n * 8 <= vectors), 8))
        cols = count(roles(nest, choice)["col"])
        team = clip(power_of_two(ceil_div(cols, choice.steps)), 1, group // width)
        return replace(choice, team=team, teams=group // team, spread=2)

    def cpu_tiles(self, nest: Nest, choice: Choice) -> Choice:
        choice = replace(super().cpu_tiles(nest, choice), blocks=8, spread=8)
        is_wide = choice.looped and not nest.reduces_again and typical(count(nest.rows)) >= _WIDE_FROM
        return replace(choice, lanes=64, blocks=4, spread=4) if is_wide and choice.fold == 1 else choice

    def tallies(self, choice: Choice) -> int:
        return choice.lanes

    def layers(self, nest: Nest, choice: Choice) -> int:
        return choice.team

    def depth(self, nest: Nest, choice: Choice, limits: Limits) -> int:
        return self.block_depth(choice) + layers_depth(choice.team) + self.finish_depth(nest, choice, limits)

    def groups(self, nest: Nest, choice: Choice, parts: int) -> int:
        return self.extent(nest, choice)[0] * parts

    def define_rows(self, result: Grid) -> None:
        prelude = result.prelude
        nest, rows = prelude.nest, roles(prelude.nest, prelude.choice)["row"]
        places = dict(zip(rows, dense_steps(tuple(loop.length for loop in rows))))
        folded = [loop for loop in rows if loop not in nest.rows]
        prelude.offset("ROW_OF(result)", prelude.terms("place", {"result": nest.rows}, places.__getitem__))
        prelude.offset("FOLD_AT(folded)", prelude.terms("place", {"folded": folded}, places.__getitem__))
        if folded and nest.stage.centred:
            unfolded = prelude.terms(
                "unfolded", {"row": rows}, lambda loop: places[loop] * (loop not in folded)
            )
            last = prelude.size("last_folded", sum(places[loop] * (loop.length - 1) for loop in folded))
            prelude.offset("FIRST_ROW(row)", unfolded)
            prelude.offset("LAST_ROW(row)", [*unfolded, last])
        prelude.define(STRIPS=prelude.argument("strips", self.extent(nest, prelude.choice)[0]))


def _with_gpu_blocks(nest: Nest, choice: Choice, limits: Limits, *, long: bool) -> Choice:
    # A sum of one tensor takes few registers, so it can afford long parts in a single wave. Other kernels fit
    # 2, 3, 4 or 6 groups on a compute unit, and 12 makes whole waves of each.
    light = len(nest.whole) == 1
    steps = 8 if long or light or choice.lanes < 4 else 4
    if limits.amd:
        steps = min(steps, most_steps_on_amd(nest, choice))
    return replace(
        choice, steps=steps, blocks=32 if light else 16, fill=4 if light or nest.reads_again else 12
    )
