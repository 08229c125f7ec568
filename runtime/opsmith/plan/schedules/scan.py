"""The `scan` schedule, for prefix reductions. `scans.h` explains its runs, blocks and parts.

`interleave` says that vectors lie across the rows, and `finishers` that a row may have several parts.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.dtypes import DType
from opsmith.core.model import Buffer, Stage
from opsmith.core.symbols import larger, smaller

from ..grid import Grid, Limits, ceil_div, clip, is_power_of_two, power_of_two
from ..nest import Nest, count
from ..policy import Choice
from ..portable import COLS, GROUP, ROWS, PortableGrid, ceiling, scalar_constants
from ..prelude import Prelude
from .base import TEAM_MOVES
from .common import HEADERS, VECTOR_HEADERS, define_teams, find_homes, start, state_bytes
from .folding import roles
from .vectors import Vectorised, narrowest, toggled

# With these, the depth of a sum is at most 15 in a run, 19 over blocks and 10 over a team. That leaves 20
# for the parts, which is enough for thousands of them.
LONGEST_RUN = 16
MOST_BLOCKS = 4**6


class Scan(Vectorised):
    name = "scan"
    patterns = ("scan",)
    templates = ("scan",)
    moves = (*TEAM_MOVES, ("team", ""), ("fill", ""))

    def along_rows(self, choice: Choice) -> bool:
        return choice.interleave

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        """No other schedule takes its stages, so the smallest tiles follow, which are always legal."""
        yield 0, self._choose(nest, base, limits)
        # A length of 1 that varies can put gaps between the cols, which rules out peeling.
        yield 1, replace(self._choose(nest, base, replace(limits, smallest=True)), peel=False)

    def is_legal(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        return (
            is_power_of_two(choice.team)
            and (choice.fold, choice.stowed, choice.arrange) == (1, 0, False)
            and super().is_legal(nest, choice, limits)
            and _run(choice) <= LONGEST_RUN
            and choice.blocks <= MOST_BLOCKS
            and (
                choice.finishers == 1 or (choice.finishers == 0 and _extent(nest, choice)[1] <= choice.blocks)
            )
            and _shared_bytes(nest, choice) <= limits.local_bytes
        )

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        if not self.is_legal(nest, choice, limits):
            return None
        result = start(nest, choice, limits, roles(nest, choice))
        prelude = result.prelude
        self.define_vectors(result, find_homes(result), full_blocks=False)
        result.headers = (*HEADERS, "runs.h", "scans.h", *VECTOR_HEADERS, "teams.h")
        define_teams(prelude, limits, _shared_bytes(nest, choice), interleaved=choice.interleave)

        strips, blocks = _extent(nest, choice)
        parts, length = _parts(strips, blocks, choice, limits)
        levels = max(1, ceil_div((choice.blocks - 1).bit_length(), 2))
        prelude.define(
            LEVELS=levels, FINISHERS=choice.finishers, RUNS=prelude.argument("runs", _runs(nest, choice))
        )
        prelude.define(PARTS=prelude.argument("parts", parts) if choice.finishers else 1)
        prelude.define(PART_BLOCKS=_part_blocks(prelude, length))
        result.shapes["main"] = (strips * parts, choice.group)
        if parts > 1:
            (value,) = nest.values
            result.shapes["totals"] = result.shapes["main"]
            nbytes = count(nest.rows) * parts * state_bytes(value, nest.problem.acc)
            result.workspace[Buffer("partials", value.name)] = nbytes
        return result

    def neighbours(self, choice: Choice) -> list[Choice]:
        return super().neighbours(choice) + toggled(choice)

    def portable(self, stage: Stage, acc: DType) -> PortableGrid:
        """A work-item takes one part of a row. There are at most 1024 parts, until each has 4**6 runs."""
        (value,) = stage.values
        steps, levels = 8, 6
        runs = ceiling(COLS, steps)
        length = f"min(max({ceiling(runs, 1024)}, 32), min(max({runs}, 1), {4**levels}))"
        parts = ceiling(runs, length)
        groups = f"{ceiling(ROWS, GROUP)} * {parts}"
        return PortableGrid(
            (*HEADERS, "runs.h", "scans.h", *VECTOR_HEADERS, "teams.h"),
            scalar_constants(steps) | {"LEVELS": levels, "FINISHERS": 1},
            {"totals": (f"{groups} if {parts} > 1 else 0", GROUP), "main": (groups, GROUP)},
            {"RUNS": runs, "PARTS": parts, "PART_BLOCKS": length},
            {Buffer("partials", value.name): f"{ROWS} * {parts} * {state_bytes(value, acc)}"},
            row_major=True,
        )

    def _choose(self, nest: Nest, base: Choice, limits: Limits) -> Choice:
        across = bool(nest.rows and nest.loops[-1] in nest.rows)
        choice = replace(base, interleave=across, hold=limits.target == "gpu", finishers=1)
        if limits.target == "cpu":
            lanes = clip(limits.vector_bytes // nest.problem.acc.itemsize, 4, LONGEST_RUN)
            choice = replace(choice, lanes=4 if limits.smallest else lanes)
        else:
            lanes = min(16 // narrowest(nest), 4 if limits.smallest or across else 8)
            choice = self.with_gpu_lanes(nest, choice, lanes)
        if limits.smallest:
            size = 2 if limits.target == "gpu" else 1
            return replace(choice, steps=2, team=size, teams=size, blocks=5)
        if limits.target == "gpu":
            choice = _on_gpu(nest, choice, limits)
        else:
            choice = replace(
                choice, steps=8 if across else LONGEST_RUN // choice.lanes, blocks=MOST_BLOCKS, fill=2
            )
        strips, blocks = _extent(nest, choice)
        enough = blocks == 1 or strips >= limits.compute_units * choice.fill // 2
        if choice.literal and enough and blocks <= MOST_BLOCKS:
            return replace(choice, blocks=max(blocks, 1), finishers=0)
        return choice


def _on_gpu(nest: Nest, choice: Choice, limits: Limits) -> Choice:
    group = min(256, limits.widest_group)
    choice = replace(choice, blocks=256, fill=4)
    rows, cols = count(nest.rows), count(nest.cols)
    if not choice.interleave:
        choice = replace(choice, steps=2 if choice.lanes >= 4 else 4)
        team = min(power_of_two(ceil_div(cols + choice.lead_in, _run(choice))), group)
        team = team if choice.literal else min(32, group)
        return replace(choice, team=team, teams=max(1, min(128, group) // team))
    # A strip is as wide as a warp, or as a cache line where wider ones would be too few.
    vectors = ceil_div(rows, choice.lanes)
    line = clip(128 // (choice.lanes * nest.lead.itemsize), 8, 32)
    width = min(power_of_two(vectors), 32 if vectors >= 64 * limits.compute_units else line, group)
    team = clip(power_of_two(ceil_div(cols, 8)), 1, group // width)
    if not choice.literal:
        team = ceil_div(group, 32)
    return replace(choice, steps=8, team=team, teams=group // team, fill=2)


def _part_blocks(prelude: Prelude, length: int) -> str:
    return "1" if prelude.choice.blocks == 1 else prelude.argument("blocks", length)


def _run(choice: Choice) -> int:
    return choice.steps * (1 if choice.interleave else choice.lanes)


def _runs(nest: Nest, choice: Choice) -> int:
    return ceil_div(count(nest.cols) + choice.lead_in, _run(choice))


def _extent(nest: Nest, choice: Choice) -> tuple[int, int]:
    """The work-groups that it takes to span the rows, and the blocks in a row."""
    width = choice.teams * (choice.lanes if choice.interleave else 1)
    strips = ceil_div(count(nest.rows), width) if count(nest.cols) else 0
    return strips, ceil_div(_runs(nest, choice), choice.team)


def _parts(strips: int, blocks: int, choice: Choice, limits: Limits) -> tuple[int, int]:
    """How many parts a row has, and how many blocks each of them."""
    if not (choice.finishers and strips):
        return 1, blocks
    wanted = 1 if limits.smallest else larger(1, limits.compute_units * choice.fill // strips)
    length = smaller(ceil_div(blocks, wanted), choice.blocks)
    return ceil_div(blocks, length), length


def _shared_bytes(nest: Nest, choice: Choice) -> int:
    states = choice.group * (choice.lanes if choice.interleave else 1) * (choice.team > 1)
    return states * state_bytes(nest.values[0], nest.problem.acc)
