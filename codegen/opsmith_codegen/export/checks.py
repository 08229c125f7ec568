"""Holds the programs of an export to the reference, before anything is written."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import Any

import numpy as np

from opsmith import plan
from opsmith.backend.base import Device
from opsmith.core.dtypes import TOKENS
from opsmith.core.errors import VerificationError
from opsmith.core.expressions import evaluate
from opsmith.core.model import symbol
from opsmith.core.problem import Problem
from opsmith.core.signature import Signature
from opsmith.core.sizes import Sizes
from opsmith.operator import Operator
from opsmith.plan import Choice, Plan, Policy
from opsmith.plan.nest import Loop, Nest, count
from opsmith.plan.plan import Launch
from opsmith.plan.portable import COLS, ROWS
from opsmith.plan.shortcuts import Work
from opsmith.verify.cases import Case
from opsmith.verify.coverage import draw_case
from opsmith.verify.harness import guard_elements
from opsmith.verify.probe import probe

from .portable import needed_values, portable_grid, summed_outputs
from .records import MAX_RANK, Export, Formula, Number, OfBuffer, OfLoops, Step

# The calls that a plan for any shape is tried on, their most elements, and their most sets of ranks.
CASES = 12
MOST_COST = 1 << 13
MOST_RANKS = 3


def verify_fixed(op: Operator, chosen: Plan) -> str:
    """Says how the plan was verified. Raises `VerificationError` if it is wrong, or that cannot be told."""
    if not any(launch.groups for step in chosen.steps for launch in step.launches):
        return "it has nothing to compute"
    report = probe(op, chosen)
    if not report.ok:
        raise VerificationError(f"the plan {_outcome(report.verdict)} on probe data\n{report}")
    return "its programs agree with the reference on probe data"


def verify_any_shape(op: Operator, export: Export, device: Device) -> str:
    """As `verify_fixed`, on calls of random shapes, strides and params."""
    passed, undecided = 0, "the spec accepted none of the calls that were drawn"
    for case, tried in _trials(op, export, device):
        report = case.run(op, tried)
        if report.verdict == "fail":
            raise VerificationError(
                f"the plan {_outcome('fail')}\n{report}\n  {case.describe(tried.problem)}"
            )
        passed += report.ok
        undecided = str(report)
        if passed == CASES:
            break
    if not passed:
        raise VerificationError(f"the plan {_outcome('inconclusive')}\n{undecided}")
    return f"its programs agree with the reference on {passed} calls of random shapes and strides"


def _outcome(verdict: str) -> str:
    return "disagrees with its reference" if verdict == "fail" else "could not be verified"


def names_several_axes(signature: Signature, sizes: Sizes) -> bool:
    """A header for any shape has one integer for an `axis`."""
    return any(param.several and isinstance(sizes.values[param.name], tuple) for param in signature.params)


def _trials(op: Operator, export: Export, device: Device) -> Iterator[tuple[Case, Plan]]:
    rng, programs = Random(0), set[tuple[str, ...]]()
    for number in range(20 * CASES):
        case = draw_case(op, device, rng, MOST_COST, whole=number % 3 == 0, long=number % 4 == 1)
        if case is None:
            return
        tensors = {
            n: (TOKENS[export.dtypes[n]], own[1]) for n, own in case.tensors.items() if n in export.dtypes
        }
        in_place = dict(pair for pair in case.in_place.items() if pair in export.in_place)
        case = replace(case, tensors=tensors, in_place=in_place, data=rng.choice(("centred", "integers")))
        problem = case.problem(op.signature, guard_elements(device))
        if not (problem and problem.outputs) or any(len(v.shape) > MAX_RANK for v in problem.views.values()):
            continue
        if names_several_axes(op.signature, problem.sizes):
            continue
        tried = as_plan(op, export, problem, device)
        sources = tuple(step.source for step in tried.steps) if tried else ()
        if tried and len(programs | {sources}) <= MOST_RANKS:
            programs.add(sources)
            yield case, tried


class _AlwaysSummed(Problem):
    @cached_property
    def summed(self) -> frozenset[str]:
        return summed_outputs(self.signature)


def as_plan(op: Operator, export: Export, problem: Problem, device: Device) -> Plan | None:
    """The export's programs with the numbers that its header would give them, unless that refuses."""
    problem = _AlwaysSummed(problem.signature, problem.sizes, problem.views, problem.aliased)
    work = Work(needed_values(op.definition, export.dtypes), {})
    steps = []
    for step in export.steps:
        if step.stage.sums and step.stage.sums not in problem.views:
            continue
        assert step.loops
        host = _Host(step, Nest(op.definition, step.stage, problem, work, work.needed))
        if any(len(runs) > step.loops.most_runs for runs in host.runs.values()):
            return None
        steps.append(host.step())
    return Plan(problem, device, tuple(steps), Policy())


class _Host:
    """Works out one step's numbers, as `c/layouts.h` does."""

    def __init__(self, step: Step, nest: Nest) -> None:
        assert step.loops
        self._step, self._nest = step, nest
        loops = nest.loops if step.loops.lead else nest.expand(step.stage.indices)
        if step.stage.sums:
            cols = nest.cols
        else:
            cols = [loop for loop in loops if step.loops.roles[loop.index] == "col"]
        rows = [loop for loop in loops if loop not in cols]
        self.runs = {"row": self._merged(rows), "col": self._merged(cols)}
        self._values: Mapping[str, Any] = {**nest.problem.sizes.values, ROWS: count(rows), COLS: count(cols)}

    def step(self) -> plan.Step:
        step, sizes = self._step, self._nest.problem.sizes
        ranks = [f"#define {symbol(group)}_RANK {len(sizes.extents(group))}\n" for group in step.stage.groups]
        with np.errstate(over="ignore"):
            arguments = {}
            for name, field in step.fields.items():
                value = self._number(field.number)
                arguments[name] = field.dtype.type(value % 2**64 if field.dtype.kind == "u" else value)
        return plan.Step(
            step.stage,
            Choice(
                portable_grid(step.stage, self._nest.problem.acc)[0].name, "cpu", literal=False, wide=True
            ),
            "".join([*ranks, step.source]),
            step.files,
            tuple(Launch(each.kernel, self._number(each.groups), each.group_size) for each in step.launches),
            arguments,
            {buffer: self._number(nbytes) for buffer, nbytes in step.workspace.items()},
            tables={},
            flops=0,
            borrowed={},
        )

    def _merged(self, loops: list[Loop]) -> list[Loop]:
        runs: list[Loop] = []
        walks = self._nest.walks.values()
        for loop in reversed([loop for loop in loops if loop.length]):
            if runs and all(walk.step(loop) == walk.step(runs[-1]) * runs[-1].length for walk in walks):
                runs[-1] = replace(runs[-1], length=runs[-1].length * loop.length)
            else:
                runs.append(loop)
        return runs

    def _number(self, number: Number) -> Any:
        match number:
            case Formula(text, axis):
                value = evaluate(text, self._values)
                return (*value, *[1] * MAX_RANK)[axis] if isinstance(value, tuple) else value
            case OfBuffer(what, buffer, slot, axis):
                layout = self._nest.layouts.get(buffer)
                if layout is None or what == "given":
                    return int(layout is not None)
                return layout.base if what == "base" else (*layout.steps[slot], *[0] * MAX_RANK)[axis]
            case OfLoops("runs", role):
                return len(self.runs[role])
            case OfLoops("inside", role, run):
                return math.prod(loop.length for loop in self.runs[role][:run])
            case OfLoops("turn", role, run, access):
                runs, walk = self.runs[role], self._nest.walks.get(access) if access else None
                if walk is None or run >= len(runs):
                    return 0
                return walk.step(runs[run]) - (walk.step(runs[run - 1]) * runs[run - 1].length if run else 0)
        return number
