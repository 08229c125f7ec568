"""A plan in which some numbers are left for the host to work out at each call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from opsmith.core.dtypes import Array, DType
from opsmith.core.model import Access, Buffer, Stage
from opsmith.core.problem import View
from opsmith.core.signature import Param, Requirement, Signature
from opsmith.plan.source import KernelFile

Role = Literal["row", "col"]
ROLES: tuple[Role, ...] = ("row", "col")

# As in `c/interface.h` and `c/layouts.h`.
MAX_RANK = 8
MAX_RUNS = 8


@dataclass(frozen=True)
class Formula:
    """An expression of params, dims, `ROWS` and `COLS`. Of a group, one axis."""

    text: str
    axis: int = 0


@dataclass(frozen=True)
class OfBuffer:
    """Whether a tensor is given, its offset, or the step of one axis of one of its indices."""

    what: Literal["given", "base", "step"]
    buffer: Buffer
    slot: int = 0
    axis: int = 0


@dataclass(frozen=True)
class OfLoops:
    """The number of a role's runs, the turns of those inside one, or what its turn adds to an access."""

    what: Literal["runs", "inside", "turn"]
    role: Role
    run: int = 0
    access: Access | None = None


Number = int | np.generic | Formula | OfBuffer | OfLoops


@dataclass(frozen=True)
class Field:
    dtype: DType
    number: Number


@dataclass(frozen=True)
class Launch:
    kernel: str
    groups: Number
    group_size: int


@dataclass(frozen=True)
class Loops:
    """What the host needs to order and merge a stage's loops."""

    roles: Mapping[str, Role]  # of each index
    accesses: tuple[Access, ...]
    lead: Access | None  # whose order in memory the loops follow; else they are in row-major order
    most_runs: int = MAX_RUNS  # of each role


@dataclass(frozen=True)
class Step:
    stage: Stage
    source: str  # without the ranks of the stage's groups, if it has `loops`
    files: tuple[KernelFile, ...]
    launches: tuple[Launch, ...]
    fields: Mapping[str, Field]
    workspace: Mapping[Buffer, Number]  # bytes
    tables: Mapping[Buffer, Array] = field(default_factory=dict)
    borrowed: Mapping[str, str] = field(default_factory=dict)  # each value that is read from an input
    edits: Sequence[tuple[str, str, str]] = ()  # of its PTX, as `opsmith_edit` has them
    loops: Loops | None = None


@dataclass(frozen=True)
class Needs:
    """What a device must be or have, besides room for the kernels."""

    kind: Literal["cpu", "gpu"] | None = None
    float64: bool = False
    nvidia: int = 0  # the least compute capability of an NVIDIA GPU
    hopper: bool = False


@dataclass(frozen=True)
class Export:
    signature: Signature
    dtypes: Mapping[str, DType]  # of the tensors that it takes, the inputs first
    params: tuple[Param, ...]  # those that the caller sets, with the defaults that it was exported with
    requirements: tuple[Requirement, ...]
    in_place: tuple[tuple[str, str], ...]
    steps: tuple[Step, ...]
    needs: Needs
    options: str  # of the compiler
    device: str  # that it was verified on
    plan: str
    views: Mapping[str, View] | None = None  # if the shapes are fixed
    constants: Mapping[str, Any] = field(default_factory=dict)  # the params and dims that are fixed
    temporaries: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # their dims
