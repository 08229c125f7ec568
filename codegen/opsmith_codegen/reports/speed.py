"""The page of `codegen bench --html`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .pages import save_page


@dataclass(frozen=True)
class Timed:
    """One call, with the measured rates of the device that bound its time."""

    operator: str
    dtype: str
    layout: str  # empty if it is packed
    cells: Sequence[str]  # as the terminal's table has them
    seconds: float
    nbytes: int
    operations: int
    copy_rate: float
    arithmetic_rate: float  # in the call's accumulation type

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.operator, self.dtype, self.layout)))

    @property
    def floor(self) -> float:
        return max(self.nbytes / self.copy_rate, self.operations / self.arithmetic_rate)

    @property
    def bound(self) -> str:
        return "memory" if self.floor == self.nbytes / self.copy_rate else "arithmetic"

    @property
    def share(self) -> float:
        """Its speed, where that of the floor is 1."""
        return self.floor / self.seconds


def save_speed(
    path: Path,
    calls: Sequence[Timed],
    *,
    columns: Sequence[str],
    copy_rate: float,
    roofs: Mapping[str, float],
    facts: Mapping[str, str],
    failures: Sequence[str],
) -> None:
    """`roofs` has the arithmetic rate of each accumulation type."""
    from .speed_plots import draw_bars, draw_roofline

    plotted = [call for call in calls if call.operations and call.nbytes]
    save_page(
        path,
        "bench.html.j2",
        calls=calls,
        columns=columns,
        facts=facts,
        failures=failures,
        roofline=draw_roofline(plotted, copy_rate, roofs, colours_of=calls) if plotted else None,
        unplotted=dict.fromkeys(call.operator for call in calls if call not in plotted),
        bars=draw_bars(calls) if calls else None,
    )
