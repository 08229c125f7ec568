"""Verifies the shapes that other libraries test, smallest first, on the device that OPSMITH_DEVICE names.

`peer_shapes.json` has the shapes that the authors of MIOpen and Composable Kernel, at AMD, chose for their
tests. It maps each kind (prelu_bwd, groupnorm_fwd, layernorm, bias_bwd, conv_bwd_data) to a list of
{"shape": [...], "params": {...}}, in those tests' terms. `source` names the repository, commit and file.

A shape passes when `.verify` passes it in each direction and float type that it lists. The exit status is 0
if all shapes pass.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from opsmith.bench.data import layout_steps
from opsmith.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, Array, DType
from workers import ONE_THREAD, Failure, Workers

DTYPES = {"fp32": FLOAT32, "fp16": FLOAT16, "bf16": BFLOAT16}
OUTCOMES = ("pass", "inconclusive", "fail", "error")

# The host memory that a reference with error radii takes, for each element of the largest tensor.
BYTES_EACH = 128

# An operator's name, and its arguments.
Call = tuple[str, dict[str, Any]]


@dataclass(frozen=True)
class Entry:
    kind: str
    shape: tuple[int, ...]
    params: Mapping[str, Any]

    @property
    def dtypes(self) -> list[str]:
        return list(self.params.get("dtypes", ["fp32"]))

    @property
    def elements(self) -> int:
        return math.prod(self.shape)


class Draw:
    """Seeded normal arrays of one dtype."""

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype
        self.random = np.random.default_rng(0)

    def __call__(self, shape: Any, layout: str = "packed") -> Array:
        memory = self.random.standard_normal(math.prod(shape), np.float32).astype(self.dtype, copy=False)
        strides = [step * memory.itemsize for step in layout_steps(tuple(shape), layout)]
        return as_strided(memory.view(f"u{memory.itemsize}"), shape, strides).view(self.dtype)


def _layout(entry: Entry) -> str:
    return "channels_last" if entry.params.get("layout") in ("NHWC", "NDHWC", "channels_last") else "packed"


def _affine(entry: Entry, draw: Draw, shape: tuple[int, ...], *names: str) -> dict[str, Array]:
    """MIOpen's mode 0 has no weight and no bias."""
    return {name: draw(shape) for name in names} if entry.params["mode"] else {}


def _prelu(entry: Entry, draw: Draw) -> Iterator[Call]:
    def tensor() -> Array:
        if entry.params["contiguous"]:
            return draw(entry.shape)
        first, *middle, last = entry.shape
        return draw((last, *middle, first)).swapaxes(0, -1)

    slopes = 1 if entry.params["weight"] == "single" else entry.shape[1]
    yield "prelu_backward", {"dy": tensor(), "x": tensor(), "weight": draw([slopes])}


def _group_norm(entry: Entry, draw: Draw) -> Iterator[Call]:
    params = {"groups": entry.params["num_groups"], "eps": entry.params["eps"]}
    affine = _affine(entry, draw, entry.shape[1:2], "weight", "bias")
    yield "group_norm", {"x": draw(entry.shape), **affine, **params}


def _layer_norm(entry: Entry, draw: Draw) -> Iterator[Call]:
    axis, eps, directions = (entry.params[key] for key in ("normalized_dim", "eps", "directions"))
    x = draw(entry.shape, _layout(entry))
    if "fwd" in directions:
        affine = _affine(entry, draw, entry.shape[axis:], "weight", "bias")
        yield "layer_norm", {"x": x, **affine, "axis": axis, "eps": eps}
    if any(direction.startswith("bwd") for direction in directions):
        axes = tuple(range(axis, x.ndim))
        wide = x.astype(np.float32, copy=False)
        saved = {"mean": wide.mean(axes), "rstd": 1 / np.sqrt(wide.var(axes) + eps)}
        affine = _affine(entry, draw, entry.shape[axis:], "weight")
        dy = draw(entry.shape, _layout(entry))
        yield "layer_norm_backward", {"dy": dy, "x": x, **saved, **affine, "axis": axis}


def _bias(entry: Entry, draw: Draw) -> Iterator[Call]:
    yield "bias_backward", {"dy": draw(entry.shape)}


def _conv(entry: Entry, draw: Draw) -> Iterator[Call]:
    params = {key: entry.params[key] for key in ("groups", "stride", "dilation", "pad_left", "pad_right")}
    dy, w = (draw(entry.params[key], _layout(entry)) for key in ("dy_shape", "weight_shape"))
    yield "conv_backward_data", {"dy": dy, "w": w, "size": entry.shape[2:], **params}


CALLS: dict[str, Callable[[Entry, Draw], Iterator[Call]]] = {
    "prelu_bwd": _prelu,
    "groupnorm_fwd": _group_norm,
    "layernorm": _layer_norm,
    "bias_bwd": _bias,
    "conv_bwd_data": _conv,
}


def verify(entry: Entry) -> list[tuple[str, str]]:
    """The verdict and the report of each call."""
    import opsmith_ops
    from opsmith.backend.devices import current_device

    found = []
    for dtype in (DTYPES[name] for name in entry.dtypes if name in DTYPES):
        for name, arguments in CALLS[entry.kind](entry, Draw(dtype)):
            report = getattr(opsmith_ops, name).verify(**arguments)
            found.append((report.verdict, f"{dtype}: {report}"))
    current_device().pool.release_idle()  # Many workers share the device's memory.
    return found


def load(path: Path) -> list[Entry]:
    listed = json.loads(path.read_text("utf-8"))
    if unknown := set(listed) - set(CALLS):
        raise ValueError(f"unknown kinds: {', '.join(sorted(unknown))}")
    entries = [Entry(kind, tuple(each["shape"]), each["params"]) for kind in listed for each in listed[kind]]
    return sorted(entries, key=lambda entry: entry.elements)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", default=Path(__file__).with_suffix(".json"))
    parser.add_argument("-j", type=int, default=min(os.cpu_count() or 1, 16), help="processes")
    parser.add_argument("--time-limit", type=float, default=math.inf, metavar="SECONDS")
    parser.add_argument("--case-limit", type=float, default=600, metavar="SECONDS")
    options = parser.parse_args()
    try:
        entries = load(options.file)
    except (OSError, ValueError, LookupError, TypeError) as error:
        parser.error(f"{options.file}: {error!r}")

    memory = 0.8 * os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    start = time.monotonic()
    counts: Counter[tuple[str, str]] = Counter()
    calls = largest = 0
    with Workers(max(options.j, 1), environment=ONE_THREAD) as workers:
        deadline = start + options.time_limit
        for entry, result in workers.map(
            verify, entries, options.case_limit, deadline, lambda entry: entry.elements * BYTES_EACH / memory
        ):
            reports = [("error", result.message)] if isinstance(result, Failure) else result
            outcome, text = max(reports, key=lambda report: OUTCOMES.index(report[0]))
            counts[entry.kind, outcome] += 1
            calls += sum(verdict == "pass" for verdict, _ in reports)
            largest = max(largest, entry.elements)
            if outcome != "pass":
                print(f"{outcome}: {entry.kind} {entry.shape} {entry.params}\n{text}", flush=True)
            if counts.total() % 25 == 0:
                print(
                    f"{counts.total()} of {len(entries)} after {time.monotonic() - start:.0f} s", flush=True
                )

    print(f"{'':14}" + "".join(f"{title:>13}" for title in ("shapes", *OUTCOMES, "not reached")))
    listed = Counter(entry.kind for entry in entries)
    rows = {kind: [total, *(counts[kind, outcome] for outcome in OUTCOMES)] for kind, total in listed.items()}
    rows["all"] = [sum(column) for column in zip(*rows.values())]
    for kind, (total, *reached) in rows.items():
        print(f"{kind:14}" + "".join(f"{number:13}" for number in (total, *reached, total - sum(reached))))
    print(
        f"{calls} calls passed in {time.monotonic() - start:.0f} s; up to {largest:,} elements were reached"
    )
    for name in sorted({name for entry in entries for name in entry.dtypes} - set(DTYPES)):
        print(f"{name} was not run: it is no float type")
    return int(rows["all"][1] != len(entries))


if __name__ == "__main__":
    sys.exit(main())
