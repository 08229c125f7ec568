"""Lists the OpenCL devices, finds out which of them work, and picks one."""

from __future__ import annotations

import dataclasses
import functools
import os
import platform
import re
import shutil
import subprocess
import sys
import warnings
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from opsmith.core import cache
from opsmith.core.errors import DeviceError

from . import loader

if TYPE_CHECKING:
    import pyopencl as cl

PROBE_SECONDS = 120
_PROBE = Path(__file__).with_name("driver_probe.py")

# Mesa's software renderer ends every loop of a work-item once they have taken this many turns between them.
LLVMPIPE_TURNS = 65535

_KINDS = ("gpu", "cpu", "accelerator", "simulator")  # In order of preference.

# Where Linux shows that a GPU is there, and what OpenCL then lacks if it lists none.
GPU_NODES = {
    "/dev/nvidiactl": (
        "NVIDIA's OpenCL library, libnvidia-opencl.so.1, is missing or finds no GPU. Install it with the "
        "driver, or start the container with NVIDIA_DRIVER_CAPABILITIES=compute,utility."
    ),
    "/dev/kfd": "No OpenCL driver lists it. Install ROCm's OpenCL runtime, and join the group `render`.",
}

# For each package manager, the command that installs PoCL with the linker that it needs.
_POCL_COMMANDS = {
    "apt-get": "sudo apt-get install pocl-opencl-icd",
    "dnf": "sudo dnf install pocl gcc",
    "pacman": "sudo pacman -S pocl gcc",
    "zypper": "sudo zypper install pocl gcc",
    "apk": "sudo apk add pocl build-base",
}


@dataclasses.dataclass(frozen=True)
class DeviceInfo:
    """A device as its driver describes it. `problem` says why it does not work, if it does not."""

    name: str
    platform: str
    kind: str
    driver_version: str
    memory_bytes: int
    float64: bool
    problem: str | None
    handle: cl.Device = dataclasses.field(repr=False)
    kernel_group: int | None = None  # the largest work-group of the test kernel, once that has run

    @property
    def works(self) -> bool:
        return self.problem is None

    @property
    def is_pocl(self) -> bool:
        return self.platform == "Portable Computing Language"

    @property
    def is_rusticl(self) -> bool:
        return self.platform == "rusticl"

    @property
    def is_nvidia(self) -> bool:
        return self.platform.startswith("NVIDIA")

    @property
    def limits_kernels(self) -> bool:
        """Whether the work-group limits that its driver gives for each kernel are binding.

        NVIDIA's compiler fits a kernel to the size that it requires, whatever the driver reports.
        """
        return not self.is_nvidia

    @property
    def pci_bus(self) -> tuple[int, int]:
        """The domain and bus of an NVIDIA GPU."""
        return self.handle.pci_domain_id_nv, self.handle.pci_bus_id_nv

    @property
    def identity(self) -> str:
        """What a compiled program depends on, apart from its source and options."""
        parts = [self.platform, self.name, self.driver_version]
        if self.kind == "cpu":
            parts.append(_processor())
        return " | ".join(parts)


def list_devices() -> list[DeviceInfo]:
    """Every device, best first, each checked."""
    return [_tried(info) for info in _candidates()]


def select(wanted: str = "", among: list[DeviceInfo] | None = None) -> DeviceInfo:
    """The best working device that `wanted`, a value of OPSMITH_DEVICE, allows."""
    candidates = _candidates() if among is None else among
    matches = _matching(candidates, wanted)
    problems: list[str] = []
    for info in map(_tried, matches):
        if info.works:
            if not wanted.strip() and info.kind == "cpu":
                _warn_of_unused_gpu(tuple(problems))
            return info
        problems.append(f"  {info.name} ({info.platform}): {info.problem}")

    if not wanted.strip():
        raise DeviceError("\n".join(["No OpenCL device works.", *problems, install_advice()]))
    if matches:
        lines = [f"No OpenCL device that matches {wanted!r} works.", *problems]
    else:
        lines = [f"No OpenCL device matches {wanted!r}. Give gpu, cpu, or part of a name from this list:"]
        lines += [f"  {info.name} ({info.platform}): {info.kind}" for info in candidates] or ["  (none)"]
    raise DeviceError("\n".join([*lines, install_advice(wanted)]))


@functools.cache
def _warn_of_unused_gpu(problems: tuple[str, ...]) -> None:
    """`problems` are those of the devices that would have come before the CPU."""
    if any(os.environ.get(name) in ("", "-1") for name in ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")):
        return  # The user has hidden the GPUs.
    cures = [cure for node, cure in GPU_NODES.items() if os.path.exists(node)]
    listed = {info.name for info in _candidates() if info.kind == "gpu"}
    faults = [line.strip() for line in problems if any(name in line for name in listed)]
    if faults or cures:
        cause = f"{faults[0]}. Update its driver." if faults else cures[0]
        warnings.warn(
            f"This machine has a GPU, but calls run on the CPU. {cause} "
            "Set OPSMITH_DEVICE=cpu to choose the CPU.",
            RuntimeWarning,
            stacklevel=1,
        )


def nvidia_gpus() -> list[DeviceInfo]:
    return [info for info in _candidates() if info.is_nvidia and info.works]


def install_advice(wanted: str = "") -> str:
    """How to get a driver on this system."""
    wanted = wanted.strip().lower()
    if wanted in ("oclgrind", "simulator"):
        return "To get the simulator: pip install 'opsmith[oclgrind]'"
    for_gpu = "For a GPU, install its vendor's driver, with OpenCL."
    if wanted == "gpu":
        return for_gpu
    commands = []
    if sys.platform == "linux":
        commands += [command for tool, command in _POCL_COMMANDS.items() if shutil.which(tool)][:1]
        if platform.machine() == "x86_64":
            commands.append("pip install 'opsmith[intel]'  (Intel's runtime, under a proprietary licence)")
    elif sys.platform == "win32":
        commands.append("pip install intel-opencl-rt  (Intel's runtime, under a proprietary licence)")
    if sys.platform != "win32":
        commands.append("conda install -c conda-forge pyopencl pocl")
    return "\n".join([f"{for_gpu} For the CPU, run one of:", *(f"  {command}" for command in commands)])


def _candidates() -> list[DeviceInfo]:
    """The devices, best first and not yet probed."""
    found: dict[tuple[str, int], DeviceInfo] = {}
    for handles in loader.devices_by_platform():
        for position, handle in enumerate(handles):
            info = describe(handle)
            # A driver that is registered twice repeats its list. Twin GPUs differ in position.
            found.setdefault((info.identity, position), info)
    return sorted(found.values(), key=_rank)


def describe(handle: cl.Device) -> DeviceInfo:
    import pyopencl as cl

    platform_name = handle.platform.name.strip()
    if platform_name == "Oclgrind" or "Emulation" in platform_name:
        kind = "simulator"
    elif handle.type & cl.device_type.GPU:
        kind = "gpu"
    else:
        kind = "cpu" if handle.type & cl.device_type.CPU else "accelerator"

    problem = None
    if "FPGA Emulation" in platform_name:
        problem = "FPGA emulators are not supported"
    elif not handle.available:
        problem = "the driver reports it as unavailable"
    elif not handle.compiler_available:
        problem = "the driver has no compiler"
    elif re.match(r"OpenCL 1\.[01]\b", handle.version):
        problem = f"it has {handle.version.strip()}, and kernels need OpenCL 1.2"
    elif _is_embedded(handle) and "cles_khr_int64" not in handle.extensions.split():
        problem = "it has OpenCL's embedded profile without 64-bit integers, which kernels need"
    return DeviceInfo(
        name=handle.name.strip(),
        platform=platform_name,
        kind=kind,
        driver_version=handle.driver_version.strip(),
        memory_bytes=handle.global_mem_size,
        float64="cl_khr_fp64" in handle.extensions.split(),
        problem=problem,
        handle=handle,
    )


def _is_embedded(handle: cl.Device) -> bool:
    return handle.profile.strip() == "EMBEDDED_PROFILE"


def warn_of_shortcomings(info: DeviceInfo) -> None:
    if "llvmpipe" in info.name:
        warnings.warn(
            f"{info.name} stops a work-item's loops after {LLVMPIPE_TURNS:,} turns, so large calls can give "
            "wrong results. Use it only for tests, and set OPSMITH_DEVICE to choose another device.",
            RuntimeWarning,
            stacklevel=1,
        )
    if _is_embedded(info.handle):
        warnings.warn(
            f"{info.name} has OpenCL's embedded profile, which allows larger errors in division, square "
            "roots and other functions than opsmith's bounds do. A right kernel may fail verification "
            "there, and results may lie outside the bounds. Set OPSMITH_DEVICE to choose another device.",
            RuntimeWarning,
            stacklevel=1,
        )


def _rank(info: DeviceInfo) -> tuple[int, ...]:
    """A sort key that puts the best device first."""
    kind = _KINDS.index(info.kind)
    if info.kind == "cpu":
        return kind, info.is_rusticl, "Intel" not in info.platform, _is_pocl_wheel(info)
    if info.kind == "gpu":
        # An integrated GPU can report more memory and compute units than a far faster discrete one.
        integrated = bool(info.handle.host_unified_memory)
        return kind, integrated, info.is_pocl, -info.memory_bytes >> 30, -info.handle.max_compute_units
    return (kind,)


def _is_pocl_wheel(info: DeviceInfo) -> bool:
    try:
        return info.is_pocl and info.driver_version.startswith(metadata.version("pocl-binary-distribution"))
    except metadata.PackageNotFoundError:
        return False


def _matching(candidates: list[DeviceInfo], wanted: str) -> list[DeviceInfo]:
    wanted = wanted.strip().lower()
    if numbered := re.fullmatch(r"(.*):(\d{1,4})", wanted):
        return _matching(candidates, numbered[1])[int(numbered[2]) :][:1]
    if not wanted:
        return [info for info in candidates if info.kind in ("gpu", "cpu")]
    if wanted in _KINDS:
        return [info for info in candidates if info.kind == wanted]
    return [
        info
        for info in candidates
        if wanted in info.name.lower()
        or wanted in info.platform.lower()
        or (wanted == "pocl" and info.is_pocl)
    ]


def _tried(info: DeviceInfo) -> DeviceInfo:
    """With what a test kernel shows. Only a pass is cached, so that a repair takes effect at once."""
    if info.problem or info.kind == "simulator":
        return info
    # A pass stands only while the linker does: PoCL aborts without one.
    key = cache.key(info.identity, sys.prefix, shutil.which("ld") or "", _PROBE.read_bytes())
    printed = cache.load("probes", key)
    if printed is None:
        try:
            printed = _probe(info).encode()
        except DeviceError as error:
            return dataclasses.replace(info, problem=str(error))
        cache.store("probes", key, printed)
    sizes = re.findall(rb"^\d+\r?$", printed, re.MULTILINE)  # A driver may print lines of its own.
    return dataclasses.replace(info, kernel_group=int(sizes[-1]) if sizes else None)


def _probe(info: DeviceInfo) -> str:
    """What `driver_probe.py` prints. Raises `DeviceError` with the cause if it fails."""
    try:
        result = subprocess.run(
            [sys.executable, "-P", "-W", "ignore", _PROBE, info.handle.platform.version, info.handle.name],
            env=loader.child_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise DeviceError(f"a test kernel did not finish in {PROBE_SECONDS} seconds") from None
    except OSError as error:
        raise DeviceError(f"the process that tests it did not start ({error})") from None
    if result.returncode == 0:
        return result.stdout
    if info.is_pocl and not shutil.which("ld"):
        raise DeviceError("PoCL needs a linker, and there is no `ld` on PATH")
    lines = [line.strip() for line in result.stderr.splitlines() if line.strip()]
    causes = [line for line in lines if "error:" in line] or lines[-1:]
    cause = causes[0][:300] if causes else f"exit status {result.returncode}"
    raise DeviceError(f"a test kernel failed: {cause}")


@functools.cache
def _processor() -> str:
    """Tells processors apart. Virtual machines give many the same name, and may share one cache."""
    try:
        with open("/proc/cpuinfo") as file:
            first = file.read(1 << 14).split("\n\n")[0]
    except OSError:
        first = ""
    traits = re.findall(r"^(?:cpu family|model|flags|CPU part|Features)\s*:.*", first, re.MULTILINE)
    return f"{platform.machine()} {cache.key(*traits)[:8]}"
