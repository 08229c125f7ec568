"""Simplifications that keep the bits of every result. None of them knows an operator or a schedule."""

from __future__ import annotations

from collections.abc import Collection

from ..c.tree import Function
from . import arrays, branches, casts, fusing, helpers, lanes, quotes, repeats, variables

# Each can make work for the others. Real programs settle within ten rounds.
_MOST_ROUNDS = 30
_WITHIN_FUNCTIONS = (
    branches.fold,
    quotes.lift,
    variables.drop_unused,
    arrays.drop_single_dimensions,
    arrays.split_into_scalars,
    variables.assign_once,
    variables.forward_copies,
    arrays.reuse_copied,
    arrays.start_as_zeros,
    lanes.fuse_loops,
    lanes.keep_one_element,
)


def simplified(functions: list[Function], quoted: Collection[str]) -> list[Function]:
    """`quoted` holds the lines of comment that must outlive the helpers that they describe."""
    functions = [fusing.mark(function) for function in functions]
    settled: list[Function] = []
    for _ in range(_MOST_ROUNDS):
        before = functions
        functions = [each if each in settled else _round(each) for each in helpers.drop_uncalled(functions)]
        settled = [each for each in functions if each in before]
        functions = helpers.drop_fixed_params(helpers.inline_trivial(functions, quoted))
        if functions == before:
            break
    functions = repeats.outline([casts.drop_needless(function) for function in functions])
    return fusing.release([variables.mark_constant(function) for function in functions])


def _round(function: Function) -> Function:
    for simplify in _WITHIN_FUNCTIONS:
        function = simplify(function)
    return function
