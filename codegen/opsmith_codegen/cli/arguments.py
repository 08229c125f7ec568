"""Reads the arguments of an operator from words such as `x=float16[8,64]`, `x=input.npy` and `axis=1`."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opsmith.bench.data import random_block
from opsmith.bench.measure import value_ranges
from opsmith.core.dtypes import TOKENS, Array, DType
from opsmith.core.errors import ArgumentError
from opsmith.core.model import Param, Signature
from opsmith.core.problem import Problem, layout_order
from opsmith.core.sizes import Shape, solve
from opsmith.execute.call import describe, make_call, sort_arguments
from opsmith_codegen.spec.diagnostics import suggest

from .files import load_array

LAYOUTS = ("packed", "channels_last", "transposed")

_DTYPES = {dtype.name: dtype for dtype in TOKENS}
_BOOLS = {"true": True, "false": False, "1": True, "0": False}
_SKETCH = re.compile(r"(\w+)\[([^\]]*)\]")
_FILE = re.compile(r"(?P<path>.*\.np[yz])(?:(?<=z):(?P<key>\w+))?", re.DOTALL)
_LAYOUT = re.compile(r"(.*(?:\]|\.npy|\.npz:\w+)):([\w-]+)", re.DOTALL)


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
    for tensor in signature.inputs:
        if tensor.name not in values and tensor.default is None:
            raise ArgumentError(
                f"{tensor.name}: expected DTYPE[SIZES] or FILE.npy of shape [{tensor.shape}], got nothing"
            )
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


def problem_of_call(signature: Signature, arguments: Mapping[str, Any]) -> Problem:
    """What a plan for these keyword arguments depends on."""
    return describe(signature, make_call(signature, *sort_arguments(signature, (), arguments)))


def _dtype(name: str, text: str) -> DType:
    if text not in _DTYPES:
        raise ArgumentError(f"{name}: expected the dtype {', '.join(_DTYPES)}, got {text!r}")
    return _DTYPES[text]


def _tensor(name: str, text: str) -> Sketch | Array:
    layout = None
    if suffixed := _LAYOUT.fullmatch(text):
        text, layout = suffixed[1], suffixed[2].replace("-", "_")
    if layout not in (None, *LAYOUTS):
        raise ArgumentError(f"{name}: expected the layout {', '.join(LAYOUTS)} or none, got {layout!r}")
    if file := _FILE.fullmatch(text):
        array = load_array(name, file["path"], file["key"])
        if layout is None:
            return array
        order = layout_order(layout, array.ndim)
        return array.transpose(order).copy().transpose(np.argsort(order))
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
    return Sketch(dtype, tuple(map(int, sizes)), layout or "packed")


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
            case "ints" if re.search(r"[,\[(]", text):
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
