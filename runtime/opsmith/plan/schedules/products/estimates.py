"""Rough times of a contraction's choices, by which the planner ranks them.

A work-group has *work*, the time it takes of a busy compute unit, and *latency*, the time it takes alone. The
weights of a GPU's formulas are in microseconds of an H100. They were fitted to the measured
times of many choices, on the layers of `benchmarks/race.py` that are not held out.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from ...grid import Limits, ceil_div
from ...policy import Choice
from .profile import Profile, Reading

# Scratch past the size of the call's tensors is taken only where it halves the time.
_EXCESS_PENALTY = 2
# On a CPU: how much longer vectors along the terms take, and a byte of a copy that the cache does not hold.
_ALONG_TERMS = 1.8
_UNCACHED_COPY = 4
_CPU_CACHE_BYTES = 16 << 20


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
class Tiling:
    """How a schedule cuts the results up."""

    rows: int
    cols: int
    each: int = 1  # the tiles of one work-group

    def groups(self, profile: Profile) -> int:
        """The work-groups, before any split."""
        tiles = ceil_div(profile.rows, self.rows) * ceil_div(profile.cols, self.cols)
        return ceil_div(tiles * profile.batches * len(profile.terms), self.each)


def on_gpu(
    profile: Profile,
    choice: Choice,
    tiling: Tiling,
    limits: Limits,
    weights: Weights,
    work: float,
    waiting: float,
) -> float:
    """Given the work and the latency of one turn of a work-group's loop."""
    turns = [ceil_div(ceil_div(terms, choice.depth), choice.parts) for terms in profile.terms]
    stores = _stores(profile, choice, tiling.rows * tiling.cols * tiling.each, weights)
    mean = sum(turns) / len(turns)
    busy = mean * work + stores
    alone = mean * (weights.alone * work + waiting) + stores + weights.start

    def wave(groups: float) -> float:
        return longer(groups * busy, alone)

    groups = tiling.groups(profile) * choice.parts / limits.compute_units
    full, rest = divmod(math.ceil(groups), choice.fill)
    total = full * wave(choice.fill) + (wave(rest) if rest else 0)
    total += (max(turns) / max(mean, 1) - 1) * wave(min(groups, choice.fill)) * weights.tail
    return with_memory(total, profile, choice, weights)


def with_memory(multiplying: float, profile: Profile, choice: Choice, weights: Weights) -> float:
    """The time of a whole stage on a GPU, with its copies and its partial sums."""
    total = longer(multiplying, weights.memory * profile.moved_bytes / 1e6)
    partial_bytes = profile.result_bytes * choice.parts * (choice.parts > 1)
    total += weights.launch * (1 + bool(profile.copied_bytes) + bool(partial_bytes))
    total += (weights.copy * profile.copied_bytes + weights.partial * partial_bytes) / 1e6
    return total * (_EXCESS_PENALTY if profile.copied_bytes + partial_bytes > profile.budget else 1)


def longer(first: float, second: float) -> float:
    """Two things that overlap, but not perfectly."""
    return float((first**4 + second**4) ** 0.25)


def loads(side: Reading, elements: float, weights: Weights) -> float:
    each = weights.load + weights.check * side.checks + weights.spread * side.spread
    return elements / side.grain * each


def _stores(profile: Profile, choice: Choice, results: int, weights: Weights) -> float:
    lanes, spread = (4, 0) if choice.parts > 1 else (profile.result_lanes, profile.result_spread)
    return results / lanes * (weights.store + weights.scattered * spread) / 1e6


def on_cpu(profile: Profile, choice: Choice, tiling: Tiling, limits: Limits) -> float:
    """In cycles. A core multiplies one vector in each, and a block takes some to load and to store."""
    terms = sum(profile.terms) / len(profile.terms) / choice.parts
    each_term = max(choice.height * choice.steps, 1.5 * (choice.height + choice.steps), 8)
    each_term *= _ALONG_TERMS / choice.lanes if choice.along_terms else 1
    block = terms * each_term + choice.height * choice.steps * choice.lanes / profile.result_lanes
    tiles = ceil_div(profile.rows, choice.height) * ceil_div(profile.cols, tiling.cols) * profile.batches
    threads = min(tiling.groups(profile) * choice.parts, limits.compute_units)
    partial_bytes = profile.result_bytes * choice.parts * (choice.parts > 1)
    copying = profile.copied_bytes * (_UNCACHED_COPY if profile.copied_bytes > _CPU_CACHE_BYTES else 1)
    return (tiles * len(profile.terms) * choice.parts * block + copying + partial_bytes) / threads
