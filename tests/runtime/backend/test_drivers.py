"""Which device is picked, on made-up machines, and what happens on one where none works."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pyopencl as cl
import pytest
from typer.testing import CliRunner

from building import SPECS
from opsmith.backend.opencl import drivers, loader
from opsmith.core.errors import DeviceError
from opsmith_codegen.cli import app

POCL = "Portable Computing Language"


def handle(name, platform, type=cl.device_type.CPU, **changes):
    facts = {
        "available": True,
        "compiler_available": True,
        "version": "OpenCL 3.0",
        "profile": "FULL_PROFILE",
        "driver_version": "9.9",
        "global_mem_size": 8 << 30,
        "extensions": "cl_khr_fp64",
        "host_unified_memory": False,
        "max_compute_units": 8,
    }
    platform = SimpleNamespace(name=platform, version="1")
    return SimpleNamespace(name=name, platform=platform, type=type, **facts | changes)


SIMULATOR = handle("Oclgrind Simulator", "Oclgrind", cl.device_type.GPU)
POCL_CPU = handle("pthread", POCL)
INTEL_CPU = handle("Xeon", "Intel(R) OpenCL")
INTEGRATED = handle(
    "Iris", "Intel(R) Graphics", cl.device_type.GPU, host_unified_memory=True, global_mem_size=64 << 30
)
DISCRETE = handle("Radeon", "AMD", cl.device_type.GPU)
ANCIENT = handle("Fermi", "NVIDIA CUDA", cl.device_type.GPU, version="OpenCL 1.1 CUDA")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Installs made-up devices, and a probe that aborts on one of them. Returns the probe's log."""

    def install(*handles, aborts="none"):
        log, python = tmp_path / "probed", tmp_path / "python"
        log.touch()
        python.write_text(
            f'#!/bin/sh\necho "$6" >> "{log}"\nulimit -c 0\n[ "$6" != {aborts} ] || kill -ABRT $$\necho 32\n'
        )
        python.chmod(0o755)
        monkeypatch.setattr(sys, "executable", str(python))
        monkeypatch.setattr(loader, "devices_by_platform", lambda: [[each] for each in handles])
        monkeypatch.setenv("OPSMITH_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("OPSMITH_DEVICE", raising=False)
        return log

    return install


@pytest.mark.parametrize(
    ("wanted", "name"),
    [
        ("", "Radeon"),
        ("gpu", "Radeon"),
        ("gpu:1", "Iris"),
        (" CPU ", "Xeon"),
        ("pocl", "pthread"),
        ("iris", "Iris"),
        ("oclgrind", "Oclgrind Simulator"),
    ],
)
def test_the_best_match_is_picked(machine, wanted, name):
    machine(SIMULATOR, POCL_CPU, INTEGRATED, INTEL_CPU, DISCRETE)
    assert drivers.select(wanted).name == name


@pytest.mark.filterwarnings("ignore:This machine has a GPU")
def test_a_simulator_and_an_old_gpu_are_passed_over(machine):
    machine(SIMULATOR, ANCIENT, POCL_CPU)
    assert drivers.select().name == "pthread"
    with pytest.raises(DeviceError, match=r"Fermi .*kernels need OpenCL 1\.2"):
        drivers.select("gpu")


def test_a_name_that_matches_nothing_gets_the_list(machine):
    machine(POCL_CPU, POCL_CPU)
    with pytest.raises(DeviceError, match="matches 'radoen'") as caught:
        drivers.select("radoen")
    assert str(caught.value).count("pthread") == 1


def test_a_runtime_that_aborts_falls_to_the_next_and_only_a_pass_is_cached(machine):
    log = machine(POCL_CPU, INTEL_CPU, aborts="Xeon")
    assert drivers.select().name == drivers.select().name == "pthread"
    assert log.read_text().split() == ["Xeon", "pthread", "Xeon"]


def test_a_gpu_is_tried_before_it_is_chosen(machine, nodes):
    log = machine(POCL_CPU, INTEGRATED, DISCRETE, aborts="Radeon")
    assert drivers.select().name == drivers.select("gpu").name == "Iris"
    assert log.read_text().split() == ["Radeon", "Iris", "Radeon"]
    machine(POCL_CPU, DISCRETE, aborts="Radeon")
    with pytest.warns(RuntimeWarning, match="calls run on the CPU. Radeon .*a test kernel failed"):
        assert drivers.select().name == "pthread"


def test_the_test_kernels_work_group_limit_is_cached_with_its_pass(machine):
    log = machine(DISCRETE)
    assert drivers.select().kernel_group == drivers.select().kernel_group == 32
    assert log.read_text().split() == ["Radeon"]


def test_mesas_software_renderer_is_the_last_cpu_runtime(machine, monkeypatch):
    monkeypatch.setattr(drivers, "_is_pocl_wheel", lambda info: info.is_pocl)
    machine(handle("llvmpipe", "rusticl"), POCL_CPU)
    assert [info.name for info in drivers.list_devices()] == ["pthread", "llvmpipe"]


def test_the_embedded_profile_needs_64_bit_integers(machine):
    embedded = {"type": cl.device_type.GPU, "profile": "EMBEDDED_PROFILE"}
    machine(
        handle("Vivante", "V", **embedded), handle("Mali", "ARM", **embedded, extensions="cles_khr_int64")
    )
    assert drivers.select().name == "Mali"
    with pytest.raises(DeviceError, match="embedded profile without 64-bit integers"):
        drivers.select("vivante")


def test_devices_marks_the_one_in_use_and_explains_the_rest(machine):
    machine(POCL_CPU, INTEL_CPU, aborts="Xeon")
    result = CliRunner().invoke(app, ["devices"])
    assert result.exit_code == 0
    assert "  Xeon\n    cpu, 8.0 GiB, float64;" in result.stdout
    assert "does not work: a test kernel failed: exit status -6\n* pthread" in result.stdout


@pytest.mark.parametrize("handles", [(), (SIMULATOR, POCL_CPU)])
def test_with_no_working_device_the_error_gives_this_systems_command(machine, monkeypatch, handles):
    machine(*handles, aborts="pthread")
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(drivers.shutil, "which", lambda tool: tool if tool == "dnf" else None)
    result = CliRunner().invoke(app, ["devices"])
    assert result.exit_code == 1
    assert "No OpenCL device works" in result.stderr and "sudo dnf install pocl" in result.stderr


def test_intels_library_is_added_to_the_hosts_own_drivers_once(monkeypatch):
    monkeypatch.setenv("OCL_ICD_FILENAMES", "libvendor.so")
    monkeypatch.setattr(loader, "_intel_library", lambda: "libintelocl.so")
    loader._register(loader._intel_library())
    loader._register(loader._intel_library())
    assert os.environ["OCL_ICD_FILENAMES"].split(os.pathsep) == ["libvendor.so", "libintelocl.so"]


def test_the_pocl_wheel_without_a_linker_does_not_take_the_process_down(tmp_path):
    if not any(map(drivers._is_pocl_wheel, drivers.list_devices())):
        pytest.skip("needs PoCL from PyPI")
    script = "from opsmith.backend.opencl import drivers; print([i.problem for i in drivers.list_devices()])"
    environment = os.environ | {"PATH": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0
    assert "PoCL needs a linker" in result.stdout


WITHOUT_OPENCL = """
import sys
from pathlib import Path

sys.modules["pyopencl"] = None
import numpy as np
import opsmith
from opsmith_codegen.project.build import build

build(Path(sys.argv[1]), Path("ops"))
from ops import bias_forward

print(bias_forward.reference(np.ones((1, 2)), np.ones(2)))
try:
    bias_forward(np.ones((1, 2)), np.ones(2))
except opsmith.DeviceError as error:
    print(error)
"""


def test_building_and_references_need_no_opencl(tmp_path):
    command = [sys.executable, "-c", WITHOUT_OPENCL, SPECS / "bias_forward.yaml"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.startswith("[[2. 2.]]\npyopencl does not load"), result.stderr


@pytest.fixture
def nodes(tmp_path, monkeypatch):
    """Where the system shows NVIDIA's GPU, if a test makes that file."""
    monkeypatch.setattr(drivers, "GPU_NODES", {tmp_path / "nvidiactl": drivers.GPU_NODES["/dev/nvidiactl"]})
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    drivers._warn_of_unused_gpu.cache_clear()
    return tmp_path / "nvidiactl"


@pytest.mark.parametrize(
    ("handles", "cure"),
    [([POCL_CPU], "libnvidia-opencl.so.1, is missing"), ([POCL_CPU, ANCIENT], "Fermi .*Update its driver")],
)
def test_a_gpu_that_cannot_be_used_is_reported_once(machine, nodes, handles, cure):
    machine(*handles)
    nodes.touch()
    with pytest.warns(RuntimeWarning, match=f"has a GPU, but calls run on the CPU.*{cure}") as caught:
        assert drivers.select().name == drivers.select().name == "pthread"
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
def test_the_cpu_is_taken_in_silence_where_it_is_chosen_or_alone(machine, nodes, monkeypatch):
    machine(POCL_CPU)
    assert drivers.select().name == "pthread"
    nodes.touch()
    drivers._warn_of_unused_gpu.cache_clear()
    assert drivers.select("cpu").name == "pthread"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert drivers.select().name == "pthread"


def test_nvidias_library_is_registered_once_if_it_loads(monkeypatch):
    monkeypatch.setenv("OCL_ICD_FILENAMES", "/other.so")
    monkeypatch.setattr(loader.ctypes, "CDLL", lambda name: None)
    for _ in range(2):
        loader._register(loader._nvidia_library())
    assert os.environ["OCL_ICD_FILENAMES"].split(os.pathsep) == ["/other.so", "libnvidia-opencl.so.1"]
