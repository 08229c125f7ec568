"""Registers an operator with `torch.library`: its kernels, its shapes and its gradient."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch

from opsmith.backend import cuda as cuda_backend
from opsmith.backend.cuda.memory import ALIGNMENT
from opsmith.core import cache
from opsmith.core.model import symbol
from opsmith.core.problem import View
from opsmith.execute.memo import Memo
from opsmith.operator import Operator

from . import cuda, tensors
from .autograd import Backward
from .schema import Schema
from .symbolic import is_symbolic

Tensors = Mapping[str, torch.Tensor]

_names: set[str] = set()
_warned = False


class HostCopyWarning(UserWarning):
    """Tensors that are not on the CPU are copied to the host and back."""


class Registration:
    """What PyTorch's dispatcher calls. `op_into` writes some outputs into given tensors."""

    def __init__(self, operator: Operator, backward: Backward) -> None:
        self._operator = operator
        self._signature = operator.signature
        self._backward = backward
        self._views: Memo[dict[str, View]] = Memo()
        self._launchers: Memo[cuda.Launcher] = Memo()
        self.schema = Schema(operator.signature)
        namespace, name = _free_name(operator)
        plain = torch.library.custom_op(
            f"{namespace}::{name}", self._run, mutates_args=(), schema=self.schema.text()
        )
        plain.register_fake(self._fake)
        plain.register_autograd(self._differentiate, setup_context=self._save)
        torch.library.custom_op(
            f"{namespace}::{name}_into",
            self._run_into,
            mutates_args=["out"],
            schema=self.schema.text(into=True),
        ).register_fake(self._fake_into)
        self.op, self.op_into = (
            getattr(getattr(torch.ops, namespace), each).default for each in (name, f"{name}_into")
        )

    def _run(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._results(*self.schema.read(args, kwargs), {})

    def _fake(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._outputs(*self.schema.read(args, kwargs), {}, {})

    def _run_into(self, out: Sequence[torch.Tensor], written: str, /, *args: Any, **kwargs: Any) -> Any:
        return self._results(*self.schema.read(args, kwargs), dict(zip(written.split(","), out)))

    def _fake_into(self, out: Sequence[torch.Tensor], written: str, /, *args: Any, **kwargs: Any) -> Any:
        return self._outputs(*self.schema.read(args, kwargs), dict(zip(written.split(","), out)), {})

    def _results(self, inputs: Tensors, params: dict[str, Any], wanted: tuple[str, ...], out: Tensors) -> Any:
        device = tensors.device_of({**inputs, **out})
        obstacle = cuda_backend.why_not() if device.type == "cuda" else "it is not one of NVIDIA's GPUs"
        if obstacle is None and all(y.is_cuda for y in out.values()):
            return self._outputs(
                inputs, params, wanted, out, self._on_cuda(inputs, params, wanted, out, device)
            )
        if device.type != "cpu":
            _warn_once(device, obstacle or "a tensor of `out` is on the CPU")
        return self._outputs(inputs, params, wanted, out, self._on_host(inputs, params, wanted, out, device))

    def _on_cuda(
        self,
        inputs: Tensors,
        params: dict[str, Any],
        wanted: tuple[str, ...],
        out: Tensors,
        device: torch.device,
    ) -> Tensors:
        inputs = {name: x if x.is_cuda else x.to(device, non_blocking=True) for name, x in inputs.items()}
        given = [*inputs.values(), *out.values()]
        addresses = [x.data_ptr() for x in given]
        layouts = [(tensors.view_of(x), at % ALIGNMENT) for x, at in zip(given, addresses)]
        key: Hashable = (
            *inputs,
            *out,
            *layouts,
            repr(params),
            wanted,
            device,
            cuda.overlaps_key(given, addresses) if out else None,
        )
        launcher = self._launchers.get(key)
        if launcher is None or not launcher.is_current():
            form = cuda.Form(self._operator, inputs, params, wanted, out)
            launcher = self._launchers.put(key, cuda.Launcher(form, given, addresses))
        return dict(zip(wanted, launcher.run(given, addresses)))

    def _on_host(
        self,
        inputs: Tensors,
        params: dict[str, Any],
        wanted: tuple[str, ...],
        out: Tensors,
        device: torch.device,
    ) -> Tensors:
        views = self._output_views(inputs, params, wanted, out)
        hosts = {
            name: out[name].cpu() if name in out else tensors.empty(views[name], "cpu") for name in wanted
        }
        arrays = {name: tensors.as_numpy(x) for name, x in inputs.items()}
        self._operator.call(arrays, params, wanted, {name: tensors.as_numpy(y) for name, y in hosts.items()})
        if device.type == "cpu":
            return hosts
        return {
            name: (out[name] if name in out else tensors.empty(views[name], device)).copy_(y)
            for name, y in hosts.items()
        }

    def _output_views(
        self, inputs: Tensors, params: dict[str, Any], wanted: tuple[str, ...], out: Tensors
    ) -> dict[str, View]:
        given = {name: tensors.view_of(x) for name, x in {**inputs, **out}.items()}
        key = (
            None
            if is_symbolic([list(params.values()), [(v.shape, v.steps) for v in given.values()]])
            else (*given.items(), repr(params), wanted)
        )
        return self._views.get(key) or self._views.put(
            key, tensors.output_views(self._signature, given, params, wanted)
        )

    def _outputs(
        self, inputs: Tensors, params: dict[str, Any], wanted: tuple[str, ...], out: Tensors, results: Tensors
    ) -> Any:
        """What a registered operator returns: each output, empty if it is unwanted or in `out`."""
        made = {name: y for name, y in results.items() if name not in out}
        names = self._signature.output_names
        if len(made) < len(names):
            views, device = (
                self._output_views(inputs, params, wanted, out),
                tensors.device_of({**inputs, **out}),
            )
            made |= {name: tensors.empty(views[name], device) for name in names if name not in made}
        return made[names[0]] if len(names) == 1 else tuple(made[name] for name in names)

    def _save(
        self, ctx: Any, inputs: Sequence[Any], keyword_only_inputs: dict[str, Any], output: Any
    ) -> None:
        _, ctx.params, ctx.wanted = self.schema.read(inputs, keyword_only_inputs)
        results = dict(zip(self._signature.output_names, output if isinstance(output, tuple) else (output,)))
        ctx.mark_non_differentiable(*[y for name, y in results.items() if name not in ctx.wanted])
        ctx.set_materialize_grads(False)
        self._backward.save(ctx, dict(zip(self._signature.input_names, inputs)), results)

    def _differentiate(self, ctx: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        inputs, outputs = self._signature.input_names, self._signature.output_names
        needed = [name for name, needs in zip(inputs, ctx.needs_input_grad) if needs]
        given = {name: seed for name, seed in zip(outputs, seeds) if name in ctx.wanted}
        return tuple(map(self._backward(self._backward.restore(ctx), ctx.params, given, needed).get, inputs))


def _free_name(operator: Operator) -> tuple[str, str]:
    """The namespace changes with the spec, since PyTorch's caches on disk know an operator only by name."""
    described = [repr(each.signature) for each in (operator, operator.gradient) if each]
    namespace, name = f"opsmith_{cache.key(*described)[:8]}", symbol(operator.name)
    while f"{namespace}::{name}" in _names:
        namespace += "x"
    _names.add(f"{namespace}::{name}")
    return namespace, name


def _warn_once(device: torch.device, obstacle: str) -> None:
    global _warned
    if not _warned:
        _warned = True
        warnings.warn(
            f"Each call copies the tensors on {device} through host memory. The results are the same, but "
            f"the copies cost more than most kernels. Kernels cannot reach those tensors, since {obstacle}.",
            HostCopyWarning,
            stacklevel=2,
        )
