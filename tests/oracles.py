"""One record for each shipped operator: PyTorch's way to compute it, and the calls to compare."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F

from arranging import BFLOAT16, arranged


@dataclass(frozen=True)
class Call:
    shapes: dict
    params: dict = field(default_factory=dict)
    outputs: tuple | None = None
    dtypes: dict = field(default_factory=dict)  # of inputs and outputs; float32 for an input not named
    layouts: dict = field(default_factory=dict)

    def but(self, *, without=(), outputs=None, dtypes=None, layout=None, layouts=None, **params):
        shapes = {name: shape for name, shape in self.shapes.items() if name not in without}
        layouts = dict.fromkeys(shapes, layout) if layout else layouts or self.layouts
        return Call(shapes, self.params | params, outputs or self.outputs, dtypes or self.dtypes, layouts)

    def inputs(self, seed=0):
        rng = np.random.default_rng(seed)
        return {
            name: arranged(
                rng.standard_normal(shape).astype(self.dtypes.get(name, np.float32)),
                self.layouts.get(name, "packed"),
            )
            for name, shape in self.shapes.items()
        }


@dataclass(frozen=True)
class Oracle:
    function: Callable  # from float64 tensors and params to the outputs, by name
    typical: Call  # run in every dtype and layout
    sizeable: Call  # past one tile of every schedule
    batched: tuple  # the tensors whose first axis is the batch; other outputs are sums over it
    calls: dict

    def expected(self, inputs, params):
        tensors = {name: torch.from_numpy(np.array(x, np.float64, order="C")) for name, x in inputs.items()}
        return {name: y.detach().numpy() for name, y in self.function(**tensors, **params).items()}


def gradients(forward, dy, *arguments):
    arguments = [argument.requires_grad_() for argument in arguments]
    return torch.autograd.grad(forward(*arguments), arguments, dy)


def statistics(rows, eps):
    mean = rows.mean(-1)
    return {"mean": mean, "rstd": torch.rsqrt((rows - mean[..., None]).square().mean(-1) + eps)}


def bias_forward(x, bias):
    return {"y": (x.movedim(1, -1) + bias.flatten()).movedim(-1, 1)}


def bias_backward(dy):
    (dbias,) = gradients(lambda bias: bias_forward(dy, bias)["y"], dy, dy.new_zeros(dy.shape[1]))
    return {"dbias": dbias}


def prelu_backward(dy, x, weight):
    return dict(zip(("dx", "dweight"), gradients(F.prelu, dy, x, weight)))


def group_norm(x, weight=None, bias=None, *, groups, eps=1e-5):
    rows = x.reshape(len(x), groups, x.shape[1:].numel() // groups)
    weight = x.new_ones(x.shape[1]) if weight is None else weight
    y = torch.group_norm(x, groups, weight, bias, eps) if x.numel() else x
    return {"y": y, **statistics(rows, eps)}


def layer_norm(x, weight=None, bias=None, *, axis=-1, eps=1e-5):
    return {"y": F.layer_norm(x, x.shape[axis:], weight, bias, eps), **statistics(x.flatten(axis), eps)}


def layer_norm_backward(x, mean, rstd, dy=None, weight=None, *, axis=-1):
    shape = x.shape[axis:]
    dy = torch.zeros_like(x) if dy is None else dy
    weight = x.new_ones(shape) if weight is None else weight
    results = torch.ops.aten.native_layer_norm_backward(
        dy, x, shape, mean, rstd, weight, x.new_zeros(shape), [True, True, True]
    )
    return dict(zip(("dx", "dweight", "dbias"), results))


def conv_backward_data(dy, w, *, size, stride=1, dilation=1, pad_left=0, pad_right=None, groups=1, **ops):
    def each_axis(value):
        return np.broadcast_to(value, w.ndim - 2).tolist()

    def elementwise(name, value):
        choices = {"identity": value, "relu": value.relu(), "scale": value * ops.get(f"{name}_scale", 1)}
        return choices[ops.get(f"{name}_op", "identity")]

    def forward(x):
        sides = zip(each_axis(pad_left), each_axis(pad_left if pad_right is None else pad_right))
        padded = F.pad(x, [pad for pair in reversed(list(sides)) for pad in pair])
        convolve = (F.conv1d, F.conv2d, F.conv3d)[w.ndim - 3]
        return convolve(padded, elementwise("w", w), None, stride, 0, dilation, groups)

    dx = dy.new_zeros(len(dy), groups * w.shape[1], *each_axis(size))
    if dy.numel() and w.numel():
        (dx,) = gradients(forward, elementwise("dy", dy), dx)
    return {"dx": elementwise("dx", dx)}


def biased(*shape):
    return Call({"x": shape, "bias": shape[1:2]})


def upstream(*shape):
    return Call({"dy": shape})


def sloped(*shape, slopes):
    return Call({"dy": shape, "x": shape, "weight": (slopes,)})


def grouped(*shape, groups):
    return Call({"x": shape, "weight": shape[1:2], "bias": shape[1:2]}, {"groups": groups})


def layered(*shape, axis=-1):
    return Call({"x": shape, "weight": shape[axis:], "bias": shape[axis:]}, {"axis": axis})


def saved(*shape, axis=-1):
    outer, inner = shape[:axis], shape[axis:]
    return Call({"dy": shape, "x": shape, "mean": outer, "rstd": outer, "weight": inner}, {"axis": axis})


def convolved(n, c, k, size, taps, **params):
    """`c` and `k` are totals over the groups."""
    left = np.array(params.get("pad_left", 0))
    reach = np.array(params.get("dilation", 1)) * (np.array(taps) - 1) + 1
    padded = np.array(size) + left + np.array(params.get("pad_right", left))
    positions = ((padded - reach) // np.array(params.get("stride", 1)) + 1).tolist()
    shapes = {"dy": (n, k, *positions), "w": (k, c // params.get("groups", 1), *taps)}
    return Call(shapes, {"size": size, **params})


SPATIAL = [(3, 5), (3, 5, 19), (2, 5, 3, 7), (2, 3, 2, 3, 5), (2, 3, 2, 3, 2, 3)]

BIAS = biased(3, 10, 5, 7)
PRELU = sloped(3, 10, 5, 7, slopes=10)
GROUP_NORM = grouped(3, 30, 5, 7, groups=3)
LAYER_NORM = layered(3, 5, 4, 9, axis=2)
LAYER_NORM_BACKWARD = saved(3, 5, 4, 9, axis=2)
CONV = convolved(2, 6, 10, (9, 8), (3, 2), stride=(2, 1), pad_left=1, groups=2)

ORACLES = {
    "bias_forward": Oracle(
        bias_forward,
        typical=BIAS,
        sizeable=biased(7, 40, 33, 36),
        batched=("x", "y"),
        calls={
            **{f"{len(shape) - 2} spatial axes": biased(*shape) for shape in SPATIAL},
            "bias 1xCx1x1": Call({"x": (3, 10, 5, 7), "bias": (1, 10, 1, 1)}),
            "bias 1xC": Call({"x": (3, 10), "bias": (1, 10)}),
            "float16 with a float32 bias": BIAS.but(dtypes={"x": np.float16}),
            "float32 with a bfloat16 bias": BIAS.but(dtypes={"bias": BFLOAT16}),
            "float32 with a float64 bias": BIAS.but(dtypes={"bias": np.float64}),
            "no samples": biased(0, 3, 4),
            "no channels": biased(2, 0, 4),
        },
    ),
    "bias_backward": Oracle(
        bias_backward,
        typical=upstream(3, 10, 5, 7),
        sizeable=upstream(7, 40, 33, 36),
        batched=("dy",),
        calls={
            **{f"{len(shape) - 2} spatial axes": upstream(*shape) for shape in SPATIAL},
            "one channel": upstream(5, 1, 1031),
            "float16 into float32": upstream(3, 10, 5, 7).but(dtypes={"dy": np.float16, "dbias": np.float32}),
            "no samples": upstream(0, 3, 4),
            "no channels": upstream(2, 0, 4),
        },
    ),
    "prelu_backward": Oracle(
        prelu_backward,
        typical=PRELU,
        sizeable=sloped(7, 40, 33, 36, slopes=40),
        batched=("dy", "x", "dx"),
        calls={
            "rank 1": sloped(37, slopes=1),
            **{f"rank {len(shape)}, shared": sloped(*shape, slopes=1) for shape in SPATIAL[:4]},
            **{f"rank {len(shape)}, by channel": sloped(*shape, slopes=shape[1]) for shape in SPATIAL[:4]},
            "shared, channels-last": sloped(3, 10, 5, 7, slopes=1).but(layout="channels_last"),
            "dx alone": PRELU.but(outputs=("dx",)),
            "dweight alone": PRELU.but(outputs=("dweight",)),
            "float16 with float32 slopes": PRELU.but(dtypes={"dy": np.float16, "x": np.float16}),
            "no samples": sloped(0, 3, 4, slopes=3),
            "no pixels": sloped(2, 3, 0, slopes=1),
        },
    ),
    "group_norm": Oracle(
        group_norm,
        typical=GROUP_NORM,
        sizeable=grouped(7, 40, 33, 36, groups=4),
        batched=("x", "y", "mean", "rstd"),
        calls={
            **{f"{count} groups": grouped(2, 12, 7, groups=count) for count in (1, 2, 3, 4, 6, 12)},
            "one group, channels-last": GROUP_NORM.but(groups=1, layout="channels_last"),
            "a group for each channel, channels-last": GROUP_NORM.but(groups=30, layout="channels_last"),
            "no spatial axes": grouped(3, 24, groups=2),
            "3 spatial axes": grouped(2, 6, 3, 4, 5, groups=2).but(eps=0.25),
            "no weight": GROUP_NORM.but(without=["weight"]),
            "no bias": GROUP_NORM.but(without=["bias"]),
            "neither": GROUP_NORM.but(without=["weight", "bias"]),
            "statistics alone": GROUP_NORM.but(outputs=("mean", "rstd")),
            "no samples": grouped(0, 6, 4, groups=2),
            "no pixels": grouped(2, 6, 0, groups=2),
        },
    ),
    "layer_norm": Oracle(
        layer_norm,
        typical=LAYER_NORM,
        sizeable=layered(7, 40, 33, 36, axis=2),
        batched=("x", "y", "mean", "rstd"),
        calls={
            **{f"axis {axis}": layered(3, 5, 4, 9, axis=axis) for axis in (0, 1, 3, -2)},
            **{f"NHWC, axis {a}": layered(3, 5, 4, 9, axis=a).but(layout="channels_last") for a in (0, 1, 3)},
            **{
                f"NDHWC, axis {a}": layered(2, 5, 3, 4, 6, axis=a).but(layout="channels_last") for a in (1, 3)
            },
            "rank 1": layered(1031).but(eps=0.25),
            "rows of one": layered(5, 1),
            "long rows": layered(2, 70001),
            "no weight": LAYER_NORM.but(without=["weight"]),
            "no bias": LAYER_NORM.but(without=["bias"]),
            "neither": LAYER_NORM.but(without=["weight", "bias"]),
            "y alone": LAYER_NORM.but(outputs=("y",)),
            "rstd alone": LAYER_NORM.but(outputs=("rstd",)),
            "float16 statistics": LAYER_NORM.but(dtypes=dict.fromkeys(("x", "mean", "rstd"), np.float16)),
            "no rows": layered(0, 8),
            "empty rows": layered(3, 0),
        },
    ),
    "layer_norm_backward": Oracle(
        layer_norm_backward,
        typical=LAYER_NORM_BACKWARD,
        sizeable=saved(7, 40, 33, 36, axis=2),
        batched=("dy", "x", "mean", "rstd", "dx"),
        calls={
            **{
                names: LAYER_NORM_BACKWARD.but(outputs=tuple(names.split()))
                for names in ("dx", "dweight", "dbias", "dx dweight", "dx dbias", "dweight dbias")
            },
            **{f"axis {axis}": saved(3, 5, 4, 9, axis=axis) for axis in (0, 1, -1)},
            "no dy": LAYER_NORM_BACKWARD.but(without=["dy"]),
            "no weight": LAYER_NORM_BACKWARD.but(without=["weight"]),
            "statistics as PyTorch saves them": Call(saved(3, 17).shapes | {"mean": (3, 1), "rstd": (3, 1)}),
            "float16 data": LAYER_NORM_BACKWARD.but(dtypes={"dy": np.float16, "x": np.float16}),
            "no rows": saved(0, 8),
        },
    ),
    "conv_backward_data": Oracle(
        conv_backward_data,
        typical=CONV,
        sizeable=convolved(7, 40, 24, (19, 18), (3, 3), pad_left=1),
        batched=("dy", "dx"),
        calls={
            "1-D": convolved(2, 3, 5, (17,), (4,), stride=3, dilation=2, pad_left=2, pad_right=1),
            "3-D": convolved(2, 4, 6, (5, 6, 7), (2, 3, 2), stride=(1, 2, 3), pad_left=(1, 0, 1), groups=2),
            "pointwise": convolved(2, 9, 7, (5, 4), (1, 1)),
            "depthwise": convolved(2, 6, 6, (7, 7), (3, 3), pad_left=1, groups=6),
            "stride past the kernel": convolved(1, 3, 4, (11, 10), (2, 1), stride=3),
            "stride and dilation share a factor": convolved(1, 3, 4, (17, 13), (3, 2), stride=4, dilation=2),
            "unequal pads": convolved(2, 3, 4, (6, 7), (3, 5), stride=2, pad_left=(0, 3), pad_right=(2, 1)),
            "pads past the kernel": convolved(1, 2, 3, (4, 3), (2, 2), pad_left=3),
            "relu, scale, scale": CONV.but(
                dy_op="relu", w_op="scale", dx_op="scale", w_scale=3, dx_scale=0.5
            ),
            "scale, relu, relu": CONV.but(dy_op="scale", w_op="relu", dx_op="relu", dy_scale=-1.5),
            "three dtypes": CONV.but(dtypes={"dy": np.float16, "w": BFLOAT16, "dx": np.float32}),
            "no samples": convolved(0, 3, 4, (5, 5), (3, 3)),
            "no filters": convolved(2, 3, 0, (5, 5), (3, 3)),
            "no positions": convolved(2, 3, 4, (2, 5), (3, 3)),
        },
    ),
}
