"""The default choices for the schedules that walk memory."""

from __future__ import annotations

from dataclasses import replace

from ..model import Schedule
from . import teams, walking
from .grid import Limits, ceil_div, clip, power_of_two
from .nest import Nest, count, runs
from .policy import Choice
from .roles import best_fold, lies_across, roles

# The registers, in floats, that a work-item may fill with rows and their sums across.
HELD_FLOATS = 64


def preference(nest: Nest, limits: Limits) -> list[Schedule]:
    """The schedules, best first."""
    if not nest.stage.reduces:
        return ["map"]
    if lies_across(nest):
        return ["column", "split"]
    rows, cols = count(nest.rows), count(nest.cols)
    if limits.target == "gpu":
        few = rows < limits.compute_units or all(value.level != "element" for value in nest.values)
    else:
        few = rows < 4 * limits.compute_units
    return ["split"] if few and cols > 4096 else ["row", "split"]


def choose(nest: Nest, base: Choice, limits: Limits) -> Choice:
    """Fills in the tiles of `base`, which names the schedule."""
    if base.schedule == "general":
        return replace(base, teams=min(limits.max_group, 4 if limits.smallest else 128))
    choice = _with_vectors(nest, base, limits)
    tiles = _smallest if limits.smallest else _on_gpu if limits.target == "gpu" else _on_cpu
    choice = tiles(nest, choice, limits)
    if limits.target == "gpu" and (nest.crosses or choice.schedule in ("split", "column")):
        choice = replace(choice, finishers=_finishers(nest, choice, limits))
    return replace(choice, arrange=choice.literal and bool(walking.scattered(nest, choice)))


def _with_vectors(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    itemsize = min(walk.itemsize for walk in nest.whole or [nest.lead])
    if limits.target == "gpu":
        lanes = min(16 // itemsize, 4 if limits.smallest else 8)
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
    choice = replace(choice, steps=2, blocks=2, turns=2 if nest.crosses else 1)
    if limits.target == "gpu":
        choice = replace(choice, team=2, teams=1 if choice.schedule == "map" else 2, hold=True)
    if choice.schedule != "row":
        return choice
    fits = choice.hold and _vectors(nest, choice) <= choice.team * choice.steps
    return replace(choice, blocks=1 if fits else 16, hold=fits)


def _on_cpu(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    if choice.schedule != "row":
        return replace(choice, steps=16, blocks=8 if choice.schedule == "column" else 16)
    vectors = _vectors(nest, choice) if choice.literal else 32 * 28
    blocks = clip(ceil_div(vectors, 32), 1, 28)
    steps = clip(ceil_div(vectors, blocks), 1, 32)
    return replace(choice, steps=steps, blocks=blocks, turns=32 if nest.crosses else 1)


def _on_gpu(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    vectors = _vectors(nest, choice)
    group = min(256, limits.widest_group)
    steps = 4 if choice.lanes >= 4 else 8
    choice = replace(choice, hold=True)
    if choice.schedule == "map":
        return replace(choice, team=group, steps=steps // 2)
    if choice.schedule == "split":
        team = clip(power_of_two(ceil_div(vectors, steps)), 32, group) if choice.literal else group
        return replace(choice, team=team, teams=group // team, steps=steps, blocks=4)
    if choice.schedule == "column":
        across = min(power_of_two(vectors), _strip_width(vectors)) if choice.literal else 8
        return replace(choice, team=group // across, teams=across, steps=steps, blocks=12)

    held = sum(value.level == "cross" for value in nest.values)
    held += max(1, len(nest.whole) - sum(value.level == "element" for value in nest.values))
    aim = 2 if nest.crosses else steps
    team = clip(
        power_of_two(ceil_div(vectors, aim)), min(8, power_of_two(vectors)), min(512, limits.widest_group)
    )
    needed = ceil_div(vectors, team) if choice.literal else power_of_two(ceil_div(vectors, team))
    most = clip(HELD_FLOATS * (1 + nest.crosses) // (held * choice.lanes), aim, 16)
    choice = replace(choice, team=team, steps=clip(needed, 1, most), turns=32 if nest.crosses else 1)
    return replace(choice, teams=max(1, min(group, 256 if nest.crosses else 128) // team))


def _strip_width(vectors: int) -> int:
    """The widest strip, up to a warp, that leaves few work-items without a row."""
    return next((width for width in (32, 16) if -vectors % width * 8 <= vectors), 8)


def _finishers(nest: Nest, choice: Choice, limits: Limits) -> int:
    if limits.smallest:
        return 2
    partials = teams.parts(nest, choice, limits)[0] * choice.fold
    most = (
        limits.widest_group // 16 if teams.is_spaced(nest, choice, limits) else min(limits.widest_group, 512)
    )
    return clip(power_of_two(ceil_div(partials, 4)) if choice.literal else 32, 1, most)
