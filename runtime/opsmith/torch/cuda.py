"""Runs an operator on CUDA tensors where they lie, on PyTorch's stream and with its allocator."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from operator import sub
from typing import Any

import torch

from opsmith.backend import cuda
from opsmith.backend.cuda.driver import minding_capture
from opsmith.backend.cuda.memory import ALIGNMENT, Memory, locate
from opsmith.core.views import Ints
from opsmith.execute.arrays import DeviceArray
from opsmith.execute.call import Call, check_dtype, describe
from opsmith.execute.memo import PLAIN
from opsmith.execute.prepared import Prepared
from opsmith.operator import Operator

from . import tensors

Tensors = Mapping[str, torch.Tensor]

# What the code that Inductor generates calls, since the public functions take as long as a launch.
# A build without CUDA lacks the first two.
current_ordinal: Callable[[], int] = getattr(torch._C, "_cuda_getDevice", int)
current_stream: Callable[[int], int] = getattr(torch._C, "_cuda_getCurrentRawStream", int)
empty_on_current = torch._C._dynamo.guards._empty_strided_cuda

# The plans whose tables a captured graph may read at any time.
_captured: set[object] = set()


def key_of(
    values: Iterable[Any], parts: list[Hashable], found: list[torch.Tensor], addresses: list[int]
) -> bool:
    """Adds what tells calls on these values apart. False if one is neither plain nor a plain CUDA tensor."""
    for value in values:
        kind = type(value)
        if kind is torch.Tensor or kind is torch.nn.Parameter:
            if not value.is_cuda or value.layout is not torch.strided or value.is_neg():
                return False
            address = value.data_ptr()
            layout = value.shape, value.stride(), value.dtype, address % ALIGNMENT
            parts.append((layout, value.get_device(), value.requires_grad))
            found.append(value)
            addresses.append(address)
        elif (
            value is None
            or kind in PLAIN
            or (kind in (tuple, list, torch.Size) and PLAIN.issuperset(map(type, value)))
        ):
            parts.append(repr(value))
        elif kind is dict and dict not in map(type, value.values()):
            parts.append((dict, *value))
            if not key_of(value.values(), parts, found, addresses):
                return False
        else:
            return False
    return True


def overlaps_key(found: Sequence[torch.Tensor], addresses: Sequence[int]) -> Hashable:
    """With their layouts, this decides which tensors overlap."""
    storages = [tensor.untyped_storage().data_ptr() for tensor in found]
    firsts = map(storages.index, storages)
    return tuple((first, address - addresses[first]) for first, address in zip(firsts, addresses))


class Launcher:
    """One kind of call, prepared once. It takes the inputs and then the tensors of `out`."""

    def __init__(
        self,
        operator: Operator,
        inputs: Tensors,
        params: Mapping[str, Any],
        wanted: Sequence[str],
        out: Tensors,
    ) -> None:
        self.inputs, self.params, self.wanted, self.out = tuple(inputs), params, tuple(wanted), tuple(out)
        self._operator = operator
        given = {**inputs, **out}
        self._place = place = tensors.device_of(given)
        self._ordinal = place.index
        views = {name: tensors.view_of(tensor) for name, tensor in given.items()}
        for name, view in views.items():
            check_dtype(
                f"out ({name})" if name in out else name, operator.signature.tensors[name], view.dtype
            )
        addresses = {name: tensor.data_ptr() for name, tensor in given.items()}
        places = locate({name: (addresses[name], views[name]) for name in given}, None, merge=bool(out))
        self._places = [places[name] for name in given]
        self._leads = [addresses[name] - places[name][0].address for name in given]
        with minding_capture(torch.cuda.is_current_stream_capturing()):
            self._device = device = cuda.device_at(place.index)
            arrays = {name: DeviceArray.over(device, *places[name]) for name in given}
            call, self._prepared = self._prepare(arrays)
        problem = self._prepared.plan.problem if self._prepared else describe(operator.signature, call)
        self._fresh_views = {name: problem.views[name] for name in wanted if name not in out}
        self._fresh = [(v.shape, v.steps, tensors.TO_TORCH[v.dtype]) for v in self._fresh_views.values()]
        self.requires_grad = any(tensor.requires_grad for tensor in given.values())
        self._results = [[*given, *self._fresh_views].index(name) for name in wanted]
        self._checks = bool(self._prepared and self._prepared.plan.reports_late)
        self._has_tables = bool(self._prepared and self._prepared.plan.has_tables)
        self._settled = False

    def is_current(self) -> bool:
        return self._prepared is not None and self._prepared.is_current()

    def run(self, given: list[torch.Tensor], addresses: Sequence[int]) -> list[torch.Tensor]:
        """The wanted outputs. Those that it makes are appended to `given`."""
        device = self._device
        if self._checks:
            device.host_flags.raise_late()
        buffers = list(map(sub, addresses, self._leads))
        empty = empty_on_current if current_ordinal() == self._ordinal else self._empty
        for shape, steps, dtype in self._fresh:
            given.append(fresh := empty(shape, steps, dtype))
            buffers.append(fresh.data_ptr())
        stream = current_stream(self._ordinal)
        if self._settled and self._prepared:
            device.run_on(stream, self._allocate, self._prepared.launch, buffers)
        else:
            # The first run may wait, to see whether these sizes lead a read out of range.
            with minding_capture(capturing := torch.cuda.is_current_stream_capturing()):
                if capturing and self._has_tables:
                    _captured.add(self._prepared)
                device.run_on(
                    stream, self._allocate, self._prepared.launch if self._prepared else self._call, buffers
                )
            self._settled = not self._has_tables
        return [given[position] for position in self._results]

    def _prepare(self, arrays: Mapping[str, DeviceArray]) -> tuple[Call, Prepared | None]:
        """Compiles and probes in the device's own memory, which it then leaves to PyTorch again."""
        arguments = {**{name: arrays[name] for name in self.inputs}, **self.params, "outputs": self.wanted}
        arguments["out"] = {name: arrays[name] for name in self.out}
        pool = self._device.pool
        before, pool.reclaim = pool.managed_bytes, torch.cuda.empty_cache
        call, prepared = self._operator.prepare((), arguments)
        if prepared:
            prepared.plan.compile()
        if pool.managed_bytes > before:
            with self._device.lock:
                pool.release_idle()
        return call, prepared

    def _call(self, addresses: Sequence[int]) -> None:
        """The operator's own call, for one that must copy an input or check its own data."""
        sized = [(buffer.size, view) for buffer, view in self._places]
        sized += [(view.nbytes, view) for view in self._fresh_views.values()]
        shared: dict[tuple[int, int], Memory] = {}
        arrays = {}
        for name, address, (size, view) in zip(
            (*self.inputs, *self.out, *self._fresh_views), addresses, sized
        ):
            buffer = shared.setdefault((address, size), Memory(address, size, None))
            arrays[name] = DeviceArray.over(self._device, buffer, view)
        inputs, out = ({name: arrays[name] for name in names} for names in (self.inputs, self.wanted))
        self._operator.call(inputs, self.params, self.wanted, out)

    def _empty(self, shape: Ints, steps: Ints, dtype: torch.dtype) -> torch.Tensor:
        return torch.empty_strided(shape, steps, dtype=dtype, device=self._place)

    def _allocate(self, nbytes: int) -> Memory:
        scratch = self._empty((nbytes,), (1,), torch.uint8)
        return Memory(scratch.data_ptr(), nbytes, scratch)
