"""Matrix products and attention."""

import numpy as np
import torch
import torch.nn.functional as F

from oracles.records import FLAGS, Call, Oracle, among


def linear(x, weight, bias=None):
    return {"y": F.linear(x, weight, bias)}


def bmm(x, mat2):
    return {"y": torch.matmul(x, mat2)}


def dense(*shape, features):
    return Call({"x": shape, "weight": (features, shape[-1]), "bias": (features,)})


def matrices(*batch, n, m, p):
    return Call({"x": (*batch, n, m), "mat2": (*batch, m, p)})


def attention(query, key, value, attn_mask=None, attn_bias=None, *, is_causal=False, scale=None):
    """PyTorch takes one kind of mask at a time, so several are merged."""
    mask = attn_mask if attn_bias is None else attn_bias
    if attn_mask is not None and attn_bias is not None:
        mask = torch.where(attn_mask, attn_bias, -np.inf)
    if is_causal and mask is not None:
        visible = torch.ones(query.shape[-2], key.shape[-2], dtype=bool).tril()
        mask, is_causal = visible & mask if attn_bias is None else torch.where(visible, mask, -np.inf), False
    options = {"is_causal": is_causal, "scale": scale, "enable_gqa": True}
    return {"y": F.scaled_dot_product_attention(query, key, value, mask, **options)}


def heads(*batch, of_query, of_key, queries, keys, width=8, value_width=6, **masks):
    shapes = {
        "query": (*batch, of_query, queries, width),
        "key": (*batch, of_key, keys, width),
        "value": (*batch, of_key, keys, value_width),
    }
    return Call(shapes | masks, draws={"attn_mask": FLAGS})


def attending(**masks):
    return heads(2, of_query=6, of_key=2, queries=5, keys=7, **masks)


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
    "scaled_dot_product_attention": Oracle(
        attention,
        typical=attending(attn_bias=(2, 6, 5, 7)),
        sizeable=heads(7, of_query=4, of_key=2, queries=70, keys=133, width=40).but(is_causal=True),
        batched=(),
        calls={
            "no mask, and a scale": attending().but(scale=0.75),
            "causal": attending().but(is_causal=True),
            "causal, with more queries than keys": heads(of_query=2, of_key=2, queries=7, keys=4).but(
                is_causal=True
            ),
            "a mask for all heads": attending(attn_mask=(5, 7)),
            "a mask of the keys": attending(attn_mask=(2, 1, 1, 7)).but(is_causal=True),
            "a mask for each head, and a bias": attending(attn_mask=(6, 5, 7), attn_bias=(2, 1, 5, 7)),
            "rows that a mask hides": attending(attn_mask=(6, 5, 1)),
            "rows that a bias hides": attending(attn_bias=(6, 5, 1)).but(
                draws={"attn_bias": among(-np.inf, 0.5)}
            ),
            "one head of keys": heads(2, 3, of_query=4, of_key=1, queries=1, keys=9),
            "no keys": heads(2, of_query=2, of_key=2, queries=3, keys=0),
            "no queries": heads(2, of_query=2, of_key=2, queries=0, keys=3),
        },
    ),
}
