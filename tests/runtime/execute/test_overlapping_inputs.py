"""No two buffers of a call lie over the same host memory, which OpenCL leaves undefined."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from opsmith.backend.devices import current_device
from opsmith.backend.opencl.device import OpenCLDevice
from opsmith_ops import binary

pytestmark = pytest.mark.usefixtures("through_opencl")

FIRST, SHIFTED, EVEN, ODD, APART = np.s_[:50], np.s_[1:51], np.s_[:100:2], np.s_[1:100:2], np.s_[100:]


@pytest.mark.parametrize(
    ("x", "other", "out", "buffers"),
    [
        (FIRST, FIRST, APART, 2),
        (FIRST, SHIFTED, APART, 2),
        (EVEN, ODD, APART, 2),
        (FIRST, np.s_[49::-1], APART, 2),
        (FIRST, APART, FIRST, 2),
        (FIRST, FIRST, FIRST, 1),
        (FIRST, SHIFTED, FIRST, 1),
        (FIRST, APART, np.s_[50:100], 3),
    ],
)
def test_borrowed_arrays_never_overlap(monkeypatch, x, other, out, buffers):
    if not current_device().is_cpu:
        pytest.skip("only a CPU device shares the host's memory")
    borrowed, borrow = [], OpenCLDevice.borrow
    monkeypatch.setattr(
        OpenCLDevice, "borrow", lambda self, host: borrowed.append(host) or borrow(self, host)
    )
    values = np.arange(150, dtype=np.float32)
    expected = values.copy()
    expected[out] = values[x] + values[other]
    binary(values[x], values[other], out=values[out])
    assert_array_equal(values, expected)
    assert len(borrowed) == buffers
    assert not any(np.may_share_memory(*pair) for pair in itertools.combinations(borrowed, 2))
