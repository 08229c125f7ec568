"""The page of `codegen bench --html`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from .pages import save_page
from .timed import Timed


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
