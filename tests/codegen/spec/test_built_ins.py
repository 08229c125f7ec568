"""Built-in functions and reducers, bit operations, tables, literal lengths and random numbers."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

from arranging import normal
from interpreter import philox

ENDS = [-inf, -3e38, -1e20, -800, -104, -30, -5.5, -1, -1e-30, 0, 0.25, 1, 17, 90, 800, 1e20, 3e38, inf]
ACTIVATIONS = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
    "mish": F.mish,
    "softplus": lambda x: F.softplus(x, threshold=700),
}
OTHERS = {
    "log2(abs(x[n]))": lambda x, z: x.abs().log2(),
    "log10(abs(x[n]))": lambda x, z: x.abs().log10(),
    "tan(x[n])": lambda x, z: x.tan(),
    "erfc(x[n])": lambda x, z: x.erfc(),
    "atan2(x[n], z[n])": torch.atan2,
    "atan2(z[n], x[n])": lambda x, z: torch.atan2(z, x),
    "clamp(x[n], -0.5, z[n])": lambda x, z: x.clamp(torch.tensor(-0.5), z),
    "clamp(x[n], z[n], 1)": lambda x, z: x.clamp(z, torch.tensor(1.0)),
}


@pytest.fixture(autouse=True)
def no_probe(monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "off")


def spec(values, inputs, shape="N", more="", dtype="float"):
    indices = ", ".join(shape.lower().split())
    outputs = ", ".join(f"y{nth}: {{shape: {shape}, dtype: {dtype}}}" for nth in range(len(values)))
    lines = "".join(f"  y{nth}[{indices}] = {value}\n" for nth, value in enumerate(values))
    return f"inputs: {{{inputs}}}\noutputs: {{{outputs}}}\n{more}\ncompute: |\n{lines}"


def test_an_activation_and_its_slope_are_finite_wherever_the_true_ones_are(half, make_operator):
    # Each has a row of its own, so that one gradient gives all the slopes.
    rows = " else ".join(f"{name}(x[m, n]) if m == {row}" for row, name in enumerate(ACTIVATIONS))
    op = make_operator(spec([f"{rows} else 0"], "x: M N", "M N", "gradient: [x]"))
    x = np.tile(np.float32([*ENDS, nan]), (len(ACTIVATIONS), 1))
    y, slopes = half(op)(x), half(op.gradient)(x, np.ones_like(x))
    for row, (name, function) in enumerate(ACTIVATIONS.items()):
        near = torch.tensor(np.clip(x[row, :-1], -600, 600), dtype=torch.float64, requires_grad=True)
        function(near).sum().backward()
        expected = np.where(x[row, :-1] > 600, x[row, :-1], function(near).detach())
        assert_allclose(y[row], [*expected, nan], rtol=1e-5, atol=1e-6, err_msg=name)
        assert_allclose(slopes[row, :-1], near.grad, rtol=1e-5, atol=1e-5, err_msg=name)


def test_other_functions_and_their_gradients_are_pytorchs(half, make_operator):
    rows = " else ".join(f"{text} if m == {row}" for row, text in enumerate(OTHERS)).replace("[n]", "[m, n]")
    op = make_operator(spec([f"{rows} else 0"], "x: M N, z: M N", "M N", "gradient: [x, z]"))
    x, z = (
        np.tile(np.float32(row), (len(OTHERS), 1)) for row in ([-2, -0.5, 0.3, 1, 1.5], [-1, 2, 0.3, 3, -4])
    )
    x[5], z[5] = 1e30 * x[5], 1e30 * z[5]  # whose squares overflow
    y, (dx, dz) = half(op)(x, z), half(op.gradient)(x, z, np.ones_like(x))
    for row, (text, function) in enumerate(OTHERS.items()):
        inputs = [torch.tensor(array[row], dtype=torch.float64, requires_grad=True) for array in (x, z)]
        expected = function(*inputs)
        slopes = torch.autograd.grad(expected.sum(), inputs, materialize_grads=True)
        assert_allclose([y[row], dx[row], dz[row]], [expected.detach(), *slopes], rtol=1e-5, err_msg=text)


def test_var_and_logsumexp(half, make_operator):
    values = ["var(x[m, n] for n in N)", "logsumexp(x[m, n] for n in N)", "var(x[m, n] for n in N if n > 0)"]
    op = make_operator(spec(values, "x: M N", "M", "gradient: [x]"))
    x = np.float32([[1, 2, 6], [1001, 1002, 1006], [-inf, 0, 0], [-inf, -inf, -inf], [inf, 1, 1]])
    variance, total, of_two = half(op)(x)
    assert_allclose(variance, [14 / 3, 14 / 3, nan, nan, nan], rtol=1e-5)
    assert_allclose(total, torch.tensor(x).logsumexp(1), rtol=1e-6)
    assert_allclose(of_two, [4, 4, 0, nan, 0])
    assert_allclose(
        half(op.gradient)(x[:2], dy1=np.float32([1, 1])), torch.tensor(x[:2]).softmax(1), rtol=1e-5
    )
    assert_allclose(half(op.gradient)(x[:2], dy0=np.float32([3, 3])), [[-4, -2, 6]] * 2, rtol=1e-4)
    assert "argmax" not in (op.gradient.folder / "spec.yaml").read_text()
    assert " row " in op.verify(normal(3, 64), outputs=["y0", "y1"]).plan


def test_bit_operations(run):
    a, b = np.array([-6, 5, -1, 2**62, -7, 9, 3]), np.array([1, 63, 64, 1, -1, 2**40, 0])
    table = {
        "a[n] & b[n] | 8": a & b | 8,
        "a[n] ^ ~b[n]": a ^ ~b,
        "a[n] << b[n]": [-12, -(2**63), 0, -(2**63), 0, 0, 3],
        "a[n] >> b[n]": [-3, 0, -1, 2**61, -1, 0, 3],
        "a[n] & 1 == 1": a & 1,
        "(a[n] > 0) & (b[n] > 1)": [0, 1, 0, 0, 0, 1, 0],
        "n + (p << 2) + (p >> -1) + (p << 64) + (p & 6)": np.arange(7) - 12 - 1 + 4,
    }
    tensor = "{shape: N, dtype: int, values: -9..9}"
    text = spec(list(table), f"a: {tensor}, b: {tensor}", more="params: {p: int}", dtype="int")
    for (name, expected), got in zip(table.items(), run(text, a, b, p=-3), strict=True):
        assert_array_equal(got, expected, err_msg=name, strict=isinstance(expected, np.ndarray))


def test_a_table_is_read_and_checked(half, make_operator):
    value = "x[n] * [0.5, 1, -2][k[n]] + sum([1, 10, 100][i] * i for i in range(3)) + [7, 8][1]"
    op = make_operator(spec([value], "x: N, k: {shape: N, dtype: int, values: 0..3}", more="gradient: [x]"))
    x, k = np.float32([2, 3, 4]), np.array([2, 0, 1])
    assert_array_equal(half(op)(x, k), [214, 219.5, 222])
    assert_array_equal(half(op.gradient)(x, k, x), [-4, 1.5, 4])
    for bad in (3, -1):
        with pytest.raises(IndexError, match="table"):
            half(op)(x, np.array([0, bad, 0]))


@pytest.mark.slow
def test_literal_lengths(half, make_operator):
    op = make_operator("""
        inputs: {x: N 2, turn: 2 2}
        outputs: {y: N (2 2), length: N 1}
        gradient: [x, turn]
        compute: |
          t[n, 0] = sum(turn[0, i] * x[n, i] for i in range(2))
          t[n, 1] = t[n, 0] + x[n, 1]
          y[n, 1, 0] = t[n, 1]
          y[n, 0, 0] = t[n, 0]
          y[n, 0, 1] = n
          y[n, 1, 1] = y[n, 0, 0] * turn[1, 1]
          length[n, 0] = sum(t[n, i] for i in range(2))
    """)
    x, turn = np.float32([[1, 2], [3, 4]]), np.float32([[1, 10], [0, 2]])
    y, length = half(op)(x, turn)
    assert_array_equal(y, [[21, 0, 23, 42], [43, 1, 47, 86]])
    assert_array_equal(length, [[44], [90]])
    dx, dturn = half(op.gradient)(x, turn, np.ones((2, 4), np.float32))
    assert_array_equal(dx, [[4, 41], [4, 41]])
    assert_array_equal(dturn, [[16, 24], [0, 64]])
    with pytest.raises(ValueError, match=r"x: expected shape .* = 2"):
        half(op)(np.zeros((2, 3), np.float32), turn)


def test_philox_gives_the_known_answer_of_its_authors():
    assert philox(0, 0) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@pytest.mark.parametrize("seed", [0, 42, -1, 2**40 + 3])
def test_random_numbers_are_those_of_philox(run, seed):
    values = ["uniform(seed, start[0] + n) + 0 * x[n]", "normal(start[1], n)", "uniform(seed, 5)"]
    inputs = "x: N, start: {shape: 2, dtype: int, values: 0..99}"
    text = spec(values, inputs, more="params: {seed: int}")

    def uniform(seed, position):
        return (philox(position // 4, seed)[position % 4] >> 8) / 2**24

    for start in (0, 2**34 - 5):
        drawn, bell, one = run(text, np.zeros(11, np.float32), np.array([start, seed]), seed=seed)
        assert drawn.tolist() == [uniform(seed, start + n) for n in range(11)]
        assert one.tolist() == [uniform(seed, 5)] * 11
    radii = [math.sqrt(-2 * math.log(1 - uniform(seed, 2 * n))) for n in range(11)]
    assert_allclose(
        bell, [r * math.cos(2 * math.pi * uniform(seed, 2 * n + 1)) for n, r in enumerate(radii)], atol=1e-5
    )


@pytest.mark.slow
def test_last(half, make_operator):
    op = make_operator("""
        inputs: {x: N, rows: T, place: {shape: T, dtype: int, values: 0..N}, image: S...}
        outputs: {put: N, filled: N, of_group: N, of_two: N}
        gradient: [x, rows]
        compute: |
          put[n] = last((rows[t] for t in T if n == place[t]), default=x[n])
          filled[n] = last((x[j] for j in N if j <= n and not isnan(x[j])), default=-1)
          of_group[n] = last((image[s] for s in S if image[s] < n), default=9)
          of_two[n] = last((10 * t + j for t in T for j in N if t + j == n and j > 0), default=-1)
    """)
    arguments = (
        np.float32([nan, 2, nan, 4]),
        np.float32([5, 6, 7]),
        np.array([2, 0, 2]),
        np.float32([[0, 2], [1, 3]]),
    )
    assert_array_equal(half(op)(*arguments), [[6, 2, 7, 4], [-1, 2, 2, 4], [9, 0, 1, 1], [-1, 1, 11, 21]])
    dx, drows = half(op.gradient)(*arguments, dput=np.float32([1, 2, 3, 4]))
    assert (dx.tolist(), drows.tolist()) == ([0, 2, 0, 4], [0, 1, 3])
