"""The `direct` schedule: each work-item multiplies a block in its registers, straight from memory.

It is how a CPU runs every contraction, and a GPU those with a side too small to fill a tile.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from opsmith.core import dtypes
from opsmith.core.symbols import applied, is_symbol, larger, smaller, typical

from ...grid import Grid, Limits, ceil_div, clip
from ...nest import Nest
from ...policy import Choice
from . import blocks, estimates, results, sliding, sums
from .analysis import Unsuitable
from .base import ProductSchedule
from .forms import even_run
from .frame import Frame
from .operands import Operands, in_place, nearest
from .profile import Profile, profile

_UNROLLED_TERMS = 32
_AMD_UNROLLED_BYTES = 512  # of a work-item's sums, and of the factors that it loads at once
_CACHE_BYTES = 512 << 10  # of the right operand, that stay near a CPU's core


@dataclass(frozen=True)
class OwnWeights(estimates.Weights):
    right: float  # a load of the right operand
    lane: float  # of a load of the left one
    rolled: float  # a term of a loop that is not unrolled


WEIGHTS = OwnWeights(
    launch=4.06,
    memory=0.378,
    copy=0.932,
    partial=0.0949,
    product=8.06,
    load=9.09,
    check=2.97,
    spread=202.0,
    store=130.0,
    scattered=1740.0,
    waiting=0.0135,
    start=0.447,
    alone=1.62,
    tail=6.45,
    right=19.9,
    lane=19.3,
    rolled=203.0,
)


class Direct(ProductSchedule):
    name = "direct"
    templates = ("products", "direct")
    moves = (("height", ""), ("height", "steps"), ("blocks", ""), ("team", ""), ("parts", ""))

    def tiling(self, choice: Choice) -> estimates.Tiling:
        return estimates.Tiling(*_tile(choice), each=choice.team)

    def time(self, profile: Profile, choice: Choice, limits: Limits) -> float:
        if choice.target == "cpu":
            return estimates.on_cpu(profile, choice, self.tiling(choice), limits)
        turn = _turn(profile, choice, WEIGHTS)
        return estimates.on_gpu(profile, choice, self.tiling(choice), limits, WEIGHTS, *turn)

    def timed_choices(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        operands = in_place(nest)
        on_gpu = limits.target == "gpu"
        base = replace(base, banked=operands.product.terms > sums.MAX_DEPTH)
        if limits.smallest:
            yield from blocks.for_tests(nest, base, limits)
        elif not base.literal:
            if on_gpu:
                yield 1, replace(base, team=64, height=2)
            else:
                yield 0, replace(base, lanes=8, height=4, arrange=True)
                yield 1, replace(base, height=4)
        else:
            if on_gpu and limits.nvidia:  # Other compilers are not known to share the loads.
                for operands, slid in blocks.slid(nest, blocks.to_slide(nest, base, limits), limits):
                    found = profile(nest, operands, slid.lanes)
                    yield sliding.timed_split(operands, found, slid, limits, WEIGHTS)
            for choice in (blocks.on_gpu if on_gpu else blocks.on_cpu)(nest, base, limits):
                try:
                    operands = blocks.operands_of(nest, choice)
                except Unsuitable:
                    continue
                role = "col" if choice.batch_as_cols else "row"
                whole = profile(nest, operands, choice.lanes, across=role)
                interleave = on_gpu and _reads_along_terms(operands)
                split = profile(nest, operands, 1, across="k") if interleave else whole
                splits = self.timed_splits(split, replace(choice, interleave=interleave), limits)
                unsplit = next(self.timed_splits(whole, choice, limits))
                for time, each in (unsplit, *(entry for entry in splits if entry[1].parts > 1)):
                    far = not on_gpu and operands.product.terms > sums.MAX_DEPTH // 2
                    yield time, replace(each, banked=each.banked or far)

    def grid(self, nest: Nest, choice: Choice, limits: Limits) -> Grid:
        width, on_gpu = choice.lanes, choice.target == "gpu"
        if width not in (1, 2, 4, 8, 16) or choice.height * choice.steps * choice.blocks > 512:
            raise Unsuitable
        operands = blocks.operands_of(nest, choice)
        product, (left, right) = operands.product, operands.sides
        if choice.slides and not sliding.is_legal(operands, choice):
            raise Unsuitable
        run = choice.depth if choice.slides else _run_length(operands, choice)
        if not sums.is_shallow(product.terms, replace(choice, depth=run)):
            raise Unsuitable
        vectors = [right, left] if choice.batch_as_cols or choice.along_terms else [right]
        along = "k" if choice.along_terms else "col"
        if any(operands.grain(side, along, width, aligned=on_gpu) < width for side in vectors):
            raise Unsuitable
        if choice.along_terms and (on_gpu or choice.batch_as_cols or choice.interleave):
            raise Unsuitable
        if (choice.batch_as_cols and choice.steps > 1) or (not on_gpu and choice.group > 1):
            raise Unsuitable

        layout = Frame(nest, choice, limits, operands)
        layout.define_side(left, width if len(vectors) > 1 else 1)
        layout.define_side(right, width)
        rows, cols = _tile(choice)
        along_rows = results.lie_along_rows(nest, product) and (choice.teams == 1 or choice.condensed)
        results.define(layout, rows, cols, along_rows=along_rows)
        results.define_pieces(layout, (rows, cols))
        prelude = layout.prelude
        prelude.define(
            TILE_ROWS=rows, TILE_COLS=cols, BLOCKS=choice.blocks, CHECKS_MOVE=_checks_move(operands)
        )
        prelude.define(VECTORS_OF_TERMS=choice.along_terms)
        if not on_gpu and len(vectors) == 1 and dtypes.TOKENS[left.dtype] == "e4m3":
            values = np.arange(256, dtype=np.uint8).view(left.dtype).astype(np.float32).view(np.uint32)
            prelude.define(E4M3_VALUES=", ".join(f"{bits:#x}u" for bits in values))
        layout.grid.headers += ("direct.h",)
        if choice.slides:
            sliding.define(layout)
        else:
            (layout.argument if layout.open_depth and (run != 1 or not on_gpu) else layout.size)("RUN", run)
        known = choice.literal and not layout.open_depth
        most = _most_unrolled(nest, choice, limits)
        # Left to itself, AMD's compiler would unroll more than its registers hold.
        otherwise = "ROLLED" if limits.amd else ""
        is_short = choice.slides or (on_gpu and known and run <= min(most, 8))
        prelude.macro("EACH_TERM", "UNROLL" if is_short else otherwise)
        whole = known and choice.parts == 1 and not product.tabled and product.terms <= most
        prelude.macro("EACH_RUN", "UNROLL" if whole else otherwise)

        units = layout.units(rows, cols, down=choice.teams)
        order = list(units)
        right_bytes = typical(product.terms * product.count("col")) * nest.problem.acc.itemsize
        if choice.interleave:
            order.insert(0, order.pop())
        elif not on_gpu and right_bytes > _CACHE_BYTES:
            order.insert(order.index("strip"), order.pop(0))
        total = layout.number_units({name: units[name] for name in order})
        if total >= 2**31 and not choice.wide:
            raise Unsuitable
        layout.argument("UNITS", total)
        layout.grid.shapes["main"] = (ceil_div(total, choice.group), choice.group)
        if along_rows and not on_gpu and is_symbol(product.count("row")):
            layout.grid.headers += ("by_cols.h",)
        return layout.grid


def _tile(choice: Choice) -> tuple[int, int]:
    """The rows and cols of results in one unit of the grid."""
    cols = choice.steps if choice.along_terms else choice.steps * choice.lanes
    return choice.height * choice.teams * choice.blocks, cols


def _most_unrolled(nest: Nest, choice: Choice, limits: Limits) -> int:
    """The terms of an unrolled loop. AMD's compiler loads all their factors before it multiplies any."""
    if not limits.amd:
        return _UNROLLED_TERMS
    cols = choice.lanes * choice.steps
    factors = cols + choice.height * (choice.lanes if choice.batch_as_cols else 1)
    room = _AMD_UNROLLED_BYTES // nest.problem.acc.itemsize - choice.height * cols
    return clip(room // factors, 1, _UNROLLED_TERMS)


def _turn(profile: Profile, choice: Choice, weights: OwnWeights) -> tuple[float, float]:
    """The work and the latency of one turn of a work-group's loop."""
    left = profile.sides[0]
    work = choice.height * choice.steps * choice.lanes * weights.product
    work += choice.height * (weights.load + weights.check * left.checks + weights.spread * left.spread)
    work += choice.steps * weights.right
    work += weights.rolled * (choice.parts > 1 or len(profile.terms) > 1)
    work += weights.lane * choice.height * left.grain
    return work * choice.group / 1e6, weights.waiting


def _reads_along_terms(operands: Operands) -> bool:
    return nearest(operands.right.offset, operands.product.roles["k"]) == 1


def _checks_move(operands: Operands) -> bool:
    """Whether neighbouring terms can differ in the checks that they pass."""
    innermost = operands.product.roles["k"][-1:]
    return any(
        check.form.step(loop) for side in operands.sides for check in side.checks for loop in innermost
    )


def _run_length(operands: Operands, choice: Choice) -> int:
    """How many terms in a row move both operands by constant steps, and on a GPU share their checks."""
    loops = operands.product.roles["k"]
    if not loops or choice.interleave or (choice.target == "gpu" and _checks_move(operands)):
        return 1
    length = even_run(loops, [form for side in operands.sides for form in side.forms])
    most = smaller(sums.MAX_DEPTH // 4, ceil_div(operands.product.terms, choice.parts**2))
    unit = choice.lanes if choice.along_terms else 1
    return unit * cast(int, applied(_largest_divisor, length // unit, larger(most // unit, 1)))


def _largest_divisor(number: int, most: int) -> int:
    if number <= most:
        return number
    small = [divisor for divisor in range(1, min(math.isqrt(number), most) + 1) if number % divisor == 0]
    return next((number // divisor for divisor in small if number // divisor <= most), small[-1])
