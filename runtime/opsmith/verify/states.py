"""Holds each step of a recurrence to the reference's step from the kernel's own states.

Where a step mixes elements, radii would else grow by a factor with each step, and soon allow anything.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opsmith.backend.base import Buffer
from opsmith.core.dtypes import Array
from opsmith.core.model import Value
from opsmith.core.problem import View
from opsmith.core.views import reshaped
from opsmith.execute.generated import Generated
from opsmith.plan import Plan
from opsmith.plan.scratch import scratch_view

from .layouts import window
from .radii import Ball, loaded


def state_names(plan: Plan) -> list[str]:
    return [name for step in plan.steps if step.stage.recurrence for name in step.stage.recurrence.states]


def checked_values(op: Generated, plan: Plan) -> dict[str, Value]:
    """The other floats that its steps may store, if they are cheap to check or kept for a gradient."""
    kept = op.definition.keepable if plan.policy.keeps else ()
    values = (value for step in plan.steps if not step.stage.recurrence for value in step.stage.values)
    return {v.name: v for v in values if v.kind == "float" and (v.level != "element" or v.name in kept)}


def stored_views(op: Generated, plan: Plan) -> dict[str, View]:
    """How its states and checked values would lie in scratch memory, with one axis for each dim."""
    definition, views = op.definition.route_of(plan.first_stage), {}
    for name in (*state_names(plan), *checked_values(op, plan)):
        value = definition.values[name]
        view = scratch_view(definition, plan.problem, value)
        shape = tuple(map(plan.problem.sizes.count, value.dims))
        views[name] = View(*reshaped(view.shape, view.steps, shape), 0, view.dtype)
    return views


def left_by(plan: Plan, allocated: Sequence[Buffer], views: Mapping[str, View]) -> dict[str, Array]:
    """Those of these values that a run has stored, given the buffers that it has allocated."""
    workspace, found = [each for step in plan.steps for each in step.workspace.items()], {}
    for (buffer, nbytes), memory in zip(reversed(workspace), reversed(allocated)):
        view = views.get(buffer.tensor) if buffer.role == "scratch" else None
        if view and 0 not in view.shape and view.nbytes <= nbytes:  # A slice of it takes less.
            plan.device.download(image := np.empty(view.nbytes, np.uint8), memory)
            found[buffer.tensor] = window(image, view)
    return found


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
