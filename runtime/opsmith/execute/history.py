"""Tells lengths that change from the few fixed shapes of a model. `docs/lengths.md` gives the rules."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from opsmith.core.model import Definition
from opsmith.core.problem import Problem
from opsmith.plan.marks import Marks, is_length, read
from opsmith.plan.policy import Mark

# No plan looks for a larger unit than these: in a length, and in an offset or a step.
LENGTH_UNIT = 64
PLACE_UNIT = 16

STEADY = 6

_MOST_CALLS = 256
_MOST_FAMILIES = 64
_LONGEST_STEP = 16
# How many earlier calls it takes: with nearby sizes, if one size changes or several; with other steps; and
# with other offsets. Round sizes may be a model's widths, so they take as many calls as their unit, up to 32.
_NEARBY, _NEARBY_IN_SEVERAL, _ROUND = 3, 12, 32
_OTHER_STEPS, _OTHER_OFFSETS = 2, 8


@dataclass
class Family:
    """Calls that differ only in some of their marks."""

    marks: Marks  # of its first call
    lasts: bool  # whether later calls join it
    declared: bool
    units: Marks = field(default_factory=dict)  # of the marks that vary
    longest: Marks = field(default_factory=dict)  # of each length that varies, the most that it has served
    _last: Marks = field(default_factory=dict)
    _step: Marks = field(default_factory=dict)
    _streak: int = 0

    def steady_step(self, values: Mapping[str, Any]) -> Marks | None:
        """Notes a call. Gives the change of its sizes once, when that has been the same STEADY times."""
        if self._streak >= STEADY:
            return None
        sizes = {mark: read(values, mark) for mark in self.units if mark[0] in values}
        if sizes != self._last:
            step = {mark: size - self._last.get(mark, 0) for mark, size in sizes.items()}
            self._last, self._step, self._streak = sizes, step, self._streak + 1 if step == self._step else 1
        return self._step if self._streak == STEADY else None


class History:
    """The calls of one kind that had to be planned."""

    def __init__(self, definition: Definition, problem: Problem) -> None:
        self._signature = signature = definition.signature
        self._calls: deque[Marks] = deque(maxlen=_MOST_CALLS)
        self._families: deque[Family] = deque(maxlen=_MOST_FAMILIES)
        self.several_stages = sum(not stage.sums for stage in definition.stages) > 1
        outermost = signature.outermost or ""
        self.outermost = outermost, (0 if isinstance(problem.sizes.values.get(outermost), tuple) else None)

    def family(self, marks: Marks, declared: Marks, *, remember: bool) -> Family | None:
        """The family that a call belongs to or, with `remember`, founds. `declared` has units."""
        family = next((each for each in tuple(self._families) if self._belongs(marks, each)), None)
        if family:
            others = [family.marks]
        else:
            others, lasts = self._evidence(marks) if remember else ([], False)
            if remember and marks not in self._calls:
                self._calls.append(marks)
            if not (others or declared):
                return None
            family = Family(marks | (others[0] if others else {}), lasts or bool(declared), bool(declared))
            if family.lasts and remember:
                self._families.appendleft(family)
        units = dict(family.units)
        for mark, value in marks.items():
            values = {value, *(other.get(mark, value) for other in others)}
            if len(values) > 1 or mark in units or mark in declared or self._is_offset(mark):
                most = declared.get(mark, LENGTH_UNIT) if self._is_size(mark) else PLACE_UNIT
                units[mark] = math.gcd(units.get(mark, most), most, *values)
        family.units = units
        return family

    def _is_size(self, mark: Mark) -> bool:
        return mark[0] not in self._signature.tensors

    def _is_offset(self, mark: Mark) -> bool:
        return mark[1] is None and not self._is_size(mark)

    def _sizes(self, marks: Marks) -> Iterator[Mark]:
        return filter(self._is_size, marks)

    def _belongs(self, marks: Marks, family: Family) -> bool:
        def fits(mark: Mark) -> bool:
            value, known = marks[mark], family.marks[mark]
            if mark in family.units:
                return value <= 4 * max(known, family.longest.get(mark, 0), 256)
            return value == known or (mark == self.outermost and grows and _is_near(value, known))

        grows = any(self._sizes(family.units))
        return all(map(fits, self._sizes(marks)))

    def _evidence(self, marks: Marks) -> tuple[list[Marks], bool]:
        """The earlier calls that show this one to vary, and whether they say so of later calls too."""
        sizes = list(self._sizes(marks))
        by_change: dict[tuple[int, ...], list[Marks]] = {}
        for other in tuple(self._calls):
            if other != marks:
                by_change.setdefault(tuple(marks[m] - other[m] for m in sizes), []).append(other)
        moved = by_change.pop((0,) * len(sizes), [])

        nearby: dict[frozenset[str], list[Marks]] = {}
        neighbour: list[Marks] = []
        for change, (*_, other) in by_change.items():
            changed = {mark: by for mark, by in zip(sizes, change) if by}
            dims = [mark for mark in changed if is_length(self._signature, mark)]
            steady = all(_is_step(by, marks[mark]) for mark, by in changed.items())
            if steady and (before := by_change.get(tuple(2 * by for by in change))):
                return [before[-1], other], True
            # One pair says little. It counts where another literal plan would be several programs.
            if set(changed.values()) in ({1}, {-1}) and dims and self.outermost not in changed:
                neighbour = [other] * self.several_stages
            if all(_is_near(marks[mark], other[mark]) for mark in changed):
                nearby.setdefault(frozenset(name for name, _ in changed), []).append(other)

        for names, others in nearby.items():
            if len(others) >= self._needed(names, [marks, *others]):
                return others, True
        steps = {tuple(n for m, n in each.items() if not self._is_offset(m)) for each in (marks, *moved)}
        if len(steps) > _OTHER_STEPS or len(moved) >= _OTHER_OFFSETS:
            return moved, True
        return neighbour, False

    def _needed(self, names: Collection[str], calls: list[Marks]) -> int:
        columns = {tuple(call[mark] for call in calls) for mark in calls[0] if mark[0] in names}
        columns = {column for column in columns if len(set(column)) > 1}
        together = len({tuple(n - column[0] for n in column) for column in columns}) == 1
        unit = math.gcd(_ROUND, *(n for column in columns for n in column))
        return max(unit, _NEARBY if together or len(names) == 1 else _NEARBY_IN_SEVERAL)


def _is_near(a: int, b: int) -> bool:
    return a <= 2 * b and b <= 2 * a


def _is_step(by: int, value: int) -> bool:
    return abs(by) == 1 or abs(by) <= min(value // 8, _LONGEST_STEP)
