"""Turns OpenCL source into CUDA modules, through a cache in memory and one on disk."""

from __future__ import annotations

import ctypes
import itertools
import struct
import threading
from collections.abc import Callable, Sequence
from typing import Any

from opsmith.core import cache
from opsmith.core.errors import DeviceError

from ..nvidia import ptx
from .driver import Context, refuse_in_capture


class Function:
    """A kernel, and the block that passes its arguments. Threads share that, under the device's lock."""

    def __init__(self, handle: Any, name: str, starts_early: bool) -> None:
        self.handle = handle
        self.starts_early = starts_early  # whether it waits for earlier kernels by itself
        self.function_name = name
        self.parameters = 0  # the address of a pointer to each argument

    def bind(self, args: Sequence[Any]) -> None:
        """Pointers may be None. Every launch of a kernel has the same kinds of argument."""
        if not self.parameters:
            self._lay_out(args)
        self._pack(
            self._block, 0, *([0 if value is None else value for value in args] if None in args else args)
        )

    def _lay_out(self, args: Sequence[Any]) -> None:
        sizes = [-(-len(value) // 8) * 8 if type(value) is bytes else 8 for value in args]
        codes = (f"{size}s" if type(value) is bytes else "Q" for size, value in zip(sizes, args))
        self._pack = struct.Struct("=" + "".join(codes)).pack_into
        self._block = (ctypes.c_uint64 * (sum(sizes) // 8))()
        starts = itertools.accumulate(sizes[:-1], initial=ctypes.addressof(self._block))
        self._pointers = (ctypes.c_void_p * len(args))(*starts)
        self.parameters = ctypes.addressof(self._pointers)


class Module:
    def __init__(self, context: Context, module: bytes) -> None:
        self._context = context
        self._handle = context.call("load a kernel", "cuModuleLoadData", module + b"\0")
        self._starts_early = ptx.starts_early(module)
        self._functions: dict[str, Function] = {}

    def kernel(self, name: str) -> Function:
        if name not in self._functions:
            refuse_in_capture()
            try:
                handle = self._context.call("find it", "cuModuleGetFunction", self._handle, name.encode())
            except DeviceError as error:
                raise DeviceError(f"The program has no usable kernel {name!r}: {error}") from None
            self._functions[name] = Function(handle, name, self._starts_early)
        return self._functions[name]


class Modules:
    """A module is never unloaded, since a captured graph may launch it at any time."""

    def __init__(self, context: Context, compile: Callable[[str], bytes], identity: str) -> None:
        """`compile` gives the PTX of a source, and `identity` is what else that depends on."""
        self._context = context
        self._compile = compile
        self._identity = identity
        self._lock = threading.Lock()
        self._loaded: dict[str, Module] = {}

    def module(self, source: str) -> Module:
        with self._lock:
            if source not in self._loaded:
                refuse_in_capture()
                self._loaded[source] = Module(self._context, ptx.for_cuda(self._ptx(source), source))
            return self._loaded[source]

    def _ptx(self, source: str) -> bytes:
        key = cache.key(source, self._identity)
        found = cache.load("ptx", key)
        if found is None:
            cache.store("ptx", key, found := self._compile(source))
        return found
