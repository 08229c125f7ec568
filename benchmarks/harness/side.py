"""Runs a call in a worker, with the opsmith of this checkout or of a baseline.

So it uses only opsmith's public names, and imports none until `start` has chosen the checkout.
"""

from __future__ import annotations

import functools
import math
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .operators import find
from .queues import Queue, Timing

FOLDERS = ("codegen", "runtime", "generated")
SAMPLE_LENGTH = 4096

# Of the case that is being raced: the results of its first call, and its queue.
results: tuple[Any, ...] = ()
loaded: Queue | None = None


class Tensor(NamedTuple):
    """A dense array whose memory holds `block` again and again."""

    block: np.ndarray
    shape: tuple[int, ...]
    steps: tuple[int, ...]

    def host(self, blank: bool = False) -> np.ndarray:
        size, dtype = math.prod(self.shape), self.block.dtype
        bits = self.block.view(f"u{dtype.itemsize}")  # bfloat16 has no buffer interface
        memory = np.zeros(size, bits.dtype) if blank else np.resize(bits, size)
        return np.ndarray(self.shape, dtype, memory, strides=[step * dtype.itemsize for step in self.steps])


class Call(NamedTuple):
    op: str
    inputs: Mapping[str, Tensor]
    keywords: Mapping[str, Any]
    specs: str

    @property
    def operator(self) -> Any:
        return find(self.op, self.specs)


def start(checkout: Path) -> None:
    """Puts another checkout first on the path, and opens its device."""
    sys.path[:0] = [str(checkout / folder) for folder in FOLDERS]
    import opsmith
    import opsmith_ops

    for module in opsmith, opsmith_ops:
        if not Path(module.__file__).is_relative_to(checkout):
            raise ImportError(f"{module.__name__} came from {module.__file__}, and not from {checkout}")
    opsmith.to_device(np.zeros(1, np.float32))


def origin() -> str:
    import opsmith

    return str(Path(opsmith.__file__).parent)


def warm(call: Call) -> Counter[int]:
    """Makes the first, verified call, which leaves its programs and verdicts in the disk cache.

    Returns the number of its arrays of each size in bytes. Their values bear on no program, so they are zero.
    """
    import opsmith

    inputs = {name: opsmith.to_device(tensor.host(blank=True)) for name, tensor in call.inputs.items()}
    with warnings.catch_warnings(action="ignore"):
        outputs = as_tuple(call.operator(**inputs, **call.keywords))
    opsmith.synchronize()
    return Counter(array.nbytes for array in (*inputs.values(), *outputs))


def load(call: Call, copies: int) -> list[str]:
    """Makes this the case that is being raced. Returns the warnings of its first call."""
    import opsmith

    global results, loaded
    results, loaded = (), None  # This frees the last case's memory.
    hosts = {name: tensor.host() for name, tensor in call.inputs.items()}
    resident = [{name: opsmith.to_device(host) for name, host in hosts.items()} for _ in range(copies)]
    calls = [functools.partial(call.operator, **inputs, **call.keywords) for inputs in resident]
    notes = call_first(calls[0])
    opsmith.synchronize()
    loaded = Queue(calls, opsmith.synchronize)
    return notes


def call_first(call: Callable[[], Any]) -> list[str]:
    global results
    with warnings.catch_warnings(record=True, action="always") as caught:
        results = as_tuple(call())
    return [f"{found.category.__name__}: {found.message}".splitlines()[0] for found in caught]


def queue(count: int) -> Timing:
    return loaded(count)


def samples() -> list[np.ndarray]:
    """The start, the middle and the end of each result's memory."""
    found = []
    for result in results:
        memory = result.transpose(sorted(range(result.ndim), key=lambda axis: -result.strides[axis]))
        memory, last = memory.reshape(-1), max(result.size - SAMPLE_LENGTH, 0)
        pieces = (memory[start : start + SAMPLE_LENGTH].numpy() for start in (0, last // 2, last))
        found.append(np.concatenate(list(pieces)))
    return found


def as_tuple(result: Any) -> tuple[Any, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)
