"""Device arrays behave as NumPy's views do."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from opsmith.backend.devices import current_device
from opsmith.core.dtypes import TOKENS
from opsmith.core.errors import ArgumentError
from opsmith.execute.arrays import to_device, upload

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)
SHAPES = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)


def counting(shape, dtype=np.int32):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


def draw_view(data, host, array):
    """The same random slice and transpose of both."""
    index = data.draw(arrays.basic_indices(host.shape, allow_newaxis=True))
    index = index if isinstance(index, tuple) else (index,)
    host, array = host[index if ... in index else (*index, ...)], array[index]
    order = data.draw(st.permutations(range(host.ndim)))
    return host.transpose(order), array.transpose(order)


@pytest.mark.parametrize("dtype", TOKENS, ids=str)
def test_every_bit_of_every_dtype_comes_back(dtype):
    host = np.random.default_rng(0).integers(0, 2 if dtype.kind == "b" else 256, 480, np.uint8).view(dtype)
    back = to_device(host[::-3]).numpy()
    assert (back.dtype, back.tobytes()) == (dtype, host[::-3].tobytes())


@seeded
@given(SHAPES, st.data())
def test_views_show_what_numpys_do(shape, data):
    host = counting(shape)
    host, array = draw_view(data, *draw_view(data, host, to_device(host)))
    assert (array.ndim, array.size, array.nbytes) == (host.ndim, host.size, host.nbytes)
    for copy in (array, array.copy_span(), to_device(host), upload(current_device(), host, borrow=True)):
        assert_array_equal(copy.numpy(), host, strict=True)


@seeded
@given(st.data())
def test_reshape_gives_a_view_just_where_numpy_does(data):
    whole = counting((2, 4, 6))
    host, array = draw_view(data, whole, to_device(whole))
    lengths = [n for n in range(1, 13) if host.size % n == 0]
    shape = data.draw(st.permutations([-1, 1, data.draw(st.sampled_from(lengths))]))
    if not host.size or np.shares_memory(host.reshape(shape), whole):
        assert_array_equal(array.reshape(shape).numpy(), host.reshape(shape), strict=True)
    else:
        with pytest.raises(ArgumentError, match="without a copy"):
            array.reshape(shape)


@seeded
@given(st.data())
def test_overlap_means_a_shared_element(data):
    whole = counting((4, 6))
    array = to_device(whole)
    (host_a, a), (host_b, b) = draw_view(data, whole, array), draw_view(data, whole, array)
    assert a.overlaps(b) == bool(set(host_a.flat) & set(host_b.flat))
    assert not a.overlaps(to_device(whole))


def test_the_order_of_axes_in_memory_is_kept_both_ways():
    host = counting((2, 3, 4, 5)).transpose(0, 3, 1, 2)
    assert to_device(host).strides == to_device(host).numpy().strides == host.strides


AWKWARD = {
    "big-endian": counting((2, 3), ">f4"),
    "misaligned": np.frombuffer(b"." + counting(6).tobytes(), np.int32, offset=1),
    "a field of records": np.array([(1, 2.5), (3, 4.5)], "i1, f8")["f1"],
    "broadcast": np.broadcast_to(counting(3), (4, 3)),
    "a list": [[1.5, 2.5]],
    "a scalar": np.float16(3),
}


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_host_arrays_arrive_whole(case):
    assert to_device(AWKWARD[case]).numpy().tolist() == np.asarray(AWKWARD[case]).tolist()


def test_broadcasts_and_wide_gaps_take_no_memory():
    assert to_device(np.broadcast_to(counting(3), (1 << 40, 3)))[-1].numpy().tolist() == [0, 1, 2]
    column = to_device(counting((1000, 1000))[:, 7])
    assert (column.steps, column[999].numpy()) == ((1,), 999_007)


def test_an_upload_is_a_copy():
    host = counting(3)
    array = to_device(host)
    host[:] = 9
    assert np.asarray(array).tolist() == [0, 1, 2]
    assert to_device(array) is array


def test_reading_into_a_view_leaves_its_gaps():
    target = np.full(7, -1, np.int32)
    to_device(counting(6))[::2].read_into(target[5::-2])
    assert target.tolist() == [-1, 4, -1, 2, -1, 0, -1]


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda array: to_device(np.zeros(2, np.complex64)), ArgumentError, "got complex64"),
        (lambda array: to_device([[1], [2, 3]]), ArgumentError, "expected an array, got list"),
        (lambda array: array[2], IndexError, "out of range for axis 0"),
        (lambda array: array[0, 0, 0], IndexError, "too many indices"),
        (lambda array: array[[0, 1]], IndexError, "not list"),
        (lambda array: array.reshape(4), ArgumentError, "cannot reshape"),
        (lambda array: array.transpose(0), ArgumentError, "order of 2 axes"),
        (lambda array: array.read_into(counting((3, 2))), ArgumentError, r"of shape \(2, 3\)"),
        (lambda array: array.read_into(np.broadcast_to(np.int32(0), (2, 3))), ArgumentError, "read-only"),
        (lambda array: np.asarray(array, copy=False), ValueError, "without a copy"),
        (pickle.dumps, TypeError, r"call \.numpy\(\)"),
    ],
)
def test_misuse_is_explained(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(to_device(counting((2, 3))))
