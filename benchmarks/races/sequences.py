"""The catalogue's cases of recurrences, sorts and random numbers, with several shapes each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import torch
import torch.nn.functional as F

from harness.cases import Case, Peer, Shape, by
from races.calls import I64, Maker, call
from races.training import with_gradient

# Steps, batch and width; then steps, batch, classes and labels; then batch, steps and width; then rows
# and their length.
LAYERS = ((100, 64, 512), (35, 20, 650), (256, 32, 256), (50, 128, 1024), (512, 8, 128), (128, 1, 512))
ALIGNMENTS = (
    (150, 64, 29, 40),
    (800, 16, 29, 200),
    (50, 256, 80, 20),
    (400, 32, 1024, 80),
    (200, 8, 5000, 30),
    (32, 512, 37, 12),
)
SEQUENCES = (
    (8, 4096, 1536),
    (1, 16384, 2048),
    (4, 8192, 2560),
    (32, 4096, 1024),
    (2, 32768, 1024),
    (1, 65536, 4096),
)
ROWS = ((4096, 1024), (64, 32000), (1, 128256), (65536, 64), (512, 8192), (16, 1 << 20))
# Those of BERT, GPT-2, a vision transformer, attention, a larger language model and a small perceptron.
ACTIVATIONS = (
    (32, 512, 768),
    (8, 1024, 1024),
    (128, 197, 768),
    (16, 12, 512, 512),
    (4, 2048, 4096),
    (1024, 4096),
)


@lru_cache(256)
def _flattened(name: str, *weights: Any) -> list[Any]:
    """The weights in one block, as cuDNN wants them. Else it would copy them at each call."""
    inputs, hidden = (each.shape[1] for each in weights[:2])
    module = getattr(torch.nn, name.upper())(inputs, hidden, device=weights[0].device, dtype=weights[0].dtype)
    return [own.detach().copy_(given) for own, given in zip(module.parameters(), weights)]


def _on_flattened(name: str, peer: Peer, x: Any, *weights: Any) -> Any:
    return peer(x, *_flattened(name, *weights))


def _layer(name: str, x: Any, *weights: Any) -> Any:
    start = x.new_zeros(1, x.shape[1], weights[1].shape[1])
    function = getattr(torch, "rnn_tanh" if name == "rnn" else name)
    states = [start, start] if name == "lstm" else start
    return function(x, states, weights, True, 1, 0.0, x.requires_grad, False, False)[0]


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


def _doubling(x: Any, decay: Any) -> Any:
    """A linear recurrence in log2(T) passes, which is far quicker in PyTorch than a loop."""
    for by_steps in (1 << power for power in range((x.shape[1] - 1).bit_length())):
        x = x + decay * F.pad(x[:, :-by_steps], (0, 0, by_steps, 0))
        decay = decay * F.pad(decay[:, :-by_steps], (0, 0, by_steps, 0))
    return x


def _one_of(op: str, shapes: Sequence[Shape], shape: Shape) -> dict[str, Any]:
    """The keywords of a call that counts towards its operator's own mean. Every third shape is held out."""
    return {"variant": by(shape), "means": [op], "held_out": shapes.index(shape) % 3 == 2}


def recurrent(t: Maker) -> Iterator[Case]:
    for name, gates, shapes in (("rnn", 1, LAYERS[:1]), ("lstm", 4, LAYERS), ("gru", 3, LAYERS)):
        for shape in shapes:
            steps, batch, width = shape
            small = (-(width**-0.5), width**-0.5)
            weight, bias = t(gates * width, width, between=small), t(gates * width, between=small)
            inputs = {"x": t(t.batch(steps), batch, width), "weight_ih": weight, "weight_hh": weight}
            inputs |= {"bias_ih": bias, "bias_hh": bias}
            case = call(name, inputs, partial(_layer, name), costly=True, **_one_of(name, shapes, shape))
            for each in (case, with_gradient(case, 6)):
                yield replace(each, peers=[partial(_on_flattened, name, *each.peers)])
    for shape in ALIGNMENTS:
        steps, batch, classes, labels = shape
        inputs = {
            "log_probs": t(steps, t.batch(batch), classes, between=(-6, -1)),
            "targets": t(t.batch(batch), labels, between=(1, classes), dtype=I64),
        }
        case = call(
            "ctc_loss", inputs, _ctc, "loss", read_whole=False, **_one_of("ctc_loss", ALIGNMENTS, shape)
        )
        yield from (case, with_gradient(case, 1))  # PyTorch's gradient has another term.
    for shape in SEQUENCES:
        x = t(*shape[:2], t.batch(shape[2]))
        inputs, own = (
            {"x": x, "decay": replace(x, ranges=((0.5, 1),))},
            _one_of("linear_recurrence", SEQUENCES, shape),
        )
        yield call("linear_recurrence", inputs, _doubling, "h", **own)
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


def _kept(x: Any) -> Any:
    """The expected result, at more than the peer's cost. A GPU's drops one in 2**24 whatever `p` is."""
    return torch.maximum(F.dropout(x, 1e-30).clamp(max=x), x)


def ordered(t: Maker) -> Iterator[Case]:
    """PyTorch does not say which of equal elements it picks, so the indices are not compared.

    Its random numbers are others than ours, so the params of those calls leave nothing to chance.
    """
    for shape in ROWS:
        x, both = {"x": t(t.batch(shape[0]), shape[1])}, "values indices"
        for op, peer, outputs, params in (
            ("sort", lambda x: x.sort(stable=True).values, both, {}),
            ("topk", lambda x: x.topk(50).values, both, {"k": 50}),
            ("kthvalue", lambda x: x.kthvalue(x.shape[1] // 2).values, both, {"k": shape[1] // 2}),
        ):
            yield call(op, x, peer, outputs, params, **_one_of(op, ROWS, shape))
    for shape in ACTIVATIONS:
        x, own = {"x": t(t.batch(shape[0]), *shape[1:])}, _one_of("seeded_dropout", ACTIVATIONS, shape)
        case = call("seeded_dropout", x, _kept, "y", {"p": 1e-30, "seed": 10}, **own)  # It draws no zero.
        yield replace(case, peers=[_kept, partial(F.dropout, p=1e-30)])
    logits = {"logits": t(t.batch(64), 32000)}
    yield call("top_p_sampling", logits, _nucleus, "token", {"p": 0})
    yield call("top_k_sampling", logits, _likeliest, "token", {"k": 1})
