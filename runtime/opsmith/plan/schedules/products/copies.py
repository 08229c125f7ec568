"""Lays out the kernel that repacks a contraction's operands, both in one launch."""

from __future__ import annotations

import math

from opsmith.core import dtypes
from opsmith.core.model import Buffer
from opsmith.core.symbols import common_factor, typical

from ...grid import Grid, Limits, ceil_div, power_of_two
from ...nest import count
from ...prelude import Prelude
from .forms import Form, even_run
from .macros import define_for, run_macros, sum_of
from .operands import Copy, Operands, Side, nearest


def define(grid: Grid, limits: Limits, operands: Operands) -> None:
    prelude, tiles = grid.prelude, 0
    nest = prelude.nest
    group = 1 if prelude.choice.target == "cpu" else min(limits.widest_group, 4 if limits.smallest else 256)
    room = min(limits.local_bytes, limits.local_share(group)) // nest.problem.acc.itemsize - 64
    area = next((side**2 for side in (64, 32) if side**2 <= room and not limits.smallest), 16**2)
    for side, indexing in zip(operands.sides, (operands.product.left, operands.product.right)):
        define_for(prelude, side.name, {"COPIED": side.copy is not None})
        if copy := side.copy:
            define_for(prelude, f"{side.name}_source", {"GIVEN": indexing.buffer in nest.layouts})
            _define_offsets(prelude, side.name, copy)
            tiles += _define_tiles(prelude, side, copy, area)
            grid.workspace[Buffer("packed", side.name)] = copy.panels * copy.panel_size * side.dtype.itemsize
    prelude.define(REPACK_GROUP=group, REPACK_AREA=area)
    if tiles:
        grid.shapes["repack"] = (tiles, group)


def _define_offsets(prelude: Prelude, name: str, copy: Copy) -> None:
    """Where each spot of each line comes from, whether it exists there, and where it goes."""
    source, line, spot = copy.source, f"{name}_line", f"{name}_spot"

    def linear(stem: str, form: Form, start: int | None = None) -> str:
        terms = prelude.terms(stem, {line: copy.lines, spot: copy.inner}, form.step)
        return sum_of(terms if start is None else [prelude.argument(f"{name}_{stem}_start", start), *terms])

    origin = linear("from", source.offset, source.base + source.offset.constant)
    prelude.macro(f"{name}_FROM({line}, {spot})", origin)
    is_full = (
        prelude.choice.target == "cpu"
        and prelude.choice.literal
        and count(copy.inner) == copy.panels * copy.width
    )
    tests = ["true" if is_full else f"({spot}) < {prelude.size(f'{name}_spots', count(copy.inner))}"]
    for number, check in enumerate(source.checks):
        coordinate = linear(f"has{number}", check.form, check.form.constant)
        tests.append(f"{coordinate} < {prelude.size(f'{name}_end{number}', check.length)}")
    prelude.macro(f"{name}_HAS({line}, {spot})", f"({' && '.join(tests)})")
    prelude.macro(f"{name}_TO({line})", linear("to", copy.target))
    across = "(place)"
    if copy.panels != 1 or not prelude.choice.literal:
        width = prelude.size(f"{name}_width", copy.width)
        panel = prelude.argument(f"{name}_panel", copy.panel_size)
        across = f"((place) / {width} * {panel} + (place) % {width})"
    prelude.macro(f"{name}_ACROSS(place)", across)


def _define_tiles(prelude: Prelude, side: Side, copy: Copy, area: int) -> int:
    """Returns their number."""
    choice, name, source = prelude.choice, side.name, copy.source
    padded, lines = copy.panels * copy.width, count(copy.lines)
    wide = max(copy.grain, min(math.isqrt(area), power_of_two(typical(padded)) if choice.literal else 16))
    tall = min(area // wide, 256)
    tiles = ceil_div(lines, tall) * ceil_div(padded, wide)
    along_lines = nearest(source.offset, copy.lines) < nearest(source.offset, copy.inner)
    grain = _read_grain(copy) if along_lines and choice.literal else 1
    macros = {
        "SOURCE": source.buffer,
        "WIDE": wide,
        "TALL": tall,
        "ALONG_LINES": along_lines,
        "LINES": prelude.argument(f"{name}_lines", lines),
        "PADDED": prelude.size(f"{name}_padded", padded),
        "TILES": prelude.argument(f"{name}_tiles", tiles),
    }
    define_for(prelude, name, macros)
    define_for(prelude, f"{name}_source", {"TYPE": dtypes.TOKENS[source.dtype]})
    define_for(prelude, f"{name}_source", run_macros(source, grain, choice))
    define_for(prelude, f"{name}_target", run_macros(side, copy.grain, choice))
    return tiles


def _read_grain(copy: Copy) -> int:
    """How many lines begin side by side in the source, at an aligned address."""
    source = copy.source
    offset = source.offset
    if source.checks or source.dtype not in dtypes.FLOATS or offset.step(copy.lines[-1]) != 1:
        return 1
    run = even_run(copy.lines, [offset])
    together = next(copy.lines[n:] for n in range(len(copy.lines)) if count(copy.lines[n:]) == run)
    steps = offset.without(together).steps.values()
    return common_factor(16 // source.dtype.itemsize, run, source.base + offset.constant, *steps)
