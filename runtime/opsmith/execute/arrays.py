"""Arrays in device memory, and their transfer to and from NumPy."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, DTypeLike

from opsmith.backend.base import Buffer, Device
from opsmith.backend.devices import adopt, current_device
from opsmith.backend.flags import Faults, raise_first
from opsmith.core import dlpack, views
from opsmith.core.dtypes import ELEMENTS, TOKENS, Array, DType
from opsmith.core.errors import ArgumentError
from opsmith.core.problem import View
from opsmith.core.views import Ints

from . import capturing, copying, doubts, host_arrays

# An upload copies an array's gaps along with it, unless they are most of a span larger than this.
COMPACT_ABOVE_BYTES = 1 << 20

# Transfers go through unsigned views, since bfloat16 arrays have no buffer interface.
_BITS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class DeviceArray:
    """A strided view of a device buffer. `steps` and `offset` count elements; `strides` counts bytes."""

    __slots__ = ("__weakref__", "buffer", "device", "doubts", "dtype", "offset", "shape", "steps")

    def __init__(
        self, device: Device, buffer: Buffer, shape: Ints, steps: Ints, offset: int, dtype: DType
    ) -> None:
        self.device = device
        self.buffer = buffer
        self.shape = shape
        self.steps = steps
        self.offset = offset
        self.dtype = dtype
        self.doubts: list[doubts.Doubt] = []  # its views share this list

    @classmethod
    def over(cls, device: Device, buffer: Buffer, view: View) -> DeviceArray:
        return cls(device, buffer, view.shape, view.steps, view.offset, view.dtype)

    @property
    def strides(self) -> Ints:
        return tuple(step * self.dtype.itemsize for step in self.steps)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def T(self) -> DeviceArray:
        return self._view(self.shape[::-1], self.steps[::-1])

    def transpose(self, *axes: int | Sequence[int] | None) -> DeviceArray:
        """A view with the axes in this order, by default reversed."""
        if not axes or axes[0] is None:
            return self.T
        order = normalize_axis_tuple(_integers(axes), self.ndim)
        if len(order) != self.ndim:
            raise ArgumentError(f"transpose: expected an order of {self.ndim} axes, got {order}")
        return self._view(tuple(self.shape[i] for i in order), tuple(self.steps[i] for i in order))

    def reshape(self, *shape: int | Sequence[int]) -> DeviceArray:
        """A view with this shape. Where NumPy would copy, this raises `ArgumentError`."""
        return self._view(*views.reshaped(self.shape, self.steps, _integers(shape)))

    def __getitem__(self, index: Any) -> DeviceArray:
        return self._view(*views.sliced(self.shape, self.steps, index))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d array has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device.name!r})"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a device array cannot be pickled or copied this way; call .numpy() or .copy()")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a device array cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    def __setitem__(self, index: Any, value: ArrayLike | DeviceArray) -> None:
        """Queues a copy into a view. The value broadcasts, and is converted as by `astype`."""
        target = self[index]
        if not (isinstance(value, DeviceArray) or np.isscalar(value)):
            capturing.refuse("send an array to the device")
        source = value if isinstance(value, DeviceArray) else _sent("value", value, self.device, self.dtype)
        if source.device is not self.device:
            raise ArgumentError(f"value: expected an array on {self.device}, got one on {source.device}")
        copying.assign(self.device, target, source.copy() if source.overlaps(target) else source)
        note_write(target, faults_in(source))

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device.exchange.dlpack_device if self.device.exchange else (dlpack.OPENCL, 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> Any:
        """The consumer's `stream` is made to wait: by default CUDA's default one, and with -1 none."""
        exchange = self.device.exchange
        if dl_device and dl_device[0] == dlpack.CPU and copy is not False:
            host = self.numpy()
            return dlpack.exported(host.ctypes.data, View.of(host), host, (dlpack.CPU, 0), max_version)
        if exchange is None or (dl_device and tuple(dl_device) != exchange.dlpack_device):
            raise BufferError(f"an array on {self.device} cannot be shared there: call .numpy() first")
        raise_first(faults_in(self))
        array = self.copy() if copy else self
        address = exchange.share(array.buffer)
        if stream != -1:
            exchange.order_before(stream or 1)
        return dlpack.exported(address, View.of(array), array.buffer, exchange.dlpack_device, max_version)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        exchange = self.device.exchange
        if exchange is None or ELEMENTS[self.dtype].dlpack:
            raise AttributeError(
                "only an array that CUDA holds has this interface, and none of bfloat16 or float8"
            )
        raise_first(faults_in(self))
        interface = dlpack.interface(exchange.share(self.buffer), View.of(self)) | {"stream": exchange.stream}
        return interface if self.size else interface | {"data": (0, False)}

    @staticmethod
    def empty(shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> DeviceArray:
        """An array on the current device, in C order and with any contents."""
        lengths = _integers((shape,))
        if min(lengths, default=0) < 0:
            raise ArgumentError(f"shape: expected lengths of 0 or more, got {lengths}")
        return empty(current_device(), lengths, _supported("dtype", np.dtype(dtype)))

    @staticmethod
    def zeros(shape: int | Sequence[int], dtype: DTypeLike = np.float32) -> DeviceArray:
        """As `empty`, filled with zeros on the device."""
        array = DeviceArray.empty(shape, dtype)
        capturing.queue(array.device, array.device.clear, array.buffer, array.nbytes)
        return array

    def copy(self) -> DeviceArray:
        """Queues a copy without gaps, in C order."""
        return self._converted(self.dtype, None)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> DeviceArray:
        """Queues a conversion, as a kernel would store it. The axes keep their order in memory."""
        dtype = _supported("dtype", np.dtype(dtype))
        if dtype == self.dtype and not copy:
            return self
        return self._converted(dtype, views.dense_steps(self.shape, views.memory_order(self.steps)))

    def _converted(self, dtype: DType, steps: Ints | None) -> DeviceArray:
        result = empty(self.device, self.shape, dtype, steps)
        copying.assign(self.device, result, self)
        return _derived(result, self)

    def numpy(self) -> Array:
        """Waits for the device, and returns a copy whose axes lie in the same order in memory."""
        order = views.memory_order(self.steps)
        host = np.empty([self.shape[axis] for axis in order], self.dtype)
        if order != sorted(order):
            host = host.transpose([order.index(axis) for axis in range(len(order))])
        self.read_into(host)
        return host

    def read_into(self, host: Array) -> None:
        """Waits for the device, and copies into an array with any strides. Its gaps are left alone."""
        if host.shape != self.shape or _native(host.dtype) != self.dtype:
            raise ArgumentError(
                f"expected a {self.dtype} array of shape {self.shape} to read into, "
                f"got a {host.dtype} array of shape {host.shape}"
            )
        if not host.flags.writeable:
            raise ArgumentError("expected a writable array to read into, got a read-only one")
        capturing.refuse("read an array to the host")
        check(self)
        itemsize = self.dtype.itemsize
        before, length = views.span(self.shape, self.steps)
        start = (self.offset - before) * itemsize
        if length == 0:
            self.device.wait()
        elif self._fills(host):
            self.device.download(_memory(np.asarray(host), length), self.buffer, start)
        else:
            staged = np.empty(length, _BITS[itemsize])
            self.device.download(staged, self.buffer, start)
            host[...] = np.ndarray(self.shape, self.dtype, staged, before * itemsize, self.strides)

    def copy_span(self) -> DeviceArray:
        """Queues a copy, on the device, of the memory that this view spans. The copy has the same steps."""
        before, length = views.span(self.shape, self.steps)
        itemsize = self.dtype.itemsize
        buffer = self.device.allocate(length * itemsize)
        start = (self.offset - before) * itemsize
        capturing.queue(self.device, self.device.copy, buffer, self.buffer, start, length * itemsize)
        return _derived(DeviceArray(self.device, buffer, self.shape, self.steps, before, self.dtype), self)

    def overlaps(self, other: DeviceArray) -> bool:
        """Whether the two share an element. True also where that is too hard to decide."""
        return self.buffer is other.buffer and dlpack.overlap(View.of(self), View.of(other))

    def _view(self, shape: Ints, steps: Ints, shift: int = 0) -> DeviceArray:
        view = DeviceArray(self.device, self.buffer, shape, steps, self.offset + shift, self.dtype)
        view.doubts = self.doubts
        return view

    def _fills(self, host: Array) -> bool:
        """Whether this view's bytes can be copied straight over those of `host`."""
        itemsize = self.dtype.itemsize
        axes = zip(self.shape, self.steps, host.strides)
        return (
            host.dtype.isnative
            and all(length == 1 or step * itemsize == stride for length, step, stride in axes)
            and views.is_dense(self.shape, self.steps)
        )


def faults_in(array: DeviceArray) -> Faults:
    """The launches behind its elements that have read out of range, or still may."""
    if not array.doubts:
        return doubts.NONE
    with array.device.lock:
        return doubts.faults_in(array.device.flags, array.doubts, array)


def note_write(array: DeviceArray, faults: Faults) -> None:
    """Its elements have been overwritten, with values that depend on these faults."""
    if faults or array.doubts:
        with array.device.lock:
            doubts.note_write(array.device.flags, array.doubts, array, faults)


def check(array: DeviceArray) -> None:
    """Raises `IndexError` if its elements come of a read out of range. Waits if that is not yet known."""
    if faults_in(array):
        with array.device.lock:
            if array.device.flags.pending:
                array.device.wait()
            raise_first(faults_in(array))


def _derived(result: DeviceArray, source: DeviceArray) -> DeviceArray:
    """A new array, which now has the doubts of what it was made from."""
    if faults := faults_in(source):
        result.doubts.append(doubts.Doubt(View.of(result), faults, True))
    return result


def empty(device: Device, shape: Sequence[int], dtype: DTypeLike, steps: Ints | None = None) -> DeviceArray:
    """An array with any contents, in C order unless `steps` says otherwise."""
    shape, dtype = tuple(shape), np.dtype(dtype)
    steps = views.dense_steps(shape) if steps is None else tuple(steps)
    before, length = views.span(shape, steps)
    return DeviceArray(device, device.allocate(length * dtype.itemsize), shape, steps, before, dtype)


def upload(device: Device, array: Array, *, borrow: bool = False) -> DeviceArray:
    """A copy of `array` on the device, with the same strides unless it had to be compacted.

    With `borrow`, a CPU device uses the array's own memory instead, if `can_borrow`. The result is then
    aligned only to its elements, and the array must not change until the device has been waited for.
    """
    array = np.asarray(array)
    dtype = _supported("array", array.dtype)
    if _needs_compacting(array):
        array = _compacted(array, dtype)
    steps = tuple([stride // dtype.itemsize for stride in array.strides])
    before, length = views.span(array.shape, steps)
    if length == 0:
        buffer = device.allocate(0)
    elif borrow and device.host_memory:
        buffer = device.host_memory.borrow(_memory(array, length))
    else:
        buffer = device.allocate(length * dtype.itemsize)
        device.write(buffer, _memory(array, length))
    return DeviceArray(device, buffer, array.shape, steps, before, dtype)


def can_borrow(array: Array) -> bool:
    """Whether kernels can work on this array where it lies."""
    return array.size > 0 and not _needs_compacting(array)


def to_device(array: ArrayLike | host_arrays.SupportsDLPack | DeviceArray) -> DeviceArray:
    """A copy of `array` on the current device. A device array is returned as it is."""
    if isinstance(array, DeviceArray):
        return array
    capturing.refuse("send an array to the device")
    return _sent("array", array, current_device())


def _sent(label: str, value: Any, device: Device, dtype: DType | None = None) -> DeviceArray:
    """A copy of a value on a device. One from the host is converted there, by NumPy's rules."""
    foreign = None if isinstance(value, np.ndarray) or not device.exchange else adopt({label: value})
    if foreign and foreign.device is device:
        foreign.acquire()
        copy = DeviceArray.over(device, *foreign.places[label])
        copy = copy.astype(_supported(label, copy.dtype))
        foreign.release(())
        return copy
    host = host_arrays.readable(label, value)
    if dtype is not None and host.dtype.kind not in "biufV":
        raise ArgumentError(f"{label}: expected real numbers, got {host.dtype}")
    return upload(device, host if dtype is None else np.asarray(value if np.isscalar(value) else host, dtype))


def _supported(label: str, dtype: DType) -> DType:
    if _native(dtype) not in TOKENS:
        raise ArgumentError(f"{label}: expected one of {', '.join(map(str, TOKENS))}, got {dtype}")
    return _native(dtype)


def _integers(arguments: tuple[Any, ...]) -> Ints:
    """Reads both `f(2, 3)` and `f((2, 3))`."""
    if len(arguments) == 1 and np.iterable(arguments[0]):
        arguments = tuple(arguments[0])
    return tuple(map(operator.index, arguments))


def _native(dtype: DType) -> DType:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def _memory(array: Array, length: int) -> Array:
    """The `length` elements of memory that an array spans, gaps included, as a contiguous array of bits."""
    bits = array.view(_BITS[array.itemsize])
    if bits.flags.forc:
        return bits
    forwards = bits[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in bits.strides)]
    return as_strided(forwards, (length,), (bits.itemsize,))


def _needs_compacting(array: Array) -> bool:
    if not (array.dtype.isnative and array.flags.aligned):
        return True
    if array.flags.forc:
        return False
    axes = [(length, abs(stride)) for length, stride in zip(array.shape, array.strides) if length > 1]
    if any(stride % array.itemsize for _, stride in axes):
        return True
    spanned = array.itemsize + sum((length - 1) * stride for length, stride in axes)
    needed = array.itemsize * math.prod(length for length, stride in axes if stride)
    return spanned > max(COMPACT_ABOVE_BYTES, 2 * needed)


def _compacted(array: Array, dtype: DType) -> Array:
    """An aligned copy without gaps, in the same axis order. Broadcast axes stay broadcast."""
    distinct = array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
    copy = distinct.astype(dtype, order="K")
    return copy if copy.shape == array.shape else np.broadcast_to(copy, array.shape)
