"""Exports the plan of one problem, whatever its schedules."""

from __future__ import annotations

from dataclasses import replace

from opsmith import plan
from opsmith.backend.nvidia import ptx
from opsmith.core import dtypes
from opsmith.core.expressions import names_in
from opsmith.operator import Operator
from opsmith.plan import Plan

from .records import Export, Field, Formula, Launch, Needs, Step

# No source without Hopper's mark needs a later generation of NVIDIA's GPUs.
_NEWEST_INSTRUCTIONS = 8

# The header asks each device whether it can do this.
_OPTIONAL = " -cl-fp32-correctly-rounded-divide-sqrt"


def export_fixed(op: Operator, chosen: Plan) -> Export:
    problem, device = chosen.problem, chosen.device
    signature, values = op.signature, problem.sizes.values
    views = {name: problem.views[name] for name in (*problem.inputs, *problem.outputs)}
    free = _free_params(op, chosen)
    params = [replace(p, default=repr(values[p.name])) for p in signature.params if p.name in free]
    in_place = [
        (output, source)
        for output, source in op.definition.in_place
        if problem.aliased and output in views and views[output] == views.get(source)
    ]
    needs = Needs(
        None if device.is_simulator else "cpu" if device.is_cpu else "gpu",
        float64=problem.acc == dtypes.FLOAT64,
        nvidia=min(device.nvidia_generation, _NEWEST_INSTRUCTIONS),
        hopper=device.nvidia_generation > 0 and any(ptx.HOPPER_MARK in step.source for step in chosen.steps),
    )
    return Export(
        signature,
        {name: view.dtype for name, view in views.items()},
        tuple(params),
        tuple(each for each in signature.require if free.intersection(names_in(each.that))),
        tuple(in_place),
        tuple(_step(step, free) for step in chosen.steps),
        needs,
        device.options.replace(_OPTIONAL, ""),
        device.name,
        chosen.describe(),
        views,
        {name: value for name, value in values.items() if name not in free},
    )


def _free_params(op: Operator, chosen: Plan) -> frozenset[str]:
    """The params that reach the kernels as plain arguments, and that nothing fixed follows from."""
    signature = op.signature
    free = {name for name in op.loose_params if all(s.has_as_argument(name) for s in chosen.steps)}
    for dim in signature.dims:
        free -= {dim.rank, *names_in(dim.size or "0")}
    free -= {name for step in chosen.steps for text in step.stage.magnitudes for name in names_in(text)}
    for param in reversed(signature.params):
        if param.name not in free and param.default:
            free -= set(names_in(param.default))
    return frozenset(free)


def _step(step: plan.Step, free: frozenset[str]) -> Step:
    fields = {name: Field(value.dtype, value) for name, value in step.arguments.items()}
    for scalar in step.stage.scalars:
        if free.intersection(names_in(scalar.text)):
            name = f"{scalar.name}_value"
            fields[name] = replace(fields[name], number=Formula(scalar.text))
    launches = tuple(
        Launch(each.kernel, each.groups, each.group_size) for each in step.launches if each.groups
    )
    return Step(
        step.stage,
        step.source,
        step.files,
        launches,
        fields,
        step.workspace,
        step.tables,
        step.borrowed,
        ptx.edits(step.source),
    )
