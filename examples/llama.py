"""Trains a Llama-style model twice from the same weights: with opsmith's operators, and with PyTorch's alone.

On a GPU it runs under autocast, and on a CPU, at a smaller size, in float32.

Usage: python examples/llama.py [--steps N] [--cpu]
"""

import argparse
import statistics
import time
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

import opsmith_ops
from opsmith.torch import wrap

rms_norm = wrap(opsmith_ops.rms_norm)
rotary_embedding = wrap(opsmith_ops.rotary_embedding)
swiglu = wrap(opsmith_ops.swiglu)

EPS, WORDS = 1e-5, 256


class Ours:
    @staticmethod
    def norm(x, weight):
        return rms_norm(x, weight, eps=EPS, outputs="y")

    rotate = staticmethod(rotary_embedding)
    gate = staticmethod(swiglu)


class Theirs:
    @staticmethod
    def norm(x, weight):
        return functional.rms_norm(x, weight.shape, weight, EPS)

    @staticmethod
    def rotate(x, cos, sin):
        (first, second), cos, sin = x.chunk(2, -1), cos.to(x.dtype), sin.to(x.dtype)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)

    @staticmethod
    def gate(gate, x):
        return functional.silu(gate) * x


class Size(NamedTuple):
    batch: int
    length: int
    width: int
    heads: int
    hidden: int


SIZES = {"cuda": Size(16, 1024, 1024, 16, 2816), "cpu": Size(4, 64, 128, 4, 352)}


class Block(nn.Module):
    def __init__(self, ops, size):
        super().__init__()
        self.ops, self.heads = ops, size.heads
        self.attention_norm, self.mlp_norm = (nn.Parameter(torch.ones(size.width)) for _ in range(2))
        self.q, self.k, self.v, self.mix = (nn.Linear(size.width, size.width, bias=False) for _ in range(4))
        self.gate, self.up = (nn.Linear(size.width, size.hidden, bias=False) for _ in range(2))
        self.down = nn.Linear(size.hidden, size.width, bias=False)

    def forward(self, x, cos, sin):
        ops = self.ops
        h = ops.norm(x, self.attention_norm)
        q, k, v = (
            layer(h).unflatten(-1, (self.heads, -1)).transpose(1, 2) for layer in (self.q, self.k, self.v)
        )
        q, k = ops.rotate(q, cos, sin), ops.rotate(k, cos, sin)
        h = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(h.transpose(1, 2).flatten(2))
        h = ops.norm(x, self.mlp_norm)
        return x + self.down(ops.gate(self.gate(h), self.up(h)))


class Model(nn.Module):
    def __init__(self, ops, size, blocks=2):
        super().__init__()
        self.ops = ops
        self.embedding, self.head = nn.Embedding(WORDS, size.width), nn.Linear(size.width, WORDS, bias=False)
        self.blocks = nn.ModuleList(Block(ops, size) for _ in range(blocks))
        self.norm = nn.Parameter(torch.ones(size.width))
        pairs = size.width // size.heads // 2
        angles = torch.outer(torch.arange(size.length), 10000 ** -(torch.arange(pairs) / pairs))
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())

    def forward(self, tokens):
        x = self.embedding(tokens)
        for block in self.blocks:
            x = block(x, self.cos, self.sin)
        return self.head(self.ops.norm(x, self.norm))


def train(ops, device, steps):
    """The loss of each step, and the median seconds of one. The task is to continue arithmetic sequences."""
    size, on_gpu = SIZES[device], device == "cuda"
    torch.manual_seed(0)
    model = Model(ops, size).to(device)
    optimiser = torch.optim.AdamW(model.parameters(), lr=2e-4 if on_gpu else 2e-3, fused=True)
    starts, gaps = torch.randint(WORDS, (steps, size.batch, 1)), torch.randint(1, 4, (steps, size.batch, 1))
    losses, times = [], []
    for tokens in ((starts + gaps * torch.arange(size.length + 1)) % WORDS).to(device):
        start = time.perf_counter()
        with torch.autocast(device, torch.bfloat16, enabled=on_gpu):
            loss = functional.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())  # This waits for the step.
        times.append(time.perf_counter() - start)
    return losses, statistics.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--cpu", action="store_true", help="use the CPU even if there is a GPU")
    options = parser.parse_args()
    if options.steps < 1:
        parser.error("--steps must be at least 1")
    device = "cuda" if torch.cuda.is_available() and not options.cpu else "cpu"
    print(f"Training on {device}. The first step compiles and verifies the kernels.")
    (ours, our_time), (theirs, their_time) = (train(ops, device, options.steps) for ops in (Ours, Theirs))
    print(f"{'step':>12}{'opsmith':>10}{'PyTorch':>10}")
    for step in sorted({*range(0, options.steps, 5), options.steps - 1}):
        print(f"{step:12}{ours[step]:10.4f}{theirs[step]:10.4f}")
    print(f"{'ms a step':>12}{our_time * 1e3:10.2f}{their_time * 1e3:10.2f}")
    print(f"opsmith's step is {their_time / our_time:.2f} times as fast.")


if __name__ == "__main__":
    main()
