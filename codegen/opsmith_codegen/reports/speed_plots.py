"""The roofline, and the bars against the floor."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter
from matplotlib.transforms import Bbox

from .figures import FAINT, INK, SERIES, drawing, inline
from .pages import percent
from .timed import Timed

_WIDTH = 10.5  # inches
_GIGA = 1e9
_BACKING = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 0.5}  # of text that lines cross
_MARKERS = "os^Dv"
# Where a point's label may stand: its offset in points, and its alignment.
_PLACES = ((6, 0, "left", "center"), (-6, 0, "right", "center"), (0, -6, "center", "top"))


def draw_roofline(
    calls: Sequence[Timed], copy_rate: float, roofs: Mapping[str, float], colours_of: Sequence[Timed]
) -> Markup:
    colours = _colours(colours_of)
    markers = dict(zip(colours, itertools.cycle(_MARKERS)))
    points = [(call.operations / call.nbytes, call.operations / call.seconds / _GIGA) for call in calls]
    across = [*(x for x, _ in points), *(rate / copy_rate for rate in roofs.values())]
    left, right = min(across) / 2.5, max(across) * 4
    with drawing("roofline", _WIDTH, 5.6) as figure:
        axes = figure.add_subplot(xscale="log", yscale="log", xlim=(left, right))
        for (name, rate), style in zip(roofs.items(), itertools.cycle(("-", "--"))):
            heights = [left * copy_rate / _GIGA, rate / _GIGA, rate / _GIGA]
            axes.plot([left, rate / copy_rate, right], heights, style, color=INK, label=f"roof in {name}")
        tips, unnamed = {}, set(colours)
        for nth, (call, point) in enumerate(zip(calls, points)):
            label = call.dtype if call.dtype in unnamed else None
            unnamed.discard(call.dtype)
            colour, marker = colours[call.dtype], markers[call.dtype]
            axes.plot(*point, marker, color=colour, markeredgecolor="white", label=label, gid=f"call{nth}")
            tips[f"call{nth}"] = _tip(call)
        axes.set(xlabel="operations for each byte moved", ylabel="billion operations a second")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
            axis.set_minor_formatter(NullFormatter())
        axes.grid()
        figure.legend(loc="outside upper left", ncols=8)
        _label_points(figure, axes, calls, points)
        return inline(figure, "A roofline plot of the calls", tips)


def _label_points(
    figure: Figure, axes: Axes, calls: Sequence[Timed], points: Sequence[tuple[float, float]]
) -> None:
    """Names each operator once where there is room, those farthest below the roof first."""
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    radius = 3 * figure.dpi / 72
    centres = axes.transData.transform(points)
    taken = [Bbox.from_extents(x - radius, y - radius, x + radius, y + radius) for x, y in centres]
    named = set()
    for call, point in sorted(zip(calls, points), key=lambda pair: pair[0].share):
        for right, up, horizontal, vertical in () if call.operator in named else _PLACES:
            label = axes.annotate(call.operator, point, (right, up), textcoords="offset points")
            label.set(fontsize=8, color=FAINT, horizontalalignment=horizontal, verticalalignment=vertical)
            label.set(bbox=_BACKING)
            box = label.get_window_extent()
            if all(axes.bbox.contains(*corner) for corner in box.corners()) and not box.count_overlaps(taken):
                taken.append(box)
                named.add(call.operator)
                break
            label.remove()


def draw_bars(calls: Sequence[Timed]) -> Markup:
    colours = _colours(calls)
    ordered = sorted(calls, key=lambda call: call.share)
    shares = [call.share for call in ordered]
    names = [call.name if len(colours) > 1 else f"{call.operator} {call.layout}".strip() for call in ordered]
    with drawing("bars", _WIDTH, 1.1 + 0.2 * len(calls)) as figure:
        axes = figure.add_subplot(xlim=(0, 1.08 * max(*shares, 1)), ylim=(len(calls) - 0.4, -0.6))
        bars = axes.barh(range(len(calls)), shares, 0.72, color=[colours[call.dtype] for call in ordered])
        axes.bar_label(bars, list(map(percent, shares)), padding=3, bbox=_BACKING)
        axes.set_yticks(range(len(calls)), names)
        axes.tick_params(axis="y", length=0)
        axes.tick_params(axis="x", labeltop=len(calls) > 30)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set_xlabel("the floor's time, as a share of the measured time")
        axes.grid(axis="x")
        floor = axes.axvline(1, color=INK, linewidth=1, label="floor", zorder=0.9)
        patches = [Patch(color=colour, label=dtype) for dtype, colour in colours.items()]
        figure.legend(handles=[floor, *patches], loc="outside upper left", ncols=8)
        for nth, bar in enumerate(bars):
            bar.set_gid(f"call{nth}")
        tips = {f"call{nth}": _tip(call) for nth, call in enumerate(ordered)}
        return inline(figure, "Bars of each call's speed against the floor", tips)


def _colours(calls: Sequence[Timed]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(call.dtype for call in calls), itertools.cycle(SERIES)))


def _tip(call: Timed) -> str:
    return f"{call.name}: {call.share:.0%} of the floor's speed, which {call.bound} sets"
