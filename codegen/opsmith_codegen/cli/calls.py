"""Calls, their verdicts and their times, as text and as data for `--json`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .terminal import digits

if TYPE_CHECKING:
    from opsmith.bench.measure import Measurement
    from opsmith.problem import Problem
    from opsmith.verify.report import Report


def problem_data(problem: Problem) -> dict[str, Any]:
    """Strides count elements."""
    signature = problem.signature
    tensors = {
        name: {"dtype": view.dtype.name, "shape": view.shape, "strides": view.steps}
        for name, view in problem.views.items()
    }
    return {
        "operator": signature.name,
        "inputs": {name: tensors[name] for name in problem.inputs},
        "outputs": {name: tensors[name] for name in problem.outputs},
        "params": {name: problem.sizes.values[name] for name in signature.param_names},
    }


def measurement_data(found: Measurement) -> dict[str, Any]:
    figures = {"seconds": found.seconds, "bytes": found.nbytes, "flops": found.flops}
    return problem_data(found.problem) | {"schedules": found.schedules} | figures


def report_data(report: Report) -> dict[str, Any]:
    return {"ok": report.ok, "verdict": report.verdict, **vars(report)}


def time_text(found: Measurement) -> str:
    return (
        f"{digits(found.seconds * 1e3)} ms" if found.seconds >= 1e-3 else f"{digits(found.seconds * 1e6)} us"
    )


def rate_text(found: Measurement) -> str:
    if found.flops:
        return f"{digits(found.flops / found.seconds / 1e12)} TFLOP/s"
    return f"{digits(found.nbytes / found.seconds / 1e9)} GB/s"
