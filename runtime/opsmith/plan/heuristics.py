"""The default choices for the schedules that walk memory.

The counts of steps and blocks also bound the depth of a sum, which the verifier takes to be at most 64.
"""

from __future__ import annotations

from dataclasses import replace

from ..model import Schedule
from . import walking
from .grid import Limits, ceil_div, clip, power_of_two
from .nest import Nest, count, runs
from .policy import Choice

# Reduced axes innermost in memory are treated as rows if they are shorter than this.
FOLD_BELOW = 128
# The registers, in floats, that a work-item may fill with rows.
HELD_FLOATS = 64


def preference(nest: Nest, limits: Limits) -> list[Schedule]:
    """The schedules, best first."""
    if not nest.stage.reduces:
        return ["map"]
    if nest.rows and (_fold(nest) or nest.loops[-1] in nest.rows):
        return ["column", "split"]
    rows, cols = count(nest.rows), count(nest.cols)
    if limits.target == "gpu":
        crowded = cols > 4096 and (
            rows < limits.compute_units or all(v.level != "element" for v in nest.values)
        )
    else:
        crowded = cols > 4096 and rows < 4 * limits.compute_units
    return ["split"] if crowded else ["row", "split"]


def choose(nest: Nest, base: Choice, limits: Limits) -> Choice:
    """Fills in the tiles of `base`, which names the schedule."""
    if base.schedule == "general":
        return replace(base, teams=min(limits.max_group, 4 if limits.smallest else 128))
    choice = replace(base, fold=_fold(nest)) if base.schedule == "column" else base
    choice = _on_gpu(nest, choice, limits) if limits.target == "gpu" else _on_cpu(nest, choice, limits)
    if limits.target == "gpu" and choice.schedule in ("split", "column"):
        _, parts, _ = walking.parts(nest, choice, limits)
        partials = parts * count(nest.cols[len(nest.cols) - choice.fold :])
        finishers = power_of_two(ceil_div(partials, 4)) if choice.literal else 32
        choice = replace(choice, finishers=2 if limits.smallest else min(finishers, limits.max_group, 512))
    return choice


def _fold(nest: Nest) -> int:
    """How many innermost cols make a stretch too short to reduce along, with more cols outside the rows."""
    inner = 0
    while inner < len(nest.loops) and nest.loops[-1 - inner] in nest.cols:
        inner += 1
    outer = count(nest.cols[: len(nest.cols) - inner])
    stretch = count(nest.cols[len(nest.cols) - inner :])
    return inner if stretch < FOLD_BELOW and outer > max(1, stretch // 8) else 0


def _on_cpu(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    lanes = 4 if limits.smallest else clip(limits.vector_bytes // nest.problem.acc.itemsize, 4, 16)
    if choice.schedule != "row":
        steps, blocks = (2, 2) if limits.smallest else (16, 8 if choice.schedule == "column" else 16)
    elif choice.literal and not limits.smallest:
        vectors = ceil_div(count(nest.cols), lanes)
        blocks = clip(ceil_div(vectors, 32), 1, 28)
        steps = clip(ceil_div(vectors, blocks), 1, 32)
    else:
        steps, blocks = 2 if limits.smallest else 32, 28
    return replace(choice, lanes=lanes, steps=steps, blocks=blocks)


def _on_gpu(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    loops = walking.roles(nest, choice)
    along = loops["row" if choice.schedule == "column" else "col"]
    whole = [walk for walk in nest.ranked if walk.covers(nest.loops) == nest.lead.covers(nest.loops)]
    lanes = min(16 // min(walk.itemsize for walk in whole or [nest.lead]), 4 if limits.smallest else 8)
    stretches = runs(along, nest.lead.step)
    if not stretches or stretches[0].step != 1:
        lanes = 1
    elif len(stretches) > 1:
        lanes = min(lanes, stretches[0].length & -stretches[0].length)
    peel = choice.schedule != "column" and walking.can_peel(nest, lanes)
    choice = replace(choice, lanes=lanes, peel=peel, hold=True)
    vectors = ceil_div(count(along) + peel * (lanes - 1), lanes)

    if limits.smallest:
        choice = replace(choice, team=2, teams=1 if choice.schedule == "map" else 2, steps=2)
        fits = choice.schedule == "row" and vectors <= 4
        return (
            choice
            if fits
            else replace(choice, blocks=16 if choice.schedule == "row" else 2, hold=choice.schedule != "row")
        )
    group = min(256, power_of_two(limits.max_group + 1) // 2)
    steps = 4 if lanes >= 4 else 8
    if choice.schedule == "map":
        return replace(choice, team=group, steps=steps // 2)
    if choice.schedule == "split":
        team = clip(power_of_two(ceil_div(vectors, steps)), 32, group) if choice.literal else group
        return replace(choice, team=team, teams=group // team, steps=steps, blocks=4)
    if choice.schedule == "column":
        teams = min(power_of_two(vectors), _width(vectors)) if choice.literal else 8
        return replace(choice, team=group // teams, teams=teams, steps=steps, blocks=12)

    held = max(1, len(whole) - sum(value.level == "element" for value in nest.values))
    team = clip(power_of_two(ceil_div(vectors, steps)), min(8, power_of_two(vectors)), 512)
    team = min(team, power_of_two(limits.max_group + 1) // 2)
    needed = ceil_div(vectors, team) if choice.literal else power_of_two(ceil_div(vectors, team))
    most = clip(HELD_FLOATS // (held * lanes), steps, 16)
    return replace(choice, team=team, teams=max(1, min(group, 128) // team), steps=clip(needed, 1, most))


def _width(vectors: int) -> int:
    """The widest strip, up to a warp, that leaves few work-items without a row."""
    return next((width for width in (32, 16) if -vectors % width * 8 <= vectors), 8)
