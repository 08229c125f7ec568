"""Lets a gradient take over what its forward call computed, so that it need not run that again.

Both halves are the generated operators with more tensors: outputs for the forward one, and inputs for its
gradient. Those take the place of scratch memory, so the programs, and their verdicts, are the operators' own.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from .backend.base import Device
from .core.environment import Watch
from .core.model import Buffer, Definition, Value
from .core.problem import Problem, View
from .core.signature import Signature, Tensor
from .dispatch import Dispatcher, Settings
from .execute.call import own_keyword
from .execute.memo import Memo
from .execute.staging import Staged
from .operator import Operator
from .plan import Plan
from .plan.plan import Step
from .verify.calls import enforce


def keeping(op: Operator) -> Relay | None:
    """The operator with the outputs that its gradient can start from, if there are any.

    Its `gradient` takes them. `signature.gradient.saved` says under which names.
    """
    gradient, record = op.gradient, op.signature.gradient
    if not (gradient and record and op.definition.kept and gradient.definition.streaming):
        return None
    theirs = {name: value for name, value in gradient.definition.streaming.values.items() if not value.output}
    kept = {
        own_keyword(gradient.signature, f"kept_{name}"): name for name in op.definition.kept if name in theirs
    }
    if not kept:
        return None
    outputs = tuple(_tensor(name, theirs[value], op.signature) for name, value in kept.items())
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

    signature = replace(
        gradient.signature, inputs=(*gradient.signature.inputs, *(replace(t, default="0") for t in inputs))
    )
    resumed = Relay(gradient, signature, kept | {name: tensor.name for name, tensor in shared.items()})
    saved = {name: name for name in kept} | {tensor.name: name for name, tensor in shared.items()}
    signature = replace(
        op.signature, outputs=op.signature.outputs + outputs, gradient=replace(record, saved=saved)
    )
    return Relay(op, signature, kept, resumed)


def _tensor(name: str, value: Value, signature: Signature) -> Tensor:
    shape = " ".join(dim + "..." * bool(signature.dim[dim].ranks) for dim in value.dims)
    return Tensor(name, shape, "acc" if value.kind == "float" else value.kind)


class Relay(Operator):
    def __init__(
        self, op: Operator, signature: Signature, values: Mapping[str, str], gradient: Relay | None = None
    ) -> None:
        """`values` has the value of each added tensor."""
        vars(self).update(
            {name: getattr(op, name) for name in ("name", "folder", "package_name", "running_folder")}
        )
        self.definition = replace(op.definition, signature=replace(signature, overloads=()))
        self._op, self._values, self._gradient = op, values, gradient
        self._dispatcher = _Handing(self, op, values)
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

    def __init__(self, relay: Relay, op: Operator, values: Mapping[str, str]) -> None:
        super().__init__(relay)
        self._own, self._values = op, values

    def plan(
        self, problem: Problem, device: Device, *, may_defer: bool = False, settings: Settings | None = None
    ) -> tuple[Plan, Watch]:
        views = {name: view for name, view in problem.views.items() if name not in self._values}
        uploaded = {name: view for name, view in problem.uploaded.items() if name in views}
        own = replace(problem, signature=self._own.signature, views=views, uploaded=uploaded)
        plan, watch = self._own._dispatcher.plan(own, device, may_defer=may_defer)
        definition = self._own.definition.route_of(plan.first_stage)
        tensors = {
            value: name
            for name, value in self._values.items()
            if _can_stand_in(problem, name, own, definition, value)
        }
        steps = plan.steps
        if problem.signature.forward:
            steps, tensors = _resumed(steps, own, tensors)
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
    dense = View.dense(view.shape, own.stored_type(value, definition.values))
    moves_alike = all(n == 1 or a == b for n, a, b in zip(view.shape, view.steps, dense.steps))
    return moves_alike and (view.offset, view.dtype) == (0, dense.dtype)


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
