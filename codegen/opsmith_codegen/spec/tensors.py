"""Checks the keys of a tensor that say which dtypes it takes, and how it broadcasts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from opsmith.core.dtypes import NAMED, narrow_bits
from opsmith.core.signature import Dim, Tensor

from .diagnostics import Key, Mistake, suggest
from .schema import InputModel, SpecModel, TensorModel

KINDS = ("float", "acc", "int", "bool")
WIDTHS = tuple(NAMED)
_INTEGERS = {"int", *(name for name, element in NAMED.items() if element.kind == "int")}
_WORDS = {"int": "integer", "float": "float8"}


def typed_tensor(key: Key, name: str, model: TensorModel, spec: SpecModel) -> Tensor:
    words, like, others = model.dtype, None, list[str]()
    if len(words) == 1 and words[0].startswith("like ") and key[0] == "outputs":
        like, *others = words[0].split()[1:] or [""]
        for source in (like, *others):
            _check_input(source, spec, (*key, "dtype"))
            if others and not set(spec.inputs[source].dtype) <= _INTEGERS:
                message = f"`like` with several inputs needs integers, but `{source}` holds none"
                raise Mistake(message, (*key, "dtype"), word=source, fix="name one input")
        words = spec.inputs[like].dtype
    shape = " ".join(model.shape.split())
    if len(words) == 1 and words[0] in KINDS:
        kind: Any = words[0]
        return Tensor(name, shape, kind, like, also_like=tuple(others))
    for word in words:
        if len(words) > 1 and (word not in WIDTHS or NAMED[word].kind != NAMED[words[0]].kind):
            kind = NAMED[words[0]].kind if words[0] in WIDTHS else "int"
            message = f"a list of dtypes holds {_WORDS[kind]} types of a certain width, not `{word}`"
            fix = f"list some of {', '.join(name for name in WIDTHS if NAMED[name].kind == kind)}"
            raise Mistake(message, (*key, "dtype"), word=word, fix=fix)
        if word not in WIDTHS:
            usual = [*KINDS, *(name for name, element in NAMED.items() if not element.general)]
            fix = (
                f"write {', '.join(usual)} or, for an output, `like INPUT`; "
                "each call chooses the width of a float"
            )
            raise Mistake(f"`{word}` is not a dtype of a spec", (*key, "dtype"), word=word, fix=fix)
    widths = tuple(dict.fromkeys(words))
    return Tensor(name, shape, NAMED[words[0]].kind, like, widths=widths, also_like=tuple(others))


def with_place(key: Key, tensor: Tensor, dims: Mapping[str, Dim]) -> Tensor:
    """Notes its group that has `at`."""
    for position, axis in enumerate(tensor.axes):
        if param := dims[axis.dims[0]].at:
            group = axis.dims[0]
            if position != 1 or dims[tensor.dims[0]].rank != param:
                message = (
                    f"{group} lies at `{param}`, so it must follow just the group of the axes before that"
                )
                fix = f"write `O... {group}...`, and declare `O: {{rank: {param}}}`"
                raise Mistake(message, (*key, "shape"), word=group, fix=fix)
            if tensor.broadcast or any(word.optional for word in tensor.axes):
                message = f"{group} lies at `{param}`, so `{tensor.name}` must have all its axes"
                raise Mistake(message, key, fix="remove `broadcast` and `?`")
            tensor = replace(tensor, at=(group, param))
    return tensor


def every_value(tensor: Tensor) -> list[str]:
    """The `values` of narrow integers, where a spec gives none. Each call cuts them to its own dtype."""
    bits = narrow_bits(tensor)
    return [f"{-(2 ** (bits - 1))}..{2**bits}"] if bits else []


def with_broadcast(key: Key, tensor: Tensor, model: InputModel) -> Tensor:
    key = (*key, "broadcast")
    if model.broadcast is False:
        return tensor
    if not tensor.dims:
        raise Mistake(f"`{tensor.name}` is a scalar, and has no axes to broadcast", key, fix="remove it")
    dims = tensor.dims if model.broadcast is True else model.broadcast
    for dim in dims:
        if dim not in tensor.dims:
            fix = suggest(dim, tensor.dims, "name some of its dims, or write `true` for all")
            raise Mistake(f"{dim} is not in the shape of `{tensor.name}`", key, word=dim, fix=fix)
    for axis in tensor.axes:
        if 0 < len(set(axis.dims) & set(dims)) < len(set(axis.dims)):
            message = f"({' '.join(axis.dims)}) is one axis, which broadcasts as a whole"
            raise Mistake(message, key, fix="name all of its factors, or none")
    return replace(tensor, broadcast=tuple(dim for dim in dict.fromkeys(tensor.dims) if dim in dims))


def with_sum(key: Key, tensor: Tensor, source: str | None, spec: SpecModel) -> Tensor:
    if source is None:
        return tensor
    _check_input(source, spec, (*key, "sum_to"))
    given = spec.inputs[source]
    if not given.broadcast:
        fix = f"give `{source}` the key `broadcast: true`, or remove `sum_to`"
        raise Mistake(f"`{source}` does not broadcast", (*key, "sum_to"), word=source, fix=fix)
    if tensor.axes != Tensor(source, given.shape).axes:
        message = f"`{tensor.name}` is summed to `{source}`, so it must be declared with the same shape"
        raise Mistake(message, (*key, "shape"), fix=f"write `{given.shape}`")
    if tensor.kind == "bool":
        raise Mistake("a bool output cannot hold a sum", (*key, "sum_to"), fix="give it `dtype: int`")
    return replace(tensor, sum_to=source)


def _check_input(name: str, spec: SpecModel, key: Key) -> None:
    if name not in spec.inputs:
        fix = suggest(name, spec.inputs, "name an input")
        raise Mistake(f"`{name}` is not an input", key, word=name, fix=fix)
