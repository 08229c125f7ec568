"""A large call is held to its reference a slice at a time, where that gives the same result."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opsmith_ops
from opsmith.bench.measure import problem_of
from opsmith.bench.shapes import largest_example
from opsmith.core.dtypes import FLOAT32
from opsmith.core.problem import View
from opsmith.verify import slices
from opsmith_codegen.cli.arguments import Sketch, filled


@pytest.mark.parametrize(
    ("value", "separable"),
    [
        ("x[n, m] - max(x[n, k] * w[k] for k in M) / M", True),
        ("x[n, m] - max(x[k, m] for k in N)", False),
        ("x[n, m] * sum(1.0 for k in N)", False),
        ("x[N - 1 - n, m]", False),
        ("x[0, m]", False),
        ("x[n, m] + n", False),
        ("x[n, m] / size(N)", False),
        ("x[n, m] / N", False),
        ("x[n, m] * w[n]", False),
    ],
)
def test_which_specs_keep_a_batch_apart(make_operator, value, separable):
    op = make_operator(f"inputs: {{x: N M, w: M}}\noutputs: {{y: N M}}\ncompute: y[n, m] = {value}")
    assert op.signature.separable is separable


@pytest.mark.parametrize("name", ["conv_forward", "conv_backward_data", "layer_norm", "max_pool", "softmax"])
def test_slices_give_the_values_and_radii_of_the_whole(name, monkeypatch):
    op = getattr(opsmith_ops, name)
    signature = op.signature
    tensors = signature.tensors.values()
    example = largest_example(signature, lambda sizes: max(sizes.count(*t.dims) for t in tensors) < 3000)
    call = {tensor.name: Sketch(FLOAT32, example.sizes.shape(tensor)) for tensor in signature.inputs}
    call = filled(signature, call | example.params)
    inputs = {name: call[name] for name in signature.input_names}
    problem = problem_of(signature, example.sizes, {name: View.of(array) for name, array in inputs.items()})
    calls = []

    def reference(*args, **kwargs):
        calls.append(args)
        return op.reference_function(*args, **kwargs)

    whole = slices.enclose_problem(reference, problem, inputs)
    assert len(calls) == 1
    monkeypatch.setattr(slices, "SLICE_ELEMENTS", 800)
    for output, ball in slices.enclose_problem(reference, problem, inputs).items():
        assert_allclose(ball.value, whole[output].value, atol=1e-12)
        assert_allclose(ball.radius, np.broadcast_to(whole[output].radius, ball.value.shape), rtol=1e-9)
    assert len(calls) > 2
