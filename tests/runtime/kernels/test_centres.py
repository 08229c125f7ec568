"""Rows whose spread is nothing beside their mean, in each norm and schedule."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opsmith
import opsmith_ops as ops
from opsmith.plan.policy import Policy, forced

F32 = np.float32
CONSTANTS = (54321.7, -0.1, 1e30, -3e38, 1e-30)
SCHEDULES = ("row", "split", "column", "general")
POLICIES = [
    pytest.param(
        Policy(schedule, target, smallest=target == "gpu"),
        id=f"{schedule}-{target}",
        marks=[pytest.mark.slow] * (target == "gpu" or schedule == "column"),
    )
    for schedule in SCHEDULES
    for target in ("cpu", "gpu")
]


def constant(length, constants=CONSTANTS, dtype=F32):
    return np.repeat(np.array(constants, dtype)[:, None], length, 1)


def nearly_constant(length):
    """One element or many are an ulp off, and then a lone large one comes first."""
    x = constant(length, [54321.7, 54321.7, -1e12, 1])
    for row, chosen in enumerate([slice(-1, None), slice(0, None, 2), slice(1)]):
        x[row, chosen] = np.nextafter(x[row, 0], F32(0))
    x[3, 0] = 1e7
    return x


def normalised(x):
    deviations = x.astype(np.float64) - x.astype(np.float64).mean(1, keepdims=True)
    return deviations / np.sqrt((deviations**2).mean(1, keepdims=True) + 1e-5)


def laid_out(x, policy):
    return np.asfortranarray(x) if policy.schedule == "column" else x


@pytest.mark.parametrize("policy", POLICIES)
def test_each_schedule(policy):
    for length in (7, 61):
        special = constant(length, [1, 1, 1])
        special[0, 0], special[1, -1], special[2, [0, -1]] = np.inf, -np.inf, (np.inf, -np.inf)
        x = laid_out(np.concatenate([constant(length), nearly_constant(length), special]), policy)
        with forced(policy):
            (y, mean, rstd), report = ops.layer_norm(x), ops.layer_norm.verify(x)
        assert policy.schedule in report.plan
        assert_array_equal(y[:5], 0)
        assert_array_equal(mean[:5], F32(CONSTANTS))
        assert_allclose(rstd[:5], 1e-5**-0.5, rtol=1e-6)
        assert_allclose(y[5:9], normalised(x[5:9]), rtol=1e-5, atol=1e-6)
        assert_array_equal(mean[9:], [np.inf, -np.inf, np.nan])
        assert report.ok and not any(finding.unbounded for finding in report.findings), report


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.slow
def test_equal_ends_that_are_far_from_the_other_terms(policy):
    x = np.random.default_rng(0).standard_normal((12, 61), F32) / 1000
    x[:, 0] = np.geomspace(0.1, 1e4, 12)
    x[:, -1] = x[:, 0] * (1 + np.linspace(0, 2**-9, 12, dtype=F32))
    with forced(policy):
        assert ops.layer_norm.verify(laid_out(x, policy)).ok


@pytest.mark.slow
@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_cols_that_are_folded_into_the_rows_share_a_centre(target):
    x = np.repeat(nearly_constant(3 * 160).reshape(4, 160, 3).transpose(1, 0, 2), 2, 1).copy()
    x[:, 1] = 54321.7
    with forced(Policy("column", target, smallest=True)):
        y, report = ops.batch_norm(x, outputs="y"), ops.batch_norm.verify(x, outputs="y")
    assert "fold" in report.plan and report.ok, report
    assert_array_equal(y[:, 1], 0)
    assert_allclose(y, ops.batch_norm.reference(x, outputs="y"), rtol=1e-5, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_the_terms_may_be_overwritten(make_operator, schedule):
    op = make_operator(
        "inputs: {x: M N}\noutputs: {y: M N, centre: M, spread: M}\ncompute: |\n"
        "  centre[m] = mean(x[m, n] for n in N)\n"
        "  spread[m] = mean((x[m, n] - centre[m]) ** 2 for n in N)\n"
        "  y[m, n] = 2 * x[m, n]"
    )
    policy = Policy(schedule, "gpu", smallest=True)
    x = opsmith.to_device(laid_out(constant(301, CONSTANTS[:3]), policy))
    with forced(policy):
        results = op(x, out={"y": x})
    assert_array_equal(results.centre.numpy(), F32(CONSTANTS[:3]))
    assert_array_equal(results.spread.numpy(), 0)
    assert_array_equal(x.numpy(), 2 * constant(301, CONSTANTS[:3]))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_rows(dtype):
    x = np.concatenate([constant(30011, dtype=dtype), nearly_constant(30011)])
    y = ops.layer_norm(x, outputs="y")
    assert_array_equal(y[:5], 0)
    assert_allclose(y[5:], normalised(x[5:]), rtol=1e-5, atol=1e-5)
    assert ops.layer_norm.verify(x, outputs="y").ok


# The arguments with which each norm normalises the rows of x.
NORMS = {
    "layer_norm": lambda x: {"x": x},
    "add_layer_norm": lambda x: {"x": x, "residual": np.zeros_like(x)},
    "group_norm": lambda x: {"x": x[:, None], "groups": 1},
    "instance_norm": lambda x: {"x": x[None]},
    "batch_norm": lambda x: {"x": x[None]},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", NORMS)
def test_each_norm_and_its_gradients(name):
    op, x = getattr(ops, name), np.concatenate([constant(7, CONSTANTS[:2]), nearly_constant(7)[:2]])
    call = NORMS[name](x)
    results = op(**call, outputs=("y", "mean", "rstd"))
    assert_array_equal(results.y.reshape(x.shape)[:2], 0)
    assert_allclose(results.y.reshape(x.shape), normalised(x), atol=1e-6)
    assert op.verify(**call, outputs="y").ok

    dy = np.random.default_rng(0).standard_normal(call["x"].shape, F32)
    wanted = {**call, "dy": dy, "outputs": ("dx", "dweight")}
    got, true = op.gradient(**wanted), op.gradient.reference(**wanted)
    assert_allclose(got.dx, true.dx, rtol=1e-4, atol=1e-3)
    assert_allclose(got.dweight, true.dweight, rtol=1e-4, atol=1e-5)
    assert op.gradient.verify(**wanted).ok
    if backward := getattr(ops, f"{name}_backward", None):
        saved = {"x": call["x"], "dy": dy, "mean": results.mean, "rstd": results.rstd}
        dx = backward(**saved, outputs="dx", **({"groups": 1} if "groups" in call else {}))
        assert_allclose(dx.reshape(x.shape)[:2], true.dx.reshape(x.shape)[:2], rtol=1e-4, atol=1e-3)


@pytest.mark.slow
def test_equal_terms_that_are_rounded_first():
    x = constant(7, CONSTANTS[:2])
    call = {"x": x, "residual": np.full_like(x, 0.3), "outputs": ("y", "mean", "rstd")}
    assert_array_equal(ops.add_layer_norm(**call).y, 0)
    assert ops.add_layer_norm.verify(**call).ok


@pytest.mark.slow
@pytest.mark.parametrize(
    "compute",
    [
        "y[m, n] = (mean[m] - x[m, n]) / (1e-3 + mean(abs(mean[m] - x[m, j]) for j in N))",
        "used[m] = mean[m] if own else 0\n"
        "  y[m, n] = (x[m, n] - used[m]) * rsqrt(sum((x[m, j] - mean[m]) ** 2 for j in N) / (N - 1) + 1e-5)",
    ],
    ids=["absolute deviations", "a choice of means"],
)
def test_other_norms_gain_too(make_operator, compute):
    op = make_operator(
        "params: {own: {type: bool, default: true}}\ninputs: {x: M N}\noutputs: {y: M N}\ncompute: |\n"
        f"  mean[m] = mean(x[m, n] for n in N)\n  {compute}"
    )
    x = np.concatenate([constant(7, CONSTANTS[:3]), nearly_constant(7)])
    assert_allclose(op(x), op.reference(x), rtol=1e-5, atol=1e-6)
    assert op.verify(x).ok


@pytest.mark.slow
def test_a_mean_beside_the_built_in_variance(make_operator):
    op = make_operator(
        "inputs: {x: M N}\noutputs: {y: M N}\ncompute: |\n"
        "  y[m, n] = (x[m, n] - mean(x[m, j] for j in N)) * rsqrt(var(x[m, j] for j in N) + 1e-5)"
    )
    x = np.concatenate([constant(7, CONSTANTS[:3]), nearly_constant(7)])
    assert_allclose(op(x), op.reference(x), rtol=1e-5, atol=1e-6)
    assert op.verify(x).verdict != "fail"


def test_an_oracle_may_have_a_plain_mean():
    x = 100 + np.random.default_rng(0).standard_normal((12, 7), F32) / 100

    def plain(x):
        deviations = x - x.sum(1, keepdims=True) / F32(7)
        return deviations / np.sqrt((deviations**2).mean(1, keepdims=True) + F32(1e-5))

    with forced(Policy("general", "cpu")):
        assert np.abs(plain(x) - normalised(x)).max() > 1e-4
        assert ops.layer_norm.verify(x, against=plain).ok
        assert ops.layer_norm.verify(constant(7), against=lambda x: np.zeros_like(x)).ok
