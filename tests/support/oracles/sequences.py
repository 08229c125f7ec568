"""Recurrent layers, and the losses and scans that go step by step."""

import numpy as np
import torch
import torch.nn.functional as F

from oracles.records import Call, Oracle, exactly, integers, uniform

STATES = {"rnn": ("h",), "gru": ("h",), "lstm": ("h", "c")}
GATES = {"rnn": 1, "gru": 3, "lstm": 4}


def layer(name):
    """PyTorch's own layer, on one sequence at a time."""

    def run(x, weight_ih, weight_hh, bias_ih=None, bias_hh=None, lengths=None, reverse=False, **others):
        steps, batch, width = *x.shape[:2], weight_hh.shape[1]
        zeros = torch.zeros(batch, width, dtype=x.dtype)
        starts = [others.get(f"{state}0", zeros) for state in STATES[name]]
        biases = [torch.zeros(len(weight_ih), dtype=x.dtype) if b is None else b for b in (bias_ih, bias_hh)]
        function = getattr(torch, name if name != "rnn" else f"rnn_{others.get('nonlinearity', 'tanh')}")
        results = []
        for n in range(batch):
            length = steps if lengths is None else int(lengths[n])
            order = list(range(length))[:: -1 if reverse else 1]
            start = [each[None, n : n + 1] for each in starts]
            y, ends = zeros[:0, None], start
            if length:
                arguments = [weight_ih, weight_hh, *biases], True, 1, 0.0, False, False, False
                y, *ends = function(x[order, n : n + 1], start if name == "lstm" else start[0], *arguments)
            results.append([F.pad(y[order], (0, 0, 0, 0, 0, steps - length)), *ends])
        y, *ends = (torch.cat(parts, 1) for parts in zip(*results))
        return {"y": y} | {f"{state}_n": end[0] for state, end in zip(STATES[name], ends)}

    return run


def recurrent(name, **more):
    def call(steps, batch, inputs, width):
        rows = GATES[name] * width
        shapes = {"x": (steps, batch, inputs), "weight_ih": (rows, inputs), "weight_hh": (rows, width)}
        shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)} | {f"{s}0": (batch, width) for s in STATES[name]}
        return Call(
            shapes, draws=dict.fromkeys(["weight_ih", "weight_hh"], uniform(-(width**-0.5), width**-0.5))
        )

    typical = call(4, 3, 5, 6)
    uneven = typical.holding(lengths=[4, 0, 2])
    calls = {
        "backwards": typical.but(reverse=True),
        "lengths": uneven,
        "lengths, backwards": uneven.but(reverse=True),
        "no bias or state": typical.but(without=["bias_ih", "bias_hh", "h0", "c0"]),
        "one step": call(1, 2, 3, 2),
    }
    calls |= {title: typical.but(**params) for title, params in more.items()}
    return Oracle(layer(name), typical, call(40, 7, 33, 70), (), calls)


def ctc_loss(log_probs, targets, input_lengths=None, target_lengths=None, *, blank=0):
    steps, batch, _ = log_probs.shape
    input_lengths = torch.full([batch], steps) if input_lengths is None else input_lengths
    target_lengths = torch.full([batch], targets.shape[1]) if target_lengths is None else target_lengths
    loss = F.ctc_loss(log_probs, targets, input_lengths, target_lengths, blank, reduction="none")
    # PyTorch's gradient has the probabilities added to it. This term is zero, and takes them off again.
    added = (log_probs.exp().sum(2) * (torch.arange(steps)[:, None] < input_lengths)).sum(0)
    return {"loss": loss - (added - added.detach())}


def aligned(steps, batch, classes, labels):
    shapes = {"log_probs": (steps, batch, classes), "targets": (batch, labels)}
    return Call(shapes, draws={"log_probs": uniform(-4, 0), "targets": integers(1, classes)})


def selective_scan(x, delta, a, b, c, skip=0, h0=0):
    h, results = h0, []
    for t in range(x.shape[1]):
        h = (delta[:, t, :, None] * a).exp() * h + (delta * x)[:, t, :, None] * b[:, t, None]
        results.append((h @ c[:, t, :, None])[..., 0])
    return {"y": torch.stack(results, 1) + skip * x, "h_n": h}


def scanned(batch, steps, width, state):
    wide, narrow = (batch, steps, width), (batch, steps, state)
    shapes = {"x": wide, "delta": wide, "a": (width, state), "b": narrow, "c": narrow, "skip": (width,)}
    return Call(shapes | {"h0": (batch, width, state)}, draws={"delta": uniform(0, 1), "a": uniform(-2, 0)})


def linear_recurrence(x, decay, h0=0):
    states = [h0]
    for t in range(x.shape[1]):
        states.append(decay[:, t] * states[-1] + x[:, t])
    return {"h": torch.stack(states[1:], 1)}


def decayed(batch, steps, width):
    shapes = {"x": (batch, steps, width), "decay": (batch, steps, width), "h0": (batch, width)}
    return Call(shapes, draws={"decay": uniform(-1, 1)})


ORACLES = {
    "rnn": recurrent("rnn", relu={"nonlinearity": "relu"}),
    "lstm": recurrent("lstm"),
    "gru": recurrent("gru"),
    "ctc_loss": Oracle(
        ctc_loss,
        typical=aligned(7, 3, 4, 3),
        sizeable=aligned(150, 7, 30, 40),
        batched=(),
        calls={
            "lengths": aligned(7, 3, 4, 3).holding(input_lengths=[7, 2, 4], target_lengths=[3, 0, 2]),
            "repeated labels": aligned(7, 1, 3, 3).holding(targets=[[2, 2, 2]]),
            "the last class as blank": aligned(6, 2, 4, 2).but(blank=3, draws={"targets": integers(0, 3)}),
            "int32": aligned(5, 1, 3, 2).but(draws={"targets": exactly(np.int32([[1, 2]]))}),
        },
    ),
    "linear_recurrence": Oracle(
        linear_recurrence,
        typical=decayed(2, 5, 7),
        sizeable=decayed(7, 200, 33),
        batched=("x", "decay", "h0", "h"),
        calls={"no state": decayed(2, 5, 7).but(without=["h0"]), "one step": decayed(1, 1, 3)},
    ),
    "selective_scan": Oracle(
        selective_scan,
        typical=scanned(2, 5, 7, 4),
        sizeable=scanned(7, 40, 33, 16),
        batched=("x", "delta", "b", "c", "h0", "y", "h_n"),
        calls={
            "no state or skip": scanned(2, 5, 7, 4).but(without=["skip", "h0"]),
            "one step": scanned(1, 1, 3, 2),
        },
    ),
}
