"""Encloses a large call a slice of its batch at a time, since that takes about 100 bytes for each element."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from opsmith.core.dtypes import Array
from opsmith.core.problem import Problem
from opsmith.core.reference import Reference

from .radii import ORDINARY, Ball, Rounding, Watch, enclose

SLICE_ELEMENTS = 1 << 22


def enclose_problem(
    function: Reference,
    problem: Problem,
    inputs: Mapping[str, Array],
    rounding: Rounding = ORDINARY,
    watch: Watch | None = None,
) -> dict[str, Ball]:
    rounding = replace(rounding, narrow=problem.narrow)
    balls = partial(
        enclose, function, outputs=problem.outputs, acc=problem.acc, rounding=rounding, watch=watch
    )
    signature, sizes, batch = problem.signature, problem.sizes, problem.signature.outermost
    largest = max(math.prod(view.shape) for view in problem.views.values())
    separable = signature.separable and not (watch and watch.states)
    if not (separable and batch and sizes.count(batch) > 1 and largest > SLICE_ELEMENTS):
        return balls(signature, sizes, inputs)

    length, *inner = sizes.extents(batch)
    step = max(SLICE_ELEMENTS * length // largest, 1)
    whole: dict[str, Ball] = {}
    for start in range(0, length, step):
        part, count = slice(start, start + step), min(step, length - start)
        size = (count, *inner) if signature.dim[batch].ranks else count
        fewer = replace(sizes, values={**sizes.values, batch: size})
        given = {name: a[part] if batch in signature.tensors[name].dims else a for name, a in inputs.items()}
        for name, ball in balls(signature, fewer, given).items():
            if name not in whole:
                shape = sizes.shape(signature.tensors[name])
                whole[name] = Ball(np.empty(shape, ball.value.dtype), np.empty(shape), ball.precision)
            whole[name].value[part], whole[name].radius[part] = ball.value, ball.radius
    return whole
