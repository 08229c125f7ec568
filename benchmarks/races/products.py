"""Convolutions in three directions, a batched matrix product, and the linear layers of language models.

torch.compile hands these to the same libraries as eager mode does, so it is not raced. Peers import PyTorch
when they are called, so `--no-peers` does without it.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from harness.cases import BF16, F16, F32, F64, LAST, PACKED, Case, Input, Op, Peer, Shape, batch, title
from opsmith.core.dtypes import DType


@dataclass(frozen=True)
class Layer:
    """A convolution, padded so that a stride of 1 keeps the size of its input."""

    shape: Shape  # of x
    filters: int
    window: int
    stride: int = 1
    dilation: int = 1
    groups: int = 1
    held_out: bool = False

    @property
    def padding(self) -> int:
        return self.dilation * (self.window // 2)


def backward_data(scale: float) -> Iterator[Case]:
    return _convolutions("conv", "conv_backward_data", [F32, F16, BF16], scale)


def forward(scale: float) -> Iterator[Case]:
    return _convolutions("forward", "conv_forward", [F32, F16], scale)


def backward_weights(scale: float) -> Iterator[Case]:
    return _convolutions("weights", "conv_backward_weights", [F32, F16], scale)


def matrices(scale: float) -> Iterator[Case]:
    for (count, rows, summed, cols, held_out), dtype, layout in itertools.product(
        _MATRICES, [F32, F16], [PACKED, LAST]
    ):
        x = Input((batch(count, scale), rows, summed), dtype)
        mat2 = Input((x.shape[0], summed, cols), dtype, "transposed" if layout == LAST else PACKED)
        name, inputs = title("bmm", replace(x, layout=layout), mat2.shape, {}), {"x": x, "mat2": mat2}
        others = _common("bmm", dtype, layout, held_out)
        yield Case(name, dtype, inputs, Op("bmm"), [lambda x, mat2: x.bmm(mat2)], **others)


def linear_layers(scale: float) -> Iterator[Case]:
    """Only the rows of a prompt follow the scale."""
    for (outputs, summed, held_out), rows, dtype in itertools.product(_WEIGHTS, _ROWS, [F32, F16, BF16]):
        x = Input((batch(rows, scale) if rows > 32 else rows, summed), dtype)
        inputs, name = (
            {"x": x, "weight": Input((outputs, summed), dtype)},
            title("linear", x, (outputs, summed), {}),
        )
        others = _common(f"linear, {_ROWS[rows]}", dtype, PACKED, held_out)
        yield Case(
            name, dtype, inputs, Op("linear"), [lambda x, weight: _aten("linear")(x, weight)], **others
        )


def _convolutions(set: str, op: str, dtypes: list[DType], scale: float) -> Iterator[Case]:
    for layer, dtype, layout in itertools.product(_LAYERS, dtypes, [PACKED, LAST]):
        count, channels, sides = batch(layer.shape[0], scale), layer.shape[1], layer.shape[2:]
        x = Input((count, channels, *sides), dtype, layout)
        w = replace(x, shape=(layer.filters, channels // layer.groups, *[layer.window] * len(sides)))
        dy = replace(x, shape=(count, layer.filters, *((side - 1) // layer.stride + 1 for side in sides)))
        inputs, size = {
            "conv_forward": ({"x": x, "w": w}, {}),
            "conv_backward_data": ({"dy": dy, "w": w}, {"size": sides}),
            "conv_backward_weights": ({"dy": dy, "x": x}, {"size": w.shape[2:]}),
        }[op]
        named = {key: value for key in ("stride", "dilation", "groups") if (value := getattr(layer, key)) > 1}
        ours, peers = Op(op, {**size, "pad_left": layer.padding, **named}), [_peer(op, layer, x, w)]
        others = _common(set, dtype, layout, layer.held_out)
        yield Case(title(op, x, w.shape, named), dtype, inputs, ours, peers, **others)


def _common(set: str, dtype: DType, layout: str, held_out: bool) -> dict[str, Any]:
    mean = f"{set}, {'float32' if dtype == F32 else '16-bit'} contractions"
    means = [mean, f"{mean}, last"] if dtype != F32 and layout == LAST else [mean]
    return {"precisions": [dtype, F64], "held_out": held_out, "means": means}


def _peer(op: str, layer: Layer, x: Input, w: Input) -> Peer:
    # PyTorch repacks a channels-last 1-D convolution, but runs it in place as a 2-D one of height 1.
    rank = len(x.shape[2:])
    lift = rank == 1
    stride, dilation = ([1] * lift + [each] * rank for each in (layer.stride, layer.dilation))
    padding = [0] * lift + [layer.padding] * rank
    settings = (None, stride, padding, dilation, False, [0] * len(stride), layer.groups)
    like_x, like_w = (x.shape, x.steps), (w.shape, w.steps)

    def lifted(*tensors: Any) -> list[Any]:
        return [tensor.unsqueeze(2) if lift else tensor for tensor in tensors]

    def convolution(x: Any, w: Any) -> Any:
        return _aten("convolution")(*lifted(x, w), *settings)

    def data_gradient(dy: Any, w: Any) -> Any:
        x = _stand_in(*like_x, dy.dtype, dy.device)
        return _aten("convolution_backward")(*lifted(dy, x, w), *settings, [True, False, False])[0]

    def weight_gradient(dy: Any, x: Any) -> Any:
        w = _stand_in(*like_w, dy.dtype, dy.device)
        return _aten("convolution_backward")(*lifted(dy, x, w), *settings, [False, True, False])[1]

    return {"conv_forward": convolution, "conv_backward_data": data_gradient}.get(op, weight_gradient)


@functools.cache
def _aten(name: str) -> Any:
    import torch

    return getattr(torch.ops.aten, name).default


@functools.lru_cache(1)
def _stand_in(shape: Shape, steps: Shape, dtype: Any, device: Any) -> Any:
    """A tensor that is passed for its shape and layout alone."""
    import torch

    return torch.empty_strided(shape, steps, dtype=dtype, device=device)


_LAYERS = [
    # The distinct convolutions of ResNet-50.
    Layer((128, 64, 56, 56), 64, 3),
    Layer((128, 256, 14, 14), 256, 3),
    Layer((128, 1024, 14, 14), 256, 1),
    Layer((128, 128, 56, 56), 128, 3, stride=2),
    Layer((128, 3, 224, 224), 64, 7, stride=2),
    Layer((128, 64, 56, 56), 64, 1),
    Layer((128, 64, 56, 56), 256, 1),
    Layer((128, 256, 56, 56), 64, 1, held_out=True),
    Layer((128, 256, 56, 56), 128, 1),
    Layer((128, 256, 56, 56), 512, 1, stride=2),
    Layer((128, 128, 28, 28), 128, 3, held_out=True),
    Layer((128, 128, 28, 28), 512, 1),
    Layer((128, 512, 28, 28), 128, 1, held_out=True),
    Layer((128, 512, 28, 28), 256, 1),
    Layer((128, 256, 28, 28), 256, 3, stride=2, held_out=True),
    Layer((128, 512, 28, 28), 1024, 1, stride=2, held_out=True),
    Layer((128, 256, 14, 14), 1024, 1),
    Layer((128, 1024, 14, 14), 512, 1, held_out=True),
    Layer((128, 512, 14, 14), 512, 3, stride=2),
    Layer((128, 1024, 14, 14), 2048, 1, stride=2),
    Layer((128, 512, 7, 7), 512, 3),
    Layer((128, 512, 7, 7), 2048, 1, held_out=True),
    Layer((128, 2048, 7, 7), 512, 1),
    # Channels that fill no tile, wide and dilated windows, groups, other ranks, and one sample.
    Layer((64, 100, 27, 27), 150, 3),
    Layer((64, 72, 35, 35), 200, 3, held_out=True),
    Layer((128, 96, 27, 27), 256, 5),
    Layer((16, 256, 33, 33), 256, 3, dilation=2),
    Layer((128, 256, 28, 28), 256, 3, groups=32),
    Layer((128, 384, 13, 13), 256, 3, groups=2, held_out=True),
    Layer((128, 144, 56, 56), 144, 3, groups=144),
    Layer((128, 240, 28, 28), 240, 5, stride=2, groups=240, held_out=True),
    Layer((32, 256, 2048), 256, 3),
    Layer((16, 128, 4000), 192, 5, stride=2, held_out=True),
    Layer((8, 64, 16, 56, 56), 64, 3),
    Layer((1, 256, 56, 56), 256, 3),
    Layer((1, 512, 14, 14), 512, 3, held_out=True),
]

# The weights of SmolLM2-135M, Qwen2.5-1.5B and Llama 3 8B, and whether each is held out.
_WEIGHTS = [
    (1536, 576, False),
    (576, 1536, True),
    (49152, 576, False),
    (8960, 1536, False),
    (1536, 8960, True),
    (1024, 4096, False),
    (4096, 4096, False),
    (14336, 4096, True),
    (4096, 14336, False),
]
_ROWS = {1: "one row", 8: "a few rows", 32: "a few rows", 2048: "many rows"}

# The batch, rows, summed length and cols, and whether it is held out. "Last" has a transposed second matrix.
_MATRICES = [
    (1, 4096, 4096, 4096, False),
    (16, 1024, 1024, 1024, False),
    (192, 512, 64, 512, False),
    (192, 512, 512, 64, False),
    (8, 2048, 768, 3072, True),
    (64, 200, 1000, 360, True),
]
