"""Tensors of int16."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsmith
from opsmith.core.dtypes import INT16
from opsmith.core.sizes import solve
from opsmith.plan.policy import Policy, forced
from opsmith.verify.data import draw_inputs

LOW, HIGH = -(2**15), 2**15 - 1
RNG = np.random.default_rng(0)
Q = RNG.integers(LOW, HIGH, (24, 40), np.int16, endpoint=True)
WIDE, W, IDS = Q.astype(np.int64), RNG.integers(-1, 2, (40, 40)).astype(np.float16), RNG.integers(0, 40, 40)

# A statement, and its value before the store.
ROWS = "q[m, n] - max(q[m, j] for j in N)", WIDE - WIDE.max(1, keepdims=True)
PRODUCT = "int(sum(q[m, j] * w[j, n] for j in N))", WIDE @ W.astype(np.int64)
CASES = {
    "map": ("int(q[m, n] * 1.5)", np.trunc(WIDE * 1.5)),
    **dict.fromkeys(("general", "row", "split", "column"), ROWS),
    **dict.fromkeys(("contraction", "direct"), PRODUCT),
    "tensor": ("int(sum(a[m, j] * w[j, n] for j in N)) * q[m, n]", (W[:24] @ W).astype(np.int64) * WIDE),
    "scan": ("sum(q[m, j] for j in N if j <= n)", WIDE.cumsum(1)),
    "scatter": ("sum(q[m, j] for j in N if n == ids[j])", WIDE @ (IDS[:, None] == np.arange(40))),
}


def spec(value):
    return f"""
        inputs:
          q: {{shape: M N, dtype: int16}}
          w: N N
          a: M N
          ids: {{shape: N, dtype: int, values: 0..N}}
        outputs: {{y: {{shape: M N, dtype: like q}}}}
        compute: y[m, n] = {value}
    """


@pytest.mark.slow
@pytest.mark.parametrize(
    ("schedule", "target"),
    [
        *((name, "gpu") for name in CASES),
        *((name, "cpu") for name in CASES if name not in ("contraction", "tensor")),
    ],
)
def test_each_schedule_loads_it_and_saturates(make_operator, schedule, target):
    value, exact = CASES[schedule]
    op = make_operator(spec(value))
    arguments = (np.asfortranarray(Q) if schedule == "column" else Q, W, W[:24], IDS)
    with forced(Policy(schedule, target=target)):
        y, report = op(*arguments), op.verify(*arguments)
    assert report.verdict == "pass" and f": {schedule} " in report.plan, str(report)
    assert y.dtype == np.int16 and exact.min() < LOW
    assert_array_equal(y, np.clip(exact, LOW, HIGH))
    assert_array_equal(op.reference(*arguments), y)


def test_a_conversion_is_narrow_only_where_the_value_fits(make_operator):
    op = make_operator("""
        inputs: {q: {shape: N, dtype: int16}}
        outputs: {twice: N, cube: N}
        compute: |
          twice[n] = 2 * q[n]
          cube[n] = q[n] * q[n] * q[n]
    """)
    assert (op.folder / "stage1.cl").read_text().count("float_of_int32") == 1
    assert_array_equal(op(np.int16([LOW, 3])), [[2 * LOW, 6], [LOW**3, 27]])


def test_data_covers_its_range(make_operator):
    signature = make_operator(spec("q[m, n]")).signature
    sizes = solve(signature, {"q": (99, 99), "w": (99, 99), "a": (99, 99), "ids": (99,)}, {})
    q = draw_inputs(signature, sizes, {"q": INT16}, "centred", 0)["q"]
    assert np.histogram(q, 8, (LOW, HIGH))[0].min() > q.size / 10


def test_a_plain_int_does_not_take_it(make_operator):
    with pytest.raises(opsmith.ArgumentError, match="ids: expected dtype int32 or int64, got int16"):
        make_operator(spec("q[m, n]"))(Q, W, W[:24], IDS.astype(np.int16))
