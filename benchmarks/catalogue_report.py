"""The tables of the catalogue's race."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import geometric_mean

import race_report as report
from race_report import Row

# The family of calls that count towards no mean.
FURTHER = "Further shapes"
# These cost more than the best known algorithm, and so are left out of the worst case.
COSTLY = ("scaled_dot_product_attention", "kthvalue")


def markdown(results: report.Results, with_plans: bool) -> str:
    timed = [row for row in results.rows if row.ours and not row.error and row.set != FURTHER]
    families = report.groups(results.rows, lambda row: row.set)
    means = [_means("The catalogue", timed)]
    means.append(_means("Normalisation and activation", [row for row in timed if row.compiled]))
    means += [_means(*family) for family in report.groups(timed, lambda row: row.set)]
    header = ["Geometric means", "Calls", "Against eager", "Against compiled", "Worst against eager"]
    parts = [*results.runs, report.table(header, means)]
    header = [
        "Call",
        "Shapes",
        "Ours, µs",
        "Eager",
        "Compiled",
        "Against eager",
        "Against compiled",
        "Of copy",
    ]
    for title, rows in families:
        remarks = ["; ".join(row.remarks(with_plans)) for row in rows]
        cells = [_cells(row) + [remark] * any(remarks) for row, remark in zip(rows, remarks)]
        parts += [f"### {title or 'Missing'}", report.table(header + ["Remarks"] * any(remarks), cells)]
    failed = sum(bool(row.error) for row in results.rows)
    return "\n\n".join([*parts, f"{len(results.rows)} calls, {failed} failed."]) + "\n"


def _cells(row: Row) -> list[str]:
    times = [report.show(seconds and seconds * 1e6, ".0f") for seconds in (row.ours, row.eager, row.compiled)]
    speeds = [report.show(row.speed(seconds), ".2f") for seconds in (row.eager, row.compiled)]
    return [row.name, row.shapes, *times, *speeds, report.show(not row.flops and row.speed(row.floor), ".0%")]


def _means(title: str, rows: Sequence[Row]) -> list[str]:
    eager = [row.speed(row.eager) for row in rows]
    compiled = [row.speed(row.compiled) for row in rows]
    means = [f"{geometric_mean(speeds):.2f}" if rows and all(speeds) else "-" for speeds in (eager, compiled)]
    others = [row for row in rows if row.name.split()[0] not in COSTLY]
    worst = min(others, key=lambda row: row.speed(row.eager) or 0, default=None)
    return [title, str(len(rows)), *means, f"{worst.speed(worst.eager):.2f}, {worst.name}" if worst else "-"]
