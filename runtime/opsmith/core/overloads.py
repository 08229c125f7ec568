"""Chooses among an operator and its overloads. Shapes play no part: the chosen one explains a bad shape."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import dtypes
from .errors import ArgumentError
from .signature import Signature, Tensor


class Overloads:
    """An operator and its overloads, as plain values that `torch.compile` can follow."""

    def __init__(self, signatures: Sequence[Signature]) -> None:
        self._name, self._gates = signatures[0].name, tuple(map(_Gate, signatures))
        self._own = signatures[0].param_names
        self._params = tuple(name for signature in signatures for name in signature.param_names)

    def choose(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], dtype_of: Callable[[Any], str]
    ) -> tuple[int, dict[str, Any]]:
        """The number of the first that takes the call, else 0, and the keywords without params of None."""
        given = {name: x for name, x in kwargs.items() if x is not None or name not in self._params}
        for number, gate in enumerate(self._gates):
            if gate.admits(args, given, dtype_of):
                return number, given
        for name in given:
            if name in self._params and name not in self._own:
                raise ArgumentError(
                    f"{name}: no overload of {self._name} takes it "
                    f"with these dtypes and keywords: {', '.join(given)}"
                )
        return 0, given


class _Gate:
    def __init__(self, signature: Signature) -> None:
        self._dtypes = {t.name: tuple(each.name for each in dtypes.accepted(t)) for t in signature.inputs}
        self._inputs = signature.input_names
        self._numbers = tuple(tensor.name for tensor in signature.inputs if takes_integers_as_floats(tensor))
        self._options = {param.name: param.options for param in signature.params}
        self._required = (
            *(tensor.name for tensor in signature.inputs if tensor.default is None),
            *(param.name for param in signature.params if param.default is None),
        )

    def admits(self, args: Sequence[Any], kwargs: Mapping[str, Any], dtype_of: Callable[[Any], str]) -> bool:
        """Whether the call has the right names, dtypes and choices."""
        given = {**dict(zip(self._inputs, args)), **kwargs}
        if len(args) > len(self._inputs) or any(given.get(name) is None for name in self._required):
            return False
        return all(self._fits(name, value, dtype_of) for name, value in given.items())

    def _fits(self, name: str, value: Any, dtype_of: Callable[[Any], str]) -> bool:
        if name in self._dtypes:
            is_number = type(value) is int and name in self._numbers
            return value is None or is_number or dtype_of(value) in self._dtypes[name]
        if name in self._options:
            return not self._options[name] or (isinstance(value, str) and value in self._options[name])
        return name in ("outputs", "out")


def may_be_a_number(tensor: Tensor) -> bool:
    """Whether it is a scalar, or may be one that broadcasts."""
    return set(tensor.broadcast) == set(tensor.dims)


def takes_integers_as_floats(tensor: Tensor) -> bool:
    """Whether a Python int stands for a float here."""
    return tensor.any_float and may_be_a_number(tensor)
