"""How NumPy arrays reach a device: where they lie on a CPU, and through pinned chunks on a GPU."""

import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from arranging import BFLOAT16, WRITABLE_LAYOUTS, arranged, normal
from opsmith import DeviceError, to_device
from opsmith.backend.devices import current_device
from opsmith.backend.opencl.device import OpenCLDevice
from opsmith.backend.opencl.transfers import PinnedTransfers
from opsmith.plan.policy import Policy, forced
from opsmith_ops import bias_forward

pytestmark = pytest.mark.usefixtures("through_opencl")

X, BIAS = normal(6, 20), normal(20)


@pytest.fixture
def forbid_copies(monkeypatch):
    """Once called, any use of the device's own memory fails the test."""
    if not current_device().is_cpu:
        pytest.skip("only a CPU device shares the host's memory")

    def forbid():
        for method in ("allocate", "read", "write", "copy"):
            monkeypatch.setattr(
                OpenCLDevice, method, lambda *args, name=method: pytest.fail(f"{name} was called")
            )

    return forbid


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_a_cpu_copies_neither_inputs_nor_results_nor_out(forbid_copies, layout):
    def calls():
        x, out = arranged(X, layout), arranged(0 * X, layout)
        return bias_forward(x, BIAS), bias_forward(x, BIAS, out=out), bias_forward(x, BIAS, out=x)

    calls()
    forbid_copies()
    for result in calls():
        assert_array_equal(result, X + BIAS)


def test_a_large_result_is_aligned_and_allocated_once(forbid_copies):
    x = normal(5000, 20)
    bias_forward(x, BIAS)
    forbid_copies()
    tracemalloc.start()
    y = bias_forward(x, BIAS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * x.nbytes and y.ctypes.data % 64 == 0 and y.flags.c_contiguous
    assert_array_equal(y, x + BIAS)


def test_an_out_that_kernels_cannot_write_gets_a_copy():
    unaligned = np.frombuffer(bytearray(X.nbytes + 1), np.float32, offset=1).reshape(X.shape)
    for out in unaligned, np.empty(X.shape, ">f4"):
        assert bias_forward(X, BIAS, out=out) is out
        assert_array_equal(out, X + BIAS)


def test_gpu_plans_get_aligned_buffers(monkeypatch):
    monkeypatch.setattr(OpenCLDevice, "borrow", lambda *args: pytest.fail("an array was borrowed"))
    x, out = arranged(X, "offset"), arranged(X, "offset")
    with forced(Policy(target="gpu")):
        assert_array_equal(bias_forward(x, BIAS, out=out), X + BIAS)
        assert_array_equal(bias_forward(x, BIAS), X + BIAS)


def test_a_bad_index_leaves_a_numpy_out_as_it_was(make_operator):
    gather = make_operator("""
        inputs:
          x: N
          at: {shape: M, dtype: int, values: 0..N}
        outputs: {y: M}
        compute: y[m] = x[at[m]]
    """)
    out = np.ones(2, np.float32)
    with pytest.raises(IndexError):
        gather(BIAS, np.int64([3, 20]), out=out)
    assert_array_equal(out, 1)


@pytest.fixture
def pinned(monkeypatch):
    """Sends each transfer of 100 bytes or more through three small chunks. Lists the chunks made."""
    device, made, pin = current_device(), [], PinnedTransfers._pin
    monkeypatch.setattr(PinnedTransfers, "_pin", lambda self: made.append(pin(self)) or made[-1])
    monkeypatch.setattr(
        device, "transfers", PinnedTransfers(device.queue, chunk_bytes=1024, lanes=3, least_bytes=100)
    )
    return made


def test_transfers_of_any_length_reuse_the_same_chunks(pinned):
    assert_array_equal(to_device(BIAS), BIAS)
    assert not pinned
    for length in (25, 64, 65, 255, 256, 257, 768, 769, 100_003):
        host = normal(length)
        array = to_device(host)
        assert_array_equal(array, host)
        assert_array_equal(array[length // 3 :], host[length // 3 :])
    assert [chunk.nbytes for chunk in pinned] == [1024] * 3


@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
@pytest.mark.parametrize("dtype", [BFLOAT16, np.float64, np.bool_])
def test_pinned_transfers_keep_every_layout(pinned, layout, dtype):
    host = arranged(np.maximum(normal(7, 11, 31), 0).astype(dtype), layout)
    back = arranged(np.zeros_like(host), layout)
    to_device(host).read_into(back)
    assert_array_equal(back, host)
    assert pinned


def test_pinned_transfers_from_many_threads_keep_their_order_with_kernels(pinned):
    def work(seed):
        x = normal(300, 20, seed=seed)
        for _ in range(10):
            assert_array_equal(bias_forward(to_device(x), to_device(BIAS)), x + BIAS)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))


def test_transfers_work_without_pinned_memory_or_threads(pinned, monkeypatch):
    device, host = current_device(), normal(5000)
    device.transfers._threads.shutdown()
    assert_array_equal(to_device(host), host)
    monkeypatch.setattr(
        device, "transfers", PinnedTransfers(device.queue, chunk_bytes=1 << 50, least_bytes=1)
    )
    assert_array_equal(to_device(host), host)


def test_a_failure_in_another_thread_reaches_the_caller(pinned):
    device, failed = current_device(), threading.Event()
    assert device.transfers.takes(X)

    def move(piece, chunk, offset):
        if threading.current_thread() is threading.main_thread():
            assert failed.wait(60)
        else:
            failed.set()
            raise DeviceError("lost")

    with pytest.raises(DeviceError, match="lost"):
        device.transfers._transfer(normal(5000), move)
    assert_array_equal(to_device(X), X)
