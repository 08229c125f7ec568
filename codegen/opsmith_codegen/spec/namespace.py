"""What the names of a spec mean, and the dims, conditions and statements that `compute` adds."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from opsmith.core.expressions import names_in
from opsmith.core.signature import Axis, Dim, Requirement
from opsmith_codegen import ir
from opsmith_codegen.ir.text import unparse

from . import limits
from .constants import Constants


def is_literal(dim: str) -> bool:
    """Whether a dim has the kind of name that a literal length gets, which no spec need mention."""
    return bool(re.fullmatch(r"Len\d+(_\d+)?", dim))


@dataclass(frozen=True)
class Readable:
    """A tensor or temporary that statements can read."""

    type: ir.Type
    dims: tuple[str, ...]
    outside: ir.Const | None = None
    formula: ir.Statement | None = None  # of a temporary that no buffer could hold: a group or a choice
    axes: tuple[Axis, ...] | None = None  # of a tensor. Each dim of a temporary is an axis or a group


@dataclass(frozen=True)
class Helper:
    arguments: tuple[str, ...]
    body: ast.expr
    position: int  # it sees only the helpers before it


@dataclass(frozen=True)
class Scope:
    local: Mapping[str, ir.Expr] = field(default_factory=dict)
    inside: str = ""  # the helper being inlined
    loops: int = 0


@dataclass
class Namespace:
    """What the names of a spec mean so far."""

    groups: dict[str, str | None] = field(default_factory=dict)  # dim -> the group that stands for its rank
    twins: dict[str, str] = field(default_factory=dict)  # dim -> the dim that stands for its size
    words: set[str] = field(default_factory=set)  # all that the spec has, in lower case
    dims: dict[str, Dim] = field(default_factory=dict)
    require: list[Requirement] = field(default_factory=list)
    params: dict[str, ir.Param] = field(default_factory=dict)
    options: dict[str, tuple[str, ...]] = field(default_factory=dict)
    tensors: dict[str, Readable] = field(default_factory=dict)
    helpers: dict[str, Helper] = field(default_factory=dict)
    several: list[str] = field(default_factory=list)  # the params that may name several axes
    later: dict[str, tuple[str, str]] = field(default_factory=dict)  # not usable here -> why not, and a fix
    # The temporary that holds each position of a tensor that is assigned piece by piece.
    pieces: dict[str, dict[tuple[int | None, ...], str]] = field(default_factory=dict)
    outsides: dict[str, ir.Const | None] = field(default_factory=dict)  # of each output
    before: list[ir.Statement] = field(default_factory=list)  # that the statement being checked needs
    constants: Constants = field(default_factory=Constants)
    serials: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    _stated: dict[tuple[tuple[ir.Index, ...], ir.Expr], str] = field(default_factory=dict)
    _sorted: dict[str, ir.Index] = field(default_factory=dict)
    _counts: dict[str, int] = field(default_factory=dict)

    def same_size(self, a: str, b: str) -> bool:
        return self.twins.get(a, a) == self.twins.get(b, b)

    def extent(self, dim: str) -> ir.Extent:
        return ir.Extent("int", self.groups[dim], dim)

    def length(self, dim: str) -> int | None:
        """That of a single axis, if it is a literal."""
        twins = (each for each in self.dims.values() if self.same_size(each.name, dim) and not each.ranks)
        return next((int(each.size) for each in twins if each.size and each.size.isdecimal()), None)

    def fresh(self, stem: str) -> str:
        """A name for a temporary or a dim, which neither it nor its index shares with anything."""
        name = stem = stem[: limits.NAME_LENGTH - 8]
        while name.lower() in self.words:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}_{self._counts[stem]}"
        self.words.add(name.lower())
        return name

    def add_dim(self, name: str, group: str | None = None) -> str:
        """A dim that has no size yet, with the rank of `group`."""
        self.dims[name] = Dim(name, (0, limits.RANK) if group else None, group)
        self.groups[name], self.twins[name] = group, name
        return name

    def dim_of(self, size: ir.Expr, stem: str, group: str | None = None) -> str:
        """A dim of this size, which is added if there is none."""
        if isinstance(size, ir.Extent) and size.group == group:
            return size.dim
        text = unparse(size)
        for dim in self.dims.values():
            if dim.size == text and self.groups[dim.name] == group:
                return dim.name
        name = self.add_dim(self.fresh(stem), group)
        self.set_size(name, size)
        return name

    def literal_dim(self, length: int) -> str:
        return self.dim_of(ir.const(length), f"Len{length}")

    def set_size(self, dim: str, size: ir.Expr) -> None:
        self.dims[dim] = replace(self.dims[dim], size=unparse(size))
        if isinstance(size, ir.Extent) and bool(size.group) == bool(self.groups[dim]):
            self.make_twins(dim, size.dim)

    def make_twins(self, dim: str, of: str) -> None:
        old, new = self.twins[dim], self.twins[of]
        self.twins = {each: new if root == old else root for each, root in self.twins.items()}

    def sources(self, dims: Iterable[str]) -> set[str]:
        """These dims, and all whose lengths go into their sizes."""
        found, waiting = set(), list(dims)
        while waiting:
            if (dim := waiting.pop()) in self.dims and dim not in found:
                found.add(dim)
                waiting += names_in(self.dims[dim].size or "0")
        return found

    def loop(self, dim: str, name: str = "") -> ir.Index:
        """The variable of a new `for`."""
        return ir.Index("int", self.groups[dim], name or dim.lower(), dim, next(self.serials))

    def sorted_loop(self, dim: str) -> ir.Index:
        """As `loop`, but the same for each sort, so that equal sorts are one statement."""
        if dim not in self._sorted:
            self._sorted[dim] = self.loop(dim)
        return self._sorted[dim]

    def left_side(self, dims: Iterable[str]) -> tuple[ir.Index, ...]:
        """An index for each dim. One that repeats gets a twin."""
        chosen: list[str] = []
        for dim in dims:
            options = (dim, *(each.name for each in self.dims.values() if each.size == dim))
            free = next((name for name in options if name not in chosen and self.same_size(name, dim)), None)
            if free is None:
                free = self.add_dim(self.fresh(dim), self.groups[dim])
                self.set_size(free, self.extent(dim))
            chosen.append(free)
        return tuple(ir.Index("int", self.groups[dim], dim.lower(), dim, 0) for dim in chosen)

    def read(self, name: str, indices: Iterable[ir.Expr]) -> ir.Read:
        tensor, at = self.tensors[name], tuple(indices)
        inside = tuple(
            isinstance(i, ir.Index) and self.same_size(i.dim, dim) for i, dim in zip(at, tensor.dims)
        )
        return ir.Read(tensor.type, None, name, tensor.dims, at, inside, tensor.outside)

    def saved(self) -> tuple[Any, ...]:
        """What a second check of the same statements must start from."""
        pieces = {name: dict(own) for name, own in self.pieces.items()}
        return (
            dict(self.tensors),
            dict(self.later),
            pieces,
            dict(self._stated),
            set(self.words),
            dict(self._counts),
        )

    def restore(self, saved: tuple[Any, ...]) -> None:
        self.tensors, self.later, self.pieces, self._stated, self.words, self._counts = saved
        self.words.update(dim.lower() for dim in self.dims)

    def state(self, stem: str, indices: tuple[ir.Index, ...], value: ir.Expr, text: str) -> str:
        """The name of a temporary that holds this value, ahead of the statement being checked.

        `text` says what the value is.
        """
        if (indices, value) not in self._stated:
            name = self._stated[indices, value] = self.fresh(stem)
            self.before.append(ir.Statement(name, indices, value, f"{name} = {text}"))
            self.tensors[name] = Readable(value.type, self.before[-1].dims)
        return self._stated[indices, value]
