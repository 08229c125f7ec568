"""What the problems are made of, and how they become cases."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from harness.cases import F16, F32, F64, Case, Input, Op, Peer, Shape, batch, by
from opsmith.core.dtypes import TOKENS, DType

Inputs = dict[str, Input]


@dataclass(frozen=True)
class Problem:
    name: str  # of its spec in benchmarks/specs/kernelbench/
    inputs: Inputs
    peer: Peer
    params: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Sizes:
    """Makes inputs from KernelBench's sizes. `scale` multiplies the batch, and `tiny` shrinks the rest too.

    Weights are scaled so that a layer's results have a variance near 1. They then neither vanish beside a
    bias, nor saturate what follows.
    """

    dtype: DType
    scale: float
    tiny: bool

    def batch(self, size: int) -> int:
        return 2 if self.tiny else batch(size, self.scale)

    def length(self, size: int) -> int:
        """Equal lengths stay equal, and most others stay apart."""
        return min(size, size.bit_length() + 2) if self.tiny else size

    def data(self, first: int, *rest: int) -> Input:
        return Input((self.batch(first), *map(self.length, rest)), self.dtype)

    def between(self, low: float, high: float, *shape: int) -> Input:
        """Its shape is taken as it is."""
        return Input(shape, self.dtype, ranges=((low, high),))

    def weight(self, terms: float, *shape: int) -> Input:
        bound = math.sqrt(3 / terms)
        return self.between(-bound, bound, *shape)

    def linear(self, rows: int, inputs: int, outputs: int, *vectors: str) -> Inputs:
        """`vectors` names the inputs with one value for each output."""
        x = self.data(rows, inputs)
        outputs //= 4 if self.tiny else 1  # That still leaves several in each group of a norm.
        weight = self.weight(x.shape[1], outputs, x.shape[1])
        return {"x": x, "weight": weight, **self.vectors(outputs, *vectors)}

    def conv(self, shape: Shape, filters: int, window: Shape, *vectors: str) -> Inputs:
        x, filters = self.data(*shape), self.length(filters)
        weight = self.weight(x.shape[1] * math.prod(window), filters, x.shape[1], *window)
        return {"x": x, "weight": weight, **self.vectors(filters, *vectors)}

    def transposed(
        self, shape: Shape, filters: int, window: Shape, *vectors: str, stride: int = 1, groups: int = 1
    ) -> Inputs:
        x, filters = self.data(*shape), self.length(filters)
        terms = x.shape[1] // groups * math.prod(taps / stride for taps in window)
        weight = self.weight(terms, x.shape[1], filters // groups, *window)
        return {"x": x, "weight": weight, **self.vectors(filters, *vectors)}

    def vectors(self, length: int, *names: str) -> Inputs:
        """A gain lies about 1, and any other about 0."""
        return {
            name: self.between(*((0.5, 1.5) if name == "gain" else (-0.5, 0.5)), length) for name in names
        }


def level(
    number: int, problems: Callable[[Sizes], Iterator[Problem]], scale: float, tiny: bool
) -> Iterator[Case]:
    """Each problem in float16 and float32. Every third is held out."""
    for dtype in F16, F32:
        for count, problem in enumerate(problems(Sizes(dtype, scale, tiny)), 1):
            yield Case(
                f"{problem.name} {TOKENS[dtype]}",
                dtype,
                problem.inputs,
                Op(problem.name, problem.params, specs="kernelbench"),
                [problem.peer],
                compiled=True,
                precisions=[F32, F64],  # In 16 bits a peer rounds after each step.
                held_out=count % 3 == 0,
                table=f"KernelBench level {number}, {dtype}",
                shapes=", ".join(by(each.shape) for each in problem.inputs.values() if len(each.shape) > 1),
            )
