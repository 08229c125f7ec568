"""Sums of products whose operands are computed, gathered, masked or unpacked."""

import re
import textwrap
from random import Random

import ml_dtypes
import numpy as np
import pytest

import opsmith_ops
from interpreter import Call, outcome, spec_of
from opsmith.backend.devices import current_device
from opsmith.core.problem import Problem, View
from opsmith.core.sizes import solve
from opsmith.execute.call import describe, make_call, sort_arguments
from opsmith.plan.policy import DEFAULT, Policy, forced
from opsmith.verify import probe
from opsmith_codegen import ir
from opsmith_codegen.lower import lower

SIZES = {"N": 5, "I": 8, "O": 6, "V": 4, "H": 9, "R": 3, "P": 7, "J": 2}
INPUTS = {
    "x": "N I",
    "g": "N I",
    "w": "O I",
    "u": "O I",
    "by_row": "N",
    "by_col": "O",
    "by_term": "I",
    "by_result": "N O",
    "table": "V I",
    "levels": "V",
    "low": "J I",
    "up": "O J",
    "pairs": "O I J",
    "side": "N J",
    "image": "N I H",
    "gate": "N I H",
    "padded": "{shape: N I H, outside: 0}",
    "small": "N O P",
    "other": "N O P",
    "taps": "O I R",
    "own_taps": "I R",
    "ids": "{shape: N, dtype: int, values: 0..V}",
    "picks": "{shape: O, dtype: int, values: 0..V}",
    "text": "{shape: N H, dtype: int, values: 0..V}",
    "codes": "{shape: O I, dtype: uint8, values: 0..4}",
    "bytes": "{shape: O I, dtype: int8}",
    "zero": "{shape: O, dtype: int8}",
    "seen": "{shape: N I, dtype: bool}",
    "kept": "{shape: O I, dtype: bool}",
}
LINEAR, WINDOW = "y[n, o] = sum({} for i in I{})", "y[n, o, p] = sum({} for i in I for r in R{})"
TRANSPOSED = "y[n, i, h] = sum({} * taps[o, i, r] for o in O for p in P for r in R if h == p + r)"


def linear(term, tests=""):
    return LINEAR.format(term, tests and f" if {tests}")


def window(term, tests=""):
    return WINDOW.format(term, tests and f" if {tests}")


# Each has its stages: e for elements, r for rows, P for a product, and P* for one on tensor cores.
FORMS = {
    "a gate": ("eP", linear("silu(g[n, i]) * x[n, i] * w[o, i]")),
    "a heavy function of one read": ("eP", linear("tanh(x[n, i]) * w[o, i]")),
    "a light one": ("P*", linear("w[o, i] * max(x[n, i], 0)")),
    "a scale of the terms": ("eP", linear("x[n, i] * w[o, i] * by_term[i]")),
    "scales of the results": ("P*", linear("x[n, i] * by_row[n] * w[o, i] * by_col[o] / by_result[n, o]")),
    "a sign and a divisor": ("eP", linear("-(x[n, i] * w[o, i]) / g[n, i]")),
    "a sum on one side": (
        "eP",
        linear("(x[n, i] + g[n, i]) * (w[o, i] - u[o, i])").replace("u[o, i]", "1"),
    ),
    "two stored sides": ("eeP", linear("(x[n, i] + g[n, i]) * (w[o, i] - u[o, i])")),
    "gathered rows": ("eP*", linear("table[ids[n], i] * w[o, i]")),
    "gathered weights": ("eP*", linear("x[n, i] * table[picks[o], i]")),
    "a named gather": ("eP*", "e[n, i] = table[ids[n], i]\n" + linear("e[n, i] * w[o, i]")),
    "a table of levels": ("eP*", linear("x[n, i] * levels[codes[o, i]]")),
    "a table of constants": ("eeP", linear("x[n, i] * [-1, -0.3, 0.3, 1][codes[o, i] & 3]")),
    "a zero point": ("eP*", linear("x[n, i] * ((bytes[o, i] - zero[o]) * by_col[o])")),
    "unpacked bits": ("eP*", linear("x[n, i] * ((bytes[o, i] >> 4 * (i % 2) & 15) - 8)")),
    "a function of the indices": ("eP", linear("x[n, i] * cos(pi * (i + 0.5) * o / I)")),
    "reversed weights": ("eP*", linear("x[n, i] * w[o, I - 1 - i]").replace("x[n, i]", "x[n, I - 1 - i]")),
    "a filter": ("eP*", linear("x[n, i] * w[o, i]", "seen[n, i]")),
    "a filter on each side": ("eeP*", linear("x[n, i] * w[o, i]", "i <= n and kept[o, i]")),
    "a conditional term": ("eP*", linear("(0 if not kept[o, i] else x[n, i] * w[o, i])")),
    "a mask as a factor": ("eP*", linear("x[n, i] * kept[o, i] * w[o, i]")),
    "a mean": ("P*", "y[n, o] = mean(x[n, i] * w[o, i] for i in I)"),
    "named terms": ("P*", "t[n, o, i] = x[n, i] * w[o, i]\n" + linear("t[n, o, i]")),
    "a norm before it": (
        "rP",
        "s[n] = rsqrt(mean(x[n, i] ** 2 for i in I) + 1)\n" + linear("x[n, i] * s[n] * by_term[i] * w[o, i]"),
    ),
    "a product within it": (
        "P*P",
        "y[n, o] = sum(sum(x[n, i] * low[j, i] for i in I) * up[o, j] for j in J)",
    ),
    "a bilinear form": ("eP", "y[n, o] = sum(x[n, i] * pairs[o, i, j] * side[n, j] for i in I for j in J)"),
    "nested sums": ("P*", "y[n, o, p] = sum(sum(image[n, i, p + r] * taps[o, i, r] for r in R) for i in I)"),
    "a gated window": ("eP", window("image[n, i, p + r] * tanh(gate[n, i, p + r]) * taps[o, i, r]")),
    "a function of a padded window": ("eP", window("exp(padded[n, i, p + r - 1]) * taps[o, i, r]")),
    "a modulated window": ("eP", window("padded[n, i, p + r - 1] * x[n, i] * taps[o, i, r]")),
    "padding by a filter": ("P*", window("image[n, i, p + r - 1] * taps[o, i, r]", "0 <= p + r - 1 < H")),
    "padding by a conditional": (
        "P*",
        window("(image[n, i, 2 * p + r] if H > 2 * p + r else 0) * taps[o, i, r]"),
    ),
    "a padded function": ("eP", window("exp(image[n, i, p + r - 2]) * taps[o, i, r]", "0 <= p + r - 2 < H")),
    "a window that wraps": ("eP*", window("image[n, i, (p + r - 1) % H] * taps[o, i, r]")),
    "a window of gathered rows": ("eP*", window("table[text[n, p + r], i] * taps[o, i, r]")),
    "a gated transpose": ("eP", TRANSPOSED.format("small[n, o, p] * sigmoid(other[n, o, p])")),
    "a window for each channel": ("P*", "y[n, i, p] = sum(image[n, i, p + r] * own_taps[i, r] for r in R)"),
    "statements that follow": (
        "P*",
        "t[n, o] = sum(x[n, i] * w[o, i] for i in I)\nz[o, n] = t[n, o] + by_col[o]\ny[n, o] = relu(z[o, n])",
    ),
    "two products in one statement": (
        "P*P*",
        "y[n, o] = silu(sum(x[n, i] * w[o, i] for i in I)) * sum(x[n, i] * u[o, i] for i in I)",
    ),
    "one product twice": (
        "P*",
        "def dot(a, b): return sum(x[a, i] * w[b, i] for i in I)\n"
        "z[o, n] = 1 + sum(w[o, j] * x[n, j] for j in I)\ny[n, o] = dot(n, o) * sigmoid(dot(n, o))",
    ),
    "one part twice": (
        "ePP",
        "h[n, i] = silu(x[n, i])\nz[o, n] = sum(h[n, i] * u[o, i] for i in I)\n"
        + linear("h[n, i] * w[o, i]"),
    ),
    "a narrow gate": ("eP*", "narrow[n, i] = silu(g[n, i]) * x[n, i]\n" + linear("narrow[n, i] * w[o, i]")),
    "narrow weights": ("eP*", "narrow[o, i] = bytes[o, i] * by_term[i]\n" + linear("x[n, i] * narrow[o, i]")),
    "a narrow chain": (
        "P*P*",
        "narrow[n, j] = sum(x[n, i] * low[j, i] for i in I)\n"
        "y[n, o] = sum(relu(narrow[n, j]) * up[o, j] for j in J)",
    ),
}
TENSOR_CORES = Policy("tensor", "gpu", literal=True)
ALL = pytest.mark.parametrize(("stages", "compute"), FORMS.values(), ids=FORMS)


def spec_text(compute, more=""):
    used = {name: entry for name, entry in INPUTS.items() if f"{name}[" in re.findall(r"\w+\[", compute)}
    outputs = {name: at.replace(",", "").upper() for name, at in re.findall(r"(?m)^([yz])\[(.*?)\]", compute)}
    given = "".join(used.values())
    dims = {dim: SIZES[dim] for dim in "PHO" if dim not in given and dim in "".join(outputs.values())}
    lines = [f"dims: {dims}", "inputs:", *(f"  {name}: {entry}" for name, entry in used.items())]
    lines += [f"outputs: {outputs}", "narrow: narrow" * ("narrow[" in compute), more, "compute: |"]
    return "\n".join([*lines, *(f"  {line}" for line in compute.splitlines()), ""])


def data(text, dtype=np.float32, special=False, **sizes):
    rng, arrays, sizes = np.random.default_rng(0), {}, SIZES | sizes
    for tensor in spec_of(text).signature.inputs:
        shape = [sizes[dim] for dim in tensor.dims]
        if tensor.kind == "float":
            values = rng.standard_normal(shape)
            rare = special & (rng.random(shape) < 1 / (2 + values.size / 3))
            values = np.where(rare, rng.choice([np.nan, np.inf, -np.inf, 0], shape), values).astype(dtype)
        elif tensor.kind == "bool":
            values = rng.random(shape) < 0.6
        else:
            ends = (0, SIZES["V"]) if tensor.values else (-128, 128)
            values = rng.integers(*ends, shape).astype(tensor.widths[0] if tensor.widths else np.int64)
        arrays[tensor.name] = values
    return arrays


def planned(op, arrays, policy):
    call = make_call(op.signature, *sort_arguments(op.signature, (), arrays))
    return op.plan(describe(op.signature, call), current_device(), policy)


@pytest.fixture(autouse=True)
def unprobed(monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "off")


@ALL
def test_a_sum_that_splits_is_a_contraction(stages, compute, make_operator):
    text = spec_text(compute)
    plan = planned(make_operator(text), data(text, np.float16), TENSOR_CORES)
    letters = {"product": "P", "rows": "r", "elements": "e"}
    found = "".join(letters[s.stage.pattern] + "*" * (s.cores == "tensor") for s in plan.steps)
    assert found == stages


@ALL
def test_the_reference_agrees_with_the_interpreter(stages, compute):
    text = spec_text(compute)
    for special in (False, True):
        assert outcome(Call(text, data(text, special=special)), Random(0)) == "agrees"


def forms_on_schedules():
    """CI takes each form on one schedule."""
    schedules = ["direct", "tensor", "row", "contraction", "direct", "general"]
    for number, (name, (_, compute)) in enumerate(FORMS.items()):
        own = "tensor" if "narrow" in name else schedules[number % len(schedules)]
        for schedule in dict.fromkeys(schedules):
            marks = [pytest.mark.exhaustive] * (schedule != own)
            yield pytest.param(compute, schedule, marks=marks, id=f"{name}, {schedule}")


@pytest.mark.slow
@pytest.mark.parametrize(("compute", "schedule"), list(forms_on_schedules()))
def test_kernels_agree_with_the_reference(compute, schedule, make_operator):
    text = spec_text(compute)
    op, on_gpu = make_operator(text), schedule in ("tensor", "contraction")
    dtype = np.float16 if schedule == "tensor" else np.float32
    with forced(Policy(schedule, "gpu" if on_gpu else "cpu", literal=False, smallest=True)):
        report = op.verify(**data(text, dtype))
        assert report.ok, report
        assert (report := op.verify(**data(text, dtype, special=True))).verdict != "fail", report
        assert (report := op.verify(**data(text, dtype, N=3, I=7))).ok, report


def stages_run(op, arrays, policy=DEFAULT):
    return [step.stage.name for step in planned(op, arrays, policy).steps]


@pytest.mark.parametrize(
    "form", ["a zero point", "gathered weights", "narrow weights", "a filter on each side"]
)
def test_few_rows_compute_the_weights_where_they_are_used(form, make_operator):
    text = spec_text(FORMS[form][1])
    op = make_operator(text)
    few, many = (data(text, N=rows, I=40, O=30) for rows in (2, 9))
    assert len(stages_run(op, few)) == len(stages_run(op, many)) - 1
    assert "with" in stages_run(op, few)[-1] and op.verify(**few).ok


def test_few_rows_store_neither_of_two_computed_weights(make_operator):
    sums = (f"sum(x[n, i] * tanh({name}[o, i]) for i in I)" for name in "wu")
    text = spec_text("y[n, o] = {} * {}".format(*sums))
    op, few = make_operator(text), data(text, N=1)
    assert [step.stage.pattern for step in planned(op, few, DEFAULT).steps] == ["rows", "rows"]
    assert op.verify(**few).ok


@pytest.mark.parametrize("form", ["gathered rows", "gathered weights"])
def test_a_stored_part_reads_out_of_range_only_where_the_spec_does(form, make_operator):
    text = spec_text(FORMS[form][1])
    op, arrays = make_operator(text), data(text)
    (positions,) = {"ids", "picks"} & arrays.keys()
    arrays[positions][0] = 99
    with pytest.raises(IndexError, match="table"):
        op(**arrays)
    other = "w" if positions == "ids" else "x"
    assert op(**arrays | {other: arrays[other][:0]}).size == 0


def test_a_factor_that_leaves_the_sum_keeps_the_specs_results_at_the_ends_of_the_range(make_operator):
    op = make_operator(spec_text(linear("x[n, i] * (w[o, i] * by_col[o])")))
    x, w = np.float32([[1e30, 1e30]] * 5), np.float32([[1e30, 1e30], [1, -2], [1, 2]])
    y = op(x, w, np.float32([1e-30, np.inf, np.inf]))
    np.testing.assert_allclose(y[0], [2e30, np.nan, np.inf], rtol=1e-6)


def test_a_term_that_a_filter_drops_hides_its_nan(make_operator):
    op = make_operator(spec_text(FORMS["a filter"][1]))
    seen = np.array([[True, False]] * 5)
    y = op(np.float32([[2, np.nan]] * 5), np.float32([[3, np.inf], [4, np.nan]]), seen)
    assert y.tolist() == [[6, 8]] * 5


NARROW = spec_text(FORMS["a narrow gate"][1], "gradient: [x, g, w]")


@pytest.mark.parametrize(
    ("dtype", "itemsize"), [(np.float16, 2), (ml_dtypes.bfloat16, 2), (np.float32, 4), (np.float64, 8)]
)
def test_a_narrow_temporary_has_the_dtype_of_the_output(dtype, itemsize, make_operator):
    op, arrays = make_operator(NARROW), data(NARROW, dtype)
    part, _ = planned(op, arrays, DEFAULT).steps
    assert list(part.workspace.values()) == [SIZES["N"] * SIZES["I"] * itemsize]
    assert op.verify(**arrays).ok


def test_only_a_narrow_temporary_may_be_rounded(make_operator):
    arrays = data(NARROW, np.float16, N=40, O=40)
    narrow, plain = make_operator(NARROW), make_operator(NARROW.replace("narrow: narrow", ""))
    assert plain.verify(**arrays).ok
    assert plain.verify(**arrays, against=lambda **_: narrow(**arrays)).verdict == "fail"
    assert narrow.verify(**arrays, against=lambda **_: plain(**arrays)).ok


def test_narrow_passes_through_calls_to_the_gradient():
    op = opsmith_ops.gated_feed_forward.gradient
    assert set(op.signature.narrow) == {"gate", "up", "hidden", "dgate", "dup", "dhidden"}
    arrays = {tensor.name: np.ones((16, 16), np.float16) for tensor in op.signature.inputs}
    steps = planned(op, arrays, TENSOR_CORES).steps
    assert [step.cores for step in steps if step.stage.contraction] == ["tensor"] * 8
    caller = "inputs: {x: N D, w: D D}\noutputs: {y: N D}\ncompute: y[n, d] = gated_feed_forward(x, w, w, w)"
    assert len(spec_of(caller).signature.narrow) >= 2


@pytest.mark.slow
@pytest.mark.parametrize("form", ["a narrow chain", "a zero point", "statements that follow"])
def test_a_large_call_passes_the_probe(form, make_operator, monkeypatch):
    monkeypatch.delenv("OPSMITH_VERIFY")
    text = spec_text(FORMS[form][1])
    op, arrays = make_operator(text), data(text, np.float16, N=64, I=640, O=512, J=320)
    assert op.verify(**arrays).ok
    op(**arrays)
    assert "stood in" not in probe.stored_verdict(op, planned(op, arrays, DEFAULT))


def test_what_is_stated_twice_is_computed_once():
    text = """
    inputs: {x: N I, w: O I, b: O}
    outputs: {y: N, z: N O}
    compute: |
      first[n, o] = linear(x, w, b)
      second[n, o] = b[o] + sum(w[o, j] * x[n, j] for j in I)
      top[n] = max(first[n, o] for o in O)
      y[n] = top[n] * max(second[n, o] for o in O)
      z[n, o] = sum(x[n, i] * w[o, i] for i in I) - top[n]
    """
    stages = lower(spec_of(textwrap.dedent(text)))
    values = [statement.value for stage in stages for statement in stage.statements]
    assert sorted(each.op for each in ir.find(ir.Reduce, *values)) == ["max", "sum"]


@pytest.mark.parametrize(("activation", "stored"), [("relu", np.float16), ("silu", np.float32)])
def test_a_part_takes_16_bits_with_the_params_that_make_it_exact(activation, stored):
    op = opsmith_ops.conv_forward_grad
    shapes = {"x": (2, 8, 6, 6), "w": (8, 8, 3, 3), "dy": (2, 8, 4, 4)}
    views = {name: View.dense(shape, np.dtype(np.float16)) for name, shape in shapes.items()}
    problem = Problem(op.signature, solve(op.signature, shapes, {"activation": activation}), views)
    assert problem.stored_type("dy_part", op.definition.values) == stored
