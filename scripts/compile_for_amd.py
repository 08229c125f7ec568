"""Compiles programs that are planned with AMD's limits, for a CDNA and an RDNA GPU. It needs no such GPU.

    python scripts/compile_for_amd.py PREFIX [OP...]

PREFIX holds Clang and ROCm's device libraries, as `make portability` installs them. Each schedule of each
operator must compile. A default plan must also spill nothing to memory, and leave two waves for each SIMD.
"""

from __future__ import annotations

import argparse
import dataclasses
import math
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import cast

from record_plans import MadeUp, large_problems
from ruamel.yaml import YAML

import opsmith_ops
from opsmith import Operator
from opsmith.backend.base import Device
from opsmith.core import cache
from opsmith.plan import Plan, Policy
from opsmith.plan.plan import Step
from opsmith.verify.coverage import draw_case

LEAST_WAVES = 2
OPTIONS = ("-cl-std=CL1.2", "-w", "-cl-fp32-correctly-rounded-divide-sqrt", "-O3")


@dataclasses.dataclass(frozen=True)
class Target:
    name: str
    compute_units: int  # on RDNA, pairs of them, which is what its OpenCL driver counts
    local_bytes: int  # that the four SIMDs of one share

    @property
    def device(self) -> Device:
        identity = f"AMD Accelerated Parallel Processing | {self.name}"
        return cast(
            Device, MadeUp(self.name, identity, False, self.compute_units, 256, 64 << 10, 64 << 10, 4)
        )


TARGETS = (Target("gfx942", 304, 64 << 10), Target("gfx1100", 48, 128 << 10))  # MI300X and RX 7900 XTX


@dataclasses.dataclass(frozen=True)
class Usage:
    """What one kernel takes of a compute unit."""

    kernel: str
    registers: int
    spilled: int  # vector registers. Scalar ones spill into the lanes of those, and not into memory.
    private_bytes: int  # for spills, and for arrays that are indexed at run time
    local_bytes: int
    waves: int  # for each SIMD

    @property
    def fits(self) -> bool:
        return not self.spilled and self.waves >= LEAST_WAVES


@dataclasses.dataclass
class Job:
    target: Target
    step: Step
    call: str
    default: bool


def assembly(prefix: Path, target: Target, source: str) -> str:
    """Raises `subprocess.CalledProcessError` if the source does not compile."""
    command = [
        prefix / "bin/clang",
        "-x",
        "cl",
        "-target",
        "amdgcn-amd-amdhsa",
        f"-mcpu={target.name}",
        *OPTIONS,
    ]
    command += [f"--rocm-device-lib-path={prefix}/lib/amdgcn/bitcode", "-S", "-o", "-", "-"]
    installed = sorted(path.name for path in prefix.glob("conda-meta/*.json"))
    key = cache.key(source, target.name, *OPTIONS, *installed)
    if (stored := cache.load("amd", key)) is None:
        text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
        cache.store("amd", key, stored := re.sub(r"(?m)^\t[a-z].*\n", "", text).encode())  # no instructions
    return stored.decode()


def usages(text: str, target: Target) -> Iterator[Usage]:
    """From the comments and the metadata of a program's assembly."""
    occupancy = dict(re.findall(r"\.amdhsa_kernel (\w+)\n.*?; Occupancy: (\d+)", text, re.DOTALL))
    metadata = text[text.index(".amdgpu_metadata") : text.index(".end_amdgpu_metadata")].partition("\n")[2]
    for kernel in YAML(typ="safe").load(metadata.strip())["amdhsa.kernels"]:
        name, local_bytes = kernel[".name"], kernel[".group_segment_fixed_size"]
        # Clang rounds up where local memory decides, so some SIMDs would have fewer waves than it says.
        group_waves = math.ceil(kernel[".max_flat_workgroup_size"] / kernel[".wavefront_size"])
        waves = min(int(occupancy[name]), target.local_bytes // max(local_bytes, 1) * group_waves // 4)
        spilled, private_bytes = kernel[".vgpr_spill_count"], kernel[".private_segment_fixed_size"]
        yield Usage(name, kernel[".vgpr_count"], spilled, private_bytes, local_bytes, waves)


def plans(op: Operator, device: Device, *, quick: bool) -> Iterator[tuple[Plan, bool]]:
    """Default plans, and one for each schedule that they leave out. Says which are defaults."""
    problems = list(large_problems(op))
    problems = problems[-len(problems) // 3 :] if quick else problems
    found = [op.plan(problem, device) for problem in problems]
    rng = Random(op.name)
    for long in () if quick else (False, True):
        if case := draw_case(op, device, rng, 1 << 22, whole=False, long=long):
            unforced = dataclasses.replace(case, schedule=None, target=None, smallest=False)
            found += filter(None, [unforced.plan(op, device)])
    yield from ((plan, True) for plan in found)

    missing = {name for stage in op.definition.all_stages for name in stage.schedules}
    missing -= {step.choice.schedule for plan in found for step in plan.steps}
    for name in sorted(missing):
        forced = (
            op.plan(problem, device, Policy(name, smallest=smallest))
            for smallest in (False, True)
            for problem in reversed(problems)
        )
        if plan := next((p for p in forced if any(step.choice.schedule == name for step in p.steps)), None):
            yield plan, False


def jobs(op: Operator, *, quick: bool) -> list[Job]:
    found: dict[tuple[Target, str], Job] = {}
    for target in TARGETS:
        for plan, default in plans(op, target.device, quick=quick):
            views = plan.problem.views
            call = " ".join(
                f"{name}={views[name].dtype}{list(views[name].shape)}" for name in plan.problem.inputs
            )
            for step in plan.steps:
                if default or step.choice.schedule == plan.policy.schedule:
                    found.setdefault((target, step.source), Job(target, step, call, default))
    return list(found.values())


def check(prefix: Path, job: Job) -> tuple[list[Usage], list[str]]:
    """What the launched kernels of a default plan use, and the faults."""
    where = f"{job.target.name}, {job.call}\n    {job.step.stage.name}: {job.step.choice}\n    "
    try:
        text = assembly(prefix, job.target, job.step.source)
    except subprocess.CalledProcessError as error:
        return [], [where + error.stderr]
    launched = {launch.kernel for launch in job.step.launches if job.default}
    found = [usage for usage in usages(text, job.target) if usage.kernel in launched]
    return found, [f"{where}{usage}" for usage in found if not usage.fits]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("operators", nargs="*", default=opsmith_ops.__all__)
    parser.add_argument("--quick", action="store_true", help="only the largest calls")
    parser.add_argument("-j", "--jobs", type=int, default=os.cpu_count())
    options = parser.parse_intermixed_args()
    if unknown := sorted(set(options.operators) - set(opsmith_ops.__all__)):
        parser.error(f"no such operator: {', '.join(unknown)}")
    programs, failures, schedules = 0, 0, set()
    print(f"{'operator':36} programs  most registers  most private bytes  fewest waves")
    with ThreadPoolExecutor(options.jobs) as pool:
        for name in options.operators:
            own = jobs(getattr(opsmith_ops, name), quick=options.quick)
            results = list(pool.map(lambda job: check(options.prefix, job), own))
            found = [usage for each, _ in results for usage in each]
            faults = [fault for _, each in results for fault in each]
            registers = max((usage.registers for usage in found), default=0)
            private = max((usage.private_bytes for usage in found), default=0)
            waves = min((usage.waves for usage in found), default=0)
            print(f"{name:36} {len(own):8} {registers:15} {private:19} {waves:13}", flush=True)
            print("".join(f"  FAILED {fault}\n" for fault in faults), end="", flush=True)
            programs, failures = programs + len(own), failures + len(faults)
            schedules |= {job.step.choice.schedule for job in own}
    print(f"{programs} programs, {failures} failures. Schedules: {', '.join(sorted(schedules))}")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
