"""What tuning found, as data and as text."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass


@dataclass(frozen=True)
class Trial:
    """One candidate plan: its time for a call, or why it was skipped."""

    plan: str
    seconds: float | None = None
    fault: str = ""

    def __str__(self) -> str:
        if self.seconds is None:
            return f"{'skipped':>12}  {self.plan}\n{textwrap.indent(self.fault, ' ' * 14)}"
        return f"{_time(self.seconds):>12}  {self.plan}"


@dataclass(frozen=True)
class Tuning:
    """The result of tuning one call. The best plan may be the default one."""

    operator: str
    problem: str
    default: Trial
    best: Trial
    trials: tuple[Trial, ...]  # in the order tried, the default first
    path: str  # the file that holds the winner

    @property
    def speedup(self) -> float:
        assert self.default.seconds and self.best.seconds
        return self.default.seconds / self.best.seconds

    @property
    def skipped(self) -> tuple[Trial, ...]:
        return tuple(trial for trial in self.trials if trial.seconds is None)

    def __str__(self) -> str:
        outcome = "the default stays" if self.best is self.default else f"{self.speedup:.2f} times as fast"
        counts = f"{len(self.trials)} tried, {len(self.skipped)} skipped"
        lines = [f"{self.operator} {self.problem}", f"  default{self.default}", f"  best   {self.best}"]
        lines += [textwrap.indent(str(trial), " " * 9) for trial in self.skipped]
        return "\n".join([*lines, f"  {outcome} ({counts}); saved in {self.path}"])

    __repr__ = __str__


def _time(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"
