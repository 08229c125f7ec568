"""Compiles OpenCL source, through a cache in memory and one on disk."""

from __future__ import annotations

import contextlib
import functools
import threading
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from opsmith.core import cache
from opsmith.core.errors import DeviceError, GroupTooLarge

from ..nvidia import ptx
from . import loader
from .drivers import DeviceInfo

if TYPE_CHECKING:
    import pyopencl as cl

PROGRAMS_IN_MEMORY = 256


class Kernel:
    """Threads share it, so set its arguments only under the device's lock."""

    def __init__(self, handle: cl.Kernel, name: str) -> None:
        self.handle = handle
        self.function_name = name
        self._declared = False

    def bind(self, args: Sequence[Any]) -> None:
        """Every launch of a kernel has the same kinds of argument."""
        if not self._declared:
            # Else bytes take a hundred times as long, since pyopencl tries other types first.
            kinds = [np.dtype((np.void, len(value))) if type(value) is bytes else None for value in args]
            self.handle.set_scalar_arg_dtypes(kinds)
            self._declared = True
        self.handle.set_args(*args)


class Program:
    """A program that is built for one device."""

    def __init__(self, built: cl.Program, info: DeviceInfo) -> None:
        self._built = built
        self._info = info
        self._kernels: dict[str, Kernel] = {}

    def kernel(self, name: str) -> Kernel:
        if name not in self._kernels:
            import pyopencl as cl

            loader.refuse_if_forked()
            try:
                handle = cl.Kernel(self._built, name)
                wanted, most = group_sizes(handle, self._info.handle)
            except cl.Error as error:
                raise DeviceError(f"The program has no usable kernel {name!r}: {error}") from error
            if wanted > most and self._info.limits_kernels:
                raise GroupTooLarge(
                    f"{self._info.name} runs the kernel {name} in work-groups of at most {most} items, "
                    f"and it needs {wanted}.",
                    most,
                )
            self._kernels[name] = Kernel(handle, name)
        return self._kernels[name]


def group_sizes(kernel: cl.Kernel, device: cl.Device) -> tuple[int, int]:
    """The work-group size that a kernel requires, or 0, and the largest that its registers allow."""
    import pyopencl as cl

    names = cl.kernel_work_group_info
    required = kernel.get_work_group_info(names.COMPILE_WORK_GROUP_SIZE, device)
    return required[0], kernel.get_work_group_info(names.WORK_GROUP_SIZE, device)


class Compiler:
    """Builds programs for one device."""

    def __init__(self, context: cl.Context, info: DeviceInfo, options: str) -> None:
        self._context = context
        self._info = info
        self._options = options
        self._identity = " ".join(
            [info.identity, *loader.pocl_settings()] if info.is_pocl else [info.identity]
        )
        self._lock = threading.Lock()
        self._recent = functools.lru_cache(PROGRAMS_IN_MEMORY)(self._load_or_build)

    def program(self, source: str) -> Program:
        loader.refuse_if_forked()
        with self._lock:
            return self._recent(source)

    def _load_or_build(self, source: str) -> Program:
        import pyopencl as cl

        if self._info.kind == "simulator":
            return Program(self._from_source(source), self._info)
        key = cache.key(source, self._options, self._identity)
        if binary := cache.load("programs", key):
            with contextlib.suppress(cl.Error):
                return Program(self._from_binary(binary), self._info)
        built = self._from_source(source)
        with contextlib.suppress(cl.Error):
            cache.store("programs", key, _binary(built))
        return Program(built, self._info)

    def _from_binary(self, binary: bytes) -> cl.Program:
        import pyopencl as cl

        device = self._info.handle
        return _quietly_built(cl.Program(self._context, [device], [binary]), device, self._options)

    def _from_source(self, source: str) -> cl.Program:
        import pyopencl as cl

        program = _build(self._context, self._info.handle, source, self._options)
        if not self._info.is_nvidia:
            return program
        try:
            binary = _binary(program)
            edited = ptx.for_opencl(binary, source)
            return program if edited == binary else self._from_binary(edited)
        except cl.Error as error:
            raise DeviceError(f"A kernel's PTX did not build for {self._info.name}: {error}") from None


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


def _build(context: cl.Context, device: cl.Device, source: str, options: str) -> cl.Program:
    import pyopencl as cl

    try:
        return _quietly_built(cl.Program(context, source), device, options)
    except cl.Error as error:  # It holds the compiler's log.
        raise DeviceError(f"A kernel did not build for {device.name.strip()}: {error}") from None


def _quietly_built(program: cl.Program, device: cl.Device, options: str) -> cl.Program:
    """Without pyopencl's own cache, and without its warning that a successful build has a log."""
    import pyopencl as cl

    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        program.build(options, [device], cache_dir=cast(Any, False))
    return program


def _binary(built: cl.Program) -> bytes:
    """A caller's context may have other devices too, for which nothing was built."""
    import pyopencl as cl

    return max(cast(list[bytes], built.get_info(cl.program_info.BINARIES)), key=len, default=b"")
