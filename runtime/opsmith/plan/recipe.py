"""Makes the plan of a new length from that of another, with no planning.

The schedules lay out a problem whose varying numbers are symbols. A recipe is that trace, compiled.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from opsmith.backend.base import Buffer as Memory
from opsmith.core.model import Definition
from opsmith.core.problem import Problem, View
from opsmith.core.symbols import Trace, is_symbol
from opsmith.core.views import Ints

from .grid import Grid
from .marks import loose_params, with_marks
from .plan import Launch, Plan, Recipe, Step, _Command
from .policy import Mark

_FORMATS = {"float32": "f", "float64": "d", "int64": "q", "uint32": "I", "uint64": "Q"}
_SAME_VIEW = "(v := views[{0}]).shape == {1} and v.offset == {2} and (v.steps == {3} or {4}(v, {3}))"

# Of one step: its packed arguments, the work-groups of each launch, the bytes of its buffers, and its flops.
Numbers = tuple[bytes, list[int], list[int], int]


def open_problem(
    definition: Definition, problem: Problem, varying: Sequence[tuple[Mark, int]]
) -> tuple[Trace, Problem] | None:
    """A trace that takes the problems like this one, and all of those as one problem with symbols.

    None if a dim that would vary is empty. A number that its unit does not divide gets a smaller unit.
    """
    trace = Trace("values", "views", exact=False)
    values, views = problem.sizes.values, problem.views
    symbols: dict[Mark, Any] = {}
    for (name, axis), unit in varying:
        if name in values:
            where = "values[{}]" if axis is None else "values[{}][{}]"
            value = values[name] if axis is None else values[name][axis]
        else:
            where = "views[{}].offset" if axis is None else "views[{}].steps[{}]"
            value = views[name].offset if axis is None else views[name].steps[axis]
        unit = math.gcd(unit, value)
        symbols[name, axis] = unit * trace.atom(int(value) // unit, f"{where} // {unit}", name, axis)
    for name in sorted(loose_params(definition)):
        symbols[name, None] = trace.atom(values[name], "values[{}]", name)
    opened = with_marks(problem, symbols)
    lengths = [n for dim in problem.signature.dims for n in opened.sizes.extents(dim.name) if is_symbol(n)]
    if not all(length > 0 for length in lengths):
        return None
    trace.guard("values == {}", opened.sizes.values)
    for name, view in opened.views.items():
        trace.guard(_SAME_VIEW, name, view.shape, view.offset, view.steps, _moves_alike)
    return trace, opened


def _moves_alike(view: View, steps: Ints) -> bool:
    """The step of an axis of length 1 may be anything."""
    return all(own == step or length == 1 for own, step, length in zip(view.steps, steps, view.shape))


class TracedRecipe(Recipe):
    def __init__(self, plan: Plan, trace: Trace, grids: Sequence[tuple[Grid, Sequence[Launch]]]) -> None:
        """`plan` is the one that was traced. The grids of its steps, and their launches, hold the symbols."""
        self.plan = plan
        self._trace = trace
        self._grids = grids

    def plan_for(self, problem: Problem) -> Plan | None:
        numbers = self._function(problem.sizes.values, problem.views)
        return None if numbers is None else _Derived(self, problem, numbers)

    @cached_property
    def _function(self) -> Callable[..., list[Numbers] | None]:
        trace, results = self._trace, []
        for grid, launches in self._grids:
            dtypes, fields = zip(*grid.prelude.fields().values())
            pack = struct.Struct("=" + "".join(_FORMATS[dtype.name] for dtype in dtypes)).pack
            # A kernel without work-groups is not built, so it must stay without.
            groups = [launch.groups if launch.groups > 0 else 0 for launch in launches]
            packed = trace.atom(0, "{}(*{})", pack, fields)
            results.append((packed, groups, list(grid.workspace.values()), grid.flops))
        return trace.function(results)


class _Derived(Plan):
    """Holds what a launch needs, and makes the rest when it is asked for."""

    def __init__(self, recipe: Recipe, problem: Problem, numbers: list[Numbers]) -> None:
        self._traced = traced = recipe.plan
        self._numbers = numbers
        self._arguments = [each[0] for each in numbers]
        self.checks, self.has_tables, self._copies = traced.checks, traced.has_tables, traced._copies
        self._sizes_checked = "sizes" not in self.checks
        self.recipe, self.problem, self.device, self.policy = recipe, problem, traced.device, traced.policy

    @cached_property
    def steps(self) -> tuple[Step, ...]:  # type: ignore[override]
        steps = []
        for step, (packed, groups, sizes, flops) in zip(self._traced.steps, self._numbers):
            fields = np.frombuffer(packed, [(name, value.dtype) for name, value in step.arguments.items()])[0]
            steps.append(
                replace(
                    step,
                    launches=tuple(replace(launch, groups=n) for launch, n in zip(step.launches, groups)),
                    arguments=dict(zip(step.arguments, fields)),
                    workspace=dict(zip(step.workspace, sizes)),
                    flops=flops,
                )
            )
        return tuple(steps)

    @cached_property
    def _commands(self) -> tuple[list[Memory | None], list[_Command]]:
        shared, commands = self._traced._commands
        own = []
        for (kernels, slots, _, flags), (_, groups, sizes, _) in zip(commands, self._numbers):
            launches = [(kernel, n, size) for (kernel, _, size), n in zip(kernels, filter(None, groups))]
            own.append(tuple.__new__(_Command, (launches, slots, sizes, flags)))
        return shared, own

    def _pending_flag(self, position: int) -> Memory:
        return self._traced._pending_flag(position)
