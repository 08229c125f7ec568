"""Every legal spec has a legal gradient, whatever text it holds and however near the limits it comes."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from building import build_operator
from opsmith_codegen.autodiff import with_gradient
from opsmith_codegen.cli import app
from opsmith_codegen.spec import SpecError, limits, read_spec
from opsmith_codegen.spec.document import Document

X = np.array([0.3, -0.2, 0.9])

MARKS = [
    *":#?,-[]{}'\"\\&*!|>%@`=~ \t\n\r\0\x1b\x7f\x85\xa0\u2028\ufeff\uffffé😀",
    ": ",
    " #",
    "- ",
    "? ",
    "---",
]
TEXTS = [form.format(mark) for mark in MARKS for form in ("{0}", "{0} a", "a {0}", "a{0}b", "a {0} {0}b")]
TEXTS += ["null", "true", "1", "1.0", "0x10", "1_0", "1e3", ".inf", "<<", "2020-01-01", "a  b", "word " * 400]


def load(data):
    return with_gradient(read_spec(Document(Path("op.json"), json.dumps(data))))


def test_docs_and_messages_come_through_unchanged():
    for texts in (TEXTS[:100], TEXTS[100:]):
        inputs = {f"x{nth}": {"shape": "N", "doc": text} for nth, text in enumerate(texts)}
        require = [{"that": "N > 0", "else": text} for text in texts]
        data = {"inputs": inputs, "outputs": {"y": "N"}, "require": require, "compute": "y[n] = x0[n]"}
        derived = load(data | {"gradient": "x0"}).gradient
        assert [derived.docs[name] for name in inputs] == texts
        assert [rule.message for rule in derived.signature.require] == texts


def test_options_come_through_unchanged():
    options = list(dict.fromkeys(TEXTS))
    for some in (options[at : at + 40] for at in range(0, len(options), 40)):
        tests = [f"mode == {option!r}" for option in some]
        data = {
            "params": {"mode": {"type": "choice", "of": some, "default": some[-1], "doc": some[0]}},
            "inputs": {"x": "N"},
            "outputs": {"y": "N"},
            "require": " or ".join(tests),
            "gradient": "x",
            "compute": f"y[n] = x[n] if {' or '.join(tests)} else 0",
        }
        spec = load(data)
        derived = spec.gradient
        assert (derived.signature.params, derived.signature.require) == (
            spec.signature.params,
            spec.signature.require,
        )
        (statement,) = derived.statements
        assert statement.value.args[0] is spec.statements[0].value.args[0]


@pytest.mark.parametrize("name", ["null", "true", "y", "n", "on", "e1"])
def test_a_name_that_yaml_reads_as_a_value_stays_a_name(name):
    inputs = {name: {"shape": "NULL", "broadcast": True}}
    data = {"name": name, "inputs": inputs | {"w": "NULL"}, "outputs": {"z": ""}, "gradient": name}
    derived = load(data | {"compute": f"z = sum({name}[i] * w[i] for i in NULL)"}).gradient
    assert (derived.signature.forward.operator, derived.signature.outputs[0].sum_to) == (name, name)


def spec(lines, inputs="x: N", outputs="y: N", gradient="x"):
    compute = "".join(f"  {line}\n" for line in lines)
    return f"inputs: {{{inputs}}}\noutputs: {{{outputs}}}\ngradient: [{gradient}]\ncompute: |\n{compute}"


def each(count, form, between=", "):
    return between.join(form.format(nth) for nth in range(count))


@pytest.mark.slow
def test_many_outputs_that_read_one_input(half, make_operator):
    op = make_operator(spec([f"y{nth}[n] = {nth} * x[n]" for nth in range(110)], outputs=each(110, "y{}: N")))
    assert_allclose(half(op.gradient)(X, dy3=X, dy70=X, dy109=X), 182 * X, rtol=1e-6)


def nested(form, count, core):
    return nested(form, count - 1, form.format(core)) if count else core


LONG = "x" * limits.NAME_LENGTH
SPLIT = " ".join(f"A{nth}" for nth in range(14))
SQUARES = ["def f0(v): return sin(v) * cos(v)", *(f"def f{n + 1}(v): return f{n}(f{n}(v))" for n in range(3))]

NEAR_A_LIMIT = {
    "inputs": spec(
        [f"y{nth}[n] = x[n] * w{nth % 199}[n]" for nth in range(200)],
        "x: N, " + each(199, "w{}: {{shape: N, default: 2}}"),
        each(200, "y{}: N"),
    ),
    "depth": spec([f"y[n] = {nested('sin({})', 96, 'x[n]')}"]),
    "depth, with a read that can fail": spec(
        [f"y[n] = {nested('tanh({})', 94, 'x[n + 1]')} if n + 1 < N else 0"]
    ),
    "depth of a continued fraction": spec([f"y[n] = {nested('x[n] / (2 + {})', 48, 'x[n]')}"]),
    "depth of powers": spec([f"y[n] = {nested('({}) ** x[n]', 95, '2 + x[n]')}"]),
    "depth within a sum": spec([f"y[n] = sum({nested('sin({})', 90, 'x[n - j]')} for j in N if j <= n)"]),
    "depth of branches": spec(
        [f"y[n] = {nested('max(sin(sin(sin(sin(sin({}))))), x[n] - 1)', 15, 'x[(n + 1) % N]')}"]
    ),
    "operations": spec([*SQUARES, "y[n] = f3(f1(x[(n + 1) % N]))"]),
    "reads": spec(
        [*(f"t{k + 1}[n] = 0.9 * t{k}[n] + sin(x[n] * {k})" for k in range(150)), "y[n] = t150[n]"],
        "x: N, t0: {shape: N, default: 1}",
    ),
    "loops": spec(
        [f"y[n, {each(14, 'a{}')}] = x[n] * w[{each(14, 'a{}')}]"], f"x: N, w: {SPLIT}", f"y: N {SPLIT}"
    ),
    "dims": spec(["y[n] = sum(x[i] * x[j] * x[n] * sum(x[k] for k in N if k < i + j) for i in N for j in N)"])
    + f"dims: {{{each(199, 'D{}: 1')}}}",
    "names": spec([f"{LONG[1:]}y[n] = {LONG}[n] ** 2"], f"{LONG}: N", f"{LONG[1:]}y: N", LONG)
    + f"name: {LONG}",
    "bytes": spec(["y[n] = x[n] ** 2"], f"x: {{shape: N, doc: {'é' * 130_000}}}"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", NEAR_A_LIMIT)
def test_a_spec_near_a_limit_has_its_gradient(case, tmp_path):
    op = build_operator(NEAR_A_LIMIT[case], tmp_path)
    others = [np.full([1] * 13 + [2], 3.0)] * (case == "loops")
    outputs, seeds = op.signature.output_names, op.signature.gradient.seeds

    def total(x):
        return sum(np.sum(y) for y in op.reference(x, *others, outputs=outputs))

    ones = {
        seeds[name]: np.ones_like(y) for name, y in zip(outputs, op.reference(X, *others, outputs=outputs))
    }
    slopes = [(total(X + step) - total(X - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert_allclose(op.gradient.reference(X, *others, **ones), slopes, rtol=1e-5, atol=1e-8)
    shown = CliRunner().invoke(app, ["show", op.gradient.name, "--package", str(tmp_path / "ops")])
    assert shown.exit_code == 0, shown.output


def test_written_text_keeps_its_limits_after_a_gradient():
    data = {"inputs": {"x": "N"}, "outputs": {"y": "N"}, "gradient": "x", "compute": "y[n] = x[n]"}
    load(data)
    with pytest.raises(SpecError, match="`inputs` has more than 200 entries"):
        load(data | {"inputs": {f"x{nth}": "N" for nth in range(201)}})
