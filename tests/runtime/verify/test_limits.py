"""A result that the range of the accumulation type has changed never passes, and the true one never fails."""

import numpy as np
import pytest

import opsmith_ops as ops
from opsmith import InconclusiveWarning
from opsmith.verify.cases import Case
from opsmith.verify.check import expect, with_theirs
from opsmith.verify.radii import Rounding
from opsmith.verify.report import Report
from opsmith.verify.suite import Suite, replay
from opsmith.verify.tally import Evidence

F32 = np.float32
LOGISTIC = """\
inputs: {x: N}
outputs: {y: N}
compute: |
  y[n] = exp(x[n]) / (1 + exp(x[n]))
"""


def elementwise(*statements):
    return "inputs: {x: N}\noutputs: {y: N}\ncompute: |\n" + "".join(f"  {each}\n" for each in statements)


def of_theirs(op, x, y, **knobs):
    """The report on someone else's result. It needs no kernel."""
    case = Case(knobs or {"N": len(x)}, {"x": ("f32", "packed"), "y": ("f32", "packed")})
    balls = expect(op, case.problem(op.signature, 0), {"x": F32(x)}, Rounding(any_order=True))
    return with_theirs(Report(op.name, ""), op, balls, {"y": F32(y)}, "theirs")


@pytest.mark.parametrize(("dtype", "x"), [("float32", 100), ("float32", 1e30), ("float64", 1000)])
def test_an_overflow_is_named_and_the_true_value_is_not_refused(make_operator, dtype, x):
    report = make_operator(LOGISTIC).verify(np.array([0, x, 0], dtype), against=lambda x: F32([0.5, 1, 0.5]))
    kernel, oracle = report.findings
    assert (report.verdict, kernel.verdict, oracle.verdict) == ("inconclusive", "inconclusive", "pass")
    assert (kernel.out_of_range.count, kernel.out_of_range.first.index) == (1, (1,))
    assert f"the spec overflows in {dtype}" in str(report)
    assert "spec.yaml:4: y[n] = exp(x[n]) / (1 + exp(x[n]))" in str(report)


def test_a_wrong_oracle_still_fails_where_the_spec_overflows(make_operator):
    report = of_theirs(make_operator(LOGISTIC), [100], [0.5])
    assert report.verdict == "fail" and report.findings[0].worst.expected == 1


def test_verifying_every_call_warns(make_operator, monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "always")
    with pytest.warns(InconclusiveWarning, match="overflows in float32"):
        make_operator(LOGISTIC)(F32([100]))


@pytest.mark.parametrize(
    ("value", "x", "got", "true", "how"),
    [
        ("log1p(exp(x[n]))", [100], [np.inf], [100], "overflows"),
        ("x[n] / sqrt(x[n] * x[n] + 1)", [1e30], [0], [1], "overflows"),
        ("sqrt(x[n] * x[n])", [1e-30], [0], [1e-30], "underflows"),
        ("log(exp(x[n]))", [-200], [-np.inf], [-200], "underflows"),
        ("x[n] * 1e60 / 1e50", [1], [np.nan], [1e10], "overflows"),
        ("mean(x[j] for j in N)", [3e38] * 2, [np.inf] * 2, [3e38] * 2, "overflows"),
        ("prod(x[j] for j in N)", [1e30, 1e30, 1e-30], [np.inf] * 3, [1e30] * 3, "overflows"),
        ("prod(x[j] for j in N)", [1e-30, 1e-30, 1e30], [0] * 3, [1e-30] * 3, "underflows"),
        ("exp(x[n]) / sum(exp(x[j]) for j in N)", [-200] * 2, [np.nan] * 2, [0.5] * 2, "underflows"),
        ("1 if x[n] * x[n] > 0 else 2", [1e-30], [2], [1], "underflows"),
    ],
)
def test_each_way_out_of_the_range(make_operator, value, x, got, true, how):
    op = make_operator(elementwise(f"y[n] = {value}"))
    report = of_theirs(op, x, got)
    assert report.verdict == "inconclusive" and [each.how for each in report.out_of_range] == [how]
    assert of_theirs(op, x, true).ok


@pytest.mark.parametrize(
    ("value", "x", "got"),
    [
        ("exp(x[n])", [100, 1000, -200, -1000], [np.inf, np.inf, 0, 0]),
        ("x[n] * x[n]", [1e30, 1e-30], [np.inf, 0]),
        ("sigmoid(x[n])", [-100, -1000, 1e30], [0, 0, 1]),
        ("x[n] * sigmoid(x[n])", [-89, 1], [0, 0.7310586]),
        ("exp(x[n]) if x[n] < 0 else 1", [100, 1000], [1, 1]),
        ("1 / x[n] + exp(x[n])", [0, 100], [np.inf, np.inf]),
    ],
)
def test_what_leaves_the_range_without_harm_passes(make_operator, value, x, got):
    assert of_theirs(make_operator(elementwise(f"y[n] = {value}")), x, got).ok


@pytest.mark.parametrize("culprit", [0, 1])
def test_the_statement_that_does_the_harm_is_named(make_operator, culprit):
    statements = ["harmless[n] = sigmoid(-x[n])"]
    statements.insert(culprit, "e[n] = exp(x[n])")
    op = make_operator(elementwise(*statements, "y[n] = e[n] / (1 + e[n]) + harmless[n]"))
    (found,) = of_theirs(op, [100], [np.nan]).out_of_range
    assert found.statement.endswith(f"spec.yaml:{4 + culprit}: e[n] = exp(x[n])")


@pytest.mark.parametrize("size", [100, -200, 1e9])
def test_an_unshifted_softmax_fails_against_the_shifted_spec(size):
    x = F32([size, size + 1])
    with np.errstate(all="ignore"):
        unshifted, shifted = (np.exp(each) / np.exp(each).sum() for each in (x, x - x.max()))
    knobs = {"O": (), "A": 2, "I": (), "axis": 0}
    assert of_theirs(ops.softmax, x, unshifted, **knobs).verdict == "fail"
    assert of_theirs(ops.softmax, x, shifted, **knobs).ok


def test_a_suite_reports_the_statement_and_a_case_that_shows_it(make_operator):
    op = make_operator(LOGISTIC)
    suite = Suite(op, "quick", 0)
    tally = suite.run(next(part for part in suite.parts if part.kernels))
    assert not tally.failure and tally.passed and tally.out_of_range
    limits = Evidence.decode(dict(tally.properties())["evidence"]).limits
    (summary,) = limits
    assert summary.startswith("the spec overflows in float32 at") and "spec.yaml:4: y[n] =" in summary
    assert limits[summary].cases == tally.out_of_range
    assert replay(op, limits[summary].case)[0].out_of_range[0].summary == summary


@pytest.mark.slow
def test_the_suite_of_a_norm_says_where_its_squares_overflow():
    suite = Suite(ops.rms_norm, "quick", 0)
    anchor = next(anchor for part in suite.parts for anchor in suite.anchors(part))
    reports = [case.run(suite.op, plan) for case, plan in suite.edge_cases(anchor)]
    assert any("rstd[o] =" in each.statement for report in reports for each in report.out_of_range)
    assert all(report.verdict != "fail" for report in reports)
