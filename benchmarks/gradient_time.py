"""The time of derived gradients against that of the written backward operators, on the current device.

A derived gradient recomputes what a written one is handed, and that of the convolution also gives `dbias`.
The exit status is 1 if one takes more than 1.5 times as long.
"""

from __future__ import annotations

import argparse
import functools
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import opsmith_ops as ops
from opsmith.backend.base import Device
from opsmith.backend.devices import current_device
from opsmith.bench import data, timing
from opsmith.execute.arrays import DeviceArray

LIMIT = 1.5
SECONDS = 0.12
CPU_SHRINKS = 32  # the batch by this factor

Calls = tuple[Callable[[], object], Callable[[], object]]  # the written one, and the derived one


@dataclass(frozen=True)
class Case:
    shape: tuple[int, ...]  # of x
    dtype: str
    layout: str = "packed"
    filters: int = 0  # of a convolution
    taps: int = 3
    stride: int = 1

    def __str__(self) -> str:
        text = f"{'x'.join(map(str, self.shape))} {self.dtype} {self.layout}"
        if not self.filters:
            return f"layer_norm {text}"
        return f"conv_forward {text}, {self.filters} of {self.taps}x{self.taps}, stride {self.stride}"


CASES = [
    Case((65536, 1024), "float32"),
    Case((65536, 768), "float16"),
    Case((16384, 4096), "float16"),
    Case((128, 128, 28, 28), "float16", "channels_last", 128),
    Case((128, 64, 56, 56), "float32", "packed", 64),
]
MORE_CASES = [
    Case((524288, 64), "float32"),
    Case((4096, 12288), "float16"),
    Case((256, 131072), "float32"),
    Case((128, 256, 56, 56), "float16", "channels_last", 64, taps=1),
    Case((128, 128, 56, 56), "float16", "packed", 128, stride=2),
]


def calls(case: Case, device: Device) -> Calls:
    seeds = iter(range(8))

    def random(*shape: int, layout: str = case.layout) -> DeviceArray:
        return data.tiled(device, data.random_block(next(seeds), np.dtype(case.dtype)), shape, layout)

    x = random(*case.shape)
    if not case.filters:
        dy, weight, bias = random(*x.shape), random(x.shape[-1]), random(x.shape[-1])
        _, mean, rstd = ops.layer_norm(x, weight, bias)
        return (
            functools.partial(ops.layer_norm_backward, dy, x, mean, rstd, weight),
            functools.partial(ops.layer_norm_grad, x, weight, bias, dy),
        )
    params: dict[str, Any] = {"stride": case.stride, "pad_left": case.taps // 2}
    w, bias = random(case.filters, x.shape[1], case.taps, case.taps), random(case.filters, layout="packed")
    dy = random(x.shape[0], case.filters, *((length - 1) // case.stride + 1 for length in x.shape[2:]))

    def written() -> object:
        dx = ops.conv_backward_data(dy, w, size=x.shape[2:], **params)
        return dx, ops.conv_backward_weights(dy, x, size=case.taps, **params)

    return written, functools.partial(ops.conv_forward_grad, x, w, bias, dy, **params)


def ratios(cases: list[Case], device: Device) -> Iterator[float]:
    print(f"{device.name}\n{'':76}{'written':>10}{'derived':>10}{'ratio':>7}")
    for case in cases:
        if device.is_cpu:
            case = replace(case, shape=(case.shape[0] // CPU_SHRINKS, *case.shape[1:]))
        written, derived = (timing.time_queue([call], device.wait, SECONDS) for call in calls(case, device))
        ratio = derived.seconds / written.seconds
        print(f"{case!s:76}{written.seconds * 1e3:7.3f} ms{derived.seconds * 1e3:7.3f} ms{ratio:7.2f}")
        yield ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--more", action="store_true", help="also very short and long rows, and other layers")
    options = parser.parse_args()
    os.environ.setdefault("OPSMITH_VERIFY", "off")
    worst = max(ratios(CASES + MORE_CASES * options.more, current_device()))
    sys.exit(worst > LIMIT)


if __name__ == "__main__":
    main()
