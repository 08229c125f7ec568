"""Calls of new shapes are described by a trace, which must say what `describe` says."""

from random import Random

import numpy as np
import pytest

import opsmith_ops as ops
from opsmith import ArgumentError, DeviceArray
from opsmith.backend.devices import current_device
from opsmith.execute import problems
from opsmith.execute.call import describe, make_call
from opsmith.verify.coverage import draw_case


def outcome(function, *args):
    try:
        problem = function(*args)
    except ArgumentError as error:
        return str(error)
    return repr(problem.sizes), list(problem.views.items())


def nudged(numbers, rng, change):
    """Gives equal numbers the same new value, which often makes a legal call, or else changes just one."""
    return tuple(change.get(n, n) if rng.random() < 0.95 else rng.choice((0, 1, n + 1)) for n in numbers)


@pytest.mark.parametrize(
    "name",
    [
        "scaled_dot_product_attention",
        "conv_forward",
        "conv_backward_data",
        "binary_grad",
        "rotary_embedding",
        "upsample_bilinear",
        "cat",
        "kthvalue",
        "group_norm",
    ],
)
def test_a_trace_agrees_with_describe_on_legal_and_bad_calls(name, monkeypatch):
    op, rng, slow = getattr(ops, name), Random(name), []
    monkeypatch.setattr(problems, "describe", lambda *args: slow.append(1) or describe(*args))
    quick, served = problems.Problems(op), 0
    for _ in range(8):
        problem = draw_case(op, current_device(), rng, 1 << 12, whole=False, long=False).problem(
            op.signature, 0
        )
        if problem is None:
            continue
        given = [*problem.inputs, *rng.sample(problem.outputs, rng.randrange(2))]
        lengths = [n for view in problem.views.values() for n in view.shape] or [1]
        for turn in range(50):
            change = {rng.choice(lengths): rng.randrange(40)}
            arrays, params = {}, {name: problem.sizes.values[name] for name in op.signature.param_names}
            for tensor in given:
                view = problem.views[tensor]
                shape = nudged(view.shape, rng, change) if turn > 4 else view.shape
                arrays[tensor] = DeviceArray(None, object(), shape, view.steps, turn, view.dtype)
            if turn > 4 and (
                numbers := [name for name, value in params.items() if type(value) in (int, float)]
            ):
                params[rng.choice(numbers)] += rng.choice((0, 0, 0, 1, -1))
            out = {name: arrays.pop(name) for name in given if name in problem.outputs}
            call, before = make_call(op.signature, arrays, params, problem.outputs, out), len(slow)
            assert outcome(quick.of, call, None) == outcome(describe, op.signature, call)
            served += len(slow) == before
    assert served >= 20


def test_values_of_another_type_do_not_take_a_trace():
    quick = problems.Problems(ops.group_norm)

    def described(length, groups):
        call = make_call(
            ops.group_norm.signature, {"x": np.ones((2, 4, length), "f")}, {"groups": groups}, None, None
        )
        return quick.of(call, None).sizes.values

    for length in range(2, 9):
        assert described(length, np.int8(2))["S"] == (length,)
    for wrong in True, 2.0, 2**64, "2":
        with pytest.raises(ArgumentError, match="groups: expected an integer"):
            described(9, wrong)
