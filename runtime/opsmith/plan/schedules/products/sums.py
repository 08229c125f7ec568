"""How deep a contraction's sums may go."""

from __future__ import annotations

from opsmith.core.symbols import smaller, typical

from ...grid import Limits, ceil_div
from ...policy import Choice

# The verifier grants a contraction this depth. A longer sum is banked in runs of at most half of it.
MAX_DEPTH = 4096
MAX_PARTS = MAX_DEPTH // 4


def stretch(terms: int, limits: Limits) -> int:
    """The terms between two bankings. The smallest plans are for tests, whose sums are mostly short."""
    return 2 if limits.smallest and typical(terms) <= MAX_DEPTH else MAX_DEPTH // 4


def is_shallow(terms: int, choice: Choice) -> bool:
    """Whether sums in the accumulation type stay within that depth."""
    each = ceil_div(terms, choice.parts) + (choice.depth if choice.parts > 1 else 0)
    depth = MAX_DEPTH // 2 + ceil_div(each, MAX_DEPTH // 4) if choice.banked else each
    return smaller(depth + choice.parts - 1, terms) <= MAX_DEPTH
