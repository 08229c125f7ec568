"""Convolutions that a long reduction follows, and fused layers whose gradients start from a kept product."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import torch.nn.functional as F

from harness.cases import F16, F32, LAST, PACKED, Case, Input, Op, Peer, batch, title
from opsmith.core.dtypes import DType
from races.training import with_gradient

_REDUCED: dict[str, Peer] = {
    "global_pool": lambda *x: F.gelu(F.conv2d(*x)).mean((2, 3)),
    "least_channel": lambda *x: F.conv2d(*x).amin(1).tanh(),
    "transposed_peak": lambda *x: F.conv_transpose2d(*x, stride=2, padding=1).amax((2, 3)),
}
# The batch, the channels in and out, and the side of an image. The last is held out.
_LAYERS = (128, 16, 64, 128), (64, 64, 128, 56), (32, 32, 96, 75)
_LAYOUTS = PACKED, LAST, PACKED


def _weight(dtype: DType, terms: int, *shape: int, layout: str = PACKED) -> Input:
    bound = (3 / terms) ** 0.5
    return Input(shape, dtype, layout, ((-bound, bound),))


def _layer(
    dtype: DType, layout: str, scale: float, sizes: tuple[int, ...], transposed: bool
) -> dict[str, Input]:
    images, channels, filters, side = sizes
    pair = (channels, filters) if transposed else (filters, channels)
    return {
        "x": Input((batch(images, scale), channels, side, side), dtype, layout),
        "w": _weight(dtype, 9 * channels, *pair, 3, 3, layout=layout),
        "bias": Input((filters,), dtype),
    }


def reduced(scale: float) -> Iterator[Case]:
    for dtype in (F16, F32):
        for name, peer in _REDUCED.items():
            for sizes, layout in zip(_LAYERS, _LAYOUTS):
                inputs = _layer(dtype, layout, scale, sizes, name.startswith("transposed"))
                yield Case(
                    title(name, inputs["x"], inputs["w"].shape, {}),
                    dtype,
                    inputs,
                    Op(name, specs="reduced"),
                    [peer],
                    compiled=True,
                    held_out=sizes is _LAYERS[-1],
                    means=[f"reduced, {dtype}"],
                )


def _activated(activation: str, *inputs: Any) -> Any:
    return getattr(F, activation)(F.conv2d(*inputs))


def _feed_forward(x: Any, gate: Any, up: Any, down: Any) -> Any:
    return F.linear(F.silu(F.linear(x, gate)) * F.linear(x, up), down)


def trained(scale: float) -> Iterator[Case]:
    """Only the result and the first gradient are compared, since the others leave the range of float16."""
    feed_forward = Op("gated_feed_forward", {}, ("y",))
    for dtype in (F16, F32):
        for activation, (sizes, layout) in product(("relu", "silu"), zip(_LAYERS, _LAYOUTS)):
            inputs = _layer(dtype, layout, scale, sizes, transposed=False)
            ours = Op("conv_forward", {"activation": activation}, ("y",))
            name = title(ours.name, inputs["x"], inputs["w"].shape, ours.params)
            case = Case(
                name, dtype, inputs, ours, [partial(_activated, activation)], held_out=sizes is _LAYERS[-1]
            )
            yield with_gradient(replace(case, means=[f"convolution and {activation}, {dtype},"]), 2)
        x, wide = Input((batch(4096, scale), 1024), dtype), _weight(dtype, 1024, 2816, 1024)
        inputs = {"x": x, "gate_weight": wide, "up_weight": wide}
        inputs["down_weight"] = _weight(dtype, 2816, 1024, 2816)
        name = title(feed_forward.name, x, wide.shape, {})
        yield with_gradient(Case(name, dtype, inputs, feed_forward, [_feed_forward]), 2)
