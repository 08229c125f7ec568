"""Lets a gradient take over what its forward call computed, so that it need not run that again.

Both halves are the generated operators with more tensors: outputs for the forward one, and inputs for its
gradient. Those take the place of scratch memory, so the programs, and their verdicts, are the operators' own.
A product is stored only on demand, which takes a plan of its own.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from .backend.base import Device
from .core.environment import Watch
from .core.errors import ArgumentError
from .core.expressions import evaluate, names_in
from .core.model import Buffer, Definition, Value
from .core.problem import Problem
from .core.signature import Dim, Signature, Tensor
from .core.views import reshaped
from .dispatch import Dispatcher, Settings
from .execute.call import own_keyword
from .execute.memo import Memo
from .execute.staging import Staged
from .operator import Operator
from .plan import Plan
from .plan.plan import Step
from .plan.policy import DEFAULT, Policy
from .plan.schedules.streams.shape import MOST_INNER
from .plan.scratch import model_of, scratch_view
from .plan.shortcuts import needed_for
from .verify.calls import enforce


def keeping(op: Operator) -> Relay | None:
    """The operator with the outputs that its gradient can start from, if there are any.

    Its `gradient` takes them. `signature.gradient.saved` says under which names.
    """
    gradient, record = op.gradient, op.signature.gradient
    if not (gradient and record):
        return None
    definition, signature, backward = op.definition, op.signature, gradient.signature
    route = gradient.definition if definition.keepable else gradient.definition.streaming
    theirs = {name: value for name, value in (route.values if route else {}).items() if not value.output}
    names = (name for name in definition.kept + definition.keepable if name in theirs)
    kept = {own_keyword(backward, f"kept_{name}"): name for name in names}
    if not kept:
        return None
    switch = _switch(op, gradient) if definition.keepable else None
    if switch:
        signature, backward = (replace(each, dims=(*each.dims, switch)) for each in (signature, backward))
    outputs = tuple(
        _tensor(name, definition.values[value], definition, switch) for name, value in kept.items()
    )
    if laid_out := [name for name, value in kept.items() if model_of(definition, definition.values[value])]:
        channels_last = (*signature.layouts["channels_last"], *laid_out)
        signature = replace(signature, layouts={**signature.layouts, "channels_last": channels_last})
    results = (
        tensor
        for tensor in op.signature.outputs
        if tensor.name in theirs and not (tensor.at or tensor.sum_to)
    )
    shared = {own_keyword(gradient.signature, f"kept_{tensor.name}"): tensor for tensor in results}
    inputs = (
        *outputs,
        *(replace(tensor, name=name, like=None, also_like=()) for name, tensor in shared.items()),
    )

    backward = replace(backward, inputs=(*backward.inputs, *(replace(t, default="0") for t in inputs)))
    values = kept | {name: tensor.name for name, tensor in shared.items()}
    saved = {name: name for name in kept} | {tensor.name: name for name, tensor in shared.items()}
    signature = replace(signature, outputs=signature.outputs + outputs, gradient=replace(record, saved=saved))
    return Relay(op, signature, kept, switch, Relay(gradient, backward, values, switch))


def _switch(op: Operator, gradient: Operator) -> Dim:
    """A further dim of each kept product. It is 0 for sums that are short enough to stream."""
    name, lengths = "Kept", []
    while name in op.signature.dim or name in gradient.signature.dim:
        name += "X"
    for stage in op.definition.stages if op.definition.streaming or gradient.definition.streaming else ():
        if stage.contraction and any(value.name in op.definition.keepable for value in stage.values):
            dims = (op.signature.dim[dim] for dim in stage.contraction.summed.values())
            lengths.append(" * ".join(f"size({dim.name})" if dim.ranks else dim.name for dim in dims))
    tests = " or ".join(f"{length} > {MOST_INNER}" for length in lengths)
    return Dim(name, size=f"1 if {tests} else 0" if tests else "1")


def takes_products(op: Operator, switches: Mapping[str, object]) -> bool:
    """Whether the gradient reads a product that `op` can keep, given some `bool` and `choice` params."""
    assert op.gradient
    definition = op.gradient.definition
    signature = definition.signature
    facts: dict[str, object] = dict.fromkeys(signature.input_names, False)
    facts |= dict.fromkeys(signature.param_names, math.nan)
    for param in signature.params:
        if param.name in switches:
            facts[param.name] = switches[param.name]
        elif param.type in ("bool", "choice") and param.default and not names_in(param.default):
            facts[param.name] = evaluate(param.default, {})
    needed, _ = needed_for(definition.writers(signature.output_names), definition, facts)
    return not needed.isdisjoint(op.definition.keepable)


def _tensor(name: str, value: Value, definition: Definition, switch: Dim | None) -> Tensor:
    words = [dim + "..." * bool(definition.signature.dim[dim].ranks) for dim in value.dims]
    if model := model_of(definition, value):  # Its channels must be one axis, the second.
        first, second = (len(axis.dims) for axis in model.axes[:2])
        words[: first + second] = (f"({' '.join(axis.dims)})" for axis in model.axes[:2])
    shape = " ".join([*words, switch.name] if switch else words)
    is_wide = value.kind == "float" and value.narrow is None
    return Tensor(name, shape, "acc" if is_wide else value.kind)


class _Keeper(Operator):
    """The operator with plans that store its products, and so can hand them over."""

    def __init__(self, op: Operator) -> None:
        vars(self).update(vars(op))
        self._dispatcher = Dispatcher(self)

    def plan(self, problem: Problem, device: Device, policy: Policy = DEFAULT) -> Plan:
        return super().plan(problem, device, replace(policy, keeps=True))


class Relay(Operator):
    def __init__(
        self,
        op: Operator,
        signature: Signature,
        values: Mapping[str, str],
        switch: Dim | None,
        gradient: Relay | None = None,
    ) -> None:
        """`values` has the value of each added tensor. Kept products have a `switch`."""
        vars(self).update(
            {name: getattr(op, name) for name in ("name", "folder", "package_name", "running_folder")}
        )
        self.definition = replace(op.definition, signature=replace(signature, overloads=()))
        self._op, self._values, self._gradient = op, values, gradient
        self._dispatcher = _Handing(self, op, values, switch)
        self._prepared = Memo()

    @cached_property
    def gradient(self) -> Operator | None:
        return self._gradient

    def _run_checked(self, plan: Plan, staged: Staged) -> None:
        call = staged.call
        inputs = {name: array for name, array in call.inputs.items() if name not in self._values}
        enforce(
            self._op.verify(
                **inputs, **call.params, outputs=[n for n in call.wanted if n not in self._values]
            )
        )
        staged.run(plan)


class _Handing(Dispatcher):
    """Finds the plan of the call without the added tensors, and then puts them in."""

    def __init__(self, relay: Relay, op: Operator, values: Mapping[str, str], switch: Dim | None) -> None:
        super().__init__(relay)
        self._own, self._values = op, values
        self._switch, self._keeper = switch and switch.name, _Keeper(op)._dispatcher

    def plan(
        self, problem: Problem, device: Device, *, may_defer: bool = False, settings: Settings | None = None
    ) -> tuple[Plan, Watch]:
        views = {name: view for name, view in problem.views.items() if name not in self._values}
        uploaded = {name: view for name, view in problem.uploaded.items() if name in views}
        values, planner = dict(problem.sizes.values), self._own._dispatcher
        if keeps := self._switch and values.pop(self._switch):
            for name, unit in planner.varied.items():
                self._keeper.vary([name], unit)
            planner = self._keeper
        sizes = replace(problem.sizes, values=values)
        own = replace(problem, signature=self._own.signature, sizes=sizes, views=views, uploaded=uploaded)
        plan, watch = planner.plan(own, device, may_defer=may_defer)
        definition = self._own.definition.route_of(plan.first_stage)
        tensors = {
            value: name
            for name, value in self._values.items()
            if (keeps or not self._switch) and _can_stand_in(problem, name, own, definition, value)
        }
        steps = plan.steps
        if problem.signature.forward:
            steps, tensors = _resumed(steps, own, tensors)
        else:
            assert not keeps or len(tensors) == len(self._values)
        lent = {Buffer("scratch", value) for value in tensors}
        steps = tuple(
            replace(
                step,
                workspace={buffer: nbytes for buffer, nbytes in step.workspace.items() if buffer not in lent},
                borrowed={**step.borrowed, **tensors},
            )
            for step in steps
        )
        return Plan(problem, device, steps, plan.policy), watch


def _can_stand_in(problem: Problem, tensor: str, own: Problem, definition: Definition, value: str) -> bool:
    """Whether a tensor lies as the value's scratch memory would."""
    view = problem.views.get(tensor)
    if not view or value not in definition.values:
        return False
    scratch = scratch_view(definition, own, definition.values[value])
    try:
        _, steps = reshaped(scratch.shape, scratch.steps, view.shape)
    except ArgumentError:
        return False
    moves_alike = all(n == 1 or a == b for n, a, b in zip(view.shape, view.steps, steps))
    return (moves_alike or 0 in view.shape) and (view.offset, view.dtype) == (0, scratch.dtype)


def _resumed(
    steps: Sequence[Step], problem: Problem, given: Mapping[str, str]
) -> tuple[tuple[Step, ...], dict[str, str]]:
    """The steps that a gradient still needs, and those of the given values that none of them computes."""
    kept: list[Step] = []
    read: set[str] = set()
    for step in reversed(steps):
        names = {value.name for value in step.stage.values}
        if any(value.output in problem.outputs for value in step.stage.values) or names & read - given.keys():
            kept.insert(0, step)
            read |= step.stage.outside_reads
    computed = {value.name for step in kept for value in step.stage.values}
    return tuple(kept), {value: name for value, name in given.items() if value not in computed}
