"""Answers a prompt with a pretrained language model that runs on opsmith alone. `make chat` runs it."""

from __future__ import annotations

import argparse
import itertools
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from checkpoint import DEFAULT_MODEL, Checkpoint, Unusable, folder_of, prompt_tokens, tokenizer_of
from model import Model
from rich.console import Console
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import opsmith

SAMPLE = Path(__file__).with_name("sample.txt")
notes = Console(stderr=True, markup=False, highlight=False)


@contextmanager
def warming(model: Model, what: str) -> Iterator[None]:
    """A first call compiles its kernels and checks them, and the cache keeps both for the next run."""
    done: dict[str, None] = {}
    notes.print(f"Warming up {what}", style="dim")
    with notes.status("") as status:

        def show(name: str) -> None:
            if name not in done:
                done[name] = None
                status.update(f"ready: {', '.join(done)}")

        model.after_call = show
        yield
        model.after_call = lambda name: None


def answer(model: Model, tokenizer: Tokenizer, prompt: list[int], options: argparse.Namespace) -> None:
    with warming(model, "the step from token to token"):
        model.prepare(options.temperature, options.seed)
    with warming(model, "the prompt"):
        next(model.generate(prompt))
    stream, times = DecodeStream(skip_special_tokens=True), [time.perf_counter()]
    for token in itertools.islice(model.generate(prompt), options.tokens):
        times.append(time.perf_counter())
        if token in model.stored.stop_tokens:
            break
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print(flush=True)
    report = f"The prompt's {len(prompt)} tokens took {1000 * (times[1] - times[0]):.1f} ms"
    if later := len(times) - 2:
        report += f", and each of {later} more {1000 * (times[-1] - times[1]) / later:.2f} ms"
    notes.print(report, style="dim")


def compare_perplexities(model: Model, text: list[int]) -> None:
    found = []
    for four_bits in False, True:
        with warming(each := Model(model.stored, len(text), four_bits), "the sample"):
            found.append(each.perplexity(text))
    notes.print(f"Perplexity of {SAMPLE.name}: {found[0]:.2f} as stored, and {found[1]:.2f} in 4 bits")


def run(options: argparse.Namespace) -> None:
    folder = folder_of(options.model)
    stored, tokenizer = Checkpoint.read(folder), tokenizer_of(folder)
    prompt = prompt_tokens(folder, tokenizer, options.prompt)
    if not 0 < len(prompt) < stored.most_tokens:
        raise Unusable(
            f"the prompt has {len(prompt)} tokens, and the model takes 1 to {stored.most_tokens - 1}"
        )
    # Few sizes of cache mean few programs.
    capacity = min(max(512, 1 << (len(prompt) + options.tokens - 1).bit_length()), stored.most_tokens)
    model = Model(stored, capacity, options.four_bits)
    answer(model, tokenizer, prompt, options)
    if options.four_bits:
        compare_perplexities(model, tokenizer.encode(SAMPLE.read_text("utf-8")).ids[: stored.most_tokens])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("prompt", nargs="?", default="Why is the sky blue?")
    add(
        "--model",
        default=DEFAULT_MODEL,
        help="a folder, or a name on the Hugging Face Hub (default: %(default)s)",
    )
    add("--tokens", type=int, default=200, help="the most to generate (default: %(default)s)")
    add("--temperature", type=float, default=0, help="with 0, the default, the likeliest token is taken")
    add("--seed", type=int, default=0)
    add("--four-bits", action="store_true", help="round the layers' weights, and report what that costs")
    options = parser.parse_args(arguments)
    if options.tokens < 1:
        parser.error("--tokens must be at least 1")
    try:
        run(options)
    except (Unusable, opsmith.ArgumentError, opsmith.DeviceError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
