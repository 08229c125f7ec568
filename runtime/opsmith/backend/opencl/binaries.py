"""Compiles OpenCL source, through a cache in memory and one on disk."""

from __future__ import annotations

import contextlib
import functools
import threading
from typing import TYPE_CHECKING, cast

from opsmith.core import cache
from opsmith.core.errors import DeviceError

from ..nvidia import ptx
from . import loader

if TYPE_CHECKING:
    import pyopencl as cl
    from pyopencl._cl import _Program

PROGRAMS_IN_MEMORY = 256


class Program:
    """A program that is built for one device."""

    def __init__(self, built: _Program, device: cl.Device) -> None:
        self._built = built
        self._device = device
        self._kernels: dict[str, cl.Kernel] = {}

    def kernel(self, name: str) -> cl.Kernel:
        """The kernel of this name. Threads share it, so set its arguments only under the device's lock."""
        if name not in self._kernels:
            import pyopencl as cl

            loader.refuse_if_forked()
            try:
                self._kernels[name] = cl.Kernel(self._built, name)
            except cl.Error as error:
                raise DeviceError(f"The program has no usable kernel {name!r}: {error}") from error
        return self._kernels[name]


class Compiler:
    """Builds programs for one device.

    It uses the class beneath `pyopencl.Program`, which has no cache, adds no options, and does not turn a
    successful build's log into a warning.
    """

    def __init__(self, queue: cl.CommandQueue, options: str, identity: str, *, use_disk: bool) -> None:
        self._context = queue.context
        self._device = queue.device
        self._options = options
        self._identity = identity
        self._use_disk = use_disk
        self._lock = threading.Lock()
        self._recent = functools.lru_cache(PROGRAMS_IN_MEMORY)(self._load_or_build)

    def program(self, source: str) -> Program:
        loader.refuse_if_forked()
        with self._lock:
            return self._recent(source)

    def _load_or_build(self, source: str) -> Program:
        import pyopencl as cl

        if not self._use_disk:
            return Program(self._from_source(source), self._device)
        key = cache.key(source, self._options, self._identity)
        if binary := cache.load("programs", key):
            with contextlib.suppress(cl.Error):
                return Program(self._from_binary(binary), self._device)
        built = self._from_source(source)
        with contextlib.suppress(cl.Error):
            cache.store("programs", key, _binary(built))
        return Program(built, self._device)

    def _from_binary(self, binary: bytes) -> _Program:
        from pyopencl._cl import _Program

        program = _Program(self._context, [self._device], [binary])
        program._build(self._options.encode(), [self._device])
        return program

    def _from_source(self, source: str) -> _Program:
        import pyopencl as cl

        program = _build(self._context, self._device, source, self._options)
        if edits := ptx.edits(source):
            try:
                return self._from_binary(ptx.edited(_binary(program), edits))
            except cl.Error as error:
                name = self._device.name.strip()
                raise DeviceError(f"A kernel's PTX did not build for {name}: {error}") from None
        return program


class PtxCompiler:
    """Has NVIDIA's driver turn source into PTX. Its context takes memory, so it is opened on demand."""

    def __init__(self, device: cl.Device, options: str) -> None:
        self._device = device
        self._options = options
        self._context: cl.Context | None = None

    def ptx(self, source: str) -> bytes:
        import pyopencl as cl

        try:
            self._context = self._context or cl.Context([self._device])
            return _binary(_build(self._context, self._device, source, self._options))
        except cl.Error as error:
            raise DeviceError(f"The compiler of {self._device.name.strip()} did not start: {error}") from None


def _build(context: cl.Context, device: cl.Device, source: str, options: str) -> _Program:
    import pyopencl as cl
    from pyopencl._cl import _Program

    program = None
    try:
        program = _Program(context, source)
        program._build(options.encode(), [device])
    except cl.Error as error:
        log = ""
        if program is not None:
            with contextlib.suppress(cl.Error, UnicodeError):
                log = str(program.get_build_info(device, cl.program_build_info.LOG))
        raise DeviceError(
            f"A kernel did not build for {device.name.strip()}: {error}\n{log}".strip()
        ) from None
    return program


def _binary(built: _Program) -> bytes:
    """A caller's context may have other devices too, for which nothing was built."""
    import pyopencl as cl

    return max(cast(list[bytes], built.get_info(cl.program_info.BINARIES)), key=len, default=b"")
