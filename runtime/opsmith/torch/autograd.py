"""An operator's backward pass, which calls the operator that `gradient:` derives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from opsmith.core.signature import Signature

Gradient = Callable[..., Sequence[torch.Tensor]]


class Backward:
    def __init__(self, signature: Signature, gradient: Gradient | None) -> None:
        self._signature = signature
        self.gradient = gradient

    def __call__(
        self,
        inputs: Mapping[str, torch.Tensor],
        params: Mapping[str, Any],
        seeds: Mapping[str, torch.Tensor | None],
        needed: Sequence[str],
    ) -> dict[str, torch.Tensor]:
        """The gradients of the needed inputs, given those of some outputs. `inputs` is from `restore`."""
        record = self._signature.gradient
        if missing := [name for name in needed if record is None or name not in record.results]:
            raise RuntimeError(self._no_gradient(missing))
        assert record and self.gradient
        given = {
            record.seeds[name]: seed
            for name, seed in seeds.items()
            if seed is not None and name in record.seeds
        }
        if not given:
            return {}
        results = self.gradient(
            **inputs, **given, **params, outputs=[record.results[name] for name in needed]
        )
        return {name: _like(dx, inputs[name]) for name, dx in zip(needed, results)}

    def save(
        self, ctx: Any, inputs: Mapping[str, torch.Tensor | None], outputs: Mapping[str, torch.Tensor]
    ) -> None:
        """The gradient can do without the outputs that it takes over, so a caller may write to those."""
        record = self._signature.gradient
        if not (record and self.gradient):
            ctx.names = ctx.watched = ()
            return
        saved, ctx.watched = dict(inputs), []
        for output, name in record.saved.items():
            result = outputs[output]
            if output not in record.seeds:
                ctx.mark_non_differentiable(
                    *[each for own, each in outputs.items() if own not in record.seeds]
                )
                saved[name] = result
            elif type(result) is torch.Tensor and not torch._is_functional_tensor(result):
                watch = result.detach()  # It shares the count of writes, and is then made to hold no memory.
                saved[name], watch.data = result.data, result.new_empty(0)
                ctx.watched.append((name, watch, watch._version))
            else:
                saved[name] = result.clone()  # A compiler drops the copy unless it sees such a write.
        ctx.names = tuple(saved)
        ctx.save_for_backward(*saved.values())

    def restore(self, ctx: Any) -> dict[str, torch.Tensor]:
        changed = [name for name, watch, version in ctx.watched if watch._version != version]
        return {name: x for name, x in zip(ctx.names, ctx.saved_tensors) if name not in changed}

    def _no_gradient(self, names: Sequence[str]) -> str:
        problem = f"{self._signature.name} has no gradient for {', '.join(names)}"
        if self._signature.forward:
            return f"{problem}: it is itself a gradient, and there are no second derivatives"
        return f"{problem}: list that under `gradient:` in its spec, or detach it"


def _like(gradient: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    """An input may have had extra axes of length 1, or been a scalar on the CPU."""
    if gradient.shape == tensor.shape and gradient.is_cuda and tensor.is_cuda:
        return gradient  # Even a reshape that does nothing takes as long as a launch.
    return gradient.reshape(tensor.shape).to(tensor.device)


class Launched(torch.autograd.Function):  # type: ignore[misc]
    """Records a direct launch. The registered operator costs several times as much host time."""

    @staticmethod
    def forward(
        ctx: Any, backward: Backward, launcher: Any, addresses: list[int], *inputs: torch.Tensor
    ) -> Any:
        ctx.call = backward, launcher.form
        ctx.set_materialize_grads(False)
        form, results = launcher.form, launcher.run(list(inputs), addresses)
        backward.save(ctx, dict(zip(form.inputs, inputs)), dict(zip(form.wanted, results)))
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        backward, form = ctx.call
        needed = [name for name, needs in zip(form.inputs, ctx.needs_input_grad[3:]) if needs]
        found = backward(backward.restore(ctx), form.params, dict(zip(form.wanted, seeds)), needed)
        return None, None, None, *map(found.get, form.inputs)
