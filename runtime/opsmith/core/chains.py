"""Calls of an `associative` operator on any number of tensors, as calls on two."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .errors import ArgumentError


def operands(inputs: Sequence[str], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Sequence[Any]:
    """The tensors of a call that has a list of them, or more than two. Any other call has none."""
    if any(name in kwargs for name in inputs):
        return ()
    if len(args) == 1 and isinstance(args[0], list | tuple):
        if not args[0]:
            raise ArgumentError(f"{inputs[0]}: expected at least one tensor, got an empty list")
        if len(args[0]) == 1 and kwargs.get("out") is not None:
            raise ArgumentError("out: needs at least two tensors, since a list of one is returned as it is")
        return args[0]
    # A number is more likely a param in the wrong place, which the usual checks explain.
    return args if len(args) > 2 and not any(isinstance(x, int | float | str) for x in args) else ()


def joined(join: Callable[..., Any], tensors: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    return tensors[0] if len(tensors) == 1 else join(*halves(join, tensors, kwargs), **kwargs)


def halves(join: Callable[..., Any], tensors: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """The two inputs of the last call. So n tensors take about log2(n) passes over memory."""
    params = {name: value for name, value in kwargs.items() if name not in ("outputs", "out")}
    middle = (len(tensors) + 1) // 2
    return [joined(join, part, params) for part in (tensors[:middle], tensors[middle:])]
