"""Matrix products."""

import torch
import torch.nn.functional as F

from oracles.records import Call, Oracle


def linear(x, weight, bias=None):
    return {"y": F.linear(x, weight, bias)}


def bmm(x, mat2):
    return {"y": torch.matmul(x, mat2)}


def dense(*shape, features):
    return Call({"x": shape, "weight": (features, shape[-1]), "bias": (features,)})


def matrices(*batch, n, m, p):
    return Call({"x": (*batch, n, m), "mat2": (*batch, m, p)})


ORACLES = {
    "linear": Oracle(
        linear,
        typical=dense(3, 5, 19, features=11),
        sizeable=dense(7, 40, 300, features=133),
        batched=("x", "y"),
        calls={
            "a vector": dense(19, features=11),
            "no bias": dense(5, 19, features=11).but(without=["bias"]),
            "no rows": dense(0, 4, features=3),
            "no features in": dense(2, 0, features=3),
        },
    ),
    "bmm": Oracle(
        bmm,
        typical=matrices(3, n=5, m=19, p=11),
        sizeable=matrices(7, n=140, m=70, p=133),
        batched=("x", "mat2", "y"),
        calls={
            "no batch axis": matrices(n=5, m=19, p=11),
            "two batch axes": matrices(2, 3, n=5, m=4, p=1),
            "batches that broadcast": Call({"x": (2, 1, 5, 4), "mat2": (3, 4, 6)}),
            "no matrices": matrices(0, n=2, m=3, p=4),
            "no terms": matrices(2, n=2, m=0, p=4),
        },
    ),
}
