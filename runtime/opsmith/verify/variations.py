"""Calls that run the same programs as a probe's plan, but give their arguments other values.

A verdict holds for every later call of those programs. So it must not rest on the first call's values, where
a zero may hide a term, and two equal numbers may hide that they were swapped.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from opsmith.core.expressions import evaluate, names_in
from opsmith.core.problem import View
from opsmith.core.signature import Param
from opsmith.core.views import memory_order, span
from opsmith.execute.generated import Generated
from opsmith.plan import Plan

from . import knobs
from .knobs import Knobs, Slot
from .resize import Resizer, sources

Change = Callable[[View, int], View]
Feature = tuple[int, str, Hashable]  # a step, one of its arguments, and something about that one's value

# Whole numbers come first, since they keep small-integer data exact. Nothing is hidden by 2 and up.
_POSITIVE, _NEGATIVE = (2, 3, 4, 5, 6, 7), (-2, -3, -4, -5)
_FRACTIONS = (0.75, 0.375, 0.25, 0.625, 0.125, -0.625, -0.25)
_LARGEST_CONSTANT = 1 << 20  # A larger one could make a spec overflow.
_NUMBER = re.compile(r"(?<![\w.])\d+\.?\d*(?:e[-+]?\d+)?")

# Tensors move by multiples of the first of these that keeps the programs, which may assume an alignment.
_UNITS = (1, 8, 64)
_ALIGNED = 16
_MOST_GROWTH = 16  # of a call, by a float that decides a size
_MOST_MISSES = 4  # for a param that is planned with, since planning takes milliseconds


class Variations:
    """Yields plans that each have something new. Call `accept` for each that could be judged.

    The first changes all it can at once. The later ones turn the params that are still of one sign, and the
    conditions on params that have had one outcome. A plan that is not accepted, most often because it read
    out of range, is followed by small steps of one param at a time.
    """

    def __init__(self, op: Generated, base: Plan, fits: Callable[[Plan], bool]) -> None:
        """`fits` says whether a plan is cheap enough to try."""
        self._op, self._base, self._fits = op, base, fits
        self._resizer = Resizer(op, base, sources)
        signature = op.signature
        self._params = {param.name: param for param in signature.params}
        self._scalars = [scalar for step in base.steps for scalar in step.stage.scalars]
        self._seen = self._features(base)
        self._accepted: Plan | None = None

        shaping = knobs.shaping_names(signature)
        used = {name for scalar in self._scalars for name in names_in(scalar.text)} | (
            self._params.keys() - op.loose_params
        )
        fixed = {*shaping, *(dim.rank for dim in signature.dims)}
        numbers = [p.name for p in signature.params if p.type in ("float", "int", "ints")]
        values = self._knobs(base)
        self._numbers = list(knobs.slots(values, [name for name in numbers if name in used - fixed]))
        if all(step.choice.literal for step in base.steps):
            varying = {signature.outermost, *(name for (name, _), _ in base.policy.varying)}
            shaping = [name for name in shaping if name in varying]
        self._sizes = list(knobs.slots(values, shaping))
        tied = (name for requirement in signature.require for name in names_in(requirement.that))
        self._required = set(knobs.deciding(signature, tied))

    def accept(self, plan: Plan) -> None:
        """The plan last yielded was judged, so its values count as tried."""
        self._seen |= self._features(plan)
        self._accepted = plan

    def __iter__(self) -> Iterator[Plan]:
        first = self._with_params(self._with_sizes(self._base), self._numbers, first=True)
        yield (plan := self._with_splits(self._moved(first)))
        while self._accepted is plan:
            plan = self._with_params(first, self._numbers, first=False)
            if not self._gain(plan):
                return
            yield plan
        yield from self._small_steps()

    def safest(self) -> Plan:
        """With other float params, offsets and strides only, which seldom lead a read out of range."""
        return self._moved(self._with_floats())

    def _with_floats(self) -> Plan:
        floats = [slot for slot in self._numbers if self._params[slot[0]].type == "float"]
        return self._with_params(self._base, floats, first=True)

    def _small_steps(self) -> Iterator[Plan]:
        start, sizes = self._with_floats(), knobs.size_names(self._op.signature)
        values = self._knobs(start)
        slots = [slot for slot in (*self._numbers, *self._sizes) if slot[0] not in sizes]
        integers = [slot for slot in slots if self._params[slot[0]].type != "float"]

        def stepped(step: int) -> Iterator[Plan | None]:
            return (self._turned(start, slot, knobs.read(values, slot) + step) for slot in integers)

        resized = (self._with_sizes(start) for _ in range(bool(integers)))
        for plan in itertools.chain(stepped(1), resized, stepped(-1)):
            if plan and self._gain(plan) > self._gain(start):
                yield plan if self._accepted else self._moved(plan)

    def _features(self, plan: Plan) -> set[Feature]:
        found: set[Feature] = set()
        for nth, (step, base) in enumerate(zip(plan.steps, self._base.steps)):
            for name, value in step.arguments.items():
                if value.tobytes() != base.arguments[name].tobytes():
                    found.add((nth, name, "changed"))
                if value.dtype.kind != "u" and abs(number := value.item()) not in (0, 1):
                    found.add((nth, name, number < 0))
        return found

    def _gain(self, plan: Plan) -> int:
        return len(self._features(plan) - self._seen)

    def _knobs(self, plan: Plan) -> Knobs:
        return knobs.knobs_of(self._op.signature, plan.problem.sizes)

    def _with_sizes(self, plan: Plan) -> Plan:
        """Each size a little different, and unlike the others."""
        for slot in self._sizes:
            values = self._knobs(plan)
            size, taken = knobs.read(values, slot), {knobs.read(values, other) for other in self._sizes}
            unit = min(size & -size, _ALIGNED) or 1  # Programs may need whole vectors, or whole teams.
            steps = dict.fromkeys((1, unit, 2 * unit))
            nearby = [size - step for step in steps if size - step > 2] + [size + step for step in steps]
            nearby.sort(key=taken.__contains__)
            options = self._resizer.options(plan, slot, nearby, together=slot[0] in self._required)
            plan = next((p for p in options if self._fits(p) and self._gain(p) > self._gain(plan)), plan)
        return plan

    def _with_splits(self, plan: Plan) -> Plan:
        """With another number of parts in each split sum that still has the first call's."""
        for nth, step in enumerate(plan.steps):
            if "parts" not in step.arguments or (nth, "parts", "changed") in self._features(plan):
                continue
            choice = step.choice
            fills = (choice.fill // 2, 8 * choice.fill, 2 * step.launches[0].groups)
            others = [replace(choice, fill=fill) for fill in fills if fill]
            if choice.parts > 1:
                others = [replace(choice, parts=choice.parts - 1 if choice.parts > 2 else 3)]
            for other in others:
                choices = tuple((dict(plan.choices) | {step.stage.name: other}).items())
                split = self._op.plan(plan.problem, plan.device, replace(plan.policy, choices=choices))
                if (
                    sources(split) == sources(plan)
                    and self._gain(split) > self._gain(plan)
                    and self._fits(split)
                ):
                    plan = split
                    break
        return plan

    def _with_params(self, plan: Plan, slots: Iterable[Slot], *, first: bool) -> Plan:
        """A param changes where that adds something, and at first always: one alone may change nothing."""
        for slot in slots:
            values, misses = self._knobs(plan), 0
            taken = {_read(values, other) for other in self._numbers}
            candidates = sorted(self._candidates(self._params[slot[0]], first), key=taken.__contains__)
            for value in candidates:
                if value == _read(values, slot) or misses == _MOST_MISSES:
                    continue
                other = self._turned(plan, slot, value)
                if other and (first or self._gain(other) > self._gain(plan)):
                    plan = other
                    break
                misses += slot[0] not in self._op.loose_params
        return plan

    def _candidates(self, param: Param, first: bool) -> list[float]:
        low = -math.inf if param.min is None else param.min
        high = math.inf if param.max is None else param.max
        texts = [s.text for s in self._scalars if s.kind == "bool" and param.name in names_in(s.text)]
        constants = [float(word) for text in texts for word in _NUMBER.findall(text)] + [0] * bool(texts)
        edges = [sign * each + step for each in constants for sign in (1, -1) for step in (0, 1, -1)]
        with contextlib.suppress(KeyError):  # A default may follow from other params, or from dims.
            edges += [evaluate(param.default, {})] if texts and param.default and param.type != "ints" else []
        edges = [each for each in edges if abs(each) <= _LARGEST_CONSTANT]
        inside = [low + 1, low + 2, high - 1, high - 2, (low + high) / 2, (3 * low + high) / 4]
        usual = [*_FRACTIONS, *inside, 1, -1, low, high]
        pool = [*_POSITIVE, *_NEGATIVE, *usual, *edges] if first else [*edges, *_NEGATIVE, *_POSITIVE, *usual]
        kind = float if param.type == "float" else int
        legal = [
            kind(each) for each in pool if math.isfinite(each) and low <= each <= high and kind(each) == each
        ]
        return list(dict.fromkeys(legal))

    def _turned(self, plan: Plan, slot: Slot, value: Any) -> Plan | None:
        signature, problem = self._op.signature, plan.problem
        values = knobs.turned(self._knobs(plan), {slot: value})
        if slot[0] in self._op.loose_params:
            sizes = knobs.realise(signature, values, problem.sizes.lacking, problem.inputs)
            if sizes is None:
                return None
            if all(sizes.values[name] == problem.sizes.values[name] for name in signature.dim):
                return plan.with_params(replace(problem, sizes=sizes))
            if knobs.cost(signature, sizes) > _MOST_GROWTH * knobs.cost(signature, problem.sizes):
                return None
        other = self._resizer.at(values)
        return other if other and self._fits(other) else None

    def _moved(self, plan: Plan) -> Plan:
        """Each tensor at an offset of its own, and where strides are arguments, with gaps of its own."""
        everything = list(plan.problem.views)
        plan = self._changed(plan, everything, [_shifted])
        if plan.policy.varying or not all(step.choice.literal for step in plan.steps):
            # Where a spec computes the position, even a stride of 1 is an argument.
            indexed = {buffer.tensor for step in plan.steps for buffer in step.stage.indexed}
            plan = self._changed(plan, [name for name in everything if name in indexed], [_spread], units=[1])
            plan = self._changed(plan, everything, [_widened, partial(_widened, outermost=True)])
        return plan

    def _changed(
        self, plan: Plan, names: Collection[str], ways: Iterable[Change], units: Sequence[int] = _UNITS
    ) -> Plan:
        """With these tensors changed in the first way that keeps the programs, each by another amount."""
        views = plan.problem.views
        # An output that is written in place must remain the very view of its input.
        keys = list(views.values() if plan.problem.aliased else views)
        wanted = [key for name, key in zip(views, keys) if name in names]
        for change, unit in itertools.product(ways, units):
            changed = {
                name: change(view, unit * (1 + wanted.index(key))) if key in wanted else view
                for (name, view), key in zip(views.items(), keys)
            }
            other = self._resizer.with_views(plan, changed) if changed != views else None
            if other and self._fits(other):
                return other
        return plan


def _read(values: Knobs, slot: Slot) -> Any:
    name, axis = slot
    return values[name] if axis is None else values[name][axis]


def _shifted(view: View, distance: int) -> View:
    return replace(view, offset=view.offset + distance)


def _spread(view: View, gap: int) -> View:
    """With so many elements of memory after each of its own."""
    return _with_steps(view, [step * (1 + gap) for step in view.steps])


def _widened(view: View, gap: int, outermost: bool = False) -> View:
    """With a wider gap along each axis whose stride is above 1, or along the outermost only."""
    axes = [axis for axis in memory_order(view.steps) if view.shape[axis] > 1 and abs(view.steps[axis]) > 1]
    steps, growth = list(view.steps), 0
    for axis in reversed(axes[:1] if outermost else axes):
        steps[axis] += (growth + gap) * (1 if steps[axis] > 0 else -1)
        growth = (growth + gap) * view.shape[axis]
    return _with_steps(view, steps)


def _with_steps(view: View, steps: Sequence[int]) -> View:
    before = span(view.shape, tuple(steps))[0] - span(view.shape, view.steps)[0]
    return replace(view, steps=tuple(steps), offset=view.offset + before)
