"""Runs a plan in memory that shows stray reads and writes, and judges the results."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from opsmith.backend.base import Buffer, Device
from opsmith.core.dtypes import Array
from opsmith.core.problem import View
from opsmith.core.reference import run_reference
from opsmith.execute.arrays import DeviceArray
from opsmith.execute.generated import Generated
from opsmith.plan import Plan

from .check import judge
from .layouts import image_of, window
from .report import Report
from .states import left_by, state_names, stored_views

# The byte that fills outputs, gaps and guard bands on each of the two runs. The first is NaN in every float
# type. The second is a large number, which a comparison or a maximum cannot pass over as it can a NaN.
POISONS = (0xFF, 0x7B)
GUARD_ELEMENTS = 1024

OVERRUN = "memory past the end of a scratch buffer was written"


def _own_poison(poison: int, buffer: int) -> int:
    """The large number differs between buffers, so that a copy from one guard band into another shows."""
    return poison if poison == POISONS[0] else poison - buffer % 16


def guard_elements(device: Device) -> int:
    """The width of a guard band. A simulator needs none: it sees any access outside a buffer."""
    return 0 if device.is_simulator else GUARD_ELEMENTS


@dataclass(frozen=True)
class Run:
    inputs: dict[str, Array]  # as the kernels saw them: elements that share memory have one value
    results: dict[str, Array] | IndexError
    faults: tuple[str, ...]
    stored: dict[str, Array] = field(default_factory=dict)  # values from its scratch memory


class _Lender:
    """Stands in for a plan's device, and hands out buffers in its place."""

    def __init__(self, device: Device, allocate: Callable[[int], Buffer]) -> None:
        self._device = device
        self.allocate = allocate

    def __getattr__(self, name: str) -> Any:
        return getattr(self._device, name)


def with_scratch(plan: Plan, allocate: Callable[[int], Buffer]) -> Plan:
    """A plan that gets its own buffers from `allocate`, so that they can be poisoned and guarded too.

    The simulator needs this as well: it mistakes a buffer that the host never wrote for the one before it.
    """
    borrower = copy.copy(plan)
    borrower.device = cast(Device, _Lender(plan.device, allocate))
    return borrower


def overran(device: Device, buffer: Buffer, nbytes: int, poison: int) -> bool:
    """Whether the guard band after a scratch buffer was written."""
    band = np.empty(guard_elements(device), np.uint8)
    device.download(band, buffer, nbytes)
    return bool((band != poison).any())


def unrepeatable(output: str) -> str:
    return (
        f"{output}: a second run gave other bits, so an element is not written, "
        "memory outside a tensor is read, or work-items race"
    )


def stray_write(is_output: bool) -> str:
    return "memory outside this tensor was written" if is_output else "an input's buffer was written"


def trial(op: Generated, plan: Plan, data: Mapping[str, Array], in_place: Mapping[str, str]) -> Report:
    """Runs both halves. `in_place` gives the input whose memory an output is written into."""
    run = run_twice(plan, data, in_place, stored_views(op, plan))
    empty = Report(op.name, plan.describe())
    if isinstance(run.results, IndexError):
        return replace(empty, faults=_unless_reference_raises(op, plan, run), notes=(str(run.results),))
    try:
        report = judge(op, plan, run.inputs, run.results, stored=run.stored)
    except IndexError as error:
        return replace(empty, faults=("only the reference met an index out of range",), notes=(str(error),))
    return replace(report, faults=run.faults)


def _unless_reference_raises(op: Generated, plan: Plan, run: Run) -> tuple[str, ...]:
    problem = plan.problem
    try:
        run_reference(op.reference_function, op.signature, problem.sizes, run.inputs, problem.outputs)
    except IndexError:
        return ()
    return ("only the kernel met an index out of range",)


def run_twice(
    plan: Plan,
    data: Mapping[str, Array],
    in_place: Mapping[str, str],
    values: Mapping[str, View] | None = None,
) -> Run:
    """A plan's results, those of `values` that it stores, and what it did that it should not have."""
    views = plan.problem.views
    images = [_images(plan, data, in_place, poison) for poison in POISONS]
    inputs = {name: window(images[0][name], views[name]).copy() for name in data}
    try:
        after, overruns, stored = zip(
            *(_launch(plan, *each, in_place, values or {}) for each in zip(images, POISONS))
        )
    except IndexError as error:
        return Run(inputs, error, ())

    faults = [OVERRUN] * any(overruns)
    for name in sorted(stored[0].keys() - state_names(plan)):
        faults += [unrepeatable(name)] * (stored[0][name].tobytes() != stored[1][name].tobytes())
    results = {}
    for name in plan.problem.outputs:
        home = in_place.get(name, name)
        first, second = (window(image[home], views[name]).copy() for image in after)
        if first.tobytes() != second.tobytes():
            faults.append(unrepeatable(name))
        results[name] = first.view(np.uint8).astype(bool) if first.dtype == np.bool_ else first
        for before, result in zip(images, (first, second)):
            window(before[home], views[name])[...] = result
    for name in images[0]:
        changed = np.flatnonzero((images[0][name] != after[0][name]) | (images[1][name] != after[1][name]))
        if changed.size:
            what = stray_write(name in results or name in in_place.values())
            position = changed[0] // views[name].dtype.itemsize - views[name].offset
            faults.append(f"{name}: {what}, first at element {position} from its start")
    return Run(inputs, results, tuple(faults), stored[0])


def _images(
    plan: Plan, data: Mapping[str, Array], in_place: Mapping[str, str], poison: int
) -> dict[str, Array]:
    """The bytes of each buffer before a run."""
    guard, views = guard_elements(plan.device), plan.problem.views
    own = {name: _own_poison(poison, nth) for nth, name in enumerate(views) if name not in in_place}
    return {name: image_of(views[name], data.get(name), byte, guard) for name, byte in own.items()}


def _launch(
    plan: Plan,
    images: Mapping[str, Array],
    poison: int,
    in_place: Mapping[str, str],
    values: Mapping[str, View],
) -> tuple[dict[str, Array], bool, dict[str, Array]]:
    """The bytes of each buffer after a run, whether it wrote past a scratch buffer, and its `values`."""
    device = plan.device
    scratch: list[tuple[Buffer, int, int]] = []

    def allocate(nbytes: int) -> Buffer:
        byte = _own_poison(poison, len(plan.problem.views) + len(scratch))
        image = np.full(nbytes + guard_elements(device), byte, np.uint8)
        buffer = device.allocate(image.size)
        device.write(buffer, image)
        scratch.append((buffer, nbytes, byte))
        return buffer

    with own_errors(device):
        buffers = {name: device.allocate(image.size) for name, image in images.items()}
        for name, image in images.items():
            device.write(buffers[name], image)
        with_scratch(plan, allocate).run(
            {
                name: DeviceArray.over(device, buffers[in_place.get(name, name)], view)
                for name, view in plan.problem.views.items()
            }
        )
        after = {name: np.empty_like(image) for name, image in images.items()}
        for name, image in after.items():
            device.download(image, buffers[name])
        overrun = any(overran(device, *each) for each in scratch)
        return after, overrun, left_by(plan, [buffer for buffer, *_ in scratch], values)


@contextlib.contextmanager
def own_errors(device: Device) -> Iterator[None]:
    """Keeps the `IndexError` of a user's earlier call out of this block, and for that user's next wait."""
    with device.lock:
        earlier = None
        try:
            device.wait()
        except IndexError as error:
            earlier = str(error)
        try:
            yield
        finally:
            if earlier is not None:
                raised = device.flags.new()
                device.write(raised, np.ones(1, np.int32))
                device.flags.defer(raised, lambda _: earlier)
