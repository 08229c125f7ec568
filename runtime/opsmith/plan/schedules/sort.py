"""The `sort` schedule, for the places of a scatter and the terms of a `sort`. `sorts.h` explains it.

A tile has `team * steps` pieces of `lanes` entries.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.dtypes import DType
from opsmith.core.errors import DeviceError
from opsmith.core.model import MERGES, Buffer, Stage
from opsmith.core.signature import Requirement
from opsmith.core.symbols import typical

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

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        return 1

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        """No other schedule takes all its stages, so the smallest tiles follow, which are always legal."""
        yield 0, self._choose(nest, base, limits)
        yield 1, self._choose(nest, base, replace(limits, smallest=True))

    def is_legal(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        return (
            fits(nest, choice, limits)
            and (choice.wide or _reach(nest) < 2**31)
            and choice.teams == 1
            and is_power_of_two(choice.team * choice.steps)
            and tile_bytes(nest, choice) <= (limits.local_bytes if choice.team > 1 else limits.cached_bytes)
        )

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        if not self.is_legal(nest, choice, limits):
            return None
        prelude, wide = tile_prelude(nest, choice, limits), has_wide_keys(nest.stage, nest.problem.acc)
        rows, cols = count(nest.rows), count(nest.cols)
        tiles = ceil_div(cols, tile_size(choice))
        merges, ways = _merges(tiles, 2 if limits.smallest else WAYS)
        sizes = {"tiles": tiles, "merges": merges, "ways": ways}
        group = min(limits.max_group, 4 if limits.smallest else 256)
        shapes: dict[str, tuple[int, int]] = {"main": (rows * tiles, choice.group)}
        shapes |= dict.fromkeys(MERGES[:merges], (ceil_div(rows * cols, group), group))
        (value,) = nest.values
        words = (2 if merges else 1) * (1 + wide) + wide
        result = Grid(
            prelude, (*HEADERS, "sorts.h"), shapes, {Buffer("scratch", value.name): 8 * rows * cols * words}
        )
        if wide:
            shapes["finish"] = (ceil_div(rows * cols, group), group)
        elif _by_places(nest.stage):
            sizes["buckets"], starts = _buckets(nest), Buffer("starts", value.name)
            shapes["finish"] = (ceil_div(_reach(nest), group), group)
            result.workspace[starts], result.optional[starts] = 4 * _reach(nest), "finish"
        prelude.define(**{name.upper(): prelude.argument(name, size) for name, size in sizes.items()})
        prelude.define(ENTRY_GROUP=group, TILE_BITS=tile_size(choice).bit_length())
        return result

    def edges(self, choice: Choice) -> set[int]:
        return {choice.lanes, choice.lanes * choice.team, tile_size(choice)}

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
        wide = has_wide_keys(stage, acc)
        constants = {"GROUP": GROUP, "ENTRY_GROUP": GROUP, "LANES": lanes, "STEPS": steps}
        constants |= {"NARROW_ENTRIES": 0, "WIDE_KEYS": int(wide), "TILE_BITS": tile.bit_length()}
        constants["TILE_LEVELS"] = (GROUP * steps - 1).bit_length()
        arguments = {
            "TILES": tiles,
            "MERGES": " + ".join(f"({needed})" for needed in merged),
            "WAYS": f"8 if {tiles} <= {8 ** len(MERGES)} else 64",
        }
        workspace = {Buffer("scratch", value.name): f"{40 if wide else 16} * {ROWS} * {COLS}"}
        if wide:
            shapes["finish"] = (ceiling(f"{ROWS} * {COLS}", GROUP), GROUP)
        elif _by_places(stage):
            shapes["finish"] = (ceiling(f"{ROWS} * ({buckets} + 1)", GROUP), GROUP)
            arguments["BUCKETS"] = buckets
            workspace[Buffer("starts", value.name)] = f"4 * {ROWS} * ({buckets} + 1)"
        limit = Requirement(f"max({elements(stage.sorting.tokens)}, {buckets}) < {2**32 - 1}", _limit(stage))
        return PortableGrid(
            (*HEADERS, "sorts.h"), constants, shapes, arguments, workspace, (limit,), row_major=True
        )

    def _choose(self, nest: Nest, base: Choice, limits: Limits) -> Choice:
        if max(count(nest.cols), _buckets(nest)) >= 2**32 - 1:
            raise DeviceError(f"{nest.problem.signature.name}: {_limit(nest.stage)}.")
        base = replace(base, wide=base.wide or _reach(nest) >= 2**31)
        shares = limits.target == "gpu" or limits.most_turns
        if limits.smallest:
            return replace(base, lanes=3, team=2 if shares else 1, steps=2 if shares else 4)
        pieces = clip(power_of_two(ceil_div(count(nest.cols), PIECE)), 1, 512) if base.literal else 256
        if not shares:  # Merging tiles takes a search for each entry, so a CPU has only one for each core.
            each = ceil_div(
                typical(count(nest.cols)), ceil_div(limits.compute_units, max(typical(count(nest.rows)), 1))
            )
            pieces = max(pieces, min(power_of_two(ceil_div(each, PIECE)), 8192))
        while True:
            team = min(pieces, 512 if base.literal else 64, limits.widest_group) if shares else 1
            choice = replace(base, lanes=PIECE, team=team, steps=pieces // team)
            modest = not shares or tile_bytes(nest, choice) <= limits.local_share(team)
            if pieces == 1 or (modest and self.is_legal(nest, choice, limits)):
                return choice
            pieces //= 2


def _buckets(nest: Nest) -> int:
    assert nest.stage.sorting
    return nest.problem.sizes.count(*nest.stage.sorting.targets)


def _reach(nest: Nest) -> int:
    return count(nest.rows) * (_buckets(nest) + 1)


def _by_places(stage: Stage) -> bool:
    return bool(stage.sorting and stage.sorting.targets)


def _limit(stage: Stage) -> str:
    if _by_places(stage):
        return "a scatter takes fewer than 2**32 - 1 tokens, and as many places for them"
    return "a sort takes fewer than 2**32 - 1 terms"


def has_wide_keys(stage: Stage, acc: DType) -> bool:
    by = stage.sorting.by if stage.sorting else None
    return by == "int" or (by == "float" and acc.itemsize == 8)


def tile_size(choice: Choice) -> int:
    return choice.team * choice.steps * choice.lanes


def tile_bytes(nest: Nest, choice: Choice) -> int:
    entry = 16 if has_wide_keys(nest.stage, nest.problem.acc) else 4 if _is_narrow(nest, choice) else 8
    return 2 * tile_size(choice) * entry


def tile_prelude(nest: Nest, choice: Choice, limits: Limits) -> Prelude:
    """What `sorts.h` needs to sort a tile, but for TILE_BITS."""
    stage, prelude = nest.stage, Prelude(nest, choice)
    prelude.common(limits.effort(choice), limits.nvidia)
    # The stage that reads the entries takes rows and tokens to be in row-major order.
    define_accesses(prelude, {"row": nest.expand(stage.rows), "col": nest.expand(stage.cols)})
    prelude.define(
        ROWS=prelude.argument("rows", count(nest.rows)), COLS=prelude.argument("cols", count(nest.cols))
    )
    prelude.define(LANES=choice.lanes, STEPS=choice.steps, NARROW_ENTRIES=_is_narrow(nest, choice))
    prelude.define(WIDE_KEYS=has_wide_keys(stage, nest.problem.acc))
    prelude.define(TILE_LEVELS=(choice.team * choice.steps - 1).bit_length())
    return prelude


def _is_narrow(nest: Nest, choice: Choice) -> bool:
    has_room = (_buckets(nest) + 1) << tile_size(choice).bit_length() < 2**32
    return _by_places(nest.stage) and not choice.wide and has_room


def _merges(tiles: int, ways: int) -> tuple[int, int]:
    """How many merges it takes to leave one run, and the fewest runs that each must then take."""
    merges = next((number for number in range(len(MERGES)) if ways**number >= tiles), len(MERGES))
    return merges, next(fewest for fewest in itertools.count(1) if fewest**merges >= tiles)
