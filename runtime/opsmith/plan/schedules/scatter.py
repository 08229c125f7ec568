"""The `scatter` schedule, in which a `team` shares the buckets of a vector of results."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.dtypes import DType
from opsmith.core.model import Stage

from ..grid import Grid, Limits, ceil_div, clip, is_power_of_two, power_of_two
from ..nest import Nest, count
from ..policy import Choice
from ..portable import COLS, GROUP, PortableGrid, ceiling, scalar_constants
from .common import BUSY, HEADERS, VECTOR_HEADERS, define_teams, find_homes, start, state_bytes
from .folding import roles
from .vectors import Vectorised

# The most tokens in a turn. With this, a run of a sum has fewer than 24 terms.
DEEPEST = 8


class Scatter(Vectorised):
    name = "scatter"
    patterns = ("scatter",)
    templates = ("scatter",)
    moves = (("team", "teams"), ("teams", ""), ("lanes", ""), ("blocks", ""), ("depth", ""))

    def rows_of_group(self, choice: Choice) -> int:
        return choice.teams * choice.lanes

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        return 1

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        """No other schedule takes all its stages, so the smallest tiles follow, which are always legal."""
        yield 0, self._choose(nest, base, limits)
        yield 1, self._choose(nest, base, replace(limits, smallest=True))

    def is_legal(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        return (
            super().is_legal(nest, choice, limits)
            and is_power_of_two(choice.team)
            and choice.depth <= DEEPEST
            and (choice.fold, choice.stowed, choice.arrange, choice.hold, choice.peel)
            == (1, 0, False, False, False)
            and _shared_bytes(nest, choice) <= limits.local_bytes
        )

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        if not self.is_legal(nest, choice, limits):
            return None
        result = start(nest, choice, limits, roles(nest, choice))
        self.define_vectors(result, find_homes(result), full_blocks=False)
        result.headers = (*HEADERS, "runs.h", "scatters.h", *VECTOR_HEADERS, "teams.h")
        define_teams(result.prelude, limits, _shared_bytes(nest, choice), interleaved=choice.interleave)
        result.prelude.define(BLOCKS=choice.blocks, DEPTH=choice.depth)
        each = choice.teams * choice.lanes * choice.steps * choice.blocks
        result.shapes["main"] = (ceil_div(count(nest.cols), each), choice.group)
        return result

    def portable(self, stage: Stage, acc: DType) -> PortableGrid:
        return PortableGrid(
            (*HEADERS, "runs.h", "scatters.h", *VECTOR_HEADERS, "teams.h"),
            scalar_constants(1) | {"BLOCKS": 1, "DEPTH": 4},
            {"main": (ceiling(COLS, GROUP), GROUP)},
        )

    def _choose(self, nest: Nest, base: Choice, limits: Limits) -> Choice:
        if limits.smallest:
            size = 2 if limits.target == "gpu" else 1
            return replace(base, lanes=2, team=size, teams=size, blocks=2, depth=2)
        assert nest.stage.sorting
        results = count(nest.cols)
        if limits.target == "cpu" and limits.most_turns:  # One bucket may have all the tokens.
            return replace(base, team=limits.widest_group)
        if limits.target == "cpu":
            blocks = clip(power_of_two(results // (64 * limits.compute_units)), 1, 256) if base.literal else 4
            inner = nest.loops[-1:]
            if base.literal and inner and nest.stage.dim_of(inner[0].index) not in nest.stage.sorting.targets:
                for lanes in (32, 16, 8):  # Those of a vector then share a bucket.
                    if inner[0].length % lanes == 0:
                        return replace(base, lanes=lanes, blocks=ceil_div(blocks, 2), looped=limits.intel_cpu)
            return replace(base, lanes=4, blocks=blocks)

        sizes, group = nest.problem.sizes, min(256, limits.widest_group)
        mean = sizes.count(*nest.stage.sorting.tokens) // max(sizes.count(*nest.stage.sorting.targets), 1)
        spare = BUSY * limits.compute_units // max(results, 1)
        team = clip(power_of_two(min(mean // 4, spare)), 1, min(512, limits.widest_group))
        lanes = (
            min(16 // nest.lead.itemsize, 4 if limits.amd else 8)
            if results >= BUSY * limits.compute_units
            else 1
        )
        # Neighbouring work-items take neighbouring results, unless a team is as large as a work-group.
        choice = replace(
            base, lanes=lanes, team=team, teams=max(1, group // team), interleave=1 < team < group
        )
        return replace(choice, depth=DEEPEST if sizes.count(*nest.stage.sorting.tokens) > 8 * DEEPEST else 1)


def _shared_bytes(nest: Nest, choice: Choice) -> int:
    return choice.group * (choice.team > 1) * state_bytes(nest.values[0], nest.problem.acc)
