"""Realistic sizes for any operator, from its signature alone.

The search starts from the smallest call that `sizes.solve` accepts, and doubles the shortest axis until the
call fills its budget. A step that breaks a rule of the spec is rejected.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from opsmith.core.errors import ArgumentError
from opsmith.core.expressions import evaluate
from opsmith.core.signature import Param, Signature
from opsmith.core.sizes import Sizes, solve

WINDOW = 3

_USUAL_RANK = 2
_FEATURE_RATIO = 4  # Channels and rows are about this much longer than batches and the sides of an image.
_RANK_CHOICES = 400
_RANDOM_RANKS = 32
_RANDOM_STARTS = 300
_START_SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 32, 64, 128)

# A value for each free dim, and for each param without a default. A group's axes share one value.
Point = Mapping[str, Any]


@dataclass(frozen=True)
class Example:
    """The sizes of a call, and the params that it must be given."""

    sizes: Sizes
    params: Mapping[str, Any]


def largest_example(signature: Signature, fits: Callable[[Sizes], bool]) -> Example:
    """A well-proportioned call that `fits`, or the smallest legal one if none does."""
    choices = _rank_choices(signature)
    for starts, tried in (_Search.even_starts, choices), (_Search.random_starts, choices[:_RANDOM_RANKS]):
        for ranks in tried:
            search = _Search(signature, ranks)
            for point in starts(search):
                if example := search.example(point):
                    return search.grow(point, example, fits)
    raise ArgumentError(f"{signature.name}: found no sizes that its `dims` and `require` allow")


def _rank_choices(signature: Signature) -> list[dict[str, int]]:
    """A rank for each group, the most usual combinations first."""
    choices: list[dict[str, int]] = [{}]
    groups = [dim.name for dim in signature.dims if dim.ranks]
    for leader in dict.fromkeys(map(signature.leader, groups)):
        low, high = signature.dim[leader].ranks or (1, 1)
        choices = [choice | {leader: rank} for choice in choices for rank in range(low, high + 1)]
        choices.sort(key=lambda choice: sum(abs(rank - _USUAL_RANK) for rank in choice.values()))
        del choices[_RANK_CHOICES:]
    return [{group: choice[signature.leader(group)] for group in groups} for choice in choices]


class _Search:
    """The calls whose groups have certain ranks."""

    def __init__(self, signature: Signature, ranks: Mapping[str, int]) -> None:
        self.signature = signature
        self.ranks = ranks
        self.required = {param.name: param for param in signature.params if param.default is None}
        self.derived = {dim.name: dim.size for dim in signature.dims if dim.size}
        # What each dim grows with: itself if it is free, or the name that its size repeats.
        self.source = {dim.name: self._source(dim.name) for dim in signature.dims}
        free = [dim.name for dim in signature.dims if not dim.size]
        lengths = free + [name for name in self.required if name in self.source.values()]
        self.fixed = {name: self._plain_value(param) for name, param in self.required.items()}
        self.windows = [name for name in dict.fromkeys(lengths + self._integers()) if self._shrinks(name)]
        self.growing = [name for name in lengths if name not in self.windows]
        self.small = self.fixed | {name: self._clamp(name, WINDOW) for name in self.windows}

    def _source(self, name: str) -> str:
        size = self.derived.get(name, "")
        return self._source(size) if size in self.signature.dim or size in self.required else name

    def _integers(self) -> list[str]:
        return [name for name, param in self.required.items() if param.type in ("int", "ints")]

    def _plain_value(self, param: Param) -> Any:
        for dim in self.signature.dims:
            if dim.rank == param.name:
                return self.ranks[dim.name]
        if param.type == "choice":
            return param.options[0]
        return self._clamp(param.name, {"float": 0.5, "bool": False, "axis": -1}.get(param.type, 2))

    def _clamp(self, name: str, value: Any) -> Any:
        if name not in self.required:
            return max(value, self.signature.dim[name].min)
        param = self.required[name]
        value = value if param.min is None else max(value, param.min)
        return value if param.max is None else min(value, param.max)

    def _shrinks(self, name: str) -> bool:
        """Whether a derived size falls as this one rises, as an output does when its window grows."""
        point = {dim.name: 60 for dim in self.signature.dims if not dim.size} | self.fixed
        point |= {param: 60 for param in self.required if param in self.source.values()}
        low, high = (self._values({**point, name: size}) for size in (2, 30))
        return any(_least(high[dim]) < _least(low[dim]) for dim in self.derived if dim in low and dim in high)

    def _values(self, point: Point) -> dict[str, Any]:
        """The point with its groups spelt out, and with every default and derived size that follows."""
        values = {name: self._spread(name, value) for name, value in point.items()}
        defaults = {param.name: param.default for param in self.signature.params if param.default}
        waiting = defaults | self.derived
        for _ in range(len(waiting)):
            for name, text in list(waiting.items()):
                try:
                    values[name] = self._spread(name, evaluate(text, values))
                except (KeyError, ValueError):
                    continue
                del waiting[name]
        return values

    def _spread(self, name: str, value: Any) -> Any:
        groups = {param.name: param.of for param in self.signature.params if param.type == "ints"}
        group = groups.get(name) or name
        return (value,) * self.ranks[group] if group in self.ranks and not isinstance(value, tuple) else value

    def example(self, point: Point) -> Example | None:
        """The call at this point, if it is legal and has no empty axis."""
        values = self._values(point)
        dims = self.signature.dim
        if any(dim not in values or _least(values[dim]) < 1 for dim in dims):
            return None
        shapes = {tensor.name: Sizes(values).shape(tensor) for tensor in self.signature.inputs}
        params = {name: values[name] for name in self.required}
        try:
            sizes = solve(self.signature, shapes, params)
        except ArgumentError:
            return None
        return Example(sizes, params) if all(sizes.values[dim] == values[dim] for dim in dims) else None

    def even_starts(self) -> Iterator[Point]:
        for size in (1, 2, 4, 8, 16):
            yield self.small | {name: self._clamp(name, size) for name in self.growing}

    def random_starts(self) -> Iterator[Point]:
        """For rules that no even point meets. Every other attempt varies the windows and params too."""
        draw = random.Random(0)
        for attempt in range(_RANDOM_STARTS):
            names = self.growing + (self.windows + self._integers()) * (attempt % 2)
            sizes = _START_SIZES[: 4 + attempt // 20]
            yield self.small | {name: self._clamp(name, draw.choice(sizes)) for name in names}

    def grow(self, point: Point, example: Example, fits: Callable[[Sizes], bool]) -> Example:
        while True:
            for larger in self._steps(point, example.sizes):
                found = self.example(larger)
                if found and fits(found.sizes):
                    point, example = larger, found
                    break
            else:
                return example

    def _steps(self, point: Point, sizes: Sizes) -> Iterator[Point]:
        """Larger points, the most wanted first. Pairs are for sizes that a rule ties together."""
        lengths = {name: length for name in self.growing if (length := self._relative_length(name, sizes))}
        order = sorted(lengths, key=lambda name: (lengths[name], point[name]))
        for name in order:
            partners = [other for other in order if other != name]
            for names in [name], *([name, partner] for partner in partners):
                yield {**point, **{each: 2 * point[each] for each in names}}

    def _relative_length(self, name: str, sizes: Sizes) -> float:
        """The longest axis that `name` decides, over what is usual for an axis in that place."""
        lengths = [0.0]
        for tensor in self.signature.tensors.values():
            for position, axis in enumerate(tensor.axes):
                extents = sizes.extents(axis.dims[0]) if axis.group else (sizes.count(*axis.dims),)
                if extents and name in (self.source[dim] for dim in axis.dims):
                    leads = position == 0 and tensor is next(iter(self.signature.tensors.values()))
                    lengths.append(max(extents) / (1 if leads or len(extents) > 1 else _FEATURE_RATIO))
        return max(lengths)


def _least(size: int | tuple[int, ...]) -> float:
    return min(size, default=math.inf) if isinstance(size, tuple) else size
