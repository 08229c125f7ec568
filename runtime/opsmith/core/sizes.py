"""Solves a call's params and dims from the shapes of its inputs."""

from __future__ import annotations

import contextlib
import itertools
import math
import numbers
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .broadcasts import Stretch, aligned, stretch_of, unstretched
from .errors import ArgumentError
from .expressions import evaluate, names_in
from .signature import Axis, Dim, Param, Signature, Tensor
from .symbols import applied, has_symbols, typical

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Sizes:
    """The value of each param and dim. A group is a tuple."""

    values: Mapping[str, Any]
    lacking: frozenset[tuple[str, ...]] = frozenset()  # the optional axes that the inputs lack
    stretches: Mapping[str, Stretch] = field(default_factory=dict)  # of the supplied inputs that broadcast

    def extents(self, dim: str) -> Shape:
        size = self.values[dim]
        return size if isinstance(size, tuple) else (size,)

    def count(self, *dims: str) -> int:
        return math.prod(size for dim in dims for size in self.extents(dim))

    def factors(self, tensor: Tensor) -> list[Shape]:
        """For each axis of the tensor's full shape, the lengths that it is the product of."""
        axes: list[Shape] = []
        for axis in tensor.axes:
            if axis.group:
                axes += [(size,) for size in self.values[axis.dims[0]]]
            elif not (axis.optional and axis.dims in self.lacking):
                axes.append(tuple(self.values[dim] for dim in axis.dims))
        order = self.order(tensor)
        return [axes[order.index(axis)] for axis in range(len(axes))] if order else axes

    def order(self, tensor: Tensor) -> list[int] | None:
        """Which of the tensor's axes each declared one is, if a param has moved some."""
        named = tensor.at and self.values[tensor.at[0]] and self.values[tensor.at[1]]
        if not isinstance(named, tuple) or not named or named[-1] - named[0] < len(named):
            return None
        present = [axis for axis in tensor.axes if not (axis.optional and axis.dims in self.lacking)]
        rank = sum(len(self.extents(axis.dims[0])) for axis in present)
        return _gathered(named, rank)

    def full_shape(self, tensor: Tensor) -> Shape:
        """The shape that the spec declares, which statements see."""
        return tuple(math.prod(factors) for factors in self.factors(tensor))

    def shape(self, tensor: Tensor) -> Shape:
        """The shape that the caller passes or gets."""
        stretch = self.stretches.get(tensor.sum_to or tensor.name)
        full = self.full_shape(tensor)
        return full if stretch is None else unstretched(full, stretch)

    def stretched_axes(self, tensor: Tensor) -> list[bool]:
        """For each axis of the full shape, whether the tensor has one element in place of another number."""
        full = self.full_shape(tensor)
        return [own != length for own, length in zip(aligned(self.shape(tensor), len(full), 1), full)]

    def may_stretch(self, tensor: Tensor) -> list[bool]:
        """For each axis of the full shape, whether the spec lets it broadcast."""
        present = [axis for axis in tensor.axes if not (axis.optional and axis.dims in self.lacking)]
        return [axis.dims[0] in tensor.broadcast for axis in present for _ in self.extents(axis.dims[0])]


def _gathered(named: Shape, rank: int) -> list[int]:
    """All axes, with the named ones right behind the first of them."""
    return [*range(named[0]), *named, *(axis for axis in range(named[0], rank) if axis not in named)]


def fits(shape: Shape, expected: Shape) -> bool:
    """Whether `shape` is `expected`, perhaps with extra axes of length 1."""
    rest = iter(shape)
    return [n for n in shape if n != 1] == [n for n in expected if n != 1] and all(
        n in rest for n in expected
    )


def solve(
    signature: Signature,
    shapes: Mapping[str, Shape],
    params: Mapping[str, Any],
    solver: type[Solver] | None = None,
) -> Sizes:
    """The sizes of a call with inputs of these shapes. A param that is missing or None takes its default."""
    solver = solver or Solver
    given = {
        param.name: solver.convert(param, params[param.name])
        for param in signature.params
        if params.get(param.name) is not None
    }
    for param in signature.params:
        if param.name not in given and param.default is None:
            raise ArgumentError(f"{param.name}: expected {_describe(param)}, got nothing")
    tensors = [tensor for tensor in signature.inputs if tensor.name in shapes]
    try:
        return solver(signature, shapes, given).run(tensors)
    except ArgumentError:
        # An input with extra axes of length 1 fits only after the others have fixed its dims.
        plain_first = sorted(tensors, key=lambda tensor: shapes[tensor.name].count(1))
        one_last = ([t for t in tensors if t is not last] + [last] for last in tensors[:-1])
        # And a tensor that may lack an axis cannot tell its groups' ranks, where a param can.
        attempts = [(order, False) for order in (plain_first, *one_last)] + [(tensors, True)]
        for order, params_first in attempts:
            try:
                return solver(signature, shapes, given).run(order, params_first=params_first)
            except ArgumentError:
                continue
        raise


def _describe(param: Param) -> str:
    return {
        "float": "a number",
        "int": "an integer",
        "bool": "True or False",
        "axis": f"an axis of {param.of}" + ", or a list of them" * param.several,
        "ints": f"an integer, or one for each axis of {param.of}",
        "choice": "one of " + ", ".join(map(repr, param.options)),
    }[param.type]


def _integer(value: Any) -> int:
    if isinstance(value, bool | np.bool_) or not -(2**63) <= operator.index(value) < 2**63:
        raise TypeError
    return operator.index(value)


def _is_list(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _named_axes(param: Param, value: int | Shape, rank: int) -> int | Shape:
    """Counted from the front. An empty list names them all."""
    given = value or range(rank) if isinstance(value, tuple) else (value,)
    if not given or not all(-rank <= axis < rank for axis in given):
        raise ArgumentError(f"{param.name}: expected an axis of {param.of}, which has {rank}, got {value}")
    axes = sorted(axis % rank for axis in given)
    if len(set(axes)) < len(axes):
        raise ArgumentError(f"{param.name}: expected each axis once, got {value}")
    return tuple(axes) if axes[1:] else axes[0]


def listed_axes(value: int | Shape) -> Shape:
    return value if isinstance(value, tuple) else (value,)


def _convert(param: Param, value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    try:
        match param.type:
            case "float" if isinstance(value, numbers.Real) and not isinstance(value, bool):
                return float(value)
            case "ints" | "axis" if _is_list(value) and (param.type == "ints" or param.several):
                return tuple(map(_integer, value))
            case "int" | "axis" | "ints":
                return _integer(value)
            case "bool" if isinstance(value, numbers.Integral) and value in (0, 1):
                return bool(value)
            case "choice" if isinstance(value, str) and value in param.options:
                return value
    except (TypeError, OverflowError):
        pass
    raise ArgumentError(f"{param.name}: expected {_describe(param)}, got {value!r}")


class Solver:
    """Applies each rule as soon as what it needs is known. A rule that must wait raises `KeyError`."""

    def __init__(self, signature: Signature, shapes: Mapping[str, Shape], given: Mapping[str, Any]) -> None:
        self.signature = signature
        self.shapes = shapes
        self.given = given
        self.values: dict[str, Any] = {}
        self.origins: dict[str, str] = {}
        self.ranks = {d.name: d.ranks[0] for d in signature.dims if d.ranks and d.ranks[0] == d.ranks[1]}
        self.lacks: dict[tuple[str, ...], bool] = {}
        self.stretches: dict[str, Stretch] = {}

    @staticmethod
    def convert(param: Param, value: Any) -> Any:
        if not has_symbols(value):
            return _convert(param, value)
        # Its type is that of this run, and it is within 64 bits.
        if isinstance(value, Sequence):
            _convert(param, [*map(typical, value)])
            return tuple(value)
        return applied(float, value) if isinstance(_convert(param, typical(value)), float) else value

    def run(self, tensors: Sequence[Tensor], *, params_first: bool = False) -> Sizes:
        signature = self.signature
        rules: list[tuple[Any, Any]] = [(self._param, param) for param in signature.params]
        rules += [(self._rank_of_param, d) for d in signature.dims if d.rank and d.rank not in signature.dim]
        rules += [(self._derived, dim) for dim in signature.dims if dim.size]
        rules += [(self._tensor, tensor) for tensor in tensors if not tensor.broadcast]
        broadcast = [tensor for tensor in tensors if tensor.broadcast]
        rules += [(self._stretch, tensor) for tensor in broadcast]
        listed = [(self._rank_of_ints, param) for param in signature.params if param.type == "ints"]
        rules = listed + rules if params_first else rules + listed
        while rules:
            known = len(self.values) + len(self.ranks)
            for position, (rule, subject) in enumerate(rules):
                try:
                    rule(subject)
                except KeyError:
                    continue
                del rules[position]
                break
            else:
                # Inputs that broadcast decide only what nothing else does.
                for last_resort in (self._common_ranks, self._common_lengths):
                    if known == len(self.values) + len(self.ranks):
                        last_resort(broadcast)
                if known == len(self.values) + len(self.ranks):
                    stuck = rules[0][1]
                    hint = ": give one integer for each axis" if isinstance(stuck, Param) else ""
                    raise ArgumentError(f"{stuck.name}: these arguments do not decide its size{hint}")
        for requirement in signature.require:
            if not evaluate(requirement.that, self.values):
                message = requirement.message or f"expected {requirement.that}"
                raise ArgumentError(f"{message}; got {self._show(names_in(requirement.that))}")
        return self._sizes()

    def _sizes(self) -> Sizes:
        lacking = frozenset(dims for dims, lacks in self.lacks.items() if lacks)
        return Sizes(self.values, lacking, self.stretches)

    def _show(self, names: Sequence[str]) -> str:
        def one(name: str) -> str:
            origin = f" (from {self.origins[name]})" if name in self.origins else ""
            return f"{name} = {self.values[name]!r}{origin}"

        return ", ".join(one(name) for name in dict.fromkeys(names) if name in self.values)

    def _rank(self, group: str) -> int:
        leader = self.signature.dim[self.signature.leader(group)]
        return self.ranks[leader.name] * (len(listed_axes(self.values[leader.at])) if leader.at else 1)

    def _rank_limits(self, group: str) -> tuple[int, int]:
        leader = self.signature.leader(group)
        if leader in self.ranks:
            return self._rank(leader), self._rank(leader)
        return self.signature.dim[leader].ranks or (1, 1)

    def _set_rank(self, group: str, rank: int, argument: str) -> None:
        low, high = self._rank_limits(group)
        if not low <= rank <= high:
            raise ArgumentError(f"{argument}: expected {_span(low, high)} axes for {group}, got {rank}")
        self.ranks[self.signature.leader(group)] = rank

    def _rank_of_param(self, dim: Dim) -> None:
        assert dim.rank
        self._set_rank(dim.name, int(listed_axes(self.values[dim.rank])[0]), dim.rank)

    def _rank_of_ints(self, param: Param) -> None:
        assert param.of
        value = self.given.get(param.name)
        if isinstance(value, tuple) and self.signature.leader(param.of) not in self.ranks:
            self._set_rank(param.of, len(value), param.name)

    def _param(self, param: Param) -> None:
        name = param.name
        if name in self.given:
            value = self.given[name]
        else:
            value = self.convert(param, self._evaluate(name, param.default or ""))
        if param.type == "ints":
            rank = self._rank(param.of or "")
            value = value if isinstance(value, tuple) else (value,) * rank
            if len(value) != rank:
                raise ArgumentError(f"{name}: expected an integer or {rank} of them, got {value}")
        if param.type == "axis":
            value = _named_axes(param, value, len(self.shapes[param.of or ""]))
        for item in value if isinstance(value, tuple) else (value,):
            if param.min is not None and not item >= param.min:
                raise ArgumentError(f"{name}: expected at least {param.min}, got {value}")
            if param.max is not None and not item <= param.max:
                raise ArgumentError(f"{name}: expected at most {param.max}, got {value}")
        self.values[name] = value

    def _evaluate(self, name: str, text: str) -> Any:
        try:
            return evaluate(text, self.values, strict=True)
        except ZeroDivisionError:
            raise ArgumentError(
                f"{name} = {text} divides by zero; got {self._show(names_in(text))}"
            ) from None

    def _derived(self, dim: Dim) -> None:
        assert dim.size
        size = self._evaluate(dim.name, dim.size)
        if not isinstance(size, tuple):
            size += 0  # A bool becomes an int.
            size = (size,) * self._rank(dim.name) if dim.ranks else size
        if dim.name in self.values and self.values[dim.name] != size:
            raise ArgumentError(
                f"{self.origins[dim.name]}: expected {dim.name} = {dim.size} = {size}, "
                f"got {self.values[dim.name]}; {self._show(names_in(dim.size))}"
            )
        if _any_below(size, dim.min):
            raise ArgumentError(
                f"{dim.name} = {dim.size}: expected at least {dim.min}, got {size} "
                f"with {self._show(names_in(dim.size))}"
            )
        self.values[dim.name] = size
        self.origins.setdefault(dim.name, dim.size)

    def _mismatch(self, tensor: Tensor, expected: str = "") -> ArgumentError:
        known = self._show(tensor.dims)
        return ArgumentError(
            f"{tensor.name}: expected shape [{tensor.shape}]{expected}{' with ' + known if known else ''}, "
            f"got {self.shapes[tensor.name]}"
        )

    def _tensor(self, tensor: Tensor) -> None:
        shape = self.shapes[tensor.name]
        optional = [axis for axis in tensor.axes if axis.optional]
        if all(dim in self.values for dim in tensor.dims) and all(a.dims in self.lacks for a in optional):
            # Either form of an optional axis of length 1 fits.
            ones = frozenset(a.dims for a in optional if all(self.values[dim] == 1 for dim in a.dims))
            if not fits(shape, Sizes(self.values, ones).shape(tensor)):
                raise self._mismatch(tensor, f" = {Sizes(self.values, ones).shape(tensor)}")
            return
        lacking = self._tensor_ranks(tensor, optional)
        lengths = iter(self._as_declared(tensor))
        waiting = False
        for axis in tensor.axes:
            if axis.optional:
                self.lacks.setdefault(axis.dims, axis in lacking)
            if axis.group:
                self._set(tensor, axis.dims[0], tuple(next(lengths) for _ in range(self._rank(axis.dims[0]))))
            else:
                waiting |= not self._factors(tensor, axis, 1 if axis in lacking else next(lengths))
        if waiting:
            raise KeyError(tensor.name)

    def _as_declared(self, tensor: Tensor) -> Shape:
        """An input's lengths, with those at the axes of a param side by side."""
        shape = self.shapes[tensor.name]
        if not tensor.at or self._rank(tensor.at[0]) < 2:
            return shape
        if self.values[tensor.at[1]][-1] >= len(shape):
            raise self._mismatch(tensor)
        return tuple(shape[axis] for axis in _gathered(self.values[tensor.at[1]], len(shape)))

    def _tensor_ranks(self, tensor: Tensor, optional: list[Axis]) -> list[Axis]:
        """Solves the rank of the tensor's one open group, and returns the optional axes that it lacks."""
        groups = [self.signature.leader(axis.dims[0]) for axis in tensor.axes if axis.group]
        unknown = [group for group in groups if group not in self.ranks]
        if len(set(unknown)) > 1 or any(self.signature.dim[group].rank for group in unknown):
            raise KeyError(tensor.name)
        single = len(tensor.axes) - len(groups)
        low, high = (single + sum(self._rank_limits(group)[end] for group in groups) for end in (0, 1))
        rank = len(self.shapes[tensor.name])
        spare = max(rank - low, 0)
        if not low - len(optional) <= rank <= high or (unknown and spare % len(unknown)):
            raise self._mismatch(tensor, f" of {_span(low - len(optional), high)} axes")
        if unknown:
            self.ranks[unknown[0]] = self._rank_limits(unknown[0])[0] + spare // len(unknown)
        return optional[len(optional) - max(low - rank, 0) :]

    def _stretch(self, tensor: Tensor) -> None:
        sizes = self._sizes()
        full = sizes.full_shape(tensor)
        stretch = stretch_of(self.shapes[tensor.name], full, sizes.may_stretch(tensor))
        if stretch is None:
            where = "" if set(tensor.broadcast) == set(tensor.dims) else " in " + ", ".join(tensor.broadcast)
            raise self._mismatch(tensor, f" = {full}, or one that broadcasts to it{where},")
        self.stretches[tensor.name] = stretch

    def _common_ranks(self, tensors: Sequence[Tensor]) -> None:
        """Gives each open group the highest rank that one of these inputs has room for."""
        found: dict[str, int] = {}
        for tensor in tensors:
            groups = [self.signature.leader(axis.dims[0]) for axis in tensor.axes if axis.group]
            unknown = [group for group in groups if group not in self.ranks]
            if len(set(unknown)) == 1 and not self.signature.dim[unknown[0]].rank:
                fewest = len(tensor.axes) - len(groups) + sum(self._rank_limits(g)[0] for g in groups)
                low, high = self._rank_limits(unknown[0])
                rank = low + (len(self.shapes[tensor.name]) - fewest) // len(unknown)
                found[unknown[0]] = max(found.get(unknown[0], low), min(rank, high))
        self.ranks |= found

    def _common_lengths(self, tensors: Sequence[Tensor]) -> None:
        """Solves the open dims. Each axis has its length where it must not stretch, else the first but 1."""
        claims: dict[tuple[str, ...], list[tuple[Tensor, Shape]]] = {}
        for tensor in tensors:
            with contextlib.suppress(KeyError):
                for axis, lengths in self._lengths_by_axis(tensor):
                    claims.setdefault(axis.dims, []).append((tensor, lengths))
        for dims in sorted(claims, key=len):
            unknown = [self.signature.dim[dim] for dim in dims if dim not in self.values]
            if not unknown or any(dim.size for dim in unknown):
                continue
            deciding = [claim for claim in claims[dims] if dims[0] not in claim[0].broadcast] or claims[dims]
            by_axis = zip(*(lengths for _, lengths in deciding))
            common = tuple(next((length for length in each if length != 1), 1) for each in by_axis)
            sources = [tensor for tensor, lengths in deciding if lengths == common][:1]
            sources = sources or [tensor for tensor, _ in deciding]
            self.origins |= {dim.name: " and ".join(tensor.name for tensor in sources) for dim in unknown}
            if unknown[0].ranks:
                self._set(sources[0], dims[0], common)
            else:
                self._factors(sources[0], Axis(dims), common[0])

    def _lengths_by_axis(self, tensor: Tensor) -> list[tuple[Axis, Shape]]:
        """The lengths that a broadcast input has for each word of its shape."""
        ranks = [
            self._rank(axis.dims[0]) if axis.group else int(not (axis.optional and self.lacks.get(axis.dims)))
            for axis in tensor.axes
        ]
        lengths = iter(aligned(self.shapes[tensor.name], sum(ranks), 1))
        found = [(axis, tuple(itertools.islice(lengths, rank))) for axis, rank in zip(tensor.axes, ranks)]
        return [(axis, own) for axis, own in found if own or axis.group]

    def _factors(self, tensor: Tensor, axis: Axis, length: int) -> bool:
        """Solves one axis, if it can yet."""
        unknown = [dim for dim in axis.dims if dim not in self.values]
        known = math.prod(self.values[dim] for dim in axis.dims if dim in self.values)
        if len(unknown) > 1:
            return False
        if (length % known if unknown and known else length - known) != 0:
            multiple = f", ({' '.join(axis.dims)}) a multiple of {known}," if unknown else ""
            raise self._mismatch(tensor, multiple)
        if unknown and not known:
            # Zero times anything is zero, so let another input say what the factor is.
            others = [t for t in self.signature.inputs if t.name in self.shapes]
            if any(other.dims == (unknown[0],) for t in others for other in t.axes):
                return False
        if unknown:
            self._set(tensor, unknown[0], length // known if known else self.signature.dim[unknown[0]].min)
        return True

    def _set(self, tensor: Tensor, dim: str, size: int | Shape) -> None:
        if self.values.get(dim, size) != size:
            raise self._mismatch(tensor)
        least = self.signature.dim[dim].min
        if _any_below(size, least):
            raise self._mismatch(tensor, f", {dim} at least {least},")
        self.values[dim] = size
        self.origins.setdefault(dim, tensor.name)


def _any_below(size: int | Shape, least: int) -> bool:
    return any(length < least for length in (size if isinstance(size, tuple) else (size,)))


def _span(low: int, high: int) -> str:
    return str(low) if low == high else f"{low} to {high}"
