"""Functions that references use. Each reference holds a copy of the text of those that it needs.

The verifier runs them on its own array type, so they must keep to what NumPy dispatches.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

Array = Any


def size(group: Array) -> int:
    """The number of elements of a group of axes."""
    return math.prod(map(int, group))


def coordinates(group: Array) -> Array:
    """The values of a group's index in row-major order, one to a row."""
    return np.indices(tuple(group), np.int64).reshape(len(group), size(group)).T


def strides(group: Array) -> Array:
    return np.array([size(group[axis + 1 :]) for axis in range(len(group))], np.int64)


def flat(index: Array, group: Array) -> Array:
    """The row-major position in a group of the coordinates along the last axis."""
    return (index * strides(group)).sum(axis=-1)


def unflat(position: Array, group: Array) -> Array:
    """The coordinates at a row-major position, along the last axis, on which `position` has length 1."""
    return position // strides(group) % group


def gather(tensor: Array, *positions: Array) -> Array:
    """Reads the last axes at these positions. One that is out of range reads something arbitrary."""
    whole = tensor.ndim - len(positions)
    if 0 in tensor.shape[whole:]:
        shape = tensor.shape[:whole] + np.broadcast_shapes(*map(np.shape, positions))
        return np.full(shape, 0, tensor.dtype, like=tensor)
    inside = (np.minimum(np.maximum(at, 0), n - 1) for at, n in zip(positions, tensor.shape[whole:]))
    return tensor[(..., *inside)]


def scatter(combine: np.ufunc, total: Array, position: Array, terms: Array) -> None:
    """Combines each term into `total`, at its position along the last axis. Other axes lead in both."""
    rows = total.shape[:-1]
    starts = np.arange(math.prod(rows)).reshape(rows + (1,) * (terms.ndim - len(rows))) * total.shape[-1]
    targets = np.broadcast_to(starts + position, terms.shape)
    combine.at(total.reshape(-1), targets.reshape(-1), terms.reshape(-1))


def masked_einsum(subscripts: str, a: Array, b: Array, kept: Array) -> Array:
    """A sum of products, of only the terms whose element of `a` is `kept`."""
    if not np.any(np.isnan(b) | np.isinf(b)):
        return np.einsum(subscripts, np.where(kept, a, 0), b, optimize=True)

    # Zero times infinity is not zero, so the terms must be dropped one at a time.
    left, right, result = subscripts.replace("->", ",").split(",")
    summed = {letter: length for letter, length in zip(left, a.shape) if letter not in result}
    lengths = dict(zip(left + right, a.shape + b.shape))
    total = np.zeros([lengths[letter] for letter in result], a.dtype, like=a)
    for place in np.ndindex(*summed.values()):
        cuts = {letter: slice(at, at + 1) for letter, at in zip(summed, place)}
        in_a, in_b = (tuple(cuts.get(letter, slice(None)) for letter in side) for side in (left, right))
        passes = 1 * np.broadcast_to(kept, a.shape)[in_a]
        reached = np.einsum(subscripts, passes, np.ones(b[in_b].shape, np.int64)) > 0
        total += np.where(reached, np.einsum(subscripts, a[in_a], b[in_b]), 0)
    return total


def regrouped(total: Array, *factors: Array) -> Array:
    """A sum of products whose factors may be multiplied in any order, which only the verifier minds."""
    return total


def narrowed(value: Array, like: Any) -> Array:
    """A temporary that kernels may round to 16 bits, which only the verifier minds."""
    return like.narrowed(value) if hasattr(like, "narrowed") else value


def blocks(loops: Sequence[int], result: int, *arrays: tuple[int, list[int]]) -> Iterator[tuple[slice, ...]]:
    """Cuts loops into blocks in which no array is much larger than the result.

    An array is given by its size for one term, and by the positions of the loops that it spans.
    """
    steps = [max(length, 1) for length in loops]
    for each, spanned in arrays:
        while math.prod(steps[loop] for loop in spanned) > max(max(result, 2**20) // max(each, 1), 1):
            longest = max(spanned, key=steps.__getitem__)
            steps[longest] = (steps[longest] + 1) // 2
    cuts = ([slice(at, min(at + step, n)) for at in range(0, n, step)] for n, step in zip(loops, steps))
    return itertools.product(*cuts)


def first_extreme(largest: bool, terms: Array, kept: Array, start: int = 0, before: Any = None) -> Any:
    """The position along the last axis of the first NaN, else of the first extreme, and its value.

    Only `kept` terms count; with none the position is -1. `before` is the result for the terms up to `start`.
    """
    low, high = (-np.inf, np.inf) if terms.dtype.kind == "f" else (-(2**63), 2**63 - 1)
    worst = low if largest else high
    if terms.shape[-1] == 0:
        return np.full(terms.shape[:-1], -1), worst
    terms, kept = np.where(kept, terms, worst), np.broadcast_to(kept, terms.shape)
    value, at = (terms.max(-1), terms.argmax(-1)) if largest else (terms.min(-1), terms.argmin(-1))
    at = np.where(kept.any(-1), start + np.where(value == worst, kept.argmax(-1), at), -1)
    if before is None:
        return at, value
    better = (value > before[1] if largest else value < before[1]) | (np.isnan(value) & ~np.isnan(before[1]))
    extreme = np.maximum if largest else np.minimum
    return np.where(better | (before[0] < 0), at, before[0]), extreme(value, before[1])


def running_extreme(largest: bool, terms: Array, kept: Array, backwards: bool) -> Array:
    """As `first_extreme`, the positions among the first 1, 2, ... terms, or else among the last ones."""
    low, high = (-np.inf, np.inf) if terms.dtype.kind == "f" else (-(2**63), 2**63 - 1)
    way, steps = -1 if backwards else 1, np.arange(terms.shape[-1])
    terms = np.where(kept, terms, low if largest else high)[..., ::way]
    kept = np.broadcast_to(kept, terms.shape)[..., ::way]
    best = gather((np.maximum if largest else np.minimum).accumulate(terms, axis=-1), steps - 1)
    none_before = (steps == 0) | ~gather(np.maximum.accumulate(kept, axis=-1), steps - 1)
    if backwards:  # A term that ties comes earlier in the dim.
        wins = (terms >= best if largest else terms <= best) | np.isnan(terms)
    else:
        wins = (terms > best if largest else terms < best) | (np.isnan(terms) & ~np.isnan(best))
    step = np.maximum.accumulate(np.where(kept & (wins | none_before), steps, -1), axis=-1)
    return np.where(step < 0, -1, steps.size - 1 - step) if backwards else step


def truncate(x: Array) -> Array:
    """Rounds towards zero and saturates. NaN gives 0."""
    fitting = np.minimum(np.maximum(x, -(2.0**63)), 2.0**63 - 1024)
    return np.where(x >= 2.0**63, 2**63 - 1, np.where(np.isnan(x), 0.0, fitting).astype(np.int64))


def int_power(base: Array, exponent: Array) -> Array:
    """An integer power, rounded towards zero."""
    power = np.power(base, np.where(exponent < 0, exponent % 2, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, power)


def saturated_difference(a: Array, b: Array) -> Array:
    """`a - b`, or the end of int64 that it lies beyond."""
    return np.minimum(np.maximum(a, np.maximum(b, 0) + -(2**63)), np.minimum(b, 0) + (2**63 - 1)) - b


def uniform(seed: Array, position: Array, like: Any) -> Array:
    """The top 24 bits of a word of Philox4x32-10, as a fraction. Products wrap around in int64."""
    mask = 2**32 - 1
    a, b, c, d = (position >> 2) & mask, (position >> 34) & mask, 0, 0
    low, high = seed & mask, (seed >> 32) & mask
    for _ in range(10):
        first, second = np.multiply(a, 0xD2511F53), np.multiply(c, 0xCD9E8D57)
        a, b, c, d = (
            ((second >> 32) & mask) ^ b ^ low,
            second & mask,
            ((first >> 32) & mask) ^ d ^ high,
            first & mask,
        )
        low, high = (low + 0x9E3779B9) & mask, (high + 0xBB67AE85) & mask
    odd = (position & 1) == 1
    word = np.where((position & 2) == 2, np.where(odd, d, c), np.where(odd, b, a))
    return np.asarray(word >> 8, np.float64, like=like) * 2.0**-24


def ranks(terms: Array, descending: bool) -> Array:
    """The position of each rank along the last axis. NaN is the largest, and equal terms keep their order."""
    if not descending:
        return np.argsort(terms, kind="stable")
    return (terms.shape[-1] - 1 - np.argsort(terms[..., ::-1], kind="stable"))[..., ::-1]


def each_step(count: int, backwards: bool) -> Iterator[slice]:
    return (slice(at, at + 1) for at in range(count)[:: -1 if backwards else 1])


def store_step(name: str, tensor: Array, axis: int, step: slice, value: Array) -> None:
    """Fills one step of a recurrence's tensor. The verifier finds a kernel's own states by `name`."""
    tensor[(*[slice(None)] * axis, step)] = value
