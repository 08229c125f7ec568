"""A call on device arrays, reduced to what must be done each time: allocate its outputs and launch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opsmith.backend.base import Buffer
from opsmith.core import environment
from opsmith.plan import Plan, policy
from opsmith.plan.plan import PlainLaunch

from .arrays import DeviceArray
from .call import Call, outputs_type


class Circumstances:
    """The policy and the environment at one moment."""

    __slots__ = ("policy", "variables")

    def __init__(self) -> None:
        self.policy = policy.current.get()
        self.variables = environment.variables()


class Prepared:
    """Repeats a call that has been checked, planned and verified, on other arrays of the same key."""

    __slots__ = ("_files", "_fresh", "_results", "_tensors", "_tuple", "_when", "plan")

    def __init__(
        self,
        plan: Plan,
        call: Call,
        given: Sequence[str],
        when: Circumstances,
        files: environment.Watch,
    ) -> None:
        """`given` names the arrays that `run` will get, and `files` are those that the plan rests on."""
        views = plan.problem.views
        fresh = [name for name in call.wanted if name not in call.out]
        position = [*given, *fresh].index
        self.plan = plan
        self._when = when
        self._files = files
        self._fresh = [(v.nbytes, v.shape, v.steps, v.dtype) for v in map(views.__getitem__, fresh)]
        self._tensors, self._results = [*map(position, views)], [*map(position, call.wanted)]
        self._tuple = None if call.single else outputs_type(call.wanted)

    def is_current(self) -> bool:
        when = self._when
        if when.policy is not policy.current.get() or when.variables != environment.variables():
            return False
        return self._files.unchanged()

    def launch(self, buffers: Sequence[Buffer]) -> None:
        """As `run`, given the buffers of the arrays, and then one for each output that it would make."""
        self.plan.launch([buffers[position] for position in self._tensors])

    def plain_launches(self) -> list[PlainLaunch] | None:
        """As the plan's, for the buffers that `launch` takes."""
        return self.plan.plain_launches(self._tensors)

    def run(self, arrays: list[DeviceArray]) -> Any:
        """What the call returns. The outputs that it makes are appended to `arrays`."""
        device = self.plan.device
        for nbytes, shape, steps, dtype in self._fresh:
            arrays.append(DeviceArray(device, device.allocate(nbytes), shape, steps, 0, dtype))
        self.plan.launch([arrays[position].buffer for position in self._tensors])
        if self._tuple is None:
            return arrays[self._results[0]]
        return tuple.__new__(self._tuple, [arrays[position] for position in self._results])
