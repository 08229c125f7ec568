"""Small inputs of kinds that have broken public kernel libraries."""

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal

import opsmith_ops as ops
from arranging import assert_matches, normal
from opsmith import ArgumentError
from oracles import ORACLES


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def test_a_small_variance_beside_a_large_mean(half):
    x = 100 + np.float32(0.01) * normal(4, 256)
    variance = half(ops.layer_norm)(x, eps=0).rstd ** -2.0
    assert_allclose(variance, 1e-4, rtol=0.3)
    assert_allclose(variance, x.astype(np.float64).var(axis=1), rtol=1e-3)


def test_squares_past_the_range_of_float16(half):
    signs = np.tile([1, -1], (2, 32))
    assert_matches(half(ops.layer_norm)((8000 * signs).astype(np.float16), outputs="y"), signs, np.float32)


def test_more_rows_than_16_bits_count(half):
    x = np.arange(65537 * 4, dtype=np.float32).reshape(-1, 4)
    y, mean, _ = half(ops.layer_norm)(x, eps=0)
    assert_array_equal(mean, 4 * np.arange(65537) + 1.5)
    assert_matches(y, np.tile([-3, -1, 1, 3], (65537, 1)) / np.sqrt(5))


def test_padding_lanes_are_not_counted(half):
    x = 5 + normal(2, 5)
    for name, expected in ORACLES["layer_norm"].expected({"x": x}, {}).items():
        assert_matches(getattr(half(ops.layer_norm)(x), name), expected)


def test_weights_at_odd_offsets(half):
    x, storage = normal(2, 64, dtype=np.float16), normal(2, 72, dtype=np.float16)
    weight, bias = storage[0, 1:65], storage[1, 3:67]
    y = half(ops.layer_norm)(x, weight, bias).y
    assert_array_equal(y, half(ops.layer_norm)(x, weight.copy(), bias.copy()).y)
    assert_matches(y, ORACLES["layer_norm"].expected({"x": x, "weight": weight, "bias": bias}, {})["y"])


def test_no_rows(half):
    assert [result.shape for result in half(ops.layer_norm)(ones(0, 8))] == [(0, 8), (0,), (0,)]


def test_groups_are_runs_of_channels(half):
    x = 10 * np.arange(6, dtype=np.float32).reshape(1, 6, 1, 1) + normal(1, 6, 2, 2)
    mean = half(ops.group_norm)(x, groups=2).mean
    assert_allclose(mean, [[10, 40]], atol=1)
    assert_matches(mean, x.reshape(1, 2, 12).mean(axis=2, dtype=np.float64))


def test_the_fifth_axis_is_summed(half):
    x = np.float32([-1, -2, -3, -4]).reshape(1, 2, 1, 1, 2)
    assert_array_equal(half(ops.prelu_backward)(np.ones_like(x), x, ones(2)).dweight, [-3, -7])


def test_slopes_follow_axis_1(half):
    dy, slopes = ones(2, 3, 2, 3), np.float32([0.25, 0.5, 2])
    assert_array_equal(half(ops.prelu_backward)(dy, -dy, slopes).dx, dy * slopes[:, None, None])


def test_float16_is_summed_in_float32(half):
    assert_array_equal(half(ops.bias_backward)(ones(1, 2, 64, 64, dtype=np.float16)), [4096, 4096])


def test_an_empty_sum_is_zero(half):
    assert_array_equal(half(ops.bias_backward)(ones(4, 2, 0, 3)), [0, 0])


def test_elements_that_no_tap_reaches_are_written():
    dy, w, dx = ones(1, 3, 1, 1), ones(3, 2, 1, 1), nan * ones(1, 2, 2, 2)
    expected = [[[[3, 0], [0, 0]]] * 2]
    ops.conv_backward_data(dy, w, size=2, stride=2, out=dx)
    assert_array_equal(dx, expected)
    assert_array_equal(ops.conv_backward_data.reference(dy, w, size=2, stride=2), expected)


def test_left_and_right_pads_differ(half):
    inputs = {"dy": normal(1, 1, 3, 3), "w": normal(1, 1, 5, 5)}
    results = []
    for left, right in ((1, 2), (2, 1)):
        params = {"size": 6, "stride": 2, "pad_left": left, "pad_right": right}
        results.append(half(ops.conv_backward_data)(**inputs, **params))
        assert_matches(results[-1], ORACLES["conv_backward_data"].expected(inputs, params)["dx"])
    assert np.abs(results[0] - results[1]).max() > 0.1


def test_the_right_pad_is_checked(half):
    with pytest.raises(ArgumentError, match="dy"):
        half(ops.conv_backward_data)(
            ones(1, 1, 3, 3), ones(1, 1, 5, 5), size=6, stride=2, pad_left=1, pad_right=4
        )


def test_softmax_of_a_row_that_is_masked_but_for_its_end(half):
    x = np.float32([[-inf] * 8198 + [0, 0]])
    assert_array_equal(half(ops.softmax)(x), [[0] * 8198 + [0.5, 0.5]])


def test_max_pool_passes_nan_on_and_keeps_minus_infinity(half):
    x = np.float32([[[1, nan, nan, nan, -inf, -inf]]])
    assert_array_equal(half(ops.max_pool)(x, kernel_size=2).y, [[[nan, nan, -inf]]])


def test_functions_of_a_nan_that_is_known_when_compiling(run):
    text = """
        inputs: {x: N, z: {shape: N, default: nan}}
        outputs: {low: N, bent: N}
        compute: |
          low[n] = floor(x[n] + z[n])
          bent[n] = tanh(x[n] + z[n])
    """
    assert np.isnan(run(text, np.float32([1, 2]))).all()
