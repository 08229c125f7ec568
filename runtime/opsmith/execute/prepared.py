"""A call on device arrays, reduced to what must be done each time: allocate its outputs and launch."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from operator import index, itemgetter
from typing import Any, cast

from opsmith.backend.base import Buffer
from opsmith.core.environment import Watch, variables
from opsmith.plan import Plan, policy
from opsmith.plan.plan import Flat

from . import capturing, doubts
from .arrays import DeviceArray
from .call import Call, outputs_type

_policy_now = policy.current.get
_tape_now = capturing.current.get


class Circumstances:
    """The policy and the environment at one moment."""

    __slots__ = ("policy", "variables")

    def __init__(self) -> None:
        self.policy = policy.current.get()
        self.variables = variables()


class Prepared:
    """Repeats a call that has been checked, planned and verified, on other arrays of the same key."""

    def __init__(
        self,
        plan: Plan,
        call: Call,
        given: Sequence[str],
        when: Circumstances,
        files: Watch,
    ) -> None:
        """`given` names the arrays that `run` will get, and `files` are those that the plan rests on."""
        views = plan.problem.views
        fresh = [name for name in call.wanted if name not in call.out]
        position = [*given, *fresh].index
        self.plan = plan
        self._policy, self._variables = when.policy, when.variables
        self._files = files
        self._fresh = [(v.nbytes, v.shape, v.steps, v.dtype) for v in map(views.__getitem__, fresh)]
        self._fresh_names = fresh
        self._tensors = [*map(position, views)]
        self._pick = _picker(self._tensors)
        self._results = (
            itemgetter(position(call.wanted[0])) if call.single else _picker(map(position, call.wanted))
        )
        self._tuple = None if call.single else outputs_type(call.wanted)
        # With so many tensors free of doubt, a run has no fault to pass on.
        self._all_sure = -1 if plan.reports_late else len(views)

    @cached_property
    def _launch(self) -> Callable[[list[Buffer]], None]:
        """Where kernels take addresses, all their scratch memory is one allocation."""
        plan, device = self.plan, self.plan.device
        takes_addresses = device.backend == "cuda"
        flat = plan.flattened(range(len(self._tensors))) if takes_addresses and not plan.checks else None
        if not (flat and flat.starts[1:]):
            return plan.launch

        def launch(buffers: list[Any]) -> None:
            with device.lock:
                scratch = device.allocate(flat.scratch_bytes)
                buffers += 0, *map(index(cast(int, scratch)).__add__, flat.starts)
                for kernel, groups, group_size, positions, arguments in flat.launches:
                    device.launch(
                        kernel, groups, group_size, [*map(buffers.__getitem__, positions), arguments]
                    )

        return launch

    def is_current(self) -> bool:
        return self._policy is _policy_now() and self._variables == variables() and self._files.unchanged()

    def launch(self, buffers: Sequence[Buffer]) -> None:
        """As `run`, given the buffers of the arrays, and then one for each output that it would make."""
        self.plan.launch([buffers[position] for position in self._tensors])

    def flattened(self) -> Flat | None:
        """As the plan's, for the buffers that `launch` takes."""
        return self.plan.flattened(self._tensors)

    def run(self, arrays: list[DeviceArray]) -> Any:
        """What the call returns. The outputs that it makes are appended to `arrays`."""
        device = self.plan.device
        for nbytes, shape, steps, dtype in self._fresh:
            arrays.append(DeviceArray(device, device.allocate(nbytes), shape, steps, 0, dtype))
        buffers = [array.buffer for array in self._pick(arrays) if not array.doubts]
        if len(buffers) == self._all_sure and not _tape_now():
            self._launch(buffers)
        else:
            launch(self.plan, self._pick(arrays), self._fresh_names)
        if self._tuple is None:
            return self._results(arrays)
        return tuple.__new__(self._tuple, self._results(arrays))


def launch(plan: Plan, arrays: Sequence[DeviceArray], fresh: Collection[str]) -> None:
    """Queues a plan on an array for each of its views. The outputs carry its faults and those of the inputs.

    `fresh` names the outputs that have their buffers to themselves.
    """
    device, problem = plan.device, plan.problem
    written, faults = problem.outputs, doubts.NONE
    buffers, outputs = [], []
    with device.lock:
        flags = device.flags
        for name, array in zip(problem.views, arrays):
            buffers.append(array.buffer)
            if name in written:
                outputs.append((name, array))
            elif array.doubts:
                faults |= doubts.faults_in(flags, array.doubts, array)
        if plan.reports_late:
            faults |= flags.collect(plan.launch, buffers)
        else:
            plan.launch(buffers)
        if tape := _tape_now():
            tape.note_run(plan, buffers)
        for name, array in outputs:
            if name not in fresh:
                doubts.note_write(flags, array.doubts, array, faults)
            elif faults:
                array.doubts.append(doubts.Doubt(problem.views[name], faults, True))


def _picker(positions: Iterable[int]) -> Callable[[list[DeviceArray]], Any]:
    """Takes a sequence of these items from a list, even of one."""
    first, *rest = positions
    return itemgetter(first, *rest) if rest else itemgetter(slice(first, first + 1))
