"""The cases of the race. No default plan may be tuned on one that is marked `held_out`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from opsmith.bench import data
from opsmith.core.dtypes import BFLOAT16, FLOAT16, FLOAT32, TOKENS, Array, DType

Shape = tuple[int, ...]

F32, F16, BF16 = FLOAT32, FLOAT16, BFLOAT16
PACKED, LAST = "packed", "channels_last"
CONV = "conv_backward_data"
PRODUCTS = (CONV, "conv_forward", "conv_backward_weights", "bmm")


@dataclass(frozen=True)
class Input:
    shape: Shape
    dtype: DType
    layout: str = PACKED
    ranges: tuple[tuple[float, float], ...] = ()

    @property
    def steps(self) -> Shape:
        return data.layout_steps(self.shape, self.layout)

    def block(self, seed: int) -> Array:
        """What both sides repeat through this input's memory."""
        return data.random_block(seed, self.dtype, self.ranges)


@dataclass(frozen=True)
class Case:
    op: str
    shape: Shape  # of x, or of its gradient
    dtype: DType
    layout: str = PACKED
    params: Mapping[str, Any] = field(default_factory=dict)
    weight: Shape | None = None  # where the shape does not decide it
    held_out: bool = False

    @property
    def name(self) -> str:
        words = [self.op, _by(self.shape)]
        if self.weight:
            words.append(f"w={_by(self.weight)}")
        words += [f"{key}={value}" for key, value in self.params.items() if key not in ("size", "pad_left")]
        return " ".join([*words, TOKENS[self.dtype], "packed" if self.layout == PACKED else "last"])

    def scaled(self, factor: float) -> Case:
        batch = max(round(self.shape[0] * factor), 1)
        weight = (batch, *self.weight[1:]) if self.weight and self.op == "bmm" else self.weight
        return replace(self, shape=(batch, *self.shape[1:]), weight=weight)

    def inputs(self) -> dict[str, Input]:
        x = Input(self.shape, self.dtype, self.layout)
        axis = self.params.get("axis", -1)
        each_column = Input(self.shape[axis:], self.dtype)
        each_channel = Input(self.weight or self.shape[1:2], self.dtype)
        match self.op:
            case "layer_norm":
                return {"x": x, "weight": each_column, "bias": each_column}
            case "layer_norm_backward":
                mean = Input(self.shape[:axis], F32, ranges=((-0.1, 0.1),))
                rstd = Input(self.shape[:axis], F32, ranges=((0.5, 2),))
                return {"dy": x, "x": x, "mean": mean, "rstd": rstd, "weight": each_column}
            case "group_norm":
                return {"x": x, "weight": each_channel, "bias": each_channel}
            case "prelu_backward":
                return {"dy": x, "x": x, "weight": each_channel}
            case "bias_forward":
                return {"x": x, "bias": each_channel}
            case "bias_backward":
                return {"dy": x}
        assert self.weight
        w = replace(x, shape=self.weight)
        if self.op == "bmm":
            return {
                "x": replace(x, layout=PACKED),
                "mat2": replace(w, layout="transposed" if self.layout == LAST else PACKED),
            }
        stride, dilation = self.params.get("stride", 1), self.params.get("dilation", 1)
        sides = (
            (side + 2 * self.params["pad_left"] - dilation * (window - 1) - 1) // stride + 1
            for side, window in zip(self.shape[2:], self.weight[2:])
        )
        dy = replace(x, shape=(self.shape[0], self.weight[0], *sides))
        if self.op == "conv_forward":
            return {"x": x, "w": w}
        return {"dy": dy, "w": w} if self.op == CONV else {"dy": dy, "x": x}


def _by(shape: Shape) -> str:
    return "x".join(map(str, shape))


def _layer(shape: Shape, filters: int, window: int, held_out: bool = False, **params: int) -> Case:
    """A convolution of an input of this shape, padded so that a stride of 1 keeps its size."""
    weight = (filters, shape[1] // params.get("groups", 1), *[window] * len(shape[2:]))
    fixed = {"size": shape[2:], "pad_left": params.get("dilation", 1) * (window // 2)}
    return Case(CONV, shape, F32, PACKED, fixed | params, weight, held_out)


def _variants(cases: list[Case], dtypes: list[DType]) -> Iterator[Case]:
    for case, dtype, layout in itertools.product(cases, dtypes, [PACKED, LAST]):
        variant = replace(case, dtype=dtype, layout=layout)
        if layout == LAST and len(case.shape) == 2:
            # Channels-last changes nothing in a matrix, so its rows become images.
            variant = replace(variant, shape=(case.shape[0], case.shape[1] // 64, 8, 8), params={"axis": 1})
        yield variant


_CORE_MEMORY = [
    Case("layer_norm", (65536, 1024), F32),
    Case("layer_norm_backward", (65536, 1024), F32),
    Case("group_norm", (32, 320, 64, 64), F32, params={"groups": 32}),
    Case("prelu_backward", (64, 256, 56, 56), F32),
    Case("bias_forward", (64, 256, 56, 56), F32),
    Case("bias_backward", (64, 256, 56, 56), F32),
]

_MEMORY_TUNED = [
    Case("layer_norm", (524288, 64), F32),
    Case("layer_norm", (1048576, 64), F16),
    Case("layer_norm", (65536, 768), BF16),
    Case("layer_norm", (32768, 1000), F32),
    Case("layer_norm", (65536, 1001), F16),
    Case("layer_norm", (16384, 4096), BF16),
    Case("layer_norm", (4096, 12288), F32),
    Case("layer_norm", (512, 131072), F16),
    Case("layer_norm", (8, 4194304), F32),
    Case("layer_norm", (64, 768, 1024), F32, LAST),  # over a strided axis
    Case("layer_norm", (64, 256, 56, 56), F16, LAST, {"axis": 1}),
    Case("layer_norm_backward", (524288, 64), F32),
    Case("layer_norm_backward", (65536, 768), F16),
    Case("layer_norm_backward", (32768, 1000), F32),
    Case("layer_norm_backward", (16384, 4096), BF16),
    Case("layer_norm_backward", (4096, 12288), F16),
    Case("layer_norm_backward", (256, 131072), F32),
    Case("layer_norm_backward", (8, 4194304), BF16),
    Case("layer_norm_backward", (64, 768, 1024), F16, LAST),
    Case("group_norm", (16, 640, 64, 64), F32, PACKED, {"groups": 32}),
    Case("group_norm", (16, 640, 64, 64), BF16, LAST, {"groups": 32}),
    Case("group_norm", (2, 128, 512, 512), F16, PACKED, {"groups": 32}),
    Case("group_norm", (2, 128, 512, 512), F32, LAST, {"groups": 32}),
    Case("group_norm", (512, 2048, 7, 7), BF16, PACKED, {"groups": 32}),
    Case("group_norm", (512, 2048, 7, 7), F32, LAST, {"groups": 32}),
    Case("group_norm", (256, 3, 224, 224), F32, PACKED, {"groups": 1}),
    Case("group_norm", (256, 3, 224, 224), F16, LAST, {"groups": 3}),
    Case("prelu_backward", (64, 64, 112, 112), BF16),
    Case("prelu_backward", (64, 64, 112, 112), F32, LAST),
    Case("prelu_backward", (512, 2048, 7, 7), F16),
    Case("prelu_backward", (256, 3, 224, 224), F32),
    Case("prelu_backward", (256, 3, 224, 224), F16, LAST),
    Case("prelu_backward", (64, 256, 56, 56), F32, weight=(1,)),
    Case("prelu_backward", (64, 256, 56, 56), BF16, LAST, weight=(1,)),
    Case("bias_forward", (512, 2048, 7, 7), F32),
    Case("bias_forward", (512, 2048, 7, 7), F16),
    Case("bias_forward", (256, 3, 224, 224), BF16),
    Case("bias_forward", (256, 3, 224, 224), F32, LAST),
    Case("bias_forward", (65536, 1000), BF16),
    Case("bias_forward", (8, 64, 16, 80, 80), F16, LAST),
    Case("bias_backward", (512, 2048, 7, 7), F32),
    Case("bias_backward", (512, 2048, 7, 7), BF16),
    Case("bias_backward", (512, 2048, 7, 7), F16, LAST),
    Case("bias_backward", (512, 3, 224, 224), F16),
    Case("bias_backward", (256, 3, 224, 224), F32, LAST),
    Case("bias_backward", (1048576, 64), BF16),
    Case("bias_backward", (65536, 1000), F32),
    Case("bias_backward", (512, 131072), F16),
]

_MEMORY_HELD_OUT = [
    Case("layer_norm", (400000, 96), F16),
    Case("layer_norm", (25216, 1280), F32),
    Case("layer_norm", (8192, 5120), BF16),
    Case("layer_norm", (1024, 50257), F32),
    Case("layer_norm", (128, 384, 28, 28), BF16, LAST),
    Case("layer_norm_backward", (200704, 192), BF16),
    Case("layer_norm_backward", (12000, 2560), F32),
    Case("layer_norm_backward", (8192, 8192), F16),
    Case("layer_norm_backward", (96, 96, 56, 56), F32, LAST, {"axis": 1}),
    Case("group_norm", (32, 1280, 32, 32), F16, PACKED, {"groups": 32}),
    Case("group_norm", (24, 960, 48, 48), F16, LAST, {"groups": 32}),
    Case("group_norm", (192, 1024, 13, 13), F32, PACKED, {"groups": 16}),
    Case("group_norm", (4, 96, 24, 64, 64), BF16, LAST, {"groups": 8}),
    Case("prelu_backward", (256, 512, 14, 14), F32),
    Case("prelu_backward", (96, 96, 55, 55), F16, LAST),
    Case("prelu_backward", (8192, 4096), BF16),
    Case("prelu_backward", (48, 24, 149, 149), F16, weight=(1,)),
    Case("bias_forward", (128, 96, 55, 55), F16),
    Case("bias_forward", (256, 728, 19, 19), BF16, LAST),
    Case("bias_forward", (4096, 12288), F32),
    Case("bias_forward", (6, 19, 512, 1024), F32, LAST),
    Case("bias_backward", (256, 728, 19, 19), F16),
    Case("bias_backward", (6, 19, 512, 1024), BF16, LAST),
    Case("bias_backward", (16384, 3072), F32),
]

_LAYERS = [
    # The distinct convolutions of ResNet-50.
    _layer((128, 64, 56, 56), 64, 3),
    _layer((128, 256, 14, 14), 256, 3),
    _layer((128, 1024, 14, 14), 256, 1),
    _layer((128, 128, 56, 56), 128, 3, stride=2),
    _layer((128, 3, 224, 224), 64, 7, stride=2),
    _layer((128, 64, 56, 56), 64, 1),
    _layer((128, 64, 56, 56), 256, 1),
    _layer((128, 256, 56, 56), 64, 1, held_out=True),
    _layer((128, 256, 56, 56), 128, 1),
    _layer((128, 256, 56, 56), 512, 1, stride=2),
    _layer((128, 128, 28, 28), 128, 3, held_out=True),
    _layer((128, 128, 28, 28), 512, 1),
    _layer((128, 512, 28, 28), 128, 1, held_out=True),
    _layer((128, 512, 28, 28), 256, 1),
    _layer((128, 256, 28, 28), 256, 3, stride=2, held_out=True),
    _layer((128, 512, 28, 28), 1024, 1, stride=2, held_out=True),
    _layer((128, 256, 14, 14), 1024, 1),
    _layer((128, 1024, 14, 14), 512, 1, held_out=True),
    _layer((128, 512, 14, 14), 512, 3, stride=2),
    _layer((128, 1024, 14, 14), 2048, 1, stride=2),
    _layer((128, 512, 7, 7), 512, 3),
    _layer((128, 512, 7, 7), 2048, 1, held_out=True),
    _layer((128, 2048, 7, 7), 512, 1),
    # Channels that fill no tile, wide and dilated windows, groups, other ranks, and one sample.
    _layer((64, 100, 27, 27), 150, 3),
    _layer((64, 72, 35, 35), 200, 3, held_out=True),
    _layer((128, 96, 27, 27), 256, 5),
    _layer((16, 256, 33, 33), 256, 3, dilation=2),
    _layer((128, 256, 28, 28), 256, 3, groups=32),
    _layer((128, 384, 13, 13), 256, 3, groups=2, held_out=True),
    _layer((128, 144, 56, 56), 144, 3, groups=144),
    _layer((128, 240, 28, 28), 240, 5, stride=2, groups=240, held_out=True),
    _layer((32, 256, 2048), 256, 3),
    _layer((16, 128, 4000), 192, 5, stride=2, held_out=True),
    _layer((8, 64, 16, 56, 56), 64, 3),
    _layer((1, 256, 56, 56), 256, 3),
    _layer((1, 512, 14, 14), 512, 3, held_out=True),
]

_MATRICES = [
    Case("bmm", (1, 4096, 4096), F32, weight=(1, 4096, 4096)),
    Case("bmm", (16, 1024, 1024), F32, weight=(16, 1024, 1024)),
    Case("bmm", (192, 512, 64), F32, weight=(192, 64, 512)),
    Case("bmm", (192, 512, 512), F32, weight=(192, 512, 64)),
    Case("bmm", (8, 2048, 768), F32, weight=(8, 768, 3072), held_out=True),
    Case("bmm", (64, 200, 1000), F32, weight=(64, 1000, 360), held_out=True),
]


def _direction(op: str) -> list[Case]:
    """The same layers, forward or for the gradient of their weights."""
    cases = []
    for layer in _LAYERS:
        assert layer.weight
        params = {key: value for key, value in layer.params.items() if key != "size"}
        size = {} if op == "conv_forward" else {"size": layer.weight[2:]}
        cases.append(replace(layer, op=op, params=params | size))
    return list(_variants(cases, [F32, F16]))


SETS = {
    "core": list(_variants(_CORE_MEMORY, [F32, F16])),
    "memory": _MEMORY_TUNED + [replace(case, held_out=True) for case in _MEMORY_HELD_OUT],
    "conv": list(_variants(_LAYERS, [F32, F16, BF16])),
    "forward": _direction("conv_forward"),
    "weights": _direction("conv_backward_weights"),
    "bmm": list(_variants(_MATRICES, [F32, F16])),
}
