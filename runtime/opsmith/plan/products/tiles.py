"""The `contraction` schedule: tiles in local memory, and blocks of them in each work-item's registers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

from ..grid import Grid, Limits, is_power_of_two
from ..nest import Nest
from ..policy import Choice
from . import options, results, sums
from .analysis import Unsuitable
from .frame import Frame
from .operands import Operands, in_place, with_right_copy
from .profile import profile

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


def operands_of(nest: Nest, choice: Choice) -> Operands:
    operands = in_place(nest, merged=choice.merged)
    return with_right_copy(nest, operands, nest.problem.acc, choice.lanes) if choice.arrange else operands


def candidates(nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
    """Choices with their estimated times."""
    if limits.target == "cpu":
        return
    lanes = 16 // nest.problem.acc.itemsize
    if limits.smallest or not base.literal:
        operands = in_place(nest)
        banked = operands.product.terms > sums.MAX_DEPTH
        if limits.smallest:
            merged, arrange, parts = options.features_to_test(operands)
            tiny = replace(base, lanes=2, steps=2, height=4, depth=4, team=2, teams=2, banked=banked)
            yield 0, replace(tiny, merged=merged, arrange=arrange, parts=parts, finishers=2)
            yield 1, tiny
        else:
            yield 0, replace(base, lanes=lanes, height=4, depth=8, team=4, teams=16, banked=banked)
        return
    for merged in options.merging(nest):
        for variant in _variants(nest, replace(base, lanes=lanes, merged=merged)):
            found = profile(nest, operands_of(nest, variant), lanes)
            depths = (16, 8) if found.even_run % 16 else (16,)
            for (team, teams, steps, height, registers), depth in itertools.product(_SHAPES, depths):
                choice = replace(variant, team=team, teams=teams, steps=steps, height=height, depth=depth)
                fill = options.most_resident(choice.group, registers, _local_bytes(nest, choice), limits)
                yield from sums.timed_splits(found, replace(choice, fill=fill), limits)


def _variants(nest: Nest, choice: Choice) -> Iterator[Choice]:
    operands = in_place(nest, merged=choice.merged)
    yield choice
    if operands.grain(operands.right, "col", choice.lanes) < choice.lanes:
        yield replace(choice, arrange=True)


def _local_bytes(nest: Nest, choice: Choice) -> int:
    """For two slices, or for the results of one pass in either order."""
    (rows, cols), staged = choice.tile, choice.teams * choice.lanes
    elements = max(2 * choice.depth * (rows + cols + 2 * choice.lanes), (staged + 4) * (cols + 4))
    return elements * nest.problem.acc.itemsize


def grid(nest: Nest, choice: Choice, limits: Limits) -> Grid:
    width = choice.lanes
    shaped = width in (2, 4) and choice.height % width == 0 and is_power_of_two(choice.depth)
    if choice.target == "cpu" or not shaped or not width <= choice.depth <= 64:
        raise Unsuitable
    operands = operands_of(nest, choice)
    product = operands.product
    if not sums.is_shallow(product.terms, choice):
        raise Unsuitable
    layout = Frame(nest, choice, limits, operands)
    rows, cols = choice.tile
    even = layout.is_even(choice.depth)
    for side, places in zip(operands.sides, (rows, cols)):
        grain = operands.widest(side, width) if choice.literal or side.copy else 1
        # Where each term must be located by itself, a work-item takes few of them.
        layout.define_loader(side, places, grain, choice.group if even else 32)

    along_rows = results.lie_along_rows(nest, product)
    pass_rows = choice.teams * width
    results.define(layout, pass_rows, cols, along_rows=along_rows)
    local_bytes = _local_bytes(nest, choice)
    if local_bytes > limits.most_local_bytes:
        raise Unsuitable
    # A warp is 8 work-items by 4 where it can be, so that its reads of both tiles are mostly broadcasts.
    fast, slow = (choice.teams, choice.team) if along_rows else (choice.team, choice.teams)
    abreast = math.gcd(fast, 8) if slow % 4 == 0 and fast % 8 == 0 else fast
    layout.prelude.define(TILE_ROWS=rows, TILE_COLS=cols, TILE_DEPTH=choice.depth, EVEN=even)
    layout.prelude.define(PASS_ROWS=pass_rows, PITCH_PADDING=4, SHARED_BYTES=local_bytes)
    layout.prelude.define(ABREAST=abreast, DEEP=4 if abreast < fast else slow)
    layout.grid.shapes["main"] = (layout.number_units(layout.units()), choice.group)
    layout.grid.headers += ("tiles.h",)
    return layout.grid
