"""What `wrap` costs on CUDA tensors: a large call against its kernels, and a small one against eager."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterator

import torch
from torch.nn import functional

import opsmith_ops
from opsmith.torch import wrap

BURST, ROUNDS = 100, 31

Call = Callable[[], object]

layer_norm, rms_norm, softmax, linear = (
    wrap(getattr(opsmith_ops, name)) for name in ("layer_norm", "rms_norm", "softmax", "linear")
)


def calls(rows: int) -> Iterator[tuple[str, Call, Call]]:
    """Ours, and the eager operator."""
    x, w, b, matrix = (
        torch.randn(shape, dtype=torch.half, device="cuda")
        for shape in [(rows, 1024), 1024, 1024, (1024, 1024)]
    )
    yield (
        "layer_norm",
        lambda: layer_norm(x, w, b, outputs="y"),
        lambda: functional.layer_norm(x, (1024,), w, b),
    )
    yield "rms_norm", lambda: rms_norm(x, w, outputs="y"), lambda: functional.rms_norm(x, (1024,), w)
    yield "softmax", lambda: softmax(x), lambda: torch.softmax(x, -1)
    yield "linear", lambda: linear(x, matrix), lambda: functional.linear(x, matrix)


def burst(call: Call, count: int, *, wait: bool) -> float:
    """Microseconds for each call: until it is queued, or with `wait` until the last has run."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    if wait:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / count * 1e6


def by_turns(*timers: Callable[[], float]) -> list[float]:
    rounds = [[timer() for timer in timers] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds)]


def replay_of(call: Call) -> Call:
    """A burst as a graph, which leaves only the kernels' own time."""
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(BURST):
            call()
    return graph.replay


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, float16, in µs\n")
    print(f"{'65536 x 1024':14}{'wrapped':>9}{'kernels':>9}{'ratio':>7}{'eager':>9}")
    for name, ours, eager in calls(65536):
        replay = replay_of(ours)
        whole, kernels, theirs = by_turns(
            lambda call=ours: burst(call, BURST, wait=True),
            lambda call=replay: burst(call, 1, wait=True) / BURST,
            lambda call=eager: burst(call, BURST, wait=True),
        )
        print(f"{name:14}{whole:9.1f}{kernels:9.1f}{whole / kernels:7.3f}{theirs:9.1f}")
    print(f"\n{'8 x 1024, host':14}{'wrapped':>9}{'eager':>9}{'ratio':>7}")
    for name, *both in calls(8):
        ours_time, theirs = by_turns(*(lambda call=call: burst(call, BURST, wait=False) for call in both))
        print(f"{name:14}{ours_time:9.1f}{theirs:9.1f}{ours_time / theirs:7.2f}")


if __name__ == "__main__":
    main()
