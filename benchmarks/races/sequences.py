"""The catalogue's cases of recurrences, sorts and random numbers, with several shapes each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from harness.cases import Case, by
from races.calls import I64, Maker, call

# Steps, batch and width; then steps, batch, classes and labels; then rows and their length.
LAYERS = ((100, 64, 512), (35, 20, 650), (256, 32, 256), (50, 128, 1024), (512, 8, 128), (128, 1, 512))
ALIGNMENTS = (
    (150, 64, 29, 40),
    (800, 16, 29, 200),
    (50, 256, 80, 20),
    (400, 32, 1024, 80),
    (200, 8, 5000, 30),
    (32, 512, 37, 12),
)
ROWS = ((4096, 1024), (64, 32000), (1, 128256), (65536, 64), (512, 8192), (16, 1 << 20))


def _layer(name: str, x: Any, *weights: Any) -> Any:
    start = x.new_zeros(1, x.shape[1], weights[1].shape[1])
    function = getattr(torch, "rnn_tanh" if name == "rnn" else name)
    return function(
        x, [start, start] if name == "lstm" else start, weights, True, 1, 0.0, False, False, False
    )[0]


def _scan(x: Any, delta: Any, a: Any, b: Any, c: Any) -> Any:
    h, results = 0, []
    for t in range(x.shape[1]):
        h = (delta[:, t, :, None] * a).exp() * h + (delta[:, t] * x[:, t])[..., None] * b[:, t, None]
        results.append((h * c[:, t, None]).sum(-1))
    return torch.stack(results, 1)


def _ctc(log_probs: Any, targets: Any) -> Any:
    steps, batch, _ = log_probs.shape
    lengths = [steps] * batch, [targets.shape[1]] * batch
    return F.ctc_loss(log_probs.float(), targets, *lengths, reduction="none").to(log_probs.dtype)


def recurrent(t: Maker) -> Iterator[Case]:
    for name, gates, shapes in (("rnn", 1, LAYERS[:1]), ("lstm", 4, LAYERS), ("gru", 3, LAYERS)):
        for steps, batch, width in shapes:
            small = (-(width**-0.5), width**-0.5)
            weight, bias = t(gates * width, width, between=small), t(gates * width, between=small)
            inputs = {"x": t(t.batch(steps), batch, width), "weight_ih": weight, "weight_hh": weight}
            inputs |= {"bias_ih": bias, "bias_hh": bias}
            yield call(name, inputs, partial(_layer, name), variant=by((steps, batch, width)), costly=True)
    for steps, batch, classes, labels in ALIGNMENTS:
        log_probs = t(steps, t.batch(batch), classes, between=(-6, -1))
        inputs = {
            "log_probs": log_probs,
            "targets": t(t.batch(batch), labels, between=(1, classes), dtype=I64),
        }
        yield call("ctc_loss", inputs, _ctc, "loss", variant=by((steps, batch, classes)), read_whole=False)
    wide, narrow = t(t.batch(8), 512, 1536), t(t.batch(8), 512, 16)
    inputs = {"x": wide, "delta": replace(wide, ranges=((0, 0.1),)), "a": t(1536, 16, between=(-4, -1))}
    yield call("selective_scan", inputs | {"b": narrow, "c": narrow}, _scan, costly=True)


def _likeliest(logits: Any) -> Any:
    values, tokens = logits.max(-1, keepdim=True)
    return tokens.gather(-1, torch.multinomial(values.float().softmax(-1), 1))[..., 0]


def _nucleus(logits: Any) -> Any:
    chances, tokens = logits.float().softmax(-1).sort(stable=True, descending=True)
    kept = chances.masked_fill(chances.cumsum(-1) - chances > 0, 0)
    return tokens.gather(-1, torch.multinomial(kept, 1))[..., 0]


def ordered(t: Maker) -> Iterator[Case]:
    """PyTorch does not say which of equal elements it picks, so the indices are not compared.

    Its random numbers are others than ours, so the params of those calls leave nothing to chance.
    """
    for rows, length in ROWS:
        x, variant = {"x": t(t.batch(rows), length)}, by((rows, length))
        both = partial(call, inputs=x, outputs="values indices", variant=variant)
        yield both("sort", peer=lambda x: x.sort(stable=True).values)
        yield both("topk", peer=lambda x: x.topk(50).values, params={"k": 50})
        yield both("kthvalue", peer=lambda x: x.kthvalue(x.shape[1] // 2).values, params={"k": length // 2})
        params = {"p": 1e-30, "seed": 1}
        yield call("seeded_dropout", x, lambda x: F.dropout(x, 1e-30), params=params, variant=variant)
    logits = {"logits": t(t.batch(64), 32000)}
    yield call("top_p_sampling", logits, _nucleus, "token", {"p": 0})
    yield call("top_k_sampling", logits, _likeliest, "token", {"k": 1})
