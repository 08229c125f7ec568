"""One trial of a large plan: a run on the device, and samples of all that it left there."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opsmith.core.dtypes import FLOAT64, Array, computed
from opsmith.core.problem import Problem
from opsmith.core.sizes import Shape
from opsmith.core.views import span
from opsmith.execute.generated import Generated
from opsmith.plan import Plan

from ..check import examine, rounding_of
from ..data import Data, draw_inputs
from ..lazy import nodes
from ..lazy.nodes import Evaluation, Index, Node, OutOfReach
from ..lazy.tracing import trace
from ..radii import Ball, loaded, saturate
from ..radii.ball import Precision
from ..report import Finding, Report
from .boxes import Box
from .resident import NoRoom, Resident
from .tensors import Results, Stored, repeating

# Primes, far from any power of two, so that a block keeps step with no axis. Where a reduction is longer than
# the first, its terms repeat in any case, and the second makes it cheap.
LONG_PERIOD = 300_007
SHORT_PERIOD = 1_499

# A trial's budgets, in operations on one float and its radius. Each takes about 10 ns and 20 bytes.
MOST_FOR_A_TENSOR = 8_000_000
MOST_FOR_ALL = 20_000_000
AFTER_THE_FIRST = 12_000_000  # what the tensors share, once each has had one element


class Sampler:
    """Tries plans of one operator. `gaps` collects the reasons why its samples do not suffice."""

    def __init__(self, op: Generated) -> None:
        self._op = op
        self._boxes: dict[tuple[str, Shape], Box] = {}
        self.trials = 0
        self.gaps: dict[str, None] = {}

    def trial(self, plan: Plan, kind: Data, in_place: Mapping[str, str]) -> Report:
        """As `harness.trial`, but only the first runs twice."""
        self.trials += 1
        report = Report(self._op.name, plan.describe())
        try:
            with np.errstate(all="ignore"):
                return self._judge(plan, Resident(plan, in_place), kind, report)
        except NoRoom:
            self.gaps["the device has no room for the call's tensors"] = None
        except IndexError as error:
            return replace(report, notes=(str(error),))
        return report

    def _judge(self, plan: Plan, resident: Resident, kind: Data, report: Report) -> Report:
        problem = plan.problem
        precision = Precision.of(problem.acc, replace(rounding_of(plan), narrow=problem.narrow))
        blocks: dict[str, Any] = {}  # They are drawn once the trace has shown which period to take.
        inputs = {name: repeating(problem, name, blocks) for name in problem.inputs}
        try:
            outputs, variables = trace(self._op.reference_source, problem, inputs)
        except OutOfReach:
            outputs, variables = {}, {}
            self.gaps["the reference cannot compute single elements"] = None
        period = LONG_PERIOD
        if nodes.most_terms(*outputs.values()) > LONG_PERIOD:
            period = SHORT_PERIOD
            self.gaps[f"a reduction has more than {LONG_PERIOD:,} terms, which then repeat"] = None
        data = _draw(problem, kind, period)
        if faults := resident.check(data, twice=self.trials == 1):
            return replace(report, faults=faults)
        blocks |= {name: loaded(block, precision) for name, block in data.items()}

        results = Results(self._op.definition.route_of(plan.first_stage), plan, resident, variables)
        checks = [
            (name, nodes.reshaped(variables[name], stored.view.shape), stored)
            for name, stored in results.statements.items()
            if stored not in results.outputs.values()
        ]
        for name, node in outputs.items():
            stored = results.outputs[name]
            checks.append((name, node, replace(stored, view=stored.view.with_shape(node.shape))))
        findings, left = [], float(MOST_FOR_ALL)
        for name, node, stored in checks:
            budget = min(MOST_FOR_A_TENSOR, left)
            evaluation = Evaluation(precision, period, budget, results.given(stored.value))
            index, ball = self._expect(name, node, evaluation, AFTER_THE_FIRST / len(checks))
            findings.append(self._examine(name, stored, results, index, ball))
            left -= evaluation.spent
        return replace(report, findings=tuple(findings))

    def _expect(self, name: str, node: Node, evaluation: Evaluation, more: float) -> tuple[Index, Ball]:
        """A sample of a tensor. Where not even one element is within reach, it has one without a bound."""

        def expect(index: Index) -> Any:
            evaluation.spend(2 * math.prod(nodes.joint_shape(index)))  # to read and compare them
            return 0 if 0 in node.shape else evaluation.at(node, index)

        box = self._boxes.setdefault((name, node.shape), Box(node.shape))
        gap = f"one element of {name} takes the reference too long"
        if gap not in self.gaps:
            try:
                index, result = box.fill(evaluation, more, self.trials, expect)
                return index, evaluation.like.lift(result)
            except (OutOfReach, RecursionError):
                self.gaps[gap] = None
        return (), Ball(0.0, np.inf, evaluation.precision)

    def _examine(self, name: str, stored: Stored, results: Results, index: Index, ball: Ball) -> Finding:
        shape, dtype = nodes.joint_shape([*index, nodes.FIRST]), computed(stored.value.kind, FLOAT64)
        value, radius = np.asarray(ball.value, dtype), np.asarray(ball.radius, FLOAT64)
        ball = Ball(np.broadcast_to(value, shape), np.broadcast_to(radius, shape), ball.precision)
        got = np.broadcast_to(results.read(stored, index), shape)
        finding = examine(self._op, name, got, saturate(ball, got.dtype), value=stored.value)
        if worst := finding.worst:
            place = tuple(int(at.reshape(-1)[nth]) for at, nth in zip(index, worst.index))
            finding = replace(finding, worst=replace(worst, index=place), where=None)
        return finding


def _draw(problem: Problem, kind: Data, period: int) -> dict[str, Array]:
    views = {name: problem.views[name] for name in problem.inputs}
    shapes = {name: (min(span(view.shape, view.steps)[1], period),) for name, view in views.items()}
    dtypes = {name: view.dtype for name, view in views.items()}
    return draw_inputs(problem.signature, problem.sizes, dtypes, kind, 0, shapes)
