"""What a call of an operator is checked against. As `model.py` is, it is part of the stored format."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Literal

from .expressions import names_in

Kind = Literal["float", "int", "bool"]


@dataclass(frozen=True)
class Axis:
    """One word of a shape: `N`, `(G K)`, `C?` or `S...`."""

    dims: tuple[str, ...]
    group: bool = False
    optional: bool = False


_AXIS = re.compile(r"\s*(?:(\w+)\.\.\.|(?:(\w+)|\(\s*(\w+(?:\s+\w+)*)\s*\))(\?)?)(?=\s|$)")


@cache
def parse_shape(text: str) -> tuple[Axis, ...]:
    """The axes of a shape. The `ValueError` for a bad one holds the first bad word."""
    axes = []
    while text.strip():
        found = _AXIS.match(text)
        if not found:
            raise ValueError(text.split()[0])
        group, single, factors, optional = found.groups()
        axes.append(Axis(tuple((group or single or factors).split()), bool(group), bool(optional)))
        text = text[found.end() :]
    return tuple(axes)


def shape_text(axes: Collection[Axis]) -> str:
    words = (f"({' '.join(axis.dims)})" if axis.dims[1:] else axis.dims[0] for axis in axes)
    return " ".join(word + "..." * axis.group + "?" * axis.optional for word, axis in zip(words, axes))


@dataclass(frozen=True)
class Param:
    name: str
    type: Literal["float", "int", "bool", "axis", "ints", "choice"]
    default: str | None = None
    min: int | float | None = None
    max: int | float | None = None
    of: str | None = None  # the tensor of an axis, or the group of an `ints`
    options: tuple[str, ...] = ()
    several: bool = False  # whether an `axis` may name several. Its value is then a sorted tuple


@dataclass(frozen=True)
class Dim:
    name: str
    ranks: tuple[int, int] | None = None  # a group's fewest and most axes; None for a single axis
    rank: str | None = None  # the param or group that decides the rank
    size: str | None = None
    min: int = 0
    at: str | None = None  # the `axis` param at whose axes a group lies. `ranks` and `rank` count for each


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: str
    dtype: Literal["float", "acc", "int", "bool"] = "float"
    like: str | None = None
    default: str | None = None
    values: tuple[tuple[str, str | None], ...] = ()  # (low, high) or (value, None)
    widths: tuple[str, ...] = ()  # the dtypes of a tensor that names them, the default one first
    broadcast: tuple[str, ...] = ()  # the dims in which an input may have length 1
    sum_to: str | None = None  # the broadcast input whose shape an output is summed to
    also_like: tuple[str, ...] = ()  # further inputs, whose integers its dtype must hold too
    at: tuple[str, str] | None = None  # its group that lies at the axes of a param, and that param

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return parse_shape(self.shape)

    @cached_property
    def dims(self) -> tuple[str, ...]:
        """The dim of each index."""
        return tuple(dim for axis in self.axes for dim in axis.dims)

    @property
    def kind(self) -> Kind:
        return "float" if self.dtype == "acc" else self.dtype

    @property
    def any_float(self) -> bool:
        """Whether it is declared as `float`, and so has the width that a call chooses."""
        return self.dtype == "float" and not self.widths


@dataclass(frozen=True)
class Requirement:
    that: str
    message: str | None = None


@dataclass(frozen=True)
class Example:
    """A call and its expected outputs. Values are JSON text, which keeps NaN and the digits as written."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    params: Mapping[str, str] = field(default_factory=dict)
    line: int = 0  # in the spec file


@dataclass(frozen=True)
class Gradient:
    """The operator that was derived from this one, in the same package."""

    operator: str
    results: Mapping[str, str]  # each differentiated input -> the output that holds its gradient
    seeds: Mapping[str, str]  # each float output -> the input that takes its gradient
    saved: Mapping[str, str] = field(default_factory=dict)  # of a relay: output -> the input that takes it


@dataclass(frozen=True)
class Forward:
    """The operator whose derivative this one computes. All keys but those of `fixed` are this one's."""

    operator: str
    results: Mapping[str, str]  # output -> the forward input whose gradient it holds
    seeds: Mapping[str, str]  # input -> the forward output whose gradient it takes
    tensors: Mapping[str, str] = field(default_factory=dict)  # input -> a forward input or output
    params: Mapping[str, str] = field(default_factory=dict)  # param -> an expression of the forward's
    fixed: Mapping[str, str] = field(default_factory=dict)  # forward param -> the value that it must have
    package: str | None = None  # where it is, if not in this one's package


@dataclass(frozen=True)
class Signature:
    """Everything that a call is checked against."""

    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    params: tuple[Param, ...] = ()
    dims: tuple[Dim, ...] = ()
    require: tuple[Requirement, ...] = ()
    layouts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    examples: tuple[Example, ...] = ()
    nests: tuple[tuple[str, ...], ...] = ()  # the dims of each loop nest that no tensor has the shape of
    clocks: tuple[str, ...] = ()  # the dim that each statement of a recurrence steps through
    separable: bool = False  # whether each slice of the outermost dim can be computed alone
    gradient: Gradient | None = None
    forward: Forward | None = None
    overloads: tuple[str, ...] = ()  # the operators of its package that take the calls which it does not
    associative: bool = False  # whether a call may have any number of tensors for its two inputs
    narrow: tuple[str, ...] = ()  # the temporaries that kernels may round to 16 bits

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        return {tensor.name: tensor for tensor in self.inputs + self.outputs}

    @cached_property
    def dim(self) -> dict[str, Dim]:
        return {dim.name: dim for dim in self.dims}

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        return tuple(tensor.name for tensor in self.inputs)

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        return tuple(tensor.name for tensor in self.outputs)

    @cached_property
    def param_names(self) -> tuple[str, ...]:
        return tuple(param.name for param in self.params)

    @cached_property
    def outermost(self) -> str | None:
        """The dim that is taken to be the batch, and so is never compiled in."""
        return next((dim for tensor in self.inputs + self.outputs for dim in tensor.dims), None)

    @cached_property
    def switches(self) -> frozenset[str]:
        """The params that select code, and so are always compiled in."""
        return frozenset(param.name for param in self.params if param.type in ("bool", "choice"))

    @cached_property
    def selectors(self) -> tuple[str, ...]:
        """The params that are not quantities: the switches and the axes."""
        return tuple(param.name for param in self.params if param.type in ("bool", "choice", "axis"))

    @cached_property
    def shaping(self) -> frozenset[str]:
        """The dims, and the int params that they follow from, that a large call compiles in."""
        floats = {param.name for param in self.params if param.type == "float"}
        used = {name for dim in self.dims if dim.size for name in names_in(dim.size)}
        return frozenset((used | self.dim.keys()) - floats - {self.outermost})

    @cached_property
    def against(self) -> str:
        """The keyword of `verify` that takes an oracle. It gives way to an argument of the same name."""
        name = "against"
        while name in self.tensors or any(param.name == name for param in self.params):
            name += "_"
        return name

    def origin(self, dim: str) -> str:
        """The dim whose size this one copies, or else itself."""
        size = (self.dim[dim].size or "").strip()
        return self.origin(size) if size in self.dim else dim

    def leader(self, group: str) -> str:
        """The group that stands for all those of the same rank."""
        rank = self.dim[group].rank
        return self.leader(rank) if rank in self.dim else group
