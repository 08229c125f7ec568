"""Arrays that compute only the elements that are asked for, and the budget that bounds that work.

An index holds an array of positions for each axis. They broadcast together, and so does the result with them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from opsmith.core.dtypes import INT64, Array, DType
from opsmith.core.sizes import Shape

from ..radii import Ball, decisions
from ..radii.ball import Precision
from ..radii.dispatch import Traced, result_of

Index = tuple[Array, ...]

FIRST = np.zeros(1, INT64)

# What an element costs in time and memory, where a float with its radius costs 1.
_WEIGHTS = {"f": 1, "i": 1 / 4, "b": 1 / 8}


class OutOfReach(Exception):
    """These elements cannot be computed within the budget."""


class NotPeriodic(Exception):
    """A term depends on its position, so one period cannot stand for the others."""


class Period(np.ndarray[Any, Any]):
    """Positions that each stand for all those a whole number of periods on. Arithmetic keeps the type."""


@dataclass(frozen=True, eq=False)
class Node:
    shape: Shape
    dtype: DType
    compute: Callable[[Evaluation, Index], Any]
    terms: int = 1  # of the longest reduction that it rests on


@dataclass
class Evaluation:
    """Computes each element once. It holds them all, so one budget bounds both time and memory."""

    precision: Precision
    period: int  # the inputs repeat after this many steps along any axis
    budget: float
    given: Mapping[Node, Node] = field(default_factory=dict)  # what to read in place of some nodes
    spent: float = 0
    _known: dict[Hashable, Any] = field(default_factory=dict)

    @property
    def like(self) -> Any:
        return Traced(self.precision.rounded(0.0))

    def at(self, node: Node, index: Sequence[Array]) -> Any:
        node = self.given.get(node, node)
        own = tuple(FIRST if length == 1 else at for length, at in zip(node.shape, index))
        return self.once(node, own, partial(node.compute, self, own))

    def once(self, what: Hashable, arrays: Index, compute: Callable[[], Any]) -> Any:
        key = what, *map(id, arrays)
        if key not in self._known:
            self._known[key] = compute(), arrays  # While they are kept, no other array gets their ids.
        return self._known[key][0]

    def forget(self) -> None:
        self.spent, self._known = 0, {}

    def spend(self, cost: float) -> None:
        if self.spent + cost > self.budget:
            raise OutOfReach
        self.spent += cost

    def spend_on(self, dtype: DType, *arrays: Any) -> None:
        """Pays for a result of the shape that these broadcast to."""
        self.spend(math.prod(joint_shape(arrays)) * _WEIGHTS[dtype.kind])


def joint_shape(arrays: Sequence[Any]) -> Shape:
    return np.broadcast_shapes(*map(np.shape, arrays))


def moved(value: Any, move: Callable[[Array], Any]) -> Any:
    """Rearranges a result, which is a plain array wherever it is exact and not of floats."""
    return Traced(value.ball.arranged(move)) if isinstance(value, Traced) else move(np.asarray(value))


def most_terms(*nodes: Node) -> int:
    return max((node.terms for node in nodes), default=1)


def literally(*positions: Array) -> None:
    """Says that the caller's result depends on these very positions."""
    if any(isinstance(at, Period) for at in positions):
        raise NotPeriodic


def constant(array: Array) -> Node:
    def compute(evaluation: Evaluation, index: Index) -> Any:
        literally(*index)
        evaluation.spend_on(array.dtype, *index)
        return array[index]

    return Node(array.shape, array.dtype, compute)


def filled(shape: Shape, dtype: DType, make: Callable[[Shape, Any], Any]) -> Node:
    """One value everywhere. `make` takes a shape and the type of array, and gives a new array."""

    def compute(evaluation: Evaluation, index: Index) -> Any:
        evaluation.spend_on(dtype, *index)
        return make(joint_shape(index), evaluation.like)

    return Node(shape, dtype, compute)


def counting(start: int, stop: int) -> Node:
    def compute(evaluation: Evaluation, index: Index) -> Any:
        literally(*index)
        evaluation.spend_on(INT64, *index)
        return start + index[0]

    return Node((stop - start,), INT64, compute)


def coordinates(shape: Shape) -> Node:
    """`np.indices`."""

    def compute(evaluation: Evaluation, index: Index) -> Any:
        literally(*index)
        evaluation.spend_on(INT64, *index)
        result = np.zeros(joint_shape(index), INT64)
        for axis, at in enumerate(index[1:]):
            np.copyto(result, at, where=index[0] == axis)
        return result

    return Node((len(shape), *shape), INT64, compute)


def elementwise(function: Callable[..., Any], dtype: DType, *operands: Any, like: bool = False) -> Node:
    """Operands that are not nodes are numbers. With `like`, the function is also given the type of array."""
    nodes = [operand for operand in operands if isinstance(operand, Node)]

    def compute(evaluation: Evaluation, index: Index) -> Any:
        values = [
            evaluation.at(each, index[len(index) - len(each.shape) :]) if isinstance(each, Node) else each
            for each in operands
        ]
        evaluation.spend_on(dtype, *values)
        return function(*values, like=evaluation.like) if like else function(*values)

    return Node(np.broadcast_shapes(*(node.shape for node in nodes)), dtype, compute, most_terms(*nodes))


def _view(node: Node, shape: Shape, source: Callable[[Evaluation, Index], Sequence[Array]]) -> Node:
    """Its element at an index is the node's at `source` of that."""
    return Node(shape, node.dtype, lambda each, index: each.at(node, source(each, index)), node.terms)


def broadcast(node: Node, shape: Shape) -> Node:
    return _view(node, shape, lambda _, index: index[len(shape) - len(node.shape) :])


def transposed(node: Node, axes: Sequence[int]) -> Node:
    shape = tuple(node.shape[axis] for axis in axes)
    return _view(node, shape, lambda _, index: [index[at] for at in np.argsort(axes)])


def sliced(node: Node, keys: Sequence[slice | None]) -> Node:
    """Basic indexing, with a slice for each axis."""
    lengths = iter(node.shape)
    taken = [None if key is None else range(next(lengths))[key] for key in keys]

    def along(evaluation: Evaluation, steps: range, at: Array) -> Any:
        if (steps.start, steps.step) == (0, 1):
            return at
        return evaluation.once(steps, (at,), lambda: steps.start + steps.step * at)

    def source(evaluation: Evaluation, index: Index) -> list[Array]:
        return [along(evaluation, steps, at) for steps, at in zip(taken, index) if steps is not None]

    return _view(node, tuple(1 if steps is None else len(steps) for steps in taken), source)


def reshaped(node: Node, shape: Shape) -> Node:
    """Axes that have no elements in common stay apart, and so keep their positions in small arrays."""
    if 0 in shape:
        return filled(shape, node.dtype, lambda shape, _: np.zeros(shape, node.dtype))

    def converted(evaluation: Evaluation, index: Index, new: Shape, old: Shape) -> Index:
        if new == old:
            return index
        if len(old) > 1:
            literally(*index)
        evaluation.spend(math.prod(joint_shape(index)) * len(old) * _WEIGHTS["i"])
        place = index[0]
        for at, length in zip(index[1:], new[1:]):
            place = place * length + at
        inner: list[Array] = []
        for length in reversed(old[1:]):  # `np.unravel_index` of NumPy 2.4 is wrong for a long column.
            place, at = np.divmod(place, length)
            inner.insert(0, at)
        return place, *inner

    def source(evaluation: Evaluation, index: Index) -> list[Array]:
        own = [at for at, length in zip(index, shape) if length != 1]
        found: list[Array] = []
        for new, old in _matched(shape, node.shape):
            part, own = tuple(own[: len(new)]), own[len(new) :]
            found += evaluation.once((new, old), part, partial(converted, evaluation, part, new, old))
        return [FIRST if length == 1 else found.pop(0) for length in node.shape]

    return _view(node, shape, source)


def _matched(first: Shape, second: Shape) -> Iterator[tuple[Shape, Shape]]:
    """The shortest runs of axes that hold the same elements in both shapes, without axes of length 1."""
    left, right = ([length for length in shape if length != 1] for shape in (first, second))
    while left:
        ours, theirs = [left.pop(0)], [right.pop(0)]
        while math.prod(ours) != math.prod(theirs):
            if math.prod(ours) < math.prod(theirs):
                ours.append(left.pop(0))
            else:
                theirs.append(right.pop(0))
        yield tuple(ours), tuple(theirs)


def gathered(node: Node, positions: Sequence[Node]) -> Node:
    """Reads the last axes at these positions."""
    whole = len(node.shape) - len(positions)
    shape = node.shape[:whole] + np.broadcast_shapes(*(at.shape for at in positions))

    def compute(evaluation: Evaluation, index: Index) -> Any:
        places = [evaluation.at(at, index[len(index) - len(at.shape) :]) for at in positions]
        if not any(isinstance(place, Traced) for place in places):
            return evaluation.at(node, (*index[:whole], *map(np.atleast_1d, places)))
        like = evaluation.like

        def read(places: list[Array]) -> Ball:
            ball: Ball = like.lift(evaluation.at(node, (*index[:whole], *map(np.atleast_1d, places))))
            return ball

        return result_of(decisions.around(read, node.shape[whole:], [like.lift(place) for place in places]))

    return Node(shape, node.dtype, compute, most_terms(node, *positions))
