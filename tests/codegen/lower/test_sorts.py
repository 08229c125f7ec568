"""`sort` and `argsort`: all ranks by the sort schedule, and a few by selection."""

import numpy as np
import pytest
import torch
from numpy import inf, nan
from numpy.testing import assert_array_equal

from arranging import normal
from opsmith.plan.policy import Policy, forced

ALL = """
    params: {down: bool, k: {type: int, min: 0}, nth: int}
    dims: {R: k}
    inputs: {x: {shape: N M, dtype: %s, values: -9..9}}
    outputs:
      values: {shape: N M, dtype: like x}
      order: {shape: N M, dtype: int}
      first: {shape: N R, dtype: int}
      one: {shape: N, dtype: int}
    compute: |
      values[n, m] = sort((x[n, j] for j in M), reverse=down)[m]
      order[n, m] = argsort((x[n, i] for i in M), reverse=down)[m]
      first[n, r] = argsort((+x[n, j] * 1 for j in M), reverse=down)[r]
      one[n] = argsort((x[n, j] - 0 for j in M), reverse=down)[nth]
"""


def data(dtype, length):
    rng = np.random.default_rng(length)
    if dtype == np.int64:
        return rng.choice(
            [-(2**63), 2**63 - 1, -1, 0, 1, 2**32, 2**32 + 1, *rng.integers(-9999, 9999, 40)], (3, length)
        )
    x = rng.choice([nan, -nan, inf, -inf, 0.0, -0.0, 1, 1 + 2**-40, *rng.normal(size=length)], (3, length))
    x[2] = 7  # Only the positions tell these apart.
    return x.astype(dtype)


def check(half, op, x, down):
    expected = torch.tensor(x).sort(stable=True, descending=down)
    k, nth = min(5, x.shape[1]), x.shape[1] * 2 // 3
    values, order, first, one = half(op)(x, down=down, k=k, nth=nth)
    assert_array_equal(values, expected.values)
    assert_array_equal(order, expected.indices)
    assert_array_equal(first, expected.indices[:, :k])
    assert_array_equal(one, expected.indices[:, nth])


@pytest.fixture(autouse=True)
def no_probe(monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "off")


@pytest.mark.slow
def test_the_order_is_stable_with_nan_as_the_largest(half, make_operator):
    op = make_operator(ALL % "float")
    for length in (1, 30, 5000):
        check(half, op, data(np.float32, length), down=True)
    plan = op.verify(normal(2, 99), down=True, k=5, nth=7).plan
    assert (plan.count(": sort "), plan.count(": select ")) == (1, 2), plan
    with pytest.raises(IndexError, match="ranks"):
        half(op)(normal(2, 30), down=True, k=5, nth=30)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "target", "smallest"),
    [
        (np.float32, "gpu", True),
        (np.float64, "gpu", False),
        (np.float64, "cpu", True),
        (np.int64, "gpu", True),
    ],
)
def test_each_width_of_key_in_each_kind_of_plan(make_operator, dtype, target, smallest):
    op = make_operator(ALL % ("int" if dtype == np.int64 else "float"))
    with forced(Policy("select", target=target, smallest=smallest)):
        for length in (1, 13, 100, 2500):
            check(lambda op: op, op, data(dtype, length), down=target == "cpu")


@pytest.mark.slow
def test_a_filter_leaves_terms_out_and_the_gradient_goes_to_the_picked_term(half, make_operator):
    op = make_operator("""
        params: {rank: int}
        inputs: {x: N M, image: S...}
        outputs: {y: N, at: {shape: N, dtype: int}, median: ""}
        gradient: [x, image]
        compute: |
          y[n] = sort(2 * x[n, m] for m in M if x[n, m] > 0)[rank]
          at[n] = argsort((x[n, m] for m in M if m != 1), reverse=True)[rank]
          median = sort(image[s] for s in S)[size(S) // 2]
    """)
    x, image = np.float32([[3, -1, 1, 2], [nan, 5, 4, -7]]), np.float32([[9, 1, 4], [2, 8, 3]])
    y, at, median = half(op)(x, image, rank=1)
    assert (y.tolist(), at.tolist(), median) == ([4, 10], [3, 2], 4)
    dx, dimage = half(op.gradient)(x, image, np.float32([1, 10]), np.float32(7), rank=1)
    assert (dx.tolist(), dimage.tolist()) == ([[0, 0, 0, 2], [0, 20, 0, 0]], [[0, 0, 7], [0, 0, 0]])
    with pytest.raises(IndexError):
        half(op)(x, image, rank=2)


def test_a_rank_that_rounding_may_decide_has_no_bound(make_operator):
    op = make_operator("inputs: {x: M}\noutputs: {y: M}\ncompute: y[m] = sort(exp(x[j]) for j in M)[m]")
    (finding,) = op.verify(np.float32([3, 1, 1 + 2**-23, 0, 2])).findings
    assert (finding.wrong, finding.unbounded) == (0, 2)
