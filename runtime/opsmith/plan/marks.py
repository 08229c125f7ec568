"""The numbers of a problem that may change from call to call, and the problem that has others in their place.

A step that leaves no gap is not one of them: it follows from the lengths inside it.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from opsmith.core.expressions import evaluate, names_in
from opsmith.core.model import Definition
from opsmith.core.problem import Problem, View
from opsmith.core.signature import Signature
from opsmith.core.views import Ints, memory_order

from .policy import Mark

Marks = dict[Mark, int]


def loose_params(definition: Definition) -> frozenset[str]:
    """The params whose values reach the kernels as arguments, and decide nothing in a plan."""
    signature = definition.signature
    numbers = {param.name for param in signature.params if param.type in ("float", "int")}
    texts = [
        text
        for stage in definition.stages
        if stage.contraction
        for affine in (*stage.contraction.left_indices, *stage.contraction.equations.values())
        for text in (affine.constant, *affine.factors.values())
    ]
    texts += [name for name, _ in definition.special_values]
    texts += [scalar.text for stage in definition.all_stages if stage.stream for scalar in stage.decisions]
    texts += [peak.slope for stage in definition.all_stages if stage.stream for peak in stage.stream.peaks]
    return frozenset(numbers - signature.shaping - {name for text in texts for name in names_in(text)})


def size_names(definition: Definition) -> list[str]:
    """The dims that follow from no others, and the integer params that a plan depends on."""
    signature, loose = definition.signature, loose_params(definition)
    params = [p.name for p in signature.params if p.type in ("int", "ints") and p.name not in loose]
    return [dim.name for dim in signature.dims if not dim.size] + params


def is_length(signature: Signature, mark: Mark) -> bool:
    """Whether it is a dim, or a param that is the size of one."""
    return any(mark[0] in (dim.name, dim.size) for dim in signature.dims)


def marks_of(definition: Definition, problem: Problem) -> Marks:
    marks: Marks = {}
    for name in size_names(definition):
        value = problem.sizes.values[name]
        marks |= (
            {(name, axis): n for axis, n in enumerate(value)}
            if isinstance(value, tuple)
            else {(name, None): value}
        )
    for name, view in problem.views.items():
        marks[name, None] = view.offset
        marks |= {
            (name, axis): view.steps[axis] for axis, inside in _insides(view) if _has_gap(view, axis, inside)
        }
    return marks


def closable_gaps(problem: Problem) -> Marks:
    """The steps whose gap an upload keeps at some lengths and closes at others, each with its unit."""
    gaps: Marks = {}
    for name, view in problem.uploaded.items():
        for (inner, _), (axis, inside) in itertools.pairwise(_insides(view)):
            if view.shape[axis] > 1 and _has_gap(view, axis, inside):
                gaps[name, axis] = math.gcd(
                    view.steps[axis], view.steps[inner], problem.views[name].steps[axis]
                )
    return gaps


def read(values: Mapping[str, Any], mark: Mark) -> int:
    """The value of a dim or a param."""
    name, axis = mark
    value: int = values[name] if axis is None else values[name][axis]
    return value


def with_marks(problem: Problem, marks: Mapping[Mark, Any]) -> Problem:
    """The problem with these numbers or symbols, and with the dims and steps that follow from them.

    It is not checked against the spec. Raises `ZeroDivisionError` if a dim divides by zero.
    """
    signature, values = problem.signature, dict(problem.sizes.values)
    for (name, axis), value in marks.items():
        if name in values:
            values[name] = value if axis is None else (*values[name][:axis], value, *values[name][axis + 1 :])
    _derive(signature, values, {name for name, _ in marks})
    sizes = replace(problem.sizes, values=values)
    views = {}
    for name, view in problem.views.items():
        shape = sizes.shape(signature.tensors[name])
        steps = _followed(view, shape, {axis: step for (of, axis), step in marks.items() if of == name})
        views[name] = View(shape, steps, marks.get((name, None), view.offset), view.dtype)
    return replace(problem, sizes=sizes, views=views)


def moved(problem: Problem, changes: Marks, varying: Collection[Mark]) -> Problem | None:
    """The problem with sizes changed by so much, unless a dim ends up empty or a view outgrows its steps.

    The steps among `varying` grow to make room, and keep their alignment.
    """
    values, views = problem.sizes.values, problem.views
    sizes = {mark: read(values, mark) + by for mark, by in changes.items()}
    growth = math.prod(abs(size) // max(abs(read(values, mark)), 1) + 1 for mark, size in sizes.items()) | 1
    steps = [(name, axis) for name, axis in varying if name in views and axis is not None]
    for wider in {}, {(name, axis): views[name].steps[axis] * growth for name, axis in steps}:
        try:
            other = with_marks(problem, sizes | wider)
        except ZeroDivisionError:
            return None
        if any(n < max(dim.min, 1) for dim in other.signature.dims for n in other.sizes.extents(dim.name)):
            return None
        if all(_is_crowded(views[name]) or not _is_crowded(view) for name, view in other.views.items()):
            return other
    return None


def _is_crowded(view: View) -> bool:
    """Whether some axis has too short a step for what lies inside it."""
    return any(view.shape[axis] > 1 and 0 < abs(view.steps[axis]) < inside for axis, inside in _insides(view))


def _derive(signature: Signature, values: dict[str, Any], changed: set[str]) -> None:
    waiting = {dim.name: dim.size for dim in signature.dims if dim.size}
    while waiting:
        name = next(name for name, text in waiting.items() if not waiting.keys() & set(names_in(text)))
        text = waiting.pop(name)
        if changed.intersection(names_in(text)):
            size = evaluate(text, values, strict=True)
            if not isinstance(size, tuple):
                size = (size + 0,) * len(values[name]) if isinstance(values[name], tuple) else size + 0
            values[name] = size
            changed.add(name)


def _insides(view: View) -> Iterator[tuple[int, int]]:
    """Each axis, innermost first, with the step that would leave no gap."""
    inside = 1
    for axis in reversed(memory_order(view.steps)):
        yield axis, inside
        if view.steps[axis] and view.shape[axis] > 1:
            inside = abs(view.steps[axis]) * view.shape[axis]


def _has_gap(view: View, axis: int, inside: int) -> bool:
    return abs(view.steps[axis]) not in (0, inside)


def _followed(view: View, shape: Ints, given: Mapping[int | None, int]) -> Ints:
    """The steps of a view that gets a new shape."""
    steps, new_inside = list(view.steps), 1
    for axis, inside in _insides(view):
        sign = -1 if view.steps[axis] < 0 else 1
        if axis in given:
            steps[axis] = given[axis]
        elif abs(view.steps[axis]) == inside:
            steps[axis] = sign * new_inside
        # An axis of length 1 may have any step, and then has no part in those outside it.
        if (
            view.steps[axis]
            and shape[axis] != 1
            and (view.shape[axis] > 1 or abs(view.steps[axis]) == inside)
        ):
            new_inside = sign * steps[axis] * shape[axis]
    return tuple(steps)
