"""The kernels that solve one problem on one device, and their launch."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from opsmith.backend.base import Buffer as Memory
from opsmith.backend.base import Device, Kernel
from opsmith.backend.nvidia import tensor_cores
from opsmith.core import environment
from opsmith.core.dtypes import Array
from opsmith.core.expressions import evaluate, names_in
from opsmith.core.model import Buffer, Stage
from opsmith.core.problem import Problem, Strided
from opsmith.core.sizes import Sizes
from opsmith.core.views import span

from .grid import ceil_div
from .policy import Choice, Policy
from .schedules import SCHEDULES, Schedule
from .schedules.base import Cores
from .source import KernelFile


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
    files: tuple[KernelFile, ...]
    launches: tuple[Launch, ...]
    arguments: Mapping[str, np.generic]  # the fields of the kernels' last argument, in order
    workspace: Mapping[Buffer, int]  # the bytes of each buffer that it writes, other than outputs
    tables: Mapping[Buffer, Array]
    flops: int
    borrowed: Mapping[str, str]  # each value that lies in the buffer of a tensor
    copies: tuple[Buffer, Buffer] | None = None  # the input and the output, if its first kernel only copies

    @property
    def schedule(self) -> Schedule:
        return SCHEDULES[self.choice.schedule]

    @property
    def cores(self) -> Cores:
        return self.schedule.cores(self.choice)

    def has_as_argument(self, param: str) -> bool:
        """Whether its programs serve every value of a param."""
        scalars = (scalar for scalar in self.stage.scalars if param in names_in(scalar.text))
        return all(f"{scalar.name}_value" in self.arguments for scalar in scalars)

    def with_params(self, old: Sizes, new: Sizes, changed: Collection[str]) -> Step | None:
        """The step with other values of these params, unless they change what is compiled in."""
        arguments = dict(self.arguments)
        for scalar in self.stage.scalars:
            if any(name in changed for name in names_in(scalar.text)):
                field, value = f"{scalar.name}_value", evaluate(scalar.text, new.values)
                if field in arguments:
                    with np.errstate(over="ignore"):
                        arguments[field] = arguments[field].dtype.type(value)
                elif scalar not in self.stage.decisions or value != evaluate(scalar.text, old.values):
                    return None
        return replace(self, arguments=arguments)


_SCRATCH_ALIGNMENT = 256


class Flat(NamedTuple):
    """A run whose launches pick their pointers from one list: tensors, None, scratch and flags."""

    # A kernel, its work-groups and their size, the positions of its pointers, and its last argument.
    launches: list[tuple[Kernel, int, int, list[int], bytes]]
    starts: list[int]  # of the scratch buffers, in one block
    scratch_bytes: int
    flags: Sequence[Callable[[], Memory]]


class _Command(NamedTuple):
    """How a step is launched. A slot is a position in the list of buffers that a run builds."""

    kernels: list[tuple[Kernel, int, int]]  # each with its number of work-groups, and their size
    slots: list[int]  # of the pointer arguments
    allocations: list[int]  # the bytes of the buffers that it appends
    flags: bool  # whether it then appends a flag for reads out of range


class Recipe(Protocol):
    """Gives the programs of one plan to problems of other lengths. `recipe.py` makes it."""

    plan: Plan

    def plan_for(self, problem: Problem) -> Plan | None:
        """The same programs with the numbers of a problem, unless it would be laid out in another way.

        The problem must have the tensors, dtypes, ranks and aliasing of the traced one.
        """


class Plan:
    recipe: Recipe | None = None  # gives its programs to other problems, if its policy lets some numbers vary
    revisions = 0  # how often its params have changed since it was planned
    _unrehearsed = False

    def __init__(self, problem: Problem, device: Device, steps: tuple[Step, ...], policy: Policy) -> None:
        self.problem = problem
        self.device = device
        self.steps = steps
        self.policy = policy
        self.checks = {step.stage.checks for step in steps} - {"none"}  # what can lead a read out of range
        self.has_tables = any(step.tables for step in steps)
        self._copies = {
            at: step.copies for at, step in enumerate(steps) if step.copies and step.launches[0].groups
        }
        self._take_arguments()

    @property
    def choices(self) -> tuple[tuple[str, Choice], ...]:
        return tuple(dict.fromkeys((step.stage.name, step.choice) for step in self.steps))

    @property
    def same_choices(self) -> Policy:
        """A policy that repeats its choices."""
        return replace(self.policy, choices=self.choices)

    @property
    def scratch_bytes(self) -> int:
        return sum(sum(step.workspace.values()) for step in self.steps)

    @property
    def flops(self) -> int:
        """The operations of its contractions."""
        return sum(step.flops for step in self.steps)

    @property
    def on_tensor_cores(self) -> bool:
        return any(step.cores != "ordinary" for step in self.steps)

    @property
    def first_stage(self) -> str:
        """The name that tells its route."""
        return self.steps[0].stage.name if self.steps else ""

    @property
    def streams(self) -> bool:
        return any(step.stage.stream for step in self.steps)

    @property
    def emulates(self) -> bool:
        """Whether it stands in for tensor cores that the device lacks, which is slow and only for tests."""
        found = self.on_tensor_cores and tensor_cores.of(self.device)
        needs = (step.choice.warpgroups for step in self.steps if step.cores != "ordinary")
        return any(not found or (warpgroups and found != "wgmma") for warpgroups in needs)

    @property
    def reports_late(self) -> bool:
        """Whether a launch may meet an index out of range that only a later wait reports."""
        return "data" in self.checks or self._unrehearsed

    @property
    def rehearses(self) -> bool:
        """Whether its next launch first waits for a trial run."""
        return not self._sizes_checked

    def describe(self) -> str:
        return "; ".join(f"{name}: {choice}" for name, choice in self.choices)

    @property
    def files(self) -> list[tuple[str, environment.Stamp]]:
        """Its kernel files, as they were when it read them."""
        return [(file.path, file.stamp) for step in self.steps for file in step.files]

    def is_stale(self) -> bool:
        """Whether a kernel file has changed since it was read."""
        return any(environment.stamp(path) != stamp for path, stamp in self.files)

    def with_params(self, problem: Problem) -> Plan | None:
        """The same programs for a problem that differs only in params, if those are plain arguments."""
        old, new = self.problem.sizes.values, problem.sizes.values
        changed = [name for name in problem.signature.param_names if repr(old[name]) != repr(new[name])]
        if not changed:
            return self
        steps = [step.with_params(self.problem.sizes, problem.sizes, changed) for step in self.steps]
        if None in steps:
            return None
        plan = copy.copy(self)  # It shares the kernels and tables.
        plan.problem, plan.steps = problem, tuple(filter(None, steps))
        plan.revisions += 1
        plan._take_arguments()
        return plan

    def unrehearsed(self) -> Plan:
        """The plan without the trial run of its sizes. A read out of range then shows at the next wait."""
        if self._sizes_checked:
            return self
        plan = object.__new__(type(self))  # `copy.copy` takes as long as a launch.
        plan.__dict__.update(self.__dict__)
        plan._sizes_checked = plan._unrehearsed = True
        return plan

    def compile(self) -> None:
        """Builds the programs now, and not at the first run."""
        _ = self._commands

    def run(self, arrays: Mapping[str, Strided]) -> None:
        """Queues the kernels on arrays that match the problem's views."""
        self.launch([arrays[name].buffer for name in self.problem.views])

    def launch(self, tensors: Sequence[Memory]) -> None:
        """As `run`, given the buffer of each of the problem's views in their order."""
        if not self._sizes_checked:
            self._rehearse(tensors)
        device = self.device
        with device.lock:
            self.queue(tensors, device.allocate, self._pending_flag, device.launch)

    def flattened(self, positions: Sequence[int]) -> Flat | None:
        """All that a run does, unless it has tables or may skip a copy. Its tensors are at `positions`."""
        shared, commands = self._commands
        if len(shared) > 1 or self._copies:
            return None
        starts, flags, places, nbytes = [], [], [*positions, len(positions)], 0
        for position, command in enumerate(commands):
            for size in command.allocations:
                starts.append(nbytes)
                places.append(len(positions) + len(starts))
                nbytes += ceil_div(size, _SCRATCH_ALIGNMENT) * _SCRATCH_ALIGNMENT
            if command.flags:
                flags.append(partial(self._pending_flag, position))
                places.append(-len(flags))
        launches = [
            (*kernel, [places[slot] for slot in command.slots], arguments)
            for command, arguments in zip(commands, self._arguments)
            for kernel in command.kernels
        ]
        return Flat(launches, starts, nbytes, flags[::-1])

    def _pending_flag(self, position: int) -> Memory:
        """Clearing and reading a flag outlast a small kernel, so runs between two waits share one."""
        return self.device.flags.shared((self, position), self.message_of(position))

    def message_of(self, position: int) -> Callable[[int], str]:
        """Gives the error for a code in the flag of this step."""
        return partial(self._out_of_range, self.steps[position])

    def _take_arguments(self) -> None:
        self._arguments = [
            b"".join(field.tobytes() for field in step.arguments.values()) for step in self.steps
        ]
        self._sizes_checked = "sizes" not in self.checks

    def _rehearse(self, tensors: Sequence[Memory]) -> None:
        """Finds out, on stand-ins for the outputs, whether these sizes make a read go out of range."""
        stand_ins = list(tensors)
        for position, (name, view) in enumerate(self.problem.views.items()):
            if name in self.problem.outputs:
                before, length = span(view.shape, view.steps)
                stand_ins[position] = self.device.allocate(
                    (view.offset - before + length) * view.dtype.itemsize
                )
        flags: dict[int, Memory] = {}
        device = self.device
        self.queue(
            stand_ins, device.allocate, lambda at: flags.setdefault(at, device.flags.new()), device.launch
        )
        for position, flag in flags.items():
            if code := self.device.flags.read(flag):
                raise IndexError(self._out_of_range(self.steps[position], code))
        self._sizes_checked = True

    def _out_of_range(self, step: Step, code: int) -> str:
        tensor = step.stage.buffers[code - 1].tensor
        known = tensor in self.problem.views and not self.recipe  # A recipe's plans share their flags.
        shape = f", whose shape is {self.problem.views[tensor].shape}" if known else ""
        return f"{self.problem.signature.name}: an index is out of range for {tensor}{shape}"

    @cached_property
    def _commands(self) -> tuple[list[Memory | None], list[_Command]]:
        """The buffers that every run shares, which follow the tensors, and the command of each step."""
        device, inputs, positions = self.device, self.problem.inputs, list(self.problem.views)
        slot_of = {
            Buffer("input" if name in inputs else "output", name): position
            for position, name in enumerate(self.problem.views)
        }
        tables = [table for step in self.steps for table in step.tables.values()]
        shared = [None, *(_uploaded(device, table) for table in tables)]
        absent = len(slot_of)
        table_slots, own_slots = itertools.count(absent + 1), itertools.count(absent + len(shared))
        commands = []
        for step in self.steps:
            flags = step.stage.checks != "none"
            slot_of.update(zip(step.tables, table_slots))
            slot_of.update(zip([*step.workspace, *[Buffer("fault")] * flags], own_slots))
            kernels = [
                (device.program(step.source).kernel(launch.kernel), launch.groups, launch.group_size)
                for launch in step.launches
                if launch.groups
            ]
            slot_of |= {Buffer("scratch", n): positions.index(of) for n, of in step.borrowed.items()}
            slots = [slot_of.get(buffer, absent) for buffer in step.stage.buffers]
            commands.append(_Command(kernels, slots, list(step.workspace.values()), flags))
        return shared, commands

    def queue(
        self,
        tensors: Sequence[Memory],
        allocate: Callable[[int], Memory],
        flag_of: Callable[[int], Memory],
        launch: Callable[[Kernel, int, int, list[Any]], None],
    ) -> None:
        """Gives each kernel to `launch`. `flag_of` is asked for each step that may read out of range."""
        shared, commands = self._commands
        buffers: list[Any] = [*tensors, *shared]
        for position, (kernels, slots, allocations, flags) in enumerate(commands):
            for nbytes in allocations:
                buffers.append(allocate(nbytes))
            if flags:
                buffers.append(flag_of(position))
            args = [buffers[slot] for slot in slots]
            args.append(self._arguments[position])
            in_place = position in self._copies and self._is_in_place(*self._copies[position], tensors)
            for kernel, groups, group_size in kernels[1:] if in_place else kernels:
                launch(kernel, groups, group_size, args)

    def _is_in_place(self, source: Buffer, target: Buffer, tensors: Sequence[Memory]) -> bool:
        views = self.problem.views
        memory = dict(zip(views, tensors))
        return views[source.tensor] == views[target.tensor] and memory[source.tensor] == memory[target.tensor]


def _uploaded(device: Device, table: Array) -> Memory:
    buffer = device.allocate(table.nbytes)
    device.write(buffer, table)
    return buffer
