"""The kernels that solve one problem on one device, and their launch."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from .. import arrays as device_arrays
from ..arrays import DeviceArray
from ..buffers import Buffer as Memory
from ..device import Device
from ..dtypes import Array
from ..model import Buffer, Stage
from ..problem import Problem
from ..views import span
from .policy import Choice, Policy

if TYPE_CHECKING:
    import pyopencl as cl


@dataclass(frozen=True)
class KernelFile:
    path: str
    text: str
    stamp: tuple[int, ...]

    @classmethod
    def read(cls, path: Path) -> KernelFile:
        try:
            stamp = _stamp(str(path))
            return cls(str(path), path.read_text("utf-8", errors="replace"), stamp)
        except OSError as error:
            raise ImportError(f"cannot read {path}: {error.strerror}. Run `codegen build` again.") from None

    def changed(self) -> bool:
        try:
            return _stamp(self.path) != self.stamp
        except OSError:
            return True


def _stamp(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


@dataclass(frozen=True)
class Launch:
    kernel: str
    groups: int
    group_size: int


@dataclass(frozen=True)
class Step:
    """One stage, ready to compile."""

    stage: Stage
    choice: Choice
    source: str
    file: KernelFile
    launches: tuple[Launch, ...]
    arguments: bytes
    workspace: Mapping[Buffer, int]  # the bytes of each buffer that it writes, other than outputs
    tables: Mapping[Buffer, Array]
    flops: int


class Plan:
    def __init__(self, problem: Problem, device: Device, steps: tuple[Step, ...], policy: Policy) -> None:
        self.problem = problem
        self.device = device
        self.steps = steps
        self.policy = policy
        self._sizes_checked = all(step.stage.checks != "sizes" for step in steps)

    @property
    def pinned(self) -> Policy:
        """A policy that repeats these choices."""
        return replace(self.policy, choices=tuple((step.stage.name, step.choice) for step in self.steps))

    @property
    def scratch_bytes(self) -> int:
        return sum(sum(step.workspace.values()) for step in self.steps)

    @property
    def flops(self) -> int:
        """The operations of its contractions."""
        return sum(step.flops for step in self.steps)

    def describe(self) -> str:
        return "; ".join(f"{step.stage.name}: {step.choice}" for step in self.steps)

    def is_stale(self) -> bool:
        """Whether a kernel file has changed since it was read."""
        return any(step.file.changed() for step in self.steps)

    def run(self, arrays: Mapping[str, DeviceArray]) -> None:
        """Queues the kernels on arrays that match the problem's views."""
        tensors = {name: array.buffer for name, array in arrays.items()}
        if not self._sizes_checked:
            self._rehearse(tensors)
        for step, fault in self._launch(tensors):
            self.device.defer(fault, partial(self._out_of_range, step))

    def _rehearse(self, tensors: Mapping[str, Memory]) -> None:
        """Finds out, on stand-ins for the outputs, whether these sizes make a read go out of range."""
        stand_ins = {}
        for name in self.problem.outputs:
            view = self.problem.views[name]
            before, length = span(view.shape, view.steps)
            stand_ins[name] = self.device.allocate((view.offset - before + length) * view.dtype.itemsize)
        for step, fault in self._launch({**tensors, **stand_ins}):
            if code := self.device.read_flag(fault):
                raise IndexError(self._out_of_range(step, code))
        self._sizes_checked = True

    def _out_of_range(self, step: Step, code: int) -> str:
        tensor = step.stage.buffers[code - 1].tensor
        shape = f", whose shape is {self.problem.views[tensor].shape}" if tensor in self.problem.views else ""
        return f"{self.problem.signature.name}: an index is out of range for {tensor}{shape}"

    @cached_property
    def _kernels(self) -> list[list[tuple[cl.Kernel, int, int]]]:
        return [
            [
                (self.device.program(step.source).kernel(launch.kernel), launch.groups, launch.group_size)
                for launch in step.launches
                if launch.groups
            ]
            for step in self.steps
        ]

    @cached_property
    def _tables(self) -> list[dict[Buffer, Memory]]:
        return [
            {buffer: device_arrays.upload(self.device, table).buffer for buffer, table in step.tables.items()}
            for step in self.steps
        ]

    def _launch(self, tensors: Mapping[str, Memory]) -> list[tuple[Step, Memory]]:
        """Returns the flag of each step that may read out of range."""
        device = self.device
        faults = []
        kept: dict[Buffer, Memory] = {}
        for step, kernels, tables in zip(self.steps, self._kernels, self._tables):
            kept |= tables
            for buffer, nbytes in step.workspace.items():
                kept[buffer] = device.allocate(nbytes)
            if step.stage.checks != "none":
                kept[Buffer("fault")] = device.new_flag()
                faults.append((step, kept[Buffer("fault")]))
            args: list[Memory | bytes | None] = [
                tensors.get(buffer.tensor) if buffer.role in ("input", "output") else kept.get(buffer)
                for buffer in step.stage.buffers
            ]
            args.append(step.arguments)
            for kernel, groups, group_size in kernels:
                device.launch(kernel, groups, group_size, args)
        return faults
