"""Draws legal calls of an operator from its signature alone."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Collection, Sequence
from random import Random
from typing import Any

from opsmith.core.examples import resolve
from opsmith.core.expressions import CONSTANTS, evaluate, names_in
from opsmith.core.signature import Param, Signature

from . import knobs
from .data import Data
from .knobs import Knobs

Lacking = tuple[tuple[str, ...], ...]

SHORT = (1, 2, 2, 3, 3, 5)
_LONG = (4, 7, 8, 8, 12, 16, 16, 24, 32, 32, 37, 64, 64, 96, 131, 256, 520, 1024, 4099, 8192)
_HIGHEST_RANK = 6
_ATTEMPTS = 500
_SHARE_OF_EXAMPLES = 0.2
_STRETCHED_SHARES = (0.0, 0.5, 0.5, 0.5, 1.0)  # of the axes of an input that may broadcast

# Half of the shapes get the two kinds of data that show the smallest errors.
IN_TURN: tuple[Data, ...] = (
    "integers",
    "centred",
    "offset",
    "integers",
    "centred",
    "special",
    "large",
    "tiny",
)

# None is 0 or 1, which would hide a term, and they differ, so that two params cannot be swapped unseen.
_FRACTIONS = (0.25, 0.375, 0.75, 1.5, 2.5, -0.625, -1.25)
_WHOLE = (2.0, 3.0, 4.0, -2.0, -3.0)


def draw_sizes(
    signature: Signature, rng: Random, most: float, long: Collection[str] = ()
) -> tuple[Knobs, Lacking] | None:
    """The knobs and lacked axes of a call that the spec accepts, and that costs at most `most`.

    If it can be, the call is not empty, and one of the knobs in `long` is far larger than the rest.
    """
    required = [tensor.name for tensor in signature.inputs if tensor.default is None]
    empty = None
    for attempt in range(_ATTEMPTS):
        if attempt % 50 == 0:  # Ranks stay for a while, since high ones are refused more often.
            ranked, lacking = _draw_ranks(signature, rng), _draw_lacking(signature, rng)
            kept: Knobs = {}
        values = _draw_knobs(signature, rng, ranked, lacking)
        if long and attempt < _ATTEMPTS // 5:
            values = _lengthened(signature, values, long, rng, int(most))
        values = {**values, **kept}
        # Only what is at fault is drawn again, so that several requirements need not be met by one chance.
        if wrong := knobs.at_fault(signature, values):
            kept = {name: value for name, value in values.items() if name not in wrong}
            continue
        kept = {}
        values = {**values, **_draw_stretches(signature, rng, values, lacking)}
        sizes = knobs.realise(signature, values, lacking, required)
        if sizes is not None and knobs.cost(signature, sizes) <= most:
            if all(sizes.count(*tensor.dims) for tensor in signature.tensors.values()):
                return values, lacking
            empty = values, lacking
    if signature.examples:  # They meet a `require` that chance does not.
        sizes = resolve(signature, rng.choice(signature.examples)).sizes
        return knobs.knobs_of(signature, sizes), tuple(sorted(sizes.lacking))
    return empty


def draw_floats(signature: Signature, rng: Random, whole: bool = False) -> dict[str, float]:
    """A value for each float param. Whole ones keep small-integer data exact."""
    values: dict[str, float] = {}
    for param in signature.params:
        if param.type == "float":
            low, high = _limits(param)
            pools = (_WHOLE, _FRACTIONS) if whole else (_FRACTIONS,)
            legal = ([x for x in pool if low <= x <= high and x not in values.values()] for pool in pools)
            options = next(filter(None, legal), None)
            values[param.name] = rng.choice(options) if options else _between(rng, low, high)
    return values


def with_new_floats(signature: Signature, values: Knobs, data: Data, rng: Random) -> Knobs:
    """Data at the extremes meets the defaults, which are often there to guard against it."""
    values = {**values, **draw_floats(signature, rng, whole=data == "integers")}
    defaulted = {param.name for param in signature.params if param.type == "float" and param.default}
    ordinary = data in ("centred", "integers")
    values = {name: value for name, value in values.items() if ordinary or name not in defaulted}
    return values | _floats_of_an_example(signature, rng)


def _floats_of_an_example(signature: Signature, rng: Random) -> dict[str, float]:
    """At times, an example's float params. It may name a value that selects a branch, which chance misses."""
    floats = {param.name for param in signature.params if param.type == "float"}
    given = [example.params for example in signature.examples if floats & example.params.keys()]
    if not given or rng.random() >= _SHARE_OF_EXAMPLES:
        return {}
    return {name: float(json.loads(text)) for name, text in rng.choice(given).items() if name in floats}


def draw_integers(signature: Signature, rng: Random, current: Knobs) -> dict[str, Any]:
    """New values for the int params that are neither a size nor a rank."""
    fixed = {*knobs.size_names(signature), *(dim.rank for dim in signature.dims)}
    values: dict[str, Any] = {}
    for param in signature.params:
        if param.type == "int" and param.name not in fixed:
            values[param.name] = _draw_integer(param, rng)
        elif param.type == "ints" and param.name not in fixed:
            values[param.name] = tuple(_draw_integer(param, rng) for _ in current[param.name])
    return values


def _limits(param: Param) -> tuple[float, float]:
    return -math.inf if param.min is None else param.min, math.inf if param.max is None else param.max


def _between(rng: Random, low: float, high: float) -> float:
    if math.isinf(high):
        high = low + max(abs(low), 1)
    return rng.uniform(high - max(abs(high), 1) if math.isinf(low) else low, high)


def _draw_integer(param: Param, rng: Random) -> int:
    low, high = _limits(param)
    nearest_zero = int(min(max(0, low), high))
    options = [nearest_zero + step for step in (-2, -1, 0, 0, 1, 1, 2, 3)]
    if param.default and CONSTANTS.keys() >= set(names_in(param.default)):
        options += [int(evaluate(param.default, {}))] * 2
    return rng.choice([option for option in options if low <= option <= high])


def _draw_ranks(signature: Signature, rng: Random) -> dict[str, int]:
    """The rank of each leading group, and the value of each param that is a rank."""
    params = {param.name: param for param in signature.params}
    ranked: dict[str, int] = {}
    for dim in signature.dims:
        if dim.ranks and signature.leader(dim.name) == dim.name:
            low, high = dim.ranks
            if dim.rank:
                param = params[dim.rank]
                least, most = (0, 1) if param.type == "bool" else _limits(param)
                low = int(max(low, least))
                high = max(low, int(min(high, most, _HIGHEST_RANK)))
            options = range(low, high + 1)
            [rank] = rng.choices(options, [1 / max(rank - 1, 1) for rank in options])
            ranked[dim.name] = ranked.setdefault(dim.rank, rank) if dim.rank else rank
    return ranked


def _draw_lacking(signature: Signature, rng: Random) -> Lacking:
    optional = dict.fromkeys(axis.dims for t in signature.inputs for axis in t.axes if axis.optional)
    return tuple(optional)[rng.randrange(len(optional)) :] if optional and rng.random() < 0.15 else ()


def _draw_stretches(signature: Signature, rng: Random, values: Knobs, lacking: Lacking) -> Knobs:
    """How each input that may broadcast does. Of those that share a dim, one mostly keeps its length."""
    tensors = [tensor for tensor in signature.inputs if tensor.broadcast]
    if not tensors:
        return {}
    sizes = knobs.drawn_sizes(signature, values, lacking)
    stretches = {}
    shortened: set[tuple[frozenset[str], int]] = set()
    for tensor in rng.sample(tensors, len(tensors)):
        allowed, share = sizes.may_stretch(tensor), rng.choice(_STRETCHED_SHARES)
        places = [(frozenset(tensor.broadcast), axis - len(allowed)) for axis in range(len(allowed))]
        stretch = [
            int(may and rng.random() < (share / 4 if place in shortened else share))
            for may, place in zip(allowed, places)
        ]
        shortened.update(place for place, stretches_here in zip(places, stretch) if stretches_here)
        while stretch and stretch[0] and rng.random() < 0.6:
            del stretch[0]
        stretches[tensor.name] = tuple(stretch)
    return stretches


def _draw_axes(signature: Signature, rng: Random, param: Param, ranked: dict[str, int]) -> tuple[int, ...]:
    """The axis that `ranked` has, and at times more of those behind it."""
    words = signature.tensors[param.of or ""].axes
    rank = sum(ranked[signature.leader(axis.dims[0])] if axis.group else 1 for axis in words)
    first, more = ranked[param.name], rng.choice((0, 0, 1, 2))
    return first, *sorted(rng.sample(range(first + 1, rank + more), more))


def _draw_knobs(signature: Signature, rng: Random, ranked: dict[str, int], lacking: Lacking) -> Knobs:
    if lacking:  # Only a tensor whose groups have their fewest axes lacks any.
        free = [dim for dim in signature.dims if dim.ranks and not dim.rank]
        ranked = ranked | {dim.name: dim.ranks[0] for dim in free if dim.ranks}
    named = {
        param.name: _draw_axes(signature, rng, param, ranked) for param in signature.params if param.several
    }
    ranked = ranked | {dim.name: ranked[dim.name] * len(named[dim.at]) for dim in signature.dims if dim.at}
    values: dict[str, Any] = {}
    for dim in signature.dims:
        if not dim.size:
            values[dim.name] = (1,) * ranked[signature.leader(dim.name)] if dim.ranks else 1
    for param in signature.params:
        if named.get(param.name, ())[1:]:
            values[param.name] = named[param.name]
        elif param.name in ranked:
            values[param.name] = bool(ranked[param.name]) if param.type == "bool" else ranked[param.name]
        elif param.type == "ints":
            values[param.name] = (1,) * ranked[signature.leader(param.of or "")]
        elif param.type in ("bool", "choice", "axis", "int"):
            options: Sequence[Any] = {"bool": (False, True), "choice": param.options}.get(
                param.type, range(4)
            )
            values[param.name] = rng.choice(options)
    values |= draw_integers(signature, rng, values) | draw_floats(signature, rng)

    names = [name for name in knobs.size_names(signature) if name not in ranked or name in signature.dim]
    slots = list(knobs.slots(values, [name for name in names if not any(name in axis for axis in lacking)]))
    sizes = {slot: rng.choice(SHORT) for slot in slots}
    long = rng.choice(_LONG)
    for slot in rng.sample(slots, min(len(slots), rng.choice((1, 2, 2, 3)))):
        sizes[slot] = long
        long = long if rng.random() < 0.3 else rng.choice(_LONG)
    if hints := _hints(signature):
        sizes |= {slot: rng.choice(hints) * rng.choice((1, 1, 2)) for slot in slots if rng.random() < 0.25}
    return knobs.turned(values, sizes)


def _lengthened(signature: Signature, values: Knobs, long: Collection[str], rng: Random, most: int) -> Knobs:
    slots = list(knobs.slots(values, knobs.size_names(signature)))
    sizes = {slot: rng.choice((1, 2)) for slot in slots}
    if options := [slot for slot in slots if slot[0] in long]:
        sizes[rng.choice(options)] = most // 8 + rng.randrange(most // 16)
    return knobs.turned(values, sizes)


def _hints(signature: Signature) -> list[int]:
    """The numbers that the spec compares sizes with."""
    texts = [requirement.that for requirement in signature.require]
    numbers = [int(word) for text in texts for word in re.findall(r"(?<![\w.])\d{1,6}(?![\w.])", text)]
    numbers += [dim.min for dim in signature.dims]
    numbers += [int(p.min) for p in signature.params if p.min and p.name in knobs.size_names(signature)]
    return [number for number in numbers if number > 1]
