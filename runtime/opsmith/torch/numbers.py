"""Python numbers in place of tensors. `torch.compile` traces all of this."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch


def dtype_name(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return str(value.dtype).rpartition(".")[2]
    if isinstance(value, int):
        return "bool" if isinstance(value, bool) else "int64"
    return "float64" if isinstance(value, float) else ""


def numbers_as_tensors(
    given: Mapping[str, Any], inputs: Sequence[str], kinds: Mapping[str, str]
) -> dict[str, torch.Tensor]:
    """A scalar tensor for each number among the inputs that `kinds` has.

    A float widens neither the arithmetic nor the outputs, whose dtype is that of the first float input.
    """
    if not any(isinstance(given.get(name), int | float) for name in kinds):
        return {}
    tensors = [given[name] for name in inputs if isinstance(given.get(name), torch.Tensor)]
    floats = [x.dtype for x in tensors if x.is_floating_point()]
    device = ([x.device for x in tensors if x.device.type != "cpu"] or ["cpu"])[0]
    usual = floats[0] if floats else torch.float32
    made = {}
    for name in inputs:
        value = given.get(name)
        if name in kinds and isinstance(value, int | float):
            is_float = kinds[name] == "float" or isinstance(value, float)
            made[name] = torch.full((), value, dtype=usual if is_float else None, device=device)
        elif isinstance(value, torch.Tensor) and value.is_floating_point():
            usual = torch.float64 if torch.float64 in floats else torch.float32
    return made
