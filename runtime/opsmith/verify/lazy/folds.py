"""The nodes that combine many terms. Each puts the axes of its terms before those of the index."""

from __future__ import annotations

import functools
import itertools
import math
import string
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from opsmith.core.dtypes import INT64, Array, DType
from opsmith.core.sizes import Shape

from ..radii import sums
from ..radii.dispatch import Traced
from .nodes import (
    Evaluation,
    Index,
    Node,
    NotPeriodic,
    OutOfReach,
    Period,
    broadcast,
    joint_shape,
    literally,
    most_terms,
    moved,
)

_PRODUCTS_IN_AN_ELEMENT = 64  # a matrix product does about this many in the time of one other operation
_SEARCHED_AT_ONCE = 1 << 17
_SEARCH_SHARE = 1 / 4  # of the usual cost, since a search keeps nothing but its result


def _depth(index: Sequence[Array]) -> int:
    return max((at.ndim for at in index), default=1)


def _opened(evaluation: Evaluation, steps: range, depth: int, kind: type = np.ndarray) -> Array:
    """Positions along a new axis, with `depth` axes after it."""

    def make() -> Any:
        evaluation.spend(len(steps) / 4)
        return np.arange(steps.start, steps.stop).reshape(-1, *[1] * depth).view(kind)

    positions: Array = evaluation.once((steps, depth, kind), (), make)
    return positions


def _spread(value: Any, terms: Sequence[Array], depth: int) -> Any:
    """With one axis for each array of `terms`, which are given outermost first, and `depth` more."""
    own = (1,) * (len(terms) + depth - len(np.shape(value))) + np.shape(value)
    shape = (*map(len, terms), *own[len(terms) :])
    return moved(value, lambda array: np.broadcast_to(array, shape))


def _pieces(evaluation: Evaluation, lengths: Shape, depth: int, period: float) -> Iterator[tuple[Index, int]]:
    """Blocks of terms, each with the number of times that it occurs."""
    by_axis = []
    for axis, length in enumerate(lengths):
        after = depth + len(lengths) - 1 - axis
        if length <= period:
            by_axis.append([(_opened(evaluation, range(length), after), 1)])
        else:
            times, rest = divmod(length, int(period))
            parts = [(range(rest), times + 1), (range(rest, int(period)), times)]
            by_axis.append([(_opened(evaluation, steps, after, Period), n) for steps, n in parts if steps])
    for parts_of_axes in itertools.product(*by_axis):
        yield tuple(at for at, _ in parts_of_axes), math.prod(times for _, times in parts_of_axes)


def continued(total: Any, more: Any) -> Any:
    """`+=`, which continues a sum, but never in place."""
    return total.__iadd__(more) if isinstance(total, Traced) else total + more


def _repeated(total: Any, times: Any) -> Any:
    """The sum of a sum's terms, each taken so many times."""
    if not isinstance(total, Traced):
        return total * times
    if not isinstance(total.ball, sums.Sum):
        raise NotPeriodic
    return Traced(total.ball.arranged(lambda part: np.where(times > 0, part * times, 0)))


def _by_periods(evaluation: Evaluation, lengths: Shape, fold: Callable[[float], Any]) -> Any:
    """What `fold` gives for the inputs' period if the terms have it too, and else for none."""
    if max(lengths, default=0) > evaluation.period:
        try:
            return fold(evaluation.period)
        except NotPeriodic:
            pass
    return fold(math.inf)


def _added(evaluation: Evaluation, lengths: Shape, depth: int, add: Callable[[Index], Any]) -> Any:
    def fold(period: float) -> Any:
        pieces = _pieces(evaluation, lengths, depth, period)
        totals = (add(terms) if times == 1 else _repeated(add(terms), times) for terms, times in pieces)
        return functools.reduce(continued, totals)

    return _by_periods(evaluation, lengths, fold)


def reduced(node: Node, name: str, axes: Sequence[int], dtype: DType, **options: Any) -> Node:
    """`name` is that of an array's method, such as `sum`."""
    axes = sorted(axis % len(node.shape) for axis in axes)
    lengths = tuple(node.shape[axis] for axis in axes)

    def compute(evaluation: Evaluation, index: Index) -> Any:
        depth = _depth(index)

        def over(terms: Index) -> Any:
            own = list(index)
            for axis, at in zip(axes, terms):
                own.insert(axis, at)
            value = _spread(evaluation.at(node, own), terms, depth)
            evaluation.spend_on(node.dtype, value)
            if not name.startswith("arg"):
                return getattr(value, name)(tuple(range(len(axes))), **options)
            if isinstance(terms[0], Period) and isinstance(value, Traced) and not value.ball.exact:
                raise NotPeriodic  # Rounding may let a later copy of the extreme win.
            return getattr(moved(value, lambda array: np.moveaxis(array, 0, -1)), name)(-1)

        def first(period: float) -> Any:
            """Terms that come again change no extreme."""
            kinds = [Period if length > period else np.ndarray for length in lengths]
            steps = [range(int(min(length, period))) for length in lengths]
            afters = reversed(range(depth, depth + len(axes)))
            return over(tuple(_opened(evaluation, *each) for each in zip(steps, afters, kinds)))

        if name == "sum":
            return _added(evaluation, lengths, depth, over)
        return first(math.inf) if name == "prod" else _by_periods(evaluation, lengths, first)

    shape = tuple(length for axis, length in enumerate(node.shape) if axis not in axes)
    return Node(shape, dtype, compute, max(node.terms, math.prod(lengths)))


def contracted(subscripts: str, a: Node, b: Node) -> Node:
    """`np.einsum` of two operands."""
    left, right, result = subscripts.replace("->", ",").split(",")
    length_of = dict(zip(left + right, a.shape + b.shape))
    summed = [letter for letter in length_of if letter not in result]
    lengths = tuple(length_of[letter] for letter in summed)

    def compute(evaluation: Evaluation, index: Index) -> Any:
        depth = _depth(index)

        def add(terms: Index) -> Any:
            at = dict(zip([*result, *summed], [*index, *terms]))
            x, y = (
                _spread(evaluation.at(node, [at[letter] for letter in letters]), terms, depth)
                for node, letters in ((a, left), (b, right))
            )
            shape = joint_shape([x, y])
            evaluation.spend((math.prod(x.shape) + math.prod(y.shape)) / 2)
            evaluation.spend(math.prod(shape) / _PRODUCTS_IN_AN_ELEMENT + 2 * math.prod(shape[len(terms) :]))
            return _product(x, y, len(terms))

        return _added(evaluation, lengths, depth, add)

    shape = tuple(length_of[letter] for letter in result)
    return Node(shape, np.result_type(a.dtype, b.dtype), compute, max(most_terms(a, b), math.prod(lengths)))


def _product(x: Any, y: Any, summed: int) -> Any:
    """Sums over the first axes. Those of length 1 go, or NumPy would not see a matrix product."""
    shape = joint_shape([x, y])

    def letters(own: Shape, start: int = 0) -> str:
        return "".join(string.ascii_letters[axis] for axis in range(start, len(own)) if own[axis] != 1)

    subscripts = f"{letters(x.shape)},{letters(y.shape)}->{letters(shape, summed)}"
    total = np.einsum(subscripts, moved(x, np.squeeze), moved(y, np.squeeze), optimize=True)
    return moved(total, lambda array: array.reshape(shape[summed:]))


def accumulated(ufunc: np.ufunc, node: Node, dtype: DType) -> Node:
    """`ufunc.accumulate` along the last axis."""
    length = node.shape[-1]

    def compute(evaluation: Evaluation, index: Index) -> Any:
        *rows, last = index
        literally(last)
        depth = _depth(rows)

        def running(terms: Array) -> Any:
            value = _spread(evaluation.at(node, (*rows, terms)), [terms], depth)
            evaluation.spend_on(node.dtype, value)
            evaluation.spend_on(dtype, value)
            return ufunc.accumulate(moved(value, lambda array: np.moveaxis(array, 0, -1)), axis=-1)

        def fold(period: float) -> Any:
            count = int(min(length, period))
            terms = _opened(evaluation, range(count), depth, Period if count < length else np.ndarray)
            results = evaluation.once((ufunc, node), (*rows, terms), lambda: running(terms))
            grid = np.indices(results.shape[:-1], sparse=True)
            evaluation.spend_on(dtype, *grid, last)

            def up_to(at: Any) -> Any:
                return moved(results, lambda array: array[(*grid, at)])

            if count == length or ufunc is not np.add:
                return up_to(np.minimum(last, count - 1))
            return continued(_repeated(up_to(count - 1), last // count), up_to(last % count))

        return fold(math.inf) if ufunc is np.multiply else _by_periods(evaluation, (length,), fold)

    return Node(node.shape, dtype, compute, max(node.terms, length))


def scattered(ufunc: np.ufunc, start: Node, position: Node, terms: Node) -> Node:
    """`start` with each term combined into it, at its position along the last axis. Other axes lead in all.

    Only the terms that reach the index are computed.
    """
    position = broadcast(position, terms.shape)
    lengths = terms.shape[len(start.shape) - 1 :]

    def compute(evaluation: Evaluation, index: Index) -> Any:
        *rows, last = index
        literally(last)
        depth, slots = _depth(rows), np.unique(last)
        places = evaluation.once(position, tuple(rows), lambda: _places(evaluation, position, rows, lengths))
        evaluation.spend(places.size / 8)
        hits = np.isin(places, slots).any(tuple(range(-depth, 0)))
        tokens = [at.reshape(-1, *[1] * depth) for at in np.nonzero(np.atleast_1d(hits))]
        place = places[hits]

        # A small total, with a line for each wanted slot, and one more for terms that other rows want.
        lines = np.arange(len(slots) + 1).reshape(-1, *[1] * depth)
        total = start.compute(evaluation, (*rows, lines))
        row_shape = total.shape[1:]
        row = np.arange(math.prod(row_shape)).reshape(row_shape)
        shape = (len(place), *row_shape)
        evaluation.spend(4 * math.prod(shape))
        line = np.where(np.isin(place, slots), np.searchsorted(slots, place), len(slots))
        values = evaluation.at(terms, (*rows, *tokens[: len(lengths)]))
        flat = moved(values, lambda array: np.broadcast_to(array, shape).reshape(-1))
        ufunc.at(total.reshape(-1), (line * row.size + row).reshape(-1), flat)
        wanted = np.searchsorted(slots, last) * row.size + row
        evaluation.spend_on(start.dtype, wanted)
        return moved(total, lambda array: array.reshape(-1)[wanted])

    return Node(start.shape, start.dtype, compute, most_terms(position, terms))


def _places(evaluation: Evaluation, position: Node, rows: Sequence[Array], lengths: Shape) -> Array:
    """The position of every term, found a block at a time."""
    depth, count = _depth(rows), math.prod(lengths)
    evaluation.spend(count / 2)
    longest = max(lengths, default=1)
    cut = lengths.index(longest) if lengths else 0
    step = max(_SEARCHED_AT_ONCE * longest // max(count, 1), 1)
    parts = []
    for begin in range(0, max(longest, 1), step):
        steps = [
            range(begin, min(begin + step, n)) if axis == cut else range(n) for axis, n in enumerate(lengths)
        ]
        own = Evaluation(evaluation.precision, evaluation.period, evaluation.budget, evaluation.given)
        own.spent = evaluation.spent
        afters = reversed(range(depth, depth + len(lengths)))
        tokens = [_opened(own, *each) for each in zip(steps, afters)]
        part = _spread(own.at(position, (*rows, *tokens)), tokens, depth)
        if isinstance(part, Traced):  # Rounding may send a term to any of several places.
            raise OutOfReach
        evaluation.spend((own.spent - evaluation.spent) * _SEARCH_SHARE)
        parts.append(part.astype(INT64))
    return np.concatenate(parts, cut) if lengths else parts[0]
