"""Runs an operator on CUDA tensors where they lie, on PyTorch's stream and with its allocator."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from operator import sub
from typing import Any

import torch

from opsmith.backend import cuda
from opsmith.backend.cuda.driver import minding_capture
from opsmith.backend.cuda.memory import ALIGNMENT, Memory, locate
from opsmith.core.problem import View
from opsmith.core.views import Ints
from opsmith.execute.arrays import DeviceArray
from opsmith.execute.call import Call, check_dtype, describe
from opsmith.execute.memo import PLAIN
from opsmith.execute.prepared import Prepared
from opsmith.operator import Operator
from opsmith.plan.plan import Flat

from . import tensors

Tensors = Mapping[str, torch.Tensor]

# What the code that Inductor generates calls, since the public functions take as long as a launch.
# A build without CUDA lacks the first two.
current_ordinal: Callable[[], int] = getattr(torch._C, "_cuda_getDevice", int)
current_stream: Callable[[int], int] = getattr(torch._C, "_cuda_getCurrentRawStream", int)
empty_on_current = torch._C._dynamo.guards._empty_strided_cuda

# A call that has been made this often is worth a shorter way to its launches.
_RUNS_TO_SHORTEN = 3

# The plans whose tables a captured graph may read at any time.
_captured: set[object] = set()


def key_of(
    values: Iterable[Any],
    parts: list[Hashable],
    layouts: list[Hashable],
    found: list[torch.Tensor],
    addresses: list[int],
) -> bool:
    """Adds what tells calls on these values apart. False if one is neither plain nor a plain CUDA tensor.

    Calls with equal `parts` share a `Form`, and with equal `layouts` too a `Launcher`.
    """
    for value in values:
        kind = type(value)
        if kind is torch.Tensor or kind is torch.nn.Parameter:
            if not value.is_cuda or value.layout is not torch.strided or value.is_neg():
                return False
            address = value.data_ptr()
            parts.append((value.dtype, value.get_device(), value.requires_grad))
            layouts.append((value.shape, value.stride(), address % ALIGNMENT))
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
            if not key_of(value.values(), parts, layouts, found, addresses):
                return False
        else:
            return False
    return True


def overlaps_key(found: Sequence[torch.Tensor], addresses: Sequence[int]) -> Hashable:
    """With their layouts, this decides which tensors overlap."""
    storages = [tensor.untyped_storage().data_ptr() for tensor in found]
    firsts = map(storages.index, storages)
    return tuple((first, address - addresses[first]) for first, address in zip(firsts, addresses))


class Form:
    """What calls share that differ only in where their tensors lie. A new length finds this ready."""

    def __init__(
        self,
        operator: Operator,
        inputs: Tensors,
        params: Mapping[str, Any],
        wanted: Sequence[str],
        out: Tensors,
    ) -> None:
        self.operator, self.params = operator, params
        self.inputs, self.wanted, self.out = tuple(inputs), tuple(wanted), tuple(out)
        given = {**inputs, **out}
        self.given, self.fresh = tuple(given), tuple(name for name in wanted if name not in out)
        self.results = [(*given, *self.fresh).index(name) for name in wanted]
        self.requires_grad = any(tensor.requires_grad for tensor in given.values())
        self.place = tensors.device_of(given)
        self.dtypes = [tensors.view_of(tensor).dtype for tensor in given.values()]
        for name, dtype in zip(given, self.dtypes):
            check_dtype(f"out ({name})" if name in out else name, operator.signature.tensors[name], dtype)
        with minding_capture(torch.cuda.is_current_stream_capturing()):
            self.device = cuda.device_at(self.place.index)
        self.device.pool.reclaim = torch.cuda.empty_cache

    def call_on(self, given: Sequence[torch.Tensor], addresses: Sequence[int]) -> Call:
        inputs: dict[str, Any] = {}
        if not self.out:  # Then overlaps do not matter, and each tensor has a buffer of its own.
            for name, tensor, address, dtype in zip(self.given, given, addresses, self.dtypes):
                shape, steps, lead = tuple(tensor.shape), tensor.stride(), address % ALIGNMENT
                buffer = Memory(address - lead, 0, None)  # Only `Launcher._call` needs its size.
                inputs[name] = DeviceArray(self.device, buffer, shape, steps, lead // dtype.itemsize, dtype)
            return Call(inputs, self.params, self.wanted, {}, single=False)
        views = {name: (at, tensors.view_of(x)) for name, x, at in zip(self.given, given, addresses)}
        for name, place in locate(views, None, merge=True).items():
            inputs[name] = DeviceArray.over(self.device, *place)
        out = {name: inputs.pop(name) for name in self.out}
        call = Call({name: inputs[name] for name in self.inputs}, self.params, self.wanted, out, single=False)
        call.check_apart()
        return call


class Launcher:
    """One kind of call, prepared once. It takes the inputs and then the tensors of `out`."""

    def __init__(self, form: Form, given: Sequence[torch.Tensor], addresses: Sequence[int]) -> None:
        self.form, self._device, self._ordinal = form, form.device, form.place.index
        call = form.call_on(given, addresses)
        arrays: list[Any] = [*call.inputs.values(), *call.out.values()]
        self._leads = [address - array.buffer.address for address, array in zip(addresses, arrays)]
        self._prepared = prepared = self._prepare(call)
        views = (prepared.plan.problem if prepared else describe(form.operator.signature, call)).views
        self._fresh = [(v.shape, v.steps, tensors.TO_TORCH[v.dtype]) for v in map(views.get, form.fresh) if v]
        self._places: list[tuple[int, View]] = []  # each buffer's bytes and its view, for `_call`
        if not prepared:
            for array, lead in zip(arrays, self._leads):
                self._places.append((array.buffer.size or lead + View.of(array).nbytes, View.of(array)))
            self._places += [(views[name].nbytes, views[name]) for name in form.fresh]
        self._checks = bool(prepared and prepared.plan.reports_late)
        self._settled = bool(prepared and not (prepared.plan.has_tables or prepared.plan.rehearses))
        self._runs = 0
        self._flat: Flat | None = None
        self._flags: list[int] = []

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
        prepared = self._prepared
        if flat := self._flat:
            buffers.append(0)
            if flat.starts:
                scratch = empty((flat.scratch_bytes,), (1,), torch.uint8)
                buffers += map(scratch.data_ptr().__add__, flat.starts)
            buffers += self._flags
            for kernel, groups, group_size, positions, arguments in flat.launches:
                device.launch(
                    kernel, groups, group_size, [*map(buffers.__getitem__, positions), arguments], stream
                )
        elif self._settled and prepared:
            device.run_on(stream, self._allocate, prepared.launch, buffers)
            self._runs += 1
            if self._runs == _RUNS_TO_SHORTEN:
                device.run_on(stream, self._allocate, self._shorten, prepared)
        else:
            # The first run may wait, to see whether these sizes lead a read out of range.
            with minding_capture(capturing := torch.cuda.is_current_stream_capturing()):
                has_tables = prepared and prepared.plan.has_tables
                if capturing and has_tables:
                    _captured.add(prepared)
                device.run_on(stream, self._allocate, prepared.launch if prepared else self._call, buffers)
            self._settled = not has_tables
        return [given[position] for position in self.form.results]

    def _shorten(self, prepared: Prepared) -> None:
        flat = prepared.flattened()
        self._flags = [flag() for flag in flat.flags] if flat else []
        self._flat = flat

    def _prepare(self, call: Call) -> Prepared | None:
        """Compiles and probes in the device's own memory, which it then leaves to PyTorch again."""
        pool = self._device.pool
        before = pool.managed_bytes
        with minding_capture(torch.cuda.is_current_stream_capturing()):
            if prepared := self.form.operator.prepare(call):
                prepared.plan.compile()
        if pool.managed_bytes > before:
            with self._device.lock:
                pool.release_idle()
        return prepared

    def _call(self, addresses: Sequence[int]) -> None:
        """The operator's own call, for one that must copy an input or check its own data."""
        form = self.form
        shared: dict[tuple[int, int], Memory] = {}
        arrays = {}
        for name, address, (size, view) in zip((*form.given, *form.fresh), addresses, self._places):
            buffer = shared.setdefault((address, size), Memory(address, size, None))
            arrays[name] = DeviceArray.over(self._device, buffer, view)
        inputs, out = ({name: arrays[name] for name in names} for names in (form.inputs, form.wanted))
        form.operator.call(inputs, form.params, form.wanted, out)

    def _empty(self, shape: Ints, steps: Ints, dtype: torch.dtype) -> torch.Tensor:
        return torch.empty_strided(shape, steps, dtype=dtype, device=self.form.place)

    def _allocate(self, nbytes: int) -> Memory:
        empty = empty_on_current if current_ordinal() == self._ordinal else self._empty
        scratch = empty((nbytes,), (1,), torch.uint8)
        return Memory(scratch.data_ptr(), nbytes, scratch)
