"""The streams on tensor cores: `stream_tensor` for 16-bit operands, and `stream_tensor32` for any others.

Each 32 `teams` are a warpgroup, which has 64 rows.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.backend.nvidia import tensor_cores
from opsmith.core import dtypes
from opsmith.core.dtypes import DType
from opsmith.core.symbols import typical

from ...grid import Limits, ceil_div
from ...nest import Nest
from ...policy import Choice
from ..base import Cores
from .base import StreamSchedule, Tiles, few_rows
from .shape import Operand, Shape

_WARPGROUP = 32  # teams
_MOST_HELD = 256  # sums of a row


def _start(
    shape: Shape, choice: Choice, limits: Limits, dtype: DType, fragments: int, unit: int
) -> Tiles | None:
    """`fragments` is how many a work-item has."""
    shaped = (choice.team, choice.height, choice.teams % _WARPGROUP, choice.depth % 16) == (4, 2, 0, 0)
    held = shape.held(choice.panels, unit)
    registers = (held + len(shape.dots) * choice.depth) // 2 + 24
    if not (
        shaped
        and choice.depth <= 256
        and held <= _MOST_HELD
        and registers * choice.group * choice.fill <= 1 << 16
    ):
        return None
    native = limits.tensor_cores in (("wgmma",) if choice.warpgroups else ("mma", "wgmma"))
    panels = [shape.panel(each.operand, choice.panels, unit) for each in shape.products]
    macros = tensor_cores.macros(choice.depth, dtype, *panels, warpgroups=choice.warpgroups, native=native)
    macros["FRAGMENT_COUNT"] = max(fragments, 1)
    headers = (*tensor_cores.headers(warpgroups=choice.warpgroups, native=native), "stream_warps.h")
    return Tiles(unit, headers, macros, spare_bytes=0 if native else choice.group * (16 * fragments + 8))


def _place(
    tiles: Tiles, operand: Operand, choice: Choice, padded: int, line_bytes: int, dtype: DType
) -> None:
    """An operand of the cols has room for two tiles."""
    of_cols = operand.lines.of_cols
    lines = choice.depth if of_cols else choice.teams * choice.height
    tiles.own[operand.lines.name] = {
        "START": tiles.reserve((1 + of_cols) * lines * line_bytes),
        "BYTES": lines * line_bytes,
        "LINES": lines,
        "PADDED": padded,
        "PITCH": line_bytes // dtype.itemsize,
        "ALIGNED": operand.dtype == dtype and operand.is_aligned(16 // dtype.itemsize),
    }


class StreamTensor(StreamSchedule):
    name = "stream_tensor"
    targets = ("gpu",)

    def cores(self, choice: Choice) -> Cores:
        return "tensor"

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        return 0 if limits.tensor_cores and base.literal else None

    def shapes(self, shape: Shape, base: Choice, limits: Limits) -> Iterator[Choice]:
        base = replace(base, team=4, height=2, teams=_WARPGROUP, warpgroups=limits.tensor_cores != "mma")
        if limits.smallest or not base.literal:
            # These are for tests, which so cover both kinds of instruction.
            warpgroups = base.warpgroups and (not limits.smallest or shape.rows % 2 == 0)
            yield replace(base, depth=16, warpgroups=warpgroups, panels=_panels(shape))
            return
        # Work-groups hide each other's waits, so tiles are small enough for several to share a compute unit.
        base = replace(base, panels=_panels(shape))
        held, dots, few = shape.held(base.panels, _unit(base)), len(shape.dots), few_rows(shape, 64)
        for depth in (128, 64, 32, 16):
            sums = (held + dots * depth) // 2
            if sums <= 192 and (depth < 128 or (sums <= 96 and not few)):
                resident = 4 if sums <= 96 else 3 if sums <= 128 else 2
                shares = resident != 3 and (dots == 1 or (resident == 2 and typical(shape.cols) >= 2048))
                for count in (2, 1) if shares and not few else (1,):
                    yield replace(base, teams=count * _WARPGROUP, depth=depth, fill=resident // count)

    def tiles(self, shape: Shape, choice: Choice, limits: Limits) -> Tiles | None:
        dtype, unit = _sixteen_bits(shape), _unit(choice)
        if not dtype:
            return None
        each = choice.depth // 16
        if not (tiles := _start(shape, choice, limits, dtype, len(shape.products) * each, unit)):
            return None
        for operand in shape.operands.values():
            padded = shape.padded(operand, choice.panels, unit)
            _place(tiles, operand, choice, padded, ceil_div(padded, 64) * 128, dtype)
        tiles.own |= {product.symbol: {"FRAGMENT": n * each} for n, product in enumerate(shape.products)}
        return replace(tiles, headers=(*tiles.headers, "stream_tensor.h"), takes_slopes=True)


def _unit(choice: Choice) -> int:
    """A panel starts with a block of a tile."""
    return 64 if choice.panels > 1 else 16


def _panels(shape: Shape) -> int:
    return next((n for n in (1, 2) if shape.held(n, 64 if n > 1 else 16) <= _MOST_HELD), 4)


def _sixteen_bits(shape: Shape) -> DType | None:
    """The type that holds every operand exactly, and to which the weights may be rounded."""
    problem = shape.nest.problem
    types = {each.dtype for each in shape.operands.values() if each.dtype and each.dtype.itemsize > 1}
    types |= {(each.narrow and problem.narrow) or problem.acc for each in shape.products}
    is_narrow = problem.acc == dtypes.FLOAT32 and types in ({dtypes.FLOAT16}, {dtypes.BFLOAT16})
    return types.pop() if is_narrow else None


class StreamTensor32(StreamSchedule):
    name = "stream_tensor32"
    targets = ("gpu",)

    def cores(self, choice: Choice) -> Cores:
        return "split"

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        return 1 if limits.tensor_cores and base.literal else None

    def shapes(self, shape: Shape, base: Choice, limits: Limits) -> Iterator[Choice]:
        base = replace(
            base, team=4, height=2, teams=_WARPGROUP, panels=ceil_div(shape.held(1, 16) or 1, _MOST_HELD)
        )
        if limits.smallest or not base.literal:
            yield replace(base, depth=16, panels=base.panels + (limits.smallest and shape.rows % 3 == 0))
            return
        # Two work-groups of short lines share a compute unit, and hide each other's waits between dots.
        is_short = len(shape.dots) > 1 and all(each.padded(16) <= 64 for each in shape.operands.values())
        for warpgroups in (1,) if few_rows(shape, 64) or is_short else (2, 1):
            for depth in (32, 16):
                yield replace(base, teams=warpgroups * _WARPGROUP, depth=depth, fill=2 // warpgroups)

    def tiles(self, shape: Shape, choice: Choice, limits: Limits) -> Tiles | None:
        if shape.nest.problem.acc != dtypes.FLOAT32 or choice.warpgroups or choice.depth > 32:
            return None
        each = choice.depth // 4
        if not (tiles := _start(shape, choice, limits, dtypes.FLOAT32, 3 + len(shape.products) * each, 16)):
            return None
        for operand in shape.operands.values():
            padded = shape.padded(operand, choice.panels, 16)
            _place(tiles, operand, choice, padded, (padded + 4) * 4, dtypes.FLOAT32)
        tiles.own |= {product.symbol: {"FRAGMENT": 3 + n * each} for n, product in enumerate(shape.products)}
        return replace(tiles, headers=(*tiles.headers, "stream_tensor32.h"))
