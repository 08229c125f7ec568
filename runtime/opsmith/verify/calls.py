"""Verifies a call on its own data."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from typing import Any

from opsmith.backend.base import Buffer
from opsmith.core.errors import InconclusiveWarning, VerificationError
from opsmith.execute.generated import Generated
from opsmith.execute.staging import Staged, on_host
from opsmith.plan import Plan

from .check import judge
from .harness import with_scratch
from .report import Report
from .states import left_by, state_names, stored_views


def check_call(op: Generated, plan: Plan, staged: Staged, oracle: Callable[[], Any] | None = None) -> Report:
    """Runs the plan, but not into `out`, and holds its results and the oracle's to the reference."""
    call = staged.call
    inputs, arrays = on_host(call.inputs, staged.problem), staged.stand_ins(call.out)
    with staged.device.lock:
        allocated: list[Buffer] = []

        def allocate(nbytes: int) -> Buffer:
            allocated.append(plan.device.allocate(nbytes))
            return allocated[-1]

        (with_scratch(plan, allocate) if state_names(plan) else plan).run(arrays)
        results = on_host({name: arrays[name] for name in call.wanted}, staged.problem)
        stored = left_by(plan, allocated, stored_views(op, plan))
    against = None if oracle is None else lambda: _named(op, call.wanted, oracle())
    return judge(op, plan, inputs, results, against, stored)


def enforce(report: Report) -> None:
    """What OPSMITH_VERIFY=always makes of a call's report."""
    if report.verdict == "fail":
        raise VerificationError(f"a kernel disagrees with its reference on this call's data\n{report}")
    if not report.ok:
        warnings.warn(f"this call could not be verified\n{report}", InconclusiveWarning, stacklevel=5)


def _named(op: Generated, wanted: tuple[str, ...], result: Any) -> Mapping[str, Any]:
    """An oracle's results by name. A tuple lists the outputs asked for, or all of them."""
    if isinstance(result, Mapping):
        return result
    values = result if isinstance(result, tuple) else (result,)
    return dict(zip(wanted if len(values) <= len(wanted) else op.signature.output_names, values))
