"""The example that generates text. It runs in a process of its own, beside `transformers` in this one."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from building import ROOT
from opsmith_codegen.cli import app

pytestmark = pytest.mark.slow

MODEL, PROMPT, TOKENS = "HuggingFaceTB/SmolLM2-135M-Instruct", "Why is the sky blue?", 24

OURS = """
import itertools, sys
import numpy as np
import chat

folder = chat.folder_of(sys.argv[1])
prompt = chat.prompt_tokens(folder, chat.tokenizer_of(folder), sys.argv[2])
model = chat.Model(chat.Checkpoint.read(folder), 512)
model.prepare()
tokens = prompt + list(itertools.islice(model.generate(prompt), int(sys.argv[3])))
np.savez("ours", tokens=tokens, logits=model.logits(tokens).numpy())
assert "torch" not in sys.modules
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python in a copy of the example."""
    folder = tmp_path_factory.mktemp("example") / "chat"
    shutil.copytree(ROOT / "examples/chat", folder, ignore=shutil.ignore_patterns("chat_ops"))
    built = CliRunner().invoke(app, ["build", str(folder / "specs"), "--out", str(folder / "chat_ops")])
    assert built.exit_code == 0, built.output

    def run(*arguments):
        return subprocess.run(
            [sys.executable, *map(str, arguments)], cwd=folder, capture_output=True, text=True
        )

    run.folder = folder
    return run


def test_the_tokens_logits_and_text_are_those_of_transformers(python):
    import torch
    import transformers

    done = python("-c", OURS, MODEL, PROMPT, TOKENS)
    assert done.returncode == 0, done.stderr
    ours = np.load(python.folder / "ours.npz")

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    messages = [{"role": "user", "content": PROMPT}]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    with torch.no_grad():
        tokens = model.generate(**prompt, max_new_tokens=TOKENS, do_sample=False)
        logits = model(tokens).logits[0]
    assert ours["tokens"].tolist() == tokens[0].tolist()
    assert_allclose(ours["logits"], logits, atol=1e-3)

    done = python("chat.py", PROMPT, "--tokens", TOKENS)
    assert done.stdout.strip() == tokenizer.decode(tokens[0, -TOKENS:]).strip(), done.stderr


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("{", "cannot read"),
        (json.dumps({"model_type": "gpt2"}), "model_type is 'gpt2'"),
        (json.dumps({"rope_scaling": {"rope_type": "yarn"}}), "'yarn' are not supported"),
        ("\ufeff{}", "no weights in a .safetensors file"),
    ],
)
def test_a_folder_that_cannot_run_is_refused_with_the_cause(python, tmp_path, config, message):
    (tmp_path / "config.json").write_text(config, "utf-8")
    done = python("chat.py", "--model", tmp_path)
    assert done.returncode == 1 and message in done.stderr and "Traceback" not in done.stderr
