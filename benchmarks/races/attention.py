"""Attention, its variants, decoding, and the loss of a language model."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from harness.cases import BF16, F16, F32, Case, Input, Op, Peer, batch, by
from opsmith.core.dtypes import TOKENS, Array, DType
from races.calls import I64, Maker, call
from races.training import with_gradient

PLAIN = "scaled_dot_product_attention"
LENGTHS = (512, 1024, 2048, 4096, 8192, 16384)
HELD_OUT = (2048, 8192)
WINDOW, CAP = 1024, 30.0


def _heads(length: int, size: int, dtype: DType, scale: float) -> dict[str, Input]:
    """A batch of 16,384 tokens, with 2,048 features each."""
    shape = (batch(16384 // length, scale), batch(2048 // size, min(4 * scale, 1)), length, size)
    return dict.fromkeys(("query", "key", "value"), Input(shape, dtype))


def _on(backend: SDPBackend, **options: Any) -> Peer:
    def peer(*inputs: Any) -> Any:
        with sdpa_kernel(backend):
            return F.scaled_dot_product_attention(*inputs, **options)

    return peer


def _case(op: str, inputs: dict[str, Input], params: dict[str, Any], peer: Peer, **others: Any) -> Case:
    first, second, *_ = inputs.values()
    words = [op.removeprefix("scaled_dot_product_"), *dict.fromkeys((by(first.shape), by(second.shape)))]
    name = " ".join([*words, *["causal"] * params.get("is_causal", False), TOKENS[first.dtype]])
    ours = Op(op, params, ("loss" if op == "linear_cross_entropy" else "y",))
    return Case(name, first.dtype, inputs, ours, [peer], **{"read_whole": False} | others)


def forward(scale: float) -> Iterator[Case]:
    """Against FlashAttention-2, with cuDNN as the rival."""
    for length, size, causal, dtype in itertools.product(LENGTHS, (64, 128), (False, True), (F16, BF16)):
        flash, cudnn = (
            _on(each, is_causal=causal) for each in (SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION)
        )
        others = {"rival": cudnn, "held_out": length in HELD_OUT, "means": ["attention"]}
        yield _case(PLAIN, _heads(length, size, dtype, scale), {"is_causal": causal}, flash, **others)


def training(scale: float) -> Iterator[Case]:
    return map(with_gradient, forward(scale))


def float32(scale: float) -> Iterator[Case]:
    """PyTorch's own choice is its fastest back end here. On a CPU, use `--scale 0.0625`."""
    for length, size, causal in itertools.product((512, 2048, 4096), (64, 128), (False, True)):
        peer = functools.partial(F.scaled_dot_product_attention, is_causal=causal)
        others = {"held_out": length in HELD_OUT, "means": ["float32 attention"]}
        case = _case(PLAIN, _heads(length, size, F32, scale), {"is_causal": causal}, peer, **others)
        yield from (case, with_gradient(case))


def decoding(scale: float) -> Iterator[Case]:
    """Against the fastest of PyTorch's back ends, with the heads of Llama 3 8B and of Qwen2.5-0.5B."""
    backends = SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION
    flash, cudnn = (_on(each, enable_gqa=True) for each in backends)
    usual = functools.partial(F.scaled_dot_product_attention, enable_gqa=True)  # It takes less host time.
    for keys, count, (heads, groups, size, dtype) in itertools.product(
        (1000, 2500, 6000, 16000, 32000, 64000), (1, 16), ((32, 8, 128, BF16), (14, 2, 64, F16))
    ):
        cache = Input((batch(count, scale), groups, keys, size), dtype)
        inputs = {"query": Input((cache.shape[0], heads, 1, size), dtype), "key": cache, "value": cache}
        others = {"gpu_peers": [flash, cudnn], "held_out": keys in (2500, 32000), "read_whole": True}
        yield _case(PLAIN, inputs, {}, usual, means=["decoding"], **others)


@dataclass(frozen=True)
class Documents(Input):
    """Each sequence has a few, of lengths that no tile divides."""

    def block(self, seed: int) -> Array:
        length = self.shape[-1]
        return np.searchsorted(np.array([0.07, 0.3, 0.36, 0.71]) * length, np.arange(length))


def _flex(mask: Callable[..., Any], score: Callable[..., Any] | None = None) -> Peer:
    """Both take the further inputs first. The block mask is made once, and is not timed."""
    compiled = torch.compile(flex_attention, dynamic=False)
    made: list[Any] = []

    def peer(query: Any, key: Any, value: Any, *further: Any) -> Any:
        if not made:
            torch.compiler.reset()  # Else the cases run into the limit on recompiling.
            length, constants = query.shape[2], [each.detach() for each in further]
            blocks = create_block_mask(
                lambda b, h, q, k: mask(*constants, q, k), None, None, length, length, query.device
            )
            made.extend([score and (lambda s, b, h, q, k: score(*constants, s, h, q, k)), blocks])
        return compiled(query, key, value, *made)

    return peer


def variants(scale: float) -> Iterator[Case]:
    """Against compiled FlexAttention. Each is causal."""
    for length, size, dtype in (
        (2048, 64, F16),
        (4096, 128, BF16),
        (16384, 64, BF16),
        (8192, 128, F16),
        (4096, 64, BF16),
        (2048, 128, BF16),
    ):
        heads = _heads(length, size, dtype, scale)
        count, width = heads["query"].shape[:2]
        for op, further, params, mask, score in (
            ("sliding_window", {}, {"window": WINDOW}, lambda q, k: (q >= k) & (q - k < WINDOW), None),
            (
                "alibi",
                {"slope": Input((width,), dtype, ranges=((0.004, 0.5),))},
                {},
                lambda slope, q, k: q >= k,
                lambda slope, s, h, q, k: s - slope[h].float() * (q - k),
            ),
            ("softcap", {}, {"cap": CAP}, lambda q, k: q >= k, lambda s, h, q, k: CAP * (s / CAP).tanh()),
            (
                "document",
                {"document": Documents((count, length), I64)},
                {},
                lambda document, q, k: (document[0, q] == document[0, k]) & (q >= k),
                None,
            ),
        ):
            held_out = (length, size) in ((8192, 128), (4096, 64))
            others = {"held_out": held_out, "means": ["variants", op], "compiles": True}
            cases = (
                _case(f"{op}_attention", heads | further, params, _flex(mask, score), **others)
                for _ in range(2)
            )
            yield from (next(cases), with_gradient(next(cases), differentiated=3))


def _loss(x: Any, weight: Any, target: Any) -> Any:
    """The logits are in float32, as in `transformers`."""
    return F.cross_entropy(F.linear(x, weight).float(), target, reduction="none")


def loss(scale: float) -> Iterator[Case]:
    for tokens, width, held_out in ((8192, 2048, False), (16384, 4096, False), (12288, 3072, True)):
        rows, classes = batch(tokens, scale), batch(128000, min(4 * scale, 1))
        inputs = {
            "x": Input((rows, width), BF16),
            "weight": Input((classes, width), BF16, ranges=((-0.05, 0.05),)),
        }
        inputs["target"] = Input((rows,), I64, ranges=((0, classes),))
        yield with_gradient(
            _case("linear_cross_entropy", inputs, {}, _loss, held_out=held_out, means=["the loss"])
        )


def _distances(query: Any) -> Any:
    positions = torch.arange(query.shape[-2], device=query.device)
    return positions[:, None] - positions


def _windowed(q: Any, k: Any, v: Any) -> Any:
    return F.scaled_dot_product_attention(q, k, v, (_distances(q) >= 0) & (_distances(q) < 128))


def _sloped(q: Any, k: Any, v: Any, slope: Any) -> Any:
    bias = (-slope[:, None, None] * _distances(q)).masked_fill(_distances(q) < 0, -torch.inf)
    return F.scaled_dot_product_attention(q, k, v, bias[None])


def _capped(q: Any, k: Any, v: Any) -> Any:
    scores = 50 * (q @ k.mT * (q.shape[-1] ** -0.5 / 50)).tanh()
    return scores.masked_fill(_distances(q) < 0, -torch.inf).softmax(-1) @ v


def _by_document(q: Any, k: Any, v: Any, document: Any) -> Any:
    together = document[:, None, :, None] == document[:, None, None]
    return F.scaled_dot_product_attention(q, k, v, together & (_distances(q) >= 0))


def _packed(q: Any, k: Any, v: Any, starts: Any) -> Any:
    """Its sequences are equally long, so that one call takes them all."""
    heads = (each.unflatten(0, (len(starts), -1)).transpose(1, 2) for each in (q, k, v))
    return F.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2)


def _paged(q: Any, keys: Any, values: Any, table: Any, length: Any) -> Any:
    k, v = (pages[table].flatten(1, 2).transpose(1, 2) for pages in (keys, values))
    seen = torch.arange(k.shape[2], device=q.device) < length[:, None, None, None]
    return F.scaled_dot_product_attention(q.unflatten(1, (k.shape[1], -1)), k, v, seen)


@dataclass(frozen=True)
class Starts(Input):
    def block(self, seed: int) -> Array:
        return 512 * np.arange(self.shape[0])


def catalogue(t: Maker) -> Iterator[Case]:
    """One call of each operator, against what eager mode offers."""
    count, own = t.batch(8), {"read_whole": False}
    heads = dict.fromkeys(("query", "key", "value"), t(count, 16, 512, 64))
    causal = functools.partial(F.scaled_dot_product_attention, is_causal=True)
    yield call(PLAIN, heads, causal, params={"is_causal": True}, **own)
    yield call("sliding_window_attention", heads, _windowed, params={"window": 128}, **own)
    yield call("alibi_attention", heads | {"slope": t(16, between=(0.004, 0.5))}, _sloped, **own)
    yield call("softcap_attention", heads, _capped, **own)
    yield call("document_attention", heads | {"document": Documents((count, 512), I64)}, _by_document, **own)
    tokens = dict.fromkeys(heads, t(count * 512, 16, 64))
    yield call("packed_attention", tokens | {"starts": Starts((count,), I64)}, _packed, **own)
    pages = t(count * 256, 16, 8, 128)
    inputs = {"query": t(count, 32, 128), "key_pages": pages, "value_pages": pages}
    inputs["table"] = t(count, 256, between=(0, count * 256), dtype=I64)
    yield call(
        "paged_attention", inputs | {"length": t(count, between=(2000, 4096), dtype=I64)}, _paged, **own
    )
    inputs = {"x": t(t.batch(2048), 1024), "weight": t(32000, 1024, between=(-0.05, 0.05))}
    inputs["target"] = t(t.batch(2048), between=(0, 32000), dtype=I64)
    yield call("linear_cross_entropy", inputs, _loss, "loss", **own)
