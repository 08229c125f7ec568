"""The `sort` schedule, for the places of a scatter. `sorts.h` explains its tiles and merges.

A tile has `team * steps` pieces of `lanes` entries.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.dtypes import DType
from opsmith.core.errors import DeviceError
from opsmith.core.model import MERGES, Buffer, Requirement, Stage

from ..grid import Grid, Limits, ceil_div, clip, define_accesses, is_power_of_two, power_of_two
from ..nest import Nest, count
from ..policy import Choice
from ..portable import COLS, GROUP, ROWS, PortableGrid, ceiling, elements
from ..prelude import Prelude
from .base import Schedule
from .common import HEADERS, fits

# Odd, so that neighbouring work-items use different banks of local memory.
PIECE = 7
# The runs that a merge takes at once, as long as there are merges to spare.
WAYS = 8


class Sort(Schedule):
    name = "sort"
    patterns = ("sort",)
    templates = ("sort",)
    moves = (("team", "steps"), ("team", ""), ("steps", ""))

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        """No other schedule takes its stages, so the smallest tiles follow, which are always legal."""
        yield 0, self._choose(nest, base, limits)
        yield 1, self._choose(nest, base, replace(limits, smallest=True))

    def is_legal(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        return (
            fits(nest, choice, limits)
            and (choice.wide or _reach(nest) < 2**31)
            and choice.teams == 1
            and is_power_of_two(choice.team * choice.steps)
            and _local_bytes(nest, choice) <= limits.local_bytes
        )

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        if not self.is_legal(nest, choice, limits):
            return None
        stage, prelude = nest.stage, Prelude(nest, choice)
        prelude.common(limits.effort(choice), limits.nvidia)
        # The stage that reads the entries takes rows and tokens to be in row-major order.
        define_accesses(prelude, {"row": nest.expand(stage.rows), "col": nest.expand(stage.cols)})
        rows, cols, buckets = count(nest.rows), count(nest.cols), _buckets(nest)
        tiles = ceil_div(cols, _tile(choice))
        merges, ways = _merges(tiles, 2 if limits.smallest else WAYS)
        sizes = {
            "rows": rows,
            "cols": cols,
            "buckets": buckets,
            "tiles": tiles,
            "merges": merges,
            "ways": ways,
        }
        prelude.define(**{name.upper(): prelude.argument(name, size) for name, size in sizes.items()})
        group = min(limits.max_group, 4 if limits.smallest else 256)
        prelude.define(LANES=choice.lanes, STEPS=choice.steps, ENTRY_GROUP=group)
        prelude.define(TILE_BITS=_tile(choice).bit_length(), NARROW_ENTRIES=_is_narrow(nest, choice))
        prelude.define(TILE_LEVELS=(choice.team * choice.steps - 1).bit_length())

        shapes: dict[str, tuple[int, int]] = {"main": (rows * tiles, choice.group)}
        shapes |= dict.fromkeys(MERGES[:merges], (ceil_div(rows * cols, group), group))
        shapes["finish"] = (ceil_div(rows * (buckets + 1), group), group)
        (value,) = nest.values
        workspace = {
            Buffer("scratch", value.name): 8 * rows * cols * (2 if merges else 1),
            Buffer("starts", value.name): 4 * rows * (buckets + 1),
        }
        return Grid(
            prelude,
            (*HEADERS, "sorts.h"),
            shapes,
            workspace,
            optional={Buffer("starts", value.name): "finish"},
        )

    def edges(self, choice: Choice) -> set[int]:
        return {choice.lanes, choice.lanes * choice.team, _tile(choice)}

    def portable(self, stage: Stage, acc: DType) -> PortableGrid:
        assert stage.sorting
        (value,) = stage.values
        lanes, steps = 7, 2
        tile, buckets = GROUP * steps * lanes, elements(stage.sorting.targets)
        tiles = ceiling(COLS, tile)
        merged = [f"{tiles} > {8**number}" for number in range(len(MERGES))]
        shapes = {"main": (f"{ROWS} * {tiles}", GROUP)}
        for merge, needed in zip(MERGES, merged):
            shapes[merge] = (f"{ceiling(f'{ROWS} * {COLS}', GROUP)} if {needed} else 0", GROUP)
        shapes["finish"] = (ceiling(f"{ROWS} * ({buckets} + 1)", GROUP), GROUP)
        constants = {
            "GROUP": GROUP,
            "ENTRY_GROUP": GROUP,
            "LANES": lanes,
            "STEPS": steps,
            "NARROW_ENTRIES": 0,
        }
        constants |= {"TILE_BITS": tile.bit_length(), "TILE_LEVELS": (GROUP * steps - 1).bit_length()}
        limit = Requirement(
            f"max({elements(stage.sorting.tokens)}, {buckets}) < {2**32 - 1}",
            "a scatter takes fewer than 2**32 - 1 tokens, and as many places for them",
        )
        return PortableGrid(
            (*HEADERS, "sorts.h"),
            constants,
            shapes,
            {
                "BUCKETS": buckets,
                "TILES": tiles,
                "MERGES": " + ".join(f"({needed})" for needed in merged),
                "WAYS": f"8 if {tiles} <= {8 ** len(MERGES)} else 64",
            },
            {
                Buffer("scratch", value.name): f"16 * {ROWS} * {COLS}",
                Buffer("starts", value.name): f"4 * {ROWS} * ({buckets} + 1)",
            },
            (limit,),
            row_major=True,
        )

    def _choose(self, nest: Nest, base: Choice, limits: Limits) -> Choice:
        if max(count(nest.cols), _buckets(nest)) >= 2**32 - 1:
            name = nest.problem.signature.name
            raise DeviceError(
                f"{name}: a scatter takes fewer than 2**32 - 1 tokens, and as many places for them."
            )
        base = replace(base, wide=base.wide or _reach(nest) >= 2**31)
        on_gpu = limits.target == "gpu"
        if limits.smallest:
            return replace(base, lanes=3, team=2 if on_gpu else 1, steps=2 if on_gpu else 4)
        pieces = clip(power_of_two(ceil_div(count(nest.cols), PIECE)), 1, 512) if base.literal else 256
        while True:
            team = min(pieces, 512 if base.literal else 64, limits.widest_group) if on_gpu else 1
            choice = replace(base, lanes=PIECE, team=team, steps=pieces // team)
            modest = _local_bytes(nest, choice) <= limits.local_share(team)
            if pieces == 1 or (modest and self.is_legal(nest, choice, limits)):
                return choice
            pieces //= 2


def _buckets(nest: Nest) -> int:
    assert nest.stage.sorting
    return nest.problem.sizes.count(*nest.stage.sorting.targets)


def _reach(nest: Nest) -> int:
    return count(nest.rows) * (_buckets(nest) + 1)


def _tile(choice: Choice) -> int:
    return choice.team * choice.steps * choice.lanes


def _local_bytes(nest: Nest, choice: Choice) -> int:
    return 2 * _tile(choice) * (4 if _is_narrow(nest, choice) else 8)


def _is_narrow(nest: Nest, choice: Choice) -> bool:
    return not choice.wide and (_buckets(nest) + 1) << _tile(choice).bit_length() < 2**32


def _merges(tiles: int, ways: int) -> tuple[int, int]:
    """How many merges it takes to leave one run, and the fewest runs that each must then take."""
    merges = next((number for number in range(len(MERGES)) if ways**number >= tiles), len(MERGES))
    return merges, next(fewest for fewest in itertools.count(1) if fewest**merges >= tiles)
