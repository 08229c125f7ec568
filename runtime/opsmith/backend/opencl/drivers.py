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

    @property
    def works(self) -> bool:
        return self.problem is None

    @property
    def is_pocl(self) -> bool:
        return self.platform == "Portable Computing Language"

    @property
    def is_nvidia(self) -> bool:
        return self.platform.startswith("NVIDIA")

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
    return [dataclasses.replace(info, problem=_problem(info)) for info in _candidates()]


def select(wanted: str = "", among: list[DeviceInfo] | None = None) -> DeviceInfo:
    """The best working device that `wanted`, a value of OPSMITH_DEVICE, allows."""
    candidates = _candidates() if among is None else among
    matches = _matching(candidates, wanted)
    problems: list[str] = []
    for info in matches:
        problem = _problem(info)
        if problem is None:
            if not wanted.strip() and info.kind == "cpu":
                _warn_of_unused_gpu(tuple(problems))
            return info
        problems.append(f"  {info.name} ({info.platform}): {problem}")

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


def _rank(info: DeviceInfo) -> tuple[int, ...]:
    """A sort key that puts the best device first."""
    kind = _KINDS.index(info.kind)
    if info.kind == "cpu":
        return kind, "Intel" not in info.platform, _is_pocl_wheel(info)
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


def _problem(info: DeviceInfo) -> str | None:
    """Why the device does not work. Only a pass is cached, so that a repair takes effect at once."""
    if info.problem or info.kind != "cpu":
        return info.problem
    # A pass stands only while the linker does: PoCL aborts without one.
    key = cache.key(info.identity, sys.prefix, shutil.which("ld") or "")
    if cache.load("probes", key) is not None:
        return None
    problem = _probe(info)
    if problem is None:
        cache.store("probes", key, b"works")
    return problem


def _probe(info: DeviceInfo) -> str | None:
    script = Path(__file__).with_name("driver_probe.py")
    try:
        result = subprocess.run(
            [sys.executable, "-P", "-W", "ignore", script, info.handle.platform.version, info.handle.name],
            env=loader.child_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"a test kernel did not finish in {PROBE_SECONDS} seconds"
    except OSError as error:
        return f"the process that tests it did not start ({error})"
    if result.returncode == 0:
        return None
    if info.is_pocl and not shutil.which("ld"):
        return "PoCL needs a linker, and there is no `ld` on PATH"
    lines = [line.strip() for line in result.stderr.splitlines() if line.strip()]
    causes = [line for line in lines if "error:" in line] or lines[-1:]
    return "a test kernel failed: " + (causes[0][:300] if causes else f"exit status {result.returncode}")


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
