"""An operator's verification suite, which its generated `test_<name>.py` hands to pytest.

OPSMITH_SUITE (`quick`, `default` or `deep`) and OPSMITH_SEED choose its cases. `codegen verify` sets both.
"""

from __future__ import annotations

import itertools
import os
import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from opsmith.backend.base import Device
from opsmith.backend.devices import current_device
from opsmith.backend.opencl import drivers
from opsmith.core.errors import DeviceError
from opsmith.execute.generated import Generated
from opsmith.plan import Plan
from opsmith.plan.policy import Target
from opsmith.plan.schedules import SCHEDULES, schedules_of
from opsmith.plan.schedules.base import TRUNCATING

from . import oclgrind
from .cases import Case, decode
from .coverage import Kernels, choose_anchors, with_varying_sizes
from .data import EDGES, SLOPES
from .derivative import DerivativeCheck
from .effort import LEVELS, Effort, level_and_seed
from .examples import check_example
from .layouts import Layout
from .report import Report
from .shrink import Failure, shrink
from .sweep import sweep
from .tally import Tally, digests

_NO_CALL = (
    "No call was found that the spec accepts and whose reads stay in range. "
    "Give it one under `examples`, or narrow its inputs with `values` and `require`."
)
_UNDECIDED = (
    "No case could verify {}: its error has no bound, or the data leads a read out of range. "
    "Say which calls are meant, with `values` and `require` in the spec.\n"
)


@dataclass(frozen=True)
class Part:
    """One test: a share of the anchors of some kernels, or else an example, `LENGTHS` or `DERIVATIVE`."""

    name: str
    kernels: Kernels | None
    position: int

    def __str__(self) -> str:
        return self.name


LENGTHS = Part("lengths", None, 0)
DERIVATIVE = Part("derivative", None, 0)


class Suite:
    """Listing the parts opens no device. Running one does."""

    def __init__(self, op: Generated, level: str | None = None, seed: int | None = None) -> None:
        self.op = op
        self.level, self.seed = level_and_seed(level, seed)

    @cached_property
    def parts(self) -> list[Part]:
        tests = LEVELS[self.level].tests
        examples = [at for at, example in enumerate(self.op.signature.examples) if example.outputs]
        parts = [Part(f"example-{position + 1}", None, position) for position in examples]
        for kernels in self._kernels:
            parts += [
                Part(f"{kernels}-{n + 1}" if tests > 1 else str(kernels), kernels, n) for n in range(tests)
            ]
        return [*parts, LENGTHS, *[DERIVATIVE] * bool(self.op.signature.forward)]

    @cached_property
    def device(self) -> Device:
        return open_device()

    @cached_property
    def effort(self) -> Effort:
        return self._level.simulated() if self.device.is_simulator else self._level

    @property
    def _level(self) -> Effort:
        return LEVELS[self.level].with_loops() if self.op.signature.clocks else LEVELS[self.level]

    def run(self, part: Part) -> Tally:
        """Stops at the first failure, which it shrinks."""
        if part == DERIVATIVE:
            return self._run_derivative()
        if part.kernels is None and part != LENGTHS:
            return self._run_example(part.position)
        if not any(self._anchors.values()):
            return Tally(failure=_NO_CALL)
        tally = Tally()
        shown: set[str] = set()  # the outputs that some case has verified
        undecided: dict[str, Failure] = {}
        anchors = self.anchors(part)
        spares = (spare for each in anchors if undecided.keys() - shown for spare in self._unrepeated(each))
        for anchor in itertools.chain(anchors, spares):
            for case, plan in itertools.chain(self.cases(anchor), self.edge_cases(anchor)):
                report = case.run(self.op, plan)
                tally.evidence.count(case, plan.problem, report)
                if report.verdict == "fail":
                    return self._failed(tally, Failure(case, plan, report))
                tally.count(report, plan)
                shown.update(f.output for f in report.findings if f.verdict == "pass" and f.size)
                if not report.ok:
                    passed = {finding.output for finding in report.findings if finding.verdict == "pass"}
                    for name in set(plan.problem.outputs) - passed:
                        undecided.setdefault(name, Failure(case, plan, report))
        if never := sorted(undecided.keys() - shown):
            tally.failure = _UNDECIDED.format(never[0]) + explain(self.op, undecided[never[0]])
            tally.evidence.replay = replay_command(self.op, undecided[never[0]].case)
        return tally

    def _unrepeated(self, anchor: Case) -> Iterator[Case]:
        """The anchor without its broadcast inputs, whose equal elements can tie in every comparison."""
        packed: dict[str, tuple[str, Layout]] = {
            name: (token, "packed")
            for name, (token, layout) in anchor.tensors.items()
            if layout == "broadcast"
        }
        if packed and (case := replace(anchor, tensors={**anchor.tensors, **packed})).plan(
            self.op, self.device
        ):
            yield case

    def _failed(self, tally: Tally, found: Failure) -> Tally:
        """The pattern of a fault often shows only in the case that found it, so both are kept."""
        shrunk = shrink(self.op, found)
        if shrunk.plan.problem.sizes != found.plan.problem.sizes:
            tally.evidence.sight("As found", found.report)
        tally.evidence.sight("As replayed", shrunk.report)
        tally.evidence.replay = replay_command(self.op, shrunk.case)
        tally.failure = explain(self.op, shrunk)
        return tally

    def anchors(self, part: Part) -> list[Case]:
        if part == LENGTHS:
            return with_varying_sizes(self.op, self.device, self._anchors, self.effort, self.seed)
        return self._anchors[part.kernels][part.position :: self.effort.tests] if part.kernels else []

    def cases(self, anchor: Case) -> Iterator[tuple[Case, Plan]]:
        plan = anchor.plan(self.op, self.device)
        assert plan
        return sweep(self.op, anchor, plan, self.effort)

    def edge_cases(self, anchor: Case) -> Iterator[tuple[Case, Plan]]:
        """The anchor's call with default float params, at the range's ends, and on level or sloping data."""
        defaulted = {p.name for p in self.op.signature.params if p.type == "float" and p.default}
        knobs = {name: value for name, value in anchor.knobs.items() if name not in defaulted}
        for case in (replace(anchor, knobs=knobs, like=anchor), anchor):
            if plan := case.plan(self.op, self.device):
                # Tensor cores move factors out of a sum, so they do not overflow just where the spec does.
                if not (self.device.is_simulator or any(step.cores in TRUNCATING for step in plan.steps)):
                    yield from ((replace(case, data=data), plan) for data in EDGES)
                if plan.streams and not self.device.is_simulator:
                    yield from ((replace(case, data=data), plan) for data in SLOPES)
                return

    @cached_property
    def _kernels(self) -> list[Kernels]:
        definition = self.op.definition
        schedules = sorted(
            schedules_of(*definition.all_stages), key=lambda each: "stream" not in each.patterns
        )
        if definition.streaming and not LEVELS[self.level].grows:  # Few calls take its other route.
            schedules = [each for each in schedules if "stream" in each.patterns or each.name == "general"]
        targets: tuple[Target | None, ...] = ("cpu", "gpu")
        if len(schedules) * len(targets) > LEVELS[self.level].programs:
            targets = (None,)
        pairs = itertools.product(schedules, targets)
        return [Kernels(each.name, target) for each, target in pairs if target in (None, *each.targets)]

    @cached_property
    def _anchors(self) -> dict[Kernels, list[Case]]:
        """Most calls of an operator that streams do so. Its other kernels then get only the vital anchors."""
        streams = [each for each in self._kernels if "stream" in SCHEDULES[each.schedule].patterns]
        others = [each for each in self._kernels if each not in streams]
        least = replace(self.effort, most_programs=0, candidates=self.effort.candidates // 2)
        groups = (streams, self.effort), (others, least if streams else self.effort)
        chosen = (choose_anchors(self.op, self.device, *group, self.seed) for group in groups)
        return {kernels: cases for anchors in chosen for kernels, cases in anchors.items()}

    def _run_derivative(self) -> Tally:
        try:
            check = DerivativeCheck(self.op, self.seed)
        except ImportError as error:
            return Tally(
                failure=f"The forward operator of {self.op.name} is missing ({error}). Build it too."
            )
        try:
            outcome = check.run(self._level.differences, self.device if check.saved else None)
        except DeviceError as error:
            return Tally(failure=str(error))
        return Tally(passed=outcome.passed, inconclusive=outcome.inconclusive, failure=outcome.failure)

    def _run_example(self, position: int) -> Tally:
        try:
            report = check_example(self.op, self.op.signature.examples[position], self.device)
        except DeviceError as error:
            return Tally(failure=str(error))
        tally = Tally(passed=1) if report.ok else Tally(failure=str(report))
        tally.evidence.sight("The example", report)
        return tally


def open_device() -> Device:
    """The current device. If that is the simulator, all of its checks are on."""
    if drivers.select(os.environ.get("OPSMITH_DEVICE", "")).kind == "simulator":
        oclgrind.watch()
    return current_device()


def replay(op: Generated, text: str) -> tuple[Report, Tally, str]:
    """Runs a case that `explain` wrote down. The text is its report with the case."""
    case = decode(text, op.signature)
    plan = case.plan(op, open_device())
    assert plan
    report = case.run(op, plan)
    tally = Tally.of_replay(case, plan.problem, report, replay_command(op, case))
    tally.programs = digests(plan)
    return report, tally, explain(op, Failure(case, plan, report))


def explain(op: Generated, failure: Failure) -> str:
    """A report, its case, and the command that runs that case again."""
    case = textwrap.indent(failure.case.describe(failure.plan.problem), "  ")
    return f"{failure.report}\n{case}\n  replay: {replay_command(op, failure.case)}"


def replay_command(op: Generated, case: Case) -> str:
    return verify_command(op.folder, "--replay", case.encode())


def verify_command(folder: Path, *options: str) -> str:
    """The shell command that verifies the operator in this folder on the device in use."""
    command = ["codegen", "verify", folder.name, "--package", str(folder.parent)]
    if device := os.environ.get("OPSMITH_DEVICE"):
        command += ["--device", device]
    return shlex.join([*command, *options])
