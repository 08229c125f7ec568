"""Which lengths share a program, and the plan at the end of such a range, whose tiles they all get."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Callable
from typing import Any

from opsmith.backend.base import Device
from opsmith.core.errors import DeviceError
from opsmith.core.problem import Problem
from opsmith.plan import Plan, Policy
from opsmith.plan.grid import ceil_div, power_of_two
from opsmith.plan.marks import Marks, moved, read
from opsmith.plan.policy import Mark

from .generated import Generated

# This many successive lengths take at most six programs. Those of several stages get one range for them all.
HORIZON = 1000
# The ends of the ranges of one stage. A length that was not declared has spent two programs on being seen.
_ENDS, _DECLARED_ENDS = (16, 128, 512, 1024), (16, 64, 128, 256, 512, 1024)
_NARROWEST = 512


def range_of(length: int, *, declared: bool) -> range:
    """Past the listed ends, each octave has up to eight ranges."""
    if length > _ENDS[-1]:
        width = max(len(octave_of(length)) // 8, _NARROWEST)
        end = ceil_div(length, width) * width
        return range(end - width + 1, end + 1)
    ends = (0, *(_DECLARED_ENDS if declared else _ENDS))
    position = bisect.bisect_left(ends, length)
    return range(ends[position - 1] + 1, ends[position] + 1)


def octave_of(length: int) -> range:
    return range(power_of_two(length) // 2 + 1, power_of_two(length) + 1)


def horizon_of(length: int) -> range:
    return range(length // 2 if length > 2 * HORIZON else 1, power_of_two(length + HORIZON) + 1)


def plan_at_end(
    op: Generated, problem: Problem, device: Device, units: Marks, ranges: dict[Mark, range]
) -> Plan:
    """The plan for the longest lengths in range that fit their buffers, and need no wider offsets."""
    values, policy = problem.sizes.values, Policy(varying=tuple(units.items()))
    own = op.plan(problem, device, policy)
    room = {mark: lengths[-1] - read(values, mark) for mark, lengths in ranges.items()}

    def grown(most: int) -> Problem | None:
        changes = {}
        for mark, spare in room.items():
            # An odd number of units, so that no choice counts on more than the unit.
            length = read(values, mark)
            changes[mark] = ((length + min(spare, most)) // units[mark] - 1 | 1) * units[mark] - length
        # Any other param that varies is taken to follow the length.
        by = max(changes.values(), default=0)
        params = {m: by // unit * unit for m, unit in units.items() if m[0] in op.signature.param_names}
        return moved(problem, params | changes, units)

    def planned(most: int) -> Plan | None:
        with contextlib.suppress(DeviceError):
            if other := grown(most):
                plan = op.plan(other, device, policy)
                return plan if _is_wide(own) or not _is_wide(plan) else None
        return None

    most = _furthest(grown, max(room.values(), default=0))
    return planned(most) or planned(_furthest(planned, most)) or own


def _furthest(works: Callable[[int], Any], most: int) -> int:
    return most if works(most) else bisect.bisect(range(1, most), False, key=lambda n: not works(n))


def _is_wide(plan: Plan) -> bool:
    return any(step.choice.wide for step in plan.steps)
