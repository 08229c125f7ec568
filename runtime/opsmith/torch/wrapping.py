"""An operator as a function of tensors. It passes the dispatcher by where that has nothing to add."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Sequence
from typing import Any

import torch

from opsmith.backend import cuda as cuda_backend
from opsmith.core import chains, environment
from opsmith.core.errors import ArgumentError
from opsmith.core.overloads import Overloads, may_be_a_number
from opsmith.execute import capturing
from opsmith.execute.call import out_by_name, outputs_type
from opsmith.execute.memo import Memo
from opsmith.operator import Operator
from opsmith.relay import Relay, keeping, takes_products

from . import cuda
from .autograd import Backward, Launched
from .numbers import dtype_name, numbers_as_tensors
from .registration import Registration

# A call's form, the order of its tensors for that if it is another, and the type of its results.
_Way = tuple[cuda.Form, list[int] | None, Any]

_lock = threading.RLock()
_wrapped: dict[Operator, TorchOperator] = {}
# `torch.compile` hands only plain values, such as a position here, to a function that it does not trace.
_numbered: list[Operator] = []
_takes: Memo[bool] = Memo()


def wrap(operator: Operator) -> TorchOperator:
    """The operator as a PyTorch custom operator. Wrapping it again gives the same one."""
    if not isinstance(operator, Operator):
        raise ArgumentError(f"operator: expected a generated operator, got {type(operator).__name__}")
    with _lock:
        if operator not in _wrapped:
            _wrapped[operator] = TorchOperator(operator)
        return _wrapped[operator]


class TorchOperator:
    """Takes tensors, with the arguments and results of the operator's own call.

    `op` is the registered operator, as `torch.library.opcheck` takes it, and `op_into` the one for `out`.
    """

    def __init__(self, operator: Operator) -> None:
        signature = operator.signature
        self._operator = operator
        self._backward = Backward(signature, wrap(operator.gradient) if operator.gradient else None)
        registration = Registration(operator, self._backward)
        self.op: torch._ops.OpOverload = registration.op
        self.op_into: torch._ops.OpOverload = registration.op_into
        self.__doc__ = operator.__doc__
        self._schema = registration.schema
        self._ways: Memo[_Way] = Memo()
        self._launchers: Memo[tuple[cuda.Launcher, _Way]] = Memo()
        # `torch.compile` traces `__call__`, so that reads only plain values.
        self._name = operator.name
        self._inputs = signature.input_names
        self._required = tuple(tensor.name for tensor in signature.inputs if tensor.default is None)
        self._associative = signature.associative
        self._outputs = signature.output_names
        self._lists = tuple(param.name for param in signature.params if param.type == "ints" or param.several)
        self._numbers = {t.name: t.kind for t in signature.inputs if may_be_a_number(t)}
        self._overloads = tuple(map(wrap, operator.overloads))
        self._family = Overloads([op.signature for op in (operator, *operator.overloads)])
        relay = None if isinstance(operator, Relay) else keeping(operator)
        self._keeping = relay and wrap(relay)
        products = [operator.definition.values[name] for name in operator.definition.keepable]
        self._keeps_products, self._number = bool(products), len(_numbered)
        _numbered.append(operator)
        self._keeps_narrow = any(value.narrow is not None for value in products)
        self._switches = tuple(param.name for param in signature.params if param.type in ("bool", "choice"))
        self._keywords = registration.schema.keywords
        multiplies = not signature.forward and any(stage.contraction for stage in operator.definition.stages)
        self._autocast = tuple(tensor.name for tensor in signature.inputs if multiplies and tensor.any_float)

    def __repr__(self) -> str:
        return f"<PyTorch operator {self.op}>"

    def vary(self, /, *dims: str, multiple_of: int = 1) -> TorchOperator:
        """As the operator's own `vary`: declares dims whose lengths change."""
        self._operator.vary(*dims, multiple_of=multiple_of)
        return self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._autocast and torch._C._is_any_autocast_enabled():
            args = (
                tuple(self._cast(name, x) for name, x in zip(self._inputs, args)) + args[len(self._inputs) :]
            )
            kwargs = {name: self._cast(name, value) for name, value in kwargs.items()}
        if self._associative and (tensors := chains.operands(self._inputs, args, kwargs)):
            return chains.joined(self, tensors, kwargs)
        if self._keeping is not None and self._trains(args, kwargs):
            wanted, single = self._wanted(kwargs.pop("outputs", None))
            return _picked(dict(zip(self._outputs, self._keeping(*args, **kwargs))), wanted, single)
        if not torch.compiler.is_compiling():
            capturing.refuse("call a PyTorch operator")
            if not _is_watched() and (result := self._launch(args, kwargs)) is not None:
                return result
        if (detour := self._detour(args, kwargs)) is not None:
            return detour[0](*detour[1], **detour[2])
        inputs, params, wanted, out, single = self._sorted(args, kwargs)
        if out:
            _refuse_gradients([*inputs, *out.values()])
            results = self.op_into(list(out.values()), ",".join(out), *inputs, **params)
        else:
            results = self.op(*inputs, **params)
        by_name = {**dict(zip(self._outputs, (results,) if len(self._outputs) == 1 else results)), **out}
        return _picked(by_name, wanted, single)

    def _trains(self, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
        """Whether a gradient may follow a plain call for all the outputs."""
        if not torch.is_grad_enabled() or kwargs.get("out") is not None:
            return False
        if sorted(self._wanted(kwargs.get("outputs"))[0]) != sorted(self._outputs):
            return False
        needs = any(isinstance(x, torch.Tensor) and x.requires_grad for x in (*args, *kwargs.values()))
        needs = needs and (not self._keeps_products or self._has_use_for_products(args, kwargs))
        return needs and not (self._overloads and self._detour(args, kwargs))

    def _has_use_for_products(self, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
        """Whether the gradient would read them. A narrow one has the type that all the floats share."""
        given = tuple([(name, kwargs[name]) for name in self._switches if kwargs.get(name) is not None])
        if not all(type(x) in (bool, str) for _, x in given) or not _takes_products(self._number, given):
            return False
        if not self._keeps_narrow:
            return True
        tensors = [x for x in (*args, *kwargs.values()) if isinstance(x, torch.Tensor)]
        dtypes = [x.dtype for x in tensors if x.is_floating_point()]
        return all(dtype == dtypes[0] for dtype in dtypes)

    def _launch(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """The results of a call on plain CUDA tensors, and None for any other."""
        parts: list[Hashable] = [*kwargs]
        layouts: list[Hashable] = []
        found: list[torch.Tensor] = []
        addresses: list[int] = []
        if not (cuda.key_of((*args, *kwargs.values()), parts, layouts, found, addresses) and found):
            return None
        if "out" in kwargs:
            layouts.append(cuda.overlaps_key(found, addresses))
        key = (*parts, *layouts)
        known = self._launchers.get(key)
        if known is None or not known[0].is_current():
            shared = environment.variables(), *parts
            launcher, way = None, self._ways.get(shared)
            if way is None:
                if cuda_backend.why_not() or self._detour(args, kwargs):
                    return None
                way = self._ways.put(shared, self._way(args, kwargs))
        else:
            launcher, way = known
        form, order, result_type = way
        if order:
            found, addresses = [found[n] for n in order], [addresses[n] for n in order]
        if launcher is None:
            launcher, _ = self._launchers.put(key, (cuda.Launcher(form, found, addresses), way))

        if form.out:
            _refuse_gradients(found)
            torch.autograd.graph.increment_version(found[len(form.inputs) :])
        if form.requires_grad and torch.is_grad_enabled():
            results = Launched.apply(self._backward, launcher, addresses, *found)
        else:
            results = launcher.run(found, addresses)
        return tuple.__new__(result_type, results) if result_type else results[0]

    def _way(self, args: Sequence[Any], kwargs: dict[str, Any]) -> _Way:
        positional, keywords, _, out, single = self._sorted(args, kwargs)
        inputs, params, wanted = self._schema.read(positional, keywords)
        written = [
            name
            for keyword in (*self._inputs[: len(args)], *kwargs)
            for name in (out if keyword == "out" else [keyword])
        ]
        written = [name for name in written if name in inputs or name in out]
        order = [written.index(name) for name in (*inputs, *out)]
        form = cuda.Form(self._operator, inputs, params, wanted, out)
        return form, None if order == sorted(order) else order, None if single else outputs_type(wanted)

    def _detour(
        self, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[TorchOperator, Sequence[Any], dict[str, Any]] | None:
        """The call to make in place of one that is for an overload, or has numbers for tensors."""
        if self._overloads:
            number, given = self._family.choose(args, kwargs, dtype_name)
            if number or len(given) < len(kwargs):
                return (self, *self._overloads)[number], args, given
        made = numbers_as_tensors({**dict(zip(self._inputs, args)), **kwargs}, self._inputs, self._numbers)
        if not made:
            return None
        args = (*[made.get(name, x) for name, x in zip(self._inputs, args)], *args[len(self._inputs) :])
        return self, args, {name: made.get(name, x) for name, x in kwargs.items()}

    def _cast(self, name: str, value: Any) -> Any:
        """As autocast does for PyTorch's own products."""
        if name in self._autocast and isinstance(value, torch.Tensor) and value.is_floating_point():
            kind = value.device.type
            if value.dtype != torch.float64 and kind in ("cpu", "cuda") and torch.is_autocast_enabled(kind):
                return value.to(torch.get_autocast_dtype(kind))
        return value

    def _sorted(
        self, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[list[Any], dict[str, Any], tuple[str, ...], dict[str, torch.Tensor], bool]:
        """The registered operator's arguments, the wanted outputs, `out`, and whether one comes bare."""
        given = self._by_name(args, {name: x for name, x in kwargs.items() if name not in ("outputs", "out")})
        wanted, single = self._wanted(kwargs.get("outputs"))
        for name in self._lists:
            if given.get(name) is not None and not isinstance(given[name], list | tuple):
                given[name] = [given[name]]
        params = {self._keywords[name]: value for name, value in given.items() if name not in self._inputs}
        params["outputs"] = ",".join(wanted)
        out = {} if kwargs.get("out") is None else out_by_name(wanted, kwargs["out"])
        for name, value in out.items():
            if not isinstance(value, torch.Tensor):
                raise ArgumentError(
                    f"out: expected a tensor to write {name} into, got {type(value).__name__}"
                )
        return [given.get(name) for name in self._inputs], params, wanted, out, single

    def _wanted(self, outputs: Any) -> tuple[tuple[str, ...], bool]:
        wanted = (
            self._outputs if outputs is None else (outputs,) if isinstance(outputs, str) else tuple(outputs)
        )
        if not wanted:
            raise ArgumentError(f"outputs: expected a name or a list of names, got {outputs!r}")
        return wanted, isinstance(outputs, str) or (outputs is None and len(wanted) == 1)

    def _by_name(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        if len(args) > len(self._inputs):
            raise ArgumentError(
                f"{self._name}: expected at most {len(self._inputs)} inputs by position "
                f"({', '.join(self._inputs)}), got {len(args)}; params go by name"
            )
        given = dict(zip(self._inputs, args))
        for name, value in kwargs.items():
            if name not in self._keywords:
                known = ", ".join([*self._keywords, "outputs", "out"])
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


def _picked(results: dict[str, Any], wanted: tuple[str, ...], single: bool) -> Any:
    if single:
        return results[wanted[0]]
    return getattr(_Tuples, _declared(wanted))(*[results[name] for name in wanted])


def _is_watched() -> bool:
    """Whether a mode, a transform or a tracer must see each operator."""
    state = torch._C
    return bool(
        state._len_torch_dispatch_stack()
        or state._is_torch_function_mode_enabled()
        or state._are_functorch_transforms_active()
        or state._is_tracing()
    )


def _refuse_gradients(tensors: Sequence[torch.Tensor | None]) -> None:
    if torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in tensors):
        raise ArgumentError(
            "out: a call that writes into a tensor has no gradient, but one of its tensors requires one. "
            "Make the call under torch.no_grad(), or detach them."
        )


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _takes_products(number: int, switches: tuple[tuple[str, bool | str], ...]) -> bool:
    known = _takes.get(key := (number, switches))
    return _takes.put(key, takes_products(_numbered[number], dict(switches))) if known is None else known


class _Tuples:
    """The types of results. `torch.compile` can use a class that it finds as an attribute, but make none."""


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _declared(names: tuple[str, ...]) -> str:
    attribute = "_".join(f"of{len(name)}{name}" for name in names)
    if not hasattr(_Tuples, attribute):
        setattr(_Tuples, attribute, outputs_type(names))
    return attribute
