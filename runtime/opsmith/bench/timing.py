"""How calls are timed, and the copy rate that their times are held against."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from opsmith.backend.base import Device
from opsmith.core.dtypes import FLOAT32, FLOAT64, DType

from . import data

ROUNDS = 3
MAX_COPIES = 32

# GPU drivers report their first-level cache, or none.
_GPU_CACHE_BYTES = 64 << 20

_COPY_SOURCE = """
kernel void copy(global uint4 *restrict to, global const uint4 *restrict from) {
    const size_t first = get_global_id(0) * RUN;
    for (int i = 0; i < RUN; i++) to[first + i] = from[first + i];
}
"""

# Independent chains of multiply-adds, enough of them to hide each one's latency.
_CHAINS, _TURNS = 8, 2048
_ATTEMPTS = 16  # A peak is wanted, and other work on the machine only ever slows one.
_ARITHMETIC_SOURCE = """
#define EACH_CHAIN _Pragma("unroll") for (int nth = 0; nth < CHAINS; nth++)
kernel void chains(global VECTOR *results, const REAL factor) {
    VECTOR chain[CHAINS], total = 0;
    EACH_CHAIN chain[nth] = (VECTOR)(get_global_id(0) % 7 + nth) + results[0];
    _Pragma("unroll 16") for (int turn = 0; turn < TURNS; turn++) {
        EACH_CHAIN chain[nth] = chain[nth] * factor + factor;
    }
    EACH_CHAIN total += chain[nth];
    results[1 + get_global_id(0)] = total;
}
"""


@dataclass(frozen=True, order=True)
class Timing:
    """One call's share of a queue: until the device had finished, and until the host had queued it."""

    seconds: float
    host_seconds: float


def time_queue(calls: Sequence[Callable[[], object]], wait: Callable[[], None], seconds: float) -> Timing:
    """The median of a few queues of back-to-back calls, which take about `seconds` in all.

    The calls take turns. Each result is kept for one turn, so that the outputs rotate as the inputs do.
    """
    turns = itertools.cycle(calls)
    kept: deque[object] = deque(maxlen=len(calls))

    def queue(count: int) -> Timing:
        start = perf_counter()
        for call in itertools.islice(turns, count):
            kept.append(call())
        queued = perf_counter()
        wait()
        return Timing((perf_counter() - start) / count, (queued - start) / count)

    queue(1)  # This one may compile.
    estimate = min(queue(1), queue(1))
    if estimate.seconds > 10 * seconds:
        return estimate
    queue(len(calls))  # Every output buffer now exists.
    share = seconds / ROUNDS
    estimate = queue(min(8, math.ceil(share / estimate.seconds)))
    count = math.ceil(share / estimate.seconds)
    return sorted(queue(count) for _ in range(ROUNDS))[ROUNDS // 2]


def uncached_bytes(device: Device) -> int:
    """An amount of data of which the device's caches hold little."""
    cache = device.cache_bytes if device.is_cpu else _GPU_CACHE_BYTES
    wanted = min(max(4 * cache, 64 << 20), 512 << 20)
    return min(wanted, device.memory_bytes // 16, device.max_buffer_bytes)


def copies_needed(device: Device, nbytes: int) -> int:
    """How many copies of a call's tensors must take turns for each call to find them out of the cache."""
    return min(math.ceil(uncached_bytes(device) / max(nbytes, 1)), MAX_COPIES)


def copy_rate(device: Device, seconds: float = 0.06) -> float:
    """Bytes read and written in a second by the faster of a copy kernel and the driver's own copy."""
    group, run = (1, 4096) if device.is_cpu else (min(256, device.max_group), 1)
    group_bytes = 16 * group * run
    groups = uncached_bytes(device) * (1 if device.is_cpu else 2) // group_bytes
    groups = min(groups, device.max_buffer_bytes // group_bytes)
    nbytes = groups * group_bytes
    source = data.tiled(device, data.random_block(0, FLOAT32), (nbytes // FLOAT32.itemsize,)).buffer
    target = device.allocate(nbytes)
    kernel = device.program(f"#define RUN {run}{_COPY_SOURCE}").kernel("copy")
    copies = (
        lambda: device.launch(kernel, groups, group, [target, source]),
        lambda: device.copy(target, source, 0, nbytes),
    )
    return 2 * nbytes / min(time_queue([copy], device.wait, seconds).seconds for copy in copies)


def arithmetic_rate(device: Device, dtype: DType, seconds: float = 0.4) -> float:
    """Operations in a second of a kernel that does only multiply-adds, in float32 or float64. Each is two."""
    real = "double" if dtype == FLOAT64 else "float"
    lanes = max(device.vector_bytes // dtype.itemsize, 1) if device.is_cpu else 1
    group = 1 if device.is_cpu else min(256, device.max_group)
    groups = device.compute_units * (256 if device.is_cpu else 64)
    macros = {
        "REAL": real,
        "VECTOR": f"{real}{lanes if lanes > 1 else ''}",
        "CHAINS": _CHAINS,
        "TURNS": _TURNS,
    }
    lines = ["#pragma OPENCL EXTENSION cl_khr_fp64 : enable"] if dtype == FLOAT64 else []
    lines += [f"#define {name} {body}" for name, body in macros.items()]
    kernel = device.program("\n".join([*lines, _ARITHMETIC_SOURCE])).kernel("chains")
    results = data.tiled(device, data.random_block(0, dtype), (1 + groups * group, lanes)).buffer
    arguments = (results, np.array(0.5, dtype).tobytes())
    launch = [lambda: device.launch(kernel, groups, group, arguments)]
    best = min(time_queue(launch, device.wait, seconds / _ATTEMPTS) for _ in range(_ATTEMPTS))
    return 2 * _CHAINS * _TURNS * lanes * group * groups / best.seconds
