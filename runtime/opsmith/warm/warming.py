"""Finds the programs that some calls need, and sees to those that the cache lacks."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from dataclasses import dataclass, replace
from typing import Any, Literal

from opsmith.backend.base import Device
from opsmith.backend.devices import current_device
from opsmith.core import cache
from opsmith.core.errors import ArgumentError, DeviceError, VerificationError
from opsmith.dispatch import Dispatcher
from opsmith.execute import records
from opsmith.execute.call import describe, make_call, sort_arguments
from opsmith.execute.generated import Generated
from opsmith.execute.records import Described
from opsmith.execute.staging import direct_problem
from opsmith.operator import Operator
from opsmith.plan import Plan
from opsmith.tune.entries import problem_text
from opsmith.verify import probe

from .workers import ERRORS, Workers, compile_source, probe_plan

# A worker's contexts take some hundreds of MB of a GPU.
MOST_GPU_WORKERS = 8
_GPU_BYTES_FOR_A_WORKER = 4 << 30


@dataclass(frozen=True)
class Warmed:
    """What became of one plan's programs. `call` is the first of the calls that share them."""

    operator: str
    call: str
    verdict: Literal["pass", "inconclusive", "fail", "error"]
    cached: bool  # whether the verdict was known before
    message: str = ""

    def __str__(self) -> str:
        return f"{self.verdict}{' (cached)' * self.cached}: {self.operator} {self.call}"


Calls = str | os.PathLike[str] | Iterable[functools.partial[Any]]
Progress = Callable[[Warmed, int, int], object]
_Job = tuple[Generated, Plan]


def warm_up(calls: Calls, jobs: int | None = None, progress: Progress | None = None) -> list[Warmed]:
    """Compiles and probes the programs of these calls for the current device, in up to `jobs` processes.

    `calls` is a file from `record`, or `functools.partial(operator, ...)` for each call. No array is read, so
    `np.empty` serves. `progress(result, done, total)` follows the work. A failure is raised at its end.
    """
    if jobs is not None and (type(jobs) is not int or jobs < 1):
        raise ArgumentError(f"jobs: expected a positive integer, got {jobs!r}")
    if progress is not None and not callable(progress):
        raise ArgumentError(f"progress: expected a function, got {type(progress).__name__}")
    described = records.load(calls) if isinstance(calls, str | os.PathLike) else _described(calls)
    device = current_device()
    needed, results = _plans(described, device), list[Warmed]()
    with (
        contextlib.nullcontext(progress) if progress else _status_line() as report,
        contextlib.closing(_warm(needed, device, jobs)) as work,
    ):
        for result in work:
            results.append(result)
            report(result, len(results), len(needed))
    for verdict, error in (("fail", VerificationError), ("error", DeviceError)):
        if bad := [f"{each}\n{each.message}" for each in results if each.verdict == verdict]:
            raise error("\n\n".join(bad))
    return results


def _described(calls: Any) -> list[Described]:
    expected = "calls: expected a file, or functools.partial(operator, ...) for each call"
    if not isinstance(calls, Iterable):
        raise ArgumentError(f"{expected}, got {type(calls).__name__}")
    described = []
    for each in calls:
        if not (isinstance(each, functools.partial) and isinstance(op := each.func, Operator)):
            raise ArgumentError(f"{expected}, got {type(getattr(each, 'func', each)).__name__} among them")
        call = make_call(op.signature, *sort_arguments(op.signature, each.args, each.keywords))
        problem = describe(op.signature, call)
        aliased = any(array is source for array in call.out.values() for source in call.inputs.values())
        problem = direct_problem(op.definition, call, problem) or replace(problem, aliased=aliased)
        described.append(Described(op, problem, op.varied))
    return described


def _plans(calls: list[Described], device: Device) -> list[_Job]:
    """One for each verdict that a new process would need, were it to make these calls in this order."""
    found: dict[str, _Job] = {}

    def collect(op: Generated, plan: Plan) -> Plan:
        if plan.steps:
            found.setdefault(probe.verdict_key(op, plan), (op, plan))
        return plan

    dispatchers = {op: Dispatcher(op, collect) for op in {call.op for call in calls}}
    for op, problem, varied in calls:
        for name, unit in varied.items():
            dispatchers[op].vary([name], unit)
        collect(op, dispatchers[op].plan(problem, device)[0])
    return list(found.values())


def _warm(needed: list[_Job], device: Device, jobs: int | None) -> Generator[Warmed, None, None]:
    cold = []
    for op, plan in needed:
        if probe.stored_verdict(op, plan) is None:
            cold.append((op, plan))
        else:
            yield _load(op, plan, cached=True)
    count = _worker_count(device, jobs, sum(len(plan.steps) for _, plan in cold))
    if count < 2:
        yield from (_load(op, plan) for op, plan in cold)
        return

    # The workers end first, which frees any thread that waits for one.
    with ThreadPoolExecutor(count) as threads, Workers() as workers:
        compiled: dict[str, Future[None]] = {}
        one_at_a_time = threading.Lock()

        def check(op: Generated, plan: Plan) -> None:
            wait([compiled[step.source] for step in plan.steps])
            nbytes = plan.scratch_bytes + sum(view.nbytes for view in plan.problem.views.values())
            with one_at_a_time if 4 * count * nbytes > device.memory_bytes else contextlib.nullcontext():
                traced = plan.recipe.plan if plan.recipe else plan
                workers.run(probe_plan, op.folder, traced.problem, traced.same_choices, plan.problem)

        # Tasks start in this order, so no probe waits for a program that has not been begun.
        for source in dict.fromkeys(step.source for _, plan in cold for step in plan.steps):
            compiled[source] = threads.submit(workers.run, compile_source, source)
        checks = {threads.submit(check, op, plan): (op, plan) for op, plan in cold}
        for done in as_completed(checks):
            yield _load(*checks[done], before=done.result)


def _worker_count(device: Device, jobs: int | None, programs: int) -> int:
    count = min(jobs or os.cpu_count() or 1, programs)
    if not device.is_cpu:
        count = min(count, MOST_GPU_WORKERS, device.memory_bytes // _GPU_BYTES_FOR_A_WORKER)
    if programs:
        cache.store("verdicts", "writable", b"yes")
        if cache.load("verdicts", "writable") is None:
            message = f"{cache.folder()} cannot be written, so this warm-up serves no other process"
            warnings.warn(f"{message}. Set OPSMITH_CACHE to another folder.", RuntimeWarning, stacklevel=4)
            return 1
    return count


def _load(
    op: Generated, plan: Plan, *, cached: bool = False, before: Callable[[], None] | None = None
) -> Warmed:
    """Readies a plan in this process, from the cache if it can. `before` raises a worker's error."""
    result = Warmed(op.name, problem_text(op, plan.problem), "pass", cached)
    try:
        if before:
            before()
        plan = probe.verified(op, plan)
        plan.compile()
    except ERRORS as error:
        verdict: Any = "fail" if isinstance(error, VerificationError) else "error"
        return replace(result, verdict=verdict, message=str(error))
    stored = probe.stored_verdict(op, plan)
    if stored and not probe.passes(stored):
        return replace(result, verdict="inconclusive", message=stored)
    return result


@contextlib.contextmanager
def _status_line() -> Iterator[Progress]:
    """Shows how far the work is, if someone is watching."""
    from rich.console import Console

    with Console(file=sys.stderr, force_jupyter=False).status("Warming up") as status:
        yield lambda result, done, total: status.update(f"Warming up: {done} of {total}, {result.operator}")
