"""The numbers that decide a call's sizes: its params, its free dims, and how its inputs broadcast.

The knob of a broadcast input has its name. It holds a 1 for each axis that stretches, and a 0 for each other.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from opsmith.core.errors import ArgumentError
from opsmith.core.expressions import evaluate, names_in
from opsmith.core.model import Stage
from opsmith.core.signature import Signature
from opsmith.core.sizes import Sizes, listed_axes, solve

Knobs = Mapping[str, Any]
Slot = tuple[str, int | None]  # one integer among the knobs: a name and, in a group, an axis

# A step of a loop nest costs the reference about this share of what an element of a tensor does.
_LOOP_SHARE = 1 / 32
# A step of a recurrence's statement counts as so many elements. Every call may take the first few.
_STEP_COST, _FREE_STEPS = 1024, 3


def knobs_of(signature: Signature, sizes: Sizes) -> dict[str, Any]:
    names = [param.name for param in signature.params] + [dim.name for dim in signature.dims if not dim.size]
    stretches = {name: tuple(map(int, stretch)) for name, stretch in sizes.stretches.items()}
    return {name: sizes.values[name] for name in names} | stretches


def realise(
    signature: Signature, knobs: Knobs, lacking: Collection[tuple[str, ...]], inputs: Collection[str]
) -> Sizes | None:
    """The sizes of a call with these knobs, or None if the spec refuses such a call."""
    try:
        drawn = drawn_sizes(signature, knobs, lacking)
        shapes = {name: drawn.shape(signature.tensors[name]) for name in inputs}
        if any(length < 0 for shape in shapes.values() for length in shape):
            return None
        return solve(signature, shapes, {param.name: knobs.get(param.name) for param in signature.params})
    except (ArgumentError, ZeroDivisionError):
        return None


def drawn_sizes(signature: Signature, knobs: Knobs, lacking: Collection[tuple[str, ...]]) -> Sizes:
    """The sizes that these knobs ask for. Raises `ArgumentError` or `ZeroDivisionError` if there are none."""
    stretches = {name: tuple(map(bool, knobs[name])) for name in signature.input_names if name in knobs}
    values = {name: value for name, value in knobs.items() if name not in stretches}
    _derive(signature, values)
    return Sizes(values, frozenset(lacking), stretches)


def at_fault(signature: Signature, knobs: Knobs) -> set[str]:
    """The knobs behind each requirement that fails, and each dim that comes out below its minimum."""
    try:
        values = drawn_sizes(signature, knobs, ()).values
    except (ArgumentError, ZeroDivisionError):
        return set(knobs)
    names = [
        dim.name for dim in signature.dims if min(Sizes(values).extents(dim.name), default=dim.min) < dim.min
    ]
    for requirement in signature.require:
        if not evaluate(requirement.that, values):
            names += names_in(requirement.that)
    return knobs.keys() & set(deciding(signature, names))


def deciding(signature: Signature, names: Iterable[str]) -> Iterator[str]:
    """These names, with each dim that has a `size` replaced by what that depends on."""
    for name in names:
        if name in signature.dim and (size := signature.dim[name].size):
            yield from deciding(signature, names_in(size))
        else:
            yield name


def summed_names(signature: Signature, stages: Collection[Stage]) -> set[str]:
    """The knobs that decide the length of the reductions in these stages."""
    dims = [dim for stage in stages if stage.reduces for dim in stage.cols.values()]
    dims += [dim for stage in stages if stage.pattern in ("scan", "stream") for dim in stage.cols.values()]
    dims += [dim for stage in stages if stage.sorting for dim in stage.sorting.tokens]
    dims += [dim for stage in stages if stage.sums for dim in stage.rows.values()]
    dims += [dim for stage in stages if stage.contraction for dim in stage.contraction.summed.values()]
    return set(deciding(signature, dims))


def _derive(signature: Signature, values: dict[str, Any]) -> None:
    """Adds the dims that have a `size`, and the defaults of the params that were left out."""
    waiting = {dim.name: dim.size for dim in signature.dims if dim.size}
    waiting |= {p.name: p.default for p in signature.params if p.name not in values and p.default}
    while waiting:
        ready = [name for name, text in waiting.items() if not waiting.keys() & set(names_in(text))]
        if not ready:
            raise ArgumentError(f"{', '.join(waiting)} depend on each other")
        for name in ready:
            values[name] = evaluate(waiting.pop(name), values, strict=True)
    for dim in signature.dims:
        if dim.size and not isinstance(size := values[dim.name], tuple):
            values[dim.name] = (int(size),) * _rank(signature, dim.name, values) if dim.ranks else int(size)


def _rank(signature: Signature, group: str, values: Knobs) -> int:
    leader = signature.dim[signature.leader(group)]
    repeats = len(listed_axes(values[leader.at])) if leader.at else 1
    if leader.rank or leader.at:
        return int(listed_axes(values[leader.rank])[0] if leader.rank else 1) * repeats
    groups = [(dim.name, dim.name) for dim in signature.dims if dim.ranks]
    groups += [(param.name, param.of or "") for param in signature.params if param.type == "ints"]
    for name, of in groups:
        if signature.leader(of) == leader.name and isinstance(values.get(name), tuple):
            return len(values[name])
    return leader.ranks[0] if leader.ranks else 0


def size_names(signature: Signature) -> list[str]:
    """The knobs that are the size of a dim."""
    sizes = {dim.size for dim in signature.dims}
    names = [dim.name for dim in signature.dims if not dim.size]
    return names + [p.name for p in signature.params if p.name in sizes and p.type in ("int", "ints")]


def shaping_names(signature: Signature) -> list[str]:
    """The knobs that a dim's size depends on."""
    used = {name for dim in signature.dims if dim.size for name in names_in(dim.size)}
    ranks = {dim.rank for dim in signature.dims}
    params = [p.name for p in signature.params if p.type in ("int", "ints") and p.name in used - ranks]
    return list(dict.fromkeys(size_names(signature) + params))


def slots(knobs: Knobs, names: Collection[str]) -> Iterator[Slot]:
    for name in names:
        if isinstance(knobs[name], tuple):
            yield from ((name, axis) for axis in range(len(knobs[name])))
        else:
            yield name, None


def read(knobs: Knobs, slot: Slot) -> int:
    name, axis = slot
    return int(knobs[name] if axis is None else knobs[name][axis])


def turned(knobs: Knobs, changes: Mapping[Slot, int]) -> dict[str, Any]:
    result = dict(knobs)
    for (name, axis), value in changes.items():
        result[name] = value if axis is None else (*result[name][:axis], value, *result[name][axis + 1 :])
    return result


def cost(signature: Signature, sizes: Sizes) -> float:
    """About how long the reference takes, in elements."""
    elements = max(sizes.count(*tensor.dims) for tensor in signature.tensors.values())
    steps = [math.prod(sizes.count(dim) or 1 for dim in nest) for nest in signature.nests]
    turns = sum(max(sizes.count(dim) - _FREE_STEPS, 0) for dim in signature.clocks)
    return max(elements, _LOOP_SHARE * max(steps, default=0), _STEP_COST * turns)
