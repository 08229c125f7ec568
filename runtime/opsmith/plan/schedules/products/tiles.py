"""The `contraction` schedule: tiles in local memory, and blocks of them in each work-item's registers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...grid import Grid, Limits, is_power_of_two
from ...nest import Nest
from ...policy import Choice
from ..base import TEAM_MOVES
from . import estimates, options, results, sums
from .analysis import Unsuitable
from .base import ProductSchedule
from .frame import Frame
from .operands import Operands, in_place, with_right_copy
from .profile import Profile, profile

# Work-items across and down a tile, and for each its vectors across, its rows down and its registers.
_SHAPES = (
    (16, 8, 2, 8, 168),
    (8, 16, 2, 8, 168),
    (8, 8, 2, 8, 168),
    (8, 16, 2, 4, 96),
    (8, 16, 1, 8, 128),
    (4, 32, 1, 8, 168),
    (1, 64, 3, 4, 255),
    (2, 64, 1, 4, 128),
    (8, 8, 1, 4, 128),
    (16, 4, 1, 4, 128),
)
# On AMD's GPUs, only groups of 256 have enough local memory for large tiles.
_AMD_SHAPES = (
    (32, 8, 1, 16, 168),
    (16, 16, 1, 8, 128),
    (32, 8, 1, 8, 128),
    (8, 32, 1, 8, 128),
    (16, 16, 1, 4, 96),
    (4, 64, 1, 4, 96),
    (8, 16, 1, 4, 96),
    (16, 8, 1, 4, 96),
    (8, 8, 1, 4, 96),
)


@dataclass(frozen=True)
class OwnWeights(estimates.Weights):
    fragment: float  # a read of local memory
    turned: float  # an element that is transposed on its way there
    uneven: float  # a term that is located by itself
    turn: float
    crowded: float  # where registers run short


WEIGHTS = OwnWeights(
    launch=8.15,
    memory=0.293,
    copy=0.907,
    partial=0.0541,
    product=3.68,
    load=39.4,
    check=4.69,
    spread=92.7,
    store=259.0,
    scattered=829.0,
    waiting=0.0329,
    start=0.0187,
    alone=1.36,
    tail=0.606,
    fragment=4.88,
    turned=45.4,
    uneven=31.4,
    turn=0.0208,
    crowded=0.193,
)


class Tiles(ProductSchedule):
    name = "contraction"
    templates = ("products", "contraction")
    moves = (*TEAM_MOVES[:4], ("height", "teams"), ("height", ""), ("team", ""), ("depth", ""), ("parts", ""))
    targets = ("gpu",)

    def tiling(self, choice: Choice) -> estimates.Tiling:
        return estimates.Tiling(*_tile(choice))

    def time(self, profile: Profile, choice: Choice, limits: Limits) -> float:
        turn = _turn(profile, choice, WEIGHTS)
        return estimates.on_gpu(profile, choice, self.tiling(choice), limits, WEIGHTS, *turn)

    def timed_choices(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        if limits.target == "cpu":
            return
        lanes = 16 // nest.problem.acc.itemsize
        if limits.smallest or not base.literal:
            operands = in_place(nest)
            banked = operands.product.terms > sums.MAX_DEPTH
            if limits.smallest:
                merged, arrange, parts = options.features_to_test(operands)
                tiny = replace(base, lanes=2, steps=2, height=4, depth=4, team=4, teams=2, banked=banked)
                tested = replace(tiny, parts=parts, finishers=2, banked=banked or parts > 1)
                yield 0, replace(tested, merged=merged, arrange=arrange)
                yield 1, tiny
            else:
                depth = 4 if limits.amd and lanes == 2 else 8  # Doubles take twice the local memory.
                yield 0, replace(base, lanes=lanes, height=4, depth=depth, team=4, teams=16, banked=banked)
            return
        shapes = _AMD_SHAPES if limits.amd else _SHAPES
        for merged in options.merging(nest):
            for variant in _variants(nest, replace(base, lanes=lanes, merged=merged)):
                found = profile(nest, operands_of(nest, variant), lanes)
                depths = (16, 8) if found.even_run % 16 or limits.amd else (16,)
                for (team, teams, steps, height, registers), depth in itertools.product(shapes, depths):
                    choice = replace(variant, team=team, teams=teams, steps=steps, height=height, depth=depth)
                    local_bytes = _local_bytes(nest, choice)
                    if limits.amd and local_bytes > limits.local_share(choice.group):
                        continue
                    fill = options.most_resident(choice.group, registers, local_bytes, limits)
                    yield from self.timed_splits(found, replace(choice, fill=fill), limits)

    def grid(self, nest: Nest, choice: Choice, limits: Limits) -> Grid:
        width = choice.lanes
        shaped = width in (2, 4) and choice.height % width == 0 and is_power_of_two(choice.depth)
        if not shaped or not width <= choice.depth <= 64:
            raise Unsuitable
        operands = operands_of(nest, choice)
        product = operands.product
        if not sums.is_shallow(product.terms, choice):
            raise Unsuitable
        layout = Frame(nest, choice, limits, operands)
        rows, cols = _tile(choice)
        even = layout.is_even(choice.depth)
        for side, places in zip(operands.sides, (rows, cols)):
            grain = operands.widest(side, width) if choice.literal or side.copy else 1
            # Where each term must be located by itself, a work-item takes few of them.
            layout.define_loader(side, places, grain, choice.group if even else 32)

        along_rows = results.lie_along_rows(nest, product)
        pass_rows = choice.teams * width
        results.define(layout, pass_rows, cols, along_rows=along_rows)
        results.define_pieces(layout, (rows, cols), pass_rows)
        local_bytes = _local_bytes(nest, choice)
        if local_bytes > limits.most_local_bytes:
            raise Unsuitable
        # A warp is 8 work-items by 4 where it can be, so that its reads of both tiles are mostly broadcasts.
        fast, slow = (choice.teams, choice.team) if along_rows else (choice.team, choice.teams)
        abreast = math.gcd(fast, 8) if slow % 4 == 0 and fast % 8 == 0 else fast
        layout.prelude.define(TILE_ROWS=rows, TILE_COLS=cols, TILE_DEPTH=choice.depth, EVEN=even)
        layout.prelude.define(PASS_ROWS=pass_rows, PITCH_PADDING=4, SHARED_BYTES=local_bytes)
        layout.prelude.define(ABREAST=abreast, DEEP=4 if abreast < fast else slow)
        layout.grid.shapes["main"] = (layout.number_units(layout.units(rows, cols)), choice.group)
        layout.grid.headers += ("tiles.h",)
        return layout.grid


def _tile(choice: Choice) -> tuple[int, int]:
    """The rows and cols of results in one unit of the grid."""
    return choice.height * choice.teams, choice.lanes * choice.steps * choice.team


def _turn(profile: Profile, choice: Choice, weights: OwnWeights) -> tuple[float, float]:
    """The work and the latency of one turn of a work-group's loop."""
    rows, cols = _tile(choice)
    fragments = 1 / choice.height + 1 / (choice.steps * choice.lanes)
    work = rows * cols * choice.depth * (weights.product + weights.fragment * fragments)
    held = 0
    for side, places in zip(profile.sides, (rows, cols)):
        elements = places * choice.depth
        work += estimates.loads(side, elements, weights) + weights.turned * elements * side.along_terms
        if profile.even_run % choice.depth:
            work += (
                weights.uneven * choice.group * (1 if side.along_terms else 32 * choice.depth / choice.group)
            )
        held += elements * (2 if side.grain == 1 else 1)
    needed = (rows * cols + held) / choice.group + 2 * (choice.height + choice.steps * choice.lanes) + 32
    crowding = max(needed / min(65536 / choice.group / choice.fill, 255) - 0.8, 0)
    work = work / 1e6 * (1 + weights.crowded * crowding) + weights.turn
    return work, weights.waiting + work * max(128 / choice.group - 1, 0)


def operands_of(nest: Nest, choice: Choice) -> Operands:
    operands = in_place(nest, merged=choice.merging)
    return with_right_copy(nest, operands, nest.problem.acc, choice.lanes) if choice.arrange else operands


def _variants(nest: Nest, choice: Choice) -> Iterator[Choice]:
    operands = in_place(nest, merged=choice.merged)
    yield choice
    if operands.grain(operands.right, "col", choice.lanes) < choice.lanes:
        yield replace(choice, arrange=True)


def _local_bytes(nest: Nest, choice: Choice) -> int:
    """For two slices, or for the results of one pass in either order."""
    (rows, cols), staged = _tile(choice), choice.teams * choice.lanes
    elements = max(2 * choice.depth * (rows + cols + 2 * choice.lanes), (staged + 4) * (cols + 4))
    return elements * nest.problem.acc.itemsize
