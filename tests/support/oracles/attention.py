"""Attention and its variants, and the loss that streams as they do."""

import numpy as np
import torch
import torch.nn.functional as F

from oracles.records import FLAGS, Call, Oracle, among, exactly, integers, uniform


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


def distances(query, key):
    """From each query, which stands at the end, back to each key."""
    queries, keys = query.shape[-2], key.shape[-2]
    return torch.arange(keys - queries, keys)[:, None] - torch.arange(keys)


def sliding_window(query, key, value, *, window, scale=None):
    back = distances(query, key)
    return attention(query, key, value, (back >= 0) & (back < window), scale=scale)


def alibi(query, key, value, slope, *, is_causal=True, scale=None):
    back = distances(query, key)
    bias = -slope[:, None, None] * back.abs()
    return attention(query, key, value, (back >= 0) | (not is_causal), bias, scale=scale)


def softcap(query, key, value, *, cap=50, is_causal=True, scale=None):
    key, value = (each.repeat_interleave(query.shape[1] // key.shape[1], 1) for each in (key, value))
    scores = cap * torch.tanh(query @ key.mT * (scale or query.shape[-1] ** -0.5) / cap)
    return {"y": scores.masked_fill((distances(query, key) < 0) & is_causal, -np.inf).softmax(-1) @ value}


def by_document(query, key, value, document, *, is_causal=True, scale=None):
    together = document[:, None, :, None] == document[:, None, None]
    return attention(query, key, value, together, is_causal=is_causal, scale=scale)


def packed(query, key, value, starts, *, is_causal=True, scale=None):
    pieces = zip(
        *(each.transpose(0, 1).tensor_split(starts.sort().values, 1) for each in (query, key, value))
    )
    results = [
        attention(*piece, is_causal=is_causal, scale=scale)["y"] for piece in pieces if piece[0].shape[1]
    ]
    return {"y": torch.cat(results, 1).transpose(0, 1)}


def paged(query, key_pages, value_pages, table, length, *, scale=None):
    key, value = (pages[table].flatten(1, 2).transpose(1, 2) for pages in (key_pages, value_pages))
    seen = torch.arange(key.shape[2]) < length[:, None, None, None]
    return {"y": attention(query[:, :, None], key, value, seen, scale=scale)["y"][:, :, 0]}


def linear_cross_entropy(x, weight, target, *, ignore_index=-100):
    return {"loss": F.cross_entropy(F.linear(x, weight), target, ignore_index=ignore_index, reduction="none")}


def variant(queries, keys, width=8, **further):
    call = heads(2, of_query=4, of_key=2, queries=queries, keys=keys, width=width, **further)
    return call.but(draws={"slope": uniform(0, 1), "document": integers(0, 3)})


def tokens(count, *starts):
    shapes = {"query": (count, 4, 8), "key": (count, 2, 8), "value": (count, 2, 6), "starts": (len(starts),)}
    return Call(shapes, draws={"starts": exactly(starts)})


def cached(*lengths, pages, page):
    shapes = {"query": (len(lengths), 4, 8), "key_pages": (9, page, 2, 8), "value_pages": (9, page, 2, 6)}
    shapes |= {"table": (len(lengths), pages), "length": (len(lengths),)}
    return Call(shapes, draws={"table": integers(0, 9), "length": exactly(lengths)})


def classified(rows, classes, width):
    shapes = {"x": (rows, width), "weight": (classes, width), "target": (rows,)}
    return Call(shapes, draws={"target": among(-100, *range(classes))})


ORACLES = {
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
    "sliding_window_attention": Oracle(
        sliding_window,
        typical=variant(5, 7).but(window=3),
        sizeable=variant(150, 170, 40).but(window=45),
        batched=(),
        calls={
            "only its own key": variant(5, 7).but(window=1),
            "a window longer than the keys": variant(7, 7).but(window=100, scale=0.75),
        },
    ),
    "alibi_attention": Oracle(
        alibi,
        typical=variant(5, 7, slope=(4,)),
        sizeable=variant(150, 170, 40, slope=(4,)),
        batched=(),
        calls={
            "both ways": variant(5, 7, slope=(4,)).but(is_causal=False),
            "one query": variant(1, 9, slope=(4,)),
        },
    ),
    "softcap_attention": Oracle(
        softcap,
        typical=variant(5, 7).but(cap=1.5),
        sizeable=variant(150, 170, 40).but(cap=2),
        batched=(),
        calls={"both ways": variant(5, 7).but(is_causal=False, cap=0.5), "the default cap": variant(7, 7)},
    ),
    "document_attention": Oracle(
        by_document,
        typical=variant(7, 7, document=(2, 7)),
        sizeable=variant(150, 150, 40, document=(2, 150)),
        batched=(),
        calls={"both ways": variant(7, 7, document=(2, 7)).but(is_causal=False)},
    ),
    "packed_attention": Oracle(
        packed,
        typical=tokens(11, 0, 4, 5),
        sizeable=tokens(300, 0, 70, 71, 200),
        batched=(),
        calls={
            "both ways": tokens(11, 0, 4, 5).but(is_causal=False),
            "an empty sequence, and a last entry for the end": tokens(11, 0, 4, 4, 11),
        },
    ),
    "paged_attention": Oracle(
        paged,
        typical=cached(7, 12, 1, pages=3, page=4),
        sizeable=cached(300, 17, 512, pages=32, page=16),
        batched=(),
        calls={"a sequence without tokens": cached(0, 5, pages=2, page=3).but(scale=0.75)},
    ),
    "linear_cross_entropy": Oracle(
        linear_cross_entropy,
        typical=classified(9, 21, 7),
        sizeable=classified(70, 1000, 300),
        batched=(),
        calls={"one class": classified(5, 1, 3), "no tokens": classified(0, 4, 3)},
    ),
}
