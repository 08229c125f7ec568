"""What other OpenCL stacks need, shown on this one. `make portability` runs on those stacks themselves."""

import dataclasses
import os
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsmith.backend
from opsmith import DeviceError
from opsmith.backend.devices import current_device
from opsmith.backend.nvidia import local_memory
from opsmith.backend.opencl import binaries, drivers
from opsmith.backend.opencl.device import OpenCLDevice
from opsmith.execute.arrays import upload
from opsmith.plan.policy import Policy, forced
from opsmith_ops import bias_forward

pytestmark = pytest.mark.usefixtures("through_opencl")


def open_device(**changes):
    return OpenCLDevice(dataclasses.replace(drivers.select(os.environ.get("OPSMITH_DEVICE", "")), **changes))


def test_no_kernel_gets_a_null_pointer_on_rusticl():
    device = open_device(platform="rusticl")
    source = "kernel void given(global int *y, global int *absent) { *y = absent != 0; }"
    result = upload(device, np.int32([7]))
    device.launch(device.program(source).kernel("given"), 1, 1, [result.buffer, None])
    assert result.numpy() == 1


def test_plans_keep_to_the_test_kernels_work_groups():
    if current_device().nvidia_generation:
        pytest.skip("its limits for single kernels are not binding")
    assert open_device(kernel_group=32).max_group == 32


@pytest.fixture
def narrow_kernels(monkeypatch):
    """`narrow_kernels(most)` gives a device whose built kernels allow work-groups of only that size."""
    if current_device().nvidia_generation:
        pytest.skip("its limits for single kernels are not binding")

    def install(most):
        device = open_device(name="a narrow device")  # It shares no verdicts with the real one.
        sizes, group_sizes, launched = [], binaries.group_sizes, OpenCLDevice.launch
        monkeypatch.setattr(binaries, "group_sizes", lambda *args: (group_sizes(*args)[0], most))
        monkeypatch.setattr(OpenCLDevice, "launch", lambda *args: (sizes.append(args[3]), launched(*args)))
        return device, sizes

    return install


@pytest.mark.parametrize("mode", ["first", "off", "always"])
def test_a_call_is_planned_anew_for_a_kernels_own_limit(narrow_kernels, monkeypatch, mode):
    monkeypatch.setenv("OPSMITH_VERIFY", mode)
    device, sizes = narrow_kernels(16)
    x, bias = np.arange(600, dtype=np.float32).reshape(30, 20), np.ones(20, np.float32)
    with forced(Policy("general")):
        for _ in range(2):
            assert_array_equal(bias_forward(upload(device, x), upload(device, bias)).numpy(), x + 1)
    assert max(sizes) == 16


def test_a_kernel_that_needs_more_than_its_limit_is_named(narrow_kernels):
    device, _ = narrow_kernels(2)
    source = "kernel __attribute__((reqd_work_group_size(4, 1, 1))) void wide(global int *y) { *y = 1; }"
    with pytest.raises(DeviceError, match="kernel wide in work-groups of at most 2 items, and it needs 4"):
        device.program(source).kernel("wide")


def test_the_embedded_profile_gets_a_warning(monkeypatch):
    info = drivers.select(os.environ.get("OPSMITH_DEVICE", ""))
    monkeypatch.setattr(drivers, "_is_embedded", lambda handle: True)
    with pytest.warns(RuntimeWarning, match="embedded profile, which allows larger errors"):
        OpenCLDevice(info)


@pytest.mark.parametrize("fault", [None, "build", "launch", "result"])
def test_hopper_gets_more_local_memory_only_if_a_kernel_can_use_it(monkeypatch, tmp_path, fault):
    def refuse(*args):
        raise DeviceError("uses too much shared data")

    device = open_device()
    device.nvidia_generation, device.local_bytes = 9, 1 << 10
    monkeypatch.setattr(local_memory, "HOPPER_BYTES", 4 << 10)
    monkeypatch.setenv("OPSMITH_CACHE", str(tmp_path))
    if fault == "result":
        monkeypatch.setattr(local_memory, "_SOURCE", local_memory._SOURCE.replace("[nth] = nth", "[nth] = 1"))
    elif fault:
        monkeypatch.setattr(device, "program" if fault == "build" else "launch", refuse)
    assert device.most_local_bytes == (1 << 10 if fault else 4 << 10)
    monkeypatch.setattr(device, "program", refuse)
    assert local_memory.most_bytes(device) == (1 << 10 if fault else 4 << 10)


@pytest.mark.parametrize("setting", ["POCL_PREGION_VALUE_REMAT", "POCL_FORCE_PARALLEL_OUTER_LOOP"])
def test_pocls_programs_depend_on_its_settings(monkeypatch, tmp_path, setting):
    info = drivers.select(os.environ.get("OPSMITH_DEVICE", ""))
    if not info.is_pocl:
        pytest.skip("needs PoCL")
    monkeypatch.setenv("OPSMITH_CACHE", str(tmp_path))
    monkeypatch.delenv(setting, raising=False)
    source = "kernel void one(global int *y) { *y = 1; }"
    OpenCLDevice(info).program(source)
    assert os.environ[setting] == "0"
    monkeypatch.setenv(setting, "1")
    OpenCLDevice(info).program(source)
    assert len(list((tmp_path / "programs").iterdir())) == 2


def test_no_private_name_of_pyopencl_is_used():
    for path in Path(opsmith.backend.__file__).parent.rglob("*.py"):
        assert not re.findall(r"\b(?:pyopencl|cl|kernel|handle|program|built)\._\w+", path.read_text()), path
