"""Tensors for someone else's function under verification, and the gradients that its autograd gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from opsmith.core.dtypes import Array
from opsmith.core.errors import ArgumentError
from opsmith.core.problem import View

from .tensors import TO_TORCH, as_numpy


class Tensors:
    def __init__(self, device: str) -> None:
        self.device = torch.device(device)
        if self.device.type == "cuda":
            if (self.device.index or 0) >= torch.cuda.device_count():
                raise ArgumentError(f"PyTorch {torch.__version__} finds no device {device}")
            torch.cuda.set_device(self.device.index or 0)

    def upload(self, image: Array) -> torch.Tensor:
        return torch.from_numpy(image).to(self.device, copy=True)

    def window(self, buffer: torch.Tensor, view: View, *, differentiate: bool) -> torch.Tensor:
        tensor = buffer.view(TO_TORCH[view.dtype]).as_strided(view.shape, view.steps, view.offset)
        return tensor.detach().requires_grad_(differentiate)

    def download(self, array: Any) -> Array:
        if not isinstance(array, torch.Tensor):
            return np.asarray(array)
        return as_numpy(array) if array.dtype in TO_TORCH.values() else array.numpy(force=True)

    def gradients(
        self, results: Mapping[str, Any], seeds: Mapping[str, Array], inputs: Mapping[str, torch.Tensor]
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        """An input that the graph does not reach has a gradient of zero."""
        roots = {
            name: result
            for name, result in results.items()
            if getattr(result, "requires_grad", False)
            and name in seeds
            and seeds[name].size == result.numel()
        }
        if not roots:
            return {}, {}
        given = {
            name: torch.from_numpy(seeds[name].astype(np.float64)).to(root).reshape(root.shape)
            for name, root in roots.items()
        }
        taken = {name: as_numpy(seed).reshape(seeds[name].shape).copy() for name, seed in given.items()}
        found = torch.autograd.grad(
            list(roots.values()), list(inputs.values()), list(given.values()), materialize_grads=True
        )
        return taken, {name: as_numpy(gradient) for name, gradient in zip(inputs, found)}

    def wait(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize()
