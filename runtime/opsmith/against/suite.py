"""An operator's suite for someone else's function: its tests, the shrinking of a failure, and its replay."""

from __future__ import annotations

import math
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

from opsmith.core.dtypes import FLOAT32
from opsmith.core.errors import ArgumentError
from opsmith.core.signature import Signature
from opsmith.operator import Operator
from opsmith.verify.cases import Case, decode
from opsmith.verify.effort import level_and_seed
from opsmith.verify.harness import GUARD_ELEMENTS
from opsmith.verify.report import Report
from opsmith.verify.shrink import simpler
from opsmith.verify.tally import Tally, limit_text, skips_text

from .drawing import Aim, Drawer, float_types
from .function import Function
from .trial import NO_GRAPH, Outcome, trial

_DRAWS = 4  # of cases for one aim, and of data for one smaller case
_MOST_SHRINKS = 600
_MOST_RESTARTS = 6  # while a crash is shrunk
_UNDECIDED = "No case could verify {}: its error has no bound under this rounding.\n"


@dataclass(frozen=True)
class Level:
    most: int  # elements that a case may cost
    first: float  # how often the first test goes through the aims
    others: float


LEVELS = {
    "quick": Level(1 << 13, 1 / 2, 1 / 8),
    "default": Level(1 << 16, 1, 1 / 2),
    "deep": Level(1 << 18, 4, 2),
}


class Suite:
    """Listing the tests loads nothing."""

    def __init__(
        self, op: Operator, function: Function, level: str | None = None, seed: int | None = None
    ) -> None:
        self.op, self.function, self.options = op, function, function.options
        name, self.seed = level_and_seed(level, seed)
        self.level = LEVELS[name]

    @cached_property
    def tests(self) -> dict[str, Drawer]:
        """By name, float32 first. Raises `ArgumentError` if the options leave no case."""
        signature, options = self.op.signature, self.options
        types = sorted(float_types(signature, options).items(), key=lambda entry: entry[1] != (FLOAT32,))
        tests = {name: Drawer(signature, options, floats, self.level.most, False) for name, floats in types}
        if not tests:
            raise ArgumentError(f"dtype: {self.op.name} has only one float input, so it has none to mix")
        if options.ranks and not any(drawer.form(Random(0)) for drawer in tests.values()):
            ranks = " or ".join(map(str, options.ranks))
            raise ArgumentError(
                f"rank: no call of {self.op.name} was found whose first input has {ranks} axes"
            )
        if self.checks_gradient:
            tests |= {f"gradient-{n}": Drawer(signature, options, f, self.level.most, True) for n, f in types}
        return tests

    @property
    def checks_gradient(self) -> bool:
        return bool(self.options.torch and self.options.gradient and self.op.signature.gradient)

    def run(self, test: str) -> Tally:
        """Stops at the first failure, which it shrinks."""
        tally = Tally()
        evidence = tally.evidence
        shown: set[str] = set()  # the outputs of which some case has verified an element
        undecided: dict[str, Outcome] = {}
        for outcome in self._outcomes(test):
            if outcome.skip:
                evidence.skips[outcome.skip] = evidence.skips.get(outcome.skip, 0) + 1
                continue
            report = outcome.report
            evidence.count(outcome.case, outcome.problem, report)
            if report.verdict == "fail":
                shrunk = self._shrunk(outcome, self.tests[test])
                if shrunk.problem.sizes != outcome.problem.sizes:
                    evidence.sight("As found", report)
                evidence.sight("As replayed", shrunk.report)
                tally.failure, evidence.replay = self.explain(shrunk), self.replay_command(shrunk.case)
                break
            tally.count(report)
            shown.update(f.output for f in report.findings if f.verdict == "pass" and f.size)
            for finding in report.findings:
                if finding.verdict != "pass":
                    undecided.setdefault(finding.output, outcome)
        evidence.returned = sorted(shown | undecided.keys())
        if not tally.failure and (never := sorted(undecided.keys() - shown)):
            tally.failure = _UNDECIDED.format(never[0]) + self.explain(undecided[never[0]])
            evidence.replay = self.replay_command(undecided[never[0]].case)
        if not shown:  # Empty results verify nothing.
            tally.passed = 0
        return tally

    def check(self, replay: str | None = None) -> tuple[bool, str]:
        """Runs every test, or one case, in this process. Gives whether they passed, and what they found."""
        if replay is not None:
            report, _, explanation = self.replay(replay)
            return report.ok, explanation
        passed = inconclusive = 0
        limits: Counter[str] = Counter()
        skips: Counter[str] = Counter()
        returned: set[str] = set()
        for test in self.tests:
            tally = self.run(test)
            if tally.failure:
                return False, tally.failure
            passed, inconclusive = passed + tally.passed, inconclusive + tally.inconclusive
            skips.update(tally.evidence.skips)
            limits.update({sentence: limit.cases for sentence, limit in tally.evidence.limits.items()})
            returned.update(tally.evidence.returned)
        counts = (
            f"{passed:,} cases passed, {inconclusive:,} inconclusive" if passed else "nothing was verified"
        )
        lines = [f"{self.op.name} against {self.function.name}: {counts}", *skips_text(skips)]
        lines += [limit_text(sentence, cases) for sentence, cases in limits.items()]
        return passed > 0, "\n".join([*lines, *self.remarks(returned)])

    def remarks(self, returned: set[str]) -> list[str]:
        """What a reader of a verdict must know."""
        missing = [name for name in self.op.signature.output_names if name not in returned]
        lines = [f"Not returned, so not verified: {', '.join(missing)}"] if returned and missing else []
        if narrowing := self.options.narrowing():
            lines.append(f"Narrowed by {shlex.join(narrowing)}")
        return [*lines, f"The radii allow {self.options.allowances(gradient=self.checks_gradient)}"]

    def replay(self, text: str) -> tuple[Report, Tally, str]:
        """Runs a case that `explain` wrote down. The text is its report with the case."""
        case = decode(text, self.op.signature)
        problem = case.problem(self.op.signature, GUARD_ELEMENTS)
        assert problem
        if case.gradient and not (self.options.torch and self.op.signature.gradient):
            raise ArgumentError(
                "this case checks a gradient, so it needs --torch and a spec with `gradient:`"
            )
        if case.in_place or problem.outputs != self.op.signature.output_names:
            raise ArgumentError("this case is one of our own kernels' suite, so it runs without --against")
        outcome = trial(self.op, self.function, case, problem)
        return (
            outcome.report,
            Tally.of_replay(case, problem, outcome.report, self.replay_command(case)),
            self.explain(outcome),
        )

    def explain(self, outcome: Outcome) -> str:
        """A report, its case, and how to run that case again."""
        case = outcome.case
        head = f"{self.op.name}: skipped ({outcome.skip})" if outcome.skip else str(outcome.report)
        lines = [
            f"radii: {self.options.allowances(gradient=case.gradient)}",
            case.describe(outcome.problem),
            f"replay: {self.replay_command(case)}",
        ]
        return "\n".join([head, *(textwrap.indent(line, "  ") for line in lines)])

    def replay_command(self, case: Case) -> str:
        if self.function.address is None:
            return f"add replay={case.encode()!r} to the call of assert_matches"
        return self.command("--replay", case.encode())

    def command(self, *options: str) -> str:
        place = ["--package", str(self.op.folder.parent), "--against", str(self.function.address)]
        return shlex.join(
            ["codegen", "verify", self.op.folder.name, *place, *self.options.replaying(), *options]
        )

    def _outcomes(self, test: str) -> Iterator[Outcome]:
        """An aim that is declined is drawn again at the end, like a case that the function took."""
        drawer, rng = self.tests[test], Random(f"{self.seed} {test}")
        taken: list[Case] = []
        declined: list[Aim] = []

        def attempts(aim: Aim, count: int, models: list[Case]) -> Iterator[Outcome]:
            for _ in range(count):
                case = drawer.draw(aim, rng, rng.choice(models) if models else None)
                if outcome := case and self._tried(drawer, case):
                    yield outcome
                if not (outcome and outcome.skip):
                    return

        for aim in self._aims(test, rng):
            outcome = None
            for outcome in attempts(aim, 1 if taken else _DRAWS, []):
                yield outcome
                if outcome.skip == NO_GRAPH and not taken:
                    return
            if outcome and outcome.skip:
                declined.append(aim)
            elif outcome and all(0 not in view.shape for view in outcome.problem.views.values()):
                taken.append(outcome.case)
        for aim in declined if taken else ():
            yield from attempts(aim, 1 if aim.layout else _DRAWS, taken)

    def _aims(self, test: str, rng: Random) -> Iterator[Aim]:
        rounds = self.level.first if test == next(iter(self.tests)) else self.level.others
        for _ in range(math.ceil(rounds)):
            for aims in self.tests[test].aims(rng):
                yield from aims[: math.ceil(len(aims) * min(rounds, 1))]

    def _tried(self, drawer: Drawer, case: Case) -> Outcome | None:
        """None for a case that the spec or the options rule out."""
        problem = drawer.problem(case)
        try:
            return trial(self.op, self.function, case, problem) if problem else None
        except IndexError:
            return None

    def _shrunk(self, found: Outcome, drawer: Drawer) -> Outcome:
        """Keeps to failures of the same sort: a wrong value does not shrink to an exception."""
        function, signature = self.function, self.op.signature
        starts, tried = function.starts, set[str]()
        candidates = _simpler(signature, found.case)
        while not function.hung and function.starts < starts + _MOST_RESTARTS and len(tried) < _MOST_SHRINKS:
            if (case := next(candidates, None)) is None:
                break
            if case.encode() in tried or (case.gradient and case.data == "integers"):
                continue
            tried.add(case.encode())
            outcome = self._tried(drawer, case)
            if outcome and outcome.report.verdict == "fail" and _sort(outcome) == _sort(found):
                found, candidates = outcome, _simpler(signature, case)
        return found


def _simpler(signature: Signature, case: Case) -> Iterator[Case]:
    """A smaller case has other data, which may miss the fault by chance. So each is drawn a few times."""
    return (replace(each, seed=case.seed + n) for each in simpler(signature, case) for n in range(_DRAWS))


def _sort(outcome: Outcome) -> tuple[bool, bool]:
    return bool(outcome.report.findings), bool(outcome.report.faults)
