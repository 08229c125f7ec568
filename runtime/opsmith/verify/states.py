"""Holds each step of a recurrence to the reference's step from the kernel's own states.

Where a step mixes elements, radii would else grow by a factor with each step, and soon allow anything.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from opsmith.backend.base import Buffer
from opsmith.core.dtypes import Array
from opsmith.core.model import Value
from opsmith.execute.generated import Generated
from opsmith.plan import Plan

from .radii import Ball, loaded


def state_names(plan: Plan) -> list[str]:
    return [name for step in plan.steps if step.stage.recurrence for name in step.stage.recurrence.states]


def checked_values(op: Generated, plan: Plan) -> dict[str, Value]:
    """The floats that its steps may store, and that are cheap to check or else kept for a gradient."""
    kept = op.definition.keepable if plan.policy.keeps else ()
    values = (value for step in plan.steps if not step.stage.recurrence for value in step.stage.values)
    return {v.name: v for v in values if v.kind == "float" and (v.level != "element" or v.name in kept)}


def left_by(plan: Plan, allocated: Sequence[Buffer], more: Iterable[str] = ()) -> dict[str, Array]:
    """The states of a run and `more` of its values, given the buffers that it has allocated."""
    problem, wanted, states = plan.problem, [*state_names(plan), *more], {}
    values = {value.name: value for step in plan.steps for value in step.stage.values}
    workspace = [each for step in plan.steps for each in step.workspace.items()]
    for (buffer, nbytes), memory in zip(reversed(workspace), reversed(allocated)):
        if buffer.role == "scratch" and buffer.tensor in wanted:
            value = values[buffer.tensor]
            dtype = problem.stored_type(value.name, values)
            state = np.empty([problem.sizes.count(dim) for dim in value.dims], dtype)
            if 0 < state.nbytes <= nbytes:  # A slice of it takes less.
                plan.device.download(state.reshape(-1).view(np.uint8), memory)
                states[value.name] = state
    return states


def store_step(name: str, tensor: Any, axis: int, step: slice, value: Any) -> None:
    """Stands in for the helper of that name in a reference."""
    key, precision = (*[slice(None)] * axis, step), tensor.ball.precision
    watch = precision.watch
    if name in watch.states:
        if name not in watch.steps:
            watch.steps[name] = Ball(np.zeros_like(tensor.ball.value), np.zeros(tensor.shape), precision)
        expected = tensor.lift(value)
        watch.steps[name].value[key], watch.steps[name].radius[key] = expected.value, expected.radius
        value = loaded(watch.states[name][key], precision)
    tensor[key] = value
