"""A new record in a table takes no name from the specs that have used it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from opsmith.core.dtypes import TOKENS
from opsmith.core.functions import FUNCTIONS
from opsmith.core.reducers import REDUCERS

BUILT_IN = list(dict.fromkeys([*FUNCTIONS, *REDUCERS]))
IN_C = [
    *TOKENS.values(),
    *(f"{name}_{suffix}" for name, function in FUNCTIONS.items() for suffix in function.opencl),
    *(reducer.symbol(kind) for reducer in REDUCERS.values() for kind in reducer.folds),
]
NAMES = list(dict.fromkeys([*BUILT_IN, *(dtype.name for dtype in TOKENS), *IN_C]))
X, DY = np.float32([0.25, 0.5, 2]), np.float32([1, -2, 3])


@pytest.fixture(autouse=True)
def no_probe(monkeypatch):
    monkeypatch.setenv("OPSMITH_VERIFY", "off")


def assert_computes(op, y, dx, **arguments):
    for half in (lambda op: op, lambda op: op.reference):
        assert_allclose(half(op)(x=X, **arguments), y, rtol=1e-4)
        assert_allclose(half(op.gradient)(x=X, dy=DY, **arguments), dx * DY, rtol=1e-4)


def spec(lines, inputs="", more=""):
    compute = "".join(f"  {line}\n" for line in lines)
    return f"inputs: {{x: N, {inputs}}}\noutputs: {{y: N}}\ngradient: [x]\n{more}\ncompute: |\n{compute}"


def test_a_helper_wins_over_a_built_in_but_not_in_a_derivative(make_operator):
    # The derivative of `**` calls the real `log`, and that of a mean with a test the real `sum`.
    lines = ["t[n] = x[n] ** x[n] + mean(x[j] for j in N if j == n)"]
    lines += [f"def {name}(a, b, c): return a * b + c" for name in BUILT_IN]
    lines.append(f"y[n] = t[n] + {' + '.join(f'{name}(x[n], 2, 1)' for name in BUILT_IN)}")
    count = len(BUILT_IN)
    y, dx = X**X + X + count * (2 * X + 1), X**X * (np.log(X) + 1) + 1 + 2 * count
    assert_computes(make_operator(spec(lines)), y, dx)


@pytest.mark.slow
@pytest.mark.parametrize("role", ["input", "param", "temporary", "index"])
def test_a_value_may_have_the_name_of_a_built_in(make_operator, role):
    # Each function is called too, on a constant and on data.
    calls = (
        f"{name}({', '.join([operand] * len(function.arguments))})"
        for name, function in FUNCTIONS.items()
        for operand in ("0.5", "x[n]")
    )
    zero = f"0 * ({' + '.join(calls)})"
    arguments = dict.fromkeys(NAMES, np.float32(2)) if role in ("input", "param") else {}
    terms = [f"sum(x[{name}] for {name} in N if {name} == n) * 2" for name in NAMES]
    if role != "index":
        terms = [f"{name}[n]" if role == "temporary" else f"{name} * x[n]" for name in NAMES]
    lines = [f"{name}[n] = 2 * x[n]" for name in NAMES if role == "temporary"]
    lines += [f"part{n}[n] = {' + '.join(terms[n::4])}" for n in range(4)]
    lines.append(f"y[n] = part0[n] + part1[n] + part2[n] + part3[n] + {zero}")
    inputs = ", ".join(f'{name}: ""' for name in NAMES if role == "input")
    params = ", ".join(f"{name}: float" for name in NAMES if role == "param")
    op = make_operator(spec(lines, inputs, f"params: {{{params}}}"))
    assert_computes(op, 2 * len(NAMES) * X, 2 * len(NAMES), **arguments)
