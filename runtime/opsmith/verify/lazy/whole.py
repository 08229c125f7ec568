"""Encloses every element of a call's outputs, a box at a time, so that no large statement is held whole."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opsmith.core.dtypes import FLOAT64, Array, computed
from opsmith.core.problem import Problem
from opsmith.core.reference import widened

from ..radii import Ball, loaded
from ..radii.ball import Precision
from ..radii.dispatch import result_of
from . import nodes
from .nodes import Evaluation, Index, Node, OutOfReach
from .tracing import trace

# For one box, in operations on a float and its radius. Each takes about 20 bytes.
_BUDGET = 12_000_000
_NO_PERIOD = 1 << 62


def enclose_by_boxes(
    source: str, problem: Problem, inputs: Mapping[str, Array], precision: Precision, stored: Sequence[str]
) -> dict[str, Ball]:
    """The `stored` statements are enclosed first, and kept. Raises `OutOfReach` if boxes do not serve."""
    arrays = widened(problem.signature, problem.sizes, inputs)
    outputs, variables = trace(
        source, problem, {name: _input(array, inputs[name].dtype) for name, array in arrays.items()}
    )
    given: dict[Node, Node] = {}
    with np.errstate(all="ignore"):
        for node in filter(None, map(variables.get, stored)):
            given[node] = _known(_enclosed(node, precision, given), node)
        return {name: _enclosed(node, precision, given) for name, node in outputs.items()}


def _input(array: Array, dtype: Any) -> Node:
    def compute(evaluation: Evaluation, index: Index) -> Any:
        evaluation.spend_on(array.dtype, *index)
        return loaded(np.asarray(array[index] if index else array).astype(dtype), evaluation.precision)

    return Node(array.shape, array.dtype, compute)


def _known(ball: Ball, node: Node) -> Node:
    def compute(evaluation: Evaluation, index: Index) -> Any:
        evaluation.spend_on(node.dtype, *index)
        return result_of(ball.arranged(lambda array: array[index]))

    return Node(node.shape, node.dtype, compute)


def _enclosed(node: Node, precision: Precision, given: Mapping[Node, Node]) -> Ball:
    """A box that is too costly is halved along its outermost axis, and all later ones have that shape."""
    dtype = computed({"f": "float", "b": "bool"}.get(node.dtype.kind, "int"), FLOAT64)
    value, radius = np.empty(node.shape, dtype), np.empty(node.shape, bool if dtype.kind == "b" else FLOAT64)
    box, done = list(node.shape), np.zeros(node.shape, bool)
    while math.prod(box):
        try:
            for corner in itertools.product(
                *(range(0, length, side) for length, side in zip(node.shape, box))
            ):
                at = tuple(slice(start, start + side) for start, side in zip(corner, box))
                if not done[at].all():
                    evaluation = Evaluation(precision, _NO_PERIOD, _BUDGET, given)
                    index = np.ix_(*(np.arange(length)[part] for length, part in zip(node.shape, at)))
                    ball = evaluation.like.lift(evaluation.at(node, index))
                    value[at], radius[at] = (
                        np.broadcast_to(each, nodes.joint_shape(index)) for each in (ball.value, ball.radius)
                    )
                    done[at] = True
            break
        except OutOfReach:
            axis = next((axis for axis, side in enumerate(box) if side > 1), None)
            if axis is None:
                raise
            box[axis] = (box[axis] + 1) // 2
    return Ball(value, radius, precision)
