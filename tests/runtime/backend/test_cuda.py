"""The CUDA back end on a fake driver. `test_cuda_gpu.py` has what only a real GPU can show."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytest.importorskip("cuda.bindings")

import fake_cuda
import opsmith
from arranging import assert_matches, normal
from building import build_operator
from opsmith import ArgumentError, DeviceArray, DeviceError, VerificationError, to_device
from opsmith.backend.cuda import opened
from opsmith.backend.cuda.memory import PinnedTransfers
from opsmith.backend.devices import current_device
from opsmith.backend.opencl import drivers
from opsmith.core import dlpack
from opsmith.core.dtypes import BFLOAT16
from opsmith.core.problem import View
from opsmith.verify.suite import Suite
from opsmith_ops import bias_forward, embedding, layer_norm
from opsmith_ops import scaled_dot_product_attention as attention

X, BIAS = normal(6, 20), normal(20, seed=1)
THEIRS = 9  # a stream


@pytest.fixture
def fake(monkeypatch):
    return fake_cuda.install(monkeypatch, memory_bytes=64 << 20)[0]


class ByInterface:
    """Another library's array. Its stream has not yet written the values."""

    def __init__(self, fake, values, **changes):
        self.fake, self.view = fake, View.dense(values.shape, values.dtype)
        self.address = fake.reserve(values.nbytes + 64) + 4 * values.itemsize
        self.changes = {"stream": THEIRS} | changes
        self.fill(values)

    @property
    def __cuda_array_interface__(self):
        return dlpack.interface(self.address, self.view) | self.changes

    def _memory(self):
        return self.fake.memory(self.address, self.view.nbytes).view(self.view.dtype).reshape(self.view.shape)

    def fill(self, values):
        self.fake.queue(THEIRS, lambda: np.copyto(self._memory(), values))

    def get(self):
        self.fake.drain(THEIRS)
        return self._memory().copy()


class ByDLPack(ByInterface):
    ordinal = 0

    def __dlpack_device__(self):
        return dlpack.CUDA, self.ordinal

    def __dlpack__(self, *, stream, max_version=None, **others):
        current_device().context.order(THEIRS, stream)
        return dlpack.exported(self.address, self.view, self, self.__dlpack_device__(), max_version)


def test_calls_only_queue_their_kernels_and_give_the_reference(fake):
    x, weight = to_device(X), to_device(BIAS)
    results = layer_norm(x[::-1, 1:], weight[1:])
    assert x.device.backend == "cuda" and fake.streams[x.device.stream]
    for got, expected in zip(results, layer_norm.reference(X[::-1, 1:], BIAS[1:])):
        assert_matches(got, expected)
    assert_array_equal(bias_forward(X, BIAS), X + BIAS)
    assert fake.cuCtxGetCurrent()[1] == 0


def test_a_suite_runs_on_it(fake):
    suite = Suite(bias_forward, "quick")
    tally = suite.run(suite.parts[-1])
    assert tally.passed and not tally.failure and fake.launches


def test_the_probe_checks_the_module_that_is_launched(fake, monkeypatch, tmp_path):
    op = build_operator("{inputs: {x: N}, outputs: {y: N}, compute: 'y[n] = x[n] * 5.125'}", tmp_path)
    with monkeypatch.context() as patch:
        patch.setenv("OPSMITH_BACKEND", "opencl")
        patch.setenv("OPSMITH_DEVICE", "cpu")
        assert_matches(op(BIAS), BIAS * 5.125)
    compile = fake.ptx
    monkeypatch.setattr(fake, "ptx", lambda source: compile(source.replace("5.125", "5.25")))
    with pytest.raises(VerificationError):
        op(BIAS)


def test_a_second_process_finds_the_ptx_in_the_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("OPSMITH_CACHE", str(tmp_path))
    for compiled in (1, 0):
        fake, _ = fake_cuda.install(monkeypatch)
        assert_array_equal(bias_forward(X, BIAS), X + BIAS)
        assert (len(fake.compiled), len(fake.modules)) == (compiled, 1)


def test_threads_keep_their_own_arguments(fake):
    def work(seed):
        x = normal(6, 20, seed=seed)
        return all((bias_forward(to_device(x), to_device(BIAS)).numpy() == x + BIAS).all() for _ in range(20))

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(work, range(4)))


def test_a_full_gpu_is_an_error_until_arrays_are_deleted(fake):
    held = [opsmith.empty(5 << 20) for _ in range(3)]
    with pytest.raises(DeviceError, match="too little memory for 33,554,432 more bytes"):
        opsmith.empty(8 << 20)
    assert_array_equal(bias_forward(X, BIAS), X + BIAS)
    del held
    assert not opsmith.zeros(8 << 20).numpy().any()


def test_an_index_out_of_range_is_raised_by_the_next_wait(fake):
    y = embedding(to_device(np.int64([1, 6])), to_device(X))
    with pytest.raises(IndexError, match="out of range for weight"):
        y.numpy()
    assert_array_equal(embedding(np.int64([1, 5]), X), X[[1, 5]])


def test_large_transfers_go_through_pinned_chunks(fake, monkeypatch):
    device = current_device()
    small = PinnedTransfers(device.context, device.stream, chunk_bytes=1024, lanes=3, least_bytes=100)
    monkeypatch.setattr(device, "transfers", small)
    host = normal(10_003)
    assert_array_equal(to_device(host)[7:], host[7:])
    assert len(small._chunks) == 3


@pytest.mark.parametrize("kind", [ByInterface, ByDLPack])
def test_another_librarys_arrays_are_used_in_place_and_in_order(fake, kind):

    x, out = kind(fake, X), kind(fake, 0 * X)
    y = bias_forward(x, to_device(BIAS))
    assert bias_forward(x, kind(fake, BIAS), out=out) is out
    x.fill(-X)  # This must wait for the kernels that read x.
    assert_array_equal(out.get(), X + BIAS)
    assert isinstance(y, DeviceArray) and (y.numpy() == X + BIAS).all()
    assert {x.address // 64, out.address // 64} <= {pointer // 64 for pointer in fake.launches[-1][2]}
    assert_array_equal(to_device(x), -X)


def test_an_array_stays_alive_until_its_kernels_have_run(fake):
    bias, x = to_device(BIAS), ByDLPack(fake, X.astype(BFLOAT16))
    y, alive = bias_forward(x, bias), weakref.ref(x)
    fake.drain(THEIRS, until=lambda: len(fake.streams[THEIRS]) <= 1)
    del x
    gc.collect()
    assert alive() and y.numpy().dtype == BFLOAT16
    fake.drain(THEIRS)
    gc.collect()
    assert alive() is None


def test_without_a_stream_to_tell_the_host_waits(fake):
    out = ByInterface(fake, X, stream=None)
    out.get()
    bias_forward(out, to_device(BIAS), out=out)
    assert_array_equal(out.get(), X + BIAS)


def test_an_overlap_with_a_device_array_shows(fake):
    storage = to_device(np.concatenate([X, X[:1]]))
    shifted = SimpleNamespace(__cuda_array_interface__=storage[:-1].__cuda_array_interface__)
    out = storage[1:]
    assert bias_forward(shifted, to_device(BIAS), out=out) is out
    assert_array_equal(out, X + BIAS)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stream": 0}, "its stream is 0"),
        ({"mask": object()}, "it has a mask"),
        ({"typestr": ">f4"}, "byte order"),
        ({"strides": (80, 3)}, "not multiples of 4 bytes"),
        ({"typestr": "<c8", "shape": (6, 10), "strides": None}, "expected dtype"),
    ],
)
def test_an_array_that_kernels_cannot_use_is_refused(fake, changes, message):
    with pytest.raises(ArgumentError, match=f"x: .*{message}"):
        bias_forward(ByInterface(fake, X, **changes), BIAS)


def test_a_read_only_out_two_gpus_and_opencl_are_refused(fake, monkeypatch):
    x, other = ByDLPack(fake, X), ByDLPack(fake, BIAS)
    with pytest.raises(ArgumentError, match="expected a writable array for y"):
        bias_forward(x, BIAS, out=ByInterface(fake, X, data=(x.address, True)))
    other.ordinal = 1
    with pytest.raises(ArgumentError, match="bias: expected an array on GPU 0, as x is, got GPU 1"):
        bias_forward(x, other)
    assert_array_equal(bias_forward(x, BIAS), X + BIAS)
    monkeypatch.setenv("OPSMITH_BACKEND", "opencl")
    with pytest.raises(ArgumentError, match=r"x: kernels cannot reach .* OPSMITH_BACKEND is opencl"):
        bias_forward(x, BIAS)


@pytest.mark.parametrize("dtype", [np.float32, BFLOAT16])
def test_a_device_array_goes_out_through_dlpack(fake, dtype):
    x, zeros = X.astype(dtype), np.zeros(20, dtype)
    y = bias_forward(to_device(x), to_device(zeros))[::-1, 2:]
    assert y.__dlpack_device__() == (dlpack.CUDA, 0)
    theirs = dlpack.imported(y, stream=THEIRS)
    del y
    others = [to_device(zeros + 1)[None].astype(dtype), opsmith.zeros(X.shape, dtype)]
    fake.drain(THEIRS)
    opsmith.synchronize()
    assert others and theirs.dtype == dtype and (theirs == x[::-1, 2:]).all()


def test_the_consumers_stream_waits_for_the_kernels(fake):
    y = bias_forward(to_device(X), to_device(BIAS))
    theirs = dlpack.imported(y, stream=THEIRS)
    assert not (theirs == X + BIAS).all()
    fake.drain(THEIRS)
    assert_array_equal(theirs, X + BIAS)
    interface = y[1:].T.__cuda_array_interface__
    assert (interface["shape"], interface["strides"], interface["typestr"]) == ((20, 5), (4, 80), "<f4")
    assert (interface["data"], interface["stream"]) == ((theirs[1:].ctypes.data, False), y.device.stream)


def test_the_variable_picks_the_back_end(monkeypatch):
    if drivers.select("").is_nvidia:
        pytest.skip("needs a machine without NVIDIA's GPUs")
    monkeypatch.delenv("OPSMITH_DEVICE", raising=False)
    monkeypatch.setenv("OPSMITH_BACKEND", "cuda")
    with pytest.raises(DeviceError, match=r"OPSMITH_BACKEND is cuda, but .* is not one of NVIDIA's GPUs"):
        current_device()
    monkeypatch.setenv("OPSMITH_BACKEND", "metal")
    with pytest.raises(ArgumentError, match="OPSMITH_BACKEND: expected cuda or opencl"):
        current_device()


def test_without_the_extra_the_cure_is_named(monkeypatch):
    def missing():
        raise ImportError

    monkeypatch.setattr(opened.driver, "bindings", missing)
    assert "pip install 'opsmith[cuda]'" in opened._obstacle.__wrapped__()


def test_a_full_gpu_first_asks_for_another_librarys_idle_memory(fake):
    device = current_device()
    theirs = [device.allocate(40 << 20)]
    with pytest.raises(DeviceError, match="too little memory"):
        device.allocate(40 << 20)
    device.pool.reclaim = lambda: (theirs.clear(), device.release_idle())
    assert device.allocate(40 << 20).size >= 40 << 20


def test_a_repeated_call_takes_its_scratch_memory_in_one_block(fake, monkeypatch):
    heads = [normal(2, 5, 4, seed=seed) for seed in range(3)]
    arrays, device, taken = list(map(to_device, heads)), current_device(), []
    attention(*arrays)
    allocate = device.allocate
    monkeypatch.setattr(device, "allocate", lambda nbytes: taken.append(nbytes) or allocate(nbytes))
    y = attention(*arrays)
    assert len(taken) == 2
    assert_matches(y.numpy(), attention.reference(*(each.astype(np.float64) for each in heads)))
