"""What the race's worker processes do. Only those that need PyTorch import it."""

from __future__ import annotations

import functools
import importlib
import os
import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from opsmith.backend.devices import current_device
from opsmith.bench import data, measure, timing
from opsmith.core.dtypes import FLOAT64
from opsmith.core.problem import View
from opsmith.core.sizes import solve
from opsmith.execute.arrays import DeviceArray
from race_cases import BF16, F16, F32, PRODUCTS, Case
from race_report import Row

if TYPE_CHECKING:
    from race_peers import Torch

# How far a result may lie from the peer's, as a share of its largest magnitude. This shows that both sides
# did the same work; it allows for the peer's rounding, and is far looser than the probe that a plan passes.
AGREEMENT = {F32: 2e-4, F16: 1e-2, BF16: 5e-2}


@dataclass(frozen=True)
class Settings:
    peers: bool
    compile: bool
    seconds: float


@dataclass(frozen=True)
class Entry:
    set: str
    case: Case

    def row(self) -> Row:
        case = self.case
        return Row(self.set, case.name, case.dtype.name, case.layout, case.held_out, case.op in PRODUCTS)


@dataclass(frozen=True)
class Track:
    """What the cases of a run share."""

    description: str
    copy_rate: float


@functools.cache
def pytorch() -> Torch:
    """PyTorch on the kind of device that we run on."""
    device = current_device()
    from race_peers import Torch

    return Torch(device.compute_units if device.is_cpu else None)


def prepare(settings: Settings) -> None:
    current_device()
    if settings.peers:
        pytorch()
    if settings.compile:
        importlib.import_module("torch._inductor.compile_fx")


def survey(settings: Settings) -> Track:
    device = current_device()
    rate = timing.copy_rate(device)
    parts = [
        device.identity,
        pytorch().description if settings.peers else "no peers",
        f"copy rate {rate / 1e9:.1f} GB/s",
        f"verification {os.environ.get('OPSMITH_VERIFY', 'first')}",
    ]
    return Track("; ".join(parts), rate)


def warm_ours(entry: Entry) -> None:
    """Makes the first, verified call, which leaves its programs and verdicts in the disk cache."""
    device = current_device()
    with warnings.catch_warnings(action="ignore"):
        _operator(entry.case)(**_inputs(entry.case), **entry.case.params)
    device.wait()
    device.pool.release_idle()  # Many workers share the device's memory.


def warm_compiled(entry: Entry) -> None:
    """Leaves the compiled peer in PyTorch's disk cache."""
    torch = pytorch()
    torch.compiled(entry.case)(*torch.inputs(entry.case))
    torch.wait()
    torch.release()


def compiles(case: Case) -> bool:
    """torch.compile hands a convolution or matrix product to the same library as eager mode does."""
    return case.op not in PRODUCTS


def race(settings: Settings, track: Track, entry: Entry) -> Row:
    case, row, device = entry.case, entry.row(), current_device()
    op, inputs = _operator(case), _inputs(case)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = op(**inputs, **case.params)
    row.notes += [f"{found.category.__name__}: {found.message}".splitlines()[0] for found in caught]

    sizes = solve(op.signature, {name: array.shape for name, array in inputs.items()}, case.params)
    problem = measure.problem_of(op.signature, sizes, {name: View.of(each) for name, each in inputs.items()})
    plan = op.plan(problem, device)
    row.nbytes, row.flops, row.scratch_bytes = measure.fewest_bytes(problem), plan.flops, plan.scratch_bytes
    row.floor = row.nbytes / track.copy_rate
    row.plan = plan.describe()

    copies = timing.copies_needed(device, row.nbytes)
    calls = [functools.partial(op, **copy, **case.params) for copy in data.copies(inputs, copies)]
    ours = timing.time_queue(calls, device.wait, settings.seconds)
    row.ours, row.ours_host = ours.seconds, ours.host_seconds
    if not device.is_cpu and ours.host_seconds > 0.9 * ours.seconds:
        row.notes.append("bound by the host")
    if settings.peers:
        _race_peers(settings, case, row, results if isinstance(results, tuple) else (results,), copies)
        pytorch().release()  # Its cache would grow until our side had no memory left.
    return row


def _race_peers(settings: Settings, case: Case, row: Row, ours: tuple[DeviceArray, ...], copies: int) -> None:
    torch = pytorch()
    inputs = torch.inputs(case)
    row.eager = torch.time(torch.eager(case), inputs, copies, settings.seconds).seconds
    differences = [torch.difference(*pair) for pair in zip(ours, torch.expected(case, inputs))]
    if not _agree(case, differences) and case.op in PRODUCTS:
        # Either side may be at fault: some of cuDNN's fast algorithms keep only two digits.
        row.notes.append(f"held to float64, as eager's result differs by {max(differences):.1e}")
        precise = torch.eager(replace(case, dtype=FLOAT64))(*(tensor.double() for tensor in inputs))
        differences = [torch.difference(*pair) for pair in zip(ours, precise)]
    row.difference = max(differences)
    if not _agree(case, differences):
        row.error = "outputs differ from eager's by " + ", ".join(f"{each:.1e}" for each in differences)
    if settings.compile and compiles(case):
        try:
            row.compiled = torch.time(torch.compiled(case), inputs, copies, settings.seconds).seconds
        except Exception as error:
            row.notes.append(f"torch.compile failed: {error}".splitlines()[0])


def _agree(case: Case, differences: list[float]) -> bool:
    return all(difference <= AGREEMENT[case.dtype] for difference in differences)


def _operator(case: Case) -> Any:
    return getattr(importlib.import_module("opsmith_ops"), case.op)


def _inputs(case: Case) -> dict[str, DeviceArray]:
    return {
        name: data.tiled(current_device(), each.block(seed), each.shape, each.layout)
        for seed, (name, each) in enumerate(case.inputs().items())
    }
