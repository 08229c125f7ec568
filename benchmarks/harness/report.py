"""The rows of a race, and their forms: lines as they come, a summary, JSON and Markdown."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any

LARGE_BYTES = 100e6
SLOWEST_SHOWN = 10

_TIMES = ("eager", "compiled", "rival", "baseline", "floor")
_PEERS = ("eager", "compiled", "best", "rival", "baseline")

Cells = dict[str, str]  # by the titles of their columns


@dataclass
class Row:
    """Times are seconds for one call. `error` is set if the case failed or disagrees with a peer."""

    set: str  # the title of its table
    name: str
    held_out: bool
    means: list[str]
    costly: bool = False
    shapes: str = ""
    ours: float | None = None
    ours_host: float | None = None
    eager: float | None = None
    compiled: float | None = None
    rival: float | None = None
    baseline: float | None = None
    floor: float = 0
    nbytes: int = 0
    flops: int = 0
    scratch_bytes: int = 0
    plan: str = ""
    difference: float | None = None
    notes: list[str] = field(default_factory=list)
    error: str = ""
    details: str = ""  # the traceback of the error

    @property
    def best(self) -> float | None:
        """The time of the faster of PyTorch's two."""
        return min(filter(None, (self.eager, self.compiled)), default=None)

    def speed(self, other: str) -> float:
        """How many times as fast as the time in that field, or 0 if either is unknown."""
        return (getattr(self, other) or 0) / self.ours if self.ours else 0

    def cells(self) -> Cells:
        times = {"ours µs": self.ours} | {other: getattr(self, other) for other in _TIMES}
        return {
            **{title: _show(seconds and seconds * 1e6, ".1f") for title, seconds in times.items()},
            **{f"vs {peer}": _show(self.speed(peer), ".2f") for peer in _PEERS},
            "of copy": _show(self.speed("floor"), ".0%"),
            "TFLOP/s": _show(self.ours and self.flops / 1e12 / self.ours, ".3g"),
            "scratch": str(self.scratch_bytes) if self.ours and self.plan else "-",
        }

    def remarks(self, with_plan: bool) -> list[str]:
        texts = [self.error and f"FAILED: {self.error}", *self.notes, self.plan if with_plan else ""]
        return [text for text in texts if text]


@dataclass
class Results:
    runs: list[str] = field(default_factory=list)  # the device, peers and copy rate of each run
    rows: list[Row] = field(default_factory=list)

    @classmethod
    def load(cls, paths: Sequence[Path]) -> Results:
        """The results of several runs. Where two have a case, the later one counts."""
        saved = [json.loads(path.read_text("utf-8")) for path in paths]
        rows = {(row["set"], row["name"]): Row(**_upgraded(row)) for run in saved for row in run["rows"]}
        return cls([line for run in saved for line in run["runs"]], list(rows.values()))

    def json(self) -> str:
        rows = ",\n".join(json.dumps(vars(row)) for row in self.rows)
        return f'{{"runs": {json.dumps(self.runs)}, "rows": [\n{rows}\n]}}\n'

    def markdown(self, with_plans: bool) -> str:
        parts = [*self.runs, _markdown(list(self._means()))]
        for title, rows in _groups(self.rows, lambda row: [row.set + ", held out" * row.held_out]):
            cells = [
                {"case": row.name, "shapes": row.shapes, **row.cells()}
                | {"remarks": "; ".join(row.remarks(with_plans))}
                for row in rows
            ]
            parts += [f"### {title}", _markdown(cells)]
        return "\n\n".join(filter(None, parts)) + "\n"

    def summary(self) -> str:
        table = _table(list(self._means()))
        widths = [max(map(len, column)) for column in zip(*table)]
        lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
        passed = [row for row in self.rows if not row.error]
        if near := [row for row in passed if row.best and row.floor / row.best > 0.9]:
            worst = _worst(near, "best")
            lines.append(f"Worst of the {len(near)} whose peer is above 90% of the copy rate: {worst}")
        if paired := sorted((row for row in passed if row.baseline), key=lambda row: row.speed("baseline")):
            mean = _show(_mean(paired, "baseline"), ".3f")
            lines.append(f"Against the baseline, {len(paired)} of {len(self.rows)} cases: {mean}. The worst:")
            lines += [f"  {_worst([row], 'baseline')}" for row in paired[:SLOWEST_SHOWN]]
        failed = [row for row in self.rows if row.error]
        for error, rows in _groups(failed, lambda row: [row.error]):
            lines.append(f"FAILED {rows[0].name}{f' and {len(rows) - 1} more' * (len(rows) > 1)}: {error}")
        return "\n".join([*lines, f"{len(self.rows)} cases, {len(failed)} failed"])

    def _means(self) -> Iterator[Cells]:
        timed = [row for row in self.rows if row.ours and not row.error]
        for title, rows in _groups(timed, lambda row: row.means):
            yield _figures(title, rows)
            if any(row.held_out for row in rows):
                parts = _groups(rows, lambda row: ["  held out" if row.held_out else "  tuned on"])
                yield from (_figures(*part) for part in parts)


def _figures(title: str, rows: Sequence[Row]) -> Cells:
    """Geometric means, and the worst case against each peer or, with none, against the floor."""
    compiled = [row for row in rows if row.compiled]
    shown = {"compiled": len(compiled) == len(rows), "best": bool(compiled)}
    usual = [row for row in rows if not row.costly]
    large = [row for row in rows if row.nbytes >= LARGE_BYTES]
    return {
        "cases": title,
        "n": str(len(rows)),
        **{f"vs {peer}": _show(shown.get(peer, True) and _mean(rows, peer), ".2f") for peer in _PEERS},
        "of copy, 100 MB up": _show(_mean(large, "floor"), ".0%"),
        "most scratch": f"{max(row.scratch_bytes / row.nbytes for row in rows):.1%}",
        "worst vs eager": _worst(usual, "eager"),
        "worst vs best": _worst(usual, "best") if compiled else "-",
        "worst vs baseline": _worst(rows, "baseline"),
        "worst vs floor": "-" if any(row.best or row.baseline for row in rows) else _worst(rows, "floor"),
    }


def _mean(rows: Sequence[Row], other: str) -> float | None:
    known = [row.speed(other) for row in rows if row.speed(other)]
    return geometric_mean(known) if known else None


def _worst(rows: Sequence[Row], other: str) -> str:
    known = [(row.speed(other), row.name) for row in rows if row.speed(other)]
    return "{:.2f}, {}".format(*min(known)) if known else "-"


def _groups(rows: Sequence[Row], titles: Callable[[Row], Iterable[str]]) -> list[tuple[str, list[Row]]]:
    found: dict[str, list[Row]] = {}
    for row in rows:
        for title in titles(row):
            found.setdefault(title, []).append(row)
    return list(found.items())


def _upgraded(row: dict[str, Any]) -> dict[str, Any]:
    """A row of a file from before rows named their means."""
    if "means" in row:
        return row
    dtype, layout, contraction = (row.pop(key) for key in ("dtype", "layout", "contraction"))
    if not layout:  # the catalogue
        means = ["The catalogue", *["Normalisation and activation"] * bool(row["compiled"]), row["set"]]
        costly = row["name"].startswith(("scaled_dot_product_attention", "kthvalue"))
        return row | {"means": [] if row["set"] == "Further shapes" else means, "costly": costly}
    kind = f"{'float32' if dtype == 'float32' else '16-bit'} contractions" if contraction else "memory-bound"
    last = kind.startswith("16") and layout != "packed"
    return row | {"means": [f"{row['set']}, {kind}", *[f"{row['set']}, {kind}, last"] * last]}


def _show(value: Any, form: str) -> str:
    return format(value, form) if value else "-"


def _table(rows: Sequence[Cells]) -> list[list[str]]:
    """The titles and then the rows, without the columns that are empty."""
    if not rows:
        return []
    titles = [title for title in rows[0] if any(cells[title] not in ("", "-") for cells in rows)]
    return [titles, *([cells[title] for title in titles] for cells in rows)]


def _markdown(rows: Sequence[Cells]) -> str:
    lines = _table(rows)
    lines[1:1] = [["---"] * len(titles) for titles in lines[:1]]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |" for cells in lines)


def heading(columns: Sequence[str]) -> str:
    return " ".join(f"{title:>9}" for title in columns) + "  case (* is held out)"


def line(row: Row, columns: Sequence[str], with_plan: bool) -> str:
    cells, texts = row.cells(), [row.name + " *" * row.held_out, *row.remarks(with_plan)]
    return " ".join(cells[title].rjust(max(len(title), 9)) for title in columns) + "  " + " | ".join(texts)


COLUMNS = list(Row("", "", False, []).cells())
