"""A device's limits and compiler options, as its OpenCL driver tells them."""

from __future__ import annotations

import os

from ..base import Device
from ..nvidia import local_memory
from .drivers import DeviceInfo

LARGE_BUFFERS = "-cl-intel-greater-than-4GB-buffer-required"


class Described(Device):
    """The part of a device that does not depend on how kernels are launched."""

    def __init__(self, info: DeviceInfo) -> None:
        import pyopencl as cl

        handle = info.handle
        self.name = info.name
        self.identity = info.identity
        self.is_cpu = info.kind == "cpu"
        self.is_simulator = info.kind == "simulator"
        self.nvidia_generation: int = handle.compute_capability_major_nv if info.is_nvidia else 0
        self.float64 = info.float64
        self.compute_units: int = handle.max_compute_units
        self.max_group: int = min(handle.max_work_group_size, handle.max_work_item_sizes[0])
        if info.kernel_group and info.limits_kernels:
            self.max_group = min(self.max_group, info.kernel_group)
        self.local_bytes: int = handle.local_mem_size
        self._most_local_bytes = 0
        self.cache_bytes: int = handle.global_mem_cache_size
        self.memory_bytes = info.memory_bytes
        self.max_buffer_bytes: int = handle.max_mem_alloc_size
        self.vector_bytes: int = 4 * max(handle.native_vector_width_float, 1)

        options = ["-cl-std=CL1.2", "-w"]  # Some compilers print their warnings to the terminal.
        if handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        if self.is_simulator:
            options.append("-cl-opt-disable")  # Oclgrind can crash on optimised code.
            options.append("-Dalways_inline=unused")  # It cannot run what inlining a returned struct leaves.
        if self.is_cpu and info.platform.startswith("Intel"):
            options.append("-DINTEL_CPU")
        if info.is_rusticl:
            options.append("-DMESA")
        if info.kind == "gpu" and info.platform.startswith("Intel") and self.memory_bytes > 4 << 30:
            options.append(LARGE_BUFFERS)
            self.max_buffer_bytes = self.memory_bytes
        # pyopencl adds these to every build, so programs and their verdicts depend on them.
        self.options = " ".join([*options, *os.environ.get("PYOPENCL_BUILD_OPTIONS", "").split()])

    @property
    def most_local_bytes(self) -> int:  # type: ignore[override]
        # Not `cached_property`, whose own lock could deadlock with the device's in Python 3.11.
        self._most_local_bytes = self._most_local_bytes or local_memory.most_bytes(self)
        return self._most_local_bytes

    def __repr__(self) -> str:
        return f"<Device {self.name} ({self.backend})>"
