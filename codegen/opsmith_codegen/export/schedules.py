"""The tiles, grids and buffers of each schedule in a plan for any shape. They suit every device."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from opsmith.core.dtypes import DType
from opsmith.core.model import MERGES, Buffer, Requirement, Schedule, Stage
from opsmith.plan import teams, walking

from .records import COLS, ROWS

GROUP = 64


@dataclass(frozen=True)
class Layout:
    """All text in it is a formula."""

    headers: tuple[str, ...]
    constants: Mapping[str, object]
    shapes: Mapping[str, tuple[str, int]]  # by `Kernel.shape`: the number of work-groups, and their size
    arguments: Mapping[str, str] = field(default_factory=dict)  # by macro
    workspace: Mapping[Buffer, str] = field(default_factory=dict)
    requirements: tuple[Requirement, ...] = ()
    row_major: bool = False  # whether the loops keep the order of their indices


def schedule_of(stage: Stage) -> Schedule:
    return next(schedule for schedule in _LAYOUTS if schedule in stage.schedules)


def lay_out(stage: Stage, acc: DType) -> Layout:
    return _LAYOUTS[schedule_of(stage)](stage, acc)


def count(dims: tuple[str, ...]) -> str:
    return "(" + (" * ".join(f"size({dim})" for dim in dims) or "1") + ")"


def _ceil(number: str, divisor: object) -> str:
    return f"(({number} + {divisor} - 1) // {divisor})"


def _alone(steps: int) -> dict[str, object]:
    """Vectors of one element, and teams of one work-item."""
    constants: dict[str, object] = {"GROUP": GROUP, "TEAMS": GROUP, "STEPS": steps, "SHIFT(row)": 0}
    constants |= dict.fromkeys(("LANES", "TEAM", "SHARED_WORDS"), 1)
    off = (
        "LOOPED_LANES",
        "STOWED",
        "ALONG_ROWS",
        "RAGGED",
        "SWEEPS",
        "FULL_BLOCKS",
        "SHUFFLE",
        "INTERLEAVED",
    )
    return constants | dict.fromkeys(off, 0)


def _general(stage: Stage, acc: DType) -> Layout:
    return Layout(walking.HEADERS, {"GROUP": GROUP}, {"main": (_ceil(ROWS, GROUP), GROUP)})


def _scan(stage: Stage, acc: DType) -> Layout:
    """A work-item takes one part of a row. There are at most 1024 parts, until each has 4**6 runs."""
    (value,) = stage.values
    steps, levels = 8, 6
    runs = _ceil(COLS, steps)
    length = f"min(max({_ceil(runs, 1024)}, 32), min(max({runs}, 1), {4**levels}))"
    parts = _ceil(runs, length)
    groups = f"{_ceil(ROWS, GROUP)} * {parts}"
    return Layout(
        (*walking.HEADERS, "runs.h", "scans.h", *walking.VECTOR_HEADERS, "teams.h"),
        _alone(steps) | {"LEVELS": levels, "FINISHERS": 1},
        {"totals": (f"{groups} if {parts} > 1 else 0", GROUP), "main": (groups, GROUP)},
        {"RUNS": runs, "PARTS": parts, "PART_BLOCKS": length},
        {Buffer("partials", value.name): f"{ROWS} * {parts} * {teams.state_bytes(value, acc)}"},
        row_major=True,
    )


def _sort(stage: Stage, acc: DType) -> Layout:
    assert stage.sorting
    (value,) = stage.values
    lanes, steps = 7, 2
    tile, buckets = GROUP * steps * lanes, count(stage.sorting.targets)
    tiles = _ceil(COLS, tile)
    merged = [f"{tiles} > {8**number}" for number in range(len(MERGES))]
    shapes = {"main": (f"{ROWS} * {tiles}", GROUP)}
    for merge, needed in zip(MERGES, merged):
        shapes[merge] = (f"{_ceil(f'{ROWS} * {COLS}', GROUP)} if {needed} else 0", GROUP)
    shapes["finish"] = (_ceil(f"{ROWS} * ({buckets} + 1)", GROUP), GROUP)
    constants = {"GROUP": GROUP, "ENTRY_GROUP": GROUP, "LANES": lanes, "STEPS": steps, "NARROW_ENTRIES": 0}
    constants |= {"TILE_BITS": tile.bit_length(), "TILE_LEVELS": (GROUP * steps - 1).bit_length()}
    limit = Requirement(
        f"max({count(stage.sorting.tokens)}, {buckets}) < {2**32 - 1}",
        "a scatter takes fewer than 2**32 - 1 tokens, and as many places for them",
    )
    return Layout(
        (*walking.HEADERS, "sorts.h"),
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


def _scatter(stage: Stage, acc: DType) -> Layout:
    return Layout(
        (*walking.HEADERS, "runs.h", "scatters.h", *walking.VECTOR_HEADERS, "teams.h"),
        _alone(1) | {"BLOCKS": 1, "DEPTH": 4},
        {"main": (_ceil(COLS, GROUP), GROUP)},
    )


_LAYOUTS: dict[Schedule, Callable[[Stage, DType], Layout]] = {
    "general": _general,
    "scan": _scan,
    "sort": _sort,
    "scatter": _scatter,
}
