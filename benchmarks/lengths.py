"""Lengths that change: the programs that they build, the host's time for a new one, and their kernels' speed.

Each row takes 1,000 successive lengths. `new` is the median host time of a call with a new length, less that
of a known one. Then come aligned and odd lengths, each with the time of the kernels that serve many lengths
over that of the kernels with literals, and the latter in µs.

With the CUDA back end, the host is timed through `wrap`, on PyTorch's tensors.
A CPU gets smaller tensors. Its kernels are timed in process time, and do not run while the host is timed.
"""

from __future__ import annotations

import argparse
import math
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

import opsmith_ops as ops
from opsmith import DeviceArray, Operator
from opsmith.backend.base import Device
from opsmith.backend.cuda.memory import Memory
from opsmith.backend.devices import current_device
from opsmith.bench import data
from opsmith.bench.timing import time_queue
from opsmith.core.problem import Problem
from opsmith.dispatch import Dispatcher
from opsmith.execute import arrays
from opsmith.execute.call import describe, make_call
from opsmith.plan import Plan

# The first of the successive lengths, and those whose kernels are timed.
LENGTHS = {1: (256, 301, 512, 999), 4000: (4096, 4097, 4608, 4999)}
SUCCESSIVE = 1000
SETTLING, TIMED, GRAPHED = 12, 150, 8

Make = Callable[..., DeviceArray]  # takes a shape, and perhaps a layout


@dataclass(frozen=True)
class Workload:
    op: Operator
    dim: str
    inputs: Callable[[Make, int, int], dict[str, DeviceArray]]  # of a length, with widths divided by so much
    params: dict[str, Any]


def attention(make: Make, length: int, less: int) -> dict[str, DeviceArray]:
    batch, heads = 8 // min(less, 8), 8 // min(less, 2)
    cache = {name: make((batch, heads, 8192, 128))[:, :, :length] for name in ("key", "value")}
    return {"query": make((batch, 4 * heads, 1, 128)), **cache}


def linear(make: Make, length: int, less: int) -> dict[str, DeviceArray]:
    return {"x": make((length, 4096 // less)), "weight": make((4096 // less, 4096 // less))}


def softmax(make: Make, length: int, less: int) -> dict[str, DeviceArray]:
    return {"x": make((8192 // less // min(less, 4), length))}


def convolution(layout: str, make: Make, length: int, less: int) -> dict[str, DeviceArray]:
    channels = 256 // min(less, 4)
    return {
        "x": make((16 // min(less, 8), channels, length), layout),
        "w": make((channels, channels, 3), layout),
    }


WORKLOADS = {
    "attention": Workload(ops.scaled_dot_product_attention, "S", attention, {}),
    "linear": Workload(ops.linear, "N", linear, {}),
    "softmax": Workload(ops.softmax, "A", softmax, {}),
    "conv": Workload(ops.conv_forward, "H", partial(convolution, "packed"), {"pad_left": 1}),
    "conv-last": Workload(ops.conv_forward, "H", partial(convolution, "channels_last"), {"pad_left": 1}),
}


class Row:
    def __init__(self, name: str, memory: DeviceArray, first: int, declared: bool) -> None:
        self.label = f"{name:10}{memory.dtype.name:9}{first:5}"
        self._workload = workload = WORKLOADS[name]
        self._memory, self._device, self._first = memory, memory.device, first
        # Each row starts as in a new process.
        self._op = type(workload.op)(workload.op._data, str(workload.op.folder / "__init__.py"))
        planner = Dispatcher(self._op)
        if declared:
            self._op.vary(workload.dim)
            planner.vary([workload.dim], 1)

        plans = {n: planner.plan(self._problem(n), self._device)[0] for n in range(first, first + SUCCESSIVE)}
        self.programs = {step.source for plan in plans.values() for step in plan.steps}
        self.pairs = {n: (plans[n], self._op.plan(plans[n].problem, self._device)) for n in LENGTHS[first]}

    def sources(self) -> set[str]:
        return self.programs | {step.source for _, literal in self.pairs.values() for step in literal.steps}

    def extra_host_seconds(self) -> float:
        op, convert = wrapped(self._op) if self._device.backend == "cuda" else (self._op, lambda array: array)

        def seconds(length: int) -> float:
            inputs = {name: convert(array) for name, array in self._inputs(length).items()}
            self._device.synchronize()
            start = time.perf_counter()
            op(**inputs, **self._workload.params)
            return time.perf_counter() - start

        lengths = range(self._first, self._first + SETTLING + TIMED)
        with (
            mock.patch.object(self._device, "launch", lambda *_: None)
            if self._device.is_cpu
            else nullcontext()
        ):
            new, known = zip(*[(seconds(length), seconds(length)) for length in lengths][SETTLING:])
        return statistics.median(new) - statistics.median(known)

    def kernel_seconds(self, length: int) -> list[float]:
        """Of the plan for many lengths, and of the literal one. They take turns."""
        plans, device = self.pairs[length], self._device
        tensors = self._inputs(length)
        for name in plans[0].problem.outputs:
            view = plans[0].problem.views[name]
            tensors[name] = arrays.empty(device, view.shape, view.dtype, view.steps)

        replays = {plan: replay_of(plan, tensors) for plan in plans if device.backend == "cuda"}

        def seconds(plan: Plan) -> float:
            if replays:
                return time_queue([replays[plan]], device.synchronize, 0.01).seconds / GRAPHED
            if not device.is_cpu:
                return time_queue([partial(plan.run, tensors)], device.wait, 0.01).seconds
            start = time.process_time()
            plan.run(tensors)
            device.wait()
            return time.process_time() - start

        rounds = [list(map(seconds, plans)) for _ in range(30 if device.is_cpu else 3)]
        return [min(times) for times in zip(*rounds)]

    def _inputs(self, length: int) -> dict[str, DeviceArray]:
        memory, used = self._memory, 0

        def make(shape: tuple[int, ...], layout: str = "packed") -> DeviceArray:
            nonlocal used
            offset, used = used, used + (1 << math.prod(shape).bit_length())
            assert used <= memory.size
            return DeviceArray(
                memory.device, memory.buffer, shape, data.layout_steps(shape, layout), offset, memory.dtype
            )

        return self._workload.inputs(make, length, 16 if self._device.is_cpu else 1)

    def _problem(self, length: int) -> Problem:
        signature = self._op.signature
        return describe(
            signature, make_call(signature, self._inputs(length), self._workload.params, None, None)
        )


def wrapped(op: Operator) -> tuple[Callable[..., Any], Callable[[DeviceArray], Any]]:
    """The operator in PyTorch, and what makes a tensor of a device array."""
    import torch

    from opsmith.torch import wrap

    return wrap(op), torch.from_dlpack


def replay_of(plan: Plan, tensors: dict[str, DeviceArray]) -> Callable[[], None]:
    """Some runs as a CUDA graph, since a short kernel takes the host longer to launch than the GPU to run."""
    import torch

    def allocate(nbytes: int) -> Memory:
        scratch = torch.empty(nbytes, dtype=torch.uint8, device="cuda")
        return Memory(scratch.data_ptr(), nbytes, scratch)

    plan.run(tensors)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(GRAPHED):
            plan.device.run_on(torch.cuda.current_stream().cuda_stream, allocate, plan.run, tensors)
    return graph.replay


def rows(device: Device, options: argparse.Namespace) -> Iterator[Row]:
    for dtype in map(np.dtype, options.dtypes):
        memory = data.tiled(device, data.random_block(0, dtype), (5 << (22 if device.is_cpu else 26),))
        for name in options.workloads:
            yield from (Row(name, memory, first, options.declared) for first in LENGTHS)


def build(source: str) -> None:
    current_device().program(source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workloads", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--dtypes", nargs="+", choices=["float16", "float32"], default=["float16", "float32"])
    parser.add_argument("--declared", action="store_true", help="declare each length with `vary`")
    parser.add_argument("--plans", action="store_true", help="also show the tiles of each pair of plans")
    options = parser.parse_args()
    os.environ["OPSMITH_VERIFY"] = "off"

    device, planned, building = current_device(), [], {}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for row in rows(device, options):
            planned.append(row)
            building |= {source: pool.submit(build, source) for source in row.sources() - building.keys()}
        for future in building.values():
            future.result()

    print(f"{device.identity}\n{'':19}{'from':>5}{'programs':>10}{'new, µs':>9}   length: ratio (µs)")
    ratios = []
    for row in planned:
        line = f"{row.label}{len(row.programs):10}{row.extra_host_seconds() * 1e6:9.0f} "
        for length in row.pairs:
            general, literal = row.kernel_seconds(length)
            ratios.append(general / literal)
            line += f"{length:6}: {general / literal:.2f} {f'({literal * 1e6:.0f})':7}"
        print(line, flush=True)
        for length, (general_plan, literal_plan) in row.pairs.items() if options.plans else ():
            print(f"    {length} general: {general_plan.describe()}")
            print(f"    {length} literal: {literal_plan.describe()}")
    mean, within = statistics.geometric_mean(ratios), sum(ratio <= 1.1 for ratio in ratios)
    print(f"Geometric mean {mean:.3f}, worst {max(ratios):.2f}; {within} of {len(ratios)} are within 10%.")


if __name__ == "__main__":
    main()
