"""Runs an operator's suite on someone else's function. See `docs/other-kernels.md`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opsmith.core.errors import ArgumentError
from opsmith.operator import Operator

from .options import Options


def assert_matches(
    op: Operator,
    function: Callable[..., Any] | str,
    *,
    torch: str | None = None,
    dtypes: Sequence[Any] = (),
    layouts: Sequence[str] = (),
    ranks: Sequence[int] = (),
    rounding: Sequence[str] = (),
    finite: bool = False,
    gradient: bool = True,
    timeout: float | None = None,
    level: str | None = None,
    seed: int | None = None,
    replay: str | None = None,
) -> str:
    """`codegen verify OP --against`, with the same options, for a function or for "FILE.py:FUNCTION".

    Raises `AssertionError` for the first failure, or if nothing was verified. Else it prints what was
    verified and skipped, and returns that text.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    from .function import Function
    from .suite import Suite

    if not isinstance(op, Operator):
        raise ArgumentError(f"op: expected a generated operator, got {type(op).__name__}")
    options = Options.of(torch, dtypes, layouts, ranks, rounding, finite, gradient, timeout)
    with Function(function, options) as loaded:
        ok, text = Suite(op, loaded, level, seed).check(replay)
    if not ok:
        raise AssertionError(text)
    print(text)
    return text
