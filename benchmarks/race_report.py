"""The rows of a race, and their forms: lines as they come, a summary, JSON and Markdown."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any

LARGE_BYTES = 100e6

COLUMNS = ["ours µs", "eager", "compiled", "floor", "vs eager", "vs best", "of copy", "TFLOP/s", "scratch"]
SUMMARY = ["cases", "n", "vs eager", "vs best", "worst", "of copy, 100 MB up", "most scratch", "worst case"]


@dataclass
class Row:
    """Times are seconds for one call. `error` is set if the case failed or disagrees with a peer."""

    set: str
    name: str
    dtype: str
    layout: str
    held_out: bool
    contraction: bool
    ours: float | None = None
    ours_host: float | None = None
    eager: float | None = None
    compiled: float | None = None
    floor: float = 0
    nbytes: int = 0
    flops: int = 0
    scratch_bytes: int = 0
    plan: str = ""
    difference: float | None = None
    notes: list[str] = field(default_factory=list)
    error: str = ""
    details: str = ""  # the traceback of the error
    shapes: str = ""  # where the name does not give them

    @property
    def best(self) -> float | None:
        return min(filter(None, (self.eager, self.compiled)), default=None)

    def speed(self, other: float | None) -> float | None:
        """How many times as fast as something that takes `other` seconds."""
        return other / self.ours if other and self.ours else None

    def cells(self) -> list[str]:
        times = [self.ours, self.eager, self.compiled, self.floor]
        return [
            *(show(seconds and seconds * 1e6, ".1f") for seconds in times),
            show(self.speed(self.eager), ".2f"),
            show(self.speed(self.best), ".2f"),
            show(self.speed(self.floor), ".0%"),
            show(self.speed(self.flops / 1e12), ".3g"),
            str(self.scratch_bytes) if self.ours else "-",
        ]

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
        rows = {(row["set"], row["name"]): Row(**row) for run in saved for row in run["rows"]}
        return cls([line for run in saved for line in run["runs"]], list(rows.values()))

    def json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    def markdown(self) -> str:
        parts = [*self.runs, table(SUMMARY, list(self._summary()))]
        for title, rows in groups(self.rows, lambda row: row.set + ", held out" * row.held_out):
            cells = [[row.name, *row.cells(), "; ".join(row.remarks(with_plan=True))] for row in rows]
            parts += [f"### {title}", table(["case", *COLUMNS, "plan"], cells)]
        return "\n\n".join(parts) + "\n"

    def summary(self) -> str:
        cells_by_line = [SUMMARY, *self._summary()]
        widths = [max(map(len, column)) for column in zip(*cells_by_line)]
        lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in cells_by_line]
        near = [row for row in self.rows if row.best and row.floor / row.best > 0.9 and not row.error]
        if near:
            worst = min(near, key=lambda row: row.speed(row.best) or 0)
            ratio = f"{worst.speed(worst.best):.2f}, {worst.name}"
            lines.append(f"Worst of the {len(near)} whose peer is above 90% of the copy rate: {ratio}")
        failed = [row for row in self.rows if row.error]
        for error, rows in groups(failed, lambda row: row.error):
            lines.append(f"FAILED {rows[0].name}{f' and {len(rows) - 1} more' * (len(rows) > 1)}: {error}")
        return "\n".join([*lines, f"{len(self.rows)} cases, {len(failed)} failed"])

    def _summary(self) -> Iterator[list[str]]:
        timed = [row for row in self.rows if row.ours and not row.error]
        halves_last = [
            row for row in timed if row.contraction and row.dtype != "float32" and row.layout != "packed"
        ]
        families = [*groups(timed, _family), *groups(halves_last, lambda row: f"{_family(row)}, last")]
        for title, rows in families:
            yield _figures(title, rows)
            parts = groups(rows, lambda row: "  held out" if row.held_out else "  tuned on")
            if any(row.held_out for row in rows):
                yield from (_figures(*part) for part in parts)


def heading() -> str:
    return " ".join(f"{column:>9}" for column in COLUMNS) + "  case (* is held out)"


def line(row: Row, with_plan: bool) -> str:
    texts = [row.name + " *" * row.held_out, *row.remarks(with_plan)]
    return " ".join(f"{cell:>9}" for cell in row.cells()) + "  " + " | ".join(texts)


def _family(row: Row) -> str:
    if not row.contraction:
        return f"{row.set}, memory-bound"
    return f"{row.set}, {'float32' if row.dtype == 'float32' else '16-bit'} contractions"


def groups(rows: Sequence[Row], key: Callable[[Row], str]) -> list[tuple[str, list[Row]]]:
    return [(title, [row for row in rows if key(row) == title]) for title in dict.fromkeys(map(key, rows))]


def _figures(title: str, rows: Sequence[Row]) -> list[str]:
    """Geometric means, and the worst case against the faster peer or, with none, against the floor."""
    worst = min(rows, key=lambda row: row.speed(row.best or row.floor) or 0)
    large = [row for row in rows if row.nbytes >= LARGE_BYTES]
    return [
        title,
        str(len(rows)),
        show(_mean([row.speed(row.eager) for row in rows]), ".2f"),
        show(_mean([row.speed(row.best) for row in rows]), ".2f"),
        show(worst.speed(worst.best), ".2f"),
        show(_mean([row.speed(row.floor) for row in large]), ".0%"),
        f"{max(row.scratch_bytes / row.nbytes for row in rows):.1%}",
        worst.name,
    ]


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value]
    return geometric_mean(known) if known else None


def show(value: Any, form: str) -> str:
    return format(value, form) if value else "-"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |" for cells in lines)
