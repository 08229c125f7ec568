"""Normalisations of each sample."""

import numpy as np
import torch
import torch.nn.functional as F

from oracles.records import Call, Oracle


def statistics(rows, eps):
    mean = rows.mean(-1)
    return {"mean": mean, "rstd": torch.rsqrt((rows - mean[..., None]).square().mean(-1) + eps)}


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


def grouped(*shape, groups):
    return Call({"x": shape, "weight": shape[1:2], "bias": shape[1:2]}, {"groups": groups})


def layered(*shape, axis=-1):
    return Call({"x": shape, "weight": shape[axis:], "bias": shape[axis:]}, {"axis": axis})


def saved(*shape, axis=-1):
    outer, inner = shape[:axis], shape[axis:]
    return Call({"dy": shape, "x": shape, "mean": outer, "rstd": outer, "weight": inner}, {"axis": axis})


def group_norm_backward(dy, x, mean, rstd, weight=None, *, groups):
    weight = x.new_ones(x.shape[1]) if weight is None else weight
    results = torch.ops.aten.native_group_norm_backward(
        dy, x, mean, rstd, weight, *x.shape[:2], x.shape[2:].numel(), groups, [True, True, True]
    )
    return dict(zip(("dx", "dweight", "dbias"), results))


def rms_norm(x, weight=None, *, axis=-1, eps=2**-23):
    rstd = torch.rsqrt(x.flatten(axis).square().mean(-1) + eps)
    return {"y": F.rms_norm(x, x.shape[axis:], weight, eps), "rstd": rstd}


def add_layer_norm(x, residual, weight=None, bias=None, **params):
    normed = layer_norm(x + residual, weight, bias, **params)
    return {"y": normed.pop("y"), "sum": x + residual, **normed}


def saved_groups(*shape, groups):
    saved = dict.fromkeys(("mean", "rstd"), (shape[0], groups))
    return Call({"dy": shape, "x": shape, **saved, "weight": shape[1:2]}, {"groups": groups})


def scaled(*shape, axis=-1):
    return layered(*shape, axis=axis).but(without=["bias"])


def added(*shape, axis=-1):
    return Call({"x": shape, "residual": shape} | layered(*shape, axis=axis).shapes, {"axis": axis})


GROUP_NORM = grouped(3, 30, 5, 7, groups=3)
LAYER_NORM = layered(3, 5, 4, 9, axis=2)
LAYER_NORM_BACKWARD = saved(3, 5, 4, 9, axis=2)

ORACLES = {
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
    "group_norm_backward": Oracle(
        group_norm_backward,
        typical=saved_groups(3, 30, 5, 7, groups=3),
        sizeable=saved_groups(7, 40, 33, 36, groups=4),
        batched=("dy", "x", "mean", "rstd", "dx"),
        calls={
            **{f"{count} groups": saved_groups(2, 12, 7, groups=count) for count in (1, 4, 12)},
            "no spatial axes": saved_groups(3, 24, groups=2),
            "no weight": saved_groups(2, 12, 7, groups=4).but(without=["weight"]),
            "dx alone": saved_groups(2, 12, 7, groups=4).but(outputs=("dx",)),
        },
    ),
    "rms_norm": Oracle(
        rms_norm,
        typical=scaled(3, 5, 4, 9, axis=2),
        sizeable=scaled(7, 40, 33, 36, axis=2),
        batched=("x", "y", "rstd"),
        calls={
            "axis 0": scaled(3, 5, 4, axis=0).but(eps=0.25),
            "no weight": scaled(5, 37).but(without=["weight"]),
            "a row of zeros": scaled(2, 2).holding(x=[[0.0, 0.0], [1.0, 2.0]]),
            "no rows": scaled(0, 8),
        },
    ),
    "add_layer_norm": Oracle(
        add_layer_norm,
        typical=added(3, 5, 4, 9, axis=2),
        sizeable=added(7, 40, 33, 36, axis=2),
        batched=("x", "residual", "y", "sum", "mean", "rstd"),
        calls={
            "axis 0": added(3, 5, 4, axis=0).but(eps=0.25),
            "no weight or bias": added(5, 37).but(without=["weight", "bias"]),
            "y alone": added(5, 37).but(outputs=("y",)),
            "no rows": added(0, 8),
        },
    ),
}
