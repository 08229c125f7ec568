"""A value that is compared with the reduction that picked it is no kink, although the two are equal."""

import pytest

from building import import_package
from opsmith.verify.derivative import DerivativeCheck
from opsmith_codegen.project.build import build

HEAD = "inputs: {x: N C, w: C}\noutputs: {y: N}\n"

PICKED = {
    "second largest": ("max(x[n, c] for c in C)", "max(x[n, c] for c in C if x[n, c] < m[n])"),
    "second smallest": ("min(x[n, c] for c in C)", "min(x[n, c] for c in C if m[n] < x[n, c])"),
    "rounded terms": ("max(f(n, c) for c in C)", "max(f(n, c) for c in C if f(n, c) < m[n])"),
    "the others": ("max(abs(x[n, c]) for c in C)", "exp(sum(f(n, c) for c in C if abs(x[n, c]) != m[n]))"),
    "at the largest": ("max(f(n, c) for c in C)", "mean(sin(x[n, c]) for c in C if f(n, c) == m[n])"),
    "a difference": ("max(x[n, c] for c in C)", "prod(f(n, c) if x[n, c] - m[n] < 0 else 1 for c in C)"),
    "a position": ("argmax(x[n, c] for c in C)", "max(f(n, c) for c in C if x[n, c] < x[n, m[n]])"),
    "a prefix": ("0", "max(x[n, c] for c in C if x[n, c] < max(x[n, j] for j in C if j <= c))"),
}


def built(folder, **specs):
    for name, text in specs.items():
        (folder / f"{name}.yaml").write_text(text)
    build(folder, folder / "ops")
    return import_package(folder / "ops")


def forward(picked, value):
    lines = ["def f(n, c): return tanh(x[n, c] * w[c])", f"m[n] = {picked}", f"y[n] = {value}"]
    return HEAD + "dims: {C: {min: 2}}\ncompute: |\n" + "".join(f"  {line}\n" for line in lines)


@pytest.mark.parametrize("case", PICKED)
def test_the_derived_gradient_is_shown_to_be_right(case, tmp_path):
    ops = built(tmp_path, op=forward(*PICKED[case]) + "gradient: [x]")
    outcome = DerivativeCheck(ops.op_grad, 0).run(8)
    assert outcome.failure is None
    assert outcome.passed >= 8 > outcome.inconclusive


@pytest.mark.parametrize("factor", [1, 1.001])
@pytest.mark.parametrize("values", ["", ", values: [0, 1, 2]"], ids=["distinct", "with real ties"])
def test_a_written_gradient_is_judged_at_the_picked_element(factor, values, tmp_path):
    largest = (
        f"inputs: {{x: {{shape: N C{values}}}}}\noutputs: {{y: N}}\ncompute: y[n] = max(x[n, c] for c in C)"
    )
    backward = f"""
        backward_of: op
        inputs: {{x: N C, y: N, dy: N}}
        outputs: {{dx: N C}}
        compute: dx[n, c] = {factor} * dy[n] if x[n, c] == y[n] else 0
    """
    failure = DerivativeCheck(built(tmp_path, op=largest, backward=backward).backward, 0).run(20).failure
    assert failure is None if factor == 1 else "disagrees with central differences" in failure
