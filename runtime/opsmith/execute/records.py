"""The record of a program's calls, without data: a line of JSON with the format, then one for each call."""

from __future__ import annotations

import contextlib
import importlib.util
import json
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from opsmith.core import environment
from opsmith.core.dtypes import TOKENS
from opsmith.core.errors import ArgumentError
from opsmith.core.locks import locked
from opsmith.core.problem import Problem, View
from opsmith.core.views import span

from .arrays import DeviceArray
from .call import describe, make_call, mark_named, sort_arguments
from .generated import Generated
from .packages import PREFIX, import_operator_package

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT = 1
VARIABLE = "OPSMITH_RECORD"

_DTYPES = {dtype.name: dtype for dtype in TOKENS}


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements, as is the offset
    offset: int = 0


@dataclass(frozen=True)
class Entry:
    """One call."""

    operator: str
    folder: str  # of its package, from that of the record
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    params: Mapping[str, bool | int | float | str | tuple[int, ...]] = field(default_factory=dict)
    package: str | None = None  # the name to import it by, where the folder is not there
    in_place: bool = False
    vary: Mapping[str, int] = field(default_factory=dict)  # the declared dims, and their multiples


class Described(NamedTuple):
    """A call that can be planned."""

    op: Generated
    problem: Problem
    varied: Mapping[str, int]


@cache
def _adapter() -> TypeAdapter[Entry]:
    from pydantic import TypeAdapter

    return TypeAdapter(Entry)


@contextlib.contextmanager
def record(path: str | os.PathLike[str]) -> Iterator[None]:
    """Adds each new kind of call to a file, which `warm_up` and `codegen warm` take. It sets OPSMITH_RECORD.

    That covers all threads, the processes that start meanwhile, PyTorch's calls and gradients.
    """
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"path: expected the name of a file, got {type(path).__name__}")
    target, before = os.path.abspath(path), os.environ.get(VARIABLE)
    with _appending(target):
        os.environ[VARIABLE] = target
    try:
        yield
    finally:
        os.environ.pop(VARIABLE, None)
        if before is not None:
            os.environ[VARIABLE] = before


def note(op: Generated, problem: Problem, varied: Mapping[str, int]) -> None:
    """Adds a call to the record, if one is being made and lacks it."""
    if chosen := os.environ.get(VARIABLE):
        path = os.path.abspath(os.path.expanduser(chosen))
        entry = replace(_entry(op, problem, Path(path).parent), vary=varied)
        with _appending(path) as known:
            # Params that no plan depends on, such as a learning rate, make no call new.
            params = {name: value for name, value in entry.params.items() if name not in op.loose_params}
            alike = known.setdefault(_tensors_of(entry), [])
            if not any(other.items() >= params.items() for other in alike):
                with open(path, "ab") as file:
                    file.write(_adapter().dump_json(entry, exclude_defaults=True) + b"\n")
                alike.append(entry.params)


def _entry(op: Generated, problem: Problem, start: Path) -> Entry:
    inputs, outputs = (
        {
            name: Tensor(v.dtype.name, v.shape, v.steps, v.offset)
            for name, v in problem.views.items()
            if name in of
        }
        for of in (problem.inputs, problem.outputs)
    )
    values = {name: problem.sizes.values[name] for name in op.signature.param_names}
    params = {
        name: str(v) if isinstance(v, float) and not math.isfinite(v) else v for name, v in values.items()
    }
    folder = op.folder.parent
    with contextlib.suppress(ValueError):  # It is on another drive.
        folder = Path(os.path.relpath(folder, start))
    package = None if op.package_name.startswith(PREFIX) else op.package_name
    return Entry(op.name, folder.as_posix(), inputs, outputs, params, package, problem.aliased)


def _tensors_of(entry: Entry) -> bytes:
    return _adapter().dump_json(replace(entry, params={}, package=None))


# By its path, what a record held when this process last had it: the params of the calls on the same tensors.
_seen: dict[str, tuple[environment.Stamp, dict[bytes, list[Mapping[str, Any]]]]] = {}


@contextlib.contextmanager
def _appending(path: str) -> Iterator[dict[bytes, list[Mapping[str, Any]]]]:
    """Starts the record if there is none. Other writers wait meanwhile."""
    try:
        with locked(Path(path).parent):
            with open(path, "ab") as file:
                if not file.tell():
                    file.write(json.dumps({"format": FORMAT}).encode() + b"\n")
            stamp, known = _seen.get(path, ((), {}))
            if stamp != environment.stamp(path):
                known = {}
                for entry in _read(path).values():
                    known.setdefault(_tensors_of(entry), []).append(entry.params)
                if not Path(path).read_bytes().endswith(b"\n"):
                    with open(path, "ab") as file:
                        file.write(b"\n")
            yield known
            _seen[path] = environment.stamp(path), known
    except OSError as error:
        raise ArgumentError(f"{path}: this record of calls cannot be written: {error.strerror}") from None


def _read(path: str) -> dict[int, Entry]:
    """The entries, by the numbers of their lines."""
    from pydantic import ValidationError

    try:
        head, *lines = Path(path).read_bytes().split(b"\n")
    except OSError as error:
        raise ArgumentError(f"{path}: this record of calls cannot be read: {error.strerror}") from None
    try:
        version = json.loads(head)["format"]
    except (ValueError, RecursionError, KeyError, TypeError):
        version = None
    if type(version) is not int or version < 1:
        raise ArgumentError(f'{path}:1: this is no record of calls, which starts with {{"format": {FORMAT}}}')
    if version > FORMAT:
        raise ArgumentError(
            f"{path}: this record of calls has format {version}, which is newer than the {FORMAT} that this "
            "opsmith reads. Upgrade opsmith, or record the calls again."
        )
    entries = {}
    for number, line in enumerate(lines, 2):
        try:
            if line.strip():
                entries[number] = _adapter().validate_json(line, strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
            raise ArgumentError(
                f"{path}:{number}: this call is damaged ({cause}). Delete its line, or record it again."
            ) from None
    return entries


def load(path: str | os.PathLike[str]) -> list[Described]:
    """The calls of a record, in their order. This imports their operators."""
    calls = []
    find = cache(_operator)
    for number, entry in _read(os.fspath(path)).items():
        try:
            op = find(Path(path).parent / entry.folder, entry.package, entry.operator)
            calls.append(Described(op, _problem(op, entry), entry.vary))
        except ArgumentError as error:
            raise ArgumentError(f"{os.fspath(path)}:{number}: {error}") from None
    return calls


def _operator(folder: Path, package: str | None, name: str) -> Generated:
    def holds(place: Path) -> bool:
        return name.isidentifier() and os.path.isfile(place / name / "spec.yaml")

    places = [folder]
    if package and not holds(folder):
        with contextlib.suppress(ImportError, ValueError):
            found = importlib.util.find_spec(package)
            places += map(Path, (found and found.submodule_search_locations) or ())
    for place in filter(holds, places):
        operator: Generated = import_operator_package(Path(os.path.abspath(place)) / name).operator
        return operator
    also = f", nor in a package named {package!r}" if package else ""
    raise ArgumentError(f"there is no operator {name!r} in {os.path.abspath(folder)}{also}")


def _problem(op: Generated, entry: Entry) -> Problem:
    """The entry, after all the checks of a call."""
    signature = op.signature
    for name, unit in entry.vary.items():
        mark_named(op.definition, name)
        if unit < 1:
            raise ArgumentError(f"vary: expected a positive multiple for {name}, got {unit}")
    floats = {param.name for param in signature.params if param.type == "float"}
    arguments: dict[str, Any] = {name: _array(name, tensor) for name, tensor in entry.inputs.items()}
    for name, value in entry.params.items():
        arguments[name] = float(value) if name in floats and value in ("inf", "-inf", "nan") else value
    arguments["outputs"] = list(entry.outputs)
    arguments["out"] = {name: _array(name, tensor) for name, tensor in entry.outputs.items()}
    call = make_call(signature, *sort_arguments(signature, (), arguments))
    return replace(describe(signature, call), aliased=entry.in_place)


def _array(name: str, tensor: Tensor) -> DeviceArray:
    """An array with no device and no memory."""
    if tensor.dtype not in _DTYPES:
        raise ArgumentError(f"{name}: expected the dtype {', '.join(_DTYPES)}, got {tensor.dtype!r}")
    before, extent = span(tensor.shape, tensor.strides)
    if len(tensor.strides) != len(tensor.shape) or min(tensor.shape, default=0) < 0:
        raise ArgumentError(
            f"{name}: expected a stride for each length, got {tensor.shape} and {tensor.strides}"
        )
    if not 0 <= tensor.offset - before < 2**62 - extent or math.prod(tensor.shape) >= 2**62:
        raise ArgumentError(f"{name}: no buffer holds this shape at the offset {tensor.offset}")
    nowhere: Any = None
    return DeviceArray.over(
        nowhere, object(), View(tensor.shape, tensor.strides, tensor.offset, _DTYPES[tensor.dtype])
    )
