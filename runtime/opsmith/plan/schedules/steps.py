"""The `steps` schedule, which runs all the steps of a recurrence in one launch. `steps.h` explains it.

Where steps mix no elements, each member of a `team` loads `steps` at once. With `interleave` the members run
a relay, and else they help one that runs all the steps.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.dtypes import DType
from opsmith.core.expressions import evaluate
from opsmith.core.model import Buffer, Recurrence, Stage

from ..grid import Grid, Limits, ceil_div, clip, define_accesses, power_of_two
from ..nest import Nest, count
from ..policy import Choice
from ..portable import GROUP, ROWS, PortableGrid, ceiling
from .base import Schedule
from .common import HEADERS, fits, start

# With this many rows for each compute unit, their own loads keep the memory busy.
ENOUGH_ROWS = 256
LEAST_HELPED_STEPS = 32
MOST_STEPS = 32
MOST_LEGS = 16
# What default plans spend on queues: in the registers of a work-item, and in the local memory of a group.
PRIVATE_BYTES, LEG_BYTES, LOCAL_BYTES = 128, 512, 32 << 10
WARP = 32


class Steps(Schedule):
    name = "steps"
    patterns = ("recurrence",)
    templates = ("steps",)
    moves = (("team", "teams"), ("team", ""), ("teams", ""), ("steps", ""))

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        on_gpu, group = limits.target == "gpu", min(4 if limits.smallest else 64, limits.widest_group)
        widths = loop_of(nest.stage).widths
        if not widths:
            if on_gpu and (helped := _with_helpers(nest, base, limits)):
                yield 0, helped
            yield 1, _alone(nest, replace(base, teams=group), limits)
        elif not (on_gpu or limits.most_turns):
            yield 0, base
        elif limits.smallest:
            yield 0, replace(base, team=min(2, group), teams=max(group // 2, 1))
        else:
            widest = max(evaluate(text, nest.problem.sizes.values) for text in widths)
            team = clip(power_of_two(widest), 1, min(512, limits.widest_group)) if base.literal else group
            yield 0, replace(base, team=team, teams=max(group // team, 1))

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        mixes = bool(loop_of(nest.stage).widths)
        if not fits(nest, choice, limits) or choice.fold != 1 or choice.steps > (1 if mixes else MOST_STEPS):
            return None
        if (
            not (mixes or choice.interleave)
            and choice.team > 1
            and _local_bytes(nest, choice) > limits.local_bytes
        ):
            return None
        result = start_loop(nest, choice, limits)
        result.prelude.define(TEAM=choice.team, TEAMS=choice.teams, MIXES=mixes)
        if not mixes:
            result.prelude.define(HELPERS=_helpers(choice), STEPS=choice.steps, INTERLEAVED=choice.interleave)
        result.headers = (*HEADERS, "steps.h")
        result.shapes["main"] = (ceil_div(count(nest.cols), choice.teams), choice.group)
        return result

    def edges(self, choice: Choice) -> set[int]:
        return {choice.team, choice.teams, choice.steps, _helpers(choice) * choice.steps}

    def portable(self, stage: Stage, acc: DType) -> PortableGrid:
        team = GROUP if loop_of(stage).widths else 1
        constants = {"GROUP": GROUP, "TEAM": team, "TEAMS": GROUP // team, "MIXES": int(team > 1)}
        shapes = {"main": (ceiling(ROWS, GROUP // team), GROUP)}
        return PortableGrid(
            (*HEADERS, "steps.h"),
            constants | {"HELPERS": 1, "STEPS": 4, "INTERLEAVED": 0},
            shapes,
            cols_as_rows=True,
        )


def loop_of(stage: Stage) -> Recurrence:
    assert stage.recurrence
    return stage.recurrence


def start_loop(nest: Nest, choice: Choice, limits: Limits) -> Grid:
    """A grid whose rows are the indices that the steps keep apart, with memory for the loop's values."""
    roles = {"row": nest.cols, "col": []}
    result = start(nest, choice, limits, roles)
    define_accesses(result.prelude, roles)
    for buffer in (Buffer("scratch", value.name) for value in nest.values):
        if buffer in nest.layouts:
            result.workspace[buffer] = nest.layouts[buffer].nbytes
    return result


def _alone(nest: Nest, base: Choice, limits: Limits) -> Choice:
    """A CPU streams memory better in wide groups, if each core still gets one."""
    if limits.smallest:
        return replace(base, steps=2)
    if limits.target == "cpu" and base.literal and count(nest.cols) >= ENOUGH_ROWS * limits.compute_units:
        base = replace(base, teams=min(ENOUGH_ROWS, limits.widest_group))
    return replace(base, steps=clip(PRIVATE_BYTES // _step_bytes(nest), 1, 8))


def _with_helpers(nest: Nest, base: Choice, limits: Limits) -> Choice | None:
    """For long loops with too few rows to keep the memory busy by themselves."""
    rows, base = count(nest.cols), replace(base, interleave=not _steps_are_neighbours(nest))
    if limits.smallest:
        return replace(base, team=3, teams=2, steps=2)
    is_short = nest.problem.sizes.count(loop_of(nest.stage).clock) < LEAST_HELPED_STEPS
    if is_short or rows >= ENOUGH_ROWS * limits.compute_units * (2 if base.interleave else 1):
        return None
    if base.interleave:
        wanted = power_of_two(2 * ENOUGH_ROWS * limits.compute_units // max(rows, 1))
        legs = clip(wanted, 2, MOST_LEGS) if base.literal else 4
        teams = min(WARP, limits.widest_group)
        steps = clip(power_of_two(LEG_BYTES // _step_bytes(nest) + 1) // 2, 1, MOST_STEPS)
        steps = steps if limits.nvidia and base.literal else min(steps, 8)
        return replace(base, team=min(legs, limits.widest_group // teams), teams=teams, steps=steps)
    teams = 8
    if base.literal:
        teams = clip(power_of_two(rows // (2 * limits.compute_units)), min(teams, power_of_two(rows)), WARP)
    helpers = min(256, limits.widest_group // 2)
    choice = replace(base, team=max((WARP + helpers) // teams, 2), teams=teams)
    budget = min(LOCAL_BYTES, limits.local_bytes, limits.local_share(helpers))
    return replace(choice, steps=clip(budget // _local_bytes(nest, choice), 1, 8))


def _steps_are_neighbours(nest: Nest) -> bool:
    """Whether they are so in the memory of the loop's largest tensor."""
    buffer, layout = max(nest.layouts.items(), key=lambda entry: entry[1].end)
    owner = nest.problem.signature.tensors.get(buffer.tensor) or nest.definition.values[buffer.tensor]
    clock = loop_of(nest.stage).clock
    return any(dim == clock and steps in ((1,), (-1,)) for dim, steps in zip(owner.dims, layout.steps))


def _helpers(choice: Choice) -> int:
    """The members that load. If there is room, helpers leave a whole warp to those that run the steps."""
    if choice.interleave:
        return choice.team
    spared = ceil_div(WARP, choice.teams)
    return max(choice.team - (spared if choice.team > spared else 1), 1)


def _step_bytes(nest: Nest) -> int:
    sizes = {"float": nest.problem.acc.itemsize, "int": 8, "bool": 4}
    return max(sum(sizes[kind] for kind in loop_of(nest.stage).queues), 1)


def _local_bytes(nest: Nest, choice: Choice) -> int:
    return 2 * _helpers(choice) * choice.steps * (choice.teams + 1) * _step_bytes(nest)
