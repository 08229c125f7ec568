"""The CUDA back end on a real GPU, beside OpenCL and other libraries. `make test-gpu` runs these."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsmith
import opsmith_ops
from arranging import normal
from opsmith import ArgumentError, DeviceArray, to_device
from opsmith.core.dtypes import BFLOAT16
from opsmith_ops import bias_forward

pytestmark = pytest.mark.gpu

X, BIAS = normal(2000, 512), normal(512, seed=1)
HALVES = normal(2, 512, 512).astype(np.float16)
SPIN = 'extern "C" __global__ void spin() { for (long long t = clock64(); clock64() - t < 1 << 28;); }'


@pytest.mark.parametrize(
    ("name", "args", "params"),
    [
        ("layer_norm", (X, BIAS), {}),
        ("softmax", (normal(140, 90_000),), {}),  # more than 48 KB of local memory
        ("bias_backward", (X,), {}),
        ("bmm", (HALVES, HALVES), {}),
        ("cumsum", (X,), {"axis": 0}),
        ("embedding_backward", (X, np.arange(2000) % 37), {"num_weights": 40}),
    ],
)
def test_both_back_ends_give_the_same_bits(name, args, params, monkeypatch):
    # Only CUDA has clusters, and they add in another order.
    monkeypatch.setattr("opsmith.plan.schedules.row._may_cluster", lambda *args: False)
    op, results = getattr(opsmith_ops, name), []
    for backend in ("", "opencl"):
        monkeypatch.setenv("OPSMITH_BACKEND", backend)
        y = op(*map(to_device, args), **params, outputs=op.signature.output_names[0])
        assert y.device.backend == (backend or "cuda")
        results.append(y.numpy())
    assert_array_equal(*results)


@pytest.mark.parametrize("backend", ["", "opencl"])
def test_a_late_error_in_a_loop_that_never_waits(backend, monkeypatch):
    monkeypatch.setenv("OPSMITH_BACKEND", backend)
    table, good, bad = map(to_device, (X, np.int64([7]), np.int64([len(X)])))
    results = [opsmith_ops.embedding(bad if step == 100 else good, table) for step in range(20_000)]
    assert len(table.device.flags.pending) < 10_000
    with pytest.raises(IndexError, match="out of range for weight"):
        results[100].numpy()
    assert_array_equal([results[99], results[101], results[-1]], 3 * [X[7:8]])
    opsmith.synchronize()


def test_a_threads_own_context_is_left_alone():
    from cuda.bindings import driver as cu

    x, bias = to_device(X), to_device(BIAS)
    _, other = cu.cuCtxCreate(None, 0, 0) if cu.CUDA_VERSION >= 13000 else cu.cuCtxCreate(0, 0)
    y = bias_forward(x, bias)
    out = opsmith.empty(X.shape)
    opsmith.synchronize()
    x.device.run_on(0, x.device.pool.allocate, lambda _: bias_forward(x, bias, out=out), None)
    opsmith.synchronize()
    assert int(cu.cuCtxGetCurrent()[1]) == int(other)
    cu.cuCtxDestroy(other)
    assert_array_equal([y, out], 2 * [X + BIAS])


def test_large_transfers():
    host = normal(9_000_001)
    assert_array_equal(to_device(host)[3:], host[3:])


def test_cupy_both_ways_on_a_busy_stream():
    cupy = pytest.importorskip("cupy")
    spin, bias = cupy.RawKernel(SPIN, "spin"), cupy.asarray(BIAS)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, out = cupy.asarray(X), cupy.zeros(X.shape, "float32")
        for _ in range(2):  # The first turn compiles.
            stream.synchronize()
            spin((1,), (1,), ())
            x *= 2
            y = bias_forward(x[::-1], bias)
            assert bias_forward(x, bias, out=out) is out
            x /= 2
            pending = not stream.done
        assert pending and isinstance(y, DeviceArray)
        assert_array_equal(out.get(), 2 * X + BIAS)
        for shared in cupy.from_dlpack(y), cupy.asarray(y):
            assert shared.data.ptr == y.__cuda_array_interface__["data"][0]
            assert_array_equal(shared.get(), 2 * X[::-1] + BIAS)


def test_jax_both_ways(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    x, bias = jnp.asarray(X, jnp.bfloat16), jnp.asarray(BIAS, jnp.bfloat16)
    y = bias_forward(x * 2, bias)
    assert y.dtype == BFLOAT16 and (jnp.from_dlpack(y) == x * 2 + bias).all()
    with pytest.raises(ArgumentError, match="read-only"):
        bias_forward(x, bias, out=x)


def test_pytorch_without_wrap():
    torch = pytest.importorskip("torch")
    x, bias = (torch.tensor(each, device="cuda").bfloat16() for each in (X, BIAS))
    with torch.cuda.stream(torch.cuda.Stream()):
        assert torch.equal(torch.from_dlpack(bias_forward(x[1:], bias)), x[1:] + bias)
    with pytest.raises(ArgumentError, match=r"x: expected an array.*gradient"):
        bias_forward(x.requires_grad_(), bias)
    assert torch.as_tensor(opsmith.zeros(3, "int32"), device="cuda").tolist() == [0, 0, 0]


def test_the_gpu_is_found_without_an_icd_file(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "OCL_ICD_FILENAMES"}
    script = "import opsmith; print(opsmith.zeros(1).device)"
    environment["OCL_ICD_VENDORS"] = str(tmp_path)
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert "(cuda)" in result.stdout, result.stderr
