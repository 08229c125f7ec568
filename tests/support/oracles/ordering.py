"""Sorting, sampling and other uses of random numbers."""

import numpy as np
import torch

from interpreter import REAL
from oracles.records import SPECIAL, TIES, Call, Oracle, sprinkled


def sort(x, *, axis=-1, descending=False):
    return dict(zip(("values", "indices"), x.sort(stable=True, dim=axis, descending=descending)))


def topk(x, *, k, axis=-1, largest=True):
    """`torch.topk` gives the same values, but leaves the order of ties open."""
    stable = {name: y.narrow(axis, 0, k) for name, y in sort(x, axis=axis, descending=largest).items()}
    torch.testing.assert_close(stable["values"], x.topk(k, axis, largest).values, equal_nan=True)
    return stable


def drawn(shape, seed, offset):
    numbers = [REAL["uniform"](seed, int(offset) + position) for position in range(np.prod(shape, dtype=int))]
    return torch.tensor(numbers, dtype=torch.float64).reshape(shape)


def sampled(logits, offset=0, *, k=None, p=None, temperature=1, seed=0):
    chances, tokens = (logits / temperature).softmax(-1).sort(stable=True, descending=True)
    kept = torch.arange(logits.shape[-1]) < k if k else chances.cumsum(-1) - chances < max(p, 1e-300)
    ends = (chances * kept).cumsum(-1)
    ranks = torch.searchsorted(
        ends, drawn(logits.shape[:-1], seed, offset)[..., None] * ends[..., -1:], right=True
    )
    return {"token": tokens.gather(-1, ranks)[..., 0]}


def seeded_dropout(x, offset=0, *, p=0.5, seed):
    return {"y": x * (drawn(x.shape, seed, offset) >= p) / (1 - p if p < 1 else 1)}


def ordered(function, **params):
    def call(*shape, **more):
        return Call({"x": shape}, params | more)

    calls = {
        "the first axis": call(9, 4, axis=0),
        "ties": call(3, 40).but(draws={"x": TIES}),
        "special values": call(3, 40).but(draws={"x": SPECIAL}),
        "no rows": call(0, 5),
    }
    flag = "largest" if params else "descending"
    calls["the other way"] = calls["special values"].but(**{flag: not params})
    return Oracle(function, call(3, 10, 5, 7, axis=1), call(7, 40, 9000), ("x", "values", "indices"), calls)


def sampling(few, many, **params):
    typical = Call({"logits": (3, 10, 50)}, params)
    calls = {
        "a seed and an offset": typical.holding(offset=77).but(seed=-5, temperature=0.5),
        "the likeliest token": typical.but(**few),
        "any token": typical.but(**many),
        "tokens that are ruled out": typical.but(draws={"logits": sprinkled(-np.inf)}, **many),
        "one row": Call({"logits": (50,)}, params),
    }
    return Oracle(sampled, typical, Call({"logits": (7, 9000)}, params), ("logits", "token"), calls)


DROPPED = Call({"x": (3, 10, 5, 7)}, {"p": 0.25, "seed": 42})

ORACLES = {
    "sort": ordered(sort),
    "topk": ordered(topk, k=3),
    "top_k_sampling": sampling({"k": 1}, {"k": 50}, k=8),
    "top_p_sampling": sampling({"p": 0}, {"p": 1}, p=0.75),
    "seeded_dropout": Oracle(
        seeded_dropout,
        typical=DROPPED,
        sizeable=Call({"x": (7, 40, 33, 3)}, {"seed": 2**40}),
        batched=(),
        calls={
            "an offset": DROPPED.holding(offset=2**33 + 1),
            "all": DROPPED.but(p=1),
            "none": DROPPED.but(p=0),
        },
    ),
}
