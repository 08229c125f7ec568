"""The `tensor` schedule: 16-bit operands, copied asynchronously into swizzled tiles for tensor cores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from opsmith.backend.nvidia import tensor_cores
from opsmith.core import dtypes
from opsmith.core.model import Stage

from ...grid import Grid, Limits, ceil_div
from ...nest import Nest
from ...policy import Choice
from ..base import Cores
from . import estimates, options, results
from .analysis import Unsuitable
from .base import ProductSchedule, one_off
from .frame import Frame
from .operands import Operands, holds, in_place, with_left_copy, with_right_copy
from .profile import Profile, profile

WARPGROUP = 128  # work-items
BLOCK = 64  # the rows of one instruction, and the terms of one slice
LINE_BYTES = 128
LEAST_GRAIN = 4
# The deepest sum in tensor cores that the verifier's model of them covers. See docs/radii.md.
MAX_TERMS = 8192

# Warpgroups, and the blocks of rows that each takes.
_ROWS = ((1, 1), (2, 1), (1, 2), (3, 1), (2, 2))
_COLS = (64, 128, 256)  # at most; the cols are shared out evenly
_SPARE_REGISTERS = 48


@dataclass(frozen=True)
class OwnWeights(estimates.Weights):
    row: float  # of an instruction, however narrow
    turn: float
    drained: float  # the latency of a turn that waits for its own instructions


WEIGHTS = OwnWeights(
    launch=7.23,
    memory=0.342,
    copy=0.735,
    partial=0.947,
    product=0.366,
    load=159.0,
    check=34.9,
    spread=20.0,
    store=264.0,
    scattered=1.81,
    waiting=0.437,
    start=1.94,
    alone=0.369,
    tail=0.822,
    row=0.074,
    turn=0.0033,
    drained=0.0381,
)


class TensorCores(ProductSchedule):
    name = "tensor"
    templates = ("products", "tensor")
    moves = (("teams", "steps"), ("height", "teams"), ("teams", ""), ("steps", ""), ("parts", ""))
    targets = ("gpu",)
    weaves = True

    def cores(self, choice: Choice) -> Cores:
        return "tensor"

    def serves(self, stage: Stage) -> bool:
        return stage.contraction is not None and all(
            each.exact != "False" for each in stage.contraction.prologues
        )

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        # A small call gains nothing from tensor cores, and shares its program better without.
        return 0 if limits.tensor_cores and base.literal else None

    def other_tiles(self, choice: Choice) -> list[Choice]:
        return super().other_tiles(choice) + one_off(choice, "stages")

    def tiling(self, choice: Choice) -> estimates.Tiling:
        return estimates.Tiling(*_tile(choice))

    def time(self, profile: Profile, choice: Choice, limits: Limits) -> float:
        turn = _turn(profile, choice, WEIGHTS)
        return estimates.on_gpu(profile, choice, self.tiling(choice), limits, WEIGHTS, *turn)

    def timed_choices(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        if limits.target == "cpu" or not accepts(nest):
            return
        # The smallest plans are for tests, which so cover both kinds of instruction.
        warpgroups = limits.tensor_cores != "mma" and not limits.smallest
        base = replace(base, lanes=8, team=WARPGROUP, depth=BLOCK, stages=2, warpgroups=warpgroups)
        if limits.smallest or not base.literal:
            merged, _, parts = options.features_to_test(in_place(nest))
            tiny = replace(base, steps=2, arrange_left=True, arrange=True, finishers=2)
            if limits.smallest:
                bundle = 2 if in_place(nest).product.count("batch") % 2 == 0 else 1
                tested = replace(tiny, merged=merged, parts=parts, fold=bundle)
                yield from ((0, each) for each in (replace(tested, woven=True), tested))
            yield 1, replace(tiny, parts=ceil_div(in_place(nest).product.terms, MAX_TERMS))
            return
        widened = options.weavings(nest, base)
        widened += [replace(base, fold=size) for size in _bundles(in_place(nest))]
        for variant, operands in (found for choice in widened for found in _variants(nest, choice)):
            found = profile(nest, operands, 8, woven=variant.woven)
            least = ceil_div(operands.product.terms, MAX_TERMS)
            for choice in _shapes(variant, found, limits):
                local_bytes = _local_bytes(nest, operands, choice)[0]
                if local_bytes <= limits.most_local_bytes:
                    registers = choice.height * choice.steps * 4 + _SPARE_REGISTERS
                    fill = options.most_resident(choice.group, registers, local_bytes, limits)
                    yield from self.timed_splits(found, replace(choice, fill=fill), limits, least)

    def grid(self, nest: Nest, choice: Choice, limits: Limits) -> Grid:
        rows, cols = _tile(choice)
        shaped = (choice.lanes, choice.team, choice.depth) == (8, WARPGROUP, BLOCK) and cols % 16 == 0
        registers = choice.height * cols // 2
        fits = (
            registers <= 128
            and choice.fill <= options.most_resident(choice.group, registers + 32)
            and (registers + 32) * choice.group <= 1 << 16
            and 2 <= choice.stages <= 8
        )
        if not (shaped and fits and accepts(nest)):
            raise Unsuitable
        operands = operands_of(nest, choice)
        product = operands.product
        deep = ceil_div(ceil_div(product.terms, BLOCK), choice.parts) * BLOCK > MAX_TERMS
        local_bytes, stage_bytes, pass_rows = _local_bytes(nest, operands, choice)
        if (
            deep
            or local_bytes > limits.most_local_bytes
            or not all(_is_ready(nest, operands, n) for n in (0, 1))
        ):
            raise Unsuitable
        assert nest.stage.contraction
        prologues = nest.stage.contraction.prologues
        if operands.left.padding and not prologues[0].zero_outside:
            raise Unsuitable

        layout = Frame(nest, choice, limits, operands)
        for side, places in zip(operands.sides, (rows, cols)):
            grain = operands.widest(side, 8)
            layout.define_loader(side, places, grain, BLOCK // grain)
        along_rows = results.lie_along_rows(nest, product, woven=choice.woven)
        narrow = results.are_narrow(nest, choice.parts)
        scaled = not all(holds(nest, prologue.unscaled) for prologue in prologues)
        results.define(layout, pass_rows, cols, along_rows=along_rows, scaled=scaled)
        results.define_pieces(layout, (rows, cols), pass_rows)
        prelude = layout.prelude
        prelude.define(TENSOR_CORES=True, TILE_ROWS=rows, TILE_DEPTH=BLOCK, EVEN=layout.is_even(BLOCK))
        prelude.define(
            PASS_ROWS=pass_rows,
            PITCH_PADDING=4 if along_rows and not (narrow or choice.woven) else 8,
            NARROW=narrow,
        )
        prelude.define(STAGES=choice.stages, STAGE_BYTES=stage_bytes, SHARED_BYTES=local_bytes)
        native = limits.tensor_cores in (("wgmma",) if choice.warpgroups else ("mma", "wgmma"))
        prelude.define(
            **tensor_cores.macros(cols, operands.left.dtype, warpgroups=choice.warpgroups, native=native)
        )
        layout.grid.shapes["main"] = (layout.number_units(layout.units(rows, cols)), choice.group)
        layout.grid.headers += (
            *tensor_cores.headers(warpgroups=choice.warpgroups, native=native),
            "tensor.h",
        )
        return layout.grid


def _tile(choice: Choice) -> tuple[int, int]:
    """The rows and cols of results in one unit of the grid."""
    return BLOCK * choice.height * choice.teams, choice.lanes * choice.steps


def _turn(profile: Profile, choice: Choice, weights: OwnWeights) -> tuple[float, float]:
    """The work and the latency of one turn of a work-group's loop."""
    rows, cols = _tile(choice)
    multiplying = rows * choice.depth * (cols * weights.product + weights.row)
    loading = sum(
        estimates.loads(side, n * choice.depth, weights) for side, n in zip(profile.sides, (rows, cols))
    )
    work = estimates.longer(multiplying, loading) / 1e6 + weights.turn
    waiting = weights.waiting / min(choice.stages - 1, 2) + weights.drained * (choice.stages < 4)
    return work, waiting


def accepts(nest: Nest) -> bool:
    """Whether the operands, and what the spec makes of them, are exact in one 16-bit type."""
    contraction = nest.stage.contraction
    assert contraction
    types = {
        layout and layout.dtype for layout in map(nest.layouts.get, (contraction.left, contraction.right))
    }
    return (
        nest.problem.acc == dtypes.FLOAT32
        and types in ({dtypes.FLOAT16}, {dtypes.BFLOAT16})
        and all(holds(nest, prologue.exact) for prologue in contraction.prologues)
    )


def operands_of(nest: Nest, choice: Choice) -> Operands:
    operands = in_place(nest, merged=choice.merging, bundle=choice.fold)
    if choice.arrange_left:
        operands = with_left_copy(nest, operands, merged=choice.merging, bundle=choice.fold)
    return with_right_copy(nest, operands, operands.right.dtype, 8) if choice.arrange else operands


def _bundles(operands: Operands) -> list[int]:
    product = operands.product
    length = product.roles["batch"][-1].length if product.roles["batch"] else 1
    cols = product.count("col")
    if product.is_long:  # Its multiplications are few beside its loads, which then take whole lines.
        return [
            size for size in range(2, 65) if length % size == 0 == size * cols % 16 and size * cols <= 64
        ][-1:]
    return [size for size in (2, 3, 4, 8, 16) if length % size == 0 and 8 < size * cols <= 64]


def _variants(nest: Nest, base: Choice) -> Iterator[tuple[Choice, Operands]]:
    """Each operand in place if it can be, and copied if its vectors would be wider for it."""
    for arrange_left in (False, True):
        choice = replace(base, arrange_left=arrange_left)
        try:
            operands = operands_of(nest, choice)
        except Unsuitable:
            return
        if not _is_ready(nest, operands, 0):
            continue
        if _is_ready(nest, operands, 1):
            yield choice, operands
        if not _is_ready(nest, operands, 1) or operands.widest(operands.right, 8) < 8:
            choice = replace(choice, arrange=True)
            yield choice, operands_of(nest, choice)
        if operands.widest(operands.left, 8) == 8:
            return


def _is_ready(nest: Nest, operands: Operands, position: int) -> bool:
    assert nest.stage.contraction
    side = operands.sides[position]
    bare = side.copy or holds(nest, nest.stage.contraction.prologues[position].bare)
    return bool(bare) and operands.widest(side, 8) >= LEAST_GRAIN


def _shapes(base: Choice, found: Profile, limits: Limits) -> Iterator[Choice]:
    cols = found.cols
    # Two stages hide little, so they are for short sums and for devices that have room for no more.
    few = max(found.terms) <= 4 * BLOCK or limits.most_local_bytes < 96 << 10
    for width in sorted({ceil_div(cols, 16 * ceil_div(cols, most)) * 16 for most in _COLS}):
        for teams, height in _ROWS:
            if height * width <= 256:
                for stages in (2, 3) if few else (3, 4):
                    yield replace(base, teams=teams, height=height, steps=width // 8, stages=stages)


def _local_bytes(nest: Nest, operands: Operands, choice: Choice) -> tuple[int, int, int]:
    """In all, of one stage, and the rows of results that are staged at once."""
    rows, cols = _tile(choice)
    lines = cols if operands.lies_along_terms(operands.right) else ceil_div(cols, BLOCK) * BLOCK
    stage = (rows + lines) * LINE_BYTES
    itemsize = 2 if results.are_narrow(nest, choice.parts) else 4
    staged = rows if (rows + 8) * (cols + 8) * itemsize <= choice.stages * stage else rows // choice.height
    return max(choice.stages * stage, (staged + 8) * (cols + 8) * itemsize), stage, staged
