"""The host's time for a repeated call on small device arrays, against a bare pyopencl launch.

Only the queueing is timed. The wait for the device comes after each short burst of calls.
"""

from __future__ import annotations

import argparse
import cProfile
import os
import pstats
import statistics
import time
from collections.abc import Callable

import numpy as np

import opsmith
from opsmith.backend.devices import current_device
from opsmith.backend.opencl import open_device
from opsmith_ops import bias_forward, layer_norm

BURST = 100
ROUNDS = 51

SOURCE = """
kernel void add(global float *y, global const float *x, global const float *bias) {
    y[get_global_id(0)] = x[get_global_id(0)] + bias[get_local_id(0)];
}
"""


def burst(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(BURST):
        call()
    seconds = time.perf_counter() - start
    opsmith.synchronize()
    return seconds / BURST


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", action="store_true", help="also show where a call spends its time")
    options = parser.parse_args()

    device = current_device()
    import pyopencl as cl  # only now, so that opsmith has registered its drivers

    random = np.random.default_rng(0)
    x, y, bias = (opsmith.to_device(random.random(shape, np.float32)) for shape in [(8, 64), (8, 64), (64,)])
    queue = open_device(os.environ.get("OPSMITH_DEVICE", "")).queue
    plain = [cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, x.nbytes) for _ in range(3)]
    kernel = cl.Kernel(cl.Program(queue.context, SOURCE).build(), "add")
    everything, group = (x.size,), (bias.size,)
    calls: dict[str, Callable[[], object]] = {
        "pyopencl: kernel(...)": lambda: kernel(queue, everything, group, *plain),
        "pyopencl: enqueue alone": lambda: cl.enqueue_nd_range_kernel(queue, kernel, everything, group),
        "bias_forward(x, bias)": lambda: bias_forward(x, bias),
        "bias_forward(x, bias, out=y)": lambda: bias_forward(x, bias, out=y),
        "layer_norm(x, weight, bias)": lambda: layer_norm(x, bias, bias),
    }

    # The calls take turns, so that a change in the machine's load reaches all alike.
    rounds = [[burst(call) for call in calls.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds)]
    print(
        f"{device.identity}, through {device.backend}\n{'':30}{'µs':>8}{'/ kernel(...)':>15}{'/ enqueue':>11}"
    )
    for name, seconds in zip(calls, medians):
        print(f"{name:30}{seconds * 1e6:8.1f}{seconds / medians[0]:15.2f}{seconds / medians[1]:11.2f}")

    if options.profile:
        with cProfile.Profile() as profile:
            for _ in range(ROUNDS):
                burst(lambda: layer_norm(x, bias, bias))
        pstats.Stats(profile).strip_dirs().sort_stats("tottime").print_stats(20)


if __name__ == "__main__":
    main()
