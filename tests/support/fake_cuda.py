"""A stand-in for CUDA's driver that checks what it is given, and runs the kernels on the CPU.

Its device memory is host memory. A stream runs nothing until it is waited for, so a missing wait shows.
"""

import ctypes
import itertools
import re
import threading
from collections import defaultdict, deque

import numpy as np
import pyopencl as cl
import pytest
from cuda.bindings import driver as real

from opsmith.backend.cuda import driver, opened
from opsmith.backend.cuda.device import CudaDevice
from opsmith.backend.opencl import binaries, drivers, open_device

OK = real.CUresult.CUDA_SUCCESS
CONTEXT = 77
SIZE_OF_ARGS = "\nkernel void size_of_args(global int *size) { *size = sizeof(args_t); }\n"


def in_context(function):
    def checked(self, *args):
        assert self.cuCtxGetCurrent()[1] == CONTEXT, f"{function.__name__} has no current context"
        return function(self, *args)

    return checked


def outside_capture(function):
    def checked(self, *args):
        assert not self.captures, f"{function.__name__} would spoil the capture"
        return in_context(function)(self, *args)

    return checked


class FakeDriver:
    def __init__(self, opencl, memory_bytes=1 << 30):
        self.opencl, self.memory_bytes = opencl, memory_bytes
        self.allocations = {}  # by address
        self.compiled, self.modules, self.launches = [], [], []
        self.streams = defaultdict(deque)
        self.captures = {}  # the commands of each stream that is being captured
        self.events, self.graphs = {}, {}
        self._numbers = itertools.count(100)
        self._threads = threading.local()
        self._lock = threading.RLock()

    def __getattr__(self, name):
        """Constants are the real ones."""
        assert not name.startswith("cu"), f"the fake has no {name}"
        return getattr(real, name)

    # What tests use

    def ptx(self, source):
        self.compiled.append(source)
        return b".target sm_90\nmov.b32 %r1, %envreg3;\n" + source.encode().hex().encode() + b"\0"

    def reserve(self, nbytes):
        """The address of new memory, which starts as garbage."""
        block = np.full(nbytes + 256, 0xEE, np.uint8)
        start = -block.ctypes.data % 256
        self.allocations[block.ctypes.data + start] = block[start : start + nbytes]
        return block.ctypes.data + start

    def memory(self, address, nbytes=None):
        for start, block in list(self.allocations.items()):
            if start <= address and address + (nbytes or 1) <= start + block.size:
                return block[address - start :][:nbytes]
        raise AssertionError(f"{nbytes} bytes at {address:#x} are not device memory")

    def queue(self, stream, command):
        self.captures.get(stream, self.streams[stream]).append(command)
        return (OK,)

    def drain(self, stream, until=lambda: False):
        with self._lock:
            while self.streams[stream] and not until():
                self.streams[stream].popleft()()

    # The driver's functions

    def cuDeviceGet(self, ordinal):
        return OK, ordinal

    def cuDevicePrimaryCtxRetain(self, device):
        return OK, CONTEXT

    def cuCtxGetCurrent(self):
        return OK, (vars(self._threads).setdefault("stack", []) or [0])[-1]

    def cuCtxPushCurrent(self, context):
        vars(self._threads).setdefault("stack", []).append(context)
        return (OK,)

    def cuCtxPopCurrent(self):
        return OK, self._threads.stack.pop()

    @outside_capture
    def cuCtxSynchronize(self):
        for stream in list(self.streams):
            self.drain(stream)
        return (OK,)

    @in_context
    def cuStreamCreate(self, flags):
        return OK, next(self._numbers)

    @outside_capture
    def cuStreamSynchronize(self, stream):
        self.drain(stream)
        return (OK,)

    @in_context
    def cuStreamDestroy(self, stream):
        assert not self.streams.pop(stream, None), "it still has work"
        return (OK,)

    @in_context
    def cuStreamBeginCapture(self, stream, mode):
        self.captures[stream] = []
        return (OK,)

    @in_context
    def cuStreamEndCapture(self, stream):
        return OK, self.captures.pop(stream)

    @in_context
    def cuGraphInstantiate(self, graph, flags):
        self.graphs[number := next(self._numbers)] = tuple(graph)
        return OK, number

    def cuGraphDestroy(self, graph):
        graph.clear()
        return (OK,)

    def cuGraphExecDestroy(self, number):
        del self.graphs[number]
        return (OK,)

    @in_context
    def cuGraphLaunch(self, number, stream):
        self.streams[stream] += self.graphs[number]
        return (OK,)

    @in_context
    def cuStreamWaitEvent(self, stream, event, flags):
        return self.queue(stream, self.events[event][1])

    @in_context
    def cuEventCreate(self, flags):
        return OK, next(self._numbers)

    @in_context
    def cuEventRecord(self, event, stream):
        done = []
        self.events[event] = done, lambda: self.drain(stream, lambda: done)
        return self.queue(stream, lambda: done.append(True))

    @in_context
    def cuEventQuery(self, event):
        return (OK if self.events[event][0] else real.CUresult.CUDA_ERROR_NOT_READY,)

    @in_context
    def cuEventSynchronize(self, event):
        self.events[event][1]()
        return (OK,)

    @in_context
    def cuEventDestroy(self, event):
        del self.events[event]
        return (OK,)

    @outside_capture
    def cuMemAlloc(self, nbytes):
        if nbytes + sum(block.size for block in self.allocations.values()) > self.memory_bytes:
            return real.CUresult.CUDA_ERROR_OUT_OF_MEMORY, None
        return OK, self.reserve(nbytes)

    @outside_capture
    def cuMemFree(self, address):
        del self.allocations[address]
        return (OK,)

    @outside_capture
    def cuMemHostAlloc(self, nbytes, flags):
        return OK, self.reserve(nbytes)

    def cuPointerGetAttribute(self, attribute, address):
        assert attribute == real.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        self.memory(address)
        return OK, 0

    @in_context
    def cuMemcpyHtoDAsync(self, target, source, nbytes, stream):
        return self._copy(target, source, nbytes, stream, [target])

    @in_context
    def cuMemcpyDtoHAsync(self, target, source, nbytes, stream):
        return self._copy(target, source, nbytes, stream, [source])

    @in_context
    def cuMemcpyDtoDAsync(self, target, source, nbytes, stream):
        assert abs(target - source) >= nbytes, "the two overlap"
        return self._copy(target, source, nbytes, stream, [target, source])

    def _copy(self, target, source, nbytes, stream, on_device):
        def copy():
            for address in on_device:
                self.memory(address, nbytes)
            ctypes.memmove(target, source, nbytes)

        return self.queue(stream, copy)

    @in_context
    def cuMemsetD8Async(self, address, value, nbytes, stream):
        return self.queue(stream, lambda: self.memory(address, nbytes).fill(value))

    @outside_capture
    def cuModuleLoadData(self, image):
        found = re.fullmatch(rb"\.target sm_90a\nmov.b32 %r1, 0;\n(\w+)\0", image)
        assert found, "the PTX has not been edited for CUDA"
        self.modules.append(bytes.fromhex(found[1].decode()).decode())
        return OK, self.opencl.program(self.modules[-1] + SIZE_OF_ARGS)

    @outside_capture
    def cuModuleGetFunction(self, program, name):
        size, buffer = np.zeros(1, np.int32), self.opencl.allocate(4)
        self.opencl.launch(program.kernel("size_of_args"), 1, 1, [buffer])
        self.opencl.download(size, buffer)
        return OK, (program.kernel(name.decode()), int(size[0]))

    def cuLaunchKernelEx(self, shape, function, block, extra):
        if self.cuCtxGetCurrent()[1] != CONTEXT:
            return (real.CUresult.CUDA_ERROR_INVALID_CONTEXT,)
        (kernel, size), groups, items, stream = function, shape.gridDimX, shape.blockDimX, shape.hStream
        assert groups > 0 and shape.gridDimY == shape.gridDimZ == shape.blockDimY == shape.blockDimZ == 1
        assert (shape.sharedMemBytes, extra) == (0, 0)
        *places, last = (ctypes.c_void_p * kernel.handle.num_args).from_address(block)
        pointers = [ctypes.c_uint64.from_address(place).value for place in places]
        args = ctypes.string_at(last, size)
        self.launches.append((kernel.function_name, int(stream), pointers))

        def run():
            flags = cl.mem_flags.USE_HOST_PTR
            buffers = [
                cl.Buffer(self.opencl.context, flags, hostbuf=self.memory(p)) if p else None for p in pointers
            ]
            self.opencl.launch(kernel, groups, items, [*buffers, args])
            self.opencl.finish()

        return self.queue(int(stream), run)


def install(monkeypatch, **options):
    """Makes a CUDA device on a fake driver the current one. Returns the two."""
    info = drivers.select("cpu") if any(each.kind == "cpu" for each in drivers.list_devices()) else None
    if info is None:
        pytest.skip("the fake driver runs kernels on a CPU")
    fake = FakeDriver(open_device("cpu"), **options)
    monkeypatch.setattr(driver, "bindings", lambda: fake)
    monkeypatch.setattr(binaries.PtxCompiler, "ptx", lambda self, source: fake.ptx(source))
    device = CudaDevice(info, 0)
    monkeypatch.setattr(opened, "_obstacle", lambda: None)
    monkeypatch.setattr(opened, "_by_ordinal", {0: device})
    monkeypatch.setattr(opened, "_by_name", {"": device})
    for name in ("OPSMITH_DEVICE", "OPSMITH_BACKEND", "OPSMITH_VERIFY"):
        monkeypatch.delenv(name, raising=False)
    return fake, device
