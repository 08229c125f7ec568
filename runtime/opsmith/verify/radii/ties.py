"""Lets a comparison take two sides of equal value for one quantity, such as a maximum and its term.

Balls do not know that the two move together, and leave such a comparison open. To close it is an assumption,
which whoever makes it must check before a result counts as wrong. No kernel is judged under it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from opsmith.core.dtypes import Array

_holding = ContextVar("holding", default=False)


@contextmanager
def ties_hold() -> Iterator[None]:
    token = _holding.set(True)
    try:
        yield
    finally:
        _holding.reset(token)


def without_ties(undecided: Array, a: Array, b: Array) -> Array:
    return undecided & (a != b) if _holding.get() else undecided
