"""What the schedules share in which a team reduces a row: its parts, and the finishing kernel."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace

from opsmith.core.model import Buffer
from opsmith.core.symbols import typical

from ..grid import Grid, Limits, ceil_div, clip, is_power_of_two, power_of_two
from ..nest import Nest, count
from ..policy import Choice
from .common import define_teams, state_bytes
from .traversal import Traversal

# The verifier takes a sum to be at most this many additions deep.
MAX_DEPTH = 64
# From this many results on, neighbouring work-items of a finishing kernel take neighbouring ones.
SPACED_FROM = 512


class TeamReduction(Traversal):
    # The field of a choice that bounds the blocks in one part.
    part_length = "blocks"

    @abstractmethod
    def extent(self, nest: Nest, choice: Choice) -> tuple[int, int]:
        """The work-groups that it takes to span the results, and the blocks that each result sums over."""

    @abstractmethod
    def tallies(self, choice: Choice) -> int:
        """The states in which a work-item gathers its lanes."""

    @abstractmethod
    def depth(self, nest: Nest, choice: Choice, limits: Limits) -> int:
        """The most additions that lie between a term and its sum."""

    @abstractmethod
    def layers(self, nest: Nest, choice: Choice) -> int:
        """The work-items whose vectors are merged lane by lane."""

    def parts(self, nest: Nest, choice: Choice, limits: Limits) -> tuple[int, int]:
        """How many partial results each result has, and how many blocks go into each.

        Long parts mean few merges, but a last wave of work-groups that leaves the device half empty costs a
        whole part's time. So the parts are as long as they can be while they fill whole waves.
        """
        strips, blocks = self.extent(nest, choice)
        if not choice.finishers:
            return 1, blocks
        fewest = ceil_div(blocks, getattr(choice, self.part_length))
        wave = 1 if limits.smallest else limits.compute_units * choice.fill
        length = ceil_div(blocks, clip(ceil_div(strips * fewest, wave) * wave // strips, fewest, blocks))
        return ceil_div(blocks, length), length

    def with_parts(self, nest: Nest, choice: Choice, limits: Limits) -> Choice:
        while (length := getattr(choice, self.part_length)) > 1 and self.depth(
            nest, choice, limits
        ) > MAX_DEPTH:
            choice = replace(choice, **{self.part_length: length // 2})
        return replace(choice, finishers=self._finishers(nest, choice, limits))

    def is_legal(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        if not super().is_legal(nest, choice, limits):
            return False
        if not (self.along_rows(choice) or is_power_of_two(choice.team)):
            return False
        if choice.finishers:
            most = limits.max_group if choice.target == "gpu" else 1
            if choice.finishers > most or not is_power_of_two(choice.finishers):
                return False
        elif choice.fold > 1 or self.extent(nest, choice)[1] > choice.blocks:
            return False
        fits = self.shared_bytes(nest, choice, limits) <= limits.local_bytes
        return fits and self.depth(nest, choice, limits) <= MAX_DEPTH

    def is_spaced(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        many = limits.smallest or (choice.literal and typical(_results(nest)) >= SPACED_FROM)
        return many and (nest.crosses or nest.loops[-1:] == nest.rows[-1:])

    def shared_bytes(self, nest: Nest, choice: Choice, limits: Limits) -> int:
        slots = choice.group * (choice.lanes if self.layers(nest, choice) > 1 else choice.team > 1)
        slots = max(slots, self._finish_group(nest, choice, limits) * (choice.finishers > 1))
        return slots * max(state_bytes(value, nest.problem.acc) for value in nest.values)

    def block_depth(self, choice: Choice) -> int:
        return choice.steps * choice.lanes // self.tallies(choice) - 1

    def finish_depth(self, nest: Nest, choice: Choice, limits: Limits) -> int:
        """Of a part's blocks, and of the finishers, which add runs of 8 and merge those pairwise."""
        pieces, length = self.parts(nest, choice, limits)
        return length - 1 + (7 + tree_depth(pieces * choice.fold) if choice.finishers else 0)

    def define_teams(self, result: Grid, limits: Limits) -> None:
        prelude = result.prelude
        nest, choice = prelude.nest, prelude.choice
        result.headers += ("teams.h",)
        interleaved, others = (
            choice.interleave or self.along_rows(choice),
            self._finish_group(nest, choice, limits),
        )
        define_teams(prelude, limits, self.shared_bytes(nest, choice, limits), interleaved, others)
        prelude.define(TALLIES=self.tallies(choice))

    def define_finish(self, result: Grid, limits: Limits, pieces: int) -> None:
        prelude = result.prelude
        nest, choice = prelude.nest, prelude.choice
        prelude.define(PARTS=prelude.argument("parts", pieces), FINISHERS=choice.finishers)
        if not choice.finishers:
            return
        group, results = self._finish_group(nest, choice, limits), _results(nest)
        prelude.define(RESULT_COUNT=prelude.argument("results", results), FINISH_GROUP=group)
        prelude.define(SPACED=self.is_spaced(nest, choice, limits))
        prelude.define(FOLD=prelude.size("fold", choice.fold) if choice.fold > 1 else 1)
        result.shapes["finish"] = (ceil_div(results, group // choice.finishers), group)
        for value in nest.values:
            if value.level == ("cross" if nest.crosses else "reduction"):
                nbytes = results * choice.fold * pieces * state_bytes(value, nest.problem.acc)
                result.workspace[Buffer("partials", value.name)] = nbytes

    def _finishers(self, nest: Nest, choice: Choice, limits: Limits) -> int:
        strips, blocks = self.extent(nest, choice)
        parts = self.parts(nest, choice, limits)[0]
        enough = parts == 1 or 2 * strips >= 3 * limits.compute_units
        if enough and blocks <= choice.blocks and choice.fold == 1 and not nest.crosses and choice.literal:
            return 0
        if limits.target == "cpu" or limits.smallest:
            return 1 if limits.target == "cpu" else 2
        spaced = self.is_spaced(nest, choice, limits)
        most = limits.widest_group // 16 if spaced else min(limits.widest_group, 512)
        return clip(power_of_two(ceil_div(parts * choice.fold, 4)) if choice.literal else 32, 1, most)

    def _finish_group(self, nest: Nest, choice: Choice, limits: Limits) -> int:
        if choice.target == "cpu" or limits.smallest:
            return choice.finishers * (2 if limits.smallest and choice.target == "gpu" else 1)
        # It has the local memory of the other kernels, which on AMD's GPUs would crowd out smaller groups.
        size = max(
            256 if limits.amd else 128, choice.finishers * (8 if self.is_spaced(nest, choice, limits) else 1)
        )
        return max(choice.finishers, min(size, limits.widest_group))


def tree_depth(leaves: int) -> int:
    return (leaves - 1).bit_length()


def layers_depth(layers: int) -> int:
    """Of MERGE_LAYERS, which adds runs of four."""
    return min(layers - 1, 2 + ceil_div(layers, 4))


def _results(nest: Nest) -> int:
    """How many values the finishing kernel gives for each statement."""
    return count(nest.cols if nest.crosses else nest.rows)
