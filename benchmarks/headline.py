"""Draws the README's plot, docs/speed.svg, from headline.csv beside this file.

Each row of that file is a group of cases from the pages on speed: its name, how many they are, and the
geometric mean of the speed-up over each peer. A cell is empty where that peer was not raced.
"""

import csv
import sys
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

DATA = Path(__file__).with_suffix(".csv")
PLOT = Path(__file__).parents[1] / "docs" / "speed.svg"
TITLE = "Speed-up on an NVIDIA H200, geometric means"
COLOURS = ("#2a6fb0", "#e08a2c")


def draw(rows):
    peers = list(rows[0])[2:]
    figure = Figure(figsize=(7.5, 1.2 + 0.42 * len(rows)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(peers)
    for number, (peer, colour) in enumerate(zip(peers, COLOURS)):
        raced = {place: float(row[peer]) for place, row in enumerate(rows) if row[peer]}
        places = [place - 0.4 + (number + 0.5) * height for place in raced]
        # Bars start at a tie, so that a loss points the other way.
        lengths = [speedup - 1 for speedup in raced.values()]
        bars = axes.barh(places, lengths, height, left=1, color=colour, label=f"over {peer}")
        axes.bar_label(bars, [f"{speedup:.2f}" for speedup in raced.values()], padding=3, fontsize=8)
    axes.set_yticks(range(len(rows)), [f"{row['operators']} ({row['cases']} cases)" for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}\N{MULTIPLICATION SIGN}")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.use_sticky_edges = False
    axes.margins(x=0.12)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    axes.set_title(TITLE, loc="left", fontsize=11)
    figure.legend(loc="outside lower center", ncols=len(peers), frameon=False)
    return figure


if __name__ == "__main__":
    mpl.rcParams.update({"svg.hashsalt": "headline", "svg.fonttype": "none", "font.size": 9})
    with DATA.open(encoding="utf-8") as file:
        figure = draw(list(csv.DictReader(file)))
    figure.savefig(sys.argv[1] if sys.argv[1:] else PLOT, metadata={"Date": None})
