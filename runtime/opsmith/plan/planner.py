"""Picks a schedule for each stage of a problem, and puts its program together."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from .. import dtypes
from ..device import Device
from ..errors import DeviceError
from ..model import Definition, Schedule
from ..problem import Problem
from . import heuristics, products, taps, walking
from .grid import Grid, Limits
from .nest import Nest, count
from .plan import KernelFile, Launch, Plan, Step
from .policy import Choice, Policy

# From this many elements in one tensor, compiling the sizes in pays for the compilation.
LITERAL_FROM = 1 << 18


def make_plan(definition: Definition, folder: Path, problem: Problem, device: Device, policy: Policy) -> Plan:
    """The kernels that solve a problem. Nothing is allocated or compiled yet."""
    if problem.acc == dtypes.FLOAT64 and not device.float64:
        names = ", ".join(name for name, view in problem.views.items() if view.dtype == dtypes.FLOAT64)
        raise DeviceError(
            f"{device.name} has no float64, which {names} asks for. Use float32, or another device."
        )
    limits = Limits.of(device, policy)
    needed = definition.needed(problem.outputs)
    steps = []
    for stage in definition.stages:
        nest = Nest(definition, stage, problem, needed)
        if nest.values:
            steps.append(_step(nest, folder, next(_grids(nest, limits, policy))))
    return Plan(problem, device, tuple(steps), policy)


def _grids(nest: Nest, limits: Limits, policy: Policy) -> Iterator[Grid]:
    """The legal ways to run a stage, best first."""
    product = taps.analyse(nest)
    for choice in _choices(nest, product, limits, policy):
        if choice.schedule != "contraction":
            if walking.is_legal(nest, choice, limits):
                yield walking.grid(nest, choice, limits)
        elif product and products.is_legal(nest, product, choice, limits):
            yield products.grid(nest, product, choice, limits)


def _choices(nest: Nest, product: taps.Product | None, limits: Limits, policy: Policy) -> Iterator[Choice]:
    stage = nest.stage
    yield from (
        choice for name, choice in policy.choices if name == stage.name and choice.schedule in stage.schedules
    )
    literal = policy.literal
    if literal is None:
        literal = max(math.prod(view.shape) for view in nest.problem.views.values()) >= LITERAL_FROM
    base = Choice("general", limits.target, literal, wide=limits.target == "cpu" or nest.reach >= 2**31)
    schedules: list[Schedule | None] = [policy.schedule, *heuristics.preference(nest, limits)]
    if product and (
        policy.schedule == "contraction" or (policy.schedule != "general" and products.pays(product))
    ):
        yield products.choose(nest, product, replace(base, schedule="contraction"), limits)
    for schedule in schedules if count(nest.loops) else ():
        if schedule and schedule in stage.schedules and schedule != "contraction":
            yield heuristics.choose(nest, replace(base, schedule=schedule), limits)
    yield heuristics.choose(nest, base, limits)


def _step(nest: Nest, folder: Path, grid: Grid) -> Step:
    stage, choice = nest.stage, grid.prelude.choice
    file = KernelFile.read(folder / stage.file(choice.schedule))
    source = "".join([grid.prelude.text(), *map(_header, grid.headers), "#line 1\n", file.text])
    needed = {value.name for value in nest.values}
    launches = tuple(
        Launch(kernel.name, *grid.shapes[kernel.shape])
        for kernel in stage.schedules[choice.schedule]
        if needed.intersection(kernel.values)
    )
    return Step(
        stage,
        choice,
        source,
        file,
        launches,
        grid.prelude.arguments(),
        grid.workspace,
        grid.tables,
        grid.flops,
    )


@cache
def _header(name: str) -> str:
    return (Path(__file__).parent.parent / "opencl" / name).read_text("utf-8")
