"""One case of a suite: a call, the policy that plans it, and its data. It can be replayed from text."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from pydantic import TypeAdapter, ValidationError

from opsmith.backend.base import Device
from opsmith.core.dtypes import TOKENS, Array, accepted
from opsmith.core.errors import ArgumentError, DeviceError
from opsmith.core.problem import Problem
from opsmith.core.signature import Signature
from opsmith.execute.generated import Generated
from opsmith.plan import Plan
from opsmith.plan.policy import Mark, Policy, Target

from . import oclgrind
from .data import Data, draw_inputs
from .harness import guard_elements, trial
from .knobs import knobs_of, realise, size_names, slots
from .layouts import Layout, lay_out
from .report import Report

_DTYPES = {token: dtype for dtype, token in TOKENS.items()}


@dataclass(frozen=True)
class Case:
    knobs: Mapping[str, bool | int | float | str | tuple[int, ...]]
    tensors: Mapping[str, tuple[str, Layout]]  # the dtype's token for each supplied input and wanted output
    lacking: tuple[tuple[str, ...], ...] = ()
    in_place: Mapping[str, str] = field(default_factory=dict)  # output -> input
    schedule: str | None = None
    target: Target | None = None
    literal: bool = False
    smallest: bool = False
    varying: tuple[tuple[Mark, int], ...] = ()  # as in a policy
    keeps: bool = False
    like: Case | None = None  # the case whose plan's choices this one keeps
    data: Data = "centred"
    seed: int = 0
    gradient: bool = False  # whether it checks the autograd of someone else's function

    def problem(self, signature: Signature, guard: int) -> Problem | None:
        """The call, or None if the spec refuses it."""
        inputs = [tensor.name for tensor in signature.inputs if tensor.name in self.tensors]
        sizes = realise(signature, self.knobs, self.lacking, inputs)
        if sizes is None:
            return None
        views = {
            name: lay_out(layout, sizes.shape(signature.tensors[name]), _DTYPES[token], guard)
            for name, (token, layout) in self.tensors.items()
        }
        if any(views[output] != views[source] for output, source in self.in_place.items()):
            return None
        return Problem(signature, sizes, views, aliased=bool(self.in_place))

    def plan(self, op: Generated, device: Device) -> Plan | None:
        problem = self.problem(op.signature, guard_elements(device))
        if problem and self.like and (anchor := self.like.plan(op, device)):
            return op.replan(anchor, problem)
        policy = Policy(
            self.schedule, self.target, self.literal, self.smallest, varying=self.varying, keeps=self.keeps
        )
        return op.plan(problem, device, policy) if problem else None

    def run(self, op: Generated, plan: Plan) -> Report:
        """Runs both halves on this case's data. `plan` is this case's."""
        try:
            report = trial(op, plan, self.inputs(plan.problem), self.in_place)
        except DeviceError as error:
            report = Report(op.name, plan.describe(), faults=(str(error),))
        if plan.device.is_simulator:
            report = replace(report, faults=(*oclgrind.new_reports(), *report.faults))
        return report

    def inputs(self, problem: Problem) -> dict[str, Array]:
        dtypes = {name: problem.views[name].dtype for name in problem.inputs}
        return draw_inputs(problem.signature, problem.sizes, dtypes, self.data, self.seed)

    def describe(self, problem: Problem) -> str:
        signature, sizes = problem.signature, problem.sizes
        lines = [
            f"{name}: {view.dtype} {view.shape}, {self.tensors[name][1]}"
            + (f", in place of {self.in_place[name]}" if name in self.in_place else "")
            for name, view in problem.views.items()
        ]
        values = knobs_of(signature, sizes)
        params = ", ".join(f"{param.name}={values[param.name]!r}" for param in signature.params)
        return "\n  ".join([f"case: {self.data} data", *lines, *([params] if params else [])])

    def encode(self) -> str:
        return json.dumps(_adapter().dump_python(self, exclude_defaults=True), separators=(",", ":"))


def decode(text: str, signature: Signature) -> Case:
    """Reads what `Case.encode` wrote. Raises `ArgumentError` if it is not a case of this operator."""
    try:
        case = _adapter().validate_python(json.loads(text))
    except ValidationError as error:
        first = error.errors()[0]
        raise ArgumentError(f"not a case: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (ValueError, RecursionError) as error:
        raise ArgumentError(f"not a case: {error}") from None
    if not _fits(case, signature):
        raise ArgumentError(f"this case does not fit {signature.name}: has its spec changed?")
    return case


def _fits(case: Case, signature: Signature) -> bool:
    try:
        return (
            case.seed >= 0
            and all(_DTYPES[t] in accepted(signature.tensors[n]) for n, (t, _) in case.tensors.items())
            and all(tensor.default or tensor.name in case.tensors for tensor in signature.inputs)
            and any(tensor.name in case.tensors for tensor in signature.outputs)
            and case.problem(signature, 0) is not None
            and all(
                unit > 0 and mark in slots(case.knobs, size_names(signature)) for mark, unit in case.varying
            )
            and (case.like is None or _fits(case.like, signature))
        )
    except (KeyError, TypeError, ValueError):
        return False


@cache
def _adapter() -> TypeAdapter[Case]:
    return TypeAdapter(Case)
