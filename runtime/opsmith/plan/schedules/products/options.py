"""What the schedules of a contraction share in listing their choices."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from ...grid import Limits, ceil_div
from ...nest import Nest
from ...policy import Choice
from .analysis import Unsuitable
from .operands import Operands, in_place, roles_of


def most_resident(group: int, registers: int, local_bytes: int = 0, limits: Limits | None = None) -> int:
    """How many work-groups fit in a compute unit of a recent GPU, given each work-item's registers."""
    warps = 4 * (512 // (ceil_div(registers, 8) * 8))
    room = (limits.most_local_bytes + (4 << 10)) // (local_bytes + (1 << 10)) if limits else 32
    return max(min(warps // ceil_div(group, 32), room, 32), 1)


def merging(nest: Nest) -> list[bool]:
    """The values of `Choice.merged` that are worth a look."""
    if in_place(nest).product.count("col") <= 32:
        with contextlib.suppress(Unsuitable):
            in_place(nest, merged=True)
            return [False, True]
    return [False]


def weavings(nest: Nest, choice: Choice) -> list[Choice]:
    """The choice with each way to merge phases that is worth a look, also woven."""
    found = [replace(choice, merged=merged) for merged in merging(nest)]
    for woven in [replace(each, woven=True) for each in found]:
        with contextlib.suppress(Unsuitable):
            rows = roles_of(in_place(nest, merged=woven.merging).product, woven=True)["row"]
            if nest.window or nest.target.step(rows[-1]) == 1:
                found.append(woven)
    return found


def features_to_test(operands: Operands) -> tuple[bool, bool, int]:
    """Whether the smallest plans merge phases and copy an operand, and their parts. Tests meet them all."""
    product = operands.product
    merged = product.count("phase") > 1 and product.count("col") % 2 == 1
    return merged, product.count("row") % 3 != 0, 3 if product.terms % 2 else 1
