"""Makes a failing case as small and plain as it can be while it still fails."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from opsmith.core.signature import Signature
from opsmith.execute.generated import Generated
from opsmith.plan import Plan

from . import knobs
from .cases import Case
from .report import Report
from .resize import sources

_MAX_TRIALS = 200
_MAX_NEW_PROGRAMS = 3  # each costs more than all the trials together


@dataclass(frozen=True)
class Failure:
    case: Case
    plan: Plan
    report: Report


def shrink(op: Generated, failure: Failure) -> Failure:
    """Prefers cases that run the programs already built."""
    if not failure.report.findings and not failure.report.notes:
        return failure  # It did not run. A failed build would be repeated for each trial.
    device = failure.plan.device
    built = set(sources(failure.plan))
    trials = 0
    for allowed in (len(built), len(built) + _MAX_NEW_PROGRAMS):
        tried: set[str] = set()
        candidates = _with_its_choices(op.signature, failure.case)
        while trials < _MAX_TRIALS and (case := next(candidates, None)):
            plan = None if case.encode() in tried else case.plan(op, device)
            if plan is None or len(built | set(sources(plan))) > allowed:
                continue
            tried.add(case.encode())
            built.update(sources(plan))
            trials += 1
            if (report := case.run(op, plan)).verdict == "fail":
                failure = Failure(case, plan, report)
                candidates = _with_its_choices(op.signature, case)
    return _planned_alone(op, failure)


def _with_its_choices(signature: Signature, case: Case) -> Iterator[Case]:
    return (replace(each, like=case.like or case) for each in simpler(signature, case))


def simpler(signature: Signature, case: Case) -> Iterator[Case]:
    """Cases that are one step simpler, the longest steps first."""
    if any(layout != "packed" for _, layout in case.tensors.values()):
        yield replace(case, tensors={name: (t, "packed") for name, (t, _) in case.tensors.items()})
    slots = list(knobs.slots(case.knobs, knobs.shaping_names(signature)))
    slots.sort(key=lambda slot: -knobs.read(case.knobs, slot))
    for reduce in (lambda n: 1, lambda n: 2, lambda n: n // 2, lambda n: n - 8, lambda n: n - 1):
        for slot in slots:
            size = knobs.read(case.knobs, slot)
            if 0 < reduce(size) < size:
                yield replace(case, knobs=knobs.turned(case.knobs, {slot: reduce(size)}))
    if case.data not in ("centred", "integers"):
        yield replace(case, data="integers")


def _planned_alone(op: Generated, failure: Failure) -> Failure:
    """The same failure with a shorter replay command, if its case gets these programs by itself."""
    case = replace(failure.case, like=None)
    plan = case.plan(op, failure.plan.device)
    if plan and sources(plan) == sources(failure.plan) and (report := case.run(op, plan)).verdict == "fail":
        return Failure(case, plan, report)
    return failure
