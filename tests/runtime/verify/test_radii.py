"""Radii must cover every correct float32 kernel, and yet expose wrong ones."""

from random import Random

import ml_dtypes
import numpy as np
import pytest

from interpreter import Call, Sloppy, small_call
from opsmith.core.functions import FUNCTIONS
from opsmith.verify.radii import compare

F32 = np.float32
EDGES = [0, -0.0, 1, -1, 0.1, 0.5, 2, 3, -2.5, 90, -110, 2**24, 1e-40, 2e-38, -1e-20, 1e20, 3e38, -3e38]
EDGES += [np.inf, -np.inf, np.nan]

NORMALISE = """
inputs: {x: M N}
outputs: {y: M N, mean: M}
compute: |
  mean[m] = mean(x[m, n] for n in N)
  var[m] = mean((x[m, n] - mean[m]) ** 2 for n in N)
  y[m, n] = (x[m, n] - mean[m]) * rsqrt(var[m] + 1e-5)
"""
PRODUCT = """
inputs: {a: M N, b: N K}
outputs: {y: M K}
compute: y[m, k] = sum(a[m, n] * b[n, k] for n in N)
"""


def elementwise(value, dtype="float", **inputs):
    shapes = ", ".join(f"{name}: N" for name in inputs)
    text = f"inputs: {{{shapes}}}\noutputs: {{y: {{shape: N, dtype: {dtype}}}}}\ncompute: y[n] = {value}"
    return Call(text, {name: np.asarray(array, F32) for name, array in inputs.items()})


def passes(got, ball):
    return (~compare(np.asarray(got), ball).wrong).tolist()


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, F32)


def assert_covers(call, rng):
    balls = call.balls()
    for name, result in call.interpreted(Sloppy(rng)).items():
        wrong = compare(result, balls[name]).wrong
        assert not wrong.any(), (call.text, np.argwhere(wrong), result[wrong], balls[name].value[wrong])


@pytest.mark.parametrize(
    "form",
    [
        *(f"{name}({', '.join('XZ1'[: len(each.arguments)])})" for name, each in FUNCTIONS.items()),
        *(f"X {op} Z" for op in ("+", "-", "*", "/", "//", "%", "**", "<", ">=", "==", "!=")),
        *("int(X)", "X * Z + X", "X ** 2", "X ** 3", "X ** -0.5", "1 / X if Z > 1 else Z"),
    ],
)
@pytest.mark.parametrize("operand", ["{}[n]", "({}[n] / 3 * 3)"], ids=["exact", "rounded"])
def test_each_operation_is_covered_at_the_edges_of_its_domain(form, operand):
    x, z = np.meshgrid(EDGES, EDGES if "Z" in form else [1])
    value = form.replace("X", operand.format("x")).replace("Z", operand.format("z"))
    call = elementwise(value, x=x.ravel(), z=z.ravel())
    for seed in range(4):
        assert_covers(call, Random(seed))
    assert np.isfinite(call.balls()["y"].radius).mean() > 0.5


def test_random_specs_are_covered_on_extreme_data():
    covered = 0
    for seed in range(1000, 1150):
        rng, numbers = Random(seed), np.random.default_rng(seed)
        call = small_call(rng)
        for name, array in call.inputs.items():
            if array.dtype.kind not in "ib":
                edges = numbers.choice(np.array(EDGES, F32), array.shape)
                call.inputs[name] = np.where(numbers.random(array.shape) < 0.3, edges, array.astype(F32))
        try:
            assert_covers(call, rng)
            covered += 1
        except IndexError:
            continue
    assert covered > 130


def blocked_sum(terms, dtype=F32):
    """Along the last axis, in runs of 32 terms."""
    runs = [terms[:, at : at + 32] for at in range(0, terms.shape[1], 32)]
    partial = np.stack([run.cumsum(1, dtype)[:, -1] for run in runs], 1)
    return partial.cumsum(1, dtype)[:, -1:].astype(F32)


def normalised(x, fault=None):
    count = F32(x.shape[1])
    terms = x[:, :-1] if fault == "dropped term" else x
    mean = blocked_sum(terms, np.float16 if fault == "half accumulator" else F32) / count
    var = blocked_sum((x - mean) ** 2) / (count - (fault == "N - 1"))
    if fault == "one pass":
        var = blocked_sum(x * x) / count - mean * mean
    with np.errstate(invalid="ignore"):
        return (x - mean) / np.sqrt(var + F32(1e-5)) * F32(1.0001 if fault == "scale" else 1)


@pytest.mark.parametrize(
    ("fault", "offset", "scale"),
    [
        ("scale", 0, 1),
        ("N - 1", 0, 1),
        ("dropped term", 0, 1),
        ("half accumulator", 3, 1),
        ("one pass", 100, 0.01),
    ],
)
def test_faults_are_flagged(fault, offset, scale):
    x = offset + scale * normal(16, 1000)
    ball = Call(NORMALISE, {"x": x}).balls()["y"]
    right = compare(normalised(x), ball)
    assert not right.wrong.any() and not right.unbounded.any() and 0 < right.used < 1
    assert compare(normalised(x, fault), ball).wrong.mean() > 0.7


@pytest.mark.parametrize("data", [normal(64, 7), 100 + normal(64, 60) / 100, np.rint(2 * normal(64, 30))])
def test_running_moments_are_covered(data):
    mean, squares = np.zeros((2, len(data), 1), F32)
    for count, column in enumerate(data.T[:, :, None], 1):
        step = column - mean
        mean += step / F32(count)
        squares += step * (column - mean)
    balls = Call(NORMALISE, {"x": data}).balls()
    assert all(passes(mean[:, 0], balls["mean"]))
    assert np.all(passes((data - mean) / np.sqrt(squares / F32(count) + F32(1e-5)), balls["y"]))


def test_sums_of_small_integers_are_exact():
    a, b = np.rint(2 * normal(3, 2304)), np.rint(2 * normal(2304, 4))
    assert not Call(PRODUCT, {"a": a, "b": b}).balls()["y"].radius.any()
    assert Call(PRODUCT, {"a": a * 2**12, "b": b}).balls()["y"].radius.all()
    assert Call(PRODUCT, {"a": a + F32(0.1), "b": b}).balls()["y"].radius.all()
    assert not elementwise("x[n] * x[n] - 3", x=a[0]).balls()["y"].radius.any()
    assert elementwise("x[n] / 2", x=[4]).balls()["y"].radius.all()


@pytest.mark.parametrize(
    ("value", "length", "acc", "roundings"),
    [
        ("sum(a[m, n] for n in N)", 10, "float32", 10),
        ("sum(a[m, n] for n in N)", 5000, "float32", 64),
        ("sum(a[m, n] for n in N)", 5000, "float64", 2 * 5000),
        ("sum(a[m, n] * b[n, k] for n in N)", 100, "float32", 101),
        ("sum(a[m, n] * b[n, k] for n in N)", 5000, "float32", 4097),
        ("sum(max(a[m, n], -b[n, k]) for n in N)", 200, "float32", 64),
        ("sum(a[m, n] for n in N if k == n % 2)", 40, "float32", 20),
        ("sum(a[m, n] * b[j, k] for n in N for j in N if j == n)", 100, "float32", 101),
    ],
)
@pytest.mark.parametrize("block", [None, 50])
def test_the_depth_of_a_sum_does_not_depend_on_its_blocks(value, length, acc, roundings, block):
    text = PRODUCT.replace("sum(a[m, n] * b[n, k] for n in N)", value)
    ball = Call(text, {"a": np.full((2, length), 0.5), "b": np.ones((length, 2))}, block).balls(acc)["y"]
    np.testing.assert_allclose(ball.radius / ball.value, roundings * np.finfo(acc).eps / 2, rtol=0.01)


def test_an_undecided_test_covers_both_sides_and_a_decided_one_does_not():
    ball = elementwise("5 if x[n] / 3 > 1 else 7", x=[3, 3, 4, 4]).balls()["y"]
    assert passes([5.0, 7.0, 5.0, 7.0], ball) == [True, True, True, False]
    ball = elementwise("x[n] / 3 > 1", "bool", x=[3, 3, 4, 4]).balls()["y"]
    assert passes([True, False, True, False], ball) == [True, True, True, False]
    ball = elementwise("2 * int(x[n] / 3)", "int", x=[6, 6, 6, 7, 7]).balls()["y"]
    assert passes([4, 2, 0, 4, 2], ball) == [True, True, False, True, False]


def test_an_undecided_position_covers_each_place():
    ball = elementwise("z[int(x[n] / 3)]", x=[3, 3, 3, 4], z=[10, 11, 12, 13]).balls()["y"]
    assert passes([10.0, 11.0, 13.0, 10.0], ball) == [True, True, False, False]
    ball = elementwise("sum(1 for j in N if n == int(x[j] / 3))", "int", x=[1, 3, 4, 13, 13]).balls()["y"]
    assert all(passes([1, 2, 0, 0, 2], ball)) and all(passes([2, 1, 0, 0, 2], ball))
    assert not any(passes([3, 0, 2, 1, 1], ball))


def test_only_a_near_tie_leaves_a_search_open():
    near = elementwise("argmax(x[j] / 3 for j in N)", "int", x=[0, 1, 0, 5, 5]).balls()["y"]
    assert passes([0, 1, 3, 3, 4], near) == [False, False, True, True, True]
    exact = elementwise("argmax(x[j] if j else x[j] / 3 for j in N)", "int", x=[1, 5, 5]).balls()["y"]
    assert passes([0, 1, 2], exact) == [False, True, False]


def test_nan_and_infinities_must_match_where_they_are_decided():
    ball = elementwise("log(x[n] * 0.1)", x=[-1, 0, np.inf, np.nan]).balls()["y"]
    assert all(passes([np.nan, -np.inf, np.inf, np.nan], ball))
    assert not any(passes([0, np.inf, 3e38, np.inf], ball))
    assert passes([np.nan], elementwise("x[n] + 0.1", x=[1]).balls()["y"]) == [False]
    assert passes([0.0, 1e-30], elementwise("sigmoid(x[n])", x=[-200, -200]).balls()["y"]) == [True, False]


def test_what_rounding_leaves_open_is_unbounded():
    ball = elementwise("1 / (x[n] / 3 - 1)", x=[3, 6]).balls()["y"]
    comparison = compare(np.array([np.nan, 1], F32), ball)
    assert comparison.unbounded.tolist() == [True, False] and not comparison.wrong.any()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_narrow_output_must_be_rounded_correctly(dtype):
    x = normal(1000)
    ball = elementwise("x[n] * 0.1", x=x).balls()["y"]
    right = (x * F32(0.1)).astype(dtype)
    assert all(passes(right, ball))
    assert np.mean(passes((right.view(np.uint16) + 1).view(dtype), ball)) < 0.01


def test_a_narrow_output_may_overflow():
    ball = elementwise("x[n] * 1.1", x=[7e4, 7e4]).balls()["y"]
    assert passes(np.array([np.inf, 65504], np.float16), ball) == [True, False]
