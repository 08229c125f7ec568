"""What one test of a suite did, in a form that reaches `codegen verify` through pytest's reports."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from opsmith.core import cache
from opsmith.core.dtypes import SATURATING
from opsmith.core.problem import Problem
from opsmith.plan import Plan

from .cases import Case
from .maps import WrongMap
from .report import Report
from .resize import sources
from .traits import stands_out

MIXED, PACKED, STRIDED = "mixed", "packed", "strided"
_SHOWN_REASONS = 8


@dataclass
class Cell:
    """Some cases, by their verdicts."""

    passed: int = 0
    inconclusive: int = 0
    failed: int = 0
    used: float = 0  # the largest share of a radius that an error took, in those that passed

    def add(self, other: Cell) -> None:
        self.passed += other.passed
        self.inconclusive += other.inconclusive
        self.failed += other.failed
        self.used = max(self.used, other.used)


@dataclass(frozen=True)
class Sighting:
    """The wrong elements of one output in one case."""

    case: str  # which case of a failure this is
    output: str
    source: str
    wrong: int
    where: WrongMap


@dataclass
class Limit:
    """The cases in which one statement's overflow or underflow changed a result."""

    cases: int
    example: str  # what was found in the first of them
    case: str  # that case, as `--replay` takes it


@dataclass
class Evidence:
    """What a page shows of a test, beyond its counts and its message."""

    cells: dict[str, dict[str, Cell]] = field(default_factory=dict)  # by dtype, and then by layout
    sightings: list[Sighting] = field(default_factory=list)
    replay: str | None = None
    skips: dict[str, int] = field(default_factory=dict)  # what someone else's function declined, by reason
    returned: list[str] = field(default_factory=list)  # the outputs that such a function gave
    limits: dict[str, Limit] = field(default_factory=dict)  # by a sentence that names the statement

    def cell(self, dtype: str, layout: str) -> Cell:
        return self.cells.setdefault(dtype, {}).setdefault(layout, Cell())

    def count(self, case: Case, problem: Problem, report: Report) -> None:
        verdict = report.verdict
        if report.out_of_range and verdict != "fail":
            finding = next(finding for finding in report.findings if finding.out_of_range)
            first = Limit(0, f"{finding}\n{case.describe(problem)}", case.encode())
            self.limits.setdefault(report.out_of_range[0].summary, first).cases += 1
            return
        used = max(finding.used for finding in report.findings) if report.ok else 0
        one = Cell(int(report.ok), int(verdict == "inconclusive"), int(verdict == "fail"), used)
        for dtype in _dtypes(problem):
            self.cell(dtype, _layout(case, problem)).add(one)

    def sight(self, case: str, report: Report) -> None:
        for finding in report.findings:
            if finding.where:
                self.sightings.append(
                    Sighting(case, finding.output, finding.source, finding.wrong, finding.where)
                )

    def encode(self) -> str:
        return TypeAdapter(Evidence).dump_json(self, exclude_defaults=True).decode()

    @staticmethod
    def decode(text: str) -> Evidence:
        return TypeAdapter(Evidence).validate_json(text)


@dataclass
class Tally:
    passed: int = 0
    inconclusive: int = 0
    programs: set[str] = field(default_factory=set)  # by the digests of their sources
    failure: str | None = None
    evidence: Evidence = field(default_factory=Evidence)

    @staticmethod
    def of_replay(case: Case, problem: Problem, report: Report, command: str) -> Tally:
        tally = Tally(
            int(report.ok), int(report.verdict == "inconclusive"), evidence=Evidence(replay=command)
        )
        tally.evidence.count(case, problem, report)
        tally.evidence.sight("As replayed", report)
        return tally

    @property
    def out_of_range(self) -> int:
        """The cases that the spec's overflow or underflow kept from passing."""
        return sum(limit.cases for limit in self.evidence.limits.values())

    def count(self, report: Report, plan: Plan | None = None) -> None:
        """A case that did not fail. Someone else's function has no plan."""
        self.passed += report.ok
        self.inconclusive += not (report.ok or report.out_of_range)
        self.programs |= digests(plan) if plan else set()

    def properties(self) -> list[tuple[str, object]]:
        """For pytest's reports."""
        return [
            ("passed", self.passed),
            ("inconclusive", self.inconclusive),
            *([("skipped", sum(self.evidence.skips.values()))] if self.evidence.skips else []),
            ("out_of_range", self.out_of_range),
            ("programs", " ".join(sorted(self.programs))),
            ("evidence", self.evidence.encode()),
        ]


def digests(plan: Plan) -> set[str]:
    return {cache.key(source)[:12] for source in sources(plan)}


def limit_text(sentence: str, cases: int) -> str:
    return f"Not verified in {cases:,} case{'s' * (cases != 1)}: {sentence}"


def skips_text(skips: Counter[str]) -> list[str]:
    """A line for all the skipped cases, and one for each of the commonest reasons."""
    lines = [f"  {count:6,}  {reason}" for reason, count in skips.most_common(_SHOWN_REASONS)]
    if rest := skips.total() - sum(count for _, count in skips.most_common(_SHOWN_REASONS)):
        lines.append(f"  {rest:6,}  for other reasons")
    return [f"Cases skipped: {skips.total():,}", *lines] if skips else []


def _dtypes(problem: Problem) -> set[str]:
    """The float type of a case, or that of its first tensor if it has none, and each that saturates."""
    signature, views = problem.signature, problem.views
    floats = {view.dtype.name for name, view in views.items() if signature.tensors[name].any_float}
    main = {MIXED} if len(floats) > 1 else floats or {next(iter(views.values())).dtype.name}
    return main | {view.dtype.name for view in views.values() if view.dtype in SATURATING}


def _layout(case: Case, problem: Problem) -> str:
    """A layout that the spec names, or one word for all the others that the suites try."""
    views = problem.views
    odd = {layout for name, (_, layout) in case.tensors.items() if stands_out(layout, views[name])}
    return min(odd, default=PACKED) if odd <= problem.signature.layouts.keys() else STRIDED
