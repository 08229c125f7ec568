"""The verdict and the time of a call, as text and as data for `--json`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from .session import environment
from .terminal import digits, say

if TYPE_CHECKING:
    from opsmith.bench.measure import Measurement
    from opsmith.core.problem import Problem
    from opsmith.operator import Operator
    from opsmith.verify.report import Report


def verify_and_time(op: Operator, call: Mapping[str, Any], *, quiet: bool) -> dict[str, Any]:
    """Holds the kernels to the reference on the call's data, then on the probe's, as a first call does."""
    from opsmith.backend.devices import current_device
    from opsmith.bench.measure import measure_call
    from opsmith.core.errors import VerificationError

    from .arguments import problem_of_call

    device, report, found = current_device(), op.verify(**call), None
    if report.verdict != "fail" and not device.is_simulator:
        try:
            with environment({"OPSMITH_VERIFY": "first"}):
                found = measure_call(op, call)
        except VerificationError as error:
            report = replace(report, faults=(*report.faults, str(error)))
    if not quiet:
        verdict, _, details = str(report).partition("\n")
        speed = f", {time_text(found.seconds)}, {rate_text(found)}" if found else ""
        say(f"{verdict}{speed} on {device.name}", colour="green" if report.ok else "red")
        say(details)
    figures = measurement_data(found) if found else problem_data(problem_of_call(op.signature, call))
    return report_data(report) | {"device": device.name, "seconds": None} | figures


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


def time_text(seconds: float) -> str:
    return f"{digits(seconds * 1e3)} ms" if seconds >= 1e-3 else f"{digits(seconds * 1e6)} us"


def rate_text(found: Measurement) -> str:
    if found.flops:
        return f"{digits(found.flops / found.seconds / 1e12)} TFLOP/s"
    return f"{digits(found.nbytes / found.seconds / 1e9)} GB/s"
