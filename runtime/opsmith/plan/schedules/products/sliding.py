"""Blocks of the direct schedule that slide: their rows share the loads of a run of terms. See `slides.h`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from opsmith.core.symbols import common_factor, is_symbol

from ...grid import Limits, ceil_div, clip
from ...nest import Loop, count
from ...policy import Choice
from . import estimates, sums
from .forms import Form, even_run
from .frame import Frame
from .macros import sum_of
from .operands import Operands
from .profile import Profile

_MOST_DEPTH = 14
_ITEMS = 768  # for each compute unit, that parts are to make up
# Microseconds of a compute unit for a million products, loads of an element, and stores of a single one.
_PRODUCT, _LOAD, _LONE_STORE = 12.0, 29.0, 500.0


def is_legal(operands: Operands, choice: Choice) -> bool:
    fits = all(choice.lanes * side.dtype.itemsize <= 16 for side in operands.sides)
    shaped = choice.target == "gpu" and choice.teams == 1
    is_whole = choice.height in _heights(operands, choice.height) and choice.depth in _depths(operands)
    return fits and shaped and is_whole


def window_is_rows(operands: Operands) -> bool:
    """Whether a few rows slide along many terms, and not a few terms along many rows."""
    rows, terms = (count(operands.product.roles[role][-1:]) for role in ("row", "k"))
    return terms > rows


def fitted(operands: Operands, choice: Choice, limits: Limits) -> Iterator[Choice]:
    """The choice with blocks that slide and are no higher, if the windows of the left operand overlap."""
    height = max(_heights(operands, choice.height))
    if _loads(operands, height, _MOST_DEPTH) == height * _MOST_DEPTH:
        return
    depths = [depth for depth in _depths(operands) if depth <= 4 or not limits.smallest]
    # Neighbours that take a whole vector of terms each read side by side.
    usual = 16 // operands.left.dtype.itemsize if choice.interleave else 8
    # Runs of one term serve any length. A long sum of vectors gains nothing by them.
    single = [1] if choice.interleave or not window_is_rows(operands) else []
    for depth in ([usual] if usual in depths else depths[1:][-1:]) + single:
        slid = replace(choice, slides=True, teams=1, height=height, depth=depth)
        if is_legal(operands, slid):
            yield slid


def timed_split(
    operands: Operands, profile: Profile, choice: Choice, limits: Limits, weights: estimates.Weights
) -> tuple[float, Choice]:
    """The choice in as many parts as fill the device, and its estimated time."""
    terms, cols = max(profile.terms), choice.lanes * choice.steps
    items = (
        profile.batches * len(profile.terms) * profile.rows // choice.height * ceil_div(profile.cols, cols)
    )
    room = (profile.budget - profile.copied_bytes) // profile.result_bytes
    parts = max(min(_ITEMS * limits.compute_units // items, terms // 32, room, sums.MAX_PARTS), 1)
    parts -= parts % 32 * (parts > 32)
    choice = replace(choice, parts=parts, finishers=clip(1 << (parts // 8).bit_length(), 1, 32), banked=False)
    choice = replace(choice, banked=not sums.is_shallow(terms, choice))

    loads = _loads(operands, choice.height, choice.depth) / choice.depth / choice.steps + 1
    each_result = sum(profile.terms) / len(profile.terms) * (_PRODUCT + _LOAD * loads / choice.height)
    each_result += _LONE_STORE * (choice.lanes == 1 and choice.height % 2)
    busy_units = min(limits.compute_units, items * parts / 256)
    work = items * choice.height * cols / 1e6 * each_result / busy_units
    return estimates.with_memory(work, profile, choice, weights), choice


def define(layout: Frame) -> None:
    prelude, choice, roles, product = layout.prelude, layout.choice, layout.roles, layout.product
    is_wide = False
    for side in layout.operands.sides:
        rows = roles["row"] if side.role == "row" else []
        is_vector = choice.lanes > 1 and (choice.batch_as_cols or side.role == "col")
        in_units = not (side.copy or product.tabled or is_vector)
        most = prelude.unit(getattr(product, side.name).buffer, side.base) if in_units else 1
        own, units = [], []
        for number, (form, limit) in enumerate(zip(side.forms, (0, *(each.length for each in side.checks)))):
            stem = f"{side.name}{number}"
            constant = [prelude.size(f"{stem}_own", form.constant)] if most > 1 else []
            own.append(sum_of(constant + prelude.terms(stem, {"left_place": rows}, form.step)))
            shared = [
                *form.without([*rows, *roles["k"]]).steps.values(),
                *_steps_between(form, rows, choice.height),
                *_steps_between(form, roles["k"], choice.depth),
            ]
            units.append(common_factor(most, limit, *shared) if most > 1 else 1)
        prelude.table(f"{side.name}_OWN(nth, left_place)", "nth", own)
        prelude.table(f"{side.name}_UNIT(nth)", "nth", list(map(str, units)))
        is_wide |= side.role == "row" and units[0] > 1
    # The suites seek plans with each value of a switch, so this one makes them meet whole units.
    prelude.define(RUN=choice.depth, UNITED=is_wide)
    layout.grid.headers += ("slides.h",)


def _depths(operands: Operands) -> list[int]:
    """Those with which each run is whole, and moves both sides by constant steps."""
    run = even_run(operands.product.roles["k"], [form for side in operands.sides for form in side.forms])
    return [1] if is_symbol(run) else [depth for depth in range(1, _MOST_DEPTH + 1) if run % depth == 0]


def _heights(operands: Operands, most: int) -> list[int]:
    """Those with which each block is whole, and has its rows at the same distances."""
    found, inside = [1], 1
    for loop in reversed(operands.product.roles["row"]):
        if is_symbol(loop.length):
            break
        found += [inside * part for part in range(2, most // inside + 1) if loop.length % part == 0]
        inside *= loop.length
    return found


def _loads(operands: Operands, height: int, depth: int) -> int:
    """The distinct elements of the left operand that a block reads in a run."""
    roles, step = operands.product.roles, operands.left.offset.step
    offsets, rest = np.arange(depth) * (step(roles["k"][-1]) if roles["k"] else 0), np.arange(height)[:, None]
    for loop in reversed(roles["row"]):
        offsets, rest = offsets + rest % loop.length * step(loop), rest // loop.length
    return len(np.unique(offsets))


def _steps_between(form: Form, loops: Sequence[Loop], length: int) -> Iterator[int]:
    """The steps that lead from one run of so many positions in these loops to any other."""
    for loop in reversed(loops):
        if length == 1:
            yield form.step(loop)
        elif length % loop.length == 0:
            length //= loop.length
        else:
            yield form.step(loop) * (1 if loop.length % length else length)
            length = 1
