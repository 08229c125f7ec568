"""Runs someone else's function on one case, and judges what it did."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

from opsmith.bench.measure import problem_of
from opsmith.core.dtypes import FLOATS, Array, DType
from opsmith.core.errors import ArgumentError
from opsmith.core.expressions import evaluate
from opsmith.core.problem import Problem, View
from opsmith.core.sizes import solve
from opsmith.operator import Operator
from opsmith.verify.cases import Case
from opsmith.verify.check import expect, with_theirs
from opsmith.verify.harness import GUARD_ELEMENTS, POISONS
from opsmith.verify.layouts import image_of, window
from opsmith.verify.radii import Ball
from opsmith.verify.report import Report

from .function import Function
from .worker import Answer, Request

NO_GRAPH = "no result has an autograd graph"
_LONGEST_REASON = 100


@dataclass(frozen=True)
class Outcome:
    case: Case
    problem: Problem
    report: Report
    skip: str | None = None  # why the function declined the case


def request_of(problem: Problem, data: Mapping[str, Array], poison: int = 0) -> Request:
    signature, views = problem.signature, problem.views
    tensors = {
        name: (image_of(views[name], data[name], poison, GUARD_ELEMENTS), views[name]) for name in data
    }
    params = {name: problem.sizes.values[name] for name in signature.param_names}
    return Request(signature.input_names, tensors, params, signature.output_names)


def trial(op: Operator, function: Function, case: Case, problem: Problem) -> Outcome:
    """Raises `IndexError`, before the function runs, if the data leads a read out of range."""
    data = case.inputs(problem)
    requests = [request_of(problem, data, poison) for poison in POISONS]
    inputs = {name: window(*tensor).copy() for name, tensor in requests[0].tensors.items()}
    if case.gradient:
        requests = [_differentiating(op, requests[case.seed % 2], problem, case.seed)]
    rounding = function.options.rounding_of(problem, gradient=case.gradient)
    may_stray = any(stage.checks != "none" for stage in op.definition.stages)
    balls = expect(op, problem, inputs, rounding) if may_stray else None

    report = empty = Report(op.name, "")
    for request in requests:
        answer = function.run(request)
        if answer.skip is not None:
            reason = (
                textwrap.shorten(answer.skip, _LONGEST_REASON, placeholder=" ...") or "NotImplementedError"
            )
            return Outcome(case, problem, empty, reason)
        if answer.error:
            report = replace(empty, faults=(failed_call(function, request, answer.error),))
            break
        if case.gradient and not answer.seeds:
            return Outcome(case, problem, empty, NO_GRAPH)
        balls = balls or expect(op, problem, inputs, rounding)
        report = _judged(
            replace(empty, faults=_writes(request, answer)), op, function, problem, balls, answer.results
        )
        if case.gradient and report.verdict != "fail":
            report = _with_gradients(empty, op, function, problem, inputs, answer)
        if report.verdict == "fail":
            break
    if report.verdict == "fail" and (printed := function.printed()):
        report = replace(report, notes=(*report.notes, f"it printed:\n{textwrap.indent(printed, '  ')}"))
    return Outcome(case, problem, report)


def failed_call(function: Function, request: Request, error: str) -> str:
    arguments = [name if name in request.tensors else "None" for name in request.order]
    arguments += [f"{name}={value!r}" for name, value in request.params.items()]
    return f"{function.name} failed on ({', '.join(arguments)}):\n{textwrap.indent(error, '  ')}"


def _writes(request: Request, answer: Answer) -> tuple[str, ...]:
    faults = []
    for name, after in answer.buffers.items():
        before, view = request.tensors[name]
        inside = window(before, view).tobytes() != window(after, view).tobytes()
        faults.append(
            f"{name}: {'the input was changed' if inside else 'memory beside the input was written'}"
        )
    return tuple(faults)


def _judged(
    report: Report,
    op: Operator,
    function: Function,
    problem: Problem,
    balls: Mapping[str, Ball],
    results: Mapping[str, Array],
) -> Report:
    """A float result counts as stored in its output's dtype. It may be coarser only if an input is."""
    floats = [view.dtype for name in problem.inputs if (view := problem.views[name]).dtype in FLOATS]
    stored, faults = dict(results), list(report.faults)
    for name, got in results.items():
        dtype = problem.views[name].dtype
        if got.dtype not in FLOATS or dtype not in FLOATS:
            continue
        if _step(got.dtype) > max(map(_step, [dtype, *floats])):
            faults.append(f"{name} from {function.name}: expected {dtype} or a finer type, got {got.dtype}")
        elif _step(got.dtype) < _step(dtype):
            with np.errstate(over="ignore", invalid="ignore"):
                stored[name] = got.astype(dtype)
    try:
        return with_theirs(replace(report, faults=tuple(faults)), op, balls, stored, function.name)
    except ArgumentError as error:
        return replace(report, faults=(*faults, str(error)))


def _step(dtype: DType) -> float:
    return float(ml_dtypes.finfo(dtype).eps)  # type: ignore[no-untyped-call]


def _differentiating(op: Operator, request: Request, problem: Problem, seed: int) -> Request:
    derived = op.signature.gradient
    assert derived
    rng, views = np.random.default_rng(seed), problem.views
    seeds = {
        name: np.asarray(rng.standard_normal(views[name].shape), views[name].dtype) for name in derived.seeds
    }
    return replace(request, differentiate=[name for name in derived.results if name in views], seeds=seeds)


def _with_gradients(
    report: Report,
    op: Operator,
    function: Function,
    problem: Problem,
    inputs: Mapping[str, Array],
    answer: Answer,
) -> Report:
    """Holds autograd's gradients to the derived operator's reference."""
    derived, backward = op.signature.gradient, op.gradient
    assert derived and backward and backward.signature.forward
    link = backward.signature.forward
    arrays = {name: inputs[source] for name, source in link.tensors.items() if source in inputs}
    arrays |= {derived.seeds[name]: seed for name, seed in answer.seeds.items()}
    for name, seed in derived.seeds.items():
        if seed not in arrays and backward.signature.tensors[seed].default is None:
            arrays[seed] = np.zeros(problem.views[name].shape, problem.views[name].dtype)
    params = {name: evaluate(text, problem.sizes.values) for name, text in link.params.items()}
    sizes = solve(backward.signature, {name: array.shape for name, array in arrays.items()}, params)
    views = {name: View.dense(array.shape, array.dtype) for name, array in arrays.items()}
    gradients = {derived.results[name]: gradient for name, gradient in answer.gradients.items()}
    every = problem_of(backward.signature, sizes, views).views
    wanted = Problem(backward.signature, sizes, views | {name: every[name] for name in gradients})
    balls = expect(backward, wanted, arrays, function.options.rounding_of(problem, gradient=True))
    shaped = {name: gradient.reshape(every[name].shape) for name, gradient in gradients.items()}
    return with_theirs(report, backward, balls, shaped, f"the autograd of {function.name}")
