"""What the workers of the catalogue's race do: prepare calls side by side, then time them one at a time."""

from __future__ import annotations

import functools
import importlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

import race_tasks
from catalogue_cases import COMPILED, Call, calls
from opsmith.backend.devices import current_device
from opsmith.bench import data, measure, timing
from opsmith.core.problem import Problem, View, default_view
from opsmith.core.sizes import solve
from opsmith.execute.arrays import DeviceArray
from race_report import Row
from race_tasks import AGREEMENT, pytorch


@dataclass(frozen=True)
class Settings:
    scale: float
    compile: bool
    seconds: float


def blank_row(call: Call) -> Row:
    return Row(
        call.family, call.name, call.dtype.name, "", held_out=False, contraction=False, shapes=call.shapes
    )


def start() -> None:
    pytorch()
    torch._dynamo.config.recompile_limit = 1000  # Peers share the code of their lambdas.


def survey(settings: Settings) -> race_tasks.Track:
    return race_tasks.survey(race_tasks.Settings(True, settings.compile, settings.seconds))


def prepare(settings: Settings, name: str) -> Row:
    """Makes the first, verified call, compares its results with PyTorch's, and compiles the peer."""
    call, peers = _call(settings.scale, name), pytorch()
    row, inputs = blank_row(call), _our_inputs(call)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        results = _ours(call, inputs)()
    row.notes += [f"{found.category.__name__}: {found.message}".splitlines()[0] for found in caught]
    plan = _operator(call).plan(problem_of(call), current_device())
    row.nbytes, row.flops, row.plan = measure.fewest_bytes(plan.problem), plan.flops, plan.describe()
    row.scratch_bytes = plan.scratch_bytes

    # Some of PyTorch's kernels lose several digits in 16 bits, so the expected results come from float32.
    expected = call.peer(
        *(each.float() if each.is_floating_point() else each for each in _their_inputs(call))
    )
    pairs = list(zip(results, expected if isinstance(expected, tuple) else (expected,)))
    differences = [peers.difference(*pair) for pair in pairs]
    allowed = [AGREEMENT[call.dtype] if theirs.is_floating_point() else 0 for _, theirs in pairs]
    row.difference = max(differences)
    if not all(difference <= most for difference, most in zip(differences, allowed)):
        row.error = "outputs differ from eager's by " + ", ".join(f"{each:.1e}" for each in differences)

    theirs = _their_inputs(call)
    for peer in _peers(settings, name).values():
        _tolerating(row, functools.partial(peer, *theirs))
    del inputs, results, expected, pairs, theirs
    _release()
    return row


def time(settings: Settings, row: Row) -> Row:
    call, device = _call(settings.scale, row.name), current_device()
    copies = timing.copies_needed(device, row.nbytes)
    queue = [_ours(call, copy) for copy in data.copies(_our_inputs(call), copies)]
    ours = timing.time_queue(queue, device.wait, settings.seconds)
    row.ours, row.ours_host = ours.seconds, ours.host_seconds
    if not device.is_cpu and ours.host_seconds > 0.9 * ours.seconds:
        row.notes.append("bound by the host")

    theirs, seconds = _their_inputs(call), {}
    for kind, peer in _peers(settings, row.name).items():
        if found := _tolerating(
            row, functools.partial(pytorch().time, peer, theirs, copies, settings.seconds)
        ):
            seconds[kind] = found.seconds
    row.compiled = seconds.pop("compiled", None)
    row.eager = min(seconds.values(), default=None)
    row.error = row.error or ("" if row.eager else "PyTorch has no such call")
    del queue, theirs
    _release()
    return row


def problem_of(call: Call) -> Problem:
    signature = _operator(call).signature
    sizes = solve(signature, {name: each.shape for name, each in call.inputs.items()}, call.params)
    views = {name: View(each.shape, each.steps, 0, each.dtype) for name, each in call.inputs.items()}
    views = {name: view.with_shape(sizes.shape(signature.tensors[name])) for name, view in views.items()}
    outputs = {name: default_view(signature, sizes, views, name) for name in call.outputs.split()}
    return Problem(signature, sizes, views | outputs)


@functools.cache
def _call(scale: float, name: str) -> Call:
    return next(call for call in calls(scale) if call.name == name)


@functools.cache
def _peers(settings: Settings, name: str) -> dict[str, Callable[..., Any]]:
    call = _call(settings.scale, name)
    peers = {"eager": call.peer}
    if call.gpu_peer and pytorch().on_gpu:
        peers["other"] = call.gpu_peer
    if settings.compile and call.family in COMPILED:
        peers["compiled"] = torch.compile(lambda *inputs: call.peer(*inputs), dynamic=False, fullgraph=True)
    return peers


def _tolerating(row: Row, action: Callable[[], Any]) -> Any:
    """A peer that fails leaves a note, and the others still run."""
    try:
        return action()
    except Exception as error:
        if (note := f"a peer failed: {error}".splitlines()[0]) not in row.notes:
            row.notes.append(note)
        return None


def _operator(call: Call) -> Any:
    return getattr(importlib.import_module("opsmith_ops"), call.op)


def _ours(call: Call, inputs: Any) -> Callable[[], tuple[DeviceArray, ...]]:
    return functools.partial(_operator(call), **inputs, **call.params, outputs=tuple(call.outputs.split()))


def _our_inputs(call: Call) -> dict[str, DeviceArray]:
    return {
        name: data.tiled(current_device(), each.block(seed), each.shape, each.layout)
        for seed, (name, each) in enumerate(call.inputs.items())
    }


def _their_inputs(call: Call) -> list[torch.Tensor]:
    return [pytorch().tiled(each, seed) for seed, each in enumerate(call.inputs.values())]


def _release() -> None:
    """Many workers share the device's memory, and none may leave work queued."""
    current_device().wait()
    current_device().pool.release_idle()
    pytorch().wait()
    pytorch().release()
