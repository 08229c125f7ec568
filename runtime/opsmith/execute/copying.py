"""Copies between strided arrays of any two dtypes, on the device."""

from __future__ import annotations

import functools
import math

import numpy as np

from opsmith.backend.base import Device
from opsmith.core import broadcasts
from opsmith.core.dtypes import ELEMENTS, FLOAT64, DType
from opsmith.core.errors import ArgumentError, DeviceError
from opsmith.core.problem import Strided
from opsmith.core.views import memory_order
from opsmith.kernels import header

from . import capturing

Loop = tuple[int, int, int]  # a length, and the steps of the target and of the source


def assign(device: Device, target: Strided, source: Strided) -> None:
    """Queues `target[...] = source`. The two must not overlap."""
    loops = _loops(target, source)
    count, itemsize = math.prod(target.shape), target.dtype.itemsize
    if not count:
        return
    if target.dtype == source.dtype and loops == [(count, 1, 1)]:
        places = source.offset * itemsize, count * itemsize, target.offset * itemsize
        capturing.queue(device, device.copy, target.buffer, source.buffer, *places)
        return
    double = target.dtype != source.dtype and FLOAT64 in (target.dtype, source.dtype)
    if double and not device.float64:
        raise DeviceError(
            f"{device.name} has no float64, so it cannot convert {source.dtype} to {target.dtype}."
        )
    group, run = (1, 4096) if device.is_cpu else (min(256, device.max_group), 4)
    text = _source(target.dtype, source.dtype, len(loops), group, run, double, count >= 2**31)
    numbers = np.array([count, target.offset, source.offset, *(n for loop in loops for n in loop)], np.int64)
    arguments = [target.buffer, source.buffer, numbers.tobytes()]
    kernel = device.program(text).kernel("assign")
    capturing.queue(device, device.launch, kernel, -(-count // (group * run)), group, arguments)


def _loops(target: Strided, source: Strided) -> list[Loop]:
    """In the target's memory order, innermost first, and merged where both arrays allow."""
    rank = len(target.shape)
    if broadcasts.stretch_of(source.shape, target.shape, [True] * max(rank, len(source.shape))) is None:
        raise ArgumentError(f"value: expected a shape that broadcasts to {target.shape}, got {source.shape}")
    steps = broadcasts.aligned([step * (n != 1) for n, step in zip(source.shape, source.steps)], rank, 0)
    loops: list[Loop] = []
    for axis in reversed(memory_order(target.steps)):
        length, to, along = target.shape[axis], target.steps[axis], steps[axis]
        if loops and (to, along) == (loops[-1][0] * loops[-1][1], loops[-1][0] * loops[-1][2]):
            loops[-1] = (loops[-1][0] * length, *loops[-1][1:])
        elif length != 1:
            loops.append((length, to, along))
    return loops or [(1, 1, 1)]


@functools.cache
def _source(target: DType, source: DType, rank: int, group: int, run: int, double: bool, wide: bool) -> str:
    to, of = ELEMENTS[target], ELEMENTS[source]
    value = f"{of.token}_unpack(bits)"
    if to.kind == "bool":
        value += " != 0"
    elif to.kind != of.kind:
        value = (
            f"truncate_f({value})"
            if of.kind == "float"
            else f"({'acc_t' if to.kind == 'float' else 'long'}){value}"
        )
    types = [f"{element.token}_bits" for element in (to, of)]
    if target == source:  # As integers, which keeps every NaN and needs no float64.
        types = 2 * [{1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}[target.itemsize]]
    macros = {
        "DOUBLE": int(double),
        "GPU": int(group > 1),
        "EFFORT": 2,
        "NVIDIA": 0,
        "GROUP": group,
        "RUN": run,
    }
    lines = ["#pragma OPENCL EXTENSION cl_khr_fp64 : enable"] * double
    lines += [f"typedef {'double' if double else 'float'} acc_t;", "typedef long short_t;"]
    lines += [f"typedef {'ulong' if wide else 'uint'} index_t;", f"#define RANK {rank}"]
    lines += [
        f"#define {name} {body}" for name, body in {**macros, "TARGET": types[0], "SOURCE": types[1]}.items()
    ]
    lines.append(f"#define CONVERTED(bits) {'(bits)' if target == source else f'{to.token}_pack({value})'}")
    return "\n".join([*lines, *map(header, ("memory.h", "functions.h", "assign.cl"))])
