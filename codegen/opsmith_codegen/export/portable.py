"""Exports a plan that takes sizes, strides and params at run time."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from opsmith.backend.base import Device
from opsmith.core import dtypes
from opsmith.core.dtypes import DType
from opsmith.core.errors import ArgumentError, DeviceError
from opsmith.core.model import Buffer, Definition, Stage
from opsmith.core.signature import Param, Signature
from opsmith.core.sizes import Solver
from opsmith.execute.call import check_dtype
from opsmith.operator import Operator
from opsmith.plan.portable import PortableGrid, elements
from opsmith.plan.schedules import Schedule, schedules_of
from opsmith.plan.source import assemble, read_files

from .prelude import OpenPrelude
from .records import MAX_RANK, MAX_RUNS, Export, Formula, Launch, Loops, Needs, Role, Step

OPTIONS = "-cl-std=CL1.2 -w"

# Every device takes this many bytes of arguments. A stage with many tensors gives up runs of loops to fit.
ARGUMENT_BYTES = 1024
FEWEST_RUNS = 3


def export_any_shape(
    op: Operator,
    device: Device,
    named: Mapping[str, DType],
    params: Mapping[str, Any],
    outputs: Sequence[str],
) -> Export:
    """`named` has the dtypes that were asked for, and `params` replaces defaults."""
    definition, signature = op.definition, op.signature
    types = _dtypes(signature, named, outputs)
    acc = dtypes.FLOAT64 if dtypes.FLOAT64 in types.values() else dtypes.FLOAT32
    if acc == dtypes.FLOAT64 and not device.float64:
        raise DeviceError(f"{device.name} has no float64, so it cannot verify this plan. Use another device.")
    needed = needed_values(definition, outputs)
    stages = [stage for stage in definition.stages if any(value.name in needed for value in stage.values)]
    touched = {stage.name: _touched(op, stage, types, needed, acc) for stage in stages}
    temporaries = [buffer.tensor for used in touched.values() for buffer in used if buffer.role == "scratch"]
    limits = [each for stage in stages for each in portable_grid(stage, acc)[1].requirements]
    return Export(
        signature,
        types,
        tuple(_with_default(param, params.get(param.name)) for param in signature.params),
        (*signature.require, *limits),
        tuple(pair for pair in definition.in_place if pair[0] in types and types[pair[0]] == types[pair[1]]),
        tuple(_step(op, stage, touched[stage.name], needed, acc) for stage in stages),
        Needs(float64=acc == dtypes.FLOAT64),
        OPTIONS,
        device.name,
        "; ".join(f"{stage.name}: {portable_grid(stage, acc)[0].name}" for stage in stages),
        temporaries={name: definition.values[name].dims for name in temporaries},
    )


def portable_grid(stage: Stage, acc: DType) -> tuple[Schedule, PortableGrid]:
    return next((each, grid) for each in schedules_of(stage) if (grid := each.portable(stage, acc)))


def summed_outputs(signature: Signature) -> frozenset[str]:
    """Any call might have to sum these, so every call does, if only over one term."""
    return frozenset(tensor.name for tensor in signature.outputs if tensor.sum_to)


def needed_values(definition: Definition, outputs: Collection[str]) -> frozenset[str]:
    """All that some call might need for these outputs."""
    needed = set(definition.writers(outputs, summed_outputs(definition.signature)))
    for value in reversed(definition.values.values()):
        if not needed.isdisjoint(cycle := definition.cycles.get(value.name, ())):
            needed.update(cycle)
        if value.name in needed:
            needed.update(value.reads)
    return frozenset(needed & definition.values.keys())


def _dtypes(signature: Signature, named: Mapping[str, DType], outputs: Sequence[str]) -> dict[str, DType]:
    """Floats follow the first float input that is named. Outputs are as a call would make them."""
    for name, dtype in named.items():
        check_dtype(name, signature.tensors[name], dtype)
        if name not in (*signature.input_names, *outputs):
            raise ArgumentError(f"{name}: it is not among the outputs, which are {', '.join(outputs)}")
    floats = [t.name for t in signature.inputs if t.kind == "float" and not t.widths]
    usual = next((named[name] for name in floats if name in named), dtypes.FLOAT32)
    acc = dtypes.FLOAT64 if dtypes.FLOAT64 in named.values() else dtypes.FLOAT32
    types: dict[str, DType] = {}
    for tensor in signature.inputs:
        types[tensor.name] = named.get(tensor.name, usual if tensor.any_float else dtypes.usual(tensor, acc))
    for tensor in signature.outputs:
        if tensor.name in outputs:
            source = tensor.like or (floats[0] if floats and tensor.any_float else "")
            alike = [types[name] for name in (source, *tensor.also_like) if name in types]
            types[tensor.name] = named.get(
                tensor.name, dtypes.widest(tensor, alike or [dtypes.usual(tensor, acc)])
            )
    return types


def _with_default(param: Param, given: Any) -> Param:
    if given is None:
        return param
    value = Solver.convert(param, given)
    items = value if isinstance(value, tuple) else (value,)
    if len(items) > MAX_RANK:
        raise ArgumentError(f"{param.name}: expected at most {MAX_RANK} integers, got {len(items)}")
    if param.min is not None and not all(item >= param.min for item in items):
        raise ArgumentError(f"{param.name}: expected at least {param.min}, got {value}")
    if param.max is not None and not all(item <= param.max for item in items):
        raise ArgumentError(f"{param.name}: expected at most {param.max}, got {value}")
    return replace(param, default=repr(value))


def _touched(
    op: Operator, stage: Stage, types: Mapping[str, DType], needed: frozenset[str], acc: DType
) -> dict[Buffer, DType]:
    """The tensors and temporaries that a stage reads or writes."""
    values = op.definition.values
    own = needed & {value.name for value in stage.values}
    reads = {read for name in own for read in values[name].reads} - (set() if stage.recurrence else own)
    exports = own & {read for name in needed - own for read in values[name].reads}
    writes = {
        values[name].output for name in own & op.definition.writers(types, summed_outputs(op.signature))
    }
    touched = {}
    for buffer in stage.buffers:
        if buffer.role == "scratch" and buffer.tensor in reads | exports:
            touched[buffer] = dtypes.computed(values[buffer.tensor].kind, acc)
        elif buffer.role in ("input", "output") and buffer.tensor in (
            reads if buffer.role == "input" else writes
        ):
            touched[buffer] = types[buffer.tensor]
    return touched


def _step(
    op: Operator, stage: Stage, used: Mapping[Buffer, DType], needed: frozenset[str], acc: DType
) -> Step:
    schedule, layout = portable_grid(stage, acc)
    for most_runs in range(MAX_RUNS, FEWEST_RUNS - 1, -1):
        loops = replace(_loops(stage, used, layout), most_runs=most_runs)
        prelude = OpenPrelude(op.definition, stage, used, acc)
        prelude.write(layout, loops, needed)
        field_bytes = sum(field.dtype.itemsize for field in prelude.fields.values())
        if field_bytes + 8 * len(stage.buffers) <= ARGUMENT_BYTES:
            break
    files = read_files(op.running_folder, stage, schedule)
    launches = []
    for kernel in stage.schedules[schedule.name]:
        if kernel.shape in layout.shapes:
            groups, size = layout.shapes[kernel.shape]
            launches.append(Launch(kernel.name, Formula(groups), size))
    workspace = {
        buffer: f"{used[buffer].itemsize} * {elements(value.dims)}"
        for value in stage.values
        if (buffer := Buffer("scratch", value.name)) in used
    }
    return Step(
        stage,
        assemble(prelude.text(), layout.headers, files),
        files,
        tuple(launches),
        prelude.fields,
        {buffer: Formula(text) for buffer, text in {**workspace, **layout.workspace}.items()},
        loops=loops,
    )


def _loops(stage: Stage, used: Collection[Buffer], layout: PortableGrid) -> Loops:
    roles: dict[str, Role] = {
        i: "col" if i in stage.cols and not layout.cols_as_rows else "row" for i in stage.indices
    }
    accesses = tuple(access for access in stage.accesses if access.buffer is None or access.buffer in used)
    preferred = "input" if stage.reduces else "output"
    walks = [(len(set(a.indices)), a.buffer.role == preferred, a) for a in accesses if a.buffer]
    lead = max(walks, key=lambda walk: walk[:2])[2] if walks and not layout.row_major else None
    return Loops(roles, accesses, lead)
