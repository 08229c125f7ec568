"""Gradients stay in range wherever their results do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opsmith_ops as ops
from interpreter import Call, Double
from opsmith.plan.policy import Policy, forced

F32 = np.float32
FAR = [-1e30, -1000, -150, -92, -88, 88, 92, 150, 1000, 1e30]
STEP = [0] * 5 + [1] * 5


class Single(Double):
    def held(self, number):
        return float(F32(number))

    def apply(self, op, *args):
        return self.held(super().apply(op, *args))


@pytest.mark.parametrize(
    ("compute", "x", "slopes"),
    [
        ("y[n] = log1p(exp(x[n]))", FAR, STEP),
        ("y[n] = log(1 + exp(x[n]))", FAR, STEP),
        ("y[n] = log(exp2(x[n]) + 3) / log(2)", FAR, STEP),
        ("y[n] = log(exp(x[n]) + exp(-x[n]))", FAR, [-1] * 5 + [1] * 5),
        ("y[n] = 1 / (1 + exp(-x[n]))", FAR, [0] * 10),
        ("y[n] = x[n] / (1 + exp(-x[n]))", FAR, STEP),
        ("y[n] = x[n] * tanh(log1p(exp(x[n])))", FAR, STEP),
        ("e[n] = exp(-x[n])\n  total[n] = 1 + e[n]\n  y[n] = x[n] / total[n]", FAR, STEP),
        ("y[n] = x[n] * sigmoid(x[n] + x[n] ** 3)", FAR, STEP),
        ("y[n] = exp(-x[n] ** 4)", FAR, [0] * 10),
        ("y[n] = erf(x[n] ** 3)", FAR, [0] * 10),
        ("y[n] = 1e30 * x[n] ** -2", [1e16], [-2e-18]),
    ],
)
def test_a_users_gradient(make_operator, compute, x, slopes):
    op = make_operator(f"inputs: {{x: N}}\noutputs: {{y: N}}\ngradient: [x]\ncompute: |\n  {compute}\n")
    text = (op.gradient.folder / "spec.yaml").read_text().replace("backward_of: op\n", "")
    call = Call(text, {"x": F32(x), "dy": np.ones(len(x), F32)})
    assert_allclose(call.interpreted(Single())["dx"], slopes, rtol=1e-6, atol=1e-20)


def assert_true(op, true, *inputs, **params):
    with forced(Policy("general")):
        got, report = op(*inputs, **params), op.verify(*inputs, **params)
    assert_allclose(got, true, rtol=1e-5, atol=1e-30)
    assert report.ok, report


def test_softplus_with_a_high_threshold():
    x, params = F32(FAR), {"function": "softplus", "threshold": 200}
    assert_true(ops.activation, np.maximum(x, 0), x, **params)
    assert_true(ops.activation_grad, STEP, x, np.ones_like(x), **params)


@pytest.mark.slow
@pytest.mark.parametrize("function", ["gelu", "gelu_tanh", "silu"])
def test_smooth_relus_at_the_ends_of_the_range(function):
    x = F32([-3e38, -1e21, -1e13, -1e4, 1e4, 1e13, 1e21, 3e38])
    assert_true(ops.activation, np.maximum(x, 0), x, function=function)
    assert_true(ops.activation_grad, x > 0, x, np.ones_like(x), function=function)


@pytest.mark.slow
def test_a_closed_gate_stops_large_factors():
    assert_true(ops.swiglu_grad, [[0], [0]], F32([-3e38]), F32([1e30]), F32([1e30]))
    assert_true(ops.glu_grad, [0, 0], F32([3e38, -3e38]), F32([1e30]))


@pytest.mark.slow
def test_a_negative_power_of_a_large_sum():
    x, dy = F32([[[1e15], [2e15], [-1e15]]]), F32([[[1], [2], [3]]])
    op = ops.local_response_norm_grad
    assert_true(op, op.reference(x, dy, size=3), x, dy, size=3)
