"""The `lockstep` schedule, for recurrences whose steps have matrix products. `lockstep.h` explains it.

A tile has `height` rows and a span of `lanes`. Local memory holds `stages` chunks of `depth` terms.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

from opsmith.core.expressions import evaluate
from opsmith.core.model import Buffer, Stage
from opsmith.core.symbols import larger, smaller

from ..grid import Grid, Limits, ceil_div, is_power_of_two, power_of_two
from ..nest import Nest, count
from ..policy import Choice
from .base import Schedule
from .common import HEADERS, fits
from .products.sums import MAX_DEPTH
from .steps import loop_of, start_loop

_SIDES = (1, 2, 4, 8, 16, 32, 64, 128)
_MOST_SPLITS = 32
# A shorter sum costs one work-item less than a wait costs the work-groups.
_LEAST_TERMS = 16


@dataclass(frozen=True)
class _Sizes:
    rows: int
    width: int  # of the longest last index
    terms: int  # of the longest product
    others: int
    products: int

    @classmethod
    def of(cls, nest: Nest) -> _Sizes:
        loop, values = loop_of(nest.stage), nest.problem.sizes.values
        width, terms, others = (
            reduce(larger, (evaluate(text, values) for text in texts))
            for texts in (loop.lasts, *zip(*loop.products))
        )
        return cls(count(nest.cols), width, terms, int(others), len(loop.products))

    def cols(self, choice: Choice) -> int:
        return 4 * ceil_div(self.others * choice.lanes, 4)

    def splits(self, choice: Choice) -> int:
        """How many work-items share each sum. Zero if there are too few for a tile."""
        summers = self.cols(choice) // 4 * ceil_div(choice.height, 4)
        return min(choice.group // summers, choice.depth // 4, _MOST_SPLITS)

    def tiles(self, choice: Choice) -> int:
        return ceil_div(self.rows, choice.height) * ceil_div(self.width, choice.lanes)

    def local_elements(self, choice: Choice) -> int:
        cols, rows = self.cols(choice), choice.height
        chunks = rows * (choice.depth + 4) + self.products * cols * (choice.stages * choice.depth + 4)
        return chunks + (self.splits(choice) + self.products) * rows * cols + 4

    def cycles(self, choice: Choice, limits: Limits) -> float:
        """An estimate for one step: each chunk's wait for memory, its loads and its products."""
        rounds, chunks = (
            ceil_div(self.tiles(choice), limits.compute_units),
            ceil_div(self.terms, choice.depth),
        )
        cols, rows = self.cols(choice), choice.height
        loaded = rows + (cols if rounds > 1 or chunks > choice.stages else 0)
        each = 1200 + choice.depth * (loaded / 5 + max(rows, 4) * cols / 70)
        return rounds * (chunks * each + 2000) + 3 * self.tiles(choice) / rounds


class Lockstep(Schedule):
    name = "lockstep"
    patterns = ("recurrence",)
    templates = ("lockstep",)
    moves = (("height", "lanes"), ("height", ""), ("lanes", ""), ("depth", "stages"), ("team", ""))
    targets = ("gpu",)

    def serves(self, stage: Stage) -> bool:
        return bool(stage.recurrence and stage.recurrence.products)

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        pays = limits.target == "gpu" and limits.nvidia >= 7 and _Sizes.of(nest).terms >= _LEAST_TERMS
        return -1 if pays else None

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        sizes, group = _Sizes.of(nest), min(512, limits.widest_group)
        if limits.smallest:
            yield 0, replace(base, team=min(8, group), height=2, lanes=2, depth=8, stages=2)
        elif not (base.literal and limits.on_gpu):
            yield 0, replace(base, team=min(128, group), height=8, lanes=4, depth=64, stages=2)
        elif sizes.others and sizes.terms and sizes.rows and sizes.width:
            room = limits.local_share(group) // nest.problem.acc.itemsize
            depths = {32 * ceil_div(sizes.terms, 32 * chunks) for chunks in range(1, 33)} | {32}
            choices = (
                replace(base, team=group, height=height, lanes=span, depth=depth, stages=stages)
                for height, span, depth in itertools.product(_SIDES, _SIDES, sorted(depths))
                if height <= power_of_two(sizes.rows) and span <= power_of_two(sizes.width)
                for stages in {1, ceil_div(sizes.terms, depth)}
            )
            legal = [each for each in choices if sizes.splits(each) and sizes.local_elements(each) <= room]
            if legal:
                yield 0, min(legal, key=lambda choice: sizes.cycles(choice, limits))

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        sizes, loop, values = _Sizes.of(nest), loop_of(nest.stage), nest.problem.sizes.values
        lengths = (evaluate(text, values) for text in (*loop.widths, *(terms for terms, _ in loop.products)))
        if not (
            fits(nest, choice, limits)
            and not limits.most_turns
            and all(length > 0 for length in (sizes.rows, *lengths))
            and is_power_of_two(choice.height)
            and (choice.depth == 4 or choice.depth % 8 == 0)
            and (splits := sizes.splits(choice))
            and ceil_div(sizes.terms, splits) + choice.depth + splits <= MAX_DEPTH
            and sizes.local_elements(choice) * nest.problem.acc.itemsize <= limits.most_local_bytes
        ):
            return None
        grid, tiles = start_loop(nest, choice, limits), sizes.tiles(choice)
        prelude, cols = grid.prelude, sizes.cols(choice)
        prelude.define(TILE_ROWS=choice.height, SPAN=choice.lanes, TILE_COLS=cols, PRODUCTS=sizes.products)
        prelude.define(HEIGHT=min(choice.height, 4), SPLITS=splits, DEPTH=choice.depth, CHUNKS=choice.stages)
        prelude.define(BATCH=min(ceil_div(choice.height * choice.depth, choice.group), 8))
        prelude.define(STRIPS=prelude.size("strips", ceil_div(sizes.width, choice.lanes)))
        prelude.define(TILES=prelude.argument("tiles", tiles), PATIENCE=64 if limits.on_gpu else 4096)
        grid.headers = (*HEADERS, "lockstep.h")
        grid.workspace[Buffer("counters")] = 12
        # On another GPU, one work-group is not known to see what another wrote.
        coherent = limits.nvidia >= 7 or not limits.on_gpu
        groups = smaller(tiles, limits.compute_units) if coherent else 1
        grid.shapes |= {"clear": (1, 1), "main": (groups, choice.group)}
        return grid

    def edges(self, choice: Choice) -> set[int]:
        return {choice.height, choice.lanes, choice.depth, choice.depth * choice.stages}
