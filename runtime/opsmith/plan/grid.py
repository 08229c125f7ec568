"""What a schedule makes of a choice: a prelude, the work-groups of its kernels, and their own buffers."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from opsmith.backend.base import Device
from opsmith.backend.nvidia.tensor_cores import Instructions, copies_in_bulk
from opsmith.backend.opencl.drivers import LLVMPIPE_TURNS
from opsmith.core.dtypes import Array
from opsmith.core.model import Access, Buffer
from opsmith.core.symbols import larger, smaller, typical

from .nest import Loop, Walk, runs
from .policy import Choice, Policy, Target
from .prelude import Prelude

# The accesses that do not use their own buffer: each has another and a walk over it, or is not made at all.
Homes = dict[Access, tuple[Buffer, Walk] | None]

# Vectors move as units of this size.
UNIT_BYTES = 4

# Two waves on each of the four SIMDs of AMD's CDNA are 512 work-items, which share 64 KB of local memory.
AMD_WAVE = 64
AMD_ITEM_BYTES = 128


@dataclass(frozen=True)
class Limits:
    """What plans may assume of a device."""

    target: Target
    max_group: int
    local_bytes: int
    most_local_bytes: int  # for a work-group that has a compute unit to itself
    cached_bytes: int  # of local memory for a CPU's own plans, to which that is ordinary memory
    compute_units: int
    vector_bytes: int
    on_gpu: bool  # whatever the target
    nvidia: int  # the generation of its instructions, or 0 for another make
    amd: bool  # whether it is one of AMD's GPUs
    intel_cpu: bool  # whether it is Intel's runtime, whose compiler vectorises loops and branches best
    most_turns: int | None  # of all the loops of one work-item, where the driver then cuts them short
    smallest: bool
    varying: bool  # whether a choice must also serve other lengths
    bulk_copies: bool  # whether kernels can describe tensors to a copy engine
    clusters: bool  # whether work-groups can write to one another's local memory
    tensor_cores: Instructions | None = None

    @classmethod
    def of(cls, device: Device, policy: Policy) -> Limits:
        # A CPU reports limits that no GPU has. GPU plans that are forced onto it get a modest GPU's.
        modest = device.is_cpu or device.is_simulator
        return cls(
            policy.target or ("cpu" if device.is_cpu else "gpu"),
            min(device.max_group, policy.max_group or (256 if modest else device.max_group)),
            min(device.local_bytes, policy.local_bytes or (48 << 10)),
            policy.local_bytes or (min(48 << 10, device.local_bytes) if modest else device.most_local_bytes),
            policy.local_bytes or min(device.local_bytes, 1 << 20),
            device.compute_units,
            device.vector_bytes,
            not modest,
            device.nvidia_generation,
            not modest and bool(re.search(r"\b(AMD|Radeon)\b", device.identity)),
            device.is_cpu and "Intel(R) OpenCL" in device.identity,
            LLVMPIPE_TURNS if "llvmpipe" in device.identity else None,
            policy.smallest,
            bool(policy.varying),
            copies_in_bulk(device),
            device.nvidia_generation == 9 and device.backend == "cuda",
        )

    @property
    def widest_group(self) -> int:
        """The largest work-group whose size is a power of two."""
        return power_of_two(self.max_group + 1) // 2

    def local_share(self, group: int) -> int:
        """The local memory that a default plan gives a work-group of this size."""
        if not self.amd:
            return self.most_local_bytes
        return min(self.most_local_bytes, ceil_div(group, AMD_WAVE) * AMD_WAVE * AMD_ITEM_BYTES)

    def effort(self, choice: Choice) -> int:
        """How hard the compiler should work. A CPU runs GPU plans only to test them."""
        if self.on_gpu:
            return 2
        return 0 if choice.target == "gpu" else 1 + (choice.literal and not self.smallest)


@dataclass
class Grid:
    prelude: Prelude
    headers: tuple[str, ...]
    shapes: dict[str, tuple[int, int]]  # by `Kernel.shape`: the number of work-groups, and their size
    workspace: dict[Buffer, int] = field(default_factory=dict)  # bytes
    tables: dict[Buffer, Array] = field(default_factory=dict)
    flops: int = 0
    pieces: int = 0  # that a condensed contraction stores for each result of the reduction
    optional: dict[Buffer, str] = field(
        default_factory=dict
    )  # what only a later stage reads -> its kernel's shape
    unread: set[Buffer] = field(default_factory=set)  # of its stage's buffers
    copies: tuple[Buffer, Buffer] | None = (
        None  # what its first kernel does, which is nothing if they are one
    )


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def is_power_of_two(value: int) -> bool:
    return value == power_of_two(value)


def clip(value: int, low: int, high: int) -> int:
    return larger(low, smaller(value, high))


def lane_mode(
    walk: Walk, along: Sequence[Loop], others: Sequence[Loop], lanes: int, origin: Walk | None = None
) -> str:
    """How the lanes of a vector lie in memory. With `origin`, vectors start where that walk is aligned."""
    if not along or lanes == 1:
        return "SAME"
    inner, *outer = runs(along, walk.step)
    straddles = outer and (origin or inner.length % lanes)
    if inner.step not in (0, 1) or straddles:
        # Scattered lanes are always right, so only pairs need a guard.
        paired = inner.step == 0 and typical(inner.length) >= lanes and inner.length >= lanes
        return "PAIRED" if paired else "SCATTERED"
    if inner.step == 0:
        return "SAME"
    origin = origin or Walk(0, {})
    gaps = [walk.base - origin.base, *(run.step for run in outer)]
    gaps += [walk.step(loop) - origin.step(loop) for loop in others]
    aligned = lanes * walk.itemsize >= UNIT_BYTES and not any(gap % lanes for gap in gaps)
    return "ALIGNED" if aligned else "CONTIGUOUS"


def _define_index(
    prelude: Prelude, name: str, walk: Walk, along: Sequence[Loop], lanes: int, origin: Walk | None
) -> None:
    """How an index changes over the lanes. It is aligned if each vector lies within its last axis."""
    nest = prelude.nest
    mode = lane_mode(walk, along, (), lanes, origin)
    alignment, along_lanes = 1, False
    if mode == "CONTIGUOUS" and prelude.choice.literal and not (origin or nest.slice):
        extents = nest.problem.sizes.extents(nest.stage.dim_of(name))
        if prelude.choice.lines and (along_lanes := along[-1].axis == len(extents) - 1):
            alignment = math.gcd(lanes, along[-1].length)
        elif not any(length % lanes for length in (along[-1].length, extents[-1])):
            alignment = lanes
    prelude.define(**{f"{name}_MODE": mode, f"{name}_ALIGNMENT": alignment})
    if prelude.choice.lines:
        prelude.define(**{f"{name}_ALONG_LANES": along_lanes})


def define_accesses(
    prelude: Prelude,
    roles: Mapping[str, Sequence[Loop]],
    along: str | None = None,
    origin: Walk | None = None,
    homes: Homes | None = None,
    lanes: int | None = None,
    accesses: Sequence[Access] | None = None,
) -> None:
    """The offset macro of each access, and how its vectors lie if they run `along` a role."""
    nest, choice = prelude.nest, prelude.choice
    lanes = lanes or choice.lanes
    others = [loop for role, loops in roles.items() if role != along for loop in loops]
    for access in nest.stage.accesses if accesses is None else accesses:
        name = access.name
        source, walk = access.buffer, nest.walks.get(access)
        if homes and access in homes:
            source, walk = homes[access] or (source, None)
        terms = prelude.terms(name, roles, walk.step) if walk else []
        if (
            walk
            and source
            and (source.role in ("input", "output") or source.tensor in nest.borrowed or nest.slice)
        ):
            terms.insert(0, prelude.argument(f"{source.name}_base", walk.base))
        elif walk and nest.slice and nest.stage.dim_of(name) == nest.slice.dim:
            terms.insert(0, prelude.argument(f"{name}_start", nest.slice.start))
        prelude.offset(f"{name}_AT(row, col)", terms)
        if walk and not access.buffer:
            _define_index(prelude, name, walk, roles[along] if along else (), lanes, origin)
        if not (access.buffer and source):
            continue
        mode, keep = "SCATTERED" if walk else "UNUSED", "STREAMED"
        if walk and along:
            mode = lane_mode(walk, roles[along], others, lanes, origin)
            if mode == "ALIGNED" and (choice.target == "cpu" or choice.lines):
                mode = "CONTIGUOUS"
            # A whole team reads what no col changes, so no member may be about to overwrite it.
            if not any(map(walk.step, roles["col"])) and not (nest.problem.aliased and walk in nest.whole):
                keep = "INVARIANT"
            elif choice.hold and walk in nest.whole:
                keep = "HELD"
        macros = {"BUFFER": source.name, "TYPE": f"{access.buffer.name}_TYPE", "MODE": mode, "KEEP": keep}
        if along:
            length = runs(roles[along], walk.step)[0].length if walk and mode == "PAIRED" else 0
            macros["RUN"] = prelude.size(f"{name}_run", length) if length else "1"
        prelude.define(**{f"{name}_{suffix}": body for suffix, body in macros.items()})
