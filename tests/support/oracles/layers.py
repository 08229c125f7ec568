"""Quantised products, and layers that are made of other operators."""

import ml_dtypes
import numpy as np
import torch
import torch.nn.functional as F

from oracles.records import Call, Oracle, integers, uniform


def scaled_linear(x, weight, x_scale, weight_scale, bias=None):
    return {"y": F.linear(x.double() * x_scale[..., None], weight.double() * weight_scale[..., None], bias)}


def linear_int4(x, weight, scale, zero_point=None, bias=None):
    values = torch.stack([weight % 16, weight // 16], -1).reshape(*scale.shape, -1).double()
    values = (values - (8 if zero_point is None else zero_point[..., None])) * scale[..., None]
    return {"y": F.linear(x, values.flatten(1), bias)}


def conv_batch_norm_relu(
    x, w, running_mean, running_var, weight=None, bias=None, *, pad_left=0, eps=1e-5, **params
):
    convolved = (F.conv1d, F.conv2d, F.conv3d)[x.ndim - 3](x, w, padding=pad_left, **params)
    return {"y": F.batch_norm(convolved, running_mean, running_var, weight, bias, eps=eps).relu()}


def add_rms_norm(x, residual, weight=None, *, axis=-1, eps=2**-23):
    return {"y": F.rms_norm(x + residual, x.shape[axis:], weight, eps), "sum": x + residual}


def gated_feed_forward(x, gate_weight, up_weight, down_weight):
    return {"y": F.linear(F.silu(F.linear(x, gate_weight)) * F.linear(x, up_weight), down_weight)}


def scaled(draw, **more):
    def call(*rows, inputs, outputs, each=True):
        scales = {"x_scale": rows if each else (), "weight_scale": (outputs,) if each else ()}
        shapes = {"x": (*rows, inputs), "weight": (outputs, inputs), **scales, "bias": (outputs,)}
        return Call(shapes, draws=dict.fromkeys(["x", "weight"], draw))

    typical = call(3, 10, inputs=17, outputs=9)
    calls = {"one scale": call(5, inputs=8, outputs=3, each=False), "no bias": typical.but(without=["bias"])}
    calls |= {title: typical.but(draws={"weight": other}) for title, other in more.items()}
    return Oracle(scaled_linear, typical, call(7, 40, inputs=300, outputs=140), ("x", "x_scale", "y"), calls)


def float8(dtype):
    return lambda rng, shape: (9 * rng.standard_normal(shape)).astype(dtype)


def packed(*rows, groups, size, outputs):
    shapes = {
        "x": (*rows, groups * size),
        "weight": (outputs, groups * size // 2),
        "scale": (outputs, groups),
    }
    shapes |= {"zero_point": (outputs, groups), "bias": (outputs,)}
    return Call(shapes, draws={"weight": integers(0, 256, np.uint8), "zero_point": integers(0, 16, np.uint8)})


def block(x, w, **params):
    shapes = {"x": x, "w": w} | dict.fromkeys(["running_mean", "running_var", "weight", "bias"], w[:1])
    return Call(shapes, params, draws={"running_var": uniform(0.5, 2)})


def residual(*shape, axis=-1):
    return Call({"x": shape, "residual": shape, "weight": shape[axis:]}, {"axis": axis})


def gated(*rows, width, inner):
    weights = {"gate_weight": (inner, width), "up_weight": (inner, width), "down_weight": (width, inner)}
    return Call({"x": (*rows, width), **weights})


INT4, BLOCK = packed(3, 5, groups=3, size=8, outputs=7), block((2, 4, 6, 7), (6, 4, 3, 3), pad_left=1)

ORACLES = {
    "linear_int8": scaled(integers(-128, 128, np.int8)),
    "linear_float8": scaled(float8(ml_dtypes.float8_e4m3fn), e5m2=float8(ml_dtypes.float8_e5m2)),
    "linear_int4": Oracle(
        linear_int4,
        typical=INT4,
        sizeable=packed(7, groups=5, size=64, outputs=140),
        batched=("x", "y"),
        calls={
            "no zero point": INT4.but(without=["zero_point", "bias"]),
            "one row": packed(groups=1, size=2, outputs=3),
        },
    ),
    "conv_batch_norm_relu": Oracle(
        conv_batch_norm_relu,
        typical=BLOCK,
        sizeable=block((7, 40, 17, 18), (70, 40, 3, 3), pad_left=1),
        batched=("x", "y"),
        calls={
            "groups and strides": block((2, 4, 9), (6, 2, 3), groups=2, stride=2, dilation=2),
            "no scale or shift": BLOCK.but(without=["weight", "bias"], eps=0.5),
        },
    ),
    "add_rms_norm": Oracle(
        add_rms_norm,
        typical=residual(3, 10, 35),
        sizeable=residual(7, 40, 1188),
        batched=("x", "residual", "y", "sum"),
        calls={
            "several axes": residual(2, 3, 4, 5, axis=1),
            "no weight": residual(3, 9).but(without=["weight"]),
        },
    ),
    "gated_feed_forward": Oracle(
        gated_feed_forward,
        typical=gated(3, 5, width=6, inner=11),
        sizeable=gated(7, 40, width=70, inner=140),
        batched=("x", "y"),
        calls={"one row": gated(width=4, inner=3)},
    ),
}
