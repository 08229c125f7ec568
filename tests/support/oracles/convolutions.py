"""Convolutions, their gradients and their transpose."""

import numpy as np
import torch.nn.functional as F

from arranging import BFLOAT16
from oracles.records import Call, Oracle, gradients, sprinkled


def sides(w, pad_left, pad_right):
    """The pads in the order that `F.pad` takes them."""
    pads = [pad_left, pad_left if pad_right is None else pad_right]
    left, right = (np.broadcast_to(pad, w.ndim - 2).tolist() for pad in pads)
    return [pad for pair in reversed(list(zip(left, right))) for pad in pair]


def convolve(x, w, bias=None, *, stride=1, dilation=1, pad_left=0, pad_right=None, groups=1):
    function = (F.conv1d, F.conv2d, F.conv3d)[w.ndim - 3]
    return function(F.pad(x, sides(w, pad_left, pad_right)), w, bias, stride, 0, dilation, groups)


def conv_forward(x, w, bias=None, *, activation="identity", negative_slope=0.01, **geometry):
    y = convolve(x, w, bias, **geometry)
    choices = {
        "identity": y,
        "relu": y.relu(),
        "leaky_relu": F.leaky_relu(y, negative_slope),
        "silu": F.silu(y),
    }
    return {"y": choices[activation]}


def conv_backward_data(dy, w, *, size, groups=1, **params):
    def elementwise(name, value):
        choices = {"identity": value, "relu": value.relu(), "scale": value * params.pop(f"{name}_scale", 1)}
        return choices[params.pop(f"{name}_op", "identity")]

    dy, w = elementwise("dy", dy), elementwise("w", w)
    geometry = {name: value for name, value in params.items() if not name.startswith("dx_")}
    dx = dy.new_zeros(len(dy), groups * w.shape[1], *np.broadcast_to(size, w.ndim - 2).tolist())
    if dy.numel() and w.numel():
        (dx,) = gradients(lambda x: convolve(x, w, groups=groups, **geometry), dy, dx)
    return {"dx": elementwise("dx", dx)}


def conv_backward_weights(dy, x, *, size, groups=1, **geometry):
    w = x.new_zeros(dy.shape[1], x.shape[1] // groups, *np.broadcast_to(size, x.ndim - 2).tolist())
    (dw,) = gradients(lambda w: convolve(x, w, groups=groups, **geometry), dy, w)
    return {"dw": dw}


def conv_transpose(x, w, bias=None, *, stride=1, dilation=1, groups=1, output_padding=0, **pads):
    function = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)[w.ndim - 3]
    if "pad_right" not in pads:
        return {"y": function(x, w, bias, stride, pads.get("pad_left", 0), output_padding, groups, dilation)}
    whole = function(x, w, bias, stride, 0, output_padding, groups, dilation)
    return {"y": F.pad(whole, [-pad for pad in sides(w, **pads)])}


def shapes_of(n, c, k, size, taps, **params):
    """`c` and `k` are totals over the groups."""
    left = np.array(params.get("pad_left", 0))
    reach = np.array(params.get("dilation", 1)) * (np.array(taps) - 1) + 1
    padded = np.array(size) + left + np.array(params.get("pad_right", left))
    positions = ((padded - reach) // np.array(params.get("stride", 1)) + 1).tolist()
    return (n, c, *size), (k, c // params.get("groups", 1), *taps), (n, k, *positions)


def forwards(n, c, k, size, taps, **params):
    x, w, _ = shapes_of(n, c, k, size, taps, **params)
    return Call({"x": x, "w": w, "bias": (k,)}, params)


def convolved(n, c, k, size, taps, **params):
    _, w, y = shapes_of(n, c, k, size, taps, **params)
    return Call({"dy": y, "w": w}, {"size": size, **params})


def weighed(n, c, k, size, taps, **params):
    x, _, y = shapes_of(n, c, k, size, taps, **params)
    return Call({"dy": y, "x": x}, {"size": taps, **params})


def transposed(n, c, k, size, taps, **params):
    _, w, y = shapes_of(n, c, k, size, taps, **params)
    return Call({"x": y, "w": w, "bias": (c,)}, params)


def typical(make):
    return make(2, 6, 10, (9, 8), (3, 2), stride=(2, 1), pad_left=1, groups=2)


def sizeable(make):
    return make(7, 40, 24, (19, 18), (3, 3), pad_left=1)


def geometries(make):
    return {
        "1-D": make(2, 3, 5, (17,), (4,), stride=3, dilation=2, pad_left=2, pad_right=1),
        "3-D": make(2, 4, 6, (5, 6, 7), (2, 3, 2), stride=(1, 2, 3), pad_left=(1, 0, 1), groups=2),
        "pointwise": make(2, 9, 7, (5, 4), (1, 1)),
        "depthwise": make(2, 6, 6, (7, 7), (3, 3), pad_left=1, groups=6),
        "stride past the kernel": make(1, 3, 4, (11, 10), (2, 1), stride=3),
        "stride and dilation share a factor": make(1, 3, 4, (17, 13), (3, 2), stride=4, dilation=2),
        "unequal pads": make(2, 3, 4, (6, 7), (3, 5), stride=2, pad_left=(0, 3), pad_right=(2, 1)),
        "pads past the kernel": make(1, 2, 3, (4, 3), (2, 2), pad_left=3),
        "no samples": make(0, 3, 4, (5, 5), (3, 3)),
    }


CONV = typical(convolved)

ORACLES = {
    "conv_forward": Oracle(
        conv_forward,
        typical=typical(forwards),
        sizeable=sizeable(forwards).but(activation="relu"),
        batched=("x", "y"),
        calls={
            **geometries(forwards),
            "no bias": typical(forwards).but(without=["bias"]),
            "relu": typical(forwards).but(activation="relu"),
            "relu of NaN": forwards(1, 1, 2, (19,), (2,)).but(
                activation="relu", draws={"x": sprinkled(np.nan)}
            ),
            "leaky relu": typical(forwards).but(activation="leaky_relu", negative_slope=0.25),
            "silu": typical(forwards).but(activation="silu"),
        },
    ),
    "conv_backward_data": Oracle(
        conv_backward_data,
        typical=CONV,
        sizeable=sizeable(convolved),
        batched=("dy", "dx"),
        calls={
            **geometries(convolved),
            "relu, scale, scale": CONV.but(
                dy_op="relu", w_op="scale", dx_op="scale", w_scale=3, dx_scale=0.5
            ),
            "scale, relu, relu": CONV.but(dy_op="scale", w_op="relu", dx_op="relu", dy_scale=-1.5),
            "three dtypes": CONV.but(dtypes={"dy": np.float16, "w": BFLOAT16, "dx": np.float32}),
            "no filters": convolved(2, 3, 0, (5, 5), (3, 3)),
            "no positions": convolved(2, 3, 4, (2, 5), (3, 3)),
        },
    ),
    "conv_backward_weights": Oracle(
        conv_backward_weights,
        typical=typical(weighed),
        sizeable=sizeable(weighed),
        batched=("dy", "x"),
        calls=geometries(weighed),
    ),
    "conv_transpose": Oracle(
        conv_transpose,
        typical=typical(transposed),
        sizeable=sizeable(transposed),
        batched=("x", "y"),
        calls={
            **geometries(transposed),
            "no bias": typical(transposed).but(without=["bias"]),
            "output padding under the stride": typical(transposed).but(output_padding=(1, 0)),
            "output padding under the dilation": transposed(
                2, 3, 4, (9,), (3,), dilation=3, output_padding=2
            ),
        },
    ),
}
