"""How a call takes its arguments and returns its results."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsmith
from arranging import BFLOAT16, WRITABLE_LAYOUTS, arranged, assert_matches, normal
from opsmith import ArgumentError
from opsmith.backend.opencl.device import OpenCLDevice
from opsmith_ops import bias_backward, bias_forward, conv_backward_data, group_norm, layer_norm

GATHER = """
    inputs:
      x: N
      at: {shape: M, dtype: int, values: 0..N}
    outputs: {y: M}
    compute: y[m] = x[at[m]]
"""
SHIFT = """
    params:
      by: {type: int, default: 0}
    dims: {M: N - 1}
    inputs: {x: N}
    outputs: {y: M}
    compute: y[m] = x[m + by]
"""

X, WEIGHT, BIAS = normal(6, 20), normal(20), normal(20, seed=1)

host_and_device = pytest.mark.parametrize("place", [np.asarray, opsmith.to_device], ids=["host", "device"])


def test_inputs_go_by_position_or_by_name():
    results = layer_norm(X, WEIGHT, BIAS, axis=1)
    assert results._fields == ("y", "mean", "rstd")
    assert all(type(result) is np.ndarray for result in results)
    assert_array_equal(layer_norm(bias=BIAS, x=X, weight=WEIGHT).y, results.y)
    assert_array_equal(layer_norm(X, None, BIAS).y, layer_norm(X, bias=BIAS).y)


def test_one_name_gives_an_array_and_a_list_a_named_tuple(half):
    everything = half(layer_norm)(X)
    assert_matches(half(layer_norm)(X, outputs="mean"), everything.mean)
    assert half(layer_norm)(X, outputs=["mean"])._fields == ("mean",)
    rstd, y = half(layer_norm)(X, outputs=["rstd", "y"])
    assert_matches(rstd, everything.rstd)
    assert_matches(y, everything.y)


def test_the_reference_gives_float64_and_needs_no_device(monkeypatch):
    monkeypatch.setenv("OPSMITH_DEVICE", "no such device")
    y = bias_forward.reference(X.astype(np.float16), BIAS)
    assert y.dtype == np.float64
    assert_array_equal(y, X.astype(np.float16).astype(np.float64) + BIAS)


def test_results_are_fresh_and_inputs_unchanged():
    x = X.copy()
    first = bias_forward(x, BIAS)
    second = bias_forward(-x, BIAS)
    assert first.flags.writeable and not np.shares_memory(first, second)
    assert_array_equal(first, X + BIAS)
    assert_array_equal(x, X)


def test_read_only_unaligned_and_byte_swapped_inputs():
    unaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    assert_array_equal(bias_forward(unaligned, BIAS.astype(">f4")), X + BIAS)


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_out_sets_the_strides_and_its_gaps_are_left_alone(layout):
    out = arranged(np.zeros_like(X), layout)
    assert bias_forward(X, BIAS, out=out) is out
    assert_array_equal(out, X + BIAS)
    storage = out if out.base is None else out.base
    assert np.count_nonzero(~np.isnan(storage)) == out.size


def test_out_by_name_sets_dtypes_and_the_rest_is_made():
    mean = np.empty(6, BFLOAT16)
    results = layer_norm(X, out={"mean": mean})
    assert results.mean is mean
    for got, expected in zip(results, layer_norm.reference(X)):
        assert_matches(got, expected)


def test_a_float64_out_makes_the_arithmetic_float64():
    assert bias_backward(np.float32([[2**30], [1]]), out=np.empty(1)) == 2**30 + 1


def test_extra_axes_of_length_1():
    out = np.empty((6, 1), np.float32)
    assert layer_norm(X, WEIGHT[None], outputs="mean", out=out) is out
    assert_matches(out, X.mean(axis=1, keepdims=True, dtype=np.float64))
    assert_array_equal(bias_forward(X, BIAS[None, :, None]), X + BIAS)


@host_and_device
@pytest.mark.parametrize(
    "views",
    [
        lambda a: (a[:20], a[30], a[:20]),
        lambda a: (a[:20], a[30], a[1:21]),
        lambda a: (a[1:21], a[30], a[:20]),
        lambda a: (a[:20], a[30], a[:20].T),
        lambda a: (a[:20], a[30], a[19::-1]),
        lambda a: (a[:20], a[0], a[:20]),
        lambda a: (a[:40:2], a[41], a[1:40:2]),
    ],
    ids=["same", "later", "earlier", "transposed", "reversed", "over both inputs", "interleaved"],
)
def test_out_may_overlap_an_input(place, views):
    expected = normal(42, 20)
    storage = place(expected.copy())
    x, bias, out = views(storage)
    bias_forward(x, bias, out=out)
    x, bias, out = views(expected)
    out[...] = x + bias
    assert_array_equal(storage, expected)


@host_and_device
@pytest.mark.parametrize("length", [20, 70001])
def test_in_place_with_reductions(place, length):
    x = place(normal(3, length))
    expected = layer_norm.reference(x)
    for got, values in zip(layer_norm(x, out={"y": x}), expected):
        assert_matches(got, values)


@host_and_device
def test_in_place_where_other_elements_or_later_statements_read_the_input(make_operator, place):
    op = make_operator("""
        inputs: {x: N M}
        outputs: {y: N M, flipped: N M, total: M}
        compute: |
          y[n, m] = x[n, m] + 1
          flipped[n, m] = x[N - 1 - n, m]
          total[m] = sum(x[n, m] for n in N)
    """)
    for output in ("y", "flipped"):
        x = place(X.copy())
        for got, expected in zip(op(x, out={output: x}), (X + 1, X[::-1], X.sum(axis=0, dtype=np.float64))):
            assert_matches(got, expected)


def test_device_arrays_in_give_device_arrays_out():
    x = opsmith.to_device(X)
    results = layer_norm(x)
    assert all(type(result) is type(x) for result in results)
    shifted = bias_forward(results.y[::2, 1:], opsmith.to_device(BIAS)[1:])
    opsmith.synchronize()
    assert_array_equal(shifted.numpy(), (layer_norm(X).y + BIAS)[::2, 1:])


def test_a_host_input_beside_device_arrays_may_change_once_the_call_returns():
    x, bias = opsmith.to_device(X), BIAS.copy()
    y = bias_forward(x, bias)
    bias[...] = 0
    assert_array_equal(y, X + BIAS)


def test_queued_calls_keep_their_order_and_their_buffers():
    x, one = opsmith.to_device(np.zeros_like(X)), opsmith.to_device(np.ones_like(BIAS))
    for _ in range(300):
        x = bias_forward(x, one)
    assert_array_equal(x.numpy(), np.full_like(X, 300))


@host_and_device
def test_a_read_that_sizes_put_out_of_range_raises_at_the_call(make_operator, place):
    shift = make_operator(SHIFT)
    for by in (2, -1):
        assert_array_equal(shift(place(BIAS), by=1), BIAS[1:])
        with pytest.raises(IndexError, match="x"):
            shift(place(BIAS), by=by)
    opsmith.synchronize()


@pytest.mark.parametrize(
    "wait", [lambda y: y.numpy(), lambda y: opsmith.synchronize()], ids=["numpy", "sync"]
)
def test_a_read_that_data_puts_out_of_range_raises_at_the_next_wait(make_operator, wait):
    gather, x = make_operator(GATHER), opsmith.to_device(BIAS)
    y = gather(x, opsmith.to_device(np.int64([3, 2**40])))
    with pytest.raises(IndexError, match="x"):
        wait(y)
    assert_array_equal(gather(x, opsmith.to_device(np.int64([3, 19]))).numpy(), BIAS[[3, 19]])


def test_no_position_is_inside_an_empty_tensor(make_operator, half):
    gather = half(make_operator(GATHER))
    with pytest.raises(IndexError):
        gather(BIAS[:0], np.int64([0]))
    assert gather(BIAS[:0], np.int64([])).shape == (0,)


def read_only(array):
    return np.broadcast_to(array, array.shape)


def stride_0(array):
    return np.lib.stride_tricks.as_strided(array, array.shape, (0, array.itemsize), writeable=True)


SHARED = np.empty(6, np.float32)
BAD_CALLS = {
    "no input": (lambda: layer_norm(None), ["x"]),
    "text": (lambda: layer_norm("x"), ["x"]),
    "integers": (lambda: layer_norm(X.astype(np.int32)), ["x", "float", "int32"]),
    "complex numbers": (lambda: layer_norm(X.astype(np.complex64)), ["x", "float", "complex64"]),
    "length": (lambda: layer_norm(X, WEIGHT[:19]), ["weight", "20", "19"]),
    "rank": (lambda: bias_backward(BIAS), ["dy", "(20,)"]),
    "axis": (lambda: layer_norm(X, axis=2), ["axis", "2"]),
    "fractional axis": (lambda: layer_norm(X, axis=0.5), ["axis", "0.5"]),
    "below min": (lambda: layer_norm(X, eps=-1), ["eps", "0", "-1"]),
    "NaN against min": (lambda: layer_norm(X, eps=np.nan), ["eps", "nan"]),
    "indivisible": (lambda: group_norm(X, groups=3), ["x", "3", "20"]),
    "choice": (
        lambda: conv_backward_data(X[None], X[..., None], size=20, dy_op="tanh"),
        ["dy_op", "relu", "tanh"],
    ),
    "unknown output": (lambda: layer_norm(X, outputs="var"), ["outputs", "mean", "var"]),
    "repeated output": (lambda: layer_norm(X, outputs=["y", "y"]), ["outputs", "y"]),
    "out of the wrong shape": (lambda: bias_forward(X, BIAS, out=X.T.copy()), ["out", "(6, 20)", "(20, 6)"]),
    "out of integers": (lambda: bias_forward(X, BIAS, out=X.astype(np.int64)), ["out", "float", "int64"]),
    "out as a list": (lambda: bias_forward(X, BIAS, out=X.tolist()), ["out", "list"]),
    "read-only out": (lambda: bias_forward(X, BIAS, out=read_only(X)), ["out", "read-only"]),
    "out that overlaps itself": (lambda: bias_forward(X, BIAS, out=stride_0(X.copy())), ["out"]),
    "outs that overlap": (lambda: layer_norm(X, out={"mean": SHARED, "rstd": SHARED}), ["mean", "rstd"]),
    "unknown out": (lambda: layer_norm(X, out={"var": SHARED}), ["out", "var"]),
    "unwanted out": (lambda: layer_norm(X, outputs="y", out={"mean": SHARED}), ["out", "mean"]),
}


@pytest.mark.parametrize("mistake", BAD_CALLS)
@pytest.mark.usefixtures("through_opencl")
def test_a_bad_call_is_named_before_any_launch(mistake, monkeypatch):
    monkeypatch.setattr(OpenCLDevice, "launch", lambda *args: pytest.fail("a kernel was launched"))
    call, words = BAD_CALLS[mistake]
    with pytest.raises(ArgumentError) as caught:
        call()
    assert isinstance(caught.value, ValueError)
    assert all(word in str(caught.value) for word in words), caught.value
