"""Calls under threads, after a fork, short of memory, and by the hundred thousand."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsmith
from arranging import assert_matches, normal
from opsmith import DeviceError
from opsmith.backend.devices import current_device
from opsmith_ops import bias_forward, layer_norm

X, BIAS = normal(6, 20), normal(20)

FORK = """
import os, signal, sys, numpy as np, opsmith
from opsmith_ops import bias_forward

def call():
    try:
        print(bias_forward(np.ones((6, 20), np.float32), np.ones(20, np.float32)).sum(), flush=True)
    except opsmith.DeviceError as error:
        print(error, flush=True)

for _ in range(2):
    if os.fork() == 0:
        signal.alarm(120)
        call()
        sys.exit()
    assert os.wait()[1] == 0
    call()
"""


def assert_a_call_works():
    assert_array_equal(bias_forward(X, BIAS), X + BIAS)


def test_calls_from_many_threads(make_operator):
    fresh = make_operator("""
        params: {by: float}
        inputs: {x: N I}
        outputs: {y: N I}
        compute: y[n, i] = by * x[n, i] - sum(x[n, j] for j in I)
    """)

    def work(number):
        place = opsmith.to_device if number % 2 else np.asarray
        for step in range(40):
            x = normal(3 + step % 5, 20, seed=number)
            expected = number * x.astype(np.float64) - x.sum(axis=1, keepdims=True, dtype=np.float64)
            assert_matches(fresh(place(x), by=number), expected)
            assert_array_equal(bias_forward(place(x), place(BIAS)), x + BIAS)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))


def test_an_index_error_reaches_the_thread_that_caused_it(make_operator):
    gather = make_operator("""
        inputs:
          x: N
          at: {shape: M, dtype: int, values: 0..N}
        outputs: {y: M}
        compute: y[m] = x[at[m]]
    """)

    def work(place):
        for _ in range(100):
            if place < len(BIAS):
                assert gather(BIAS, np.int64([place])) == BIAS[place]
            else:
                with pytest.raises(IndexError):
                    gather(BIAS, np.int64([place]))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, (0, 20, 19, 21)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_after_a_fork_a_call_works_or_says_why_not():
    output = subprocess.check_output([sys.executable, "-c", FORK], text=True, timeout=300)
    early_child, parent, late_child, parent_again = output.splitlines()
    assert early_child == parent == parent_again == "240.0"
    assert late_child == "240.0" or "spawn" in late_child


def test_a_result_past_the_largest_buffer():
    rows = current_device().max_buffer_bytes // X[0].nbytes + 1
    with pytest.raises(DeviceError, match="largest buffer"):
        bias_forward(np.broadcast_to(X[0], (rows, 20)), BIAS)
    assert_a_call_works()


def test_too_little_memory(monkeypatch):
    pool = current_device().pool
    monkeypatch.setattr(pool, "_memory_bytes", pool.managed_bytes + (64 << 20))
    x, results = opsmith.to_device(np.broadcast_to(X[0], (1 << 18, 20))), []
    with pytest.raises(DeviceError, match="too little memory"):
        for _ in range(pool.managed_bytes // x.nbytes + 5):
            results.append(bias_forward(x, BIAS))
    results.clear()
    assert_array_equal(bias_forward(x, BIAS)[-1], X[0] + BIAS)


def test_float64_on_a_device_without_it(monkeypatch):
    monkeypatch.setattr(current_device(), "float64", False)
    with pytest.raises(DeviceError, match="float64"):
        bias_forward(normal(7, 3, 11, dtype=np.float64), normal(3))
    assert_a_call_works()


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_memory_stays_flat_over_100000_calls_with_changing_shapes():
    host, bias = normal(2500, 4, 8), normal(4)
    device, device_bias = opsmith.to_device(host), opsmith.to_device(bias)
    pool = current_device().pool

    def calls(steps):
        """Each run of ten calls has a shape or an `eps` that no earlier one had."""
        for step in steps:
            rows = 1 + step % len(host)
            layer_norm(host[:rows:50], eps=1 / (1 + step))
            for _ in range(9):
                bias_forward(device[step // len(host) : rows], device_bias)
        opsmith.synchronize()
        return resident_bytes(), pool.managed_bytes

    host_before, device_before = calls(range(2500))
    host_after, device_after = calls(range(2500, 10_000))
    assert host_after - host_before < 16 << 20
    assert device_after - device_before < 16 << 20
