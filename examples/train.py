"""Trains one small network twice from the same weights: on opsmith's operators, and on PyTorch's own.

Usage: python examples/train.py [--steps N] [--compile]
"""

import argparse

import torch
from torch import nn

import opsmith_ops
from opsmith.torch import wrap

conv_forward = wrap(opsmith_ops.conv_forward)
group_norm = wrap(opsmith_ops.group_norm)
prelu = wrap(opsmith_ops.prelu)
layer_norm = wrap(opsmith_ops.layer_norm)

SIDE, CLASSES, BATCH = 12, 4, 16


# Each layer keeps the parameters of PyTorch's, and replaces what it computes.
class Conv2d(nn.Conv2d):
    def forward(self, x):
        return conv_forward(x, self.weight, self.bias, stride=self.stride, pad_left=self.padding)


class GroupNorm(nn.GroupNorm):
    def forward(self, x):
        return group_norm(x, self.weight, self.bias, groups=self.num_groups, eps=self.eps, outputs="y")


class PReLU(nn.PReLU):
    def forward(self, x):
        return prelu(x, self.weight)


class LayerNorm(nn.LayerNorm):
    def forward(self, x):
        return layer_norm(x, self.weight, self.bias, eps=self.eps, outputs="y")


OURS = Conv2d, GroupNorm, PReLU, LayerNorm
THEIRS = nn.Conv2d, nn.GroupNorm, nn.PReLU, nn.LayerNorm


def network(conv, group, activation, layer):
    torch.manual_seed(0)
    features = 8 * (SIDE // 2) ** 2
    return nn.Sequential(
        conv(1, 8, 3, stride=2, padding=1),
        group(2, 8),
        activation(8),
        conv(8, 8, 3, padding=1),
        group(2, 8),
        activation(8),
        nn.Flatten(),
        layer(features),
        nn.Linear(features, CLASSES),
    )


def batch(generator):
    """Noisy stripes, whose direction is the class."""
    labels = torch.randint(CLASSES, (BATCH,), generator=generator)
    angles = (labels * torch.pi / CLASSES).view(-1, 1, 1, 1)
    across = torch.arange(SIDE) * angles.cos() + torch.arange(SIDE).view(-1, 1) * angles.sin()
    phases = torch.rand(angles.shape, generator=generator) * 2 * torch.pi
    return (across + phases).sin() + 0.5 * torch.randn(across.shape, generator=generator), labels


def train(model, steps):
    """The loss at each step."""
    generator = torch.Generator().manual_seed(1)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.02)
    losses = []
    for _ in range(steps):
        images, labels = batch(generator)
        loss = nn.functional.cross_entropy(model(images), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--compile", action="store_true", help="run ours under torch.compile")
    options = parser.parse_args()

    model = network(*OURS)
    ours = train(torch.compile(model, fullgraph=True) if options.compile else model, options.steps)
    theirs = train(network(*THEIRS), options.steps)
    print("step   opsmith   PyTorch  difference")
    for step, (a, b) in enumerate(zip(ours, theirs), 1):
        print(f"{step:4}  {a:.6f}  {b:.6f}  {a - b:10.1e}")


if __name__ == "__main__":
    main()
