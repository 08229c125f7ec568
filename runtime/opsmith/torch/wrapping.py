"""Registers an operator with `torch.library`: its kernels, its shapes and its gradient."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Sequence
from typing import Any

import torch

from opsmith.core import cache
from opsmith.core.errors import ArgumentError
from opsmith.core.model import symbol
from opsmith.core.problem import View
from opsmith.execute.call import outputs_type
from opsmith.execute.memo import Memo
from opsmith.operator import Operator

from . import tensors
from .schema import Schema

_lock = threading.RLock()
_wrapped: dict[Operator, TorchOperator] = {}
_names: set[str] = set()
_warned = False


class HostCopyWarning(UserWarning):
    """Tensors that are not on the CPU are copied to the host and back."""


def wrap(operator: Operator) -> TorchOperator:
    """The operator as a PyTorch custom operator. Wrapping it again gives the same one."""
    if not isinstance(operator, Operator):
        raise ArgumentError(f"operator: expected a generated operator, got {type(operator).__name__}")
    with _lock:
        if operator not in _wrapped:
            _wrapped[operator] = TorchOperator(operator)
        return _wrapped[operator]


class TorchOperator:
    """Takes tensors, with the arguments and results of the operator's own call, but no `out`.

    `op` is the registered operator, as `torch.library.opcheck` takes it.
    """

    def __init__(self, operator: Operator) -> None:
        registration = _Registration(operator)
        self.op: torch._ops.OpOverload = registration.op
        self.__doc__ = operator.__doc__
        # `torch.compile` traces `__call__`, so that reads only plain values.
        self._name = operator.name
        self._inputs = operator.signature.input_names
        self._required = tuple(tensor.name for tensor in operator.signature.inputs if tensor.default is None)
        self._outputs = operator.signature.output_names
        self._lists = tuple(param.name for param in operator.signature.params if param.type == "ints")
        self._keywords = registration.schema.keywords

    def __repr__(self) -> str:
        return f"<PyTorch operator {self.op}>"

    def __call__(self, /, *args: Any, outputs: str | Sequence[str] | None = None, **kwargs: Any) -> Any:
        given = self._by_name(args, kwargs)
        wanted = (
            self._outputs if outputs is None else (outputs,) if isinstance(outputs, str) else tuple(outputs)
        )
        if not wanted:
            raise ArgumentError(f"outputs: expected a name or a list of names, got {outputs!r}")
        for name in self._lists:
            if given.get(name) is not None and not isinstance(given[name], list | tuple):
                given[name] = [given[name]]
        params = {self._keywords[name]: value for name, value in given.items() if name not in self._inputs}
        results = self.op(*[given.get(name) for name in self._inputs], **params, outputs=",".join(wanted))
        by_name = dict(zip(self._outputs, (results,) if len(self._outputs) == 1 else results))
        if isinstance(outputs, str) or (outputs is None and len(wanted) == 1):
            return by_name[wanted[0]]
        return getattr(_Tuples, _declared(wanted))(*[by_name[name] for name in wanted])

    def _by_name(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        if len(args) > len(self._inputs):
            raise ArgumentError(
                f"{self._name}: expected at most {len(self._inputs)} inputs by position "
                f"({', '.join(self._inputs)}), got {len(args)}; params go by name"
            )
        given = dict(zip(self._inputs, args))
        for name, value in kwargs.items():
            if name not in self._keywords:
                known = ", ".join([*self._keywords, "outputs"])
                raise ArgumentError(f"{name}: {self._name} has no such argument; expected one of {known}")
            if name in given:
                raise ArgumentError(f"{name}: expected one value, got one by position and one by name")
            given[name] = value
        for name in self._inputs:
            value = given.get(name)
            if not isinstance(value, torch.Tensor) and (value is not None or name in self._required):
                got = "nothing" if value is None else type(value).__name__
                raise ArgumentError(f"{name}: expected a tensor, got {got}")
        return given


class _Tuples:
    """The types of results. `torch.compile` can use a class that it finds as an attribute, but make none."""


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _declared(names: tuple[str, ...]) -> str:
    attribute = "_".join(f"of{len(name)}{name}" for name in names)
    if not hasattr(_Tuples, attribute):
        setattr(_Tuples, attribute, outputs_type(names))
    return attribute


class _Registration:
    """What PyTorch's dispatcher calls."""

    def __init__(self, operator: Operator) -> None:
        self._operator = operator
        self._signature = operator.signature
        self._gradient = wrap(operator.gradient) if operator.gradient else None
        self._views: Memo[dict[str, View]] = Memo()
        self.schema = Schema(operator.signature)
        namespace, name = _free_name(operator)
        defined = torch.library.custom_op(
            f"{namespace}::{name}", self._run, mutates_args=(), schema=str(self.schema)
        )
        defined.register_fake(self._fake)
        defined.register_autograd(self._backward, setup_context=self._save)
        self.op = getattr(getattr(torch.ops, namespace), name).default

    def _run(self, /, *args: Any, **kwargs: Any) -> Any:
        inputs, params, wanted = self.schema.read(args, kwargs)
        device, given = tensors.device_of(inputs), {name: tensors.view_of(x) for name, x in inputs.items()}
        key = (*given.items(), repr(params), wanted)
        views = self._views.get(key) or self._views.put(
            key, tensors.output_views(self._signature, given, params, wanted)
        )
        if device.type != "cpu":
            _warn_once(device)
        results = {name: tensors.empty(view, torch.device("cpu")) for name, view in views.items()}
        arrays = {name: tensors.as_numpy(x) for name, x in inputs.items()}
        self._operator.call(
            arrays, params, wanted, {name: tensors.as_numpy(results[name]) for name in wanted}
        )
        if device.type != "cpu":
            results = {name: tensors.empty(views[name], device).copy_(y) for name, y in results.items()}
        return _packed(list(results.values()))

    def _fake(self, /, *args: Any, **kwargs: Any) -> Any:
        inputs, params, wanted = self.schema.read(args, kwargs)
        given = {name: tensors.view_of(x) for name, x in inputs.items()}
        views = tensors.output_views(self._signature, given, params, wanted)
        return _packed([tensors.empty(view, tensors.device_of(inputs)) for view in views.values()])

    def _save(
        self, ctx: Any, inputs: Sequence[Any], keyword_only_inputs: dict[str, Any], output: Any
    ) -> None:
        _, ctx.params, wanted = self.schema.read(inputs, keyword_only_inputs)
        results = zip(self._signature.output_names, output if isinstance(output, tuple) else (output,))
        ctx.mark_non_differentiable(*[y for name, y in results if name not in wanted])
        ctx.wanted = wanted
        ctx.set_materialize_grads(False)
        if self._gradient:
            ctx.save_for_backward(*inputs)

    def _backward(self, ctx: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        signature, record = self._signature, self._signature.gradient
        needed = [name for name, needs in zip(signature.input_names, ctx.needs_input_grad) if needs]
        if missing := [name for name in needed if record is None or name not in record.results]:
            raise RuntimeError(self._no_gradient(missing))
        assert record and self._gradient
        inputs = dict(zip(signature.input_names, ctx.saved_tensors))
        arguments = {
            record.seeds[name]: seed
            for name, seed in zip(signature.output_names, seeds)
            if seed is not None and name in record.seeds and name in ctx.wanted
        }
        found = {}
        if arguments:
            outputs = [record.results[name] for name in needed]
            results = self._gradient(**inputs, **arguments, **ctx.params, outputs=outputs)
            # An input may have had extra axes of length 1, or been a scalar on the CPU.
            found = {
                name: dx.reshape(inputs[name].shape).to(inputs[name].device)
                for name, dx in zip(needed, results)
            }
        return tuple(found.get(name) for name in signature.input_names)

    def _no_gradient(self, names: Sequence[str]) -> str:
        problem = f"{self._signature.name} has no gradient for {', '.join(names)}"
        if self._signature.forward:
            return f"{problem}: it is itself a gradient, and there are no second derivatives"
        return f"{problem}: list that under `gradient:` in its spec, or detach it"


def _packed(results: list[torch.Tensor]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


def _free_name(operator: Operator) -> tuple[str, str]:
    """The namespace changes with the spec, since PyTorch's caches on disk know an operator only by name."""
    described = [repr(each.signature) for each in (operator, operator.gradient) if each]
    namespace, name = f"opsmith_{cache.key(*described)[:8]}", symbol(operator.name)
    while f"{namespace}::{name}" in _names:
        namespace += "x"
    _names.add(f"{namespace}::{name}")
    return namespace, name


def _warn_once(device: torch.device) -> None:
    global _warned
    if not _warned:
        _warned = True
        warnings.warn(
            f"opsmith's kernels are OpenCL and cannot reach tensors on {device}, so each call copies them "
            "through host memory. The results are the same, but the copies cost more than most kernels.",
            HostCopyWarning,
            stacklevel=2,
        )
