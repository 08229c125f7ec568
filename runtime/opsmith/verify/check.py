"""Holds results to the value and error radius that the reference gives for each element."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opsmith.core.dtypes import Array, is_float
from opsmith.core.errors import ArgumentError
from opsmith.core.model import Value
from opsmith.core.problem import Problem
from opsmith.core.sizes import fits
from opsmith.execute.generated import Generated
from opsmith.plan import Plan
from opsmith.plan.schedules.base import TRUNCATING

from .limits import STATE, STORED, Enclosure, Expected, judged
from .maps import WrongMap
from .radii import Ball, Rounding
from .report import Element, Finding, OutOfRange, Report
from .statements import assigned, located
from .states import checked_values, state_names

KERNEL = "the kernel"


def rounding_of(plan: Plan) -> Rounding:
    cores = {step.cores for step in plan.steps}
    sums = {step.stage.sums for step in plan.steps}
    return Rounding(
        tensor_cores=not cores.isdisjoint(TRUNCATING),
        unbroken="unbroken" in cores,
        float8="float8" in cores,
        split="split" in cores,
        spread=any(name in plan.problem.outputs for name in plan.problem.summed - sums),
        condensed=any(step.choice.condensed for step in plan.steps),
        streams=plan.streams,
    )


def judge(
    op: Generated,
    plan: Plan,
    inputs: Mapping[str, Array],
    results: Mapping[str, Array],
    against: Callable[[], Mapping[str, Any]] | None = None,
    stored: Mapping[str, Array] | None = None,
) -> Report:
    """Compares what `plan` gave on `inputs` with the reference, and so too what `against` gives.

    `stored` has values from its scratch memory, such as the states that its recurrences went through.
    """
    problem, rounding, stored = plan.problem, rounding_of(plan), stored or {}
    states = {name: stored[name] for name in state_names(plan) if name in stored}
    centres = any(stage.centred for stage in op.definition.stages)
    stated = {name: value for name, value in checked_values(op, plan).items() if assigned(value.text) == name}
    stored = {name: got for name, got in stored.items() if name in stated}
    balls = Enclosure(op, problem, inputs, replace(rounding, centres=centres), states).balls(stored)
    findings = [examine(op, name, results[name], balls[name]) for name in problem.outputs]
    values = op.definition.values
    findings += [
        examine(op, name + STATE, got, balls[name + STATE], value=values[name])
        for name, got in states.items()
    ]
    for name, got in stored.items():
        if (ball := balls.pop(name + STORED, None)) and ball.value.shape == got.shape:
            findings += _wrong_as_stored(op, stated[name], got, ball)
    report = Report(op.name, plan.describe(), tuple(findings))
    if against is None:
        return report
    theirs = against()
    if not states:
        both = with_theirs(report, op, balls, theirs, "`against`")
        if both.ok or not centres:
            return both
    # An oracle has its own states, and may have a plain mean.
    return with_theirs(report, op, expect(op, problem, inputs, rounding), theirs, "`against`")


def _wrong_as_stored(op: Generated, value: Value, got: Array, ball: Ball) -> list[Finding]:
    """An error here may cancel in the outputs, as that of a shift does. Those alone speak for NaN and inf."""
    radius = np.where(np.isfinite(got) & np.isfinite(ball.value), ball.radius, np.inf)
    finding = examine(op, value.name + STORED, got, Ball(ball.value, radius, ball.precision), value=value)
    return [finding] if finding.wrong else []


def with_theirs(
    report: Report, op: Generated, balls: Mapping[str, Ball], results: Mapping[str, Any], source: str
) -> Report:
    """Adds what is found of someone else's results. They may leave some outputs out."""
    theirs = {name: np.asarray(value) for name, value in results.items() if value is not None}
    if not theirs.keys() & balls.keys():
        raise ArgumentError(
            f"against: expected results for some of {', '.join(balls)}, got {', '.join(theirs) or 'none'}"
        )
    findings, faults = list(report.findings), list(report.faults)
    for name, ball in balls.items():
        if name not in theirs:
            continue
        got, shape = _comparable(name, theirs[name], ball), ball.value.shape
        if fits(got.shape, shape):
            findings.append(examine(op, name, got, ball, source))
        else:
            faults.append(f"{name} from {source}: expected shape {shape}, got {got.shape}")
    return replace(report, findings=tuple(findings), faults=tuple(faults))


def expect(
    op: Generated, problem: Problem, inputs: Mapping[str, Array], rounding: Rounding
) -> dict[str, Ball]:
    """The reference's value and radius for each output of a call. `examine` also accepts the true values."""
    return Enclosure(op, problem, inputs, rounding, {}).balls()


def examine(
    op: Generated, name: str, got: Array, ball: Ball, source: str = KERNEL, value: Value | None = None
) -> Finding:
    """Compares one output, or else the tensor that holds `value`."""
    got = np.asarray(got).reshape(ball.value.shape)
    comparison = judged(got, ball)
    wrong = int(np.count_nonzero(comparison.wrong))
    value = value or next(value for value in op.definition.values.values() if value.output == name)
    statement = f"{op.folder / 'spec.yaml'}:{value.line}: {value.text}"
    beyond = _out_of_range(op, got, ball, comparison.untrue, statement) if not wrong else None
    true = ball.truth.ball if isinstance(ball, Expected) else ball
    return Finding(
        output=name,
        source=source,
        dtype=got.dtype.name,
        size=got.size,
        wrong=wrong,
        unbounded=int(np.count_nonzero(comparison.unbounded)),
        informative=int(
            np.count_nonzero(np.isfinite(true.value) & ~comparison.unbounded & ~comparison.untrue)
        ),
        used=float(comparison.used),
        worst=_worst(got, true, comparison.wrong) if wrong else None,
        statement=statement,
        where=WrongMap.of(comparison.wrong) if wrong else None,
        out_of_range=beyond,
    )


def _out_of_range(op: Generated, got: Array, ball: Ball, untrue: Array, statement: str) -> OutOfRange | None:
    """`statement` is that of the output, which takes the blame for a subnormal input."""
    if not (isinstance(ball, Expected) and untrue.any()):
        return None
    truth = ball.truth
    known = untrue & ~truth.unknown
    shown = known if known.any() else untrue
    text, how = truth.blame(got, shown)
    first = _element(got, truth.ball, int(np.argmax(shown)))
    first = first if known.any() else replace(first, expected=np.nan)
    where = located(op, text) if text else statement
    return OutOfRange(how, ball.precision.dtype.name, where, int(np.count_nonzero(untrue)), first)


def _comparable(name: str, got: Array, ball: Ball) -> Array:
    """A user's result. A float output keeps its float type, since it was rounded to that."""
    if is_float(got.dtype):
        return got if ball.kind == "f" else got.astype(np.float64)
    if got.dtype.kind not in "biu":
        raise ArgumentError(f"against: expected an array of real numbers for {name}, got {got.dtype}")
    return got.astype(np.float64 if ball.kind == "f" else np.int64)


def _worst(got: Array, ball: Ball, wrong: Array) -> Element:
    """The wrong element that lies farthest outside its radius."""
    radius = np.broadcast_to(ball.radius, got.shape)
    with np.errstate(all="ignore"):
        excess = np.abs(got.astype(np.float64) - ball.value) - radius
    excess = np.where(wrong, np.nan_to_num(excess, nan=np.inf), -np.inf)
    return _element(got, ball, int(np.argmax(excess)))


def _element(got: Array, ball: Ball, position: int) -> Element:
    index = tuple(map(int, np.unravel_index(position, got.shape)))
    came = float(got[index]) if is_float(got.dtype) else got[index].item()
    return Element(
        index, came, ball.value[index].item(), float(np.broadcast_to(ball.radius, got.shape)[index])
    )
