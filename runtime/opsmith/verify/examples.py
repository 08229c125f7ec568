"""Holds both halves of an operator to the `examples` of its spec, which share no code with either."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from opsmith.backend.base import Device
from opsmith.core.dtypes import FLOAT32, FLOAT64, Array, DType, computed, saturated
from opsmith.core.examples import Resolved, resolve
from opsmith.core.problem import Problem
from opsmith.core.reference import run_reference
from opsmith.core.signature import Example
from opsmith.execute.generated import Generated

from .check import KERNEL, examine
from .harness import guard_elements, run_twice
from .layouts import lay_out
from .radii import Ball, enclose
from .report import Finding, Report

# A decimal such as 0.1 has no exact float64. This share of an example's largest number allows for that.
_DECIMAL_ERROR = 2.0**-44


def check_example(op: Generated, example: Example, device: Device) -> Report:
    """The reference runs in float64. The kernel runs in float32, unless that would round an input."""
    signature = op.signature
    resolved = resolve(signature, example)
    sizes, names = resolved.sizes, list(resolved.outputs)
    acc = FLOAT64 if device.float64 and not _fit_float32(resolved.inputs) else FLOAT32
    dtypes = {name: computed(signature.tensors[name].kind, acc) for name in (*resolved.inputs, *names)}
    dtypes |= resolved.widths
    views = {
        name: lay_out("packed", sizes.shape(signature.tensors[name]), dtype, guard_elements(device))
        for name, dtype in dtypes.items()
    }
    plan = op.plan(Problem(signature, sizes, views), device)
    where = f"expected values: the example at {op.folder / 'spec.yaml'}:{example.line}"
    report = Report(op.name, plan.describe(), notes=(where,))

    try:
        reference = run_reference(op.reference_function, signature, sizes, resolved.inputs, names)
    except IndexError as error:
        return replace(report, faults=(f"the reference: {error}",))
    reference = {name: saturated(array, dtypes[name]) for name, array in reference.items()}
    findings = _findings(op, resolved, reference, "the reference", resolved.inputs, FLOAT64)
    with np.errstate(over="ignore"):
        run = run_twice(
            plan, {name: array.astype(dtypes[name]) for name, array in resolved.inputs.items()}, {}
        )
    if isinstance(run.results, IndexError):
        return replace(report, findings=tuple(findings), faults=(f"{KERNEL}: {run.results}",))
    findings += _findings(op, resolved, run.results, KERNEL, run.inputs, plan.problem.acc)
    return replace(report, findings=tuple(findings), faults=run.faults)


def _fit_float32(inputs: Mapping[str, Array]) -> bool:
    floats = [array for array in inputs.values() if array.dtype.kind == "f"]
    with np.errstate(over="ignore"):
        return all(np.array_equal(array.astype(FLOAT32), array, equal_nan=True) for array in floats)


def _findings(
    op: Generated,
    resolved: Resolved,
    results: Mapping[str, Array],
    source: str,
    inputs: Mapping[str, Array],
    acc: DType,
) -> list[Finding]:
    """Compares one half's results, which it computed from `inputs` in `acc`, with the written ones."""
    names = list(resolved.outputs)
    exact = run_reference(op.reference_function, op.signature, resolved.sizes, resolved.inputs, names)
    balls = enclose(op.reference_function, op.signature, resolved.sizes, inputs, names, acc)
    floats = [a for a in (*resolved.inputs.values(), *resolved.outputs.values()) if a.dtype.kind == "f"]
    largest = max((np.abs(array[np.isfinite(array)]).max(initial=0) for array in floats), default=0)
    findings = []
    for name, expected in resolved.outputs.items():
        radius = np.zeros(expected.shape)
        if expected.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                from_rounded_inputs = np.abs(balls[name].value - exact[name])
            # Where the reference has no bound, as at a tie, the example itself says what must come.
            for term in (balls[name].radius, from_rounded_inputs):
                radius = radius + np.where(np.isfinite(term), term, 0)
            radius = np.where(
                np.isfinite(expected), radius + resolved.slack[name] + _DECIMAL_ERROR * largest, 0
            )
        findings.append(
            examine(op, name, results[name], Ball(expected, radius, balls[name].precision), source)
        )
    return findings
