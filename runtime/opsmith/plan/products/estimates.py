"""Rough times of a contraction's choices, by which the planner ranks them.

A work-group has *work*, the time it takes of a busy compute unit, and *latency*, the time it takes alone. The
weights of a GPU's formulas are in microseconds of an H100. They were fitted to the measured
times of many choices, on the layers of `benchmarks/race.py` that are not held out.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..grid import Limits, ceil_div
from ..policy import Choice
from .profile import Profile, Reading

# Scratch past the size of the call's tensors is taken only where it halves the time.
_EXCESS_PENALTY = 2


@dataclass(frozen=True)
class Weights:
    """What every schedule has. Costs of single elements are for a million of them."""

    launch: float
    memory: float  # a megabyte of the tensors
    copy: float  # a megabyte that is repacked
    partial: float  # a megabyte of partial sums
    product: float
    load: float
    check: float  # of one coordinate of a load
    spread: float  # more for a load that has a sector of its own
    store: float
    scattered: float  # the same for a store
    waiting: float  # the latency of a turn
    start: float  # and of a work-group's beginning and end
    alone: float  # how much longer work takes on an idle compute unit
    tail: float  # of a wave, where some phases have more taps than others


@dataclass(frozen=True)
class TiledWeights(Weights):
    fragment: float  # a read of local memory
    turned: float  # an element that is transposed on its way there
    uneven: float  # a term that is located by itself
    turn: float
    crowded: float  # where registers run short


@dataclass(frozen=True)
class TensorWeights(Weights):
    row: float  # of an instruction, however narrow
    turn: float
    drained: float  # the latency of a turn that waits for its own instructions


@dataclass(frozen=True)
class DirectWeights(Weights):
    right: float  # a load of the right operand
    lane: float  # of a load of the left one
    rolled: float  # a term of a loop that is not unrolled


TILED = TiledWeights(
    launch=8.15,
    memory=0.293,
    copy=0.907,
    partial=0.0541,
    product=3.68,
    load=39.4,
    check=4.69,
    spread=92.7,
    store=259.0,
    scattered=829.0,
    waiting=0.0329,
    start=0.0187,
    alone=1.36,
    tail=0.606,
    fragment=4.88,
    turned=45.4,
    uneven=31.4,
    turn=0.0208,
    crowded=0.193,
)
TENSOR = TensorWeights(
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
DIRECT = DirectWeights(
    launch=4.06,
    memory=0.378,
    copy=0.932,
    partial=0.0949,
    product=8.06,
    load=9.09,
    check=2.97,
    spread=202.0,
    store=130.0,
    scattered=1740.0,
    waiting=0.0135,
    start=0.447,
    alone=1.62,
    tail=6.45,
    right=19.9,
    lane=19.3,
    rolled=203.0,
)


def units(profile: Profile, choice: Choice) -> int:
    """The work-groups, before any split."""
    rows, cols = choice.tile
    tiles = ceil_div(profile.rows, rows) * ceil_div(profile.cols, cols) * profile.batches * len(profile.terms)
    return ceil_div(tiles, choice.team) if choice.schedule == "direct" else tiles


def time(profile: Profile, choice: Choice, limits: Limits) -> float:
    if choice.target == "cpu":
        return _on_cpu(profile, choice, limits)
    if choice.schedule == "tensor":
        return _on_gpu(profile, choice, limits, TENSOR, *_tensor_turn(profile, choice, TENSOR))
    if choice.schedule == "direct":
        return _on_gpu(profile, choice, limits, DIRECT, *_direct_turn(profile, choice, DIRECT))
    return _on_gpu(profile, choice, limits, TILED, *_tiled_turn(profile, choice, TILED))


def _on_gpu(
    profile: Profile, choice: Choice, limits: Limits, weights: Weights, work: float, waiting: float
) -> float:
    """Given the work and the latency of one turn of a work-group's loop."""
    turns = [ceil_div(ceil_div(terms, choice.depth), choice.parts) for terms in profile.terms]
    stores = _stores(profile, choice, weights)
    mean = sum(turns) / len(turns)
    busy = mean * work + stores
    alone = mean * (weights.alone * work + waiting) + stores + weights.start

    def wave(groups: float) -> float:
        return _longer(groups * busy, alone)

    groups = units(profile, choice) * choice.parts / limits.compute_units
    full, rest = divmod(math.ceil(groups), choice.fill)
    total = full * wave(choice.fill) + (wave(rest) if rest else 0)
    total += (max(turns) / max(mean, 1) - 1) * wave(min(groups, choice.fill)) * weights.tail
    total = _longer(total, weights.memory * profile.moved_bytes / 1e6)

    partial_bytes = profile.result_bytes * choice.parts * (choice.parts > 1)
    total += weights.launch * (1 + bool(profile.copied_bytes) + bool(partial_bytes))
    total += (weights.copy * profile.copied_bytes + weights.partial * partial_bytes) / 1e6
    return total * (_EXCESS_PENALTY if profile.copied_bytes + partial_bytes > profile.budget else 1)


def _longer(first: float, second: float) -> float:
    """Two things that overlap, but not perfectly."""
    return float((first**4 + second**4) ** 0.25)


def _loads(side: Reading, elements: float, weights: Weights) -> float:
    each = weights.load + weights.check * side.checks + weights.spread * side.spread
    return elements / side.grain * each


def _stores(profile: Profile, choice: Choice, weights: Weights) -> float:
    results = math.prod(choice.tile) * (choice.team if choice.schedule == "direct" else 1)
    lanes, spread = (4, 0) if choice.parts > 1 else (profile.result_lanes, profile.result_spread)
    return results / lanes * (weights.store + weights.scattered * spread) / 1e6


def _tiled_turn(profile: Profile, choice: Choice, weights: TiledWeights) -> tuple[float, float]:
    rows, cols = choice.tile
    fragments = 1 / choice.height + 1 / (choice.steps * choice.lanes)
    work = rows * cols * choice.depth * (weights.product + weights.fragment * fragments)
    held = 0
    for side, places in zip(profile.sides, (rows, cols)):
        elements = places * choice.depth
        work += _loads(side, elements, weights) + weights.turned * elements * side.along_terms
        if profile.even_run % choice.depth:
            work += (
                weights.uneven * choice.group * (1 if side.along_terms else 32 * choice.depth / choice.group)
            )
        held += elements * (2 if side.grain == 1 else 1)
    needed = (rows * cols + held) / choice.group + 2 * (choice.height + choice.steps * choice.lanes) + 32
    crowding = max(needed / min(65536 / choice.group / choice.fill, 255) - 0.8, 0)
    work = work / 1e6 * (1 + weights.crowded * crowding) + weights.turn
    return work, weights.waiting + work * max(128 / choice.group - 1, 0)


def _tensor_turn(profile: Profile, choice: Choice, weights: TensorWeights) -> tuple[float, float]:
    rows, cols = choice.tile
    multiplying = rows * choice.depth * (cols * weights.product + weights.row)
    loading = sum(_loads(side, n * choice.depth, weights) for side, n in zip(profile.sides, (rows, cols)))
    work = _longer(multiplying, loading) / 1e6 + weights.turn
    waiting = weights.waiting / min(choice.stages - 1, 2) + weights.drained * (choice.stages < 4)
    return work, waiting


def _direct_turn(profile: Profile, choice: Choice, weights: DirectWeights) -> tuple[float, float]:
    left = profile.sides[0]
    work = choice.height * choice.steps * choice.lanes * weights.product
    work += choice.height * (weights.load + weights.check * left.checks + weights.spread * left.spread)
    work += choice.steps * weights.right
    work += weights.rolled * (choice.parts > 1 or len(profile.terms) > 1)
    work += weights.lane * choice.height * left.grain
    return work * choice.group / 1e6, weights.waiting


def _on_cpu(profile: Profile, choice: Choice, limits: Limits) -> float:
    """In cycles. A core multiplies one vector in each, and a block takes some to load and to store."""
    terms = sum(profile.terms) / len(profile.terms) / choice.parts
    each_term = max(choice.height * choice.steps, 1.5 * (choice.height + choice.steps), 8)
    block = terms * each_term + choice.height * choice.steps * choice.lanes / profile.result_lanes
    tiles = ceil_div(profile.rows, choice.height) * ceil_div(profile.cols, choice.tile[1]) * profile.batches
    threads = min(units(profile, choice) * choice.parts, limits.compute_units)
    partial_bytes = profile.result_bytes * choice.parts * (choice.parts > 1)
    return (
        tiles * len(profile.terms) * choice.parts * block + profile.copied_bytes + partial_bytes
    ) / threads
