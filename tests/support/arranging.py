"""Test data in every kind of memory order, and the comparison of results with float64 values."""

import ml_dtypes
import numpy as np

from opsmith.core import dtypes

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
FLOATS = (np.dtype(np.float16), BFLOAT16, np.dtype(np.float32), np.dtype(np.float64))


def is_float(array):
    return array.dtype in FLOATS


def _blank(shape, like):
    """Memory whose contents would show in a result that used them."""
    filler = (
        np.nan
        if dtypes.is_float(like.dtype)
        else True
        if like.dtype == bool
        else min(1 << 20, np.iinfo(like.dtype).max)
    )
    return np.full(shape, filler, like.dtype)


def _channels_last(array):
    if array.ndim < 3:
        return _blank(array.shape, array)
    return np.moveaxis(_blank(np.moveaxis(array, 1, -1).shape, array), -1, 1)


def _each_axis(array, part):
    return (*[part] * array.ndim, ...)


_STORAGE = {
    "packed": lambda a: _blank(a.shape, a),
    "channels_last": _channels_last,
    "fortran": lambda a: _blank(a.shape[::-1], a).T,
    "offset": lambda a: _blank(a.size + 3, a)[3:].reshape(a.shape),
    "padded": lambda a: _blank([n + 2 for n in a.shape], a)[_each_axis(a, slice(1, -1))],
    "stepped": lambda a: _blank([2 * n for n in a.shape], a)[_each_axis(a, slice(1, None, 2))],
    "reversed": lambda a: _blank(a.shape, a)[_each_axis(a, slice(None, None, -1))],
}
WRITABLE_LAYOUTS = tuple(_STORAGE)
LAYOUTS = (*WRITABLE_LAYOUTS, "repeat_first", "repeat_last")


def arranged(array, layout):
    """The array with other strides. The `repeat` layouts give one axis stride 0, and so change values."""
    array = np.asarray(array)
    if layout == "repeat_first":
        return np.broadcast_to(array[:1], array.shape) if array.ndim else array
    if layout == "repeat_last":
        return np.broadcast_to(array[..., :1], array.shape) if array.ndim else array
    view = _STORAGE[layout](array)
    view[...] = array
    return view


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def by_name(results, names):
    """What a call returned, as a dict."""
    if isinstance(results, tuple):
        assert sorted(results._fields) == sorted(names)
        return results._asdict()
    (name,) = names
    return {name: results}


def assert_matches(got, expected, acc=np.float32, name=""):
    """Holds `got` to one rounding in its own type, plus 64 ulps, in `acc`, of the largest value.

    This bound shares nothing with the verifier's. Ints and bools must be equal.
    """
    got, expected = np.asarray(got), np.asarray(expected)
    assert got.shape == expected.shape, f"{name}: shape {got.shape}, expected {expected.shape}"
    if not is_float(got):
        np.testing.assert_array_equal(got, expected, err_msg=name)
        return
    expected = expected.astype(np.float64)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(
        got.astype(np.float64),
        expected,
        rtol=float(ml_dtypes.finfo(got.dtype).eps) / 2,
        atol=64 * float(np.finfo(acc).eps) * largest,
        err_msg=name,
    )


def assert_results(results, **expected):
    """Checks each output of a call against its literal value. A single output may have any name."""
    for name, got in by_name(results, expected).items():
        assert_matches(got, expected[name], name=name)
