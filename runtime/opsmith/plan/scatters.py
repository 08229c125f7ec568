"""Chooses and lays out the scatter schedule, in which a `team` shares the buckets of a vector of results."""

from __future__ import annotations

from dataclasses import replace

from . import teams, walking
from .gpu_tiles import BUSY
from .grid import Grid, Limits, ceil_div, clip, is_power_of_two, power_of_two
from .nest import Nest, count
from .policy import Choice

# The most tokens in a turn. With this, a run of a sum has fewer than 24 terms.
DEEPEST = 8


def choose(nest: Nest, base: Choice, limits: Limits) -> Choice:
    if limits.smallest:
        size = 2 if limits.target == "gpu" else 1
        return replace(base, lanes=2, team=size, teams=size, blocks=2, depth=2)
    results = count(nest.cols)
    if limits.target == "cpu":
        blocks = clip(power_of_two(results // (64 * limits.compute_units)), 1, 256) if base.literal else 4
        return replace(base, lanes=4, blocks=blocks)

    assert nest.stage.sorting
    sizes, group = nest.problem.sizes, min(256, limits.widest_group)
    mean = sizes.count(*nest.stage.sorting.tokens) // max(sizes.count(*nest.stage.sorting.targets), 1)
    spare = BUSY * limits.compute_units // max(results, 1)
    team = clip(power_of_two(min(mean // 4, spare)), 1, min(512, limits.widest_group))
    lanes = min(16 // nest.lead.itemsize, 4) if results >= BUSY * limits.compute_units else 1
    # Neighbouring work-items take neighbouring results, unless a team is as large as a work-group.
    choice = replace(base, lanes=lanes, team=team, teams=max(1, group // team), interleave=1 < team < group)
    return replace(choice, depth=DEEPEST)


def is_legal(nest: Nest, choice: Choice, limits: Limits) -> bool:
    return (
        walking.fits(nest, choice, limits)
        and walking.has_vectors(nest, choice)
        and is_power_of_two(choice.team)
        and choice.depth <= DEEPEST
        and (choice.fold, choice.stowed, choice.arrange, choice.hold, choice.peel)
        == (1, 0, False, False, False)
        and _shared_bytes(nest, choice) <= limits.local_bytes
    )


def grid(nest: Nest, choice: Choice, limits: Limits) -> Grid:
    result = walking.start(nest, choice, limits)
    walking.lay_out_vectors(result, walking.find_homes(result), full_blocks=False)
    result.headers = (*walking.HEADERS, "runs.h", "scatters.h", *walking.VECTOR_HEADERS, "teams.h")
    teams.define_teams(result.prelude, limits, _shared_bytes(nest, choice), interleaved=choice.interleave)
    result.prelude.define(BLOCKS=choice.blocks, DEPTH=choice.depth)
    each = choice.teams * choice.lanes * choice.steps * choice.blocks
    result.shapes["main"] = (ceil_div(count(nest.cols), each), choice.group)
    return result


def _shared_bytes(nest: Nest, choice: Choice) -> int:
    return choice.group * (choice.team > 1) * teams.state_bytes(nest.values[0], nest.problem.acc)
