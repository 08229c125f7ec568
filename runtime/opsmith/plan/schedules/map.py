"""The `map` schedule: goes through the output in memory order, a vector at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from opsmith.core.model import Stage
from opsmith.core.symbols import is_symbol, typical

from ..grid import Grid, Limits, ceil_div, clip, power_of_two
from ..nest import Nest, count
from ..policy import Choice
from ..prelude import FEW_TURNS
from .common import BUSY
from .traversal import Traversal


class Map(Traversal):
    name = "map"
    patterns = ("elements", "product")
    templates = ("map",)
    moves = (("steps", ""), ("team", ""), ("blocks", ""), ("lanes", ""))

    def serves(self, stage: Stage) -> bool:
        """Of the contractions, it takes those of windows that each channel may have to itself."""
        product = stage.contraction
        if not product:
            return super().serves(stage)
        slides = any(len(index.factors) > 1 for index in product.left_indices)
        return bool(slides and product.batch and not (product.equations or product.window))

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        if not nest.stage.serial:
            return 1
        # Lanes share the loads and the arithmetic of their windows, but leave fewer work-items.
        on_cpu = limits.target == "cpu"
        if count(nest.loops) < (2 - on_cpu) * BUSY * limits.compute_units or (on_cpu and not base.literal):
            return None
        if nest.stage.contraction:
            return -1 if base.literal and _slides_along_memory(nest) else None
        return 1

    def candidates(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        for cost, choice in super().candidates(nest, base, limits):
            length = count(nest.loops[-1:])
            if nest.stage.serial and not is_symbol(length):
                lined = replace(choice, lines=True, steps=1, blocks=1, peel=False)
                if limits.target == "gpu" and length % choice.lanes:
                    yield cost, lined
                elif limits.target == "cpu" and not limits.most_turns and _has_many_lines(nest, limits):
                    yield cost, replace(lined, turns=2 if limits.smallest else ceil_div(512, length))
            yield cost, choice

    def usual_gpu_lanes(self, nest: Nest) -> int:
        """A work-item's windows should start within 16 bytes, or a warp's loads meet many cache lines."""
        layouts = [(buffer, nest.layouts[buffer]) for buffer in nest.stage.indexed if buffer in nest.layouts]
        if not nest.stage.serial and _mixes_widths(nest):
            return 16 // max(walk.itemsize for walk in nest.whole if walk.itemsize <= 4)
        if not (nest.stage.serial and layouts and nest.loops):
            return 4 if nest.stage.serial else super().usual_gpu_lanes(nest)
        buffer, layout = max(layouts, key=lambda each: typical(each[1].end))
        lengths = (length for dim in nest.dims_of(buffer) for length in nest.problem.sizes.extents(dim))
        steps = (step for along in layout.steps for step in along)
        line = max((typical(length) for length, step in zip(lengths, steps) if step == 1), default=1)
        own = max(typical(nest.loops[-1].length), 1)
        lanes = clip(16 // power_of_two(max(round(line / own), 1) * layout.dtype.itemsize), 1, 8)
        return (
            lanes if line % lanes == own % lanes == 0 else min(lanes, 4)
        )  # Only aligned lines load as vectors.

    def gpu_tiles(self, nest: Nest, choice: Choice, limits: Limits) -> Choice:
        group = min(256, limits.widest_group)
        if nest.stage.serial and nest.stage.gathers and limits.nvidia and choice.literal:
            # Scattered reads hit the cache only if a compute unit stays long within one part of the tensor.
            each = typical(count(nest.loops)) // (
                limits.widest_group * choice.lanes * 8 * limits.compute_units
            )
            if each:
                return replace(choice, team=limits.widest_group, blocks=min(each, 4))
        if nest.stage.serial:
            return replace(choice, team=group)
        # More loads must be under way where some are small, or wait for an index from memory.
        steps = 1 + (_mixes_widths(nest) or (nest.stage.gathers and choice.lanes == 4))
        return replace(choice, team=ceil_div(group, 2), steps=steps if choice.lanes >= 4 else 4)

    def cpu_tiles(self, nest: Nest, choice: Choice) -> Choice:
        choice = super().cpu_tiles(nest, choice)
        if not nest.stage.serial:
            return choice
        # Unrolled lanes share their loads, and that gains more for a plain sum than vector instructions do.
        looped = choice.looped and not nest.stage.adds_only
        return replace(choice, steps=1, blocks=64, looped=looped, wide=choice.wide or choice.literal)

    def smallest_tiles(self, nest: Nest, choice: Choice) -> Choice:
        return replace(super().smallest_tiles(nest, choice), teams=1)

    def is_legal(self, nest: Nest, choice: Choice, limits: Limits) -> bool:
        if choice.lines and not _has_lines(nest, choice):
            return False
        return (choice.teams, choice.stowed) == (1, 0) and super().is_legal(nest, choice, limits)

    def define_kernels(self, result: Grid, limits: Limits) -> None:
        nest, choice = result.prelude.nest, result.prelude.choice
        result.prelude.define(BLOCKS=choice.blocks)
        if choice.target == "gpu":  # A CPU's compiler would no longer see that the lanes are neighbours.
            result.prelude.define(ONLY_VECTORS=True)
        groups = ceil_div(count(nest.cols) + choice.lead_in, self.capacity(choice))
        if choice.lines:
            result.headers += ("lines.h",)
            result.prelude.define(TURNS=choice.turns)
            rows, on_gpu = count(nest.loops[:-1]), choice.target == "gpu"
            groups = (
                ceil_div(rows * self.vector_count(nest, choice), choice.group)
                if on_gpu
                else ceil_div(rows, choice.turns)
            )
        result.shapes["main"] = (groups, choice.group)


def _mixes_widths(nest: Nest) -> bool:
    """Whether it has bytes beside 16 or 32 bits. A vector is then one access of the wider tensor."""
    sizes = {walk.itemsize for walk in nest.whole}
    return 1 in sizes and not sizes.isdisjoint((2, 4))


def _slides_along_memory(nest: Nest) -> bool:
    """Whether a contraction has a small window and one col, so that only neighbouring results share loads."""
    product, sizes, stage = nest.stage.contraction, nest.problem.sizes, nest.stage
    assert product
    cols = sizes.count(*(stage.indices[index] for index in product.columns))
    terms = sizes.count(*product.summed.values())
    return cols == 1 and terms <= FEW_TURNS and nest.loops[-1].index not in product.batch


def _has_many_lines(nest: Nest, limits: Limits) -> bool:
    return limits.smallest or count(nest.loops[:-1]) >= 8 * limits.compute_units


def _has_lines(nest: Nest, choice: Choice) -> bool:
    """Whether the innermost loop has a known length that fills a vector. Its lanes may be computed twice."""
    plain = (choice.steps, choice.blocks, choice.peel) == (1, 1, False) and not nest.problem.aliased
    length = count(nest.loops[-1:])
    return plain and nest.stage.serial and choice.literal and not is_symbol(length) and length >= choice.lanes
