"""Tensors of int8 and uint8."""

import numpy as np
import pytest

import opsmith
from arranging import normal
from opsmith.backend.devices import current_device
from opsmith.core.dtypes import FLOAT32, INT8
from opsmith.core.sizes import solve
from opsmith.execute.call import describe, make_call
from opsmith.plan.policy import Policy, forced
from opsmith.verify.data import draw_inputs
from opsmith.verify.examples import check_example
from opsmith.verify.radii import Ball, compare, saturate
from opsmith.verify.radii.ball import Precision

REQUANTISE = """
    inputs:
      q: {shape: S..., dtype: [int8, uint8]}
      scale: {shape: S..., broadcast: true, values: 0.5..4}
      zero: {shape: S..., broadcast: true, dtype: [int8, uint8], default: 0}
    outputs:
      y: {shape: S..., dtype: like zero}
    compute: y[s] = int(round(q[s] * scale[s]) + zero[s])
    examples:
      - {inputs: {q: [-100, 3, 100], scale: 2}, outputs: {y: [-128, 6, 127]}}
      - {inputs: {q: [-100, 3, 100], scale: 2, zero: 128}, outputs: {y: [0, 134, 255]}}
"""
SUMS = """
    inputs:
      a: {shape: N K, dtype: int8}
      b: {shape: N K, dtype: uint8}
    outputs:
      total: {shape: N K, dtype: int8}
      dot: {shape: N, dtype: [int64, uint8]}
      later: {shape: N K, dtype: int}
    compute: |
      total[n, k] = a[n, k] + b[n, k]
      dot[n] = sum(a[n, k] * b[n, k] for k in K)
      later[n, k] = total[n, k]
"""
EVERY_BYTE = np.arange(256, dtype=np.uint8)


@pytest.mark.parametrize("runner", ["reference", "cpu", "gpu"])
def test_arithmetic_is_exact_and_only_stores_saturate(make_operator, runner):
    op = make_operator(SUMS)
    a, b = (np.ascontiguousarray(x) for x in np.meshgrid(EVERY_BYTE.view(np.int8), EVERY_BYTE, indexing="ij"))
    with forced(Policy(target=None if runner == "reference" else runner)):
        total, dot, later = (op.reference if runner == "reference" else op)(a, b)
    wide = a.astype(np.int64)
    assert total.dtype == (np.int64 if runner == "reference" else np.int8)
    np.testing.assert_array_equal(total, np.clip(wide + b, -128, 127))
    np.testing.assert_array_equal(dot, (wide * b).sum(1))
    np.testing.assert_array_equal(later, wide + b)


def test_an_output_follows_like_or_out(make_operator):
    op = make_operator(REQUANTISE)
    q, scale = np.int8([-100, 3, 100]), np.float32(2)
    signed, unsigned = op(q, scale), op(q, scale, np.uint8(128))
    assert (signed.dtype, signed.tolist()) == (np.int8, [-128, 6, 127])
    assert (unsigned.dtype, unsigned.tolist()) == (np.uint8, [0, 134, 255])
    out = np.empty(3, np.uint8)
    assert op(q, scale, out=out).tolist() == op.reference(q, scale, out=out).tolist() == [0, 6, 200]


def test_infinities_saturate_and_nan_is_zero(run):
    scale = np.float32([np.inf, -np.inf, np.nan])
    assert run(REQUANTISE, np.int8([1, 1, 1]), scale).tolist() == [127, -128, 0]


@pytest.mark.parametrize("target", ["cpu", "gpu"])
def test_conversions_are_narrow_only_where_that_changes_nothing(make_operator, target):
    op = make_operator("""
        inputs: {q: {shape: N, dtype: uint8}, x: N}
        outputs: {square: N, fourth: N, byte: {shape: N, dtype: int8}, wide: {shape: N, dtype: int}}
        compute: |
          square[n] = (q[n] - 3) * q[n]
          fourth[n] = q[n] * q[n] * q[n] * q[n]
          byte[n] = int(round(x[n]))
          wide[n] = byte[n]
    """)
    source = (op.folder / "stage1.cl").read_text()
    assert source.count("float_of_int32") == source.count("truncate_to_int32") == 1
    q = np.uint8([255, 0, 1, 2, 3, 4, 5, 6, 7])
    x = np.float32([0.5, 1.5, -2.5, 0.49999997, 8388607.5, 8388609, 2**40, -(2**40), -3.5])
    with forced(Policy(target=target)):
        square, fourth, byte, wide = op(q, x)
    np.testing.assert_array_equal(square, (q - 3.0) * q)
    np.testing.assert_array_equal(fourth, np.float32(q.astype(float) ** 4))
    np.testing.assert_array_equal(wide, np.rint(x))
    np.testing.assert_array_equal(byte, np.clip(np.rint(x), -128, 127))


def test_another_width_is_refused(make_operator):
    with pytest.raises(opsmith.ArgumentError, match="q: expected dtype int8 or uint8, got int32"):
        make_operator(REQUANTISE)(np.int32([1]), normal())


def test_a_gpu_moves_16_bytes_at_a_time(make_operator):
    op = make_operator(REQUANTISE)
    q = np.tile(EVERY_BYTE, (1024, 1))
    call = make_call(op.signature, {"q": q, "scale": np.float32(0.75)}, {}, None, None)
    (step,) = op.plan(describe(op.signature, call), current_device(), Policy(target="gpu")).steps
    assert step.choice.lanes == 16
    assert "#define q_MODE ALIGNED" in step.source and "#define y_result_MODE ALIGNED" in step.source
    with forced(Policy(target="gpu")):
        np.testing.assert_array_equal(op(q, np.float32(0.75)), np.minimum(np.rint(q * 0.75), 127))


def test_data_covers_the_range_of_its_dtype_evenly(make_operator):
    signature = make_operator(SUMS).signature
    sizes = solve(signature, {"a": (100, 256), "b": (100, 256)}, {})
    for array in draw_inputs(signature, sizes, {"a": INT8, "b": np.dtype("uint8")}, "centred", 0).values():
        values, counts = np.unique(array, return_counts=True)
        assert len(values) == 256 and counts.max() < 200


def test_a_radius_does_not_reach_back_from_beyond_the_range():
    ball = Ball(np.array([1000, 127, 127, 50]), np.array([1.0, 1.0, 0.0, 1.0]), Precision.of(FLOAT32))
    wrong = compare(np.int8([126, 126, 126, 51]), saturate(ball, INT8)).wrong
    assert wrong.tolist() == [True, False, True, False]


def test_examples_are_checked(make_operator):
    op = make_operator(REQUANTISE)
    assert all(check_example(op, example, current_device()) for example in op.signature.examples)
