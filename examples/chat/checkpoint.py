"""Reads a Llama-style model's folder: its settings, weights, tokenizer and chat template."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Gives NumPy the bfloat16 that most weights are stored in.
import numpy as np
from jinja2.sandbox import SandboxedEnvironment
from safetensors.numpy import load_file
from tokenizers import Tokenizer

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_SUPPORTED = {"model_type": "llama", "hidden_act": "silu", "attention_bias": False, "mlp_bias": False}


class Unusable(Exception):
    """Its message names the file or setting at fault."""


def folder_of(model: str) -> Path:
    """A folder, or else a model of the Hugging Face Hub, which is downloaded once."""
    if Path(model).expanduser().is_dir():
        return Path(model).expanduser()
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(model, allow_patterns=["*.json", "*.jinja", "model*.safetensors"]))
    except Exception as error:
        raise Unusable(f"{model} is no folder, and could not be downloaded: {error}") from None


def _read(path: Path, reader: Any) -> Any:
    try:
        return reader(path)
    except Exception as error:  # Two of the libraries raise plain ones.
        raise Unusable(f"cannot read {path}: {error}") from None


def _json(path: Path) -> Any:
    return _read(path, lambda file: json.loads(file.read_bytes()))


@dataclass(frozen=True)
class Checkpoint:
    layers: int
    heads: int
    cached_heads: int
    head_size: int
    eps: float
    theta: float
    most_tokens: int
    stop_tokens: list[int]
    weights: dict[str, np.ndarray]

    @classmethod
    def read(cls, folder: Path) -> Checkpoint:
        path = folder / "config.json"
        config = _json(path)
        for key, supported in _SUPPORTED.items():
            if config.get(key, supported) != supported:
                raise Unusable(f"{path}: {key} is {config[key]!r}, and only {supported!r} is supported")
        rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        if (kind := rope.get("rope_type", rope.get("type", "default"))) != "default":
            raise Unusable(f"{path}: rotary embeddings of the type {kind!r} are not supported")
        if not (files := sorted(folder.glob("*.safetensors"))):
            raise Unusable(f"{folder} has no weights in a .safetensors file")
        try:
            heads = config["num_attention_heads"]
            return cls(
                config["num_hidden_layers"],
                heads,
                config.get("num_key_value_heads") or heads,
                config.get("head_dim") or config["hidden_size"] // heads,
                config["rms_norm_eps"],
                rope.get("rope_theta") or config.get("rope_theta", 10000),
                config["max_position_embeddings"],
                np.ravel(config.get("eos_token_id")).tolist(),
                {name: array for file in files for name, array in _read(file, load_file).items()},
            )
        except KeyError as key:
            raise Unusable(f"{path} lacks {key}") from None

    def weight(self, name: str) -> np.ndarray:
        if (key := f"{name}.weight") not in self.weights:
            raise Unusable(f"the model's weights lack {key}")
        return self.weights[key]


def tokenizer_of(folder: Path) -> Tokenizer:
    return _read(folder / "tokenizer.json", lambda file: Tokenizer.from_file(str(file)))


def prompt_tokens(folder: Path, tokenizer: Tokenizer, text: str) -> list[int]:
    """As a user's message if the model has a chat template, and else as the start of a text."""
    config, own_file = _json(folder / "tokenizer_config.json"), folder / "chat_template.jinja"
    template = own_file.read_text("utf-8-sig") if own_file.exists() else config.get("chat_template")
    if not template:
        return tokenizer.encode(text).ids
    chat = SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True).from_string(template)
    special = {key: value for key, value in config.items() if key.endswith("_token")}
    text = chat.render(messages=[{"role": "user", "content": text}], add_generation_prompt=True, **special)
    return tokenizer.encode(text, add_special_tokens=False).ids
