"""Makes a problem smaller or larger while it still runs the same programs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from opsmith.core.problem import View
from opsmith.core.sizes import Shape
from opsmith.core.views import memory_order, span
from opsmith.execute.generated import Generated
from opsmith.plan import Plan

from . import knobs
from .harness import guard_elements
from .knobs import Knobs, Slot

Likeness = Callable[["Plan"], Hashable]  # what a resized plan must have in common with the original

_ALIGNMENT = 64  # in elements; no plan looks further than this
_WIDEST_GAP = 4096
_SHORT = 3  # an axis of this length has a first, a middle and a last element

# Planning takes milliseconds for each stage. After so many in vain, a large plan changes only its batch.
_LARGE = 1 << 17
_MOST_MISSES = 60
_HUGE = 1 << 20  # above this, a knob that could be halved is next quartered


def sources(plan: Plan) -> tuple[str, ...]:
    return tuple(step.source for step in plan.steps)


def schedules(plan: Plan) -> tuple[tuple[str, str], ...]:
    return tuple((step.stage.name, step.choice.schedule) for step in plan.steps)


def cost(plan: Plan) -> float:
    problem = plan.problem
    return knobs.cost(problem.signature, problem.sizes)


def footprint(op: Generated, plan: Plan) -> float:
    """What it takes to check every element: the cost, or the size of the largest buffer or statement."""
    problem = plan.problem
    buffers = [view.offset + span(view.shape, view.steps)[1] for view in problem.views.values()]
    statements = [problem.sizes.count(*value.dims) for value in op.definition.values.values()]
    return max(cost(plan), *buffers, *statements, plan.scratch_bytes / 64)


class Resizer:
    """Plans of other sizes that have the choices, stride patterns and `likeness` of one plan."""

    def __init__(self, op: Generated, plan: Plan, likeness: Likeness) -> None:
        self._op = op
        self.original = plan
        self._likeness = likeness
        self._misses = 0

    @cached_property
    def placed(self) -> Plan:
        """The original, with its tensors near the start of their buffers if it can be."""
        return self.at(_knobs(self.original)) or self.original

    def at(self, values: Knobs) -> Plan | None:
        """The plan for these knobs, with its tensors near the start of their buffers, if it is alike."""
        original, problem = self.original, self.original.problem
        sizes = knobs.realise(problem.signature, values, problem.sizes.lacking, problem.inputs)
        if sizes is None:
            return None
        shapes = {name: sizes.shape(problem.signature.tensors[name]) for name in problem.views}
        if any(len(shapes[name]) != len(view.shape) for name, view in problem.views.items()):
            return None
        guard = guard_elements(original.device)
        tried = []
        for restride in (_with_narrow_gaps, _with_same_gaps, _with_same_steps):
            views = {
                name: _placed(view, shapes[name], restride(view, shapes[name]), guard)
                for name, view in problem.views.items()
            }
            if views in tried:
                continue
            tried.append(views)
            plan = self._op.replan(original, replace(problem, sizes=sizes, views=views))
            if self._likeness(plan) == self._likeness(original):
                return plan
            self._misses += len(plan.steps) * (cost(plan) > _LARGE)
        return None

    def with_views(self, plan: Plan, views: Mapping[str, View]) -> Plan | None:
        """One of its plans with the tensors in other places, if that is alike."""
        other = self._op.replan(self.original, replace(plan.problem, views=views))
        return other if self._likeness(other) == self._likeness(self.original) else None

    def shrink(self, plan: Plan, limit: float, long: Collection[str] = ()) -> Plan:
        """Halves the largest knob that it can, those in `long` last, until the cost is within `limit`."""
        names = knobs.shaping_names(plan.problem.signature)
        stuck: set[Slot] = set()
        moved: set[Slot] = set()
        idle: set[Slot] = set()  # those that can shrink, but do not decide the cost as yet
        while cost(plan) > limit:
            values = _knobs(plan)
            free = [slot for slot in knobs.slots(values, names) if slot not in stuck | idle]
            if not free:
                break
            first = [slot for slot in free if slot[0] not in long and knobs.read(values, slot) > _SHORT]
            slot = max(first or free, key=lambda slot: knobs.read(values, slot))
            sizes = _halves(knobs.read(values, slot))
            if cost(plan) > _HUGE and len(sizes) > 1:
                quarter = _halves(sizes[0])[:1] if slot in moved and sizes[0] > 2 * _SHORT else []
                sizes = quarter + sizes[:-1]  # The last seldom fits where half does not.
            moved.add(slot)
            stuck.add(slot)
            for other in self.options(plan, slot, sizes):
                stuck.discard(slot)
                idle.add(slot)
                if 0 < cost(other) < cost(plan):
                    plan, idle = other, set()
                    break
        return plan

    def grow(self, plan: Plan, least: float, limit: float, long: Collection[str] = ()) -> Plan:
        """Doubles sizes until none is trivial, and then the smallest, of `long` if given, up to a cost."""
        names = knobs.size_names(plan.problem.signature)
        stuck: set[Slot] = set()
        while True:
            values = _knobs(plan)
            free = [slot for slot in knobs.slots(values, names) if slot not in stuck]
            wanted = [slot for slot in free if knobs.read(values, slot) < _SHORT]
            if not wanted and cost(plan) < least:
                wanted = [slot for slot in free if slot[0] in long or not long]
            if not wanted:
                return plan
            slot = min(wanted, key=lambda slot: knobs.read(values, slot))
            size = knobs.read(values, slot)
            options = self.options(plan, slot, [2 * size + 1, 2 * size] if size < least else [])
            larger = next((other for other in options if cost(other) <= max(limit, cost(plan))), None)
            if larger is None or knobs.read(_knobs(larger), slot) <= size:
                stuck.add(slot)
            else:
                plan = larger

    def options(self, plan: Plan, slot: Slot, sizes: list[int], *, together: bool = True) -> Iterator[Plan]:
        """Plans with one knob changed, or else with all those of its value, which `require` may tie to it."""
        if self._misses > _MOST_MISSES and slot[0] != plan.problem.signature.outermost:
            return
        values = _knobs(plan)
        every = knobs.slots(values, knobs.shaping_names(plan.problem.signature))
        equal = [other for other in every if knobs.read(values, other) == knobs.read(values, slot)]
        for moved in [[slot], equal] if together and len(equal) > 1 else [[slot]]:
            for size in sizes:
                if found := self.at(knobs.turned(values, dict.fromkeys(moved, size))):
                    yield found


def _knobs(plan: Plan) -> Knobs:
    return knobs.knobs_of(plan.problem.signature, plan.problem.sizes)


def _halves(size: int) -> list[int]:
    """Sizes to try in place of this one: about half, with its remainder by the powers of two below that."""
    halves = [size // 2 // unit * unit + size % unit for unit in (_ALIGNMENT, 16, 4, 1) if 2 * unit <= size]
    return [half for half in dict.fromkeys([*halves, 2]) if half < size]


def _placed(view: View, shape: Shape, steps: Shape, guard: int) -> View:
    before = span(shape, steps)[0]
    return View(shape, steps, guard + before + (view.offset - before) % _ALIGNMENT, view.dtype)


def _with_narrow_gaps(view: View, shape: Shape) -> Shape:
    return _restrided(view, shape, lambda gap: min(gap, _WIDEST_GAP + gap % _ALIGNMENT))


def _with_same_gaps(view: View, shape: Shape) -> Shape:
    return _restrided(view, shape, lambda gap: gap)


def _with_same_steps(view: View, shape: Shape) -> Shape:
    """The steps themselves, as in a slice. A tensor that has grown has no room for them."""
    fits = all(new <= old for new, old in zip(shape, view.shape))
    return view.steps if fits else _with_same_gaps(view, shape)


def _restrided(view: View, shape: Shape, narrow: Callable[[int], int]) -> Shape:
    """Steps for `shape` with the order, directions, broadcast axes and gaps of the view."""
    steps = [0] * len(shape)
    old_extent = new_extent = 1
    for axis in reversed(memory_order(view.steps)):
        step, length = abs(view.steps[axis]), view.shape[axis]
        if length <= 1:  # Its step was never used, so it may hold anything.
            steps[axis] = new_extent
            new_extent *= max(shape[axis], 1)
        elif step:
            gap = step - old_extent
            new = new_extent + narrow(gap) if gap >= 0 else step  # Overlapping windows stay as they are.
            steps[axis] = new if view.steps[axis] > 0 else -new
            old_extent, new_extent = step * length, new * max(shape[axis], 1)
    return tuple(steps)
