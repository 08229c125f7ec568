"""What the tests of each operator found, for the terminal, for JSON and for a page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from opsmith.verify.tally import Cell, Evidence, Limit, Sighting


@dataclass(frozen=True)
class Failure:
    test: str
    explanation: str
    replay: str | None = None  # a command that runs only its case
    sightings: Sequence[Sighting] = ()


@dataclass
class Totals:
    """What the tests of one operator did."""

    passed: int = 0  # cases
    inconclusive: int = 0
    programs: set[str] = field(default_factory=set)
    seconds: float = 0
    failures: list[Failure] = field(default_factory=list)
    cells: dict[tuple[str, str], Cell] = field(default_factory=dict)  # by dtype and layout
    skips: Counter[str] = field(default_factory=Counter)  # as in `Evidence`
    returned: set[str] = field(default_factory=set)
    limits: dict[str, Limit] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.passed > 0 and not self.failures

    @property
    def used(self) -> float:
        return max((cell.used for cell in self.cells.values()), default=0)

    @property
    def out_of_range(self) -> int:
        return sum(limit.cases for limit in self.limits.values())

    def add(self, evidence: Evidence) -> None:
        self.skips.update(evidence.skips)
        self.returned.update(evidence.returned)
        for sentence, limit in evidence.limits.items():
            self.limits.setdefault(sentence, replace(limit, cases=0)).cases += limit.cases
        for dtype, by_layout in evidence.cells.items():
            for layout, cell in by_layout.items():
                self.cells.setdefault((dtype, layout), Cell()).add(cell)

    def as_data(self) -> dict[str, Any]:
        return {
            "ok": self.ok,
            "programs": len(self.programs),
            "passed": self.passed,
            "inconclusive": self.inconclusive,
            "out_of_range": self.out_of_range,
            "limits": self.limits,
            "skipped": self.skips.total(),
            "skips": dict(self.skips),
            "seconds": self.seconds,
            "failures": [{"test": each.test, "explanation": each.explanation} for each in self.failures],
        }
