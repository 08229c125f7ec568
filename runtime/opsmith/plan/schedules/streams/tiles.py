"""The `stream` schedule, which needs no tensor cores. `stream_tiles.h` explains it.

A work-item multiplies blocks of `steps` vectors of `lanes` rows by `blocks` single elements.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.symbols import typical

from ...grid import Limits, ceil_div, clip
from ...nest import Nest
from ...policy import Choice
from .base import StreamSchedule, Tiles
from .shape import Shape

_MOST_HELD = 64  # sums in the registers of a GPU's work-item
_MOST_STACK_BYTES = 1 << 20
# The work-items of a team, and the teams.
_GROUPS = ((16, 16), (16, 8), (32, 8), (16, 4), (8, 8), (8, 4))
_GROUPS_FOR_LONG_LINES = ((16, 16), (16, 8), (8, 8), (8, 4), (4, 4), (4, 2), (4, 1))


class StreamTiles(StreamSchedule):
    name = "stream"

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        return 2

    def shapes(self, shape: Shape, base: Choice, limits: Limits) -> Iterator[Choice]:
        itemsize = shape.nest.problem.acc.itemsize
        if limits.smallest:
            team, panels = (1 if base.target == "cpu" else 2), 1 + (shape.rows % 3 == 0)
            tile = replace(base, lanes=2, height=4, blocks=2, team=team, teams=team, depth=8, panels=panels)
            yield replace(tile, chunked=base.target == "gpu" and shape.cols % 3 == 1)
        elif base.target == "cpu":
            yield _on_cpu(shape, replace(base, lanes=clip(limits.vector_bytes // itemsize, 2, 16)), limits)
        else:
            for height, (team, teams), depth, chunked in (
                *itertools.product([16 // itemsize], _GROUPS, (64, 32, 16), [False]),
                *itertools.product([2], _GROUPS_FOR_LONG_LINES, (32, 16, 8), [False]),
                *itertools.product([16 // itemsize, 2], _GROUPS[:1], [32], [True]),
            ):
                panels = ceil_div(shape.held(1, 2 * team) // team * height * itemsize // 4, _MOST_HELD)
                wide = depth // team % 4 == 0 and shape.held(1, 4 * team) == shape.held(1, 2 * team)
                tile = replace(base, lanes=height, height=height, team=team, teams=teams, depth=depth)
                yield replace(tile, panels=max(panels, 1), blocks=2 + 2 * wide, chunked=chunked)

    def tiles(self, shape: Shape, choice: Choice, limits: Limits) -> Tiles | None:
        unit, itemsize = max(choice.team * choice.blocks, 16), shape.nest.problem.acc.itemsize
        shaped = choice.lanes in (2, 4, 8, 16) and choice.height % (choice.steps * choice.lanes) == 0
        shaped &= choice.blocks in (2, 4, 8) and choice.depth % (choice.team * choice.blocks) == 0
        shaped &= choice.target == "gpu" or (choice.group == 1 and not choice.chunked)
        if not shaped or unit % choice.team:
            return None
        rows = choice.teams * choice.height
        macros = {"WIDTH": choice.lanes, "ACROSS": choice.blocks, "TILE_COLS": choice.depth, "WARPGROUPS": 0}
        tiles = Tiles(unit, ("stream_tiles.h", *["stream_chunks.h"] * choice.chunked), dict(macros))
        tiles.spare_bytes = choice.group * choice.height * itemsize * bool(shape.stream.states)
        starts: dict[str, int] = {}

        def start(name: str, kind: str, elements: int) -> int:
            """In chunks, all of one kind share a place."""
            place = kind if choice.chunked else name
            if place not in starts:
                starts[place] = tiles.reserve(elements * itemsize)
            return starts[place]

        for name, operand in sorted(shape.operands.items(), key=lambda item: item[1].lines.of_cols):
            padded = unit if choice.chunked else shape.padded(operand, choice.panels, unit)
            if operand.lines.of_cols:
                lines, pitch = choice.depth, padded + 2 * (choice.target == "gpu")
                at = start(name, "cols", lines * pitch)
            else:
                lines, pitch = rows, rows + choice.lanes * choice.chunked
                at = start(name, "rows", padded * pitch)
            tiles.own[name] = {"START": at, "LINES": lines, "PADDED": padded, "PITCH": pitch}
        for each in shape.products if choice.target == "gpu" else ():
            tiles.own[each.symbol] = {"WEIGHTS": start(each.symbol, "weights", rows * choice.depth)}
        pairs = (len(shape.dots) + len(shape.nest.values)) * choice.depth + shape.held(choice.panels, unit)
        return tiles if tiles.nbytes + pairs * choice.height * itemsize <= _MOST_STACK_BYTES else None


def _on_cpu(shape: Shape, base: Choice, limits: Limits) -> Choice:
    """Each tile of the cols is converted once for all of a work-item's rows, so it takes many."""
    rows = typical(shape.rows)
    steps = min(ceil_div(rows, base.lanes), 4 if limits.vector_bytes >= 64 else 3)
    block = steps * base.lanes
    if not base.literal:
        return replace(base, steps=2, blocks=4, height=2 * base.lanes, depth=32)
    heights = range(block, 129, block)
    height = min(heights, key=lambda height: ceil_div(rows, height) * (height + 8))
    return replace(base, steps=steps, blocks=4 if steps > 1 else 8, height=height, depth=64)
