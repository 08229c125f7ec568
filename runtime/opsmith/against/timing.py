"""Times someone else's function on the call that one of ours was timed on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opsmith.backend.devices import current_device
from opsmith.bench.data import random_block
from opsmith.bench.measure import SECONDS, fewest_bytes, value_ranges
from opsmith.bench.timing import copies_needed
from opsmith.core.errors import ArgumentError
from opsmith.core.problem import Problem
from opsmith.core.views import span

from .function import Function
from .trial import failed_call, request_of


def time_function(function: Function, problem: Problem, given: Mapping[str, Any]) -> float:
    """Seconds for a call, on the `given` inputs and on random ones for the rest."""
    signature, views, data = problem.signature, dict(problem.views), {}
    for seed, name in enumerate(problem.inputs):
        view = views[name] = replace(views[name], offset=span(views[name].shape, views[name].steps)[0])
        if given.get(name) is None:
            block = random_block(seed, view.dtype, value_ranges(signature.tensors[name], problem.sizes))
            data[name] = np.resize(block, view.shape)
        else:
            data[name] = np.reshape(given[name], view.shape)
    request = request_of(replace(problem, views=views), data)
    answer = function.time(request, copies_needed(current_device(), fewest_bytes(problem)), SECONDS)
    if answer.skip is not None:
        raise ArgumentError(
            f"{function.name} does not take this call: {answer.skip or 'NotImplementedError'}"
        )
    if answer.error:
        raise ArgumentError(failed_call(function, request, answer.error))
    return answer.seconds
