"""A traced reference gives any elements the values and radii that the whole reference gives them."""

import math
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from interpreter import Call, Sloppy, small_call
from opsmith.core.dtypes import FLOAT32
from opsmith.core.reference import widened
from opsmith.verify.lazy import nodes
from opsmith.verify.lazy.tracing import trace
from opsmith.verify.radii import Ball, compare, loaded
from opsmith.verify.radii.ball import Precision

PRECISION = Precision.of(FLOAT32)


def outputs_of(call):
    def node(array):
        whole = loaded(np.atleast_1d(array), PRECISION)
        return nodes.Node(array.shape, array.dtype, lambda _, at: nodes.moved(whole, lambda part: part[at]))

    signature = call.spec.signature
    inputs = {name: node(array) for name, array in widened(signature, call.sizes, call.inputs).items()}
    problem = SimpleNamespace(signature=signature, sizes=call.sizes, outputs=call.outputs)
    return trace(call.source, problem, inputs)[0]


@np.errstate(all="ignore")
def sample(node, index, period=math.inf, budget=math.inf):
    evaluation = nodes.Evaluation(PRECISION, period, budget)
    ball = evaluation.like.lift(evaluation.at(node, index))
    shape = nodes.joint_shape([*index, nodes.FIRST])
    return Ball(np.broadcast_to(ball.value, shape), np.broadcast_to(ball.radius, shape), PRECISION)


def assert_same(got, whole, index, text):
    assert_allclose(got.value, whole.value[index], rtol=1e-9, atol=1e-9, err_msg=text)
    assert (got.radius * 1.0 <= whole.radius[index] * (1 + 1e-6) + 1e-30).all(), text


def test_random_specs(request):
    compared = 0
    for seed in range(request.config.getoption("--examples") or 100):
        rng = Random(seed)
        call = small_call(rng)
        call = Call(call.text, call.arguments)
        try:
            balls, results = call.balls(), call.interpreted(Sloppy(rng))
            outputs = outputs_of(call)
        except (IndexError, nodes.OutOfReach):  # A sort or a recurrence has no single elements.
            continue
        for name, node in outputs.items():
            if 0 in node.shape:
                continue
            index = np.ix_(*(rng.sample(range(length), rng.randint(1, length)) for length in node.shape))
            try:
                got = sample(node, index)
            except nodes.OutOfReach:
                continue
            assert_same(got, balls[name], index, call.text)
            assert not compare(results[name][index], got).wrong.any(), call.text
            compared += 1
    assert compared > 40


@pytest.mark.parametrize(
    ("value", "periodic"),
    [
        ("sum(x[m, j] for j in N)", True),
        ("mean((x[m, j] - mean(x[m, i] for i in N)) ** 2 for j in N)", True),
        ("sum(x[m, j] * x[k, j] for j in N for k in M)", True),
        ("sum(x[m, j] > 0 for j in N)", True),
        ("max(x[m, j] for j in N) + argmin(x[m, j] for j in N)", True),
        ("sum(x[m, j] for j in N if j <= n)", True),
        ("max(x[m, j] for j in N if j <= n)", True),
        ("sum(x[m, j] * j for j in N)", False),
        ("sum(x[m, j // 2] for j in N)", False),
        ("argmax(x[m, j] / 3 for j in N)", False),
    ],
)
def test_one_period_stands_for_a_long_reduction_unless_positions_matter(value, periodic):
    period, shape = 7, (3, 4000)
    x = np.resize(np.random.default_rng(0).standard_normal(period, np.float32), shape)
    call = Call(f"inputs: {{x: M N}}\noutputs: {{y: M N}}\ncompute: y[m, n] = {value}", {"x": x})
    node, index = outputs_of(call)["y"], np.ix_([0, 2], [0, 6, 7, 2500, 3999])
    whole, got = call.balls()["y"], sample(node, index, period, 2000 if periodic else math.inf)
    assert_same(got, whole, index, value)
    assert_allclose(got.radius, whole.radius[index], rtol=1e-6)
    if not periodic:
        with pytest.raises(nodes.OutOfReach):
            sample(node, index, period, 2000)
