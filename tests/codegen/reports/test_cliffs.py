"""What `codegen show` and `codegen build` say of statements that are slower than they need be."""

import json

import pytest
from typer.testing import CliRunner

from opsmith_codegen.cli import app

HEAD = """\
inputs:
  x: N I
  w: O I
  v: J O
  ids: {shape: N, dtype: int, values: 0..N}
  bytes: {shape: O I, dtype: int8}
  codes: {shape: N I, dtype: int8}
dims: {M: N}
outputs: {y: OUT}
compute: |
"""
PRODUCT = "y[n, o] = sum({} for i in I)"
WASTEFUL = {
    "y[n, j] = sum(x[n, i] * w[o, i] * v[j, o] for i in I for o in O)": "sum over `I` first",
    "y[n, i] = sum(x[m, i] for m in M if n - 3 <= m <= n)": "read at a computed position",
    "y[n] = sum(1 for m in M if ids[m] == ids[n])": "use one equation",
}
SLOW = {
    PRODUCT.format("(x[n, i] - w[o, i]) ** 2"): "expand the term into products",
    PRODUCT.format("x[n, i] * w[o, i] + x[n, i] * bytes[o, i]"): "write a sum for each product",
    PRODUCT.format("codes[n, i] * bytes[o, i]"): "put `float(...)` around a factor",
    PRODUCT.format("x[n, i] * w[o, i]").replace("sum", "max"): "state it through sums of products",
    PRODUCT.format("x[n, i] * w[o, i]").replace("I)", "I if i < n + o)"): "move the condition",
    PRODUCT.format("x[ids[n], i] * w[o, i]").replace("I)", "I if w[o, i] > 0)"): "a statement of its own",
    "y[n] = sum(x[n, i] * max(w[ids[n], j] * j * i for j in I) for i in I)": "give the inner reduction",
    PRODUCT.format("tanh(x[n, i]) * w[o, i]"): "give that part a statement of its own",
    PRODUCT.format("(x[n, i] + 1) * w[o, i]"): "give that part a statement of its own",
    "h[n, i] = tanh(x[n, i])\n  " + PRODUCT.format("h[n, i] * w[o, i]"): "list `h` under `narrow`",
}
FAST = [
    PRODUCT.format("x[ids[n], i] * w[o, i] / 3"),
    "h[n, i] = tanh(x[n, i])\n  " + PRODUCT.format("h[n, i] * w[o, i]") + "\nnarrow: h",
    "y[n, i] = sum(x[m, i] for m in M if m <= n)",
    "y[n] = sum(x[n, i] * codes[n, i] for i in I)",
]


@pytest.fixture
def said(tmp_path):
    """What the build warns of, and what `show` then prints."""

    def run(compute, *words):
        shape = compute.partition("y[")[2].partition("]")[0].replace(",", "").upper()
        (tmp_path / "op.yaml").write_text(f"{HEAD.replace('OUT', shape)}  {compute}\n")
        built = CliRunner().invoke(app, ["build", str(tmp_path / "op.yaml"), "--out", str(tmp_path / "ops")])
        shown = CliRunner().invoke(app, ["show", "op", "--package", str(tmp_path / "ops"), *words])
        assert built.exit_code == shown.exit_code == 0, built.output + shown.output
        return built.stderr, shown.stdout

    return run


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize(("compute", "cure"), WASTEFUL.items())
def test_a_build_warns_of_more_work_than_the_mathematics_needs(said, compute, cure):
    warning, shown = said(compute)
    assert warning.startswith("warning: ") and "op.yaml:11: It " in warning
    assert cure in warning.partition("fix: ")[2] and cure in shown


@pytest.mark.parametrize(("compute", "cure"), SLOW.items())
def test_show_gives_the_cause_and_the_cure(said, compute, cure):
    warning, shown = said(compute, "--json")
    (cliff,) = (cliff for stage in json.loads(shown)["stages"] for cliff in stage["cliffs"])
    assert not warning
    assert cure in cliff["cure"] and cliff["line"] == 11 + compute.count("\n")


@pytest.mark.parametrize("compute", FAST)
def test_nothing_is_said_of_a_fast_statement(said, compute):
    warning, shown = said(compute)
    assert not warning and "fix:" not in shown


@pytest.mark.parametrize(
    ("words", "remark"),
    [
        ("linear x=float16[64,64] weight=bfloat16[64,64]", "x is float16 and weight is bfloat16"),
        ("linear x=float16[64,64] weight=float16[64,64]", None),
    ],
)
def test_a_plan_says_what_the_calls_dtypes_cost(words, remark):
    (step,) = json.loads(CliRunner().invoke(app, ["show", *words.split(), "--json"]).stdout)["plan"]["steps"]
    assert remark in step["slow"] if remark else step["slow"] is None
