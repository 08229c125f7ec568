"""Fuzzes the generator: any text must give an operator, or be refused with a `SpecError`.

    pip install atheris
    mkdir corpus && python scripts/fuzz_specs.py corpus specs tests/codegen/spec/bad_specs -max_total_time=300

Bytes that are changed at random seldom stay valid YAML, so most mutations swap whole words.
"""

import random
import re
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["opsmith", "opsmith_codegen"]):
    from opsmith_codegen.emit.package import operator_files
    from opsmith_codegen.project.load import load_spec
    from opsmith_codegen.spec import SpecError
    from opsmith_codegen.spec.typecheck import ARITY

TOKEN = re.compile(rb"\w+|\s+|.", re.DOTALL)
WORDS = [
    *ARITY,
    *re.findall(
        r"\S+",
        r"""sum argmax any for in if else and not def return lambda nan inf .nan true null ~ 0 1 -1 0.5 1e999
        9223372036854775807 0x7f ** // % == < ... .. ? [] {} "" "\ud800" &a *a <<: !!float !!int | > rank:
        size: default: values: outside: dtype: of: per: min: require: like choice ints axis bool acc é""",
    ),
]


def mutate(data, max_size, seed):
    rng = random.Random(seed)
    tokens = TOKEN.findall(data)
    if not tokens or rng.random() < 0.15:
        return atheris.Mutate(data, max_size)
    words = [position for position, token in enumerate(tokens) if token.isalnum()] or [0]
    at, other = rng.choice(words), rng.choice(words)
    word = rng.choice(WORDS).encode()
    phrase = b"".join(tokens[other : other + rng.randint(1, 12)])
    tokens[at] = rng.choice([word, tokens[other], phrase, b"%s(%s)" % (word, tokens[at]), b""])
    return b"".join(tokens)[:max_size]


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "fuzzed.yaml"

        def load(data):
            path.write_bytes(data)
            try:
                spec = load_spec(path)
            except SpecError as error:
                assert all(found.line and found.fix for found in error.diagnostics), error
                return
            for name, text in operator_files(spec).items():
                if name.endswith(".py"):
                    compile(text, name, "exec")

        atheris.Setup(sys.argv, load, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
