"""Making, copying, converting and assigning device arrays."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsmith
from arranging import normal
from opsmith import ArgumentError, to_device
from opsmith.backend.devices import current_device
from opsmith.core.dtypes import BFLOAT16, TOKENS

X = normal(5, 6, 7)


def test_new_arrays():
    to_device(X)  # Its buffer is the next to be used.
    assert_array_equal(opsmith.zeros(X.shape), np.zeros_like(X), strict=True)
    assert_array_equal(opsmith.zeros(3, "int8"), np.zeros(3, np.int8), strict=True)
    assert opsmith.zeros((0, 2)).numpy().shape == (0, 2) and opsmith.zeros(()).numpy() == 0
    array = opsmith.empty([2, 3], BFLOAT16)
    assert (array.shape, array.strides, array.dtype) == ((2, 3), (6, 2), BFLOAT16)
    with pytest.raises(ArgumentError, match="shape: expected lengths of 0 or more"):
        opsmith.empty((2, -1))
    with pytest.raises(ArgumentError, match="dtype: expected one of"):
        opsmith.zeros(2, complex)


@pytest.mark.parametrize(
    "view", [lambda a: a, lambda a: a[::-2, 1:, None].T, lambda a: a[1, 2, 3], lambda a: a[:0]]
)
def test_a_copy_is_packed_and_its_own(view):
    array = to_device(X)
    copy = view(array).copy()
    array[...] = 0
    assert_array_equal(copy, view(X), strict=True)
    assert copy.numpy().flags.c_contiguous


def test_copies_stay_on_the_device(monkeypatch):
    array, kind = to_device(X), type(current_device())
    with monkeypatch.context() as patch:
        for method in ("read", "write", "finish"):
            patch.setattr(kind, method, lambda *args: pytest.fail("the host took part"))
        cache = opsmith.zeros((5, 9, 7), "float16")
        cache[:, 2:8] = array.copy().astype("float64")
    assert_array_equal(cache[:, 2:8], X.astype("float16"))


MARKS = {2: [], 5: [pytest.mark.slow], 7: [pytest.mark.slow]}
PAIRS = [
    pytest.param(a, b, marks=MARKS.get(n % 9, [pytest.mark.exhaustive]), id=f"{a}-{b}")
    for n, (a, b) in enumerate(itertools.permutations(TOKENS, 2))
]


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_conversions_within_range_are_numpys(source, target):
    top = 112 if "float8" in source.name else 127  # Those would round 127 up, past int8.
    values = np.array([[0, 0.4, 1, 1.5], [2.75, 77.3, 100.001, top]]).astype(source).T
    converted = to_device(values).astype(target)
    assert_array_equal(converted, values.astype(np.float64).astype(target), strict=True)
    assert converted.numpy().flags.f_contiguous


def test_conversions_out_of_range_are_those_of_a_kernels_store():
    array = to_device(np.float32([-300.5, -1.9, np.nan, 300, np.inf]))
    assert array.astype("int8").numpy().tolist() == [-128, -1, 0, 127, 127]
    assert array.astype("float32", copy=False) is array


@pytest.mark.parametrize(
    ("index", "value"),
    [
        (np.s_[1:3, ::-2], 2.5),
        (np.s_[:, 2], np.arange(7)),
        (np.s_[..., 1:3], normal(6, 1)),
        (np.s_[4, 5, 6], True),
        (np.s_[2], normal(1, 1, 6, 7)),
        (np.s_[:0], 1),
    ],
)
@pytest.mark.parametrize("place", [lambda value: value, to_device], ids=["host", "device"])
def test_assignment_is_numpys(index, value, place):
    expected, array = X.copy(), to_device(X)
    expected[index], array[index] = value, place(value)
    assert_array_equal(array, expected)


def test_an_assignment_may_overlap_its_source():
    expected, array = X.copy(), to_device(X)
    expected[1:], array[1:] = expected[:-1], array[:-1]
    expected[:, ::-1], array[:, ::-1] = expected.copy(), array
    assert_array_equal(array, expected)


@pytest.mark.parametrize(
    ("value", "message"), [(np.ones(5), "broadcasts to"), ("one", "real numbers"), (1j, "real")]
)
def test_a_bad_value_changes_nothing(value, message):
    array = to_device(X)
    with pytest.raises(ArgumentError, match=f"value: expected .*{message}"):
        array[1] = value
    assert_array_equal(array, X)


def test_dlpack_can_copy_to_the_host():
    assert_array_equal(np.from_dlpack(to_device(X)[::2], device="cpu"), X[::2])
