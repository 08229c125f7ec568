"""What runs in the process that holds someone else's function."""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import operator
import pickle
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from opsmith.bench.timing import time_queue
from opsmith.core.dtypes import Array
from opsmith.core.errors import ArgumentError
from opsmith.core.problem import View
from opsmith.verify.layouts import window


@dataclass(frozen=True)
class Request:
    """One call."""

    order: Sequence[str]  # all the spec's inputs
    tensors: Mapping[
        str, tuple[Array, View]
    ]  # the bytes of each supplied one's buffer, and where it lies there
    params: Mapping[str, Any]
    outputs: Sequence[str]
    differentiate: Sequence[str] = ()  # inputs
    seeds: Mapping[str, Array] = field(default_factory=dict)  # the gradient of each float output


@dataclass
class Answer:
    results: dict[str, Array] = field(default_factory=dict)
    seeds: dict[str, Array] = field(default_factory=dict)  # those that autograd took, as it took them
    gradients: dict[str, Array] = field(default_factory=dict)  # by input
    buffers: dict[str, Array] = field(default_factory=dict)  # the bytes of those that the call changed
    seconds: float = 0
    skip: str | None = None
    error: str | None = None
    usable: bool = True  # whether the process can take another call


class Library(Protocol):
    """The kind of arrays that a function takes."""

    def upload(self, image: Array) -> Any: ...

    def window(self, buffer: Any, view: View, *, differentiate: bool) -> Any: ...

    def download(self, array: Any) -> Array: ...

    def gradients(
        self, results: Mapping[str, Any], seeds: Mapping[str, Array], inputs: Mapping[str, Any]
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        """The seeds of the results that have a graph, and the gradient of each input."""

    def wait(self) -> None: ...


class _NumPy:
    def upload(self, image: Array) -> Array:
        return image.copy()

    def window(self, buffer: Array, view: View, *, differentiate: bool) -> Array:
        return window(buffer, view)

    def download(self, array: Any) -> Array:
        return np.asarray(array)

    def gradients(
        self, results: Mapping[str, Any], seeds: Mapping[str, Array], inputs: Mapping[str, Any]
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        return {}, {}

    def wait(self) -> None:
        pass


_function: Callable[..., Any]
_library: Library


def load(source: tuple[Path, str] | bytes, device: str | None) -> str | None:
    """Takes a function from a file or from a pickle. Gives the reason if it cannot."""
    global _function, _library
    try:
        _library = _NumPy() if device is None else _tensors(device)
        _function = pickle.loads(source) if isinstance(source, bytes) else _from_file(*source)
    except ArgumentError as error:
        return str(error)
    except BaseException as error:
        return _traceback(error)
    return None


def _tensors(device: str) -> Library:
    from opsmith.torch.library import Tensors

    return Tensors(device)


def _from_file(path: Path, name: str) -> Callable[..., Any]:
    """Imports the file with its folder on the path, as Python runs a script."""
    sys.path.insert(0, str(path.parent))
    title = f"_{path.stem}" if path.stem in sys.modules else path.stem
    loader = importlib.machinery.SourceFileLoader(title, str(path))
    spec = importlib.util.spec_from_file_location(title, path, loader=loader)
    assert spec
    module = sys.modules[title] = importlib.util.module_from_spec(spec)
    # From its source, since cached bytecode misses an edit within the second.
    exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
    try:
        function: Callable[..., Any] = operator.attrgetter(name)(module)
    except AttributeError:
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == title]
        raise ArgumentError(f"it has no `{name}`, and defines {', '.join(own) or 'no function'}") from None
    if not callable(function):
        raise ArgumentError(f"expected `{name}` to be a function, got {type(function).__name__}")
    return function


def run(request: Request) -> Answer:
    return _answered(functools.partial(_run, request))


def time(request: Request, copies: int, seconds: float) -> Answer:
    """As our own calls are timed: in a queue, on copies of the inputs that take turns."""

    def timed() -> Answer:
        calls = [_prepared(request)[2] for _ in range(copies)]
        return Answer(seconds=time_queue(calls, _library.wait, seconds).seconds)

    return _answered(timed)


def _prepared(request: Request) -> tuple[dict[str, Any], dict[str, Any], Callable[[], Any]]:
    """The buffers, the inputs that lie in them, and the call."""
    buffers = {name: _library.upload(image) for name, (image, _) in request.tensors.items()}
    inputs = {
        name: _library.window(buffers[name], view, differentiate=name in request.differentiate)
        for name, (_, view) in request.tensors.items()
    }
    return buffers, inputs, functools.partial(_function, *map(inputs.get, request.order), **request.params)


def _run(request: Request) -> Answer:
    buffers, inputs, call = _prepared(request)
    results = _by_name(call(), request.outputs)
    answer = Answer({name: np.array(_library.download(result)) for name, result in results.items()})
    if request.differentiate:
        leaves = {name: inputs[name] for name in request.differentiate}
        answer.seeds, answer.gradients = _library.gradients(results, request.seeds, leaves)
    for name, array in answer.results.items():
        if array.dtype.hasobject:
            raise ArgumentError(f"{name}: expected an array of numbers, got {type(results[name]).__name__}")
    for name, buffer in buffers.items():
        if not np.array_equal(after := _library.download(buffer), request.tensors[name][0]):
            answer.buffers[name] = after
    return answer


def _by_name(result: Any, outputs: Sequence[str]) -> dict[str, Any]:
    if not isinstance(result, Mapping):
        values = result if isinstance(result, tuple) else (result,)
        if len(values) > len(outputs):
            raise ArgumentError(
                f"expected at most the results {', '.join(outputs)}, got {len(values)} of them"
            )
        result = dict(zip(outputs, values))
    if unknown := [key for key in result if key not in outputs]:
        raise ArgumentError(f"expected results among {', '.join(outputs)}, got {unknown[0]!r}")
    results = {name: value for name, value in result.items() if value is not None}
    if not results:
        raise ArgumentError(f"expected results for some of {', '.join(outputs)}, got none")
    return results


def _answered(work: Callable[[], Answer]) -> Answer:
    try:
        return work()
    except NotImplementedError as error:
        return Answer(skip=str(error))
    except BaseException as error:
        answer = Answer(error=_traceback(error))
    try:
        _library.wait()
    except RuntimeError:  # After a fault in a kernel, CUDA refuses everything.
        answer.usable = False
    return answer


def _traceback(error: BaseException) -> str:
    """Without the frames of this file."""
    described = traceback.TracebackException.from_exception(error)
    described.stack[:] = [frame for frame in described.stack if frame.filename != __file__]
    if isinstance(error, ArgumentError) and not described.stack:
        return str(error)
    return "".join(described.format()).rstrip()
