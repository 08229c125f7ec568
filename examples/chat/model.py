"""A Llama-style language model in which every operator is a spec: a shipped one, or one of `specs/`.

The weights stay in the type that they are stored in. All else is float32.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from chat_ops import angles, attend_to_cache, to_four_bits, turn_and_cache
from checkpoint import Checkpoint

import opsmith
import opsmith_ops as ops
from opsmith import DeviceArray, to_device

GROUP = 32  # 4-bit weights that share a scale
TOP_K = 50

Product = Callable[[DeviceArray], DeviceArray]


@dataclass(frozen=True)
class Layer:
    first_gain: DeviceArray
    to_heads: Product
    from_heads: Product
    second_gain: DeviceArray
    up: Product
    down: Product
    cache: DeviceArray


class Model:
    def __init__(self, stored: Checkpoint, capacity: int, four_bits: bool = False) -> None:
        """Its cache holds `capacity` tokens."""
        self.stored, self.capacity, self.four_bits = stored, capacity, four_bits
        self.after_call: Callable[[str], None] = lambda name: None
        self.table = to_device(stored.weight("model.embed_tokens"))
        self.head = to_device(stored.weight("lm_head")) if "lm_head.weight" in stored.weights else self.table
        self.last_gain = to_device(stored.weight("model.norm"))
        shares = np.arange(0, stored.head_size, 2) / stored.head_size
        self.frequency = to_device((stored.theta**-shares).astype(np.float32))
        self.layers = [self._layer(f"model.layers.{number}") for number in range(stored.layers)]
        self.token, self.position, self.one = (to_device(np.array([n])) for n in (0, 0, 1))

    def _layer(self, name: str) -> Layer:
        stored = self.stored
        return Layer(
            to_device(stored.weight(f"{name}.input_layernorm")),
            self._product(*(f"{name}.self_attn.{each}_proj" for each in "kvq")),
            self._product(f"{name}.self_attn.o_proj"),
            to_device(stored.weight(f"{name}.post_attention_layernorm")),
            self._product(f"{name}.mlp.gate_proj", f"{name}.mlp.up_proj"),
            self._product(f"{name}.mlp.down_proj"),
            opsmith.zeros((2, stored.cached_heads, self.capacity, stored.head_size)),
        )

    def _product(self, *names: str) -> Product:
        """Weights that take the same input are stacked into one."""
        weight = to_device(np.concatenate([self.stored.weight(name) for name in names]))
        if not self.four_bits:
            return lambda x: self._call(ops.linear, x, weight)
        packed = to_four_bits(weight, group=GROUP)
        return lambda x: self._call(ops.linear_int4, x, *packed)

    def _call(self, op: Any, *args: Any, **kwargs: Any) -> Any:
        results = op(*args, **kwargs)
        self.after_call(op.name)
        return results

    def features(self, tokens: DeviceArray, positions: DeviceArray) -> DeviceArray:
        """Takes tokens through all the layers, and leaves their keys and values in the caches."""
        call, stored = self._call, self.stored
        cosine, sine = call(angles, positions, self.frequency)
        x = call(ops.embedding, tokens, self.table, out=opsmith.empty((len(tokens), self.table.shape[1])))
        total = opsmith.zeros(x.shape)
        for layer in self.layers:
            x, total = call(ops.add_rms_norm, x, total, layer.first_gain, eps=stored.eps)
            heads = layer.to_heads(x).reshape(len(x), -1, stored.head_size).transpose(1, 0, 2)
            cache, turned = call(turn_and_cache, heads, cosine, sine, positions, layer.cache, out=layer.cache)
            x = call(attend_to_cache, turned[-stored.heads :], cache[0], cache[1], positions)
            x, total = call(ops.add_rms_norm, layer.from_heads(x), total, layer.second_gain, eps=stored.eps)
            both = layer.up(x).reshape(len(x), 2, -1)
            x = layer.down(call(ops.swiglu, both[:, 0], both[:, 1]))
        return call(ops.add_rms_norm, x, total, self.last_gain, eps=stored.eps, outputs="y")

    def logits(self, tokens: Sequence[int]) -> DeviceArray:
        """Those after each token of a text."""
        return self._call(ops.linear, self.features(*_with_positions(tokens)), self.head)

    def perplexity(self, tokens: Sequence[int]) -> float:
        loss = ops.cross_entropy(self.logits(tokens[:-1]), to_device(tokens[1:]), outputs="mean")
        return float(np.exp(loss.numpy()))

    def prepare(self, temperature: float = 0, seed: int = 0) -> None:
        """Captures the step from one token to the next. It reads and writes nothing on the host."""
        self._sampling = temperature, seed
        self.token[...] = self.position[...] = 0
        with opsmith.capture() as self._step:
            self._choose(self.features(self.token, self.position))
        # The captured step keeps its programs. Prompts of any length now share a few others.
        for op in angles, turn_and_cache, attend_to_cache, ops.embedding:
            op.vary("T")
        for op in ops.linear, ops.linear_int4:
            op.vary("N")
        ops.add_rms_norm.vary("O")
        ops.swiglu.vary("S[0]")

    def _choose(self, last: DeviceArray) -> None:
        logits, (temperature, seed) = self._call(ops.linear, last, self.head), self._sampling
        if temperature:
            options = {"k": min(TOP_K, len(self.head)), "temperature": temperature, "seed": seed}
            self._call(ops.top_k_sampling, logits, self.position[0], **options, out=self.token)
        else:
            self._call(ops.argmax, logits, out=self.token)
        self._call(ops.binary, self.position, self.one, out=self.position)

    def generate(self, prompt: Sequence[int]) -> Iterator[int]:
        """The tokens that follow, until the cache is full. Call `prepare` first."""
        self.position[...] = len(prompt) - 1
        self._choose(self.features(*_with_positions(prompt))[-1:].copy())
        for _ in range(len(prompt), self.capacity):
            yield self.token.numpy().item()
            self._step.replay()


def _with_positions(tokens: Sequence[int]) -> tuple[DeviceArray, DeviceArray]:
    return to_device(np.array(tokens)), to_device(np.arange(len(tokens)))
