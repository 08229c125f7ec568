"""Tunes one call within a time budget."""

from __future__ import annotations

import contextlib
import math
import numbers
import sys
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

from opsmith.core import environment
from opsmith.core.errors import ArgumentError, DeviceError, VerificationError
from opsmith.execute.generated import Generated
from opsmith.execute.staging import Staged
from opsmith.plan import Plan, Policy
from opsmith.verify.probe import probe

from . import entries, store
from .result import Trial, Tuning
from .search import Search
from .stopwatch import FINALISTS, ROUNDS, Stopwatch

BUDGET_SECONDS = 20.0

Progress = Callable[[Trial], object]

_FAULT_LINES = 6


def check_options(budget: Any, progress: Any) -> None:
    if isinstance(budget, bool) or not isinstance(budget, numbers.Real) or not float(budget) > 0:
        raise ArgumentError(f"budget: expected a positive number of seconds, got {budget!r}")
    if progress is not None and not callable(progress):
        raise ArgumentError(f"progress: expected a function, got {type(progress).__name__}")


def tune(op: Generated, staged: Staged, budget: float, progress: Progress | None) -> Tuning:
    """Finds the fastest plan that passes the probe, and saves it."""
    start = perf_counter()
    problem, device, path = staged.problem, staged.device, store.location(str(op.folder.parent))
    if device.is_simulator:
        raise ArgumentError(f"OPSMITH_DEVICE: {device.name} is a simulator, so its times mean nothing")
    store.check(path)
    trials: list[Trial] = []
    with contextlib.nullcontext(progress) if progress else _status_line(op.name, budget) as report:
        default = op.plan(problem, device, Policy())
        if default.steps and (found := probe(op, default)).verdict == "fail":
            raise VerificationError(f"the default plan disagrees with its reference on probe data\n{found}")
        stopwatch = Stopwatch(staged)
        timing_start = perf_counter()
        seconds = stopwatch.time(default)
        for_the_final = min((perf_counter() - timing_start) * ROUNDS * (FINALISTS + 1), budget / 3)
        trials.append(Trial(default.describe(), seconds))
        report(trials[-1])

        earlier = entries.tuned_plan(op, problem, device, path, environment.stamp(path))
        search = Search(op, default, seconds, [earlier] if earlier else [])
        # An earlier winner is the first candidate. It is tried whatever the budget, or it would be lost.
        for number, candidate in enumerate(search):
            if perf_counter() > start + budget - for_the_final and not (earlier and number == 0):
                break
            trials.append(_attempt(op, candidate.plan, stopwatch, search.best_seconds))
            if trials[-1].seconds is not None:
                search.record(candidate, trials[-1].seconds)
            report(trials[-1])
        winner, seconds, default_seconds = stopwatch.final(default, search.finalists(FINALISTS))

    store.save(path, entries.entry_of(op, winner, seconds, default_seconds))
    environment.note_change()
    before = Trial(default.describe(), default_seconds)
    after = before if winner is default else Trial(winner.describe(), seconds)
    return Tuning(op.name, entries.problem_text(op, problem), before, after, tuple(trials), path)


def fault_of(op: Generated, plan: Plan) -> str:
    """Why a plan may not be used, or nothing if it builds, runs and passes the probe."""
    try:
        plan.compile()
        report = probe(op, plan)
    except DeviceError as error:
        return _brief(str(error))
    return "" if report.ok else _brief(f"the probe of {report}")


def _attempt(op: Generated, plan: Plan, stopwatch: Stopwatch, best_seconds: float) -> Trial:
    if fault := fault_of(op, plan):
        return Trial(plan.describe(), fault=fault)
    try:
        return Trial(plan.describe(), stopwatch.time(plan, best_seconds))
    except DeviceError as error:
        return Trial(plan.describe(), fault=_brief(str(error)))


def _brief(text: str) -> str:
    return "\n".join(text.splitlines()[:_FAULT_LINES])


@contextlib.contextmanager
def _status_line(name: str, budget: float) -> Iterator[Progress]:
    """Shows how far the search is, if someone is watching."""
    from rich.console import Console

    start = perf_counter()
    times: list[float] = []
    console = Console(file=sys.stderr, force_jupyter=False)
    with console.status(f"Tuning {name}") as status:

        def show(trial: Trial) -> None:
            times.append(trial.seconds or math.inf)
            gain = times[0] / min(times)
            elapsed = f"{perf_counter() - start:.0f} of {budget:g} s"
            status.update(f"Tuning {name}: {elapsed}, {len(times)} tried, the best {gain:.2f} times as fast")

        yield show
