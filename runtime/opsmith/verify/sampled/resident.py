"""Runs a plan on tensors that never leave the device. It fills and checks them there, and reads samples."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from opsmith.backend.base import Buffer, Device
from opsmith.core.dtypes import Array, DType
from opsmith.core.errors import DeviceError
from opsmith.core.problem import View
from opsmith.core.views import span
from opsmith.execute.arrays import DeviceArray
from opsmith.plan import Plan
from opsmith.plan.grid import ceil_div, clip

from .. import harness

_DIGEST, _POISON, _REPEAT = range(3)
_LEAST_CHUNK = 1 << 12


class NoRoom(Exception):
    """The device has too little free memory for a second set of the call's tensors."""


class Resident:
    """The buffers of one plan. `in_place` gives the input whose memory an output is written into."""

    def __init__(self, plan: Plan, in_place: Mapping[str, str]) -> None:
        self._plan, self._in_place = plan, in_place
        self._device, self._guard = plan.device, harness.guard_elements(plan.device)
        views = plan.problem.views
        try:
            own = {
                name: self._device.allocate((_end(view) + self._guard) * view.dtype.itemsize)
                for name, view in views.items()
                if name not in in_place
            }
            # In the order in which a run asks for them, and in whole words.
            self.workspace = [
                (buffer, nbytes, self._device.allocate(nbytes + self._guard + 7))
                for step in plan.steps
                for buffer, nbytes in step.workspace.items()
            ]
        except DeviceError:
            raise NoRoom from None
        self.buffers = {name: own[in_place.get(name, name)] for name in views}

    def check(self, blocks: Mapping[str, Array], *, twice: bool) -> tuple[str, ...]:
        """Runs on inputs whose memory repeats these blocks, and says what it did that it should not have."""
        self._plan.compile()
        with harness.own_errors(self._device):
            runs = [self._run(blocks, poison) for poison in harness.POISONS[: 1 + twice]]
        faults = [fault for found, _ in runs for fault in found]
        digests = [found for _, found in runs]
        faults += [harness.unrepeatable(name) for name in digests[0] if digests[0][name] != digests[-1][name]]
        return tuple(dict.fromkeys(faults))

    def read(self, buffer: Buffer, dtype: DType, places: Array) -> Array:
        """The elements at these offsets."""
        device, picked = self._device, np.empty(places.shape, dtype)
        if places.size:
            target = device.allocate(picked.nbytes)
            offsets = _uploaded(device, np.ascontiguousarray(places, np.int64))
            groups, size = _grid(device, places.size)
            fields = [0, dtype.itemsize, 0, 0, places.size, ceil_div(places.size, groups), size, 0]
            arguments = [buffer, offsets, target, np.array(fields, np.uint64).tobytes()]
            device.launch(device.program(_source()).kernel("pick"), groups, size, arguments)
            device.read(picked.view(np.uint8), target)
        return picked.view(np.uint8).astype(bool) if dtype == np.bool_ else picked

    def _run(self, blocks: Mapping[str, Array], poison: int) -> tuple[list[str], dict[str, int]]:
        """What went wrong, and a digest of each output."""
        plan, device, views = self._plan, self._device, self._plan.problem.views
        arrays = {name: DeviceArray.over(device, self.buffers[name], view) for name, view in views.items()}
        around, inside = {}, {}
        for name, view in views.items():
            if name not in self._in_place:
                around[name] = self._around(name, poison)
                inside[name] = _visit(device, self.buffers[name], view, blocks.get(name, poison))
        for _, nbytes, buffer in self.workspace:
            words = View.dense((ceil_div(nbytes + self._guard, 8),), np.dtype(np.uint64))
            _visit(device, buffer, words, poison)

        lent = iter(self.workspace)
        borrower = harness.with_scratch(plan, lambda _: next(lent)[-1])
        borrower._sizes_checked = True  # A rehearsal would take a second set of outputs and scratch.
        borrower.run(arrays)
        device.wait()

        faults, digests = [], {}
        for name in around:
            output = next((out for out in plan.problem.outputs if self._in_place.get(out, out) == name), None)
            digest = _visit(device, self.buffers[name], views[name])
            if output:
                digests[output] = digest
            if self._around(name, digest=digest) != around[name] or not (output or digest == inside[name]):
                faults.append(f"{name}: {harness.stray_write(output is not None)}")
        if any(harness.overran(device, buffer, nbytes, poison) for _, nbytes, buffer in self.workspace):
            faults.append(harness.OVERRUN)
        return faults, digests

    def _around(self, name: str, poison: int | None = None, digest: int | None = None) -> int:
        """The digest of a buffer but for its tensor, after any poisoning. `digest` is the tensor's."""
        view, buffer = self._plan.problem.views[name], self.buffers[name]
        end, extent = _end(view), span(view.shape, view.steps)[1]

        def between(start: int, stop: int) -> int:
            return _visit(self._device, buffer, View((stop - start,), (1,), start, view.dtype), poison)

        if _axes(view) == [(extent, 1)]:
            return (between(0, end - extent) + between(end, end + self._guard)) % 2**64
        whole = between(0, end + self._guard)
        return (whole - (_visit(self._device, buffer, view) if digest is None else digest)) % 2**64


@cache
def _source() -> str:
    return Path(__file__).with_name("visits.cl").read_text("utf-8")


def _end(view: View) -> int:
    before, extent = span(view.shape, view.steps)
    return view.offset - before + extent


def _axes(view: View) -> list[tuple[int, int]]:
    """Lengths and positive steps that reach the same memory, innermost first, and as few as may be."""
    if 0 in view.shape:
        return [(0, 1)]
    axes = [(1, 1)]
    for step, length in sorted(zip(map(abs, view.steps), view.shape)):
        inner, unit = axes[-1]
        if step % unit == 0 and step <= inner * unit:  # It continues the axis inside it, or overlaps it.
            axes[-1] = (inner + (length - 1) * step // unit, unit)
        elif length > 1:
            axes.append((length, step))
    return axes


def _grid(device: Device, count: int) -> tuple[int, int]:
    size = 1 if device.is_cpu else min(device.max_group, 128)
    return clip(count // _LEAST_CHUNK, 1, 8 * device.compute_units), size


def _uploaded(device: Device, array: Array) -> Buffer:
    buffer = device.allocate(array.nbytes)
    device.write(buffer, array.view(np.uint8))
    return buffer


def _visit(device: Device, buffer: Buffer, view: View, fill: Array | int | None = None) -> int:
    """The digest of a view, after filling it with a byte, or with a block that repeats through memory."""
    axes, width = _axes(view), view.dtype.itemsize
    count = math.prod(length for length, _ in axes)
    if not count:
        return 0
    mode, value, block = _DIGEST, 0, None
    if isinstance(fill, np.ndarray):
        mode, value, block = _REPEAT, fill.size, _uploaded(device, fill)
    elif fill is not None:
        mode, value = _POISON, int.from_bytes(bytes([fill]) * width)
    groups, size = _grid(device, count)
    start = view.offset - span(view.shape, view.steps)[0]
    fields = np.array([mode, width, value, start, count, ceil_div(count, groups), size, len(axes)], np.uint64)
    digests = np.empty(groups * size, np.uint64)
    target = device.allocate(digests.nbytes)
    arguments = [buffer, block, _uploaded(device, np.array(axes, np.uint64)), target, fields.tobytes()]
    device.launch(device.program(_source()).kernel("visit"), groups, size, arguments)
    device.read(digests, target)
    return int(digests.sum())
