"""Draws where the wrong elements of an output lie."""

from __future__ import annotations

from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_hex
from matplotlib.ticker import MaxNLocator

from opsmith.verify.maps import ALL_WRONG, WrongMap

from .figures import FAINT, RED, drawing, inline

_RIGHT = "#e6edf3"
_RULED_UP_TO = 40  # cells in a direction


def draw_map(name: str, where: WrongMap) -> Markup:
    parts = [where, where.close_up] if where.close_up else [where]
    heights = [0.8 + min(0.2 * len(part.cells), 2) for part in parts]
    with drawing(name, 5.2, sum(heights)) as figure:
        places = figure.subplots(len(parts), squeeze=False, height_ratios=heights)
        for part, place in zip(parts, places.flat):
            _paint(place, part)
            if part is not where:
                place.set_title("Near the first wrong element", loc="left", fontsize=9, color=FAINT)
        return inline(figure, "A map of the wrong elements")


def _paint(axes: Axes, where: WrongMap) -> None:
    # Even one wrong element in a block must show.
    partly = [to_hex(colormaps["YlOrRd"](0.3 + 0.05 * level)) for level in range(1, ALL_WRONG)]
    top, left = where.top - 0.5, where.left - 0.5
    axes.imshow(
        [[int(digit) for digit in row] for row in where.cells],
        ListedColormap([_RIGHT, *partly, RED]),
        vmin=0,
        vmax=ALL_WRONG,
        interpolation="none",
        aspect="auto",
        extent=(left, left + where.cols, top + where.rows, top),
    )
    for axis, start, length in ((axes.xaxis, left, where.cols), (axes.yaxis, top, where.rows)):
        axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        if length <= _RULED_UP_TO:
            axis.set_ticks([start + edge for edge in range(1, length)], minor=True)
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.grid(which="minor", color="white", linewidth=0.8)
    axes.set_axisbelow(False)
    axes.tick_params(which="minor", length=0)
    long = [axis for axis, length in enumerate(where.shape) if length > 1]
    axes.set(xlabel=_axes_name(long[-1:]), ylabel=_axes_name(long[:-1]))
    if len(long) < 2:
        axes.set_yticks([])


def _axes_name(axes: list[int]) -> str:
    if len(axes) > 1:
        return f"axes {axes[0]} to {axes[-1]}"
    return f"axis {axes[0]}" if axes else ""
