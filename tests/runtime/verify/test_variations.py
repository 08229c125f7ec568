"""The probe gives every argument of a program other values than the first call has."""

import numpy as np
import pytest

import opsmith
import opsmith_ops
from building import build_operator
from opsmith.backend.devices import current_device
from opsmith.plan import Policy
from opsmith.verify import probe, resize
from opsmith.verify.report import Finding, Report
from opsmith_codegen.cli.arguments import parse, problem_of_call

X = np.arange(12, dtype=np.float32)


@pytest.fixture(autouse=True)
def first_calls_are_verified(monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "first")


def plan_of(op, words, **policy):
    problem = problem_of_call(op.signature, parse(op.signature, words.split(), seed=None))
    return op.plan(problem, current_device(), Policy(**policy))


def edited(text, folder, old, new):
    op = build_operator(text, folder)
    path = op.folder / "stage1.cl"
    code = [
        line if line.startswith("//") else line.replace(old, new) for line in path.read_text().split("\n")
    ]
    assert "\n".join(code) != path.read_text()
    path.write_text("\n".join(code))
    return op


def elementwise(params, value, more=""):
    return f"{{params: {{{params}}}, {more} inputs: {{x: N}}, outputs: {{y: N}}, compute: 'y[n] = {value}'}}"


ZERO, REAL_ZERO = "{type: int, default: 0}", "{type: float, default: 0}"
SHIFT = """
    params: {k: {type: int, default: 0}}
    dims: {M: N - 1}
    inputs: {x: N}
    outputs: {y: M}
    compute: y[m] = x[m + k]
"""
slow = pytest.mark.slow
# Each fault is hidden at the params' defaults.
FAULTS = {
    "an int": (elementwise(f"k: {ZERO}", "x[n] + k"), "x_ + ", "x_ - "),
    "a sign": (elementwise(f"k: {ZERO}", "x[n] + k"), "float_k_ARG", "fabs(float_k_ARG)"),
    "a swap": (elementwise(f"a: {ZERO}, b: {ZERO}", "x[n] * a + b"), "float_a_ARG", "float_b_ARG"),
    "a product": (elementwise(f"a: {ZERO}, b: {ZERO}", "x[n] + a * b"), "x_ + ", "x_ - "),
    "a branch": (elementwise(f"k: {ZERO}", "x[n] * 3 if k > 100 else x[n]"), "REAL(3.0)", "REAL(4.0)"),
    "a float's branch": (
        elementwise("p: {type: float, default: 2}", "x[n] * p if p != 0 else -x[n]"),
        "-x_",
        "x_",
    ),
    "a requirement": (
        elementwise(f"a: {REAL_ZERO}, b: {ZERO}", "x[n] + a + b", "require: [b == 0, -0.7 < a <= 0],"),
        "x_ + ",
        "x_ - ",
    ),
    "a position": (SHIFT, "+ k_ARG", "+ 0 * k_ARG"),
}


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [pytest.param(*fault, id=name, marks=[] if name == "an int" else slow) for name, fault in FAULTS.items()],
)
def test_a_fault_that_the_first_calls_params_hide(tmp_path, text, old, new):
    op = edited(text, tmp_path, old, new)
    with pytest.raises(opsmith.VerificationError, match="disagrees with its reference"):
        op(X)


@slow
@pytest.mark.parametrize("name", ["an int", "a branch", "a position"])
def test_also_where_samples_are_checked(tmp_path, name):
    text, old, new = FAULTS[name]
    pinned = text.replace(
        "inputs:", "require: [N == 300001]" + (", " if text[0] == "{" else "\n    ") + "inputs:"
    )
    op = edited(pinned, tmp_path, old, new)
    report = probe.probe(op, plan_of(op, "x=float32[300001]"))
    assert report.verdict == "fail" and "samples were checked" in str(report)


@pytest.fixture
def tried(monkeypatch):
    """The plans of a probe, whose trials all pass without running."""
    plans = []

    def trial(op, plan, *_):
        plans.append(plan)
        findings = (Finding(name, "", "", 1, 0, 0, 1, 0.0, None, "") for name in plan.problem.outputs)
        return Report(op.name, "", tuple(findings))

    monkeypatch.setattr(probe, "_trial", trial)
    return plans


def constant_arguments(plans):
    return {
        name
        for nth, step in enumerate(plans[0].steps)
        for name in step.arguments
        if len({plan.steps[nth].arguments[name].tobytes() for plan in plans}) == 1
    } - {"padding"}


# A map counts its elements in rows or in cols. The others that stay follow from sizes that are compiled in.
@pytest.mark.parametrize("target", ["cpu", "gpu"])
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("bias_forward", "x=float32[6,20,5] bias=float32[20]"),
        ("layer_norm", "x=float32[8,64] weight=float32[64]"),
        ("group_norm", "x=float32[6,64,64,64] groups=8"),
        ("avg_pool", "x=float32[6,64,64,64] kernel_size=2"),
    ],
)
def test_every_argument_takes_two_values(tried, name, words, target):
    op = getattr(opsmith_ops, name)
    plan = plan_of(op, words, target=target)
    assert probe.probe(op, plan).ok
    assert {resize.sources(each) for each in tried} == {resize.sources(plan)}
    constant = constant_arguments(tried)
    assert constant <= {"rows", "cols", "spans", "number_value"} and not constant >= {"rows", "cols"}
    if resize.footprint(op, tried[0]) > probe.SAMPLED_ABOVE:
        assert len(tried) <= 3
        assert max(resize.footprint(op, each) for each in tried) < resize.footprint(op, plan)
    offsets = [view.offset for view in tried[1].problem.views.values()]
    assert len(set(offsets)) == len(offsets)
