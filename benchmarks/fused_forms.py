"""Times each fused form of a product beside the plain product of the same size, on the current device.

Each plan passes the probe before it is timed. The exit status is 1 if a mean or a form is below its goal.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np

import opsmith
import opsmith_ops as ops
from harness.operators import SPECS, find
from harness.queues import Queue, time_sides
from opsmith.backend.devices import current_device
from opsmith.core.dtypes import Array, accepted
from opsmith.core.expressions import evaluate
from opsmith.core.signature import Tensor

FORMS = sorted(path.stem for path in (SPECS / "fused").glob("*.yaml"))
HELD_OUT = FORMS[2::3]  # No rule or default is tuned on these.
LEAST_MEAN, LEAST = 0.75, 0.5


def sizes_of(op: Any, size: int) -> dict[str, int]:
    """A square matrix product, or a convolution of about as many products."""
    if "R" in op.signature.dim:
        return {"N": max(size**3 >> 29, 1), "C": 128, "K": 128, "H": 58, "V": 58, "R": 3, "S": 3}
    return dict.fromkeys("NIOV", size) | {"G": size // 128, "B": 64, "Len2": 2, "L": 16}


def drawn(tensor: Tensor, sizes: Mapping[str, int], dtype: str) -> Array:
    rng = np.random.default_rng(0)
    shape = [int(np.prod([sizes.get(dim, 1) for dim in axis.dims])) for axis in tensor.axes]
    if tensor.kind == "float":
        return np.resize((rng.standard_normal(300_007, np.float32) / 8).astype(dtype), shape)
    own = accepted(tensor)[-1]
    end = 2 if tensor.kind == "bool" else evaluate(tensor.values[0][1] or "", sizes) if tensor.values else 128
    return np.resize(rng.integers(0, end, 300_007).astype(own), shape)


def sides(name: str, size: int, dtype: str) -> list[Callable[[], object]]:
    """The plain product and the fused one."""
    op = find(name, "fused")
    sizes = sizes_of(op, size)
    plain, shapes = (
        (ops.conv_forward, ("N C H V", "K C R S")) if "R" in sizes else (ops.linear, ("N I", "O I"))
    )
    calls = (plain, [Tensor("", shape) for shape in shapes]), (op, op.signature.inputs)
    return [
        partial(call, *(opsmith.to_device(drawn(tensor, sizes, dtype)) for tensor in tensors))
        for call, tensors in calls
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, help="of each side. Default: 4096 on a GPU, and else 1024")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "float16"])
    parser.add_argument("--ms", type=float, default=300, help="of timing for each side")
    parser.add_argument("-k", default="", metavar="REGEX", help="take only the forms whose names match")
    options, missed = parser.parse_args(), False
    size = options.size or (1024 if current_device().is_cpu else 4096)
    names = [name for name in FORMS if re.search(options.k, name)]
    if not names:
        parser.error(f"no form matches {options.k!r}. The forms are {', '.join(FORMS)}")

    for dtype in options.dtypes:
        print(f"\n   plain µs    fused µs   speed  {dtype} on {current_device().name}")
        speeds = {}
        for name in names:
            queues = [Queue([side], opsmith.synchronize) for side in sides(name, size, dtype)]
            plain, fused = (timing.seconds * 1e6 for timing in time_sides(queues, 1, options.ms / 1000))
            speeds[name] = plain / fused
            title = name + " (held out)" * (name in HELD_OUT)
            print(f"{plain:11.1f} {fused:11.1f} {speeds[name]:7.2f}  {title}", flush=True)
        mean, worst = geometric_mean(speeds.values()), min(speeds.values())
        print(f"Geometric mean {mean:.2f}, worst {worst:.2f}")
        if held_out := [speed for name, speed in speeds.items() if name in HELD_OUT]:
            print(f"Held out: geometric mean {geometric_mean(held_out):.2f}, worst {min(held_out):.2f}")
        missed |= mean < LEAST_MEAN or worst < LEAST
    sys.exit(missed)


if __name__ == "__main__":
    main()
