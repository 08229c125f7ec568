"""Each form of statement and expression, in both halves, against values worked out on paper."""

import math

import numpy as np
import pytest
from numpy import float32 as floats
from numpy import inf, nan

from arranging import assert_matches, assert_results

LOWEST, HIGHEST = -(2**63), 2**63 - 1
TYPES = {"b": "bool", "i": "int", "f": "float"}


def tabulate(run, table, shape, inputs, **declared):
    """Builds one spec with an output for each expression of the table, and checks them all."""
    indices = ", ".join(shape.lower().replace("...", "").split())
    kinds = [TYPES[np.asarray(values).dtype.kind] for values in table.values()]
    lines = [f"{key}: {text}" for key, text in declared.items()]
    lines += ["inputs:", *(f"  {text}" for text in inputs), "outputs:"]
    lines += [f"  y{i}: {{shape: {shape}, dtype: {kind}}}" for i, kind in enumerate(kinds)]
    lines += ["compute: |", *(f"  y{i}[{indices}] = {text}" for i, text in enumerate(table))]
    for (text, expected), got in zip(table.items(), run("\n".join(lines), *inputs.values()), strict=True):
        assert_matches(got, expected, name=text)


def test_float_operators(run):
    table = {
        "a[n] + b[n] * 2 - 1": [10.5, -4.5, 2.5, -12.5],
        "-a[n] / +b[n]": [-3.75, 3.75, 3.75, -3.75],
        "a[n] // b[n]": [3.0, -4, -4, 3],
        "a[n] % b[n]": [1.5, 0.5, -0.5, -1.5],
        "a[n] ** 2": [56.25] * 4,
        "-b[n] ** 3": [-8.0, -8, 8, 8],
        "b[n] ** b[n]": [4, 4, 0.25, 0.25],
        "(2 * b[n]) ** 0.5": [2, 2, nan, nan],
        "2 ** -b[n]": [0.25, 0.25, 4, 4],
        "a[n] / (b[n] - 2)": [inf, -inf, -1.875, 1.875],
    }
    tabulate(run, table, "N", {"a: N": floats([7.5, -7.5, 7.5, -7.5]), "b: N": floats([2, 2, -2, -2])})


def test_integer_operators(run):
    table = {
        "a[n] // b[n]": [3, -4, -4, 3, 0],
        "a[n] % b[n]": [1, 1, -1, -1, 0],
        "a[n] // 4": [1, -2, 1, -2, 0],
        "a[n] % 4": [3, 1, 3, 1, 1],
        "a[n] / b[n]": [3.5, -3.5, -3.5, 3.5, inf],
        "a[n] ** b[n]": [49, 49, 0, 0, 1],
        "b[n] ** -1": [0.5, 0.5, -0.5, -0.5, inf],
        "a[n] * 1000000007 * 1000000009": [v * 1000000007 * 1000000009 for v in (7, -7, 7, -7, 1)],
        "a[n] * a[n] ** 12": [7**13, -(7**13), 7**13, -(7**13), 1],
        "n * 2000000000": [0, 2000000000, 4000000000, 6000000000, 8000000000],
        "(a[n] > 0) + (b[n] > 0) - True": [1, 0, 0, -1, 0],
        "-(a[n] > 0)": [-1, 0, -1, 0, -1],
        "abs(a[n]) * sign(b[n])": [7, 7, -7, -7, 0],
        "max(a[n], b[n]) + 10 * min(a[n], b[n])": [27, -68, -13, -72, 1],
        "a[n] + 2 ** 53 + 1 > a[n] + 2 ** 53": [True] * 5,
    }
    inputs = {
        "a: {shape: N, dtype: int, values: -7..8}": np.int32([7, -7, 7, -7, 1]),
        "b: {shape: N, dtype: int, values: -2..3}": np.int64([2, 2, -2, -2, 0]),
    }
    tabulate(run, table, "N", inputs)


def test_comparisons_and_logic(run):
    yes, no = True, False
    table = {
        "x[n] == 1": [no, yes, no, no],
        "x[n] != 1": [yes, no, yes, yes],
        "x[n] < 1": [yes, no, no, no],
        "x[n] <= 1": [yes, yes, no, no],
        "x[n] > 1": [no, no, yes, no],
        "not x[n] >= 1": [yes, no, no, yes],
        "0 < x[n] < 2": [no, yes, no, no],
        "x[n] < 1 or x[n] > 1 and m[n]": [yes, no, yes, no],
        "m[n] == (x[n] > 0)": [yes, no, yes, no],
        "1 if x[n] else 5": [5, 1, 1, 1],
        "log(x[n]) if x[n] > 0 else -1 if m[n] else -2": [-2, 0, math.log(2), -1],
    }
    inputs = {"x: N": floats([0, 1, 2, nan]), "m: {shape: N, dtype: bool}": np.array([no, no, yes, yes])}
    tabulate(run, table, "N", inputs)


def test_smooth_functions(run):
    points = [0.25, 1.0, 3.5]
    names = ("sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tanh", "erf")
    table = {f"{name}(x[n])": [getattr(math, name)(x) for x in points] for name in names}
    table |= {
        "rsqrt(x[n])": [2, 1, 3.5**-0.5],
        "sigmoid(-x[n])": [1 / (1 + math.exp(x)) for x in points],
        "sigmoid(400 * (x[n] - 1))": [0, 0.5, 1],
        "tanh(400 * (x[n] - 1))": [-1.0, 0, 1],
        "expm1(x[n] * 1e-12) * 1e12": points,
        "log1p(x[n] * 1e-12) * 1e12": points,
        "sqrt(n) * pi": [0, math.pi, math.pi * 2**0.5],
    }
    tabulate(run, table, "N", {"x: N": floats(points)})


def test_stepped_functions_and_special_values(run):
    table = {
        "abs(x[n])": [2.5, 0.5, 0, 1.5, 2.5, inf, inf, nan],
        "sign(x[n])": [-1, -1, 0, 1, 1, 1, -1, nan],
        "floor(x[n])": [-3, -1, 0, 1, 2, inf, -inf, nan],
        "ceil(x[n])": [-2, 0, 0, 2, 3, inf, -inf, nan],
        "round(x[n])": [-2, 0, 0, 2, 2, inf, -inf, nan],
        "int(x[n])": [-2, 0, 0, 1, 2, HIGHEST, LOWEST, 0],
        "float(n) // 3 + floor(n) / 2": [0, 0.5, 1, 2.5, 3, 3.5, 5, 5.5],
        "isnan(x[n])": [False] * 7 + [True],
        "isinf(x[n])": [False] * 5 + [True, True, False],
        "max(x[n], 0)": [0, 0, 0, 1.5, 2.5, inf, 0, nan],
        "min(0, x[n])": [-2.5, -0.5, 0, 0, 0, 0, -inf, nan],
        "max(nan, x[n])": [nan] * 8,
        "min(x[n], -inf)": [-inf] * 7 + [nan],
        "0 * x[n]": [0] * 5 + [nan] * 3,
    }
    tabulate(run, table, "N", {"x: N": floats([-2.5, -0.5, 0, 1.5, 2.5, inf, -inf, nan])})


def test_reductions_of_floats(run):
    table = {
        "sum(x[n, i] for i in I)": [6, nan, -inf],
        "mean(x[n, i] for i in I)": [1.5, nan, -inf],
        "prod(x[n, i] for i in I)": [-9, nan, inf],
        "max(x[n, i] for i in I)": [3, nan, -inf],
        "min(x[n, i] for i in I)": [-1, nan, -inf],
        "argmax(x[n, i] for i in I)": [1, 1, 0],
        "argmin(x[n, i] for i in I)": [2, 1, 0],
        "any(x[n, i] > 4 for i in I)": [False, True, False],
        "all(x[n, i] < 4 for i in I)": [True, False, True],
        "sum(x[n, i] > 0 for i in I)": [3, 2, 0],
    }
    tabulate(run, table, "N", {"x: N I": floats([[1, 3, -1, 3], [5, nan, 9, nan], [-inf] * 4])})


@pytest.mark.parametrize("how", ["filtered", "empty"])
def test_reductions_of_no_terms(run, how):
    terms = "for i in I if x[n, i] > 5"
    table = {
        f"sum(x[n, i] {terms})": [0.0],
        f"mean(x[n, i] {terms})": [nan],
        f"prod(x[n, i] {terms})": [1.0],
        f"max(x[n, i] {terms})": [-inf],
        f"min(x[n, i] {terms})": [inf],
        f"argmax(x[n, i] {terms})": [-1],
        f"argmin(x[n, i] {terms})": [-1],
        f"any(x[n, i] < 5 {terms})": [False],
        f"all(x[n, i] > 5 {terms})": [True],
        f"max(i {terms})": [LOWEST],
        f"min(i {terms})": [HIGHEST],
    }
    tabulate(run, table, "N", {"x: N I": np.ones((1, 3 if how == "filtered" else 0), np.float32)})


def test_reductions_with_conditions_and_over_integers(run):
    table = {
        "mean(v[n, s] for s in S if v[n, s] > 2)": [6.0],
        "argmax(v[n, s] for s in S if v[n, s] < 9)": [4],
        "argmin(v[n, s] for s in S if flat(s, S) > 1)": [2],
        "argmax(-inf for s in S if v[n, s] == 9)": [1],
        "argmin(2 ** 62 + v[n, s] for s in S)": [0],
        "sum(2 ** 53 + v[n, s] for s in S)": [6 * 2**53 + 27],
        "prod(v[n, s] for s in S if v[n, s] != 2 if v[n, s] != 3)": [324],
        "max(-v[n, s] for s in S) + 10 * min(v[n, s] for s in S)": [9],
    }
    values = np.int32([[[1, 9, 2], [3, 6, 6]]])
    tabulate(run, table, "N", {"v: {shape: N S..., dtype: int, values: 0..10}": values})


def test_reductions_anywhere_in_an_expression(run):
    table = {
        "sum(max(x[j, i] for j in N) * x[n, i] for i in I)": [11.0, 25],
        "sum(x[j, i] for j in N if j <= n for i in I)": [3.0, 10],
        "x[n, argmin(x[j, 0] for j in N)] - mean(x[n, i] for i in I)": [-0.5, -0.5],
        "sum(1 for i in I if x[n, i] > mean(x[j, i] for j in N))": [0, 2],
        "sum(x[n, i] for i in I) if n else -1": [-1.0, 7],
    }
    tabulate(run, table, "N", {"x: N I": floats([[1, 2], [3, 4]])})


def test_groups_compute_axis_by_axis(run):
    yes, no = True, False
    table = {
        "flat(h, H)": [[0, 1, 2], [3, 4, 5]],
        "size(H - h)": [[6, 4, 2], [3, 2, 1]],
        "size(H + 1) + size(h)": [[12, 12, 12], [12, 13, 14]],
        "x[H - 1 - h]": [[15.0, 14, 13], [12, 11, 10]],
        "x[min(h + 1, H - 1)]": [[14.0, 15, 15], [14, 15, 15]],
        "x[max(h - 1, 0)]": [[10.0, 10, 11], [10, 10, 11]],
        "x[(h + 1) % H]": [[14.0, 15, 13], [11, 12, 10]],
        "x[h // 2]": [[10.0, 10, 11], [10, 10, 11]],
        "x[1]": [[14.0] * 3] * 2,
        "x[h if x[h] > 12 else H - 1]": [[15.0, 15, 15], [13, 14, 15]],
        "h >= 1": [[no, no, no], [no, yes, yes]],
        "h < 1": [[yes, no, no], [no, no, no]],
        "h == 1": [[no, no, no], [no, yes, no]],
        "h != 1": [[yes, yes, yes], [yes, no, yes]],
        "0 < h + 1 < H": [[yes, yes, no], [no, no, no]],
    }
    tabulate(run, table, "H...", {"x: H...": floats([[10, 11, 12], [13, 14, 15]])})


def test_equations(run):
    table = {
        "sum(x[p] for p in P if h == 2 * p + 1)": [0.0, 1, 0, 10, 0, 100],
        "sum(x[p] for p in P if 4 - 2 * p == h)": [100.0, 0, 10, 0, 1, 0],
        "sum(x[p] * (r + 1) for p in P for r in P if h == 2 * p + r - 1)": [2.0, 13, 20, 130, 200, 300],
        "sum(x[p] for p in P if h == p + 1 and x[p] > 5)": [0.0, 0, 10, 100, 0, 0],
        "sum(x[p] for p in P if h == p or h == p + 3)": [1.0, 10, 100, 1, 10, 100],
        "sum(x[p] for p in P if h == p * p)": [1.0, 10, 0, 0, 100, 0],
        "sum(x[p] for p in P if h == 0 * p + 2)": [0.0, 0, 111, 0, 0, 0],
        "sum(x[p] for p in P if h == (P - 3) * p + 2)": [0.0, 0, 111, 0, 0, 0],
        "sum(x[p] for p in P if h // 2 == p)": [1.0, 1, 10, 10, 100, 100],
        "sum(x[p] for p in P if to[p] == h)": [0.0, 10, 0, 0, 101, 0],
        "mean(x[p] for p in P for r in P if h == p + r)": [1, 5.5, 37, 55, 100, nan],
        "max(x[p] for p in P for r in P if h == p + r)": [1, 10, 100, 100, 100, -inf],
        "argmax(x[p] for p in P if h == 2 * p)": [0, -1, 1, -1, 2, -1],
    }
    inputs = {"x: P": floats([1, 10, 100]), "to: {shape: P, dtype: int, values: 0..H}": np.int64([4, 1, 4])}
    tabulate(run, table, "H", inputs, dims="{H: 2 * P}")


def test_a_read_that_is_not_evaluated_cannot_fail(run):
    table = {
        "x[n + 1] if n + 1 < N else -1": [2.0, 3, -1],
        "n > 0 and x[n - 1] > 1": [False, False, True],
        "n == 0 or x[n - 1] > 1": [True, False, True],
        "0 < n < x[n - 1] + 1": [False, True, True],
        "sum(x[n - j] for j in N if j <= n)": [1.0, 3, 6],
        "sum(1 for j in N if j <= n and x[n - j] > 1)": [0, 1, 2],
        "sum(x[j + 5] for j in E)": [0.0, 0, 0],
        "sum(x[j + 1] for j in N) if x[n] > 5 else 0": [0.0, 0, 0],
    }
    tabulate(run, table, "N", {"x: N": floats([1, 2, 3])}, dims="{E: 0}")


def test_each_factor_is_checked_on_its_own(run):
    spec = """
        params: {shift: int}
        dims: {G: 2}
        inputs:
          x: {shape: (G K), outside: nan}
        outputs: {y: (G K)}
        compute: y[g, k] = x[g, k + shift]
    """
    assert_results(run(spec, floats([1, 2, 3, 4]), shift=1), y=[2, nan, 4, nan])
    assert_results(run(spec, floats([1, 2, 3, 4]), shift=-1), y=[nan, 1, nan, 3])


@pytest.mark.parametrize("place", [-1, 3, 2**32, -(2**32), 2**62])
def test_a_read_outside_is_an_index_error(run, place):
    spec = """
        inputs:
          x: N
          at: {shape: M, dtype: int, values: 0..N}
        outputs: {y: M}
        compute: y[m] = x[at[m]]
    """
    with pytest.raises(IndexError):
        run(spec, floats([5, 6, 7]), np.int64([0, place]))
    assert_results(run(spec, floats([5, 6, 7]), np.int64([2, 0])), y=[7, 5])


def test_only_what_the_wanted_outputs_need_is_evaluated(run):
    spec = """
        inputs: {x: N}
        outputs: {same: N, next: N}
        compute: |
          ahead[n] = x[n + 1]
          same[n] = x[n]
          next[n] = ahead[n] if n < N - 1 else 0
    """
    assert_results(run(spec, floats([5, 6]), outputs="same"), same=[5, 6])
    with pytest.raises(IndexError):
        run(spec, floats([5, 6]), outputs="next")


def test_temporaries_have_the_type_of_their_expression(run):
    spec = """
        inputs: {x: N I}
        outputs:
          y: N
          z: {shape: N, dtype: int}
        compute: |
          best[n] = argmax(x[n, i] for i in I)
          late[n] = best[n] > 0
          huge[n] = 2 ** 60 + best[n]
          y[n] = x[N - 1 - n, best[n]] + late[n]
          z[n] = huge[N - 1 - n] % 2 ** 30
    """
    assert_results(run(spec, floats([[1, 2, 3], [9, 8, 7]])), y=[8, 1], z=[0, 2])


def test_helpers(run):
    spec = """
        params:
          power: {type: int, default: 2}
          mode: {type: choice, of: [plain, negated], default: plain}
        inputs: {x: N}
        outputs: {y: N}
        compute: |
          def signed(how, v): return -v if how == "negated" else v
          def total(upto): return sum(x[j] ** power for j in N if j <= upto)
          def share(j): return signed(mode, total(j)) / N
          def first(a, b): return a

          y[n] = share(n) + sum(total(j) for j in N) + first(0, x[N])
    """
    assert_results(run(spec, floats([2, 4])), y=[26, 34])
    assert_results(run(spec, floats([2, 4]), power=1, mode="negated"), y=[7, 5])
