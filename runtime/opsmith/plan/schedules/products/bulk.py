"""The `bulk` schedule: plain matrices of 8 or 16 bits, which Hopper's copy engine brings.

`bulk.h` explains it. A tile is as in the `tensor` schedule, and `fold` work-groups form a cluster.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from opsmith.backend.nvidia import tensor_cores
from opsmith.core import dtypes
from opsmith.core.model import Buffer, Stage
from opsmith.core.symbols import smaller

from ...grid import Grid, Limits, ceil_div
from ...nest import Nest, runs
from ...policy import Choice
from ..base import Cores
from . import estimates, results, tensor
from .analysis import Unsuitable
from .base import ProductSchedule, one_off
from .frame import Frame
from .macros import define_for
from .operands import Operands, Side, holds, in_place
from .profile import Profile, profile
from .tensor import BLOCK, LINE_BYTES, WARPGROUP

# The names that the instructions have for the types of one byte.
_BYTES = {"i8": "s8", "u8": "u8", "e4m3": "e4m3", "e5m2": "e5m2"}
_MOST_INTEGER_TERMS = 1 << 15  # whose products of bytes 32 bits hold
_SHAPES = ((1, 256), (1, 192), (1, 128), (2, 128), (1, 64), (2, 64))  # blocks of rows, and cols
_BAND_ROWS = 2048

# In microseconds of an H100. A slice costs by its products, or by the lines that it takes from the cache.
_LAUNCH, _MEMORY, _PRODUCT, _LINE, _RESULT = 8.0, 0.342, 21.5e-6, 1.95e-3, 60e-6


class Bulk(ProductSchedule):
    name = "bulk"
    templates = ("products", "bulk")
    moves = (("height", "steps"), ("steps", ""), ("fold", ""))
    targets = ("gpu",)
    condenses = False

    def cores(self, choice: Choice) -> Cores:
        return "float8" if choice.banked else "unbroken"

    def serves(self, stage: Stage) -> bool:
        product = stage.contraction
        if not product or product.equations or product.padded or product.window or not product.columns:
            return False
        plain = all(
            each.constant == "0" and list(each.factors.values()) == ["1"] for each in product.left_indices
        )
        return plain and all(each.bare != "False" for each in product.prologues)

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        return 0 if limits.tensor_cores == "wgmma" and limits.bulk_copies and base.literal else None

    def other_tiles(self, choice: Choice) -> list[Choice]:
        return super().other_tiles(choice) + one_off(choice, "stages")

    def tiling(self, choice: Choice) -> estimates.Tiling:
        return estimates.Tiling(BLOCK * choice.height * choice.teams, 8 * choice.steps)

    def time(self, profile: Profile, choice: Choice, limits: Limits) -> float:
        tiling = self.tiling(choice)
        units = (
            ceil_div(profile.rows, tiling.rows * choice.fold)
            * ceil_div(profile.cols, tiling.cols)
            * profile.batches
        )
        waves = ceil_div(units, limits.compute_units // choice.fold)
        area, lines = tiling.rows * tiling.cols, tiling.rows + tiling.cols / choice.fold
        turn = estimates.longer(area * _PRODUCT, lines * _LINE) / 2**0.25
        busy = waves * (ceil_div(profile.terms[0], choice.depth) * turn + area * _RESULT)
        return _LAUNCH + estimates.longer(busy, _MEMORY * profile.moved_bytes / 1e6)

    def timed_choices(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        if limits.target == "cpu":
            return
        operands = _operands(nest)
        dtype = operands.left.dtype
        base = replace(
            base, lanes=8, team=WARPGROUP, teams=2, depth=LINE_BYTES // dtype.itemsize, warpgroups=True
        )
        base = replace(base, banked=dtype.itemsize == 1 and dtypes.is_float(dtype))
        if limits.smallest or not base.literal or not _is_native(limits):
            teams = 2 if _is_native(limits) else 1
            yield (
                0,
                replace(
                    base, teams=teams, steps=4 if operands.lies_along_terms(operands.right) else 8, stages=2
                ),
            )
            return
        found = profile(nest, operands, 8)
        for (height, cols), fold in itertools.product(_SHAPES, (1, 2) if limits.clusters else (1,)):
            choice = replace(base, height=height, steps=cols // 8, fold=fold, stages=1)
            room = limits.most_local_bytes - _local_bytes(choice, 0)
            choice = replace(choice, stages=min(room // _stage_bytes(choice), 8))
            yield self.time(found, choice, limits), choice

    def grid(self, nest: Nest, choice: Choice, limits: Limits) -> Grid:
        operands, tiling, native = _operands(nest), self.tiling(choice), _is_native(limits)
        product, (left, right) = operands.product, operands.sides
        of_bytes, integers = left.dtype.itemsize == 1, not dtypes.is_float(left.dtype)
        shaped = (choice.lanes, choice.team, choice.parts, choice.fill) == (
            8,
            WARPGROUP,
            1,
            1,
        ) and choice.warpgroups
        shaped &= choice.depth * left.dtype.itemsize == LINE_BYTES and choice.banked == (
            of_bytes and not integers
        )
        shaped &= tiling.cols % (32 if operands.lies_along_terms(right) else BLOCK * choice.fold) == 0
        fits = (
            (choice.teams == 2 if native else choice.fold == 1)
            and choice.fold <= 1 + limits.clusters
            and max(tiling.rows, tiling.cols, choice.height * tiling.cols) <= 256
            and (choice.height + choice.banked) * tiling.cols <= 384
            and 2 <= choice.stages <= 8
            and _local_bytes(choice, choice.stages) <= limits.most_local_bytes
        )
        if not (shaped and fits) or results.lie_along_rows(nest, product):
            raise Unsuitable
        if (
            (integers and product.terms > _MOST_INTEGER_TERMS)
            or choice.merged
            or choice.arrange
            or choice.arrange_left
        ):
            raise Unsuitable

        assert nest.stage.contraction
        layout = Frame(nest, choice, limits, operands)
        prelude, grid = layout.prelude, layout.grid
        for side, box in zip(operands.sides, (tiling.rows, tiling.cols // choice.fold)):
            layout.define_side(side, 1)
            _define_map(layout, side, box)
        scaled = not all(holds(nest, prologue.unscaled) for prologue in nest.stage.contraction.prologues)
        results.define(layout, tiling.rows, 32, along_rows=False, scaled=scaled)
        strips, panels = (
            ceil_div(product.count("row"), tiling.rows * choice.fold),
            ceil_div(product.count("col"), tiling.cols),
        )
        units = strips * panels * product.count("batch")
        clusters = smaller(units, limits.compute_units // choice.fold)
        for name, value in {"STRIPS": strips, "UNITS": units, "CLUSTERS": clusters}.items():
            layout.argument(name, value)
        layout.size("PANELS", panels)
        prelude.define(
            TENSOR_CORES=True, TILE_ROWS=tiling.rows, TILE_DEPTH=choice.depth, NARROW=False, INTEGERS=integers
        )
        prelude.define(
            CLUSTER=choice.fold, BAND=2 if limits.smallest else _BAND_ROWS // (tiling.rows * choice.fold)
        )
        prelude.define(STAGES=choice.stages, STAGE_BYTES=_stage_bytes(choice))
        prelude.define(SHARED_BYTES=_local_bytes(choice, choice.stages))
        prelude.define(**tensor_cores.macros(tiling.cols, left.dtype, warpgroups=True, native=native))
        if of_bytes:
            prelude.define(
                BYTE_TYPES='"' + ".".join(_BYTES[dtypes.TOKENS[side.dtype]] for side in operands.sides) + '"'
            )
            grid.unread |= {nest.stage.contraction.left, nest.stage.contraction.right}
        grid.shapes["main"] = (clusters * choice.fold, choice.group + WARPGROUP * native)
        grid.workspace |= {Buffer("partials"): 256 * limits.compute_units} if native else {}
        primitives = (*tensor_cores.headers(warpgroups=True, native=native), *["ptx_bulk.h"] * native)
        grid.headers += (*primitives, "tensor.h", "bulk.h")
        return grid


def _is_native(limits: Limits) -> bool:
    return limits.tensor_cores == "wgmma" and limits.bulk_copies


def _operands(nest: Nest) -> Operands:
    """The bytes that the stored operands were converted from, if of one kind. Else those, in 16 bits."""
    contraction = nest.stage.contraction
    assert contraction
    operands = in_place(nest)
    if not all(holds(nest, prologue.bare) for prologue in contraction.prologues):
        raise Unsuitable
    sources = [layout for buffer in contraction.sources if (layout := nest.layouts.get(buffer))]
    is_exact = not (contraction.scaled or contraction.masked) and all(
        holds(nest, p.unscaled) for p in contraction.prologues
    )
    if len(sources) == 2 and is_exact and nest.problem.acc == dtypes.FLOAT32:
        left, right = (
            replace(side, buffer=buffer.name, dtype=own.dtype, base=own.base, offset=indexing.offset(own))
            for side, indexing, buffer, own in zip(
                operands.sides, (operands.product.left, operands.product.right), contraction.sources, sources
            )
        )
        as_bytes = replace(operands, left=left, right=right)
        alike = dtypes.is_float(left.dtype) == dtypes.is_float(right.dtype)
        if alike and all(
            as_bytes.lies_along_terms(side) and _is_matrix(as_bytes, side) for side in as_bytes.sides
        ):
            return as_bytes
    if not (tensor.accepts(nest) and all(_is_matrix(operands, side) for side in operands.sides)):
        raise Unsuitable
    return operands


def _steps(operands: Operands, side: Side) -> list[int] | None:
    """From one element of a line to the next, from line to line, and through the batch."""
    roles = ("k", side.role) if operands.lies_along_terms(side) else (side.role, "k")
    found = [runs(operands.product.roles[role], side.offset.step) for role in (*roles, "batch")]
    return None if any(each[1:] for each in found) else [each[0].step if each else 0 for each in found]


def _is_matrix(operands: Operands, side: Side) -> bool:
    """Whether a map can describe it: each line is dense, and starts at a multiple of 16 bytes."""
    steps = _steps(operands, side)
    if not steps or side.checks or operands.product.tabled or steps[0] != 1:
        return False
    gaps = (side.base + side.offset.constant, *steps[1:])
    return not any(gap % (16 // side.dtype.itemsize) for gap in gaps) and steps[1] > 0 and steps[2] >= 0


def _define_map(layout: Frame, side: Side, places: int) -> None:
    operands, prelude, name = layout.operands, layout.prelude, side.name
    steps = _steps(operands, side)
    assert steps
    _, line_step, batch_step = steps
    along_terms = operands.lies_along_terms(side)
    numbers = {
        "FIRST": side.base + side.offset.constant,
        "LINE_STEP": line_step,
        "BATCH_STEP": batch_step or line_step,
        "LENGTH": operands.product.count(side.role),
    }
    define_for(
        prelude, name, {key: prelude.argument(f"{name}_map_{key.lower()}", n) for key, n in numbers.items()}
    )
    batches = prelude.argument("batches", operands.product.count("batch")) if batch_step else 1
    define_for(
        prelude,
        name,
        {"ALONG_TERMS": along_terms, "BOX": places if along_terms else BLOCK, "BATCHES": batches},
    )


def _stage_bytes(choice: Choice) -> int:
    return (BLOCK * choice.height * choice.teams + 8 * choice.steps) * LINE_BYTES


def _local_bytes(choice: Choice, stages: int) -> int:
    """With each warp's results, the drafts of the maps, and the barriers."""
    return stages * _stage_bytes(choice) + choice.group // 2 * 40 * 4 + 256 + 128
