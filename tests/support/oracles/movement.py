"""Look-ups, joins, binary operations and quantisation."""

import numpy as np
import torch
import torch.ao.quantization.fx._decomposed  # registers torch.ops.quantized_decomposed
import torch.nn.functional as F

from oracles.records import SPECIAL, TIES, Call, Oracle, among, integers, uniform


def embedding(indices, weight):
    return {"y": F.embedding(indices, weight)}


def embedding_backward(dy, indices, *, num_weights, padding_idx=-1, scale_grad_by_freq=False):
    backward = torch.ops.aten.embedding_dense_backward
    return {"dweight": backward(dy, indices, num_weights, padding_idx, scale_grad_by_freq)}


def cat(x, other, *, axis=0):
    return {"y": torch.cat([x, other], axis)}


def looked_up(*tokens, rows, width, dtype=np.int64):
    return Call({"indices": tokens, "weight": (rows, width)}, draws={"indices": integers(0, rows, dtype)})


def scattered(*tokens, rows, width, dtype=np.int64):
    shapes = {"dy": (*tokens, width), "indices": tokens}
    return Call(shapes, {"num_weights": rows}, draws={"indices": integers(0, rows, dtype)})


def tables(make):
    return {
        "int32 indices": make(19, rows=5, width=8, dtype=np.int32),
        "one index": make(rows=5, width=3),
        "more rows than tokens": make(4, rows=300, width=3),
        "no tokens": make(0, rows=5, width=3),
    }


def pair(x, other, **params):
    return Call({"x": x, "other": other}, params)


def binary(x, other, *, function="add", **params):
    return {"y": getattr(torch, function)(x, other, **params)}


def as_channels(x, scale, zero_point):
    """Makes each element a channel, for PyTorch's per-channel operators."""
    zero_point = torch.tensor(0, dtype=torch.int8) if zero_point is None else zero_point
    return [tensor.expand_as(x).flatten() for tensor in (x, scale, zero_point)]


def quantize(x, scale, zero_point=None):
    values, scales, zeros = as_channels(x, scale, zero_point)
    limits = torch.iinfo(zeros.dtype)
    y = torch.ops.quantized_decomposed.quantize_per_channel(
        values.float(), scales.float(), zeros.long(), 0, limits.min, limits.max, zeros.dtype
    )
    return {"y": y.reshape(x.shape)}


def dequantize(x, scale, zero_point=None):
    values, scales, zeros = as_channels(x, scale, zero_point)
    limits = torch.iinfo(x.dtype)
    y = torch.ops.quantized_decomposed.dequantize_per_channel(
        values, scales.detach(), zeros.long(), 0, limits.min, limits.max, x.dtype, out_dtype=torch.float64
    )
    # That operator has no derivative. It is proportional to the scales, as this factor of 1 tells autograd.
    return {"y": (y * (scales / scales.detach())).reshape(x.shape)}


def quantised(*shape, shared, x, dtype=np.int8):
    zeros = integers(-9, 9, dtype) if dtype == np.int8 else integers(120, 136, dtype)
    draws = {"x": x, "scale": among(0.03125, 0.25, 0.75), "zero_point": zeros}
    return Call({"x": shape, "scale": shared, "zero_point": shared}, draws=draws)


def quantising_row(function, signed, unsigned, **more):
    typical = quantised(3, 10, 5, 7, shared=(10, 1, 1), x=signed)
    calls = {
        "one scale": quantised(301, shared=(), x=signed),
        "uint8": quantised(9, 31, shared=(9, 1), x=unsigned, dtype=np.uint8),
        "no zero point": typical.but(without=["zero_point"]),
        "no elements": quantised(0, 3, shared=(), x=signed),
    }
    return Oracle(function, typical, quantised(7, 40, 33, 36, shared=(), x=signed), ("x", "y"), calls | more)


# None of these is near a tie at any of the scales, so every right kernel rounds them alike.
FLOATS = among(*np.arange(-100, 100) * 0.75, *np.arange(-20, 20) * 0.25 + 0.0625)
OPERATIONS = ("add", "sub", "mul", "div", "pow", "maximum", "minimum")


SCATTER = scattered(3, 9, rows=11, width=10)

ORACLES = {
    "embedding": Oracle(
        embedding,
        typical=looked_up(3, 9, rows=11, width=10),
        sizeable=looked_up(7, 140, rows=500, width=300),
        batched=("indices", "y"),
        calls=tables(looked_up),
    ),
    "embedding_backward": Oracle(
        embedding_backward,
        typical=SCATTER,
        sizeable=scattered(7, 140, rows=500, width=300),
        batched=("dy", "indices"),
        calls={
            **tables(scattered),
            "a padding row": SCATTER.but(padding_idx=4),
            "scaled by frequency": SCATTER.but(scale_grad_by_freq=True, padding_idx=0),
        },
    ),
    "cat": Oracle(
        cat,
        typical=pair((3, 4, 5, 6), (3, 7, 5, 6), axis=1),
        sizeable=pair((7, 40, 33, 36), (7, 24, 33, 36), axis=1),
        batched=("x", "other", "y"),
        calls={
            "the first axis": pair((2, 5), (3, 5)),
            "the last axis": pair((2, 3, 5), (2, 3, 14), axis=-1),
            "vectors": pair((37,), (1,)),
            "x is empty": pair((2, 0), (2, 3), axis=1),
            "other is empty": pair((2, 3), (0, 3)),
        },
    ),
    "binary": Oracle(
        binary,
        typical=pair((3, 10, 1, 7), (10, 5, 1), function="mul"),
        sizeable=pair((7, 40, 33, 36), (40, 1, 1)),
        batched=("x", "y"),
        calls={
            **{
                name: pair((5, 1, 7), (3, 7), function=name).but(draws={"x": uniform(0.5, 2)})
                for name in OPERATIONS
            },
            **{
                f"{name} of special values": pair((301,), (301,), function=name).but(
                    draws={"x": SPECIAL, "other": SPECIAL}
                )
                for name in OPERATIONS
            },
            "alpha": pair((5, 7), (5, 7), function="sub", alpha=2.5),
            "whole powers": pair((99,), (99,), function="pow").but(draws={"x": TIES, "other": TIES}),
            "a scalar and a matrix": pair((), (3, 4), function="div"),
            "no elements": pair((0, 1), (4,)),
        },
    ),
    "quantize": quantising_row(
        quantize,
        FLOATS,
        FLOATS,
        ties=quantised(shared=(), x=None).holding(x=[0.25, 0.75, -0.25, 1.25, np.inf, -np.inf], scale=0.5),
    ),
    "dequantize": quantising_row(dequantize, integers(-128, 128, np.int8), integers(0, 256, np.uint8)),
}
