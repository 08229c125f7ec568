"""Normalisations of each channel, and across channels."""

import numpy as np
import torch
import torch.nn.functional as F

from oracles.layer_norms import statistics
from oracles.records import SPATIAL, SPECIAL, Call, Oracle, uniform


def batch_norm(x, running_mean=None, running_var=None, weight=None, bias=None, *, momentum=0.1, eps=1e-5):
    new_mean = x.new_zeros(x.shape[1]) if running_mean is None else running_mean.detach().clone()
    new_var = x.new_ones(x.shape[1]) if running_var is None else running_var.detach().clone()
    y = F.batch_norm(x, new_mean, new_var, weight, bias, True, momentum, eps)
    saved = statistics(x.transpose(0, 1).flatten(1), eps)
    return {"y": y, **saved, "new_running_mean": new_mean, "new_running_var": new_var}


def batch_norm_inference(x, running_mean, running_var, weight=None, bias=None, *, eps=1e-5):
    return {"y": F.batch_norm(x, running_mean, running_var, weight, bias, eps=eps)}


def batch_norm_backward(dy, x, mean, rstd, weight=None):
    weight = x.new_ones(x.shape[1]) if weight is None else weight
    results = torch.ops.aten.native_batch_norm_backward(
        dy, x, weight, None, None, mean, rstd, True, 0.0, [True, True, True]
    )
    return dict(zip(("dx", "dweight", "dbias"), results))


def instance_norm(x, weight=None, bias=None, *, eps=1e-5):
    y = F.instance_norm(x, weight=weight, bias=bias, eps=eps) if x.numel() else x
    return {"y": y, **statistics(x.flatten(2), eps)}


def local_response_norm(x, *, size, **params):
    return {"y": F.local_response_norm(x, size, **params)}


def running(*shape):
    channels = dict.fromkeys(("running_mean", "running_var", "weight", "bias"), shape[1:2])
    return Call({"x": shape, **channels}, draws={"running_var": uniform(0.5, 2)})


def saved(*shape):
    return Call({"dy": shape, "x": shape, **dict.fromkeys(("mean", "rstd", "weight"), shape[1:2])})


def instances(*shape):
    return Call({"x": shape, "weight": shape[1:2], "bias": shape[1:2]})


def neighbours(*shape, size):
    return Call({"x": shape}, {"size": size, "alpha": 0.5})


def each_rank(make, shapes=SPATIAL[:4]):
    return {f"{len(shape) - 2} spatial axes": make(*shape) for shape in shapes}


BATCH = running(3, 10, 5, 7)

ORACLES = {
    "batch_norm": Oracle(
        batch_norm,
        typical=BATCH,
        sizeable=running(7, 40, 33, 36),
        batched=(),
        calls={
            **each_rank(running),
            "momentum and eps": BATCH.but(momentum=0.75, eps=0.25),
            "x alone": BATCH.but(without=["running_mean", "running_var", "weight", "bias"]),
            "two values for each channel": running(2, 3),
            "float16 with float32 statistics": BATCH.but(dtypes={"x": np.float16}),
            "no samples": running(0, 3, 4),
        },
    ),
    "batch_norm_inference": Oracle(
        batch_norm_inference,
        typical=BATCH,
        sizeable=running(7, 40, 33, 36),
        batched=("x", "y"),
        calls={
            **each_rank(running),
            "eps": BATCH.but(eps=0.25),
            "no weight or bias": BATCH.but(without=["weight", "bias"]),
            "one value for each channel": running(1, 3),
            "special values": BATCH.but(draws={"x": SPECIAL}),
            "no samples": running(0, 3, 4),
        },
    ),
    "batch_norm_backward": Oracle(
        batch_norm_backward,
        typical=saved(3, 10, 5, 7),
        sizeable=saved(7, 40, 33, 36),
        batched=(),
        calls={
            **each_rank(saved),
            "no weight": saved(3, 10, 5, 7).but(without=["weight"]),
            "dx alone": saved(3, 10, 5, 7).but(outputs=("dx",)),
        },
    ),
    "instance_norm": Oracle(
        instance_norm,
        typical=instances(3, 10, 5, 7),
        sizeable=instances(7, 40, 33, 36),
        batched=("x", "y", "mean", "rstd"),
        calls={
            **each_rank(instances, SPATIAL[1:4]),
            "no weight or bias": instances(3, 10, 5, 7).but(without=["weight", "bias"], eps=0.25),
            "no samples": instances(0, 3, 4),
        },
    ),
    "local_response_norm": Oracle(
        local_response_norm,
        typical=neighbours(3, 10, 5, 7, size=5),
        sizeable=neighbours(7, 40, 33, 36, size=5),
        batched=("x", "y"),
        calls={
            "an even window": neighbours(2, 7, 5, size=4).but(beta=1.5, k=2),
            "a window of one": neighbours(2, 7, 5, size=1),
            "a window past the channels": neighbours(2, 3, 2, 3, 4, size=9),
            "defaults": Call({"x": (2, 7, 5)}, {"size": 3}),
            "no samples": neighbours(0, 3, 4, size=3),
        },
    ),
}
