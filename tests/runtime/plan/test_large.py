"""Tensors past 2**31 elements. These need a device with 48 GB, and run only with `--large`.

A large tensor repeats a small one, so the oracle is asked only about that, and only slices are read back.
"""

import math

import numpy as np
import pytest

import opsmith
import opsmith_ops
from arranging import assert_matches, by_name, normal
from opsmith.backend.devices import current_device
from opsmith.execute.arrays import empty
from oracles import ORACLES

pytestmark = pytest.mark.large

INT32_RANGE = 2**31
ELEMENTS = INT32_RANGE + INT32_RANGE // 16


def repeated(block, times):
    """Copies of `block` along its first axis, in its memory order. A lone sample repeats by stride 0."""
    if len(block) == 1:
        return np.broadcast_to(block, (times, *block.shape[1:]))
    whole = np.empty_like(block, shape=(times * len(block), *block.shape[1:]))
    whole.reshape(times, *block.shape)[...] = block
    return whole


def assert_repeats(got, block):
    """Checks the first and last samples, and those around each offset at which 32 bits would wrap."""
    wraps = [
        offset // math.prod(got.shape[1:]) for offset in (INT32_RANGE // 2, INT32_RANGE, 2 * INT32_RANGE)
    ]
    for sample in [0, len(got) - 1] + [wrap + step for wrap in wraps for step in (-1, 0, 1)]:
        if 0 <= sample < len(got):
            assert_matches(got[sample].numpy(), block[sample % len(block)], name=f"sample {sample}")


@pytest.mark.parametrize("name", [name for name, oracle in ORACLES.items() if oracle.batched])
@pytest.mark.parametrize(
    ("layout", "samples"), [("packed", 7), ("channels_last", 1)], ids=["real", "stride 0"]
)
def test_past_2_to_the_31(name, layout, samples):
    oracle = ORACLES[name]
    call = oracle.sizeable.but(layout=layout, dtypes=dict.fromkeys(oracle.batched, np.float16))
    block = {key: x[:samples] if key in oracle.batched else x for key, x in call.inputs().items()}
    expected = oracle.expected(block, call.params)
    times = ELEMENTS // max(x.size for key, x in (block | expected).items() if key in oracle.batched) + 1

    inputs = {
        key: opsmith.to_device(repeated(x, times) if key in oracle.batched else x) for key, x in block.items()
    }
    sums = {
        key: empty(current_device(), y.shape, np.float32)
        for key, y in expected.items()
        if key not in oracle.batched
    }
    results = by_name(getattr(opsmith_ops, name)(**inputs, **call.params, out=sums or None), expected)
    for key, got in results.items():
        if key in sums:
            assert_matches(got.numpy(), times * expected[key], name=key)
        else:
            assert_repeats(got, expected[key])


def test_layer_norm_with_offsets_past_2_to_the_32():
    block = normal(5, 1024, dtype=np.float16)
    x = opsmith.to_device(repeated(block, (2 * INT32_RANGE // 1024 + 1) // 5))
    assert x.size > 2 * INT32_RANGE
    expected = ORACLES["layer_norm"].expected({"x": block}, {})
    for key, got in opsmith_ops.layer_norm(x)._asdict().items():
        assert_repeats(got, expected[key])


def test_one_row_past_2_to_the_31():
    block = 1 + normal(1, 1031, dtype=np.float16)
    x = opsmith.to_device(repeated(block, ELEMENTS // block.size + 1))
    expected = ORACLES["layer_norm"].expected({"x": block}, {"axis": 0})
    y, mean, rstd = opsmith_ops.layer_norm(x, axis=0)
    assert_matches(mean.numpy(), expected["mean"])
    assert_matches(rstd.numpy(), expected["rstd"])
    assert_repeats(y, expected["y"])


def test_positions_and_counts_past_2_to_the_31(make_operator):
    op = make_operator("""
        inputs: {x: S...}
        outputs:
          place: {shape: "", dtype: int}
          count: {shape: "", dtype: int}
        compute: |
          place = argmax(x[s] for s in S)
          count = sum(x[s] < 1 for s in S)
    """)
    column = np.zeros((ELEMENTS // 1024, 1), np.float32)
    column[-1] = 1
    place, count = op(opsmith.to_device(np.broadcast_to(column, (len(column), 1024))))
    assert place.numpy() == count.numpy() == ELEMENTS - 1024
