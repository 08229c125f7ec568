"""Brings a call's arrays to the device, and its results back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from . import arrays
from .arrays import DeviceArray
from .call import AnyArray, Call
from .device import Device, current_device
from .dtypes import Array
from .errors import ArgumentError
from .model import Definition
from .problem import Problem, View
from .views import memory_order


def device_of(call: Call) -> Device | None:
    """The device that the call's device arrays are on, if it has any."""
    device = None
    for name, array in (call.inputs | call.out).items():
        if isinstance(array, DeviceArray):
            if device not in (None, array.device):
                raise ArgumentError(f"{name}: expected an array on {device}, got one on {array.device}")
            device = array.device
    return device


class Staged:
    """The device arrays that a call's kernels see."""

    def __init__(self, definition: Definition, call: Call, problem: Problem, *, borrow: bool) -> None:
        """With `borrow`, a CPU device reads NumPy inputs where they lie."""
        self.call = call
        resident = device_of(call)
        self.resident = resident is not None
        self.device = device = resident or current_device()
        self.arrays: dict[str, DeviceArray] = {}
        for name, array in call.inputs.items():
            self.arrays[name] = (
                array if isinstance(array, DeviceArray) else arrays.upload(device, array, borrow=borrow)
            )

        aliased = False
        for name in call.wanted:
            target, view = call.out.get(name), problem.views[name]
            if not isinstance(target, DeviceArray):
                if target is not None:
                    view = View.dense(view.shape, view.dtype, memory_order(view.steps))
                self.arrays[name] = arrays.empty(device, view.shape, view.dtype, view.steps)
                continue
            self.arrays[name] = target
            for source in call.inputs:
                if target.overlaps(self.arrays[source]):
                    if (name, source) in definition.in_place and View.of(target) == View.of(
                        self.arrays[source]
                    ):
                        aliased = True
                    else:
                        self.arrays[source] = self.arrays[source].copy_span()

        views = {
            name: View.of(array).with_shape(problem.views[name].shape) for name, array in self.arrays.items()
        }
        self.problem = replace(problem, views=views, aliased=aliased)

    def results(self) -> list[AnyArray]:
        results: list[AnyArray] = []
        for name in self.call.wanted:
            array, target = self.arrays[name], self.call.out.get(name)
            if target is None:
                results.append(array if self.resident else array.numpy())
                continue
            if not isinstance(target, DeviceArray):
                array.read_into(target.reshape(array.shape))
            results.append(target)
        return results


def on_host(given: Mapping[str, AnyArray], problem: Problem) -> dict[str, Array]:
    """NumPy arrays with exactly the shapes that the sizes give."""
    hosts = {
        name: array.numpy() if isinstance(array, DeviceArray) else array for name, array in given.items()
    }
    return {name: array.reshape(problem.views[name].shape) for name, array in hosts.items()}
