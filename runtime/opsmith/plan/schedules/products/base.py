"""What the schedules of a contraction share. They compete by their estimated times."""

from __future__ import annotations

import contextlib
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from ...grid import Grid, Limits, clip, power_of_two
from ...nest import Nest
from ...policy import Choice
from ..base import Schedule
from .analysis import Unsuitable
from .estimates import Tiling
from .profile import Profile
from .sums import MAX_PARTS, is_shallow


class ProductSchedule(Schedule):
    patterns = ("product",)
    estimates = True
    weaves: ClassVar[bool] = False
    condenses: ClassVar[bool] = True

    @abstractmethod
    def tiling(self, choice: Choice) -> Tiling: ...

    @abstractmethod
    def time(self, profile: Profile, choice: Choice, limits: Limits) -> float: ...

    @abstractmethod
    def timed_choices(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        """Choices with their estimated times, in any order. May raise `Unsuitable`."""

    @abstractmethod
    def grid(self, nest: Nest, choice: Choice, limits: Limits) -> Grid:
        """Raises `Unsuitable` if the choice is not legal."""

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        found: list[tuple[float, Choice]] = []
        with contextlib.suppress(Unsuitable):
            found += self.timed_choices(nest, base, limits)
        times: dict[Choice, float] = {}
        for time, choice in sorted(found, key=lambda entry: entry[0]):
            times.setdefault(choice, time)
        return ((time, choice) for choice, time in times.items())

    def lay_out(self, nest: Nest, choice: Choice, limits: Limits) -> Grid | None:
        try:
            legal = choice.target in self.targets and (self.weaves or not choice.woven)
            legal &= self.condenses or not choice.condensed
            return self.grid(nest, choice, limits) if legal else None
        except Unsuitable:
            return None

    def edges(self, choice: Choice) -> set[int]:
        tiling = self.tiling(choice)
        return {choice.lanes, choice.depth, tiling.rows, tiling.cols}

    def other_tiles(self, choice: Choice) -> list[Choice]:
        return super().neighbours(choice)

    def neighbours(self, choice: Choice) -> list[Choice]:
        found = self.other_tiles(choice)
        if choice.target == "gpu":  # Other tiles need other numbers of registers.
            found += [other for each in (choice, *found) for other in one_off(each, "fill")]
        return found

    def timed_splits(
        self, profile: Profile, choice: Choice, limits: Limits, least: int = 1
    ) -> Iterator[tuple[float, Choice]]:
        """The choice whole, and in as many parts as fill the device, each with its estimated time."""
        terms, units = max(profile.terms), self.tiling(choice).groups(profile)
        most = min(terms // max(2 * choice.depth, 32), MAX_PARTS)
        counts = {1}
        for budget in (profile.budget, 2 * profile.budget):
            room = min((budget - profile.copied_bytes) // profile.result_bytes, most)
            fills = {1, 2, choice.fill, 2 * choice.fill, 3 * choice.fill}
            counts |= {min(fill * limits.compute_units // units, room) for fill in fills}
        for parts in sorted({max(parts, least) for parts in counts}):
            # Enough finishers to fill the device, while each has a few parts to add.
            finishers = min(parts // 4, 8192 * limits.compute_units // profile.result_bytes)
            split = replace(choice, parts=parts, finishers=clip(power_of_two(finishers), 1, 32), banked=False)
            if self.cores(split) == "ordinary" and not is_shallow(terms, split):
                split = replace(split, banked=True)
            yield self.time(profile, split, limits), split


def one_off(choice: Choice, name: str) -> list[Choice]:
    """The choice with one less and one more of a field."""
    counts = (getattr(choice, name) + step for step in (-1, 1))
    return [replace(choice, **{name: count}) for count in counts if count > 0]
