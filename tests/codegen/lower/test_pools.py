"""A pool that follows a product runs in its epilogue, where its windows allow that."""

import numpy as np
import pytest
from support.building import build_operator

from opsmith.plan.policy import Policy, forced

POOLED = """
name: pooled
params:
  size: {type: ints, per: H, min: 1, default: 2}
  step: {type: ints, per: H, min: 1, default: 2}
dims:
  H: {rank: 1..2}
  R: {rank: H}
  P: H - R + 1
  U: (P - size) // step + 1
  I: size
inputs:
  x: N C H...
  w: K C R...
  bias: K
outputs:
  y: N K U...
  at: {shape: N K U..., dtype: int32}
compute: |
  a[n, k, p] = sum(x[n, c, p + r] * w[k, c, r] for c in C for r in R)
  b[n, k, p] = abs(a[n, k, p] + bias[k])
  top[n, k, u] = max(b[n, k, u * step + i] for i in I)
  at[n, k, u] = argmax(b[n, k, u * step + i] for i in I)
  y[n, k, u] = top[n, k, u] * bias[k]
"""

CALLED = """
name: called
inputs:
  x: N C H W
  w: C K R R
outputs:
  y: N K U V
compute: |
  a[n, k, p, q] = conv_transpose(x, w, stride=2, pad_left=1)
  y[n, k, u, v] = avg_pool(a, kernel_size=2)
"""


@pytest.fixture(scope="module")
def pooled(tmp_path_factory):
    return build_operator(POOLED, tmp_path_factory.mktemp("pooled"))


def whole(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def plan_of(op, schedule, *inputs, target="gpu", **params):
    with forced(Policy(schedule, target, literal=True, smallest=True)):
        report = op.verify(*inputs, **params)
    assert report.ok, report
    return report.plan


@pytest.mark.parametrize(
    ("schedule", "target", "dtype", "size"),
    [
        ("direct", "cpu", np.float32, 2),
        ("contraction", "gpu", np.float32, 2),
        ("tensor32", "gpu", np.float32, 2),
        ("tensor", "gpu", np.float16, 4),
    ],
)
def test_windows_that_lie_apart_are_never_stored(pooled, schedule, target, dtype, size):
    inputs = whole(2, 4, 11, 15, dtype=dtype), whole(5, 4, 3, 3, dtype=dtype), whole(5, dtype=dtype)
    plan = plan_of(pooled, schedule, *inputs, target=target, size=size, step=size)
    assert plan.startswith(f"stage1_with2: {schedule}") and ";" not in plan


@pytest.mark.parametrize(("size", "step"), [(2, 1), (3, 3)])
def test_windows_that_overlap_or_fill_no_vector_read_a_stored_product(pooled, size, step):
    inputs = whole(2, 4, 11, 15), whole(5, 4, 3, 3), whole(5)
    assert plan_of(pooled, "direct", *inputs, target="cpu", size=size, step=step).startswith("stage1: direct")


def test_the_window_of_a_strided_transpose_is_its_phases(tmp_path):
    inputs = whole(2, 8, 6, 5, dtype=np.float16), whole(8, 3, 3, 3, dtype=np.float16)
    plan = plan_of(build_operator(CALLED, tmp_path), "tensor", *inputs)
    assert plan.startswith("stage1_with2: tensor") and "merged, woven" in plan


def test_a_product_that_is_also_read_elsewhere_is_stored(tmp_path):
    spec = POOLED.replace("outputs:", "outputs:\n  b: N K P...")
    assert not build_operator(spec, tmp_path).definition.fusions
