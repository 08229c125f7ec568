"""How deep a contraction's sums may go, and how they are split into parts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..grid import Limits, ceil_div, clip, power_of_two
from ..policy import Choice
from . import estimates
from .profile import Profile

# The verifier grants a contraction this depth. A longer sum is banked in runs of at most half of it.
MAX_DEPTH = 4096
MAX_PARTS = MAX_DEPTH // 4


def is_shallow(terms: int, choice: Choice) -> bool:
    """Whether sums in the accumulation type stay within that depth."""
    each = ceil_div(terms, choice.parts) + (choice.depth if choice.parts > 1 else 0)
    depth = MAX_DEPTH // 2 + ceil_div(each, MAX_DEPTH // 4) if choice.banked else each
    return min(depth + choice.parts - 1, terms) <= MAX_DEPTH


def timed_splits(
    profile: Profile, choice: Choice, limits: Limits, least: int = 1
) -> Iterator[tuple[float, Choice]]:
    """The choice whole, and in as many parts as fill the device, each with its estimated time."""
    terms, units = max(profile.terms), estimates.units(profile, choice)
    most = min(terms // max(2 * choice.depth, 32), MAX_PARTS)
    counts = {1}
    for budget in (profile.budget, 2 * profile.budget):
        room = min((budget - profile.copied_bytes) // profile.result_bytes, most)
        fills = {1, 2, choice.fill, 2 * choice.fill, 3 * choice.fill}
        counts |= {min(fill * limits.compute_units // units, room) for fill in fills}
    for parts in sorted({max(parts, least) for parts in counts}):
        # Enough finishers to fill the device, while each has a few parts to add.
        finishers = min(parts // 4, 8192 * limits.compute_units // profile.result_bytes)
        split = replace(choice, parts=parts, finishers=clip(power_of_two(finishers), 1, 32), banked=False)
        if choice.schedule != "tensor" and not is_shallow(terms, split):
            split = replace(split, banked=True)
        yield estimates.time(profile, split, limits), split
