"""The default tiles of the walking schedules on a GPU. The figures come from tuner runs on Hopper cards."""

from __future__ import annotations

from dataclasses import replace

from . import teams
from .grid import Limits, ceil_div, clip, power_of_two
from .nest import Nest, count
from .policy import Choice
from .roles import LINE_BYTES, lies_across, roles, vector_count

# The registers that a work-group may fill with rows.
HELD_BYTES = 176 << 10
MOST_STEPS = 32
# The cols that a work-item in a group of 512 can also sum across the rows. In a group of 256, twice as many.
CROSSED_COLS = 16
# The work-items that keep a compute unit busy.
BUSY = 2048


def tiles(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    choice = replace(choice, hold=True)
    group = min(256, limits.widest_group)
    if choice.schedule == "map" and nest.stage.serial:
        return replace(choice, team=group)
    if choice.schedule == "map":
        return replace(choice, team=ceil_div(group, 2), steps=1 if choice.lanes >= 4 else 4)
    if choice.schedule == "row":
        return _holding(nest, _row_teams(nest, choice, limits), limits)
    return _sweeps(nest, choice, group)


def holds_side_by_side(nest: Nest, limits: Limits) -> bool:
    """Whether rows that interleave in memory are better held, one element at a time, than read twice."""
    if nest.reduces_again:  # The other schedules would read them three times.
        return True
    inputs = len(nest.whole) - sum(value.level == "element" for value in nest.values)
    many = count(nest.rows) >= 64 * limits.compute_units
    short = nest.lead.itemsize >= 4 or count(nest.cols) <= 512
    return nest.reads_again and nest.loops[-1] in nest.rows and inputs <= 1 and many and short


def _sweeps(nest: Nest, choice: Choice, group: int) -> Choice:
    # A sum of one tensor takes few registers, so it can afford long parts in a single wave. Other kernels fit
    # 2, 3, 4 or 6 groups on a compute unit, and 12 makes whole waves of each.
    light = len(nest.whole) == 1
    long_blocks = light or choice.lanes < 4 or (choice.schedule == "column" and nest.reads_again)
    steps = 8 if long_blocks else 4
    choice = replace(
        choice, steps=steps, blocks=32 if light else 16, fill=4 if light or nest.reads_again else 12
    )
    vectors = vector_count(nest, choice)
    if choice.schedule == "split":
        team = min(max(power_of_two(ceil_div(vectors, steps)), 32), group) if choice.literal else group
        return replace(choice, team=team, teams=group // team)
    if not choice.literal:
        return replace(choice, team=ceil_div(group, 8), teams=8)
    # The widest strip, up to a warp, that leaves few work-items without a row.
    width = min(power_of_two(vectors), next((n for n in (32, 16) if -vectors % n * 8 <= vectors), 8))
    cols = count(roles(nest, choice)["col"])
    team = clip(power_of_two(ceil_div(cols, steps)), 1, group // width)
    return replace(choice, team=team, teams=group // team, spread=2)


def _row_teams(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    vectors = vector_count(nest, choice)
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
        held = vectors * teams.held_bytes(nest, choice) * (1 if nest.lead.itemsize >= 4 else 2)
        team = limits.widest_group if held > HELD_BYTES else team
        return replace(choice, team=team, teams=max(1, min(widest, 128) // team))
    crowded = _steps_needed(vectors, team, choice) * choice.lanes > CROSSED_COLS
    return replace(choice, team=team, teams=max(1, min(widest, 256 if crowded else 512) // team))


def _steps_needed(vectors: int, team: int, choice: Choice) -> int:
    """Rounded up where sizes are arguments, so that more shapes share a program."""
    return ceil_div(vectors, team) if choice.literal else power_of_two(ceil_div(vectors, team))


def _holding(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    """Sets the steps that hold a row. Where those that fit are too few, the choice is not legal."""
    needed = _steps_needed(vector_count(nest, choice), choice.team, choice)
    if nest.crosses:
        return replace(choice, steps=min(needed, CROSSED_COLS * (1 + (choice.group <= 256)) // choice.lanes))
    step_bytes = teams.held_bytes(nest, choice)
    most = clip(HELD_BYTES // max(choice.group, 512) // step_bytes, 1, MOST_STEPS)
    if needed <= most or choice.interleave:
        return replace(choice, steps=min(needed, most))
    room = max(0, teams.stowage(nest, choice, limits)) // (step_bytes * choice.group)
    comfortable = most * 3 // 4 * min(nest.lead.itemsize, 4) // 4
    stowed = min(room, needed - comfortable)
    return replace(choice, steps=min(needed, most + stowed), stowed=stowed)
