"""Which loops make up a kernel's flat `row` and `col`. The innermost cols may be folded into the rows."""

from __future__ import annotations

from dataclasses import replace

from ..nest import Loop, Nest, count
from ..policy import Choice

# Reduced axes innermost in memory are treated as rows if they hold fewer elements than this, and do not
# fill whole cache lines.
FOLD_BELOW = 128
LINE_BYTES = 64


def roles(nest: Nest, choice: Choice) -> dict[str, list[Loop]]:
    if choice.lines:
        return {"row": nest.loops[:-1], "col": nest.loops[-1:]}
    inner = folded(nest, choice.fold) or []
    cols = nest.cols[: len(nest.cols) - len(inner)]
    if inner and (rest := nest.cols[len(cols)].length // inner[0].length) != 1:
        cols.append(replace(inner[0], length=rest, scale=inner[0].length))
    order = {(loop.index, loop.axis): position for position, loop in enumerate(nest.loops)}
    return {"row": sorted(nest.rows + inner, key=lambda loop: order[loop.index, loop.axis]), "col": cols}


def folded(nest: Nest, fold: int) -> list[Loop] | None:
    """The loops over the innermost `fold` cols, which the column schedule treats as rows, if any fit."""
    loops: list[Loop] = []
    for loop in reversed(nest.cols):
        if fold == 1:
            break
        length = min(loop.length, fold)
        if length <= 1 or fold % length or loop.length % length:
            break
        loops.insert(0, replace(loop, length=length))
        fold //= length
    return loops if fold == 1 else None


def lies_across(nest: Nest) -> bool:
    """Whether memory is better walked along the rows than along the cols."""
    stretch = _innermost_cols(nest)
    short = stretch < FOLD_BELOW and stretch * nest.lead.itemsize % LINE_BYTES != 0
    return bool(nest.rows) and (stretch == 1 or (short and count(nest.cols) > stretch**2 // 8 + stretch))


def best_fold(nest: Nest, lanes: int, least: int) -> int:
    """The fewest cols that make the rows whole cache lines, else whole vectors, and `least` elements."""
    if not lies_across(nest):
        return 1
    fold = stretch = _innermost_cols(nest)
    inner = len(folded(nest, fold) or [])
    for loop in reversed(nest.loops[: len(nest.loops) - inner]):
        if loop in nest.rows:
            stretch *= loop.length
            continue
        # Each folded col multiplies the partial results, so enough must be left to sum over.
        most = min(loop.length, count(nest.cols) // (fold * 32), FOLD_BELOW)
        parts = [part for part in range(1, most + 1) if loop.length % part == 0 and stretch * part >= least]
        for unit in (max(lanes, min(least, LINE_BYTES // nest.lead.itemsize)), lanes):
            if part := next((part for part in parts if stretch * part % unit == 0), 0):
                return fold * part
        if most < loop.length or (stretch >= least and loop.length % 2):
            break
        fold, stretch = fold * loop.length, stretch * loop.length
    return fold


def _innermost_cols(nest: Nest) -> int:
    stretch = 1
    for loop in reversed(nest.loops):
        if loop in nest.rows:
            break
        stretch *= loop.length
    return stretch
