"""Activations, softmax, dropout and rotary embedding."""

import numpy as np
import torch
import torch.nn.functional as F

from oracles.records import FLAGS, SPATIAL, SPECIAL, TIES, Call, Oracle, among, gradients, sprinkled, uniform
from oracles.reductions import along


def prelu_backward(dy, x, weight):
    return dict(zip(("dx", "dweight"), gradients(F.prelu, dy, x, weight)))


def sloped(*shape, slopes):
    return Call({"dy": shape, "x": shape, "weight": (slopes,)})


def prelu(x, weight):
    return {"y": F.prelu(x, weight)}


def activation(x, *, function="relu", max_val=6, **params):
    special = {
        "clipped_relu": lambda x: F.hardtanh(x, 0, max_val),
        "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    }
    return {"y": (special.get(function) or getattr(F, function))(x, **params)}


def on_axis(function):
    return lambda x, axis=-1: {"y": function(x, axis)}


def from_result(backward):
    return lambda dy, y, axis=-1: {"dx": backward(dy, y, axis, y.dtype)}


def dropout(x, mask, *, p=0.5):
    """PyTorch takes a given mask only in the backward operator, which is the same product."""
    return {"y": torch.ops.aten.native_dropout_backward(x, mask.expand_as(x), 1 / (1 - p) if p < 1 else 0)}


def rotary_embedding(x, cos, sin, *, interleaved=False):
    """Each pair is a complex number, and is multiplied by cos + i sin."""
    pairs = cos.shape[-1]
    turned, kept = x[..., : 2 * pairs], x[..., 2 * pairs :]
    shape, axis = ((pairs, 2), -1) if interleaved else ((2, pairs), -2)
    product = torch.complex(*turned.unflatten(-1, shape).unbind(axis)) * torch.complex(cos, sin)
    return {"y": torch.cat([torch.stack([product.real, product.imag], axis).flatten(-2), kept], -1)}


def slopes_of(*shape, slopes):
    return sloped(*shape, slopes=slopes).but(without=["dy"])


def gated(*shape):
    return Call({"gate": shape, "x": shape})


def masked(*shape, **params):
    return Call({"x": shape, "mask": shape}, params, draws={"mask": FLAGS})


def turned(*shape, pairs, batch=()):
    return Call({"x": shape, **dict.fromkeys(("cos", "sin"), (*batch, shape[-2], pairs))})


def softmax_row(function):
    calls = {
        "the first axis": along(6, 5, 3, axis=0),
        "long rows": along(2, 8200),
        "large logits": along(9, 5).but(draws={"x": among(-1e4, 1e4, 1e4 + 1)}),
        "masked by -inf": along(40, 3).but(draws={"x": among(-np.inf, -np.inf, 0.0, 1.0)}),
        "special values": along(40, 5).but(draws={"x": SPECIAL}),
        "no rows": along(0, 5),
        "empty rows": along(3, 0),
    }
    return Oracle(on_axis(function), along(3, 13, 4, 5, axis=1), along(7, 40, 1031), ("x", "y"), calls)


def softmax_backward_row(backward, results):
    def saved(*shape, **params):
        return Call({"dy": shape, "y": shape}, params, draws={"y": results})

    calls = {"the first axis": saved(6, 5, 3, axis=0), "long rows": saved(2, 8200), "no rows": saved(0, 5)}
    typical, sizeable = saved(3, 13, 4, 5, axis=1), saved(7, 40, 1031)
    return Oracle(from_result(backward), typical, sizeable, ("dy", "y", "dx"), calls)


FUNCTIONS = {
    "relu": {},
    "leaky_relu": {"negative_slope": 0.25},
    "clipped_relu": {"max_val": 1},
    "elu": {"alpha": 1.5},
    "gelu": {},
    "gelu_tanh": {},
    "silu": {},
    "softplus": {"beta": 2, "threshold": 1},
    "sigmoid": {},
    "tanh": {},
}
EDGES = sprinkled(np.nan, np.inf, -np.inf, 0.0, 1.0, 6.0, 30.0, -30.0)


PRELU = sloped(3, 10, 5, 7, slopes=10)

ORACLES = {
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
    "prelu": Oracle(
        prelu,
        typical=slopes_of(3, 10, 5, 7, slopes=10),
        sizeable=slopes_of(7, 40, 33, 36, slopes=40),
        batched=("x", "y"),
        calls={
            "rank 1": slopes_of(37, slopes=1),
            "shared": slopes_of(3, 5, 19, slopes=1),
            "zeros": slopes_of(3, 5, 19, slopes=5).but(draws={"x": TIES}),
            "special values": slopes_of(3, 5, 19, slopes=5).but(draws={"x": SPECIAL}),
            "no samples": slopes_of(0, 3, 4, slopes=3),
        },
    ),
    "activation": Oracle(
        activation,
        typical=along(3, 10, 5, 7, function="gelu"),
        sizeable=along(7, 40, 33, 36, function="silu"),
        batched=("x", "y"),
        calls={
            **{name: along(301, function=name, **params) for name, params in FUNCTIONS.items()},
            **{
                f"{name} at its edges": along(301, function=name).but(draws={"x": EDGES})
                for name in FUNCTIONS
            },
            "a scalar": along(),
            "no elements": along(0, 3),
        },
    ),
    "glu": Oracle(
        on_axis(F.glu),
        typical=along(3, 10, 5, 7, axis=1),
        sizeable=along(7, 40, 1032),
        batched=("x", "y"),
        calls={
            "the first axis": along(6, 5, axis=0),
            "special values": along(20, 6).but(draws={"x": SPECIAL}),
            "no rows": along(0, 4),
        },
    ),
    "swiglu": Oracle(
        lambda gate, x: {"y": F.silu(gate) * x},
        typical=gated(3, 10, 5, 7),
        sizeable=gated(7, 40, 1032),
        batched=("gate", "x", "y"),
        calls={"one axis": gated(37), "no elements": gated(0, 4)},
    ),
    "softmax": softmax_row(torch.softmax),
    "log_softmax": softmax_row(torch.log_softmax),
    "softmax_backward": softmax_backward_row(torch.ops.aten._softmax_backward_data, uniform(0, 0.2)),
    "log_softmax_backward": softmax_backward_row(torch.ops.aten._log_softmax_backward_data, uniform(-6, -2)),
    "dropout": Oracle(
        dropout,
        typical=masked(3, 10, 5, 7, p=0.25),
        sizeable=masked(7, 40, 33, 36),
        batched=("x", "mask", "y"),
        calls={
            "whole channels": Call({"x": (3, 5, 4, 6), "mask": (3, 5, 1, 1)}, draws={"mask": FLAGS}),
            "p = 0": masked(37, p=0),
            "p = 1": masked(37, p=1),
            "a dropped NaN stays": masked(99).but(draws={"x": SPECIAL}),
            "no elements": masked(0, 3),
        },
    ),
    "rotary_embedding": Oracle(
        rotary_embedding,
        typical=turned(2, 3, 5, 12, pairs=6),
        sizeable=turned(7, 8, 70, 64, pairs=32),
        batched=("x", "y"),
        calls={
            "interleaved": turned(5, 12, pairs=6).but(interleaved=True),
            "angles for each sample": turned(2, 3, 5, 12, pairs=6, batch=(2, 1)),
            "partial": turned(5, 13, pairs=4),
            "partial and interleaved": turned(5, 13, pairs=4).but(interleaved=True),
            "no positions": turned(0, 4, pairs=2),
        },
    ),
}
