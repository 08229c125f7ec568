"""Checks the arguments of a call against an operator's signature."""

from __future__ import annotations

import difflib
import itertools
import math
from collections import namedtuple
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from opsmith.backend.base import ForeignArrays
from opsmith.backend.devices import adopt
from opsmith.core import dtypes
from opsmith.core.dtypes import Array, DType
from opsmith.core.errors import ArgumentError
from opsmith.core.expressions import names_in
from opsmith.core.model import Definition
from opsmith.core.overloads import takes_integers_as_floats
from opsmith.core.problem import Problem, View, default_view
from opsmith.core.signature import Signature, Tensor
from opsmith.core.sizes import fits, solve
from opsmith.plan.marks import size_names
from opsmith.plan.policy import Mark

from . import host_arrays
from .arrays import DeviceArray, faults_in, note_write

AnyArray = Array | DeviceArray
_OWN = (np.ndarray, DeviceArray)

# The candidates that NumPy may try before it takes two arrays to overlap.
_OVERLAP_WORK: Any = 10_000


@dataclass
class Call:
    """A call's arguments, sorted by kind."""

    inputs: dict[str, AnyArray]  # those supplied
    params: Mapping[str, Any]
    wanted: tuple[str, ...]
    out: dict[str, AnyArray]
    single: bool  # whether it returns an array rather than a tuple
    foreign_out: dict[str, Any] = field(default_factory=dict)  # the `out`s of other libraries, as they came
    foreign: ForeignArrays | None = None

    def check_apart(self) -> None:
        for (first, a), (second, b) in itertools.combinations(self.out.items(), 2):
            if _share_elements(a, b):
                raise ArgumentError(
                    f"out: expected separate arrays for {first} and {second}, got ones that overlap"
                )

    def packed(self, results: Sequence[Any]) -> Any:
        """What the call returns, given a result for each wanted output."""
        return results[0] if self.single else outputs_type(self.wanted)._make(results)


@cache
def outputs_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Outputs", names, rename=True)


def own_keyword(signature: Signature, name: str) -> str:
    """The keyword of a method's own option. It gives way to an argument of the same name."""
    while name in signature.tensors or name in signature.param_names:
        name += "_"
    return name


def given_names(
    signature: Signature, call: Call, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> list[str]:
    """The tensors of a call, in the order in which its arguments hold them."""
    names: list[str] = []
    for name in (*signature.input_names[: len(args)], *kwargs):
        if name == "out":
            names += call.out
        elif name in call.inputs:
            names.append(name)
    return names


def sort_arguments(
    signature: Signature, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any], Any, Any]:
    """The inputs, the params, `outputs` and `out`."""
    names = signature.input_names
    if len(args) > len(names):
        raise ArgumentError(
            f"{signature.name}: expected at most {len(names)} inputs by position ({', '.join(names)}), "
            f"got {len(args)}; params go by name"
        )
    inputs = dict(zip(names, args))
    params = {}
    for name, value in kwargs.items():
        if name in signature.param_names:
            params[name] = value
        elif name in inputs:
            raise ArgumentError(f"{name}: expected one value, got one by position and one by name")
        elif name in names:
            inputs[name] = value
        elif name not in ("outputs", "out"):
            known = [*names, *signature.param_names, "outputs", "out"]
            raise ArgumentError(f"{name}: {signature.name} has no such argument; {_advice(name, known)}")
    return inputs, params, kwargs.get("outputs"), kwargs.get("out")


def make_call(
    signature: Signature, inputs: Mapping[str, Any], params: Mapping[str, Any], outputs: Any, out: Any
) -> Call:
    given = {}
    for tensor in signature.inputs:
        if (value := inputs.get(tensor.name)) is not None:
            given[tensor.name] = (
                float(value) if type(value) is int and takes_integers_as_floats(tensor) else value
            )
        elif tensor.default is None:
            raise ArgumentError(f"{tensor.name}: expected an array of shape [{tensor.shape}], got nothing")
    wanted = signature.output_names if outputs is None else wanted_outputs(signature, outputs)
    single = len(wanted) == 1 if outputs is None else isinstance(outputs, str)
    targets = {} if out is None else out_by_name(wanted, out)
    call = Call({}, params, wanted, {}, single)
    call.foreign_out = {name: value for name, value in targets.items() if not isinstance(value, _OWN)}
    others = [value for value in (given | targets).values() if not isinstance(value, _OWN)]
    foreign = None
    if others:
        masks = [name for name, tensor in signature.tensors.items() if tensor.dtype == "bool"]
        call.foreign = foreign = adopt(given | targets, signature.output_names, masks)
    if foreign:
        call.foreign_out |= {name: targets[name] for name in targets.keys() & foreign.places.keys()}
        foreign.acquire()
    for name, value in (given | targets).items():
        if foreign and name in foreign.places:
            own, value = value, DeviceArray.over(foreign.device, *foreign.places[name])
            if isinstance(own, DeviceArray) and name in given:
                note_write(value, faults_in(own))
        elif not isinstance(value, DeviceArray):
            value = host_arrays.readable(name, value) if name in given else host_arrays.writable(name, value)
        (call.inputs if name in given else call.out)[name] = value
    call.check_apart()
    return call


def _advice(name: object, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(str(name), known, 1)
    return f"did you mean {close[0]}?" if close else f"expected one of {', '.join(known)}"


def mark_named(definition: Definition, text: object) -> Mark:
    """Reads `S`, or `H[0]` for one axis of a group, as `Operator.vary` takes them."""
    signature, known = definition.signature, size_names(definition)
    name = text.partition("[")[0] if isinstance(text, str) else ""
    dim = signature.dim.get(name)
    if dim and dim.size:
        sources = [other for other in (*signature.dim, *signature.param_names) if other in names_in(dim.size)]
        raise ArgumentError(
            f"vary: {name} follows from {', '.join(sources) or 'nothing'}; name what varies of those"
        )
    if name not in known:
        raise ArgumentError(f"vary: {signature.name} has no dim {text!r}; {_advice(text, known)}")
    ranks = signature.dim[signature.leader(name)].ranks if dim else None
    marks: dict[object, Mark] = {name: (name, None)}
    marks |= {f"{name}[{axis}]": (name, axis) for axis in range(ranks[1] if ranks else 0)}
    if text not in marks:
        raise ArgumentError(f"vary: expected one of {', '.join(map(str, marks))}, got {text!r}")
    return marks[text]


def wanted_outputs(signature: Signature, outputs: Any) -> tuple[str, ...]:
    names = (outputs,) if isinstance(outputs, str) else outputs
    if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
        raise ArgumentError(f"outputs: expected a name or a list of names, got {outputs!r}")
    for name in names:
        if name not in signature.output_names:
            raise ArgumentError(
                f"outputs: there is no output {name!r}; {_advice(name, signature.output_names)}"
            )
    if len(set(names)) < len(names):
        raise ArgumentError(f"outputs: expected each name once, got {outputs!r}")
    return tuple(names)


def out_by_name(wanted: tuple[str, ...], out: Any) -> dict[str, Any]:
    """A bare array is for the first output."""
    targets = {}
    for name, array in out.items() if isinstance(out, Mapping) else [(wanted[0], out)]:
        if name not in wanted:
            raise ArgumentError(f"out: {name!r} is not an output of this call; {_advice(name, wanted)}")
        if array is not None:
            targets[name] = array
    return targets


def _share_elements(a: AnyArray, b: AnyArray) -> bool:
    if isinstance(a, DeviceArray) or isinstance(b, DeviceArray):
        return isinstance(a, DeviceArray) and isinstance(b, DeviceArray) and a.overlaps(b)
    return bool(np.may_share_memory(a, b, _OVERLAP_WORK))


def describe(signature: Signature, call: Call) -> Problem:
    """The call's sizes, and the view of each tensor as the caller gave it or as it will be made."""
    views = {name: View.of(array) for name, array in (call.inputs | call.out).items()}
    for name, view in views.items():
        check_dtype(f"out ({name})" if name in call.out else name, signature.tensors[name], view.dtype)
    sizes = solve(signature, {name: array.shape for name, array in call.inputs.items()}, call.params)
    for name, array in call.out.items():
        expected = sizes.shape(signature.tensors[name])
        if not fits(array.shape, expected):
            raise ArgumentError(f"out ({name}): expected shape {expected}, got {array.shape}")
        if _repeats_elements(array):
            raise ArgumentError(
                f"out ({name}): expected an address for each element, got strides {array.strides}"
            )
    views = {name: view.with_shape(sizes.shape(signature.tensors[name])) for name, view in views.items()}
    made = {name: default_view(signature, sizes, views, name) for name in call.wanted if name not in views}
    for name, view in made.items():
        if math.prod(filter(None, view.shape)) * view.dtype.itemsize >= 2**63:
            raise ArgumentError(f"{name}: these arguments give it the impossible shape {view.shape}")
    return Problem(signature, sizes, views | made)


def check_dtype(label: str, tensor: Tensor, dtype: DType) -> None:
    accepted = dtypes.accepted(tensor)
    if dtype not in set(accepted):
        raise ArgumentError(f"{label}: expected dtype {' or '.join(map(str, accepted))}, got {dtype}")


def _repeats_elements(array: AnyArray) -> bool:
    if not array.size:
        return False
    axes = sorted((abs(stride), length) for stride, length in zip(array.strides, array.shape) if length > 1)
    reach = array.dtype.itemsize
    for stride, length in axes:
        if stride < reach:
            break
        reach += stride * (length - 1)
    else:
        return False
    if not axes[0][0] or array.size > 1 << 22:
        return True
    offsets = sum(np.ix_(*(np.arange(length) * stride for stride, length in axes)), np.zeros((), int))
    return bool(np.diff(np.sort(offsets, axis=None)).min() < array.dtype.itemsize)
