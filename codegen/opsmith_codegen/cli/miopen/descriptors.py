"""Reads a whole tensor from one flag, as in `--input 2x8x9x9,NHWC` and `--input 2x8x9x9,648x81x9x1`."""

from __future__ import annotations

import math
import re

from opsmith.core.errors import ArgumentError
from opsmith.core.problem import layout_order

from .direction import Ints
from .flags import Flags, layout_names

_LENGTH = "0*[1-9][0-9]{0,9}"
_STRIDE = "[0-9]{1,19}"
_DESCRIPTOR = re.compile(
    rf"(?P<lengths>{_LENGTH}(?:x{_LENGTH})*)(?:,(?:(?P<strides>{_STRIDE}(?:x{_STRIDE})*)|(?P<layout>[A-Za-z]+)))?"
)


def descriptor(flags: Flags, name: str, ranks: range, usual: str = "packed") -> tuple[Ints, str]:
    """The shape and the layout. It is the `usual` one unless the flag says otherwise."""
    text = flags.text(name)
    if braced := re.fullmatch(r"\{([0-9,]+)\}", text):  # as MIOpen logs prelu
        text = braced[1].replace(",", "x")
    found = _DESCRIPTOR.fullmatch(text)
    if not found:
        raise ArgumentError(
            f"{flags.label(name)}: expected positive lengths such as 2x8x9x9, and perhaps a comma and "
            f"strides or a layout, got {flags.text(name)!r}"
        )
    shape = _integers(found["lengths"])
    if len(shape) not in ranks:
        expected = f"{ranks[0]}" + f" to {ranks[-1]}" * (len(ranks) > 1)
        raise flags.refusal(name, f"it has {len(shape)} lengths; expected {expected}")
    layouts = layout_names(len(shape))
    if found["layout"]:
        if found["layout"].upper() not in layouts:
            raise flags.refusal(name, f"expected the layout {' or '.join(layouts)}")
        return shape, layouts[found["layout"].upper()]
    if not found["strides"]:
        return shape, usual
    strides = _integers(found["strides"])
    if len(strides) != len(shape):
        raise flags.refusal(name, f"it has {len(shape)} lengths and {len(strides)} strides")
    for layout in layouts.values():
        if _is_dense(shape, strides, layout):
            return shape, layout
    raise flags.refusal(name, f"expected the strides of {' or '.join(layouts)}, with no gaps")


def _is_dense(shape: Ints, strides: Ints, layout: str) -> bool:
    """An axis of length 1 may have any stride."""
    order = layout_order(layout, len(shape))
    return all(
        shape[axis] == 1 or strides[axis] == math.prod(shape[inner] for inner in order[at + 1 :])
        for at, axis in enumerate(order)
    )


def _integers(text: str) -> Ints:
    return tuple(map(int, text.split("x")))
