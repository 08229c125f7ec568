"""The check of a backward operator against the derivative of its forward one."""

import pytest

import opsmith_ops
from building import SPECS, import_package
from opsmith.verify.derivative import DerivativeCheck
from opsmith.verify.suite import DERIVATIVE, Suite
from opsmith_codegen.project.build import build

FORWARD = """
params:
  slope: {type: float, default: 0.5}
  how: {type: choice, of: [leaky, square], default: leaky}
inputs: {x: N C, w: C}
outputs: {y: N C}
compute: |
  y[n, c] = w[c] * (x[n, c] ** 2 if how == "square" else x[n, c] if x[n, c] > 0 else slope * x[n, c])
"""

BACKWARD = """
backward_of: {link}
params: {{alpha: float}}
inputs: {{grad: N C, x: N C, scale: C}}
outputs: {{result: {shape}}}
compute: |
  {statement}
"""
LINK = "{operator: forward, grad: dy, scale: w, result: dx, alpha: slope}"
RIGHT = "result[n, c] = grad[n, c] * scale[c] * (1 if x[n, c] > 0 else alpha)"


def built(folder, **specs):
    (folder / "specs").mkdir()
    for name, text in specs.items():
        (folder / "specs" / f"{name}.yaml").write_text(text)
    build(folder / "specs", folder / "ops")
    return import_package(folder / "ops")


def failure(folder, statement=RIGHT, link=LINK, shape="N C", more=""):
    backward = BACKWARD.format(link=link, statement=statement, shape=shape) + more
    return Suite(built(folder, forward=FORWARD, backward=backward).backward, "quick").run(DERIVATIVE).failure


def test_names_are_passed_on_through_a_mapping(tmp_path):
    assert failure(tmp_path) is None


def test_a_param_of_the_forward_operator_can_be_fixed(tmp_path):
    link = LINK.replace("}", ", with: {how: square}}")
    assert failure(tmp_path, "result[n, c] = 2 * grad[n, c] * scale[c] * x[n, c]", link) is None


def test_the_failure_names_an_element_its_values_and_the_statement(tmp_path):
    text = failure(tmp_path, f"{RIGHT} + (1 if n == 1 and c == 0 else 0)")
    for part in (
        "backward is not the derivative of forward",
        "result[1, 0] disagrees",
        "+/-",
        "spec.yaml:7",
        "slope=",
    ):
        assert part in text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"statement": f"{RIGHT} * 1.0001"}, "disagrees with central differences"),
        ({"statement": f"{RIGHT} * sqrt(x[n, c]) / sqrt(x[n, c])"}, "result is not finite"),
        ({"statement": f"{RIGHT} + 0 * x[n + 1, c]"}, "only backward reads out of range"),
        ({"link": LINK.replace("slope", "2 * slope")}, "disagrees with central differences"),
        ({"statement": "result[c] = sum(grad[n, c] for n in N)", "shape": "C"}, "expected the shape of x"),
        (
            {"more": "require: [{that: N > 9999, else: too few rows}]"},
            "backward refused the last with: too few rows",
        ),
    ],
    ids=["slightly", "nan", "range", "mapping", "shape", "refused"],
)
def test_a_wrong_backward_operator_fails(tmp_path, changes, message):
    assert message in failure(tmp_path, **changes)


def test_a_forward_operator_that_is_nowhere_finite_is_no_pass(tmp_path):
    forward = "inputs: {x: N}\noutputs: {y: N}\ngradient: x\ncompute: y[n] = log(-1 - x[n] ** 2)"
    assert "no call bounds dx" in Suite(built(tmp_path, op=forward).op_grad, "quick").run(DERIVATIVE).failure


PLANTED = [
    ("layer_norm_backward", " - g_mean[o]", ""),
    ("layer_norm_backward", "g_along[o] = mean(", "g_along[o] = 1.001 * mean("),
    ("layer_norm_backward", "sum(dy[o, i] * xhat[o, i]", "sum(g[o, i] * xhat[o, i]"),
    ("conv_backward_data", "r * dilation - pad_left", "r * dilation - pad_right"),
    ("conv_backward_data", "w[g, k, c, r]", "w[g, k, c, R - 1 - r]"),
    ("conv_backward_weights", "r * dilation", "r"),
    ("prelu_backward", "0 if x[n, w, k, s] > 0", "0 if x[n, w, k, s] > -0.1"),
    ("bias_backward", "sum(", "mean("),
]


@pytest.mark.parametrize(("name", "right", "wrong"), PLANTED)
def test_a_wrong_formula_in_a_shipped_spec_is_caught(tmp_path, name, right, wrong):
    text = (SPECS / f"{name}.yaml").read_text()
    assert right in text
    op = getattr(built(tmp_path, **{name: text.replace(right, wrong)}), name)
    assert op.signature.forward.package == "opsmith_ops"
    assert "disagrees with central differences" in DerivativeCheck(op, 0).run(12).failure


def test_a_fault_in_a_derived_reference_is_caught(tmp_path):
    package = built(tmp_path, op="inputs: {x: N}\noutputs: {y: N}\ngradient: x\ncompute: y[n] = sin(x[n])")
    path = tmp_path / "ops" / "op_grad" / "reference.py"
    path.write_text(path.read_text().replace("np.cos(", "np.sin("))
    assert "op_grad is not the derivative of op" in Suite(package.op_grad, "quick").run(DERIVATIVE).failure


def test_what_the_forward_kernels_save_reaches_the_backward_kernels(tmp_path):
    forward = "inputs: {x: N}\noutputs: {y: N}\ncompute: y[n] = exp(x[n])"
    backward = "backward_of: op\ninputs: {dy: N, y: N}\noutputs: {dx: N}\ncompute: dx[n] = dy[n] * y[n]"
    package = built(tmp_path, op=forward, backward=backward)
    assert Suite(package.backward, "quick").run(DERIVATIVE).failure is None
    for path in (tmp_path / "ops" / "op").glob("*.cl"):
        path.write_text(path.read_text().replace("exp(x_)", "exp2(x_)"))
    assert "the kernel, after those of op" in Suite(package.backward, "quick").run(DERIVATIVE).failure


def test_one_backward_spec_is_built_with_its_forward_one(tmp_path):
    assert build(SPECS / "bias_backward.yaml", tmp_path / "ops") == [
        "bias_backward",
        "bias_forward",
        "bias_forward_grad",
    ]
    assert import_package(tmp_path / "ops").bias_backward.signature.forward.package is None


def test_every_shipped_backward_operator_names_its_forward_one():
    names = [name for name in opsmith_ops.__all__ if "_backward" in name or name.endswith("_grad")]
    assert all(getattr(opsmith_ops, name).signature.forward for name in names)
