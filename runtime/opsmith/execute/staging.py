"""Brings a call's arrays to the device, and its results back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opsmith.backend.base import Buffer, Device
from opsmith.backend.devices import current_device
from opsmith.core.dtypes import Array
from opsmith.core.errors import ArgumentError, DeviceError
from opsmith.core.model import Definition
from opsmith.core.problem import Problem, View
from opsmith.core.views import memory_order
from opsmith.plan import Plan, Policy

from . import arrays
from .arrays import DeviceArray
from .call import AnyArray, Call
from .prepared import launch

# A result of this size starts on a cache line, so that no vector store straddles two.
_ALIGN_FROM_BYTES = 1 << 16
_LINE_BYTES = 64


def device_of(call: Call) -> Device | None:
    """The device that the call's device arrays are on, if it has any."""
    device = None
    for name, array in (call.inputs | call.out).items():
        if isinstance(array, DeviceArray):
            if device not in (None, array.device):
                raise ArgumentError(
                    f"{name}: expected an array on {device}, got one on {array.device}, "
                    "in another OpenCL context or queue"
                )
            device = array.device
    return device


def direct_problem(definition: Definition, call: Call, problem: Problem) -> Problem | None:
    """The problem that kernels solve on the very arrays of a call, unless some must be copied first."""
    arrays: dict[str, Any] = call.inputs | call.out
    for array in arrays.values():
        if not isinstance(array, DeviceArray):
            return None
    for name, source in itertools.product(call.out, call.inputs):
        if arrays[name].overlaps(arrays[source]):
            if not _in_place(definition, name, arrays[name], source, arrays[source]):
                return None
            problem = replace(problem, aliased=True)
    return problem


def _in_place(
    definition: Definition, name: str, target: DeviceArray, source: str, array: DeviceArray
) -> bool:
    return (name, source) in definition.in_place and View.of(target) == View.of(array)


class Staged:
    """The device arrays that a call's kernels see. On a CPU they are the NumPy arrays' own memory."""

    def __init__(self, definition: Definition, call: Call, problem: Problem, policy: Policy) -> None:
        self.call = call
        self._definition = definition
        resident = device_of(call)
        self.resident = resident is not None
        self.device = device = resident or current_device()
        # GPU plans load aligned words, and a borrowed array is aligned only to its elements.
        targets = {policy.target, *(choice.target for _, choice in policy.choices)}
        self._borrow = device.host_memory is not None and "gpu" not in targets
        self._aliased = False
        self._borrowed: dict[str, Array] = {}  # the outputs that the kernels write in host memory
        self._lent: list[tuple[Array, DeviceArray]] = []  # each array that they use there

        self.arrays: dict[str, DeviceArray] = {}
        for name, array in call.inputs.items():
            self.arrays[name] = array if isinstance(array, DeviceArray) else self._input(array)
        for name in call.wanted:
            target = call.out.get(name)
            if target is None:
                self.arrays[name] = self._fresh(name, problem.views[name])
            elif isinstance(target, DeviceArray):
                self.arrays[name] = self._on_device(name, target)
            else:
                self.arrays[name] = self._on_host(name, target, problem.views[name])
        views = {
            name: View.of(array).with_shape(problem.views[name].shape) for name, array in self.arrays.items()
        }
        uploaded = {name: problem.views[name] for name, x in call.inputs.items() if isinstance(x, np.ndarray)}
        self.problem = replace(problem, views=views, aliased=self._aliased, uploaded=uploaded)

    def stand_ins(self, names: Iterable[str]) -> dict[str, DeviceArray]:
        """The arrays, with a copy in place of each buffer that one of these tensors lies in."""
        copies: dict[int, Buffer] = {}
        for name in names:
            buffer = self.arrays[name].buffer
            if id(buffer) not in copies:
                copies[id(buffer)] = self.device.allocate(buffer.size)
                self.device.copy(copies[id(buffer)], buffer, 0, buffer.size)
        return {
            name: DeviceArray(
                a.device, copies.get(id(a.buffer), a.buffer), a.shape, a.steps, a.offset, a.dtype
            )
            for name, a in self.arrays.items()
        }

    def run(self, plan: Plan) -> None:
        on_device = {name for name, target in self.call.out.items() if isinstance(target, DeviceArray)}
        launch(plan, [self.arrays[name] for name in plan.problem.views], set(self.call.wanted) - on_device)

    def results(self) -> list[AnyArray]:
        """What the call returns. Where any of that is in host memory, this waits for the device."""
        if self._borrowed and self.device.host_memory:
            self.device.host_memory.hand_back([self.arrays[name].buffer for name in self._borrowed])
        results: list[AnyArray] = []
        for name in self.call.wanted:
            array, target = self.arrays[name], self.call.out.get(name)
            if name in self._borrowed:
                arrays.check(array)
                results.append(self._borrowed[name])
            elif target is None:
                results.append(array if self.resident else array.numpy())
            else:
                if not isinstance(target, DeviceArray):
                    array.read_into(target.reshape(array.shape))
                results.append(target)
        return results

    def _input(self, host: Array) -> DeviceArray:
        """OpenCL leaves overlapping buffers in host memory undefined, so only the first is borrowed."""
        for other, array in self._lent:
            if np.may_share_memory(host, other):
                return array if _same_view(host, other) else arrays.upload(self.device, host)
        array = arrays.upload(self.device, host, borrow=self._borrow)
        if self._borrow:
            self._lent.append((host, array))
        return array

    def _fresh(self, name: str, view: View) -> DeviceArray:
        if self.resident or not self._borrow or 0 in view.shape:
            return arrays.empty(self.device, view.shape, view.dtype, view.steps)
        self._borrowed[name] = _host_array(self.device, view)
        return arrays.upload(self.device, self._borrowed[name], borrow=True)

    def _on_device(self, name: str, target: DeviceArray) -> DeviceArray:
        for source in self.call.inputs:
            if target.overlaps(array := self.arrays[source]):
                if _in_place(self._definition, name, target, source, array):
                    self._aliased = True
                else:
                    self.arrays[source] = array.copy_span()
        return target

    def _on_host(self, name: str, target: Array, view: View) -> DeviceArray:
        neighbours = {
            other: array
            for other, array in (self.call.inputs | self.call.out).items()
            if other != name and isinstance(array, np.ndarray) and np.may_share_memory(array, target)
        }
        # A call that fails on an index must leave `out` as it was, and that shows only after the run.
        may_fail = any(stage.checks == "data" for stage in self._definition.stages)
        may_fail |= any(self.arrays[source].doubts for source in self.call.inputs)
        in_place = all(
            (name, other) in self._definition.in_place and _same_view(array, target)
            for other, array in neighbours.items()
        )
        if may_fail or not (self._borrow and in_place and arrays.can_borrow(target)):
            dense = View.dense(view.shape, view.dtype, memory_order(view.steps))
            return arrays.empty(self.device, dense.shape, dense.dtype, dense.steps)
        self._borrowed[name] = target
        array = self._input(target)
        self.arrays |= dict.fromkeys(neighbours, array)
        self._aliased |= bool(neighbours)
        return array


def _same_view(a: Array, b: Array) -> bool:
    return (a.ctypes.data, a.shape, a.strides, a.dtype) == (b.ctypes.data, b.shape, b.strides, b.dtype)


def _host_array(device: Device, view: View) -> Array:
    """A new NumPy array with the layout of a dense view."""
    itemsize = view.dtype.itemsize
    nbytes, strides = math.prod(view.shape) * itemsize, [step * itemsize for step in view.steps]
    device.check_size(nbytes)
    if nbytes < _ALIGN_FROM_BYTES:
        return np.ndarray(view.shape, view.dtype, strides=strides)
    try:
        memory = np.empty(nbytes + _LINE_BYTES, np.uint8)
    except MemoryError as error:
        raise DeviceError(f"{device.name} has too little memory for {nbytes:,} more bytes.") from error
    return np.ndarray(view.shape, view.dtype, memory, -memory.ctypes.data % _LINE_BYTES, strides)


def on_host(given: Mapping[str, AnyArray], problem: Problem) -> dict[str, Array]:
    """NumPy arrays with exactly the shapes that the sizes give."""
    hosts = {
        name: array.numpy() if isinstance(array, DeviceArray) else array for name, array in given.items()
    }
    return {name: array.reshape(problem.views[name].shape) for name, array in hosts.items()}
