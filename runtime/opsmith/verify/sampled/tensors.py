"""What a run reads and leaves on the device, as nodes that a traced reference can read too."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opsmith.backend.base import Buffer
from opsmith.core.broadcasts import aligned
from opsmith.core.dtypes import FLOAT64, Array, computed
from opsmith.core.errors import ArgumentError
from opsmith.core.model import Definition, Value, rest_text
from opsmith.core.problem import Problem, View
from opsmith.core.sizes import Shape
from opsmith.core.views import reshaped, span
from opsmith.plan import Plan
from opsmith.plan.scratch import scratch_view

from ..lazy import nodes
from ..lazy.nodes import Evaluation, Index, Node
from ..radii import Ball, loaded
from ..radii.dispatch import Traced
from ..statements import assigned
from .resident import Resident


@dataclass(frozen=True)
class Stored:
    value: Value
    buffer: Buffer
    view: View


class Results:
    """Where a run leaves its outputs, and those of the spec's statements that later stages read.

    `variables` are the arrays of the traced reference.
    """

    def __init__(
        self, definition: Definition, plan: Plan, resident: Resident, variables: Mapping[str, Node]
    ) -> None:
        self._values, self._resident, self._variables = definition.values, resident, variables
        # A fusion takes over values of the stage before it.
        self._steps = {v.name: number for number, step in enumerate(plan.steps) for v in step.stage.values}
        problem = plan.problem
        self.outputs: dict[str, Stored] = {}
        kept = []
        summed = {step.stage.sums for step in plan.steps if step.stage.sums}
        for name in sorted(definition.writers(problem.outputs, summed)):
            value, output = self._values[name], self._values[name].output or ""
            self.outputs[output] = Stored(value, resident.buffers[output], problem.views[output])
            is_moved = problem.sizes.order(problem.signature.tensors[output])
            if problem.views[output].dtype == computed(value.kind, problem.acc) and not is_moved:
                kept.append(self.outputs[output])
        for buffer, nbytes, memory in resident.workspace:
            if buffer.role == "scratch":
                value = self._values[buffer.tensor]
                view = scratch_view(definition, problem, value)
                if view.nbytes == nbytes:
                    kept.append(Stored(value, memory, view))
        self.statements = {each.value.name: each for each in kept if _is_statement(each.value, variables)}

    def read(self, stored: Stored, index: Index, view: View | None = None) -> Array:
        return self._resident.read(stored.buffer, stored.view.dtype, _places(view or stored.view, index))

    def given(self, value: Value) -> dict[Node, Node]:
        """For each stored statement that a value follows from, a node that reads it from the device.

        None is of its reader's own stage, which may come to the same result another way, as with a variance.
        """
        stored, computed_again, waiting = set(), set(), [value]
        while waiting:
            reader = waiting.pop()
            for name in self._values.keys() & set(reader.reads):
                if name in self.statements and self._steps[name] < self._steps.get(reader.name, 0):
                    stored.add(name)
                elif name not in computed_again:
                    computed_again.add(name)
                    waiting.append(self._values[name])
        return {self._variables[name]: self._reader(name) for name in sorted(stored - computed_again)}

    def _reader(self, name: str) -> Node:
        stored = self.statements[name]
        has_rest = any(value.text == rest_text(name) for value in self._values.values())

        def read(evaluation: Evaluation, index: Index, view: View) -> Any:
            nodes.literally(*index)
            elements = loaded(self.read(stored, index, view), evaluation.precision)
            if not has_rest:
                return elements
            ball = elements.ball  # The kernels also read what the rounding of this mean left.
            rest = np.where(np.isfinite(ball.value), 3 * ball.precision.unit * np.abs(ball.value), 0)
            return Traced(Ball(ball.value, ball.radius + rest, ball.precision))

        view = replace(stored.view, dtype=computed(stored.value.kind, FLOAT64))
        return _in_memory(view, self._variables[name].shape, read)


def _is_statement(value: Value, variables: Collection[str]) -> bool:
    """Lowering adds values of its own, and the reference may use their names for something else."""
    return value.name in variables and assigned(value.text) == value.name


def repeating(problem: Problem, name: str, blocks: Mapping[str, Any]) -> Node:
    """An input whose memory repeats its block, with one axis for each index. The block may come later."""
    sizes, tensor, view = problem.sizes, problem.signature.tensors[name], problem.views[name]
    full = sizes.full_shape(tensor)
    own = aligned(view.steps, len(full), 0) if tensor.broadcast else view.with_shape(full).steps
    steps = tuple(0 if is_one else step for step, is_one in zip(own, sizes.stretched_axes(tensor)))

    def read(evaluation: Evaluation, index: Index, view: View) -> Any:
        places = _places(view, index) % evaluation.period
        return nodes.moved(blocks[name], lambda block: block[places])

    if order := sizes.order(tensor):
        full, steps = (tuple(each[axis] for axis in order) for each in (full, steps))
    whole = View(full, steps, span(view.shape, view.steps)[0], computed(tensor.kind, FLOAT64))
    return _in_memory(whole, tuple(sizes.count(dim) for dim in tensor.dims), read)


def _places(view: View, index: Index) -> Array:
    return np.asarray(
        sum((at * step for at, step in zip(index, view.steps) if step), nodes.FIRST + view.offset)
    )


def _in_memory(view: View, shape: Shape, read: Callable[[Evaluation, Index, View], Any]) -> Node:
    """A view's elements in another shape. Where steps can express that, each axis keeps the data's period."""
    with contextlib.suppress(ArgumentError):
        view = replace(view, shape=shape, steps=reshaped(view.shape, view.steps, shape)[1])

    def compute(evaluation: Evaluation, index: Index) -> Any:
        evaluation.spend(math.prod(nodes.joint_shape([at for at, step in zip(index, view.steps) if step])))
        return read(evaluation, index, view)

    return nodes.reshaped(Node(view.shape, view.dtype, compute), shape)
