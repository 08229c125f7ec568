"""Faults below the operators: failed builds, too little memory, damaged binaries, threads and forks."""

import dataclasses
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from opsmith.backend.devices import current_device
from opsmith.backend.flags import MOST_BYTES
from opsmith.backend.opencl import drivers
from opsmith.backend.opencl.binaries import Compiler
from opsmith.backend.opencl.device import MAX_EVENTS, OpenCLDevice
from opsmith.core import cache
from opsmith.core.errors import DeviceError
from opsmith.execute.arrays import empty, upload

pytestmark = pytest.mark.usefixtures("through_opencl")

MB = 1 << 20
ADD = """
__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void add(__global int *x, int amount) { x[get_global_id(0)] += amount; }
"""


def open_device(**changes):
    """The current device with a queue, pool and programs of its own."""
    return OpenCLDevice(dataclasses.replace(drivers.select(os.environ.get("OPSMITH_DEVICE", "")), **changes))


def add(device, buffer, count, amount):
    device.launch(device.program(ADD).kernel("add"), count, 1, [buffer, np.int32(amount).tobytes()])


def works(device):
    array = upload(device, np.int32([1, 2, 3]))
    add(device, array.buffer, 3, 10)
    return array.numpy().tolist() == [11, 12, 13]


@pytest.fixture
def device():
    return current_device()


def test_a_failed_build_shows_the_compilers_log(device):
    with pytest.raises(DeviceError, match=r"(?s)did not build.*undeclared_thing"):
        device.program("__kernel void broken(__global int *x) { x[0] = undeclared_thing; }")
    assert works(device)


def test_a_missing_kernel_and_a_refused_launch_are_named(device):
    with pytest.raises(DeviceError, match="no usable kernel 'subtract'"):
        device.program(ADD).kernel("subtract")
    with pytest.raises(DeviceError, match="failed to launch add as 1 groups of 2"):
        device.launch(device.program(ADD).kernel("add"), 1, 2, [device.allocate(8), bytes(4)])
    assert works(device)


def test_a_kernel_that_failed_in_silence_is_reported_once(device):
    device._track(SimpleNamespace(get_info=lambda what: -5))  # as a driver marks its event
    with pytest.raises(DeviceError, match="failed to run a kernel: OUT_OF_RESOURCES"):
        device.wait()
    assert works(device)


def test_a_tensor_past_the_largest_buffer_is_refused(device):
    with pytest.raises(DeviceError, match=f"past the largest buffer.* {device.max_buffer_bytes:,} bytes"):
        empty(device, [device.max_buffer_bytes + 1], bool)
    assert works(device)


def test_too_little_memory_is_an_error_until_arrays_are_deleted():
    device = open_device(memory_bytes=16 * MB)
    held = [upload(device, np.full(MB, number, np.int32)) for number in range(3)]
    with pytest.raises(DeviceError, match="too little memory for 8,388,608 more bytes"):
        empty(device, [8 * MB], bool)
    assert works(device)
    assert (held[2].numpy() == 2).all()
    del held
    assert empty(device, [15 * MB], bool).nbytes == 15 * MB


def test_buffers_are_reused_and_idle_ones_are_bounded():
    device = open_device(memory_bytes=64 * MB)
    for _ in range(100):
        device.allocate(MB // 2)
    assert MB // 2 <= device.pool.managed_bytes < MB
    for size in np.random.default_rng(0).integers(1, 4 * MB, 500):
        device.allocate(size)
        assert device.pool.managed_bytes <= 13 * MB  # an eighth of the memory, and the last buffer
    device.pool.release_idle()
    assert device.pool.managed_bytes == 0


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """The sources that get compiled, with an empty cache."""
    current_device()
    monkeypatch.setenv("OPSMITH_CACHE", str(tmp_path))
    sources, from_source = [], Compiler._from_source

    def spy(compiler, source):
        sources.append(source)
        return from_source(compiler, source)

    monkeypatch.setattr(Compiler, "_from_source", spy)
    return sources


def test_a_program_is_compiled_once_for_each_driver(compiled):
    assert works(open_device()) and works(open_device())
    assert compiled == [ADD]
    assert works(open_device(driver_version="newer"))
    assert compiled == [ADD, ADD]


@pytest.mark.parametrize("damage", ["truncated", "refused by the driver"])
def test_a_bad_binary_is_compiled_again(compiled, tmp_path, damage):
    assert works(open_device())
    (entry,) = (tmp_path / "programs").iterdir()
    if damage == "truncated":
        entry.write_bytes(entry.read_bytes()[:1000])
    else:
        cache.store("programs", entry.stem, b"This is no binary. " * 100)
    assert works(open_device()) and works(open_device())
    assert compiled == [ADD, ADD]


def test_threads_that_share_a_kernel_keep_their_own_arguments(device):
    def total(amount):
        array = upload(device, np.zeros(1, np.int32))
        for _ in range(MAX_EVENTS // 4):
            add(device, array.buffer, 1, amount)
        return array.numpy()[0]

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(total, range(8))) == [amount * MAX_EVENTS // 4 for amount in range(8)]


def test_the_first_raised_flag_is_reported_once(device):
    for number in range(MOST_BYTES // 4 + 12):
        flag = device.flags.new()
        add(device, flag, 1, number if number in (7, MOST_BYTES // 4 + 9) else 0)
        device.flags.defer(flag, "code {}".format)
    with pytest.raises(IndexError, match=r"code 7$"):
        device.wait()
    assert works(device)


FORKS = """
import os, signal, sys, threading
import numpy as np
from opsmith import DeviceError, synchronize, to_device

def in_child(action):
    sys.stdout.flush()
    if os.fork() == 0:
        signal.alarm(60)
        try:
            print(action())
        except DeviceError as error:
            print("spawn" in str(error))
        sys.exit()
    assert os.wait()[1] == 0

in_child(lambda: to_device(np.arange(2)).numpy())
array = to_device(np.arange(3))
holder = threading.Thread(target=array.device.lock.acquire)
in_child(lambda: to_device(np.arange(2)))
in_child(array.numpy)
print(array.numpy())
holder.start()
holder.join()
in_child(synchronize)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_after_fork_a_call_works_or_says_what_to_do():
    result = subprocess.run([sys.executable, "-c", FORKS], capture_output=True, text=True, timeout=300)
    assert result.stdout.splitlines() == ["[0 1]", "True", "True", "[0 1 2]", "True"], result.stderr
    assert result.returncode == 0


def test_a_compilers_warnings_do_not_reach_the_terminal(device, capfd):
    device.program("#warning mind this\n__kernel void quiet(__global int *x) { x[0] = 1; }")
    assert capfd.readouterr() == ("", "")
