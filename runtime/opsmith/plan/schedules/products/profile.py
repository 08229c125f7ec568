"""What the speed of a contraction depends on, whatever its tiles."""

from __future__ import annotations

import math
from dataclasses import dataclass

from opsmith.core.symbols import larger

from ...nest import Nest, count, runs
from .forms import even_run
from .operands import Operands, Side, nearest, roles_of

# Copies and partial sums may take as many bytes as the call's tensors, or this many.
SMALL_SCRATCH = 1 << 20


@dataclass(frozen=True)
class Reading:
    grain: int
    along_terms: bool
    checks: int
    spread: float  # how far apart neighbouring work-items read: 0 for side by side, 1 for a sector each


@dataclass(frozen=True)
class Profile:
    batches: int
    rows: int
    cols: int
    terms: tuple[int, ...]  # of each phase
    even_run: int
    sides: tuple[Reading, Reading]
    result_lanes: int
    result_spread: float
    result_bytes: int  # in the accumulation type
    moved_bytes: int
    copied_bytes: int
    budget: int


def tensor_bytes(nest: Nest) -> int:
    return sum(math.prod(view.shape) * view.dtype.itemsize for view in nest.problem.views.values())


def scratch_budget(nest: Nest) -> int:
    return larger(tensor_bytes(nest), SMALL_SCRATCH)


def profile(
    nest: Nest, operands: Operands, most_grain: int, *, across: str | None = None, woven: bool = False
) -> Profile:
    """`across` is the role that neighbouring work-items differ in, if they cannot follow the operands."""
    product, target = operands.product, nest.target
    roles = product.roles

    def reading(side: Side) -> Reading:
        along_terms = operands.lies_along_terms(side)
        role = across or ("k" if along_terms else side.role)
        grain = operands.grain(side, role, most_grain)
        step = 1 if side.copy and side.role == "col" else nearest(side.offset, roles[role])
        return Reading(grain, along_terms, len(side.checks), _spread(step, side.dtype.itemsize))

    leaving = roles_of(product, woven=woven)
    along = min(
        (leaving["row"], leaving["col"]), key=lambda loops: abs(target.step(loops[-1])) if loops else math.inf
    )
    run = runs(along, target.step)[0] if along else None
    return Profile(
        product.count("batch"),
        product.count("row"),
        product.count("col"),
        tuple(int(taps) * product.count("k") for taps in product.valid.sum(axis=1)),
        even_run(roles["k"], [form for side in operands.sides for form in side.forms]),
        (reading(operands.left), reading(operands.right)),
        math.gcd(run.length, 16 // target.itemsize) if run and run.step == 1 else count(nest.window),
        _spread(abs(run.step) or 1, target.itemsize) if run else 0,
        product.results * nest.problem.acc.itemsize,
        tensor_bytes(nest),
        operands.copied_bytes,
        scratch_budget(nest),
    )


def _spread(step: float, itemsize: int) -> float:
    return 0 if step == math.inf else min((step - 1) * itemsize / 32, 1)
