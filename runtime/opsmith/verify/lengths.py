"""The further lengths at which a program is probed, if some of its sizes are arguments."""

from __future__ import annotations

from collections.abc import Hashable

from opsmith.execute.generated import Generated
from opsmith.plan import Plan
from opsmith.plan.marks import Marks, is_length, read

from . import knobs
from .resize import Resizer, cost, sources

# The cost up to which a probe keeps the length that a program's tiles were chosen for.
_LONGEST_COST = 1 << 17


def other_lengths(op: Generated, resizer: Resizer, small: Plan, limit: int) -> list[Plan]:
    """Plans like the resizer's: one of a long length, and two with other lengths than `small` has.

    `limit` is the cost that the sizes which do not vary are reduced to, where they can be.
    """
    plan = resizer.original
    units = {mark: unit for mark, unit in plan.policy.varying if is_length(op.signature, mark)}
    if not (plan.recipe and units):
        return []

    def lengths(other: Plan) -> Marks:
        return {mark: read(other.problem.sizes.values, mark) for mark in units}

    def same_lengths(other: Plan) -> Hashable:
        return sources(other), *lengths(other).values()

    traced, most = plan.recipe.plan, max(_LONGEST_COST, 4 * cost(small))
    values = knobs.knobs_of(op.signature, small.problem.sizes)
    if cost(small) > _LONGEST_COST:  # Its other sizes are as small as they get.
        long = resizer.at(knobs.turned(values, lengths(traced)))
    elif long := resizer.at(knobs.knobs_of(op.signature, traced.problem.sizes)):
        long = Resizer(op, traced, same_lengths).shrink(long, limit)
    long = long and resizer.shrink(long, most, [name for name, _ in units])

    next_up = {mark: length + units[mark] for mark, length in lengths(small).items()}
    others = [long, *(resizer.at(knobs.turned(values, each)) for each in (next_up, units))]
    return [other for other in others if other and cost(other) <= most and lengths(other) != lengths(small)]
