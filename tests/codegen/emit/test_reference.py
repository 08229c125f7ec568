"""Generated references against an interpreter of the typed statements."""

import ast
import sys
import tracemalloc
from collections import Counter
from random import Random

import numpy as np
import pytest

from interpreter import Call, outcome, small_call, spec_of
from opsmith_codegen.emit.reference import render_reference

HEAD = """
params:
  stride: {type: ints, per: H, default: 2}
  flag: {type: bool, default: true}
  zero: {type: int, default: 0}
dims:
  H: {rank: 2}
  R: {rank: H}
inputs:
  a: M N
  b: N K
  v: N
  padded: {shape: N, outside: -7}
  image: K H...
  taps: M K R...
  ids: {shape: N, dtype: int, values: 0..M}
  mask: {shape: M N, dtype: bool}
"""

# (the output's shape and dtype, statements)
FORMS = [
    ("M K", "float", "y[m, k] = sum(a[m, n] * b[n, k] for n in N)"),
    ("M K", "float", "y[m, k] = sum(a[m, n] * b[n, k] for n in N if n <= m)"),
    ("M K", "float", "y[m, k] = sum(a[m, n] * b[n, k] for n in N if mask[m, n] and n != k)"),
    ("M K", "float", "y[m, k] = sum(a[m, n] * b[j, k] for n in N for j in N)"),
    ("M K", "float", "y[m, k] = sum(a[m, n] * b[j, k] for n in N for j in N if j + 1 == 2 * n)"),
    ("M K", "float", "y[m, k] = mean(a[m, n] * b[n, k] for n in N if m > k)"),
    ("M K", "int", "y[m, k] = sum(int(a[m, n] * 3) % 5 * (ids[n] + k) for n in N if v[n] > 0)"),
    ("M K", "float", "y[m, k] = prod(a[m, n] - b[n, k] for n in N if m == n % 2)"),
    ("M K", "int", "y[m, k] = argmin(abs(a[m, n] - b[n, k]) for n in N if mask[m, n])"),
    ("M K", "int", "y[m, k] = argmax(-inf if n > k else a[m, n] for n in N if n > m)"),
    ("M K", "float", "y[m, k] = sum(b[n, k] for n in N if m == ids[n])"),
    ("M K", "float", "y[m, k] = mean(b[n, k] for n in N if ids[n] - 1 == m)"),
    ("M K", "float", "y[m, k] = max(v[n] + a[m, n] for n in N if m == ids[n] and n // 2 == k)"),
    ("M K", "bool", "y[m, k] = all(b[n, k] > 0 for n in N if m == ids[n])"),
    ("M K", "float", "y[m, k] = sum(sum(b[n, k] for n in N if j == ids[n]) * a[m, 0] * j for j in M)"),
    ("M", "int", "y[m] = sum(1 for n in N if m == int(floor(v[n] * 2)))"),
    ("M", "float", "t[n] = sum(b[n, k] for k in K)\ny[m] = sum(t[n] for n in N if m == ids[n])"),
    ("M", "float", "y[m] = sum(a[m, n] for n in N if n == m + 1)"),
    ("M", "float", "y[m] = sum(exp(a[m, n] * b[n, k] - max(v[j] for j in N)) for n in N for k in K)"),
    ("M", "float", "y[m] = sum(v[n + 1] for n in N if m == n) if m < N - 1 else 0"),
    ("M", "int", "y[m] = ids[argmax(a[m, n] / 3 for n in N)]"),
    ("N", "float", "y[n] = a[ids[n], n] + padded[n - 2] + padded[99]"),
    ("N", "float", "y[n] = v[int(n / 3 * 3)]"),
    ("N", "float", "y[n] = v[n + 1] if n + 1 < N and v[n + 1] > 0 else v[n - 1] if n else nan"),
    ("N", "float", "y[n] = v[n] if flag else v[n + N]"),
    ("N", "bool", "y[n] = n == 0 or v[n - 1] < v[n]"),
    ("N", "int", "y[n] = n // zero + 7 % zero + (ids[n] - 1) ** (n - 2) + int(v[n] * 1e30) // 2"),
    ("N", "float", "y[n] = v[n] // 0.3 + v[n] % -0.7 + 1 / (zero + 1) + (-2.0) ** n"),
    ("", "float", "y = 1 / zero + 0.0**-1 + erf(0.5) + (not flag)"),
    ("", "bool", "y = not (flag if v[0] > 0 else not flag)"),
    (
        "M H...",
        "float",
        "y[m, h] = sum(image[k, p] * taps[m, k, r] for k in K for r in R for p in H"
        " if h == p * stride + r - 1)",
    ),
    (
        "M H...",
        "float",
        "y[m, h] = sum(image[k, h + r] * taps[m, k, r] for k in K for r in R if h + r < H)",
    ),
    ("K H...", "int", "y[k, h] = argmax(image[k, min(h + r, H - 1)] for r in R) + flat(1, H)"),
    ("K H...", "float", "y[k, h] = sum(b[n, k] for n in N if h == ids[n])"),
    ("K H...", "float", "y[k, h] = sum(b[n, k] for n in N if flat(h, H) == 7 * ids[n] - 1)"),
    ("K H...", "float", "y[k, h] = max(b[n, k] for n in N if flat(h, H) + 1 == int(n / 3 * 9))"),
    ("N", "float", "y[n] = sum(image[k, h] for k in K for h in H if flat(h, H) == 7 * ids[n] + k)"),
    ("K H...", "float", "at[h] = int(floor((h + 0.5) / stride))\ny[k, h] = image[k, at[h]] + image[k, 0]"),
]


def spec_with(shape, dtype, compute, head=HEAD):
    statements = "".join(f"  {line}\n" for line in compute.splitlines())
    return f'{head}outputs:\n  y: {{shape: "{shape}", dtype: {dtype}}}\ncompute: |\n{statements}'


def data(rng, special=False, m=3, n=5, k=2):
    shapes = {"a": (m, n), "b": (n, k), "v": (n,), "padded": (n,), "image": (k, 4, 3), "taps": (m, k, 2, 2)}
    arrays = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    for array in arrays.values() if special else ():
        places = rng.random(array.shape) < 0.15
        array[places] = rng.choice([np.nan, np.inf, -np.inf, 0, 1], places.sum())
    return arrays | {"ids": rng.integers(0, max(m, 1), n), "mask": rng.random((m, n)) < 0.6}


@pytest.mark.parametrize(("shape", "dtype", "compute"), FORMS, ids=[form[2] for form in FORMS])
def test_forms(shape, dtype, compute):
    rng, text = np.random.default_rng(0), spec_with(shape, dtype, compute)
    for block in (None, 1, 7):
        for special in (False, True):
            assert outcome(Call(text, data(rng, special), block), Random(0)) == "agrees"
    for empty in ("m", "n", "k"):
        outcome(Call(text, data(rng, **{empty: 0})), Random(0))


@pytest.mark.slow
def test_random_specs():
    outcomes = Counter(outcome(small_call(rng), rng) for rng in map(Random, range(200)))
    assert outcomes["agrees"] > 180 and outcomes["out of range"], outcomes


@pytest.mark.parametrize(
    "value",
    [
        "v[n + 1]",
        "v[n - 1] if v[n] == v[n] else 0",
        "v[n] if not flag else v[N]",
        "v[n] > -inf and v[-1] > 0",
        "sum(v[j + n] for j in N if j < 2)",
        "sum(1 for j in N if v[j + 1] > 0 and j < N - 1)",
        "any(j == 0 or v[j + 1] > 0 for j in N)",
        "sum(v[j + 1] for j in N if n == j)",
    ],
)
def test_a_read_out_of_range_names_its_tensor(value):
    text = spec_with("N", "float", f"y[n] = {value}")
    with pytest.raises(IndexError, match=r"^v: "):
        Call(text, data(np.random.default_rng(0))).reference()
    assert Call(text, data(np.random.default_rng(0), n=0)).reference()["y"].size == 0


def test_only_the_statements_that_are_needed_run():
    text = "inputs: {x: N}\noutputs: {y: N, z: N}\ncompute: |\n  z[n] = x[n + 1]\n  y[n] = 2 * x[n]"
    results = Call(text, {"x": np.ones(2), "outputs": ["y"]}).reference()
    assert {name: array.tolist() for name, array in results.items()} == {"y": [2, 2]}


def test_a_result_shares_no_memory_with_an_input():
    x = np.ones(3)
    y = Call("inputs: {x: N}\noutputs: {y: N}\ncompute: y[n] = x[n]", {"x": x}).reference()["y"]
    assert y.flags.writeable and not np.shares_memory(x, y)


NAMES = "np math sum like size len set total t test slot results wanted blocks gather reference größe"


@pytest.mark.parametrize("name", NAMES.split())
def test_any_name_is_a_name(name):
    for x, p, t, i in np.where(np.eye(4, dtype=bool), name, ["x", "p", "u", "i"]):
        text = f"""
        params: {{{p}: int}}
        inputs: {{{x}: {{shape: Any Array..., default: 1}}, w: Any Array...}}
        outputs: {{y: Any, z: Any}}
        compute: |
          {t}[any] = sum({x}[{i}, s] * {p} for {i} in Any for s in Array if any == {i} // 2)
          y[any] = {t}[any + 1] if any + 1 < Any else size(Array)
          z[any] = max({t}[{i}] - {t}[any] for {i} in Any)
        """
        call = Call(text, {x: np.arange(8.0).reshape(4, 2), "w": np.ones((4, 2)), p: 3})
        assert call.reference()["y"].tolist() == [66, 0, 0, 2]


def test_text_stays_text():
    text = r"""
    params: {mode: {type: choice, of: ['a"b', "c'\\", "d\ne"]}}
    inputs: {x: N}
    outputs: {y: N}
    compute: |
      y[n] = x[n] + (mode == 'a"b') + 2 * (mode == "c'\\") + 4 * (mode == "d\ne")  # gather \
    """
    for mode, added in (('a"b', 1), ("c'\\", 2), ("d\ne", 4)):
        assert Call(text, {"x": np.zeros(1), "mode": mode}).reference()["y"] == added
    plain, odd = (
        render_reference(spec_of(text), banner) for banner in ("plain", "coding: utf-16\rraise\n\0")
    )
    assert ast.dump(ast.parse(odd.encode())) == ast.dump(ast.parse(plain))


def test_a_file_needs_numpy_alone_and_uses_all_that_it_holds():
    for form in FORMS:
        nodes = list(ast.walk(ast.parse(render_reference(spec_of(spec_with(*form)), "A test."))))
        modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        modules |= {node.names[0].name for node in nodes if isinstance(node, ast.Import)}
        assert {module.split(".")[0] for module in modules} - sys.stdlib_module_names == {"numpy"}
        functions = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        assert functions - {node.id for node in nodes if isinstance(node, ast.Name)} == {"reference"}


def test_the_deepest_expressions_compile():
    value = "v[n]"
    for _ in range(30):
        value = f"(1 - {value} if ids[n] else n)"
    call = Call(spec_with("N", "float", f"y[n] = {value}"), data(np.random.default_rng(0)))
    assert outcome(call, Random(0)) == "agrees"


@pytest.mark.parametrize(
    ("value", "length"),
    [
        ("sum(abs(x[n] - x[j]) for j in N)", 5000),
        ("argmin(abs(x[n] + x[j]) for j in N)", 5000),
        ("sum(x[(n + j) % N] * x[j] for j in N)", 5000),
        ("sum(x[j] for j in N if n == j // 2)", 10**6),  # its mask would have 10¹² elements
        ("sum(x[j] for j in N if j - 1 == 2 * n)", 10**6),
        ("sum(x[j] * r for j in N for r in R if n == 2 * j + r)", 10**6),
        ("sum(x[j] * r for r in R for j in N if j == 2 * n + r)", 10**6),
        ("sum(x[j] for j in N if flat(n, N) == int(x[j]))", 10**6),
    ],
)
def test_memory_follows_the_tensors_and_not_the_loops(value, length):
    call = Call(
        spec_with("N", "float", f"y[n] = {value}", "dims: {R: 3}\ninputs: {x: N}\n"), {"x": np.ones(length)}
    )
    tracemalloc.start()
    try:
        call.reference()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 80e6
