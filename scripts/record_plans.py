"""Writes down what thousands of calls compile to, so that two commits can be compared.

    python scripts/record_plans.py before      # and, on the other commit, `after`
    diff -r before after

Each operator gets a file with the choices, launches and arguments of its calls, and `sources/` gets each
program. The devices are made up, so no driver is needed and nothing is compiled.
"""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import cast

import opsmith_ops
from opsmith import Operator
from opsmith.backend.base import Device
from opsmith.backend.nvidia import tensor_cores
from opsmith.bench.measure import problem_of
from opsmith.bench.shapes import largest_example
from opsmith.core import cache, dtypes
from opsmith.core.problem import Problem, View, layout_order
from opsmith.plan import Plan, Policy
from opsmith.verify.coverage import draw_case


@dataclasses.dataclass(eq=False)
class MadeUp:
    """What the planner asks of a device."""

    name: str
    identity: str
    is_cpu: bool
    compute_units: int
    max_group: int
    local_bytes: int
    most_local_bytes: int
    vector_bytes: int
    nvidia_generation: int = 0
    is_simulator: bool = False
    float64: bool = True
    backend: str = "cuda"


def devices() -> list[Device]:
    cpu = cast(Device, MadeUp("cpu", "PoCL", True, 2, 4096, 1 << 20, 1 << 20, 64))
    gpu = cast(Device, MadeUp("h100", "NVIDIA | H100 | 580.65", False, 132, 1024, 48 << 10, 224 << 10, 4, 9))
    tensor_cores._found[gpu] = "wgmma"
    return [cpu, gpu]


def large_problems(op: Operator) -> Iterator[Problem]:
    """Calls with the proportions of a model's, in each layout that the spec names."""
    signature = op.signature
    for elements in (1 << 12, 1 << 20, 1 << 26):
        sizes = largest_example(
            signature,
            lambda s, most=elements: all(s.count(*t.dims) <= most for t in signature.tensors.values()),
        ).sizes
        for floats in (dtypes.FLOAT32, dtypes.FLOAT16):
            for layout in ("packed", *signature.layouts):
                views = {}
                for tensor in signature.inputs:
                    shape = sizes.shape(tensor)
                    own = layout if tensor.name in signature.layouts.get(layout, ()) else "packed"
                    dtype = floats if tensor.dtype == "float" else dtypes.usual(tensor, dtypes.FLOAT32)
                    views[tensor.name] = View.dense(shape, dtype, layout_order(own, len(shape)))
                yield problem_of(signature, sizes, views)


def plans(op: Operator, device: Device) -> Iterator[Plan]:
    """Default plans, and those that the tuner and the suites force."""
    schedules = list(dict.fromkeys(name for stage in op.definition.all_stages for name in stage.schedules))
    for number, problem in enumerate(large_problems(op)):
        yield op.plan(problem, device)
        yield op.plan(problem, device, Policy(schedules[number % len(schedules)], rank=number % 3))
    rng = Random(op.name)
    for number in range(8 * len(schedules)):
        if case := draw_case(
            op, device, rng, 1 << rng.choice((10, 15, 20)), whole=False, long=number % 3 == 0
        ):
            schedule = rng.choice([None, *schedules])
            case = dataclasses.replace(case, schedule=schedule, target=rng.choice([None, "cpu", "gpu"]))
            yield from filter(None, [case.plan(op, device)])


def lines(plan: Plan, sources: Path) -> Iterator[str]:
    views = plan.problem.views.items()
    yield f"{plan.device.name}: " + " ".join(
        f"{n}={v.dtype}{list(v.shape)}*{list(v.steps)}" for n, v in views
    )
    for step in plan.steps:
        name = cache.key(step.source)[:16]
        (sources / f"{name}.cl").write_text(step.source, "utf-8")
        yield f"  {step.stage.name}: {step.choice}"
        yield f"    source {name}"
        yield f"    launches {[(each.kernel, each.groups, each.group_size) for each in step.launches]}"
        yield f"    arguments { ({field: value.item() for field, value in step.arguments.items()}) }"
        yield f"    scratch { ({buffer.name: nbytes for buffer, nbytes in step.workspace.items()}) }"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("operators", nargs="*", default=opsmith_ops.__all__)
    options = parser.parse_args()
    sources = options.folder / "sources"
    sources.mkdir(parents=True, exist_ok=True)
    calls = 0
    for name in options.operators:
        found = [plan for device in devices() for plan in plans(getattr(opsmith_ops, name), device)]
        text = "".join(f"{line}\n" for plan in found for line in lines(plan, sources))
        (options.folder / f"{name}.txt").write_text(text, "utf-8")
        calls += len(found)
    print(f"{calls} calls, {len(list(sources.iterdir()))} programs")


if __name__ == "__main__":
    main()
