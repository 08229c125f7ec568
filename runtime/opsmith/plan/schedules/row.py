"""The `row` schedule: a team of work-items holds each row in registers, and a longer one in local memory too.

On Hopper, a cluster of work-groups can hold a row that one cannot.

In a fusion it also sums across the rows. A turn, in which a team takes one row, then counts as a block.
"""

from __future__ import annotations

from dataclasses import replace

from opsmith.core.symbols import larger

from ..grid import Grid, Limits, ceil_div, clip, power_of_two
from ..nest import Nest, count
from ..policy import Choice
from .base import moved
from .folding import LINE_BYTES, lies_across
from .teams import TeamReduction, layers_depth, tree_depth
from .vectors import held_bytes, most_steps_on_amd, toggled

# The registers that a work-group may fill with rows.
HELD_BYTES = 176 << 10
MOST_STEPS = 32
# The cols that a work-item in a group of 512 can also sum across the rows. In a group of 256, twice as many.
CROSSED_COLS = 16
# The bytes of those cols on AMD's GPUs, in the accumulation type.
AMD_CROSSED_BYTES = 64
AMD_CROSSED_STEPS = 8  # Each step also takes an address for each tensor.
# The ends of an unaligned row of up to this many cols are dealt out over its team, as `ends.h` says.
# A longer row keeps partial vectors: on an H100 a row of 50,257 took half as long again without them.
DEALT_UP_TO = 8192
MOST_IN_CLUSTER = 8
# What each work-group of a cluster should hold, so that a compute unit has room for several.
CLUSTER_BYTES = 84 << 10


class Row(TeamReduction):
    name = "row"
    patterns = ("rows", "crossing")
    templates = ("row",)
    moves = (("team", "steps"), ("teams", ""), ("steps", "blocks"), ("lanes", "steps"))
    holds_rows = True
    part_length = "turns"

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        if nest.crosses:
            return 1
        if nest.stage.serial or not nest.stage.reduces:
            return None
        if lies_across(nest):
            return 1 if limits.target == "gpu" and _holds_side_by_side(nest, limits) else None
        if limits.target == "gpu":
            few = not nest.reduces_again and (count(nest.rows) < limits.compute_units or not nest.reads_again)
        else:
            few = count(nest.rows) < 4 * limits.compute_units
        return None if few and count(nest.cols) > 4096 else 1

    def gpu_tiles(self, nest: Nest, choice: Choice, limits: Limits) -> Choice:
        choice = self._with_steps(nest, self._with_teams(nest, choice, limits), limits)
        if choice.team < 512 or limits.amd or nest.crosses or choice.interleave:
            return choice
        nbytes = self.vector_count(nest, choice) * held_bytes(nest, choice)
        is_held = not choice.stowed and count(nest.cols) <= self.capacity(choice)
        if not is_held and _may_cluster(nest, choice, limits):
            cluster = clip(power_of_two(ceil_div(nbytes, CLUSTER_BYTES)), 2, MOST_IN_CLUSTER)
            team = 256 if nbytes <= cluster * CLUSTER_BYTES else 512
            choice = self._with_steps(nest, replace(choice, team=team, stowed=0, cluster=cluster), limits)
        elif not (nest.reduces_again and nest.lead.itemsize < 4 and choice.steps >= 8):
            return choice
        # With half of its share in local memory, a compute unit has registers for more groups.
        room = max(0, self._spare_local_bytes(nest, choice, limits)) // (
            held_bytes(nest, choice) * choice.group
        )
        return replace(choice, stowed=max(choice.stowed, min(choice.steps // 2, room)))

    def cpu_tiles(self, nest: Nest, choice: Choice) -> Choice:
        vectors = self.vector_count(nest, choice) if choice.literal else 32 * 28
        blocks = clip(ceil_div(vectors, 32), 1, 28)
        choice = replace(choice, steps=clip(ceil_div(vectors, blocks), 1, 32), blocks=blocks)
        return replace(choice, turns=32, fill=4) if nest.crosses else choice

    def smallest_tiles(self, nest: Nest, choice: Choice) -> Choice:
        choice = super().smallest_tiles(nest, choice)
        choice = replace(choice, interleave=choice.hold and lies_across(nest))
        fits = choice.hold and self.vector_count(nest, choice) <= choice.team * choice.steps
        return replace(choice, blocks=1 if fits else 16, hold=fits, stowed=int(fits and not nest.crosses))

    def with_parts(self, nest: Nest, choice: Choice, limits: Limits) -> Choice:
        return super().with_parts(nest, choice, limits) if nest.crosses else choice

    def extent(self, nest: Nest, choice: Choice) -> tuple[int, int]:
        return 1, ceil_div(count(nest.rows), choice.teams)

    def vector_count(self, nest: Nest, choice: Choice) -> int:
        if not choice.peel or count(nest.cols) > DEALT_UP_TO:
            return super().vector_count(nest, choice)
        return max(count(nest.cols) // choice.lanes, 1)

    def end_steps(self, choice: Choice) -> int:
        """For the cols before a row's first whole vector and after its last, unless vectors take those."""
        return ceil_div(2 * choice.lead_in, choice.team) if self.capacity(choice) <= DEALT_UP_TO else 0

    def block_depth(self, choice: Choice) -> int:
        return super().block_depth(choice) + self.end_steps(choice)

    def tallies(self, choice: Choice) -> int:
        return choice.lanes if choice.target == "cpu" else min(choice.lanes, 4)

    def layers(self, nest: Nest, choice: Choice) -> int:
        return choice.teams if nest.crosses else 1

    def depth(self, nest: Nest, choice: Choice, limits: Limits) -> int:
        along = self.block_depth(choice) + tree_depth(self.tallies(choice)) + tree_depth(choice.team)
        along += choice.cluster - 1
        across = layers_depth(choice.teams) + self.finish_depth(nest, choice, limits) if nest.crosses else 0
        return larger(along + choice.blocks - 1, across)

    def is_legal(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        if not (choice.finishers and super().is_legal(nest, choice, limits)):
            return False
        most = min(MOST_IN_CLUSTER, choice.team) if _may_cluster(nest, choice, limits) else 1
        if choice.cluster > most:
            return False
        if choice.stowed:
            plain = choice.hold and not nest.crosses and choice.stowed <= choice.steps
            nbytes = choice.stowed * held_bytes(nest, choice) * choice.group
            if not plain or nbytes > self._spare_local_bytes(nest, choice, limits):
                return False
        spare = choice.lead_in if self.end_steps(choice) else -choice.lead_in
        fits = count(nest.cols) <= self.capacity(choice) + spare
        return fits and not (choice.hold and choice.blocks > 1)

    def define_kernels(self, result: Grid, limits: Limits) -> None:
        prelude = result.prelude
        nest, choice = prelude.nest, prelude.choice
        self.define_teams(result, limits)
        # A team without a row repeats the first one where that is harmless, which spares the others a test.
        harmless = not nest.problem.aliased and nest.stage.checks == "none"
        prelude.define(BLOCKS=choice.blocks, SPARE_TEAMS_RUN=harmless, IN_PLACE=bool(nest.problem.aliased))
        if self.end_steps(choice):
            result.headers += ("ends.h",)
            prelude.define(END_STEPS=self.end_steps(choice))
        pieces, turns = self.parts(nest, choice, limits)
        groups = pieces if nest.crosses else self.extent(nest, choice)[1]
        result.shapes["main"] = (groups * choice.cluster, choice.group)
        if choice.cluster > 1:
            result.headers += ("clusters.h",)
            prelude.define(CLUSTER=choice.cluster)
        if nest.crosses:
            prelude.define(TURNS=prelude.argument("turns", turns))
            self.define_finish(result, limits, pieces)

    def neighbours(self, choice: Choice) -> list[Choice]:
        more = (("fill", ""), ("finishers", "")) * (choice.turns > 1) + (("stowed", ""),) * bool(
            choice.stowed
        )
        more += (("cluster", "steps"), ("cluster", "team")) * (choice.cluster > 1)
        return moved(choice, self.moves + more) + toggled(choice)

    def _spare_local_bytes(self, nest: Nest, choice: Choice, limits: Limits) -> int:
        """What merges leave for rows, less a little for alignment."""
        return limits.most_local_bytes - self.shared_bytes(nest, choice, limits) - 1024

    def _with_teams(self, nest: Nest, choice: Choice, limits: Limits) -> Choice:
        vectors = self.vector_count(nest, choice)
        choice = replace(choice, turns=36 if nest.crosses else 1)
        if lies_across(nest) and choice.lanes == 1:
            # Vectors cannot lie along the rows here, but neighbouring work-items can.
            across = LINE_BYTES // min(nest.lead.itemsize, 4)
            while nest.reduces_again and across > 8 and vectors * across > MOST_STEPS * limits.widest_group:
                across //= 2
            team = clip(power_of_two(ceil_div(vectors, 16)), 1, limits.widest_group // across)
            return replace(choice, interleave=True, team=team, teams=max(across, 128 // team))

        steps = 4 if choice.lanes >= 4 else 8
        if choice.lanes >= 4 and (nest.crosses or (choice.lanes == 4 and 128 <= vectors <= 256)):
            steps = 2
        widest = min(512, limits.widest_group)
        team = clip(power_of_two(ceil_div(vectors, steps)), min(4, power_of_two(vectors)), widest)
        idle = -vectors % team
        if choice.literal and team > 4 and idle > max(vectors // 8, -vectors % (team // 2)):
            team //= 2
        if not nest.crosses:
            # Narrow elements take twice their size once they are converted.
            held = vectors * held_bytes(nest, choice) * (1 if nest.lead.itemsize >= 4 else 2)
            team = limits.widest_group if held > HELD_BYTES else team
            return replace(choice, team=team, teams=max(1, min(widest, 128) // team))
        crowded = _steps_needed(vectors, team, choice) * choice.lanes > CROSSED_COLS
        return replace(choice, team=team, teams=max(1, min(widest, 256 if crowded else 512) // team))

    def _with_steps(self, nest: Nest, choice: Choice, limits: Limits) -> Choice:
        """Sets the steps that hold a row. Where those that fit are too few, the choice is not legal."""
        vectors = self.vector_count(nest, choice)
        if limits.varying:  # The tiles of a range of lengths are chosen for one less than its end.
            vectors = max(vectors, (count(nest.cols) + choice.peel) // choice.lanes)
        needed = _steps_needed(vectors, choice.team * choice.cluster, choice)
        if limits.amd:  # No step is stowed, since its compiler would keep those in registers too.
            crossed = max(AMD_CROSSED_BYTES // (nest.problem.acc.itemsize * choice.lanes), 1)
            crossed = min(crossed, AMD_CROSSED_STEPS)
            most = min(most_steps_on_amd(nest, choice), crossed if nest.crosses else MOST_STEPS)
            return replace(choice, steps=min(needed, most))
        if nest.crosses:
            most = CROSSED_COLS * (1 + (choice.group <= 256)) // choice.lanes
            return replace(choice, steps=min(needed, most))
        step_bytes = held_bytes(nest, choice)
        most = clip(HELD_BYTES // max(choice.group, 512) // step_bytes, 1, MOST_STEPS)
        if needed <= most or choice.interleave:
            return replace(choice, steps=min(needed, most))
        room = max(0, self._spare_local_bytes(nest, choice, limits)) // (step_bytes * choice.group)
        comfortable = most * 3 // 4 * min(nest.lead.itemsize, 4) // 4
        stowed = min(room, needed - comfortable)
        return replace(choice, steps=min(needed, most + stowed), stowed=stowed)


def _may_cluster(nest: Nest, choice: Choice, limits: Limits) -> bool:
    """Unaligned rows and sums across rows are quicker without. In place, a group could overwrite a centre."""
    plain = not (choice.peel or nest.crosses or (nest.problem.aliased and nest.stage.centred))
    merges = any(value.level == "reduction" for value in nest.values)
    return limits.clusters and choice.target == "gpu" and plain and merges


def _holds_side_by_side(nest: Nest, limits: Limits) -> bool:
    """Whether rows that interleave in memory are better held, one element at a time, than read twice."""
    if nest.reduces_again:  # The other schedules would read them three times.
        return True
    inputs = len(nest.whole) - sum(value.level == "element" for value in nest.values)
    many = count(nest.rows) >= 64 * limits.compute_units
    short = nest.lead.itemsize >= 4 or count(nest.cols) <= 512
    return nest.reads_again and nest.loops[-1] in nest.rows and inputs <= 1 and many and short


def _steps_needed(vectors: int, team: int, choice: Choice) -> int:
    """Rounded up where sizes are arguments, so that more shapes share a program."""
    return ceil_div(vectors, team) if choice.literal else power_of_two(ceil_div(vectors, team))
