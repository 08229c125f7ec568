"""Each record of the tables of functions, reducers and dtypes, in each part of the product that reads it."""

import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from arranging import normal
from building import ROOT
from interpreter import COMPOSED, REAL, TESTS, Call, Sloppy
from opsmith.core.dtypes import ELEMENTS, NAMED, TOKENS, saturated
from opsmith.core.expressions import evaluate
from opsmith.core.functions import FUNCTIONS
from opsmith.core.reducers import COMPOSITES, REDUCERS
from opsmith.plan.policy import Policy, forced

TARGETS = ["cpu", "gpu"]


@pytest.fixture(autouse=True)
def no_probe(monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "off")


def spec(head, values, shape):
    """A spec with an output for each of the `values`, which are pairs of a dtype and an expression."""
    outputs = "".join(f"  y{n}: {{shape: {shape}, dtype: {dtype}}}\n" for n, (dtype, _) in enumerate(values))
    indices = ", ".join(shape.lower().split())
    lines = "".join(f"  y{n}[{indices}] = {value}\n" for n, (_, value) in enumerate(values))
    return f"{head}\noutputs:\n{outputs}compute: |\n{lines}"


def called(name, *operands):
    return f"{name}({', '.join(operands[: len(FUNCTIONS[name].arguments)])})"


def assert_reference_is_interpreted(text, arguments):
    call = Call(text, arguments)
    reference = call.reference()
    for name, expected in call.interpreted().items():
        assert_allclose(reference[name], expected, rtol=1e-12, atol=1e-15, err_msg=name)


def assert_passes(op, arguments, policy):
    with forced(policy):
        report = op.verify(**arguments)
    assert report.verdict == "pass", str(report)
    assert f": {policy.schedule} " in report.plan


def test_the_interpreter_has_a_case_and_a_bound_of_its_own_for_each_function():
    assert FUNCTIONS.keys() <= {*REAL, *COMPOSED, *TESTS}
    for name, function in FUNCTIONS.items():
        assert not function.radius or function.radius.ulps == Sloppy.ULPS.get(name, 0), name


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_function_is_complete(function):
    assert len(function.derivative) in (0, len(function.arguments))
    assert bool(function.radius) + bool(function.formula) + (function.types == "test") == 1
    assert function.types != "number" or {"f", "i"} <= function.opencl.keys()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_host_computes_a_function_as_the_interpreter_does(name):
    text = spec("inputs: {x: N, z: N}", [("float", called(name, "x[n]", "z[n]", "2"))], "N")
    x, z = np.array([-2.5, -0.3, 0, 0.75, 40, np.inf, np.nan]), np.array([1, -1, 0, 3, 2, 1, 1.0])
    got = [evaluate(called(name, "x", "z", "2"), {"x": a, "z": b}) for a, b in zip(x, z)]
    assert_allclose(np.array(got, float), Call(text, {"x": x, "z": z}).interpreted()["y0"], rtol=1e-12)


@pytest.mark.parametrize(("target", "dtype"), [("cpu", np.float32), ("gpu", np.float32), ("gpu", np.float64)])
@pytest.mark.slow
def test_both_halves_compute_each_function(make_operator, target, dtype):
    values = [("float", called(name, "x[n]", "z[n]", "2")) for name in FUNCTIONS]
    values += [("float", f"x[n] + {called(name, 'p', '0.5', '2')}") for name in FUNCTIONS]
    for name in (name for name, function in FUNCTIONS.items() if function.types == "number"):
        values += [("int", called(name, "k[n]", "1", "2")), ("int", called(name, "n - 9", "3", "5"))]
    head = "params: {p: float}\ninputs: {x: N, z: N, k: {shape: N, dtype: int, values: -9..9}}"
    x, z = (3 * normal(2, 37)).astype(dtype)
    text, arguments = spec(head, values, "N"), {"x": x, "z": z, "k": np.arange(-18, 19), "p": 0.75}
    assert_reference_is_interpreted(text, arguments)
    assert_passes(make_operator(text), arguments, Policy("map", target=target))


@pytest.mark.parametrize("reducer", REDUCERS.values(), ids=REDUCERS)
def test_a_reducer_is_complete(reducer):
    assert bool(reducer.ufunc) + bool(reducer.beats) + bool(reducer.formula) == 1
    assert bool(reducer.derivative) == ("float" in reducer.folds and not reducer.beats)


TERMS = {"float": "1 + x[m, j] / 8", "int": "k[m, j]", "bool": "k[m, j] > 0"}
OF_ROWS = ("", "if x[m, j] > 0")
FORMS = {
    **dict.fromkeys(("general", "row", "split", "column"), ("M", OF_ROWS)),
    "scan": ("M N", ("if j < n",)),
    "scatter": ("M N", ("if n == ids[j]",)),
}


@pytest.mark.slow
@pytest.mark.parametrize("schedule", FORMS)
def test_a_schedule_takes_each_reducer(make_operator, schedule):
    shape, tests = FORMS[schedule]
    values = [
        ("int" if reducer.beats else kind, f"{name}({TERMS[kind]} for j in N {test})")
        for name, reducer in REDUCERS.items()
        for kind in reducer.folds
        for test in tests
    ]
    integers = "k: {shape: M N, dtype: int, values: -1..2}, ids: {shape: N, dtype: int, values: 0..N}"
    text, rng = spec(f"inputs: {{x: M N, {integers}}}", values, shape), np.random.default_rng(0)
    arguments = {"x": normal(3, 21), "k": rng.choice([-1, 1, 2], (3, 21)), "ids": rng.integers(0, 21, 21)}
    arguments["x"][0] = -1  # No term of this row passes.
    assert_reference_is_interpreted(text, arguments)
    if schedule == "column":
        arguments |= {name: np.asfortranarray(arguments[name]) for name in ("x", "k")}
    assert_passes(make_operator(text), arguments, Policy(schedule, target="gpu", smallest=True))


@pytest.mark.parametrize("test", ["j <= n", "n == ids[j]"])
def test_a_formula_may_reduce_within_a_reduction(monkeypatch, test):
    formula = "max(x) + sum(x - max(x - min(x)) - min(x)) / count"
    monkeypatch.setitem(REDUCERS, "mean", replace(REDUCERS["mean"], formula=formula))
    head = "inputs: {x: M N, ids: {shape: N, dtype: int, values: 0..N}}"
    text = spec(head, [("float", f"mean(x[m, j] for j in N if {test})")], "M N")
    assert_reference_is_interpreted(text, {"x": normal(2, 6), "ids": np.array([1, 4, 1, 0, 1, 4])})


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("element", ELEMENTS.values(), ids=TOKENS.values())
def test_a_dtype_is_loaded_and_stored(make_operator, element, target):
    dtype, kind = element.dtype, element.kind
    word = dtype.name if element.named else kind
    op = make_operator(f"""
        inputs:
          x: {{shape: N, dtype: {word}, values: 0..2}}
          wide: {{shape: N, dtype: {kind}, values: 0..2}}
        outputs: {{loaded: {{shape: N, dtype: {kind}}}, stored: {{shape: N, dtype: {word}}}}}
        compute: |
          loaded[n] = x[n]
          stored[n] = wide[n]
    """)
    if kind == "int":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        near = [end + step for end in (low, 0, high, 2 * high) for step in range(-9, 9)]
        wide = np.array([value for value in near if -(2**63) <= value < 2**63])
        x = (np.clip(wide, low, high) if element.saturates else wide).astype(dtype)
    else:
        wide = normal(67) > 0 if kind == "bool" else normal(67).astype(float) / 3
        if element.saturates:
            wide = np.concatenate([wide, wide * 1e-4, wide * 1e-2, wide * 1e3, wide * 1e6, [np.inf, -np.inf]])
        x = saturated(wide, dtype).astype(dtype)
    with forced(Policy(target=target)):
        loaded, stored = op(x, wide, out={"loaded": np.empty_like(wide), "stored": np.empty_like(x)})
    assert_array_equal(loaded, x.astype(wide.dtype))
    assert stored.tobytes() == x.tobytes()


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("language.md", [*FUNCTIONS, *REDUCERS, *COMPOSITES, *NAMED]),
        ("radii.md", [name for name, function in FUNCTIONS.items() if function.types != "test"]),
        ("python.md", [dtype.name for dtype in ELEMENTS]),
        ("cli.md", [dtype.name for dtype in ELEMENTS]),
    ],
)
def test_the_docs_list_each_record(page, names):
    rows = re.findall(r"(?m)^\|.*", (ROOT / "docs" / page).read_text("utf-8"))
    assert set(names) <= set(re.findall(r"\w+", " ".join(rows)))
