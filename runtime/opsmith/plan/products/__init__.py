"""Plans a contraction: a sum of products that is a matrix product, perhaps an implicit one."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.model import Schedule

from ..grid import Grid, Limits
from ..nest import Nest
from ..policy import Choice
from . import direct, tensor, tiles
from .analysis import Unsuitable

_SCHEDULES = {"contraction": tiles, "tensor": tensor, "direct": direct}
SCHEDULES = frozenset(_SCHEDULES)
GPU_ONLY = frozenset({"contraction", "tensor"})


def multiplications(nest: Nest) -> int:
    """Those of the stage's contraction, if it has one, were no equation to exclude any."""
    contraction, sizes = nest.stage.contraction, nest.problem.sizes
    if not contraction:
        return 0
    looped = (dim for index, dim in contraction.summed.items() if index not in contraction.equations)
    return math.prod(map(sizes.count, (*nest.stage.indices.values(), *looped)))


def choices(nest: Nest, base: Choice, limits: Limits, forced: Schedule | None) -> Iterator[Choice]:
    """Those of a forced schedule, and then the others, the most promising first. Not all are legal."""
    own = [schedule for schedule in nest.stage.schedules if schedule in SCHEDULES]
    if forced in own:
        yield from _ranked(nest, base, limits, [forced])
    # A small call gains nothing from tensor cores, and shares its program better without.
    if not (limits.tensor_cores and base.literal):
        own = [schedule for schedule in own if schedule != "tensor"]
    yield from _ranked(nest, base, limits, own)


def grid(nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
    """None if the choice is not legal."""
    try:
        result: Grid = _SCHEDULES[choice.schedule].grid(nest, choice, limits)
    except Unsuitable:
        return None
    return result


def _ranked(nest: Nest, base: Choice, limits: Limits, schedules: list[Schedule]) -> list[Choice]:
    found: list[tuple[float, Choice]] = []
    for schedule in schedules:
        with contextlib.suppress(Unsuitable):
            found += _SCHEDULES[schedule].candidates(nest, replace(base, schedule=schedule), limits)
    return list(dict.fromkeys(choice for _, choice in sorted(found, key=lambda entry: entry[0])))
