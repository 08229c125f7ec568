"""The blocks that the direct schedule tries, on each kind of device."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from opsmith.core.symbols import typical

from ...grid import Limits, ceil_div, clip, power_of_two
from ...nest import Nest
from ...policy import Choice
from . import options, sliding
from .analysis import Unsuitable
from .operands import Operands, in_place, nearest, with_batch_as_cols, with_right_copy


def operands_of(nest: Nest, choice: Choice) -> Operands:
    operands = in_place(nest, merged=choice.merged)
    if choice.batch_as_cols:
        operands = with_batch_as_cols(operands)
    if not choice.arrange:
        return operands
    panel = choice.lanes * choice.steps if choice.target == "cpu" else 0
    return with_right_copy(nest, operands, nest.problem.acc, choice.lanes, panel)


def for_tests(nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
    """The smallest blocks, with their ranks. The sizes of the call decide which features they have."""
    operands, is_gpu = in_place(nest), limits.target == "gpu"
    merged, arrange, parts = options.features_to_test(operands)
    tiny = replace(base, height=2 if is_gpu else 4, team=1 + is_gpu, teams=1 + is_gpu, blocks=2 - is_gpu)
    tested = replace(tiny, parts=parts, finishers=2, interleave=is_gpu and parts > 1 and arrange)
    tested = replace(tested, banked=base.banked or parts > 1)
    across = replace(tested, batch_as_cols=True, lanes=2, arrange=True)
    if is_gpu and operands.product.terms % 4 != 1:
        taller = [replace(each, height=3) for each in (across, tested)]
        yield from ((0, choice) for _, choice in slid(nest, taller, limits))
    yield 0, across
    if not arrange:
        yield 0.5, replace(tested, along_terms=True, lanes=2, steps=2)
    yield 1, replace(tested, merged=merged, arrange=arrange, lanes=1 + arrange, steps=2)
    yield 2, tiny


def _vectors_along_batch(nest: Nest, base: Choice, most: int) -> Iterator[Choice]:
    try:
        operands = with_batch_as_cols(in_place(nest))
    except Unsuitable:
        return
    aligned = base.target == "gpu"
    if nearest(operands.left.offset, operands.product.roles["col"]) == 1:
        lanes = operands.grain(operands.left, "col", most, aligned=aligned)
        arrange = operands.grain(operands.right, "col", lanes, aligned=aligned) < lanes
        yield replace(base, batch_as_cols=True, lanes=lanes, arrange=arrange)


def _vectors_along_terms(nest: Nest, base: Choice, most: int, registers: int) -> Iterator[Choice]:
    """With few rows or cols, a copy of the other side would cost more than the products."""
    operands = in_place(nest)
    rows, cols = (typical(operands.product.count(role)) for role in ("row", "col"))
    lanes = min(operands.grain(side, "k", most, aligned=False) for side in operands.sides)
    if lanes > 1:
        # Beside the sums, the registers hold a vector for each col and one more.
        height = ceil_div(rows, ceil_div(rows, 6 if registers > 12 else 4))
        steps, blocks = min(4 if registers > 12 or height < 3 else 3, cols), min(ceil_div(rows, height), 16)
        yield replace(base, along_terms=True, lanes=lanes, steps=steps, height=height, blocks=blocks)


def on_gpu(nest: Nest, base: Choice, limits: Limits) -> Iterator[Choice]:
    group = min(128, limits.widest_group)
    itemsize = in_place(nest).left.dtype.itemsize
    shapes = [replace(choice, team=group) for choice in _vectors_along_batch(nest, base, 16 // itemsize)]
    for merged in options.merging(nest):
        cols = in_place(nest, merged=merged).product.count("col")
        if cols <= 8:
            shapes.append(replace(base, merged=merged, steps=cols, teams=32, team=max(group // 32, 1)))
            if cols % 4 == 0 and cols > 4:
                shapes.append(replace(shapes[-1], lanes=4, steps=cols // 4, arrange=True))
    for choice in shapes:
        rows = in_place(nest, merged=choice.merged).product.count("row")
        if rows <= 32:
            choice = replace(choice, team=group, teams=1)
        few = {ceil_div(rows, ceil_div(rows, 9))} if rows <= 32 else set()
        for height in sorted({1, 2, 4, 8} | few):
            if height <= rows and height * choice.lanes * choice.steps <= 72:
                registers = height * (choice.lanes * choice.steps + 4) + 72
                yield replace(choice, height=height, fill=options.most_resident(group, registers))


def to_slide(nest: Nest, base: Choice, limits: Limits) -> Iterator[Choice]:
    """Each has its greatest height. Neighbouring work-items take neighbours in memory."""
    base, operands = replace(base, team=min(128, limits.widest_group), fill=3), in_place(nest)
    product = operands.product
    yield from (replace(each, height=36 // each.lanes) for each in _vectors_along_batch(nest, base, 4))
    if (cols := product.count("col")) <= 4 and nearest(operands.left.offset, product.roles["row"]) <= 2:
        if sliding.window_is_rows(operands):
            yield replace(base, steps=cols, height=36 // cols, interleave=True)
        else:
            yield replace(base, steps=cols, height=8)


def slid(nest: Nest, shapes: Iterable[Choice], limits: Limits) -> Iterator[tuple[Operands, Choice]]:
    for shape in shapes:
        with contextlib.suppress(Unsuitable):
            operands = operands_of(nest, shape)
            yield from ((operands, choice) for choice in sliding.fitted(operands, shape, limits))


def on_cpu(nest: Nest, base: Choice, limits: Limits) -> Iterator[Choice]:
    widest = clip(limits.vector_bytes // nest.problem.acc.itemsize, 2, 16)
    registers = 24 if limits.vector_bytes >= 64 else 12
    yield from (replace(choice, height=4, blocks=8) for choice in _vectors_along_batch(nest, base, widest))
    for merged in options.merging(nest):
        product = in_place(nest, merged=merged).product
        rows, cols = product.count("row"), product.count("col")
        lanes = min(widest, power_of_two(cols))
        for steps in range(1, min(registers // 6, ceil_div(cols, lanes)) + 1):
            height = min(8 if steps * 8 <= registers else 6, rows)
            blocks = clip(ceil_div(rows, height), 1, 48 // height)
            choice = replace(base, merged=merged, lanes=lanes, steps=steps, height=height, blocks=blocks)
            yield replace(choice, arrange=cols > 1)
    yield from _vectors_along_terms(nest, base, widest, registers)
    yield replace(base, height=4)
