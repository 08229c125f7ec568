"""Checks each program against its reference before the program's first result is returned."""

from __future__ import annotations

import functools
import itertools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from opsmith.backend.nvidia import tensor_cores
from opsmith.core import cache
from opsmith.core.errors import DeviceError, InconclusiveWarning, VerificationError
from opsmith.execute.generated import Generated
from opsmith.plan import Plan
from opsmith.plan.grid import clip

from . import knobs
from .data import Data, draw_inputs
from .harness import trial
from .lengths import other_lengths
from .report import Report
from .resize import Likeness, Resizer, cost, footprint, schedules, sources
from .sampled import Sampler
from .variations import Variations

# A probe's size, in elements: enough to fill several tiles, and little enough to take milliseconds.
LEAST_COST = 1 << 11
MOST_COST = 1 << 14
# Where a program cannot be run on fewer elements than this, only samples of its results are checked.
SAMPLED_ABOVE = 1 << 17

_ALWAYS: tuple[Data, ...] = ("centred", "integers")
_IF_UNDECIDED: tuple[Data, ...] = ("offset", "tiny")
_FEW_ELEMENTS = 64
# How many variations of a plan are judged at most, and how many are tried to that end.
_VARIATIONS, _SAMPLED_VARIATIONS = (4, 10), (2, 3)
_SMALL_FOR_A_DEVICE = 1 << 24
_ROOM_TO_MOVE = 1 << 14
_PASS = "pass"
_MAX_REMEMBERED = 4096

_settled: set[str] = set()


def verified(op: Generated, plan: Plan) -> Plan:
    """The plan once it has passed, or a portable one if only the device's tensor cores are at fault."""
    try:
        ensure_verified(op, plan)
    except (VerificationError, DeviceError) as error:
        if not any(
            step.cores != "ordinary" and step.schedule.name != plan.policy.schedule for step in plan.steps
        ):
            raise
        plan = op.plan(plan.problem, plan.device, replace(plan.policy, choices=(), tensor_cores=False))
        ensure_verified(op, plan)
        tensor_cores.withdraw(plan.device)
        message = (
            f"the tensor cores of {plan.device.name} failed, so slower portable kernels are used: {error}"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=6)
    return plan


def ensure_verified(op: Generated, plan: Plan) -> None:
    """Raises `VerificationError` if the plan's programs are wrong, and warns once if that cannot be told."""
    if not plan.steps:
        return
    key = verdict_key(op, plan)
    if key in _settled:
        return
    stored = stored_verdict(op, plan)
    verdict = stored or _verdict(op, plan)
    if verdict is None:
        return
    if not stored:
        cache.store("verdicts", key, verdict.encode())
    if not passes(verdict):
        warnings.warn(verdict, InconclusiveWarning, stacklevel=7)
    if len(_settled) >= _MAX_REMEMBERED:
        _settled.clear()
    _settled.add(key)


def is_settled(op: Generated, plan: Plan) -> bool:
    """Whether `ensure_verified` came to a verdict that holds for all calls of the plan's programs."""
    return not plan.steps or verdict_key(op, plan) in _settled


def stored_verdict(op: Generated, plan: Plan) -> str | None:
    """What the disk cache says of the plan's programs. A failure is never kept."""
    stored = cache.load("verdicts", verdict_key(op, plan))
    return stored.decode() if stored else None


def passes(verdict: str) -> bool:
    return verdict.startswith(_PASS)


def verdict_key(op: Generated, plan: Plan) -> str:
    device, tensors = plan.device, " ".join(sorted(plan.problem.views))
    return cache.key(
        _version(),
        device.backend,
        device.identity,
        device.options,
        op.reference_source,
        tensors,
        *sources(plan),
    )


@functools.cache
def _version() -> str:
    """Changes with the verifier's code, so that no verdict outlives the rules that gave it."""
    paths = sorted(path for path in Path(__file__).parent.rglob("*") if path.suffix in (".py", ".cl"))
    return cache.key(*(path.read_bytes() for path in paths))


def _verdict(op: Generated, plan: Plan) -> str | None:
    """The text to keep, or None for a call that is itself out of range, and so says nothing of others."""
    report = probe(op, plan)
    if report.verdict == "fail":
        raise VerificationError(f"a new program disagrees with its reference on probe data\n{report}")
    if report.ok:
        return "\n".join([_PASS, *report.notes])
    if not report.findings and all(step.stage.checks != "data" for step in plan.steps):
        return None
    advice = "Narrow the inputs with `values:` in the spec, or check real data with `.verify`."
    return f"a new program could not be verified on probe data\n{report}\n{advice}"


def probe(op: Generated, plan: Plan) -> Report:
    """Runs a plan's programs on seeded data. Gives the first failure, else each output's best evidence."""
    sampler = Sampler(op)
    try:
        report = _probe(op, plan, sources, sampler)
        if not sampler.trials or report.verdict == "fail" or (report.ok and not sampler.gaps):
            return report
        others = _probe(op, plan, schedules, Sampler(op))
    finally:
        if sampler.trials:
            plan.device.release_idle()
    why = "; ".join(sampler.gaps) or "they were inconclusive"
    note = f"The same schedules at smaller sizes stood in, as samples did not suffice: {why}."
    best = report if report.ok and others.verdict == "inconclusive" else others
    return replace(best, notes=(*best.notes, note))


def _probe(op: Generated, plan: Plan, likeness: Likeness, sampler: Sampler) -> Report:
    resizer = Resizer(op, plan, likeness)
    start = resizer.placed
    plans = [resizer.grow(resizer.shrink(start, MOST_COST), LEAST_COST, MOST_COST)]

    # Even sizes seldom fill more than one part of a split sum, so a second probe has few, long sums.
    summed = knobs.summed_names(op.signature, [step.stage for step in plan.steps])
    if summed and cost(plans[0]) <= SAMPLED_ABOVE:
        long = resizer.grow(resizer.shrink(start, 2 * MOST_COST, summed), MOST_COST, 2 * MOST_COST, summed)
        if long.problem.sizes != plans[0].problem.sizes and cost(long) <= 2 * MOST_COST:
            plans.append(long)
    report = _best(_trials(op, plans, resizer, sampler))
    # Sizes that the spec accepts may still lead its reads out of range, where the call's own do not.
    worth_it = not report.findings or footprint(op, start) <= SAMPLED_ABOVE
    if report.verdict == "inconclusive" and plans[0] is not start and worth_it and not sampler.gaps:
        report = _best(_trials(op, [start], resizer, sampler))
    return report


def _trials(op: Generated, plans: list[Plan], resizer: Resizer, sampler: Sampler) -> Iterator[Report]:
    reports: list[Report] = []

    def run(plan: Plan, kind: Data) -> Iterator[Report]:
        # A program that serves only a few elements sees many values by running many times.
        few = _FEW_ELEMENTS // max(int(cost(plan)), 1) if footprint(op, plan) <= SAMPLED_ABOVE else 1
        for seed in range(clip(few, 1, 16)):
            reports.append(_trial(op, plan, kind, sampler, seed))
            yield reports[-1]

    base, *others = plans
    yield from run(base, "centred")
    yield from _varied(op, base, resizer.placed, sampler, run, _best(reports))
    trials = [(plan, kind) for plan in others for kind in _ALWAYS]
    trials += [(other, "centred") for other in other_lengths(op, resizer, base, MOST_COST)]
    for plan, kind in trials:
        yield from run(plan, kind)
    for kind in _IF_UNDECIDED:
        best = _best(reports)
        outputs = [finding for finding in best.findings if finding.output in plans[0].problem.outputs]
        if sampler.gaps or (best.ok and all(2 * finding.informative >= finding.size for finding in outputs)):
            return
        reports.append(_trial(op, plans[0], kind, sampler))
        yield reports[-1]


def _varied(
    op: Generated,
    base: Plan,
    call: Plan,
    sampler: Sampler,
    run: Callable[[Plan, Data], Iterator[Report]],
    first: Report,
) -> Iterator[Report]:
    """Trials on small integers, with other values of the programs' arguments. `first` is that of `base`."""
    size = footprint(op, base)
    # A sampled plan may grow to the size of the call, or to one that is small for any device.
    most = max(footprint(op, call), _SMALL_FOR_A_DEVICE) + _ROOM_TO_MOVE
    most = min(most, 2 * size) if 2 * size > SAMPLED_ABOVE else SAMPLED_ABOVE

    def fits(plan: Plan) -> bool:
        return 0 < cost(plan) <= 2 * max(cost(base), MOST_COST) and footprint(op, plan) <= most

    variations, judged = Variations(op, base, fits), 0
    wanted, tries = _SAMPLED_VARIATIONS if size > SAMPLED_ABOVE else _VARIATIONS
    for plan in itertools.islice(variations, tries if first.findings else 1):
        if sampler.trials:
            plan.device.release_idle()  # Buffers of other sizes would not be reused.
        gaps = dict(sampler.gaps)
        for report in run(plan, "integers"):
            yield report
        if report.ok or (report.findings and not first.ok):
            variations.accept(plan)
            judged += 1
            if judged == wanted:
                return
        else:
            sampler.gaps = gaps  # They say nothing of the call's own values.
    if not judged:
        yield from run(variations.safest(), "integers")


def _trial(op: Generated, plan: Plan, kind: Data, sampler: Sampler, seed: int = 0) -> Report:
    problem = plan.problem
    if footprint(op, plan) > SAMPLED_ABOVE:
        report, how = sampler.trial(plan, kind, _in_place(op, plan)), "; samples were checked"
    else:
        dtypes = {name: problem.views[name].dtype for name in problem.inputs}
        data = draw_inputs(op.signature, problem.sizes, dtypes, kind, seed=seed)
        report, how = trial(op, plan, data, _in_place(op, plan)), ""
    shapes = ", ".join(f"{name} {problem.views[name].shape}" for name in problem.inputs)
    numbers = (param.name for param in op.signature.params if param.type in ("float", "int", "ints"))
    params = "".join(f", {name}={problem.sizes.values[name]}" for name in numbers)
    return replace(report, notes=(*report.notes, f"data: {kind}; {shapes}{params}{how}"))


def _in_place(op: Generated, plan: Plan) -> dict[str, str]:
    views = plan.problem.views
    for output, source in op.definition.in_place if plan.problem.aliased else ():
        if output in views and views[output] == views.get(source):
            return {output: source}
    return {}


def _best(trials: Iterable[Report]) -> Report:
    reports = []
    for report in trials:
        if report.verdict == "fail":
            return report
        reports.append(report)
    judged = [report for report in reports if report.findings] or reports
    by_output = defaultdict(list)
    for finding in (finding for report in judged for finding in report.findings):
        by_output[finding.output].append(finding)
    findings = (max(each, key=lambda f: (f.verdict == "pass", f.informative)) for each in by_output.values())
    return replace(judged[0], findings=tuple(findings))
