"""Loads pyopencl and the OpenCL drivers, once, in an environment arranged for them."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from importlib import metadata
from typing import TYPE_CHECKING

from opsmith.core.errors import DeviceError

if TYPE_CHECKING:
    import pyopencl as cl

NVIDIA_LIBRARY = "libnvidia-opencl.so.1"

# PoCL reads these whenever it compiles.
_POCL_SETTINGS = {
    # Else it compiles each kernel again at its launch, beside the version in the cached binary.
    "POCL_WORK_GROUP_SPECIALIZATION": "0",
    # Else PoCL 7 may repeat a load after a barrier instead of keeping its value, and so read a later store.
    "POCL_PREGION_VALUE_REMAT": "0",
    # Else PoCL 7 adds barriers of its own, and each loop in a branch multiplies the time of compiling.
    "POCL_FORCE_PARALLEL_OUTER_LOOP": "0",
}

# True in the child of a process that had loaded the drivers. Their threads are gone, so a call would hang.
forked = False

_lock = threading.Lock()
_devices: list[list[cl.Device]] | None = None
_settings: dict[str, str] = {}


def devices_by_platform() -> list[list[cl.Device]]:
    """Every device that the installed drivers report."""
    global _devices
    refuse_if_forked()
    with _lock:
        if _devices is None:
            _register(_intel_library())
            _register(_nvidia_library())
            _settings.update(_start_up_settings())
            with _environment(_settings):
                _devices = _enumerate()
        return _devices


def child_environment() -> dict[str, str]:
    """An environment in which a new Python process finds the same packages and drivers as this one."""
    return {**os.environ, **_settings, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


def set_up_pocl() -> None:
    for name, value in _POCL_SETTINGS.items():
        os.environ.setdefault(name, value)


def pocl_settings() -> list[str]:
    """What a program that PoCL compiles depends on."""
    return [f"{name}={os.environ.get(name)}" for name in _POCL_SETTINGS]


def refuse_if_forked() -> None:
    if forked:
        raise DeviceError(
            "OpenCL cannot be used in a process that was forked after its parent loaded OpenCL. "
            'Start workers with multiprocessing.get_context("spawn"), or fork before the first call.'
        )


def _enumerate() -> list[list[cl.Device]]:
    try:
        import pyopencl as cl
    except ImportError as error:
        raise DeviceError(f"pyopencl does not load ({error}). Reinstall it: pip install pyopencl") from error

    found = []
    # "No platforms" and "no devices" both come as errors.
    with contextlib.suppress(cl.Error):
        for platform in cl.get_platforms():
            with contextlib.suppress(cl.Error):
                found.append(list(platform.get_devices()))
    return found


def _register(library: str | None) -> None:
    """Adds a driver that has no .icd file. GPU hosts use the same variable, so this only appends."""
    listed = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    if library and os.path.basename(library) not in map(os.path.basename, listed):
        os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join([*listed, library])


def _nvidia_library() -> str | None:
    """A container often has the library, but not the file that registers it."""
    try:
        ctypes.CDLL(NVIDIA_LIBRARY)
    except OSError:
        return None
    return NVIDIA_LIBRARY


def _intel_library() -> str | None:
    try:
        files = metadata.files("intel-opencl-rt") or []
    except metadata.PackageNotFoundError:
        return None
    return next((os.path.abspath(file.locate()) for file in files if file.name == "libintelocl.so"), None)


def _start_up_settings() -> dict[str, str]:
    """Variables that turn off the caches below ours, which have no bound and fail when damaged."""
    settings = {}
    if "PYOPENCL_NO_CACHE" not in os.environ:
        settings["PYOPENCL_NO_CACHE"] = "1"
    if "POCL_CACHE_DIR" not in os.environ and (scratch := _scratch_folder()):
        settings["POCL_CACHE_DIR"] = scratch
    return settings


def _scratch_folder() -> str | None:
    """A folder that lasts as long as this process, and from which PoCL may load the code it compiles."""
    try:
        if sys.platform == "linux" and os.statvfs(tempfile.gettempdir()).f_flag & os.ST_NOEXEC:
            return None
        path = tempfile.mkdtemp(prefix="opsmith-")
    except OSError:
        return None

    @atexit.register
    def remove() -> None:
        if not forked:
            shutil.rmtree(path, ignore_errors=True)

    return path


@contextlib.contextmanager
def _environment(settings: dict[str, str]) -> Iterator[None]:
    """Sets variables that are read only at start-up, so that the user's other programs do not get them."""
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            del os.environ[name]


def _after_fork() -> None:
    global forked
    forked = forked or "pyopencl" in sys.modules or _lock.locked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
