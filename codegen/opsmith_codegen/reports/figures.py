"""Matplotlib figures as SVG that can stand inside a page, several at a time."""

from __future__ import annotations

import contextlib
import io
import re
from collections.abc import Iterator, Mapping
from xml.etree import ElementTree

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

INK, FAINT, RULE, RED = "#1f2328", "#59636e", "#d1d9e0", "#cf222e"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
SERIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")

_SVG, _XLINK = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xlink"
_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}


@contextlib.contextmanager
def drawing(name: str, width: float, height: float) -> Iterator[Figure]:
    """A figure that the user's own settings do not reach. Its `name` keeps its ids apart from others'."""
    with matplotlib.style.context(["default", _STYLE | {"svg.hashsalt": name}]):
        yield Figure((width, height), layout="constrained")


def inline(figure: Figure, label: str, tips: Mapping[str, str] | None = None) -> Markup:
    """`label` stands for the figure where it is not seen. `tips` has a tooltip for some artists' gids."""
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    used = set(re.findall(r'#([\w-]+)[")]', text.getvalue()))
    root = ElementTree.fromstring(text.getvalue())
    for element in list(root.iter()):
        # In a page, its style sheet would apply to everything.
        for sheet in element.findall(f"{{{_SVG}}}style"):
            element.remove(sheet)
        element.tag = element.tag.removeprefix(f"{{{_SVG}}}")
        if target := element.attrib.pop(f"{{{_XLINK}}}href", None):
            element.set("href", target)
        if tip := (tips or {}).get(element.get("id", "")):
            ElementTree.SubElement(element, "title").text = tip
        if element.get("id") not in used:
            element.attrib.pop("id", None)
    root.attrib |= {"role": "img", "aria-label": label}
    return Markup(ElementTree.tostring(root, "unicode"))
