"""A call runs only the statements that its switches and its inputs leave a use for."""

import numpy as np
import pytest

import opsmith
import opsmith_ops
from arranging import arranged, normal
from opsmith.backend.devices import current_device
from opsmith.execute.call import describe, make_call, sort_arguments
from opsmith.plan.policy import Policy, forced

SWITCHED = """
params:
  how: {type: choice, of: [plain, centred, scaled, both], default: plain}
  tilt: {type: bool, default: false}
inputs:
  x: N C
  gate: {shape: N, default: 0}
outputs:
  y: N C
compute: |
  centre[n] = mean(x[n, c] for c in C)
  top[n] = max(abs(x[n, c]) for c in C)
  slope[c] = sum(x[n, c] for n in N)
  energy[n] = sum(x[n, c] ** 2 for c in C)
  shifted[n, c] = x[n, c] - centre[n] if how == "centred" or how == "both" else x[n, c]
  y[n, c] = ((shifted[n, c] / top[n] if how == "scaled" or how == "both" else shifted[n, c])
             + (slope[c] if tilt else 0) + (gate[n] * energy[n] if gate[n] != 0 else 0))
"""

LENT = """
params: {soft: {type: bool, default: false}}
inputs: {x: {shape: N K, default: 1}, w: K M, like: N M}
outputs: {y: N M, z: N K}
compute: |
  mixed[n, k] = sum(like[n, m] * w[k, m] for m in M)
  left[n, k] = x[n, k] * sigmoid(mixed[n, k]) if soft else x[n, k]
  z[n, k] = x[n, k] + 1
  y[n, m] = sum(left[n, k] * w[k, m] for k in K)
"""


def computed(op, **arguments):
    """The statements that a call runs, which must agree with the reference."""
    report = op.verify(**arguments)
    assert report.ok, str(report)
    problem = describe(op.signature, make_call(op.signature, *sort_arguments(op.signature, (), arguments)))
    steps = op.current_plan(problem, current_device()).steps
    return {v.name for step in steps for v in step.stage.values if f"{v.symbol}_NEED 1" in step.source}


@pytest.mark.parametrize("schedule", ["row", "split"])
@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ({}, set()),
        ({"how": "scaled", "tilt": True}, {"top", "slope"}),
        ({"how": "centred", "gate": normal(5)}, {"centre", "energy"}),
    ],
    ids=["plain", "switches", "input"],
)
def test_a_statement_that_nothing_reads_is_not_run(make_operator, arguments, wanted, schedule):
    with forced(Policy(schedule=schedule)):
        assert computed(make_operator(SWITCHED), x=normal(5, 9), **arguments) == {"y", *wanted}


def test_an_input_stands_in_for_its_copy(make_operator):
    op, others = make_operator(LENT), {"w": normal(7, 4), "like": normal(6, 4), "outputs": "y"}
    assert computed(op, x=arranged(normal(6, 7).astype(np.float16), "reversed"), **others) == {"y"}
    assert computed(op, x=None, **others) == {"left", "y"}
    with forced(Policy("direct")):  # Else it streams.
        assert computed(op, x=normal(6, 7), soft=True, **others) == {"mixed", "left", "y"}


def test_an_input_that_stands_in_is_not_overwritten_early(make_operator):
    op, x, w = make_operator(LENT), normal(6, 7), normal(7, 4)
    on_device = opsmith.to_device(x)
    y, z = op(on_device, opsmith.to_device(w), opsmith.to_device(x @ w), out={"z": on_device})
    np.testing.assert_allclose(y.numpy(), x @ w, atol=1e-5)
    np.testing.assert_array_equal(z.numpy(), x + 1)


def test_a_read_out_of_range_is_reported_from_an_unused_statement(run):
    spec = """
    params: {use: {type: bool, default: false}}
    inputs: {x: N}
    outputs: {y: N}
    compute: |
      ahead[n] = x[n + 1]
      y[n] = ahead[n] if use else x[n]
    """
    with pytest.raises(IndexError):
        run(spec, normal(4))


def test_the_gradient_of_a_plain_convolution_does_not_convolve_again():
    arguments = {"x": normal(2, 3, 6, 5), "w": normal(4, 3, 3, 2), "dy": normal(2, 4, 4, 4)}
    assert computed(opsmith_ops.conv_forward_grad, **arguments) == {"dx", "dw", "dbias"}


@pytest.mark.parametrize(
    ("order", "wanted"), [(2, "y_sum"), (np.inf, "y_max"), (-np.inf, "y_min"), (3, "y_sum")]
)
def test_a_float_param_that_is_compared_with_a_constant_spares_the_other_branches(order, wanted):
    x, op = normal(5, 9), opsmith_ops.vector_norm
    assert computed(op, x=x, ord=order) == {wanted, "y"}
    np.testing.assert_allclose(op(x, ord=order), np.linalg.norm(x, order, axis=-1), rtol=1e-5)
    reductions = computed(op.gradient, x=x, dy=normal(5), ord=order) & {"y_sum", "y_max_at", "y_min_at"}
    assert [name.removesuffix("_at") for name in reductions] == [wanted]
