"""The default choices for the schedules that walk memory."""

from __future__ import annotations

from dataclasses import replace

from opsmith.core.model import Schedule

from . import gpu_tiles, teams, walking
from .grid import Limits, ceil_div, clip, power_of_two
from .nest import Nest, count, runs
from .policy import Choice
from .roles import best_fold, lies_across, roles, vector_count


def preference(nest: Nest, limits: Limits) -> list[Schedule]:
    """The schedules, best first."""
    if nest.stage.serial:
        # Lanes share the arithmetic of their windows' positions, but leave fewer work-items.
        plenty = count(nest.loops) >= 4 * gpu_tiles.BUSY * limits.compute_units
        return ["map"] if limits.target == "gpu" and plenty else ["general"]
    if not nest.stage.reduces:
        return ["map"]
    rows, cols = count(nest.rows), count(nest.cols)
    if lies_across(nest):
        held = limits.target == "gpu" and gpu_tiles.holds_side_by_side(nest, limits)
        return ["row", "column", "split"] if held else ["column", "split"]
    if limits.target == "gpu" and nest.reduces_again:
        few = False
    elif limits.target == "gpu":
        few = rows < limits.compute_units or not nest.reads_again
    else:
        few = rows < 4 * limits.compute_units
    return ["split"] if few and cols > 4096 else ["row", "split"]


def choose(nest: Nest, base: Choice, limits: Limits) -> Choice:
    """Fills in the tiles of `base`, which names the schedule."""
    if base.schedule == "general":
        return replace(base, teams=min(limits.max_group, 4 if limits.smallest else 128))
    choice = _with_vectors(nest, base, limits)
    tiles = _smallest if limits.smallest else gpu_tiles.tiles if limits.target == "gpu" else _on_cpu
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
        few = limits.smallest or nest.stage.serial or (choice.schedule == "column" and nest.reads_again)
        # Beside bytes, 16 lanes of floats would take four accesses that each use a part of their lines.
        most = walking.most_gpu_lanes(nest, choice) if all(w.itemsize <= 2 for w in nest.whole) else 8
        lanes = min(16 // itemsize, 4 if few else most)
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


def _smallest(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    choice = replace(choice, steps=2, blocks=2, spread=3, turns=2 if nest.crosses else 1)
    if limits.target == "gpu":
        choice = replace(choice, team=2, teams=1 if choice.schedule == "map" else 2, hold=True)
    if choice.schedule != "row":
        return choice
    choice = replace(choice, interleave=choice.hold and lies_across(nest))
    fits = choice.hold and vector_count(nest, choice) <= choice.team * choice.steps
    return replace(choice, blocks=1 if fits else 16, hold=fits, stowed=int(fits and not nest.crosses))


def _on_cpu(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    # Intel's compiler vectorises loops only. PoCL does better unrolled, unless elements must be converted.
    choice = replace(choice, looped=choice.literal and (limits.intel or nest.lead.itemsize < 4))
    if choice.schedule != "row":
        blocks = 8 if choice.schedule == "column" else 16
        return replace(choice, steps=16, blocks=blocks, spread=blocks, fill=4)
    vectors = vector_count(nest, choice) if choice.literal else 32 * 28
    blocks = clip(ceil_div(vectors, 32), 1, 28)
    choice = replace(choice, steps=clip(ceil_div(vectors, blocks), 1, 32), blocks=blocks)
    return replace(choice, turns=32, fill=4) if nest.crosses else choice


def _finishers(nest: Nest, choice: Choice, limits: Limits) -> int:
    strips, blocks = teams.extent(nest, choice)
    parts = teams.parts(nest, choice, limits)[0]
    enough = parts == 1 or 2 * strips >= 3 * limits.compute_units
    if enough and blocks <= choice.blocks and choice.fold == 1 and not nest.crosses and choice.literal:
        return 0
    if limits.target == "cpu" or limits.smallest:
        return 1 if limits.target == "cpu" else 2
    spaced = teams.is_spaced(nest, choice, limits)
    most = limits.widest_group // 16 if spaced else min(limits.widest_group, 512)
    return clip(power_of_two(ceil_div(parts * choice.fold, 4)) if choice.literal else 32, 1, most)
