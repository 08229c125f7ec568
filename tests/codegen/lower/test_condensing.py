"""A product that one long reduction alone reads stores only pieces of that reduction."""

import numpy as np
import pytest
from support.building import build_operator

from opsmith.backend.devices import current_device
from opsmith.core.problem import Problem, View
from opsmith.core.sizes import solve
from opsmith.plan.policy import Policy, forced

CONVOLVED = """
name: convolved
dims:
  P: H - R + 1
  Q: W - R + 1
inputs:
  x: N C H W
  w: K C R R
  bias: K
outputs:
  y: {shape}
compute: |
  a[n, k, p, q] = sum(x[n, c, p + r, q + s] * w[k, c, r, s] for c in C for r in R for s in R)
  {statement}
"""
OVER_PIXELS = {
    "shape": "N K",
    "statement": "y[n, k] = mean(abs(a[n, k, p, q] + bias[k]) for p in P for q in Q)",
}
OVER_CHANNELS = {"shape": "N P Q", "statement": "y[n, p, q] = tanh(min(a[n, k, p, q] for k in K) + bias[0])"}

TRANSPOSED = """
name: transposed
inputs:
  x: N C H W
  w: C K R R
outputs:
  y: N
compute: |
  a[n, k, p, q] = conv_transpose(x, w, stride=2, pad_left=1)
  y[n] = max(a[n, k, p, q] for k in K for p in P for q in Q)
"""

SCHEDULES = [
    ("direct", "cpu", np.float32),
    ("direct", "gpu", np.float32),
    ("contraction", "gpu", np.float32),
    ("tensor32", "gpu", np.float32),
    ("tensor", "gpu", np.float16),
]


@pytest.fixture(scope="module", params=[OVER_PIXELS, OVER_CHANNELS], ids=["pixels", "channels"])
def convolved(request, tmp_path_factory):
    return build_operator(CONVOLVED.format(**request.param), tmp_path_factory.mktemp("convolved"))


def whole(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def plan_of(op, schedule, target, *inputs):
    with forced(Policy(schedule, target, literal=True, smallest=True)):
        report = op.verify(*inputs)
    assert report.ok, report
    return report.plan.partition(";")[0]


@pytest.mark.parametrize(("schedule", "target", "dtype"), SCHEDULES)
def test_each_schedule_condenses(convolved, schedule, target, dtype):
    inputs = whole(3, 4, 11, 15, dtype=dtype), whole(21, 4, 3, 3, dtype=dtype), whole(21, dtype=dtype)
    plan = plan_of(convolved, schedule, target, *inputs)
    assert plan.startswith(f"stage1: {schedule}") and "condensed" in plan


@pytest.mark.parametrize(("schedule", "target", "dtype"), [SCHEDULES[0], SCHEDULES[3]])
def test_results_that_overhang_or_are_not_finite(tmp_path, schedule, target, dtype):
    x, w = whole(2, 8, 6, 5, dtype=dtype), whole(8, 4, 3, 3, dtype=dtype)
    x[1] = -np.abs(x[1]) - 1
    w[0, 0, 0, 0] = np.inf
    assert "condensed" in plan_of(build_operator(TRANSPOSED, tmp_path), schedule, target, x, w)


@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_a_large_call_takes_a_small_share_of_the_products_memory(convolved, target):
    shapes = {"x": (8, 32, 130, 130), "w": (64, 32, 3, 3), "bias": (64,)}
    sizes = solve(convolved.signature, shapes, {})
    shapes["y"] = sizes.shape(convolved.signature.tensors["y"])
    views = {name: View.dense(shape, np.dtype(np.float32)) for name, shape in shapes.items()}
    plan = convolved.plan(Problem(convolved.signature, sizes, views), current_device(), Policy(target=target))
    assert plan.scratch_bytes < 8 * 64 * 128 * 128 * 4 / 3


def test_a_product_that_two_reductions_read_is_stored(tmp_path):
    statement = "y[n, p, q] = logsumexp(a[n, k, p, q] + bias[k] for k in K)"
    op = build_operator(CONVOLVED.format(shape="N P Q", statement=statement), tmp_path)
    assert not op.definition.stages[0].contraction.reduced
