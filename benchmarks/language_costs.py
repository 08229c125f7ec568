"""Times pairs of calls whose costs the language promises to tie together, on the current device.

The exit status is 1 if a ratio is above its limit.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import opsmith
import opsmith_ops as ops
from harness.operators import find
from harness.queues import Queue, time_sides

Call = Callable[[], object]
Pair = tuple[str, float, Call, Call]  # a title, the limit of the second's time over the first's, and the two

# What counts as the same time.
SAME = 1.1

# Batch, channels and the side of the image.
IMAGES = ((64, 64, 56), (128, 128, 28), (64, 256, 14), (8, 320, 64), (16, 640, 32), (2, 128, 256))
# Batch, heads, length and new rows.
CACHES = (
    (1, 8, 512, 1),
    (16, 8, 1024, 1),
    (8, 32, 512, 16),
    (64, 8, 256, 1),
    (4, 8, 2048, 512),
    (1, 32, 4096, 64),
)


def drawn(*shape: int, low: float = -1, high: float = 1) -> np.ndarray:
    return np.resize(np.random.default_rng(0).uniform(low, high, 300_007).astype(np.float32), shape)


def resident(op: Callable[..., Any], *arrays: np.ndarray) -> Call:
    return partial(op, *map(opsmith.to_device, arrays))


def calls(scaled: Callable[[int], int]) -> Iterator[Pair]:
    pasted, called = find("pasted", "calls"), find("called", "calls")
    for batch, channels, side in IMAGES:
        arrays = drawn(scaled(batch), channels, side, side), drawn(channels, channels, 3, 3), drawn(channels)
        title = f"calls against pasted statements, {arrays[0].shape}"
        yield title, SAME, resident(pasted, *arrays), resident(called, *arrays)


def caches(scaled: Callable[[int], int]) -> Iterator[Pair]:
    def update(batch: int, heads: int, length: int, rows: int) -> Call:
        cache = opsmith.to_device(np.zeros((batch, heads, length, 128), np.float32))
        places = np.arange(rows) * (length // rows)
        return resident(partial(ops.cache_update, cache, out=cache), drawn(batch, heads, rows, 128), places)

    for batch, heads, length, rows in CACHES:
        short, long = (update(scaled(batch), heads, times * length, rows) for times in (1, 10))
        yield f"a cache ten times as long, {scaled(batch), heads, length, rows}", SAME, short, long


def steps(scaled: Callable[[int], int]) -> Iterator[Pair]:
    def linear(steps: int, batch: int, width: int) -> list[np.ndarray]:
        return [drawn(batch, steps, width)] * 2

    def layer(steps: int, batch: int, width: int) -> list[np.ndarray]:
        return [drawn(steps, batch, width), *[drawn(4 * width, width) / width] * 2]

    def aligned(steps: int, batch: int, width: int) -> list[np.ndarray]:
        return [drawn(steps, batch, width, low=-4, high=0), np.ones((batch, width // 8), np.int64)]

    for op, arrays, count in (
        (ops.linear_recurrence, linear, 8192),
        (ops.lstm, layer, 64),
        (ops.ctc_loss, aligned, 128),
    ):
        kernels = (resident(op, *arrays(times * count, scaled(32), 128)) for times in (1, 10))
        yield f"ten times the steps, {op.name}", 11, *kernels
        references = (partial(op.reference, *arrays(times * 40, 4, 32)) for times in (1, 10))
        yield f"ten times the steps, the reference of {op.name}", 11, *references


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies each batch size")
    scale, missed = parser.parse_args().scale, False

    def scaled(batch: int) -> int:
        return max(round(batch * scale), 1)

    print("   first µs   second µs   ratio")
    for pairs in (caches(scaled), calls(scaled), steps(scaled)):
        for title, limit, *sides in pairs:
            queues = [Queue([side], opsmith.synchronize) for side in sides]
            first, second = (timing.seconds * 1e6 for timing in time_sides(queues, 1, 0.2))
            missed |= second > limit * first
            print(f"{first:11.1f} {second:11.1f} {second / first:7.2f}  {title}", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
