"""Verdicts: `.verify`, `against=`, and the check of each new program before its first result."""

import numpy as np
import pytest

import opsmith
from building import build_operator
from opsmith.backend.devices import current_device
from opsmith.core.dtypes import FLOAT32
from opsmith.core.problem import Problem, View
from opsmith.core.sizes import solve
from opsmith.plan import Policy
from opsmith.verify import probe, resize

SCALED = """
    params: {by: {type: float, default: 2}}
    inputs: {x: N C, bias: C}
    outputs: {y: N C}
    compute: y[n, c] = by * x[n, c] + bias[c]
"""
DOT = """
    inputs: {a: N C, b: N C}
    outputs: {y: N}
    compute: |
      y[n] = sum(a[n, c] * b[n, c] for c in C)
"""
X = np.random.default_rng(0).standard_normal((6, 40), np.float32)
BIAS = X[0] + 1


@pytest.fixture(autouse=True)
def first_calls_are_verified(monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "first")


@pytest.fixture
def scaled(make_operator):
    return make_operator(SCALED)


def edit_kernels(op, old, new):
    path = op.folder / "stage1.cl"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def trials(monkeypatch):
    """The plans that probes run."""
    plans = []
    real = probe.trial
    monkeypatch.setattr(probe, "trial", lambda op, plan, *rest: plans.append(plan) or real(op, plan, *rest))
    return plans


def plan_for(op, views, policy):
    shapes = {tensor.name: views[tensor.name].shape for tensor in op.signature.inputs}
    return op.plan(Problem(op.signature, solve(op.signature, shapes, {}), views), current_device(), policy)


def test_one_part_in_ten_thousand_stops_every_call_until_it_is_mended(tmp_path):
    op = build_operator(DOT, tmp_path)
    edit_kernels(op, "a_ * b_", "a_ * b_ * 1.0001f")
    for _ in range(2):
        with pytest.raises(opsmith.VerificationError, match=r"y\[n\] = sum"):
            op(X, X)
    edit_kernels(op, " * 1.0001f", "")
    np.testing.assert_allclose(op(X, X), (X * X).sum(1), rtol=1e-5)


def test_a_fault_is_found_although_the_first_call_would_hide_it(tmp_path):
    op = build_operator(SCALED, tmp_path)
    edit_kernels(op, "by_ARG * x_", "by_ARG * fabs(x_)")
    with pytest.raises(opsmith.VerificationError):
        op(np.ones((1, 1), np.float32), np.ones(1, np.float32), by=0)


def test_a_verdict_is_kept_on_disk_and_goes_with_the_reference(tmp_path, trials, monkeypatch):
    def fresh(name):
        (tmp_path / name).mkdir()
        monkeypatch.setattr(probe, "_settled", set())
        trials.clear()
        return build_operator(SCALED, tmp_path / name)

    fresh("first")(X, BIAS)
    fresh("second")(X, BIAS)
    assert not trials

    op = fresh("third")
    reference = op.folder / "reference.py"
    reference.write_text(reference.read_text().replace(" + bias", " - bias"))
    with pytest.raises(opsmith.VerificationError):
        op(X, BIAS)


@pytest.mark.parametrize("steps", [(256, 1), (300, 1), (-256, 1), (0, 1), (1 << 12, 2)])
def test_a_large_call_is_probed_with_its_own_program_on_few_elements(scaled, steps):
    shape = (1 << 16, 256)
    x = View(shape, steps, 3 + (1 << 24), FLOAT32)
    views = {"x": x, "bias": View.dense((256,), FLOAT32), "y": View.dense(shape, FLOAT32)}
    plan = plan_for(scaled, views, Policy(literal=True, target="gpu"))
    resizer = resize.Resizer(scaled, plan, resize.sources)
    small = resizer.shrink(plan, probe.MOST_COST)
    assert resize.sources(small) == resize.sources(plan)
    assert resize.cost(small) <= probe.MOST_COST
    assert small.problem.views["x"].offset % 64 == 3


def test_probe_data_that_is_out_of_range_does_not_fail_a_legal_call(make_operator):
    op = make_operator("""
        inputs: {x: N, at: {shape: M, dtype: int, values: 0..N}}
        outputs: {y: M}
        compute: y[m] = x[at[m] + N]
    """)
    with pytest.warns(opsmith.InconclusiveWarning, match="out of range"):
        np.testing.assert_array_equal(op(BIAS, np.array([-40, -1])), BIAS[[0, 39]])

    # Nor does a probe swallow the error of an earlier call.
    op(opsmith.to_device(BIAS), opsmith.to_device(np.array([-40, 5])))
    dense = View.dense(X.shape, FLOAT32)
    other = make_operator(SCALED)
    plan = plan_for(other, {"x": dense, "bias": View.dense((40,), FLOAT32), "y": dense}, Policy())
    assert probe.probe(other, plan).ok
    with pytest.raises(IndexError, match="out of range for x"):
        opsmith.synchronize()


def test_a_result_without_a_bound_is_inconclusive(make_operator):
    op = make_operator("""
        inputs: {x: N C}
        outputs: {y: N}
        compute: y[n] = 1 / (sum(x[n, c] / 3 for c in C) - sum(x[n, c] for c in C) / 3)
    """)
    report = op.verify(X)
    assert report.verdict == "inconclusive" and not report.ok and not report
    with pytest.warns(opsmith.InconclusiveWarning, match="no bound"):
        op(X)


def test_a_report_shows_the_worst_element_and_where_it_comes_from(scaled):
    def oracle(x, bias):
        y = 2 * x.astype(np.float64) + bias
        y[1, 2] += 0.01
        y[4, 7] += 1
        return y

    report = scaled.verify(X, BIAS, against=oracle)
    kernel, theirs = report.findings
    assert report.verdict == "fail" and kernel.verdict == "pass"
    assert (theirs.output, theirs.wrong, theirs.size, theirs.worst.index) == ("y", 2, 240, (4, 7))
    assert theirs.worst.got - theirs.worst.expected == pytest.approx(1)
    assert 0 < theirs.worst.radius < 1e-5
    for part in ("op: fail", "y[4, 7]", "2 of 240", "plan: stage1: map", "spec.yaml:5: y[n, c] = by * x"):
        assert part in str(report)


def test_against_takes_an_oracle_in_any_precision(scaled):
    for dtype in (np.float16, np.float32, np.float64):
        assert scaled.verify(X, BIAS, by=3, against=lambda x, b, by, t=dtype: (by * x + b).astype(t)).ok


def test_against_refuses_what_cannot_be_compared(scaled):
    report = scaled.verify(X, BIAS, against=lambda x, bias: (2 * x + bias).T)
    assert not report.ok and "expected shape (6, 40), got (40, 6)" in str(report)
    for result in ({"z": X}, None, "y"):
        with pytest.raises(opsmith.ArgumentError, match="against"):
            scaled.verify(X, BIAS, against=lambda x, bias, result=result: result)
