"""Calls on the arrays of other libraries: on the host, and pyopencl's in the caller's own context."""

import array
import os
import time
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
import torch

import opsmith
from opsmith import ArgumentError
from opsmith.backend.devices import current_device
from opsmith.backend.opencl import drivers
from opsmith_ops import bias_forward, layer_norm

X = np.arange(24, dtype=np.float32).reshape(4, 6)
BIAS = np.arange(6, dtype=np.float32) * 100

SELECT = """
    inputs:
      x: N
      ids: {shape: M, dtype: int, values: 0..N}
      keep: {shape: M, dtype: bool}
    outputs: {y: M}
    compute: y[m] = x[ids[m]] if keep[m] else 0
"""


class OnlyDLPack:
    def __init__(self, source, device=None):
        self.__dlpack__ = source.__dlpack__
        self.__dlpack_device__ = (lambda: device) if device else source.__dlpack_device__


class OldDLPack(OnlyDLPack):
    def __init__(self, source):
        super().__init__(source)
        self.__dlpack__ = lambda stream=None: source.__dlpack__()


def only_interface(source):
    return SimpleNamespace(__array_interface__=source.__array_interface__, owner=source)


@pytest.mark.parametrize("wrap", [torch.from_numpy, OnlyDLPack, only_interface, memoryview])
def test_host_arrays_are_read_and_written_where_they_lie(wrap):
    memory = np.zeros((4, 6), np.float32)
    out = wrap(memory)
    assert bias_forward(wrap(X), wrap(BIAS), out=out) is out
    np.testing.assert_array_equal(memory, X + BIAS)
    assert bias_forward.verify(wrap(X), wrap(BIAS)).ok
    np.testing.assert_array_equal(opsmith.to_device(wrap(X)).numpy(), X)


@pytest.mark.parametrize("wrap", [lambda tensor: tensor, OnlyDLPack, OldDLPack])
def test_strided_bfloat16_tensors(wrap):
    x = torch.arange(96.0).reshape(12, 8).to(torch.bfloat16)[::2, 1::2].T
    bias = torch.tensor(2.0, dtype=torch.bfloat16).expand(6)
    y = bias_forward(wrap(x), wrap(bias))
    assert y.dtype == ml_dtypes.bfloat16
    np.testing.assert_array_equal(y.astype(np.float32), (x + bias).float().numpy())

    memory = torch.zeros(4, 12, dtype=torch.bfloat16)
    bias_forward(wrap(x), wrap(bias), out=memory[:, 1::2])
    assert torch.equal(memory[:, 1::2], x + bias) and not memory[:, ::2].any()


def test_a_tensor_in_place():
    x = torch.tensor(X)
    bias_forward(x, array.array("f", BIAS), out=x)
    np.testing.assert_array_equal(x, X + BIAS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": torch.ones(4, 6, requires_grad=True)}, "x: expected an array, got Tensor .*detach"),
        ({"x": OnlyDLPack(X, device=(10, 0))}, "x: .*not in host memory"),
        ({"x": torch.ones(4, 6, dtype=torch.complex64).conj().imag}, "x: .*resolve_neg"),
        ({"out": torch.ones(4, 6, requires_grad=True)}, "out: expected an array to write y into.*detach"),
        ({"out": OldDLPack(X.copy())}, "out: expected a writable array"),
        ({"out": torch.ones(6).expand(4, 6)}, "an address for each element"),
        ({"out": SimpleNamespace(__array__=X.copy)}, "out: expected an array to write y into"),
    ],
)
def test_host_arrays_that_are_refused(arguments, message):
    with pytest.raises(ArgumentError, match=message):
        bias_forward(**{"x": X, "bias": BIAS, **arguments})


@pytest.fixture(scope="module")
def cl():
    current_device()  # It arranges the drivers' environment.
    import pyopencl.array
    import pyopencl.tools

    return pyopencl


@pytest.fixture(scope="module")
def queue(cl):
    return cl.CommandQueue(cl.Context([drivers.select(os.environ.get("OPSMITH_DEVICE", "")).handle]))


def test_pyopencl_arrays_give_pyopencl_arrays(cl, queue):
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    x = cl.array.to_device(queue, X, allocator=pool)
    for _ in range(2):  # The second call is a remembered one.
        results = layer_norm(x, bias=BIAS)
        for result, expected in zip(results, layer_norm.reference(X, bias=BIAS)):
            assert result.queue == queue and result.allocator is pool and result.events
            np.testing.assert_allclose(result.get(), expected, rtol=1e-6)
    assert layer_norm.verify(x).ok
    np.testing.assert_array_equal(layer_norm.reference(x).y, layer_norm.reference(X).y)
    assert bias_forward(cl.array.empty(queue, (0, 6), np.float32), BIAS).shape == (0, 6)


def test_pyopencl_views_are_used_where_they_lie(cl, queue):
    host = np.arange(200, dtype=np.float32).reshape(10, 20)
    whole = cl.array.to_device(queue, host)
    out = whole[6:, 1:13:2]
    assert bias_forward(whole[:6, 7:3:-1].T, whole[5, 14:], out=out) is out
    host[6:, 1:13:2] = host[:6, 7:3:-1].T + host[5, 14:]
    np.testing.assert_array_equal(whole.get(), host)


def test_an_overlap_through_a_sub_buffer_is_seen(cl, queue):
    shift = queue.device.mem_base_addr_align // 32
    host = np.arange(8 * shift, dtype=np.float32)
    whole = cl.array.to_device(queue, host)
    part = whole.base_data.get_sub_region(4 * shift, 4 * 7 * shift)
    out = cl.array.Array(queue, (7, shift), np.float32, data=part)
    bias_forward(whole[: 7 * shift].reshape(7, shift), np.ones(shift, np.float32), out=out)
    np.testing.assert_array_equal(whole.get()[shift:], host[:-shift] + 1)


@pytest.mark.parametrize("in_order", [True, False])
def test_a_call_waits_for_events_and_leaves_one(cl, queue, in_order):
    if not in_order:
        unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        if not queue.device.queue_properties & unordered:
            pytest.skip("the device has no queues that run out of order")
        queue = cl.CommandQueue(queue.context, properties=unordered)
    other = cl.CommandQueue(queue.context)
    x, bias, data = (cl.array.to_device(queue, host) for host in (np.zeros_like(X), BIAS, X))
    bias_forward(x, bias).finish()  # The first call verifies, and so waits.

    gate = cl.UserEvent(queue.context)
    x.add_event(cl.enqueue_copy(other, x.data, data.data, wait_for=[gate]))
    other.flush()
    try:
        y = bias_forward(x, bias)
        time.sleep(0.05)
        assert y.events[-1].command_execution_status != cl.command_execution_status.COMPLETE
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    np.testing.assert_array_equal(y.with_queue(other).get(), X + BIAS)


def test_pyopencl_masks_and_indices_out_of_range(cl, queue, make_operator):
    select = make_operator(SELECT)
    x, ids = cl.array.to_device(queue, BIAS), cl.array.to_device(queue, np.array([5, 6, 1], np.int32))
    keep = cl.array.to_device(queue, np.array([1, 0, 1], np.int8))
    assert select(x, ids, keep).get().tolist() == [500, 0, 100]
    select(x, ids, np.ones(3, bool))
    with pytest.raises(IndexError, match="out of range for x"):
        opsmith.synchronize()


def test_pyopencl_arrays_that_are_refused(cl, queue):
    x = cl.array.to_device(queue, X)
    stranger = cl.CommandQueue(cl.Context([queue.device]))
    fixed = cl.Buffer(queue.context, cl.mem_flags.READ_ONLY, X.nbytes)

    def over(buffer, **view):
        return cl.array.Array(queue, X.shape, X.dtype, data=buffer, **view)

    for message, arguments in {
        "bias: expected an array in the OpenCL context of x": {"bias": cl.array.to_device(stranger, BIAS)},
        "bias: .*another OpenCL context or queue": {"bias": opsmith.to_device(BIAS)},
        "x: expected a pyopencl array with a queue": {"x": x.with_queue(None)},
        "x: .*multiples of 4 bytes": {"x": over(x.data, offset=2)},
        "x: expected an array within its buffer of 96 bytes": {"x": over(x.data, offset=4)},
        "y: expected a buffer that kernels may write": {"out": over(fixed)},
    }.items():
        with pytest.raises(ArgumentError, match=message):
            bias_forward(**{"x": x, "bias": BIAS, **arguments})


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_float8_comes_through_dlpack_and_does_not_set_the_result(make_operator, name):
    op = make_operator(
        f"inputs: {{x: {{shape: N, dtype: {name}}}, z: N}}\noutputs: {{y: N}}\ncompute: y[n] = x[n] * z[n]"
    )
    every = torch.arange(256, dtype=torch.uint8).view(getattr(torch, name))
    y = np.asarray(op(every, np.ones(256, np.float16)))
    np.testing.assert_array_equal(y, every.half().numpy(), strict=True)
