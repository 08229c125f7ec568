"""The default choices for the schedules that walk memory."""

from __future__ import annotations

from dataclasses import replace

from ..model import Schedule
from . import teams, walking
from .grid import Limits, ceil_div, clip, power_of_two
from .nest import Nest, count, runs
from .policy import Choice
from .roles import best_fold, lies_across, roles

# The registers that a work-group may fill with rows.
HELD_BYTES = 176 << 10
# The most cols that a work-item can also sum across the rows, before it runs out of registers.
CROSSED_COLS = 16


def preference(nest: Nest, limits: Limits) -> list[Schedule]:
    """The schedules, best first."""
    if not nest.stage.reduces:
        return ["map"]
    rows, cols = count(nest.rows), count(nest.cols)
    if lies_across(nest):
        # Rows that lie side by side can still be held, which saves a second pass over them.
        passes = limits.target == "gpu" and _reads_again(nest) and nest.loops[-1] in nest.rows
        passes &= nest.lead.itemsize >= 4
        return (
            ["row", "column", "split"]
            if passes and rows >= 64 * limits.compute_units
            else ["column", "split"]
        )
    if limits.target == "gpu":
        few = rows < limits.compute_units or not _reads_again(nest)
    else:
        few = rows < 4 * limits.compute_units
    return ["split"] if few and cols > 4096 else ["row", "split"]


def _reads_again(nest: Nest) -> bool:
    """Whether some elements must wait for a reduction of their row."""
    own = {value.name for value in nest.values}
    return any(value.level == "element" and own.intersection(value.reads) for value in nest.values)


def choose(nest: Nest, base: Choice, limits: Limits) -> Choice:
    """Fills in the tiles of `base`, which names the schedule."""
    if base.schedule == "general":
        return replace(base, teams=min(limits.max_group, 4 if limits.smallest else 128))
    choice = _with_vectors(nest, base, limits)
    tiles = _smallest if limits.smallest else _on_gpu if limits.target == "gpu" else _on_cpu
    choice = tiles(nest, choice, limits)
    if nest.crosses or choice.schedule in ("split", "column"):
        field = "turns" if nest.crosses else "blocks"
        while getattr(choice, field) > 1 and teams.depth(nest, choice, limits) > teams.MAX_DEPTH:
            choice = replace(choice, **{field: getattr(choice, field) // 2})
        choice = replace(choice, finishers=_finishers(nest, choice, limits))
    return replace(choice, arrange=choice.literal and _worth_arranging(nest, choice, limits))


def _worth_arranging(nest: Nest, choice: Choice, limits: Limits) -> bool:
    """On a GPU the extra kernel pays only if the work-items of a warp would read many cache lines."""
    least = 1 if limits.target == "cpu" or limits.smallest or nest.crosses else 8 * choice.lanes
    return any(loops[-1].length >= least for loops in walking.scattered(nest, choice).values())


def _with_vectors(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    itemsize = min(walk.itemsize for walk in nest.whole or [nest.lead])
    if limits.target == "gpu":
        # In the column schedule each lane has its own states and operands, and registers run short.
        few = limits.smallest or (choice.schedule == "column" and _reads_again(nest))
        lanes = min(16 // itemsize, 4 if few else 8)
    else:
        lanes = 4 if limits.smallest else clip(limits.vector_bytes // nest.problem.acc.itemsize, 4, 16)
    if choice.schedule == "column":
        choice = replace(choice, fold=best_fold(nest, lanes, lanes if limits.smallest else 128 // itemsize))
    if limits.target == "cpu":
        return replace(choice, lanes=lanes)

    # Neighbouring work-items should read neighbouring addresses, so a vector never straddles a gap.
    stretches = runs(roles(nest, choice)["row" if choice.schedule == "column" else "col"], nest.lead.step)
    if not stretches or stretches[0].step != 1:
        lanes = 1
    elif len(stretches) > 1:
        lanes = min(lanes, stretches[0].length & -stretches[0].length)
    return replace(choice, lanes=lanes, peel=choice.schedule != "column" and walking.can_peel(nest, lanes))


def _vectors(nest: Nest, choice: Choice) -> int:
    along = roles(nest, choice)["row" if choice.schedule == "column" else "col"]
    return ceil_div(count(along) + choice.lead_in, choice.lanes)


def _smallest(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    choice = replace(choice, steps=2, blocks=2, spread=3, turns=2 if nest.crosses else 1)
    if limits.target == "gpu":
        choice = replace(choice, team=2, teams=1 if choice.schedule == "map" else 2, hold=True)
    if choice.schedule != "row":
        return choice
    choice = replace(choice, interleave=choice.hold and lies_across(nest))
    fits = choice.hold and _vectors(nest, choice) <= choice.team * choice.steps
    return replace(choice, blocks=1 if fits else 16, hold=fits, stowed=int(fits and not nest.crosses))


def _on_cpu(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    # Intel's compiler vectorises loops only. PoCL does better unrolled, unless elements must be converted.
    choice = replace(choice, looped=choice.literal and (limits.intel or nest.lead.itemsize < 4))
    if choice.schedule != "row":
        blocks = 8 if choice.schedule == "column" else 16
        return replace(choice, steps=16, blocks=blocks, spread=blocks, fill=4)
    vectors = _vectors(nest, choice) if choice.literal else 32 * 28
    blocks = clip(ceil_div(vectors, 32), 1, 28)
    choice = replace(choice, steps=clip(ceil_div(vectors, blocks), 1, 32), blocks=blocks)
    return replace(choice, turns=32, fill=4) if nest.crosses else choice


def _on_gpu(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    group = min(256, limits.widest_group)
    choice = replace(choice, hold=True)
    if choice.schedule == "map":
        return replace(choice, team=group // 2, steps=1 if choice.lanes >= 4 else 4)
    if choice.schedule == "row":
        return _rows_on_gpu(nest, choice, limits)

    # A pure sum of one tensor has few registers, so it can afford long blocks and a single wave.
    light = len(nest.whole) == 1
    vectors = _vectors(nest, choice)
    steps = 8 if light or choice.lanes < 4 or (choice.schedule == "column" and _reads_again(nest)) else 4
    choice = replace(choice, steps=steps, blocks=16, fill=4 if light or _reads_again(nest) else 12)
    if choice.schedule == "split":
        team = clip(power_of_two(ceil_div(vectors, steps)), 32, group) if choice.literal else group
        return replace(choice, team=team, teams=group // team)
    if not choice.literal:
        return replace(choice, team=group // 8, teams=8)
    across = min(power_of_two(vectors), next((n for n in (32, 16) if -vectors % n * 8 <= vectors), 8))
    cols = count(roles(nest, choice)["col"])
    team = clip(power_of_two(ceil_div(cols, steps)), 1, max(1, group // across))
    return replace(choice, team=team, teams=group // team, spread=2)


def _rows_on_gpu(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    vectors = _vectors(nest, choice)
    vector_bytes = teams.held_bytes(nest, choice)
    widest = min(512, limits.widest_group)
    if lies_across(nest) and choice.lanes == 1:
        # Vectors cannot lie along the rows here, but neighbouring work-items can.
        team = clip(power_of_two(ceil_div(vectors, 16)), 1, max(1, limits.widest_group // 16))
        choice = replace(choice, interleave=True, team=team, teams=max(16, 128 // team))
    else:
        aim = (
            8
            if choice.lanes < 4
            else 2
            if nest.crosses or (choice.lanes == 4 and 128 <= vectors <= 256)
            else 4
        )
        team = clip(power_of_two(ceil_div(vectors, aim)), min(4, power_of_two(vectors)), widest)
        if choice.literal and team > 4 and -vectors % (team // 2) < -vectors % team > vectors // 8:
            team //= 2  # Fewer work-items would idle.
        if vectors * vector_bytes > HELD_BYTES // 2 * (1 + (nest.lead.itemsize >= 4)) and not nest.crosses:
            team = limits.widest_group
        choice = replace(choice, team=team, teams=max(1, min(widest, 512 if nest.crosses else 128) // team))

    needed = ceil_div(vectors, team) if choice.literal else power_of_two(ceil_div(vectors, team))
    if nest.crosses:
        # Twice the usual cols need twice the registers, which only a smaller group can have.
        if needed * choice.lanes > CROSSED_COLS and team <= 256:
            choice = replace(choice, teams=max(1, min(widest, 256) // team))
        most = CROSSED_COLS * (2 if choice.group <= 256 else 1) // choice.lanes
        return replace(choice, steps=min(needed, most), turns=36)
    most = clip(HELD_BYTES // max(choice.group, 512) // vector_bytes, 1, 32)
    if needed <= most or choice.interleave:
        return replace(choice, steps=min(needed, most))
    room = teams.stowage(nest, choice, limits) // (vector_bytes * choice.group)
    stowed = min(room, needed - most * 3 // 4 * min(nest.lead.itemsize, 4) // 4)
    return replace(choice, steps=min(needed, most + stowed), stowed=stowed)


def _finishers(nest: Nest, choice: Choice, limits: Limits) -> int:
    strips, blocks = teams.extent(nest, choice)
    parts = teams.parts(nest, choice, limits)[0]
    enough = parts == 1 or strips >= 2 * limits.compute_units
    if enough and blocks <= choice.blocks and choice.fold == 1 and not nest.crosses and choice.literal:
        return 0
    if limits.target == "cpu" or limits.smallest:
        return 1 if limits.target == "cpu" else 2
    spaced = teams.is_spaced(nest, choice, limits)
    most = limits.widest_group // 16 if spaced else min(limits.widest_group, 512)
    return clip(power_of_two(ceil_div(parts * choice.fold, 4)) if choice.literal else 32, 1, most)
