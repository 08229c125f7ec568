"""Times one operator at a size that suits the device."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from opsmith.backend.base import Device
from opsmith.backend.devices import current_device
from opsmith.core import dtypes
from opsmith.core.dtypes import DType
from opsmith.core.expressions import evaluate
from opsmith.core.model import Definition, Stage
from opsmith.core.problem import Problem, View, default_view
from opsmith.core.signature import Signature, Tensor
from opsmith.core.sizes import Sizes
from opsmith.execute import arrays
from opsmith.execute.call import describe, make_call, sort_arguments
from opsmith.plan import Plan

from . import data, timing
from .shapes import Example, largest_example

SECONDS = 0.15

# How many multiply-adds a contraction may do for each byte of the budget.
_CPU_INTENSITY = 16
_GPU_INTENSITY = 128

# The general schedule's loops have no stated cost, so its calls grow by these steps while they are quick.
_CAUTIOUS_SHARES = (1 / 4096, 1 / 256, 1 / 16, 1)
_QUICK_SECONDS = 0.01


class Callee(Protocol):
    """What is needed of an operator to time its calls."""

    @property
    def definition(self) -> Definition: ...

    def call(
        self, inputs: Mapping[str, Any], params: Mapping[str, Any], outputs: Any = None, out: Any = None
    ) -> Any: ...

    def current_plan(self, problem: Problem, device: Device) -> Plan: ...


@dataclass(frozen=True)
class Measurement:
    problem: Problem
    schedules: tuple[str, ...]
    seconds: float
    nbytes: int  # each input read once, and each output written once
    flops: int  # of its contractions

    @classmethod
    def of(cls, plan: Plan, seconds: float) -> Measurement:
        schedules = tuple(dict.fromkeys(step.choice.schedule for step in plan.steps))
        return cls(plan.problem, schedules, seconds, fewest_bytes(plan.problem), plan.flops)


def measure(op: Callee, dtype: DType, layout: str = "packed", nbytes: int | None = None) -> Measurement:
    """Times a call on the current device with all inputs and outputs, which hold up to `nbytes` together."""
    device = current_device()
    nbytes = nbytes or timing.uncached_bytes(device)
    known_cost = not any(stage.serial and stage.pattern == "elements" for stage in op.definition.stages)
    for share in (1,) if known_cost else _CAUTIOUS_SHARES:
        fits = functools.partial(_fits, op.definition, device, dtype, nbytes * share)
        found = _time(op, device, largest_example(op.definition.signature, fits), dtype, layout)
        if found.seconds > _QUICK_SECONDS:
            break
    return found


def measure_call(op: Callee, arguments: Mapping[str, Any]) -> Measurement:
    """Times the call with these keyword arguments on copies of its data that stay on the device."""
    signature = op.definition.signature
    call = make_call(signature, *sort_arguments(signature, (), arguments))
    device, problem = current_device(), describe(signature, call)
    given = {name: arrays.to_device(array) for name, array in (call.inputs | call.out).items()}
    calls = []
    for copy in data.copies(given, timing.copies_needed(device, fewest_bytes(problem))):
        inputs, out = ({name: copy[name] for name in names} for names in (call.inputs, call.out))
        calls.append(functools.partial(op.call, inputs, call.params, call.wanted, out or None))
    seconds = timing.time_queue(calls, device.wait, SECONDS).seconds
    return Measurement.of(op.current_plan(problem, device), seconds)


def problem_of(signature: Signature, sizes: Sizes, inputs: Mapping[str, View]) -> Problem:
    """The problem of a call that asks for every output, and gives no `out`."""
    outputs = {
        tensor.name: default_view(signature, sizes, inputs, tensor.name) for tensor in signature.outputs
    }
    return Problem(signature, sizes, {**inputs, **outputs})


def fewest_bytes(problem: Problem) -> int:
    return sum(math.prod(view.shape) * view.dtype.itemsize for view in problem.views.values())


def _time(op: Callee, device: Device, example: Example, dtype: DType, layout: str) -> Measurement:
    signature, sizes = op.definition.signature, example.sizes
    inputs = {}
    for seed, tensor in enumerate(signature.inputs):
        own_layout = layout if tensor.name in signature.layouts.get(layout, ()) else "packed"
        block = data.random_block(seed, _dtype(tensor, dtype), value_ranges(tensor, sizes))
        inputs[tensor.name] = data.tiled(device, block, sizes.shape(tensor), own_layout)

    problem = problem_of(signature, sizes, {name: View.of(array) for name, array in inputs.items()})
    nbytes = fewest_bytes(problem)
    copies = data.copies(inputs, timing.copies_needed(device, nbytes))
    calls = [functools.partial(op.call, copy, example.params) for copy in copies]
    seconds = timing.time_queue(calls, device.wait, SECONDS).seconds

    return Measurement.of(op.current_plan(problem, device), seconds)


def _dtype(tensor: Tensor, floats: DType) -> DType:
    acc = dtypes.FLOAT64 if floats == dtypes.FLOAT64 else dtypes.FLOAT32
    return floats if tensor.any_float else dtypes.usual(tensor, acc)


def value_ranges(tensor: Tensor, sizes: Sizes) -> list[tuple[float, float]]:
    """Where the spec draws a tensor from. Single values mark special cases, so ranges come first."""
    ends = [(evaluate(low, sizes.values), evaluate(high or low, sizes.values)) for low, high in tensor.values]
    return [(low, high) for low, high in ends if high > low] or ends


def _fits(definition: Definition, device: Device, dtype: DType, budget: float, sizes: Sizes) -> bool:
    tensors = definition.signature.tensors.values()
    nbytes = sum(sizes.count(*tensor.dims) * _dtype(tensor, dtype).itemsize for tensor in tensors)
    intensity = _CPU_INTENSITY if device.is_cpu else _GPU_INTENSITY
    # A little is allowed over, for the small tensors beside large ones whose sizes are powers of two.
    return nbytes <= 1.05 * budget and all(
        _iterations(stage, sizes) <= budget * (intensity if stage.contraction else 1)
        for stage in definition.stages
    )


def _iterations(stage: Stage, sizes: Sizes) -> int:
    loops = {**stage.rows, **stage.cols}
    if contraction := stage.contraction:
        loops |= contraction.summed
        loops = {index: dim for index, dim in loops.items() if index not in contraction.equations}
    return sizes.count(*loops.values())
