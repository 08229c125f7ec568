"""Times the model of examples/chat beside `transformers`, on the device that OPSMITH_DEVICE names.

On a CPU the peer runs in float32 with as many threads. On a GPU it runs in bfloat16, with a static cache,
and its step is compiled into CUDA graphs. Both sides bring each token to the host. Run `make chat` first.
"""

from __future__ import annotations

import argparse
import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
import transformers

from opsmith.backend.devices import current_device

sys.path.append(str(Path(__file__).parents[1] / "examples" / "chat"))
from checkpoint import DEFAULT_MODEL, Checkpoint, folder_of
from model import Model

Generate = Callable[[list[int]], Iterator[int]]

CAPACITY, ROUNDS = 512, 3
SMOLLM2 = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "tie_word_embeddings": True,
}


def ours(folder: Path, four_bits: bool) -> Generate:
    model = Model(Checkpoint.read(folder), CAPACITY, four_bits)
    model.prepare()
    return model.generate


def peer(folder: Path) -> Generate:
    on_cpu = current_device().is_cpu
    place, dtype = ("cpu", torch.float32) if on_cpu else ("cuda", torch.bfloat16)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).to(place)
    static = None if on_cpu else transformers.StaticCache(model.config, max_cache_len=CAPACITY)

    def step(tokens: torch.Tensor, positions: torch.Tensor, cache: transformers.Cache) -> torch.Tensor:
        logits = model(tokens, position_ids=positions, past_key_values=cache, logits_to_keep=1).logits
        return logits.argmax(-1)

    later_step = step if on_cpu else torch.compile(step, mode="reduce-overhead", fullgraph=True)

    def generate(prompt: list[int]) -> Iterator[int]:
        cache = transformers.DynamicCache(config=model.config) if static is None else static
        cache.reset()
        positions = torch.arange(len(prompt), device=place)[None]
        token, position = step(torch.tensor([prompt], device=place), positions, cache), positions[:, -1:]
        while True:
            yield token.item()
            position = position + 1
            token = later_step(token.clone(), position, cache)

    return generate


def timed(generate: Generate, prompt: list[int], count: int) -> tuple[float, float]:
    """The milliseconds until the first token, and those of each later one."""
    times = [time.perf_counter(), *(time.perf_counter() for _ in itertools.islice(generate(prompt), count))]
    return 1000 * (times[1] - times[0]), 1000 * (times[-1] - times[1]) / (count - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--random", action="store_true", help="random weights of the default model's sizes")
    parser.add_argument("--prompts", type=int, nargs="+", default=[36, 256], metavar="LENGTH")
    parser.add_argument("--tokens", type=int, default=32)
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    if current_device().is_cpu:
        torch.set_num_threads(current_device().compute_units)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) if options.random else folder_of(options.model)
        if options.random:
            config = transformers.LlamaConfig(**SMOLLM2)
            transformers.LlamaForCausalLM(config).bfloat16().save_pretrained(folder)
        sides = {"opsmith": ours(folder, False), "4 bits": ours(folder, True), "transformers": peer(folder)}
    print(f"{current_device().identity}; transformers {transformers.__version__}; times in ms")
    for length in options.prompts:
        prompt = list(range(100, 100 + length))
        for generate in sides.values():
            timed(generate, prompt, 4)
        rounds = [[timed(side, prompt, options.tokens) for side in sides.values()] for _ in range(ROUNDS)]
        medians = [[statistics.median(each) for each in zip(*side)] for side in zip(*rounds)]
        for name, times in zip(sides, medians):
            first, each = (f"{own:8.2f} ({peer / own:.2f}x)" for own, peer in zip(times, medians[-1]))
            print(f"{name:12}  a prompt of {length:3}: {first}  each token: {each}", flush=True)


if __name__ == "__main__":
    main()
