"""What workers do with the opsmith of this checkout, beyond what `side.py` does with any."""

from __future__ import annotations

import importlib
import os
from typing import Any, NamedTuple

from opsmith.backend.devices import current_device
from opsmith.bench import measure, timing
from opsmith.core.problem import Problem, View, default_view
from opsmith.core.sizes import solve

from . import side
from .report import Row


class Track(NamedTuple):
    """What the cases of a run share."""

    description: str
    copy_rate: float
    is_cpu: bool


def pytorch(task: str, *arguments: object) -> Any:
    """Runs a task of `pytorch.py` by its name, so that the process that asks need not import PyTorch."""
    return getattr(importlib.import_module(".pytorch", __package__), task)(*arguments)


def start(peers: bool, compile: bool) -> None:
    current_device()
    if peers:
        pytorch("device")
    if compile:
        importlib.import_module("torch._inductor.compile_fx")


def memory_bytes() -> int:
    return current_device().memory_bytes


def survey(peers: bool) -> Track:
    device = current_device()
    rate = timing.copy_rate(device)
    parts = [
        device.identity,
        pytorch("description") if peers else "no peers",
        f"copy rate {rate / 1e9:.1f} GB/s",
        f"verification {os.environ.get('OPSMITH_VERIFY', 'first')}",
    ]
    return Track("; ".join(parts), rate, device.is_cpu)


def warm(call: side.Call) -> None:
    side.warm(call)
    current_device().pool.release_idle()  # Many workers share the device's memory.


def describe(call: side.Call, row: Row) -> tuple[Row, int]:
    """The row with the call's plan and sizes, and how many copies of its tensors must take turns."""
    op, device = call.operator, current_device()
    signature, params = op.signature, dict(call.keywords)
    wanted = params.pop("outputs", signature.output_names)
    sizes = solve(signature, {name: each.shape for name, each in call.inputs.items()}, params)
    views = {name: View(each.shape, each.steps, 0, each.block.dtype) for name, each in call.inputs.items()}
    views = {name: view.with_shape(sizes.shape(signature.tensors[name])) for name, view in views.items()}
    outputs = {name: default_view(signature, sizes, views, name) for name in wanted}
    plan = op.current_plan(Problem(signature, sizes, views | outputs), device)
    row.nbytes, row.flops = measure.fewest_bytes(plan.problem), plan.flops
    row.scratch_bytes, row.plan = plan.scratch_bytes, plan.describe()
    return row, timing.copies_needed(device, row.nbytes)
