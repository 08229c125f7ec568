"""Times a case's peers, without autograd, and holds our results to theirs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

import opsmith
from opsmith.backend.devices import current_device
from opsmith.bench import timing
from opsmith.core import views
from opsmith.core.dtypes import DType

from . import side
from .cases import F32, Case, Peer
from .queues import Queue, time_sides
from .report import Row
from .selection import Entry


@functools.cache
def device() -> torch.device:
    """Sets PyTorch up on the kind of device that we run on."""
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    if current_device().is_cpu:
        torch.set_num_threads(current_device().compute_units)
    return torch.zeros(1, device="cpu" if current_device().is_cpu else "cuda").device


def description() -> str:
    if not _on_gpu():
        return f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads"
    cudnn = torch.backends.cudnn.version()
    return f"PyTorch {torch.__version__}, cuDNN {cudnn}, on {torch.cuda.get_device_name()}"


def warm(entry: Entry, peer: bool) -> None:
    """Calls a peer that compiles, or our function on tensors, which leaves its programs on the disk."""
    case = entry.case
    (case.ours if not peer else case.peers[0] if case.compiles else _compiled(case))(*inputs_of(case))
    _release()
    current_device().pool.release_idle()  # Many workers share the device's memory.


def load(entry: Entry, row: Row) -> tuple[Row, int]:
    """As `tasks.describe` and `side.load`, where our side is a function on tensors."""
    case, inputs = entry.case, inputs_of(entry.case)
    row.notes += side.call_first(functools.partial(case.ours, *inputs_of(case)))
    row.nbytes = sum(tensor.nbytes for tensor in (*inputs, *side.results))
    copies = timing.copies_needed(current_device(), row.nbytes)
    side.loaded = Queue(_calls(case.ours, inputs, copies), _wait_for_both)
    return row, copies


def race(entry: Entry, row: Row, copies: int, seconds: float, compile: bool) -> Row:
    """The row with the peers' times, and with how the loaded results compare."""
    try:
        _time_peers(entry.case, row, copies, seconds, compile)
        _compare(entry.case, row)
    finally:
        _release()  # Its cache would grow until our side had no memory left.
    return row


def _time_peers(case: Case, row: Row, copies: int, seconds: float, compile: bool) -> None:
    """A peer that fails leaves a note, and the others still run."""
    inputs = inputs_of(case)

    def time(peer: Peer, kind: str) -> float | None:
        try:
            return time_sides([Queue(_calls(peer, inputs, copies), _wait)], copies, seconds)[0].seconds
        except Exception as error:
            row.notes.append(f"{kind} failed: {error}".splitlines()[0])
            return None

    peers = [*case.peers, *(case.gpu_peers if _on_gpu() else ())]
    row.eager = min(filter(None, [time(peer, "a peer") for peer in peers]), default=None)
    if not row.eager:
        row.error = row.error or "PyTorch has no such call"
    if case.rival and _on_gpu():
        row.rival = time(case.rival, "the rival")
    if compile and case.compiled:
        row.compiled = time(_compiled(case), "torch.compile")


def _compare(case: Case, row: Row) -> None:
    """Either side may be at fault: some of cuDNN's fast algorithms keep only two digits."""
    ours, disagreement = [_tensor(result) for result in side.results], ""
    for precision in case.precisions or [case.dtype]:
        if disagreement:
            row.notes.append(f"held to {precision}, as eager's result differs by {row.difference:.1e}")
        # Some CPU kernels lose several digits in 16 bits, so they run in float32 at least.
        least = precision if _on_gpu() or precision.itemsize > 2 else F32
        inputs = (  # They are new, since a peer may write to them.
            each.to(_dtype(least)) if each.is_floating_point() and each.itemsize < least.itemsize else each
            for each in inputs_of(case)
        )
        differences = [_difference(*pair) for pair in zip(ours, side.as_tuple(case.peers[0](*inputs)))]
        row.difference = max(difference for difference, _ in differences)
        if not (disagreement := case.disagreement(differences)):
            return
    row.error = f"outputs differ from eager's by {disagreement}"


def _on_gpu() -> bool:
    return device().type == "cuda"


def _wait() -> None:
    if _on_gpu():
        torch.cuda.synchronize()


def _wait_for_both() -> None:
    opsmith.synchronize()
    _wait()


def _release() -> None:
    _wait_for_both()
    if _on_gpu():
        torch.cuda.empty_cache()


def inputs_of(case: Case) -> list[Tensor]:
    """The same values, at the same strides, as our side has."""
    found = []
    for block, shape, steps in case.tensors().values():
        resident = torch.from_numpy(block.view(np.uint8)).to(device()).view(_dtype(block.dtype))
        found.append(resident.repeat(math.ceil(math.prod(shape) / block.size)).as_strided(shape, steps))
    return found


def _calls(peer: Peer, inputs: list[Tensor], copies: int) -> list[Callable[[], object]]:
    spares = ([tensor.clone() for tensor in inputs] for _ in range(copies - 1))
    return [functools.partial(peer, *copy) for copy in (inputs, *spares)]


def _compiled(case: Case) -> Peer:
    torch.compiler.reset()  # Else the cases, which share this lambda, run into the limit on recompiling.
    peer = case.peers[0]
    return torch.compile(lambda *inputs: peer(*inputs), dynamic=False, fullgraph=True)


def _tensor(ours: opsmith.DeviceArray | Tensor) -> Tensor:
    if isinstance(ours, Tensor):
        return ours.detach()
    itemsize = ours.dtype.itemsize
    before, length = views.span(ours.shape, ours.steps)
    staged = torch.empty(length * itemsize, dtype=torch.uint8, pin_memory=_on_gpu())
    ours.device.read(staged.numpy(), ours.buffer, (ours.offset - before) * itemsize)
    return staged.to(device()).view(_dtype(ours.dtype)).as_strided(ours.shape, ours.steps, before)


def _difference(ours: Tensor, theirs: Tensor) -> tuple[float, bool]:
    """The largest difference over the largest magnitude, and whether they are integers. NaN is passed on."""
    expected = theirs.reshape(ours.shape).float()
    return float(
        (ours.float() - expected).abs_().max() / expected.abs().max()
    ), not theirs.is_floating_point()


def _dtype(dtype: DType) -> torch.dtype:
    return getattr(torch, dtype.name)
