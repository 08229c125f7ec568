"""The page of `codegen verify --html`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from opsmith.core.dtypes import FLOATS, TOKENS
from opsmith.operator import Operator
from opsmith.verify.tally import MIXED, PACKED, STRIDED, Sighting, Tally

from .pages import save_page
from .totals import Failure, Totals

# Past this many maps, each of which takes a tenth of a second, only an operator's first failure is drawn.
_MOST_MAPS = 200
_DTYPE_ORDER = list(dict.fromkeys([*(dtype.name for dtype in FLOATS), MIXED, *(d.name for d in TOKENS)]))


def save_verification(
    path: Path,
    operators: Mapping[str, Totals],
    *,
    ok: bool,
    facts: Mapping[str, str],
    commands: Mapping[str, str],
    errors: Sequence[str] = (),
    remarks: Sequence[str] = (),
) -> None:
    """`commands` runs each operator's tests again, for the failures that have no single case."""
    operators = {
        name: replace(totals, failures=sorted(totals.failures, key=lambda each: (not each.replay, each.test)))
        for name, totals in sorted(operators.items(), key=lambda entry: (entry[1].ok, entry[0]))
    }
    save_page(
        path,
        "verify.html.j2",
        ok=ok,
        facts=facts,
        errors=errors,
        remarks=remarks,
        commands=commands,
        operators=operators,
        columns=_columns(operators),
        maps=_maps(operators),
    )


def save_replay(
    path: Path, op: Operator, tally: Tally, failure: str | None, facts: Mapping[str, str]
) -> None:
    """The page of one case."""
    totals, evidence = Totals(tally.passed, tally.inconclusive, tally.programs), tally.evidence
    totals.add(evidence)
    if failure:
        totals.failures.append(Failure("replay", failure, evidence.replay, evidence.sightings))
    facts = {**facts, "Package": str(op.folder.parent), "Suites": "one case, replayed"}
    save_verification(path, {op.name: totals}, ok=not failure, facts=facts, commands={})


def _columns(operators: Mapping[str, Totals]) -> dict[str, list[str]]:
    """The layouts of each dtype that some case had."""
    found = {key for totals in operators.values() for key in totals.cells}
    columns: dict[str, list[str]] = {}
    for dtype, layout in sorted(found, key=_position):
        columns.setdefault(dtype, []).append(layout)
    return columns


def _position(key: tuple[str, str]) -> tuple[int, bool, bool, str]:
    dtype, layout = key
    return _DTYPE_ORDER.index(dtype), layout != PACKED, layout == STRIDED, layout


def _maps(operators: Mapping[str, Totals]) -> dict[tuple[str, int], list[tuple[Sighting, str]]]:
    """The pictures of each failure, by its operator and position."""
    maps: dict[tuple[str, int], list[tuple[Sighting, str]]] = {}
    drawn = 0
    for position in range(max((len(totals.failures) for totals in operators.values()), default=0)):
        for name, totals in operators.items():
            if position < len(totals.failures) and (position == 0 or drawn < _MOST_MAPS):
                for sighting in totals.failures[position].sightings:
                    from .wrong_maps import draw_map

                    drawn += 1
                    picture = draw_map(f"map {drawn}", sighting.where)
                    maps.setdefault((name, position), []).append((sighting, picture))
    return maps
