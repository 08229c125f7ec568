"""Large random arrays at little cost: one small block is uploaded, and the device repeats it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from opsmith.backend.base import Device
from opsmith.core.dtypes import Array, DType
from opsmith.core.problem import layout_order
from opsmith.core.views import Ints, dense_steps
from opsmith.execute import arrays
from opsmith.execute.arrays import DeviceArray
from opsmith.verify.data import integers_within

# Primes, so that a block keeps step neither with an axis nor with another tensor's block.
_BLOCK_LENGTHS = (65521, 65519, 65497, 65479, 65449, 65447, 65437, 65423)


def random_block(seed: int, dtype: DType, ranges: Sequence[tuple[float, float]] = ()) -> Array:
    """Values spread evenly over `ranges`, else normal ones. A range with equal ends is that one value."""
    random = np.random.default_rng(seed)
    length = _BLOCK_LENGTHS[seed % len(_BLOCK_LENGTHS)]
    values: Array
    if dtype.kind in "iu":
        ranges = [integers_within(dtype, int(low), int(high)) for low, high in ranges]
    if ranges:
        low, high = np.array(ranges)[random.integers(len(ranges), size=length)].T
        values = np.where(high > low, low + np.nan_to_num(high - low) * random.random(length), low)
    else:
        values = random.standard_normal(length)
        values -= values.mean()  # Else a sum over many repeats would grow past float16.
    if dtype.kind == "b":
        return values > 0
    return (np.floor(values) if dtype.kind in "iu" else values).astype(dtype)


def layout_steps(shape: Ints, layout: str) -> Ints:
    return dense_steps(shape, layout_order(layout, len(shape)))


def tiled(device: Device, block: Array, shape: Ints, layout: str = "packed") -> DeviceArray:
    """A dense array whose memory holds `block` again and again."""
    array = arrays.empty(device, shape, block.dtype, layout_steps(shape, layout))
    first = block[: math.prod(shape)].view(np.uint8)
    device.write(array.buffer, first)
    filled = first.nbytes
    while filled < array.nbytes:
        count = min(filled, array.nbytes - filled)
        device.copy(array.buffer, array.buffer, 0, count, filled)
        filled += count
    return array


def copies(inputs: Mapping[str, DeviceArray], count: int) -> list[Mapping[str, DeviceArray]]:
    """The inputs `count` times over, each time in other memory."""
    return [inputs, *({name: array.copy_span() for name, array in inputs.items()} for _ in range(count - 1))]
