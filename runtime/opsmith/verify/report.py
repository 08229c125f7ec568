"""What a verification found, as data and as text."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from typing import Literal

from .maps import WrongMap

Verdict = Literal["pass", "fail", "inconclusive"]


@dataclass(frozen=True)
class Element:
    """One element of an output, beside what the reference allows for it."""

    index: tuple[int, ...]
    got: float | int | bool
    expected: float | int | bool
    radius: float


@dataclass(frozen=True)
class OutOfRange:
    """Results that follow the spec, but are not its true values, since it left the range on the way."""

    how: Literal["overflows", "underflows"]
    dtype: str  # the accumulation type
    statement: str  # where in the spec, with its file and line
    count: int
    first: Element  # `expected` is NaN where float64 does not have the range for it either

    @property
    def summary(self) -> str:
        return f"the spec {self.how} in {self.dtype} at {self.statement}"


@dataclass(frozen=True)
class Finding:
    """How one output compares with the reference."""

    output: str
    source: str  # what gave the values, such as "the kernel"
    dtype: str
    size: int
    wrong: int
    unbounded: int  # elements of which the reference can say nothing
    informative: int  # elements with a finite value and a finite radius
    used: float  # the largest share of a radius that an error took
    worst: Element | None  # of the wrong elements
    statement: str  # where the spec assigns this output, and how
    where: WrongMap | None = None
    out_of_range: OutOfRange | None = None

    @property
    def verdict(self) -> Verdict:
        if self.wrong:
            return "fail"
        return "inconclusive" if self.out_of_range or 2 * self.unbounded > self.size else "pass"

    def __str__(self) -> str:
        head = f"{self.output} ({self.dtype}) from {self.source}"
        elements = f"{self.size:,} element{'s' * (self.size != 1)}"
        if worst := self.worst:
            return "\n".join(
                [
                    f"{head}: wrong in {self.wrong:,} of {elements}",
                    f"  worst     {self._place(worst)}",
                    f"  got       {worst.got!r}",
                    f"  expected  {worst.expected!r} +/- {worst.radius:.3g}",
                    f"  spec      {self.statement}",
                ]
            )
        if beyond := self.out_of_range:
            expected = beyond.first.expected
            true = repr(expected) if expected == expected else "unknown: it takes more range than float64 has"
            return "\n".join(
                [
                    f"{head}: the spec {beyond.how} in {beyond.dtype}, in {beyond.count:,} of {elements}",
                    f"  first     {self._place(beyond.first)}",
                    f"  got       {beyond.first.got!r}",
                    f"  true      {true}",
                    f"  spec      {beyond.statement}",
                ]
            )
        if self.verdict == "inconclusive":
            return (
                f"{head}: the rounding error of {self.unbounded:,} of {elements} has no bound\n"
                f"  spec      {self.statement}"
            )
        unbounded = f", {self.unbounded:,} without a bound" if self.unbounded else ""
        return f"{head}: {elements}{unbounded}, at most {self.used:.0%} of a radius used"

    def _place(self, element: Element) -> str:
        return f"{self.output}[{', '.join(map(str, element.index))}]" if element.index else self.output


@dataclass(frozen=True)
class Report:
    """The result of running both halves of an operator on the same data. It is true if they agree."""

    operator: str
    plan: str
    findings: tuple[Finding, ...] = ()
    faults: tuple[str, ...] = ()  # what went wrong apart from values, such as a write out of bounds
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        verdicts = {finding.verdict for finding in self.findings}
        if self.faults or "fail" in verdicts:
            return "fail"
        return "pass" if verdicts == {"pass"} else "inconclusive"

    @property
    def ok(self) -> bool:
        return self.verdict == "pass"

    @property
    def out_of_range(self) -> tuple[OutOfRange, ...]:
        """Where the spec's overflow or underflow changed a result. Such a report is never a pass."""
        return tuple(finding.out_of_range for finding in self.findings if finding.out_of_range)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        plan = [f"plan: {self.plan}"] if self.plan else []
        body = "\n".join([*self.faults, *map(str, self.findings), *plan, *self.notes])
        return f"{self.operator}: {self.verdict}\n{textwrap.indent(body, '  ')}"

    __repr__ = __str__
