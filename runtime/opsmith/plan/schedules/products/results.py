"""How a contraction's results leave a tile: in vectors along the output's memory, or as partial sums."""

from __future__ import annotations

import math

from opsmith.core.model import Buffer
from opsmith.core.symbols import common_factor

from ...grid import ceil_div, clip, define_accesses, power_of_two
from ...nest import Loop, Nest, count, runs
from ..common import find_homes
from .analysis import Product, Unsuitable
from .frame import Frame
from .macros import vector_type
from .operands import holds, roles_of

# The most terms in a piece. The verifier grants the sum of a condensed plan this further depth.
MAX_RUN = 64


def lie_along_rows(nest: Nest, product: Product, *, woven: bool = False) -> bool:
    if nest.pieces:
        return not nest.pieces.of_rows
    walk, roles = nest.target, roles_of(product, woven=woven)
    rows, cols = ([walk.distance(loop) for loop in roles[role][-1:]] for role in ("row", "col"))
    return min(rows, default=math.inf) < min(cols, default=math.inf)


def are_narrow(nest: Nest, parts: int) -> bool:
    """Whether the sums are stored as they are, in 16 bits, and so can be rounded before they are staged."""
    assert nest.stage.contraction
    plain = holds(nest, nest.stage.contraction.plain_result)
    return plain and parts == 1 and not nest.exports and nest.target.itemsize == 2


def define(frame: Frame, rows: int, cols: int, *, along_rows: bool, scaled: bool = False) -> int:
    """Given the rows and cols that a vector may span, returns its lanes.

    `scaled` says that the schedule itself moves a factor out of the sums.
    """
    nest, choice, prelude, product = frame.nest, frame.choice, frame.prelude, frame.product
    if choice.woven and (choice.parts > 1 or not along_rows):
        raise Unsuitable
    roles, along = roles_of(product, woven=choice.woven), "row" if along_rows else "col"
    weave = count(roles["row"]) // product.count("row") if choice.woven else 1
    extent = rows * weave if along_rows else cols
    lanes = (_window_lanes if product.window else _lanes)(frame, roles[along], extent)
    prelude.define(LANES=lanes, ALONG_ROWS=along_rows, RAGGED=False, WEAVE=weave)
    prelude.macro("TOTALS", vector_type(nest.problem.acc, lanes))
    define_accesses(
        prelude, roles | {"spread": nest.spread}, along, homes=find_homes(frame.grid), lanes=lanes
    )

    tests = ["(row) < ROWS * WEAVE", "(col) < COLS / WEAVE"]
    for number, check in enumerate(product.overhang):
        terms = prelude.terms(f"overhang{number}", roles, check.form.step)
        tests.append(f"{' + '.join(terms)} < {prelude.size(f'end{number}', check.length)}")
    prelude.macro("RESULT_EXISTS(row, col)", f"({' && '.join(tests)})")
    prelude.define(OVERHANGS=bool(product.overhang))
    assert nest.stage.contraction
    if nest.stage.contraction.spreads:
        frame.argument("SPREAD", count(nest.spread))
    excludes = product.left.excluding or product.right.excluding or nest.stage.contraction.masked
    prelude.define(GUESSES=bool(excludes))
    if scaled or nest.stage.contraction.scaled:
        prelude.define(SCALED=True)
    if choice.parts > 1:
        _define_finish(frame, lanes)
    if nest.stage.contraction.reduced:
        prelude.define(CONDENSED=choice.condensed)
    return lanes


def define_pieces(frame: Frame, tile: tuple[int, int], pass_rows: int = 0) -> None:
    """If the choice is condensed. `pass_rows` is for results that are staged."""
    pieces, choice, product = frame.nest.pieces, frame.choice, frame.product
    if not pieces:
        return
    rows, cols = tile
    if pass_rows:
        places, lines = (cols, pass_rows) if pieces.of_rows else (pass_rows, cols)
        abreast = min(choice.group & -choice.group, power_of_two(places))
        while abreast > 1 and ceil_div(lines, choice.group // abreast) > MAX_RUN:
            abreast //= 2
        sharers = choice.group // abreast
        shares, run = sharers * (rows // pass_rows if pieces.of_rows else 1), ceil_div(lines, sharers)
        frame.prelude.define(LINE_ITEMS=abreast)
    else:
        sharers = choice.teams if pieces.of_rows else 1
        shares, lines = sharers, rows if pieces.of_rows else cols
        run = lines // sharers
    if choice.merging or choice.fold > 1 or choice.parts > 1 or run > MAX_RUN or sharers > lines:
        raise Unsuitable
    strips, panels = ceil_div(product.count("row"), rows), ceil_div(product.count("col"), cols)
    frame.grid.pieces = shares * (product.count("phase") * strips if pieces.of_rows else panels)
    if frame.nest.target.covers(frame.nest.loops) * frame.grid.pieces >= 2**31 and not choice.wide:
        raise Unsuitable
    frame.prelude.define(SHARES=shares)
    frame.argument("STRIPS", strips)
    frame.argument("PIECE_STEP", frame.nest.piece_step)
    frame.grid.headers += ("pieces.h",)


def _window_lanes(frame: Frame, loops: list[Loop], extent: int) -> int:
    """A vector is one window."""
    window = frame.nest.window
    lanes = count(window)
    innermost = loops[len(loops) - len(window) :]
    if extent % lanes or set(innermost) != set(window):
        raise Unsuitable
    return lanes


def _lanes(frame: Frame, loops: list[Loop], extent: int) -> int:
    walk, limits = frame.nest.target, frame.limits
    if not loops or not frame.choice.literal or (frame.choice.condensed and frame.choice.target == "gpu"):
        return 1
    run = runs(loops, walk.step)[0]
    inside = loops[len(loops) - run.stop :]
    if run.step != 1:
        return 1
    most = (
        min(16 // walk.itemsize, 8) if frame.choice.target == "gpu" else clip(limits.vector_bytes // 4, 4, 16)
    )
    lanes = common_factor(most, run.length, extent)
    for check in frame.product.overhang:
        if any(map(check.form.step, inside)):
            simple = check.form.step(loops[-1]) == 1 and not any(map(check.form.step, inside[:-1]))
            steps = check.form.without(loops[-1:]).steps.values()
            lanes = common_factor(lanes, loops[-1].length, check.length, *steps) if simple else 1
    return lanes


def _define_finish(frame: Frame, lanes: int) -> None:
    choice, limits, results = frame.choice, frame.limits, frame.product.results
    frame.argument("RESULT_COUNT", results)
    frame.grid.workspace[Buffer("partials")] = choice.parts * results * frame.nest.problem.acc.itemsize
    group = 1 if choice.target == "cpu" else min(limits.widest_group, 4 if limits.smallest else 256)
    finishers = min(power_of_two(choice.finishers), group)
    frame.prelude.define(FINISH_GROUP=group, FINISHERS=finishers)
    frame.grid.shapes["finish"] = (ceil_div(results // lanes, group // finishers), group)
