"""Keeps the programs of an operator's calls whose sizes vary: one for each range of lengths."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from opsmith.backend.base import Device
from opsmith.core import environment
from opsmith.core.errors import ArgumentError, DeviceError, VerificationError
from opsmith.core.problem import Problem
from opsmith.core.sizes import solve
from opsmith.plan import Plan
from opsmith.plan.grid import ceil_div
from opsmith.plan.marks import Marks, closable_gaps, is_length, marks_of, moved, read
from opsmith.plan.plan import Recipe
from opsmith.plan.policy import Mark

from .call import mark_named
from .generated import Generated
from .history import LENGTH_UNIT, PLACE_UNIT, STEADY, Family, History
from .memo import Memo
from .ranges import HORIZON, horizon_of, octave_of, plan_at_end, range_of

_MOST_VARIANTS = 64

# Probes a plan. Returns the plan to run, and whether the verdict holds for all the calls of its programs.
Verifier = Callable[[Plan], tuple[Plan, bool]]


@dataclass(eq=False)
class _Variant:
    recipe: Recipe
    family: Family
    ranges: dict[Mark, range]
    tied: list[Mark]  # lengths that it serves only while they are equal
    files: environment.Files
    watch: environment.Watch
    verified: bool = False

    def plan_for(self, problem: Problem) -> Plan | None:
        values = problem.sizes.values
        for mark, lengths in self.ranges.items():
            if read(values, mark) not in lengths:
                return None
        if self.tied and len({read(values, mark) for mark in self.tied}) > 1:
            return None
        return self.recipe.plan_for(problem)


@dataclass
class _Kind:
    """The calls with the same device, tensors, dtypes, ranks and switches."""

    device: Device
    tuning: environment.File  # as the last call found it
    history: History
    variants: tuple[_Variant, ...] = ()

    def find(self, problem: Problem) -> tuple[_Variant, Plan] | None:
        for variant in self.variants:
            if plan := variant.plan_for(problem):
                if variant.files[-1] == self.tuning and variant.watch.unchanged():
                    return variant, plan
                self.variants = tuple(other for other in self.variants if other is not variant)
        return None

    def is_batch(self, problem: Problem, mark: Mark) -> bool:
        """Whether each unit of it is a whole image or sequence, and not one row."""
        shape = next(iter(problem.views.values())).shape
        return mark == self.history.outermost and sum(length > 1 for length in shape[1:]) > 1

    def ranges(
        self, problem: Problem, lengths: Marks, family: Family
    ) -> tuple[dict[Mark, range], list[Mark]]:
        """The range of each length, and those that share theirs only while they are equal."""
        ranges = {
            m: octave_of(n) if self.is_batch(problem, m) else range_of(n, declared=family.declared)
            for m, n in lengths.items()
        }
        others = {mark: n for mark, n in lengths.items() if not self.is_batch(problem, mark)}
        tied = [mark for mark, n in others.items() if n == max(others.values())] * self.history.several_stages
        for mark in tied:
            # The first calls of a family agree on their range.
            first = family.marks[mark]
            ranges[mark] = horizon_of(first if abs(lengths[mark] - first) <= 2 else lengths[mark])
        return ranges, tied if len(tied) > 1 else []


class Lengths:
    def __init__(self, op: Generated) -> None:
        self._op = op
        self._kinds: Memo[_Kind] = Memo()
        self._declared: Marks = {}  # With no axis, a mark stands for a whole group.

    def declare(self, names: Sequence[str], unit: int) -> bool:
        """Returns whether that changed anything."""
        if type(unit) is not int or unit < 1:
            raise ArgumentError(f"multiple_of: expected a positive integer, got {unit!r}")
        before = self._declared
        self._declared = before | {
            mark_named(self._op.definition, name): math.gcd(unit, LENGTH_UNIT) for name in names
        }
        return self._declared != before

    def plan(
        self,
        problem: Problem,
        device: Device,
        tuning: environment.File,
        verify: Verifier | None,
        remember: bool,
    ) -> tuple[Plan, environment.Watch] | None:
        """A plan and its watch, if some of the problem's numbers vary. With `remember`, the call counts."""
        values = problem.sizes.values
        key: list[object] = [device, problem.aliased, problem.sizes.lacking]
        key += [values[name] for name in problem.signature.selectors]
        key += [len(value) for value in values.values() if type(value) is tuple]
        for name, view in problem.views.items():
            key += name, view.dtype, len(view.shape)
        kind = self._kinds.get(whole := tuple(key))
        kind = kind or self._kinds.put(whole, _Kind(device, tuning, History(self._op.definition, problem)))
        kind.tuning = tuning
        found = self._variant(kind, problem, verify, remember)
        if found is None:
            return None
        variant, plan = found
        if remember and (step := variant.family.steady_step(values)):
            self._look_ahead(kind, variant, problem, step, verify)
        return plan, variant.watch

    def _variant(
        self, kind: _Kind, problem: Problem, verify: Verifier | None, remember: bool = True
    ) -> tuple[_Variant, Plan] | None:
        found = kind.find(problem) or self._new(kind, problem, remember)
        if found and verify and not found[0].verified:
            variant, plan = found
            checked, settled = verify(plan)
            if checked is not plan:  # The device has lost its tensor cores.
                kind.variants = ()
                return variant, checked
            variant.verified = settled
        return found

    def _new(self, kind: _Kind, problem: Problem, remember: bool) -> tuple[_Variant, Plan] | None:
        op, device = self._op, kind.device
        if any(0 in view.shape for view in problem.views.values()):
            return None
        marks = marks_of(op.definition, problem)
        declared = {m: u for m in marks if (u := self._declared.get(m) or self._declared.get((m[0], None)))}
        family = kind.history.family(marks, declared, remember=remember)
        if family is None:
            return None
        lengths = {m: n for m, n in marks.items() if m in family.units and is_length(op.signature, m)}
        # A length of 1 wants other tiles, as one query does among many. It varies only if all are 1.
        ones = [mark for mark, n in lengths.items() if n == 1][: len(lengths) - 1]
        units = {mark: family.units[mark] for mark in marks if mark in family.units and mark not in ones}
        if lengths:
            units |= {mark: math.gcd(unit, PLACE_UNIT) for mark, unit in closable_gaps(problem).items()}
        ranges, tied = kind.ranges(problem, {m: n for m, n in lengths.items() if m not in ones}, family)

        chosen = plan_at_end(op, problem, device, units, ranges)
        # This trace has none of the guards of the choices that the first one turned down.
        recipe = op.plan(chosen.problem, device, chosen.same_choices).recipe
        plan = (recipe and recipe.plan_for(problem)) or op.plan(problem, device, chosen.same_choices)
        if plan.recipe is None:
            return None
        for mark, usual in ranges.items():
            end = min(usual[-1], read(chosen.problem.sizes.values, mark) + units[mark])
            start, end = (usual.start, end) if family.lasts else (marks[mark], marks[mark])
            ranges[mark] = range(max(start, min(len(ranges), 2)), max(end, marks[mark]) + 1)
            family.longest[mark] = max(family.longest.get(mark, 0), end)
        files = (*plan.files, kind.tuning)
        variant = _Variant(plan.recipe, family, ranges, tied, files, environment.watch(files))
        if remember:
            kind.variants = (*kind.variants, variant)[-_MOST_VARIANTS:]
        return variant, plan

    def _look_ahead(
        self, kind: _Kind, variant: _Variant, problem: Problem, step: Marks, verify: Verifier | None
    ) -> None:
        """Builds the programs that a length will need if it goes on by this step, so that it never stalls."""
        lead = next(
            (mark for mark in variant.ranges if step.get(mark) and not kind.is_batch(problem, mark)), None
        )
        free = dict(variant.recipe.plan.policy.varying)
        # What goes wrong here is for the call that gets there to report.
        with contextlib.suppress(ArgumentError, DeviceError, VerificationError):
            while lead in variant.ranges:
                lengths, by = variant.ranges[lead], step[lead]
                beyond = lengths.stop if by > 0 else lengths.start - 1
                turns = ceil_div(beyond - read(problem.sizes.values, lead), by)
                other = moved(problem, {mark: turns * n for mark, n in step.items()}, free)
                if other is None or abs(turns * by) >= HORIZON - STEADY:
                    return
                params = {name: other.sizes.values[name] for name in other.signature.param_names}
                solve(other.signature, {name: other.views[name].shape for name in other.inputs}, params)
                if not (found := self._variant(kind, other, verify)):
                    return
                variant = found[0]
