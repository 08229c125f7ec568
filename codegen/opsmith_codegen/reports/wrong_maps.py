"""Draws where the wrong elements of an output lie."""

from __future__ import annotations

from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, to_hex
from matplotlib.ticker import MaxNLocator

from opsmith.verify.maps import ALL_WRONG, WrongMap

from .figures import RED, drawing, inline

_RIGHT = "#e6edf3"
_RULED_UP_TO = 40  # cells in a direction


def draw_map(name: str, where: WrongMap) -> Markup:
    # Even one wrong element in a block must show.
    partly = [to_hex(colormaps["YlOrRd"](0.3 + 0.05 * level)) for level in range(1, ALL_WRONG)]
    levels = [[int(digit) for digit in row] for row in where.cells]
    with drawing(name, 5.2, 0.8 + min(0.25 * len(levels), 2.2)) as figure:
        axes = figure.add_subplot()
        axes.imshow(
            levels,
            ListedColormap([_RIGHT, *partly, RED]),
            vmin=0,
            vmax=ALL_WRONG,
            interpolation="none",
            aspect="auto",
            extent=(-0.5, where.cols - 0.5, where.rows - 0.5, -0.5),
        )
        for axis, length in ((axes.xaxis, where.cols), (axes.yaxis, where.rows)):
            axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
            if length <= _RULED_UP_TO:
                axis.set_ticks([edge + 0.5 for edge in range(length - 1)], minor=True)
        axes.grid(which="minor", color="white", linewidth=0.8)
        axes.set_axisbelow(False)
        axes.tick_params(which="minor", length=0)
        long = [axis for axis, length in enumerate(where.shape) if length > 1]
        axes.set(xlabel=_axes_name(long[-1:]), ylabel=_axes_name(long[:-1]))
        if where.rows == 1:
            axes.set_yticks([])
        return inline(figure, "A map of the wrong elements")


def _axes_name(axes: list[int]) -> str:
    if len(axes) > 1:
        return f"axes {axes[0]} to {axes[-1]}, row-major"
    return f"axis {axes[0]}" if axes else ""
