"""All that it takes to run a plan's kernels without opsmith."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from opsmith.backend.nvidia.ptx import Edit


@dataclass(frozen=True)
class Memory:
    """A buffer. Strides and the offset count elements."""

    name: str
    role: Literal["input", "output", "scratch", "table", "flag"]
    bytes: int
    tensor: str | None = None
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    strides: tuple[int, ...] | None = None
    offset: int | None = None
    values: tuple[int, ...] | None = None  # that it must hold before the first launch
    codes: dict[int, str] | None = None  # of a flag: the tensor for which an index was out of range


@dataclass(frozen=True)
class Pointer:
    name: str
    buffer: str | None


@dataclass(frozen=True)
class Number:
    name: str
    dtype: str
    value: float
    formula: str  # of the call's params and dims


@dataclass(frozen=True)
class Launch:
    kernel: str
    arguments: tuple[Pointer | Number, ...]
    global_size: int
    local_size: int


@dataclass(frozen=True)
class Standalone:
    operator: str
    params: dict[str, Any]
    device: str
    options: str
    buffers: tuple[Memory, ...]
    launches: tuple[Launch, ...]
    ptx_edits: tuple[Edit, ...] = ()
    needs_ptx_edits: bool = False  # or else they only make it faster
    source: str = field(default="", repr=False)
