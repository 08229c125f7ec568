"""The `tensor32` schedule: float32 on Hopper's tensor cores, each factor as two TF32 values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from opsmith.backend.nvidia import tensor_cores
from opsmith.core import dtypes

from ...grid import Grid, Limits, ceil_div
from ...nest import Nest
from ...policy import Choice
from ..base import Cores
from . import estimates, options, results
from .analysis import Unsuitable
from .base import ProductSchedule
from .frame import Frame
from .operands import in_place
from .profile import Profile, profile
from .tensor import BLOCK, LINE_BYTES, WARPGROUP
from .tiles import operands_of

DEPTH = 32
_FRAGMENTS = 8  # of a work-item. Their emulation keeps them in local memory.
# The most sums of slices, and of parts, that a term then goes through. See docs/radii.md.
MAX_ADDITIONS = 3900
# A shorter sum may be more accurate on the float32 units.
_LEAST_TERMS = 128


@dataclass(frozen=True)
class OwnWeights(estimates.Weights):
    row: float  # of an instruction, however narrow
    staged: float  # an element of the right side
    uneven: float  # a term that is located by itself
    turn: float


WEIGHTS = OwnWeights(
    launch=8.0,
    memory=0.377,
    copy=0.0158,
    partial=0.118,
    product=2.03,
    load=48.3,
    check=0.135,
    spread=262.0,
    store=491.0,
    scattered=23.5,
    waiting=0.661,
    start=0.34,
    alone=0.633,
    tail=0.7,
    row=25.6,
    staged=120.0,
    uneven=68.3,
    turn=0.00407,
)


class Tensor32(ProductSchedule):
    name = "tensor32"
    templates = ("products", "tensor32")
    moves = (("teams", "steps"), ("teams", ""), ("steps", ""), ("parts", ""))
    targets = ("gpu",)
    weaves = True

    def cores(self, choice: Choice) -> Cores:
        return "split"

    def preference(self, nest: Nest, base: Choice, limits: Limits) -> int | None:
        return 0 if limits.tensor_cores == "wgmma" and base.literal else None

    def tiling(self, choice: Choice) -> estimates.Tiling:
        return estimates.Tiling(*_tile(choice))

    def time(self, profile: Profile, choice: Choice, limits: Limits) -> float:
        turn = _turn(profile, choice, WEIGHTS)
        return estimates.on_gpu(profile, choice, self.tiling(choice), limits, WEIGHTS, *turn)

    def timed_choices(self, nest: Nest, base: Choice, limits: Limits) -> Iterator[tuple[float, Choice]]:
        if limits.target == "cpu" or nest.problem.acc != dtypes.FLOAT32:
            return
        base = replace(base, lanes=8, team=WARPGROUP, depth=DEPTH, warpgroups=True)
        if limits.smallest or not base.literal:
            merged, arrange, parts = options.features_to_test(in_place(nest))
            if limits.smallest:
                tested = replace(base, steps=2, merged=merged, arrange=arrange, parts=parts, finishers=2)
                yield from ((0, each) for each in (replace(tested, woven=True), tested))
            yield 1, replace(base, steps=2, parts=1 + in_place(nest).product.terms // (DEPTH * 2048))
            return
        for widened in options.weavings(nest, base):
            operands = in_place(nest, merged=widened.merging)
            cols, terms = operands.product.count("col"), operands.product.terms
            widths = {ceil_div(cols, 8 * ceil_div(cols, most)) for most in (64, 128)}
            for arrange in (False, True)[: 1 + (operands.widest(operands.right, 4) < 4)]:
                variant = replace(widened, arrange=arrange)
                found = profile(nest, operands_of(nest, variant), 4, woven=variant.woven)
                for choice in (replace(variant, steps=n, teams=t) for n in sorted(widths) for t in (1, 2)):
                    fill = options.most_resident(
                        choice.group, _registers(found, choice), _local_bytes(choice), limits
                    )
                    splits = self.timed_splits(
                        found, replace(choice, fill=fill), limits, 1 + terms // (DEPTH * 2048)
                    )
                    yield from ((time + 1e9 * (terms < _LEAST_TERMS), each) for time, each in splits)

    def grid(self, nest: Nest, choice: Choice, limits: Limits) -> Grid:
        rows, cols = _tile(choice)
        shaped = (choice.lanes, choice.team, choice.depth, choice.height) == (8, WARPGROUP, DEPTH, 1)
        native = limits.tensor_cores == "wgmma"
        emulated_bytes = choice.group * _FRAGMENTS * 16 if limits.on_gpu and not native else 0
        fits = (
            choice.teams in (1, 2)
            and cols <= 128
            and choice.fill <= options.most_resident(choice.group, cols + 56)
            and _local_bytes(choice) + emulated_bytes <= limits.most_local_bytes
        )
        if not (shaped and fits and nest.problem.acc == dtypes.FLOAT32):
            raise Unsuitable
        operands = operands_of(nest, choice)
        product, (left, right) = operands.product, operands.sides
        if ceil_div(product.terms, DEPTH * choice.parts) + choice.parts > MAX_ADDITIONS:
            raise Unsuitable

        layout, most = Frame(nest, choice, limits, operands), 4 if choice.literal else 1
        layout.define_loader(left, rows, operands.grain(left, "k", most), 4, along_terms=True)
        # Where places are neighbours, each work-item needs four terms of its own.
        if operands.lies_along_terms(right) or cols * 8 < choice.group:
            layout.define_loader(right, cols, operands.grain(right, "k", most), DEPTH, along_terms=True)
        else:
            layout.define_loader(right, cols, 1, choice.group)
        along_rows = results.lie_along_rows(nest, product, woven=choice.woven)
        # A high part can round up to infinity, and the low part of an infinity is NaN.
        results.define(layout, rows, cols, along_rows=along_rows, scaled=True)
        results.define_pieces(layout, (rows, cols), rows)
        prelude = layout.prelude
        prelude.define(
            TILE_ROWS=rows, TILE_DEPTH=DEPTH, EVEN=layout.is_even(DEPTH), FRAGMENT_COUNT=_FRAGMENTS
        )
        prelude.define(
            PASS_ROWS=rows,
            PITCH_PADDING=4 if along_rows and not choice.woven else 8,
            SHARED_BYTES=_local_bytes(choice),
        )
        prelude.define(**tensor_cores.macros(cols, dtypes.FLOAT32, warpgroups=True, native=native))
        layout.grid.shapes["main"] = (layout.number_units(layout.units(rows, cols)), choice.group)
        layout.grid.headers += (*tensor_cores.headers(warpgroups=True, native=native), "tensor32.h")
        return layout.grid


def _tile(choice: Choice) -> tuple[int, int]:
    return BLOCK * choice.teams, choice.lanes * choice.steps


def _turn(profile: Profile, choice: Choice, weights: OwnWeights) -> tuple[float, float]:
    """The work and the latency of one turn of a work-group's loop."""
    rows, cols = _tile(choice)
    multiplying, loading = (
        rows * DEPTH * (cols * weights.product + weights.row),
        cols * DEPTH * weights.staged,
    )
    for side, places in zip(profile.sides, (rows, cols)):
        grain = side.grain if side.along_terms else 1
        loading += estimates.loads(replace(side, grain=grain), places * DEPTH, weights)
        loading += weights.uneven * choice.group * 8 / grain * bool(profile.even_run % DEPTH)
    return estimates.longer(multiplying, loading) / 1e6 + weights.turn, weights.waiting


def _registers(profile: Profile, choice: Choice) -> int:
    """For two sets of sums, the left side whole and split, the right side, and where those lie."""
    left, cols = profile.sides[0], _tile(choice)[1]
    in_vectors = left.along_terms and left.grain == 4 and not profile.even_run % DEPTH
    return max(cols + 48 + DEPTH * cols // choice.group + (8 if in_vectors else 32), 128)


def _local_bytes(choice: Choice) -> int:
    """For both parts of two slices of the right side, or for the results."""
    rows, cols = _tile(choice)
    return max(4 * cols * LINE_BYTES, (rows + 4) * (cols + 8) * 4)
