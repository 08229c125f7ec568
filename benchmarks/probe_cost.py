"""Prints the seconds and the peak host memory of the probe, beside compiling, for large calls.

Workers first probe each call, which fills the cache of programs, and trace what Python and NumPy allocate.
Then this process times one probe after the other. On a CPU, try `--scale 0.25`.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import sys
import time
import tracemalloc
from collections.abc import Iterator
from unittest import mock

import opsmith_ops
from opsmith.backend.base import Device
from opsmith.backend.devices import current_device
from opsmith.bench.measure import fewest_bytes
from opsmith.operator import Operator
from opsmith.plan import Plan
from opsmith.verify.probe import probe
from opsmith_codegen.cli.arguments import parse, problem_of_call
from workers import ONE_THREAD, Failure, Workers

MOST_SECONDS, MOST_MEGABYTES = 2, 300

_HEADS, _LONG = "float16[8,16,{4096},64]", "float16[1,8,{16384},64]"
_IMAGES, _PICTURE = "float16[64,128,{224},{224}]:channels_last", "float32[2,128,{512},{512}]"
_SQUARE = "float16[{8192},{8192}]"

# In the words of `codegen run`. `--scale` multiplies the sizes in braces.
CALLS = {
    "attention": f"scaled_dot_product_attention query={_HEADS} key={_HEADS} value={_HEADS}",
    "attention, causal, long": (
        f"scaled_dot_product_attention query={_LONG} key={_LONG} value={_LONG} is_causal=true"
    ),
    "attention's gradient, causal": (
        f"scaled_dot_product_attention_grad query={_HEADS} key={_HEADS} value={_HEADS} dy={_HEADS} "
        "is_causal=true outputs=dquery,dkey,dvalue"
    ),
    "convolution": f"conv_forward x={_IMAGES} w=float16[128,128,3,3]:channels_last pad_left=1",
    "convolution, float32": f"conv_forward x={_PICTURE} w=float32[128,128,3,3] pad_left=1 activation=silu",
    "its data gradient": (
        f"conv_backward_data dy={_IMAGES} w=float16[128,128,3,3]:channels_last size={{224}} pad_left=1"
    ),
    "its weight gradient": f"conv_backward_weights dy={_IMAGES} x={_IMAGES} size=3 pad_left=1",
    "its weight gradient, float32": f"conv_backward_weights dy={_PICTURE} x={_PICTURE} size=3 pad_left=1",
    "linear": f"linear x={_SQUARE} weight={_SQUARE}",
    "linear's gradient": f"linear_grad x={_SQUARE} weight={_SQUARE} dy={_SQUARE} outputs=dx,dweight",
    "RMS norm": "rms_norm x=bfloat16[{16384},{8192}] weight=bfloat16[{8192}]",
    "group norm": f"group_norm x={_PICTURE} groups=32",
    "batch norm's gradient": f"batch_norm_grad x={_IMAGES} dy={_IMAGES} outputs=dx",
    "cross entropy": "cross_entropy x=float16[{8192},{262144}] target=int64[{8192}]",
    "max pooling": f"max_pool x={_PICTURE} kernel_size=3 stride=2 pad_left=1",
    "rotary embedding": f"rotary_embedding x={_HEADS} cos=float16[{{4096}},32] sin=float16[{{4096}},32]",
    "sum of one row": "sum x=float32[{1073741824}]",
    "sum across rows": "sum x=float16[{32768},{32768}] axis=0",
    "scan of one row": "cumsum x=float32[{268435456}]",
    "embedding's gradient": (
        "embedding_grad indices=int64[8,{8192}] weight=float16[{131072},{4096}] dy=float16[8,{8192},{4096}]"
    ),
}


def planned(call: str, scale: float) -> tuple[Operator, Plan]:
    name, *words = re.sub(r"\{(\d+)\}", lambda size: str(round(int(size[1]) * scale)), call).split()
    op = getattr(opsmith_ops, name)
    return op, op.current_plan(
        problem_of_call(op.signature, parse(op.signature, words, seed=None)), current_device()
    )


def peak_bytes(task: tuple[str, float]) -> int:
    op, plan = planned(*task)
    plan.compile()
    tracemalloc.start()
    try:
        probe(op, plan)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@contextlib.contextmanager
def timed(device: Device, *methods: str) -> Iterator[list[float]]:
    """Collects the seconds of each call of these methods."""
    seconds: list[float] = []

    def timing(method):
        def call(*args):
            start = time.perf_counter()
            try:
                return method(*args)
            finally:
                seconds.append(time.perf_counter() - start)

        return call

    with mock.patch.multiple(device, **{name: timing(getattr(device, name)) for name in methods}):
        yield seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", help="only the calls whose names hold one of these")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count() or 1)
    options = parser.parse_args()
    names = [name for name in CALLS if any(word in name for word in options.words or [""])]
    tasks = {(CALLS[name], options.scale): name for name in names}

    with Workers(options.jobs, environment=ONE_THREAD) as workers:
        device = current_device()
        plans = {task: planned(*task) for task in tasks}

        def share(task: tuple[str, float]) -> float:
            plan = plans[task][1]
            return min((fewest_bytes(plan.problem) + plan.scratch_bytes) / device.memory_bytes, 1 / 3)

        peaks = dict(workers.map(peak_bytes, tasks, 600, share=share))

    print(f"{device.name}, scale {options.scale:g}\n")
    print("| Call | Seconds | Of which the device's | Host MB | Elements checked | Verdict |")
    print("|---|--:|--:|--:|--:|---|")
    within = True
    for task, name in tasks.items():
        if isinstance(peak := peaks[task], Failure):
            sys.exit(f"{name}: {peak.message}\n{peak.details}")
        op, plan = plans[task]
        plan.compile()
        with timed(device, "program") as compiling, timed(device, "finish", "read") as waiting:
            start = time.perf_counter()
            report = probe(op, plan)
            seconds = time.perf_counter() - start - sum(compiling)
        verdict = report.verdict + (", with stand-ins" if "stood in" in str(report) else "")
        checked = sum(finding.size for finding in report.findings)
        print(
            f"| {name} | {seconds:.2f} | {sum(waiting):.2f} | {peak / 1e6:.0f} | {checked:,} | {verdict} |",
            flush=True,
        )
        if not report.ok:
            print(report, file=sys.stderr)
        within &= report.ok and seconds <= MOST_SECONDS and peak <= MOST_MEGABYTES * 1e6
    print(f"\n{'All' if within else 'Not all'} passed within {MOST_SECONDS} s and {MOST_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
