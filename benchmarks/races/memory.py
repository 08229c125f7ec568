"""The memory-bound operators. Peers import PyTorch when they are called, so `--no-peers` does without it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from harness.cases import BF16, F16, F32, LAST, PACKED, Case, Input, Op, Peer, Shape, batch, title
from opsmith.core.dtypes import DType


@dataclass(frozen=True)
class Call:
    op: str
    shape: Shape  # of x, or of its gradient
    dtype: DType
    layout: str = PACKED
    params: Mapping[str, Any] = field(default_factory=dict)
    weight: Shape | None = None  # where the shape does not decide it

    def case(self, scale: float, means: str, held_out: bool = False) -> Case:
        x = Input((batch(self.shape[0], scale), *self.shape[1:]), self.dtype, self.layout)
        inputs, peer = self._inputs_and_peer(x)
        name, ours = title(self.op, x, self.weight, self.params), Op(self.op, self.params)
        return Case(name, x.dtype, inputs, ours, [peer], compiled=True, held_out=held_out, means=[means])

    def _inputs_and_peer(self, x: Input) -> tuple[dict[str, Input], Peer]:
        axis = self.params.get("axis", -1)
        rows, row = x.shape[:axis], x.shape[axis:]
        each_column, each_channel = Input(row, x.dtype), Input(self.weight or x.shape[1:2], x.dtype)
        saved, along_channels = (*rows, *[1] * len(row)), (1, -1, *[1] * len(x.shape[2:]))
        groups, other_axes = self.params.get("groups"), (0, *range(2, len(x.shape)))

        def layer_norm(x: Any, weight: Any, bias: Any) -> Any:
            import torch

            return torch.native_layer_norm(x, row, weight, bias, 1e-5)

        def layer_norm_backward(dy: Any, x: Any, mean: Any, rstd: Any, weight: Any) -> Any:
            import torch

            if not x.is_cuda:
                weight = weight.float()  # Its kernel takes float32 statistics only beside float32 weights.
            # The bias is passed for its shape and dtype alone.
            return torch.ops.aten.native_layer_norm_backward.default(
                dy, x, row, mean.view(saved), rstd.view(saved), weight, weight, [True] * 3
            )

        def group_norm(x: Any, weight: Any, bias: Any) -> Any:
            import torch

            return torch.group_norm(x, groups, weight, bias, 1e-5)

        def prelu_backward(dy: Any, x: Any, weight: Any) -> Any:
            import torch

            slopes = weight.view(along_channels)
            dx, terms = torch.ops.aten._prelu_kernel_backward.default(dy, x, slopes)
            return dx, terms.sum_to_size(slopes.shape)

        statistics = {"mean": Input(rows, F32, ranges=((-0.1, 0.1),))}
        statistics["rstd"] = Input(rows, F32, ranges=((0.5, 2),))
        return {
            "layer_norm": ({"x": x, "weight": each_column, "bias": each_column}, layer_norm),
            "layer_norm_backward": (
                {"dy": x, "x": x, **statistics, "weight": each_column},
                layer_norm_backward,
            ),
            "group_norm": ({"x": x, "weight": each_channel, "bias": each_channel}, group_norm),
            "prelu_backward": ({"dy": x, "x": x, "weight": each_channel}, prelu_backward),
            "bias_forward": ({"x": x, "bias": each_channel}, lambda x, bias: x + bias.view(along_channels)),
            "bias_backward": ({"dy": x}, lambda dy: dy.sum(other_axes)),
        }[self.op]


def core(scale: float) -> Iterator[Case]:
    for call, dtype, layout in itertools.product(_CORE, [F32, F16], [PACKED, LAST]):
        if layout == LAST and len(call.shape) == 2:
            # Channels-last changes nothing in a matrix, so its rows become images.
            call = replace(call, shape=(call.shape[0], call.shape[1] // 64, 8, 8), params={"axis": 1})
        yield replace(call, dtype=dtype, layout=layout).case(scale, "core, memory-bound")


def many(scale: float) -> Iterator[Case]:
    for calls, held_out in (_TUNED, False), (_HELD_OUT, True):
        yield from (call.case(scale, "memory, memory-bound", held_out) for call in calls)


_CORE = [
    Call("layer_norm", (65536, 1024), F32),
    Call("layer_norm_backward", (65536, 1024), F32),
    Call("group_norm", (32, 320, 64, 64), F32, params={"groups": 32}),
    Call("prelu_backward", (64, 256, 56, 56), F32),
    Call("bias_forward", (64, 256, 56, 56), F32),
    Call("bias_backward", (64, 256, 56, 56), F32),
]

_TUNED = [
    Call("layer_norm", (524288, 64), F32),
    Call("layer_norm", (1048576, 64), F16),
    Call("layer_norm", (65536, 768), BF16),
    Call("layer_norm", (32768, 1000), F32),
    Call("layer_norm", (65536, 1001), F16),
    Call("layer_norm", (16384, 4096), BF16),
    Call("layer_norm", (4096, 12288), F32),
    Call("layer_norm", (512, 131072), F16),
    Call("layer_norm", (8, 4194304), F32),
    Call("layer_norm", (64, 768, 1024), F32, LAST),  # over a strided axis
    Call("layer_norm", (64, 256, 56, 56), F16, LAST, {"axis": 1}),
    Call("layer_norm_backward", (524288, 64), F32),
    Call("layer_norm_backward", (65536, 768), F16),
    Call("layer_norm_backward", (32768, 1000), F32),
    Call("layer_norm_backward", (16384, 4096), BF16),
    Call("layer_norm_backward", (4096, 12288), F16),
    Call("layer_norm_backward", (256, 131072), F32),
    Call("layer_norm_backward", (8, 4194304), BF16),
    Call("layer_norm_backward", (64, 768, 1024), F16, LAST),
    Call("group_norm", (16, 640, 64, 64), F32, PACKED, {"groups": 32}),
    Call("group_norm", (16, 640, 64, 64), BF16, LAST, {"groups": 32}),
    Call("group_norm", (2, 128, 512, 512), F16, PACKED, {"groups": 32}),
    Call("group_norm", (2, 128, 512, 512), F32, LAST, {"groups": 32}),
    Call("group_norm", (512, 2048, 7, 7), BF16, PACKED, {"groups": 32}),
    Call("group_norm", (512, 2048, 7, 7), F32, LAST, {"groups": 32}),
    Call("group_norm", (256, 3, 224, 224), F32, PACKED, {"groups": 1}),
    Call("group_norm", (256, 3, 224, 224), F16, LAST, {"groups": 3}),
    Call("prelu_backward", (64, 64, 112, 112), BF16),
    Call("prelu_backward", (64, 64, 112, 112), F32, LAST),
    Call("prelu_backward", (512, 2048, 7, 7), F16),
    Call("prelu_backward", (256, 3, 224, 224), F32),
    Call("prelu_backward", (256, 3, 224, 224), F16, LAST),
    Call("prelu_backward", (64, 256, 56, 56), F32, weight=(1,)),
    Call("prelu_backward", (64, 256, 56, 56), BF16, LAST, weight=(1,)),
    Call("bias_forward", (512, 2048, 7, 7), F32),
    Call("bias_forward", (512, 2048, 7, 7), F16),
    Call("bias_forward", (256, 3, 224, 224), BF16),
    Call("bias_forward", (256, 3, 224, 224), F32, LAST),
    Call("bias_forward", (65536, 1000), BF16),
    Call("bias_forward", (8, 64, 16, 80, 80), F16, LAST),
    Call("bias_backward", (512, 2048, 7, 7), F32),
    Call("bias_backward", (512, 2048, 7, 7), BF16),
    Call("bias_backward", (512, 2048, 7, 7), F16, LAST),
    Call("bias_backward", (512, 3, 224, 224), F16),
    Call("bias_backward", (256, 3, 224, 224), F32, LAST),
    Call("bias_backward", (1048576, 64), BF16),
    Call("bias_backward", (65536, 1000), F32),
    Call("bias_backward", (512, 131072), F16),
]

_HELD_OUT = [
    Call("layer_norm", (400000, 96), F16),
    Call("layer_norm", (25216, 1280), F32),
    Call("layer_norm", (8192, 5120), BF16),
    Call("layer_norm", (1024, 50257), F32),
    Call("layer_norm", (128, 384, 28, 28), BF16, LAST),
    Call("layer_norm_backward", (200704, 192), BF16),
    Call("layer_norm_backward", (12000, 2560), F32),
    Call("layer_norm_backward", (8192, 8192), F16),
    Call("layer_norm_backward", (96, 96, 56, 56), F32, LAST, {"axis": 1}),
    Call("group_norm", (32, 1280, 32, 32), F16, PACKED, {"groups": 32}),
    Call("group_norm", (24, 960, 48, 48), F16, LAST, {"groups": 32}),
    Call("group_norm", (192, 1024, 13, 13), F32, PACKED, {"groups": 16}),
    Call("group_norm", (4, 96, 24, 64, 64), BF16, LAST, {"groups": 8}),
    Call("prelu_backward", (256, 512, 14, 14), F32),
    Call("prelu_backward", (96, 96, 55, 55), F16, LAST),
    Call("prelu_backward", (8192, 4096), BF16),
    Call("prelu_backward", (48, 24, 149, 149), F16, weight=(1,)),
    Call("bias_forward", (128, 96, 55, 55), F16),
    Call("bias_forward", (256, 728, 19, 19), BF16, LAST),
    Call("bias_forward", (4096, 12288), F32),
    Call("bias_forward", (6, 19, 512, 1024), F32, LAST),
    Call("bias_backward", (256, 728, 19, 19), F16),
    Call("bias_backward", (6, 19, 512, 1024), BF16, LAST),
    Call("bias_backward", (16384, 3072), F32),
]
