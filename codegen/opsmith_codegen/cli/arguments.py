"""Reads the arguments of an operator from words such as `x=float16[8,64]`, `x=input.npy` and `axis=1`."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opsmith.bench.data import random_block
from opsmith.bench.measure import value_ranges
from opsmith.core.dtypes import TOKENS, Array, DType
from opsmith.core.errors import ArgumentError
from opsmith.core.problem import Problem, layout_order
from opsmith.core.signature import Param, Signature
from opsmith.core.sizes import Shape, solve
from opsmith.core.views import dense_steps
from opsmith.execute.call import describe, make_call, out_by_name, sort_arguments
from opsmith.operator import Operator
from opsmith_codegen.spec.diagnostics import suggest

from .files import Saved, archive_keys, find_array, load_array

LAYOUTS = ("packed", "channels_last", "transposed")

_DTYPES = {dtype.name: dtype for dtype in TOKENS}
_BOOLS = {"true": True, "false": False, "1": True, "0": False}
_SKETCH = re.compile(r"(\w+)\[([^\]]*)\]")
_FILE_END = re.compile(r"\.np[yz](?=:|\Z)")


@dataclass(frozen=True)
class Sketch:
    """A tensor whose values are still to be drawn."""

    dtype: DType
    shape: Shape
    layout: str = "packed"


def parse(signature: Signature, words: Sequence[str], *, seed: int | None = 0) -> dict[str, Any]:
    """The keyword arguments of a call. A tensor that names an output becomes its `out`.

    With no seed, sketches become arrays that are never written, for a caller that needs only their shapes.
    """
    return filled(signature, _read(signature, words, _tensor), seed=seed)


def parse_problem(signature: Signature, words: Sequence[str]) -> Problem:
    """As `problem_of_call`, from dtypes and shapes alone. It takes no memory, and reads no file's data."""
    values = _read(signature, words, _outline)
    _check_given(signature, values)
    out = {name: values.pop(name) for name in signature.output_names if name in values}
    call = make_call(signature, *sort_arguments(signature, (), values))
    call.out |= out_by_name(call.wanted, out)
    return describe(signature, call)


def overload_for(op: Operator, words: Sequence[str]) -> Operator:
    """The operator, or the overload of it that takes these words."""
    if not op.overloads:
        return op
    inputs = {name for each in (op, *op.overloads) for name in each.signature.input_names}
    given: dict[str, Any] = {}
    for name, _, text in (word.partition("=") for word in words):
        if name in inputs:
            given[name] = np.empty(0, _DTYPES[text]) if text in _DTYPES else _outline(name, text)
        elif name not in op.signature.output_names:
            given[name] = text
    return op.overload_for((), given)[0]


def has_shapes(signature: Signature, words: Sequence[str]) -> bool:
    """Whether some tensor is given as more than a bare word, which can only be its dtype."""
    pairs = (word.partition("=") for word in words)
    return any(name in signature.tensors and not text.isalnum() for name, _, text in pairs)


def parse_unshaped(signature: Signature, words: Sequence[str]) -> dict[str, Any]:
    """The params, `outputs`, and the dtype of each tensor that is named, as in `x=float16`."""
    return _read(signature, words, _dtype)


def _read(signature: Signature, words: Sequence[str], tensor: Callable[[str, str], Any]) -> dict[str, Any]:
    params = {param.name: param for param in signature.params}
    values: dict[str, Any] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if word.startswith("-"):
            raise ArgumentError(
                f"there is no option {name}; an operator's arguments are written as in axis=1"
            )
        if not (name and equals):
            raise ArgumentError(f"expected NAME=VALUE, such as x=float16[8,64] or axis=1, got {word!r}")
        if name in values:
            raise ArgumentError(f"{name}: expected one value, got two")
        if name in signature.tensors:
            values[name] = tensor(name, text)
        elif name in params:
            values[name] = _param(params[name], text)
        elif name == "outputs":
            values[name] = _items(text)
        else:
            known = [*signature.tensors, *params, "outputs"]
            advice = suggest(name, known, f"it has {', '.join(known)}")
            raise ArgumentError(f"{name}: {signature.name} has no such argument; {advice}")
    return values


def filled(signature: Signature, values: Mapping[str, Any], *, seed: int | None = 0) -> dict[str, Any]:
    """Keyword arguments, with seeded random data in each sketch. It keeps to the spec's `values`."""
    _check_given(signature, values)
    shapes = {name: values[name].shape for name in signature.input_names if name in values}
    sizes = solve(signature, shapes, values)
    arguments = dict(values)
    for position, (name, tensor) in enumerate(signature.tensors.items()):
        if isinstance(sketch := values.get(name), Sketch):
            memory, arguments[name] = _allocate(name, sketch)
            if seed is not None:
                own_seed = seed * len(signature.tensors) + position
                _repeat(random_block(own_seed, sketch.dtype, value_ranges(tensor, sizes)), memory)
    if out := {name: arguments.pop(name) for name in signature.output_names if name in arguments}:
        arguments["out"] = out
    return arguments


def _check_given(signature: Signature, values: Mapping[str, Any]) -> None:
    for tensor in signature.inputs:
        if tensor.name not in values and tensor.default is None:
            raise ArgumentError(
                f"{tensor.name}: expected DTYPE[SIZES] or FILE.npy of shape [{tensor.shape}], got nothing"
            )


def problem_of_call(signature: Signature, arguments: Mapping[str, Any]) -> Problem:
    """What a plan for these keyword arguments depends on."""
    return describe(signature, make_call(signature, *sort_arguments(signature, (), arguments)))


def _dtype(name: str, text: str) -> DType:
    if text not in _DTYPES:
        raise ArgumentError(f"{name}: expected the dtype {', '.join(_DTYPES)}, got {text!r}")
    return _DTYPES[text]


def _tensor(name: str, text: str) -> Sketch | Array:
    if not _FILE_END.search(text):
        return _sketch(name, text)
    saved, layout = _saved(name, text)
    array = load_array(name, saved)
    if layout is None:
        return array
    order = layout_order(layout, array.ndim)
    return array.transpose(order).copy().transpose(np.argsort(order))


def _outline(name: str, text: str) -> Array:
    """An array with the tensor's dtype, shape and strides. No memory is behind it: read no element."""
    tensor: Sketch | Saved
    if _FILE_END.search(text):
        tensor, layout = _saved(name, text)
        order = layout_order(layout or "packed", len(tensor.shape))[
            :: -1 if tensor.fortran and not layout else 1
        ]
    else:
        tensor = _sketch(name, text)
        order = layout_order(tensor.layout, len(tensor.shape))
    dtype = tensor.dtype if tensor.dtype.isnative else tensor.dtype.newbyteorder("=")
    strides = [step * dtype.itemsize for step in dense_steps(tensor.shape, order)]
    try:
        return np.lib.stride_tricks.as_strided(np.empty(1, f"V{dtype.itemsize}"), tensor.shape, strides).view(
            dtype
        )
    except (ValueError, OverflowError, TypeError):
        raise ArgumentError(
            f"{name}: there can be no tensor of dtype {dtype} and shape {tensor.shape}"
        ) from None


def _saved(name: str, text: str) -> tuple[Saved, str | None]:
    """Reads `PATH[:KEY][:LAYOUT]`. A path and a key may hold any character, so what exists decides."""
    ends = [found.end() for found in _FILE_END.finditer(text)]
    end = next((end for end in ends if os.path.isfile(os.path.expanduser(text[:end]))), ends[0])
    path, rest = text[:end], text[end + 1 :]
    if end == len(text):
        return find_array(name, path), None
    if path.endswith(".npy"):
        return find_array(name, path), _layout(name, rest)
    keys = archive_keys(name, path)
    key, colon, last = rest.rpartition(":")
    if rest not in keys and ((colon and key in keys) or last.replace("-", "_") in LAYOUTS):
        return find_array(name, path, key if colon else None), _layout(name, last)
    return find_array(name, path, rest), None


def _layout(name: str, text: str) -> str:
    if (layout := text.replace("-", "_")) not in LAYOUTS:
        raise ArgumentError(f"{name}: expected the layout {', '.join(LAYOUTS)} or none, got {layout!r}")
    return layout


def _sketch(name: str, text: str) -> Sketch:
    layout = "packed"
    if "]:" in text:
        text, _, suffix = text.rpartition(":")
        layout = _layout(name, suffix)
    found = _SKETCH.fullmatch(text)
    if text.count("[") > text.count("]"):
        raise ArgumentError(f"{name}: expected a closing ] in {text!r}; leave out the spaces, or use quotes")
    if not found:
        raise ArgumentError(
            f"{name}: expected DTYPE[SIZES], such as float16[8,64], or FILE.npy, got {text!r}"
        )
    dtype = _dtype(name, found[1])
    sizes = _items(found[2])
    if not all(re.fullmatch("[0-9]{1,18}", size) for size in sizes):
        raise ArgumentError(f"{name}: expected sizes such as [8,64], got [{found[2]}]")
    return Sketch(dtype, tuple(map(int, sizes)), layout)


def _allocate(name: str, sketch: Sketch) -> tuple[Array, Array]:
    """Flat memory, and the sketch's view of it."""
    order = layout_order(sketch.layout, len(sketch.shape))
    try:
        memory = np.empty(math.prod(sketch.shape), sketch.dtype)
        array = memory.reshape([sketch.shape[axis] for axis in order])
    except (MemoryError, ValueError):
        raise ArgumentError(f"{name}: there is too little memory for the shape {sketch.shape}") from None
    return memory, array.transpose(np.argsort(order))


def _repeat(block: Array, memory: Array) -> None:
    whole = memory.size - memory.size % block.size
    memory[:whole].reshape(-1, block.size)[...] = block
    memory[whole:] = block[: memory.size - whole]


def _param(param: Param, text: str) -> Any:
    """Text that is not of the param's type stays text, and the call then says what it expected."""
    try:
        match param.type:
            case "float":
                return float(text)
            case "bool":
                return _BOOLS[text.lower()]
            case "ints" | "axis" if re.search(r"[,\[(]", text) and (param.type == "ints" or param.several):
                return tuple(map(int, _items(text)))
            case "int" | "axis" | "ints":
                return int(text)
    except (ValueError, KeyError):
        pass
    return text


def _items(text: str) -> list[str]:
    """The items of `a,b`, `[a, b]` or `(a,)`."""
    inner = text.strip().strip("[]()").strip().removesuffix(",")
    return [item.strip() for item in inner.split(",")] if inner else []
