"""Draws calls of a forward operator, and passes each on to its backward operator."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any

from opsmith.core.dtypes import FLOAT32, Array, usual
from opsmith.core.errors import ArgumentError
from opsmith.core.expressions import evaluate
from opsmith.core.signature import Forward, Signature
from opsmith.core.sizes import Sizes, fits, solve
from opsmith.execute.generated import Generated

from .data import draw_inputs
from .knobs import realise
from .sampling import draw_sizes

_MOST_ELEMENTS = 256


@dataclass(frozen=True)
class Pair:
    """A call of the forward operator, and the sizes of the backward call that follows from it."""

    sizes: Sizes
    inputs: dict[str, Array]
    seeds: list[str]  # the backward inputs that get a gradient
    backward: Sizes

    def describe(self, forward: Signature) -> str:
        shapes = [f"{name} {array.shape}" for name, array in self.inputs.items()]
        params = [f"{name}={self.sizes.values[name]!r}" for name in forward.param_names]
        return f"{forward.name} on {', '.join(shapes + params)}; with {', '.join(self.seeds)}"


def forward_of(op: Generated) -> Generated:
    """Raises `ImportError` if it has not been built."""
    link = op.signature.forward
    assert link
    forward: Generated = op.sibling(link.operator, link.package)
    return forward


class Pairs:
    def __init__(self, backward: Signature, forward: Signature, seed: int) -> None:
        assert backward.forward
        self.backward = backward
        self.forward = forward
        self.link: Forward = backward.forward
        self.rng = Random(seed)
        self.refusal = "none was found that it accepts"  # why the last call was not passed on

    def draw(self, attempts: int) -> Iterator[Pair]:
        """The calls that both operators accept. They take each option of each `choice` in turn."""
        switches = self._switches()
        for attempt in range(attempts):
            if drawn := draw_sizes(self.forward, self.rng, _MOST_ELEMENTS):
                knobs = {**drawn[0], **{name: next(values) for name, values in switches.items()}}
                if pair := self._pair(knobs, drawn[1], complete=attempt % 3 < 2):
                    yield pair

    def _switches(self) -> dict[str, Iterator[Any]]:
        def turns(options: tuple[str, ...]) -> Iterator[str]:
            while True:
                yield from self.rng.sample(options, len(options))

        return {param.name: turns(param.options) for param in self.forward.params if param.type == "choice"}

    def _pair(self, knobs: dict[str, Any], lacking: Any, complete: bool) -> Pair | None:
        link, forward = self.link, self.forward
        required = {tensor.name for tensor in self.backward.inputs if tensor.default is None}
        needed = {source for name, source in link.tensors.items() if name in required}
        supplied = [
            tensor.name
            for tensor in forward.inputs
            if complete or tensor.default is None or tensor.name in needed or self.rng.random() < 0.5
        ]
        seeds = [name for name in link.seeds if complete or name in required or self.rng.random() < 0.5]
        seeds = seeds or [self.rng.choice(list(link.seeds))]
        sizes = realise(forward, knobs, lacking, supplied)
        if sizes and link.fixed:
            fixed = {name: evaluate(text, sizes.values) for name, text in link.fixed.items()}
            sizes = realise(forward, knobs | fixed, lacking, supplied)
        if sizes is None:
            return None
        sources = {name: link.seeds[name] for name in seeds}
        sources |= {n: of for n, of in link.tensors.items() if of in supplied or of in forward.output_names}
        shapes = {name: sizes.shape(forward.tensors[source]) for name, source in sources.items()}
        params = {name: evaluate(text, sizes.values) for name, text in link.params.items()}
        try:
            backward = solve(self.backward, shapes, params)
        except ArgumentError as error:
            self.refusal = f"{self.backward.name} refused the last with: {error}"
            return None
        dtypes = {name: usual(forward.tensors[name], FLOAT32) for name in supplied}
        inputs = draw_inputs(forward, sizes, dtypes, "centred", self.rng.randrange(2**32))
        return Pair(sizes, inputs, seeds, backward)

    def passed_on(
        self, pair: Pair, arrays: Mapping[str, Array], seeds: Mapping[str, Array]
    ) -> dict[str, Array]:
        """The backward's inputs, from the forward's tensors and the gradients of its outputs."""
        found = {name: arrays[source] for name, source in self.link.tensors.items() if source in arrays}
        found |= {name: seeds[source] for name, source in self.link.seeds.items() if source in seeds}
        return {n: array.reshape(pair.backward.shape(self.backward.tensors[n])) for n, array in found.items()}

    def misfit(self, pair: Pair, result: str) -> str | None:
        """What is wrong with the shape of a gradient."""
        name = self.link.results[result]
        own, wanted = pair.backward.shape(self.backward.tensors[result]), pair.inputs[name].shape
        if fits(own, wanted) or fits(wanted, own):
            return None
        return f"{result}: expected the shape of {name}, {wanted}, got {own}"
